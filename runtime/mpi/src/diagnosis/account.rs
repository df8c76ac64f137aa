//! All that a report may say of one rank, in a form that can leave its machine.

use std::sync::atomic::Ordering::SeqCst;

use serde::{Deserialize, Serialize};

use super::ending::Last;
use super::{Ending, Party, Places};
use crate::collective::History;
use crate::state::State;
use crate::sync::lock;
use crate::transport::{Body, Channel, Envelope, Packet};
use crate::world::{Job, Phase, Rank};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Account {
    pub(super) last: Last,
    pub(super) phase: Phase,
    /// Any of its threads might call MPI while another waited in it.
    pub(super) concurrent: bool,
    pub(super) made_comms: bool,
    pub(super) places: Places,
    pub(super) history: History,
    /// For each sender, the first of its messages and of its collectives' that the rank never
    /// received, and how many they are.
    pub(super) unreceived: Vec<(Envelope, u32)>,
    /// The first request that it never completed, and how many more there are.
    pub(super) owed: Option<(Party, usize)>,
}

impl Account {
    fn of(rank: &Rank, last: Last) -> Self {
        let state = &mut *lock(&rank.state);
        let unreceived = never_received(rank, state);
        let mut owed = state.requests.iter().filter(|(_, request)| request.is_owed());
        Self {
            last,
            phase: rank.phase(),
            concurrent: rank.concurrent.load(SeqCst),
            made_comms: state.comms.any_made(),
            places: state.sites.places.clone(),
            history: state.collectives.history.clone(),
            unreceived,
            owed: owed.next().map(|(_, first)| (first.party, owed.count())),
        }
    }

    /// Whether it names only the ranks of a job that has so many.
    pub fn is_sound(&self, ranks: usize) -> bool {
        let senders = self.unreceived.iter().map(|(first, _)| first.sender);
        let mut named = senders.chain(self.owed.map(|(party, _)| party.rank));
        named.all(|rank| usize::from(rank) < ranks)
            && self.last.awaited.as_ref().is_none_or(|awaited| awaited.need.is_sound(ranks))
    }
}

impl Ending {
    /// Call it once no thread of these ranks runs. One that another machine never accounted for
    /// seems not to have started.
    pub fn accounts_of(&self, job: &Job, ranks: &[u16]) -> Vec<Account> {
        let account = |&rank: &u16| {
            let record = self.record();
            let (given, last) =
                (record.given.get(&rank).cloned(), record.ranks[usize::from(rank)].clone());
            drop(record);
            given.unwrap_or_else(|| Account::of(job.rank(rank), last))
        };
        ranks.iter().map(account).collect()
    }

    /// Takes in what another machine says of its ranks.
    pub fn enter(&self, ranks: &[u16], accounts: Vec<Account>) {
        self.record().given.extend(ranks.iter().copied().zip(accounts));
    }
}

fn never_received(rank: &Rank, state: &mut State) -> Vec<(Envelope, u32)> {
    let unread = std::iter::from_fn(|| rank.inbox.pop(&mut state.reader));
    let is_message = |packet: &Packet| {
        !matches!(packet.body, Body::Taken(_) | Body::Landed { .. }) && packet.claim()
    };
    let unread = unread.filter(is_message).map(|packet| packet.envelope);
    let mut lost: Vec<Envelope> = state.queues.early().copied().chain(unread).collect();
    let kind = |envelope: &Envelope| (envelope.sender, envelope.context.is(Channel::User));
    lost.sort_by_key(kind);
    let counted = |alike: &[Envelope]| (alike[0], alike.len().try_into().unwrap_or(u32::MAX));
    lost.chunk_by(|a, b| kind(a) == kind(b)).map(counted).collect()
}
