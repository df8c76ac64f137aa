//! The numbers that name jobs, leases, nodes and agents. Only a node's is ever used twice.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Names a job, an array, or one task of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub u64);

/// Names one attempt at a run of tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LeaseId(pub u64);

/// A node's place among the nodes. Once it has gone for good, a later one may get the place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub u32);

/// Names an agent, which runs the leases of one node or of many virtual ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AgentId(pub u32);

impl AgentId {
    /// The one on the machine that the controller runs on.
    pub const LOCAL: Self = Self(0);
    /// Stands for those that pilots may bring. It never joins.
    pub const EXPECTED: Self = Self(u32::MAX);
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A job or task as a user names it: `ID` or `ID_INDEX`.
///
/// An array's own id means the whole array, and a later id of its run means one task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Selector {
    /// The number before the underscore.
    pub id: JobId,
    /// The array index after it.
    pub index: Option<u32>,
}

/// The text is neither `ID` nor `ID_INDEX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a job id such as 12, or 12_3 for index 3 of array 12")]
pub struct SelectorError;

impl From<JobId> for Selector {
    fn from(id: JobId) -> Self {
        Self { id, index: None }
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let (id, index) = match text.trim().split_once('_') {
            Some((id, index)) => (id, Some(index.parse().or(Err(SelectorError))?)),
            None => (text.trim(), None),
        };
        Ok(Self { id: JobId(id.parse().or(Err(SelectorError))?), index })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.index {
            Some(index) => f.pad(&format!("{}_{index}", self.id)),
            None => self.id.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_read_back_as_they_are_shown() {
        for text in ["12", "12_0"] {
            assert_eq!(text.parse::<Selector>().unwrap().to_string(), text);
        }
        for text in ["", "_3", "12_", "12_3_4", "-1", "twelve"] {
            assert_eq!(text.parse::<Selector>(), Err(SelectorError), "{text}");
        }
    }
}
