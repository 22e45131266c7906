//! A hypothesis's score: the pairs that it explains, less those that contradict it, less its complexity.

use super::cables;
use super::candidates::Background;
use super::ledger::{GoodPairs, Ledger};
use super::timeline::{self, Timeline, Witness};
use crate::hypothesis::{Effect, Hypothesis, Place, SwitchPart};
use crate::issue::Direction;
use crate::trials::Pair;
use rdmatrix_run::{PortId, RailId};
use rustc_hash::FxHashSet;

/// What a place that drops or blocks loses for each pair that passes. A port is still blamed if one peer
/// in a dozen gets through.
const PASS_AGAINST_FAILURES: f64 = 10.0;
/// Readings vary, so a port is slow if two in three of its pairs are.
const PASS_AGAINST_SLOW_PORT: f64 = 2.0;
/// Many bad ports spoil most of a switch's or a rail's pairs, so these are allowed hardly any good ones.
const PASS_AGAINST_MANY_PORTS: f64 = 30.0;
/// The cost of a pair that narrowly passes, or that did not fail while others did at times. A place is then blamed if
/// more than two in seven of its pairs are bad. With fewer, single paths are the safer claim.
const DOUBT: f64 = 0.4;
/// The cost of a beginning and an end, where nothing else fails. It is below one pair, so that two failures in a row can
/// date a fault, and above a port's complexity, so that a steady fault wins where both fit.
const LEAST_COST_OF_SPAN: f64 = 0.3;
/// A span has to hold a longer streak of failures than chance gives in one of this many runs.
const RUNS_PER_CHANCE_STREAK: f64 = 10.0;
/// Where passes disprove nothing, fewer pairs than this share a place by chance.
pub(super) const LEAST_ERRATIC_PAIRS: usize = 3;

pub(super) struct Scored {
    pub hypothesis: Hypothesis,
    pub score: f64,
    /// Its witnesses, in order.
    pub pairs: Vec<Pair>,
}

/// Less than one pair in all, so that it only decides between hypotheses that explain equally many. Only the order
/// of the figures matters: a part that fails more often in the field, or that takes fewer words to name, comes first.
pub(super) fn complexity(hypothesis: &Hypothesis) -> f64 {
    let of_place = match &hypothesis.place {
        Place::Port(_) => 0.1,
        Place::Rail(_) => 0.2,
        Place::Link(..) => 0.25,
        Place::Switch(SwitchPart::Uplinks | SwitchPart::SomeUplink | SwitchPart::Transit, ..)
        | Place::Leaf(_) => 0.3,
        Place::Switch(SwitchPart::Whole, ..) => 0.4,
        Place::Island(..) | Place::Islands(_) => 0.5,
        Place::Between(..) | Place::Path(..) | Place::Scattered(_) => 0.6,
    };
    // To claim one direction is to claim more. `prune` does so where the evidence allows.
    let of_direction = if hypothesis.direction == Direction::Both {
        0.0
    } else {
        0.001
    };
    of_place + 0.005 * f64::from(hypothesis.effect as u8) + of_direction
}

fn cost_of_pass(hypothesis: &Hypothesis) -> f64 {
    match hypothesis.effect {
        // Load only ever lowers a reading, so one good reading shows that the place can do better.
        Effect::HoldsBelowLike => f64::MAX,
        _ if !hypothesis.place.is_port() => PASS_AGAINST_MANY_PORTS,
        Effect::LimitsRate | Effect::AddsLatency | Effect::DropsSomeFlows => PASS_AGAINST_SLOW_PORT,
        _ => PASS_AGAINST_FAILURES,
    }
}

fn cost_of_doubts(hypothesis: &Hypothesis, pairs: usize) -> f64 {
    // Slight loss spoils few of a port's pairs, and its own counters accuse it. Good pairs only make it yield to a link.
    let is_counted = hypothesis.effect == Effect::LosesSome && hypothesis.place.is_port();
    DOUBT * if is_counted { pairs.min(1) } else { pairs } as f64
}

/// The longest streak of failures that chance gives among `pairs`, of which `failing` fail.
fn chance_streak(failing: usize, pairs: usize) -> f64 {
    if failing == 0 {
        return 0.0;
    }
    let (pairs, share) = (pairs as f64, (failing as f64 / pairs as f64).min(0.99));
    (RUNS_PER_CHANCE_STREAK * pairs).ln() / -share.ln()
}

