//! The posting loop of the bandwidth probes.

use crate::library::done;
use crate::{Cancel, Local, Operation, QueuePair};
use rdmatrix_proto::{Failure, Spec, Stage};
use rdmatrix_sys as sys;
use std::time::{Duration, Instant};

/// The most requests that go in one post. Only the last of them is signalled.
const CHAIN: usize = 16;

/// The queue pairs of one link, or a stand-in that measures the loop itself.
pub trait Wire {
    fn lanes(&self) -> usize;

    /// # Safety
    /// `first` starts a valid chain.
    unsafe fn post(&mut self, lane: usize, first: *mut sys::ibv_send_wr) -> Result<(), Failure>;

    /// Waits for at least one successful completion.
    fn reap(&mut self, into: &mut [sys::ibv_wc]) -> Result<usize, Failure>;

    fn pause(&mut self, time: Duration) -> Result<(), Failure>;
}

/// Queue pairs that share a completion queue.
pub struct Lanes<'a> {
    pub pairs: &'a [QueuePair],
    pub cancel: &'a Cancel,
    /// For each completion.
    pub patience: Duration,
    /// For all of them.
    pub until: Instant,
}

impl Wire for Lanes<'_> {
    fn lanes(&self) -> usize {
        self.pairs.len()
    }

    unsafe fn post(&mut self, lane: usize, first: *mut sys::ibv_send_wr) -> Result<(), Failure> {
        // SAFETY: the queue pair is live, and the chain is the caller's promise.
        let result = unsafe { sys::ibv_post_send(self.pairs[lane].raw.as_ptr(), first) };
        done(
            result,
            Stage::Stream,
            format_args!("ibv_post_send(a chain, on queue pair {lane} of the link)"),
        )
    }

    fn reap(&mut self, into: &mut [sys::ibv_wc]) -> Result<usize, Failure> {
        let wait = self
            .cancel
            .within(self.patience, Stage::Stream)
            .until(self.until);
        wait.check()?;
        self.pairs[0].completions.reap(into, wait, None)
    }

    fn pause(&mut self, time: Duration) -> Result<(), Failure> {
        self.cancel.pause(time, Stage::Stream)
    }
}

#[derive(Clone, Copy)]
pub struct Load {
    pub operation: Operation,
    pub message: Local,
    /// The most in flight on a lane.
    pub depth: u64,
    /// Stop after this many messages,
    pub messages: u64,
    /// or this long, whichever comes first.
    pub time: Duration,
    /// The least time per message, which caps the rate. Zero for no cap.
    pub spacing: Duration,
    /// Keep about this much time's worth in flight. A full window on a slow link would take so
    /// long to drain that it timed out, and the link would read as broken, not as slow.
    pub horizon: Duration,
}

impl Load {
    pub fn new(spec: &Spec, operation: Operation, message: Local, round_trip: Duration) -> Self {
        let bits = f64::from(spec.size) * 8.0;
        Self {
            operation,
            message,
            depth: spec.depth.into(),
            messages: if spec.bytes == 0 {
                u64::MAX
            } else {
                spec.bytes.div_ceil(spec.size.into())
            },
            time: spec.posting_time(),
            spacing: if spec.cap_gbps > 0.0 {
                Duration::from_secs_f64(bits / spec.cap_gbps / 1e9)
            } else {
                Duration::ZERO
            },
            horizon: (4 * round_trip).max(Duration::from_millis(25)),
        }
    }

    /// How many messages may have been posted after `elapsed`.
    fn allowed(&self, elapsed: Duration) -> u64 {
        if self.spacing.is_zero() {
            self.messages
        } else {
            (elapsed.div_duration_f64(self.spacing) as u64).min(self.messages)
        }
    }
}

/// Posts until the load is done and has drained, and gives the number of messages, which is at least 1.
pub fn pump(wire: &mut impl Wire, load: &Load) -> Result<u64, Failure> {
    let mut message = load.message;
    let mut requests = [load.operation.request(&mut message); CHAIN];
    requests[CHAIN - 1].send_flags = sys::IBV_SEND_SIGNALED;
    let chain = requests.as_mut_ptr();
    for index in 1..CHAIN {
        // SAFETY: both lie within the array, which is reached only through `chain` from here on.
        unsafe { (*chain.add(index - 1)).next = chain.add(index) };
    }
    let mut entries = [sys::ibv_wc::default(); 32];
    let mut in_flight = [0u64; rdmatrix_proto::limits::QUEUE_PAIRS as usize];
    let mut arrived = in_flight;
    let lanes = wire.lanes();
    let lead = Spec::lead_among(lanes as u32).into();
    let (mut posted, mut completed, mut lane) = (0u64, 0u64, 0);
    let started = Instant::now();
    loop {
        let elapsed = started.elapsed();
        let finished = posted >= load.messages || (elapsed >= load.time && posted > 0);
        if !finished {
            let worth = completed as f64 * load.horizon.div_duration_f64(elapsed) / lanes as f64;
            let window = (worth as u64).max(2).min(load.depth);
            let batch = (window / 4).clamp(1, CHAIN as u64);
            let allowed = load.allowed(elapsed);
            let slowest = arrived[..lanes].iter().min().copied().unwrap_or_default();
            let furthest = slowest.saturating_mul(lead) + window;
            let mut full = 0;
            while full < lanes && posted < allowed {
                let count = batch.min(allowed - posted);
                if in_flight[lane] + count <= window
                    && arrived[lane] + in_flight[lane] + count <= furthest
                {
                    // SAFETY: `count` is from 1 to CHAIN, so this posts the chain's last `count` requests.
                    unsafe {
                        (*chain.add(CHAIN - 1)).wr_id = (lane as u64) << 32 | count;
                        wire.post(lane, chain.add(CHAIN - count as usize))?;
                    }
                    in_flight[lane] += count;
                    posted += count;
                    full = 0;
                } else {
                    full += 1;
                }
                lane = if lane + 1 == lanes { 0 } else { lane + 1 };
            }
        }
        if completed < posted {
            let count = wire.reap(&mut entries)?;
            for entry in &entries[..count] {
                let messages = entry.wr_id & 0xffff_ffff;
                let lane = (entry.wr_id >> 32) as usize;
                in_flight[lane] -= messages;
                arrived[lane] += messages;
                completed += messages;
            }
        } else if finished {
            return Ok(completed);
        } else {
            wire.pause(
                load.spacing
                    .mul_f64((posted + 1) as f64)
                    .saturating_sub(elapsed),
            )?;
        }
    }
}

