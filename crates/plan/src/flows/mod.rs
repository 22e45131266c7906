//! The flows whose datagrams are counted. Each port has a bounded number, so a count takes the same time at any size.

mod pace;
mod watch;

pub use pace::{Purpose, Sending, pace};
pub use watch::of_watch;

use rdmatrix_proto::{PortFacts, Probe};
use rdmatrix_run::counts::Flow;
use rdmatrix_run::{PortId, RailId, Run};
use std::collections::BTreeSet;

/// The flows from each port of a small rail. It needs this many to cross all the cables of a few spines.
const FLOWS_PER_PORT: usize = 64;
/// Larger rails have more ports to each cable, and do with half as many.
const LARGE_RAIL: usize = 128;
/// Software ports in one kernel share these between them, since each costs a call that takes milliseconds.
const FLOWS_PER_KERNEL: usize = 256;
const FEWEST_FLOWS: usize = 8;
/// The flows of one pair.
const MOST_LANES: usize = 8;
/// Without connections, the flows are all that tests a pair. So up to this many ports, each pair has one.
const MOST_PORTS_FOR_ALL_PAIRS: usize = 1024;

type Pair = (PortId, PortId);

/// Whether a port's flows may take different ways to one peer.
fn has_many_ways(run: &Run, port: &PortFacts) -> bool {
    run.settings.flow_label.is_none() && (port.is_roce() || port.lmc > Some(0))
}

pub fn can_count(run: &Run, port: PortId) -> bool {
    run.facts(port)
        .is_some_and(|facts| facts.is_active() && facts.has_datagrams() && !facts.is_out_of_reach())
}

/// A pair that `reach` has failed on has a finding already, and its datagrams would only repeat that.
pub fn is_worth_counting(run: &Run, (a, b): Pair) -> bool {
    let has_failed = |(source, destination)| {
        let first = run
            .cells
            .find(source, destination)
            .and_then(|cell| run.result(Probe::Reach, cell));
        first.is_some_and(|result| result.is_err_and(|fault| !fault.failure.is_untested()))
    };
    can_count(run, a)
        && can_count(run, b)
        && a != b
        && run.port(a).rail == run.port(b).rail
        && !(run.host_of(a).reference && run.host_of(b).reference)
        && !has_failed((a, b))
        && !has_failed((b, a))
        && run.route(a, b, &run.route_options(a, b)).is_ok()
}

/// From 1 to half the ring. The next port is mostly on the same leaf, which tells a port from the cables beyond it.
fn offsets(ports: usize, peers: usize) -> Vec<usize> {
    let (farthest, count) = (ports / 2, peers.div_ceil(2).max(2));
    if farthest <= count {
        return (1..=farthest).collect();
    }
    (0..count)
        .map(|step| 1 + step * (farthest - 1) / (count - 1))
        .collect()
}

/// The lower port of each comes first.
fn pairs(run: &Run, ports: &[PortId], peers: usize) -> BTreeSet<Pair> {
    let mut pairs = BTreeSet::new();
    let mut has_peer = vec![false; run.ports.len()];
    let mut add = |a: PortId, b: PortId, has_peer: &mut [bool]| {
        pairs.insert((a.min(b), a.max(b)));
        (has_peer[a.index()], has_peer[b.index()]) = (true, true);
    };
    // Reference hosts are in production, and get traffic only from the peers that the plan has given them.
    if run.settings.reference_hosts.is_empty() {
        for offset in offsets(ports.len(), peers) {
            for (a, b) in ports.iter().zip(ports.iter().cycle().skip(offset)) {
                if is_worth_counting(run, (*a, *b)) {
                    add(*a, *b, &mut has_peer);
                }
            }
        }
    }
    let lone: Vec<_> = ports
        .iter()
        .filter(|port| !has_peer[port.index()] && !run.host_of(**port).reference)
        .collect();
    for (turn, &port) in lone.into_iter().enumerate() {
        let cells = run
            .cells
            .from_port(port)
            .map(|(cell, _)| run.cells.ports(cell));
        let others: Vec<_> = cells
            .filter(|pair| is_worth_counting(run, *pair))
            .map(|pair| pair.1)
            .collect();
        let count = others.len().min(peers);
        for step in 0..count {
            add(
                port,
                others[(turn + step * others.len() / count) % others.len()],
                &mut has_peer,
            );
        }
    }
    pairs
}

fn of_rail(run: &Run, rail: RailId, purpose: Purpose) -> Vec<Flow> {
    let ports: Vec<_> = run
        .ports_on(rail)
        .filter(|port| can_count(run, *port))
        .collect();
    let Some(first) = ports.first().and_then(|port| run.facts(*port)) else {
        return Vec::new();
    };
    let flows_per_port = match purpose {
        Purpose::UnderLoad if first.software => FEWEST_FLOWS,
        _ if first.software => {
            (FLOWS_PER_KERNEL / run.ports.len()).clamp(FEWEST_FLOWS, FLOWS_PER_PORT / 2)
        }
        _ if ports.len() > LARGE_RAIL => FLOWS_PER_PORT / 2,
        _ => FLOWS_PER_PORT,
    };
    let (peers, most_lanes) = if !first.has_connections() && ports.len() <= MOST_PORTS_FOR_ALL_PAIRS
    {
        (ports.len(), 1)
    } else if has_many_ways(run, first) {
        ((flows_per_port / 2).min(16), MOST_LANES)
    } else {
        (flows_per_port.min(32), 1)
    };
    let pairs = pairs(run, &ports, peers);
    let mut degrees = vec![0; run.ports.len()];
    for port in pairs.iter().flat_map(|(a, b)| [a, b]) {
        degrees[port.index()] += 1;
    }
    let mut flows = Vec::new();
    for (a, b) in pairs {
        let lanes =
            (flows_per_port / degrees[a.index()].max(degrees[b.index()])).clamp(1, most_lanes);
        for (source, destination) in [(a, b), (b, a)] {
            flows.extend((0..lanes as u32).map(|lane| Flow {
                source,
                destination,
                lane,
            }));
        }
    }
    flows
}

/// The flows of every rail.
pub fn of_run(run: &Run, purpose: Purpose) -> Vec<Flow> {
    run.rails()
        .flat_map(|rail| of_rail(run, rail, purpose))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_has_its_neighbour_and_peers_all_round_the_ring() {
        assert_eq!(offsets(2, 16), [1]);
        assert_eq!(offsets(9, 16), [1, 2, 3, 4]);
        assert_eq!(offsets(1024, 16), [1, 74, 147, 220, 293, 366, 439, 512]);
    }
}
