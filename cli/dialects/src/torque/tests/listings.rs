use std::sync::Arc;

use wasq_core::{
    Condition, Drain, Estimate, JobId, JobState, NodeState, NodeStatus, NodeTask, Priority,
    WaitReason,
};
use wasq_protocol::{JobView, Part};
use wasq_task::{Outcome, Topology, Verdict};

use super::{HOUR, NOW, ended, pro, running, torque, waiting, words};
use crate::common::{Notices, clock};
use crate::torque::listing::Census;
use crate::torque::maui::{self, Showq};
use crate::torque::pbsnodes::Pbsnodes;
use crate::torque::qstat::Qstat;
use crate::torque::{Code, Server};

fn command(line: &str) -> Qstat {
    Qstat::parse(words(line), &mut Notices::default()).unwrap()
}

fn qstat_at(server: &Server, line: &str, views: &[JobView]) -> String {
    let command = command(line);
    let mut listing = command.listing(server);
    let text: String = views.iter().map(|view| listing.add(view)).collect();
    text + &listing.finish()
}

fn qstat(line: &str, views: &[JobView]) -> String {
    qstat_at(&torque(), line, views)
}

fn kept_by(reason: WaitReason, mut view: JobView) -> JobView {
    view.status.waiting = Some(reason);
    view
}

fn named(name: &str) -> JobView {
    let mut view = waiting(1, "");
    Arc::make_mut(&mut view.job).name = name.to_owned();
    view
}

fn node1() -> NodeStatus {
    NodeStatus {
        name: "node1".into(),
        state: NodeState::Up,
        drained: None,
        topology: Topology::flat(8),
        cores: 8,
        used_cores: 4,
        memory_bytes: 8 << 30,
        used_memory_bytes: 2 << 30,
        properties: Arc::new([("fast".into(), "YES".into()), ("rack".into(), "2".into())].into()),
        devices: [].into(),
        traits: Default::default(),
        queues: vec!["batch".into()],
        tasks: vec![NodeTask {
            id: JobId(12),
            selector: JobId(12).into(),
            cores: (0..4).collect(),
        }],
    }
}

#[test]
fn the_default_listing_has_torques_columns() {
    let done = ended(12, "-N myjob", Outcome { cpu_seconds: 3.4, ..Outcome::exited(0) });
    let member = JobView { part: Part::Task(1), ..running(20, "-N a_rather_long_name -t 3-4") };
    let expected = "\
Job ID                    Name             User            Time Use S Queue
------------------------- ---------------- --------------- -------- - -----
12.server                  myjob            alice           00:00:03 C batch          \n\
13[].server                sweep            alice                  0 Q batch          \n\
20[4].server               ...r_long_name-4 alice                  0 R batch          \n";
    assert_eq!(qstat("", &[done, waiting(13, "-N sweep -t 1-5"), member]), expected);
    for line in ["", "-a", "-f", "-x"] {
        assert_eq!(qstat(line, &[]), "");
    }
}

#[test]
fn the_wide_listing_has_them_too() {
    let views = [running(12, "-N myjob"), kept_by(WaitReason::Cores, waiting(14, "-N myjob"))];
    let expected = "\nserver: \n                                                                                  \
Req'd       Req'd       Elap
Job ID                  Username    Queue    Jobname          SessID  NDS   TSK   Memory      Time    S   Time
----------------------- ----------- -------- ---------------- ------ ----- ------ --------- --------- - ---------
12.server               alice       batch    myjob               --      1      4       2gb  01:00:00 R  00:00:05
14.server               alice       batch    myjob               --      1      1       1gb  01:00:00 Q       -- \n";
    assert_eq!(qstat("-a", &views), expected);
    assert_eq!(qstat("-u alice@server,bob", &views), expected);
    assert_eq!(qstat("-u bob", &views), "");
    assert!(qstat("-rn", &views).ends_with("R  00:00:05\n   node1/0-3\n"));
    assert!(qstat("-r -n -1", &views).ends_with("R  00:00:05   node1/0-3\n"));
    let idle = qstat("-i -s", &views);
    assert!(!idle.contains("12.server") && idle.contains("-- \n   Not Running: "), "{idle}");
}

