//! `sbatch`.

use std::path::{Path, PathBuf};

use wasq_core::{JobId, JobSpec, OutputPattern, Timestamp, hostlist};
use wasq_dialects::common::Notices;
use wasq_dialects::slurm::{Asked, Error, Files, Kind, Setting, Source, Tool, moment_text};
use wasq_program::Captured;
use wasq_protocol::{Accepted, ArrayRows, Client, JobView, Query};
use wasq_task::supervision::Errors;
use wasq_task::{OsText, Profile, Verdict, printable};

use super::{Call, Stop, print};
use crate::failure::Failure;
use crate::instance::Instance;
use crate::job_folders::work_dir;
use crate::links::Resolved;
use crate::submission::{self, now};

/// A job runs a copy of its script, as in Slurm. Programs delete theirs as soon as it is submitted, and
/// a copy that lay over the original would go with it.
const SPOOLED: &str = "/dev/wasq/script/slurm_script";

pub(super) fn run(call: &mut Call) -> Result<u8, Stop> {
    // The command line names the script, and is read again on top of that script's directives.
    let typed = Asked::parse(Tool::Sbatch, &call.words, &call.env, now(), &mut Notices::default())?;
    let submit_dir = work_dir()?;
    let source = Source::of(&typed)?;
    let (script, path) = read(&source)?;
    let wasm_text = path.as_ref().filter(|path| path.extension().is_some_and(|it| it == "wat"));
    let directives = if wasm_text.is_some() { b"\0asm".as_slice() } else { &script };
    let asked = typed.with_script(directives, &call.words, &call.env, &mut call.notices)?;
    let name = path.as_ref().map_or(Source::UNNAMED.into(), OsText::from);
    let mut captured = match wasm_text {
        Some(path) => submission::find(path.as_os_str())?,
        None => submission::script(&script, name.as_path(), "/bin/sh".as_ref())?,
    };
    captured.path = SPOOLED.into();

    let command = [name].into_iter().chain(asked.command.iter().skip(1).cloned()).collect();
    let env = asked.environment(submission::inherited_env()?, &call.env, &mut call.notices);
    let launch = submission::launch(&captured, command, start_folder(&asked), env)?;

    let instance = Instance::locate()?;
    let mut client = instance.connect_or_start()?;
    let site = client.site()?;
    let setting = Setting { site: &site, submit_dir: &submit_dir, kind: Kind::Batch };
    let mut spec = asked.spec(launch, setting, &mut call.notices)?;
    ready_for_strict(call, &asked, &mut spec)?;
    let files = asked.files(spec.payload.launch.work_dir.as_path(), &mut call.notices);
    if asked.switches.test_only {
        return test_only(call, Tool::Sbatch, &mut client, &spec);
    }
    set_files(&mut spec, &files)?;
    let accepted = submit(call, Tool::Sbatch, &mut client, &spec, &captured)?;

    let (id, names_cluster) = (accepted.job.id, !asked.general.clusters.is_empty());
    match (asked.switches.parsable, names_cluster) {
        (true, true) => print(&format!("{id};{}\n", site.name))?,
        (true, false) => print(&format!("{id}\n"))?,
        _ if asked.general.quiet => {}
        (false, true) => print(&format!("Submitted batch job {id} on cluster {}\n", site.name))?,
        (false, false) => print(&format!("Submitted batch job {id}\n"))?,
    }
    if asked.switches.wait { wait(&instance, client, id) } else { Ok(0) }
}

pub(super) fn start_folder(asked: &Asked) -> &Path {
    asked.switches.work_dir.as_deref().map_or(Path::new("."), Path::new)
}

pub(super) fn ready_for_strict(
    call: &Call,
    asked: &Asked,
    spec: &mut JobSpec,
) -> Result<(), Failure> {
    let inherited = submission::inherited_by(Profile::Strict);
    let env = asked.environment(inherited, &call.env, &mut Notices::default());
    submission::ready_for_strict(spec, start_folder(asked), &env)
}

