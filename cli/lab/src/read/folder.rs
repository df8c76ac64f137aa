//! The files that a lab names.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use wasq_task::units::Size;
use wasq_toml::{Read, Value};

use crate::{Data, Files};

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_TOTAL_BYTES: u64 = 1 << 30;

/// The lab file's folder. A file that is named twice is read once.
pub(super) struct Folder<'a> {
    path: &'a Path,
    read: RefCell<HashMap<PathBuf, Data>>,
    total_bytes: Cell<u64>,
}

impl<'a> Folder<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, read: RefCell::default(), total_bytes: Cell::new(0) }
    }

    pub fn existing(&self, value: Value) -> Read<PathBuf> {
        let path = self.path.join(value.text()?);
        match path.metadata() {
            Ok(_) => Ok(path),
            Err(cause) => {
                Err(value.mistake(format_args!("cannot read {}: {cause}", path.display())))
            }
        }
    }

    pub fn data(&self, value: Value) -> Read<Data> {
        let path = self.existing(value)?;
        if let Some(data) = self.read.borrow().get(&path) {
            return Ok(data.clone());
        }
        let refuse = |cause: &str| value.mistake(format_args!("{} {cause}", path.display()));
        let file = path.metadata().ok().filter(|it| it.is_file());
        let bytes = file.ok_or_else(|| refuse("is not a plain file; name each file"))?.len();
        self.total_bytes.set(self.total_bytes.get().saturating_add(bytes));
        if bytes > MAX_FILE_BYTES || self.total_bytes.get() > MAX_TOTAL_BYTES {
            let (each, all) = (Size(MAX_FILE_BYTES), Size(MAX_TOTAL_BYTES));
            return Err(refuse(&format!("is past the limit of {each} a file and {all} a lab")));
        }
        let read =
            std::fs::read(&path).map_err(|cause| refuse(&format!("cannot be read: {cause}")));
        let data = Data::from(read?.as_slice());
        self.read.borrow_mut().insert(path, data.clone());
        Ok(data)
    }

    /// A list of paths, which the job knows by the same names, or a table of its names and their paths.
    pub fn files(&self, value: Value) -> Read<Files> {
        let is_table = value.raw().is_table();
        let mut files = Files::new();
        for entry in if is_table { value.entries()? } else { value.items() } {
            if entry.raw().is_table() && is_table {
                return Err(
                    entry.mistake("put a name with a dot in quotes, as in \"out.txt\" = ...")
                );
            }
            let name = inner_name(entry, if is_table { entry.key } else { entry.str()? })?;
            let as_folder = format!("{name}/");
            let below = files.range(as_folder.clone()..).next();
            if below.is_some_and(|(other, _)| other.starts_with(&as_folder))
                || name.match_indices('/').any(|(at, _)| files.contains_key(&name[..at]))
            {
                return Err(entry.mistake("one name is used for both a file and a folder"));
            }
            files.insert(name, self.data(entry)?);
        }
        Ok(files)
    }
}

/// A path that stays inside a job's folder, and that no command takes for an option.
pub(super) fn inner_name(value: Value, name: &str) -> Read<String> {
    let name = name.trim_start_matches("./");
    let is_plain = |step: &str| !["", ".", ".."].contains(&step) && step.len() <= 255;
    if name.split('/').all(is_plain)
        && !name.starts_with(['-', '@'])
        && !name.contains(|it: char| it.is_control() || it == '\\')
    {
        return Ok(name.to_owned());
    }
    Err(value.mistake(format_args!(
        "{name:.80?} is no name inside the job's folder; write it like \"sum.c\" or \"data/in.txt\""
    )))
}
