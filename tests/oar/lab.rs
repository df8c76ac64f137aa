//! `oar-lab`: a department's cluster.

use super::{FrontEnd, WAIT_FOR_GO, ids};
use crate::support::{Target, has_namespaces, needs};

#[test]
fn the_guide() {
    needs!(has_namespaces(), "user namespaces");
    let front = FrontEnd::of("oar-lab");
    assert_eq!(front.sh("oarnodes -l").ok(), "node1\nnode2\nnode3\nnode4\n");
    assert_eq!(front.sh("oarnodes -s | grep -c Alive").ok(), "64\n");
    let help = front.sh("oarsub −−help").says("a minus sign").ok();
    assert!(help.starts_with("Usage: oarsub") && help.contains("--project"), "{help}");

    // With no request: one core for two hours, from Waiting through Running to Terminated.
    let everything = front.oarsub("-l nodes=4 'sleep 1000'");
    let printed = front.sh(&format!("oarsub --project tp '{WAIT_FOR_GO}; cat $OAR_NODEFILE'")).ok();
    assert_eq!(
        printed,
        "[ADMISSION RULE] Set default walltime to 7200.\n\
         [ADMISSION RULE] Modify resource description with type constraints\nOAR_JOB_ID=2\n"
    );
    assert_eq!(front.sh("oarstat -s -j 2").ok(), "2: Waiting\n");
    let user = front.field("2", "owner");
    for options in ["", "-u", &format!("-u {user}")] {
        let listing = front.sh(&format!("oarstat {options}")).ok();
        let rows: Vec<_> = listing.lines().skip(2).map(|line| &line[..11]).collect();
        assert_eq!(rows, ["1         R", "2         W"], "{listing}");
    }
    assert_eq!(front.sh("oarstat -u somebody").ok(), "");
    assert!(front.sh("oarstat -j 2").ok().ends_with(" 0:00:00 R=1,W=2:0:0,J=B,P=tp\n"));
    assert_ne!(front.field("2", "scheduledStart"), "no prediction");
    assert_eq!(
        front.sh(&format!("oardel {everything}")).ok(),
        "Deleting the job = 1 ...REGISTERED.\nThe job(s) [ 1 ] will be deleted in the near future.\n"
    );
    front.await_state("2", "Running");
    front.write("go", "");
    front.await_state("2", "Terminated");
    let fields = ["project", "walltime", "exit_code"].map(|name| front.field("2", name));
    assert_eq!(fields, ["tp", "2:0:0", "0 (0,0,0)"]);
    assert_eq!(front.read("OAR.2.stdout"), front.field("2", "assigned_hostnames") + "\n");

    assert_eq!(front.output_of("-p \"host='node3'\" hostname"), "node3\n");
    assert_eq!(front.output_of("-p \"ip='10.0.0.4'\" hostname"), "node4\n");
    for target in [Target::Module, Target::Native] {
        let probe = front.guest("probe", target);
        front.script("script.oar", format!("#!/bin/sh\n#OAR -l core=3\nwasq run {probe} env\n"));
        let variables = front.output_of("-S ./script.oar");
        assert!(variables.contains("OAR_JOB_WALLTIME=2:0:0\n"), "{variables}");
        assert!(front.output_of(&format!("'{probe} env'")).contains("OAR_KEY=1\n"));
    }

    let jobs = [(); 4].map(|()| front.oarsub("-l nodes=2 'sleep 1000'"));
    let deleted = front.sh(&format!("oardel {} {}", jobs[0], jobs[3])).ok();
    assert!(deleted.contains(&format!("The job(s) [ {} {} ]", jobs[0], jobs[3])), "{deleted}");
    front.await_state(&jobs[2], "Running");
    assert_eq!(front.sh("oardel --sql \"job_user='somebody'\"").ok(), "");
    assert_eq!(front.state_of(&jobs[1]), "Running");
    front.sh(&format!("oardel --sql \"job_user='{user}'\"")).ok();
    jobs.iter().for_each(|id| front.await_state(id, "Error"));
    assert_eq!(front.sh("oarstat").ok(), "");
}

#[test]
fn an_interactive_job_ends_with_its_shell_or_its_walltime() {
    needs!(has_namespaces(), "user namespaces");
    let front = FrontEnd::of("oar-lab");
    let mut session = front.terminal("oarsub -I -p \"host='node2'\"");
    let start = session.expect("via the node node2\n");
    assert!(
        start.ends_with(
            "OAR_JOB_ID=1\nInteractive mode: waiting...\nStarting...\n\
             Connect to OAR job 1 via the node node2\n"
        ),
        "{start}"
    );
    session.type_in("test -t 0 && echo job $OAR_JOB_ID on $(hostname) in $TERM\n");
    session.expect("job 1 on node2 in dumb");
    assert_eq!(front.sh("oarnodes node2 | grep -c '^jobs: 1'").ok(), "1\n");
    session.type_in("exit 4\n");
    assert!(session.finish().ok().ends_with("Disconnected from OAR job 1.\n"));
    assert_eq!(front.state_of("1"), "Terminated");
    assert!(!front.sh("oarnodes node2").ok().contains("jobs"));

    let screen = front.terminal("oarsub -I -l walltime=0:0:1").finish().ok();
    assert!(screen.contains("] Job 2 KILLED ##\n"), "{screen}");
    assert!(front.sh("oarstat -e -j 2").ok().contains("WALLTIME"));

    let blocker = front.oarsub("-l nodes=4 'sleep 1000'");
    let mut session = front.terminal("oarsub -I");
    let id = ids(&session.expect("Interactive mode: waiting...")).remove(0);
    session.expect(&format!("oarsub: job {id}: "));
    session.type_in("\x03");
    session.finish().exits(11);
    assert_eq!([&blocker, &id].map(|id| front.state_of(id)), ["Running", "Error"]);
    assert_eq!(front.sh("ls").ok(), format!("OAR.{blocker}.stderr\nOAR.{blocker}.stdout\n"));
}
