//! A task that is only looked up in the cache.

use wasq_task::Repeat;
use wasq_task::supervision::{Task, Word};

use super::agent::{Agent, script_job, task, wasm_job};
use crate::support::{World, has_namespaces, needs};

#[test]
fn a_miss_leaves_no_trace_and_a_hit_needs_no_run() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let mut native = script_job(&world, "cat; echo probe >made");
    native.launch.cache = true;
    let mut wasm = wasm_job(&world, &["cat", "--then", "write", "made"]);
    wasm.launch.repeat = Some(Box::new(Repeat { cache: true, ..Repeat::default() }));
    for mut job in [native, wasm] {
        let input = Some(world.write("in", "one").into());
        let task = Task { input, more_follow: true, ..task(&world) };
        let lookup = Task { lookup: true, ..task.clone() };
        job.launch.env.insert("WASQ_NODES".into(), "n1".into());
        let agent = Agent::adopt(&world, job.clone());
        world.write("out", "earlier");
        assert_eq!(agent.answer_to(lookup.clone()), Word::Miss);
        assert_eq!(world.read("out"), "earlier");
        assert!(!agent.run(task).cached);

        world.shell("rm made out").ok();
        job.launch.env.insert("WASQ_NODES".into(), "n2".into());
        let agent = Agent::adopt(&world, job);
        assert!(agent.run(lookup.clone()).cached);
        assert_eq!([world.read("out"), world.read("made")], ["one", "probe\n"]);
        world.shell("rm made out; echo two >in").ok();
        assert_eq!(agent.answer_to(lookup), Word::Miss);
        assert!(!world.work.join("out").exists() && !world.work.join("made").exists());
    }
}
