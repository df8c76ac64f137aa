//! Pilots: node agents that run as jobs of a Slurm, OAR or PBS site.
//!
//! A [`Pool`] decides when to submit and cancel them, with no IO and no clock. A [`Site`] does what
//! it decides, by the site's own commands and a folder that the site's nodes share.

mod command;
mod lifetime;
mod pool;
mod site;
mod spec;
mod systems;

pub use command::{CommandError, Output, run};
pub use lifetime::{expected_lifetime, remaining_lifetime};
pub use pool::{Pool, Serial, Sight, Step, TOKEN_VALIDITY};
pub use site::{Epitaph, FAREWELL, Site, SiteError};
pub use spec::{SpecError, check};
pub use systems::{Batch, JobState, Listing, batch};
