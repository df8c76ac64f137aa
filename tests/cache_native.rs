//! `--cache` for native jobs, and `--input`.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;
use std::time::UNIX_EPOCH;

use crate::cache::tree;
use crate::support::{
    ALICE, BOB, Caller, Finished, Room, Target, World, has_namespaces, has_rooms, is_root, needs,
    until,
};

/// How a cached script ended, and whether that came from the cache.
fn run(caller: &Caller, options: &str, script: &str) -> (Finished, bool) {
    let finished = caller.run_script(&format!("--cache --report report.json {options}"), script);
    (finished, caller.report()["cached"] == true)
}

fn runs_kept(caller: &Caller, options: &str) -> u64 {
    caller.line(&format!("cache stats --json {options}")).json()["entries"].as_u64().unwrap()
}

#[test]
fn a_job_sees_only_its_inputs_and_a_hit_does_all_that_it_did() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let lay_out = || {
            world.shell("rm -rf d made; mkdir d; echo a >d/a; echo b >d/b; echo c >d/c").ok();
        };
        world.write("undeclared", "");
        world.write("v1", "one\n");
        symlink("v1", world.work.join("in")).unwrap();
        world.write("../lone", "lone\n");
        let inputs = "--input in --input d --input ../lone";
        let script = "ls | xargs; cat in ../lone; head -c8 /dev/urandom | od -An -x >&2
                      mv d/a d/z; rm d/b; mkdir -p made/empty; cp in made/tool; chmod +x made/tool
                      ln -s tool made/link; exit 3";
        let results = [false, true].map(|is_hit| {
            lay_out();
            let (finished, cached) = run(&world, inputs, script);
            let Finished { stdout, stderr, .. } = finished.exits(3);
            assert_eq!((&*stdout, cached), ("d in v1\none\nlone\n", is_hit), "{stderr}");
            let check = "test -x made/link -a -d made/empty -a ! made/tool -ot d/c && ls d | xargs";
            assert_eq!(world.shell(check).ok(), "c z\n");
            (stderr, tree(&world.work.join("made")))
        });
        assert_eq!(results[0], results[1]);

        lay_out();
        world.write("undeclared", "changed");
        let mut explain = world.command();
        explain.args(["cache", "explain"]).args(inputs.split(' ')).args(["sh", "-c", script]);
        let mut explained = || Finished::from(explain.output().unwrap()).ok();
        assert!(explained().contains("the arguments changed"));
        let file = fs::File::options().write(true).open(world.work.join("v1")).unwrap();
        let time = file.metadata().unwrap().modified().unwrap();
        (&file).write_all(b"two").and_then(|()| file.set_modified(time)).unwrap();
        assert!(explained().contains("v1 has other content"));
        let (finished, cached) = run(&world, inputs, script);
        assert!(finished.stdout.contains("two") && !cached, "{finished:?}");
        assert_eq!(fs::read_dir(drafts(&world)).unwrap().count(), 0);
    }
}

fn drafts(world: &World) -> std::path::PathBuf {
    let mut accounts = fs::read_dir(world.state().join("cache")).unwrap();
    accounts.next().unwrap().unwrap().path().join("drafts")
}

#[test]
fn the_cached_answer_always_equals_a_plain_runs() {
    needs!(has_namespaces(), "user namespaces");
    const PATHS: [&str; 4] = ["d/a", "d/b", "d/s", "d/s/a"];
    let script = "exec 2>&1; ls -R d; cat d/a d/s/a; mv d/b d/s/b; rm -r d/a; echo + >>d/s; true";
    let world = World::new();
    let mut chance = fastrand::Rng::with_seed(6);
    let (folder, mut hits) = (world.folder("d"), 0);
    for _ in 0..40 {
        // Some edits cannot be made, such as inside a folder that is not there.
        let [one, other] = [0; 2].map(|_| world.work.join(chance.choice(PATHS).unwrap()));
        let _ = match chance.u8(..6) {
            0 | 1 => fs::remove_file(&one).or_else(|_| fs::remove_dir_all(&one)),
            2 => fs::rename(one, other),
            3 => fs::create_dir(one),
            _ => fs::File::create(one).and_then(|mut file| {
                file.write_all(chance.choice([b"abcd", b"abce"]).unwrap())?;
                file.set_modified(UNIX_EPOCH)
            }),
        };
        world.shell("rm -rf before && cp -a d before").ok();
        let plain = (world.run_script("", script).ok(), tree(&folder));
        world.shell("rm -r d && cp -a before d").ok();
        let (finished, cached) = run(&world, "--input d", script);
        assert_eq!((finished.ok(), tree(&folder)), plain);
        hits += usize::from(cached);
        world.shell("rm -r d && cp -a before d").ok();
    }
    assert!((8..36).contains(&hits), "{hits} hits show too little");
}

