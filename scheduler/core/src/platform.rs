//! What sets real machines apart, beside their size, and what a program needs of them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Timestamp;

/// What a job's program needs of its nodes. The controller works it out, and no change alters it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Platform {
    /// It is no wasm program, so only the operating system can confine it.
    pub native: bool,
    /// The processor architecture that it was built for.
    pub architecture: Option<String>,
    /// All its cores must be on one node.
    pub one_machine: bool,
    /// An earlier run may stand for it, and then it needs nothing.
    pub cached: bool,
}

/// Which jobs a node can take. The default is any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeTraits {
    /// Its processor architecture, if that is known.
    pub architecture: Option<String>,
    /// It cannot confine native programs.
    pub wasm_only: bool,
    /// It does not have the controller's files and accounts, so it runs every job `strict`.
    pub apart: bool,
    /// The one account whose jobs it can run.
    pub only_for: Option<u32>,
    /// How long it stays.
    pub lifetime: Lifetime,
}

/// How long a node has for jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lifetime {
    /// As long as they need.
    #[default]
    Endless,
    /// They must have ended by then.
    Until(Timestamp),
    /// It does not exist yet, and would have this long.
    Expected(Duration),
}

/// Why a node cannot take a job, however empty it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unfit {
    /// It runs only another account's jobs.
    Account,
    /// It cannot confine native programs.
    Sandbox,
    /// It has another processor architecture.
    Architecture,
}

impl NodeTraits {
    /// What keeps a job of the account `uid` off the node. `None` is an account that owns no node.
    pub fn objection(&self, platform: &Platform, uid: Option<u32>) -> Option<Unfit> {
        let architectures = self.architecture.as_ref().zip(platform.architecture.as_ref());
        if self.only_for.is_some() && self.only_for != uid {
            Some(Unfit::Account)
        } else if self.wasm_only && platform.native {
            Some(Unfit::Sandbox)
        } else {
            architectures.filter(|(own, wanted)| own != wanted).map(|_| Unfit::Architecture)
        }
    }
}

impl Lifetime {
    const LONGEST_MARGIN: Duration = Duration::from_secs(60);

    /// Of a node whose agent has `left` to live.
    pub fn ending(now: Timestamp, left: Duration) -> Self {
        Self::Until(now + Self::for_jobs(left))
    }

    /// The rest is for fetching a job's files before its clock starts, and returning its results.
    pub fn for_jobs(whole: Duration) -> Duration {
        whole - (whole / 20).min(Self::LONGEST_MARGIN)
    }

    pub(crate) fn end(self) -> Timestamp {
        if let Self::Until(end) = self { end } else { Timestamp::NEVER }
    }
}

impl Unfit {
    /// What is said of such nodes: a clause that follows "they".
    pub fn clause(self, platform: &Platform) -> String {
        match self {
            Self::Account => "run only the jobs of the account that started them".into(),
            Self::Sandbox => "run only wasm, since their kernel does not allow the namespaces \
                              that confine a native program (`wasq doctor` there says more)"
                .into(),
            Self::Architecture => format!(
                "cannot run a program that was built for {}",
                platform.architecture.as_deref().unwrap_or("another processor")
            ),
        }
    }
}
