//! Each account's share of the controller, so that one cannot crowd out the others.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use wasq_protocol::Refusal;

/// The most connections of one account.
pub const MAX_CONNECTIONS: usize = 1024;
/// How many costly things of each kind one account may have under way.
const TURNS: usize = 4;
/// How many answers that may be large the controller holds for one account.
const ANSWERS: usize = 32;
/// How long a request waits for a turn at those, if all are held up by their readers.
const READER_PATIENCE: Duration = Duration::from_secs(5);
/// Descriptors kept back for the store, the agent and the logs being read.
const RESERVED_FILES: u64 = 128;

/// The costly things that an account takes turns at.
#[derive(Debug)]
struct Turns {
    large_requests: Semaphore,
    questions: Semaphore,
    blocking: Semaphore,
    trials: Semaphore,
    answers: Semaphore,
    /// Those of the answers that are being written.
    writes: Semaphore,
}

#[derive(Debug, Default)]
struct Seated {
    total: usize,
    accounts: HashMap<u32, (usize, Arc<Turns>)>,
}

#[derive(Debug)]
pub struct Quotas {
    most: usize,
    seated: Mutex<Seated>,
}

/// One connection's place, given up when this is dropped.
#[derive(Debug)]
pub struct Seat {
    uid: u32,
    turns: Arc<Turns>,
    quotas: Arc<Quotas>,
}

impl Quotas {
    pub fn new(open_files: u64) -> Arc<Self> {
        // A connection may hold a second descriptor, for an upload.
        let most = (open_files.saturating_sub(RESERVED_FILES) / 2).max(8);
        Arc::new(Self { most: most.try_into().unwrap_or(usize::MAX), seated: Mutex::default() })
    }

    pub fn seat(self: &Arc<Self>, uid: u32) -> Result<Seat, Refusal> {
        let mut seated = self.seated();
        if seated.total >= self.most {
            return Err(Refusal::TooManyConnections { limit: self.most });
        }
        let (count, turns) = seated.accounts.entry(uid).or_insert_with(|| {
            let [large_requests, questions, blocking] = [TURNS; 3].map(Semaphore::new);
            let [trials, answers, writes] = [1, ANSWERS, ANSWERS].map(Semaphore::new);
            (0, Arc::new(Turns { large_requests, questions, blocking, trials, answers, writes }))
        });
        let limit = MAX_CONNECTIONS.min(self.most / 2);
        if *count >= limit {
            return Err(Refusal::TooManyConnections { limit });
        }
        *count += 1;
        let turns = turns.clone();
        seated.total += 1;
        Ok(Seat { uid, turns, quotas: self.clone() })
    }

    fn seated(&self) -> MutexGuard<'_, Seated> {
        wasq_task::lock(&self.seated)
    }
}

impl Seat {
    /// A turn at holding a large request in memory.
    pub async fn large_request(&self) -> SemaphorePermit<'_> {
        turn(&self.turns.large_requests).await
    }

    /// A turn at having the engine look something up.
    pub async fn question(&self) -> SemaphorePermit<'_> {
        turn(&self.turns.questions).await
    }

    /// The one turn at a trial, whose plan may keep a processor busy for a second.
    pub async fn trial(&self) -> SemaphorePermit<'_> {
        turn(&self.turns.trials).await
    }

    /// A turn at having a large answer made, to hold until [`write`](Self::write) is done with it.
    pub async fn large_answer(&self) -> Result<SemaphorePermit<'_>, Refusal> {
        let mut waiting = pin!(turn(&self.turns.answers));
        loop {
            match tokio::time::timeout(READER_PATIENCE, &mut waiting).await {
                Ok(turn) => return Ok(turn),
                Err(_) if self.turns.writes.available_permits() == 0 => {
                    return Err(Refusal::AnswersUnread { count: ANSWERS });
                }
                Err(_) => {}
            }
        }
    }

    /// Runs the writing of a large answer, which takes as long as its reader likes.
    pub async fn write<T>(&self, writing: impl Future<Output = T>) -> T {
        let _turn = turn(&self.turns.writes).await;
        writing.await
    }

    /// Does work that may block, on another thread.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let _turn = turn(&self.turns.blocking).await;
        tokio::task::spawn_blocking(work).await.unwrap_or(Err(Refusal::ShuttingDown))
    }
}

async fn turn(turns: &Semaphore) -> SemaphorePermit<'_> {
    turns.acquire().await.expect("these semaphores are never closed")
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut seated = self.quotas.seated();
        seated.total -= 1;
        if let Some((count, _)) = seated.accounts.get_mut(&self.uid) {
            *count -= 1;
            if *count == 0 {
                seated.accounts.remove(&self.uid);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use super::*;

    #[test]
    fn an_account_has_one_trial_at_a_time_over_all_its_connections() {
        let quotas = Quotas::new(1024);
        let [first, second, other] = [1, 1, 2].map(|uid| quotas.seat(uid).unwrap());
        let mut context = Context::from_waker(Waker::noop());
        let held = pin!(first.trial()).poll(&mut context);
        assert!(held.is_ready() && pin!(second.trial()).poll(&mut context).is_pending());
        assert!(pin!(other.trial()).poll(&mut context).is_ready());
        drop(held);
        assert!(pin!(second.trial()).poll(&mut context).is_ready());
    }

    #[test]
    fn one_account_cannot_take_every_seat() {
        let quotas = Quotas::new(1024);
        let mut seats: Vec<_> = std::iter::from_fn(|| quotas.seat(1).ok()).collect();
        let limit = seats.len();
        assert_eq!(quotas.seat(1).unwrap_err(), Refusal::TooManyConnections { limit });
        assert!(quotas.seat(2).is_ok());
        seats.pop();
        assert!(quotas.seat(1).is_ok());
    }
}