#[test]
fn the_key_covers_the_program_and_as_much_of_stdin_as_was_read() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let shell = |line: &str| (world.shell(line).ok(), world.report()["cached"] == true);
    let cached = "wasq run --cache --report report.json";
    // Bytes after its end make another binary that does the same.
    for (edit, is_hit) in
        [("cp /bin/true p", false), ("touch p", true), ("umask 071", false), ("echo >>p", false)]
    {
        assert_eq!(shell(&format!("{edit}; {cached} ./p")).1, is_hit, "{edit}");
    }
    for (word, is_hit) in [("a", false), ("b", false), ("a", true)] {
        world.write("s.sh", format!("#!/bin/sh\necho {word} $0\n"));
        let printed = format!("{word} {}/s.sh\n", world.work.display());
        assert_eq!(shell(&format!("{cached} ./s.sh")), (printed, is_hit));
    }
    for (source, program, printed, is_hit) in [
        ("seq 50000", "wc -l", "50000\n", false),
        ("seq 50000", "wc -l", "50000\n", true),
        ("seq 50001", "wc -l", "50001\n", false),
        ("true", "wc -l", "0\n", false),
        ("yes", "dd bs=2 count=1 status=none", "y\n", false),
        ("(echo y; echo other)", "dd bs=2 count=1 status=none", "y\n", true),
        ("yes n", "dd bs=2 count=1 status=none", "n\n", false),
    ] {
        // A writer that falls behind would make a miss.
        let way = if is_hit { ">given; <given" } else { "|" };
        let line = format!("{source} {way} {cached} {program}");
        assert_eq!(shell(&line), (printed.into(), is_hit), "{line}");
    }
}

#[test]
fn inputs_stay_as_they_were_hashed_and_a_disturbed_run_is_not_kept() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.write("in", "old\n");
    let mut command = world.command();
    command.args(["run", "--cache", "--input", "in", "sh", "-c", "echo begun; cat - in"]);
    let log = fs::File::create(world.work.join("log")).unwrap();
    let mut job = command.stdin(Stdio::piped()).stdout(log).spawn().unwrap();
    until("the job has begun", || world.read("log") == "begun\n");
    world.write("in", "new\n");
    drop(job.stdin.take());
    assert!(job.wait().unwrap().success());
    assert_eq!(world.read("log"), "begun\nold\n");
    assert_eq!(
        Finished::from(command.stdin(Stdio::null()).stdout(Stdio::piped()).output().unwrap()).ok(),
        "begun\nnew\n"
    );

    world.line("cache clear").ok();
    run(&world, "--time 200ms", "sleep 600").0.exits(124);
    run(&world, "", "echo half >out; kill -9 $$").0.says("not kept in the cache");
    assert_eq!(world.read("out"), "half\n");
    let cut_short = "wasq run --cache sh -c 'while echo y; do :; done & wait; true' | head -1";
    world.shell(cut_short).says("nobody read all its output");
    let script = "trap 'exit 0' USR1; echo begun; while :; do sleep 0.02; done";
    let id = world.submit_script("--cache --output log", script);
    until("the job has begun", || {
        world.read("log") == "begun\n" && world.show(&id)["state"] == "running"
    });
    until("the signal has ended it", || {
        world.wasq(&["scancel", "--batch", "--signal=USR1", &id]);
        world.show(&id)["state"] == "ended"
    });
    assert!(world.read("log").contains("it was sent a signal"), "{}", world.read("log"));
    assert_eq!(runs_kept(&world, ""), 0);
}

#[test]
fn a_hit_changes_nothing_that_the_job_could_not() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let (elsewhere, script) = (world.folder("../elsewhere"), "mkdir -p d; echo x >d/x");
    run(&world, "", script).0.ok();
    fs::remove_dir_all(world.work.join("d")).unwrap();
    symlink(&elsewhere, world.work.join("d")).unwrap();
    run(&world, "", script).0.says("cannot restore");
    assert!(!elsewhere.join("x").exists());

    // The state is not on the stage, so there the job can make a folder of its name.
    let script = "mkdir -p ../state/cache; echo x >../state/cache/forged; echo y >../beside";
    run(&world, "--dir .. --input ../work", script).0.ok();
    assert!(world.root.join("beside").exists() && !world.state().join("cache/forged").exists());
}

