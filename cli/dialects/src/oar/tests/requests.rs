//! `oarsub`'s options.

use std::time::Duration;

use wasq_core::{Requeue, Start};

use super::lab::{Lab, RECORDED, VARIED};

const DEFAULT_LINES: &str = "[ADMISSION RULE] Set default walltime to 7200.\n\
                             [ADMISSION RULE] Modify resource description with type constraints\n";

#[test]
fn each_form_of_l_is_shown_as_oar_shows_it() {
    let mut lab = Lab::new(RECORDED);
    for (options, wanted, message) in [
        ("", "T/resource_id=1,walltime=2:0:0", "R=1,W=2:0:0"),
        ("-l nodes=1", "T/network_address=1,walltime=2:0:0", "R=2,W=2:0:0"),
        (
            "-l /nodes=1/core=2,walltime=1:30",
            "T/network_address=1/core=2,walltime=1:30:0",
            "R=2,W=1:30:0",
        ),
        (
            "-l host=1/cpu=1/core=1,walltime=5",
            "T/host=1/cpu=1/core=1,walltime=5:0:0",
            "R=1,W=5:0:0",
        ),
        ("-l walltime=0:0:30", "T/resource_id=1,walltime=0:0:30", "R=1,W=0:0:30"),
        ("-l walltime=0:90", "T/resource_id=1,walltime=1:30:0", "R=1,W=1:30:0"),
        ("-l 'core=1, walltime=6:00:00'", "T/core=1,walltime=6:0:0", "R=1,W=6:0:0"),
        (
            "-l core=1 -l walltime=1",
            "T/core=1,walltime=2:0:0\" -l \"T/resource_id=1,walltime=1:0:0",
            "R=1,W=2:0:0",
        ),
        (
            "-l core=2,walltime=1 -l core=1,walltime=2",
            "T/core=2,walltime=1:0:0\" -l \"T/core=1,walltime=2:0:0",
            "R=2,W=1:0:0",
        ),
        ("-l core=1+core=1", "T/core=1+T/core=1,walltime=2:0:0", "R=2,W=2:0:0"),
        (
            "-l '{mem>100}/core=1+core=1,walltime=1'",
            "{(mem>100) AND type = 'default'}/core=1+T/core=1,walltime=1:0:0",
            "R=2,W=1:0:0",
        ),
        ("-l core=ALL", "T/core=ALL,walltime=2:0:0", "R=2,W=2:0:0"),
        ("-l core=BEST", "T/core=BEST,walltime=2:0:0", "R=2,W=2:0:0"),
    ] {
        let job = lab.oarsub(&format!("--hold {options} true")).unwrap();
        let wanted = format!("-l \"{}\" ", wanted.replace("T/", "{type = 'default'}/"));
        assert_eq!(lab.field(&job, "wanted_resources"), wanted);
        assert_eq!(lab.field(&job, "message"), format!("{message},J=B"));
    }
}

