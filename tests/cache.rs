//! The cache of reproducible runs, and receipts.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::support::{ALICE, BOB, Caller, Target, World, has_namespaces, is_root, needs, until};

/// The output of a reproducible run, and whether it came from the cache.
fn run(caller: &Caller, options: &str, errands: &str) -> (String, bool) {
    let report = caller.work.join("../report.json");
    let program = caller.guest("errands", Target::Module);
    let line =
        format!("run --reproducible --report {} {options} {program} {errands}", report.display());
    let printed = caller.line(&line).ok();
    let report: serde_json::Value = serde_json::from_slice(&fs::read(report).unwrap()).unwrap();
    (printed, report["cached"] == true)
}

fn entries(world: &World) -> Vec<PathBuf> {
    tree(&world.state().join("cache")).into_keys().filter(|path| path.is_file()).collect()
}

/// Every name under `folder`, with its bytes or its target.
pub fn tree(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let target = fs::read_link(&path).map(|target| format!("-> {target:?}").into_bytes());
        if target.is_err() && path.is_dir() {
            all.extend(tree(&path));
        }
        all.insert(path.clone(), target.or_else(|_| fs::read(&path)).unwrap_or(b"folder".into()));
    }
    all
}

#[test]
fn a_second_run_is_a_hit_until_something_that_it_saw_changes() {
    let world = World::new();
    world.folder("d");
    world.write("in", "one");
    let errands = "copy:in:out read:absent list:d";
    let (printed, cached) = run(&world, "", errands);
    assert!(!cached);
    assert_eq!(run(&world, "", errands), (printed.clone(), true));
    fs::remove_file(world.work.join("out")).unwrap();
    world.write("unread", "");
    assert_eq!((run(&world, "", errands), world.read("out")), ((printed, true), "one".into()));

    let explain = format!("cache explain {} {errands}", world.guest("errands", Target::Module));
    assert!(world.line(&explain).ok().starts_with("a hit"));
    for (name, change) in
        [("in", "in has other content"), ("absent", "absent is new"), ("d/x", "now holds x")]
    {
        world.write(name, "two");
        let explained = world.line(&explain).ok();
        assert!(explained.contains(change), "{explained}");
        assert!(!run(&world, "", errands).1, "{name}");
    }
    for options in ["--seed 1", "--env A=1", "--mem 100M", "-n 2", "--no-cache"] {
        assert!(!run(&world, options, errands).1, "{options}");
    }
    assert_eq!(world.line("cache stats --json").json()["entries"], 8);
    let newest = entries(&world).iter().map(|entry| entry.metadata().unwrap().len()).max().unwrap();
    world.line(&format!("cache gc --max-size {newest}B")).ok();
    assert!(run(&world, "-n 2", errands).1 && !run(&world, "", errands).1);
    world.line("cache clear").ok();
    assert_eq!(entries(&world).len(), 0);
}

#[test]
fn the_cached_answer_always_equals_a_fresh_one() {
    const PATHS: [&str; 6] = ["d/a", "d/b", "d/c", "d/s", "d/s/a", "d/s/b"];
    const VERBS: [&str; 12] = [
        "read", "head", "size", "target", "list", "append", "patch", "remove", "mkdir", "rmdir",
        "copy", "rename",
    ];
    let world = World::new();
    let mut chance = fastrand::Rng::with_seed(6);
    let (folder, mut hits) = (world.folder("d"), 0);
    for _ in 0..12 {
        let errands: Vec<_> = (0..4)
            .map(|_| {
                let verb = chance.choice(VERBS).unwrap();
                let paths = if matches!(verb, "copy" | "rename") { 2 } else { 1 };
                (0..paths)
                    .fold(verb.to_owned(), |so_far, _| so_far + ":" + chance.choice(PATHS).unwrap())
            })
            .collect();
        let errands = errands.join(" ");
        for _ in 0..8 {
            // Some edits cannot be made, such as inside a folder that is not there.
            let [one, other] = [0; 2].map(|_| world.work.join(chance.choice(PATHS).unwrap()));
            let _ = match chance.u8(..7) {
                0 => fs::remove_file(&one).or_else(|_| fs::remove_dir_all(&one)),
                1 => fs::rename(one, other),
                2 => fs::create_dir(one),
                3 => std::os::unix::fs::symlink(other.file_name().unwrap(), one),
                _ => fs::File::create(one).and_then(|mut file| {
                    file.write_all(chance.choice([b"abcd", b"abce", b"xbcd"]).unwrap())?;
                    file.set_modified(std::time::UNIX_EPOCH)
                }),
            };
            let mut results = Vec::new();
            world.shell("rm -rf before && cp -a d before").ok();
            for options in ["--no-cache", ""] {
                let (printed, cached) = run(&world, options, &errands);
                results.push((printed, tree(&folder)));
                hits += usize::from(cached);
                world.shell("rm -r d && cp -a before d").ok();
            }
            assert_eq!(results[0], results[1], "{errands}");
        }
    }
    assert!((20..90).contains(&hits), "{hits} hits show too little");
}

