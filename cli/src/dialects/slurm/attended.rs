//! `salloc`, and `srun` outside a job: the commands that stay with the job that they submit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use wasq_content::Content;
use wasq_core::{Control, JobId, JobSpec, JobState};
use wasq_dialects::slurm::step::{TaskEnd, report};
use wasq_dialects::slurm::{Asked, Error, Kind, Setting, Tool};
use wasq_program::{Captured, Found, Problem};
use wasq_protocol::{Client, JobView};
use wasq_supervisor::COMMAND_NAMES;
use wasq_supervisor::session::Door;
use wasq_task::{Home, OsText, Program, Verdict};

use super::sbatch::{self, start_folder};
use super::{Call, Stop, step};
use crate::attend::{self, Stage};
use crate::failure::Failure;
use crate::instance::Instance;
use crate::job_folders::work_dir;
use crate::steps::{self, Programs, StepPlan, StepTask};
use crate::submission::{self, now};

/// What a shell shows for a program that SIGTERM ended.
const TERMINATED: u8 = 143;

/// A job that is ready to be submitted.
struct Prepared {
    instance: Instance,
    client: Client,
    spec: JobSpec,
    captured: Captured,
}

pub(super) fn srun(call: &mut Call) -> Result<u8, Stop> {
    let asked = Asked::parse(Tool::Srun, &call.words, &call.env, now(), &mut call.notices)?;
    let inside = Door::inside()?;
    let by_variable = || call.env.get(&"SLURM_JOB_ID".into())?.to_str()?.parse().ok();
    match (inside, asked.switches.job_id) {
        _ if asked.switches.test_only => {}
        (Some(door), id) if id.is_none_or(|id| id == door.terms().identity.id) => {
            return step::run(call, &asked, &door);
        }
        (_, id) => {
            if let Some(id) = id.or_else(by_variable) {
                return step::run(call, &asked, &step::door_of(JobId(id))?);
            }
        }
    }
    let (kind, captured, command) = match one_task(&asked)? {
        Some(captured) => (Kind::Task, captured, asked.command.clone()),
        // The job is this same command, which then finds itself in a job and starts a step.
        None => {
            let words = call.words.iter().map(OsText::from);
            (
                Kind::Steps,
                own_command()?,
                ["srun".into(), "--own-job".into()].into_iter().chain(words).collect(),
            )
        }
    };
    let mut job = prepare(call, &asked, kind, captured, command)?;
    if asked.switches.test_only {
        return sbatch::test_only(call, Tool::Srun, &mut job.client, &job.spec);
    }
    let ended = attend(call, Tool::Srun, &asked, job, asked.switches.pty)?;
    let outcome = ended.status.outcome.as_ref().filter(|_| kind == Kind::Task);
    let end =
        outcome.and_then(|it| it.exit_code.map(TaskEnd::Code).or(it.signal.map(TaskEnd::Signal)));
    for line in report(ended.status.nodes.first().map(String::as_str).zip(end)) {
        say!("srun: error: {line}");
    }
    Ok(exit_code(&ended))
}

pub(super) fn salloc(call: &mut Call) -> Result<u8, Stop> {
    let asked = Asked::parse(Tool::Salloc, &call.words, &call.env, now(), &mut call.notices)?;
    let command = match &asked.command[..] {
        [] if asked.switches.no_shell => ["sleep", "2147483647"].map(OsText::from).to_vec(),
        [] => vec![attend::login_shell()],
        [_, ..] if asked.switches.no_shell => {
            return Err(Error::Unusable("--no-shell takes no command".into()).into());
        }
        typed => typed.to_vec(),
    };
    let captured = find(&command[0], &asked)?;
    let job = prepare(call, &asked, Kind::Shell, captured, command)?;
    if asked.switches.no_shell {
        return leave_running(call, &asked, job);
    }
    let ended = attend(call, Tool::Salloc, &asked, job, true)?;
    let has_exited = |verdict| matches!(verdict, Verdict::Completed | Verdict::Failed);
    match ended.status.outcome.as_ref().map(|outcome| outcome.verdict) {
        _ if asked.general.quiet => {}
        Some(verdict) if has_exited(verdict) => {
            say!("salloc: Relinquishing job allocation {}", ended.job.id)
        }
        _ => say!("salloc: Job allocation {} has been revoked.", ended.job.id),
    }
    Ok(exit_code(&ended))
}

