//! Why a job waits: the cause, the expected start, and what would help.

use std::time::Duration;

use wasq_core::{
    Condition, Estimate, Group, Holder, Job, JobId, JobState, LimitKind, NodePart, Priority, Shape,
    Start, WaitReason,
};
use wasq_protocol::{Client, ClientError, JobView};
use wasq_task::units::{Size, Time};

use crate::submission::now;
use crate::text;

pub fn explain(
    client: &mut Client,
    view: &JobView,
    reason: &WaitReason,
) -> Result<Vec<String>, ClientError> {
    let (id, job) = (view.selector(), &view.job);
    let (cores, memory) = (text::count(job.cores, "core"), Size(job.limits.memory_bytes));
    let smaller = smaller_request(job);
    let shorter = format!(
        "With less time than its {},{} it may fit into a gap before then.",
        Time(job.limits.walltime),
        smaller.map(|how| format!(" or {how},")).unwrap_or_default()
    );
    let (cause, advice) = match reason {
        WaitReason::Held => ("is held".into(), format!("`wasq release {id}` lets it start.")),
        WaitReason::HeldByAdministrator => {
            ("is held by an administrator".into(), "Only an administrator can release it.".into())
        }
        WaitReason::Cores => (
            format!("is next in line, and waits for {cores} to be free"),
            smaller.map(|how| format!("With {how} it could start sooner.")).unwrap_or_default(),
        ),
        WaitReason::Memory => (
            format!("is next in line, and waits for {memory} of memory to be free"),
            "With less memory it could start sooner.".into(),
        ),
        WaitReason::Devices { kind } => {
            (format!("is next in line, and waits for a {kind} that other jobs hold"), String::new())
        }
        WaitReason::Behind { job: first } => {
            (format!("waits behind job {first}{}", precedence(client, view, *first)?), shorter)
        }
        WaitReason::Throttle { most } => (
            format!("waits because its array may run only {} at once", text::count(*most, "task")),
            format!("`wasq alter {} --throttle N` changes that.", job.id),
        ),
        WaitReason::NodeDown | WaitReason::NodeDrained => {
            let state = if *reason == WaitReason::NodeDown { "down" } else { "drained" };
            let advice = "`wasq nodes` shows which; an administrator can bring them back.";
            (format!("waits because nodes that it needs are {state}"), advice.into())
        }
        WaitReason::NodeExpected => (
            "waits for nodes that pilots have yet to bring".into(),
            "`wasq pilot list` shows how they stand.".into(),
        ),
        WaitReason::NodeLifetime { longest } => (
            format!(
                "asks for {}, and the nodes that could run it have at most {} before they end",
                Time(job.limits.walltime),
                Time(*longest)
            ),
            format!("`wasq alter {} --time TIME` shortens it.", job.id),
        ),
        WaitReason::StartFailed { nodes, tries } => (
            format!("could not be started on {nodes} in {}", text::count(*tries, "attempt")),
            "It is tried again shortly. The nodes of a job must reach each other's peer ports."
                .into(),
        ),
        WaitReason::Impossible { explanation } => (
            format!("cannot run since the site changed: {explanation}"),
            format!("Change it with `wasq alter {id}`, or end it with `wasq cancel {id}`."),
        ),
        WaitReason::Dependency { condition } => (
            format!("waits for {}", awaited(condition)),
            condition_job(condition)
                .map(|on| format!("`wasq why {on}` says how that stands."))
                .unwrap_or_default(),
        ),
        WaitReason::DependencyFailed { condition } => (
            format!(
                "will never start: it waits for {}, which can no longer happen",
                awaited(condition)
            ),
            format!(
                "End it with `wasq cancel {id}`, or let it run with `wasq alter {} --no-dependencies`.",
                job.id
            ),
        ),
        WaitReason::StartTime => match job.start {
            Start::At(time) => {
                (format!("has its cores reserved from {}", text::local_time(time)), String::new())
            }
            Start::NotBefore(time) => (
                format!("was asked not to start before {}", text::local_time(time)),
                format!("`wasq alter {} --begin now` lifts that.", job.id),
            ),
            Start::Soon => ("waits for its start time".into(), String::new()),
        },
        WaitReason::Reservation { name } if job.reservation.as_deref() == Some(name) => {
            (format!("waits for reservation {name} to begin"), String::new())
        }
        WaitReason::Reservation { name } => {
            (format!("would run into the time that is reserved for {name}"), shorter)
        }
        WaitReason::Limit { kind, holder, held, most } => {
            let (whose, unit, waits_for) = limit(*kind, holder, &job.queue);
            (
                format!(
                    "would pass the limit of {} {whose}, with {held} in use",
                    text::count(most, unit)
                ),
                format!("It starts as {waits_for} end; it delays nobody meanwhile."),
            )
        }
        WaitReason::Preempting => {
            ("starts as soon as the jobs that give way to it have stopped".into(), String::new())
        }
        WaitReason::GaveWay { job: other } => (
            format!(
                "is suspended, because job {other} from a queue of higher priority has its cores"
            ),
            "It resumes when they are free again, and loses none of its time meanwhile.".into(),
        ),
        WaitReason::SuspendedByAdministrator => (
            "was suspended by an administrator".into(),
            "Only an administrator can resume it, and it loses none of its time meanwhile.".into(),
        ),
    };
    let subject = match view.status.state {
        JobState::Running => "The rest of it".into(),
        _ => format!("Job {id}"),
    };
    let start = view.status.estimate.as_deref().map(expected_start);
    let sentences = [format!("{subject} {cause}."), start.unwrap_or_default(), advice];
    Ok(sentences.into_iter().filter(|sentence| !sentence.is_empty()).collect())
}

