//! How much runs at once.

use rdmatrix_plan::schedule::{MOST_ROUNDS_AHEAD, Pacing, Rules, Schedule};
use rdmatrix_proto::{HostFacts, LinkLayer, Probe, Spec, limits};
use rdmatrix_run::{Host, PortId, Run, specs};
use std::time::Duration;

/// Software ports that share one kernel share its processors, and starve each other beyond this many flows.
const SHARED_KERNEL_FLOWS: usize = 8;
/// With more busy hosts than this, messages would set the pace, not connections, if each order went by itself.
const LARGE_FLEET: usize = 64;
const LONGEST_LINGER: Duration = Duration::from_millis(400);
/// Each open job takes a few kilobytes in the coordinator. More than this many would only wait for it.
const MOST_OPEN_JOBS: usize = 1 << 17;
/// Failures widen the windows. Where very many cells fail, that stops at this many open jobs for each host.
const MOST_OPEN_JOBS_PER_HOST: usize = 64;
/// From its opening to its end, a job in a ring waits for this many orders and replies, each of which may linger.
const LINGERS_OF_A_JOB: u32 = 10;
/// A guess at what a subnet manager answers within a quarter of a second.
const PATH_QUERIES: usize = 2048;

/// The company that a cell is measured in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Concurrency {
    /// Any, since the probe hardly loads the fabric.
    Any,
    /// One flow in and one out at every host, in rounds.
    Rounds,
    /// The same in any order, with at most this many flows in all.
    AtMost(usize),
    Alone,
    /// All the cells at the same moment.
    Together,
}

#[derive(Clone, Copy)]
pub struct Pace {
    pub rules: Rules,
    /// How long a busy host may take to answer, beyond its flows.
    pub slack: Duration,
    /// Failures during a host's stall are dropped, so that a later pass tries them again.
    pub redoes_stalled: bool,
    /// When to begin no more jobs, on the fleet's clock.
    pub until: Option<Duration>,
    /// How long a flow should take.
    pub flow_time: Duration,
    pub longest_linger: Duration,
    /// The jobs of several hosts may take their steps together.
    pub allows_blocks: bool,
}

impl Pace {
    /// Jobs in hand are seen to their end, since one of them may hang.
    pub fn wind_down_if_due(&mut self, now: Duration, schedule: &mut Schedule<'_>) {
        if self.until.take_if(|until| now >= *until).is_some() {
            schedule.keep_only(|_| false);
        }
    }

    /// Says whether the hosts can give each other their turns, which no limit on the whole fleet must bind. If so,
    /// orders linger no longer than leaves the narrowest window connected ahead.
    pub fn fit_ring(&mut self, widest: &[usize]) -> bool {
        let Rules {
            pacing,
            half_duplex,
            window,
            max_flows,
            ..
        } = self.rules;
        if pacing != Pacing::Rounds || half_duplex || max_flows < widest.len() {
            return false;
        }
        let narrowest = widest.iter().copied().fold(window, usize::min);
        self.longest_linger = self.flow_time * narrowest as u32 / LINGERS_OF_A_JOB;
        true
    }

    /// How long an agent in a ring may take turns without hearing from the coordinator.
    pub fn lease(&self, linger: Duration) -> Duration {
        self.slack + 2 * linger
    }

    /// How long a reply may take when nothing is amiss. Both it and its order may linger.
    pub fn usual_wait(&self, linger: Duration) -> Duration {
        2 * self.flow_time + 2 * linger
    }
}

/// Each rdma_cm connection on InfiniBand asks the subnet manager for a path, and fails if that takes seconds.
fn most_asking(run: &Run, spec: &Spec) -> usize {
    let is_infiniband = |port: &&PortId| {
        run.facts(**port)
            .is_some_and(|port| port.link_layer() == LinkLayer::Infiniband)
    };
    let per_job = run
        .hosts
        .iter()
        .map(|host| host.ports.iter().filter(is_infiniband).count())
        .max();
    per_job
        .filter(|_| spec.probe() == Probe::Rping)
        .and_then(|links| PATH_QUERIES.checked_div(links))
        .unwrap_or(usize::MAX)
}