/// The program, if it can be the job's own. That spares a second `srun` and a step.
fn one_task(asked: &Asked) -> Result<Option<Captured>, Stop> {
    if asked.switches.multi_prog {
        return Ok(None);
    }
    let captured = find(&asked.command[0], asked)?;
    if !asked.is_one_plain_task() {
        return Ok(None);
    }
    let plan = StepPlan {
        command: asked.command.clone(),
        tasks: vec![StepTask::default()],
        work_dir: Some(start_folder(asked).into()),
        native_mpi: step::native_mpi(asked),
        ..StepPlan::default()
    };
    let needs_launcher = captured.program == Program::Binary
        && Programs::find(&plan)?.kind == steps::Kind::NativeWorld;
    Ok((!needs_launcher).then_some(captured))
}

/// A program that cannot start is refused before it waits for a node, with the code that Slurm gives.
fn find(name: &OsText, asked: &Asked) -> Result<Captured, Failure> {
    if is_own(name) {
        return own_command();
    }
    let path = steps::locate(name, start_folder(asked));
    let (code, cause) = match wasq_program::find(path.as_os_str()) {
        Ok(Found::Ready(captured)) => return Ok(captured),
        Ok(Found::Source(_)) => return submission::find(path.as_os_str()),
        Err(error) => match error.problem {
            Problem::Missing => (2, "No such file or directory"),
            Problem::NotExecutable | Problem::NotAFile | Problem::UnknownKind => {
                (13, "Permission denied")
            }
            _ => return Err(error.into()),
        },
    };
    Err(Failure::exiting(code, format_args!("slurmstepd: error: execve(): {name}: {cause}")))
}

fn is_own(name: &OsText) -> bool {
    COMMAND_NAMES.into_iter().chain(["wasq"]).any(|own| **name == *own)
}

/// Stands for one of wasq's own commands, which `env` finds first on the job's PATH. This process's
/// path would not do, because inside a job it is one that only that job has.
fn own_command() -> Result<Captured, Failure> {
    submission::find("/usr/bin/env".as_ref())
}

fn prepare(
    call: &mut Call,
    asked: &Asked,
    kind: Kind,
    captured: Captured,
    mut command: Vec<OsText>,
) -> Result<Prepared, Stop> {
    if is_own(&command[0]) {
        command.insert(0, "env".into());
    }
    let env = asked.environment(submission::inherited_env()?, &call.env, &mut call.notices);
    let launch = submission::launch(&captured, command, start_folder(asked), env)?;
    let instance = Instance::locate()?;
    let mut client = instance.connect_or_start()?;
    let setting = Setting { site: &client.site()?, submit_dir: &work_dir()?, kind };
    let mut spec = asked.spec(launch, setting, &mut call.notices)?;
    sbatch::ready_for_strict(call, asked, &mut spec)?;
    Ok(Prepared { instance, client, spec, captured })
}

fn attend(
    call: &mut Call,
    tool: Tool,
    asked: &Asked,
    job: Prepared,
    terminal: bool,
) -> Result<JobView, Stop> {
    call.warn();
    let Prepared { instance, client, spec, captured } = job;
    let content = captured.content.as_ref().map(Content::read).transpose()?;
    let mut teller = Teller::new(call.name, asked, &instance.home);
    let ended = attend::run_on(&instance, client, spec, content.as_deref(), terminal, |stage| {
        teller.tell(&stage)
    });
    teller.check()?;
    ended.map_err(|failure| call.refused(tool, failure))
}

