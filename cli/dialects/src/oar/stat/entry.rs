//! One task, in OAR's terms.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use wasq_core::{Condition, Holder, JobId, JobState, Policy, Start, Timestamp, Usage, WaitReason};
use wasq_protocol::{JobView, Part};
use wasq_task::{Outcome, Properties, Verdict};

use crate::oar::kept::{self, label, note};
use crate::oar::nodes::Numbering;
use crate::oar::resource;
use crate::oar::sub::shell_text;

/// What a listing needs to know beside its jobs.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// The nodes. Without them, no job shows its resources.
    pub nodes: Numbering,
    karma: BTreeMap<String, f64>,
}

impl Context {
    /// Gives each user a karma, from 0 for no recent use towards 1, where use counts for priority.
    pub fn new(policy: &Policy, usage: &[Usage]) -> Self {
        let counts = |it: &&Usage| it.holder == Holder::User && policy.priority.fair_share != 0.0;
        let karma = |usage: &Usage| (usage.name.clone(), 1.0 - usage.fair_share);
        Self { karma: usage.iter().filter(counts).map(karma).collect(), ..Self::default() }
    }
}

/// How a job came to its end.
pub(super) struct Event {
    pub date: Timestamp,
    pub kind: &'static str,
    pub description: String,
}

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub view: &'a JobView,
    pub context: &'a Context,
}

/// OAR's name for the state of a task.
pub fn state_name(task: &JobView) -> &'static str {
    match task.status.state {
        JobState::Pending => "Waiting",
        JobState::Held => "Hold",
        JobState::Running if task.status.stopping => "Finishing",
        JobState::Running => "Running",
        JobState::Suspended => "Suspended",
        JobState::Ended if task.status.outcome.as_ref().and_then(wait_status).is_some() => {
            "Terminated"
        }
        JobState::Ended => "Error",
    }
}

/// The id of a task's array and its index. A single job is an array of one, and a copy that took over
/// from a member of an array stays in that array.
pub fn array_of(task: &JobView) -> (JobId, u32) {
    let job = &task.job;
    let inherited = job.copy_of.as_ref().and_then(|copy| copy.array);
    inherited.map_or((job.id, task.selector().index.unwrap_or(1)), |at| (JobId(at.id), at.index))
}

/// What `wait` would have given for a program that ended by itself.
pub(super) fn wait_status(outcome: &Outcome) -> Option<i32> {
    let unless_told = match outcome.verdict {
        Verdict::Completed => Some(0),
        // Without a code or a signal, it never started.
        Verdict::Failed => None,
        Verdict::Trapped | Verdict::Deadlock | Verdict::MpiError => Some(nix::libc::SIGABRT),
        _ => return None,
    };
    outcome.exit_code.map(|code| (code & 0xff) << 8).or(outcome.signal).or(unless_told)
}

/// The shell text of a task, with its line of the parameter file. Empty for another account's.
pub(in crate::oar) fn command(task: &JobView) -> OsString {
    let Some(private) = &task.private else { return OsString::new() };
    let payload = &private.payload;
    let own = payload.task_arguments.first().filter(|_| payload.task_arguments.len() == 1);
    let own = own.map_or(&[][..], Vec::as_slice);
    match (payload.conduct.notes.get(note::COMMAND), &payload.launch.command[..], own) {
        (Some(typed), _, []) => typed.to_os_string(),
        (Some(_), [_, option], [text]) if **option == *"-c" => text.to_os_string(),
        (_, words, own) => shell_text(words.iter().chain(own).map(|word| &**word)),
    }
}

