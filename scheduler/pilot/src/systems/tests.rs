use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use wasq_protocol::pilot::BatchSystem::{Oar, Pbs, Slurm};

use super::JobState::{Ended, Queued, Running};
use super::*;
use crate::spec::tests::sample;

fn states(
    system: BatchSystem,
    jobs: &str,
    code: i32,
    out: &str,
    err: &str,
) -> Option<Vec<JobState>> {
    let jobs: Vec<_> = jobs.split(' ').map(String::from).collect();
    let status = ExitStatus::from_raw(code << 8);
    let answer = Output { status, stdout: out.into(), stderr: err.into() };
    let listing = batch(system).listing(&jobs, &answer)?;
    Some(jobs.iter().map(|job| listing[job].clone()).collect())
}

#[test]
fn each_system_is_asked_in_its_own_words() {
    let asked = |system, resources: Option<&str>| {
        let (memory_bytes, resources) = (Some((2 << 30) - 1), resources.map(Into::into));
        batch(system)
            .request(&PoolSpec { memory_bytes, resources, ..sample(system) }, "log")
            .join(" ")
    };
    assert!(asked(Slurm, None).contains("--cpus-per-task=4 --time=01:30:30"));
    assert!(asked(Slurm, None).ends_with("--mem=2048M"));
    assert!(asked(Oar, None).contains("-l /nodes=1/core=4,walltime=01:30:30 "));
    assert!(asked(Oar, Some("host=1")).contains("-l host=1,walltime=01:30:30 "));
    assert!(asked(Pbs, None).ends_with("-l nodes=1:ppn=4,mem=2048mb -l walltime=01:30:30"));
    assert!(asked(Pbs, Some("select=1:ncpus=4")).contains("-l select=1:ncpus=4:mem=2048mb -l"));
    assert!(asked(Pbs, Some("select=1:mem=1gb")).contains("-l select=1:mem=1gb -l"));
}

#[test]
fn an_id_is_found_among_a_sites_chatter_and_is_never_an_option() {
    let id = |system, text| batch(system).job_id(text);
    assert_eq!(id(Slurm, "Billing 4 cores\n71;far\n").as_deref(), Some("71;far"));
    assert_eq!(batch(Slurm).cancellation("71;far"), ["--clusters=far", "71"]);
    assert!(batch(Slurm).question(&["71;far".into()]).contains(&"--clusters=far".into()));
    assert_eq!(id(Oar, "[ADMISSION RULE] x\nOAR_JOB_ID=9\n").as_deref(), Some("9"));
    assert_eq!(
        id(Pbs, "2 hours charged\n12.head.example.org\n").as_deref(),
        Some("12.head.example.org")
    );
    for system in [Slurm, Oar, Pbs] {
        for text in ["", "--all", "OAR_JOB_ID=-5", "7 8", "7;\x1b", "7.\x1b"] {
            assert_eq!(id(system, text), None, "{system} {text:?}");
        }
    }
}

#[test]
fn states_are_read_and_a_forgotten_job_has_ended() {
    let listed = "1 PENDING Priority\n12 COMPLETING None\n3 TIMEOUT TimeLimit\n";
    let wanted =
        [Queued(Some("Priority".into())), Running, Ended(Some("TIMEOUT".into())), Ended(None)];
    assert_eq!(states(Slurm, "1 12 3 2", 0, listed, "").unwrap(), wanted);
    let alone = states(Slurm, "4", 1, "", "slurm_load_jobs error: Invalid job id specified");
    assert_eq!(alone.unwrap(), [Ended(None)]);

    let listed = "2: Launching\n1: Waiting\n3: Error\n";
    let wanted = [Queued(None), Running, Ended(Some("Error".into()))];
    assert_eq!(states(Oar, "1 2 3", 0, listed, "").unwrap(), wanted);

    let listed = "Job Id: 1.a.org\n    job_state = Q\n\nJob Id: 12.a.org\n    job_state = E\n\n\
                  Job Id: 3.a.org\n    job_state = C\n";
    let gone = "qstat: Unknown Job Id Error 4.a.org\nqstat: 5.a Job has finished, use -x or -H\n";
    let wanted = [Queued(None), Running, Ended(None), Ended(None), Ended(None)];
    assert_eq!(states(Pbs, "1.a 12.a 3.a 4.a 5.a", 153, listed, gone).unwrap(), wanted);
}

#[test]
fn a_site_that_is_down_has_not_ended_any_job() {
    for system in [Slurm, Oar, Pbs] {
        assert_eq!(states(system, "1 2", 1, "", "cannot connect to the server"), None, "{system}");
    }
    assert_eq!(states(Pbs, "1.a 2.a", 153, "", "qstat: Unknown Job Id 1.a\ntimed out"), None);
}

#[test]
fn the_time_left_is_what_the_site_says_and_not_what_was_asked() {
    let left = |system, variables: &[(&str, &str)], answer: Option<&str>| {
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.into());
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1000);
        batch(system).time_left(&variable, &|_| answer.map(Into::into), now).map(|it| it.as_secs())
    };
    let slurm = [("SLURM_JOB_ID", "7")];
    assert_eq!(left(Slurm, &slurm, Some("1-00:01:05\n")), Some(86_465));
    assert_eq!(left(Slurm, &slurm, Some("9:58\n")), Some(598));
    assert_eq!(left(Slurm, &slurm, Some("UNLIMITED\n")), None);
    assert_eq!(left(Slurm, &[("SLURM_JOB_END_TIME", "1300")], None), Some(300));

    let oar = [("OAR_JOB_ID", "7"), ("OAR_JOB_WALLTIME_SECONDS", "600")];
    assert_eq!(left(Oar, &oar, None), Some(600));
    assert_eq!(left(Oar, &oar, Some(r#"{"7": {"startTime": 960}}"#)), Some(560));
    assert_eq!(left(Oar, &oar, Some(r#"{"7": {"startTime": "100"}}"#)), Some(0));

    let pro = "  resources_used.walltime = 00:00:40\n  Resource_List.walltime = 00:10:00\n";
    assert_eq!(left(Pbs, &[("PBS_JOBID", "7.a")], Some(pro)), Some(560));
    let torque = [("PBS_JOBID", "7.a"), ("PBS_WALLTIME", "600")];
    assert_eq!(left(Pbs, &torque, Some("  Walltime.Remaining = 571\n")), Some(571));
    assert_eq!(left(Pbs, &torque, None), Some(600));
}
