//! Turns what was asked for into the parts of a job.

use std::path::{Path, PathBuf};
use std::time::Duration;

use wasq_core::{
    Dependencies, JobRequest, JobSpec, MailEvents, Payload, Policy, RequestedLimits, Requeue, Start,
};
use wasq_protocol::SiteView;
use wasq_task::{Conduct, Dialect, Environment, Launch, OsText, Program, Recipients};

use super::{Asked, Kind, MemoryPer, Tool};
use crate::common::Notices;
use crate::slurm::surroundings::{FILLED_BY, OVERCOMMITTED_TASKS, WHOLE_CORES, describes_a_job};
use crate::slurm::values::memory::MIB;
use crate::slurm::values::time::{UNLIMITED, long_span};
use crate::slurm::{Error, Files, files};

/// How long a batch script has to tidy up after SIGTERM.
pub const BATCH_GRACE: Duration = Conduct::MAX_GRACE;
/// Someone is waiting for an attended job, and an interactive shell ignores SIGTERM.
const ATTENDED_GRACE: Duration = Duration::from_secs(2);

/// Where a job is submitted.
#[derive(Clone, Copy, Debug)]
pub struct Setting<'a> {
    /// The site.
    pub site: &'a SiteView,
    /// The folder that the command was typed in.
    pub submit_dir: &'a Path,
    /// What the job's own program is.
    pub kind: Kind,
}

impl Asked {
    /// The job, but for its files, which [`Asked::files`] names.
    pub fn spec(
        &self,
        launch: Launch,
        setting: Setting<'_>,
        notices: &mut Notices,
    ) -> Result<JobSpec, Error> {
        let Setting { site, kind, .. } = setting;
        self.general.check_cluster(site)?;
        let (resources, tasks) = self.resources(notices)?;
        let mut labels = self.labels.clone();
        labels.extend(kind.name().map(|name| (Kind::KEY.into(), name.into())));
        let request = JobRequest {
            name: self.name.clone().unwrap_or_else(|| self.default_name()),
            dialect: Dialect::Slurm,
            queues: self.partitions.clone(),
            project: self.account.clone(),
            types: self.types(&site.policy, notices),
            labels,
            resources,
            limits: RequestedLimits {
                walltime: self.walltime(&site.policy, notices),
                ..RequestedLimits::default()
            },
            array: self.array.clone(),
            requeue: if kind == Kind::Batch && !self.no_requeue {
                Requeue::SameId
            } else {
                Requeue::Never
            },
            held: self.hold,
            start: self
                .begin
                .filter(|&begin| begin > self.now)
                .map_or(Start::Soon, Start::NotBefore),
            reservation: self.reservation.clone(),
            dependencies: Dependencies {
                cancel_if_unmet: self.cancel_if_unmet,
                ..self.dependencies.clone()
            },
            nice: self.nice,
            mail_on: self.mail_on,
        };
        if !site.sends_mail && (self.mail_on != MailEvents::default() || !self.mail_to.is_empty()) {
            notices.note("no mail will be sent, because this site has no mail command");
        }
        let mut payload = Payload::new(launch);
        payload.conduct = self.conduct(setting, tasks, payload.launch.program);
        payload.append = self.switches.append.unwrap_or(false);
        payload.mail_to = if site.sends_mail { self.mail_to.clone() } else { Vec::new() };
        // A script's `mpirun` starts this many. Any other program is one task, and runs once.
        if kind != Kind::Task && !self.overcommit {
            payload.launch.ranks.count = tasks;
        }
        payload.launch.ranks.cores_each = self.cpus_per_task.unwrap_or(1);
        Ok(JobSpec { request, payload })
    }

    /// Whether an `srun` outside a job needs no step: it has one task, on the caller's own streams.
    pub fn is_one_plain_task(&self) -> bool {
        let streams = [&self.input, &self.output, &self.errors];
        let is_plain = !self.switches.label && !self.switches.multi_prog && streams == [&None; 3];
        let has_one = matches!(self.resources(&mut Notices::default()), Ok((_, 1)));
        is_plain && has_one && self.gpus.is_none()
    }

    /// What `--output` and `--error` name, with no placeholder filled in.
    pub fn typed_outputs(&self) -> impl Iterator<Item = &Path> {
        self.output.iter().chain(&self.errors).map(Path::new)
    }

    /// A batch script's streams.
    pub fn files(&self, work_dir: &Path, notices: &mut Notices) -> Files {
        let is_array = self.array.is_some();
        let default = if is_array { "slurm-%A_%a.out" } else { "slurm-%j.out" };
        let mut pattern = |typed: &std::ffi::OsStr| -> PathBuf {
            files::of_job(typed, work_dir, is_array, notices)
        };
        Files {
            output: pattern(self.output.as_deref().unwrap_or(default.as_ref())),
            errors: self.errors.as_deref().map(&mut pattern),
            input: self.input.as_deref().map(&mut pattern),
        }
    }

    /// The variables that a new job is given: `inherited` is what may be passed on unasked, and `own` is
    /// all of the caller's. None that describe the caller's own job is among them.
    pub fn environment(
        &self,
        mut inherited: Environment,
        own: &Environment,
        notices: &mut Notices,
    ) -> Environment {
        inherited.retain(|name, _| !describes_a_job(name));
        self.exported(inherited, own, notices)
    }

    /// What `--export` leaves of `all`, and adds to it.
    pub(in crate::slurm) fn exported(
        &self,
        mut all: Environment,
        own: &Environment,
        notices: &mut Notices,
    ) -> Environment {
        let Some(export) = &self.export else { return all };
        let is_kept = |name: &OsText| {
            ["SLURM", "WASQ_"]
                .iter()
                .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
        };
        all.retain(|name, _| export.all || is_kept(name));
        for (name, value) in &export.named {
            match value.as_ref().or(own.get(name)) {
                Some(value) => drop(all.insert(name.clone(), value.clone())),
                None => notices.note(format_args!("--export names {name}, which is not set")),
            }
        }
        all
    }

