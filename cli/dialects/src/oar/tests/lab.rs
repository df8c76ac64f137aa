//! The real scheduling core, with the commands' pure halves in front of it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use wasq_core::{AgentId, Event, Job, JournalId, Payload, Scheduler, Submitter, Timestamp};
use wasq_protocol::{JobView, Part, PbsFlavour, Private, SiteView};
use wasq_task::{Account, Launch, Profile, Program};

use crate::common::Notices;
use crate::oar::nodes::Numbering;
use crate::oar::stat::{Context, Listing, Stat};
use crate::oar::sub::{self, Site, Sub};
use crate::oar::{Asked, OarError};

/// The machine that the runs were recorded on.
pub const RECORDED: &str = r#"
    nodes = [{ names = "node1", cores = 2, memory = "4G", properties = { mem = "4000" } }]
    queues = [{ name = "default", priority = 2 }, { name = "besteffort", preemption = "kill" }]
"#;

/// Two clusters. One has two switches and simultaneous threads, and the other has GPUs.
pub const VARIED: &str = r#"
    [[nodes]]
    names = "a[1-4]"
    sockets = 2
    cores_per_socket = 4
    threads_per_core = 2
    memory = "16G"
    properties = { cluster = "a", switch = "left" }

    [[nodes]]
    names = "a[5-7]"
    sockets = 2
    cores_per_socket = 4
    threads_per_core = 2
    memory = "16G"
    properties = { cluster = "a", switch = "right" }

    [[nodes]]
    names = "g[1-2]"
    cores = 12
    memory = "16G"
    properties = { cluster = "g", switch = "right" }
    devices = { gpu = { count = 3, model = "a100" } }
"#;

pub const NOW: Timestamp = Timestamp(1_798_195_021_000_000);
pub const ALICE: Account = Account { uid: 4242, gid: 4242 };

pub fn words(line: &str) -> Vec<OsString> {
    shlex::split(line).unwrap().into_iter().map(OsString::from).collect()
}

#[track_caller]
pub fn work<T>(asked: Asked<T>) -> T {
    match asked {
        Asked::Work(work) => work,
        Asked::Text(text) => panic!("got only text: {text}"),
    }
}

pub struct Lab {
    pub scheduler: Scheduler,
    view: SiteView,
    pub notices: Notices,
    /// What the last `oarsub` printed.
    pub stdout: String,
    payloads: Vec<(Arc<Job>, Payload)>,
}

impl Lab {
    pub fn new(site_file: &str) -> Self {
        let site = wasq_site::Site::parse(site_file.as_bytes(), Path::new("site.toml")).unwrap();
        let mut scheduler = Scheduler::new(site.policy.clone());
        let (agent, journal) = (AgentId::LOCAL, JournalId(1));
        let joined = Event::AgentJoined { agent, journal, nodes: site.nodes, leases: Vec::new() };
        scheduler.handle(joined, NOW).unwrap();
        let view = SiteView {
            name: "lab".into(),
            front_end: "front".into(),
            is_virtual: true,
            pbs: PbsFlavour::default(),
            keep_ended: site.keep_ended,
            sends_mail: false,
            is_administrator: false,
            user: "alice".into(),
            policy: site.policy,
        };
        let (notices, stdout, payloads) = Default::default();
        Self { scheduler, view, notices, stdout, payloads }
    }

    pub fn oarsub(&mut self, line: &str) -> Result<JobView, OarError> {
        self.oarsub_with(words(line), b"")
    }

    /// With `script` as the file that `-S` reads.
    pub fn oarsub_with(
        &mut self,
        words: Vec<OsString>,
        script: &[u8],
    ) -> Result<JobView, OarError> {
        self.notices = Notices::default();
        let notices = &mut self.notices;
        let Asked::Work(mut sub) = Sub::parse(words, notices)? else {
            return Err(OarError::misuse(0, "help"));
        };
        if let Some(options) = sub::parse_script(script, "./s.sh".as_ref(), notices)? {
            sub.add(options, notices);
        }
        let nodes: Vec<_> = self.scheduler.nodes().collect();
        let request =
            sub.request(None, Site { view: &self.view, nodes: &nodes, now: NOW }, notices)?;
        let mut payload = Payload::new(Launch::new(Program::Binary, "/bin/bash", "/home/alice"));
        sub.complete(&mut payload, notices)?;
        let spec = wasq_core::JobSpec { request: request.clone(), payload: payload.clone() };
        spec.validate().map_err(|error| OarError::misuse(1, error.to_string()))?;
        let by = Submitter {
            account: ALICE,
            user: "alice".into(),
            groups: Vec::new(),
            is_administrator: false,
            profile: Profile::Account,
        };
        let actions = self.scheduler.handle(Event::submit(by, request.clone()), NOW);
        let actions = actions.map_err(|rejection| sub::refusal(&rejection))?;
        let (job, messages) = (actions.accepted.unwrap(), actions.messages);
        let accepted = wasq_protocol::Accepted { job: job.clone(), messages, estimate: None };
        let lines =
            sub::admission_lines(&sub, &request, Some(&accepted), &self.view.policy, notices);
        let mut stdout = lines.into_bytes();
        if job.tasks() < 100 {
            sub::id_lines(&sub, &job, &mut stdout).unwrap();
        }
        self.stdout = String::from_utf8(stdout).unwrap();
        self.payloads.push((job.clone(), payload));
        Ok(self.task(&job, 0))
    }

    pub fn task(&self, job: &Arc<Job>, task: u32) -> JobView {
        let payload = self.payloads.iter().find(|(known, _)| known.id == job.id).unwrap().1.clone();
        let (part, status) = match job.array {
            Some(_) => (Part::Task(task), self.scheduler.task_status(job.id, task, NOW)),
            None => (Part::Whole, self.scheduler.job_status(job.id, NOW)),
        };
        let private = Some(Box::new(Private { payload, output_file: None, error_file: None }));
        JobView { job: job.clone(), part, status: status.unwrap(), private }
    }

    pub fn numbering(&self) -> Numbering {
        Numbering::new(self.scheduler.nodes().collect())
    }

    pub fn oarstat(&self, line: &str, tasks: &[&JobView]) -> String {
        let stat = work(Stat::parse(words(line), &mut Notices::default()).unwrap());
        let mut context = Context::default();
        context.nodes = self.numbering();
        let mut listing = Listing::new(&stat, &context);
        let text: String = tasks.iter().map(|task| listing.task(task)).collect();
        text + listing.end()
    }

    /// One field of `oarstat -f`.
    #[track_caller]
    pub fn field(&self, task: &JobView, name: &str) -> String {
        let (full, start) = (self.oarstat("-f", &[task]), format!("    {name} = "));
        full.lines().find_map(|line| line.strip_prefix(&start)).expect(&full).to_owned()
    }

    #[track_caller]
    pub fn assert_warned(&self, words: &str) {
        assert!(self.notices.to_string().contains(words), "{words:?} is not in: {}", self.notices);
    }
}
