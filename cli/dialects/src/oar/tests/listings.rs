//! `oarstat` and `oarnodes`.

use serde_json::{Value, json};
use wasq_core::{JobState, Timestamp};
use wasq_protocol::JobView;
use wasq_task::{Outcome, Verdict};

use super::lab::{Lab, NOW, RECORDED, VARIED, words, work};
use crate::common::{Notices, clock};
use crate::oar::nodes::Nodes;
use crate::oar::stat::{Condition, Context, Stat};

/// One job runs, one waits and one is held.
fn three_jobs() -> (Lab, [JobView; 3]) {
    let mut lab = Lab::new(RECORDED);
    let lines = [
        "-n a_rather_long_job_name -l core=1,walltime=0:10 'sleep 300'",
        "-l nodes=1 'sleep 300'",
        "--hold ./a.sh",
    ];
    let jobs = lines.map(|line| lab.oarsub(line).unwrap());
    (lab, jobs)
}

fn date(moment: Timestamp) -> String {
    clock::format(moment, "%Y-%m-%d %H:%M:%S")
}

#[test]
fn the_tables() {
    let (mut lab, jobs) = three_jobs();
    let all = jobs.each_ref();
    assert_eq!(lab.oarstat("", &[]), "");
    assert_eq!(
        lab.oarstat("", &all),
        "Job id    S User     Duration   System message\n\
         --------- - -------- ---------- ------------------------------------------------\n\
         1         R alice       0:00:00 R=1,W=0:10:0,J=B,N=a_rather_long_job_name (Karma=0.000,quota_ok)\n\
         2         W alice       0:00:00 R=2,W=2:0:0,J=B\n\
         3         H alice       0:00:00 R=1,W=2:0:0,J=B\n"
    );
    assert_eq!(
        lab.oarstat("--format 1", &all[..2]).replace(&date(NOW), "2026-12-25 10:37:01"),
        "Job id     Name           User           Submission Date     S Queue\n\
         ---------- -------------- -------------- ------------------- - ----------\n\
         1          a_rather_long_ alice          2026-12-25 10:37:01 R default   \n\
         2                         alice          2026-12-25 10:37:01 W default   \n"
    );
    assert_eq!(lab.oarstat("-sj 1", &all), "1: Running\n2: Waiting\n3: Hold\n");
    let array = lab.oarsub("--hold --array 3 true").unwrap().job;
    assert_eq!(
        lab.oarstat("--array 4", &[&lab.task(&array, 2)]),
        "Job id    A. id     index S User     Duration   System message\n\
         --------- --------- ----- - -------- ---------- --------------------------------\n\
         6         4         3     H alice       0:00:00 R=1,W=2:0:0,J=B\n"
    );
    let error = Stat::parse(words("-s --array 2"), &mut Notices::default()).unwrap_err();
    assert_eq!(
        (error.exit_code(), &*error.to_string()),
        (1, "--state can only be used with an id")
    );
}

