//! The records of `scontrol show`.

use std::rc::Rc;

use wasq_core::{
    ArraySpec, NodeStatus, Per, Preemption, Queue, Requeue, Reservation, Timestamp, hostlist,
};
use wasq_protocol::JobView;
use wasq_task::printable;

use super::Options;
use crate::slurm::job::BATCH_GRACE;
use crate::slurm::listing::job_row::NULL;
use crate::slurm::listing::node_facts::{self, Standing};
use crate::slurm::values::ids::runs_text;
use crate::slurm::values::memory::{self, MIB};
use crate::slurm::values::time::{long_span, moment_text};
use crate::slurm::{Context, JobRow, Kind, VERSION};

/// Lines after the first are indented, and a blank one ends the record.
fn record(lines: impl IntoIterator<Item = Option<String>>, options: &Options) -> String {
    let lines: Vec<_> = lines.into_iter().flatten().map(|line| printable(&line)).collect();
    if options.one_line { lines.join(" ") + "\n" } else { lines.join("\n   ") + "\n\n" }
}

macro_rules! fields {
    ($($format:tt)*) => { Some(format!($($format)*)) };
}

fn or_null(text: &str) -> &str {
    if text.is_empty() { NULL } else { text }
}

fn when(moment: Option<Timestamp>) -> String {
    moment.map_or("Unknown".into(), moment_text)
}

/// One job, or some tasks of an array.
pub fn job(view: JobView, context: &Rc<Context>, options: &Options) -> String {
    let row = JobRow::new(view, context, true);
    let (view, job, status) = (&row.view, &row.view.job, &row.view.status);
    let array = row.indices().map_or(String::new(), |indices| {
        let throttle = job.array.as_ref().and_then(ArraySpec::throttle);
        let throttle = throttle.map_or(String::new(), |most| format!("ArrayTaskThrottle={most} "));
        format!("ArrayJobId={} ArrayTaskId={indices} {throttle}", job.id)
    });
    let (code, signal) = row.exit();
    let (memory, is_per_cpu) = row.least_memory();
    let memory =
        format!("MinMemory{}={}", if is_per_cpu { "CPU" } else { "Node" }, memory::text(memory));
    let is_batch = row.kind() == Kind::Batch;
    let shares = if row.group().is_some_and(|group| group.exclusive) { "NO" } else { "OK" };
    let granted =
        status.granted.iter().flat_map(|granted| &granted.nodes).filter(|_| options.details);
    let details = granted.map(|has| {
        fields!(
            "  Nodes={} CPU_IDs={} Mem={}",
            has.node,
            runs_text(has.cores.iter()),
            has.memory_bytes / MIB
        )
    });
    let streams = row.streams().filter(|_| is_batch);
    let stream = |name: &str, at: usize| fields!("{name}={}", streams.as_ref()?[at]);
    let before = [
        fields!("JobId={} {array}JobName={}", row.raw_id(), job.name),
        fields!(
            "UserId={}({}) GroupId={}({}) MCS_label=N/A",
            job.user,
            job.owner.uid,
            row.group_name(),
            job.owner.gid
        ),
        fields!(
            "Priority={} Nice={} Account={} QOS={}",
            row.priority(),
            job.nice,
            job.project.as_deref().unwrap_or(NULL),
            row.label("qos").unwrap_or("normal")
        ),
        fields!(
            "JobState={} Reason={} Dependency={}",
            row.state().long,
            row.reason(),
            row.dependency().as_deref().unwrap_or(NULL)
        ),
        fields!(
            "Requeue={} Restarts={} BatchFlag={} Reboot=0 ExitCode={code}:{signal}",
            u8::from(job.requeue != Requeue::Never),
            status.restarts,
            u8::from(is_batch)
        ),
        fields!(
            "RunTime={} TimeLimit={} TimeMin=N/A",
            long_span(status.elapsed),
            long_span(view.walltime())
        ),
        fields!(
            "SubmitTime={} EligibleTime={}",
            moment_text(job.submitted_at),
            when(row.eligible())
        ),
        fields!("AccrueTime={}", when(row.eligible())),
        fields!("StartTime={} EndTime={} Deadline=N/A", when(row.start()), when(row.end())),
        fields!(
            "SuspendTime=None SecsPreSuspend=0 LastSchedEval={} Scheduler=Main",
            moment_text(status.started_at.unwrap_or(context.now))
        ),
        fields!("Partition={} AllocNode:Sid={}:0", job.queue, context.site.front_end),
        fields!(
            "ReqNodeList={} ExcNodeList={}",
            or_null(&hostlist::compress(&job.resources.required_nodes)),
            or_null(&hostlist::compress(&job.resources.excluded_nodes))
        ),
        fields!("NodeList={}", row.nodes()),
        status
            .nodes
            .first()
            .filter(|_| row.has_started())
            .map(|first| format!("BatchHost={first}")),
        fields!(
            "NumNodes={} NumCPUs={} NumTasks={} CPUs/Task={} ReqB:S:C:T=0:0:*:*",
            row.node_count(),
            view.cores(),
            row.tasks(),
            row.cpus_per_task()
        ),
        fields!("TRES={}", row.resources().join(",")),
        fields!("Socks/Node=* NtasksPerN:B:S:C=0:0:*:* CoreSpec=*"),
    ];
    let after = [
        fields!("MinCPUsNode={} {memory} MinTmpDiskNode=0", row.cpus_per_task()),
        fields!("Features={} DelayBoot=00:00:00", row.label("features").unwrap_or(NULL)),
        job.reservation.as_ref().map(|name| format!("Reservation={name}")),
        fields!("OverSubscribe={shares} Contiguous=0 Licenses=(null) Network=(null)"),
        fields!("Command={}", row.command().as_deref().unwrap_or(NULL)),
        fields!("WorkDir={}", row.work_dir().as_deref().unwrap_or(NULL)),
        row.label("comment").map(|comment| format!("Comment={comment} ")),
        stream("StdErr", 2),
        stream("StdIn", 0),
        stream("StdOut", 1),
        fields!("Power="),
        row.gres(Per::Node).map(|gres| format!("TresPerNode={gres}")),
        row.gres(Per::Chunk).map(|gres| format!("TresPerTask={gres}")),
        Some(String::new()),
    ];
    record(before.into_iter().chain(details).chain(after), options)
}

