//! The options that only one or two of `sbatch`, `srun` and `salloc` have.

use std::time::Duration;

use super::Asked;
use crate::common::Takes::{Nothing, Optional, Value};
use crate::common::{Opt, Origin};
use crate::slurm::command::set;
use crate::slurm::values::{ids, words};

type Row = Opt<Asked>;

#[rustfmt::skip]
pub(super) const SBATCH: &[Row] = &[
    Row::value(&["--wrap"], "COMMAND", "run this shell text instead of a script", |a, v| {
        if v.origin != Origin::CommandLine {
            v.warn("--wrap is ignored: it is in a script");
            return Ok(());
        }
        set(&mut a.wrap, Some(v.os().into()))
    }),
    Row::value(&["-a", "--array"], "INDICES", "one task for each, as in 1-100%4 or 0-15:4", |a, v| set(&mut a.array, Some(ids::parse_array(v.text()?)?))),
    Row::flag(&["--parsable"], "print only the id", |a, _| set(&mut a.switches.parsable, true)),
    Row::flag(&["-W", "--wait"], "wait for the job, and exit as it did", |a, _| set(&mut a.switches.wait, true)),
    Row::flag(&["--requeue"], "queue it again if it is pre-empted or its node is lost", |a, _| set(&mut a.no_requeue, false)),
    Row::flag(&["--no-requeue"], "let it end instead", |a, _| set(&mut a.no_requeue, true)),
    Row::value(&["--kill-on-invalid-dep"], "yes|no", "cancel it if a dependency can no longer be met", |a, v| set(&mut a.cancel_if_unmet, words::truth(v.text()?)?)),
    Row::flag(&["--ignore-pbs"], "do not read #PBS lines", |a, _| set(&mut a.ignore_pbs, true)),
    Row::refused(&["--export-file"], Value("FILE"), "use --export"),
    Row::ignored(&["--batch"], Value("FEATURES"), "the script runs on the job's first node"),
];

#[rustfmt::skip]
pub(super) const ATTENDED: &[Row] = &[
    Row::new(&["-I", "--immediate"], Optional("SECONDS"), "give up unless it starts at once", |a, v| {
        let seconds: u32 = v.value.map_or(Ok(1), |_| v.parse())?;
        set(&mut a.switches.immediate, Some(Duration::from_secs(seconds.max(1).into())))
    }),
];

#[rustfmt::skip]
pub(super) const SALLOC: &[Row] = &[
    Row::flag(&["--no-shell"], "leave the allocation running, for srun --jobid", |a, _| set(&mut a.switches.no_shell, true)),
    Row::ignored(&["-K", "--kill-command"], Optional("SIGNAL"), "the command always ends with the job"),
    Row::ignored(&["--bell"], Nothing, "wasq rings no bell"),
    Row::flag(&["--no-bell"], "", |_, _| Ok(())),
];

#[rustfmt::skip]
pub(super) const SRUN: &[Row] = &[
    Row::flag(&["--pty"], "give the first task a terminal", |a, _| set(&mut a.switches.pty, true)),
    Row::flag(&["-l", "--label"], "start each line with its task's number", |a, _| set(&mut a.switches.label, true)),
    Row::new(&["-K", "--kill-on-bad-exit"], Optional("0|1"), "end all tasks when one fails", |a, v| {
        set(&mut a.switches.kill_on_failure, v.value.is_none() || words::truth(v.text()?)?)
    }),
    Row::value(&["--jobid"], "ID", "run in this job", |a, v| set(&mut a.switches.job_id, Some(v.parse()?))),
    Row::flag(&["--multi-prog"], "PROGRAM is a file with lines of task numbers and a command", |a, _| set(&mut a.switches.multi_prog, true)),
    Row::flag(&["--overlap"], "do not wait for cores that other steps use", |a, _| set(&mut a.switches.overlap, true)),
    Row::value(&["-r", "--relative"], "N", "start at the job's node with this number", |a, v| set(&mut a.relative, Some(v.parse()?))),
    Row::value(&["--mpi"], "none|pmix|pmi2", "whether a native program is launched as MPI", |a, v| match v.text()? {
        "none" => set(&mut a.switches.native_mpi, Some(false)),
        // These are named out of habit, for any program, so its content still decides.
        kind if kind.starts_with("pmi") || kind == "openmpi" => set(&mut a.switches.native_mpi, None),
        _ => Err("expected none, pmi2 or pmix".into()),
    }),
    Row::value(&["--cpu-bind", "--cpu_bind"], "HOW", "", |_, v| {
        if !v.text()?.split(',').all(|how| ["q", "quiet", "no", "none"].contains(&how)) {
            v.warn("--cpu-bind is ignored: tasks share the job's cores on each node");
        }
        Ok(())
    }),
    // These ask for what always holds: output is passed on at once, and a step takes only its own cores.
    Row::flag(&["-u", "--unbuffered"], "", |_, _| Ok(())),
    Row::flag(&["--exact"], "", |_, _| Ok(())),
    Row::flag(&["-X", "--disable-status"], "", |_, _| Ok(())),
    Row::flag(&["--quit-on-interrupt"], "", |_, _| Ok(())),
    Row::flag(&["--own-job"], "", |a, _| set(&mut a.switches.own_job, true)),
    Row::ignored(&["--whole"], Nothing, "a step may run on all of the job's cores anyway"),
    Row::ignored(&["-E", "--preserve-env"], Nothing, "a step's variables always describe the step"),
    Row::ignored(&["-W", "--wait"], Value("SECONDS"), "srun waits for every task; see --kill-on-bad-exit"),
    Row::ignored(&["--accel-bind"], Value("HOW"), "tasks share the job's devices on each node"),
    Row::ignored(&["--bcast"], Optional("PATH"), "the nodes share their files"),
    Row::ignored(&["--resv-ports"], Optional("N"), "wasq hands out no ports"),
    Row::ignored(&["--slurmd-debug"], Value("LEVEL"), "`wasq why` and wasq.log say what happened"),
    Row::refused(&["--prolog", "--epilog"], Value("PROGRAM"), "run it before or after srun"),
    Row::refused(&["--task-prolog", "--task-epilog"], Value("PROGRAM"), "call it from a script that srun starts"),
    Row::refused(&["--het-group", "--pack-group"], Value("N"), "there are no heterogeneous jobs"),
];
