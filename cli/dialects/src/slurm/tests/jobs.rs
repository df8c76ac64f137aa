use std::path::Path;

use wasq_protocol::Refusal;
use wasq_task::{Outcome, Verdict};

use super::campus::Campus;
use super::{asked, env, now};
use crate::common::Notices;
use crate::slurm::{Kind, Tool, farewell, refusal_lines};

/// The values of some `SLURM_` variables in a job with these options, on an empty site.
fn given(options: &str, names: &str) -> String {
    let mut campus = Campus::larger();
    let id = campus.sbatch(options);
    let variables = campus.variables(id);
    let each = names
        .split(' ')
        .map(|name| variables.get(&format!("SLURM_{name}")).map_or("-", String::as_str));
    each.collect::<Vec<_>>().join(" ")
}

#[test]
fn tasks_nodes_and_cpus_combine_as_in_slurm() {
    for (options, expected) in [
        ("", "n1 1 1 -"),
        ("-n 3", "n1 3 3 3"),
        ("-n 2 -c 3", "n[1-2] 3(x2) 1(x2) 2"),
        ("-N 2", "n[1-2] 1(x2) 1(x2) -"),
        ("-N 2 -n 4", "n[1-2] 2(x2) 2(x2) 4"),
        ("-N 2 -n 1", "n1 1 1 1"),
        ("-N 2-3 --ntasks-per-node=3", "n[1-2] 3(x2) 3(x2) 6"),
        ("-n 4 --ntasks-per-node=1", "n[1-4] 1(x4) 1(x4) 4"),
        ("--exclusive", "n1 4 4 -"),
        ("--exclusive -N 2 -c 2", "n[1-2] 4(x2) 2(x2) -"),
        ("--exclusive -N 2 -n 2", "n[1-2] 4(x2) 1(x2) 2"),
        ("-O -n 11", "n1 1 11 11"),
        ("-w n[2-3]", "n[2-3] 1(x2) 1(x2) -"),
        ("-x n1 -C intel", "n2 1 1 -"),
        ("-N 2 -x n1 -C [intel|amd]", "n[3-4] 1(x2) 1(x2) -"),
    ] {
        assert_eq!(
            given(options, "NODELIST JOB_CPUS_PER_NODE TASKS_PER_NODE NTASKS"),
            expected,
            "{options}"
        );
    }
}

#[test]
fn gpus_are_asked_for_in_every_way() {
    for (options, expected) in [
        ("--gres=gpu:a100:1", "n3 1 1 -"),
        ("-G 2", "n3 2 1 -"),
        ("-G 4", "n[3-4] 2 1(x2) -"),
        ("-N 2 --gpus-per-node=1", "n[3-4] 1 1(x2) -"),
        ("-n 2 --gpus-per-task=1", "n3 2 2 2"),
        ("-G 2 --cpus-per-gpu=2", "n3 2 4 -"),
        ("-G 2 --ntasks-per-gpu=2", "n3 2 4 4"),
    ] {
        assert_eq!(
            given(options, "NODELIST GPUS_ON_NODE JOB_CPUS_PER_NODE NTASKS"),
            expected,
            "{options}"
        );
    }
}

#[test]
fn a_batch_job_has_the_recorded_variables() {
    let mut campus = Campus::recorded();
    let id = campus.sbatch("--wrap env");
    let lines: Vec<_> =
        campus.variables(id).iter().map(|(name, value)| format!("{name}={value}")).collect();
    let recorded = "ENVIRONMENT=BATCH HOSTNAME=node1 SLURMD_NODENAME=node1 SLURM_CLUSTER_NAME=cluster \
        SLURM_CPUS_ON_NODE=1 SLURM_GTIDS=0 SLURM_JOBID=1 SLURM_JOB_CPUS_PER_NODE=1 SLURM_JOB_GID=4242 \
        SLURM_JOB_ID=1 SLURM_JOB_NAME=wrap SLURM_JOB_NODELIST=node1 SLURM_JOB_NUM_NODES=1 \
        SLURM_JOB_PARTITION=debug SLURM_JOB_QOS=normal SLURM_JOB_UID=4242 SLURM_JOB_USER=alice \
        SLURM_LOCALID=0 SLURM_MEM_PER_CPU=500 SLURM_NNODES=1 SLURM_NODEID=0 SLURM_NODELIST=node1 \
        SLURM_NODE_ALIASES=(null) SLURM_PRIO_PROCESS=0 SLURM_PROCID=0 SLURM_SUBMIT_DIR=/home/alice \
        SLURM_SUBMIT_HOST=login SLURM_TASKS_PER_NODE=1 SLURM_TOPOLOGY_ADDR=node1 \
        SLURM_TOPOLOGY_ADDR_PATTERN=node TMPDIR=/tmp";
    assert_eq!(lines.join(" "), recorded);
    let options = "-n 2 -c 1 --mem=100 -A acct --ntasks-per-node=2";
    assert_eq!(
        given(options, "CPUS_PER_TASK JOB_ACCOUNT MEM_PER_NODE MEM_PER_CPU NPROCS NTASKS_PER_NODE"),
        "1 acct 100 - 2 2"
    );
    assert_eq!(
        given(
            "-a 2-8:3%1",
            "ARRAY_JOB_ID ARRAY_TASK_COUNT ARRAY_TASK_ID ARRAY_TASK_MAX ARRAY_TASK_MIN ARRAY_TASK_STEP"
        ),
        "1 3 2 8 2 3"
    );
}

