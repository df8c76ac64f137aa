//! `--reproducible`, `--try-seeds` and `wasq scale`.

use std::collections::BTreeSet;

use crate::support::{Target, World, has_c_toolchain, has_namespaces, needs, project};

const FRESH: &str = "run --reproducible --no-cache --report report.json";

fn with_racy(flags: &str) -> World {
    let world = World::new();
    world.write("racy.c", std::fs::read(project().join("tests/reproducible/racy.c")).unwrap());
    world.line(&format!("cc -O1 {flags} racy.c -o racy.wasm")).ok();
    world
}

/// All that a run shows.
fn shown(world: &World, arguments: &str) -> String {
    let finished = world.line(&format!("{FRESH} {arguments}"));
    format!("{finished:?} {}", world.report()["fuel_used"].as_u64().unwrap())
}

#[test]
fn clocks_random_bytes_and_files_are_fixed() {
    let world = World::new();
    world.folder("d");
    for name in ["m", "z", "a", "k"] {
        world.write(&format!("d/{name}"), "");
    }
    for target in [Target::Module, Target::Component] {
        let line =
            format!("{} clock random list:d time:d/a sleep:100000", world.guest("errands", target));
        let first = shown(&world, &format!("--time 100s {line}"));
        world.write("d/a", "");
        assert_eq!(first, shown(&world, &format!("--time 100s {line}")));
        for part in ["clock Ok(946684800.", r#"\"a\" \"k\" \"m\" \"z\""#, "sleep:100000 100000"] {
            assert!(first.contains(part), "{part} is not in {first}");
        }
        let random = |seed| {
            world.line(&format!("run --seed {seed} {} random", world.guest("errands", target))).ok()
        };
        assert_ne!(random(1), random(2));
    }
    world.line("run --reproducible /bin/true").refused("only a wasm program");
}

#[test]
fn a_racy_program_gives_one_output_whatever_the_load_and_the_processor() {
    needs!(has_namespaces() && has_c_toolchain(), "user namespaces and the C toolchain");
    let world = with_racy("");
    let first = shown(&world, "-n 8 racy.wasm wildcards");
    assert!(first.contains("came after"), "{first}");
    // Four at once are each other's load.
    let outputs = world.shell("seq 100 | xargs -P4 -I@ sh -c 'wasq run --reproducible --no-cache -n 8 racy.wasm wildcards | cksum'");
    let outputs = outputs.ok();
    assert_eq!((outputs.lines().count(), outputs.lines().collect::<BTreeSet<_>>().len()), (100, 1));
    assert_eq!(first, shown(&world, "--baseline-cpu -n 8 racy.wasm wildcards"));
    assert_ne!(first, shown(&world, "--seed 1 -n 8 racy.wasm wildcards"));

    world.line("run --reproducible --time 100s -n 2 racy.wasm abort").exits(7);
    let crash = shown(&world, "-n 4 racy.wasm crash");
    assert!(crash.contains("goes on") && crash.contains("trapped"), "{crash}");
    assert_eq!(crash, shown(&world, "-n 4 racy.wasm crash"));
}

#[test]
fn threads_take_turns_in_an_order_that_the_seed_gives() {
    needs!(has_namespaces() && has_c_toolchain(), "user namespaces and the C toolchain");
    let world = with_racy("-fopenmp");
    let by_seed = |seed| shown(&world, &format!("--seed {seed} -c 4 racy.wasm threads"));
    let orders: Vec<_> = (1..5).map(by_seed).collect();
    assert_eq!(orders, (1..5).map(by_seed).collect::<Vec<_>>());
    assert!(orders.iter().any(|order| order[..100] != orders[0][..100]), "{orders:?}");
}

#[test]
fn trying_seeds_finds_a_race_and_takes_no_time_for_one() {
    needs!(has_namespaces() && has_c_toolchain(), "user namespaces and the C toolchain");
    let world = with_racy("");
    let found = world.line("run --try-seeds 10 -n 4 racy.wasm wildcards").exits(1).stdout;
    assert!(found.starts_with("seeds 0 and ") && found.contains("--seed 0: line "), "{found}");
    let fair = world.line("run --try-seeds 10 -n 4 racy.wasm fair").ok();
    assert!(fair.contains("all 10 seeds give the same output, but for the times"), "{fair}");
}

#[test]
fn scale_models_more_processors_than_there_are() {
    needs!(has_namespaces() && has_c_toolchain(), "user namespaces and the C toolchain");
    let world = with_racy("");
    let table =
        world.line("scale --reproducible -n 1,2,4,...,64 racy.wasm fair").says("modelled").ok();
    let speed_ups: Vec<f64> = (table.lines().skip(1))
        .map(|row| row.split_whitespace().nth(2).unwrap().parse().unwrap())
        .collect();
    assert!(speed_ups.len() == 7 && speed_ups.is_sorted(), "{table}");
    // The work divides evenly, and the reduction's latency does not.
    assert!((3.5..4.0).contains(&speed_ups[2]) && speed_ups[6] < 60.0, "{table}");
    assert!(world.read("scale.svg").contains("racy.wasm: modelled speed-up"));
    assert!(world.line("scale -n 1,2 racy.wasm fair").ok().contains("MEASURED SECONDS"));
}
