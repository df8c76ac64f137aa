//! From the options to what the controller takes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use wasq_core::{
    ArraySpec, JobRequest, JobSpec, Labels, MailEvents, RequestedLimits, Requeue, Start,
};
use wasq_task::supervision::Errors;
use wasq_task::{Conduct, Dialect, Environment, OsText};

use super::paths::Paths;
use super::{JobOptions, QsubError, Source, variables};
use crate::common::{Notices, clock};
use crate::torque::inside::{self, Notes};
use crate::torque::{Code, Plan, Server, ServerError, label};

const KILL_DELAY: Duration = Duration::from_secs(2);
/// The caller's variables that a job reads as `PBS_O_NAME`.
const REMEMBERED: [&str; 5] = ["LANG", "PATH", "MAIL", "SHELL", "TZ"];

/// Who runs `qsub`, and where.
pub struct Caller<'a> {
    /// The site.
    pub server: &'a Server,
    /// The names of its nodes, if the resources name hosts.
    pub hosts: &'a [String],
    /// The current folder.
    pub folder: &'a Path,
    /// The home folder.
    pub home: &'a Path,
    /// The login shell.
    pub shell: &'a OsStr,
    /// All of the caller's variables.
    pub env: &'a Environment,
    /// Those that a job may get without their being named.
    pub inheritable: &'a Environment,
    /// Whether a path is a folder.
    pub is_folder: fn(&Path) -> bool,
}

impl Caller<'_> {
    pub(super) fn variable(&self, name: &str) -> Option<&OsStr> {
        self.env.get(&OsText::from(name)).map(|value| &**value)
    }
}

/// A job, but for its program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Translated {
    /// What scheduling needs.
    pub request: JobRequest,
    /// What its node is told.
    pub conduct: Conduct,
    /// Its variables.
    pub env: Environment,
    /// Where it starts.
    pub start_dir: PathBuf,
    /// The patterns for stdout and stderr. An interactive job has none.
    pub streams: Option<(PathBuf, Errors<PathBuf>)>,
}

impl JobOptions {
    /// The job that these options describe.
    pub fn translate(
        &self,
        source: &Source,
        caller: &Caller<'_>,
        notices: &mut Notices,
    ) -> Result<Translated, QsubError> {
        let server = caller.server;
        let plan = self.resources.plan(caller.hosts)?;
        plan.warnings.iter().for_each(|warning| notices.note(warning));
        self.check(source, server, notices)?;

        let start_dir = match &self.start_dir {
            Some(folder) => tidy(caller.folder.join(folder)),
            None if plan.starts_in_place => caller.folder.to_owned(),
            None => caller.home.to_owned(),
        };
        if !(caller.is_folder)(&start_dir) {
            let folder = OsText::from(&start_dir);
            return Err(QsubError::Unusable(format!(
                "the job cannot start in {folder}, which is no folder; name one with -d"
            )));
        }
        let name = self.name.clone().unwrap_or_else(|| default_name(source));
        let env = variables::environment(self, caller, notices);
        let notes = self.notes(caller, &start_dir, &plan);
        let paths = Paths { options: self, caller, name: &name, env: &env, notes: &notes };
        let streams = (!self.interactive).then(|| paths.patterns(notices));

        let depend = self.depend.clone().unwrap_or_default();
        let is_rerunnable = self.rerunnable != Some(false) && !self.interactive;
        let request = JobRequest {
            name,
            dialect: Dialect::Torque,
            queues: self.queue.iter().cloned().collect(),
            project: self.charged_to(),
            labels: self.labels(),
            limits: RequestedLimits { walltime: plan.walltime, ..RequestedLimits::default() },
            array: self
                .array
                .clone()
                .map(|array| self.throttle.into_iter().fold(array, ArraySpec::with_throttle)),
            requeue: if is_rerunnable { Requeue::SameId } else { Requeue::Never },
            held: self.held == Some(true) || depend.awaits > 0,
            start: self.not_before(server)?.unwrap_or_default(),
            dependencies: depend.dependencies(),
            nice: self.niceness(&plan, server, notices).unwrap_or(0),
            mail_on: self.mail_events(server, notices).unwrap_or_default(),
            reservation: plan.reservation,
            resources: plan.resources,
            ..JobRequest::default()
        };
        let grace = self.kill_delay.unwrap_or(KILL_DELAY).min(Conduct::MAX_GRACE);
        if self.kill_delay > Some(grace) {
            notices
                .note(format_args!("-K is cut to {} seconds, the most there is", grace.as_secs()));
        }
        let conduct = Conduct { dialect: Dialect::Torque, notes, grace, ..Conduct::default() };
        Ok(Translated { request, conduct, env, start_dir, streams })
    }

