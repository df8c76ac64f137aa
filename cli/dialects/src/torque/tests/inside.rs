use std::time::Duration;

use wasq_task::supervision::Job;
use wasq_task::{
    Account, Allotment, ArrayPlace, Identity, Launch, Limits, OsText, Outcome, Placement, Program,
    Surroundings, Topology, Verdict,
};

use super::{NOW, job, words};
use crate::common::Notices;
use crate::torque::pbsdsh::Pbsdsh;
use crate::torque::{farewell, surroundings};

const SINGLE: Identity = Identity { id: 12, array: None, restarts: 0 };

/// A job that was given, on each of these nodes, some pieces of a group with some cores in all.
fn placed(line: &str, shares: &[(&str, u32, u32, u32)]) -> Job {
    let job = job(line);
    let allotments = shares.iter().map(|&(node, group, pieces, cores)| Allotment {
        node: node.into(),
        topology: Topology::flat(8),
        properties: Default::default(),
        group,
        pieces,
        cores: (0..cores).collect(),
        memory_bytes: 1 << 30,
        devices: [("gpu".to_owned(), vec![1])].into(),
    });
    let placement = Placement {
        name: job.request.name,
        queue: "short".into(),
        allotments: allotments.collect(),
        ..Placement::default()
    };
    let launch = Launch { env: job.env, ..Launch::new(Program::Binary, "/bin/true", "/") };
    let limits = Limits {
        walltime: Duration::from_secs(120),
        memory_bytes: 1 << 20,
        fuel: None,
        disk_bytes: None,
        processes: 64,
    };
    let unqueued = Job::unqueued(Account { uid: 1000, gid: 1000 }, launch, limits, vec![0]);
    Job { conduct: job.conduct, placement: Some(placement), ..unqueued }
}

fn values<const N: usize>(around: &Surroundings, names: [&str; N]) -> [String; N] {
    names.map(|name| around.env.get(&OsText::from(name)).map_or("-".into(), ToString::to_string))
}

fn file(around: &Surroundings, variable: &str) -> String {
    let [path] = values(around, [variable]);
    let (_, bytes) =
        around.files.iter().find(|(name, _)| path == format!("/dev/wasq/job/{name}")).unwrap();
    String::from_utf8(bytes.clone()).unwrap()
}

#[test]
fn the_node_file_has_a_line_for_each_core() {
    let around =
        surroundings(&placed("-N x -l nodes=2:ppn=2", &[("a", 0, 1, 2), ("b", 0, 1, 2)]), SINGLE);
    assert_eq!(file(&around, "PBS_NODEFILE"), "a\na\nb\nb\n");
    assert_eq!(file(&around, "PBS_GPUFILE"), "a-gpu1\nb-gpu1\n");
    let names =
        ["PBS_JOBID", "PBS_JOBNAME", "PBS_QUEUE", "PBS_O_QUEUE", "PBS_ENVIRONMENT", "HOSTNAME"];
    assert_eq!(values(&around, names), ["12.server", "x", "short", "batch", "PBS_BATCH", "a"]);
    let names = [
        "PBS_NP",
        "PBS_NUM_NODES",
        "PBS_NUM_PPN",
        "PBS_WALLTIME",
        "PBS_ARRAYID",
        "OMP_NUM_THREADS",
    ];
    assert_eq!(values(&around, names), ["4", "2", "2", "120", "-", "-"]);

    let whole_nodes = placed("-n -l nodes=2:ppn=2", &[("a", 0, 1, 8), ("b", 0, 1, 8)]);
    assert_eq!(surroundings(&whole_nodes, SINGLE).slots, around.slots);
}

#[test]
fn a_chunk_has_a_line_for_each_of_its_ranks() {
    let shares = [("a", 0, 2, 8), ("b", 1, 1, 2), ("a", 2, 1, 1)];
    let around = surroundings(&placed("-l select=2:ncpus=4:mpiprocs=2+ncpus=2+1", &shares), SINGLE);
    assert_eq!(file(&around, "PBS_NODEFILE"), "a\na\na\na\nb\na\n");
    assert_eq!(around.slots, [("a".to_owned(), 5), ("b".to_owned(), 1)]);
    assert_eq!(values(&around, ["OMP_NUM_THREADS", "NCPUS"]), ["4", "4"]);
    let threads =
        |line| values(&surroundings(&placed(line, &shares[..1]), SINGLE), ["OMP_NUM_THREADS"]);
    assert_eq!(threads("-l select=2:ncpus=4:ompthreads=2"), ["2"]);
    assert_eq!(threads("-l select=2:ncpus=4 -v OMP_NUM_THREADS=3"), ["-"]);
}

#[test]
fn a_member_of_an_array_knows_its_index() {
    let array = ArrayPlace { id: 13, index: 4, tasks: 9, first_index: 1, last_index: 9, step: 1 };
    let identity = Identity { id: 16, array: Some(array), restarts: 0 };
    let around = surroundings(&placed("-N x -t 1-9", &[("a", 0, 1, 1)]), identity);
    let names = ["PBS_JOBID", "PBS_JOBNAME", "PBS_ARRAYID", "PBS_ARRAY_INDEX", "PBS_ARRAY_ID"];
    assert_eq!(values(&around, names), ["13[4].server", "x-4", "4", "4", "13[].server"]);
}

#[test]
fn only_a_limit_has_a_last_word() {
    let job = placed("", &[("a", 0, 1, 1)]);
    let last_word = |verdict| {
        let outcome = Outcome {
            wall_seconds: 145.2,
            peak_memory_bytes: 2 << 20,
            ..Outcome::new(verdict, "")
        };
        farewell(&job, SINGLE, &outcome, NOW)
    };
    assert_eq!(
        last_word(Verdict::Timeout).unwrap(),
        "=>> PBS: job killed: walltime 146 exceeded limit 120"
    );
    assert_eq!(
        last_word(Verdict::OutOfMemory).unwrap(),
        "=>> PBS: job killed: mem 2048kb exceeded limit 1024kb"
    );
    assert_eq!(last_word(Verdict::Cancelled), None);
}

#[test]
fn pbsdsh_picks_lines_of_the_node_file() {
    let tasks = |line: &str| {
        let dsh =
            Pbsdsh::parse(words(&format!("{line} echo -n")), &mut Notices::default()).unwrap();
        assert_eq!(dsh.command, ["echo".into(), "-n".into()]);
        let tasks = dsh.tasks(&[("a".into(), 2), ("b".into(), 2)])?;
        let places =
            tasks.iter().map(|task| format!("{}{}", task.node, task.env[&"PBS_VNODENUM".into()]));
        Ok::<_, String>(places.collect::<Vec<_>>().join(" "))
    };
    for (line, places) in [
        ("", "a0 a1 b2 b3"),
        ("-u", "a0 b2"),
        ("-c 5", "a0 a1 b2 b3 a0"),
        ("-n 3 --", "b3"),
        ("-h b", "b2"),
    ] {
        assert_eq!(tasks(line).unwrap(), places, "{line}");
    }
    assert!(tasks("-n 4").unwrap_err().contains("only 4"));
    assert!(tasks("-h c").unwrap_err().contains("'c' is not a node of this job"));
}
