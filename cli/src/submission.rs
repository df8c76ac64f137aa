//! What every command that submits a job does with its program, its folders and its output files.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{Access, Mode};
use wasq_content::Content;
use wasq_core::{JobSpec, OutputPattern, Timestamp};
use wasq_program::{Builder, Captured, Found};
use wasq_protocol::{Accepted, Client, ClientError, MAX_CONTENT_BYTES, Refusal};
use wasq_supervisor::Signals;
use wasq_task::{Environment, Grant, Launch, OsText, Profile};

use crate::failure::Failure;
use crate::instance::Instance;
use crate::job_folders::{self, guard, share_toolchain};
use crate::links::Resolved;
use crate::{places, unexpanded};

/// What describes one job only, and so must not pass from a job to one that it submits.
const JOB_VARIABLES: [&str; 4] = ["WASQ_JOB_", "WASQ_ARRAY_", "WASQ_NODE", "WASQ_RANK"];
/// Each is a mount, and a descriptor of a wasm guest's.
const MAX_GRANTS: usize = 256;

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

/// Whether `WASQ_SANDBOX` tightens this command.
pub fn is_tightened() -> Result<bool, Failure> {
    match std::env::var_os("WASQ_SANDBOX").unwrap_or_default().to_str() {
        Some("strict") => Ok(true),
        Some("") => Ok(false),
        _ => Err(Failure::new("WASQ_SANDBOX can only be 'strict'", "set it to that, or unset it")),
    }
}

fn dialect_profile() -> Result<Profile, Failure> {
    Ok(if is_tightened()? { Profile::Strict } else { Profile::Account })
}

/// The submitter's variables that a job of this profile gets unasked.
pub fn inherited(profile: Profile) -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(move |(name, _)| {
        let starts_with = |start: &str| name.as_bytes().starts_with(start.as_bytes());
        match profile {
            // `OMP_NUM_THREADS=4 ./prog` is how every OpenMP course sets the thread count.
            Profile::Strict => starts_with("OMP_"),
            Profile::Account => !JOB_VARIABLES.into_iter().any(starts_with),
        }
    })
}

/// What a dialect passes on when it is told to pass on everything.
pub fn inherited_env() -> Result<Environment, Failure> {
    Ok(inherited_by(dialect_profile()?))
}

/// The same, for a job whose profile is known.
pub fn inherited_by(profile: Profile) -> Environment {
    inherited(profile).map(|(name, value)| (name.into(), value.into())).collect()
}

/// Finds a program, and builds it if it is source.
pub fn find(name: &OsStr) -> Result<Captured, Failure> {
    find_with(name, &[])
}

/// The same, where a build may also read `grants`.
pub fn find_with(name: &OsStr, grants: &[Grant]) -> Result<Captured, Failure> {
    ready(wasq_program::find(name)?, grants)
}

/// Builds what was found if it is source.
pub fn ready(found: Found, grants: &[Grant]) -> Result<Captured, Failure> {
    let source = match found {
        Found::Ready(captured) => return Ok(captured),
        Found::Source(source) => source,
    };
    let (work_dir, home_folders) = (job_folders::work_dir()?, places::home_folders());
    let is_guarded = guard(&work_dir, &home_folders, &mut grants.to_vec())?.is_some();
    let granted = grants.iter().map(|grant| grant.path.as_path().to_owned());
    let stderr = io::stderr();
    let builder = Builder {
        host: &places::own_host()?,
        readable: granted.chain((!is_guarded).then_some(work_dir)).collect(),
        home_folders: &home_folders,
        umask: umask(),
        messages: stderr.as_fd(),
        observer: &crate::commands::Display::default(),
        control: &mut Signals::catch()?,
    };
    Ok(builder.build(&source)?)
}

/// The bytes of a script's file, or of stdin.
pub fn read_script(path: Option<&Path>) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = match path {
        Some(path) => Box::new(std::fs::File::open(path)?),
        None => Box::new(io::stdin()),
    };
    let mut bytes = Vec::new();
    source.take(MAX_CONTENT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_CONTENT_BYTES {
        return Err(io::Error::other(Refusal::ContentTooLarge));
    }
    Ok(bytes)
}

