//! What befalls a job's files: a disk that is full, and a working folder that is deleted.

use std::fs;

use crate::support::{Caller, Finished, Target, World, has_namespaces, needs};

/// Prints `text`, and like most programs does not look at what came of that.
fn printer(caller: &Caller, name: &str, text: &str) {
    let (length, text) = (text.len(), text.escape_default());
    let module = format!(
        r#"(module
             (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
             (memory (export "memory") 1)
             (data (i32.const 4096) "\10\10\00\00\{length:02x}\00\00\00")
             (data (i32.const 4112) "{text}")
             (func (export "_start")
               (drop (call $write (i32.const 1) (i32.const 4096) (i32.const 1) (i32.const 4104)))))"#
    );
    caller.write(name, module);
}

#[test]
fn output_that_a_full_disk_refuses_is_out_of_disk_and_never_cached() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    printer(&world, "line.wat", "line\n");
    printer(&world, "word.wat", "word");
    for (program, printed) in [
        ("echo line", "line\n"),
        ("line.wat", "line\n"),
        ("--reproducible line.wat", "line\n"),
        // Ranks hold back a line until it is finished, or they are.
        ("-n 2 line.wat", "line\nline\n"),
        ("-n 2 word.wat", "wordword"),
        ("--reproducible -n 2 word.wat", "wordword"),
    ] {
        let lost = world.shell(&format!("wasq run {program} > /dev/full"));
        lost.exits(137).says("out_of_disk: its output could not be written: No space left");
        assert_eq!(world.line(&format!("run {program}")).ok(), printed);
    }
}

#[test]
fn a_queue_goes_on_past_a_full_output_disk() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    printer(&world, "line.wat", "line\n");
    world.folder("small");
    let script = r#"
        mount -t tmpfs -o size=64k none small || exit
        trap 'wasq down' EXIT
        try() { wasq submit --wait --output small/out "$@" 2>&1 >/dev/null | cut -d: -f3; }
        cat /dev/zero >small/filler 2>/dev/null
        try echo line; try line.wat; try --array 1-3 line.wat
        rm small/filler
        try line.wat; cat small/out"#;
    let output = world.program("unshare").args(["-Urm", "sh", "-c", script]).output().unwrap();
    assert_eq!(Finished::from(output).ok(), " out_of_disk\n".repeat(3) + "line\n");
}

/// A caller of `world` in the new folder `name`.
fn inside(world: &World, name: &str) -> Caller {
    Caller { work: world.folder(name), ..Caller::clone(world) }
}

/// The job goes on, and writes to its folder, once there is a file `meeting/go`.
fn start_and_delete_folder(world: &World, name: &str, options: &str, target: Target) -> String {
    let (caller, guest) = (inside(world, name), world.guest("rendezvous", target));
    let meeting = world.folder("meeting").display().to_string();
    let id = caller.submit(&format!("{options} --dir {meeting} {guest} {meeting}"));
    world.await_file("meeting/started");
    fs::remove_dir_all(&caller.work).unwrap();
    id
}

#[test]
fn a_job_says_that_its_working_folder_went_before_or_while_it_ran() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    printer(&world, "line.wat", "line\n");
    let doomed = inside(&world, "doomed");
    let waiting =
        ["true", "../line.wat"].map(|program| doomed.submit(&format!("--hold {program}")));
    fs::remove_dir_all(&doomed.work).unwrap();
    let gone = format!("its working folder {} is not there any more", doomed.work.display());
    for id in waiting {
        world.wasq(&["release", &id]).ok();
        assert_eq!(world.outcome(&id)["message"], gone);
    }
    assert!(!doomed.work.exists());

    for target in [Target::Native, Target::Module] {
        let id = start_and_delete_folder(&world, "doomed", "", target);
        world.write("meeting/go", "");
        assert_eq!(world.outcome(&id)["message"], format!("exited with code 1; {gone}"));
        fs::remove_dir_all(world.folder("meeting")).unwrap();
    }
}

#[test]
fn the_next_task_of_an_array_gets_a_working_folder_that_was_made_again() {
    let world = World::new();
    let id = start_and_delete_folder(&world, "again", "--array 1-2%1", Target::Module);
    world.folder("again");
    world.write("meeting/go", "");
    assert_eq!(world.outcome(&format!("{id}_2"))["verdict"], "completed");
    assert_eq!(world.read("again/result"), "2");
}
