//! What a native job finds in its sandbox beside the system and its own folders.

use std::io::Write;
use std::net::Ipv4Addr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use wasq_sandbox::{Access, View};

use crate::TaskError;
use crate::setting::{COMMAND_NAMES, COMMANDS, Setting};

/// Where a job's captured script is kept inside its sandbox.
const SCRIPTS: &str = "/dev/wasq/script";
/// Where the amended copies of the system's settings are.
const AMENDED: &str = "/dev/wasq/etc";
/// Virtual nodes have the loopback addresses from this one on.
const FIRST_NODE_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 1, 0, 1);

pub(super) fn add_commands(setting: &Setting, view: &mut View) {
    let folder = Path::new(COMMANDS);
    // If it has been removed under a running instance, only steps have to fail.
    if setting.host.executable.is_file() {
        view.provide(&folder.join("wasq"), &setting.host.executable);
    }
    view.links(folder, &COMMAND_NAMES, Path::new("wasq"));
    // A login shell reads this, and on Debian it sets PATH afresh.
    if !setting.is_strict() {
        let lines = format!("case $PATH in {COMMANDS}:*) ;; *) PATH={COMMANDS}:$PATH ;; esac\n");
        amend(view, "profile", lines.as_bytes());
    }
}

/// Makes the names of the job's nodes lead to them, as far as it has a network.
pub(super) fn add_node_names(setting: &Setting, view: &mut View) {
    let on_loopback = |names: Vec<String>| {
        let addresses = (FIRST_NODE_ADDRESS.to_bits()..).map(|bits| Ipv4Addr::from(bits).into());
        names.into_iter().zip(addresses).collect()
    };
    let hosts = match &setting.job.part {
        Some(part) if !setting.is_strict() => part.addresses.clone(),
        _ if setting.is_virtual() => {
            on_loopback(setting.cores_by_node().into_iter().map(|(name, _)| name).collect())
        }
        _ => on_loopback(setting.host_name().map(str::to_owned).into_iter().collect()),
    };
    let mut lines = Vec::new();
    for (name, address) in hosts {
        // Writing to memory cannot fail.
        let _ = writeln!(lines, "{address}\t{name}");
    }
    if !lines.is_empty() {
        amend(view, "hosts", &lines);
    }
}

/// Shows a public file of `/etc` with `lines` added. Where there is none, nothing is.
fn amend(view: &mut View, name: &str, lines: &[u8]) {
    let Ok(original) = Path::new("/etc").join(name).canonicalize() else { return };
    let is_public =
        original.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o004 != 0);
    if is_public
        && view.access_to(&original).is_some()
        && let Ok(text) = std::fs::read(&original)
    {
        let copy = Path::new(AMENDED).join(name);
        view.file(&copy, [&text, b"\n".as_slice(), lines].concat(), 0o444);
        view.alias(&original, &copy);
    }
}

/// Puts the program in view, and returns the path to execute.
///
/// A captured script lies on top of its original where that still exists, so that `$0` leads to the
/// files beside it.
pub(super) fn add_program<'a>(
    setting: &Setting,
    script: Option<&'a [u8]>,
    view: &mut View<'a>,
) -> Result<PathBuf, TaskError> {
    let original = setting.job.launch.path.as_path();
    let Some(text) = script else {
        if setting.stage_lacks(original) {
            // It is one of the system's.
            if view.access_to(original).or(view.access_to_staged(original)).is_none() {
                view.show(original, Access::ReadOnly);
            }
        } else if setting.access_in(view, original).is_none() {
            setting.show(view, original, Access::ReadOnly);
        }
        return Ok(original.to_owned());
    };
    let copy = Path::new(SCRIPTS).join(original.file_name().unwrap_or("script".as_ref()));
    view.file(&copy, text, 0o755);
    let real = setting.real_path(original);
    let is_there = || real.is_file() && real.canonicalize().is_ok_and(|found| found == real);
    let is_there = match setting.stage() {
        Some(_) => view.access_to(original).is_none() && is_there(),
        None => setting.identity.act(is_there)?,
    };
    if !is_there {
        return Ok(copy);
    }
    view.alias(original, &copy);
    Ok(original.to_owned())
}
