//! What an OAR job finds when it starts, and its last line if it is killed.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use wasq_core::Timestamp;
use wasq_task::supervision::Job;
use wasq_task::{Environment, Identity, OsText, Outcome, Surroundings, Verdict};

use super::kept::{self, DATE, DEFAULT_PROJECT, note};
use super::resource;
use crate::common::{clock, is_of_the_module_system};

const NODE_FILE: &str = "oar_nodes";
const PROPERTIES_FILE: &str = "oar_resources";
/// For the shell that reads the command, and then for the script that it starts, which may want the
/// functions of `~/.bashrc` too. A `.bashrc` that itself starts a script must not be read again by that.
const START_UP_FILES: [&str; 2] = ["oar_bashrc", "oar_bashrc_for_script"];
const READ_BASHRC: &str = "unset BASH_ENV\nif [ -r ~/.bashrc ]; then . ~/.bashrc; fi\n";

/// What a login on a node would have given, and the submitter's search path.
const LOGIN_VARIABLES: [&str; 5] = ["HOME", "LOGNAME", "PATH", "SHELL", "USER"];

/// The few of the submitter's variables that reach a job. OAR starts each with a fresh login.
pub fn login_environment(submitters: &Environment) -> Environment {
    let is_kept = |name: &OsStr| {
        LOGIN_VARIABLES.iter().any(|kept| name == *kept)
            || name.as_bytes().starts_with(b"WASQ_")
            || is_of_the_module_system(name.as_bytes())
    };
    let kept = submitters.iter().filter(|(name, _)| is_kept(name));
    let mut env: Environment = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
    // A login always sets it, and GNU parallel runs its remote commands with it.
    env.entry("SHELL".into()).or_insert_with(|| "/bin/sh".into());
    env.insert("BASH_ENV".into(), in_folder(START_UP_FILES[0]).into());
    env.insert("TERM".into(), "unknown".into());
    env
}

/// The `OAR_*` variables, the node file and the file of resource properties.
pub fn surroundings(job: &Job, identity: Identity) -> Surroundings {
    let Some(placement) = &job.placement else { return Surroundings::default() };
    let noted = |key: &str| job.conduct.notes.get(key).cloned().unwrap_or_default();
    let name = noted(note::NAME);
    let output = |key| kept::output_file(&noted(key), &name, identity.id).into();
    let number = |number: u64| number.to_string().into();
    let (array_id, index) = identity.array.map_or((identity.id, 1), |at| (at.id, at.index));
    let variables: [(&[&str], OsText); 14] = [
        (&["OAR_JOB_ID", "OAR_JOBID"], number(identity.id)),
        (&["OAR_ARRAY_ID", "OAR_ARRAYID"], number(array_id)),
        (&["OAR_ARRAY_INDEX", "OAR_ARRAYINDEX"], number(index.into())),
        (&["OAR_JOB_NAME"], name.clone()),
        (&["OAR_PROJECT_NAME"], placement.project.as_deref().unwrap_or(DEFAULT_PROJECT).into()),
        (&["OAR_USER", "USER", "LOGNAME"], placement.user.as_str().into()),
        (&["OAR_JOB_WALLTIME"], kept::walltime(job.limits.walltime).into()),
        (&["OAR_JOB_WALLTIME_SECONDS"], number(job.limits.walltime.as_secs())),
        (&["OAR_KEY"], number(1)),
        (
            &["OAR_NODEFILE", "OAR_NODE_FILE", "OAR_FILE_NODES", "OAR_RESOURCE_FILE"],
            in_folder(NODE_FILE).into(),
        ),
        (&["OAR_RESOURCE_PROPERTIES_FILE"], in_folder(PROPERTIES_FILE).into()),
        (&["OAR_WORKDIR", "OAR_O_WORKDIR", "OAR_WORKING_DIRECTORY"], job.launch.work_dir.clone()),
        (&["OAR_STDOUT"], output(note::STDOUT)),
        (&["OAR_STDERR"], output(note::STDERR)),
    ];
    let named = variables.iter().flat_map(|(names, value)| {
        names.iter().map(move |name| (OsText::from(name), value.clone()))
    });

    // Scripts pipe the node file through `uniq`, so a node that serves two groups stays together.
    let mut allotments: Vec<_> = placement.allotments.iter().collect();
    allotments.sort_by_cached_key(|allotment| {
        placement.allotments.iter().position(|first| first.node == allotment.node)
    });
    let (mut nodes, mut resources) = (String::new(), String::new());
    for allotment in allotments {
        for &core in &allotment.cores {
            nodes.extend([&allotment.node, "\n"]);
            let properties = resource::properties(&allotment.properties, allotment.topology, core);
            resources.push_str(&resource::line(&properties));
        }
    }
    let [for_shell, for_script] = START_UP_FILES;
    let files = [
        (NODE_FILE, nodes),
        (PROPERTIES_FILE, resources),
        (for_shell, format!("{READ_BASHRC}export BASH_ENV={}\n", in_folder(for_script))),
        (for_script, READ_BASHRC.into()),
    ];
    let files = files.map(|(name, text)| (name.into(), text.into())).into();
    Surroundings { env: named.collect(), files, slots: Vec::new() }
}

fn in_folder(file: &str) -> String {
    format!("{}/{file}", Surroundings::FOLDER)
}

/// The line that ends the stderr of a job that was deleted, pre-empted or past its walltime.
pub fn farewell(_: &Job, identity: Identity, outcome: &Outcome, now: Timestamp) -> Option<String> {
    matches!(outcome.verdict, Verdict::Cancelled | Verdict::Timeout | Verdict::Preempted)
        .then(|| format!("## OAR [{}] Job {} KILLED ##", clock::format(now, DATE), identity.id))
}