/// One node.
pub fn node(node: &NodeStatus, options: &Options) -> String {
    let features = node_facts::features(node).unwrap_or(NULL.into());
    let state = match Standing::of(node) {
        Standing::Down => "DOWN".into(),
        _ => Standing::by_use(node).names().1.to_uppercase(),
    };
    let drain = if node.drained.is_some() { "+DRAIN" } else { "" };
    let devices = |count: fn(&wasq_core::DeviceStatus) -> u32| -> String {
        let some = node.devices.iter().filter(|(_, all)| count(all) > 0);
        some.map(|(kind, all)| format!(",gres/{kind}={}", count(all))).collect()
    };
    let (cores, layout) = (node.cores, node.topology);
    let (all, used) = (node.memory_bytes / MIB, node.used_memory_bytes / MIB);
    let allotted = format!(
        "cpu={},mem={}{}",
        node.used_cores,
        memory::text(node.used_memory_bytes),
        devices(|all| all.used)
    );
    let lines = [
        fields!(
            "NodeName={} Arch={} CoresPerSocket={} ",
            node.name,
            std::env::consts::ARCH,
            layout.cores_per_socket
        ),
        fields!("CPUAlloc={} CPUEfctv={cores} CPUTot={cores} CPULoad=N/A", node.used_cores),
        fields!("AvailableFeatures={features}"),
        fields!("ActiveFeatures={features}"),
        fields!("Gres={}", node_facts::gres(node, |all| all.count).as_deref().unwrap_or(NULL)),
        fields!(
            "NodeAddr={0} NodeHostName={0} Version={1}",
            node.name,
            VERSION.rsplit(' ').next().unwrap_or_default()
        ),
        fields!(
            "RealMemory={all} AllocMem={used} FreeMem={} Sockets={} Boards=1",
            all.saturating_sub(used),
            layout.sockets
        ),
        fields!(
            "State={state}{drain} ThreadsPerCore={} TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A",
            layout.threads_per_core
        ),
        fields!("Partitions={} ", node.queues.join(",")),
        fields!(
            "CfgTRES=cpu={cores},mem={},billing={cores}{}",
            memory::text(node.memory_bytes),
            devices(|all| all.count)
        ),
        fields!("AllocTRES={}", if node.used_cores > 0 { &allotted } else { "" }),
        node.drained.as_ref().map(|drain| {
            format!("Reason={} [{}@{}]", drain.reason, drain.by, moment_text(drain.since))
        }),
    ];
    record(lines, options)
}