/// The script, and its absolute path if it has one.
fn read(source: &Source) -> Result<(Vec<u8>, Option<PathBuf>), Stop> {
    match source {
        Source::Wrapped(script) => Ok((script.clone(), None)),
        Source::Input => Ok((submission::read_script(None)?, None)),
        Source::File(path) => {
            let unreadable = |cause| {
                Error::Unusable(format!("Unable to open file {}\n{cause}", OsText::from(path)))
            };
            Ok((
                submission::read_script(Some(path)).map_err(unreadable)?,
                Some(std::path::absolute(path)?),
            ))
        }
    }
}

fn set_files(spec: &mut JobSpec, files: &Files) -> Result<(), Failure> {
    if let Some(input) = &files.input {
        let has_placeholder = input.as_os_str().as_encoded_bytes().contains(&b'%');
        let unreadable =
            |error| Failure::plain(format_args!("cannot read {}: {error}", OsText::from(input)));
        let real = submission::allowed(spec, Resolved::of(input).map_err(unreadable)?)?;
        let input = match real.metadata() {
            _ if has_placeholder => input.clone(),
            Ok(_) => OutputPattern::literal(real.as_os_str()).into(),
            // A job that this one waits for may be the one to write it.
            Err(_) if !spec.request.dependencies.conditions.is_empty() => input.clone(),
            Err(error) => return Err(unreadable(error)),
        };
        spec.payload.input = OutputPattern::parse(&input).map_err(Failure::plain)?;
    }
    spec.payload.output = submission::output(spec, &files.output)?;
    if let Some(errors) = &files.errors {
        spec.payload.errors =
            submission::output(spec, errors)?.map_or(Errors::Discarded, Errors::To);
    }
    Ok(())
}

pub(super) fn submit(
    call: &mut Call,
    tool: Tool,
    client: &mut Client,
    spec: &JobSpec,
    captured: &Captured,
) -> Result<Accepted, Stop> {
    call.warn();
    let accepted = submission::submit(client, spec, captured)
        .map_err(|failure| call.refused(tool, failure))?;
    tell_messages(call.name, &accepted);
    Ok(accepted)
}

/// What the site's rules have to say.
pub(super) fn tell_messages(command: &str, accepted: &Accepted) {
    accepted.messages.iter().for_each(|message| say!("{command}: {}", printable(message)));
}

pub(super) fn test_only(
    call: &mut Call,
    tool: Tool,
    client: &mut Client,
    spec: &JobSpec,
) -> Result<u8, Stop> {
    call.warn();
    let trial = client.trial(spec).map_err(|error| call.refused(tool, error))?;
    tell_messages(call.name, &trial);
    let (start, nodes) = match &trial.estimate {
        Some(estimate) => (moment_text(estimate.start), hostlist::compress(&estimate.nodes)),
        None => ("Unknown".into(), "(null)".into()),
    };
    let (name, job) = (call.name, &trial.job);
    say!(
        "{name}: Job {} to start at {start} using {} processors on nodes {nodes} in partition {}",
        job.id,
        job.cores,
        job.queue
    );
    Ok(0)
}

/// Gives the highest code of the job's tasks.
fn wait(instance: &Instance, mut client: Client, id: JobId) -> Result<u8, Stop> {
    let whole = instance.persist(&mut client, |client| client.wait(id.into(), |_| {}))?;
    let Some(outcome) = whole.status.outcome.as_ref().filter(|it| it.verdict != Verdict::Completed)
    else {
        return Ok(0);
    };
    if outcome.verdict != Verdict::Failed {
        say!("sbatch: job {id} {}", outcome.message);
    }
    if whole.job.array.is_none() {
        return Ok(exit_code(&whole));
    }
    let query = Query {
        selectors: vec![id.into()],
        ended_since: Some(Timestamp(0)),
        arrays: ArrayRows::Grouped,
        ..Query::default()
    };
    let mut highest = 0;
    client.for_each(&query, |task| highest = highest.max(exit_code(&task)))?;
    Ok(highest)
}

/// As in Slurm, a job that was cancelled before it started gives 0, and one that was killed gives 1.
fn exit_code(task: &JobView) -> u8 {
    let Some(outcome) = &task.status.outcome else { return 1 };
    match (outcome.verdict, outcome.exit_code) {
        (Verdict::Completed, _) => 0,
        (Verdict::Cancelled, _) if task.status.started_at.is_none() => 0,
        (_, Some(code @ 1..)) => u8::try_from(code).unwrap_or(u8::MAX),
        _ => 1,
    }
}