impl<'a> Entry<'a> {
    pub fn name(self) -> Option<&'a str> {
        let job = &self.view.job;
        (job.labels.get(label::STAND_IN_NAME) != Some(&job.name)).then_some(&job.name)
    }

    pub fn noted(self, key: &str) -> Option<&'a OsStr> {
        self.view.private.as_ref()?.payload.conduct.notes.get(key).map(|text| &**text)
    }

    /// The file of stdout or stderr, whose note has this key.
    pub fn output_file(self, key: &str) -> Option<OsString> {
        let name = self.noted(note::NAME).unwrap_or_default();
        if let Some(written) = self.noted(key) {
            return Some(kept::output_file(written, name, self.view.id().0));
        }
        let private = self.view.private.as_ref()?;
        let errors = private.error_file.as_ref().filter(|_| key == note::STDERR);
        errors.or(private.output_file.as_ref()).map(|file| file.to_os_string())
    }

    pub fn is_interactive(self) -> bool {
        self.view.job.labels.contains_key(label::INTERACTIVE)
            || self.view.private.as_ref().is_some_and(|it| it.payload.conduct.attended)
    }

    pub fn reserved_from(self) -> Option<Timestamp> {
        match self.view.job.start {
            Start::At(start) => Some(start),
            _ => None,
        }
    }

    pub fn scheduled_start(self) -> Option<Timestamp> {
        let status = &self.view.status;
        let planned = || status.estimate.as_ref().map(|it| it.start).or(self.reserved_from());
        status.started_at.or_else(|| planned().filter(|_| status.state != JobState::Ended))
    }

    /// The jobs that it still waits for.
    pub fn dependencies(self) -> Vec<JobId> {
        let named = |condition: &Condition| match *condition {
            Condition::Started(on, _)
            | Condition::Ok(on)
            | Condition::NotOk(on)
            | Condition::Ended(on)
            | Condition::Corresponding(on) => Some(on),
            Condition::Singleton => None,
        };
        // The members of an OAR array have consecutive ids, and indices from 1.
        let id = |on: wasq_core::Selector| {
            JobId(on.id.0 + u64::from(on.index.unwrap_or(1).saturating_sub(1)))
        };
        let waits = matches!(self.view.status.state, JobState::Pending | JobState::Held);
        let conditions = self.view.job.dependencies.conditions.iter().filter(|_| waits);
        conditions.filter_map(named).map(id).collect()
    }

    /// The id and the properties of each of its cores.
    pub fn resources(self) -> impl Iterator<Item = (u64, impl FnOnce() -> Properties)> {
        let uses = self.view.status.granted.iter().flat_map(|granted| &granted.nodes);
        let known = uses.filter_map(|used| Some((used, self.context.nodes.node(&used.node)?)));
        known.flat_map(|(used, (node, first_id))| {
            used.cores.iter().map(move |core| {
                let properties =
                    move || resource::properties(&node.properties, node.topology, core);
                (first_id + u64::from(core), properties)
            })
        })
    }

    pub fn resubmits(self) -> u64 {
        let job = &self.view.job;
        let by_hand = || job.labels.get(label::RESUBMITS)?.parse().ok();
        job.copy_of.as_ref().map(|copy| copy.previous.0).or_else(by_hand).unwrap_or(0)
    }

    /// The summary, such as `R=2,W=0:10:0,J=B,N=name`.
    pub fn message(self) -> String {
        let JobView { job, status, part, .. } = self.view;
        let verdict = status.outcome.as_ref().map(|outcome| outcome.verdict);
        if verdict == Some(Verdict::Cancelled) && status.started_at.is_none() {
            return "Job killed by Leon directly".into();
        }
        let cores = self.view.cores();
        let kind = match (self.reserved_from(), self.is_interactive()) {
            (Some(_), _) => 'R',
            (None, true) => 'I',
            (None, false) => 'B',
        };
        let mut message = format!("R={cores},W={},J={kind}", kept::walltime(self.view.walltime()));
        message.extend(self.name().map(|name| format!(",N={name}")));
        message.extend(job.project.as_ref().map(|project| format!(",P={project}")));
        message.extend((!job.types.is_empty()).then(|| format!(",T={}", job.types.join("|"))));
        let remark = match &status.waiting {
            _ if *part == Part::Whole && job.array.is_some() => None,
            _ if status.started_at.is_some() => {
                let karma = self.context.karma.get(&*job.user).unwrap_or(&0.0);
                Some(format!("Karma={karma:.3},quota_ok"))
            }
            // These do not pass by waiting one's turn.
            Some(
                reason @ (WaitReason::Limit { .. }
                | WaitReason::Impossible { .. }
                | WaitReason::DependencyFailed { .. }),
            ) => Some(reason.to_string()),
            _ => None,
        };
        message.extend(remark.map(|remark| format!(" ({remark})")));
        message
    }

    pub fn events(self) -> Vec<Event> {
        let status = &self.view.status;
        let (Some(outcome), Some(date)) = (&status.outcome, status.ended_at) else {
            return Vec::new();
        };
        let terminated = wait_status(outcome).is_some();
        let cause = match outcome.verdict {
            Verdict::Completed => None,
            Verdict::Failed if terminated => None,
            Verdict::Cancelled => Some("FRAG_JOB_REQUEST"),
            Verdict::Timeout => Some("WALLTIME"),
            Verdict::Preempted => Some("BESTEFFORT_KILL"),
            _ => Some("JOB_FAILURE"),
        };
        let why = match outcome.message.as_str() {
            "" => outcome.verdict.to_string(),
            message => message.to_owned(),
        };
        let cause = cause.map(|kind| Event { date, kind, description: why });
        let switch = status.started_at.map(|_| Event {
            date,
            kind: if terminated {
                "SWITCH_INTO_TERMINATE_STATE"
            } else {
                "SWITCH_INTO_ERROR_STATE"
            },
            description: format!("[bipbip {}] Ask to change the job state", self.view.id()),
        });
        cause.into_iter().chain(switch).collect()
    }
}
