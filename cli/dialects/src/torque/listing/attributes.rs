//! The attributes of a job, for `qstat -f`.

use wasq_core::{JobState, Requeue, Start, WaitReason};
use wasq_protocol::{JobView, Part, Private};
use wasq_task::supervision::Errors;
use wasq_task::{Dialect, OsText};

use super::facts;
use super::record::{Attribute, Kind, Record, Value, number, resources, text, truth};
use crate::torque::qsub::depend;
use crate::torque::units::{clock, kilobytes, size};
use crate::torque::{ResourceList, Server, inside, label};

const JOB: Kind = Kind {
    heading: "Job Id: ",
    indent: "    ",
    element: "Job",
    name_element: "Job_Id",
    json_key: "Jobs",
};

#[rustfmt::skip]
const ATTRIBUTES: &[Attribute<JobView>] = &[
    ("Job_Name", |view, server| text(facts::name(view, server))),
    ("Job_Owner", |view, server| text(format_args!("{}@{}", view.job.user, server.site.front_end))),
    ("resources_used", used),
    ("job_state", |view, server| text(facts::state(view, server))),
    ("queue", |view, _| text(&view.job.queue)),
    ("server", |_, server| text(server.name())),
    ("Account_Name", |view, _| text(labelled(view, label::ACCOUNT).or(view.job.project.as_deref())?)),
    ("ctime", |view, _| Some(Value::Moment(view.job.submitted_at))),
    ("depend", |view, server| text(depend::describe(&view.job, server)?)),
    ("Error_Path", |view, server| path(private(view)?.error_file.as_ref()?, server)),
    ("exec_host", |view, server| text(facts::exec_host(view, server)?)),
    ("exec_gpus", gpus),
    ("Execution_Time", |view, _| match view.job.start {
        Start::NotBefore(moment) | Start::At(moment) => Some(Value::Moment(moment)),
        Start::Soon => None,
    }),
    ("Hold_Types", |view, _| text(match (view.status.state, &view.status.waiting) {
        (_, Some(WaitReason::HeldByAdministrator)) => "o",
        (JobState::Held, _) => "u",
        (_, Some(WaitReason::Dependency { .. } | WaitReason::DependencyFailed { .. })) => "s",
        _ => "n",
    })),
    ("Join_Path", join),
    ("Keep_Files", |view, _| text(labelled(view, label::KEEP).unwrap_or("n"))),
    ("Mail_Points", mail_points),
    ("Mail_Users", |view, _| text(Some(private(view)?.payload.mail_to.join(",")).filter(|to| !to.is_empty())?)),
    ("mtime", |view, _| {
        let status = &view.status;
        Some(Value::Moment(status.ended_at.or(status.started_at).unwrap_or(view.job.submitted_at)))
    }),
    ("Output_Path", |view, server| path(private(view)?.output_file.as_ref()?, server)),
    ("Priority", |view, _| number(-i64::from(view.job.nice))),
    ("qtime", |view, _| Some(Value::Moment(view.job.submitted_at))),
    ("Rerunable", |view, _| truth(view.job.requeue != Requeue::Never)),
    ("Resource_List", asked),
    ("Variable_List", variables),
    ("euser", |view, _| text(&view.job.user)),
    ("comment", |view, _| text(facts::comment(view)?)),
    ("exit_status", |view, server| number(facts::exit_status(view, server).filter(|_| !server.is_pro())?)),
    ("Exit_status", |view, server| number(facts::exit_status(view, server).filter(|_| server.is_pro())?)),
    ("interactive", |view, _| truth(true).filter(|_| private(view).is_some_and(|own| own.payload.conduct.attended))),
    ("job_array_request", |view, server| text(indices(view).filter(|_| !server.is_pro())?)),
    ("job_array_id", |view, server| number(view.index().filter(|_| !server.is_pro())?)),
    ("array_indices_submitted", |view, server| text(indices(view).filter(|_| server.is_pro())?)),
    ("array_index", |view, server| number(view.index().filter(|_| server.is_pro())?)),
    ("start_time", |view, server| view.status.started_at.filter(|_| !server.is_pro()).map(Value::Moment)),
    ("stime", |view, server| view.status.started_at.filter(|_| server.is_pro()).map(Value::Moment)),
    ("Walltime", |view, server| {
        let left = facts::walltime(view).saturating_sub(view.status.elapsed).as_secs();
        let runs = view.status.state == JobState::Running && view.status.granted.is_some();
        resources([("Remaining", (runs && !server.is_pro()).then(|| left.to_string()))])
    }),
    ("start_count", |view, _| number(view.status.started_at.map(|_| u64::from(view.status.restarts) + 1)?)),
    ("comp_time", |view, _| view.status.ended_at.map(Value::Moment)),
    ("project", |view, server| text(view.job.project.as_ref().filter(|_| server.is_pro())?)),
    ("submit_host", |_, server| text(&server.site.front_end)),
];