/// How a job could ask for less, if it could.
fn smaller_request(job: &Job) -> Option<&'static str> {
    let takes_whole_nodes = |group: &Group| {
        group.exclusive || matches!(group.shape, Shape::Nodes { each: NodePart::Whole, .. })
    };
    let resources = &job.resources;
    let mut groups = resources.alternatives.iter().flat_map(|one| &one.groups);
    if !resources.required_nodes.is_empty() {
        Some("no named nodes")
    } else if groups.any(takes_whole_nodes) {
        (job.nodes > 1).then_some("fewer nodes")
    } else {
        (job.cores > 1).then_some("fewer cores")
    }
}

fn expected_start(Estimate { start, after, reserved, .. }: &Estimate) -> String {
    let wait = Time(Duration::from_secs(start.since(now()).as_secs()));
    let when = format!("{} (in {wait})", text::local_time(*start));
    let when = if *reserved { format!("by {when}") } else { format!("at about {when}") };
    match after {
        Some(job) => format!("It should start {when}, when job {job} reaches its time limit."),
        None => format!("It should start {when}."),
    }
}

/// What puts `first` ahead, as the end of a sentence.
fn precedence(client: &mut Client, view: &JobView, first: JobId) -> Result<String, ClientError> {
    let other = client.show(first.into())?;
    let (Some(own), Some(theirs)) = (view.status.priority, other.status.priority) else {
        return Ok(String::new());
    };
    let rest = |of: Priority| of.total - of.queue - of.age - of.size - of.fair_share;
    let leads = [
        (
            theirs.queue - own.queue,
            format!("whose queue {} has a higher priority", other.job.queue),
        ),
        (theirs.size - own.size, "whose size the site favours".into()),
        (
            theirs.fair_share - own.fair_share,
            format!("whose owner {} has used less of late", other.job.user),
        ),
        (rest(theirs) - rest(own), "which is less nice".into()),
        (theirs.age - own.age, "which has waited longer".into()),
    ];
    let largest = leads.into_iter().max_by(|one, other| one.0.total_cmp(&other.0));
    let words = largest.filter(|(lead, _)| *lead > 1e-6).map(|(_, words)| words);
    Ok(format!(", {}", words.as_deref().unwrap_or("which came first")))
}

fn awaited(condition: &Condition) -> String {
    match condition {
        Condition::Started(job, delay) if delay.is_zero() => format!("job {job} to start"),
        Condition::Started(job, delay) => format!("job {job} to have started {} ago", Time(*delay)),
        Condition::Ok(job) => format!("job {job} to complete"),
        Condition::NotOk(job) => format!("job {job} to end badly"),
        Condition::Ended(job) => format!("job {job} to end"),
        Condition::Corresponding(job) => {
            format!("the task of job {job} with its index to complete")
        }
        Condition::Singleton => "your earlier jobs of the same name to end".into(),
    }
}

fn condition_job(condition: &Condition) -> Option<wasq_core::Selector> {
    match *condition {
        Condition::Started(job, _)
        | Condition::Ok(job)
        | Condition::NotOk(job)
        | Condition::Ended(job)
        | Condition::Corresponding(job) => Some(job),
        Condition::Singleton => None,
    }
}

/// Whose limit it is, what it counts, and which jobs must end.
fn limit(kind: LimitKind, holder: &str, queue: &str) -> (String, &'static str, &'static str) {
    let (per, unit) = match kind {
        LimitKind::QueueCores => {
            return (format!("for queue {queue}"), "core", "that queue's jobs");
        }
        LimitKind::QueueCoresPerUser => {
            return (format!("for one user in queue {queue}"), "core", "your other jobs there");
        }
        LimitKind::Jobs(per) => (per, "running job"),
        LimitKind::Cores(per) => (per, "core"),
        LimitKind::CoreHours(per) => (per, "core-hour"),
    };
    match per {
        Holder::User => (format!("for user {holder}"), unit, "your other jobs"),
        Holder::Project => (format!("for project {holder}"), unit, "the project's other jobs"),
    }
}