    fn default_name(&self) -> String {
        let program = self.command.first().and_then(|word| word.as_path().file_name());
        let name = match (self.tool, program) {
            (Tool::Salloc, _) if self.switches.no_shell => "no-shell".into(),
            (Tool::Salloc, _) => "interactive".into(),
            (_, Some(program)) => program.to_string_lossy(),
            (_, None) if self.wrap.is_some() => "wrap".into(),
            (_, None) => "sbatch".into(),
        };
        name[..name.floor_char_boundary(JobSpec::MAX_NAME_BYTES)].to_owned()
    }

    fn types(&self, policy: &Policy, notices: &mut Notices) -> Vec<String> {
        let Some(qos) = self.labels.get("qos").filter(|qos| *qos != "normal") else {
            return Vec::new();
        };
        if policy.rules.iter().any(|rule| rule.job_type.as_ref() == Some(qos)) {
            return vec![qos.clone()];
        }
        notices.note(format_args!("--qos={qos} is only recorded: this site has no rule for it"));
        Vec::new()
    }

    /// No limit means the most that the partition allows.
    fn walltime(&self, policy: &Policy, notices: &mut Notices) -> Option<Duration> {
        if self.time != Some(UNLIMITED) {
            return self.time;
        }
        let queue = policy.queue(self.partitions.first().unwrap_or(&policy.default_queue))?;
        let routes = queue.routes.iter().filter_map(|name| policy.queue(name));
        let behind = routes.map(|queue| queue.limits.walltime.unwrap_or(UNLIMITED)).max();
        let most = queue.limits.walltime.or(behind).unwrap_or(UNLIMITED);
        if most < UNLIMITED {
            notices.note(format_args!(
                "the time limit is {}, the most in partition {}",
                long_span(most),
                queue.name
            ));
        }
        Some(most)
    }

    /// The notes are the job's variables, as far as they are known at submission.
    fn conduct(&self, setting: Setting<'_>, tasks: u32, program: Program) -> Conduct {
        let number = |count: Option<u32>| count.map(|count| OsText::from(count.to_string()));
        let counts_tasks = self.tasks.or(self.tasks_per_node).or(self.tasks_per_gpu).is_some();
        let gpus = |gpus: &Option<wasq_core::Devices>| number(gpus.as_ref().map(|gpus| gpus.count));
        let memory = |per| {
            self.memory
                .filter(|asked| asked.0 == per)
                .map(|asked| (asked.1 / MIB).to_string().into())
        };
        let export = self.export.as_ref().filter(|export| !export.all || !export.named.is_empty());
        let distribution = self.plane.map(|size| if size == 1 { "cyclic" } else { "plane" });
        // The tasks of `srun`, and the ranks of a wasm program, are counted at submission.
        let fills_nodes = self.exclusive
            && matches!(setting.kind, Kind::Batch | Kind::Shell)
            && !matches!(program, Program::Wasm(_));
        let cpu = if self.whole_cores { WHOLE_CORES } else { "threads" };
        let notes = [
            (FILLED_BY, fills_nodes.then(|| cpu.into())),
            (Kind::KEY, setting.kind.name().map(OsText::from)),
            (OVERCOMMITTED_TASKS, number(Some(tasks).filter(|_| self.overcommit))),
            ("SLURM_CPUS_PER_GPU", number(self.cpus_per_gpu)),
            ("SLURM_CPUS_PER_TASK", number(self.cpus_per_task)),
            ("SLURM_DISTRIBUTION", distribution.map(OsText::from)),
            ("SLURM_DIST_PLANESIZE", number(self.plane.filter(|&size| size > 1))),
            ("SLURM_EXPORT_ENV", export.map(|export| export.text.clone())),
            ("SLURM_GPUS", gpus(&self.gpus)),
            ("SLURM_GPUS_PER_NODE", gpus(&self.gpus_per_node)),
            ("SLURM_GPUS_PER_TASK", gpus(&self.gpus_per_task)),
            ("SLURM_JOB_QOS", Some(self.labels.get("qos").map_or("normal", String::as_str).into())),
            ("SLURM_JOB_RESERVATION", self.reservation.as_ref().map(OsText::from)),
            ("SLURM_MEM_PER_GPU", memory(MemoryPer::Gpu)),
            ("SLURM_MEM_PER_NODE", memory(MemoryPer::Node)),
            ("SLURM_NTASKS", number(Some(tasks).filter(|_| counts_tasks))),
            ("SLURM_NTASKS_PER_NODE", number(self.tasks_per_node)),
            (
                "SLURM_OPEN_MODE",
                self.switches.append.map(|append| if append { "a" } else { "t" }.into()),
            ),
            ("SLURM_OVERCOMMIT", self.overcommit.then(|| "1".into())),
            ("SLURM_SUBMIT_DIR", Some(setting.submit_dir.into())),
            ("SLURM_SUBMIT_HOST", Some((&setting.site.front_end).into())),
        ];
        let mut warning = self.warning;
        if let (Some(warning), Kind::Task) = (&mut warning, setting.kind) {
            warning.signal.to = Recipients::Script;
        }
        Conduct {
            dialect: Dialect::Slurm,
            notes: notes
                .into_iter()
                .filter_map(|(name, value)| Some((name.into(), value?)))
                .collect(),
            attended: false,
            warning,
            grace: if setting.kind == Kind::Batch { BATCH_GRACE } else { ATTENDED_GRACE },
        }
    }
}
