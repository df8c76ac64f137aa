//! The example sites start, and a bad site file starts nothing.

use serde_json::Value;

use crate::support::{ALICE, World, example, is_root, needs};

fn names(listing: &Value) -> Vec<&str> {
    listing.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
}

#[test]
fn every_example_site_starts_with_its_nodes_and_queues() {
    let sites = [
        ("oar-campaign", 28, "chimay28", 24, "default besteffort"),
        ("oar-course", 98, "kyle66", 32, "default besteffort"),
        ("oar-lab", 4, "node4", 16, "default besteffort"),
        ("slurm-campus", 16, "node16", 16, "normal rapide preempt"),
        ("torque-grid", 111, "n045", 4, "local short medium long physics biology"),
    ];
    assert_eq!(std::fs::read_dir(example("sites")).unwrap().count(), sites.len());
    for (site, count, node, cores, queues) in sites {
        let world = World::ordinary();
        world.add_example(&format!("sites/{site}.toml"));
        world.line(&format!("up --practice {site}.toml")).ok();
        let nodes = world.line("info --json").json()["nodes"].take();
        let place = names(&nodes).iter().position(|name| *name == node).unwrap();
        assert_eq!((names(&nodes).len(), &nodes[place]["cores"]), (count, &cores.into()), "{site}");
        assert_eq!(names(&world.line("queues --json").json()).join(" "), queues);
    }
}

#[test]
fn a_mistake_is_named_by_file_line_and_cause_and_nothing_starts() {
    let world = World::new();
    let good = std::fs::read_to_string(example("sites/torque-grid.toml")).unwrap();
    let saved_on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    world.write("my site.toml", saved_on_windows(&good));
    assert!(world.wasq(&["up", "--check", "my site.toml"]).ok().contains("local, short"));

    for (option, right, wrong, cause) in [
        ("--check", "priority = 100", "priorty = 100", "unknown key `priorty`; did you mean"),
        ("--config", "\"96h\"", "\"96\"", "walltime: this could mean seconds, minutes or hours"),
        ("--practice", "where = \"biology\"", "where = \"biolgy\"", "where: unknown property"),
    ] {
        let line = good.lines().position(|line| line.contains(right)).unwrap() + 1;
        world.write("my site.toml", saved_on_windows(&good.replace(right, wrong)));
        let message = format!("my site.toml, line {line}: {cause}");
        world.wasq(&["up", option, "my site.toml"]).refused(&message);
    }
    world.line("up --practice slurm").refused("the practice sites are: oar-lab, ");
    crate::support::until("nothing runs", || world.processes("").is_empty());
}

#[test]
fn the_manuals_examples_are_good_site_files() {
    let world = World::new();
    let manual = include_str!("../docs/site-file.md");
    let examples: Vec<_> = manual.split("```toml\n").skip(1).collect();
    assert!(examples.len() >= 5);
    for example in examples {
        world.write("site.toml", example.split("```").next().unwrap());
        world.line("up --check site.toml").ok();
    }
}

#[test]
fn up_keeps_the_last_site_unless_told_otherwise_and_says_which_it_has() {
    let world = World::new();
    let queues = || names(&world.line("queues --json").json()).join(" ");
    world.write("site.toml", "[[queues]]\nname = 'lab'\n");
    world.line("up --config site.toml").exits(0).says("with the site file /");
    world.line("down").ok();
    world.line("up").exits(0).says("site.toml, as before");
    assert_eq!(queues(), "lab");
    world.line("up").exits(0).says("already running").says("site.toml");
    world.line("up --no-site").refused("already running");
    world.line("down").ok();

    world.write("site.toml", "nonsense");
    world.line("up").refused("site.toml").says("--no-site");
    world.line("up --no-site").exits(0).says("with no site file");
    assert_eq!(queues(), "default");
}

#[test]
fn an_administrators_change_is_judged_by_the_owners_groups() {
    needs!(is_root(), "root");
    let nobody = nix::unistd::User::from_name("nobody").unwrap().unwrap();
    let group = nix::unistd::Group::from_gid(nobody.gid).unwrap().unwrap().name;
    let world = World::new();
    let queues = "[[queues]]\nname = 'default'\n[[queues]]\nname = 'closed'";
    world.write("site.toml", format!("{queues}\ngroups = ['{group}']\n"));
    world.line("up --config site.toml").ok();
    let [member, other] =
        [nobody.uid.as_raw(), ALICE].map(|uid| world.account(uid).submit("--hold true"));
    world.line(&format!("alter {member} --queue closed")).ok();
    world.line(&format!("alter {other} --queue closed")).refused("open only to group");
}
