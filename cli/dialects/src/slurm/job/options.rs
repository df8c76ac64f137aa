//! The options that `sbatch`, `srun` and `salloc` share.

use wasq_core::{Dependencies, JobSpec, hostlist};

use super::{Asked, MemoryPer};
use crate::common::Takes::{Nothing, Optional, Value};
use crate::common::{Given, Invalid, Opt};
use crate::slurm::command::{add, set};
use crate::slurm::values::time::{Lean, parse_limit, parse_moment};
use crate::slurm::values::{constraint, dependency, memory, words};

type Row = Opt<Asked>;

#[rustfmt::skip]
pub(super) const JOB: &[Row] = &[
    Row::value(&["-J", "--job-name"], "NAME", "what listings call the job", name),
    Row::value(&["-p", "--partition"], "LIST", "the first of these partitions that takes it", |a, v| {
        a.partitions.clear();
        add(&mut a.partitions, &v.lossy())
    }),
    Row::value(&["-t", "--time"], "TIME", "the limit: minutes, M:S, H:M:S or D-H:M:S", |a, v| set(&mut a.time, Some(parse_limit(v.text()?)?))),
    Row::value(&["--time-min"], "TIME", "a shorter limit, if the job then starts sooner", |a, v| set(&mut a.time_min, Some(parse_limit(v.text()?)?))),
    Row::value(&["-b", "--begin"], "WHEN", "no earlier than 16:00, now+1hour or a date", |a, v| {
        set(&mut a.begin, Some(parse_moment(v.text()?, a.now, Lean::Future)?))
    }),
    Row::value(&["-d", "--dependency"], "LIST", "wait for jobs, as in afterok:12:13", |a, v| set::<Dependencies>(&mut a.dependencies, dependency::parse(v.text()?)?)),
    Row::value(&["-A", "--account"], "NAME", "the project that is charged", |a, v| set(&mut a.account, Some(v.lossy()).filter(|name| !name.is_empty()))),
    Row::value(&["-q", "--qos"], "NAME", "a job type for the site's rules", |a, v| label(a, "qos", v)),
    Row::value(&["--comment"], "TEXT", "shown in listings", |a, v| label(a, "comment", v)),
    Row::value(&["--wckey"], "TEXT", "shown in listings", |a, v| label(a, "wckey", v)),
    Row::value(&["--reservation"], "NAME", "run in this reservation", |a, v| set(&mut a.reservation, Some(v.lossy()).filter(|name| !name.is_empty()))),
    Row::flag(&["-H", "--hold"], "wait to be released", |a, _| set(&mut a.hold, true)),
    Row::new(&["--nice"], Optional("N"), "lower the priority by N, or by 100", |a, v| set(&mut a.nice, v.value.map_or(Ok(100), |_| v.parse())?)),
    Row::value(&["-D", "--chdir"], "FOLDER", "where the job starts", |a, v| set(&mut a.switches.work_dir, Some(v.os().into()))),
    Row::value(&["--workdir"], "FOLDER", "", |a, v| set(&mut a.switches.work_dir, Some(v.os().into()))),
    Row::value(&["--signal"], "[B:]SIG[@SECONDS]", "signal the steps, or the script, before the limit", |a, v| set(&mut a.warning, Some(words::warning(v.text()?)?))),
    Row::value(&["--mail-type"], "LIST", "mail at BEGIN, END, FAIL, REQUEUE or ALL", |a, v| set(&mut a.mail_on, words::mail_events(v)?)),
    Row::value(&["--mail-user"], "ADDRESS", "where mail goes", |a, v| {
        a.mail_to.clear();
        add(&mut a.mail_to, &v.lossy())
    }),
];

#[rustfmt::skip]
pub(super) const STREAMS: &[Row] = &[
    Row::value(&["-o", "--output"], "FILE", "takes stdout; %j is the id, %x the name, %A_%a the array task", |a, v| path(&mut a.output, v)),
    Row::value(&["-e", "--error"], "FILE", "takes stderr, which otherwise goes with stdout", |a, v| path(&mut a.errors, v)),
    Row::value(&["-i", "--input"], "FILE", "what stdin reads", |a, v| path(&mut a.input, v)),
    Row::value(&["--open-mode"], "append|truncate", "whether those files are emptied first", |a, v| match v.text()?.chars().next() {
        Some(first @ ('a' | 'A' | 't' | 'T')) => set(&mut a.switches.append, Some(first.eq_ignore_ascii_case(&'a'))),
        _ => Err("expected append or truncate".into()),
    }),
    Row::value(&["--export"], "ALL|NONE|LIST", "which variables are passed on, as in ALL,N=4", |a, v| set(&mut a.export, Some(words::export(v.os())?))),
    Row::flag(&["--test-only"], "say when it would start, and queue nothing", |a, _| set(&mut a.switches.test_only, true)),
];

