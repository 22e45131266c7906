//! What is particular to the links between switches: they are known for only some flows, or for none.

use super::fault::Fault;
use super::ledger::Ledger;
use super::timeline::{Timeline, Witness};
use crate::hypothesis::{Crossing, Effect, Extent, Fit, Hypothesis, Place, SwitchPart};
use crate::issue::Direction;
use crate::observe::{History, Level, Observation, Outcome, Setting};
use crate::routes::{Meeting, SwitchLink};
use crate::trials::Pair;
use rdmatrix_run::PortId;
use std::collections::BTreeSet;

/// A trace is only an aid, so a traced link needs this many pairs, and a routed one two.
pub(crate) const LEAST_TRACED_PAIRS: usize = 3;
/// Where a switch hashes more than a trace can copy, the traces of failing flows scatter over all its links.
/// So a link needs one in this many of those that could have taken it.
const ONE_TRACED_FAILURE_IN: usize = 4;

/// The links that a pair's open observations are known to cross, either way.
pub(super) fn on_the_way(ledger: &Ledger<'_>, history: &History) -> Vec<SwitchLink> {
    let (routes, (source, destination)) = (ledger.all.routes, history.pair);
    let mut hops = Vec::new();
    for seen in history
        .observations
        .iter()
        .filter(|seen| routes.are_known() && ledger.is_open(seen))
    {
        for label in routes.labels(history.pair, seen.probe, seen.flow) {
            hops.extend(
                routes
                    .links((source, destination), label)
                    .unwrap_or_default(),
            );
            hops.extend(
                routes
                    .links((destination, source), label)
                    .unwrap_or_default(),
            );
        }
    }
    hops.sort_unstable();
    hops.dedup();
    hops
}

/// How many pairs went wrong as the link would have it, on a way that is known to avoid it.
fn failures_beside(ledger: &Ledger<'_>, link: SwitchLink, hypothesis: &Hypothesis) -> usize {
    let all = ledger.all;
    let (mut count, mut history) = (0, History::new());
    all.routes.each_possible(link, |pair| {
        if !all
            .routes
            .traced
            .was_asked(pair, all.routes.own_label(pair))
        {
            return;
        }
        all.read(pair, &mut history);
        let on_path = Hypothesis {
            place: Place::Path(pair.0, pair.1),
            ..hypothesis.clone()
        };
        count += usize::from(history.observations.iter().any(|seen| {
            ledger.is_open(seen)
                && on_path.fit(all, Crossing::FORWARD, &history, seen) == Fit::Supports
                && all
                    .routes
                    .meeting(link, pair, all.routes.labels(pair, seen.probe, seen.flow))
                    == Meeting::No
        }));
    });
    count
}

/// How many pairs went wrong as the link would have it, on a way that is known to cross it.
fn failures_on(ledger: &Ledger<'_>, hypothesis: &Hypothesis) -> usize {
    let mut pairs = BTreeSet::new();
    ledger.each_explained(hypothesis, |history, crossing, seen| {
        if hypothesis.fit(ledger.all, crossing, history, seen) == Fit::Supports {
            pairs.insert(history.pair);
        }
    });
    pairs.len()
}

pub(super) fn is_warranted(
    ledger: &Ledger<'_>,
    link: SwitchLink,
    hypothesis: &Hypothesis,
    witnesses: &[Witness],
) -> bool {
    let pairs: BTreeSet<_> = witnesses
        .iter()
        .map(|Witness { pair: (a, b), .. }| (*a.min(b), *a.max(b)))
        .collect();
    let has_lossy_end = |(a, b): &&Pair| ledger.has_resent(*a) || ledger.has_resent(*b);
    // Loss slows what gets through. Failures alone may be those of a cable that drops.
    let is_slow = |witness: &Witness| {
        ledger
            .all
            .history(witness.pair)
            .observations
            .iter()
            .any(|seen| matches!(seen.outcome, Outcome::Read(_, Level::Slow)))
    };
    let shows_loss = || {
        2 * pairs.iter().filter(has_lossy_end).count() > pairs.len()
            && witnesses.iter().any(is_slow)
    };
    if hypothesis.effect == Effect::LosesSome && !shows_loss() {
        return false;
    }
    if matches!(link, SwitchLink::Routed(_)) {
        return pairs.len() >= 2;
    }
    let is_common = |port: PortId| pairs.iter().all(|(a, b)| *a == port || *b == port);
    // The routes may have changed when a fault came or went, and the traces are made at the end.
    hypothesis.span.is_whole_run()
        && pairs.len() >= LEAST_TRACED_PAIRS
        && !is_common(witnesses[0].pair.0)
        && !is_common(witnesses[0].pair.1)
        && pairs.len() * ONE_TRACED_FAILURE_IN
            >= pairs.len() + failures_beside(ledger, link, hypothesis)
}

/// How many pairs speak for a link. A slow cell of several flows accuses none of their links. But once single
/// flows have shown that this one is slow where another way is not, it answers for all such cells that cross it.
pub(super) fn support(
    ledger: &Ledger<'_>,
    hypothesis: &Hypothesis,
    witnesses: &[Witness],
) -> usize {
    let has_good_flow = |witness: &Witness| {
        let is_good = |seen: &Observation| {
            seen.setting == Setting::SomeFlow
                && matches!(seen.outcome, Outcome::Read(_, Level::Usual))
        };
        ledger
            .all
            .history(witness.pair)
            .observations
            .iter()
            .any(is_good)
    };
    let is_traced = matches!(hypothesis.place, Place::Link(SwitchLink::Traced(_), _));
    if !is_traced || !witnesses.iter().any(has_good_flow) {
        return witnesses.len();
    }
    let mut pairs: BTreeSet<_> = witnesses.iter().map(|witness| witness.pair).collect();
    ledger.each_explained(hypothesis, |history, _, seen| {
        if ledger.is_open(seen) && seen.outcome.got_through() {
            pairs.insert(history.pair);
        }
    });
    pairs.len()
}

