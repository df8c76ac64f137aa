//! Which of the owner's files a job's node gets, and which it may change.
//!
//! Both are what a `strict` job could reach if it ran in place.

use std::io;
use std::path::{Path, PathBuf};

use wasq_bundle::{Limits, Tree, is_plain};
use wasq_core::{JobId, OutputPattern, Selector};
use wasq_protocol::Stream;
use wasq_protocol::node::shipping::{Layout, MAX_ENTRIES};
use wasq_task::supervision::Errors;
use wasq_task::{Grant, Home, OsText, Profile, Program};

use super::logs::Terms;
use crate::clients::{is_own_binary, must_hide_work_dir};
use crate::engine::Held;
use crate::peer;

/// Names the grant of the submitter's C toolchain, which is large and made for one architecture.
const TOOLCHAIN_VARIABLE: &str = "WASQ_TOOLCHAIN";
/// As many as the kernel follows in one path.
const MOST_LINKS: u32 = 40;

pub struct Scope {
    pub held: Held,
    pub log_terms: Terms,
    hide_work_dir: bool,
    /// The working folder and the grants. The deepest decides, and of two alike the later.
    folders: Vec<Grant>,
    /// wasq's state and the toolchain, which neither leave nor change.
    withheld: Vec<PathBuf>,
    /// The next command would run whatever was put in its place.
    executable: Option<PathBuf>,
}

impl Scope {
    pub fn new(held: Held, instance: &Home, private_output: bool) -> io::Result<Self> {
        let (launch, owner) = (&held.payload.launch, held.job.owner);
        let home_folder = peer::user(owner.uid).map(|user| user.dir);
        let hide_work_dir = match launch.profile {
            Profile::Strict => launch.hide_work_dir,
            Profile::Account => {
                must_hide_work_dir(launch, owner, home_folder.as_deref(), instance)?
            }
        };
        let work_dir = Grant { path: launch.work_dir.clone(), writable: true };
        let work_dir = (!hide_work_dir).then_some(work_dir);
        let folders: Vec<_> = work_dir.into_iter().chain(launch.grants.clone()).collect();

        let homes = [instance.clone(), Home::system()];
        let homes = homes.into_iter().chain(home_folder.as_deref().map(Home::personal));
        let states = homes.flat_map(|home| [home.state, home.run]).flat_map(std::fs::canonicalize);
        let toolchain = launch.env.get(&TOOLCHAIN_VARIABLE.into());
        let toolchain = folders.iter().filter(|it| !it.writable && Some(&it.path) == toolchain);
        let withheld = states.chain(toolchain.map(|it| it.path.as_path().to_owned())).collect();
        let executable = std::env::current_exe().ok();
        let private_to = private_output.then_some(owner.uid);
        let log_terms = Terms { umask: launch.umask, private_to };
        Ok(Self { held, log_terms, hide_work_dir, folders, withheld, executable })
    }

    /// What to scan, and how it is to stand on the stage. This needs the owner's rights.
    pub fn plan(&self, tree: &Tree) -> (Vec<PathBuf>, Layout) {
        let Held { lease, payload, .. } = &self.held;
        let launch = &payload.launch;
        let takes_work_dir = launch.inputs.is_empty() && !launch.cache && !self.hide_work_dir;
        let work_dir = takes_work_dir.then_some(&launch.work_dir);
        let grants = launch.grants.iter().map(|grant| &grant.path);
        let named = work_dir.into_iter().chain(grants).chain(&launch.inputs).map(OsText::as_path);

        // The supervisor says what is wrong with one of these that is missing.
        let is_readable = |path: &Path| is_plain(path) && tree.open_file(path).is_ok();
        // A script's `$0` leads to its original only if there is one.
        let is_needed = is_own_binary(launch) || matches!(launch.program, Program::Script(_));
        let program = Some(launch.path.as_path()).filter(|path| is_needed && is_readable(path));
        let each_input = |task| {
            let given = self.expand(payload.input.as_ref()?, task);
            let real = self.resolve(given.as_path());
            is_readable(&real).then(|| (given, real.into()))
        };
        let mut inputs: Vec<(OsText, OsText)> =
            lease.tasks.clone().filter_map(each_input).collect();
        inputs.dedup();

        let roots = named.chain(program).chain(inputs.iter().map(|(_, real)| real.as_path()));
        let roots = roots.filter(|root| !self.is_withheld(root)).map(Path::to_owned).collect();
        let writable = self.folders.iter().filter(|it| it.writable).map(|it| &it.path);
        let returned = writable.chain(self.records()).cloned().collect();
        let (hide_work_dir, limits) = (self.hide_work_dir, self.return_limits());
        (roots, Layout { hide_work_dir, returned, limits, inputs })
    }