#[test]
fn a_job_from_a_job_inherits_none_of_its_variables() {
    let mut campus = Campus::larger();
    let id = campus
        .sbatch("-a 1 -n 2 -c 2 -G 1 --mem=1G -A p -m cyclic --export=ALL,A=1 --open-mode=append");
    let mut own: wasq_task::Environment =
        campus.variables(id).into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    own.retain(|name, _| name.to_string().starts_with("SLURM"));
    own.extend(env(&[("SLURM_STEP_ID", "0"), ("SLURM_PARTITION", "mine")]));
    assert_eq!(
        asked("").environment(own.clone(), &own, &mut Notices::default()),
        env(&[("SLURM_PARTITION", "mine")])
    );
}

#[test]
fn export_chooses_the_variables() {
    let own = env(&[("FOO", "1"), ("HOME", "/h")]);
    for (list, expected) in [
        ("ALL", "FOO=1 HOME=/h"),
        ("NONE", ""),
        ("FOO", "FOO=1"),
        ("BAR=2", "BAR=2"),
        ("ALL,FOO=2", "FOO=2 HOME=/h"),
        ("'A=\"x,y\",B=p=q,HOME'", "A=x,y B=p=q HOME=/h"),
    ] {
        let given = asked(&format!("--export={list}")).environment(
            own.clone(),
            &own,
            &mut Notices::default(),
        );
        assert_eq!(
            given
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .collect::<Vec<_>>()
                .join(" "),
            expected
        );
    }
}

#[test]
fn output_patterns_give_the_recorded_names() {
    let name = |options: &str| {
        let mut campus = Campus::recorded();
        let id = campus.sbatch(options);
        let files = asked(options).files(Path::new("/100%j"), &mut Notices::default());
        let pattern = wasq_core::OutputPattern::parse(&files.output).unwrap().unwrap();
        pattern.expand(campus.scheduler.job(wasq_core::JobId(id)).unwrap(), 0, "node1").to_string()
    };
    assert_eq!(name(""), "/100%j/slurm-1.out");
    assert_eq!(name("-a 7"), "/100%j/slurm-1_7.out");
    assert_eq!(
        name("-J nm -o o/%x_%j_%A_%a_%u_%N_%n_%t_%s_%J_%5j_%%_%z.out"),
        "/100%j/o/nm_1_1_4294967294_alice_node1_0_0_batch_1_00001_%_%z.out"
    );
    assert_eq!(name("-o 'o/back\\%j'"), "/100%j/o/back%j");
    assert_eq!(name("-a 7 -o /logs/%A/%3a"), "/logs/1/007");
}

#[test]
fn what_can_never_run_is_refused_in_slurms_words() {
    for (options, last) in [
        ("-p nope", "Invalid partition name specified"),
        ("-c 64", "Requested node configuration is not available"),
        ("-N 2", "Requested node configuration is not available"),
        ("--mem=1T", "Requested node configuration is not available"),
        ("-x node1", "Requested node configuration is not available"),
        ("-p short -t 60", "Requested time limit is invalid (missing or exceeds some limit)"),
        ("--gres=gpu:1", "Invalid generic resource (gres) specification"),
        ("-C foo", "Invalid feature specification"),
        ("-w node9", "Invalid node name specified"),
        ("--reservation=nope", "Requested reservation is invalid"),
    ] {
        let lines = refusal_lines(
            Tool::Sbatch,
            &Refusal::Queue(Campus::recorded().try_sbatch(options).unwrap_err()),
        );
        assert_eq!(
            lines.last().unwrap(),
            &format!("Batch job submission failed: {last}"),
            "{options}"
        );
    }
    let refusal = |options| {
        Campus::larger()
            .spec(&asked(options), Kind::Batch, &mut Notices::default())
            .unwrap_err()
            .to_string()
    };
    assert!(refusal("-N 2 -n 9 --ntasks-per-node=2").contains("9 tasks do not fit on 2 nodes"));
    assert!(refusal("-N 1 -w n1,n2").contains("--nodelist names 2 nodes"));
    assert!(refusal("-M other").contains("no cluster 'other'"));
}

#[test]
fn options_that_this_site_cannot_follow_get_a_warning() {
    for (options, warning) in [
        ("--mail-type=END", "no mail will be sent"),
        ("--qos=long", "--qos=long is only recorded"),
        ("-p short -t 0", "the time limit is 00:30:00"),
        ("-N 2 -n 1", "can't run 1 processes on 2 nodes, setting nnodes to 1"),
    ] {
        let mut notices = Notices::default();
        Campus::larger().spec(&asked(options), Kind::Batch, &mut notices).unwrap();
        assert!(notices.to_string().contains(warning), "{options}: {notices}");
    }
}

#[test]
fn a_job_that_is_stopped_gets_slurms_last_line() {
    let mut campus = Campus::recorded();
    let id = campus.sbatch("");
    let (job, identity) = &campus.started[&id];
    let line =
        |verdict| farewell(job, *identity, &Outcome::new(verdict, "was cancelled by alice"), now());
    let start = "slurmstepd-node1: error: *** JOB 1 ON node1 CANCELLED AT 2026-12-25T10:34:15";
    assert_eq!(line(Verdict::Cancelled).unwrap(), format!("{start} ***"));
    assert_eq!(line(Verdict::Timeout).unwrap(), format!("{start} DUE TO TIME LIMIT ***"));
    assert!(line(Verdict::OutOfMemory).unwrap().contains("oom-kill event(s) in StepId=1.batch"));
    assert_eq!(line(Verdict::Failed), None);
}

#[test]
fn a_whole_node_is_filled_with_threads_or_with_cores() {
    let mut campus = Campus::with_threads();
    for (options, tasks) in [("--threads-per-core=2", "4"), ("--threads-per-core=1", "2")] {
        let id = campus.sbatch(&format!("--exclusive {options}"));
        assert_eq!(campus.variables(id)["SLURM_TASKS_PER_NODE"], tasks);
    }
}