#[test]
fn stdin_is_an_input_and_a_miss_loses_none_of_it() {
    let world = World::new();
    let program = world.guest("errands", Target::Module);
    for (input, cached) in [("ab", false), ("ab", true), ("abc", false), ("a", false), ("ab", true)]
    {
        let line = format!(
            "printf {input} | wasq run --reproducible --report report.json {program} stdin"
        );
        assert_eq!(
            (world.shell(&line).ok(), &world.report()["cached"]),
            (format!("stdin {input}\n"), &cached.into())
        );
    }
}

#[test]
fn an_input_that_changes_during_the_run_is_not_stored_under_either_content() {
    let world = World::new();
    world.write("in", "old");
    let mut command = world.command();
    command.args(["run", "--reproducible", &world.guest("errands", Target::Module)]);
    command.args(["read:in", "mkdir:begun", "byte", "read:in"]);
    let mut job = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    world.await_file("begun");
    world.write("in", "new");
    drop(job.stdin.take());
    let mixed = crate::support::Finished::from(job.wait_with_output().unwrap()).ok();
    assert!(mixed.contains("old") && mixed.contains("new"), "{mixed}");
    for (content, other) in [("new", "old"), ("old", "new")] {
        fs::remove_dir(world.work.join("begun")).unwrap();
        world.write("in", content);
        let (printed, cached) = run(&world, "", "read:in mkdir:begun byte read:in");
        assert!(!cached && !printed.contains(other), "{printed}");
    }
}

#[test]
fn a_timeout_is_not_kept_and_a_damaged_entry_is_a_miss() {
    let world = World::new();
    let program = world.guest("errands", Target::Module);
    world.line(&format!("run --reproducible --time 200ms {program} spin")).exits(124);
    assert_eq!(entries(&world).len(), 0);
    for cached in [false, true] {
        world
            .line(&format!("run --reproducible --fuel 1e6 --report report.json {program} spin"))
            .exits(137);
        assert_eq!(
            (&world.report()["verdict"], &world.report()["cached"]),
            (&"out_of_fuel".into(), &cached.into())
        );
    }

    world.line("cache clear").ok();
    let (printed, _) = run(&world, "", "clock");
    let entry = entries(&world).remove(0);
    let whole = fs::read(&entry).unwrap();
    let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    for damaged in
        [flipped(20), flipped(whole.len() / 2), whole[..whole.len() - 9].to_vec(), Vec::new()]
    {
        fs::write(&entry, damaged).unwrap();
        assert_eq!(run(&world, "", "clock"), (printed.clone(), false));
    }
    let racing = world.shell(&format!("wasq cache clear >&2; for i in 1 2 3 4 5 6; do wasq run --reproducible {program} clock & wasq cache clear >&2; done; wait"));
    assert_eq!(racing.ok(), printed.repeat(6));
}

#[test]
fn only_the_tasks_whose_inputs_changed_run_again_and_only_for_their_owner() {
    needs!(is_root(), "root");
    let world = World::new();
    world.line("up").ok();
    let alice = world.account(ALICE);
    let bob = Caller { uid: Some(BOB), ..alice.clone() };
    let program = alice.guest("errands", Target::Module);
    let cached = |caller: &Caller| {
        let id = caller
            .submit(&format!("--reproducible --array 1-3 --output /dev/null {program} index"));
        caller.wasq(&["wait", &id]).ok();
        [1, 2, 3].map(|index| caller.show(&format!("{id}_{index}"))["outcome"]["cached"] == true)
    };
    for index in ["1", "2", "3"] {
        alice.write(index, index);
    }
    assert_eq!(cached(&alice), [false; 3]);
    alice.write("2", "x");
    assert_eq!(cached(&alice), [true, false, true]);
    assert_eq!(cached(&bob), [false; 3]);
}

