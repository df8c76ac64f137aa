//! The same orders, from the commands that users type.

use super::agent::UNTIL_GO;
use crate::support::{World, has_namespaces, needs, until};

#[test]
fn a_job_is_suspended_signalled_warned_and_given_its_grace() {
    needs!(has_namespaces(), "user namespaces");
    for world in World::of_each_account() {
        let script = format!(
            "trap 'echo signalled' USR1; trap 'echo warned' USR2; trap 'echo saved >&2; exit' TERM
             {UNTIL_GO}"
        );
        let options = "--time 20m --warn USR2@10m --grace 30s --output logs/%j/out --error err";
        let id = world.submit_script(options, &script);
        world.await_file("started");
        let printed = |text| until(text, || world.read(&format!("logs/{id}/out")) == text);
        world.wasq(&["signal", "USR1", &id]).ok();
        printed("signalled\n");
        world.wasq(&["suspend", &id]).ok();
        world.wasq(&["alter", &id, "--time", "10m"]).ok();
        world.wasq(&["resume", &id]).ok();
        printed("signalled\nwarned\n");
        world.wasq(&["suspend", &id]).ok();
        world.wasq(&["cancel", &id]).ok();
        assert_eq!(world.outcome(&id)["verdict"], "cancelled");
        assert!(world.read("err").contains("saved\nwasq: cancelled: "), "{}", world.read("err"));
    }
}
