//! How far behind the whole fleet is.
//!
//! When the coordinator or the management network is overloaded, every host's replies come late. Taking them all for
//! late would cancel their jobs and break the ring, which only adds to the load.

use std::time::Duration;

/// The last host of a queue may wait this many times as long as the middle one has so far.
const SPREAD: u32 = 2;
/// A backlog still holds up the last hosts when most have been served. So a lag is forgotten this many times more slowly
/// than time passes.
const MEMORY: u32 = 4;

#[derive(Default)]
pub struct Lag {
    time: Duration,
    /// When it was last worked out.
    noted: Duration,
}

impl Lag {
    /// `waits` has, for each host, how long its oldest reply is overdue. Gives how much of that to forgive.
    pub fn allowance(&mut self, waits: &[Duration], now: Duration) -> Duration {
        let mut sorted = waits.to_vec();
        // The lower one of two, so that a pair's late host does not excuse itself.
        let (_, median, _) = sorted.select_nth_unstable((waits.len() - 1) / 2);
        let remembered = self.time.saturating_sub((now - self.noted) / MEMORY);
        (self.time, self.noted) = (remembered.max(*median), now);
        SPREAD * self.time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowance(lag: &mut Lag, waits: &[u64], now: u64) -> u64 {
        let waits: Vec<_> = waits.iter().copied().map(Duration::from_secs).collect();
        lag.allowance(&waits, Duration::from_secs(now)).as_secs()
    }

    #[test]
    fn only_a_wait_that_most_hosts_share_is_forgiven() {
        assert_eq!(allowance(&mut Lag::default(), &[9, 0], 9), 0);
        assert_eq!(allowance(&mut Lag::default(), &[9, 0, 9, 0, 0], 9), 0);
        assert_eq!(allowance(&mut Lag::default(), &[9, 3, 0, 4, 3], 9), 6);
    }

    #[test]
    fn the_last_hosts_of_a_backlog_are_forgiven_too_but_not_for_ever() {
        let mut lag = Lag::default();
        allowance(&mut lag, &[4, 4, 4], 4);
        assert_eq!(allowance(&mut lag, &[0, 0, 6], 6), 7);
        assert_eq!(allowance(&mut lag, &[0, 0, 20], 20), 0);
    }
}
