//! The fields of `squeue`.

use wasq_core::{Per, Requeue, Shape, hostlist};

use super::format::{Cell, Field};
use super::job_row::{JobRow, NULL};
use super::states;
use crate::slurm::Kind;
use crate::slurm::values::memory;
use crate::slurm::values::time::UNLIMITED;

type F = Field<JobRow>;

/// The headers of the fields that only a job's owner may see, which cost more to ask for.
pub(super) const PRIVATE: [&str; 5] = ["COMMAND", "WORK_DIR", "STDIN", "STDOUT", "STDERR"];
/// Those of the fields that need the planner's estimates.
pub(super) const ESTIMATED: [&str; 3] = ["START_TIME", "END_TIME", "SCHEDNODES"];

#[rustfmt::skip]
pub(super) static FIELDS: &[F] = &[
    F::new('a', "account", "ACCOUNT", |r| Cell::or(r.view.job.project.as_deref(), NULL)),
    F::new('b', "tres-per-node gres", "TRES_PER_NODE", |r| Cell::or(r.gres(Per::Node), "N/A")),
    F::new('c', "mincpus", "MIN_CPUS", |r| r.cpus_per_task().into()),
    F::new('d', "mintmpdisk", "MIN_TMP_DISK", |_| "0".into()),
    F::new('e', "endtime", "END_TIME", |r| Cell::moment(r.end(), "N/A")),
    F::new('f', "feature", "FEATURES", |r| Cell::or(r.label("features"), NULL)),
    F::new('g', "groupname", "GROUP", |r| r.group_name().into()),
    F::new('h', "oversubscribe shared", "OVER_SUBSCRIBE", |r| if r.group().is_some_and(|group| group.exclusive) { "NO" } else { "OK" }.into()),
    F::new('i', "jobarrayid stepid", "JOBID", |r| Cell::ranked(r.view.id().0, r.id())),
    F::new('j', "name stepname", "NAME", |r| r.view.job.name.as_str().into()),
    F::new('k', "comment", "COMMENT", |r| Cell::or(r.label("comment"), NULL)),
    F::new('l', "timelimit", "TIME_LIMIT", |r| Cell::span(r.view.walltime())),
    F::new('m', "minmemory", "MIN_MEMORY", |r| Cell::ranked(r.least_memory().0, memory::text(r.least_memory().0))),
    F::new('n', "reqnodes", "REQ_NODES", |r| hostlist::compress(&r.view.job.resources.required_nodes).into()),
    F::new('o', "command", "COMMAND", |r| Cell::or(r.command(), NULL)),
    F::new('p', "priority", "PRIORITY", |r| Cell::ranked(r.priority(), format!("{:.14}", f64::from(r.priority()) / f64::from(u32::MAX)))),
    F::new('q', "qos", "QOS", |r| Cell::or(r.label("qos"), "normal")),
    F::new('r', "reason", "REASON", |r| r.reason().into()),
    F::new('s', "", "", |_| "".into()),
    F::new('t', "statecompact", "ST", |r| Cell::ranked(r.state().rank(), r.state().short)),
    F::new('u', "username", "USER", |r| (*r.view.job.user).into()),
    F::new('v', "reservation", "RESERVATION", |r| Cell::or(r.view.job.reservation.as_deref(), NULL)),
    F::new('w', "wckey", "WCKEY", |r| Cell::or(r.label("wckey"), NULL)),
    F::new('x', "excnodes", "EXC_NODES", |r| hostlist::compress(&r.view.job.resources.excluded_nodes).into()),
    F::new('y', "nice", "NICE", |r| r.view.job.nice.into()),
    F::new('z', "sct", "S:C:T", |_| "*:*:*".into()),
    F::new('A', "jobid", "JOBID", |r| r.raw_id().into()),
    F::new('B', "batchhost", "EXEC_HOST", |r| Cell::or(r.view.status.nodes.first().filter(|_| r.has_started()), "n/a")),
    F::new('C', "numcpus maxcpus", "CPUS", |r| r.view.cores().into()),
    F::new('D', "numnodes maxnodes", "NODES", |r| r.node_count().into()),
    F::new('E', "dependency", "DEPENDENCY", |r| Cell::or(r.dependency(), NULL)),
    F::new('F', "arrayjobid", "ARRAY_JOB_ID", |r| r.view.job.id.0.into()),
    F::new('G', "groupid", "GROUP", |r| r.view.job.owner.gid.into()),
    F::new('H', "sockets", "SOCKETS_PER_NODE", |_| "*".into()),
    F::new('I', "cores", "CORES_PER_SOCKET", |_| "*".into()),
    F::new('J', "threads", "THREADS_PER_CORE", |_| "*".into()),
    F::new('K', "arraytaskid", "ARRAY_TASK_ID", |r| Cell::ranked(r.view.selector().index.unwrap_or(0), r.indices().unwrap_or("N/A".into()))),
    F::new('L', "timeleft", "TIME_LEFT", |r| Cell::span(if r.view.walltime() < UNLIMITED { r.time_left() } else { UNLIMITED })),
    F::new('M', "timeused", "TIME", |r| Cell::span(r.view.status.elapsed)),
    F::new('N', "nodelist nodes", "NODELIST", |r| r.nodes().into()),
    F::new('O', "contiguous", "CONTIGUOUS", |_| "0".into()),
    F::new('P', "partition", "PARTITION", |r| (*r.view.job.queue).into()),
    F::new('Q', "prioritylong", "PRIORITY", |r| r.priority().into()),
    F::new('R', "reasonlist", "NODELIST(REASON)", nodes_or_reason),
    F::new('S', "starttime", "START_TIME", |r| Cell::moment(r.start(), "N/A")),
    F::new('T', "state", "STATE", |r| Cell::ranked(r.state().rank(), r.state().long)),
    F::new('U', "userid", "UID", |r| r.view.job.owner.uid.into()),
    F::new('V', "submittime", "SUBMIT_TIME", |r| Cell::moment(Some(r.view.job.submitted_at), "")),
    F::new('W', "licenses", "LICENSES", |_| NULL.into()),
    F::new('X', "corespec", "CORE_SPEC", |_| "N/A".into()),
    F::new('Y', "schednodes", "SCHEDNODES", |r| Cell::or(r.view.status.estimate.as_ref().map(|plan| hostlist::compress(&plan.nodes)), NULL)),
    F::new('Z', "workdir", "WORK_DIR", |r| Cell::or(r.work_dir(), NULL)),
    F::new(' ', "accruetime", "ACCRUE_TIME", |r| Cell::moment(r.eligible(), "N/A")),
    F::new(' ', "allocnodes", "ALLOC_NODES", |r| r.context.site.front_end.as_str().into()),
    F::new(' ', "batchflag", "BATCH_FLAG", |r| u32::from(r.kind() == Kind::Batch).into()),
    F::new(' ', "cluster", "CLUSTER", |r| r.context.site.name.as_str().into()),
    F::new(' ', "cpus-per-task cpuspertask", "CPUS_PER_TASK", |r| r.cpus_per_task().into()),
    F::new(' ', "deadline", "DEADLINE", |_| "N/A".into()),
    F::new(' ', "eligibletime", "ELIGIBLE_TIME", |r| Cell::moment(r.eligible(), "N/A")),
    F::new(' ', "exit_code", "EXIT_CODE", |r| (r.exit().0 * 256 + r.exit().1).into()),
    F::new(' ', "ntpernode", "NTASKS_PER_NODE", |r| match r.group().map(|group| group.shape) {
        Some(Shape::Chunks { spread, .. }) => spread.max_per_node.unwrap_or(0).into(),
        _ => "0".into(),
    }),
    F::new(' ', "numtasks", "TASKS", |r| r.tasks().into()),
    F::new(' ', "pendingtime", "PENDING_TIME", |r| {
        let until = r.start().filter(|_| r.state() != states::PENDING).unwrap_or(r.context.now);
        until.since(r.view.job.submitted_at).as_secs().into()
    }),
    F::new(' ', "requeue", "REQUEUE", |r| u32::from(r.view.job.requeue != Requeue::Never).into()),
    F::new(' ', "restartcnt", "RESTART_COUNT", |r| r.view.status.restarts.into()),
    F::new(' ', "stdin", "STDIN", |r| Cell::or(r.streams().map(|[input, ..]| input), NULL)),
    F::new(' ', "stdout", "STDOUT", |r| Cell::or(r.streams().map(|[_, output, _]| output), NULL)),
    F::new(' ', "stderr", "STDERR", |r| Cell::or(r.streams().map(|[.., errors]| errors), NULL)),
    F::new(' ', "tres-alloc tres", "TRES_ALLOC", |r| r.resources().join(",").into()),
    F::new(' ', "tres-per-job", "TRES_PER_JOB", |_| "N/A".into()),
    F::new(' ', "tres-per-task", "TRES_PER_TASK", |r| Cell::or(r.gres(Per::Chunk), "N/A")),
];

