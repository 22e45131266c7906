//! Keeps all hosts within a few dozen rounds of each other.
//!
//! Hosts that are far apart in their rounds crowd at the same destinations. Their batches then wait for room, open out of
//! order, and fall further behind, until thousands of hosts creep along in a jam.

use rdmatrix_run::HostId;
use std::collections::BTreeMap;

/// The widest window that rounds may be given.
pub const MOST_ROUNDS_AHEAD: usize = 32;
/// Any more, and a destination would run out of room.
pub const MOST_LEAD: u32 = MOST_ROUNDS_AHEAD as u32 * 3 / 2;

#[derive(Default)]
pub(super) struct Front {
    /// For each round, its open batches that have yet to send. One that is sending may hang, and must not hold all.
    waiting: BTreeMap<u32, usize>,
    /// The hosts that are too far ahead.
    held: Vec<HostId>,
}

impl Front {
    pub fn add(&mut self, round: u32) {
        *self.waiting.entry(round).or_default() += 1;
    }

    /// Gives the hosts that may now be able to go on.
    pub fn remove(&mut self, round: u32) -> Vec<HostId> {
        let count = self.waiting.entry(round).or_default();
        *count -= 1;
        if *count > 0 {
            return Vec::new();
        }
        self.waiting.remove(&round);
        std::mem::take(&mut self.held)
    }

    pub fn is_too_far(&self, round: u32) -> bool {
        let oldest = self.waiting.first_key_value();
        oldest.is_some_and(|(oldest, _)| round >= oldest + MOST_LEAD)
    }

    pub fn hold(&mut self, host: HostId) {
        self.held.push(host);
    }
}
