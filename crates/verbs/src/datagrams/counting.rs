//! Counts each flow's datagrams, and tells the fabric's losses from the receiving host's own.

use super::{SEQUENCE_BITS, SEQUENCE_MASK, is_large};
use rdmatrix_proto::{Failure, Silence, Tally};

/// The most completions that are taken at once.
pub(super) const BATCH: usize = 64;

/// Where datagrams arrive.
pub trait Arrivals {
    /// Gives the tags of some that have arrived, and posts their receives again.
    fn take(&mut self, tags: &mut [u32; BATCH]) -> Result<usize, Failure>;
}

struct FlowState {
    /// The first sequence number that no tally has had yet.
    first: u32,
    /// The sequence number that is due.
    next: u32,
    arrived: u32,
    large_arrived: u32,
    /// Those that went missing while the host may have had no receive posted.
    unsure: u32,
    last_ms: Option<u32>,
    /// `Counter::shortages` at its last arrival.
    shortages: u32,
    /// Its present silence has raised an alarm.
    has_alarmed: bool,
    /// It never grows beyond its first capacity.
    silences: Vec<Silence>,
}

impl FlowState {
    fn is_silence(&self, missing: u32, now_ms: u32) -> bool {
        let lasted_ms = now_ms.saturating_sub(self.last_ms.unwrap_or(0));
        missing >= Silence::FEWEST_MISSING && u128::from(lasted_ms) >= Silence::SHORTEST.as_millis()
    }

    /// `ended_ms` is `None` if nothing arrives after them.
    fn miss(&mut self, missing: u32, shortages: u32, now_ms: u32, ended_ms: Option<u32>) {
        if shortages != self.shortages {
            self.unsure += missing;
            return;
        }
        // The last place is for a silence that does not end.
        let has_room =
            self.silences.len() + usize::from(ended_ms.is_some()) < self.silences.capacity();
        if self.is_silence(missing, now_ms) && has_room {
            self.silences.push(Silence {
                began_ms: self.last_ms,
                ended_ms,
                missing,
            });
        }
    }

    /// Of the datagrams before `end`. The next tally goes on from there.
    fn take_tally(&mut self, end: u32) -> Tally {
        let due = end.saturating_sub(std::mem::replace(&mut self.first, end));
        let counted = due.saturating_sub(std::mem::take(&mut self.unsure));
        let lost = counted.saturating_sub(std::mem::take(&mut self.arrived));
        let mut silences: Vec<_> = self.silences.drain(..).collect();
        // Then datagrams overtook each other, and the silences were none.
        if silences.iter().map(|own| own.missing).sum::<u32>() > lost {
            silences.clear();
        }
        Tally {
            counted,
            lost,
            large_arrived: std::mem::take(&mut self.large_arrived),
            silences,
        }
    }

    /// What has followed its last arrival may only be late, so it stays open for the next tally.
    fn take_interim(&mut self, sent: u32, shortages: u32, now_ms: u32) -> Tally {
        let (mut tally, overdue) = (self.take_tally(self.next), sent.saturating_sub(self.next));
        if shortages == self.shortages && self.is_silence(overdue, now_ms) {
            tally.append(Tally {
                counted: overdue,
                lost: overdue,
                large_arrived: 0,
                silences: vec![Silence {
                    began_ms: self.last_ms,
                    ended_ms: None,
                    missing: overdue,
                }],
            });
        }
        tally
    }
}

/// A datagram that finds no receive is dropped without a trace. But that takes as many arrivals as there are receives,
/// counted from a moment when all of them were posted. So the counter knows when it cannot have happened.
pub struct Counter {
    flows: Vec<FlowState>,
    receives: u32,
    /// Arrivals since all receives were last seen to be posted.
    streak: u32,
    /// It rises whenever the receives may have run out.
    shortages: u32,
}

impl Counter {
    pub fn new(flows: usize, receives: u32) -> Self {
        let flow = |_| FlowState {
            first: 0,
            has_alarmed: false,
            next: 0,
            arrived: 0,
            large_arrived: 0,
            unsure: 0,
            last_ms: None,
            shortages: 0,
            silences: Vec::with_capacity(Silence::most_of_each(flows)),
        };
        Self {
            flows: (0..flows).map(flow).collect(),
            receives,
            streak: 0,
            shortages: 0,
        }
    }

