//! What a job's owner asked for, before a queue and the rules added to it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasq_task::printable;

use crate::{Amendment, Job, JobRequest, Memory, Resources};

/// The parts of a request that admission may change, as they were before. They are admitted again
/// when the job moves to another queue.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Asked {
    /// `None` if they are the job's without its walltimes and default memory, as they mostly are.
    pub(crate) resources: Option<Arc<Resources>>,
    walltime: Option<Duration>,
    project: Option<Arc<str>>,
}

fn without_defaults(mut resources: Resources) -> Resources {
    for alternative in &mut resources.alternatives {
        alternative.walltime = None;
    }
    drop_default_memory(&mut resources);
    resources
}

fn drop_default_memory(resources: &mut Resources) {
    for group in resources.alternatives.iter_mut().flat_map(|one| &mut one.groups) {
        group.memory.take_if(|memory| matches!(memory, Memory::UpToPerCore(_)));
    }
}

impl Asked {
    /// For a request that has become `admitted`. It shares `alike` if that is the same.
    pub(crate) fn of(
        request: &JobRequest,
        admitted: &Resources,
        alike: Option<&Arc<Resources>>,
    ) -> Self {
        let is_implied = without_defaults(admitted.clone()) == request.resources;
        let resources = (!is_implied).then(|| {
            let shared = alike.filter(|alike| ***alike == request.resources);
            shared.cloned().unwrap_or_else(|| Arc::new(request.resources.clone()))
        });
        let project = request.project.as_deref().map(|project| printable(project).into());
        Self { resources, walltime: request.limits.walltime, project }
    }
}

impl Job {
    /// `request`, with only what the owner has asked for at submission and in changes up to `change`.
    pub(crate) fn as_asked(&self, mut request: JobRequest, change: &Amendment) -> JobRequest {
        let Asked { resources, walltime, project } = &self.asked;
        let implied = || without_defaults((*self.resources).clone());
        let mut resources = resources.as_deref().cloned().unwrap_or_else(implied);
        // New resources may be an edited copy of the admitted ones, so only what differs is asked for.
        if let Some(mut new) = change.resources.clone() {
            if new.filter == self.resources.filter {
                new.filter = resources.filter;
            }
            if new.alternatives == self.resources.alternatives {
                new.alternatives = resources.alternatives;
            } else {
                drop_default_memory(&mut new);
            }
            resources = Resources { platform: resources.platform, ..new };
        }
        if change.walltime.is_some() {
            resources.alternatives.iter_mut().for_each(|one| one.walltime = None);
        }
        request.resources = resources;
        request.limits.walltime = change.walltime.or(*walltime);
        request.project = change.project.clone().or(project.as_deref().map(str::to_owned));
        request
    }
}
