//! The cache under rival runs, a killed supervisor and a full disk, for wasm and native jobs.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use crate::support::{Target, World, has_namespaces, needs, until};

/// Commands that copy the file `in` to `out`, and print stdin.
fn copiers(world: &World) -> [String; 2] {
    let errands = world.guest("errands", Target::Module);
    world.write("copy.sh", "#!/bin/sh\ncp in out && echo copy:in:out done && echo stdin $(cat)\n");
    [format!("run --cache {errands} copy:in:out stdin"), "run --cache --input in ./copy.sh".into()]
}

fn noise(seed: u64, bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(seed).fill(&mut noise);
    noise
}

fn drafts(world: &World) -> Vec<PathBuf> {
    let within = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let accounts = within(world.state().join("cache"));
    accounts.flat_map(|account| within(account.path().join("drafts"))).map(|it| it.path()).collect()
}

/// Runs a copier, checks what it gives, and says whether that came from the cache.
fn copies_well(world: &World, copier: &str, input: &[u8]) -> bool {
    let _ = fs::remove_file(world.work.join("out"));
    let printed = world.line(&copier.replacen("run", "run --report report.json", 1)).ok();
    assert_eq!(printed.trim_end(), "copy:in:out done\nstdin");
    assert!(fs::read(world.work.join("out")).unwrap() == input, "{copier}");
    world.report()["cached"] == true
}

#[test]
fn rival_runs_and_collections_all_give_the_right_answer() {
    needs!(has_namespaces(), "user namespaces");
    let (world, input) = (World::new(), noise(1, 1 << 20));
    world.write("in", &input);
    for copier in copiers(&world) {
        assert!(!copies_well(&world, &copier, &input));
        for rival in ["true", "wasq cache gc --max-size 1B >/dev/null"] {
            let script = format!(
                "wasq cache clear >/dev/null
                 for i in 1 2 3 4 5 6; do echo x | wasq {copier} >printed-$i & {rival}; done; wait"
            );
            world.shell(&script).ok();
            for run in 1..=6 {
                let printed = world.read(&format!("printed-{run}"));
                assert_eq!(printed.trim_end(), "copy:in:out done\nstdin x");
            }
            assert!(fs::read(world.work.join("out")).unwrap() == input);
            assert_eq!(drafts(&world), [""; 0].map(PathBuf::from));
        }
        copies_well(&world, &copier, &input);
        assert!(copies_well(&world, &copier, &input));
    }
}

#[test]
fn a_supervisor_killed_while_it_stores_leaves_no_entry_and_nothing_for_long() {
    needs!(has_namespaces(), "user namespaces");
    let (world, input) = (World::new(), noise(2, 24 << 20));
    world.write("in", &input);
    let is_storing = || drafts(&world).iter().any(|draft| draft.join("entry").exists());
    for copier in copiers(&world) {
        until("a kill falls while the entry is written", || {
            world.line("cache clear").ok();
            let mut run =
                world.command().args(copier.split(' ')).stdout(Stdio::null()).spawn().unwrap();
            while !is_storing() && run.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_micros(500));
            }
            run.kill().and_then(|()| run.wait()).unwrap();
            is_storing()
        });
        assert_eq!(world.line("cache stats --json").json()["entries"], 0);
        assert!(!copies_well(&world, &copier, &input));
        assert_eq!(drafts(&world), [""; 0].map(PathBuf::from));
        assert!(copies_well(&world, &copier, &input));
    }
}

#[test]
fn a_full_disk_gives_no_wrong_answer_then_or_later() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::ordinary();
    world.write("in", noise(3, 200 << 10));
    world.folder("../state");
    world.folder("../state/cache");
    let [wasm, native] = copiers(&world);
    // Each line gives a run's exit code, whether its file is right, and whether it was a hit.
    let script = format!(
        r#"cache=../state/cache
           mount -t tmpfs -o size=8m none $cache || exit
           try() {{
               rm -f out
               echo x | wasq run --report report.json ${{1#run}} >printed 2>>notes
               echo $? $(cmp -s in out && grep -c 'stdin x' printed || echo -) \
                   $(grep -c '"cached": *true' report.json)
           }}
           leave() {{ cat /dev/zero >$cache/filler 2>&-; truncate -s -$1K $cache/filler; }}
           for copier in '{wasm}' '{native}'; do
               for room in 0 100 300; do
                   wasq cache clear >&2; leave $room
                   try "$copier"; rm $cache/filler; try "$copier"
               done
               leave 0; try "$copier"; rm $cache/filler
           done"#
    );
    let shown = world.program("unshare").args(["-Urm", "sh", "-c", &script]).output().unwrap();
    let lines = crate::support::Finished::from(shown).ok();
    let (fresh, hit, refused, failed) = ("0 1 0", "0 1 1", "125 - 0", "1 - 0");
    let of_wasm = [fresh, fresh, fresh, fresh, fresh, fresh, hit];
    let of_native = [refused, fresh, refused, fresh, failed, fresh, hit];
    let notes = world.read("notes");
    assert_eq!(lines.lines().collect::<Vec<_>>(), [of_wasm, of_native].concat(), "{notes}");
    assert!(notes.contains("cannot copy the inputs") && notes.contains("may have been full"));
}
