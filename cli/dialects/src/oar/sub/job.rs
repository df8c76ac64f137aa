//! From the options to the job.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::civil::DateTime;
use nix::sys::signal::Signal::SIGUSR2;
use wasq_core::{
    ArraySpec, JobRequest, JobSpec, MailEvents, NodeStatus, OutputPattern, Payload,
    RequestedLimits, Requeue, Start, Timestamp,
};
use wasq_protocol::{JobView, SiteView};
use wasq_task::{Conduct, Dialect, OsText, Recipients, Signal, Warning, printable};

use super::command::readings;
use super::options::Sub;
use super::types::{self, BESTEFFORT, IDEMPOTENT};
use crate::common::{Notices, clock};
use crate::oar::OarError;
use crate::oar::kept::{self, label, note};

/// An idempotent job that exits so, after running for this long, asks to go on as a new job.
const CONTINUATION: (i32, Duration) = (99, Duration::from_secs(60));
/// A reservation for "now" is read a moment after its date was made.
const LATENESS: Duration = Duration::from_secs(60);
const SIGNAL_NOTE: &str = "checkpoint_signal";

/// What a submission is read against.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a> {
    /// Its queues and rules.
    pub view: &'a SiteView,
    /// Its nodes.
    pub nodes: &'a [NodeStatus],
    /// The time.
    pub now: Timestamp,
}

impl Sub {
    /// What the job asks for, but for its dependencies, whose ids the queue must be asked about.
    /// `lines` counts the jobs in the parameter file.
    pub fn request(
        &self,
        lines: Option<usize>,
        site: Site<'_>,
        notices: &mut Notices,
    ) -> Result<JobRequest, OarError> {
        let array = self.array(lines, notices)?;
        let (resources, mut labels) = self.resources(site.nodes, notices)?;
        let policy = &site.view.policy;
        let mut types = Vec::new();
        let implied = self.queue.iter().filter(|&queue| queue == BESTEFFORT);
        for kind in self.types.iter().chain(implied) {
            types::check(kind, policy, notices)?;
            types.extend((!types.contains(kind)).then(|| kind.clone()));
        }
        let has = |wanted| types.iter().any(|kind| kind == wanted);
        let is_sent = has(BESTEFFORT) && types::besteffort_needs_sending(policy);
        let queue = if is_sent { Some(BESTEFFORT.into()) } else { self.queue.clone() };
        let requeue = Requeue::NewId { on_exit: Some(CONTINUATION) };
        let requeue = if has(IDEMPOTENT) && !self.interactive { requeue } else { Requeue::Never };
        if has(IDEMPOTENT) && self.interactive {
            notices.note("-t idempotent is ignored: an interactive job is never queued again");
        }

        let name = self.name.clone().unwrap_or_else(|| self.stand_in_name());
        if self.name.is_none() {
            labels.insert(label::STAND_IN_NAME.into(), name.clone());
        }
        if self.interactive || self.command.is_none() {
            labels.insert(label::INTERACTIVE.into(), "YES".into());
        }
        let mail_on = self.mail(notices)?.map_or_else(MailEvents::default, |(events, _)| events);
        if mail_on != MailEvents::default() && !site.view.sends_mail {
            notices.note("--notify has no effect: this site sends no mail");
        }
        let start = self.reservation.as_deref().map(|date| reserved_start(date, site.now));
        Ok(JobRequest {
            name,
            dialect: Dialect::Oar,
            queues: Vec::from_iter(queue),
            project: self.project.clone(),
            start: start.transpose()?.unwrap_or_default(),
            held: self.held,
            types,
            labels,
            resources,
            array,
            requeue,
            mail_on,
            ..JobRequest::default()
        })
    }

