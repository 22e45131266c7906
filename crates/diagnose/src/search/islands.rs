//! Without a topology, the ports behind one switch show as a set that works within itself.

use super::candidates::Candidate;
use super::ledger::{GoodPairs, Ledger};
use super::score::has_common_port;
use super::timeline::{self, Timeline};
use crate::hypothesis::{Crossing, Fit, Hypothesis, Place};
use crate::issue::Direction;
use crate::observe::History;
use petgraph::unionfind::UnionFind;
use rdmatrix_run::statistics::percentile;
use rdmatrix_run::{PortId, RailId};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// A split is taken to have begun by the time that this share of the failing pairs had. The first few may
/// have other causes.
const ONSET_PERCENTILE: usize = 10;

/// The sets of ports that pass with each other both ways, as far as the hypothesis's effect and span go.
fn sets(ledger: &Ledger<'_>, like: &Hypothesis, rail: RailId) -> Vec<Vec<PortId>> {
    let mut joined = UnionFind::new(ledger.all.run.ports.len());
    let (mut there, mut back) = (History::new(), History::new());
    let ports = ledger.hops.ports_on(rail);
    for &a in ports {
        let peers = ledger.checked_peers(a);
        for &b in &peers[peers.partition_point(|peer| *peer <= a)..] {
            if joined.find_mut(a.0) == joined.find_mut(b.0) {
                continue;
            }
            ledger.all.read((a, b), &mut there);
            ledger.all.read((b, a), &mut back);
            let clears = |history: &History, crossing| {
                let mut in_span = history
                    .observations
                    .iter()
                    .filter(|seen| like.span.after < Some(seen.began));
                in_span
                    .any(|seen| like.fit(ledger.all, crossing, history, seen) == Fit::Contradicts)
            };
            let passes = |own, opposite| {
                clears(own, Crossing::FORWARD) || clears(opposite, Crossing::BACKWARD)
            };
            if passes(&there, &back) && passes(&back, &there) {
                joined.union(a.0, b.0);
            }
        }
    }
    let mut sets: BTreeMap<u32, Vec<PortId>> = BTreeMap::new();
    for port in ports {
        sets.entry(joined.find_mut(port.0)).or_default().push(*port);
    }
    sets.into_values().collect()
}

/// A port with a fault of its own is in no set. It goes to the side on which nothing contradicts it.
fn with_loners(
    ledger: &Ledger<'_>,
    like: &Hypothesis,
    near: &[PortId],
    far: &[PortId],
    loners: &[PortId],
) -> Place {
    let fits = |from: &[PortId], to: &[PortId]| {
        let place = Place::Between(from.to_vec(), to.to_vec());
        Timeline::of(
            ledger,
            &Hypothesis {
                place,
                ..like.clone()
            },
        )
        .passes
        .last()
        .copied()
            <= like.span.after
    };
    let (mut inside, mut outside) = (near.to_vec(), far.to_vec());
    for &port in loners {
        if fits(near, &[port]) {
            outside.push(port);
        } else if fits(&[port], far) {
            inside.push(port);
        }
    }
    inside.sort_unstable();
    outside.sort_unstable();
    Place::Island(inside, outside)
}

/// `troubled` has the ports of the failing pairs.
fn islands(
    ledger: &Ledger<'_>,
    like: &Hypothesis,
    rail: RailId,
    troubled: &FxHashSet<PortId>,
) -> Vec<Hypothesis> {
    let (islands, loners): (Vec<_>, Vec<_>) = sets(ledger, like, rail)
        .into_iter()
        .partition(|set| set.len() > 1);
    if islands.len() < 2 {
        return Vec::new();
    }
    // One that passes with nobody could be on either side.
    let mut loners = loners.concat();
    loners.retain(|port| {
        let own = Hypothesis {
            place: Place::Port(*port),
            direction: Direction::Both,
            ..like.clone()
        };
        ledger.is_contradicted(&own)
    });
    // The mainland has the most reference hosts, which are known to work, and then the most ports. Against two
    // islands it would explain more than either, and be the one part that is healthy.
    let weight = |ports: &[PortId]| {
        (
            ports
                .iter()
                .filter(|port| ledger.all.run.host_of(**port).reference)
                .count(),
            ports.len(),
        )
    };
    let mut found = Vec::new();
    for (index, near) in islands.iter().enumerate() {
        // After a late failure so few pairs have passed that a large rail falls into a thousand sets.
        if !near.iter().any(|port| troubled.contains(port)) {
            continue;
        }
        let others = || {
            islands
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != index)
                .map(|(_, ports)| ports)
        };
        if others().all(|ports| weight(ports) < weight(near)) {
            continue;
        }
        let far: Vec<_> = others().flatten().copied().collect();
        for &direction in Direction::ALL {
            let place = with_loners(
                ledger,
                &Hypothesis {
                    direction,
                    ..like.clone()
                },
                near,
                &far,
                &loners,
            );
            found.push(Hypothesis::new(place, direction, like.effect));
        }
    }
    found
}

pub(super) fn candidates(
    ledger: &Ledger<'_>,
    &Candidate {
        bound,
        effect,
        rail,
        ..
    }: &Candidate,
) -> Vec<Candidate> {
    let mut like = Hypothesis::new(Place::Rail(rail), Direction::Both, effect);
    like.limit = timeline::limit(ledger, &like);
    let witnesses = Timeline::among(ledger, &like, GoodPairs::NorExplained).witnesses;
    if has_common_port(&witnesses) {
        return Vec::new();
    }
    let ends = witnesses
        .iter()
        .flat_map(|witness| <[PortId; 2]>::from(witness.pair));
    let troubled = ends.collect();
    let mut found = islands(ledger, &like, rail, &troubled);
    // A split that came in mid-run shows only in what has passed since.
    if found.is_empty() && effect.can_come_and_go() {
        let mut onsets: Vec<_> = witnesses.iter().map(|witness| witness.first).collect();
        like.span.after = percentile(&mut onsets, ONSET_PERCENTILE);
        found = islands(ledger, &like, rail, &troubled);
    }
    found
        .into_iter()
        .map(|hypothesis| Candidate {
            bound,
            hypothesis: Some(hypothesis),
            effect,
            rail,
        })
        .collect()
}
