//! Nodes with disks of their own: files travel to them, and outputs come back.

mod guards;
mod loopback;

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;

use crate::support::{ALICE, Caller, Pc, Room, Target, eventually, has_rooms, needs, until};

/// Jobs can run only on the nodes that join.
const FRONT_END: &str = "[local_node]\ncores = 0\n";
/// Lets a job go on once the test puts `go` on its stage.
const AWAIT_GO: &str = "until [ -e go ]; do sleep 0.05; done; rm go";

fn logs(user: &Caller, id: &str) -> String {
    user.wasq(&["logs", id]).ok()
}

/// Runs a shell script to a good end, and gives what it printed.
#[track_caller]
fn run(user: &Caller, options: &str, script: &str) -> String {
    let id = user.submit_script(options, script);
    assert_eq!(
        user.outcome(&id)["verdict"],
        "completed",
        "{}",
        user.line(&format!("show {id}")).stdout
    );
    logs(user, &id)
}

/// The copies of the user's working folder on a node.
fn copies(pc: &Pc, user: &Caller) -> Vec<PathBuf> {
    let stages = fs::read_dir(pc.state().join("stages")).into_iter().flatten().flatten();
    stages.map(|stage| stage.path().join(user.work.strip_prefix("/").unwrap())).collect()
}

fn copy_with(pc: &Pc, user: &Caller, name: &str) -> PathBuf {
    let holds_it = |copy: &PathBuf| copy.join(name).exists();
    eventually(&format!("a stage has {name}"), || copies(pc, user).into_iter().find(holds_it))
}

#[test]
fn a_job_works_on_copies_under_a_throwaway_id_and_its_changes_come_back() {
    needs!(has_rooms(), "root, namespaces, ip and nft");
    let room = Room::with_site(FRONT_END);
    let pc = room.join_apart("pc1", "--cores 2");
    let alice = room.account(ALICE);
    alice.folder("sub");
    let reference = alice.folder("../reference");
    for name in ["sub/kept", "edited", "removed", "big.dat", "../reference/table"] {
        alice.write(name, format!("{name}\n"));
    }
    alice.write(".wasqignore", "*.dat\n");
    symlink("sub/kept", alice.work.join("link")).unwrap();
    let roots_own = room.write(&format!("../{ALICE}/roots-own"), "secret");
    fs::set_permissions(roots_own, PermissionsExt::from_mode(0o660)).unwrap();
    let script = "#!/bin/sh -e
        hostname; pwd; ls; cat link ../reference/table
        echo more >> edited; rm removed; mkdir made; id -u > made/id; chmod 750 made/id
        touch ../reference/table 2>/dev/null || echo refused >&2";
    alice.write("job.sh", script);

    let id =
        alice.submit(&format!("--wait --dir {}:ro -e deep/errors job.sh", reference.display()));
    let listed = "deep\nedited\njob.sh\nlink\nremoved\nsub\nwasq-1.out";
    let work = alice.work.display();
    assert_eq!(logs(&alice, &id), format!("pc1\n{work}\n{listed}\nsub/kept\n../reference/table\n"));
    assert_eq!(
        ["edited", "deep/errors"].map(|name| alice.read(name)),
        ["edited\nmore\n", "refused\n"]
    );
    assert!(!alice.work.join("removed").exists() && alice.work.join("big.dat").exists());
    assert!(![0, ALICE].contains(&alice.read("made/id").trim().parse().unwrap()));
    for (name, mode) in [("made/id", 0o750), ("wasq-1.out", 0o600)] {
        let found = alice.work.join(name).metadata().unwrap();
        assert_eq!((found.uid(), found.mode() & 0o777), (ALICE, mode), "{name}");
    }

    // Only what is declared travels, as it is when the job starts, and only once.
    let first = alice.submit_script("--hold -o /dev/null --input sub", "echo made > sub/later");
    let second = alice.submit_script(&format!("--after-ok {first} --input sub"), "cat sub/*; ls");
    alice.line(&format!("release {first}")).ok();
    assert_eq!(alice.outcome(&second)["verdict"], "completed");
    assert_eq!(logs(&alice, &second), format!("sub/kept\nmade\nsub\nwasq-{second}.out\n"));
    let fetches = || pc.log().matches("fetched").count();
    let before = fetches();
    run(&alice, "--input sub", "echo spoiled > sub/kept");
    alice.write("sub/kept", "sub/kept\n");
    assert_eq!(run(&alice, "--input sub", "cat sub/kept"), "sub/kept\n");
    assert!(before > 0 && fetches() == before, "{}", pc.log());

    // Modules and binaries need no folder, and a module is compiled once, whatever id runs it.
    for target in [Target::Module, Target::Module, Target::Native] {
        let probe = room.guest("probe", target);
        alice.submit(&format!("--wait --input big.dat {probe} write answer {target:?}"));
        assert_eq!(alice.read("answer"), format!("{target:?}"));
    }
    let compiled = fs::read_dir(pc.state().join("compiled")).unwrap().flatten();
    assert_eq!(
        compiled.map(|folder| folder.file_name()).collect::<Vec<_>>(),
        [&*ALICE.to_string()]
    );
    assert_eq!(pc.log().matches("fetched a program").count(), 2);
    until("the stages are gone", || copies(&pc, &alice).is_empty());
}