#[test]
fn each_shape_gets_the_cores_and_gpus_that_it_names() {
    // For each node in use: its cores and GPUs.
    for (request, expected) in [
        ("{cluster='a'}/nodes=2", &[(16, 0), (16, 0)][..]),
        ("{cluster='a'}/core=3", &[(6, 0)]),
        ("{cluster='a'}/thread=3", &[(3, 0)]),
        ("{cluster='a'}/nodes=2/core=1", &[(2, 0), (2, 0)]),
        ("{cluster='a'}/nodes=2/cpu=1", &[(8, 0), (8, 0)]),
        ("{cluster='a'}/cpu=3", &[(16, 0), (8, 0)]),
        ("{cluster='a'}/nodes=1/cpu=ALL/core=1", &[(4, 0)]),
        ("{cluster='a'}/nodes=1/core=ALL", &[(16, 0)]),
        ("{cluster='a'}/nodes=1+{cluster='g'}/core=2", &[(16, 0), (2, 0)]),
        ("gpu=1", &[(4, 1)]),
        ("gpu=4", &[(12, 3), (4, 1)]),
        ("/host=2/gpu=2", &[(8, 2), (8, 2)]),
        ("/gpu=2/core=1", &[(2, 2)]),
        ("/core=2/gpunum=1", &[(2, 1)]),
        ("nodes=1/gpu=ALL", &[(12, 3)]),
        ("{gpu>0}/nodes=1", &[(12, 3)]),
        ("{cluster='g'}/nodes=ALL/core=1", &[(1, 0), (1, 0)]),
        ("/cluster=2/nodes=1", &[(16, 0), (12, 0)]),
        ("{cluster='a'}/switch=2/core=1", &[(2, 0), (2, 0)]),
        ("{cluster='g'}/switch=1", &[(12, 3), (12, 3)]),
        ("/cluster=1/switch=2/nodes=1", &[(16, 0), (16, 0)]),
        ("{type='default' AND drain='NO' AND cluster='g'}/core=1", &[(1, 0)]),
    ] {
        let job = Lab::new(VARIED).oarsub(&format!("-l \"{request}\" true"));
        let granted = job.unwrap_or_else(|error| panic!("{request}: {error}")).status.granted;
        let nodes = granted.expect(request).nodes;
        let gpus = |node: &wasq_core::NodeUse| node.devices.get("gpu").map_or(0, Vec::len);
        let mut got: Vec<_> = nodes.iter().map(|node| (node.cores.count(), gpus(node))).collect();
        got.sort_by(|one, other| other.cmp(one));
        assert_eq!(got, expected, "{request}");
    }
}

#[test]
fn a_property_as_a_level_keeps_nodes_together() {
    let mut lab = Lab::new(VARIED);
    lab.oarsub("-p \"host='a1'\" -l nodes=1 true").unwrap();
    let mut nodes = lab.oarsub("-l /switch=1/nodes=5 true").unwrap().status.nodes;
    nodes.sort();
    assert_eq!(nodes, ["a5", "a6", "a7", "g1", "g2"]);
    assert_eq!(lab.oarsub("-l /switch=1/nodes=6 true").unwrap_err().exit_code(), 8);
}

#[test]
fn best_leaves_out_a_drained_node_and_all_waits_for_it() {
    let mut lab = Lab::new(VARIED);
    let drain =
        wasq_core::Drain { reason: "fan".into(), by: "root".into(), since: super::lab::NOW };
    let event = wasq_core::Event::Drain { nodes: vec!["g1".into()], drain: Some(drain) };
    lab.scheduler.handle(event, super::lab::NOW).unwrap();
    assert_eq!(lab.oarsub("-l \"{cluster='g'}/nodes=BEST\" true").unwrap().status.nodes, ["g2"]);
    let all = lab.oarsub("--hold -l \"{cluster='g'}/nodes=ALL\" true").unwrap();
    assert_eq!(all.job.nodes, 2);
}