#[test]
fn each_state_has_its_letter_and_each_end_its_status() {
    let attribute = |view: &JobView, server: &Server, name: &str| {
        let text = qstat_at(server, "-f", std::slice::from_ref(view));
        text.lines().find_map(|line| Some(line.strip_prefix(&format!("    {name} = "))?.to_owned()))
    };
    let in_state = |state, mut view: JobView| {
        view.status.state = state;
        view
    };
    let dependency = WaitReason::Dependency { condition: Condition::Ok(JobId(1).into()) };
    let done = ended(2, "-t 1-2", Outcome::exited(0));
    for (view, letters) in [
        (in_state(JobState::Held, waiting(2, "")), "HH"),
        (kept_by(dependency, waiting(2, "")), "HH"),
        (kept_by(WaitReason::StartTime, waiting(2, "")), "WW"),
        (in_state(JobState::Suspended, running(2, "")), "SS"),
        (running(2, "-t 1-2"), "RB"),
        (JobView { part: Part::Task(0), ..done.clone() }, "CX"),
        (done, "CF"),
    ] {
        assert_eq!(
            [torque(), pro()]
                .map(|server| attribute(&view, &server, "job_state").unwrap())
                .concat(),
            letters
        );
    }
    for (outcome, statuses) in [
        (Outcome::exited(3), ["3", "3"]),
        (Outcome { signal: Some(11), ..Outcome::new(Verdict::Trapped, "") }, ["267", "267"]),
        (Outcome::new(Verdict::Cancelled, ""), ["271", "271"]),
        (Outcome::new(Verdict::Timeout, ""), ["-11", "-29"]),
        (Outcome::new(Verdict::OutOfMemory, ""), ["-10", "-27"]),
    ] {
        let view = ended(2, "", outcome);
        let shown =
            [attribute(&view, &torque(), "exit_status"), attribute(&view, &pro(), "Exit_status")];
        assert_eq!(shown.map(Option::unwrap), statuses);
    }
}

#[test]
fn the_full_listing_folds_unless_told_not_to() {
    let name = "n".repeat(150);
    let view = running(
        12,
        &format!("-N {name} -j oe -l nodes=1:ppn=4,walltime=1:00:00 -W depend=afterok:3"),
    );
    let flat = qstat("-f -1", std::slice::from_ref(&view));
    assert!(flat.starts_with(&format!(
        "Job Id: 12.server\n    Job_Name = {name}\n    Job_Owner = alice@server\n"
    )));
    let ctime = format!("ctime = {}", clock::format(NOW - HOUR, "%a %b %e %H:%M:%S %Y"));
    for line in [
        &ctime,
        "depend = afterok:3.server",
        "exec_host = node1/0-3",
        "Join_Path = oe",
        "Resource_List.nodes = 1:ppn=4",
        "Resource_List.walltime = 01:00:00",
    ] {
        assert!(flat.contains(&format!("\n    {line}\n")), "{line} is not in {flat}");
    }
    assert!(flat.ends_with("\n\n") && !flat.contains("Output_Path"));
    let folded = qstat("-f", &[view]);
    assert!(folded.lines().all(|line| line.len() <= 78));
    assert_eq!(folded.replace("\n\t", ""), flat);

    let ids: Vec<_> = (100..120).map(|id| id.to_string()).collect();
    let list = qstat("-f", &[waiting(200, &format!("-W depend=afterok:{}", ids.join(":")))]);
    assert!(ids.iter().all(|id| list.contains(&format!("afterok:{id}.server"))), "{list}");
}

#[test]
fn a_hostile_name_stays_text() {
    let views = [named("</Job_Name>&\u{ffff} \x1b[2J\n    job_state = C")];
    for line in ["", "-a", "-f -1", "-x", "-f -F json"] {
        let text = qstat(line, &views);
        assert!(!text.contains('\x1b') && !text.contains("\n    job_state = C"), "{text}");
    }
    assert_eq!(qstat("", &views).lines().last().unwrap().split_whitespace().count(), 6);
    let xml = qstat("-x", &views);
    assert!(xml.contains("<Job_Name>&lt;/Job_Name&gt;&amp;\\u{ffff} \\u{1b}[2J"), "{xml}");
    assert!(
        xml.contains("<ctime>1798189200</ctime>") && xml.contains("<Resource_List><mem>1gb</mem>"),
        "{xml}"
    );
    let json: serde_json::Value = serde_json::from_str(&qstat("-f -F json", &views)).unwrap();
    assert_eq!(json["Jobs"]["1.server"]["Resource_List"]["nodect"], 1);
}

#[test]
fn an_ended_job_is_kept_for_a_while_by_torque_and_in_the_history_by_pro() {
    let recent = ended(1, "", Outcome::exited(0));
    let mut old = recent.clone();
    old.status.ended_at = Some(NOW - HOUR);
    let check = |line, view: &JobView, server| {
        command(line).check_known(Some(view), &server).map_err(|error| error.code)
    };
    assert_eq!(check("", &recent, torque()), Ok(()));
    assert_eq!(check("-x", &old, torque()), Err(Code::UnknownJob));
    assert_eq!(check("", &recent, pro()), Err(Code::Finished));
    assert_eq!(check("-x", &old, pro()), Ok(()));
    assert!(
        qstat_at(&pro(), "-x", &[old])
            .starts_with("Job id            Name             User              Time Use S Queue\n")
    );
}

