//! How a wasm job is made to run the same way every time.

use serde::{Deserialize, Serialize};

use crate::OsText;

/// The settings of a reproducible job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repeat {
    /// Gives its random bytes, and the order of its ranks and threads.
    pub seed: u64,
    /// It computes the same bits on every processor architecture.
    pub portable: bool,
    /// Its code uses only what every processor of this architecture has.
    pub baseline: bool,
    /// Its clocks read as running fast, which shows what in its output is a time.
    pub fast_clocks: bool,
    /// An earlier run may stand for it, and it is kept for later ones.
    pub cache: bool,
    /// The absolute path that takes its receipt.
    pub receipt: Option<OsText>,
    /// It replays a receipt: its folders lie under this one, which the guest takes for the root, and
    /// its variables are the launch's alone.
    pub stage: Option<OsText>,
}
