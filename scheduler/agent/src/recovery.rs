//! Taking over from an agent that died.
//!
//! Its supervisors kill their tasks when their sockets close. Only once they have gone is anything
//! reported, so a task that is queued again never overlaps its earlier attempt.

use std::os::unix::fs::FileTypeExt;
use std::time::{Duration, Instant};

use wasq_core::{LeaseId, LeaseReport, TaskEnd};
use wasq_task::{Outcome, Verdict};

use crate::journal::{Entry, Journal};
use crate::{AgentError, Config, machine, now};

/// How long the old supervisors get to clean up before they are killed.
const CLEAN_UP: Duration = Duration::from_secs(5);

/// Opens the journal, and gives the final report on each lease in it.
pub fn recover(config: &Config) -> Result<(Journal, Vec<LeaseReport>), AgentError> {
    let path = config.home.spool();
    let (journal, stories) = Journal::open(&path, &machine::boot_id()?)
        .map_err(|cause| AgentError::Journal { path, cause })?;
    let deadline = Instant::now() + CLEAN_UP;
    for entry in stories.iter().flat_map(|(_, entries)| entries) {
        if let Entry::Supervisor(process) | Entry::Follower(process) = entry {
            process.see_off(deadline);
        }
    }
    (config.after_crash)();
    let doors = std::fs::read_dir(config.home.doors()).into_iter().flatten().flatten();
    for door in doors.filter(|door| door.file_type().is_ok_and(|kind| kind.is_socket())) {
        // One that stays refuses every connection.
        let _ = std::fs::remove_file(door.path());
    }
    let (followed, led): (Vec<_>, _) =
        stories.into_iter().partition(|(_, entries)| matches!(entries[..], [Entry::Follower(_)]));
    followed.into_iter().for_each(|(lease, _)| journal.forget(lease));
    Ok((journal, led.into_iter().map(|(lease, entries)| conclude(lease, entries)).collect()))
}

fn conclude(lease: LeaseId, entries: Vec<Entry>) -> LeaseReport {
    let mut ended = Vec::new();
    let mut running = None;
    for entry in entries {
        match entry {
            Entry::Supervisor(_) | Entry::Follower(_) => {}
            Entry::Started { task, at } => running = Some((task, at)),
            Entry::Ended(end) => {
                running = None;
                ended.push(end);
            }
        }
    }
    if let Some((task, started_at)) = running {
        let ended_at = now();
        let outcome = Outcome {
            wall_seconds: ended_at.since(started_at).as_secs_f64(),
            ..Outcome::new(Verdict::NodeLost, "was lost: its node's agent died while it ran")
        };
        ended.push(TaskEnd { task, started_at, ended_at, outcome });
    }
    let returned_from = ended.last().map_or(0, |end| end.task + 1);
    LeaseReport { lease, ended, returned_from }
}

#[cfg(test)]
mod tests {
    use wasq_core::Timestamp;

    use super::*;

    fn started(task: u32) -> Entry {
        Entry::Started { task, at: Timestamp(1) }
    }

    fn ended(task: u32) -> Entry {
        let (started_at, ended_at) = (Timestamp(1), Timestamp(2));
        Entry::Ended(TaskEnd { task, started_at, ended_at, outcome: Outcome::exited(0) })
    }

    #[test]
    fn finished_tasks_keep_their_result_a_started_one_is_lost_and_the_rest_return() {
        let report = conclude(LeaseId(1), vec![started(5), ended(5), started(6)]);
        let verdicts: Vec<_> = report.ended.iter().map(|e| (e.task, e.outcome.verdict)).collect();
        assert_eq!(verdicts, [(5, Verdict::Completed), (6, Verdict::NodeLost)]);
        assert_eq!(report.returned_from, 7);
        assert_eq!(conclude(LeaseId(1), Vec::new()).returned_from, 0);
    }

    #[test]
    fn a_journal_outlasts_its_agent_and_a_torn_write_but_not_a_reboot_or_damage() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("spool");
        let (first, _) = Journal::open(&path, "boot 1").unwrap();
        let mut file = first.begin(LeaseId(7)).unwrap();
        file.add(&started(0)).unwrap();
        file.add(&ended(0)).unwrap();
        first.begin(LeaseId(8)).unwrap();
        first.forget(LeaseId(8));
        let bytes = std::fs::read(path.join("7")).unwrap();
        std::fs::write(path.join("7"), &bytes[..bytes.len() - 3]).unwrap();

        let (second, stories) = Journal::open(&path, "boot 1").unwrap();
        assert_eq!((second.id, stories), (first.id, vec![(LeaseId(7), vec![started(0)])]));

        let (third, stories) = Journal::open(&path, "boot 2").unwrap();
        assert_ne!(third.id, first.id);
        assert_eq!(stories, []);

        std::fs::write(path.join("9"), b"\0\0\0\x01\xc1").unwrap();
        assert_ne!(Journal::open(&path, "boot 2").unwrap().0.id, third.id);
    }
}
