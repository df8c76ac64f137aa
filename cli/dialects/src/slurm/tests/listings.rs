use std::time::Duration;

use wasq_core::{Control, JobState};
use wasq_protocol::JobView;
use wasq_task::{Environment, Outcome, Verdict};

use super::campus::Campus;
use super::{now, words};
use crate::common::Notices;
use crate::slurm::scontrol::{self, Request};
use crate::slurm::{sacct, scancel, sinfo, sprio, squeue};

fn squeue(campus: &Campus, line: &str) -> String {
    let listing =
        squeue::Listing::parse(&words(line), &Environment::new(), &mut Notices::default()).unwrap();
    let named = listing.query(&campus.context()).selectors;
    let mut views = campus.views();
    views.retain(|view| named.is_empty() || named.contains(&view.job.id.into()));
    listing.text(views, &campus.context()).unwrap()
}

fn sinfo(campus: &Campus, line: &str) -> String {
    let listing =
        sinfo::Listing::parse(&words(line), &Environment::new(), &mut Notices::default()).unwrap();
    listing.text(campus.scheduler.nodes().collect(), &campus.context()).unwrap()
}

fn sacct(campus: &Campus, views: &[JobView], line: &str) -> String {
    let listing =
        sacct::Listing::parse(&words(line), &Environment::new(), now(), &mut Notices::default())
            .unwrap();
    listing.text(views.to_vec(), &campus.context())
}

fn recorded_queue() -> Campus {
    let mut campus = Campus::recorded();
    campus.sbatch("-J a_rather_long_name -t 10 --mem=1G --comment=hi --wrap x");
    for options in ["-c 2 -t 1-2:03:04", "-c 2", "-H -p short", "--begin=now+1hour"] {
        campus.sbatch(&format!("{options} --wrap x"));
    }
    campus
}

#[test]
fn squeue_has_the_recorded_layouts() {
    let campus = recorded_queue();
    assert_eq!(
        squeue(&campus, ""),
        "             JOBID PARTITION     NAME     USER ST       TIME  NODES NODELIST(REASON)
                 2     debug     wrap    alice PD       0:00      1 (Resources)
                 3     debug     wrap    alice PD       0:00      1 (Priority)
                 5     debug     wrap    alice PD       0:00      1 (BeginTime)
                 1     debug a_rather    alice  R       0:03      1 node1
                 4     short     wrap    alice PD       0:00      1 (JobHeldUser)\n"
    );
    assert_eq!(
        squeue(&campus, "-l -j 1,2"),
        "Fri Dec 25 10:34:18 2026
             JOBID PARTITION     NAME     USER    STATE       TIME TIME_LIMI  NODES NODELIST(REASON)
                 2     debug     wrap    alice  PENDING       0:00 1-02:03:04      1 (Resources)
                 1     debug a_rather    alice  RUNNING       0:03     10:00      1 node1\n"
    );
    assert_eq!(
        squeue(
            &campus,
            "-h -j 1 -o %i|%j|%u|%T|%t|%M|%l|%L|%D|%C|%m|%N|%R|%r|%P|%a|%q|%V|%S|%e|%k"
        ),
        "1|a_rather_long_name|alice|RUNNING|R|0:03|10:00|9:57|1|1|1G|node1|node1|None|debug|(null)|normal|\
         2026-12-25T10:34:15|2026-12-25T10:34:15|2026-12-25T10:44:15|hi\n"
    );
    assert_eq!(
        squeue(&campus, "-j 1 -o [%5j][%.5j][%.1i][%%]"),
        "[NAME ][ NAME][J][%]\n[a_rat][a_rat][1][%]\n"
    );
    assert_eq!(
        squeue(&campus, "-j 1 -O jobid,name:8,state:.12,timeused"),
        "JOBID               NAME           STATETIME                \n1                   a_rather     RUNNING0:03                \n"
    );
    assert_eq!(
        squeue(&campus, "-j 1 -O JobID:|,tres-alloc:"),
        "JOBID|TRES_ALLOC\n1|cpu=1,mem=1G,node=1,billing=1\n"
    );
    assert_eq!(squeue(&campus, "-h -S -i -o %i"), "5\n4\n3\n2\n1\n");
    assert_eq!(
        squeue(&campus, "-h -t R -s"),
        "        1.batch    batch     debug    alice      0:03 node1\n"
    );
    assert!(squeue(&campus, "--start -j 5").contains("PD 2026-12-25T11:34:15      1 "));
}

