//! `oarsh`: a command or a shell on a node of a job, from inside it or from outside.

use std::ffi::OsString;

use wasq_core::{JobId, JobState};
use wasq_dialects::oar::shell::{FAILED, Shell, session_environment};
use wasq_dialects::oar::stat::state_name;
use wasq_protocol::{Client, JobView, Query};
use wasq_supervisor::session::Door;
use wasq_task::{Environment, OsText, Profile, printable};

use super::{Warnings, program, tasks};
use crate::failure::{Exit, Failure};
use crate::instance::Instance;
use crate::steps::{self, Input, StepPlan, StepTask};

const NO_JOB_NAMED: u8 = 6;
const NO_SUCH_JOB: u8 = 5;

pub fn run(words: Vec<OsString>, warnings: &mut Warnings) -> Exit {
    let shell = warnings.parse(Shell::parse, words)?;
    warnings.print();
    let (door, env) = door()?;
    let terms = door.terms();
    let refused = |cause: String| Failure::exiting(FAILED, format!("oarsh: {}", printable(&cause)));
    let placement = terms.placement.as_ref().ok_or_else(no_job_named)?;
    if let Some(user) = shell.user.filter(|user| *user != placement.user) {
        return Err(refused(format!("the job is {}'s, not {user:.100}'s", placement.user)));
    }
    let mut nodes: Vec<_> = placement.allotments.iter().map(|it| it.node.as_str()).collect();
    if !nodes.contains(&shell.node.as_str()) {
        nodes.dedup();
        let (node, id, nodes) =
            (&shell.node, terms.identity.id, wasq_core::hostlist::compress(nodes));
        return Err(refused(format!("{node:.100} is not a node of job {id}, which has {nodes}")));
    }
    // As after a login, the session starts at home.
    let home = program::home().filter(|home| home.is_dir() && terms.profile == Profile::Account);
    let input = if shell.without_input { Input::Empty } else { Input::Shared };
    let terminal = shell.terminal.unwrap_or(shell.command.is_none());
    let added = if terminal { terminal_kind() } else { Environment::new() };
    let plan = StepPlan {
        terminal,
        command: match shell.command {
            Some(text) => vec![program::shell().into(), "-c".into(), text.into()],
            None => vec![crate::attend::login_shell()],
        },
        tasks: vec![StepTask { node: Some(shell.node), env: added, input, ..StepTask::default() }],
        work_dir: home.map(OsText::from),
        env,
        ..StepPlan::default()
    };
    Ok(steps::launch(&door, plan)?.exit_code())
}

/// The door of the job that `OAR_JOB_ID` names, or else of the one that this process is in. From
/// inside, also the session's variables; from outside it gets the job's.
fn door() -> Result<(Door, Option<Environment>), Failure> {
    let named = std::env::var("OAR_JOB_ID").ok().and_then(|id| id.trim().parse().ok());
    let is_meant = |door: &Door| named.is_none_or(|id| id == door.terms().identity.id);
    if let Some(door) = Door::inside()?.filter(is_meant) {
        let own = std::env::vars_os().map(|(name, value)| (name.into(), value.into())).collect();
        return Ok((door, Some(session_environment(&own))));
    }
    let id = named.ok_or_else(no_job_named)?;
    let instance = Instance::locate()?;
    let task = running_task(&mut instance.connect()?, JobId(id))?
        .map_err(|cause| Failure::exiting(NO_SUCH_JOB, format!("oarsh: {cause}")))?;
    Ok((crate::doors::open(&instance, &task)?, None))
}

/// The caller's running task with this id, or a sentence on why there is none.
pub fn running_task(client: &mut Client, id: JobId) -> Result<Result<JobView, String>, Failure> {
    let Some(task) = tasks::find(client, id, &Query { private: true, ..tasks::ever() })? else {
        return Ok(Err(format!("the job {id} is not running. There is no such job.")));
    };
    Ok(if task.status.state != JobState::Running {
        Err(format!("the job {id} is not running. Its current state is {}.", state_name(&task)))
    } else if *task.job.user != client.site()?.user {
        let owner = &task.job.user;
        Err(format!("you are not the right user for the job {id}. This job is owned by {owner}."))
    } else {
        Ok(task)
    })
}

/// `TERM`, which a session at the caller's terminal needs.
pub fn terminal_kind() -> Environment {
    std::env::var_os("TERM").map(|kind| ("TERM".into(), kind.into())).into_iter().collect()
}

fn no_job_named() -> Failure {
    let text = "oarsh: Cannot connect. Nodes are reached only through a job: outside it, set \
                OAR_JOB_ID to its id.";
    Failure::exiting(NO_JOB_NAMED, text)
}
