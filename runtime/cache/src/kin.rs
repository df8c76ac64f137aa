//! The earlier runs that a new one is most like.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use wasq_bundle::Manifest;
use wasq_task::record::Record;

use crate::{Cache, Summary, Terms};

/// The most earlier runs whose files are compared.
const MAX_KIN: usize = 32;

/// What decided an earlier run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Earlier {
    /// What it started with.
    pub terms: Terms,
    /// What it saw, without what it did.
    pub seen: Record,
    /// What it was given, if it was native.
    pub inputs: Option<Manifest>,
    /// When it last ran, or stood for a run.
    pub used_at: SystemTime,
}

impl Cache {
    /// Runs of the same program, or of one of its name. Those whose terms differ least come first.
    pub fn kin(&self, terms: &Terms) -> Vec<Earlier> {
        let mut kin = Vec::new();
        for (entry, used_at) in self.entries() {
            let Summary { terms: then, record, snapshot, .. } = entry.summary;
            if then.module != terms.module && then.command.first() != terms.command.first() {
                continue;
            }
            let distance = (terms.changes_since(&then).len(), then.inputs != terms.inputs);
            let (seen, inputs) =
                (Record { effects: Vec::new(), ..record }, snapshot.map(|it| it.inputs));
            kin.push((distance, Earlier { terms: then, seen, inputs, used_at }));
            kin.sort_by_key(|(distance, _)| *distance);
            kin.truncate(MAX_KIN);
        }
        kin.into_iter().map(|(_, earlier)| earlier).collect()
    }
}