/// Captures what was given as a job script. `interpreter` runs one that has no `#!` line.
pub fn script(bytes: &[u8], path: &Path, interpreter: &OsStr) -> Result<Captured, Failure> {
    Ok(wasq_program::given(bytes, path, interpreter)?)
}

/// How a dialect's job starts.
pub fn launch(
    captured: &Captured,
    command: Vec<OsText>,
    work_dir: &Path,
    env: Environment,
) -> Result<Launch, Failure> {
    let (work_dir, profile) = (start_folder(work_dir)?, dialect_profile()?);
    let work_dir = if profile == Profile::Strict { work_dir.for_strict()? } else { work_dir.path };
    let mut launch = Launch { command, env, profile, ..plain_launch(captured, work_dir) };
    let here = job_folders::work_dir()?;
    let mut advice = "submit it from a folder of its own".to_owned();
    if profile == Profile::Strict
        && here != launch.work_dir.as_path()
        && guard(&here, &places::home_folders(), &mut Vec::new())?.is_none()
    {
        advice = format!("it can use {}, where it was submitted", OsText::from(&here));
        launch.grants.push(Grant { path: here.into(), writable: true });
    }
    confine_advising(launch, &advice)
}

fn start_folder(named: &Path) -> Result<Resolved, Failure> {
    let resolve = || {
        let folder = Resolved::of(&named.join("."))?;
        folder.path.join(".").metadata().map(|_| folder)
    };
    resolve().map_err(|error| {
        let cause = format!("cannot start the job in {}: {error}", OsText::from(named));
        Failure::new(cause, "name a folder that exists")
    })
}

/// Readies a dialect's job for a queue that makes it `strict`. `work_dir` is its folder as it was
/// named, and `strict_env` the variables that it would have been given as a `strict` job.
pub fn ready_for_strict(
    spec: &mut JobSpec,
    work_dir: &Path,
    strict_env: &Environment,
) -> Result<(), Failure> {
    if allowed(spec, start_folder(work_dir)?)? != spec.payload.launch.work_dir.as_path() {
        let cause = format!("{} has just been moved", OsText::from(work_dir));
        return Err(Failure::new(cause, "submit the job again"));
    }
    if spec.payload.launch.profile == Profile::Account {
        note_inherited(spec, strict_env);
    }
    Ok(())
}

/// Marks the job's variables that are the submitter's, and that a `strict` job would not have.
pub fn note_inherited(spec: &mut JobSpec, strict_env: &Environment) {
    let (payload, own) = (&mut spec.payload, inherited_by(Profile::Account));
    let inherited =
        payload.launch.env.iter().filter(|&(name, value)| {
            !strict_env.contains_key(name) && own.get(name) == Some(value)
        });
    payload.merely_inherited = inherited.map(|(name, _)| name.clone()).collect();
}

/// The path, if this job may be given it. Only the controller knows whether a queue makes a job
/// `strict`, so it is asked where that matters.
pub fn allowed(spec: &JobSpec, resolved: Resolved) -> Result<PathBuf, Failure> {
    let is_refused = resolved.way_out.is_some()
        && (spec.payload.launch.profile == Profile::Strict
            || Instance::locate()?.connect_or_start()?.trial(spec)?.job.profile == Profile::Strict);
    if is_refused { resolved.for_strict() } else { Ok(resolved.path) }
}

/// One `strict` copy of a program, with this process's umask.
pub fn plain_launch(captured: &Captured, work_dir: PathBuf) -> Launch {
    Launch { umask: umask(), ..Launch::new(captured.program, &captured.path, work_dir) }
}

/// Keeps from a `strict` job the folders that it may not have, and gives it the toolchain.
pub fn confine(launch: Launch) -> Result<Launch, Failure> {
    confine_advising(launch, "run it from a folder of its own, or grant folders with --dir")
}

