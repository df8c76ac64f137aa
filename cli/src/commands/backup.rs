//! `backup` and `restore`.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use clap::Args;
use wasq_controller::BackupError;
use wasq_task::OsText;

use crate::failure::{Exit, Failure};
use crate::instance::Instance;

#[derive(Args)]
pub struct Options {
    /// The backup, which is a zip file
    file: PathBuf,
}

pub fn back_up(Options { file }: &Options) -> Exit {
    let (home, name) = (Instance::to_run()?.home, OsText::from(file));
    let failed = |cause: BackupError| {
        let text = format!("cannot write {name}: {cause}");
        match cause {
            BackupError::Copy { cause, .. } if cause.kind() == io::ErrorKind::PermissionDenied => {
                Failure::new(text, "only the account that owns the state folder can make a backup")
            }
            _ => Failure::plain(text),
        }
    };
    let file = &destination(file, &home.state).map_err(|cause| failed(cause.into()))?;
    // An earlier backup of that name lasts until this one is whole. Only its owner can read it.
    let folder = file.parent().unwrap_or(file);
    let draft = tempfile::NamedTempFile::new_in(folder).map_err(|cause| failed(cause.into()))?;
    wasq_controller::back_up(&home, BufWriter::new(draft.as_file())).map_err(failed)?;
    let keep = || {
        draft.as_file().sync_all()?;
        draft.persist(file)?;
        File::open(folder)?.sync_all()
    };
    keep().map_err(|cause| failed(cause.into()))?;
    say!("wasq: {name} holds {}, with its keys; keep it private", OsText::from(&home.state));
    Ok(0)
}

/// The path that the backup is renamed to, which replaces whatever has that name.
fn destination(file: &Path, state: &Path) -> io::Result<PathBuf> {
    let real = if file.is_symlink() || file.exists() {
        let real = file.canonicalize().ok().filter(|real| real.is_file());
        let real = real.ok_or_else(|| io::Error::other("it is not a plain file"))?;
        if real.metadata()?.len() > 0 && !wasq_controller::is_backup(File::open(&real)?) {
            return Err(io::Error::other("it is there already, and is no backup"));
        }
        real
    } else {
        let whole = std::path::absolute(file)?;
        let (folder, name) =
            whole.parent().zip(whole.file_name()).ok_or(io::ErrorKind::NotFound)?;
        folder.canonicalize()?.join(name)
    };
    if state.canonicalize().is_ok_and(|state| real.starts_with(state)) {
        return Err(io::Error::other("it would be inside the state folder that it copies"));
    }
    Ok(real)
}

pub fn restore(Options { file }: &Options) -> Exit {
    let (home, name) = (Instance::to_run()?.home, OsText::from(file));
    let backup = File::open(file).map_err(BackupError::from);
    backup.and_then(|backup| wasq_controller::restore(&home, backup)).map_err(|cause| {
        let text = format!("cannot restore {name}: {cause}");
        match cause {
            BackupError::NotEmpty(_) => Failure::new(text, "run `wasq down`, and move it away"),
            _ => Failure::plain(text),
        }
    })?;
    say!("wasq: restored {}; `wasq up` starts it", OsText::from(&home.state));
    Ok(0)
}