#[rustfmt::skip]
pub(super) const RESOURCES: &[Row] = &[
    Row::value(&["-n", "--ntasks"], "N", "how many tasks", |a, v| set(&mut a.tasks, Some(v.count()?))),
    Row::value(&["--tasks"], "N", "", |a, v| set(&mut a.tasks, Some(v.count()?))),
    Row::value(&["-N", "--nodes"], "N[-MOST]", "over how many nodes", |a, v| set(&mut a.nodes, Some(words::node_counts(v.text()?)?))),
    Row::value(&["--ntasks-per-node", "--tasks-per-node"], "N", "the tasks on each", |a, v| set(&mut a.tasks_per_node, Some(v.count()?))),
    Row::value(&["-c", "--cpus-per-task"], "N", "the CPUs of each task", |a, v| set(&mut a.cpus_per_task, Some(v.count()?))),
    Row::value(&["--mem"], "SIZE", "memory on each node, in MiB or with K, M, G or T; 0 is all", |a, v| memory(a, MemoryPer::Node, v)),
    Row::value(&["--mem-per-cpu"], "SIZE", "memory for each CPU", |a, v| memory(a, MemoryPer::Cpu, v)),
    Row::value(&["--mem-per-gpu"], "SIZE", "memory for each GPU", |a, v| memory(a, MemoryPer::Gpu, v)),
    Row::value(&["--gres"], "LIST", "devices on each node, as in gpu:2 or gpu:a100:1", |a, v| set(&mut a.gres, words::gres(v.text()?)?)),
    Row::value(&["-G", "--gpus"], "[MODEL:]N", "GPUs in all", |a, v| set(&mut a.gpus, words::devices("gpu", v.text()?)?)),
    Row::value(&["--gpus-per-node"], "[MODEL:]N", "GPUs on each node", |a, v| set(&mut a.gpus_per_node, words::devices("gpu", v.text()?)?)),
    Row::value(&["--gpus-per-task"], "[MODEL:]N", "GPUs for each task", |a, v| set(&mut a.gpus_per_task, words::devices("gpu", v.text()?)?)),
    Row::value(&["--cpus-per-gpu"], "N", "CPUs for each GPU", |a, v| set(&mut a.cpus_per_gpu, Some(v.count()?))),
    Row::value(&["--ntasks-per-gpu"], "N", "tasks for each GPU", |a, v| set(&mut a.tasks_per_gpu, Some(v.count()?))),
    Row::value(&["-C", "--constraint"], "FEATURES", "what the nodes must have, as in intel&(a|b)", |a, v| {
        let text = v.text()?;
        a.features = if text.is_empty() { Vec::new() } else { constraint::parse(text)? };
        label(a, "features", v)
    }),
    Row::value(&["-w", "--nodelist"], "NODES", "nodes that the job must have, as in n[01-04]", |a, v| set(&mut a.required_nodes, hosts(v)?)),
    Row::value(&["-x", "--exclude"], "NODES", "nodes that it must not have", |a, v| set(&mut a.excluded_nodes, hosts(v)?)),
    Row::new(&["--exclusive"], Optional("user"), "take whole nodes", |a, _| set(&mut a.exclusive, true)),
    Row::flag(&["-O", "--overcommit"], "let the tasks on a node share one task's CPUs", |a, _| set(&mut a.overcommit, true)),
    Row::value(&["-m", "--distribution"], "block|cyclic", "how tasks are numbered over nodes", |a, v| set(&mut a.plane, words::distribution(v)?)),
    Row::value(&["--hint"], "[no]multithread", "whether a CPU is a thread or a whole core", |a, v| match v.text()? {
        "nomultithread" | "compute_bound" | "memory_bound" => set(&mut a.whole_cores, true),
        "multithread" => set(&mut a.whole_cores, false),
        _ => Err("expected multithread, nomultithread, compute_bound or memory_bound".into()),
    }),
    Row::value(&["--threads-per-core"], "N", "only nodes with this many; with 1, a CPU is a whole core", |a, v| {
        a.least_threads_per_core = Some(v.count()?).filter(|&threads| threads > 1);
        set(&mut a.whole_cores, a.least_threads_per_core.is_none())
    }),
    Row::value(&["--ntasks-per-core"], "N", "with 1, a CPU is a whole core", |a, v| set(&mut a.whole_cores, v.count()? == 1)),
    Row::value(&["--sockets-per-node"], "N", "only nodes with this many sockets", |a, v| set(&mut a.least_sockets, Some(v.count()?))),
    Row::value(&["--cores-per-socket"], "N", "only nodes with this many cores in each", |a, v| set(&mut a.least_cores_per_socket, Some(v.count()?))),
    // Nodes are ready when a job starts, so both values hold.
    Row::value(&["--wait-all-nodes"], "0|1", "", |_, v| words::truth(v.text()?).map(drop)),
];

const NO_BINDING: &str = "tasks share the job's cores, memory and devices on each node";
const NO_TOPOLOGY: &str = "wasq keeps a job on as few nodes as it can, and knows no network";
const NO_TUNING: &str = "wasq does not tune or restart nodes";

