//! The parts of the state folder that are cut back. Sparse files stand for large ones.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::EMPTY_PROGRAM;
use crate::support::{World, has_c_toolchain, has_namespaces, needs, until};

#[test]
fn the_compiled_code_that_was_used_longest_ago_goes() {
    let world = World::new();
    let mut programs = 0..;
    let mut compile = || {
        let name = programs.next().unwrap();
        let more = format!("(module (func (export \"{name}\"))");
        world.write("a.wat", EMPTY_PROGRAM.replace("(module", &more));
        world.line("run a.wat").ok();
    };
    let there = |script: &str| world.shell(&format!("cd ../state/compiled/*/ && {script}")).ok();
    compile();
    there(
        "truncate -s 1500M read unread && touch -d '3 days ago' read &&
         touch -a -d '1 day ago' read && touch -d '2 days ago' unread",
    );
    compile();
    assert_eq!(there("ls | grep read; ls | wc -l"), "read\n3\n");

    there("seq 5000 | xargs touch -d '1 hour ago'");
    compile();
    assert_eq!(there("ls | wc -l; find . -type f -size +0 | wc -l"), "4096\n3\n");
}

#[test]
fn old_builds_go_and_one_that_may_be_under_way_stays() {
    needs!(has_c_toolchain() && has_namespaces(), "the C toolchain and namespaces");
    let world = World::new();
    world.write("a.c", "int main(void) {}\n");
    world.folder("project/src");
    world.write("project/Cargo.toml", "[package]\nname = 'a'\nedition = '2024'\n[workspace]\n");
    world.write("project/src/main.rs", "fn main() {}\n");
    world.shell("mkdir -p ../state/builds").ok();
    let there = |script: &str| world.shell(&format!("cd ../state/builds && {script}")).ok();
    for program in ["a.c", "project"] {
        there(
            "mkdir -p x-new x-small x-old/deep && truncate -s 3G x-new/file x-old/deep/file &&
             touch -d '1 day ago' x-small && touch -d '2 days ago' x-old",
        );
        world.wasq(&["run", program]).ok();
        assert_eq!(there("ls -d x-*"), "x-new\nx-small\n");
    }
    there("truncate -s 5G x-new/file");
    world.line("run project").ok();
    assert_eq!(there("ls -d x-*"), "x-new\n");
}

#[test]
fn a_long_log_is_turned_over_and_written_on() {
    let world = World::new();
    world.line("up").ok();
    world.shell("{ head -c 15M /dev/zero; echo the last words; head -c 2M /dev/zero; } >> ../state/wasq.log").ok();
    let (log, earlier) = (world.state().join("wasq.log"), world.state().join("wasq.log.1"));
    until("the log is short", || earlier.exists() && log.metadata().unwrap().len() < 2 << 20);
    assert_eq!(earlier.metadata().unwrap().mode() & 0o777, 0o600);
    assert!(fs::read_to_string(earlier).unwrap().contains("the last words"));
    world.line("down").ok();
    until("it is written to", || {
        fs::read_to_string(&log).unwrap().contains("the controller has stopped")
    });
}
