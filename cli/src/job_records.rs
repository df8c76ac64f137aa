//! Where a job's receipt and its trace go.

use std::path::Path;

use wasq_task::{Launch, OsText, Profile, Program};

use crate::failure::Failure;

/// The absolute path of a file that is yet to be written, with no link in its folder.
pub fn place_of(record: &str, typed: &Path) -> Result<OsText, Failure> {
    let path = std::path::absolute(typed)?;
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    let found = folder.zip(path.file_name()).map(|(folder, name)| folder.join(name));
    found.filter(|path| !path.is_dir()).map(Into::into).ok_or_else(|| {
        let cause = format!("cannot write the {record} to {}", OsText::from(typed));
        Failure::new(cause, "name a file in a folder that exists")
    })
}

/// The same for the trace of `launch`, if that can have one.
pub fn trace_of(launch: &Launch, typed: &Path) -> Result<OsText, Failure> {
    let path = place_of("trace", typed)?;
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
