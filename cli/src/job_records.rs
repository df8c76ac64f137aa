//! Where a job's receipt and its trace go.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use wasq_task::{Launch, OsText, Profile, Program};

use crate::failure::Failure;

/// A `record` may replace only an earlier one, which is known by its `start`.
pub fn spare_other_file(record: &str, start: &[u8], typed: &Path) -> Result<(), Failure> {
    let mut found = vec![0; start.len()];
    if typed.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
        && (File::open(typed).and_then(|mut file| file.read_exact(&mut found)).is_err()
            || found != start)
    {
        let cause = format!("{} is there already, and is no {record}", OsText::from(typed));
        return Err(Failure::new(cause, "name another file, or remove that one"));
    }
    Ok(())
}

/// The absolute path of a file that is yet to be written, with no link in its folder.
fn place_of(record: &str, start: &[u8], typed: &Path) -> Result<OsText, Failure> {
    spare_other_file(record, start, typed)?;
    let path = std::path::absolute(typed)?;
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    let found = folder.zip(path.file_name()).map(|(folder, name)| folder.join(name));
    found.filter(|path| !path.is_dir()).map(Into::into).ok_or_else(|| {
        let cause = format!("cannot write the {record} to {}", OsText::from(typed));
        Failure::new(cause, "name a file in a folder that exists")
    })
}

pub fn receipt_of(typed: &Path) -> Result<OsText, Failure> {
    place_of("receipt", wasq_cache::MAGIC, typed)
}

/// Fails too if `launch` cannot have a trace.
pub fn trace_of(launch: &Launch, typed: &Path) -> Result<OsText, Failure> {
    let path = place_of("trace", br#"{"traceEvents":"#, typed)?;
    let granted = launch.grants.iter().filter(|grant| grant.writable).map(|grant| &grant.path);
    let mut writable = granted.chain((!launch.hide_work_dir).then_some(&launch.work_dir));
    let is_in_reach = launch.profile == Profile::Account
        || writable.any(|folder| path.as_path().starts_with(folder.as_path()));
    match launch.program {
        Program::Binary => Err(native_trace()),
        Program::Script(_) if launch.cache => {
            Err(Failure::new("a cached script cannot be traced", "leave out --cache"))
        }
        Program::Script(_) if !is_in_reach => Err(Failure::new(
            format_args!("the script's steps cannot write the trace to {path}"),
            "name a file in the working folder, or grant its folder with --dir",
        )),
        Program::Script(_) | Program::Wasm(_) => Ok(path),
    }
}

pub fn native_trace() -> Failure {
    let cause = "--trace records wasm programs, and this one is native";
    Failure::new(cause, "build it with `wasq cc`, or name its source file")
}
