//! Trading a token for a place among a controller's nodes, and keeping that over restarts.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};
use wasq_protocol::lock::DaemonLock;
use wasq_protocol::node::{Admission, Connection, DialError, Knock, Rebuff, membership_file};
use wasq_task::{ContentHash, Home, OsText};
use wasq_trust::{Credentials, Token, private_file};

use crate::{AgentError, machine, system};

/// How long a first join goes on trying. Most failures are a wrong address, which is said at once.
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
const STICKY: u32 = 0o1000;

/// What makes this machine a node of one controller.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Membership {
    /// What the controller calls it.
    pub name: String,
    /// The controller's state folder and its folder of sockets, which jobs must not see.
    pub controller_folders: [OsText; 2],
    /// Tells a copy of the disk on another machine from the original.
    host: String,
    pub(crate) controller: ContentHash,
    pub(crate) credentials: Credentials,
}

impl Membership {
    /// The one that `home` keeps. Where a `name` is given, it must be the node's.
    pub fn kept_in(home: &Home, name: Option<&str>) -> Result<Self, AgentError> {
        let path = membership_file(home);
        let kept: Self =
            private_file::read(&path).map_err(at(&path))?.ok_or(AgentError::NoToken)?;
        if kept.host != machine::name() || name.is_some_and(|name| name != kept.name) {
            let (state, name, host) = (home.state.clone(), kept.name, kept.host);
            return Err(AgentError::OtherNode { state, name, host });
        }
        Ok(kept)
    }

    /// Joins the controller at `address`. A membership that still holds there is kept, and the
    /// token is then not used.
    pub fn obtain(
        home: &Home,
        address: &str,
        name: Option<&str>,
        token: &Token,
    ) -> Result<Self, AgentError> {
        prepare(home)?;
        let _lock = DaemonLock::take(&home.agent_lock())?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(system("start the async runtime"))?;
        let kept = Self::kept_in(home, name).ok();
        if let Some(kept) = kept.filter(|kept| kept.controller == token.controller()) {
            let knock = Knock::new(&kept.name, None);
            let answer = runtime.block_on(knock_at(address, &kept.credentials, token, knock));
            if !matches!(answer, Err(DialError::Rebuffed(Rebuff::Denied(_)))) {
                return Ok(kept);
            }
        }
        runtime.block_on(Self::apply(home, address, name, token))
    }

    async fn apply(
        home: &Home,
        address: &str,
        name: Option<&str>,
        token: &Token,
    ) -> Result<Self, AgentError> {
        // The key is on disk before it is shown, so an answer that gets lost costs no token.
        let candidate = home.keys().join("candidate");
        let credentials = Credentials::kept_at(&candidate).map_err(at(&candidate))?;
        let (host, deadline) = (machine::name(), Instant::now() + FIRST_PATIENCE);
        let knock = Knock::new(name.unwrap_or(&host), Some(token));
        let knock = Knock { takes_like_name: name.is_none(), ..knock };
        let Admission { name, controller_folders, .. } = loop {
            match knock_at(address, &credentials, token, knock.clone()).await {
                Ok(admission) => break admission,
                Err(DialError::Unreachable(_)) if Instant::now() < deadline => {
                    sleep(FIRST_PATIENCE / 10).await;
                }
                Err(cause) => {
                    if matches!(cause, DialError::Rebuffed(_)) {
                        private_file::remove(&candidate).map_err(at(&candidate))?;
                    }
                    return Err(AgentError::CannotJoin { address: address.into(), cause });
                }
            }
        };
        // Its leases were those of another node, or of another controller.
        fs::remove_dir_all(home.spool()).map_err(at(&home.spool()))?;
        let new =
            Self { name, controller_folders, host, controller: token.controller(), credentials };
        private_file::write(&membership_file(home), &new).map_err(at(&membership_file(home)))?;
        private_file::remove(&candidate).map_err(at(&candidate)).map(|()| new)
    }
}

async fn knock_at(
    address: &str,
    credentials: &Credentials,
    token: &Token,
    knock: Knock,
) -> Result<Admission, DialError> {
    Connection::open(address, credentials, token.controller()).await?.knock(knock).await
}

/// Makes the folders of a node. Root's run other accounts' jobs, which must get to the sockets.
pub fn prepare(home: &Home) -> Result<(), AgentError> {
    let uid = rustix::process::geteuid();
    let claim = |folder: &Path, mode| {
        DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
        let found = folder.metadata()?;
        if found.uid() != uid.as_raw() || found.mode() & STICKY != 0 {
            return Err(io::Error::other("it is not this account's alone"));
        }
        fs::set_permissions(folder, Permissions::from_mode(mode))
    };
    let inner = [home.content(), home.compiled(), home.cache(), home.spool(), home.keys()];
    let holds_files =
        |folder: &&PathBuf| folder.read_dir().is_ok_and(|mut all| all.next().is_some());
    // An agent makes its lock before it keeps anything.
    if let Some(folder) = inner.iter().find(holds_files).filter(|_| !home.agent_lock().exists()) {
        return Err(at(folder)(io::Error::other("it holds files that are not wasq's")));
    }
    for folder in [&home.state, &home.run] {
        claim(folder, if uid.is_root() { 0o711 } else { 0o700 }).map_err(at(folder))?;
    }
    inner.iter().try_for_each(|folder| claim(folder, 0o700).map_err(at(folder)))
}

fn at(path: &Path) -> impl Fn(io::Error) -> AgentError {
    move |cause| AgentError::Path { path: path.to_owned(), cause }
}