    /// A renamed input comes back whole, though the job has written nothing.
    pub fn return_limits(&self) -> Limits {
        let written = self.held.job.limits.disk_bytes.unwrap_or(u64::MAX);
        Limits { bytes: written.saturating_add(self.held.ship_limit_bytes), entries: MAX_ENTRIES }
    }

    pub fn stays_here(&self, path: &Path) -> bool {
        self.is_withheld(path) || self.patterns().any(|pattern| self.is_own_log(pattern, path))
    }

    pub fn may_write(&self, path: &Path) -> bool {
        let holders = self.folders.iter().filter(|it| path.starts_with(it.path.as_path()));
        let is_writable = holders.max_by_key(|it| it.path.len()).is_some_and(|it| it.writable);
        let is_record = self.records().any(|record| record.as_path() == path);
        let is_wasq = self.executable.as_deref() == Some(path);
        (is_writable || is_record) && !self.is_withheld(path) && !is_wasq
    }

    /// This needs the owner's rights.
    pub fn log_path(&self, task: u32, stream: Stream) -> Option<PathBuf> {
        let payload = &self.held.payload;
        let pattern = match (stream, &payload.errors) {
            (Stream::Output, _) => payload.output.as_ref(),
            (Stream::Errors, Errors::To(pattern)) => Some(pattern),
            (Stream::Errors, Errors::WithOutput | Errors::Discarded) => None,
        };
        let given = self.expand(pattern?, task);
        Some(self.resolve(given.as_path().parent()?).join(given.as_path().file_name()?))
    }

    /// Follows the links in the path of an `account` job's stream, except where its node could have
    /// put one. The result is opened through no link.
    fn resolve(&self, path: &Path) -> PathBuf {
        let is_account = self.held.payload.launch.profile == Profile::Account;
        let (mut real, mut links_left) = (PathBuf::new(), if is_account { MOST_LINKS } else { 0 });
        let mut rest: Vec<_> = path.iter().rev().map(ToOwned::to_owned).collect();
        while let Some(step) = rest.pop() {
            if step == ".." {
                real.pop();
            } else if step != "." {
                real.push(step);
            }
            if links_left > 0
                && !self.may_write(&real)
                && let Ok(target) = real.read_link()
            {
                links_left -= 1;
                real.pop();
                rest.extend(target.iter().rev().map(ToOwned::to_owned));
            }
        }
        real
    }

    /// The receipt and the trace, which may lie outside the job's folders.
    fn records(&self) -> impl Iterator<Item = &OsText> {
        let launch = &self.held.payload.launch;
        launch.repeat.iter().flat_map(|repeat| &repeat.receipt).chain(&launch.trace)
    }

    fn is_withheld(&self, path: &Path) -> bool {
        self.withheld.iter().any(|folder| path.starts_with(folder))
    }

    fn patterns(&self) -> impl Iterator<Item = &OutputPattern> {
        let errors = match &self.held.payload.errors {
            Errors::To(pattern) => Some(pattern),
            Errors::WithOutput | Errors::Discarded => None,
        };
        self.held.payload.output.iter().chain(errors)
    }

    /// Otherwise each lease of an array would carry the logs of all before it. Any number in the
    /// path may be a task's id or index.
    fn is_own_log(&self, pattern: &OutputPattern, path: &Path) -> bool {
        let job = &self.held.job;
        let words = path.as_os_str().as_encoded_bytes().split(|byte| !byte.is_ascii_digit());
        let numbers = words.filter_map(|word| str::from_utf8(word).ok()?.parse::<u64>().ok());
        let selectors = numbers.flat_map(|number| {
            [JobId(number).into(), Selector { id: job.id, index: number.try_into().ok() }]
        });
        let tasks = selectors.filter_map(|selector| job.select(selector).ok().flatten());
        tasks.chain([0]).any(|task| self.expand(pattern, task).as_path() == path)
    }

    fn expand(&self, pattern: &OutputPattern, task: u32) -> OsText {
        let first = self.held.placement.allotments.first();
        pattern.expand(&self.held.job, task, first.map_or("", |first| &first.node))
    }
}
