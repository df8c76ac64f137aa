//! A whole instance in one zip file: the store's records, and the files that cannot be made again.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use wasq_core::{Change, JournalId};
use wasq_protocol::lock::{DaemonLock, LockError};
use wasq_protocol::{Client, ClientError};
use wasq_store::{Batch, SledStore, Store, StoreError};
use wasq_task::Home;
use wasq_task::units::Size;
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::engine::make_room;
use crate::site;

/// The entry that holds the records. Its name gives the format of the backup.
const RECORDS: &str = "wasq-records-1";

/// Why a backup could not be made or restored.
#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    /// There is nothing to back up.
    #[error("{} holds no queue", .0.display())]
    NoInstance(PathBuf),
    /// A restore would mix two instances.
    #[error("{} is not empty", .0.display())]
    NotEmpty(PathBuf),
    /// The file is some other zip file, or a later version's backup.
    #[error("it is not a backup that this version of wasq can read")]
    Unknown,
    /// The disk of the state folder is too small.
    #[error("it holds {}, and the state folder's disk has {} free", Size(*bytes), Size(*free_bytes))]
    TooLarge {
        /// What it takes unpacked.
        bytes: u64,
        /// What there is.
        free_bytes: u64,
    },
    /// The file is no zip file, or is cut short.
    #[error(transparent)]
    Zip(#[from] ZipError),
    /// A file could not be copied.
    #[error("{}: {cause}", path.display())]
    Copy {
        /// Its name in the state folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The system refused something else.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The controller's lock is unusable.
    #[error(transparent)]
    Lock(#[from] LockError),
    /// The running controller did not give its records.
    #[error(transparent)]
    Controller(#[from] ClientError),
    /// The records are unusable.
    #[error(transparent)]
    Store(#[from] StoreError),
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> BackupError {
    move |cause| BackupError::Copy { path: path.to_owned(), cause }
}

/// Where a running controller leaves its records when it is asked for them.
pub(crate) fn export_file(home: &Home) -> PathBuf {
    home.database().join("export")
}

/// Writes a backup of the instance in `home`, whether or not it runs.
pub fn back_up(home: &Home, file: impl Write + Seek) -> Result<(), BackupError> {
    if !home.database().try_exists().map_err(at(&home.state))? {
        return Err(BackupError::NoInstance(home.state.clone()));
    }
    // While this is locked, the controller deletes no content and no other backup begins.
    let content = File::open(home.content()).map_err(at(&home.content()))?;
    content.lock()?;
    let mut zip = ZipWriter::new(file);
    zip.start_file(RECORDS, options(0o600))?;
    match DaemonLock::take(&home.controller_lock()) {
        Ok(_lock) => {
            make_room(&home.database());
            SledStore::open(&home.database())?.export(&mut BufWriter::new(&mut zip))?;
        }
        Err(LockError::Held { .. }) => {
            let exported = Client::connect(home).and_then(|mut client| client.export());
            let records = File::open(export_file(home));
            crate::folders::remove_if_there(&export_file(home))?;
            exported?;
            io::copy(&mut records?, &mut zip)?;
        }
        Err(other) => return Err(other.into()),
    }
    for part in [site::memo(home), home.keys(), home.pilots(), home.content(), home.archive()] {
        add(&mut zip, &home.state, &part)?;
    }
    Ok(zip.finish()?.flush()?)
}

fn options(mode: u32) -> SimpleFileOptions {
    SimpleFileOptions::default().compression_level(Some(1)).large_file(true).unix_permissions(mode)
}

/// Adds a file or a folder, unless it is not there or has just gone.
fn add(
    zip: &mut ZipWriter<impl Write + Seek>,
    state: &Path,
    path: &Path,
) -> Result<(), BackupError> {
    let mut file = match File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
        file => file.map_err(at(path))?,
    };
    let (found, name) = (file.metadata()?, path.strip_prefix(state).unwrap_or(path));
    if found.is_dir() {
        zip.add_directory_from_path(name, options(0o700))?;
        return fs::read_dir(path)?.try_for_each(|inner| add(zip, state, &inner?.path()));
    }
    zip.start_file_from_path(name, options(found.permissions().mode()))?;
    io::copy(&mut file, zip).map(drop).map_err(at(path))
}

/// Whether `file` is a backup, of whatever version.
pub fn is_backup(file: File) -> bool {
    let stem = RECORDS.trim_end_matches(|character: char| character.is_ascii_digit());
    ZipArchive::new(BufReader::new(file))
        .is_ok_and(|zip| zip.file_names().any(|name| name.starts_with(stem)))
}

fn require_room_for(zip: &ZipArchive<impl Read + Seek>, state: &Path) -> Result<(), BackupError> {
    let bytes = zip.decompressed_size().map_or(0, |bytes| bytes.try_into().unwrap_or(u64::MAX));
    match wasq_content::free_bytes(state) {
        Some(free_bytes) if free_bytes < bytes => Err(BackupError::TooLarge { bytes, free_bytes }),
        _ => Ok(()),
    }
}

/// Makes the instance of a backup in `home`, which must be empty. If that fails, it stays so.
pub fn restore(home: &Home, backup: File) -> Result<(), BackupError> {
    // In any other file, the whole of it would be searched for a zip's directory.
    let mut start = [0; 2];
    if backup.read_exact_at(&mut start, 0).is_err() || start != *b"PK" {
        return Err(BackupError::Unknown);
    }
    let mut zip = ZipArchive::new(BufReader::new(backup))?;
    zip.index_for_name(RECORDS).ok_or(BackupError::Unknown)?;
    let mut folders = DirBuilder::new();
    folders.recursive(true).mode(0o700).create(&home.state).map_err(at(&home.state))?;
    if fs::read_dir(&home.state)?.flatten().any(|entry| entry.file_name() != "lost+found") {
        return Err(BackupError::NotEmpty(home.state.clone()));
    }
    require_room_for(&zip, &home.state)?;
    let draft = tempfile::Builder::new().prefix("restoring").tempdir_in(&home.state)?;
    for number in 0..zip.len() {
        let entry = zip.by_index(number)?;
        let name = entry.enclosed_name().ok_or(BackupError::Unknown)?;
        let path = draft.path().join(&name);
        if entry.is_dir() {
            folders.create(path)?;
        } else {
            let mode = entry.unix_mode().unwrap_or(0o600) & 0o700;
            let file = File::options().write(true).create_new(true).mode(mode).open(path);
            let bytes = entry.size();
            let mut entry = entry.take(bytes.saturating_add(1));
            if file.and_then(|mut file| io::copy(&mut entry, &mut file)).map_err(at(&name))? > bytes
            {
                return Err(BackupError::Unknown);
            }
        }
    }
    let records = draft.path().join(RECORDS);
    let database = Home::at(draft.path()).database();
    disown_journals(SledStore::import(&database, BufReader::new(File::open(&records)?))?)?;
    fs::remove_file(records)?;

    // No controller may start on a part of it.
    let _lock = DaemonLock::take(&home.controller_lock())?;
    for part in fs::read_dir(draft.path())?.collect::<io::Result<Vec<_>>>()? {
        fs::rename(part.path(), home.state.join(part.file_name()))?;
    }
    Ok(rustix::fs::syncfs(File::open(&home.state)?).map_err(io::Error::from)?)
}

/// A node that has the journal on record shows that a task which it does not know never started.
/// That no longer holds: it forgets each task whose result it has delivered since the backup.
fn disown_journals(mut store: SledStore) -> Result<(), StoreError> {
    let other =
        |(agent, JournalId(id))| Change::Agent { agent, journal: JournalId(id.wrapping_add(1)) };
    let changes = store.records()?.agents.into_iter().map(other).collect();
    store.commit(&Batch { changes, ..Batch::default() })
}