/// The hypothesis's complexity is part of the streak, but for what one direction adds. That still has to break a tie.
fn cost_of_span(hypothesis: &Hypothesis, streak: f64) -> f64 {
    let both_ways = Hypothesis {
        direction: Direction::Both,
        ..hypothesis.clone()
    };
    (streak - complexity(&both_ways)).max(LEAST_COST_OF_SPAN)
}

/// How many of the pairs can be chosen so that no two share a port, or up to half as many.
fn disjoint_pairs(witnesses: &[Witness]) -> usize {
    let mut used = FxHashSet::default();
    let mut count = 0;
    for Witness { pair: (a, b), .. } in witnesses {
        if !used.contains(a) && !used.contains(b) {
            used.extend([*a, *b]);
            count += 1;
        }
    }
    count
}

pub(super) fn has_common_port(witnesses: &[Witness]) -> bool {
    let is_common = |port: PortId| {
        witnesses
            .iter()
            .all(|Witness { pair: (a, b), .. }| *a == port || *b == port)
    };
    witnesses
        .first()
        .is_some_and(|first| is_common(first.pair.0) || is_common(first.pair.1))
}

/// Whether so many pairs, of which no two share a port, have over half the rail's ports.
fn spans_rail(ledger: &Ledger<'_>, rail: RailId, disjoint_pairs: usize) -> bool {
    4 * disjoint_pairs > ledger.hops.ports_on(rail).len()
}

fn works_with_anyone(ledger: &Ledger<'_>, port: PortId, effect: Effect) -> bool {
    let mut own = Hypothesis::new(Place::Port(port), Direction::Both, effect);
    own.limit = timeline::limit(ledger, &own);
    ledger.is_contradicted(&own)
}

/// Loss is counted at both ends of a path. So with such a peer, a port's counters may tell of another's fault.
fn has_trouble_with_lossy_peer(ledger: &Ledger<'_>, port: PortId) -> bool {
    ledger
        .bad_pairs
        .iter()
        .any(|&(a, b)| (a == port && ledger.is_lossy(b)) || (b == port && ledger.is_lossy(a)))
}

/// Whether something smaller would not do: a port needs two peers, and a wider place more than one port.
fn is_warranted(ledger: &Ledger<'_>, hypothesis: &Hypothesis, witnesses: &[Witness]) -> bool {
    let Some(first) = witnesses.first() else {
        return false;
    };
    let Hypothesis {
        place,
        effect,
        span,
        ..
    } = hypothesis;
    if *effect == Effect::DropsSomeFlows && !witnesses.iter().any(|witness| witness.has_bad_flows) {
        return false;
    }
    if let Place::Link(link, _) = place {
        return cables::is_warranted(ledger, *link, hypothesis, witnesses);
    }
    let is_erratic = Effect::ERRATIC.contains(effect);
    if let Place::Port(port) = *place {
        let peer = |witness: &Witness| {
            if witness.pair.0 == port {
                witness.pair.1
            } else {
                witness.pair.0
            }
        };
        let peers: FxHashSet<_> = witnesses.iter().map(peer).collect();
        return match effect {
            Effect::FailsInIncast | Effect::CannotSetUp => true,
            Effect::LosesSome => peers.len() >= 2 || !has_trouble_with_lossy_peer(ledger, port),
            _ if is_erratic => peers.len() >= LEAST_ERRATIC_PAIRS,
            // In a sample, a port's few peers may all lie beyond a split. Only those that work elsewhere can accuse it.
            _ if ledger.all.are_sparse() => peers
                .into_iter()
                .filter(|peer| works_with_anyone(ledger, *peer, *effect))
                .nth(1)
                .is_some(),
            _ => peers.len() >= 2,
        };
    }
    if has_common_port(witnesses) {
        return false;
    }
    let on_rail = ledger.hops.ports_on(ledger.all.run.port(first.pair.0).rail);
    match place {
        // Failed checks take longest, so the last ones of a phase all fail, with no pass between them.
        Place::Rail(rail) if !span.is_whole_run() => {
            spans_rail(ledger, *rail, disjoint_pairs(witnesses))
        }
        Place::Switch(_, switch, _) if is_erratic => {
            let behind = on_rail
                .iter()
                .filter(|port| ledger.hops.is_behind(**port, *switch))
                .count();
            witnesses.len() >= LEAST_ERRATIC_PAIRS
                && 2 * disjoint_pairs(witnesses) > behind.min(on_rail.len() - behind).max(2)
        }
        _ => true,
    }
}