#[test]
fn queues_are_summed_up_in_torques_columns() {
    let (server, mut census) = (torque(), Census::default());
    [running(1, ""), waiting(2, ""), waiting(3, "")]
        .iter()
        .for_each(|view| census.count(view, &server));
    let summary = |line| command(line).summary(&[&server.site.policy.queues[0]], &census, &server);
    let limits = "
server: server

Queue            Memory CPU Time Walltime Node  Run Que Lm  State
---------------- ------ -------- -------- ----  --- --- --  -----
batch              --      --    24:00:00   --    1   2 --   E R
                                               ----- -----
                                                   1     2
";
    assert_eq!(summary("-q"), limits);
    let states = "\
Queue              Max    Tot   Ena   Str   Que   Run   Hld   Wat   Trn   Ext T   Cpt
----------------   ---   ----    --    --   ---   ---   ---   ---   ---   --- -   ---
batch                0      3   yes   yes     2     1     0     0     0     0 E     0
";
    assert_eq!(summary("-Q"), states);
    assert!(summary("-Q -f").starts_with("Queue: batch\n    queue_type = Execution\n"));
    assert!(summary("-B").ends_with(
        "\nserver               0     3     2     1     0     0     0     0     0 Active\n"
    ));
    assert!(summary("-Bf").starts_with("Server: server\n"));
}

#[test]
fn nodes_are_shown_and_listed_by_state() {
    let drain = Drain { reason: "fan\x1b".into(), by: "root".into(), since: NOW };
    let nodes = [
        node1(),
        NodeStatus { name: "node2".into(), drained: Some(drain), used_cores: 8, ..node1() },
    ];
    let pbsnodes = |line| {
        let command = Pbsnodes::parse(words(line), &mut Notices::default()).unwrap();
        command.select(&nodes).map(|nodes| command.show(&nodes, &torque())).map_err(str::to_owned)
    };
    let start = "node1\n     state = free\n     power_state = Running\n     np = 8\n     properties = fast\n     \
                 ntype = cluster\n     jobs = 0-3/12.server\n     status = ";
    assert!(pbsnodes("node1").unwrap().starts_with(start));
    assert_eq!(pbsnodes(":fast"), pbsnodes("-a"));
    assert_eq!(pbsnodes("-l").unwrap(), "node2                offline,job-exclusive\n");
    assert_eq!(pbsnodes("-l free").unwrap(), "node1                free\n");
    assert!(pbsnodes("-ln").unwrap().ends_with(" fan\\u{1b}\n"));
    assert!(pbsnodes("-x").unwrap().contains("<Data><Node><name>node1</name><state>free</state>"));
    assert_eq!(pbsnodes("node1 node3"), Err("node3".into()));
}

#[test]
fn maui_parts_the_jobs_and_tells_when_they_start() {
    let with_priority = |total, mut view: JobView| {
        view.status.priority = Some(Priority { total, ..Priority::default() });
        view
    };
    let mut first = with_priority(9.0, kept_by(WaitReason::Cores, waiting(14, "")));
    first.status.estimate = Some(Box::new(Estimate {
        start: NOW + 29 * HOUR,
        nodes: Vec::new(),
        after: None,
        reserved: true,
    }));
    let members = JobView { part: Part::Tasks(vec![0..2, 3..4]), ..waiting(20, "-t 1-4") };
    let views = [
        running(12, ""),
        with_priority(1.0, waiting(13, "")),
        first.clone(),
        kept_by(WaitReason::StartTime, members),
    ];
    let date = |moment| clock::format(moment, "%a %b %e %H:%M:%S");
    let (started, queued) = (date(views[0].status.started_at.unwrap()), date(NOW - HOUR));
    let expected = format!(
        "ACTIVE JOBS--------------------
JOBNAME            USERNAME      STATE  PROC   REMAINING            STARTTIME

12                    alice    Running     4    00:59:55  {started}

     1 Active Job        4 of    8 Processors Active (50.00%)
                         1 of    1 Nodes Active      (100.00%)

IDLE JOBS----------------------
JOBNAME            USERNAME      STATE  PROC     WCLIMIT            QUEUETIME

14                    alice       Idle     1     1:00:00  {queued}
13                    alice       Idle     1     1:00:00  {queued}

2 Idle Jobs

BLOCKED JOBS----------------
JOBNAME            USERNAME      STATE  PROC     WCLIMIT            QUEUETIME

20[]                  alice       Idle     1     1:00:00  {queued}

Total Jobs: 6   Active Jobs: 1   Idle Jobs: 2   Blocked Jobs: 3
"
    );
    assert_eq!(Showq::default().show(&views, &[node1()], &torque()), expected);

    let (start, end) = (date(NOW + 29 * HOUR), date(NOW + 30 * HOUR));
    let expected = format!(
        "job 14 requires 1 proc for 1:00:00\nEarliest start in       1:05:00:00 on {start}\n\
         Earliest completion in  1:06:00:00 on {end}\nBest Partition: DEFAULT\n\n"
    );
    assert_eq!(maui::showstart(&first, &torque()), Ok(expected));
    assert!(
        maui::showstart(&views[0], &torque()).unwrap().contains("start in        -00:00:05 on")
    );
    assert!(maui::showstart(&views[3], &torque()).unwrap_err().contains("Not Running"));
    let checked = maui::checkjob(&views[0], false, &torque());
    assert!(
        checked.contains("State: Running\nCreds:  user:alice  class:batch")
            && checked.contains("Allocated Nodes:\n[node1:4]\n")
    );
    assert!(
        maui::checkjob(&first, false, &torque())
            .contains("Reservation '14' (1:05:00:00 -> 1:06:00:00  Duration: 1:00:00)")
    );
}