    fn check(
        &self,
        source: &Source,
        server: &Server,
        notices: &mut Notices,
    ) -> Result<(), QsubError> {
        if self.user.as_ref().is_some_and(|user| *user != server.site.user) {
            return Err(ServerError::new(
                Code::Unauthorized,
                "a job runs as its submitter, so -u names no other",
            )
            .into());
        }
        if self.interactive && self.array.is_some() {
            return Err(QsubError::illegal("-t", "an interactive job cannot be an array"));
        }
        let is_file = matches!(source, Source::File(_));
        let names_files = self.output.is_some() || self.errors.is_some();
        let remarks = [
            (
                self.project.is_some() && !server.is_pro(),
                "-P names the project, as in PBS Pro; in Torque it would name a user",
            ),
            (self.runs_operand && !self.interactive, "-x is ignored without -I"),
            (
                self.interactive && is_file && !self.runs_operand,
                "with -I only the script's directives count; add -x to run it",
            ),
            (
                self.interactive && names_files,
                "-o and -e are ignored: an interactive job writes to the terminal",
            ),
            (
                self.throttle.is_some() && self.array.is_none(),
                "max_run_subjobs is ignored: the job is no array",
            ),
        ];
        remarks.iter().filter(|(applies, _)| *applies).for_each(|(_, remark)| notices.note(remark));
        Ok(())
    }

    fn notes(&self, caller: &Caller<'_>, start_dir: &Path, plan: &Plan) -> Notes {
        let (server, site) = (caller.server, &caller.server.site);
        let work_dir = match (&self.work_dir, &self.start_dir) {
            (Some(folder), _) => tidy(caller.folder.join(folder)),
            (None, Some(_)) => start_dir.to_owned(),
            (None, None) => caller.folder.to_owned(),
        };
        let known = [
            ("HOME", Some(caller.home.as_os_str())),
            ("LOGNAME", Some(site.user.as_ref())),
            ("HOST", Some(site.front_end.as_ref())),
            ("SERVER", Some(server.name().as_ref())),
            ("QUEUE", Some(self.queue.as_ref().unwrap_or(&site.policy.default_queue).as_ref())),
            ("WORKDIR", Some(work_dir.as_os_str())),
            ("INITDIR", self.start_dir.as_ref().map(|_| start_dir.as_os_str())),
        ];
        let variables =
            known.into_iter().chain(REMEMBERED.map(|name| (name, caller.variable(name))));
        let note = |(name, value): (&str, Option<&OsStr>)| {
            Some((format!("{}{name}", inside::FROM_SUBMISSION), value?.into()))
        };
        let mut notes: Notes = variables.filter_map(note).collect();
        notes.extend(server.is_pro().then(|| (inside::PRO.to_owned(), OsText::default())));
        plan.layout.write(&mut notes);
        notes
    }

    pub(in crate::torque) fn charged_to(&self) -> Option<String> {
        self.project.clone().or(self.account.clone())
    }

    pub(in crate::torque) fn labels(&self) -> Labels {
        let awaits = self.depend.as_ref().map(|depend| depend.awaits).filter(|&count| count > 0);
        let labels = [
            (label::RESOURCES, Some(self.resources.clone().without("walltime").to_string())),
            (label::ACCOUNT, self.account.clone().filter(|_| self.project.is_some())),
            (label::JOIN, self.join.map(str::to_owned)),
            (label::KEEP, self.keep.clone()),
            (label::AWAITS, awaits.map(|count| count.to_string())),
        ];
        let given = labels.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?)));
        given.filter(|(_, text)| !text.is_empty()).collect()
    }

    pub(in crate::torque) fn not_before(
        &self,
        server: &Server,
    ) -> Result<Option<Start>, QsubError> {
        let Some(start) = self.start else { return Ok(None) };
        let moment =
            start.after(clock::local(server.now).datetime()).and_then(|at| clock::moment(at).ok());
        let moment = moment.ok_or_else(|| QsubError::illegal("-a", "the date is too far ahead"))?;
        Ok(Some(Start::NotBefore(moment)))
    }

    pub(in crate::torque) fn niceness(
        &self,
        plan: &Plan,
        server: &Server,
        notices: &mut Notices,
    ) -> Option<i32> {
        let nice = self.priority.map(|priority| -priority).or(plan.nice)?;
        if nice < 0 && !server.site.is_administrator {
            notices.note("the priority stays at 0: only an administrator may raise it");
            return Some(0);
        }
        Some(nice)
    }

    pub(in crate::torque) fn mail_events(
        &self,
        server: &Server,
        notices: &mut Notices,
    ) -> Option<MailEvents> {
        let on_failure = MailEvents { failure: true, ..MailEvents::default() };
        let events = self.mail_on.or((!self.mail_to.is_empty()).then_some(on_failure))?;
        if events != MailEvents::default() && !server.site.sends_mail {
            notices.note("no mail will be sent: this site has no mail command");
        }
        Some(events)
    }
}

fn default_name(source: &Source) -> String {
    let name = match source {
        Source::File(path) => path.file_name(),
        Source::Stdin | Source::Program(_) => None,
    };
    let name = name.map_or("STDIN".into(), OsStr::to_string_lossy);
    name[..name.floor_char_boundary(JobSpec::MAX_NAME_BYTES)].to_owned()
}

/// Without `.` and doubled or final slashes.
fn tidy(path: PathBuf) -> PathBuf {
    path.components().collect()
}