#[test]
fn refusals_have_oars_exit_codes_and_name_their_cause() {
    let not_enough = "There are not enough resources for your request\n";
    let huge = format!("-l {}core=1 true", "core=1+".repeat(40));
    let deep = format!("-p {}mem=1{} true", "(".repeat(5000), ")".repeat(5000));
    for (line, code, start) in [
        ("", 5, "/!\\ Give a command"),
        ("./a.sh x y", 5, "/!\\ The command and its arguments must be one word"),
        ("--bogus true", 1, "Unknown option: bogus"),
        ("-l nodes=2 true", 8, not_enough),
        ("-l core=3 true", 8, not_enough),
        ("-l core=0 true", 8, not_enough),
        ("-l nodes=1,core=2 true", 8, not_enough),
        ("-p 'mem > 9999' true", 8, not_enough),
        ("-p \"type='gpu'\" true", 8, not_enough),
        ("-l foo=1 true", 8, "Bad resource request (no node has a property 'foo'"),
        ("-p nope=1 true", 8, "Bad resource request (no node has a property 'nope'"),
        ("-p 'mem >' true", 8, "Bad resource request (in -p mem >, expected a value"),
        ("-l cores=2 true", 8, "Bad resource request (write core=, not cores=)"),
        ("-l core=2/nodes=1 true", 8, "Bad resource request (nodes cannot follow core"),
        (
            "-l core true",
            255,
            "/!\\ Cannot recognize the resource description : core\nexpected `=`",
        ),
        (
            "-l nodes=1:ppn=2 true",
            255,
            "/!\\ Cannot recognize the resource description : nodes=1:ppn=2\n",
        ),
        (
            "-l walltime=1-0 true",
            255,
            "/!\\ Cannot recognize -- walltime=1-0 -- resource\nexpected a walltime",
        ),
        ("-l walltime=1h true", 255, "/!\\ Cannot recognize -- walltime=1h -- resource\n"),
        (
            "-l walltime=1,core=1 true",
            255,
            "/!\\ Cannot recognize -- walltime=1,core=1 -- resource\n",
        ),
        (
            "-l core=1/walltime=1 true",
            255,
            "/!\\ Cannot recognize -- core=1/walltime=1 -- resource\n",
        ),
        (&huge, 255, "/!\\ Cannot recognize the resource description"),
        (&deep, 8, "Bad resource request"),
        ("-q nope true", 248, "ERROR : The queue nope does not exist"),
        ("-t nope true", 254, "[ADMISSION RULE] Error: unknown job type: nope"),
        ("-t deploy true", 254, "[ADMISSION RULE] Error: the job type deploy is not provided"),
        ("--array 0 true", 6, "/!\\ An array"),
        ("--array 1-3 true", 1, "invalid value '1-3' for --array"),
        ("--array 2 -I", 8, "/!\\ An array job cannot be interactive"),
        ("--notify bad true", 250, "/!\\Bad syntax for the notify option"),
        ("-r tomorrow true", 7, "[ERROR] Syntax error near the -r or --reservation option."),
        ("-r '2030-01-03 10:00:00,2030-01-03 12:30:00' true", 7, "[ERROR] Syntax error"),
        ("-r '2020-01-02 03:04:05' true", 10, "Reservation not valid --> KO (Reservation too old)"),
        ("-s data true", 1, "-s is not provided"),
    ] {
        let error = Lab::new(RECORDED).oarsub(line).unwrap_err();
        assert!(error.to_string().starts_with(start), "{line:.80}: {error}");
        assert_eq!(error.exit_code(), code, "{line:.80}");
        let (stdout, _) = error.streams();
        assert_eq!(
            stdout == "OAR_JOB_ID=-5\n",
            code == 8 && !start.contains("array"),
            "{line:.80}"
        );
    }
}

#[test]
fn what_is_printed_for_each_kind_of_submission() {
    let mut lab = Lab::new(RECORDED);
    let mut printed = |line| lab.oarsub(line).map(|_| lab.stdout.clone()).unwrap();
    assert_eq!(printed("true"), format!("{DEFAULT_LINES}OAR_JOB_ID=1\n"));
    assert_eq!(
        printed("--array 3 true"),
        format!("{DEFAULT_LINES}OAR_JOB_ID=2\nOAR_JOB_ID=3\nOAR_JOB_ID=4\nOAR_ARRAY_ID=2\n")
    );
    let framed =
        |id, text| format!("{DEFAULT_LINES}OAR_JOB_ID={id}\n\n##########\n{text}\n##########\n\n");
    assert_eq!(printed("true -J"), framed(5, "{\n   \"job_id\" : 5\n}\n"));
    assert_eq!(printed("-Y true"), framed(6, "---\njob_id: 6\n"));
    assert_eq!(
        printed("-t besteffort true"),
        format!(
            "[ADMISSION RULE] Automatically redirect in the besteffort queue\n\
             [ADMISSION RULE] Automatically add the besteffort constraint on the resources\n\
             {DEFAULT_LINES}OAR_JOB_ID=7\n"
        )
    );
    assert_eq!(
        printed("-r '2030-01-02 03:04:05' -l nodes=1,walltime=1"),
        "[ADMISSION RULE] Modify resource description with type constraints\nOAR_JOB_ID=8\n\
         Reservation mode: waiting validation...\nReservation valid --> OK\n"
    );
    let taken = lab.oarsub("-r '2030-01-02 03:30:00' -l nodes=1,walltime=1 true").unwrap_err();
    assert_eq!(taken.exit_code(), 10);
    assert!(taken.streams().0.contains("validation...\nReservation not valid --> KO ("));
}

