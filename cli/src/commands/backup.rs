//! `backup` and `restore`.

use std::fs::File;
use std::io::BufWriter;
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
    let failed = |cause: BackupError| Failure::plain(format_args!("cannot write {name}: {cause}"));
    // An earlier backup of that name lasts until this one is whole. Only its owner can read it.
    let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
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
