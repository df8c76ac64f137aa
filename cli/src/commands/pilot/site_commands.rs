//! Finding the site's own `sbatch`, `oarsub` or `qsub`.
//!
//! wasq answers to those names too. A pilot that it queued with itself would wait for a pilot.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use wasq_protocol::pilot::{BatchSystem, SiteCommands};
use wasq_task::{Environment, Home, OsText};

use crate::failure::Failure;

/// The caller's variables that the commands get. They are kept on disk, so secrets are left out,
/// and so is all that would tie a pilot to a present job or filter a listing.
const KEPT_VARIABLES: [&str; 19] = [
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TZ",
    "LD_LIBRARY_PATH",
    "KRB5CCNAME",
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "SLURM_CLUSTERS",
    "SBATCH_ACCOUNT",
    "SBATCH_PARTITION",
    "SBATCH_QOS",
    "OARCONFFILE",
    "PBS_DEFAULT",
    "PBS_SERVER",
    "PBS_CONF_FILE",
    "PBS_HOME",
    "PBS_EXEC",
];
const VERSION_PATIENCE: Duration = Duration::from_secs(20);

/// The commands in `folder`, or else on the PATH, for a pool of the instance `own`.
pub fn find(
    system: BatchSystem,
    folder: Option<&Path>,
    variables: Vec<(OsText, OsText)>,
    own: &Home,
) -> Result<SiteCommands, Failure> {
    let names = wasq_pilot::batch(system).commands();
    let path = std::env::var_os("PATH").unwrap_or_default();
    // The site's commands may be scripts that call each other by name.
    let (shims, others): (Vec<_>, Vec<_>) = std::env::split_paths(&path)
        .filter(|folder| folder.is_absolute())
        .partition(|folder| is_wasq(&folder.join(names[0])));
    let path = std::env::join_paths(others.iter().chain(&shims)).unwrap_or(path);
    let inherited = |name: &str| Some((name.into(), std::env::var_os(name)?.into()));
    let mut env: Environment = KEPT_VARIABLES.into_iter().filter_map(inherited).collect();
    env.insert("PATH".into(), path.into());
    env.extend(variables);

    let folders = folder.map(std::path::absolute).transpose()?.map_or(others, |named| vec![named]);
    let locate = |name: &str| {
        let mut found = folders.iter().map(|folder| folder.join(name)).filter(|it| is_program(it));
        match found.find(|command| folder.is_some() || !is_wasq(command)) {
            Some(command) if is_wasq(&command) && !reaches_another(&env, own) => Err(Failure::new(
                format_args!(
                    "{} is wasq's own, and would queue the pilots here",
                    OsText::from(command)
                ),
                "name the site's commands, or another instance with --env WASQ_HOME=DIR",
            )),
            Some(command) => Ok(OsText::from(command)),
            None => Err(missing(name, folder, &shims)),
        }
    };
    let [submit, status, cancel] = names.map(locate);
    Ok(SiteCommands { system, submit: submit?, status: status?, cancel: cancel?, env })
}

/// What `-l` must say where the usual request is not understood, which is at a PBS Pro site.
pub fn own_request(commands: &SiteCommands, cores: u32) -> Option<String> {
    let mut command = Command::new(commands.submit.as_path());
    command.arg("--version").envs(commands.env.iter().map(|(name, value)| (&**name, &**value)));
    let is_pbs = commands.system == BatchSystem::Pbs;
    let version = is_pbs.then(|| wasq_pilot::run(&mut command, VERSION_PATIENCE))?.ok()?;
    version.stdout.contains("pbs_version").then(|| format!("select=1:ncpus={cores}"))
}

fn missing(name: &str, folder: Option<&Path>, shims: &[PathBuf]) -> Failure {
    let cause = match (folder, shims.first()) {
        (Some(folder), _) => format!("{} has no {name}", OsText::from(folder)),
        (None, Some(shims)) => {
            format!("the only {name} on the PATH is wasq's own, in {}", OsText::from(shims))
        }
        (None, None) => format!("there is no {name} on the PATH"),
    };
    Failure::new(cause, "run this on the site's front end, or name the folder with --commands")
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

fn is_wasq(path: &Path) -> bool {
    let is_named = path.canonicalize().is_ok_and(|it| it.file_name() == Some(OsStr::new("wasq")));
    is_named || is_same(path, "/proc/self/exe".as_ref())
}

fn is_same(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    one == other || identity(one).is_some_and(|found| Some(found) == identity(other))
}

/// Whether a wasq command with these variables is sure to find another instance than `own`.
fn reaches_another(env: &Environment, own: &Home) -> bool {
    let named = env.get(&OsString::from("WASQ_HOME").into()).map(OsText::as_path);
    let system = Some(Home::system()).filter(|home| home.client_socket().exists());
    let reached = named.map(Home::at).or(system);
    reached.is_some_and(|home| home.state.is_absolute() && !is_same(&home.state, &own.state))
}
