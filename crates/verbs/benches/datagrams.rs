//! The loops that send and count datagrams, against a null device: datagrams a second, and allocations.

mod allocations;

use rdmatrix_proto::Failure;
use rdmatrix_verbs::datagrams::{Arrivals, Counter, Departures, Pace, send, tag};
use std::hint::black_box;
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

const FLOWS: usize = 64;
const DATAGRAMS: u32 = 500_000;
const LEAST_MILLIONS: f64 = 5.0;

/// It has room for as many sends as a port's lanes do, and loses one arrival in a thousand.
#[derive(Default)]
struct NullDevice {
    in_flight: u32,
    arrived: u32,
    is_empty: bool,
}

impl Departures for NullDevice {
    fn post(&mut self, flow: usize, sequence: u32, is_large: bool) -> bool {
        black_box((tag(flow as u32, sequence), is_large));
        self.in_flight += 1;
        self.in_flight <= 512
    }

    fn reap(&mut self) {
        self.in_flight = 0;
    }
}

impl Arrivals for NullDevice {
    fn take(&mut self, tags: &mut [u32; 64]) -> Result<usize, Failure> {
        self.is_empty = !self.is_empty;
        if self.is_empty {
            return Ok(0);
        }
        for own in tags.iter_mut() {
            self.arrived += if self.arrived % 1000 == 999 { 2 } else { 1 };
            *own = black_box(tag(
                self.arrived % FLOWS as u32,
                self.arrived / FLOWS as u32,
            ));
        }
        Ok(tags.len())
    }
}

fn meets_aim(name: &str, work: impl FnOnce()) -> bool {
    let (before, started) = (allocations::so_far(), Instant::now());
    work();
    let millions = FLOWS as f64 * f64::from(DATAGRAMS) / started.elapsed().as_secs_f64() / 1e6;
    let allocations = allocations::so_far() - before;
    println!("{name}: {millions:.0} million datagrams/s, {allocations} allocations");
    millions >= LEAST_MILLIONS && allocations == 0
}

fn main() -> ExitCode {
    let pace = Pace {
        flows: FLOWS,
        datagrams: DATAGRAMS,
        interval: Duration::from_nanos(1),
        has_large: true,
        in_bursts: false,
        longest: Duration::MAX,
    };
    let (mut device, mut counter) = (NullDevice::default(), Counter::new(FLOWS, 8192));
    let sends = meets_aim("sending", || {
        send(&mut device, pace, &AtomicBool::new(false))
    });
    let counts = meets_aim("counting", || {
        let began = Instant::now();
        while device.arrived < FLOWS as u32 * DATAGRAMS {
            let now_ms = began.elapsed().as_millis() as u32;
            counter
                .count(&mut device, now_ms)
                .expect("a null device does not fail");
        }
    });
    if sends && counts {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