#[rustfmt::skip]
pub(super) const UNPROVIDED: &[Row] = &[
    Row::ignored(&["-s", "--oversubscribe", "--share"], Nothing, "nodes are shared anyway, and cores never"),
    Row::ignored(&["--ntasks-per-socket"], Value("N"), NO_BINDING),
    Row::ignored(&["--mem-bind", "--mem_bind"], Value("HOW"), NO_BINDING),
    Row::ignored(&["--gpu-bind"], Value("HOW"), NO_BINDING),
    Row::ignored(&["--gres-flags"], Value("FLAGS"), NO_BINDING),
    Row::ignored(&["-B", "--extra-node-info"], Value("S:C:T"), "use --sockets-per-node and --cores-per-socket"),
    Row::ignored(&["--mincpus"], Value("N"), "use --ntasks-per-node and --cpus-per-task"),
    Row::ignored(&["--switches"], Value("N"), NO_TOPOLOGY),
    Row::ignored(&["--network"], Value("KIND"), NO_TOPOLOGY),
    Row::ignored(&["--contiguous"], Nothing, NO_TOPOLOGY),
    Row::ignored(&["--spread-job"], Nothing, NO_TOPOLOGY),
    Row::ignored(&["--use-min-nodes"], Nothing, NO_TOPOLOGY),
    Row::ignored(&["--prefer"], Value("FEATURES"), "use --constraint for features that the job needs"),
    Row::ignored(&["--tmp"], Value("SIZE"), "wasq does not count the nodes' disks"),
    Row::ignored(&["--deadline"], Value("WHEN"), "a job waits until it starts or is cancelled"),
    Row::ignored(&["--priority"], Value("N"), "the site's policy sets it, and --nice lowers it"),
    Row::ignored(&["-k", "--no-kill"], Optional("off"), "a job ends when one of its nodes is lost"),
    Row::ignored(&["--propagate"], Optional("LIMITS"), "a job has its sandbox's limits, not your shell's"),
    Row::ignored(&["--get-user-env"], Optional("HOW"), "start the script with #!/bin/bash -l instead"),
    Row::ignored(&["--profile"], Value("WHAT"), "wasq records only time and peak memory"),
    Row::ignored(&["--acctg-freq"], Value("SECONDS"), "wasq records only time and peak memory"),
    Row::ignored(&["--cpu-freq"], Value("HZ"), NO_TUNING),
    Row::ignored(&["--gpu-freq"], Value("HZ"), NO_TUNING),
    Row::ignored(&["--power"], Value("FLAGS"), NO_TUNING),
    Row::ignored(&["--reboot"], Nothing, NO_TUNING),
    Row::ignored(&["--delay-boot"], Value("MINUTES"), NO_TUNING),
    Row::ignored(&["-S", "--core-spec", "--thread-spec"], Value("N"), NO_TUNING),
    Row::ignored(&["--mcs-label"], Value("LABEL"), "use --exclusive to share nodes with nobody"),
    Row::ignored(&["--cluster-constraint"], Value("FEATURES"), "there is one cluster"),
    Row::refused(&["-L", "--licenses"], Value("LIST"), "the site counts no licenses"),
    Row::refused(&["--gpus-per-socket"], Value("N"), "use --gpus-per-node"),
    Row::refused(&["-F", "--nodefile"], Value("FILE"), "use --nodelist=$(paste -sd, FILE)"),
    Row::refused(&["--uid", "--gid"], Value("ID"), "a job runs as the account that submits it"),
    Row::refused(&["--container"], Value("BUNDLE"), "start the container from the script"),
    Row::refused(&["--bb", "--bbf"], Value("SPEC"), "there are no burst buffers"),
    Row::refused(&["--x11"], Optional("WHERE"), "wasq forwards no display"),
];

fn name(asked: &mut Asked, given: &mut Given<'_>) -> Result<(), Invalid> {
    let name = given.lossy();
    if name.len() > JobSpec::MAX_NAME_BYTES {
        return Err(format!("a name may take at most {} bytes", JobSpec::MAX_NAME_BYTES).into());
    }
    if name.is_empty() {
        given.warn("the job's name is empty, so it gets the usual one");
    }
    set(&mut asked.name, Some(name).filter(|name| !name.is_empty()))
}

fn label(asked: &mut Asked, key: &str, given: &mut Given<'_>) -> Result<(), Invalid> {
    match given.lossy() {
        text if text.is_empty() => asked.labels.remove(key),
        text => asked.labels.insert(key.into(), text),
    };
    Ok(())
}

fn path(place: &mut Option<std::ffi::OsString>, given: &mut Given<'_>) -> Result<(), Invalid> {
    if given.os().is_empty() {
        return Err("the file's name is empty".into());
    }
    set(place, Some(given.os().into()))
}

fn memory(asked: &mut Asked, per: MemoryPer, given: &mut Given<'_>) -> Result<(), Invalid> {
    asked.memory = Some((per, memory::parse(given.text()?)?));
    asked.memory_kinds.push(per);
    Ok(())
}

fn hosts(given: &mut Given<'_>) -> Result<Vec<String>, Invalid> {
    let text = given.mended()?;
    if text.contains('/') {
        return Err("name the nodes themselves, as in --nodelist=$(paste -sd, FILE)".into());
    }
    let mut names = if text.is_empty() { Vec::new() } else { hostlist::expand(&text)? };
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    Ok(names)
}
