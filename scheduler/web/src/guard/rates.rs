//! How often each account, and each address that shows no token, may ask.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::http::StatusCode;

use crate::Problem;

/// This long's worth of requests may come at once.
const BURST: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Payer {
    Account(u32),
    Address(IpAddr),
}

impl Payer {
    /// One IPv6 host can have a whole /64.
    pub fn address(address: IpAddr) -> Self {
        Self::Address(match address {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            narrow => narrow,
        })
    }
}

#[derive(Default)]
pub struct Rates(Mutex<Debts>);

#[derive(Default)]
struct Debts {
    /// When each would have finished, had it made its requests at the steady rate.
    paid_off_at: HashMap<Payer, Instant>,
    len_after_pruning: usize,
}

impl Rates {
    pub fn charge(&self, payer: Payer, per_second: u32) -> Result<(), Problem> {
        let mut debts = wasq_task::lock(&self.0);
        debts.charge(payer, per_second, Instant::now()).then_some(()).ok_or_else(|| {
            let cause = format!("the limit of {per_second} requests a second is passed");
            Problem::new(StatusCode::TOO_MANY_REQUESTS, cause)
        })
    }
}

impl Debts {
    fn charge(&mut self, payer: Payer, per_second: u32, now: Instant) -> bool {
        if self.paid_off_at.len() > 2 * self.len_after_pruning {
            self.paid_off_at.retain(|_, at| *at > now);
            self.len_after_pruning = self.paid_off_at.len();
        }
        let at = self.paid_off_at.entry(payer).or_insert(now);
        let later = (*at).max(now) + Duration::from_secs(1) / per_second;
        let is_allowed = later <= now + BURST;
        if is_allowed {
            *at = later;
        }
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_and_then_only_the_steady_rate() {
        let (mut debts, start) = (Debts::default(), Instant::now());
        let mut allowed = |uid, after| {
            let now = start + Duration::from_secs(after);
            (0..1000).filter(|_| debts.charge(Payer::Account(uid), 10, now)).count()
        };
        assert_eq!([allowed(1, 0), allowed(2, 0), allowed(1, 1), allowed(1, 60)], [50, 50, 10, 50]);
    }

    #[test]
    fn those_who_have_gone_are_forgotten() {
        let (mut debts, start) = (Debts::default(), Instant::now());
        for second in 0..1000 {
            debts.charge(Payer::Account(second), 10, start + Duration::from_secs(second.into()));
        }
        assert!(debts.paid_off_at.len() < 10);
    }
}
