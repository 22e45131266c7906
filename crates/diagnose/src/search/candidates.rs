//! The hypotheses that are worth scoring: those whose place lies on the path of something unexplained.

use super::ledger::Ledger;
use super::{cables, score};
use crate::hypothesis::{Crossing, Effect, Extent, Fit, Hop, Hypothesis, Place, SwitchPart};
use crate::issue::Direction;
use crate::observe::History;
use crate::routes::SwitchLink;
use rdmatrix_run::{PortId, RailId};
use rustc_hash::FxHashMap;
use std::cmp::Ordering;
use std::collections::BinaryHeap;

pub(super) struct Candidate {
    /// No score of it is higher.
    pub bound: f64,
    /// `None` stands for the islands of the rail, which take long to find.
    pub hypothesis: Option<Hypothesis>,
    pub effect: Effect,
    pub rail: RailId,
}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        self.bound.total_cmp(&other.bound)
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Candidate {}

/// For each effect and rail, how many pairs have something open that the effect would explain.
pub(super) type Background = FxHashMap<(Effect, RailId), usize>;

fn suggests(ledger: &Ledger<'_>, history: &History, effect: Effect) -> bool {
    let somewhere = Hypothesis::new(Place::Port(history.pair.0), Direction::Both, effect);
    let mut open = history
        .observations
        .iter()
        .filter(|seen| ledger.is_open(seen));
    open.any(|seen| {
        let fit = |crossing| somewhere.fit(ledger.all, crossing, history, seen);
        fit(Crossing::FORWARD) == Fit::Supports || fit(Crossing::BACKWARD) == Fit::Supports
    })
}

pub(super) fn all(ledger: &Ledger<'_>, effects: &[Effect]) -> (BinaryHeap<Candidate>, Background) {
    let (run, mut history) = (ledger.all.run, History::new());
    let mut background = Background::default();
    let mut of_ports: FxHashMap<(Effect, PortId), usize> = FxHashMap::default();
    let mut of_leaves: FxHashMap<_, usize> = FxHashMap::default();
    let mut of_links: FxHashMap<(Effect, SwitchLink), RailId> = FxHashMap::default();
    // A link may also count pairs that do not suggest it by themselves.
    let mut crossing: FxHashMap<SwitchLink, usize> = FxHashMap::default();
    for pair in &ledger.bad_pairs {
        if !ledger.may_be_open(*pair) {
            continue;
        }
        ledger.all.read(*pair, &mut history);
        let hops = cables::on_the_way(ledger, &history);
        for link in &hops {
            *crossing.entry(*link).or_default() += 1;
        }
        let (from, to) = (run.port(pair.0), run.port(pair.1));
        for &effect in effects
            .iter()
            .filter(|effect| suggests(ledger, &history, **effect))
        {
            *of_ports.entry((effect, pair.0)).or_default() += 1;
            *of_ports.entry((effect, pair.1)).or_default() += 1;
            for link in hops.iter().filter(|_| effect.can_be_of_a_link()) {
                of_links.insert((effect, *link), from.rail);
            }
            if from.rail == to.rail && !effect.is_of_ports_only() {
                *background.entry((effect, from.rail)).or_default() += 1;
                *of_leaves
                    .entry((effect, from.rail, from.leaf, to.leaf))
                    .or_default() += 1;
            }
        }
    }

    let mut heap = BinaryHeap::new();
    let mut propose = |place: &Place, direction, effect, rail, pairs: usize| {
        let hypothesis = Hypothesis::new(place.clone(), direction, effect);
        heap.push(Candidate {
            // So where both directions explain all of a port's pairs, neither is scored alone.
            bound: pairs as f64 * ledger.weight(place) - score::complexity(&hypothesis),
            hypothesis: Some(hypothesis),
            effect,
            rail,
        });
    };
    for ((effect, port), pairs) in of_ports {
        let directions = match effect {
            Effect::FailsInIncast => vec![Direction::In],
            Effect::CannotSetUp => vec![Direction::Both],
            Effect::LosesSome => ledger
                .lossy
                .iter()
                .filter(|(own, _)| *own == port)
                .map(|(_, way)| *way)
                .collect(),
            _ => Direction::ALL.to_vec(),
        };
        if pairs > 2
            && effect.can_be_of_a_link()
            && !effect.is_of_ports_only()
            && let Some(place) = cables::from_beyond(ledger, port)
        {
            propose(&place, Direction::Out, effect, run.port(port).rail, pairs);
        }
        for direction in directions {
            propose(
                &Place::Port(port),
                direction,
                effect,
                run.port(port).rail,
                pairs,
            );
        }
    }
    for ((effect, link), rail) in of_links {
        if effect != Effect::LosesSome || !ledger.resending.is_empty() {
            propose(
                &Place::Link(link, Extent::Known),
                Direction::Out,
                effect,
                rail,
                crossing[&link],
            );
        }
    }
    let mut of_switches: FxHashMap<(Effect, Place), (RailId, usize)> = FxHashMap::default();
    for ((effect, rail, from, to), pairs) in of_leaves {
        let only = ledger.hops.rail_of_switches(rail);
        let on_the_way = ledger
            .hops
            .between_leaves(from, to)
            .into_iter()
            .map(|link: Hop| Place::of_link(link, only).0);
        let leaves = [from, to]
            .into_iter()
            .flatten()
            .map(|leaf| Place::Switch(SwitchPart::Whole, leaf, only));
        for place in on_the_way.chain(leaves) {
            of_switches.entry((effect, place)).or_insert((rail, 0)).1 += pairs;
        }
    }
    for ((effect, place), (rail, pairs)) in of_switches {
        for direction in place.directions() {
            propose(&place, *direction, effect, rail, pairs);
        }
    }
    // Where a pass disproves nothing, a whole rail or an island would explain anything.
    let testable = || {
        background
            .iter()
            .filter(|((effect, _), _)| Effect::TESTABLE.contains(effect))
    };
    for (&(effect, rail), &pairs) in testable() {
        propose(&Place::Rail(rail), Direction::Both, effect, rail, pairs);
    }
    for (&(effect, rail), &pairs) in testable() {
        heap.push(Candidate {
            bound: pairs as f64,
            hypothesis: None,
            effect,
            rail,
        });
    }
    (heap, background)
}
