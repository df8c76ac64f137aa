//! What is kept of a pool: one file, replaced whole.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use wasq_pilot::{Pool, Serial};
use wasq_protocol::Refusal;
use wasq_task::Account;
use wasq_trust::{TokenId, private_file};

use crate::ControllerError;
use crate::error::at;
use crate::error::storage;

const EXTENSION: &str = "pool";

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub pool: Pool,
    /// Whose jobs the pilots are.
    pub owner: Account,
    /// A pilot's node is the one that spent its token.
    pub tokens: BTreeMap<Serial, TokenId>,
}

impl Record {
    pub fn read_all(folder: &Path) -> Result<Vec<Self>, ControllerError> {
        let files = match fs::read_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            other => other.map_err(at(folder))?.flatten().map(|file| file.path()),
        };
        let files = files.filter(|path| path.extension() == Some(EXTENSION.as_ref()));
        files.filter_map(|path| private_file::read(&path).map_err(at(&path)).transpose()).collect()
    }

    /// Returns once it is durable.
    pub async fn write(&self, folder: &Path) -> Result<(), Refusal> {
        let (path, copy) = (self.path(folder), self.clone());
        off_the_runtime(move || private_file::write(&path, &copy)).await
    }

    pub async fn erase(&self, folder: &Path) -> Result<(), Refusal> {
        let (path, folder) = (self.path(folder), folder.to_owned());
        off_the_runtime(move || {
            private_file::remove(&path).and_then(|()| fs::File::open(folder)?.sync_all())
        })
        .await
    }

    fn path(&self, folder: &Path) -> PathBuf {
        folder.join(&self.pool.spec().name).with_extension(EXTENSION)
    }
}

async fn off_the_runtime(
    work: impl FnOnce() -> io::Result<()> + Send + 'static,
) -> Result<(), Refusal> {
    let done = tokio::task::spawn_blocking(work).await.or(Err(Refusal::ShuttingDown))?;
    done.map_err(storage)
}