/// All that the caller may see of a job.
pub fn job_record(view: &JobView, server: &Server) -> Record {
    Record::new(JOB, &server.id_of(view), ATTRIBUTES, view, server)
}

fn private(view: &JobView) -> Option<&Private> {
    view.private.as_deref()
}

fn labelled<'a>(view: &'a JobView, name: &str) -> Option<&'a str> {
    view.job.labels.get(name).map(String::as_str)
}

fn path(file: &OsText, server: &Server) -> Option<Value> {
    text(format_args!("{}:{file}", server.site.front_end))
}

fn indices(view: &JobView) -> Option<String> {
    view.job.array.as_ref().filter(|_| view.part == Part::Whole).map(ToString::to_string)
}

fn join(view: &JobView, _: &Server) -> Option<Value> {
    let is_joined = view.job.dialect != Dialect::Torque
        && private(view).is_some_and(|own| own.payload.errors == Errors::WithOutput);
    text(labelled(view, label::JOIN).unwrap_or(if is_joined { "oe" } else { "n" }))
}

fn mail_points(view: &JobView, _: &Server) -> Option<Value> {
    let on = view.job.mail_on;
    let points = [(on.failure, 'a'), (on.start, 'b'), (on.end, 'e')];
    let letters: String =
        points.iter().filter(|(is_on, _)| *is_on).map(|(_, letter)| letter).collect();
    text(if letters.is_empty() { "n" } else { &letters })
}

fn gpus(view: &JobView, _: &Server) -> Option<Value> {
    let gpus = facts::granted(view).iter().flat_map(|node| {
        node.devices.get("gpu").into_iter().flatten().map(|gpu| format!("{}-gpu/{gpu}", node.node))
    });
    text(Some(gpus.collect::<Vec<_>>().join("+")).filter(|gpus| !gpus.is_empty())?)
}

fn used(view: &JobView, _: &Server) -> Option<Value> {
    view.status.started_at?;
    let peak = view.status.outcome.as_ref().map(|outcome| kilobytes(outcome.peak_memory_bytes));
    let elapsed = Some(clock(view.status.elapsed));
    resources([("cput", facts::cpu_time(view).map(clock)), ("mem", peak), ("walltime", elapsed)])
}

/// What `-l` said, with what the job got by default or asked for in another dialect.
fn asked(view: &JobView, server: &Server) -> Option<Value> {
    let list = ResourceList::of(&view.job);
    let (nodes, cores) = (facts::nodes(view), facts::cores(view));
    let mut entries: std::collections::BTreeMap<_, _> =
        [("mem", size(facts::memory(view))), ("nodect", nodes.to_string())].into();
    match (server.is_pro(), list.has_shape(), nodes) {
        (true, ..) => entries.insert("ncpus", cores.to_string()),
        (false, false, 1) => entries.insert("nodes", format!("1:ppn={cores}")),
        (false, false, _) => entries.insert("procs", cores.to_string()),
        (false, true, _) => None,
    };
    entries.extend(list.iter().map(|(name, value)| (name, value.to_owned())));
    entries.insert("walltime", clock(facts::walltime(view)));
    resources(entries.into_iter().map(|(name, value)| (name, Some(value))))
}

fn variables(view: &JobView, _: &Server) -> Option<Value> {
    let payload = &private(view)?.payload;
    if view.job.dialect != Dialect::Torque {
        return text(format_args!("PBS_O_WORKDIR={}", payload.launch.work_dir));
    }
    let variables = payload.conduct.notes.iter().filter(|(name, _)| inside::is_variable(name));
    let variables =
        variables.map(|(name, value)| format!("{name}={}", value.to_string().replace(',', "\\,")));
    text(variables.collect::<Vec<_>>().join(","))
}