    /// The absolute patterns of stdout and stderr, unless the job has no output files.
    pub fn output_patterns(
        &self,
        work_dir: &Path,
        home: Option<&Path>,
        notices: &mut Notices,
    ) -> Option<[PathBuf; 2]> {
        if self.interactive || self.command.is_none() {
            if self.stdout.is_some() || self.stderr.is_some() {
                notices.note("-O and -E are ignored: an interactive job writes to its terminal");
            }
            return None;
        }
        let name = OsStr::new(self.name.as_deref().unwrap_or_default());
        Some(self.output_files().map(|written| {
            let (folder, written) = match (written.strip_prefix("~"), home) {
                (Ok(rest), Some(home)) => (home, rest),
                _ => (work_dir, written.as_path()),
            };
            let parts = kept::around_ids(written.as_os_str(), name);
            let parts: Vec<_> = parts.iter().map(|part| OutputPattern::literal(part)).collect();
            Path::new(&OutputPattern::literal(folder.as_os_str()))
                .join(parts.join(OsStr::new("%j")))
        }))
    }

    /// Fills in the notes, signals and mail of the job's payload.
    pub fn complete(&self, payload: &mut Payload, notices: &mut Notices) -> Result<(), OarError> {
        let number = self.signal.unwrap_or(SIGUSR2 as i32);
        let [stdout, stderr] = self.output_files().map(|file| Some(OsText::from(file)));
        let notes = [
            (note::NAME, self.name.as_ref().map(OsText::from)),
            (note::COMMAND, Some(self.command.clone().unwrap_or_default().into())),
            (note::REQUEST, Some(self.typed.clone().into())),
            (note::STDOUT, stdout),
            (note::STDERR, stderr),
            (SIGNAL_NOTE, Some(number.to_string().into())),
        ];
        let notes: BTreeMap<_, _> =
            notes.into_iter().filter_map(|(key, text)| Some((key.to_owned(), text?))).collect();
        let signal = Signal { number, to: Recipients::Script };
        let before = self.checkpoint.filter(|before| !before.is_zero());
        let warning = before.map(|before| Warning { signal, before });
        payload.conduct = Conduct { dialect: Dialect::Oar, notes, warning, ..Conduct::default() };
        payload.mail_to = self.mail(notices)?.map(|(_, to)| to).unwrap_or_default();
        payload.append = true;
        Ok(())
    }

    fn output_files(&self) -> [PathBuf; 2] {
        let name = if self.name.is_some() { "%jobname%." } else { "" };
        [(&self.stdout, "stdout"), (&self.stderr, "stderr")].map(|(written, stream)| {
            written.clone().unwrap_or_else(|| format!("OAR.{name}%jobid%.{stream}").into())
        })
    }

    fn array(
        &self,
        lines: Option<usize>,
        notices: &mut Notices,
    ) -> Result<Option<ArraySpec>, OarError> {
        let Some(count) = lines.map(|lines| lines as u64).or(self.array.map(u64::from)) else {
            return Ok(None);
        };
        if self.array.is_some_and(|asked| u64::from(asked) != count) {
            notices.note(format_args!("--array is ignored: the parameter file gives {count} jobs"));
        }
        if self.interactive || self.reservation.is_some() {
            return Err(Self::usage(8, "An array job cannot be interactive or a reservation."));
        }
        let array = format!("1-{count}").parse().map(Some);
        array.map_err(|_| Self::usage(6, "An array must have at least one job."))
    }

    /// Other listings have no room for a job with no name.
    fn stand_in_name(&self) -> String {
        let first =
            self.command.as_deref().and_then(|text| readings(text, None).into_iter().next());
        let program = first.filter(|it| it.is_the_shells).map(|it| it.program);
        let name = program.as_deref().and_then(Path::file_name).map(OsStr::to_string_lossy);
        let kind = if self.command.is_some() { "oarsub" } else { "interactive" };
        let name = printable(name.as_deref().unwrap_or(kind));
        name[..name.floor_char_boundary(JobSpec::MAX_NAME_BYTES)].to_owned()
    }