#[test]
fn logs_are_live_and_outputs_wait_out_a_controller_that_is_down() {
    needs!(has_rooms(), "root, namespaces, ip and nft");
    let room = Room::with_site(FRONT_END);
    let mut pc = room.join_apart("pc1", "--cores 2");
    let script = format!("echo one; touch ready; {AWAIT_GO}; seq 200000; echo 42 > result");
    let id = room.submit_script("", &script);
    let copy = copy_with(&pc, &room, "ready");
    until("the first line is back", || logs(&room, &id) == "one\n");
    let follower = room.spawn(&["logs", "-f", &id]);

    // Another job at the same time has another id.
    let other: u32 = run(&room, "-o other.out", "id -u").trim().parse().unwrap();
    assert_ne!(other, copy.metadata().unwrap().uid());
    fs::write(copy.join("go"), "").unwrap();
    let numbers: String = (1..=200_000).map(|number| format!("{number}\n")).collect();
    assert!(follower.wait_with_output().unwrap().stdout == format!("one\n{numbers}").as_bytes());
    assert_eq!(room.read("result"), "42\n");

    let id = room.submit_script("", &format!("touch waiting; {AWAIT_GO}; echo late | tee second"));
    let copy = copy_with(&pc, &room, "waiting");
    room.crash_controller();
    fs::write(copy.join("go"), "").unwrap();
    copy_with(&pc, &room, "second");
    room.start_controller();
    assert_eq!(room.outcome(&id)["verdict"], "completed");
    assert_eq!([logs(&room, &id), room.read("second")], ["late\n", "late\n"]);

    // What a killed agent had on its stage never comes back, and the next one clears it away.
    let id = room.submit_script("", &format!("touch half-done; {AWAIT_GO}"));
    copy_with(&pc, &room, "half-done");
    pc.kill();
    pc.start();
    assert_eq!(room.outcome(&id)["verdict"], "node_lost");
    until("the stages are gone", || copies(&pc, &room).is_empty());
    assert!(!room.work.join("half-done").exists());
}