pub fn rules(run: &Run, concurrency: Concurrency, spec: &Spec) -> Pace {
    let (is_large, is_shared) = (run.hosts.len() > LARGE_FLEET, run.shares_a_kernel());
    let max_flows = match run.settings.max_flows {
        0 if is_shared => SHARED_KERNEL_FLOWS,
        0 => usize::MAX,
        given => given as usize,
    };
    // In a large fleet each step lingers, so more jobs have to be under way.
    let window = |small: usize, large: usize| match MOST_OPEN_JOBS.checked_div(run.hosts.len()) {
        Some(share) if is_large => share.clamp(2, large),
        _ => small,
    };
    // A byte count takes as long as the connection needs, so there a second stands in for the duration.
    let flow_time = if spec.bytes > 0 {
        Duration::from_secs(1)
    } else {
        spec.posting_time()
    };
    let base = Rules {
        pacing: Pacing::Exclusive,
        half_duplex: run.settings.half_duplex,
        window: 3,
        max_flows,
        max_open: usize::MAX,
    };
    let rules = match concurrency {
        Concurrency::Any => {
            let max_open = if is_shared {
                16 * SHARED_KERNEL_FLOWS
            } else {
                (MOST_OPEN_JOBS_PER_HOST * run.hosts.len()).min(2 * MOST_OPEN_JOBS)
            };
            Rules {
                pacing: Pacing::Free,
                window: window(8, 24),
                max_flows: most_asking(run, spec),
                max_open,
                ..base
            }
        }
        Concurrency::Rounds => {
            let lingering = LINGERS_OF_A_JOB * linger(Pacing::Rounds, run.hosts.len());
            let flows_meanwhile = lingering.div_duration_f64(flow_time).ceil() as usize;
            Rules {
                pacing: Pacing::Rounds,
                window: window(3, flows_meanwhile.clamp(12, MOST_ROUNDS_AHEAD)),
                ..base
            }
        }
        Concurrency::AtMost(flows) => Rules {
            max_flows: flows.min(max_flows),
            window: window(3, 8),
            ..base
        },
        Concurrency::Alone => Rules {
            max_flows: 1,
            max_open: 1,
            ..base
        },
        Concurrency::Together => Rules {
            pacing: Pacing::Together,
            window: limits::OPEN_CONNECTIONS,
            max_flows: usize::MAX,
            ..base
        },
    };
    Pace {
        rules,
        slack: Duration::from_millis(if is_shared { 3000 } else { 300 }),
        redoes_stalled: false,
        until: None,
        flow_time,
        longest_linger: LONGEST_LINGER,
        allows_blocks: is_large && !is_shared && concurrency == Concurrency::Any,
    }
}

/// How long an order or a reply that starts or ends no timed flow may wait for others to share its message. Work that
/// lies on a few hosts, such as those that fell behind, makes few messages, and waiting would only slow it.
pub fn linger(pacing: Pacing, busy_hosts: usize) -> Duration {
    let us_per_host = match pacing {
        _ if busy_hosts <= LARGE_FLEET => 0,
        // The links set the pace, so the coordinator can afford to stay mostly idle.
        Pacing::Rounds => 200,
        // About what the coordinator spends on a message.
        Pacing::Free | Pacing::Exclusive => 20,
        Pacing::Together => 0,
    };
    Duration::from_micros(us_per_host * busy_hosts as u64).min(LONGEST_LINGER)
}

/// How many places a host's window gains with its nth failure. A host with a dead port soon has all that it
/// can hold, and its peers, which fail once or twice, gain few.
pub fn widening(failures: usize) -> usize {
    failures.clamp(2, 16)
}

/// The widest window whose buffers fit in the host's memlock limit, and whose peers in its neighbour table.
/// It has three times that many jobs open.
pub fn widest_window(host: &Host, spec: &Spec) -> usize {
    let ports = host.ports.len().max(1);
    let limit = host
        .facts
        .as_ref()
        .and_then(|facts| facts.memlock_bytes)
        .unwrap_or(u64::MAX);
    let by_memory = limit / (3 * ports as u64 * specs::locked_bytes(spec, host.facts.as_ref()));
    // More jobs than this would wait for the neighbour table past their deadline.
    let is_ethernet = |facts: &&HostFacts| {
        facts
            .ports
            .iter()
            .any(|port| port.link_layer() == LinkLayer::Ethernet)
    };
    let table = host
        .facts
        .as_ref()
        .filter(is_ethernet)
        .and_then(|facts| facts.neighbour_limit)
        .map_or(usize::MAX, limits::neighbour_room);
    (by_memory.min(512) as usize)
        .min(table / ports)
        .min(limits::OPEN_CONNECTIONS / (4 * ports))
        .max(1)
}

/// Whether the host's neighbour table would be too small, if all its peers were on its own links.
pub fn may_lack_neighbours(run: &Run, host: &Host) -> bool {
    let peers = if run.settings.cross_rail {
        run.ports.len()
    } else {
        run.hosts.len()
    };
    let table = host.facts.as_ref().and_then(|facts| facts.neighbour_limit);
    table.is_some_and(|table| limits::neighbour_room(table) < peers * host.ports.len())
}