#[test]
fn queued_hits_end_while_every_core_is_taken_and_a_miss_waits_untouched() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.write("site.toml", "[local_node]\ncores = 1\n");
    world.line("up --config site.toml").ok();
    let program = world.guest("errands", Target::Module);
    for index in ["1", "2", "3"] {
        world.write(index, index);
    }
    let submit = || {
        let array = format!("--reproducible --array 1-3 --output out-%a {program} index");
        [array.as_str(), "--cache --input 1 --output native cat 1"].map(|it| world.submit(it))
    };
    for id in submit() {
        world.wasq(&["wait", &id]).ok();
    }
    let first = world.read("out-3");
    world.shell("rm out-3 native; echo kept > out-2; echo x > 2").ok();

    let busy = world.submit_script("", "until [ -e go ]; do sleep .05; done");
    let [array, native] = submit();
    for id in [format!("{array}_1"), format!("{array}_3"), native] {
        until("it has ended", || world.show(&id)["state"] == "ended");
        assert_eq!(world.show(&id)["outcome"]["cached"], true);
    }
    assert_eq!([world.read("out-3"), world.read("native")], [first, "1".into()]);
    assert_eq!(world.show(&busy)["state"], "running");
    assert_eq!(world.show(&format!("{array}_2"))["state"], "pending");
    assert_eq!(world.read("out-2"), "kept\n");
    // Its input is its own log, which is empty by the time that it starts.
    let copying = format!("--reproducible {program} copy:1:copied");
    world.line(&format!("run {copying}")).ok();
    let emptied = world.submit(&format!("--output 1 {copying}"));
    until("it was looked up", || world.read("1") != "1");
    world.write("go", "");
    assert_eq!(world.outcome(&format!("{array}_2"))["cached"], false);
    assert_eq!((&world.outcome(&emptied)["cached"], &*world.read("copied")), (&false.into(), ""));
}

#[test]
fn a_receipt_replays_elsewhere_and_shows_where_a_forged_one_differs() {
    let (world, elsewhere) = (World::new(), World::ordinary());
    world.folder("d");
    world.write("d/in", "the input");
    let program = world.guest("errands", Target::Module);
    let errands = "list:d patch:d/in copy:d/in:out remove:d/in stdin random clock";
    world.shell(&format!("echo typed | wasq run --seed 4 --receipt r {program} {errands}")).ok();
    world.line(&format!("run --receipt out {program}")).refused("is no receipt");
    let receipt = fs::read(world.work.join("r")).unwrap();
    drop(world);
    elsewhere.write("r", &receipt);
    let confirmed = elsewhere.line("replay r").ok();
    assert!(confirmed.contains("work/out") && !confirmed.contains("DIFFERS"), "{confirmed}");

    let input = wasq_task::ContentHash::of(b"typed\n");
    assert!(confirmed.contains(&format!("bytes 0..6 with blake3 {input}")), "{confirmed}");

    let entry = wasq_cache::Entry::open(fs::File::open(elsewhere.work.join("r")).unwrap()).unwrap();
    let mut bytes = Vec::new();
    entry.copy(&(0..entry.length()), |chunk| bytes.write_all(chunk)).unwrap();
    let forge = |summary: &wasq_cache::Summary, bytes: &[u8]| {
        let file = fs::File::create(elsewhere.write("forged", "")).unwrap();
        wasq_cache::Entry::write(&file, summary, bytes).unwrap();
        elsewhere.line("replay forged")
    };
    let mut claimed = bytes.clone();
    claimed[bytes.windows(11).position(|words| words == b"stdin typed").unwrap() + 6] = b'h';
    let shown = forge(&entry.summary, &claimed).exits(1).stdout;
    assert!(shown.contains("the receipt has 'stdin hyped' and this run 'stdin typed'"), "{shown}");

    // A path that leads out through a link, or by `..`, makes nothing outside.
    use wasq_task::record::Fact;
    let work = entry.summary.terms.folders[0].path.as_path();
    for escape in
        ["link/made".into(), format!("{}{}/made", "../".repeat(12), elsewhere.work.display())]
    {
        let mut summary = entry.summary.clone();
        summary
            .record
            .facts
            .insert(work.join("link").into(), Fact::Link(Some((&elsewhere.work).into())));
        summary
            .record
            .facts
            .insert(work.join(escape).into(), Fact::Folder { listed: false, changed: false });
        forge(&summary, &bytes).refused("cannot lay out");
        assert!(!elsewhere.work.join("made").exists());
    }
    let with_first_line = |line: &str| [line.as_bytes(), &receipt[15..]].concat();
    for (bytes, cause) in [
        (receipt[..receipt.len() / 2].to_vec(), "damaged or cut short"),
        (receipt[..14].to_vec(), "damaged or cut short"),
        (Vec::new(), "it is empty"),
        (with_first_line("wasq receipt 1\r\n"), "line ends have been converted"),
        (with_first_line("wasq receipt 10\n"), "later version"),
    ] {
        elsewhere.write("spoilt", bytes);
        elsewhere.line("replay spoilt").refused(cause);
    }
}
