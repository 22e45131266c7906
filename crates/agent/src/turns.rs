//! Which of a host's queued flows may send. The flow before it at its destination must have ended, and the host
//! sends one at a time.

use rdmatrix_proto::Queue;
use rustc_hash::FxHashSet;
use std::time::Duration;
use tokio::time::Instant;

struct Waiting {
    round: u32,
    job: u64,
    after: Option<u64>,
    is_released: bool,
}

pub struct Turns {
    /// In the order of the rounds.
    waiting: Vec<Waiting>,
    sending: Option<u64>,
    last_sent: Option<u64>,
    /// The neighbour's flows that have ended, until their turns are taken. It may be dozens of rounds ahead.
    given: FxHashSet<u64>,
    /// When the coordinator was last heard, and for how long that lets flows begin without it.
    heard: Instant,
    lease: Duration,
    /// Until then, the orders that come may be old ones.
    catching_up_until: Instant,
}

impl Turns {
    pub fn new(now: Instant) -> Self {
        Self {
            waiting: Vec::new(),
            sending: None,
            last_sent: None,
            given: FxHashSet::default(),
            heard: now,
            lease: Duration::ZERO,
            catching_up_until: now,
        }
    }

    /// The first message after a silence may be older than one that has taken a turn away, which is just behind it.
    pub fn hear_coordinator(&mut self, now: Instant) {
        if now - self.heard > self.lease {
            self.catching_up_until = now + self.lease / 4;
        }
        self.heard = now;
    }

    pub fn queue(&mut self, job: u64, order: &Queue) {
        self.lease = Duration::from_millis(order.lease_ms.into());
        let place = self
            .waiting
            .partition_point(|own| (own.round, own.job) < (order.round, job));
        self.waiting.insert(
            place,
            Waiting {
                round: order.round,
                job,
                after: order.after,
                is_released: false,
            },
        );
    }

    pub fn release(&mut self, job: u64) {
        if let Some(waiting) = self.waiting.iter_mut().find(|own| own.job == job) {
            waiting.is_released = true;
        }
    }

    /// A flow that is given up hands on no turn, since the one before it may still be sending.
    pub fn forget(&mut self, job: u64) {
        self.waiting.retain(|own| own.job != job);
        self.sending.take_if(|own| *own == job);
    }

    /// For a flow of this host.
    pub fn note_end(&mut self, job: u64) {
        self.sending.take_if(|own| *own == job);
        self.last_sent = Some(job);
    }

    /// For a flow of the neighbour.
    pub fn receive(&mut self, job: u64) {
        self.given.insert(job);
    }

    /// Without its links, a host is released by the coordinator.
    pub fn leave_ring(&mut self) {
        self.given = FxHashSet::default();
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// The flow that begins now, if any may, and whether it does so without a release.
    pub fn begin_next(&mut self, now: impl FnOnce() -> Instant) -> Option<(u64, bool)> {
        let first = self.waiting.first().filter(|_| self.sending.is_none())?;
        let has_turn = first
            .after
            .is_some_and(|job| self.last_sent == Some(job) || self.given.contains(&job));
        let has_lease =
            |now: Instant| (self.catching_up_until..=self.heard + self.lease).contains(&now);
        let next = if has_turn && has_lease(now()) {
            0
        } else {
            self.waiting.iter().position(|own| own.is_released)?
        };
        let next = self.waiting.remove(next);
        if let Some(job) = next.after {
            self.given.remove(&job);
        }
        self.sending = Some(next.job);
        Some((next.job, !next.is_released))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Jobs 1 and 2, which come after the neighbour's 11 and 12.
    fn two_queued(now: Instant) -> Turns {
        let mut turns = Turns::new(now);
        for job in [2, 1] {
            let order = Queue {
                skip: 0,
                after: Some(10 + job),
                lease_ms: 500,
                round: job as u32,
            };
            turns.queue(job, &order);
        }
        turns
    }

    #[test]
    fn a_flow_waits_for_the_one_before_it_and_for_its_own_host() {
        let now = Instant::now();
        let mut turns = two_queued(now);
        assert_eq!(turns.begin_next(|| now), None);
        turns.receive(12);
        assert_eq!(turns.begin_next(|| now), None);
        turns.receive(11);
        assert_eq!(turns.begin_next(|| now), Some((1, true)));
        assert_eq!(turns.begin_next(|| now), None);
        turns.note_end(1);
        assert_eq!(turns.begin_next(|| now), Some((2, true)));
    }

    #[test]
    fn no_turn_is_forgotten_however_far_the_neighbour_is_ahead() {
        let now = Instant::now();
        let mut turns = two_queued(now);
        for job in 11..200 {
            turns.receive(job);
        }
        assert_eq!(turns.begin_next(|| now), Some((1, true)));
    }

    #[test]
    fn without_word_from_the_coordinator_only_a_released_flow_begins() {
        let now = Instant::now();
        let (mut turns, later) = (two_queued(now), now + Duration::from_secs(1));
        turns.receive(11);
        assert_eq!(turns.begin_next(|| later), None);
        turns.release(2);
        assert_eq!(turns.begin_next(|| later), Some((2, false)));
        turns.forget(2);
        turns.hear_coordinator(later);
        assert_eq!(turns.begin_next(|| later), None);
        let caught_up = later + Duration::from_millis(125);
        assert_eq!(turns.begin_next(|| caught_up), Some((1, true)));
    }
}
