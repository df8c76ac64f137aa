//! `qsub`.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use nix::unistd::{User, geteuid};
use wasq_content::Content;
use wasq_core::{Control, JobId, JobSpec, Payload};
use wasq_dialects::common::Notices;
use wasq_dialects::torque::qsub::{Caller, CommandLine, Follower, JobOptions, QsubError, Source};
use wasq_dialects::torque::{Server, ServerError};
use wasq_program::Captured;
use wasq_protocol::{Accepted, Client};
use wasq_task::supervision::Errors;
use wasq_task::{Environment, OsText, Profile};

use super::{Command, FAILED, as_server_error, greet, hosts, print};
use crate::attend::{self, Stage};
use crate::failure::{Failure, exit_code};
use crate::instance::Instance;
use crate::{job_folders, submission};

/// A job runs a copy of its script, as in Torque. One that lay over the original would be gone when
/// that is deleted, which programs do as soon as they have the id.
const SPOOLED: &str = "/dev/wasq/script/job.SC";

/// What stops a submission. The words and the exit code for a server's error depend on the site.
enum Stop {
    Server(ServerError),
    Other(Failure),
}

impl<E: Into<Failure>> From<E> for Stop {
    fn from(error: E) -> Self {
        as_server_error(error.into()).map_or_else(Self::Other, Self::Server)
    }
}

fn stop(error: QsubError) -> Stop {
    match error {
        QsubError::Usage(asked) => Stop::Other(asked.into()),
        QsubError::Unusable(cause) => {
            Stop::Other(Failure::exiting(FAILED, format!("qsub: {cause}")))
        }
        QsubError::Server(error) => Stop::Server(error),
    }
}

pub fn run(command: &mut Command<'_>, words: Vec<OsString>) -> Result<(), Failure> {
    match submit(command, words) {
        Ok(()) => Ok(()),
        Err(Stop::Other(failure)) => Err(failure),
        Err(Stop::Server(error)) => {
            let site = Instance::locate().and_then(|instance| Ok(instance.connect()?.site()?));
            let flavour = site.map(|site| site.pbs).unwrap_or_default();
            Err(Failure::exiting(
                error.code.exit_code(flavour),
                wasq_task::printable(&error.at_submission(flavour)),
            ))
        }
    }
}

fn submit(command: &mut Command<'_>, words: Vec<OsString>) -> Result<(), Stop> {
    let line = CommandLine::parse(words, &mut command.notices).map_err(stop)?;
    let script = match &line.source {
        Source::File(path) => read(Some(path))?,
        Source::Stdin if !line.options.interactive => read(None)?,
        _ => Vec::new(),
    };
    let prefix = std::env::var("PBS_DPREFIX").ok();
    let options = line.over(&script, prefix.as_deref(), &mut command.notices).map_err(stop)?;
    let shell = options.shell.clone().map_or_else(attend::login_shell, OsText::from);
    let (captured, words) = program(&line.source, &script, &options, &shell)?;

    let instance = Instance::locate()?;
    let (mut client, server) = greet(instance.connect_or_start()?)?;
    let caller = Caller {
        server: &server,
        hosts: &hosts(&mut client, options.resources.names_hosts())?,
        folder: &job_folders::work_dir()?,
        home: &home(),
        shell: &attend::login_shell(),
        env: &std::env::vars_os()
            .map(|(name, value)| (name.into(), value.into()))
            .collect::<Environment>(),
        inheritable: &submission::inherited_env()?,
        is_folder: Path::is_dir,
    };
    let job = options.translate(&line.source, &caller, &mut command.notices).map_err(stop)?;
    let strict = Caller { inheritable: &submission::inherited_by(Profile::Strict), ..caller };
    let strict = options.translate(&line.source, &strict, &mut Notices::default()).map_err(stop)?;
    command.warn();

    let mut launch = submission::launch(&captured, words, &job.start_dir, job.env)?;
    launch.umask = options.umask.unwrap_or(launch.umask);
    let payload =
        Payload { conduct: job.conduct, mail_to: options.mail_to.clone(), ..Payload::new(launch) };
    let mut spec = JobSpec { request: job.request, payload };
    submission::ready_for_strict(&mut spec, &job.start_dir, &strict.env)?;
    if let Some((output, errors)) = job.streams {
        spec.payload.output = submission::output(&spec, &output)?;
        if let Errors::To(errors) = errors {
            spec.payload.errors =
                submission::output(&spec, &errors)?.map_or(Errors::Discarded, Errors::To);
        }
    }
    if options.interactive {
        let code = attend(&instance, client, spec, &captured, &server)?;
        // What a shell's last command gave says nothing of the session.
        let ran_a_program = options.runs_operand || matches!(line.source, Source::Program(_));
        command.code = code.map_or(FAILED, |code| if ran_a_program { code } else { 0 });
        return Ok(());
    }

    let followers = options.depend.iter().flat_map(|depend| depend.followers.clone());
    let followers: Vec<Follower> = followers.collect();
    for follower in &followers {
        follower.awaited_by(&client.show(follower.job)?.job).map_err(Stop::Server)?;
    }
    let accepted = submission::submit(&mut client, &spec, &captured)?;
    pass_on_messages(&accepted);
    if !options.quiet {
        print(&format!("{}\n", server.id_of_job(&accepted.job)))?;
    }
    let id = accepted.job.id;
    followers.into_iter().try_for_each(|follower| lead(&mut client, follower, id))?;
    if options.blocks {
        let ended = instance.persist(&mut client, |client| client.wait(id.into(), |_| {}))?;
        command.code = ended.status.outcome.as_ref().map_or(FAILED, exit_code);
    }
    Ok(())
}