fn confine_advising(mut launch: Launch, advice: &str) -> Result<Launch, Failure> {
    let work_dir = launch.work_dir.as_path();
    if launch.grants.len() > MAX_GRANTS {
        let cause = format!("a job may be granted at most {MAX_GRANTS} folders");
        return Err(Failure::new(cause, "grant a folder that holds several of them"));
    }
    let guarded = guard(work_dir, &places::home_folders(), &mut launch.grants)?;
    if launch.profile == Profile::Strict {
        if let Some(reason) = guarded {
            say!(
                "wasq: note: the job gets an empty working folder, because {} {reason}; {advice}",
                launch.work_dir
            );
        }
        launch.hide_work_dir = guarded.is_some();
        let visible = guarded.is_none().then_some(work_dir);
        share_toolchain(launch.program, visible, &mut launch.grants, &mut launch.env);
    }
    Ok(launch)
}

pub fn umask() -> u32 {
    let umask = rustix::process::umask(Mode::empty());
    rustix::process::umask(umask);
    umask.bits()
}

/// Checks now what would otherwise cost the job its output when it starts. A missing folder is made.
pub fn output(spec: &JobSpec, pattern: &Path) -> Result<Option<OutputPattern>, Failure> {
    let parse = |path: &Path| {
        OutputPattern::parse(path)
            .map_err(|error| Failure::new(error, "name a file, as in run-%j.out"))
    };
    let Some(parsed) = parse(pattern)? else { return Ok(None) };
    let named = parsed.fixed_folder();
    let rest: PathBuf = pattern.components().skip(named.components().count()).collect();
    unexpanded::refuse(&named.join(&rest))?;
    let elsewhere = "choose another place for the output";
    let unwritable = |error: io::Error| {
        let cause = format!("cannot write to the output folder {}: {error}", OsText::from(&named));
        Failure::new(cause, elsewhere)
    };
    let folder = allowed(spec, Resolved::of(&named).map_err(unwritable)?)?;
    std::fs::create_dir_all(&folder).map_err(unwritable)?;
    let file = folder.join(&rest);
    match file.canonicalize() {
        Ok(target) if target == Path::new("/dev/null") => Ok(None),
        Ok(target) if !target.is_file() => {
            let cause = format!("{} is a folder or a device, not a plain file", OsText::from(file));
            Err(Failure::new(cause, elsewhere))
        }
        Ok(target) if rustix::fs::access(&target, Access::WRITE_OK).is_err() => {
            let cause = format!("you may not write to {}", OsText::from(file));
            Err(Failure::new(cause, elsewhere))
        }
        // A job may have left the link, to have the next one overwrite a file of its owner's.
        _ if file.is_symlink() => {
            let cause = format!("{} is a link, not a plain file", OsText::from(file));
            Err(Failure::new(cause, "remove it, or choose another place for the output"))
        }
        found => {
            if found.is_err() {
                let access = rustix::fs::access(&folder, Access::WRITE_OK | Access::EXEC_OK);
                access.map_err(|error| unwritable(error.into()))?;
            }
            parse(&Path::new(&OutputPattern::literal(folder.as_os_str())).join(rest))
        }
    }
}

/// Queues a job, and sends its program if the controller lacks that.
pub fn submit(
    client: &mut Client,
    spec: &JobSpec,
    captured: &Captured,
) -> Result<Accepted, Failure> {
    match client.submit(spec, None) {
        Err(ClientError::Refused(Refusal::ContentMissing { .. })) => {}
        other => return Ok(other?),
    }
    let content = captured.content.as_ref().map(Content::read).transpose()?;
    // A module that the controller has was checked when it was first sent.
    let module = captured.wasm().and(content.as_deref());
    if let Some(Err(problem)) = module.map(crate::commands::check_module) {
        return Err(Failure::plain(format_args!("{}: {problem}", spec.payload.launch.command[0])));
    }
    Ok(client.submit(spec, content.as_deref())?)
}
