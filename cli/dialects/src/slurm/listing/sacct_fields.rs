//! The fields of `sacct`.

use std::time::Duration;

use wasq_task::{Outcome, Verdict};

use super::JobRow;
use super::format::Cell;
use super::job_fields::step_name;
use super::ruled::Field;
use super::states::{self, State};
use crate::slurm::Kind;
use crate::slurm::values::memory;
use crate::slurm::values::time::long_span;

/// A job, or the step that is its own program.
pub(super) struct Record {
    pub job: JobRow,
    pub is_step: bool,
}

impl Record {
    /// A cell that only the job's own line has.
    fn of_job<'a>(&'a self, cell: impl Fn(&'a JobRow) -> Cell<'a>) -> Cell<'a> {
        if self.is_step { Cell::default() } else { cell(&self.job) }
    }

    /// A cell that only the line of a step that has ended has.
    fn measured<'a>(&'a self, cell: impl Fn(&'a Outcome) -> Cell<'a>) -> Cell<'a> {
        self.job.view.status.outcome.as_ref().filter(|_| self.is_step).map(cell).unwrap_or_default()
    }

    fn with_step(&self, id: String) -> Cell<'_> {
        if self.is_step { format!("{id}.{}", step_name(self.job.kind())) } else { id }.into()
    }

    pub fn state(&self) -> State {
        match (self.job.state(), self.job.exit()) {
            (states::COMPLETING, _) => states::RUNNING,
            (state, _) if !self.is_step || self.job.view.status.outcome.is_none() => state,
            (states::OUT_OF_MEMORY, _) => states::OUT_OF_MEMORY,
            (_, (0, 0)) => states::COMPLETED,
            (_, (_, 0)) => states::FAILED,
            _ => states::CANCELLED,
        }
    }

    fn state_text(&self) -> Cell<'_> {
        let job = &self.job.view.job;
        let message = self.job.view.status.outcome.as_ref().map_or("", |outcome| &outcome.message);
        let by = message
            .strip_prefix("was cancelled by ")
            .map(|rest| rest.split(' ').next().unwrap_or(rest));
        match by.filter(|_| !self.is_step && self.state() == states::CANCELLED) {
            Some(name) if name == &*job.user => format!("CANCELLED by {}", job.owner.uid).into(),
            Some(name) => match nix::unistd::User::from_name(name) {
                Ok(Some(user)) => format!("CANCELLED by {}", user.uid).into(),
                _ => self.state().long.into(),
            },
            None => self.state().long.into(),
        }
    }

    /// A job that was stopped from outside has no status of its own. Its step has.
    fn exit_text(&self) -> Cell<'_> {
        let verdict = self.job.view.status.outcome.as_ref().map(|outcome| outcome.verdict);
        let was_stopped =
            matches!(verdict, Some(Verdict::Cancelled | Verdict::Timeout | Verdict::Preempted));
        let (code, signal) = if was_stopped && !self.is_step { (0, 0) } else { self.job.exit() };
        format!("{code}:{signal}").into()
    }

    fn start(&self) -> Cell<'_> {
        let never = if self.job.view.status.outcome.is_some() { "None" } else { "Unknown" };
        Cell::moment(self.job.view.status.started_at.filter(|_| self.job.has_started()), never)
    }

    fn elapsed(&self) -> Duration {
        Duration::from_secs(self.job.view.status.elapsed.as_secs())
    }

    fn core_time(&self) -> Duration {
        self.elapsed().saturating_mul(self.job.view.cores())
    }

    /// As `01:02:03`, or as `02:03.456` below an hour.
    fn processor_time(&self) -> Cell<'_> {
        let seconds =
            self.job.view.status.outcome.as_ref().map_or(0.0, |outcome| outcome.cpu_seconds);
        let time = Duration::try_from_secs_f64(seconds).unwrap_or_default();
        match time.as_secs() {
            all @ ..3600 if !time.is_zero() => {
                format!("{:02}:{:02}.{:03}", all / 60, all % 60, time.subsec_millis())
            }
            _ => long_span(time),
        }
        .into()
    }

    fn resources(&self) -> Cell<'_> {
        let mut items = self.job.resources();
        items.retain(|item| !self.is_step || !item.starts_with("billing"));
        items.sort();
        items.join(",").into()
    }

    fn wait(&self) -> Cell<'_> {
        let status = &self.job.view.status;
        let until = status.started_at.or(status.ended_at).unwrap_or(self.job.context.now);
        self.of_job(|job| long_span(until.since(job.eligible().unwrap_or(until))).into())
    }
}

fn peak(outcome: &Outcome) -> Cell<'_> {
    format!("{}K", outcome.peak_memory_bytes / 1024).into()
}

fn unmeasured(_: &Record) -> Cell<'_> {
    Cell::default()
}

type F = Field<Record>;

/// The fields that only a job's owner may see, which cost more to ask for.
pub(super) const PRIVATE: [&str; 1] = ["WorkDir"];

