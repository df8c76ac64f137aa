//! Where the toolchain's parts are kept.
//!
//! A part is a folder named by a hash of all that it is made from, so versions stand side by side
//! and none ever changes. It is built under a lock in a folder of another name, and renamed when
//! whole: a part that exists is complete, and an interrupted build is cleared by the next.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::Observer;
use crate::error::{Error, Result, at};

/// Names the folder of the toolchain, in place of the account's own.
pub const FOLDER_VARIABLE: &str = "WASQ_TOOLCHAIN";
/// Where `wasq toolchain install --system` puts it.
pub const SYSTEM_FOLDER: &str = "/usr/local/lib/wasq/toolchain";
const HASH_DIGITS: usize = 16;

/// The folders that hold parts.
#[derive(Clone, Debug)]
pub struct Store {
    /// Searched first, and never written.
    shared: Option<PathBuf>,
    own: PathBuf,
}

/// One folder of a store.
pub(crate) struct Part {
    pub kind: &'static str,
    /// What people call it.
    pub title: &'static str,
    pub hash: blake3::Hash,
}

impl Part {
    pub fn name(&self) -> String {
        format!("{}-{}", self.kind, &self.hash.to_hex()[..HASH_DIGITS])
    }
}

impl Store {
    /// The machine's parts, and then this account's. It reads variables only.
    pub fn personal() -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let data = variable("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let data = data.or_else(|| Some(std::env::home_dir()?.join(".local/share")));
        let named = variable(FOLDER_VARIABLE).and_then(|path| std::path::absolute(path).ok());
        match named.or_else(|| Some(data?.join("wasq/toolchain"))) {
            Some(own) => Self { shared: Some(SYSTEM_FOLDER.into()), own },
            None => Self::system(),
        }
    }

    /// The parts that every account uses.
    pub fn system() -> Self {
        Self { shared: None, own: SYSTEM_FOLDER.into() }
    }

    /// Where new parts go. A confined compiler needs to read it, and to find it in
    /// [`FOLDER_VARIABLE`]; the machine's folder is among those that every job can read.
    pub fn folder(&self) -> &Path {
        &self.own
    }

    pub(crate) fn find(&self, part: &Part) -> Option<PathBuf> {
        let name = part.name();
        self.shared.iter().chain([&self.own]).map(|root| root.join(&name)).find(|at| at.is_dir())
    }

    /// Finds a part, or has `fill` make it in an empty folder.
    pub(crate) fn obtain(
        &self,
        part: &Part,
        observer: &dyn Observer,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        if let Some(found) = self.find(part) {
            return Ok(found);
        }
        let _lock = self.lock(part, observer).map_err(|cause| Error::ReadOnly {
            part: part.title,
            folder: self.own.clone(),
            cause,
        })?;
        if let Some(found) = self.find(part) {
            return Ok(found);
        }
        let partial = self.own.join(format!(".{}.partial", part.kind));
        let whole = self.own.join(part.name());
        if partial.exists() {
            fs::remove_dir_all(&partial).map_err(at(&partial))?;
        }
        fs::create_dir(&partial).map_err(at(&partial))?;
        if let Err(error) = fill(&partial) {
            // If this fails too, the next attempt clears it.
            let _ = fs::remove_dir_all(&partial);
            return Err(error);
        }
        seal(&partial).and_then(|()| fs::rename(&partial, &whole)).map_err(at(&whole))?;
        Ok(whole)
    }

    fn lock(&self, part: &Part, observer: &dyn Observer) -> io::Result<File> {
        let missing: Vec<_> = self.own.ancestors().take_while(|path| !path.exists()).collect();
        fs::create_dir_all(&self.own)?;
        if self.shared.is_none() {
            // Root's umask must not hide the machine's toolchain.
            missing.into_iter().try_for_each(|folder| set_mode(folder, 0o755))?;
        }
        let path = self.own.join(format!(".{}.lock", part.kind));
        let lock = File::create(&path)?;
        // Whoever can open it can hold it.
        set_mode(&path, 0o600)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            observer.say(&format!("wasq: waiting for another wasq to install {}\n", part.title));
        }
        lock.lock().map(|()| lock)
    }
}

/// Makes a tree readable by all, and durable before it gets its name.
fn seal(path: &Path) -> io::Result<()> {
    let status = path.metadata()?;
    if status.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| seal(&entry?.path()))?;
    }
    set_mode(path, if status.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 })?;
    File::open(path)?.sync_all()
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub(crate) fn write_file(path: &Path, content: &[u8]) -> Result<()> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| fs::write(path, content)).map_err(at(path))
}
