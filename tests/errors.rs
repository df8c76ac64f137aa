//! Bad input is refused with its cause, at submission where it can be known.

use crate::support::{Target, World, has_namespaces, needs};

fn refused_by_both(world: &World, arguments: &str, cause: &str) {
    for verb in ["run", "submit"] {
        world.line(&format!("{verb} {arguments}")).refused(cause);
    }
    assert_eq!(world.line("jobs --all --json").json(), serde_json::json!([]));
}

#[test]
fn files_that_are_not_programs() {
    let world = World::new();
    let module = std::fs::read(world.guest("probe", Target::Module)).unwrap();
    let mut foreign = std::fs::read("/bin/sh").unwrap();
    foreign[18] ^= 0x55;
    let files: [(&str, &[u8], &str); 10] = [
        ("page.wasm", b"<html>Not found</html>", "page.wasm: not a WebAssembly program"),
        ("empty.wasm", b"", "the file is empty"),
        ("cut.wasm", &module[..module.len() / 2], "cut.wasm: truncated"),
        (
            "import.wat",
            br#"(module (import "env" "launch" (func)) (func (export "_start")))"#,
            "launch",
        ),
        ("library.wat", b"(module)", "_start"),
        ("typo.wat", b"(module\n  (fnuc))", "typo.wat:2:4"),
        ("notes.txt", b"some words", "#! line"),
        ("typo.sh", b"#!/bin/bsh\n", "'/bin/bsh'"),
        ("wide.sh", b"\xff\xfe#\0!\0", "UTF-16"),
        ("foreign", &foreign, "another kind of machine"),
    ];
    for (name, content, cause) in files {
        world.write(name, content);
        refused_by_both(&world, name, cause);
    }
    refused_by_both(&world, "absent.wasm", "absent.wasm: no such file");
    refused_by_both(&world, ".", "not a file");
}

#[test]
fn options_that_make_no_sense() {
    let world = World::new();
    world.add_example("hello.wat");
    for (option, cause) in [
        ("--time banana", "'banana' for '--time <TIME>': expected a time such as 90s"),
        ("--time 30", "seconds, minutes or hours"),
        ("--mem 512", "give a unit"),
        ("--disk 0M", "more than zero"),
        ("--fuel lots", "whole number"),
        ("-c 0", "--cores"),
        ("--dir absent", "No such file"),
        ("--dir /", "would undo the sandbox"),
        ("--env =x", "name is empty"),
        ("--sandbox none", "strict, account"),
        ("--tiem 5s", "--time"),
    ] {
        refused_by_both(&world, &format!("{option} hello.wat"), cause);
    }
}

#[test]
fn requests_that_no_node_can_ever_meet() {
    let world = World::new();
    world.add_example("hello.wat");
    refused_by_both(&world, "-c 100000 hello.wat", "asks for 100000 cores");
    refused_by_both(&world, "--mem 900T hello.wat", "900 TiB");
}

#[test]
fn submissions_that_would_lose_their_output_or_never_start() {
    let world = World::new();
    world.add_example("hello.wat");
    world.folder("folder");
    for (option, cause) in [
        ("--output hello.wat/%j.out", "cannot write to the output folder"),
        ("--output folder", "not a plain file"),
        ("--output %q.out", "'%q'"),
        ("--queue fast", "no queue named 'fast'"),
        ("--array 9-1", "--array"),
    ] {
        world.line(&format!("submit {option} hello.wat")).refused(cause);
    }
    world.line("run --report absent/report.json hello.wat").refused("cannot write the report");
    world.line("run --report hello.wat 100").refused("hello.wat is there already");
    world.line("scale --svg hello.wat hello.wat").refused("hello.wat is there already");
    world.line("run hello.wat").ok();
}

#[test]
fn ids_that_name_nothing() {
    let world = World::new();
    world.add_example("hello.wat");
    let id = world.submit("--wait hello.wat");
    for verb in ["show", "logs", "wait", "cancel", "hold", "release"] {
        world
            .line(&format!("{verb} 99"))
            .refused("there is no job 99")
            .says("hint: `wasq jobs --all`");
        world.line(&format!("{verb} first")).refused("expected a job id");
    }
    world.wasq(&["cancel", &id]).refused("already ended");
}

#[test]
fn what_goes_missing_after_submission_is_on_record() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.add_example("hello.wat");
    world.folder("logs");
    world.folder("../data");
    let no_output = world.submit("--hold --output logs/out hello.wat");
    let no_grant = world.submit("--hold --dir ../data hello.wat");
    world.shell("cp /bin/true tool").ok();
    let no_binary = world.submit("--hold tool");
    // A folder that is merely gone would be made again.
    world.shell("rm -r logs ../data tool; touch logs").ok();
    for (id, cause) in [
        (no_output, "logs/out: Not a directory"),
        (no_grant, "/data: No such file"),
        (no_binary, "/tool: No such file"),
    ] {
        world.wasq(&["release", &id]).ok();
        let outcome = world.outcome(&id);
        assert_eq!(outcome["verdict"], "failed");
        assert!(outcome["message"].as_str().unwrap().contains(cause), "{outcome}");
    }
}

#[test]
fn a_bad_site_file_is_named_with_its_line() {
    let world = World::new();
    world.write("site.toml", "[local_node]\ncroes = 1\n");
    world.line("up --config site.toml").refused("site.toml").says("croes").says("2");
    world.line("up --config absent.toml").refused("absent.toml");
}

#[test]
fn control_characters_in_a_name_never_reach_a_terminal() {
    let world = World::new();
    world.add_example("hello.wat");
    let id =
        world.wasq(&["submit", "--hold", "--name", "a\x1b[2J\tb", "hello.wat", "\x1b[31m"]).ok();
    for shown in [world.line("jobs").ok(), world.wasq(&["show", id.trim()]).ok()] {
        assert!(shown.contains("a\\u{1b}[2J\\tb") && !shown.contains('\x1b'), "{shown:?}");
    }
}

#[test]
fn a_name_that_is_both_a_file_and_a_command() {
    let world = World::new();
    world.write("ls", "#!/bin/sh\n");
    refused_by_both(&world, "ls", "write ./ls or ");
}

#[test]
fn a_state_folder_with_other_files_in_wasqs_places_is_left_alone() {
    let world = World::new();
    world.folder("../state/spool");
    world.write("../state/spool/1", "precious");
    world.line("up").refused("not wasq's");
    assert_eq!(world.read("../state/spool/1"), "precious");
}