/// A name that is cut short means the first field that starts so.
#[rustfmt::skip]
pub(super) static FIELDS: &[F] = &[
    F::new("Account", 10, |r| Cell::or(r.job.view.job.project.as_deref(), "")),
    F::new("AllocCPUS", 10, |r| r.job.view.cores().into()),
    F::new("AllocNodes", 10, |r| r.job.node_count().into()),
    F::new("AllocTRES", 10, |r| if r.job.has_started() { r.resources() } else { Cell::default() }),
    F::new("AveCPU", 10, |r| r.measured(|_| r.processor_time())),
    F::new("AveRSS", 10, |r| r.measured(peak)),
    F::new("Cluster", 10, |r| r.job.context.site.name.as_str().into()),
    F::new("Comment", 14, |r| r.of_job(|job| Cell::or(job.label("comment"), ""))),
    F::new("Constraints", 19, |r| r.of_job(|job| Cell::or(job.label("features"), ""))),
    F::new("CPUTime", 10, |r| long_span(r.core_time()).into()),
    F::new("CPUTimeRAW", 10, |r| r.core_time().as_secs().into()),
    F::new("DerivedExitCode", 15, |r| r.of_job(|_| r.exit_text())),
    F::new("Elapsed", 10, |r| long_span(r.elapsed()).into()),
    F::new("ElapsedRaw", 10, |r| r.elapsed().as_secs().into()),
    F::new("Eligible", 19, |r| if r.is_step { r.start() } else { Cell::moment(r.job.eligible(), "Unknown") }),
    F::new("End", 19, |r| Cell::moment(r.job.view.status.ended_at, "Unknown")),
    F::new("ExitCode", 8, Record::exit_text),
    F::new("GID", 6, |r| r.of_job(|job| job.view.job.owner.gid.into())),
    F::new("Group", 9, |r| r.of_job(|job| job.group_name().into())),
    F::new("JobID", -12, |r| r.with_step(r.job.id())),
    F::new("JobIDRaw", -12, |r| r.with_step(r.job.raw_id().to_string())),
    F::new("JobName", 10, |r| if r.is_step && r.job.kind() == Kind::Batch { "batch" } else { r.job.view.job.name.as_str() }.into()),
    F::new("MaxRSS", 10, |r| r.measured(peak)),
    F::new("NCPUS", 10, |r| r.job.view.cores().into()),
    F::new("NNodes", 8, |r| r.job.node_count().into()),
    F::new("NodeList", 15, |r| Cell::or(r.job.has_started().then(|| r.job.nodes()), "None assigned")),
    F::new("NTasks", 8, |r| match r.job.kind() {
        _ if !r.is_step => Cell::default(),
        Kind::Steps => r.job.tasks().into(),
        _ => "1".into(),
    }),
    F::new("Partition", 10, |r| r.of_job(|job| (*job.view.job.queue).into())),
    F::new("Planned", 10, Record::wait),
    F::new("Priority", 10, |r| r.of_job(|job| job.priority().into())),
    F::new("QOS", 10, |r| r.of_job(|job| Cell::or(job.label("qos"), "normal"))),
    F::new("Reason", 22, |r| r.of_job(|job| job.reason().into())),
    F::new("ReqCPUS", 8, |r| r.job.view.job.cores.into()),
    F::new("ReqMem", 10, |r| r.of_job(|job| memory::text(job.view.memory_bytes()).into())),
    F::new("ReqNodes", 8, |r| r.job.view.job.nodes.into()),
    F::new("ReqTRES", 10, |r| r.of_job(|_| r.resources())),
    F::new("Reservation", 20, |r| r.of_job(|job| Cell::or(job.view.job.reservation.as_deref(), ""))),
    F::new("Reserved", 10, Record::wait),
    F::new("Restarts", 8, |r| r.of_job(|job| job.view.status.restarts.into())),
    F::new("State", 10, Record::state_text),
    F::new("Start", 19, Record::start),
    F::new("Submit", 19, |r| if r.is_step { r.start() } else { Cell::moment(Some(r.job.view.job.submitted_at), "") }),
    F::new("Suspended", 10, |r| {
        let status = &r.job.view.status;
        let span = status.started_at.map(|start| status.ended_at.unwrap_or(r.job.context.now).since(start));
        long_span(span.unwrap_or_default().saturating_sub(status.elapsed)).into()
    }),
    F::new("Timelimit", 10, |r| r.of_job(|job| long_span(job.view.walltime()).into())),
    F::new("TimelimitRaw", 10, |r| r.of_job(|job| job.view.walltime().as_secs().div_ceil(60).into())),
    F::new("TotalCPU", 10, Record::processor_time),
    F::new("UID", 6, |r| r.of_job(|job| job.view.job.owner.uid.into())),
    F::new("User", 9, |r| r.of_job(|job| (*job.view.job.user).into())),
    F::new("WCKey", 10, |r| r.of_job(|job| Cell::or(job.label("wckey"), ""))),
    F::new("WorkDir", 20, |r| r.of_job(|job| Cell::or(job.work_dir(), ""))),
    // These stay empty, as on a site that does not gather them.
    F::new("AdminComment", 15, unmeasured),
    F::new("AveCPUFreq", 10, unmeasured),
    F::new("AveDiskRead", 14, unmeasured),
    F::new("AveDiskWrite", 14, unmeasured),
    F::new("AvePages", 10, unmeasured),
    F::new("AveVMSize", 10, unmeasured),
    F::new("ConsumedEnergy", 14, unmeasured),
    F::new("MaxDiskRead", 12, unmeasured),
    F::new("MaxDiskWrite", 12, unmeasured),
    F::new("MaxPages", 8, unmeasured),
    F::new("MaxRSSNode", 10, unmeasured),
    F::new("MaxRSSTask", 10, unmeasured),
    F::new("MaxVMSize", 10, unmeasured),
    F::new("MinCPU", 10, unmeasured),
    F::new("SubmitLine", 20, unmeasured),
    F::new("SystemCPU", 10, unmeasured),
    F::new("UserCPU", 10, unmeasured),
];
