//! Sends the datagrams of one port's flows, in turn and at an even pace.

use super::is_large;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A sender that has fallen further behind than this does not make up for it, since a burst could fill a queue.
const LONGEST_BURST: Duration = Duration::from_millis(2);
const FEWEST_IN_BURST: u64 = 4;
const MOST_TOGETHER: u64 = 16;
const SHORTEST_SLEEP: Duration = Duration::from_micros(100);
/// It notices within this time that it is to stop.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

/// Where datagrams leave.
pub trait Departures {
    /// Gives `false` if there is no room for it now.
    fn post(&mut self, flow: usize, sequence: u32, is_large: bool) -> bool;

    /// Takes the completions that have come.
    fn reap(&mut self);
}

#[derive(Clone, Copy)]
pub struct Pace {
    pub flows: usize,
    /// Of each flow.
    pub datagrams: u32,
    pub interval: Duration,
    pub has_large: bool,
    /// The flows of a turn leave together, a few at a time.
    pub in_bursts: bool,
    pub longest: Duration,
}

/// Ends when all are posted, when the time is up, or when `stop` is set.
pub fn send(departures: &mut impl Departures, pace: Pace, stop: &AtomicBool) {
    let spacing = pace.interval.as_secs_f64() / pace.flows as f64;
    let together = if pace.in_bursts {
        MOST_TOGETHER.min(pace.flows as u64)
    } else {
        1
    };
    let burst = FEWEST_IN_BURST
        .max(together)
        .max((LONGEST_BURST.as_secs_f64() / spacing) as u64);
    let (began, all) = (
        Instant::now(),
        pace.flows as u64 * u64::from(pace.datagrams),
    );
    let (mut flow, mut sequence) = (0, 0);
    // The turns of the schedule that were taken, and those that were let go.
    let (mut posted, mut forgone) = (0, 0);
    while posted < all && !stop.load(Relaxed) {
        let elapsed = began.elapsed();
        if elapsed > pace.longest {
            return;
        }
        let turns = ((elapsed.as_secs_f64() / spacing) as u64 + 1).next_multiple_of(together);
        forgone += turns.saturating_sub(forgone + posted + burst);
        let due = (turns - forgone).min(all);
        let before = posted;
        departures.reap();
        while posted < due && departures.post(flow, sequence, pace.has_large && is_large(sequence))
        {
            posted += 1;
            flow += 1;
            if flow == pace.flows {
                (flow, sequence) = (0, sequence + 1);
            }
        }
        if posted == due || posted == before {
            let next = Duration::from_secs_f64(turns as f64 * spacing);
            let pause = next.saturating_sub(began.elapsed());
            std::thread::sleep(pause.clamp(SHORTEST_SLEEP, LONGEST_SLEEP));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It has room for three between two looks.
    #[derive(Default)]
    struct Narrow {
        room: usize,
        posted: Vec<(usize, u32, bool)>,
    }

    impl Departures for Narrow {
        fn post(&mut self, flow: usize, sequence: u32, is_large: bool) -> bool {
            let has_room = self.room > 0;
            if has_room {
                self.room -= 1;
                self.posted.push((flow, sequence, is_large));
            }
            has_room
        }

        fn reap(&mut self) {
            self.room = 3;
        }
    }

    #[test]
    fn flows_take_turns_and_a_full_queue_skips_no_number() {
        let pace = Pace {
            flows: 2,
            datagrams: 3,
            interval: Duration::from_micros(1),
            has_large: true,
            in_bursts: false,
            longest: Duration::from_secs(600),
        };
        let mut narrow = Narrow::default();
        send(&mut narrow, pace, &AtomicBool::new(false));
        let expected = [(0, true), (1, false), (2, true)]
            .map(|(own, large)| [(0, own, large), (1, own, large)]);
        assert_eq!(narrow.posted, expected.concat());
    }
}
