//! The variables that wasq sets.

use std::ffi::OsString;
use std::path::Path;

use wasq_task::supervision::Job;
use wasq_task::{Environment, OsText, Ranks};

use super::{COMMANDS, Setting, TMP};

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// What names a job, an attempt or its nodes, and so would keep any run from standing for another.
#[rustfmt::skip]
const PARTICULAR: [&str; 8] = [
    "WASQ_JOB_ID", "WASQ_JOB_NAME", "WASQ_ARRAY_ID", "WASQ_RESTARTS", "WASQ_QUEUE", "WASQ_PROJECT",
    "WASQ_NODE", "WASQ_NODES",
];

/// A reproducible or cached job is the same wherever it is placed.
pub(super) fn forget_placement(job: &mut Job) {
    if job.placement.is_some() && (job.launch.repeat.is_some() || job.launch.cache) {
        job.launch.env.retain(|name, _| !is_particular(name));
    }
}

fn is_particular(name: &OsText) -> bool {
    PARTICULAR.iter().any(|particular| **name == **particular)
}

/// How a program learns its share of the job.
pub(crate) fn rank_variables(ranks: Ranks) -> [(OsText, OsText); 2] {
    [("WASQ_RANKS", ranks.count), ("WASQ_CORES", ranks.cores_each)]
        .map(|(name, count)| (name.into(), count.to_string().into()))
}

impl Setting {
    /// The job's variables: defaults, then the submitter's, then those that wasq vouches for.
    pub(crate) fn environment(&self, of_task: &Environment) -> Environment {
        let mut env = Environment::new();
        if self.is_strict() {
            for (name, value) in [("HOME", TMP), ("LANG", "C.UTF-8")] {
                env.insert(name.into(), value.into());
            }
        }
        env.extend(self.job.launch.env.clone());
        env.insert("PWD".into(), self.work_dir().into());
        env.extend(rank_variables(self.job.launch.ranks));
        let is_shown = |(name, _): &(OsText, _)| !(self.job.launch.cache && is_particular(name));
        env.extend(of_task.clone().into_iter().filter(is_shown));
        put_commands_on_path(&mut env, 1);
        env
    }
}

/// For a process whose job has had its say on the order of its `PATH`.
pub(crate) fn keep_commands_on_path(env: &mut Environment) {
    put_commands_on_path(env, usize::MAX);
}

/// Puts wasq's commands first, unless they are among the first `places` already.
fn put_commands_on_path(env: &mut Environment, places: usize) {
    let path = env.entry("PATH".into()).or_insert_with(|| SYSTEM_PATH.into());
    if !std::env::split_paths(&**path).take(places).any(|folder| folder == Path::new(COMMANDS)) {
        *path = OsString::from_iter([COMMANDS.as_ref(), ":".as_ref(), &**path]).into();
    }
}