/// The streak that chance gives on the hypothesis's rail. `None` if nothing speaks for the hypothesis.
fn streak_by_chance(
    ledger: &Ledger<'_>,
    background: &Background,
    effect: Effect,
    witnesses: &[Witness],
) -> Option<f64> {
    let rail = ledger.all.run.port(witnesses.first()?.pair.0).rail;
    let elsewhere = background
        .get(&(effect, rail))
        .map_or(0, |all| all.saturating_sub(witnesses.len()));
    Some(chance_streak(elsewhere, ledger.pairs_on(rail)))
}

/// At least the score of a switch or a rail, from a sample of its good pairs. Most are refuted by that.
pub(super) fn bound(
    ledger: &Ledger<'_>,
    background: &Background,
    mut hypothesis: Hypothesis,
) -> f64 {
    hypothesis.limit = timeline::limit(ledger, &hypothesis);
    // A few open pairs are soon read by themselves, and then the good ones mostly need not be.
    if ledger.count_open(&hypothesis) <= ledger.all.run.ports.len() {
        let witnesses = Timeline::among(ledger, &hypothesis, GoodPairs::NorExplained).witnesses;
        if witnesses.is_empty() || has_common_port(&witnesses) {
            return 0.0;
        }
    }
    let timeline = Timeline::among(ledger, &hypothesis, GoodPairs::Sample);
    let streak = streak_by_chance(ledger, background, hypothesis.effect, &timeline.witnesses);
    let Some(streak) = streak.filter(|_| !has_common_port(&timeline.witnesses)) else {
        return 0.0;
    };
    let steady =
        timeline.witnesses.len() as f64 - cost_of_pass(&hypothesis) * timeline.contradicting as f64;
    let passing = timeline.longest_streak() as f64 - cost_of_span(&hypothesis, streak);
    // Some of the witnesses may have up to twice as many disjoint pairs as are found among all.
    let is_too_narrow = matches!(hypothesis.place, Place::Rail(rail) if !spans_rail(ledger, rail, 2 * disjoint_pairs(&timeline.witnesses)));
    let gain = if hypothesis.effect.can_come_and_go() && !is_too_narrow {
        steady.max(passing)
    } else {
        steady
    };
    gain - complexity(&hypothesis)
}

/// The hypothesis with its best limit and span, if that scores above 0.
pub(super) fn of(
    ledger: &Ledger<'_>,
    background: &Background,
    mut hypothesis: Hypothesis,
) -> Option<Scored> {
    hypothesis.limit = timeline::limit(ledger, &hypothesis);
    // Each peer of a bad port is a candidate too, and has nothing left to explain once that port is taken.
    if !ledger.has_unexplained(&hypothesis) {
        return None;
    }
    let timeline = Timeline::of(ledger, &hypothesis);
    let streak = streak_by_chance(ledger, background, hypothesis.effect, &timeline.witnesses)?;
    let complexity = complexity(&hypothesis);

    let against = cost_of_pass(&hypothesis) * timeline.contradicting as f64
        + cost_of_doubts(&hypothesis, timeline.doubting);
    let support = cables::support(ledger, &hypothesis, &timeline.witnesses);
    let mut options = vec![(
        (support as f64 - against) * ledger.weight(&hypothesis.place),
        hypothesis.span,
        timeline.witnesses.clone(),
    )];
    if Effect::ERRATIC.contains(&hypothesis.effect) {
        options[0].0 -= (streak - 1.0).max(0.0);
    } else if hypothesis.effect.can_come_and_go() && timeline.contradicting > 0 {
        for (span, witnesses) in timeline.spans() {
            options.push((
                witnesses.len() as f64 - cost_of_span(&hypothesis, streak),
                span,
                witnesses,
            ));
        }
    }
    options.retain(|(gain, ..)| *gain > complexity);
    options.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (gain, span, witnesses) in options {
        hypothesis.span = span;
        if is_warranted(ledger, &hypothesis, &witnesses) {
            let mut pairs: Vec<_> = witnesses.iter().map(|witness| witness.pair).collect();
            pairs.sort_unstable();
            return Some(Scored {
                hypothesis,
                score: gain - complexity,
                pairs,
            });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_more_fails_anyway_the_longer_a_streak_has_to_be() {
        assert_eq!(chance_streak(0, 6320), 0.0);
        assert!((1.0..2.0).contains(&chance_streak(2, 6320)));
        assert!((6.0..7.0).contains(&chance_streak(1264, 6320)));
    }
}
