//! The messages of a count of datagrams.

use crate::{SendFlows, Silence, Tally, limits};
use std::time::Duration;

impl SendFlows {
    /// How long the sending takes if nothing holds it up.
    pub fn planned_time(&self) -> Duration {
        Duration::from_micros(u64::from(self.interval_us) * u64::from(self.datagrams))
    }

    /// A sender that falls behind stops after this long, and says how many datagrams it has sent.
    pub fn longest_time(&self) -> Duration {
        self.planned_time() * 3 / 2
    }

    pub fn is_within_limits(&self) -> bool {
        let fits = |flow: &crate::Flow| {
            flow.lane < limits::LANES
                && (flow.slot as usize) < limits::FLOWS_PER_PORT
                && flow.traffic_class < 256
        };
        (1..=limits::FLOWS_PER_PORT).contains(&self.flows.len())
            && self.interval_us > 0
            && self.service_level < 16
            && self.flows.iter().all(fits)
    }
}

impl Silence {
    /// A shorter one is only counted.
    pub const SHORTEST: Duration = Duration::from_millis(200);
    /// One datagram may be lost by chance, however long its flow's interval is.
    pub const FEWEST_MISSING: u32 = 2;

    /// How many are kept of each of so many flows to one port.
    pub fn most_of_each(flows: usize) -> usize {
        (limits::FLOWS_PER_PORT / flows.max(1)).clamp(2, 64)
    }
}

impl Tally {
    /// A standing count raises an alarm for this many lost datagrams, but no sooner than this after it was last read.
    pub const ALARMING_LOSS: u32 = 8;
    pub const BETWEEN_ALARMS_OF_LOSS: Duration = Duration::from_secs(10);

    /// Takes out a silence that has not ended, and its datagrams.
    pub fn drop_open_silence(&mut self) {
        if let Some(open) = self.silences.pop_if(|last| last.ended_ms.is_none()) {
            self.counted -= open.missing;
            self.lost -= open.missing;
        }
    }

    /// Adds what a later reading of the same flow has.
    pub fn append(&mut self, later: Self) {
        self.counted = self.counted.saturating_add(later.counted);
        self.lost = self.lost.saturating_add(later.lost);
        self.silences.extend(later.silences);
    }

    /// Whether its figures can be those of a flow of which so many datagrams were sent.
    pub fn is_sound(&self, sent: u32) -> bool {
        let missing = self.silences.iter().map(|own| u64::from(own.missing));
        self.counted <= sent
            && self.lost <= self.counted
            && missing.sum::<u64>() <= self.lost.into()
    }
}
