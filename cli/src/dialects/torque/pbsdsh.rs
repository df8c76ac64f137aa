//! `pbsdsh`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use wasq_dialects::torque::pbsdsh::Pbsdsh;
use wasq_supervisor::session::Door;

use super::Command;
use crate::failure::Failure;
use crate::steps::{self, Input, NativeMpi, StepEnd, StepPlan, StepTask};

pub fn run(command: &mut Command<'_>, words: Vec<OsString>) -> Result<(), Failure> {
    let mut dsh = Pbsdsh::parse(words, &mut command.notices)?;
    let outside = || Failure::new("not executing under PBS", "call it from a job's script");
    let door =
        Door::inside()?.filter(|door| door.terms().placement.is_some()).ok_or_else(outside)?;
    let tasks = dsh.tasks(&door.terms().slots).map_err(Failure::plain)?;
    command.warn();

    // Tasks start where the job did, as in Torque. `./program` still means the one here.
    let mut start = ["PBS_O_INITDIR", "HOME"].into_iter().filter_map(std::env::var_os);
    let work_dir = start.find(|folder| Path::new(folder).is_dir());
    let program = dsh.command[0].as_path();
    if program.as_os_str().as_bytes().contains(&b'/') && program.exists() {
        dsh.command[0] = std::path::absolute(program)?.into();
    }
    let tasks = tasks.into_iter().map(|task| StepTask {
        node: Some(task.node),
        env: task.env,
        input: Input::Empty,
        ..StepTask::default()
    });
    // Copies of a script are a task farm, whatever they go on to run.
    let run_together = tasks.len() > 1 && !dsh.one_at_a_time;
    let plan = StepPlan {
        command: dsh.command,
        tasks: tasks.collect(),
        work_dir: work_dir.map(Into::into),
        one_at_a_time: dsh.one_at_a_time,
        native_mpi: if run_together { NativeMpi::Linked } else { NativeMpi::Never },
        ..StepPlan::default()
    };
    let end = steps::launch(&door, plan)?;
    for (task, code) in end.tasks.iter().copied().map(StepEnd::code_of).enumerate() {
        if code != 0 || dsh.verbose {
            say!("pbsdsh: task {task} exit status {code}");
        }
    }
    command.code = end.exit_code();
    Ok(())
}