#[test]
fn a_system_instance_keeps_each_accounts_runs_and_lets_it_reach_only_those() {
    needs!(is_root(), "root");
    let world = World::new();
    world.line("up").ok();
    let (alice, bob) = (world.account(ALICE), world.account(BOB));
    for caller in [&alice, &bob] {
        caller.folder(caller.root.join(format!("home-{}", caller.uid.unwrap())).to_str().unwrap());
        caller.write("job.sh", "#!/bin/sh\ncat in; env | grep -c -e _ID= -e NODE; true\n");
        caller.write("in", "one\n");
    }
    let is_hit = |caller: &Caller, name: &str| {
        let id = caller.submit(&format!("--wait --name {name} --cache --input . ./job.sh"));
        assert_eq!(caller.read(&format!("wasq-{id}.out")), caller.read("in") + "0\n");
        caller.show(&id)["outcome"]["cached"] == true
    };
    assert_eq!([is_hit(&alice, "a"), is_hit(&alice, "b"), is_hit(&bob, "a")], [false, true, false]);
    assert!(alice.line("why 2").ok().contains("came from the cache"));
    let explain = "cache explain --queued --input . ./job.sh";
    assert!(alice.line(explain).ok().starts_with("a hit"));
    alice.write("in", "two\n");
    assert!(alice.line(explain).ok().contains("in has other content"));
    assert!(!is_hit(&alice, "a"));

    alice.line("run --cache true").ok();
    assert_eq!([runs_kept(&alice, ""), runs_kept(&bob, ""), runs_kept(&world, "--all")], [3, 1, 3]);
    bob.line("cache clear --all").refused("administrator");
    assert!(alice.line("cache clear").ok().contains("of queued jobs: 2 runs"));
    assert_eq!([is_hit(&alice, "a"), is_hit(&bob, "a")], [false, true]);
    world.line("cache gc --all --max-size 1B").ok();
    assert_eq!(runs_kept(&world, "--all"), 0);
}

#[test]
fn a_node_with_its_own_disk_keeps_runs_by_owner_and_sends_a_hits_files_back() {
    needs!(has_rooms(), "root, namespaces, ip and nft");
    let room = Room::with_site("[local_node]\ncores = 0\n");
    let _pc = room.join_apart("pc1", "--cores 1");
    let alice = room.account(ALICE);
    let bob = Caller { uid: Some(BOB), ..alice.clone() };
    fs::set_permissions(&alice.work, PermissionsExt::from_mode(0o777)).unwrap();
    alice.write("copy.sh", "#!/bin/sh\ncp in out\n");
    let errands = alice.guest("errands", Target::Module);
    for program in ["./copy.sh".into(), format!("{errands} copy:in:out")] {
        for (caller, content, is_hit) in
            [(&alice, "a", false), (&alice, "a", true), (&alice, "b", false), (&bob, "b", false)]
        {
            alice.write("in", content);
            let id = caller.submit(&format!("--output /dev/null --cache --input in {program}"));
            let outcome = caller.outcome(&id);
            assert_eq!(
                (&outcome["exit_code"], &outcome["cached"]),
                (&0.into(), &is_hit.into()),
                "{program}: {outcome}"
            );
            assert_eq!(alice.read("out"), content);
            fs::remove_file(alice.work.join("out")).unwrap();
        }
    }
}

#[test]
fn an_input_outside_the_jobs_folders_is_shown_alone_and_a_bad_one_is_refused() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let errands = world.guest("errands", Target::Module);
    let data = world.folder("../data").display().to_string();
    world.write("../data/in", "given");
    world.write("../data/other", "");
    let line = format!("--input ../data/in {errands} read:{data}/in list:{data} append:{data}/in");
    let printed = world.line(&format!("run {line}")).ok();
    assert!(printed.contains("given") && !printed.contains("other"), "{printed}");
    assert_eq!(world.read("../data/in"), "given");
    world.line(&format!("run --reproducible {line}")).refused("--dir FOLDER:ro");

    symlink(&data, world.work.join("away")).unwrap();
    for (options, cause) in [
        ("--input absent", "No such file"),
        ("--input /dev/zero", "plain file"),
        ("--input ../state", "wasq's own state"),
        ("--input away", "leads out"),
        ("--cache --sandbox account", "only a strict job"),
        ("--cache --seed 1", "only a wasm program"),
    ] {
        world.line(&format!("run {options} true")).says(cause);
    }
}

#[test]
fn no_file_is_lost_in_silence_when_changes_are_put_in_their_places() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let moving = || run(&world, "--input a", "mkdir -p out; mv a out/");
    world.write("a", "a\n");
    moving().0.ok();
    world.shell("mv out/a a; rmdir out; touch out").ok();
    moving().0.says("cannot restore");
    run(&world, "--input a", "mkdir out; mv a out/b").0.says("could not be put in their places");
    assert_eq!(world.read("a"), "a\n");

    world.write(".wasqignore", "*.dat");
    world.write("big.dat", "big\n");
    run(&world, "--input . --input big.dat", "echo more >> big.dat").0.ok();
    assert_eq!(world.read("big.dat"), "big\nmore\n");
    run(&world, "", "echo other > big.dat").0.says("it has been replaced").ok();

    let edit = "mkfifo pipe; { read _ < pipe; echo mine >> a; echo; } |
        wasq run --cache --input a sh -c 'echo started; read _; echo theirs >> a' > pipe";
    world.shell(edit).says("that is now a.~1~");
    assert_eq!([world.read("a"), world.read("a.~1~")], ["a\ntheirs\n", "a\nmine\n"]);
}

#[test]
fn a_run_that_went_on_past_its_limit_on_processes_is_not_kept() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    needs!(world.doctor_finds("cgroups"), "a cgroup, which alone counts refused forks");
    let script = "(for i in 1 2 3 4 5; do sleep 100 & done; wait); true";
    run(&world, "--processes 3", script).0.says("not kept in the cache");
    assert_eq!(runs_kept(&world, ""), 0);
}
