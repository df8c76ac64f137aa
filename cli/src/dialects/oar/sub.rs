//! `oarsub`.

use std::ffi::{OsStr, OsString};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use wasq_core::{Condition, JobId, JobRequest, JobSpec, Policy, SpecError};
use wasq_dialects::common::Notices;
use wasq_dialects::oar::sub::{self as oarsub, Arguments, Site, Sub};
use wasq_dialects::oar::{OarError, login_environment};
use wasq_program::Captured;
use wasq_protocol::{Accepted, Client, Refusal};
use wasq_task::Profile;
use wasq_task::supervision::Errors;

use super::program::{self, Named};
use super::shell::{self, terminal_kind};
use super::{Warnings, print, tasks};
use crate::attend::{self, Stage};
use crate::failure::{Exit, Failure};
use crate::instance::Instance;
use crate::job_folders;
use crate::submission::{self, read_script};

/// What holds the cores of a reservation that has no command, until `oarsub -C` comes.
const IDLE: &str = "exec sleep infinity";
const NEVER_STARTED: u8 = 11;
const CANNOT_CONNECT: u8 = 20;

pub fn run(words: Vec<OsString>, warnings: &mut Warnings) -> Exit {
    let mut sub = warnings.parse(Sub::parse, words)?;
    let instance = Instance::locate()?;
    if let Some(id) = sub.connect {
        warnings.print();
        return connect(&instance, id);
    }
    if let Some(id) = sub.resubmit {
        return resubmit(&sub, &mut instance.connect()?, id);
    }
    let notices = &mut warnings.notices;
    let (work_dir, named) = read_files(&mut sub, notices)?;
    let lines = parameters(&sub, &work_dir, notices)?;
    let (mut payload, captured) = match &sub.command {
        Some(command) => program::payload(command, named.as_ref(), &lines, &work_dir, notices)?,
        None if sub.interactive => {
            let shell = attend::login_shell();
            let captured = submission::find(&shell)?;
            (program::plain(&captured, vec![shell], &work_dir)?, captured)
        }
        None => program::payload(IDLE.as_ref(), None, &[], &work_dir, notices)?,
    };
    sub.complete(&mut payload, notices)?;
    if sub.interactive {
        payload.launch.env.extend(terminal_kind());
    }

    let mut client = instance.connect_or_start()?;
    let view = client.site()?;
    let nodes = if sub.depends_on_nodes() { client.nodes()? } else { Vec::new() };
    let site = Site { view: &view, nodes: &nodes, now: submission::now() };
    let mut request =
        sub.request(sub.parameter_file.as_ref().map(|_| lines.len()), site, notices)?;
    for &id in &sub.after {
        let task = tasks::find(&mut client, id, &tasks::ever())?;
        let on = task.map_or(id.into(), |task| task.selector());
        request.dependencies.conditions.push(Condition::Ended(on));
    }
    let mut spec = JobSpec { request: request.clone(), payload };
    let strict_env = login_environment(&submission::inherited_by(Profile::Strict));
    let folder = named_folder(&sub, &job_folders::work_dir()?);
    submission::ready_for_strict(&mut spec, &folder, &strict_env)?;
    if let Some([stdout, stderr]) =
        sub.output_patterns(&work_dir, program::home().as_deref(), notices)
    {
        spec.payload.output = submission::output(&spec, &stdout)?;
        spec.payload.errors =
            submission::output(&spec, &stderr)?.map_or(Errors::Discarded, Errors::To);
    }
    let mut answers = Answers { sub: &sub, request: &request, policy: &view.policy, warnings };
    if sub.interactive {
        return interact(&instance, client, spec, &captured, &mut answers);
    }
    match submission::submit(&mut client, &spec, &captured) {
        Ok(accepted) => answers.accepted(&accepted).map(|()| 0),
        Err(failure) => Err(answers.refused(failure)),
    }
}

fn named_folder(sub: &Sub, here: &Path) -> PathBuf {
    here.join(in_home(sub.directory.as_deref().unwrap_or(Path::new(""))))
}

/// Finds the script and adds its options. Returns the job's folder too, which they may name.
fn read_files(sub: &mut Sub, notices: &mut Notices) -> Result<(PathBuf, Option<Named>), Failure> {
    let here = job_folders::work_dir()?;
    let folder = |sub: &Sub| named_folder(sub, &here);
    let mut named = None;
    if let Some(command) = sub.command.clone() {
        let there = folder(sub);
        let folders: [&Path; 2] = if sub.scans { [&here, &there] } else { [&there, &here] };
        named = match program::locate(&command, &folders, sub.scans) {
            // The job that this one waits for may be what builds it.
            Err(OarError::File { file, .. }) if !sub.after.is_empty() && !sub.scans => {
                notices.note(format_args!("{file} does not exist yet"));
                None
            }
            found => found?,
        };
    }
    match named.as_ref().map(|named| (named, named.script())) {
        Some((named, Some(script))) if sub.scans => {
            if let Some(options) = oarsub::parse_script(&script, named.name(), notices)? {
                sub.add(options, notices);
            }
        }
        Some((named, Some(script))) => {
            oarsub::review(&script, notices);
            let scanned = oarsub::parse_script(&script, named.name(), &mut Notices::default());
            if matches!(scanned, Ok(Some(_)) | Err(OarError::Directive { .. })) {
                let name = named.name().display();
                notices.note(format_args!("the #OAR lines of {name} are ignored without -S"));
            }
        }
        _ => {}
    }
    let work_dir = folder(sub);
    let real = work_dir.join(".").canonicalize().map_err(|error| OarError::File {
        action: "go into the working directory",
        file: (&work_dir).into(),
        cause: error.to_string(),
    });
    Ok((real?, named))
}

