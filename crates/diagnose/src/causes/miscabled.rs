//! A port that fails on its own rail, and answers on another.

use super::inquiry::{Conclusion, Inquiry, Questions, Rule};
use crate::hypothesis::{Effect, Hypothesis, Place};
use crate::issue::Cause;
use crate::issue::Evidence;
use crate::issue::statement;
use crate::search::Fault;
use crate::trials::{Pair, other_rail_peer};
use rdmatrix_proto::Variation;
use rdmatrix_run::{CellId, PortId, Run};

pub(super) const RULE: Rule = Rule { ask, conclude };

/// More ports than this were not all plugged in wrongly.
const MOST_PORTS: usize = 64;

/// Ports that are miscabled alike reach each other, and so show as a group.
fn suspects(run: &Run, fault: &Fault) -> Vec<PortId> {
    match &fault.hypothesis.place {
        Place::Port(port) => vec![*port],
        Place::Path(from, to) if run.hosts.len() == 2 => vec![*from, *to],
        Place::Island(ports, _) => ports.clone(),
        Place::Between(..) | Place::Rail(_) => fault.touched_ports(),
        Place::Path(..)
        | Place::Link(..)
        | Place::Switch(..)
        | Place::Leaf(_)
        | Place::Islands(_)
        | Place::Scattered(_) => Vec::new(),
    }
}

fn ask(questions: &mut Questions<'_>, fault: &Fault, _: Pair) {
    let (all, run) = (questions.all, questions.all.run);
    let suspects = suspects(run, fault);
    let works = |peer: &PortId| all.has_passed_from(*peer);
    for &port in suspects.iter().filter(|_| suspects.len() <= MOST_PORTS) {
        let is_outside = |peer: &PortId| match run.port(*peer).host {
            host if run.hosts.len() == 2 => host != run.port(port).host,
            host => suspects
                .iter()
                .all(|suspect| run.port(*suspect).host != host),
        };
        for rail in run.rails().filter(|rail| *rail != run.port(port).rail) {
            let peers: Vec<_> = run.ports_on(rail).filter(is_outside).collect();
            // The other rail may have a fault of its own, so a peer at each end of it is tried. A retest, or a
            // pair of hosts, may have no passing cell there.
            let first = peers.iter().copied().find(works).or(peers.first().copied());
            let last = peers.iter().copied().rfind(works).or(peers.last().copied());
            for peer in [first, last].into_iter().flatten() {
                questions.reach((port, peer), Variation::OtherRail);
            }
        }
    }
}

fn all_answer_elsewhere(run: &Run, ports: &[PortId]) -> bool {
    ports
        .iter()
        .all(|port| other_rail_peer(run, *port).is_some())
}

/// An island whose every port answers on another rail is that many wrong cables.
pub(super) fn split(run: &Run, fault: Fault) -> Vec<Fault> {
    let Hypothesis {
        place: Place::Island(ports, _),
        effect: Effect::DropsAll,
        ..
    } = &fault.hypothesis
    else {
        return vec![fault];
    };
    if !fault.ties.is_empty() || !all_answer_elsewhere(run, ports) {
        return vec![fault];
    }
    let of_port = |port: &PortId| {
        let touches = |pair: &Pair| pair.0 == *port || pair.1 == *port;
        Fault {
            hypothesis: Hypothesis {
                place: Place::Port(*port),
                ..fault.hypothesis.clone()
            },
            ties: Vec::new(),
            pairs: fault.pairs.iter().copied().filter(touches).collect(),
            cells: fault
                .cells
                .iter()
                .copied()
                .filter(|cell: &CellId| touches(&run.cells.ports(*cell)))
                .collect(),
            ..fault
        }
    };
    ports
        .iter()
        .map(of_port)
        .filter(|fault| !fault.pairs.is_empty())
        .collect()
}

/// The port, and the peer that answers it.
struct ReachesOtherRail([PortId; 2]);

impl Evidence for ReachesOtherRail {
    fn describe(&self, run: &Run) -> String {
        let [(port, own), (peer, other)] =
            self.0.map(|end| (run.full_name(end), run.port(end).rail.0));
        format!("{port} belongs on rail {own}, but reaches {peer} on rail {other}.")
    }
}

fn conclude(inquiry: &mut Inquiry<'_>) -> Option<Conclusion> {
    let run = inquiry.run;
    let port = match &inquiry.fault.hypothesis.place {
        Place::Port(port) => *port,
        Place::Path(port, _) if run.hosts.len() == 2 => *port,
        Place::Island(ports, _) if all_answer_elsewhere(run, ports) => ports[0],
        _ => return None,
    };
    let peer = other_rail_peer(run, port)?;
    inquiry.note(ReachesOtherRail([port, peer]));
    Some(Conclusion::of_settings(
        Cause::Miscabled,
        statement!("cabled to another rail"; "Move the cable to its own rail's switch."),
    ))
}
