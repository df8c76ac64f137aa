//! `srun` in a job that is running.

use std::path::{Path, PathBuf};

use wasq_core::{JobId, JobState};
use wasq_dialects::slurm::step::{self, Allocation, TaskEnd};
use wasq_dialects::slurm::{Asked, Error, moment_text, scontrol};
use wasq_protocol::{ClientError, JobView, Refusal};
use wasq_supervisor::session::{Door, Ended};
use wasq_task::{Dialect, OsText, Profile};

use super::ledger::Share;
use super::sbatch::start_folder;
use super::{Call, Stop};
use crate::instance::Instance;
use crate::links::Resolved;
use crate::steps::{self, Cut, Input, Labels, NativeMpi, StepEnd, StepPlan, StepTask};
use crate::submission::{self, now, umask};
use crate::{doors, unexpanded};

/// The way into a job from outside it.
pub(super) fn door_of(id: JobId) -> Result<Door, Stop> {
    let instance = Instance::locate()?;
    let unusable = |cause: &str| {
        Error::Unusable(format!("Unable to confirm allocation for job {id}: {cause}"))
    };
    let refused = |refusal: &Refusal| unusable(&scontrol::refusal_text(refusal)).into();
    match instance.connect()?.show(id.into()) {
        Err(ClientError::Refused(refusal)) => Err(refused(&refusal)),
        Err(error) => Err(error.into()),
        Ok(JobView { private: None, .. }) => Err(refused(&Refusal::NotOwner { id })),
        Ok(view) if view.status.state == JobState::Running => Ok(doors::open(&instance, &view)?),
        Ok(view) => Err(unusable(&format!("it is {}", view.status.state)).into()),
    }
}

pub(super) fn native_mpi(asked: &Asked) -> NativeMpi {
    match asked.switches.native_mpi {
        Some(false) => NativeMpi::Never,
        _ => NativeMpi::Detect,
    }
}

pub(super) fn run(call: &mut Call, asked: &Asked, door: &Door) -> Result<u8, Stop> {
    let (terms, switches) = (door.terms(), &asked.switches);
    let allocation = Allocation::new(
        terms.placement.as_ref(),
        terms.identity,
        &terms.slots,
        terms.ranks.cores_each,
    );
    if switches.own_job {
        // The `srun` that submitted the job has given them.
        call.notices.take();
    } else {
        asked.warn_in_job(&allocation, &mut call.notices)?;
    }
    let is_strict = terms.profile == Profile::Strict;
    let mut own = if door.is_inside() {
        call.env.clone()
    } else if is_strict {
        asked.environment(submission::inherited_by(Profile::Strict), &call.env, &mut call.notices)
    } else {
        asked.environment(submission::inherited_env()?, &call.env, &mut call.notices)
    };
    if terms.dialect != Dialect::Slurm {
        allocation.complete(&mut own);
    }
    let needs = asked.needs(&allocation, &own, &mut call.notices)?;
    call.warn();
    // A step that another one starts would wait for its parent's cores for ever.
    let is_nested = own.contains_key(&"SLURM_STEP_ID".into());
    let takes_cores =
        door.is_inside() && !is_nested && !switches.overlap && !needs.is_overcommitted();
    let (layout, _share) = Share::take(&needs, &allocation, takes_cores, asked)?;

    let number = door.next_step()?;
    let mut env = asked.step_environment(&own, &layout, &mut call.notices);
    env.extend(layout.variables(&allocation, number, umask()));
    let folder = if switches.own_job { Path::new(".") } else { start_folder(asked) };
    let unusable =
        |error| Error::Unusable(format!("couldn't chdir to `{}': {error}", OsText::from(folder)));
    let work_dir = match Resolved::of(folder).map_err(unusable)? {
        resolved if is_strict && !door.is_inside() => resolved.for_strict()?,
        resolved => resolved.path,
    };
    work_dir.metadata().map_err(unusable)?;
    asked.typed_outputs().try_for_each(|file| unexpanded::refuse(&work_dir.join(file)))?;
    let mut commands = match switches.multi_prog {
        true => programs(call, asked, &work_dir, layout.tasks())?,
        false => Vec::new(),
    }
    .into_iter();
    let tasks = asked.tasks(&layout, &allocation, number, &mut call.notices).into_iter();
    let mut tasks: Vec<_> = tasks.map(|task| planned(task, commands.next(), &work_dir)).collect();
    if switches.pty {
        // Only the first task has the terminal, and the others would write over it.
        for task in tasks.iter_mut().skip(1) {
            let nowhere = || Some(PathBuf::from("/dev/null"));
            (task.input, task.output, task.errors) = (
                Input::Empty,
                task.output.take().or_else(nowhere),
                task.errors.take().or_else(nowhere),
            );
        }
    }
    let nodes: Vec<String> = tasks.iter().filter_map(|task| task.node.clone()).collect();
    let plan = StepPlan {
        command: asked.command.clone(),
        tasks,
        env: Some(env),
        work_dir: Some(work_dir.into()),
        terminal: switches.pty,
        kill_on_failure: switches.kill_on_failure,
        walltime: asked.step_limit(),
        label: if switches.label { Labels::Numbers } else { Labels::None },
        // A job that was queued again keeps what its first attempt wrote.
        append: switches.append.unwrap_or(terms.identity.restarts > 0),
        cores_each: layout.cores_each,
        native_mpi: native_mpi(asked),
        ..StepPlan::default()
    };
    call.warn();
    let end = steps::launch(door, plan)?;
    tell_end(&end, &nodes, &format!("{}.{number}", terms.identity.id));
    Ok(end.exit_code())
}

fn programs(
    call: &mut Call,
    asked: &Asked,
    work_dir: &Path,
    tasks: u32,
) -> Result<Vec<Vec<OsText>>, Error> {
    let name = &asked.command[0];
    let unreadable =
        |error| Error::Unusable(format!("Unable to open configuration file {name}: {error}"));
    let file = submission::read_script(Some(&work_dir.join(&**name))).map_err(unreadable)?;
    let mut commands = step::programs(&file, tasks, &mut call.notices)?;
    commands.iter_mut().for_each(|command| command.extend_from_slice(&asked.command[1..]));
    Ok(commands)
}

fn planned(task: step::Task, command: Option<Vec<OsText>>, work_dir: &Path) -> StepTask {
    let input = match task.input {
        step::Input::Shared => Input::Shared,
        step::Input::Empty => Input::Empty,
        step::Input::File(path) => Input::File(work_dir.join(path)),
    };
    let [output, errors] =
        [task.output, task.errors].map(|path| path.map(|path| work_dir.join(path)));
    StepTask { node: Some(task.node), env: task.env, command, input, output, errors }
}

fn tell_end(end: &StepEnd, nodes: &[String], step: &str) {
    let cause = match end.cut {
        Some(Cut::Walltime) => Some(" DUE TO TIME LIMIT"),
        Some(Cut::Failure { .. }) => Some(""),
        _ => None,
    };
    if let Some((cause, node)) = cause.zip(nodes.first()) {
        say!(
            "slurmstepd-{node}: error: *** STEP {step} ON {node} CANCELLED AT {}{cause} ***",
            moment_text(now())
        );
    }
    let ends = end.tasks.iter().map(|ended| match *ended {
        Ended::Code(code) => TaskEnd::Code(code),
        Ended::Signal(signal) => TaskEnd::Signal(signal),
        Ended::JobEnded => TaskEnd::Signal(nix::sys::signal::SIGKILL as i32),
    });
    for line in step::report(nodes.iter().map(String::as_str).zip(ends)) {
        say!("srun: error: {line}");
    }
}
