//! The commands of Slurm, OAR and Torque. `wasq-dialects` translates; these connect and print.

mod oar;
mod slurm;
mod torque;

use std::ffi::OsString;

use wasq_dialects::common::Notices;
use wasq_task::supervision::Job;
use wasq_task::{Dialect, Identity, Outcome, Surroundings};

use crate::failure::Exit;
use crate::submission::now;

type Driver = fn(&str, Vec<OsString>) -> Exit;

#[rustfmt::skip]
const COMMANDS: [(&str, &[&str], Driver); 3] = [
    ("Slurm", &["sbatch", "srun", "salloc", "squeue", "scancel", "sinfo", "sacct", "scontrol", "sprio", "sshare"], slurm::run),
    ("OAR", &["oarsub", "oarstat", "oardel", "oarhold", "oarresume", "oarnodes", "oarsh", "oarprint"], oar::run),
    ("Torque", &["qsub", "qstat", "qdel", "qhold", "qrls", "qalter", "pbsnodes", "pbsdsh", "showq", "showstart", "checkjob"], torque::run),
];

/// What runs the command of this name, if a dialect has one.
pub fn driver(name: &str) -> Option<Driver> {
    COMMANDS.iter().find(|(_, names, _)| names.contains(&name)).map(|&(_, _, driver)| driver)
}

/// Each command's name, after that of its system.
pub fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
    COMMANDS.iter().flat_map(|&(system, names, _)| names.iter().map(move |&name| (system, name)))
}

/// The end of `wasq --help`.
pub fn help() -> String {
    let lines = COMMANDS.map(|(system, names, _)| format!("  {system:<7} {}\n", names.join(" ")));
    format!("Commands of other systems, also as links made by `wasq shims`:\n{}", lines.concat())
}

/// Prints the warnings so far.
pub fn warn(prefix: &str, notices: &mut Notices) {
    notices.take().iter().for_each(|notice| say!("{prefix}{notice}"));
}

/// Gives each job the variables, files and last words of the dialect that it was submitted in.
pub struct Spoken;

impl wasq_supervisor::Dialects for Spoken {
    fn surroundings(&self, job: &Job, identity: Identity) -> Surroundings {
        match job.conduct.dialect {
            Dialect::Wasq => Surroundings::default(),
            Dialect::Slurm => wasq_dialects::slurm::surroundings(job, identity),
            Dialect::Oar => wasq_dialects::oar::surroundings(job, identity),
            Dialect::Torque => wasq_dialects::torque::surroundings(job, identity),
        }
    }

    fn farewell(&self, job: &Job, identity: Identity, outcome: &Outcome) -> Option<String> {
        match job.conduct.dialect {
            Dialect::Wasq => None,
            Dialect::Slurm => wasq_dialects::slurm::farewell(job, identity, outcome, now()),
            Dialect::Oar => wasq_dialects::oar::farewell(job, identity, outcome, now()),
            Dialect::Torque => wasq_dialects::torque::farewell(job, identity, outcome, now()),
        }
    }
}
