//! Collectives. A function lays out its rank's part as a [`Plan`] of sends, receives and reductions,
//! and one engine runs plans, for the blocking and the non-blocking forms alike.
//!
//! Every message of a plan carries what its ranks must agree on, and is sent even if it is empty, so
//! that any disagreement shows. How operands are grouped in a reduction depends on the number of
//! ranks, the size and which ranks share a machine, never on the processors or on timing.

mod agreement;
mod blocks;
mod everywhere;
mod internal;
mod movement;
mod patterns;
mod plan;
mod reduction;
mod rooted;
mod short;
mod teams;

pub(crate) use self::agreement::{History, Occasion, find_disagreement};
pub(crate) use self::internal::Shared;
pub(crate) use self::plan::{Collectives, Plan, Running};
pub(crate) use self::teams::Teams;
use crate::link::Import;

pub(crate) const IMPORTS: &[&[Import]] = &[movement::IMPORTS, rooted::IMPORTS, reduction::IMPORTS];
