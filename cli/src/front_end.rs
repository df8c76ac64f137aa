//! What a site allows `run` and `mpirun` outside jobs.

use std::fmt::Display;
use std::path::Path;

use wasq_protocol::FrontEndLimits;
use wasq_site::{Site, SiteError};
use wasq_task::Home;
use wasq_task::units::{Size, Time};

use crate::failure::Failure;
use crate::job_options::JobOptions;
use crate::places;

/// The tightest of the machine's site file and of the instances that are up. An instance of the
/// user's own cannot loosen what the administrator has set.
pub fn limits() -> Result<FrontEndLimits, Failure> {
    let own = places::named_home().or_else(|| places::personal_home().ok());
    let homes: Vec<Home> = own.into_iter().chain([Home::system()]).collect();
    tightest(&Path::new(places::SITE_FOLDER).join("site.toml"), &homes)
}

fn tightest(site_file: &Path, homes: &[Home]) -> Result<FrontEndLimits, Failure> {
    let of_file = match Site::read(site_file) {
        Ok(site) => site.front_end_limits,
        Err(SiteError::Unreadable { .. }) => FrontEndLimits::default(),
        Err(error) => return Err(Failure::new(error, "ask an administrator")),
    };
    Ok(homes.iter().map(FrontEndLimits::of).fold(of_file, |one, other| FrontEndLimits {
        cores: lesser(one.cores, other.cores),
        walltime: lesser(one.walltime, other.walltime),
        memory_bytes: lesser(one.memory_bytes, other.memory_bytes),
    }))
}

fn lesser<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.into_iter().chain(other).min()
}

/// Refuses what `options` ask for beyond `allowed`.
pub fn check(allowed: &FrontEndLimits, options: &JobOptions) -> Result<(), Failure> {
    within(Some(options.cores()), allowed.cores, |cores| format!("{cores} cores"))?;
    within(options.time, allowed.walltime, Time)?;
    within(options.mem, allowed.memory_bytes, |bytes| format!("{} of memory", Size(bytes)))
}

fn within<T: Ord, Shown: Display>(
    asked: Option<T>,
    most: Option<T>,
    show: impl Fn(T) -> Shown,
) -> Result<(), Failure> {
    let Some((asked, most)) = asked.zip(most).filter(|(asked, most)| asked > most) else {
        return Ok(());
    };
    let (asked, most) = (show(asked), show(most));
    let cause = format!("outside a job this site allows {most}, and the command asks for {asked}");
    Err(Failure::new(cause, "ask for less, or submit it as a job"))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_instance_tightens_the_site_file_and_never_loosens_it() {
        let folder = tempfile::tempdir().unwrap();
        let (file, homes) = (folder.path().join("site.toml"), [Home::at(folder.path())]);
        assert_eq!(tightest(&file, &homes).unwrap(), FrontEndLimits::default());

        std::fs::write(&file, "[front_end]\ncores = 4\nwalltime = \"5m\"\n").unwrap();
        let minute = Some(Duration::from_secs(60));
        let own = FrontEndLimits { cores: Some(64), walltime: minute, memory_bytes: Some(1 << 30) };
        std::fs::create_dir(&homes[0].run).unwrap();
        own.publish(&homes[0]).unwrap();
        assert_eq!(tightest(&file, &homes).unwrap(), FrontEndLimits { cores: Some(4), ..own });

        std::fs::write(&file, "[front_end]\ncores = \"four\"\n").unwrap();
        tightest(&file, &homes).unwrap_err();
    }
}