#[test]
fn arrays_and_account_jobs_run_apart_and_too_much_is_refused() {
    needs!(has_rooms(), "root, namespaces, ip and nft");
    let room = Room::with_site(&format!("{FRONT_END}[cluster]\nship_limit = \"1M\"\n"));
    let pcs = ["pc1", "pc2"].map(|name| room.join_apart(name, "--cores 1"));
    room.wasq(&["shims", room.root.to_str().unwrap()]).ok();
    room.write("all.out", "earlier\n");
    let script = "echo task $WASQ_ARRAY_INDEX; echo $WASQ_ARRAY_INDEX > part-$WASQ_ARRAY_INDEX";
    room.submit_script("--wait --array 10-39 -o all.out", script);
    let mut lines: Vec<_> = room.read("all.out").lines().map(str::to_owned).collect();
    lines.sort();
    let tasks =
        (10..40).inspect(|it| assert_eq!(room.read(&format!("part-{it}")), format!("{it}\n")));
    assert_eq!(lines[1..], tasks.map(|index| format!("task {index}")).collect::<Vec<_>>());
    // Its own logs are not shipped with it, and a later job has them.
    room.submit_script("--wait --array 1-3%1 -o own-%a.log", "ls own-*");
    assert_eq!(room.read("own-3.log"), "own-3.log\n");
    assert_eq!(run(&room, "", "cat own-1.log"), "own-1.log\n");

    room.write("../elsewhere", "from stdin\n");
    symlink(&room.root, room.root.join("alias")).unwrap();
    let sbatch =
        "FOO=bar sbatch -W -i ../alias/elsewhere -o ../alias/batch.out --wrap 'cat; echo $FOO'";
    let id = room.shell(&format!("{sbatch} --parsable")).ok();
    assert_eq!(room.read("../batch.out"), "from stdin\nbar\n");
    assert!(room.outcome(id.trim())["message"].as_str().unwrap().contains("strict sandbox"));
    room.shell("HOME=$PWD sbatch -W -o ../home.out --wrap 'cat all.out'").exits(1);
    assert!(room.read("../home.out").contains("so the job started in an empty folder"));

    // Each machine of a job has its own copy, and each one's changes come back.
    let both = "srun -N 2 sh -c 'echo $WASQ_NODE > from-$(hostname); hostname > same'";
    let notes = run(&room, "--nodes 2 -n 2", both);
    assert!(pcs.iter().all(|pc| room.work.join(format!("from-{}", pc.name)).exists()));
    assert!(notes.contains("same on a copy, and never saw"), "{notes}");

    room.write("video.mp4", vec![0; 2 << 20]);
    let id = room.submit_script("", "true");
    let outcome = room.outcome(&id);
    assert_eq!(outcome["verdict"], "failed");
    for words in ["video.mp4", ".wasqignore", "--input"] {
        assert!(outcome["message"].as_str().unwrap().contains(words), "{outcome}");
        assert!(logs(&room, &id).contains(words));
    }
    room.write(".wasqignore", "*.mp4");
    run(&room, "", "test ! -e video.mp4");
}

#[test]
fn a_node_that_shares_the_files_fetches_only_the_program() {
    needs!(has_rooms(), "root, namespaces, ip and nft");
    let room = Room::with_site(FRONT_END);
    let pc = room.join("pc1", "--cores 1");
    let alice = room.account(ALICE);
    alice.write("job.sh", "#!/bin/sh\nid -u");
    let id = alice.submit("--hold job.sh");
    alice.write("job.sh", "#!/bin/sh\necho changed since");
    alice.line(&format!("release {id}")).ok();
    assert_eq!(alice.outcome(&id)["verdict"], "completed");
    assert_eq!(logs(&alice, &id), format!("{ALICE}\n"));
    assert!(!pc.log().contains("fetched files"));
}

#[test]
fn bringing_files_back_loses_none_of_the_originals() {
    needs!(has_rooms(), "root, namespaces, ip and nft");
    let room = Room::with_site(FRONT_END);
    let _pc = room.join_apart("pc1", "--cores 1");
    let alice = room.account(ALICE);
    for name in ["data", "results", "closed"] {
        alice.write(name, "old\n");
    }
    alice.shell("mkdir -m 555 done; chmod 600 results; chmod 444 closed").ok();
    fs::write(alice.work.join("roots"), "old\n").unwrap();
    let failing =
        [("", "mv data done/"), ("", "echo new >> roots"), ("--input data", "echo new > closed")];
    for (options, script) in failing {
        let outcome = alice.outcome(&alice.submit_script(options, script));
        assert!(outcome["message"].as_str().unwrap().contains("Permission denied"), "{outcome}");
    }
    assert_eq!(["data", "roots", "closed"].map(|name| alice.read(name)), ["old\n"; 3]);

    let append = || run(&alice, "--input data", "echo new >> results");
    assert!(append().contains("that is now results.~1~"));
    assert_eq!(["results", "results.~1~"].map(|name| alice.read(name)), ["new\n", "old\n"]);
    assert_eq!(alice.work.join("results").metadata().unwrap().mode() & 0o777, 0o600);
    assert_eq!(append(), "", "the same bytes need not be kept twice");

    let queue = "WASQ_HOME=/nowhere wasq jobs 2>&1; echo $?";
    let said = run(&alice, "--sandbox account", queue);
    assert!(said.contains("the queue cannot be used") && said.ends_with("125\n"), "{said}");
}