#[test]
fn squeue_groups_arrays_and_shows_what_jobs_wait_for() {
    let mut campus = Campus::recorded();
    campus.sbatch("-a 1-10%2");
    campus.sbatch("-a 5 -d afterok:1_1:1_2");
    assert_eq!(
        squeue(&campus, "-h -S i -o '%i %F %K %t %r %E'"),
        "1_1 1 1 R None (null)\n1_2 1 2 R None (null)\n1_[3-10%2] 1 3-10%2 PD JobArrayTaskLimit (null)\n\
         11_[5] 11 5 PD Dependency afterok:1_1(unfulfilled),afterok:1_2(unfulfilled)\n"
    );
}

#[test]
fn sinfo_has_the_recorded_layouts() {
    let campus = recorded_queue();
    for (line, first_lines) in [
        (
            "",
            "PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST\ndebug*       up   infinite      1    mix node1\nshort        up      30:00      1    mix node1\n",
        ),
        (
            "-N",
            "NODELIST   NODES PARTITION STATE \nnode1          1    debug* mix   \nnode1          1     short mix   \n",
        ),
        (
            "-hl",
            "debug*       up   infinite 1-infinite   no       NO        all      1       mixed node1\n",
        ),
        (
            "-hNl",
            "node1          1    debug*       mixed 2       1:2:1   4000        0      1   (null) none                \n",
        ),
        (
            "-s",
            "PARTITION AVAIL  TIMELIMIT   NODES(A/I/O/T) NODELIST\ndebug*       up   infinite          1/0/0/1 node1\n",
        ),
        (
            "-h -o %P|%a|%l|%D|%t|%T|%N|%c|%m|%C|%G|%f",
            "debug*|up|infinite|1|mix|mixed|node1|2|4000|1/1/0/2|(null)|(null)\n",
        ),
    ] {
        assert!(sinfo(&campus, line).starts_with(first_lines), "{line}:\n{}", sinfo(&campus, line));
    }
    assert_eq!(
        sinfo(&campus, "-R"),
        "REASON               USER      TIMESTAMP           NODELIST\n"
    );
    assert_eq!(sinfo(&campus, "-o '%n %c %m'"), "HOSTNAMES CPUS MEMORY\nnode1 2 4000\n");

    let mut larger = Campus::larger();
    larger.sbatch("-w n2 --exclusive");
    assert_eq!(sinfo(&larger, "-h -p debug -o '%t %D %N'"), "alloc 1 n2\nidle 3 n[1,3-4]\n");
    assert_eq!(sinfo(&larger, "-h -o '%N %f %G'"), "n[1-2] intel (null)\nn[3-4] amd gpu:a100:2\n");
}

#[test]
fn sacct_shows_each_job_and_its_script() {
    let mut campus = Campus::larger();
    let killed = |verdict, message, signal| Outcome {
        signal: Some(signal),
        ..Outcome::new(verdict, message)
    };
    let outcomes = [
        Outcome::exited(2),
        killed(Verdict::Failed, "", 9),
        killed(Verdict::Cancelled, "was cancelled by alice", 15),
    ];
    (0..3).for_each(|_| _ = campus.sbatch("-J steps -n 2 -t 5 --mem=100"));
    let mut views = campus.views();
    for (view, outcome) in views.iter_mut().zip(outcomes) {
        let status = &mut view.status;
        (status.state, status.outcome, status.ended_at) =
            (JobState::Ended, Some(outcome), Some(now() + Duration::from_secs(3)));
    }
    assert_eq!(
        sacct(&campus, &views, ""),
        "JobID           JobName  Partition    Account  AllocCPUS      State ExitCode \n\
         ------------ ---------- ---------- ---------- ---------- ---------- -------- \n\
         1                 steps      debug                     2     FAILED      2:0 \n\
         1.batch           batch                                2     FAILED      2:0 \n\
         2                 steps      debug                     2     FAILED      0:9 \n\
         2.batch           batch                                2  CANCELLED      0:9 \n\
         3                 steps      debug                     2 CANCELLED+      0:0 \n\
         3.batch           batch                                2  CANCELLED     0:15 \n"
    );
    let first = |line| sacct(&campus, &views[..1], line);
    assert_eq!(first("-X -P -o jobi,stat,exit"), "JobID|State|ExitCode\n1|FAILED|2:0\n");
    assert_eq!(first("-p -n -j 1.batch -o jobid,state"), "1.batch|FAILED|\n");
    assert_eq!(
        first("-X -o JobID%-8,JobName%3,Elapsed"),
        "JobID    Job    Elapsed \n-------- --- ---------- \n1        st+   00:00:03 \n"
    );
    assert_eq!(
        first(
            "-nP --delimiter=, -o user,elapsedraw,timelimit,reqmem,ncpus,nodelist,cputime,alloctres"
        ),
        "alice,3,00:05:00,100M,2,n1,00:00:06,billing=2,cpu=2,mem=100M,node=1\n,3,,,2,n1,00:00:06,cpu=2,mem=100M,node=1\n"
    );
    assert_eq!(sacct(&campus, &views, "-XnP -s CA -o state"), "CANCELLED by 4242\n");
}