#[test]
fn a_job_in_full() {
    let (lab, [running, _, held]) = three_jobs();
    let expected = "Job_Id: 1
    job_array_id = 1
    job_array_index = 1
    name = a_rather_long_job_name
    project = default
    owner = alice
    state = Running
    wanted_resources = -l \"{type = 'default'}/core=1,walltime=0:10:0\"\x20
    types =\x20
    dependencies =\x20
    assigned_resources = 1
    assigned_hostnames = node1
    queue = default
    command = sleep 300
    launchingDirectory = /home/alice
    stdout_file = OAR.a_rather_long_job_name.1.stdout
    stderr_file = OAR.a_rather_long_job_name.1.stderr
    jobType = PASSIVE
    properties = (desktop_computing = 'NO') AND drain='NO'
    reservation = None
    walltime = 0:10:0
    submissionTime = NOW
    startTime = NOW
    initial_request = oarsub -n a_rather_long_job_name -l core=1,walltime=0:10 sleep 300
    message = R=1,W=0:10:0,J=B,N=a_rather_long_job_name (Karma=0.000,quota_ok)
    scheduledStart = NOW
    resubmit_job_id = 0
    events =\x20\n\n";
    assert_eq!(lab.oarstat("-f", &[&running]), expected.replace("NOW", &date(NOW)));

    let parsed: Value = serde_json::from_str(&lab.oarstat("-f -J", &[&held, &running])).unwrap();
    let expected = json!({
        "startTime": 0, "resubmit_job_id": 0, "message": "R=1,W=2:0:0,J=B",
        "submissionTime": 1_798_195_021, "state": "Hold", "queue": "default", "job_user": "alice",
        "scheduledStart": null, "launchingDirectory": "/home/alice", "stopTime": 0,
        "properties": "(desktop_computing = 'NO') AND drain='NO'", "owner": "alice",
        "exit_code": null, "dependencies": [], "reservation": "None", "types": [],
        "assigned_resources": [], "stderr_file": "OAR.3.stderr", "jobType": "PASSIVE",
        "stdout_file": "OAR.3.stdout", "assigned_network_address": [], "walltime": null,
        "array_id": 3, "Job_Id": 3, "project": "default", "array_index": 1, "name": null,
        "events": [], "wanted_resources": "-l \"{type = 'default'}/resource_id=1,walltime=2:0:0\" ",
        "cpuset_name": null, "command": "./a.sh", "initial_request": "oarsub --hold ./a.sh"
    });
    assert_eq!(parsed["3"], expected);
    assert_eq!(parsed["1"]["assigned_network_address"], json!(["node1"]));
    assert_eq!(lab.oarstat("-s -J -j 1", &[&running]), "{\n   \"1\" : \"Running\"\n}\n");
    assert_eq!(lab.oarstat("-s -Y -j 1", &[&running]), "---\n1: Running\n");
    let yaml = lab.oarstat("-Y", &[&running]);
    assert!(yaml.contains("\n  assigned_network_address:\n    - node1\n"), "{yaml}");
    assert!(yaml.contains("\n  cpuset_name: ~\n") && yaml.contains("\n  types: []\n"), "{yaml}");
}

#[test]
fn only_a_program_that_ends_by_itself_is_terminated() {
    let (lab, [mut job, ..]) = three_jobs();
    let killed = Outcome { signal: Some(9), ..Outcome::new(Verdict::Failed, "killed") };
    for (outcome, state, exit_code, event) in [
        (Outcome::exited(0), "Terminated", Some("0 (0,0,0)"), "SWITCH_INTO_TERMINATE_STATE"),
        (Outcome::exited(3), "Terminated", Some("768 (3,0,0)"), "SWITCH_INTO_TERMINATE_STATE"),
        (killed, "Terminated", Some("9 (0,9,0)"), "SWITCH_INTO_TERMINATE_STATE"),
        (Outcome::new(Verdict::Timeout, "late"), "Error", None, "WALLTIME: late"),
        (Outcome::new(Verdict::Preempted, "gave way"), "Error", None, "BESTEFFORT_KILL"),
        (Outcome::new(Verdict::Failed, "no folder"), "Error", None, "SWITCH_INTO_ERROR_STATE"),
    ] {
        (job.status.state, job.status.ended_at) = (JobState::Ended, Some(NOW));
        job.status.outcome = Some(outcome);
        assert_eq!(lab.field(&job, "state"), state);
        let full = lab.oarstat("-f", &[&job]);
        assert_eq!(full.lines().find_map(|line| line.strip_prefix("    exit_code = ")), exit_code);
        let events = lab.oarstat("-e", &[&job]);
        assert!(events.contains(&format!("{}> [1] {event}", date(NOW))), "{events}");
    }
}