    /// Reads `[END,ERROR]mail:ADDRESS`, where the brackets may be left out.
    fn mail(&self, notices: &mut Notices) -> Result<Option<(MailEvents, Vec<String>)>, OarError> {
        let Some(text) = self.notify.as_deref().map(str::trim) else { return Ok(None) };
        let bad = || {
            let expected = "expected mail:ADDRESS, perhaps after [RUNNING,END,ERROR]";
            OarError::misuse(250, format!("/!\\Bad syntax for the notify option\n{expected}"))
        };
        let tagged = text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let (tags, method) = tagged.unwrap_or(("RUNNING,END,ERROR", text));
        let mut events = MailEvents::default();
        for tag in tags.split(',') {
            match tag.trim().to_uppercase().as_str() {
                "RUNNING" => events.start = true,
                "END" => events.end = true,
                "ERROR" => events.failure = true,
                "INFO" => events.requeue = true,
                "SUSPENDED" | "RESUMING" => notices.note("no mail is sent about a suspension"),
                _ => return Err(bad()),
            }
        }
        match method.trim().split_once(':') {
            Some(("mail", to)) if !to.trim().is_empty() => {
                Ok(Some((events, to.split(',').map(|to| to.trim().to_owned()).collect())))
            }
            Some(("exec", _)) => {
                notices.note("--notify exec: is ignored: nothing of a user's runs outside a job");
                Ok(None)
            }
            _ => Err(bad()),
        }
    }
}

fn reserved_start(date: &str, now: Timestamp) -> Result<Start, OarError> {
    let reading = DateTime::strptime(kept::DATE, date.trim())
        .or_else(|_| DateTime::strptime("%Y-%m-%d %H:%M", date.trim()));
    let start = reading.and_then(clock::moment).map_err(|_| {
        let example = clock::format(now, kept::DATE);
        let start = "[ERROR] Syntax error near the -r or --reservation option.";
        OarError::misuse(7, format!("{start} Write the date as in \"{example}\"."))
    })?;
    if now.since(start) > LATENESS {
        return Err(OarError::Reservation { cause: "Reservation too old".into() });
    }
    Ok(Start::At(start.max(now + Duration::from_secs(1))))
}

/// What `oardel -c` sends to a job of any dialect.
pub(in crate::oar) fn checkpoint_signal(task: &JobView) -> i32 {
    let conduct = task.private.as_ref().map(|private| &private.payload.conduct);
    let noted = conduct.and_then(|it| it.notes.get(SIGNAL_NOTE)?.to_str()?.parse().ok());
    let of_warning = || Some(conduct?.warning?.signal.number);
    noted.or_else(of_warning).unwrap_or(SIGUSR2 as i32)
}

/// A copy of one task that has ended, as a job of its own. `payload` is that task's.
pub fn resubmission(ended: &JobView, mut payload: Payload) -> Result<JobSpec, OarError> {
    let job = &ended.job;
    let refused = |cause| OarError::misuse(4, format!("[ERROR] {cause}"));
    if ended.status.outcome.is_none() {
        return Err(refused("The job must be in Error or Terminated state."));
    }
    if payload.conduct.attended || matches!(job.start, Start::At(_)) {
        return Err(refused("An interactive job or a reservation cannot be resubmitted."));
    }
    let own: Vec<_> = payload.task_arguments.drain(..).flatten().collect();
    if !own.is_empty() {
        let command: OsString = crate::oar::stat::command(ended);
        payload.conduct.notes.insert(note::COMMAND.into(), command.into());
        payload.launch.command.extend(own);
    }
    let mut labels = job.labels.clone();
    labels.insert(label::RESUBMITS.into(), ended.id().to_string());
    let (fuel, disk_bytes) = (job.limits.fuel, job.limits.disk_bytes);
    let request = JobRequest {
        name: job.name.clone(),
        dialect: job.dialect,
        queues: vec![job.queue.to_string()],
        project: job.project.as_deref().map(str::to_owned),
        types: job.types.clone(),
        resources: (*job.resources).clone(),
        limits: RequestedLimits { fuel, disk_bytes, ..RequestedLimits::default() },
        requeue: job.requeue,
        nice: job.nice,
        mail_on: job.mail_on,
        labels,
        ..JobRequest::default()
    };
    Ok(JobSpec { request, payload })
}
