//! A native Open MPI program on several machines.
//!
//! Its launcher gets a host file with a line for each rank, and `wasq step shell` in the place of ssh.
//! That starts Open MPI's daemon as a step, in the job's sandbox on the other machine. The daemons
//! and the ranks then talk over the network by themselves.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::unistd::{User, geteuid};
use wasq_supervisor::session::Door;
use wasq_supervisor::step::Terms;
use wasq_task::{OsText, Profile};

use super::system_launcher::{ORDERS, not_started};
use super::{Input, NativeMpi, StepPlan, StepTask, WASQ, handover, launch};
use crate::failure::{Exit, Failure};

/// The names in Open MPI 4 and 5, and the value.
const SETTINGS: [(&str, &str, &str); 4] = [
    // Each daemon is started from here, where the orders are.
    ("plm_rsh_no_tree_spawn", "plm_ssh_no_tree_spawn", "1"),
    // It must stay the step's process, or its output and its orders would be lost.
    ("orte_leave_session_attached", "prte_leave_session_attached", "1"),
    // A node's name is wasq's, and need not be known to any name service.
    ("orte_keep_fqdn_hostnames", "prte_keep_fqdn_hostnames", "1"),
    ("if_base_do_not_resolve", "prte_do_not_resolve", "1"),
];

pub(super) fn check_network(terms: &Terms) -> Result<(), Failure> {
    if terms.profile == Profile::Account {
        return Ok(());
    }
    let cause = "a native MPI program needs the network to span nodes, and a strict job has none";
    let hint = match terms.part.as_ref().is_some_and(|part| part.shares_files) {
        true => "submit the job with --sandbox account, or build the program with `wasq cc`",
        false => "jobs are always strict on nodes without shared files: build it with `wasq cc`",
    };
    Err(Failure::new(cause, hint))
}

/// Has `command`, which runs `launcher`, put each rank on its node. It reads the file that is returned.
pub(super) fn spread(
    launcher: &Path,
    node_of: &[String],
    command: &mut Command,
) -> Result<File, Failure> {
    let version = Command::new(launcher).arg("--version").stdin(Stdio::null()).output()?.stdout;
    let says = |name: &[u8]| memchr::memmem::find(&version, name).is_some();
    if !says(b"Open MPI") && !says(b"OpenRTE") {
        let launcher = OsText::from(launcher);
        let cause =
            format!("only Open MPI can start ranks on several nodes, and {launcher} is not");
        return Err(Failure::new(cause, "use one node, or build the program with `wasq cc`"));
    }
    let shell = format!("{WASQ} step shell");
    for (old, new, value) in [("plm_rsh_agent", "plm_ssh_agent", &*shell)].iter().chain(&SETTINGS) {
        command.env(format!("OMPI_MCA_{old}"), value).env(format!("PRTE_MCA_{new}"), value);
    }
    let hosts = handover::inherited_file((node_of.join("\n") + "\n").as_bytes())?;
    command.args(["--hostfile", &handover::path_of(&hosts), "--map-by", "seq"]);
    Ok(hosts)
}

/// `wasq step shell`: runs the daemon's command line on `node`.
pub fn start_daemon(node: String, words: &[OsString]) -> Exit {
    let (Some(door), Some(orders)) = (Door::inside()?, std::env::var_os(ORDERS)) else {
        return Err(Failure::plain("this is for the mpirun of a job to call"));
    };
    let helper = [WASQ, "step", "daemon", "--"].map(OsText::from).into_iter();
    let task =
        StepTask { node: Some(node), input: Input::File(orders.into()), ..StepTask::default() };
    let plan = StepPlan {
        command: helper.chain(words.iter().map(OsText::from)).collect(),
        tasks: vec![task],
        native_mpi: NativeMpi::Never,
        ..StepPlan::default()
    };
    Ok(launch(&door, plan)?.exit_code())
}

/// `wasq step daemon`: keeps the orders on stdin for this machine's ranks, and becomes the daemon.
pub fn become_daemon(words: &[OsString]) -> Exit {
    Door::inside()?.map(|door| check_network(door.terms())).transpose()?;
    let mut orders = Vec::new();
    std::io::stdin().read_to_end(&mut orders)?;
    let orders = handover::inherited_file(&orders)?;
    // Open MPI words the line for the account's login shell.
    let login = User::from_uid(geteuid()).ok().flatten().map(|user| user.shell);
    let is_c_shell = |shell: &PathBuf| shell.as_os_str().as_encoded_bytes().ends_with(b"csh");
    let shell = login.filter(is_c_shell).unwrap_or("/bin/sh".into());
    let mut command = Command::new(&shell);
    command.arg("-c").arg(words.join(" ".as_ref())).env(ORDERS, handover::path_of(&orders));
    Err(not_started(&shell.into(), &command.exec()))
}
