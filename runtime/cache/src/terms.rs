//! What decides a reproducible run, beside what it reads.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use wasq_task::{ContentHash, Environment, Limits, OsText, Ranks, codec};

/// A folder as the guest has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Folder {
    /// Where the guest finds it.
    pub path: OsText,
    /// Whether it may change what is in it.
    pub writable: bool,
    /// It starts empty, and is thrown away.
    pub private: bool,
}

/// Everything that is known of a run before it starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// The module or component, or the native program's file.
    pub module: ContentHash,
    /// Its name and arguments.
    pub command: Vec<OsText>,
    /// All its variables.
    pub env: Environment,
    /// The working folder, and then the others.
    pub folders: Vec<Folder>,
    /// How many copies run.
    pub ranks: Ranks,
    /// Its seed.
    pub seed: u64,
    /// What it may use.
    pub limits: Limits,
    /// The versions of wasq and of the compiler.
    pub engine: String,
    /// The processor architecture, unless results are the same on all.
    pub architecture: Option<String>,
    /// A hash of all the files that a native program is given.
    #[serde(default)]
    pub inputs: Option<ContentHash>,
    /// A native program's, whose files are kept with their permissions.
    #[serde(default)]
    pub umask: Option<u32>,
}

impl Terms {
    pub(crate) fn key(&self) -> ContentHash {
        ContentHash::of(&codec::encode(self))
    }

    /// What has changed since `earlier`, as clauses. The inputs are left to the caller.
    pub fn changes_since(&self, earlier: &Self) -> Vec<String> {
        let parts = [
            ("the program", self.module != earlier.module),
            ("the arguments", self.command != earlier.command),
            ("the folders that it is given", self.folders != earlier.folders),
            ("the ranks or cores", self.ranks != earlier.ranks),
            ("the seed", self.seed != earlier.seed),
            ("the limits", self.limits != earlier.limits),
            ("the umask", self.umask != earlier.umask),
            ("the version of wasq", self.engine != earlier.engine),
            ("the architecture that it is exact on", self.architecture != earlier.architecture),
        ];
        let parts =
            parts.into_iter().filter(|(_, differs)| *differs).map(|(part, _)| part.to_owned());
        let names: BTreeSet<_> = self.env.keys().chain(earlier.env.keys()).collect();
        let variables =
            names.into_iter().filter(|name| self.env.get(name) != earlier.env.get(name));
        let variables = variables.map(|name| format!("the variable {name}"));
        parts.chain(variables).map(|part| part + " changed").collect()
    }
}
