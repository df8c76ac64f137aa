//! Steps: the wasm programs and the tasks that a job script starts.

use crate::support::{Target, World, has_namespaces, needs};

#[test]
fn a_step_shares_its_scripts_streams_variables_and_files() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let probe = world.guest("probe", Target::Module);
        world.folder("sub");
        for sandbox in ["strict", "account"] {
            let script = format!(
                "cd sub; shared=$(mktemp); echo scratch > $shared
                 echo piped | wasq run {probe} cat --then read $shared --then write made --then exit 3
                 echo code $?; rm made $shared
                 SET=yes wasq run {probe} env | grep ^SET="
            );
            let id = world.submit_script(&format!("--wait --sandbox {sandbox}"), &script);
            assert_eq!(world.wasq(&["logs", &id]).ok(), "piped\nscratch\ncode 3\nSET=yes\n");
        }
    }
}

#[test]
fn launchers_run_side_by_side_as_steps() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let module = std::fs::read(world.guest("probe", Target::Module)).unwrap();
    world.write("prog", [b"#!/usr/bin/env -S wasq run\n", module.as_slice()].concat());
    let script = "chmod +x prog; for i in 1 2 3 4; do ./prog echo $i & done | sort";
    assert_eq!(world.run_script("", script).ok(), "1\n2\n3\n4\n");
    assert_eq!(world.shell("ls ../state/compiled/* | wc -l").ok().trim(), "1");
}

#[test]
fn a_step_is_held_to_its_jobs_limits() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let probe = world.guest("probe", Target::Module);
        for (limit, step, verdict) in [
            ("--time 1s", "--time 1h PROBE spin", "timeout"),
            ("--fuel 1e7", "--fuel 1e15 PROBE spin", "out_of_fuel"),
            ("--mem 100M", "--mem 3G PROBE hog 2000", "out_of_memory"),
            ("--disk 8M", "--disk 1G PROBE fill", "out_of_disk"),
        ] {
            let script = format!("wasq run {}", step.replace("PROBE", &probe));
            let finished = world.run_script(&format!("--report report.json {limit}"), &script);
            assert_eq!(world.report()["verdict"], verdict, "{finished:?}");
            world.assert_nothing_left();
        }
    }
}

#[test]
fn steps_share_one_budget_of_fuel() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let step = format!("wasq run {} recurse 1000", world.guest("probe", Target::Module));
    world.run_script("--report report.json --fuel 1e9", &step).ok();
    let one = world.report()["fuel_used"].as_u64().unwrap();
    let finished = world
        .run_script(&format!("--fuel {}", one * 5 / 2), &format!("{step}; {step}; {step}; {step}"));
    assert_eq!(finished.exits(137).says("out_of_fuel").stdout.lines().count(), 2);
}

#[test]
fn a_step_cannot_leave_its_jobs_sandbox() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let probe = world.guest("probe", Target::Module);
    let secret = world.write("../secret", "secret");
    let script = format!("wasq run --dir .. {probe} read {}", secret.display());
    assert_eq!(world.run_script("", &script).exits(1).stdout, "");
    world
        .run_script("", &format!("wasq run --sandbox account {probe} echo"))
        .refused("its job's sandbox");
}

#[test]
fn a_bad_module_fails_its_step_and_not_the_script() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.write("cut.wasm", b"\0asm\x01\0\0\0\x01\x7f");
    let finished = world.run_script("", "wasq run cut.wasm; echo $?; wasq run echo native");
    assert_eq!(finished.says("cut.wasm: truncated").ok(), "125\nnative\n");
}

#[test]
fn a_module_larger_than_the_disk_limit_can_be_a_step() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let step = format!("wasq run {} echo hi", world.guest("probe", Target::Module));
    assert_eq!(world.run_script("--disk 1K", &step).ok(), "hi\n");
}

#[test]
fn tasks_keep_their_lines_whole_and_get_their_labels_files_and_input() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let pieces = "for i in $(seq 300); do printf $WASQ_RANK; echo $WASQ_RANK; done";
    let script = format!("mpirun -np 3 sh -c '{pieces}' | sort | uniq -c | tr -s ' '");
    assert_eq!(world.run_script("", &script).ok(), " 300 00\n 300 11\n 300 22\n");

    for target in [Target::Module, Target::Component, Target::Native] {
        let probe = world.guest("probe", target);
        let script = format!(
            "printf abc | mpirun -np 2 -l -stdin all {probe} cat | sort
             echo one | mpirun -np 3 -l -stdin 2 {probe} cat
             mpirun -np 2 --output-filename out {probe} env --then warn loud
             grep ^WASQ_RANK= out/1/rank.1/stdout; cat out/1/*/stderr"
        );
        let printed = world.run_script("", &script).ok();
        assert_eq!(printed, "[0] abc\n[1] abc\n[2] one\nWASQ_RANK=1\nloud\nloud\n", "{target:?}");
    }

    // The second reads nothing, and outlives the first.
    let one_reader =
        "[ $WASQ_RANK = 0 ] && wc -l && : > read; until [ -e read ]; do sleep 0.1; done";
    let script = format!("seq 300000 | mpirun -np 2 -stdin all sh -c '{one_reader}'");
    assert_eq!(world.run_script("", &script).ok(), "300000\n");
}

#[test]
fn a_failure_a_time_limit_or_a_signal_ends_all_of_a_steps_tasks() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let probe = world.guest("probe", Target::Module);
    let script = format!(
        "mpirun -np 3 sh -c '[ $WASQ_RANK = 1 ] && exit 5; trap \"\" TERM; sleep 999'; echo $?
         mpirun -np 2 --timeout 1 sleep 999; echo $?
         mpirun -np 1 --timeout 1 {probe} spin; echo $?
         mpirun -np 2 sh -c ': > up$WASQ_RANK; exec sleep 999' &
         until [ -e up0 ] && [ -e up1 ]; do sleep 0.1; done; kill $!; wait $!; echo $?
         mpirun -np 2 no-such-program; echo $?
         mpirun -np 2 echo lost > /dev/full; echo $?"
    );
    let finished = world.run_script("", &script).says("rank 1 on ").says("exited with code 5");
    let finished = finished.says("limit of 1s").says("cannot start no-such-program");
    assert_eq!(finished.says("output was lost").ok(), "5\n124\n124\n143\n125\n125\n");
}

#[test]
fn many_steps_run_at_once_and_a_script_runs_however_it_was_saved() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.folder("sub");
    world.write("sub/meet", "\u{feff}#!/bin/sh\r\n: > $1.$WASQ_RANK.here\r\nuntil [ $(ls *.here | wc -l) = 12 ]; do sleep 0.1; done\r\necho met\r\n");
    let script =
        "chmod +x sub/meet; for i in $(seq 6); do mpirun -np 2 -wdir sub meet $i & done; wait";
    assert_eq!(world.run_script("", script).ok(), "met\n".repeat(12));
}