    fn note(&mut self, tag: u32, now_ms: u32) {
        self.streak = self.streak.saturating_add(1);
        if self.streak > self.receives {
            self.shortages = self.shortages.wrapping_add(1);
        }
        if let Some(flow) = self.flows.get_mut((tag >> SEQUENCE_BITS) as usize) {
            flow.arrived = flow.arrived.saturating_add(1);
            flow.large_arrived += u32::from(is_large(tag));
            let skipped = tag.wrapping_sub(flow.next) & SEQUENCE_MASK;
            // Otherwise it has been overtaken.
            if skipped <= SEQUENCE_MASK / 2 {
                if skipped > 0 {
                    flow.miss(skipped, self.shortages, now_ms, Some(now_ms));
                }
                flow.next = flow.next.wrapping_add(skipped + 1);
                (flow.last_ms, flow.shortages) = (Some(now_ms), self.shortages);
                flow.has_alarmed = false;
            }
        }
    }

    /// Counts one batch of arrivals, and gives how many it had. With none, it is time to sleep.
    pub fn count(&mut self, arrivals: &mut impl Arrivals, now_ms: u32) -> Result<usize, Failure> {
        let mut tags = [0; BATCH];
        let count = arrivals.take(&mut tags)?;
        for tag in &tags[..count] {
            self.note(*tag, now_ms);
        }
        if count == 0 && std::mem::take(&mut self.streak) >= self.receives {
            self.shortages = self.shortages.wrapping_add(1);
        }
        Ok(count)
    }

    /// Whether the last datagram of each flow has arrived.
    pub fn has_seen_the_end(&self, sent: &[u32]) -> bool {
        self.flows
            .iter()
            .zip(sent)
            .all(|(flow, sent)| flow.arrived >= *sent)
    }

    /// For when datagrams may still be on their way. Those that follow each flow's last arrival are then not counted.
    pub fn stop_early(&mut self) {
        self.shortages = self.shortages.wrapping_add(1);
    }

    /// `host_drops` is how far the host's own counters of dropped packets rose. They do not say whose packets those
    /// were, so a flow that has losses of which they could be the cause is not counted at all.
    pub fn into_tallies(mut self, sent: &[u32], host_drops: u64, now_ms: u32) -> Vec<Tally> {
        for (flow, sent) in self.flows.iter_mut().zip(sent) {
            if *sent > flow.next {
                flow.miss(sent - flow.next, self.shortages, now_ms, None);
            }
        }
        self.take_tallies(sent, host_drops, FlowState::take_tally)
    }

    /// The same for what has come since the last call, while the count goes on.
    pub fn take_interim(&mut self, sent: &[u32], host_drops: u64, now_ms: u32) -> Vec<Tally> {
        let shortages = self.shortages;
        self.take_tallies(sent, host_drops, |flow, sent| {
            flow.take_interim(sent, shortages, now_ms)
        })
    }

    fn take_tallies(
        &mut self,
        sent: &[u32],
        host_drops: u64,
        take: impl Fn(&mut FlowState, u32) -> Tally,
    ) -> Vec<Tally> {
        let unsure: u64 = self.flows.iter().map(|flow| u64::from(flow.unsure)).sum();
        let flows = self.flows.iter_mut().zip(sent);
        let mut tallies: Vec<_> = flows.map(|(flow, sent)| take(flow, *sent)).collect();
        if host_drops > unsure && tallies.iter().any(|tally| tally.lost > 0) {
            tallies.fill(Tally::default());
        }
        tallies
    }

    /// Whether a flow has newly been silent for so long, or has come back from a silence since the last tally.
    pub fn has_new_silence(&mut self, longest_ms: u32, now_ms: u32) -> bool {
        let mut is_news = false;
        for flow in &mut self.flows {
            let is_silent = flow
                .last_ms
                .is_some_and(|last| now_ms.saturating_sub(last) > longest_ms);
            is_news |= (is_silent && !flow.has_alarmed) || !flow.silences.is_empty();
            flow.has_alarmed = is_silent;
        }
        is_news
    }

