//! Each version of Landlock, as a preloaded library reports it.

use crate::denied_namespaces::denied;
use crate::support::{Caller, Target, World, has_namespaces, needs};

/// The newest that the rules know of.
const NEWEST: u32 = 9;

fn with_landlock(version: u32, mut caller: Caller) -> Caller {
    let library = caller.guest("older_landlock", Target::Native);
    let settings = [format!("LD_PRELOAD={library}"), format!("LANDLOCK_VERSION={version}")];
    caller.wrapper.extend(["env".to_owned()].into_iter().chain(settings));
    caller
}

fn doctor_on_landlock(caller: &Caller) -> String {
    let checks = caller.line("doctor --json").json();
    let check = checks.as_array().unwrap().iter().find(|check| check["name"] == "landlock");
    check.unwrap()["detail"].as_str().unwrap().to_owned()
}

#[test]
fn files_move_between_folders_and_the_view_holds_with_each_version() {
    let world = World::ordinary();
    let has_refer = !doctor_on_landlock(&world).contains("turned off")
        && !doctor_on_landlock(&world).contains("version 1 ");
    needs!(has_namespaces(), "user namespaces");
    if !has_refer {
        return wasq_testing::skip_even_in_ci("Landlock 2");
    }
    let [native, wasm] = [Target::Native, Target::Module].map(|kind| world.guest("probe", kind));
    world.write("../secret", "secret");
    world.folder("from");
    world.folder("to");
    let errands = "write from/a --then rename from/a to/a --then link to/a from/b \
                   --then remove from/b --then read to/a --then read ../secret";
    for version in 0..=NEWEST {
        let caller = with_landlock(version, Caller::clone(&world));
        for probe in [&native, &wasm] {
            let ran = caller.line(&format!("run {probe} {errands}")).exits(1).says("probe: read");
            assert_eq!(ran.stdout, "probe\n", "{probe} with version {version}");
        }
        // With no mounts, it is the only wall of the kernel's, and so is kept whatever it costs.
        let stops_at = if version == 1 { "probe: rename: CrossesDevices" } else { "probe: read" };
        let unmounted = with_landlock(version, denied(&world));
        unmounted.line(&format!("run {wasm} {errands}")).exits(1).says(stops_at);
    }
    let oldest = with_landlock(1, Caller::clone(&world));
    assert!(doctor_on_landlock(&oldest).contains("without this second wall"));
}
