//! What each release stored, as `fixtures/record.sh` recorded it, opens whole in this one.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{World, has_namespaces, is_root, needs, project};

fn releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(project().join("tests/fixtures")).unwrap();
    let folders: Vec<_> =
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    folders
}

/// Later releases may add fields.
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match then {
        Value::Object(fields) => {
            for (name, value) in fields {
                let place = format!("{place}.{name}");
                assert_holds(now.get(name).unwrap_or_else(|| panic!("no {place}")), value, &place);
            }
        }
        Value::Array(items) if now.as_array().is_some_and(|now| now.len() == items.len()) => {
            items.iter().enumerate().for_each(|(at, item)| assert_holds(&now[at], item, place));
        }
        Value::Number(number) => assert_eq!(now.as_f64(), number.as_f64(), "{place}"),
        _ => assert_eq!(now, then, "{place}"),
    }
}

fn assert_is_whole(world: &World, release: &Path) {
    world.write("site.toml", fs::read(release.join("site.toml")).unwrap());
    world.line("up --config site.toml --listen 127.0.0.1:0").ok();
    let jobs: Vec<Value> =
        serde_json::from_slice(&fs::read(release.join("jobs.json")).unwrap()).unwrap();
    for job in &jobs {
        assert_holds(&world.show(&job["id"].to_string()), job, job["name"].as_str().unwrap());
    }
    assert!(world.line("nodes").ok().contains("a new disk"));
    assert!(world.line("node list").ok().contains("pc1"));
    assert!(world.line("usage").ok().contains("labs"));

    let id = |name: &str| jobs.iter().find(|job| job["name"] == name).unwrap()["id"].to_string();
    world.wasq(&["release", &id("held")]).ok();
    assert_eq!(world.outcome(&id("script"))["exit_code"], 7);
    let next: u64 = world.submit("--hold true").parse().unwrap();
    assert!(next > id("script").parse().unwrap());
}

#[test]
fn a_state_folder_keeps_its_history_and_runs_its_queue() {
    needs!(is_root() && has_namespaces(), "root, whose jobs they are");
    for release in releases() {
        let world = World::new();
        let archive = release.join("state.tar.gz");
        world.shell(&format!("tar -C .. -xzf '{}'", archive.display())).ok();
        assert_is_whole(&world, &release);
    }
}

#[test]
fn a_backup_does_too() {
    needs!(is_root() && has_namespaces(), "root, whose jobs they are");
    for release in releases() {
        let world = World::new();
        world.wasq(&["restore", release.join("backup.zip").to_str().unwrap()]).ok();
        assert_is_whole(&world, &release);
    }
}

#[test]
fn a_receipt_replays_and_a_site_file_passes_its_check() {
    for release in releases() {
        let world = World::new();
        for (command, file) in [("replay", "receipt"), ("up --check", "site.toml")] {
            world.write(file, fs::read(release.join(file)).unwrap());
            world.line(&format!("{command} {file}")).ok();
        }
    }
}
