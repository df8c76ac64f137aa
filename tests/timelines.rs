//! `--trace`: what the file says of a run, however that ends and wherever it runs.

use serde_json::{Value, json};

use crate::support::{Caller, Room, World, has_c_toolchain, has_namespaces, has_rooms, needs};

fn build(caller: &Caller) {
    caller.write("timeline.c", include_str!("mpi/timeline.c"));
    caller.line("cc timeline.c -o timeline").ok();
}

fn with_program() -> World {
    let world = World::new();
    build(&world);
    world
}

struct Trace(Value);

impl Trace {
    /// Also checks what Perfetto needs: slices that do not overlap, and arrows that lie in calls.
    fn read(caller: &Caller, name: &str) -> Self {
        let trace = Self(serde_json::from_str(&caller.read(name)).unwrap());
        let times =
            |slice: &Value| (number(slice, "ts"), number(slice, "ts") + number(slice, "dur"));
        for rank in 0..trace.0["otherData"]["threads"].as_array().unwrap().len() {
            let slices = trace.events("X", rank);
            assert!(slices.windows(2).all(|two| times(two[0]).1 <= times(two[1]).0));
            for end in [trace.events("s", rank), trace.events("f", rank)].concat() {
                let time = number(end, "ts");
                let around = slices[slices.partition_point(|slice| times(slice).0 < time) - 1];
                assert!(time < times(around).1 && around["cat"] != "computing", "{end} {around}");
            }
        }
        trace
    }

    fn summary(&self, rank: usize) -> &Value {
        &self.0["otherData"]["threads"][rank]
    }

    fn events(&self, phase: &str, rank: usize) -> Vec<&Value> {
        let (all, tid) = (self.0["traceEvents"].as_array().unwrap(), &self.summary(rank)["tid"]);
        all.iter().filter(|event| event["ph"] == phase && event["tid"] == *tid).collect()
    }

    fn calls(&self, rank: usize) -> Vec<&Value> {
        let is_call = |slice: &&Value| slice["name"].as_str().unwrap().starts_with("MPI_");
        self.events("X", rank).into_iter().filter(is_call).collect()
    }

    fn waiting_share(&self, rank: usize) -> f64 {
        number(self.summary(rank), "waiting_us") / number(&self.0["otherData"], "duration_us")
    }

    #[track_caller]
    fn assert_stuck_in_receive(&self, rank: usize) {
        let last = self.calls(rank).pop().unwrap();
        assert_eq!(
            (&last["name"], &last["args"]["never_returned"]),
            (&json!("MPI_Recv"), &json!(true))
        );
    }

    #[track_caller]
    fn assert_is_of_late_sender(&self) {
        let calls = |rank| {
            let described = |call: &Value| json!([call["name"], call["cat"], call["args"]]);
            self.calls(rank)[1..3].iter().copied().map(described).collect::<Value>()
        };
        let first = json!([
            ["MPI_Send", "mpi", {"to": 1, "tag": 7, "bytes": 80}],
            ["MPI_Recv", "waiting", {"from": 1, "tag": 8, "bytes": 100_000}],
        ]);
        let second = json!([
            ["MPI_Recv", "waiting", {"from": 0, "tag": 7, "bytes": 80}],
            ["MPI_Send", "waiting", {"to": 0, "tag": 8, "bytes": 100_000}],
        ]);
        assert_eq!((calls(0), calls(1)), (first, second));
        for rank in [0, 1] {
            let (tails, heads) = (self.events("s", rank), self.events("f", 1 - rank));
            let kinds: Vec<_> = tails.iter().map(|tail| &tail["cat"]).collect();
            assert_eq!((kinds, heads.len()), (vec![&json!("message"), &json!("collective")], 2));
            let leads_to = |(tail, head): (&&Value, &&Value)| {
                tail["id"] == head["id"] && number(tail, "ts") < number(head, "ts")
            };
            assert!(tails.iter().zip(&heads).all(leads_to), "{tails:?} {heads:?}");
        }
    }
}

fn number(object: &Value, field: &str) -> f64 {
    object[field].as_f64().unwrap()
}

#[test]
fn run_submit_mpirun_and_steps_record_calls_and_messages() {
    needs!(has_c_toolchain() && has_namespaces(), "the C toolchain and namespaces");
    let world = with_program();
    world.line("up --practice oar-course").ok();
    world.line("run -n 2 --trace run.json timeline late").ok();
    world.line("mpirun -np 2 --trace mpirun.json ./timeline late").ok();
    let queued = world.submit("-n 2 --trace submit.json timeline late");
    let steps = "wasq mpirun --trace own.json ./timeline late && wasq mpirun ./timeline late";
    world.write("job.sh", steps);
    let script = world.submit("-n 2 --trace script.json job.sh");
    world.wasq(&["wait", &queued, &script]).ok();
    let jobs = ["null", "null", &queued, &script, &script];
    for (name, job) in ["run", "mpirun", "submit", "own", "script"].into_iter().zip(jobs) {
        let trace = Trace::read(&world, &format!("{name}.json"));
        trace.assert_is_of_late_sender();
        assert_eq!(trace.0["otherData"]["job"].to_string(), job);
    }
}