/// No shell has expanded a `~` in a `#OAR` line.
fn in_home(path: &Path) -> PathBuf {
    let expanded = || Some(program::home()?.join(path.strip_prefix("~").ok()?));
    expanded().unwrap_or_else(|| path.to_owned())
}

fn parameters(
    sub: &Sub,
    work_dir: &Path,
    notices: &mut Notices,
) -> Result<Vec<Arguments>, OarError> {
    let Some(typed) = &sub.parameter_file else { return Ok(Vec::new()) };
    let path = in_home(typed);
    let path = if path.exists() { path } else { work_dir.join(path) };
    let file = read_script(Some(&path)).map_err(|error| OarError::File {
        action: "open the parameter file",
        file: typed.into(),
        cause: error.to_string(),
    })?;
    oarsub::parse_parameters(&file, OsStr::new(typed), notices)
}

/// Prints what the queue made of a submission.
struct Answers<'a> {
    sub: &'a Sub,
    request: &'a JobRequest,
    policy: &'a Policy,
    warnings: &'a mut Warnings,
}

impl Answers<'_> {
    fn admission(&mut self, accepted: Option<&Accepted>) -> Result<(), Failure> {
        let Self { sub, request, policy, warnings } = self;
        let lines = oarsub::admission_lines(sub, request, accepted, policy, &mut warnings.notices);
        warnings.print();
        print(&lines)
    }

    fn accepted(&mut self, accepted: &Accepted) -> Result<(), Failure> {
        self.admission(Some(accepted))?;
        let mut out = BufWriter::new(std::io::stdout().lock());
        oarsub::id_lines(self.sub, &accepted.job, &mut out)?;
        Ok(out.flush()?)
    }

    fn refused(&mut self, failure: Failure) -> Failure {
        match (&failure, &self.sub.parameter_file) {
            (Failure::Refused(Refusal::Queue(rejection)), _) => {
                self.admission(None).err().unwrap_or_else(|| oarsub::refusal(rejection).into())
            }
            (
                Failure::Refused(Refusal::Spec(large @ SpecError::LaunchTooLarge { .. })),
                Some(_),
            ) => Failure::new(large, "split the parameter file into several arrays"),
            _ => failure,
        }
    }
}

fn interact(
    instance: &Instance,
    client: Client,
    spec: JobSpec,
    captured: &Captured,
    answers: &mut Answers<'_>,
) -> Exit {
    let content = captured.content.as_ref().map(|content| content.read()).transpose()?;
    // Nobody reading these lines is no reason to give the job up.
    let on_stage = |stage: Stage<'_>| match stage {
        Stage::Accepted(accepted) => {
            drop(answers.accepted(accepted).and_then(|()| print("Interactive mode: waiting...\n")));
        }
        Stage::Waiting(task) => {
            task.status.waiting.iter().for_each(|why| say!("oarsub: job {}: {why}", task.id()));
        }
        Stage::Started(task) => drop(print(&format!("Starting...\n{}", connecting(task)))),
    };
    let ended = attend::run_on(instance, client, spec, content.as_deref(), true, on_stage);
    let ended = ended.map_err(|failure| answers.refused(failure))?;
    if ended.status.started_at.is_none() {
        let text = format!("[ERROR] The job {} was deleted before it started.", ended.id());
        return Err(Failure::exiting(NEVER_STARTED, text));
    }
    disconnect(ended.id())
}

fn connect(instance: &Instance, id: JobId) -> Exit {
    let task = shell::running_task(&mut instance.connect()?, id)?
        .map_err(|cause| Failure::exiting(CANNOT_CONNECT, format!("[ERROR] {cause}")))?;
    print(&connecting(&task))?;
    attend::enter(instance, &task, None, vec![attend::login_shell()], terminal_kind(), true)?;
    disconnect(id)
}

fn connecting(task: &wasq_protocol::JobView) -> String {
    let node = task.status.nodes.first().map_or("", String::as_str);
    format!("Connect to OAR job {} via the node {node}\n", task.id())
}

/// As in OAR, how the shell ended is not passed on.
fn disconnect(id: JobId) -> Exit {
    print(&format!("Disconnected from OAR job {id}.\n")).map(|()| 0)
}

fn resubmit(sub: &Sub, client: &mut Client, id: JobId) -> Exit {
    print(&format!("Resubmitting job {id}..."))?;
    std::io::stdout().flush()?;
    let refused = |cause: &str| Failure::exiting(4, format!("[ERROR] {cause}"));
    let task = tasks::find(client, id, &tasks::ever())?;
    let task = client.show(task.ok_or_else(|| refused("There is no such job."))?.selector())?;
    let is_own = *task.job.user == client.site()?.user;
    let private = task.private.as_ref().filter(|_| is_own);
    let payload = private.ok_or_else(|| refused("You are not the right user."))?.payload.clone();
    let accepted = client.submit(&oarsub::resubmission(&task, payload)?, None);
    let accepted = accepted.map_err(|error| Failure::from(error).reworded("[ERROR] ", 4))?;
    print("DONE\n")?;
    oarsub::id_lines(sub, &accepted.job, &mut std::io::stdout())?;
    Ok(0)
}