    /// How many datagrams the gaps have had since the last tally.
    pub fn missing(&self) -> u32 {
        let of_flow = |flow: &FlowState| {
            flow.next
                .wrapping_sub(flow.first)
                .saturating_sub(flow.arrived)
        };
        self.flows.iter().map(of_flow).fold(0, u32::saturating_add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::datagrams::tag;
    use std::collections::VecDeque;

    impl Arrivals for VecDeque<u32> {
        fn take(&mut self, tags: &mut [u32; BATCH]) -> Result<usize, Failure> {
            let count = self.len().min(BATCH);
            tags[..count].fill_with(|| self.pop_front().unwrap());
            Ok(count)
        }
    }

    /// These datagrams of flow 0 wait for the counter, which takes them all.
    fn arrive(counter: &mut Counter, sequences: impl IntoIterator<Item = u32>, now_ms: u32) {
        let mut queue: VecDeque<_> = sequences.into_iter().map(|own| tag(0, own)).collect();
        while counter.count(&mut queue, now_ms).unwrap() > 0 {}
    }

    fn figures(counter: Counter, sent: u32, host_drops: u64) -> (u32, u32) {
        let tally = &counter.into_tallies(&[sent], host_drops, 10_000)[0];
        assert!(tally.is_sound(sent));
        (tally.counted, tally.lost)
    }

    #[test]
    fn a_datagram_that_is_overtaken_is_not_lost() {
        let mut counter = Counter::new(1, 100);
        arrive(&mut counter, [0, 2, 1, 5, 3], 0);
        assert_eq!(figures(counter, 7, 0), (7, 2));
    }

    #[test]
    fn what_goes_missing_while_the_receives_are_used_up_is_not_the_fabrics() {
        let mut counter = Counter::new(1, 100);
        arrive(&mut counter, 0..100, 0);
        arrive(&mut counter, 150..160, 1000);
        arrive(&mut counter, 163..170, 1001);
        assert_eq!(figures(counter, 170, 50), (120, 3));

        let mut to_the_end = Counter::new(1, 100);
        arrive(&mut to_the_end, 0..100, 0);
        assert_eq!(figures(to_the_end, 170, 0), (100, 0));

        let mut with_one_to_spare = Counter::new(1, 100);
        arrive(&mut with_one_to_spare, 0..99, 0);
        arrive(&mut with_one_to_spare, 150..160, 1000);
        assert_eq!(figures(with_one_to_spare, 160, 0), (160, 51));
    }

    #[test]
    fn a_drop_that_the_host_has_counted_voids_only_a_count_with_losses() {
        let counted = |sequences: &[u32]| {
            let mut counter = Counter::new(1, 100);
            arrive(&mut counter, sequences.iter().copied(), 0);
            figures(counter, 3, 1)
        };
        assert_eq!([counted(&[0, 2]), counted(&[0, 1, 2])], [(0, 0), (3, 0)]);
    }

    #[test]
    fn a_silence_lies_between_two_arrivals() {
        let mut counter = Counter::new(1, 100);
        arrive(&mut counter, [4], 500);
        arrive(&mut counter, [6], 1000);
        arrive(&mut counter, [30], 4000);
        let silences = &counter.into_tallies(&[40], 0, 5000)[0].silences;
        let told = silences
            .iter()
            .map(|own| (own.began_ms, own.ended_ms, own.missing));
        assert_eq!(
            Vec::from_iter(told),
            [
                (None, Some(500), 4),
                (Some(1000), Some(4000), 23),
                (Some(4000), None, 9)
            ]
        );
    }

    fn interim(counter: &mut Counter, sent: u32, now_ms: u32) -> (u32, u32, Vec<Option<u32>>) {
        let tally = counter.take_interim(&[sent], 0, now_ms).remove(0);
        assert!(tally.is_sound(sent));
        let ends = tally.silences.iter().map(|own| own.ended_ms).collect();
        (tally.counted, tally.lost, ends)
    }

    #[test]
    fn an_open_silence_is_given_again_until_it_ends() {
        let mut counter = Counter::new(1, 100);
        arrive(&mut counter, [0, 1, 3], 300);
        assert_eq!(interim(&mut counter, 5, 400), (4, 1, vec![]));
        assert!(!counter.has_new_silence(600, 800));
        assert!(counter.has_new_silence(600, 1000) && !counter.has_new_silence(600, 1100));
        assert_eq!(interim(&mut counter, 14, 1400), (10, 10, vec![None]));
        arrive(&mut counter, 20..25, 2000);
        assert!(counter.has_new_silence(600, 2000));
        assert_eq!(interim(&mut counter, 25, 2100), (21, 16, vec![Some(2000)]));
    }

    #[test]
    fn datagrams_that_were_only_held_up_are_not_lost() {
        let mut counter = Counter::new(1, 100);
        arrive(&mut counter, 0..4, 300);
        assert_eq!(interim(&mut counter, 14, 1400), (14, 10, vec![None]));
        arrive(&mut counter, 4..20, 2000);
        assert_eq!(interim(&mut counter, 20, 2100), (16, 0, vec![]));
    }

    #[test]
    fn sequence_numbers_go_on_beyond_their_bits() {
        let (mut counter, sent) = (Counter::new(1, u32::MAX), 3 << SEQUENCE_BITS);
        arrive(
            &mut counter,
            (0..sent).filter(|own| *own != 1 << SEQUENCE_BITS),
            0,
        );
        assert_eq!(figures(counter, sent, 0), (sent, 1));
    }
}
