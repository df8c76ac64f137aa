//! Whether the word that a message has been received should wait for the reply to that message.
//!
//! In one packet with the reply it costs nothing, and alone as much as a small message. But if no
//! reply comes, the sender waits until someone attends to the wire. So it is held back only while
//! that would lately have saved more time than it would have lost.

use std::time::{Duration, Instant};

/// In microseconds: what a packet costs, and the longest that the courier lets one lie.
const SAVING: i32 = 10;
const WORST_LOSS: i32 = 2000;
/// One reply is no habit.
const LEAST_BALANCE: i32 = 10 * SAVING;
/// A packet that follows within this time is a reply.
const PROMPT: Duration = Duration::from_micros(50);

#[derive(Default)]
pub(super) struct Habit {
    received_at: Option<Instant>,
    balance: i32,
}

impl Habit {
    /// A message has been received. Says whether a reply is to be expected.
    pub fn expects_reply(&mut self, now: Instant) -> bool {
        if let Some(earlier) = self.received_at.replace(now) {
            self.lose(now - earlier);
        }
        self.balance >= LEAST_BALANCE
    }

    /// A rank is sending a message.
    #[inline]
    pub fn note_send(&mut self, now: impl FnOnce() -> Instant) {
        match self.received_at.take().map(|received_at| now() - received_at) {
            Some(delay) if delay > PROMPT => self.lose(delay),
            Some(_) => self.balance = (self.balance + SAVING).min(2 * WORST_LOSS),
            None => {}
        }
    }

    fn lose(&mut self, delay: Duration) {
        let loss = delay.as_micros().try_into().unwrap_or(WORST_LOSS).min(WORST_LOSS);
        self.balance = (self.balance - loss).max(-WORST_LOSS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 receives hold their word back, if a send follows each so many microseconds later.
    fn held_back(delay: impl Fn(u32) -> Option<u64>) -> usize {
        let (mut habit, mut now) = (Habit::default(), Instant::now());
        let receive = |&round: &u32| {
            let is_held = habit.expects_reply(now);
            now += Duration::from_micros(delay(round).unwrap_or(5));
            delay(round).inspect(|_| habit.note_send(|| now));
            is_held
        };
        (0..1000).filter(receive).count()
    }

    #[test]
    fn only_ranks_that_nearly_always_reply_at_once_hold_their_word_back() {
        assert_eq!(held_back(|_| Some(5)), 990);
        assert_eq!(held_back(|round| Some(if round == 500 { 9000 } else { 5 })), 990);
        assert_eq!(held_back(|_| None), 0);
        assert_eq!(held_back(|_| Some(500)), 0);
        assert!(held_back(|round| Some(if round % 20 == 19 { 5000 } else { 5 })) <= 10);
    }
}