/// Those of `squeue --steps`, in which each running job has the one step that is its own program.
#[rustfmt::skip]
pub(super) static STEP_FIELDS: &[F] = &[
    F::new('i', "stepid", "STEPID", |r| Cell::ranked(r.view.id().0, format!("{}.{}", r.id(), step_name(r.kind())))),
    F::new('j', "stepname name", "NAME", |r| if r.kind() == Kind::Batch { "batch" } else { r.view.job.name.as_str() }.into()),
    F::new('l', "timelimit", "TIME_LIMIT", |r| Cell::span(r.view.walltime())),
    F::new('u', "username", "USER", |r| (*r.view.job.user).into()),
    F::new('M', "timeused", "TIME", |r| Cell::span(r.view.status.elapsed)),
    F::new('N', "nodes nodelist", "NODELIST", |r| r.nodes().into()),
    F::new('P', "partition", "PARTITION", |r| (*r.view.job.queue).into()),
    F::new('S', "starttime", "START_TIME", |r| Cell::moment(r.start(), "N/A")),
    F::new('U', "userid", "UID", |r| r.view.job.owner.uid.into()),
];

/// What follows the dot in the id of a job's own program.
pub(super) fn step_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Batch => "batch",
        Kind::Task | Kind::Steps => "0",
        Kind::Shell => "interactive",
    }
}

fn nodes_or_reason(row: &JobRow) -> Cell<'_> {
    if row.state() == states::PENDING || row.reason() != "None" {
        format!("({})", row.reason()).into()
    } else {
        row.nodes().into()
    }
}