#[test]
fn sql_chooses_by_oars_columns() {
    let (_, jobs) = three_jobs();
    for (condition, expected) in [
        ("state='Hold'", [false, false, true]),
        ("job_user = 'alice' AND job_id < 3", [true, true, false]),
        ("job_name IS NULL and command like 'sleep%'", [false, true, false]),
        ("resubmit_job_id='0' AND queue_name='other'", [false; 3]),
    ] {
        let condition: Condition = condition.parse().unwrap();
        assert_eq!(
            jobs.each_ref().map(|job| condition.matches(job, &Context::default())),
            expected
        );
    }
    let error = "user='alice'".parse::<Condition>().unwrap_err().to_string();
    assert!(error.contains("no column 'user'") && error.contains("job_user"), "{error}");
}

#[test]
fn no_listing_has_a_control_character() {
    let mut lab = Lab::new(RECORDED);
    let hostile = "\x1b[2J\u{9b}\u{202e}\r";
    let line = format!("-n '{hostile}' --project '{hostile}' -O '{hostile}' 'echo {hostile}x'");
    let job = lab.oarsub(&line).unwrap();
    for options in ["", "-f", "-f -J", "-f -Y", "--format 1"] {
        let listing = lab.oarstat(options, &[&job]);
        assert!(!listing.contains(['\x1b', '\u{9b}', '\u{202e}', '\r']), "{listing:?}");
    }
    let parsed: Value = serde_json::from_str(&lab.oarstat("-J", &[&job])).unwrap();
    assert_eq!(parsed["1"]["command"], format!("echo {hostile}x"));
}

fn oarnodes(lab: &Lab, line: &str) -> String {
    let (nodes, mut out) =
        (work(Nodes::parse(words(line), &mut Notices::default()).unwrap()), vec![]);
    nodes.check(&lab.numbering(), &mut Notices::default()).unwrap();
    nodes.write(&lab.numbering(), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn nodes_are_listed_core_by_core() {
    let (lab, _) = three_jobs();
    let plain = oarnodes(&lab, "");
    let first = "network_address : node1\nresource_id : 1\nstate : Alive\njobs: 1\nproperties : ";
    let second = "\n\nnetwork_address : node1\nresource_id : 2\nstate : Alive\nproperties : ";
    assert!(
        plain.starts_with(first) && plain.contains(second) && plain.ends_with("\n\n"),
        "{plain}"
    );
    assert!(plain.contains(" core=2,") && plain.contains(" mem=4000,"), "{plain}");
    assert_eq!(oarnodes(&lab, "-s"), "node1\n    1 : Alive\n    2 : Alive\n");
    assert_eq!(oarnodes(&lab, "-s --sql core=2"), "2 : Alive\n");
    assert_eq!(oarnodes(&lab, "-l"), "node1\n");
    assert_eq!(oarnodes(&lab, "nope"), "");
    assert_eq!(
        oarnodes(&lab, "-s -J"),
        "{\n   \"node1\" : {\n      \"1\" : \"Alive\",\n      \"2\" : \"Alive\"\n   }\n}\n\n"
    );
    let parsed: Value = serde_json::from_str(&oarnodes(&lab, "-J -r 1")).unwrap();
    let shown =
        ["resource_id", "jobs", "mem", "cpuset", "drain"].map(|key| parsed["1"][key].clone());
    assert_eq!(json!(shown), json!([1, "1", 4000, "0", "NO"]));

    let lab = Lab::new(VARIED);
    assert_eq!(oarnodes(&lab, "-l --sql gpu>0"), "g1\ng2\n");
    assert_eq!(
        oarnodes(&lab, "-s --sql \"host='a2' and cpu=2 and core=5\""),
        "25 : Alive\n26 : Alive\n"
    );
    let unknown = work(Nodes::parse(words("--sql nope=1"), &mut Notices::default()).unwrap());
    assert!(unknown.check(&lab.numbering(), &mut Notices::default()).is_err());
}
