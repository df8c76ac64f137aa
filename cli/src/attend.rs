//! Jobs that somebody attends: they run on the submitter's streams, or on a terminal of their own.
//!
//! The session talks only to the job's supervisor, so it outlives a restart of the controller, unless
//! the way to the job's node leads through that.

use std::io::Write;
use std::os::fd::AsFd;
use std::time::Duration;

use nix::sys::signal::Signal;
use nix::unistd::{User, geteuid};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use wasq_core::{Control, JobId, JobSpec, JobState};
use wasq_protocol::{Accepted, Client, JobView};
use wasq_supervisor::Signals;
use wasq_supervisor::session::{Door, DoorError, Ended, Io};
use wasq_task::{Environment, OsText, Program, Verdict};

use crate::doors;
use crate::failure::Failure;
use crate::instance::Instance;
use crate::steps::{self, NativeMpi, Session, StepPlan, StepTask, Wiring};

/// How long to wait at the door before asking the controller whether the job is still there. A busy
/// practice site starts a job some time after it lists it as running.
const KNOCK: Duration = Duration::from_millis(250);

/// What the caller may want to print. The terminal is still as the user had it.
pub enum Stage<'a> {
    Accepted(&'a Accepted),
    /// Once, and only if the job does not start at once.
    Waiting(&'a JobView),
    Started(&'a JobView),
}

/// Submits an attended job, stays with it, and returns it once it has ended. With `terminal` it gets
/// one of its own, if stdin is one. An interrupt or a hang-up while it waits cancels it.
pub fn run_on(
    instance: &Instance,
    mut client: Client,
    mut spec: JobSpec,
    program: Option<&[u8]>,
    terminal: bool,
    mut on: impl FnMut(Stage<'_>),
) -> Result<JobView, Failure> {
    let terminal = terminal && steps::is_at_terminal();
    spec.payload.conduct.attended = true;
    if terminal {
        name_terminal(&mut spec.payload.launch.env);
        spec.payload.merely_inherited.retain(|name| **name != *"TERM");
    }
    let mut signals = steps::catch_signals()?;
    let accepted = client.submit(&spec, program)?;
    let id = accepted.job.id;
    on(Stage::Accepted(&accepted));

    let (arrival, was_cancelled) = cancelling_on_signal(instance, id, &mut signals, || {
        await_door(instance, &mut client, id, &mut on)
    })?;
    let mut restarts = u32::MAX;
    let session = arrival.and_then(|arrival| match arrival.filter(|_| !was_cancelled) {
        Some((started, door)) => {
            restarts = started.status.restarts;
            on(Stage::Started(&started));
            attach(&door, terminal, signals)
        }
        None => Ok(false),
    });
    if session.is_err() {
        cancel(instance, id);
    }
    let is_explained = session?;
    let ended = instance.persist(&mut client, |client| {
        client.wait(id.into(), |view| {
            // Nobody would attend another attempt.
            if view.status.restarts > restarts {
                cancel(instance, id);
            }
        })
    })?;
    let outcome = ended.status.outcome.as_ref();
    let is_news = |verdict| !is_explained && verdict != Verdict::Completed;
    if let Some(outcome) = outcome.filter(|it| it.exit_code.is_none() && is_news(it.verdict)) {
        say!("wasq: job {id}: {}: {}", outcome.verdict, outcome.message);
    }
    Ok(ended)
}

/// Runs `command` in a job that is running, and gives its exit code as a shell would.
pub fn enter(
    instance: &Instance,
    task: &JobView,
    node: Option<&str>,
    command: Vec<OsText>,
    mut env: Environment,
    terminal: bool,
) -> Result<u8, Failure> {
    let launch = task.private.as_ref().map(|private| &private.payload.launch);
    if launch.is_some_and(|launch| matches!(launch.program, Program::Wasm(_))) {
        let cause = format!("job {} is a wasm program, beside which nothing can run", task.id());
        return Err(Failure::new(cause, "start the program from a script to have a job to enter"));
    }
    let door = doors::open(instance, task)?;
    if terminal && steps::is_at_terminal() {
        name_terminal(&mut env);
    }
    let plan = StepPlan {
        command,
        tasks: vec![StepTask { node: node.map(str::to_owned), env, ..StepTask::default() }],
        work_dir: launch.map(|launch| launch.work_dir.clone()),
        terminal,
        native_mpi: NativeMpi::Never,
        ..StepPlan::default()
    };
    let end = steps::launch(&door, plan)?;
    if end.tasks == [Ended::JobEnded] {
        say!("wasq: job {} has ended, and this session with it", task.id());
    }
    Ok(end.exit_code())
}

/// The shell that the user has chosen.
pub fn login_shell() -> OsText {
    let listed = || User::from_uid(geteuid()).ok().flatten().map(|user| user.shell);
    let named = std::env::var_os("SHELL").map(std::path::PathBuf::from);
    let is_usable = |shell: &std::path::PathBuf| shell.is_absolute() && shell.is_file();
    named
        .filter(is_usable)
        .or_else(|| listed().filter(is_usable))
        .map_or("/bin/sh".into(), Into::into)
}

fn name_terminal(env: &mut Environment) {
    if let Some(kind) = std::env::var_os("TERM") {
        env.entry("TERM".into()).or_insert(kind.into());
    }
}

/// Waits until the job has started and can be entered. `None` if it has ended before that.
fn await_door(
    instance: &Instance,
    client: &mut Client,
    id: JobId,
    on: &mut impl FnMut(Stage<'_>),
) -> Result<Option<(JobView, Door)>, Failure> {
    let mut is_first = true;
    loop {
        let started = instance.persist(client, |client| {
            client.wait_for_start(id.into(), |view| {
                if std::mem::take(&mut is_first) {
                    on(Stage::Waiting(view));
                }
            })
        })?;
        if started.status.state == JobState::Ended || started.status.stopping {
            return Ok(None);
        }
        match doors::open_within(instance, &started, KNOCK)? {
            Err(DoorError::Absent { .. } | DoorError::JobEnded | DoorError::Lost { .. }) => {}
            door => return Ok(Some((started, door?))),
        }
    }
}

/// Starts the job's program and stays until it ends. Says whether the user has been told how.
fn attach(door: &Door, terminal: bool, mut signals: Signals) -> Result<bool, Failure> {
    let mut wiring = Wiring::new(door, false)?;
    let io = if terminal {
        Session::terminal()
    } else {
        Io::Streams(wiring.own_streams(door.is_far(None))?)
    };
    let mut session = Session::new(door);
    match steps::impatiently(door, &mut signals, None, None, || door.attend(io))? {
        // The job's outcome says why.
        Err(DoorError::NotStarted { .. } | DoorError::JobEnded) => return Ok(false),
        other => session.add(other?),
    }
    session.watch(&mut wiring, signals)?;
    let notice = session.notice();
    // The job may have been ended at its prompt.
    let break_line = if terminal && !notice.is_empty() { "\n" } else { "" };
    let _ = write!(std::io::stderr(), "{break_line}{notice}");
    Ok(!notice.is_empty())
}

/// False if no controller answers.
fn cancel(instance: &Instance, id: JobId) -> bool {
    // A refusal means that the job has ended.
    let cancel = |mut client: Client| drop(client.control(id.into(), Control::Cancel));
    Client::connect(&instance.home).map(cancel).is_ok()
}

/// Calls `wait`, and cancels the job if a signal to end comes meanwhile. Also says whether one did.
fn cancelling_on_signal<T>(
    instance: &Instance,
    id: JobId,
    signals: &mut Signals,
    wait: impl FnOnce() -> T,
) -> Result<(T, bool), Failure> {
    let (done, waiting) = std::io::pipe()?;
    let listen = move || {
        let mut was_cancelled = false;
        loop {
            let mut watched = [done.as_fd(), signals.as_fd()]
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            if retry_on_intr(|| poll(&mut watched, None)).is_err()
                || watched[1].revents().is_empty()
            {
                return was_cancelled;
            }
            match signals.take() {
                Some(Signal::SIGTSTP) => steps::pause(),
                Some(Signal::SIGWINCH | Signal::SIGUSR1 | Signal::SIGUSR2) | None => {}
                Some(_) if !was_cancelled && cancel(instance, id) => was_cancelled = true,
                // The controller cancels an attended job that is left waiting.
                Some(signal) => std::process::exit(128 + signal as i32),
            }
        }
    };
    std::thread::scope(|scope| {
        let listener = std::thread::Builder::new().spawn_scoped(scope, listen)?;
        let waited = wait();
        drop(waiting);
        Ok((waited, listener.join().unwrap_or(false)))
    })
}
