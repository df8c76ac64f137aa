//! A job of any dialect, in Slurm's terms.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use nix::unistd::{Gid, Group as UnixGroup};
use wasq_core::{
    Chunk, Group, JobState, Memory, NodePart, Per, Selector, Shape, Start, Timestamp, WaitReason,
    hostlist,
};
use wasq_protocol::{JobView, Part, SiteView};
use wasq_task::supervision::Errors;
use wasq_task::{Dialect, OsText, Verdict};

use super::states::{self, State};
use crate::slurm::values::{dependency, ids, memory, words};
use crate::slurm::{Kind, Source};

/// What Slurm shows where there is no text.
pub const NULL: &str = "(null)";

/// What all rows of a listing share.
#[derive(Debug)]
pub struct Context {
    /// The site.
    pub site: SiteView,
    /// When the listing is made.
    pub now: Timestamp,
    groups: RefCell<HashMap<u32, String>>,
}

impl Context {
    /// For a listing that is made at `now`.
    pub fn new(site: SiteView, now: Timestamp) -> Rc<Self> {
        Rc::new(Self { site, now, groups: RefCell::default() })
    }

    /// The earliest end of the jobs that `squeue` and `scontrol` still know.
    pub fn recently(&self) -> Timestamp {
        let micros = u64::try_from(self.site.keep_ended.as_micros()).unwrap_or(u64::MAX);
        Timestamp(self.now.0.saturating_sub(micros))
    }
}

/// A job, or some of an array's tasks.
#[derive(Clone, Debug)]
pub struct JobRow {
    pub(in crate::slurm) view: JobView,
    pub(in crate::slurm) context: Rc<Context>,
    /// A waiting task is shown as `7_3`, and not as the rest of its array, `7_[3]`.
    pub(in crate::slurm) alone: bool,
}

impl JobRow {
    pub(in crate::slurm) fn new(view: JobView, context: &Rc<Context>, alone: bool) -> Self {
        Self { view, context: Rc::clone(context), alone }
    }

    /// A task stands alone if `named` holds it.
    pub(in crate::slurm) fn among(
        view: JobView,
        context: &Rc<Context>,
        named: &[Selector],
    ) -> Self {
        let is_task = |selector: &Selector| {
            *selector == view.selector() || selector.id == view.id() && selector.id != view.job.id
        };
        let alone = view.job.array.is_some() && named.iter().any(is_task);
        Self::new(view, context, alone)
    }

    pub(in crate::slurm) fn state(&self) -> State {
        State::of(&self.view.status)
    }

