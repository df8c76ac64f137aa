//! `oardel`, `oarhold`, `oarresume`, `oarprint` and `oarsh`.

use wasq_core::{Control, JobId};

use super::lab::{Lab, RECORDED, words, work};
use crate::common::Notices;
use crate::oar::change::{Action, Change, Obstacle};
use crate::oar::print::Print;
use crate::oar::shell::Shell;

#[test]
fn what_is_said_of_each_change() {
    let said = |action: &Action, result| {
        let report = action.report(JobId(2), "node1", result);
        let (stderr, code) = report.failure.unwrap_or_default();
        format!("{}|{stderr}|{code}", report.stdout)
    };
    let usr1 = work(Change::delete(words("2 -s USR1"), &mut Notices::default()).unwrap()).action;
    for (action, result, expected) in [
        (Action::Delete, Ok(()), "Deleting the job = 2 ...REGISTERED.\n||0"),
        (
            Action::Delete,
            Err(Obstacle::NotOwner),
            "Deleting the job = 2 ...ERROR.\n|Cannot frag 2 ; You are not the right user.|1",
        ),
        (
            Action::Checkpoint,
            Ok(()),
            "Checkpointing the job 2 ...DONE.\nThe job 2 was notified to checkpoint itself on node1.\n||0",
        ),
        (
            Action::Checkpoint,
            Err(Obstacle::State),
            "Checkpointing the job 2 ...ERROR.\n|Cannot checkpoint 2 ; This job is not running.|5",
        ),
        (
            usr1,
            Ok(()),
            "Signaling the job 2 with USR1 signal.\nDONE.\nThe job 2 was notified to signal itself with USR1 on node1.\n||0",
        ),
        (Action::Hold, Ok(()), "[2] Hold request was sent to the OAR server.\n||0"),
        (
            Action::Hold,
            Err(Obstacle::State),
            "|/!\\ Cannot hold 2 : the job is not in the right state (try '-r' option).|1",
        ),
        (
            Action::Resume,
            Err(Obstacle::State),
            "|/!\\ Cannot resume 2 : the job is not in the Hold or Suspended state.|1",
        ),
        (
            Action::Resume,
            Err(Obstacle::Missing),
            "|/!\\ Cannot resume 2 : this job does not exist.|1",
        ),
    ] {
        assert_eq!(said(&action, result), expected);
    }
    let summary = Action::Delete.summary(&[JobId(12), JobId(13)]);
    assert_eq!(summary, "The job(s) [ 12 13 ] will be deleted in the near future.\n");

    let code = |parse: fn(_, &mut _) -> Result<_, crate::oar::OarError>, line| {
        parse(words(line), &mut Notices::default()).unwrap_err().exit_code()
    };
    assert_eq!([code(Change::delete, ""), code(Change::delete, "abc")], [1, 4]);
    assert_eq!([code(Change::hold, "abc"), code(Change::resume, "-c 1")], [2, 1]);
}

#[test]
fn a_checkpoint_sends_the_jobs_own_signal_and_only_while_it_runs() {
    let mut lab = Lab::new(RECORDED);
    let mut signal = |line| match Action::Checkpoint.control(&lab.oarsub(line).unwrap()) {
        Ok(Control::Signal(signal)) => Some(signal.number),
        _ => None,
    };
    assert_eq!(
        [signal("true"), signal("--signal 15 true"), signal("true")],
        [Some(12), Some(15), None]
    );
}

#[test]
fn oarprint_groups_resources_by_a_key() {
    let file = " core = '2' , cpu = '1' , host = 'node1' , mem = '4000' \n\
                \x20host = 'node1' , mem = '4000' , cpu = '1' , core = '1' \r\n\
                \x20core = '1' , cpu = '1' , host = 'node2' , mem = '8000' ";
    let printed = |line, file: &str| {
        Print::parse(words(line), &mut Notices::default())
            .and_then(|asked| work(asked).render(file.as_bytes()))
            .unwrap_or_else(|error| format!("{} {error}", error.exit_code()))
    };
    for (line, expected) in [
        ("host", "node1\nnode2\n"),
        ("core", "2\n1\n1\n"),
        ("host -P host,core -F '% %'", "node1 2,1\nnode2 1\n"),
        ("cpu -P host,core -F '%[%]'", "node1[2,1]\nnode2[1]\n"),
        ("host -P host,core -F '# %' -T '#' -C +", "node1 %2+1\nnode2 %1\n"),
        ("mem -P host,core,mem", "node1 2,1 4000\nnode2 1 8000\n"),
        ("-l", "List of properties:\ncore, cpu, host, mem\n"),
        ("host -P nope", "255 oarprint: Unknown property 'nope'"),
        ("", "255 oarprint: Need a property name"),
    ] {
        assert_eq!(printed(line, file), expected, "{line}");
    }
    assert_eq!(printed("host", ""), "255 oarprint: no input data available");
    assert!(printed("host", "node1\n").contains("line 1: expected NAME = 'VALUE'"));
}

#[test]
fn oarsh_takes_what_programs_give_to_ssh() {
    let parse = |line| Shell::parse(words(line), &mut Notices::default());
    for (line, user, command) in [
        ("node2", None, None),
        ("-x node2 orted -mca ess env", None, Some("orted -mca ess env")),
        ("node2 -- exec perl -e 1", None, Some("exec perl -e 1")),
        ("-l bob -oBatchMode=yes node2 -n 'a b' -c", Some("bob"), Some("a b -c")),
        ("-q -- bob@node2 -t", Some("bob"), Some("-t")),
    ] {
        let shell = work(parse(line).unwrap());
        assert_eq!((&*shell.node, shell.user.as_deref()), ("node2", user), "{line}");
        assert_eq!(shell.command, command.map(Into::into), "{line}");
    }
    for line in ["", "-L 80:host:80 node2", "-Z node2"] {
        assert_eq!(parse(line).unwrap_err().exit_code(), 255, "{line}");
    }
}
