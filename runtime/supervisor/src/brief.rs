//! What is particular to one task of a job.

use std::path::{Path, PathBuf};

use wasq_sandbox::View;
use wasq_task::supervision::{Errors, Task};
use wasq_task::{Environment, Identity, OsText, Surroundings};

#[derive(Default)]
pub(crate) struct Brief {
    /// The dialect's variables, and on top of them the agent's.
    pub env: Environment,
    pub arguments: Vec<OsText>,
    pub identity: Identity,
    pub files: JobFiles,
    /// As [`Surroundings::slots`].
    pub slots: Vec<(String, u32)>,
    /// The files that take its stdout and stderr.
    pub outputs: Vec<OsText>,
}

impl Brief {
    pub(crate) fn new(task: &Task, surroundings: Surroundings) -> Self {
        let Surroundings { mut env, mut files, slots } = surroundings;
        env.extend(task.env.clone());
        files.retain(|(name, _)| Path::new(name).file_name() == Some(name.as_ref()));
        let (arguments, identity) = (task.arguments.clone(), task.identity);
        let errors = if let Errors::To(path) = &task.errors { Some(path) } else { None };
        let outputs = task.output.iter().chain(errors).cloned().collect();
        Self { env, arguments, identity, files: JobFiles(files), slots, outputs }
    }
}

/// The dialect's files, by names that are plain.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct JobFiles(Vec<(String, Vec<u8>)>);

impl JobFiles {
    /// Where the task finds them, if there are any.
    pub(crate) fn folder(&self) -> Option<&'static Path> {
        (!self.0.is_empty()).then_some(Path::new(Surroundings::FOLDER))
    }

    pub(crate) fn under(&self, folder: &Path) -> impl Iterator<Item = (PathBuf, &[u8])> {
        self.0.iter().map(move |(name, text)| (folder.join(name), text.as_slice()))
    }

    pub(crate) fn add_to<'a>(&'a self, view: &mut View<'a>) {
        for (path, text) in self.under(Path::new(Surroundings::FOLDER)) {
            view.file(&path, text, 0o444);
        }
    }
}