    pub(in crate::slurm) fn reason(&self) -> &'static str {
        states::reason(&self.view.status)
    }

    pub(in crate::slurm) fn has_started(&self) -> bool {
        self.view.status.started_at.is_some() && self.state() != states::PENDING
    }

    fn is_bracketed(&self) -> bool {
        !matches!(self.view.part, Part::Task(_)) || !self.alone && !self.has_started()
    }

    /// Its index, or its indices.
    pub(in crate::slurm) fn indices(&self) -> Option<String> {
        let array = self.view.job.array.as_ref()?;
        let one = |run| ids::indices_text(array, std::slice::from_ref(&run));
        Some(match &self.view.part {
            Part::Task(task) if !self.is_bracketed() => array.index_of(*task).to_string(),
            Part::Task(task) => one(*task..task + 1),
            Part::Tasks(runs) => ids::indices_text(array, runs),
            Part::Whole => one(0..array.tasks()),
        })
    }

    /// `7`, `7_3` or `7_[3-9%2]`.
    pub(in crate::slurm) fn id(&self) -> String {
        let id = self.view.job.id;
        match self.indices() {
            None => id.to_string(),
            Some(indices) if self.is_bracketed() => format!("{id}_[{indices}]"),
            Some(index) => format!("{id}_{index}"),
        }
    }

    /// The task's own number, or the array's for tasks that are shown together.
    pub(in crate::slurm) fn raw_id(&self) -> u64 {
        if self.is_bracketed() { self.view.job.id.0 } else { self.view.id().0 }
    }

    pub(in crate::slurm) fn label(&self, key: &str) -> Option<&str> {
        self.view.job.labels.get(key).map(String::as_str)
    }

    pub(in crate::slurm) fn kind(&self) -> Kind {
        Kind::named(self.label(Kind::KEY))
    }

    pub(in crate::slurm) fn group_name(&self) -> String {
        let gid = self.view.job.owner.gid;
        let look_up = || {
            UnixGroup::from_gid(Gid::from_raw(gid))
                .ok()
                .flatten()
                .map_or(gid.to_string(), |group| group.name)
        };
        self.context.groups.borrow_mut().entry(gid).or_insert_with(look_up).clone()
    }

    /// Zero for a job that is held, and at least 1 for any other.
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "the cast saturates"
    )]
    pub(in crate::slurm) fn priority(&self) -> u32 {
        match self.view.status.priority {
            _ if self.view.status.state == JobState::Held => 0,
            Some(priority) => (priority.total as u32).max(1),
            None => 1,
        }
    }

    pub(in crate::slurm) fn nodes(&self) -> String {
        if self.has_started() { hostlist::compress(&self.view.status.nodes) } else { String::new() }
    }

    pub(in crate::slurm) fn node_count(&self) -> u32 {
        let granted = self.view.status.granted.as_ref().map(|granted| granted.nodes.len());
        granted.and_then(|count| count.try_into().ok()).unwrap_or(self.view.job.nodes)
    }

    /// The first group of the alternative that it got, or would get.
    pub(in crate::slurm) fn group(&self) -> Option<&Group> {
        let alternative =
            self.view.status.granted.as_ref().map_or(0, |granted| granted.alternative);
        self.view.job.resources.alternatives.get(alternative as usize)?.groups.first()
    }

    pub(in crate::slurm) fn cpus_per_task(&self) -> u32 {
        match self.group().map(|group| group.shape) {
            Some(
                Shape::Chunks { each, .. }
                | Shape::Nodes { each: NodePart::Chunks { each, .. }, .. },
            ) => match each {
                Chunk::Cores(cores) | Chunk::PhysicalCores(cores) => cores,
                Chunk::Socket(_) => 1,
            },
            _ => 1,
        }
    }

    pub(in crate::slurm) fn tasks(&self) -> u32 {
        match self.group().map(|group| group.shape) {
            Some(Shape::Chunks { count, .. }) if self.view.job.dialect == Dialect::Slurm => count,
            _ => (self.view.cores() / self.cpus_per_task().max(1)).max(1),
        }
    }

    /// The memory that it asks for, and whether that is for each CPU rather than each node.
    pub(in crate::slurm) fn least_memory(&self) -> (u64, bool) {
        let each = |count: u32| self.view.memory_bytes() / u64::from(count.max(1));
        match self.group().and_then(|group| group.memory) {
            Some(Memory::PerCore(bytes)) => (bytes, true),
            Some(Memory::UpToPerCore(_)) => (each(self.view.cores()), true),
            Some(Memory::PerNode(bytes)) => (bytes, false),
            Some(Memory::All) => (0, false),
            _ => (each(self.node_count()), false),
        }
    }

    /// The devices that it asks for on each node or for each task, as `gres:gpu:2`.
    pub(in crate::slurm) fn gres(&self, per: Per) -> Option<String> {
        let asked = self.group()?.devices.iter().filter(|devices| devices.per == per);
        let each = asked
            .map(|d| format!("gres:{}", words::devices_text(&d.kind, d.model.as_deref(), d.count)));
        Some(each.collect::<Vec<_>>().join(",")).filter(|text| !text.is_empty())
    }

    /// Its resources in all, as items such as `cpu=2`, in the order of `squeue`.
    pub(in crate::slurm) fn resources(&self) -> Vec<String> {
        let (cores, nodes) = (self.view.cores(), self.node_count());
        let mut devices = BTreeMap::new();
        for asked in self.group().iter().flat_map(|group| &group.devices) {
            let times = if asked.per == Per::Node { nodes } else { self.tasks() };
            devices.insert(&asked.kind, asked.count.saturating_mul(times));
        }
        let memory = memory::text(self.view.memory_bytes());
        let usual = [
            format!("cpu={cores}"),
            format!("mem={memory}"),
            format!("node={nodes}"),
            format!("billing={cores}"),
        ];
        usual
            .into_iter()
            .chain(devices.iter().map(|(kind, count)| format!("gres/{kind}={count}")))
            .collect()
    }

    /// When it could first start.
    pub(in crate::slurm) fn eligible(&self) -> Option<Timestamp> {
        let waits = matches!(
            self.view.status.waiting,
            Some(WaitReason::Dependency { .. } | WaitReason::DependencyFailed { .. })
        );
        match self.view.job.start {
            _ if waits || self.view.status.state == JobState::Held => None,
            Start::Soon => Some(self.view.job.submitted_at),
            Start::NotBefore(moment) | Start::At(moment) => Some(moment),
        }
    }

    /// When it started, or should.
    pub(in crate::slurm) fn start(&self) -> Option<Timestamp> {
        let status = &self.view.status;
        if self.state() != states::PENDING {
            return status.started_at.or(status.ended_at);
        }
        let begins = match self.view.job.start {
            Start::NotBefore(moment) | Start::At(moment) => {
                Some(moment).filter(|&at| at > self.context.now)
            }
            Start::Soon => None,
        };
        status.estimate.as_ref().map(|estimate| estimate.start).or(begins)
    }

    /// When it ended, or must.
    pub(in crate::slurm) fn end(&self) -> Option<Timestamp> {
        let status = &self.view.status;
        match status.state {
            JobState::Ended => status.ended_at,
            JobState::Pending | JobState::Held => Some(self.start()? + self.view.walltime()),
            // The clock stands still in a suspension, which moves the end.
            JobState::Running | JobState::Suspended => {
                let planned = status.started_at? + self.view.walltime();
                let moved = self.context.now + self.time_left();
                Some(if moved.since(planned) > Duration::from_secs(2) { moved } else { planned })
            }
        }
    }

    pub(in crate::slurm) fn time_left(&self) -> Duration {
        self.view.walltime().saturating_sub(Duration::from_secs(self.view.status.elapsed.as_secs()))
    }

    /// The dependencies that are not met yet, or that never can be.
    pub(in crate::slurm) fn dependency(&self) -> Option<String> {
        let all = &self.view.job.dependencies;
        let (from, how) = match self.view.status.waiting.as_ref()? {
            WaitReason::DependencyFailed { condition } if !all.any => {
                return Some(format!("{}(failed)", dependency::text(*condition)));
            }
            WaitReason::DependencyFailed { .. } => (0, "failed"),
            WaitReason::Dependency { condition } if !all.any => (
                all.conditions.iter().position(|listed| listed == condition).unwrap_or(0),
                "unfulfilled",
            ),
            WaitReason::Dependency { .. } | WaitReason::Held | WaitReason::HeldByAdministrator => {
                (0, "unfulfilled")
            }
            _ => return None,
        };
        let each = all.conditions[from..]
            .iter()
            .map(|&listed| format!("{}({how})", dependency::text(listed)));
        Some(each.collect::<Vec<_>>().join(if all.any { "?" } else { "," }))
            .filter(|text| !text.is_empty())
    }

    /// The code that its program exited with, and the signal that ended it.
    pub(in crate::slurm) fn exit(&self) -> (i32, i32) {
        let Some(outcome) = self.view.status.outcome.as_ref().filter(|_| self.has_started()) else {
            return (0, 0);
        };
        match (outcome.verdict, outcome.exit_code, outcome.signal) {
            (Verdict::OutOfMemory, ..) => (0, 125),
            (_, Some(code), _) => (code, 0),
            (_, None, Some(signal)) => (0, signal),
            (
                Verdict::Timeout | Verdict::Cancelled | Verdict::Preempted | Verdict::NodeLost,
                ..,
            ) => (0, 15),
            _ => (1, 0),
        }
    }

    /// The script and its arguments. Like the paths below, only its owner and administrators see it.
    pub(in crate::slurm) fn command(&self) -> Option<String> {
        let launch = &self.view.private.as_ref()?.payload.launch;
        let words: Vec<_> = launch.command.iter().map(OsText::to_string).collect();
        Some(words.join(" ")).filter(|command| command != Source::UNNAMED)
    }

    pub(in crate::slurm) fn work_dir(&self) -> Option<String> {
        Some(self.view.private.as_ref()?.payload.launch.work_dir.to_string())
    }

    /// Its stdin, stdout and stderr. Where there is no one file, the pattern stands for them.
    pub(in crate::slurm) fn streams(&self) -> Option<[String; 3]> {
        let private = self.view.private.as_ref()?;
        let named = |file: &Option<OsText>, pattern: Option<&wasq_core::OutputPattern>| {
            let known = file.as_ref().map(OsText::to_string);
            known.or(pattern.map(ToString::to_string)).unwrap_or("/dev/null".into())
        };
        let output = named(&private.output_file, private.payload.output.as_ref());
        let errors = match &private.payload.errors {
            Errors::WithOutput => output.clone(),
            Errors::Discarded => named(&None, None),
            Errors::To(pattern) => named(&private.error_file, Some(pattern)),
        };
        Some([named(&None, private.payload.input.as_ref()), output, errors])
    }
}