fn read(path: Option<&Path>) -> Result<Vec<u8>, Failure> {
    submission::read_script(path).map_err(|error: io::Error| {
        let name = OsText::from(path.unwrap_or(Path::new("-")));
        let cause = error.raw_os_error().map_or(error.to_string(), |number| {
            nix::errno::Errno::from_raw(number).desc().to_owned()
        });
        Failure::exiting(FAILED, format!("qsub: script file '{name}' cannot be loaded - {cause}"))
    })
}

/// What runs, and its name and arguments.
fn program(
    source: &Source,
    script: &[u8],
    options: &JobOptions,
    shell: &OsText,
) -> Result<(Captured, Vec<OsText>), Failure> {
    let arguments = options.arguments.iter().map(OsText::from);
    let name = match source {
        Source::Program(words) => {
            let command = words.iter().map(OsText::from).chain(arguments);
            return Ok((submission::find(&words[0])?, command.collect()));
        }
        Source::File(path) if !options.interactive || options.runs_operand => path.as_path(),
        Source::Stdin if !options.interactive => Path::new("STDIN"),
        _ => return Ok((submission::find(shell)?, vec![shell.clone()])),
    };
    let mut captured = match name.extension() {
        Some(extension) if extension == "wat" => submission::find(name.as_os_str())?,
        _ => submission::script(script, name, shell)?,
    };
    captured.path = SPOOLED.into();
    Ok((captured, std::iter::once(name.into()).chain(arguments).collect()))
}

/// `$HOME`, or else the account's.
fn home() -> PathBuf {
    let named = std::env::var_os("HOME").map(PathBuf::from).filter(|home| home.is_absolute());
    let listed = || User::from_uid(geteuid()).ok().flatten().map(|user| user.dir);
    named.or_else(listed).unwrap_or_else(|| "/".into())
}

fn pass_on_messages(accepted: &Accepted) {
    accepted.messages.iter().for_each(|message| say!("qsub: {message}"));
}

/// Makes a job that was submitted with `depend=on:COUNT` wait for `leader`.
fn lead(client: &mut Client, follower: Follower, leader: JobId) -> Result<(), Stop> {
    let job = client.show(follower.job)?.job;
    let (amendment, is_complete) = follower.follow(&job, leader).map_err(Stop::Server)?;
    client.control(job.id.into(), Control::Amend(Box::new(amendment)))?;
    if is_complete {
        client.control(job.id.into(), Control::Release)?;
    }
    Ok(())
}

/// Runs an interactive job, and returns its exit code if it started.
fn attend(
    instance: &Instance,
    client: Client,
    spec: JobSpec,
    captured: &Captured,
    server: &Server,
) -> Result<Option<u8>, Failure> {
    let content = captured.content.as_ref().map(Content::read).transpose()?;
    let mut has_started = false;
    let ended = attend::run_on(instance, client, spec, content.as_deref(), true, |stage| {
        let text = match stage {
            Stage::Accepted(accepted) => {
                pass_on_messages(accepted);
                format!("qsub: waiting for job {} to start\n", server.id_of_job(&accepted.job))
            }
            Stage::Waiting(_) => return,
            Stage::Started(view) => {
                has_started = true;
                format!("qsub: job {} ready\n\n", server.id_of(view))
            }
        };
        // The job is queued, and goes on whether or not this can be shown.
        let _ = print(&text);
    })?;
    let id = server.id_of(&ended);
    if !has_started {
        say!("qsub: job {id} was deleted before it started");
        return Ok(None);
    }
    print(&format!("\nqsub: job {id} completed\n"))?;
    Ok(ended.status.outcome.as_ref().map(exit_code))
}