/// One partition. Its limits on CPUs, which Slurm keeps in a QOS, have a line of their own.
pub fn partition(
    queue: &Queue,
    nodes: &[NodeStatus],
    context: &Context,
    options: &Options,
) -> String {
    let members: Vec<_> = nodes.iter().filter(|node| node_facts::serves(node, queue)).collect();
    let cores: u32 = members.iter().map(|node| node.cores).sum();
    let memory = memory::text(members.iter().map(|node| node.memory_bytes).sum());
    let most = |limit: Option<u32>| limit.map_or("UNLIMITED".into(), |most| most.to_string());
    let (limits, access) = (queue.limits, &queue.access);
    let groups = if access.groups.is_empty() { "ALL".into() } else { access.groups.join(",") };
    let is_default = if queue.name == context.site.policy.default_queue { "YES" } else { "NO" };
    let caps_cores = limits.cores.or(limits.cores_per_user).or(limits.cores_per_job).is_some();
    let lines = [
        fields!("PartitionName={}", queue.name),
        fields!("AllowGroups={groups} AllowAccounts=ALL AllowQos=ALL"),
        fields!("AllowUsers={}", access.users.join(",")).filter(|_| !access.users.is_empty()),
        fields!("AllocNodes=ALL Default={is_default} QoS=N/A"),
        fields!(
            "DefaultTime={} DisableRootJobs=NO ExclusiveUser=NO GraceTime=0 Hidden=NO",
            long_span(queue.defaults.walltime)
        ),
        fields!(
            "MaxNodes={} MaxTime={} MinNodes=0 LLN=NO MaxCPUsPerNode=UNLIMITED",
            most(limits.nodes_per_job),
            limits.walltime.map_or("UNLIMITED".into(), long_span)
        ),
        fields!(
            "MaxCPUs={} MaxCPUsPerUser={} MaxCPUsPerJob={}",
            most(limits.cores),
            most(limits.cores_per_user),
            most(limits.cores_per_job)
        )
        .filter(|_| caps_cores),
        fields!("Nodes={}", or_null(&hostlist::compress(members.iter().map(|node| &node.name)))),
        fields!(
            "PriorityJobFactor={0} PriorityTier={0} RootOnly=NO ReqResv=NO OverSubscribe=NO",
            queue.priority
        ),
        fields!("OverTimeLimit=NONE PreemptMode={}", node_facts::preempt_mode(queue)),
        fields!(
            "State=UP TotalCPUs={cores} TotalNodes={} SelectTypeParameters=NONE",
            members.len()
        ),
        fields!("JobDefaults=(null)"),
        fields!("DefMemPerCPU={} MaxMemPerNode=UNLIMITED", queue.defaults.memory_per_core / MIB),
        fields!("TRES=cpu={cores},mem={memory},node={},billing={cores}", members.len()),
    ];
    record(lines, options)
}

/// One reservation.
pub fn reservation(
    reservation: &Reservation,
    nodes: &[NodeStatus],
    context: &Context,
    options: &Options,
) -> String {
    let members = node_facts::members(&reservation.nodes, nodes);
    let cores: u32 = members.iter().map(|node| node.cores).sum();
    let Reservation { name, access, start, end, .. } = reservation;
    let lines = [
        fields!(
            "ReservationName={name} StartTime={} EndTime={} Duration={}",
            moment_text(*start),
            moment_text(*end),
            long_span(end.since(*start))
        ),
        fields!(
            "Nodes={} NodeCnt={} CoreCnt={cores} Features=(null) PartitionName=(null) Flags=SPEC_NODES",
            hostlist::compress(members.iter().map(|node| &node.name)),
            members.len()
        ),
        fields!("TRES=cpu={cores}"),
        fields!(
            "Users={} Groups={} Accounts=(null) Licenses=(null) State={}",
            or_null(&access.users.join(",")),
            or_null(&access.groups.join(",")),
            node_facts::reservation_state(reservation, context.now)
        ),
    ];
    record(lines, options)
}

/// The settings that have a counterpart in the site file.
pub fn config(context: &Context) -> String {
    let (site, policy) = (&context.site, &context.site.policy);
    let defaults =
        policy.queue(&policy.default_queue).map(|queue| queue.defaults).unwrap_or_default();
    let preempts = policy.queues.iter().any(|queue| queue.preemption != Preemption::Never);
    let weights = &policy.priority;
    let settings = [
        ("ClusterName", site.name.clone()),
        ("DefMemPerCPU", (defaults.memory_per_core / MIB).to_string()),
        ("EnforcePartLimits", "ANY".into()),
        ("JobRequeue", "1".into()),
        ("KillWait", format!("{} sec", BATCH_GRACE.as_secs())),
        ("MaxArraySize", ArraySpec::MAX_TASKS.to_string()),
        ("MinJobAge", format!("{} sec", site.keep_ended.as_secs())),
        ("PreemptType", if preempts { "preempt/partition_prio" } else { "preempt/none" }.into()),
        ("PriorityDecayHalfLife", long_span(weights.half_life)),
        ("PriorityMaxAge", long_span(weights.max_age)),
        ("PriorityType", "priority/multifactor".into()),
        ("PriorityWeightAge", weights.age.to_string()),
        ("PriorityWeightFairShare", weights.fair_share.to_string()),
        ("PriorityWeightJobSize", weights.size.to_string()),
        ("PriorityWeightPartition", weights.queue.to_string()),
        (
            "SchedulerType",
            if policy.backfill.depth > 0 { "sched/backfill" } else { "sched/builtin" }.into(),
        ),
        ("SelectType", "select/cons_tres".into()),
        ("SelectTypeParameters", "CR_CPU_MEMORY".into()),
        ("SlurmctldHost[0]", site.front_end.clone()),
        ("SLURM_VERSION", VERSION.rsplit(' ').next().unwrap_or_default().into()),
    ];
    let lines = settings.map(|(name, value)| format!("{name:<23} = {value}\n"));
    format!("Configuration data as of {}\n{}", moment_text(context.now), lines.concat())
}