/// `salloc --no-shell`.
fn leave_running(call: &mut Call, asked: &Asked, mut job: Prepared) -> Result<u8, Stop> {
    let accepted = sbatch::submit(call, Tool::Salloc, &mut job.client, &job.spec, &job.captured)?;
    let (id, mut teller) = (accepted.job.id, Teller::new(call.name, asked, &job.instance.home));
    let started = job.instance.persist(&mut job.client, |client| {
        client.wait_for_start(id.into(), |view| teller.tell(&Stage::Waiting(view)))
    })?;
    teller.check()?;
    if started.status.state == JobState::Ended {
        return Err(Error::Unusable(format!("Job allocation {id} has been revoked.")).into());
    }
    teller.tell(&Stage::Started(&started));
    Ok(0)
}

/// Says how the wait for an allocation goes, and ends it for `--immediate`.
struct Teller<'a> {
    command: &'static str,
    asked: &'a Asked,
    home: &'a Home,
    has_waited: bool,
    gave_up: Arc<AtomicBool>,
}

impl<'a> Teller<'a> {
    fn new(command: &'static str, asked: &'a Asked, home: &'a Home) -> Self {
        Self { command, asked, home, has_waited: false, gave_up: Arc::default() }
    }

    fn tell(&mut self, stage: &Stage<'_>) {
        let (name, is_quiet) = (self.command, self.asked.general.quiet);
        let inform = |is_due: bool, text: String| {
            if is_due && !is_quiet {
                say!("{name}: {text}");
            }
        };
        match stage {
            Stage::Accepted(accepted) => sbatch::tell_messages(name, accepted),
            Stage::Waiting(_) if self.has_waited => {}
            Stage::Waiting(view) => {
                let id = view.job.id;
                self.has_waited = true;
                match self.asked.switches.immediate {
                    Some(patience) => self.give_up_after(patience, id),
                    None => {
                        inform(name == "salloc", format!("Pending job allocation {id}"));
                        inform(true, format!("job {id} queued and waiting for resources"));
                    }
                }
            }
            Stage::Started(view) => {
                inform(
                    self.has_waited,
                    format!("job {} has been allocated resources", view.job.id),
                );
                inform(name == "salloc", format!("Granted job allocation {}", view.job.id));
            }
        }
    }

    fn give_up_after(&self, patience: Duration, id: JobId) {
        let (home, gave_up) = (self.home.clone(), Arc::clone(&self.gave_up));
        std::thread::spawn(move || {
            std::thread::sleep(patience);
            let mut client = Client::connect(&home)?;
            if matches!(client.show(id.into())?.status.state, JobState::Pending | JobState::Held) {
                gave_up.store(true, Ordering::Relaxed);
                client.control(id.into(), Control::Cancel)?;
            }
            Ok::<_, wasq_protocol::ClientError>(())
        });
    }

    fn check(&self) -> Result<(), Error> {
        match self.gave_up.load(Ordering::Relaxed) {
            true => Err(Error::Unusable(
                "Unable to allocate resources: Requested nodes are busy".into(),
            )),
            false => Ok(()),
        }
    }
}

fn exit_code(ended: &JobView) -> u8 {
    let Some(outcome) = ended.status.outcome.as_ref().filter(|_| ended.status.started_at.is_some())
    else {
        return 1;
    };
    match (outcome.verdict, outcome.exit_code, outcome.signal) {
        (Verdict::Completed, ..) => 0,
        (_, Some(code @ 1..), _) => u8::try_from(code).unwrap_or(u8::MAX),
        (_, _, Some(signal)) => u8::try_from(128 + signal).unwrap_or(u8::MAX),
        (Verdict::Timeout | Verdict::Cancelled | Verdict::Preempted, ..) => TERMINATED,
        _ => 1,
    }
}