#[test]
fn a_reproducible_trace_has_modelled_times_and_never_comes_from_the_cache() {
    needs!(has_c_toolchain(), "the C toolchain");
    let world = with_program();
    world.line("run -n 2 --reproducible timeline late").ok();
    for name in ["first", "second"] {
        world.line(&format!("run -n 2 --reproducible --trace {name} timeline late")).ok();
    }
    assert_eq!(world.read("first"), world.read("second"));
    let trace = Trace::read(&world, "first");
    trace.assert_is_of_late_sender();
    assert_eq!(trace.0["otherData"]["modelled"], true);
    assert!(
        trace.waiting_share(0) < 0.05 && trace.waiting_share(1) > 0.95,
        "{}",
        trace.0["otherData"]
    );

    world.line("run -n 2 --reproducible --trace polls timeline polls").ok();
    let trace = Trace::read(&world, "polls");
    assert!(number(&trace.calls(1)[1]["args"], "calls") > 100.0 && trace.calls(1).len() <= 5);
    assert!(trace.waiting_share(1) > 0.9);
}

#[test]
fn each_thread_that_calls_mpi_has_a_track() {
    needs!(has_c_toolchain(), "the C toolchain");
    let world = World::new();
    world.write("threads.c", include_str!("mpi/timeline_threads.c"));
    world.line("cc -fopenmp threads.c -o threads").ok();
    world.line("run -n 2 --trace t threads").ok();
    let trace = Trace::read(&world, "t");
    for track in 0..6 {
        let summary = trace.summary(track);
        assert_eq!(json!([summary["rank"], summary["thread"]]), json!([track / 3, track % 3]));
        assert_eq!(summary["sent_messages"], 1);
    }
    assert_eq!((0..6).map(|track| trace.events("f", track).len()).sum::<usize>(), 6);
}

#[test]
fn a_trace_shows_where_ranks_hung() {
    needs!(has_c_toolchain(), "the C toolchain");
    let world = with_program();
    for options in ["", "--reproducible"] {
        world.line(&format!("run -n 2 {options} --trace t timeline stuck")).says("deadlock");
        (0..2).for_each(|rank| Trace::read(&world, "t").assert_stuck_in_receive(rank));

        world.line(&format!("run -n 2 {options} --time 2s --trace t timeline endless")).exits(124);
        let trace = Trace::read(&world, "t");
        trace.assert_stuck_in_receive(1);
        assert_eq!(trace.events("X", 0).pop().unwrap()["cat"], "computing");
    }
}

#[test]
fn a_long_run_keeps_its_first_calls_its_last_and_its_totals() {
    needs!(has_c_toolchain(), "the C toolchain");
    let world = with_program();
    world.line("run -n 2 --trace t timeline chatter").says("holds only the first calls");
    let trace = Trace::read(&world, "t");
    assert_eq!(trace.summary(0)["sent_messages"], 20_000);
    assert!((16_000..17_000).contains(&trace.calls(0).len()));
    assert!(trace.events("X", 0).iter().any(|slice| slice["cat"] == "unrecorded"));
    trace.assert_stuck_in_receive(0);
}

#[test]
fn a_trace_follows_no_link_and_what_cannot_have_one_is_refused() {
    let world = World::new();
    world.add_example("hello.wat");
    let precious = world.write("precious", "mine");
    std::os::unix::fs::symlink(&precious, precious.with_file_name("link")).unwrap();
    world.line("run --trace link hello.wat").says("symbolic link");
    world.line("run --trace precious hello.wat").refused("is no trace");
    assert_eq!(world.read("precious"), "mine");

    world.line("run --trace t hello.wat").ok();
    assert_eq!(Trace::read(&world, "t").events("X", 0)[0]["cat"], "computing");
    world.line("run --trace missing/t hello.wat").refused("cannot write the trace");
    world.line("run --trace t /bin/true").refused("this one is native");
    world.line("mpirun --trace t /bin/true").refused("this one is native");
    world.line("submit --array 1-2 --trace t hello.wat").refused("a trace is of one run");
    world.write("job.sh", "true");
    world.line("run --trace /tmp/t job.sh").refused("steps cannot write the trace");
}

#[test]
fn one_trace_covers_all_machines() {
    needs!(has_rooms() && has_c_toolchain(), "root, ip, nft and the C toolchain");
    let room = Room::with_site("[local_node]\ncores = 0");
    let _pcs = ["pc1", "pc2"].map(|name| room.join_apart(name, "--cores 1"));
    build(&room);
    let direct = room.submit("-N 2 -n 2 --trace direct timeline late");
    let step = room.submit_script("-N 2 -n 2", "wasq mpirun --trace step ./timeline late");
    room.wasq(&["wait", &direct, &step]).ok();
    for name in ["direct", "step"] {
        let trace = Trace::read(&room, name);
        trace.assert_is_of_late_sender();
        assert_ne!(trace.summary(0)["node"], trace.summary(1)["node"]);
    }
    assert_eq!(
        room.outcome(&room.submit("-N 2 -n 2 --trace t timeline stuck"))["verdict"],
        "deadlock"
    );
    (0..2).for_each(|rank| Trace::read(&room, "t").assert_stuck_in_receive(rank));
}
