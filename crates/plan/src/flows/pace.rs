//! How fast each port sends its datagrams, and for how long.

use rdmatrix_proto::{PortFacts, Probe};
use rdmatrix_run::counts::Flow;
use rdmatrix_run::{PortId, Run};
use std::collections::BTreeMap;
use std::time::Duration;

/// A million in a survey. A port that loses one in 100,000 then shows it, all but once in 20,000 runs.
const PER_SECOND_ON_CARDS: f64 = 250_000.0;
const PER_SECOND_IN_SOFTWARE: f64 = 20_000.0;
/// For all the software ports of one kernel together.
const PER_SECOND_IN_A_KERNEL: f64 = 3000.0;
/// The same, beside the transfers whose readings they must not lower.
const PER_SECOND_IN_A_LOADED_KERNEL: f64 = 200.0;
/// So little fills no queue, even where uplinks are oversubscribed.
const SHARE_OF_LINK: f64 = 0.1;
/// A slow port must not lose datagrams for being slow.
const SHARE_OF_BEST_READING: f64 = 0.5;
/// The mean of a large datagram and a small one.
const BITS_PER_DATAGRAM: f64 = 8.0 * (4096.0 + 64.0) / 2.0;
/// It dates an outage to a quarter of a second.
const INTERVAL_UNDER_LOAD: Duration = Duration::from_millis(125);

/// A watch runs beside production.
const PER_SECOND_IN_A_WATCH: f64 = 200.0;
const PER_SECOND_IN_A_WATCHED_KERNEL: f64 = 800.0;
const SHORTEST_INTERVAL_IN_A_WATCH: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// All flows, fast, on a quiet fabric.
    Survey,
    /// The same with a few flows, to settle what a survey has left open.
    FollowUp,
    /// Small datagrams, slowly, while other probes run.
    UnderLoad,
    /// Small datagrams, slowly, and read while they are sent.
    Watch,
}

impl Purpose {
    /// Such a count has only small datagrams, and goes on until it is stopped.
    pub fn is_stopped_early(self) -> bool {
        matches!(self, Self::UnderLoad | Self::Watch)
    }

    /// Under load, the count is stopped when the other probes end. A watch stops its own well before this.
    pub fn time(self, run: &Run) -> Duration {
        match self {
            Self::UnderLoad => (run.soak_time() / 16).max(Duration::from_secs(60)),
            Self::Watch => Duration::from_secs(900),
            _ if run.shares_a_kernel() => Duration::from_secs(3),
            Self::Survey => Duration::from_secs(4),
            Self::FollowUp => Duration::from_millis(1500),
        }
    }
}

/// What one port sends.
pub struct Sending {
    pub flows: Vec<Flow>,
    /// Between two datagrams of one flow.
    pub interval: Duration,
    /// Of each flow.
    pub datagrams: u32,
}

fn per_second(run: &Run, port: &PortFacts, best_reading: Option<f32>) -> f64 {
    let of_gbps = |gbps: f64| gbps * 1e9 / BITS_PER_DATAGRAM;
    let cap = Some(run.settings.cap_gbps)
        .filter(|cap| *cap > 0.0)
        .map_or(f64::MAX, of_gbps);
    if port.software {
        return PER_SECOND_IN_SOFTWARE.min(cap);
    }
    let of_link = port.ceiling_gbps().map(|gbps| SHARE_OF_LINK * gbps);
    let of_reading = best_reading.map(|gbps| SHARE_OF_BEST_READING * f64::from(gbps));
    let limits = of_link.into_iter().chain(of_reading).map(of_gbps);
    limits.fold(PER_SECOND_ON_CARDS.min(cap), f64::min).max(1.0)
}

/// What one direction of a port has.
#[derive(Clone, Copy, Default)]
struct Load {
    flows: u32,
    best_reading: Option<f32>,
}

/// By source port. No port sends or receives more than it should.
pub fn pace(run: &Run, mut flows: Vec<Flow>, purpose: Purpose) -> BTreeMap<PortId, Sending> {
    flows.sort_unstable();
    flows.dedup();
    let mut loads = vec![[Load::default(); 2]; run.ports.len()];
    for flow in &flows {
        let cell = run.cells.find(flow.source, flow.destination);
        let reading = cell.and_then(|cell| run.column(Probe::WriteBw)?.latest(cell)?.ok());
        for (way, port) in [flow.source, flow.destination].into_iter().enumerate() {
            let load = &mut loads[port.index()][way];
            load.flows += 1;
            load.best_reading = load
                .best_reading
                .into_iter()
                .chain(reading)
                .reduce(f32::max);
        }
    }
    let interval_at = |port: PortId, way: usize| {
        let load = loads[port.index()][way];
        let rate = run
            .facts(port)
            .map_or(1.0, |facts| per_second(run, facts, load.best_reading));
        let most = if purpose == Purpose::Watch {
            PER_SECOND_IN_A_WATCH
        } else {
            f64::MAX
        };
        f64::from(load.flows) / rate.min(most)
    };
    let shortest = match (purpose, run.shares_a_kernel()) {
        (Purpose::UnderLoad, true) => INTERVAL_UNDER_LOAD
            .as_secs_f64()
            .max(flows.len() as f64 / PER_SECOND_IN_A_LOADED_KERNEL),
        (Purpose::UnderLoad, false) => INTERVAL_UNDER_LOAD.as_secs_f64(),
        (Purpose::Watch, true) => SHORTEST_INTERVAL_IN_A_WATCH
            .as_secs_f64()
            .max(flows.len() as f64 / PER_SECOND_IN_A_WATCHED_KERNEL),
        (Purpose::Watch, false) => SHORTEST_INTERVAL_IN_A_WATCH.as_secs_f64(),
        (_, true) => flows.len() as f64 / PER_SECOND_IN_A_KERNEL,
        (_, false) => 0.0,
    };
    let (mut sendings, time) = (BTreeMap::new(), purpose.time(run).as_secs_f64());
    for own in flows.chunk_by(|a, b| a.source == b.source) {
        let of_peers = own.iter().map(|flow| interval_at(flow.destination, 1));
        let interval = of_peers
            .fold(shortest.max(interval_at(own[0].source, 0)), f64::max)
            .min(time);
        let sending = Sending {
            flows: own.to_vec(),
            interval: Duration::from_micros((interval * 1e6).round() as u64),
            datagrams: (time / interval).round() as u32,
        };
        sendings.insert(own[0].source, sending);
    }
    sendings
}