#[test]
fn types_properties_and_signals_reach_the_job() {
    let mut lab = Lab::new(RECORDED);
    let job = lab.oarsub("--hold -t besteffort -t idempotent true").unwrap();
    assert_eq!(lab.field(&job, "queue"), "besteffort");
    assert_eq!(lab.field(&job, "types"), "besteffort, idempotent");
    assert_eq!(lab.field(&job, "message"), "R=1,W=2:0:0,J=B,T=besteffort|idempotent");
    let ending = ") AND desktop_computing = 'NO') AND drain='NO'";
    assert_eq!(lab.field(&job, "properties"), format!("((besteffort = 'YES'{ending}"));
    assert_eq!(job.job.requeue, Requeue::NewId { on_exit: Some((99, Duration::from_secs(60))) });

    let job = lab.oarsub("-p 'mem > 1' -p \"host like 'node%'\" true").unwrap();
    assert_eq!(lab.field(&job, "properties"), format!("((host like 'node%'{ending}"));
    lab.assert_warned("this -p replaces the one before");

    let job = lab.oarsub("-r '2030-01-04 10:00:00'").unwrap();
    assert!(matches!(job.job.start, Start::At(_)));
    assert_eq!(lab.field(&job, "scheduledStart"), "2030-01-04 10:00:00");
    assert_eq!(lab.field(&job, "jobType"), "INTERACTIVE");
    assert_eq!(lab.field(&job, "message"), "R=1,W=2:0:0,J=R");

    let line = "--checkpoint 30 --signal 10 --notify '[END]mail:a@example.org' true";
    let job = lab.oarsub(line).unwrap();
    let payload = job.private.unwrap().payload;
    let warning = payload.conduct.warning.unwrap();
    assert_eq!((warning.before.as_secs(), warning.signal.number), (30, 10));
    assert_eq!(payload.mail_to, ["a@example.org"]);
    assert!(job.job.mail_on.end && !job.job.mail_on.start);
    lab.assert_warned("this site sends no mail");
}

#[test]
fn what_has_no_effect_is_warned_of() {
    for (options, warning) in [
        ("-k", "-k is ignored"),
        ("-e key", "-e is ignored"),
        ("-t allow_classic_ssh", "-t allow_classic_ssh is ignored"),
        ("-t besteffort", "-t besteffort has no effect"),
        ("--notify exec:/bin/true", "exec: is ignored"),
        ("-l nodes=1,core=1", "a comma adds"),
        ("-l nodes=1 -l walltime=1", "each -l is an alternative"),
    ] {
        let mut lab = Lab::new(VARIED);
        lab.oarsub(&format!("{options} true")).unwrap();
        lab.assert_warned(warning);
    }
}

#[test]
fn typography_on_the_command_line_is_read_as_meant() {
    let mut lab = Lab::new(VARIED);
    for (line, warning) in [
        ("–p cluster=g −l nodes=1 true", "an en dash"),
        ("-p “cluster = ‘g’” -l nodes=1 true", "a curly quote"),
        ("-p cluster=g -l\u{a0}nodes=1 true", "a no-break space"),
        ("-p cluster=g -l nodes=1 ‘./a.sh 4’", "a curly quote"),
    ] {
        let job = lab.oarsub(&format!("--hold {line}")).unwrap();
        assert_eq!(job.job.cores, 12, "{line}");
        assert!(["true", "./a.sh 4"].contains(&lab.field(&job, "command").as_str()), "{line}");
        lab.assert_warned(warning);
    }
}
