//! Options and files that are too long or too deep.

use std::fs::File;

use super::{EMPTY_PROGRAM, started};
use crate::support::{World, has_namespaces, needs};

#[test]
fn options_past_their_limits_are_refused() {
    let world = started("mail_command = '/bin/true'", "");
    world.write("a.wat", EMPTY_PROGRAM);
    let nested = |depth| format!("{}cores>0{}", "(".repeat(depth), ")".repeat(depth));
    for (options, cause) in [
        ("--array 0-10000000".to_owned(), "over the limit of 10000000 for one array"),
        (format!("--array 1{}", ",1".repeat(10_000)), "10000"),
        (format!("--where {}", nested(25)), "nested more than 24 deep"),
        (format!("--where {}", nested(40_000)), "longer than 16384 bytes"),
        (format!("--exclude n{}", "[1-9]".repeat(1000)), "more than 65536 nodes"),
        (format!("--after 1{}", ",1".repeat(10_000)), "more than 10000 dependencies"),
        (format!("--name {}", "x".repeat(201)), "1 to 200 bytes"),
        ("--dir=. ".repeat(257), "at most 256 folders"),
    ] {
        world.line(&format!("submit --hold {options} a.wat")).refused(cause);
    }
    world.line(&format!("run {} a.wat", "--dir=. ".repeat(257))).refused("at most 256 folders");
    world.submit(&format!("--hold --array 1-10000000 --where {} a.wat", nested(20)));

    let mail =
        |count| format!("sbatch --hold --mail-user {} --wrap true", vec!["a"; count].join(","));
    world.line(&mail(64)).ok();
    world.line(&mail(65)).exits(1).says("more than 64 mail addresses");
}

#[test]
fn files_past_their_limits_are_refused() {
    let world = World::new();
    for (name, bytes, cause) in [
        ("a.wat", 16 << 20, "16 MiB for a source file"),
        ("a.c", 16 << 20, "16 MiB for a source file"),
        ("a.rs", 16 << 20, "16 MiB for a source file"),
        ("a.wasm", 256 << 20, "256 MiB for a module"),
    ] {
        File::create(world.work.join(name)).unwrap().set_len(bytes + 1).unwrap();
        world.wasq(&["run", name]).refused(cause);
    }
    world.write("wide.swf", format!("; MaxProcs: 4\n{}", "1 ".repeat(3000)));
    world.line("simulate wide.swf").refused("line 2: a job may take at most 4096 bytes");
    world.write("deep.toml", format!("a = {}", "[".repeat(100_000)));
    world.line("up --config deep.toml").refused("deep.toml, line 1");
    world.line("up --config /dev/zero").refused("over the limit of 1 MiB");
    world.line("lab check /dev/zero").refused("over the limit of 1 MiB");
    world.line("mpirun --hostfile /dev/zero true").refused("over the limit of 4 MiB");
}

#[test]
fn a_backup_is_refused_before_it_fills_the_disk() {
    needs!(has_namespaces(), "namespaces");
    let world = World::new();
    world.write("zeros.zip", vec![0; 1 << 20]);
    world.line("restore zeros.zip").refused("it is not a backup");
    world.line("up").ok();
    world.shell("head -c 8M /dev/zero > ../state/content/large && wasq backup large.zip").ok();
    world.folder("small");
    let restore = "mount -t tmpfs -o size=4M none small && WASQ_HOME=small wasq restore large.zip";
    world.shell(&format!("unshare -Urm sh -c '{restore}'")).refused("the state folder's disk has");
}

#[test]
fn a_class_and_a_sheet_past_their_limits_are_refused() {
    let world = World::new();
    world.line("lab new lab").ok();
    world.shell("mkdir many && cd many && seq -f student-%g 10001 | xargs mkdir").ok();
    world.shell("cd many && seq -f student-%g/notes 10001 | xargs touch").ok();
    world.line("grade --out marks lab/lab.toml many").refused("over the limit of 10000");

    world.folder("one/student-01");
    world.write("one/student-01/notes", "");
    world.write("wide.csv", format!("Identifier,Grade{}\n", ",".repeat(1_000_000)));
    let grade = "grade --out marks --sheet wide.csv lab/lab.toml one";
    world.line(grade).refused("more than 1000000 cells");
}
