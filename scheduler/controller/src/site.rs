//! Which site the controller runs: choosing it, remembering the choice, and reloading.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch};
use wasq_protocol::Refusal;
use wasq_site::{Site, SiteError};
use wasq_task::{Home, OsText, codec, printable};

use crate::ControllerError;
use crate::engine::{Command, EngineHandle};
use crate::error::at;

/// Where a controller's site comes from. Paths are absolute.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SiteChoice {
    /// Nowhere: this machine is the one node, with the default policy.
    #[default]
    Without,
    /// A site file.
    File(OsText),
    /// A site of virtual nodes.
    Practice {
        /// The name of one that is built in, or a site file.
        site: OsText,
        /// Pretend users keep it busy.
        load: bool,
    },
}

impl SiteChoice {
    fn read(&self) -> Result<Site, SiteError> {
        match self {
            Self::Without => Ok(Site::default()),
            Self::File(path) => Site::read(path.as_path()),
            Self::Practice { site, .. } => Site::practice(site.as_path()),
        }
    }

    /// The one that the instance last ran with.
    pub fn remembered(home: &Home) -> io::Result<Self> {
        match fs::read(memo(home)) {
            Ok(bytes) => codec::decode(&bytes).map_err(io::Error::other),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::Without),
            Err(error) => Err(error),
        }
    }

    fn remember(&self, home: &Home) -> io::Result<()> {
        if Self::remembered(home).is_ok_and(|old| old == *self) {
            return Ok(());
        }
        let draft = memo(home).with_extension("new");
        let mut options = File::options();
        let mut file = options.write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(&codec::encode(self))?;
        file.sync_all()?;
        fs::rename(draft, memo(home))
    }
}

pub fn memo(home: &Home) -> PathBuf {
    home.state.join("site-choice")
}

/// A site that has proved good, and where it came from.
#[derive(Clone, Debug)]
pub struct ActiveSite {
    pub choice: SiteChoice,
    pub site: Arc<Site>,
}

impl ActiveSite {
    /// Reads the chosen site, or else the last one, and remembers the choice if the site is good.
    pub fn load(choice: Option<SiteChoice>, home: &Home) -> Result<Self, ControllerError> {
        let remembered = || SiteChoice::remembered(home).map_err(at(&memo(home)));
        let choice = choice.map_or_else(remembered, Ok)?;
        let site = Arc::new(choice.read()?);
        choice.remember(home).map_err(at(&memo(home)))?;
        Ok(Self { choice, site })
    }

    /// Leaves the limits of the front end where commands look for them.
    pub fn publish(&self, home: &Home) -> Result<(), ControllerError> {
        self.site.front_end_limits.publish(home).map_err(at(&home.run))
    }

    pub fn has_load(&self) -> bool {
        matches!(self.choice, SiteChoice::Practice { load: true, .. })
    }
}

/// The site that is in force, for all but the engine, which is told of each change.
pub struct Sites {
    home: Home,
    engine: EngineHandle,
    current: watch::Sender<ActiveSite>,
    reloading: Mutex<()>,
}

impl Sites {
    pub fn new(home: Home, engine: EngineHandle, first: ActiveSite) -> Arc<Self> {
        Arc::new(Self {
            home,
            engine,
            current: watch::Sender::new(first),
            reloading: Mutex::new(()),
        })
    }

    pub fn current(&self) -> ActiveSite {
        self.current.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<ActiveSite> {
        self.current.subscribe()
    }

    /// Reads the site again, or the one in `file`. Nothing changes unless it is good.
    pub async fn reload(&self, file: Option<&Path>) -> Result<(), Refusal> {
        let _one_at_a_time = self.reloading.lock().await;
        let bad = |cause: &str| Refusal::BadSite { cause: printable(cause) };
        let choice = match (self.current().choice, file) {
            (_, Some(file)) if !file.is_absolute() => {
                return Err(bad("the path of the site file must be absolute"));
            }
            (SiteChoice::Without, None) => {
                return Err(bad("there is no site file"));
            }
            (same, None) => same,
            (SiteChoice::Practice { load, .. }, Some(file)) => {
                SiteChoice::Practice { site: file.into(), load }
            }
            (_, Some(file)) => SiteChoice::File(file.into()),
        };
        let home = self.home.clone();
        let load = move || {
            let active = ActiveSite::load(Some(choice), &home)?;
            if let Err(cause) = active.publish(&home) {
                tracing::warn!(%cause, "the limits of the front end stay as they were");
            }
            Ok::<_, ControllerError>(active)
        };
        let loaded = tokio::task::spawn_blocking(load).await.or(Err(Refusal::ShuttingDown))?;
        let active = loaded.map_err(|error| bad(&error.to_string()))?;
        let site = active.site.clone();
        self.engine.request(|reply| Command::Configure { site, reply }).await?;
        self.current.send_replace(active);
        tracing::info!("reloaded the site");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_good_choice_is_remembered() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        let remembered = || ActiveSite::load(None, &home).unwrap().choice;
        assert_eq!(remembered(), SiteChoice::Without);
        let practice = SiteChoice::Practice { site: "oar-lab".into(), load: true };
        ActiveSite::load(Some(practice.clone()), &home).unwrap();
        let missing = SiteChoice::File(folder.path().join("missing").into());
        assert!(ActiveSite::load(Some(missing), &home).is_err());
        assert_eq!(remembered(), practice);
        ActiveSite::load(Some(SiteChoice::Without), &home).unwrap();
        assert_eq!(remembered(), SiteChoice::Without);
    }
}