#[test]
fn sprio_lists_the_jobs_that_wait() {
    let campus = recorded_queue();
    let text = |line| {
        let listing =
            sprio::Listing::parse(&words(line), &Environment::new(), &mut Notices::default())
                .unwrap();
        listing.text(campus.views(), &campus.context()).unwrap()
    };
    assert!(text("-h -o '%i %r'").starts_with("2 debug\n3 debug\n"));
    assert_eq!(text("-w -o '%i %A %P'"), "JOBID AGE PARTITION\nWeights 1000 10000\n");
}

fn request(line: &str) -> Result<Request, String> {
    let parsed = scontrol::parse(
        &words(line),
        &super::env(&[("SLURM_NODELIST", "a[9-10]")]),
        &mut Notices::default(),
    );
    parsed.map(|(request, _)| request).map_err(|error| error.report("scontrol"))
}

#[test]
fn scontrol_shows_jobs_and_host_lists() {
    let campus = recorded_queue();
    let record =
        scontrol::job(campus.views().remove(0), &campus.context(), &scontrol::Options::default());
    for line in [
        "JobId=1 JobName=a_rather_long_name\n   UserId=alice(4242) ",
        "\n   JobState=RUNNING Reason=None Dependency=(null)\n   Requeue=1 Restarts=0 BatchFlag=1 Reboot=0 ExitCode=0:0\n",
        "\n   RunTime=00:00:03 TimeLimit=00:10:00 TimeMin=N/A\n",
        "\n   NodeList=node1\n   BatchHost=node1\n   NumNodes=1 NumCPUs=1 NumTasks=1 CPUs/Task=1 ",
        "\n   MinCPUsNode=1 MinMemoryNode=1G MinTmpDiskNode=0\n",
    ] {
        assert!(record.contains(line), "{line} is not in {record}");
    }
    for (line, printed) in [
        ("show hostnames n[01-02,7],x", "n01\nn02\nn7\nx\n"),
        ("show hostname", "a9\na10\n"),
        ("show hostlist n1,n2,n3,n05,n06,x,n2", "n[1-3,05-06],x,n2\n"),
        ("show hostlistsorted n3,n10,n1,n2", "n[1-3,10]\n"),
    ] {
        assert_eq!(request(line), Ok(Request::Print(printed.into())));
    }
    assert_eq!(request("bogus"), Err("invalid keyword: bogus".into()));
}

#[test]
fn scontrol_update_becomes_an_amendment() {
    let job = recorded_queue().views().remove(0).job;
    let amended = |changes| match request(&format!("update {changes} JobId=1"))? {
        Request::UpdateJobs(update) => {
            update.amendment(&job, now()).map_err(|error| error.to_string())
        }
        other => panic!("{other:?}"),
    };
    assert_eq!(amended("TimeLimit+=5").unwrap().walltime, Some(Duration::from_secs(900)));
    assert_eq!(amended("time=-1:30").unwrap().walltime, Some(Duration::from_secs(510)));
    assert_eq!(amended("name=a=b").unwrap().name.unwrap(), "a=b");
    assert_eq!(
        amended("NumCPUs=2").unwrap().resources.unwrap().alternatives[0].groups[0].shape,
        wasq_core::Shape::anywhere(2, 1)
    );
    assert!(amended("timelimit=x").unwrap_err().starts_with("Invalid TimeLimit value"));
    assert_eq!(
        amended("bogus=1").unwrap_err(),
        "Update of this parameter is not supported: bogus=1"
    );
}

#[test]
fn scancel_never_widens_to_jobs_that_were_not_meant() {
    let parse =
        |line| scancel::Options::parse(&words(line), &Environment::new(), &mut Notices::default());
    for line in ["", "''", "-u ''", "-t ''", "-p ,", "--me ''", "abc", "-s USR1", "7.0"] {
        assert!(parse(line).is_err(), "{line}");
    }
    let mut campus = Campus::recorded();
    assert_eq!(parse("-n x").unwrap().query(&campus.site).users, ["alice"]);
    campus.sbatch("-a 1-4");
    let meant = |line| {
        let orders = parse(line).unwrap().orders(campus.views());
        let each = orders.iter().map(|(job, control)| {
            format!("{job}{}", if *control == Control::Cancel { "" } else { "!" })
        });
        each.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(meant("-t PD"), "1_3 1_4");
    assert_eq!(meant("--me -s KILL"), "1_3 1_4 1_1 1_2");
    assert_eq!(meant("--me -s USR1"), "1_1! 1_2!");
}
