//! What a further process takes over from the one that asks for it.

use rustix::fs::Mode;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, umask};
use serde::{Deserialize, Serialize};

/// The settings that a script makes for the programs that it starts, and that no variable holds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Inherited {
    umask: u32,
    /// The soft limit. `None` is no limit.
    stack_bytes: Option<u64>,
}

impl Inherited {
    /// Those of the caller.
    pub fn of_this_process() -> Self {
        // It can be read only by setting it. A file that another thread makes meanwhile stays private.
        let own = umask(Mode::RWXG | Mode::RWXO);
        umask(own);
        Self { umask: own.bits(), stack_bytes: getrlimit(Resource::Stack).current }
    }

    /// Takes them on, as far as the hard limit allows.
    pub(crate) fn apply(self) -> rustix::io::Result<()> {
        umask(Mode::from(self.umask & 0o777));
        let maximum = getrlimit(Resource::Stack).maximum;
        let current = self.stack_bytes.into_iter().chain(maximum).min();
        setrlimit(Resource::Stack, Rlimit { current, maximum })
    }
}
