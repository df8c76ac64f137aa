//! What jobs run, read from the store and fitted to the job as it was admitted.

use std::cell::RefCell;
use std::ops::Range;
use std::path::PathBuf;

use wasq_core::{Job, JobId, Payload};
use wasq_store::{Store, StoreError};
use wasq_task::{Environment, OsText, Profile};

/// Reads payloads, and keeps the last: an array's is wanted again for each lease and each row.
pub struct Payloads {
    content: PathBuf,
    last: RefCell<Option<Unpacked>>,
}

/// A payload with its two large parts taken out, so that they are copied only where needed.
struct Unpacked {
    id: JobId,
    rest: Payload,
    env: Environment,
    task_arguments: Vec<Vec<OsText>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variables {
    With,
    Without,
}

impl Payloads {
    pub fn new(content: PathBuf) -> Self {
        Self { content, last: RefCell::new(None) }
    }

    /// What `job` runs, with the arguments of these tasks only.
    pub fn read(
        &self,
        store: &dyn Store,
        job: &Job,
        tasks: Range<u32>,
        variables: Variables,
    ) -> Result<Payload, StoreError> {
        let (id, mut last) = (job.payload_id(), self.last.borrow_mut());
        let unpacked = match last.take().filter(|last| last.id == id) {
            Some(unpacked) => unpacked,
            None => {
                let mut rest = store.payload(id)?.unpack(&self.content, job.owner.uid)?;
                let env = std::mem::take(&mut rest.launch.env);
                let task_arguments = std::mem::take(&mut rest.task_arguments);
                Unpacked { id, rest, env, task_arguments }
            }
        };
        let Unpacked { rest, env, task_arguments, .. } = last.insert(unpacked);
        let mut payload = rest.clone();
        let of_task = |task| task_arguments.get(job.payload_task(task) as usize).cloned();
        payload.task_arguments = tasks.map_while(of_task).collect();
        if variables == Variables::With {
            payload.launch.env = env.clone();
        } else {
            payload.merely_inherited.clear();
        }
        // A queue can tighten the sandbox, and never loosen it.
        if job.profile == Profile::Strict {
            payload.launch.profile = Profile::Strict;
            for name in std::mem::take(&mut payload.merely_inherited) {
                payload.launch.env.remove(&name);
            }
        }
        payload.launch.hide_work_dir &= payload.launch.profile == Profile::Strict;
        Ok(payload)
    }
}