/// A device that completes every request at once.
pub struct NullWire {
    signalled: Vec<u64>,
    lanes: usize,
    pub requests: u64,
    pub most_in_flight: u64,
    in_flight: u64,
}

impl NullWire {
    pub fn new(lanes: usize) -> Self {
        Self {
            signalled: Vec::with_capacity(1 << 16),
            lanes,
            requests: 0,
            most_in_flight: 0,
            in_flight: 0,
        }
    }
}

impl Wire for NullWire {
    fn lanes(&self) -> usize {
        self.lanes
    }

    unsafe fn post(&mut self, _: usize, mut next: *mut sys::ibv_send_wr) -> Result<(), Failure> {
        // SAFETY: the chain is the caller's promise.
        while let Some(request) = unsafe { std::hint::black_box(next).as_ref() } {
            self.requests += 1;
            self.in_flight += 1;
            if request.send_flags & sys::IBV_SEND_SIGNALED != 0 {
                self.signalled.push(request.wr_id);
            }
            next = request.next;
        }
        self.most_in_flight = self.most_in_flight.max(self.in_flight);
        Ok(())
    }

    fn reap(&mut self, into: &mut [sys::ibv_wc]) -> Result<usize, Failure> {
        let count = into.len().min(self.signalled.len());
        for (entry, id) in into.iter_mut().zip(self.signalled.drain(..count)) {
            entry.wr_id = id;
            self.in_flight -= id & 0xffff_ffff;
        }
        Ok(count)
    }

    fn pause(&mut self, time: Duration) -> Result<(), Failure> {
        std::thread::sleep(time);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(spec: Spec) -> Load {
        Load::new(
            &Spec { size: 1000, ..spec },
            Operation::Send,
            Local::none(),
            Duration::from_secs(1),
        )
    }

    #[test]
    fn it_posts_exactly_the_bytes_and_never_more_than_the_depth() {
        for (lanes, depth, messages) in [(1, 1, 7), (1, 128, 1001), (4, 3, 50), (64, 16, 5)] {
            let mut wire = NullWire::new(lanes);
            let counted = pump(
                &mut wire,
                &load(Spec {
                    depth,
                    bytes: messages * 1000,
                    ..Default::default()
                }),
            );
            assert_eq!((counted, wire.requests), (Ok(messages), messages));
            assert!(wire.most_in_flight <= u64::from(depth) * lanes as u64);
        }
    }

    /// Its first lane's completions come only when nothing else is left to wait for.
    struct OneSlowLane {
        wire: NullWire,
        held: Vec<u64>,
        on_slow_lane: u64,
    }

    impl Wire for OneSlowLane {
        fn lanes(&self) -> usize {
            self.wire.lanes
        }

        unsafe fn post(
            &mut self,
            lane: usize,
            first: *mut sys::ibv_send_wr,
        ) -> Result<(), Failure> {
            // SAFETY: the chain is the caller's promise.
            unsafe { self.wire.post(lane, first)? };
            if lane == 0 {
                self.held.extend(self.wire.signalled.pop());
            }
            Ok(())
        }

        fn reap(&mut self, into: &mut [sys::ibv_wc]) -> Result<usize, Failure> {
            if self.wire.signalled.is_empty() {
                self.on_slow_lane += self.held[0];
                self.wire.signalled.push(self.held.remove(0));
            }
            self.wire.reap(into)
        }

        fn pause(&mut self, _: Duration) -> Result<(), Failure> {
            Ok(())
        }
    }

    #[test]
    fn fast_queue_pairs_do_not_hide_a_slow_one() {
        let mut wire = OneSlowLane {
            wire: NullWire::new(4),
            held: Vec::new(),
            on_slow_lane: 0,
        };
        let counted = pump(
            &mut wire,
            &load(Spec {
                depth: 8,
                bytes: 7_000_000,
                ..Default::default()
            }),
        );
        assert_eq!(counted, Ok(7000));
        assert!(
            (990..1010).contains(&wire.on_slow_lane),
            "{}",
            wire.on_slow_lane
        );
    }

    #[test]
    fn a_cap_is_never_passed() {
        let started = Instant::now();
        let spec = Spec {
            depth: 128,
            duration_us: 20_000,
            cap_gbps: 0.008,
            ..Default::default()
        };
        let messages = pump(&mut NullWire::new(2), &load(spec)).unwrap();
        assert!(messages >= 1 && u128::from(messages) <= started.elapsed().as_millis());
    }
}
