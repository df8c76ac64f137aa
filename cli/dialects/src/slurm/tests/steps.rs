use wasq_task::Environment;

use super::campus::Campus;
use super::try_asked;
use crate::common::Notices;
use crate::slurm::step::{Allocation, Task, TaskEnd, programs, report};
use crate::slurm::{Error, Tool, surroundings};

/// The tasks of `srun STEP` in a job of `sbatch JOB`, beside steps that hold `busy` cores.
fn tasks(job: &str, step: &str, busy: &[u32]) -> Result<Vec<Task>, Error> {
    let (mut campus, notices) = (Campus::larger(), &mut Notices::default());
    let id = campus.sbatch(job);
    let (job, identity) = &campus.started[&id];
    let around = surroundings(job, *identity);
    let allocation = Allocation::new(job.placement.as_ref(), *identity, &around.slots, 1);
    let asked = try_asked(Tool::Srun, &format!("{step} true"))?;
    asked.warn_in_job(&allocation, notices)?;
    let layout = asked.needs(&allocation, &around.env, notices)?.lay_out(&allocation, busy);
    Ok(layout.map_or(Vec::new(), |layout| asked.tasks(&layout, &allocation, 3, notices)))
}

fn nodes(job: &str, step: &str, busy: &[u32]) -> String {
    tasks(job, step, busy).unwrap().into_iter().map(|task| task.node).collect::<Vec<_>>().join(" ")
}

#[test]
fn tasks_go_where_the_job_and_the_options_say() {
    for (job, step, expected) in [
        ("-c 2", "", "n1"),
        ("-N 3", "", "n1 n2 n3"),
        ("-N 2 --exclusive", "", "n1 n2"),
        ("-N 2 -n 4", "", "n1 n1 n2 n2"),
        ("-N 2 -n 4", "-m cyclic", "n1 n2 n1 n2"),
        ("-N 2 -n 4 -m cyclic", "", "n1 n2 n1 n2"),
        ("-N 2 -n 6", "-m plane=2", "n1 n1 n2 n2 n1 n2"),
        ("-N 2 -n 4", "-n 1", "n1"),
        ("-N 2 -n 4", "-n 2", "n1 n2"),
        ("-N 2 -n 4", "-N 1", "n1 n1"),
        ("-N 2 -n 4", "--ntasks-per-node=1", "n1 n2"),
        ("-N 3", "-w n2", "n2"),
        ("-N 3", "-x n1", "n2 n3"),
        ("-N 3", "-r 2 -n 1", "n3"),
        ("-c 4", "-n 4", "n1 n1 n1 n1"),
        ("-n 1", "-O -n 3", "n1 n1 n1"),
    ] {
        assert_eq!(nodes(job, step, &[]), expected, "sbatch {job}; srun {step}");
    }
}

#[test]
fn a_step_takes_the_cores_that_others_leave() {
    assert_eq!(nodes("-N 2 -n 4", "-n 1", &[2, 0]), "n2");
    assert_eq!(nodes("-N 2 -n 4", "-n 2", &[2, 0]), "n2 n2");
    assert_eq!(nodes("-N 2 -n 4", "-N 1 -n 2", &[1, 0]), "n2 n2");
    assert_eq!(nodes("-N 2 -n 4", "-N 2 -n 2", &[2, 0]), "");
    assert_eq!(nodes("-N 2 -n 4", "-n 1 -w n1", &[2, 0]), "");
}

#[test]
fn a_step_that_can_never_fit_is_refused() {
    for (step, cause) in [
        ("-n 3", "Unable to create step for job 1: More processors requested than permitted"),
        ("-c 3", "More processors requested than permitted"),
        ("-O -n 513", "a step on these nodes may have 512 tasks"),
        ("-O -n 4000000000", "a step on these nodes may have 512 tasks"),
        ("-N 2", "Only allocated 1 nodes asked for 2"),
        ("-w n4", "n4 is not one of the job's nodes"),
        ("--gres=gpu:1", "the job has no gpu"),
    ] {
        let error = tasks("-n 2", step, &[]).unwrap_err().to_string();
        assert!(error.contains(cause), "{step}: {error}");
    }
}

#[test]
fn each_task_is_told_its_place_and_gets_its_files() {
    let all = tasks("-N 2 -n 4 -J ../up", "-m cyclic -o %x/r.%J.%s.%2t.%n.%N", &[]).unwrap();
    let told = |env: &Environment| {
        ["PROCID", "LOCALID", "NODEID", "GTIDS"]
            .map(|name| env[&format!("SLURM_{name}").into()].to_string())
    };
    assert_eq!(told(&all[3].env), ["3", "1", "1", "1,3"]);
    assert_eq!(all[3].output.as_deref(), Some(".._up/r.1.3.3.03.1.n2".as_ref()));
    assert_eq!(all[3].errors, all[3].output);
    assert_eq!(tasks("-J ..", "-o %x/f", &[]).unwrap()[0].output.as_deref(), Some("__/f".as_ref()));
}

#[test]
fn a_configuration_file_gives_each_task_its_program() {
    let read = |file: &str| {
        let commands = programs(file.as_bytes(), 4, &mut Notices::default())
            .map_err(|error| error.to_string())?;
        let each = commands
            .iter()
            .map(|words| words.iter().map(ToString::to_string).collect::<Vec<_>>().join("+"));
        Ok::<_, String>(each.collect::<Vec<_>>().join(" "))
    };
    assert_eq!(
        read("# boss\r\n0 boss 'a b'\r\n2-3 w %t.%o\r\n* rest").unwrap(),
        "boss+a b rest w+2.0 w+3.1"
    );
    assert!(read("0 a").unwrap_err().contains("no record for task id 1"));
    assert!(read("0-3 a\n1 b").unwrap_err().contains("line 2: task 1 has a program already"));
}

#[test]
fn tasks_that_fail_alike_share_a_line() {
    let ends = [TaskEnd::Code(1), TaskEnd::Code(1), TaskEnd::Code(0), TaskEnd::Signal(11)];
    let lines = ["node1: tasks 0-1: Exited with exit code 1", "node1: task 3: Segmentation fault"];
    assert_eq!(report(ends.map(|end| ("node1", end))), lines);
}
