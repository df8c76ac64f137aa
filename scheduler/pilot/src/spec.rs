//! What a pool may be made with.

use std::ops::RangeInclusive;
use std::time::Duration;

use wasq_core::NodeOffer;
use wasq_protocol::pilot::{BatchSystem, PoolSpec};
use wasq_task::{Limits, OsText, codec, printable};

const MAX_NAME_BYTES: usize = 32;
const MAX_PILOTS: u32 = 1000;
const SHORTEST_WALLTIME: Duration = Duration::from_secs(60);
const MAX_SPEC_BYTES: usize = 64 << 10;

/// Why a pool cannot be made.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SpecError {
    /// Its name would make no node's name.
    #[error(
        "'{0}' cannot name a pool: use up to {MAX_NAME_BYTES} lower-case letters, digits and \
         hyphens, starting with a letter"
    )]
    Name(String),
    /// A number is out of bounds.
    #[error("{option} must be {bounds}")]
    Bounds {
        /// Which.
        option: &'static str,
        /// What it may be.
        bounds: String,
    },
    /// A path would depend on a working folder.
    #[error("{0} is not an absolute path")]
    Relative(OsText),
    /// Slurm has no `-l`.
    #[error("--resources is for OAR and PBS; give sbatch its own options after `--`")]
    Resources,
    /// OAR would take the two requests as alternatives.
    #[error("oarsub cannot be given a second -l; put that request in --resources")]
    SecondRequest,
    /// The arguments and variables are too long.
    #[error("the pool's arguments and variables are over the limit of {MAX_SPEC_BYTES} bytes")]
    TooLarge,
}

/// Checks what a client has sent.
pub fn check(spec: &PoolSpec) -> Result<(), SpecError> {
    let PoolSpec { name, commands, .. } = spec;
    if codec::encode(spec).len() > MAX_SPEC_BYTES {
        return Err(SpecError::TooLarge);
    }
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let starts_well = name.starts_with(|c: char| c.is_ascii_lowercase());
    if !starts_well || name.len() > MAX_NAME_BYTES || !name.chars().all(is_plain) {
        return Err(SpecError::Name(printable(name)));
    }

    let require = |holds: bool, option, bounds: &str| {
        holds.then_some(()).ok_or_else(|| SpecError::Bounds { option, bounds: bounds.into() })
    };
    let counted = |value, option, range: RangeInclusive<u32>| {
        require(range.contains(&value), option, &format!("from 1 to {}", range.end()))
    };
    counted(spec.cores, "--cores", 1..=NodeOffer::MAX_CORES)?;
    counted(spec.most, "--max", 1..=MAX_PILOTS)?;
    let times = SHORTEST_WALLTIME..=Limits::MAX_WALLTIME;
    require(times.contains(&spec.walltime), "--walltime", "at least a minute")?;
    let times = Duration::from_secs(1)..=Limits::MAX_WALLTIME;
    require(times.contains(&spec.idle), "--idle", "at least a second")?;
    let has_memory = spec.memory_bytes.is_none_or(|bytes| bytes >> 20 >= spec.cores.into());
    require(has_memory, "--memory", "at least 1 MiB for each core")?;

    let paths = [&commands.submit, &commands.status, &commands.cancel, &spec.program, &spec.folder];
    if let Some(path) = paths.into_iter().chain(&spec.scratch).find(|it| it.as_path().is_relative())
    {
        return Err(SpecError::Relative(path.clone()));
    }
    let asks_for_resources = |argument: &OsText| {
        let argument = argument.to_string_lossy();
        argument.starts_with("-l") || argument.starts_with("--resource")
    };
    match commands.system {
        BatchSystem::Slurm if spec.resources.is_some() => Err(SpecError::Resources),
        BatchSystem::Oar if spec.arguments.iter().any(asks_for_resources) => {
            Err(SpecError::SecondRequest)
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use wasq_protocol::pilot::SiteCommands;

    use super::*;

    pub fn sample(system: BatchSystem) -> PoolSpec {
        let [submit, status, cancel] = ["/submit", "/status", "/cancel"].map(OsText::from);
        PoolSpec {
            name: "big".into(),
            commands: SiteCommands { system, submit, status, cancel, env: Default::default() },
            cores: 4,
            memory_bytes: None,
            walltime: Duration::from_secs(5430),
            most: 3,
            idle: Duration::from_secs(300),
            resources: None,
            arguments: Vec::new(),
            apart: false,
            address: None,
            program: "/bin/wasq".into(),
            folder: "/pilots".into(),
            scratch: None,
        }
    }

    #[test]
    fn a_pool_that_could_not_work_is_refused_with_the_cause() {
        let refusal = |system, spoil: fn(&mut PoolSpec)| {
            let mut spec = sample(system);
            assert_eq!(check(&spec), Ok(()));
            spoil(&mut spec);
            check(&spec).unwrap_err().to_string()
        };
        let slurm = |spoil| refusal(BatchSystem::Slurm, spoil);
        assert!(slurm(|it| it.name = "a/../b".into()).contains("cannot name a pool"));
        assert!(slurm(|it| it.name.clear()).contains("cannot name a pool"));
        assert!(slurm(|it| it.most = 0).starts_with("--max"));
        assert!(slurm(|it| it.cores = u32::MAX).starts_with("--cores"));
        assert!(slurm(|it| it.walltime = Duration::from_secs(59)).starts_with("--walltime"));
        assert!(slurm(|it| it.memory_bytes = Some(3 << 20)).starts_with("--memory"));
        assert!(slurm(|it| it.commands.submit = "sbatch".into()).contains("absolute"));
        assert!(slurm(|it| it.resources = Some("nodes=1".into())).contains("OAR and PBS"));
        assert!(slurm(|it| it.arguments = vec!["x".repeat(70_000).into()]).contains("limit"));
        let second = refusal(BatchSystem::Oar, |it| it.arguments = vec!["-lcore=2".into()]);
        assert!(second.contains("second -l"));
    }
}