/// Whether one bad cable, which spoils some pairs of many ports, could look like this.
pub(super) fn is_inexact(ledger: &Ledger<'_>, hypothesis: &Hypothesis) -> bool {
    if hypothesis.effect == Effect::LosesSome {
        return Timeline::of(ledger, hypothesis).doubting > 0;
    }
    let is_vague = Effect::ERRATIC.contains(&hypothesis.effect) || !hypothesis.span.is_whole_run();
    is_vague || Timeline::of(ledger, hypothesis).contradicting > 0
}

/// Where traces take other ways than their flows, a few failures meet some link by chance. Most of their like
/// then stay unexplained, although their ways are known.
fn drop_chance_links(ledger: &mut Ledger<'_>, taken: &mut Vec<Hypothesis>) {
    let is_chance = |hypothesis: &mut Hypothesis| match hypothesis.place {
        Place::Link(link @ SwitchLink::Traced(_), _) => {
            failures_beside(ledger, link, hypothesis) > failures_on(ledger, hypothesis)
        }
        _ => false,
    };
    let by_chance: Vec<_> = taken.extract_if(.., is_chance).collect();
    for hypothesis in &by_chance {
        ledger.give_back(hypothesis);
    }
}

/// Lets each link that has been taken explain the flows that may have crossed it, and gives back the
/// hypotheses that this makes needless. A port that fits exactly stays.
pub(super) fn widen(ledger: &mut Ledger<'_>, mut taken: Vec<Hypothesis>) -> Vec<Hypothesis> {
    let is_link = |hypothesis: &Hypothesis| matches!(hypothesis.place, Place::Link(..));
    if !taken.iter().any(is_link) {
        return taken;
    }
    drop_chance_links(ledger, &mut taken);
    for hypothesis in &mut taken {
        if let Place::Link(link, _) = hypothesis.place {
            ledger.give_back(hypothesis);
            hypothesis.place = Place::Link(link, Extent::Possible);
            ledger.take(hypothesis);
        }
    }
    let mut kept = Vec::new();
    for hypothesis in taken.into_iter().rev() {
        let may_yield = !hypothesis.place.is_port() || is_inexact(ledger, &hypothesis);
        if may_yield && !ledger.is_relied_on(&hypothesis) {
            ledger.give_back(&hypothesis);
        } else {
            kept.push(hypothesis);
        }
    }
    kept.reverse();
    kept
}

/// All that comes to a port from beyond its own switch. A fat tree brings that down one cable.
pub(super) fn from_beyond(ledger: &Ledger<'_>, port: PortId) -> Option<Place> {
    let run = ledger.all.run;
    let own = run.port(port);
    own.adapter?;
    let is_beyond = |other: &PortId| {
        run.port(*other)
            .leaf
            .is_some_and(|leaf| Some(leaf) != own.leaf)
    };
    let sources = ledger
        .hops
        .ports_on(own.rail)
        .iter()
        .copied()
        .filter(is_beyond)
        .collect();
    Some(Place::Between(sources, vec![port]))
}

/// An InfiniBand switch chooses the way by the destination alone. So where all the ports of some switches fail
/// towards the same ports, and one switch is at an end of every such path, one of its uplinks is at fault.
pub(super) fn put_on_some_uplink(ledger: &Ledger<'_>, fault: &mut Fault) {
    let (run, hypothesis) = (ledger.all.run, &fault.hypothesis);
    let Place::Between(sources, destinations) = &hypothesis.place else {
        return;
    };
    let is_wired = |port: &PortId| run.port(*port).adapter.is_some();
    if !hypothesis.effect.can_be_of_a_link() || !sources.iter().chain(destinations).all(is_wired) {
        return;
    }
    let leaves = |ports: &[PortId]| {
        ports
            .iter()
            .filter_map(|port| run.port(*port).leaf)
            .collect::<BTreeSet<_>>()
    };
    let (from, to) = (leaves(sources), leaves(destinations));
    let on_rail = ledger
        .hops
        .ports_on(run.port(sources[0]).rail)
        .iter()
        .copied();
    let alike = on_rail
        .filter(|port| {
            run.port(*port)
                .leaf
                .is_some_and(|leaf| from.contains(&leaf))
        })
        .collect();
    let whole = Hypothesis {
        place: Place::Between(alike, destinations.clone()),
        direction: Direction::Out,
        ..hypothesis.clone()
    };
    if !from.is_disjoint(&to) || Timeline::of(ledger, &whole).contradicting > 0 {
        return;
    }
    let only = |leaves: BTreeSet<usize>| {
        leaves
            .first()
            .filter(|_| leaves.len() == 1)
            .map(|leaf| Place::Switch(SwitchPart::SomeUplink, *leaf, None))
    };
    let (place, tie, direction) = match (only(from), only(to)) {
        (Some(near), far) => (near, far, hypothesis.direction),
        (None, Some(far)) => (far, None, hypothesis.direction.opposite()),
        (None, None) => return,
    };
    (fault.hypothesis.place, fault.hypothesis.direction) = (place, direction);
    fault.ties = Vec::from_iter(tie);
}
