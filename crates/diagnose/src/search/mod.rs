//! Takes, again and again, the hypothesis with the best score, until none explains more than it costs.
//!
//! No step looks at a name or an order: hypotheses with equal scores are taken together.

mod bad_flows;
mod bad_pairs;
mod cables;
mod candidates;
mod claims;
mod fault;
mod islands;
mod ledger;
mod leftovers;
mod prune;
mod score;
mod sharing;
mod ties;
mod timeline;

pub(crate) use cables::LEAST_TRACED_PAIRS;
pub(crate) use claims::{apply_claims, claim_at};
pub(crate) use fault::Fault;
pub(crate) use ledger::Ledger;

use crate::hypothesis::{Effect, Hypothesis, Place};
use candidates::{Background, Candidate};
use rustc_hash::FxHashSet;
use score::Scored;
use std::collections::BinaryHeap;

/// The best of the candidates, with all those that equal it. A candidate's bound is at least its score,
/// and explaining something else only lowers that, so most are never scored.
fn best(
    ledger: &Ledger<'_>,
    background: &Background,
    heap: &mut BinaryHeap<Candidate>,
) -> Vec<Scored> {
    let mut best: Vec<Scored> = Vec::new();
    let (mut beaten, mut bounded) = (Vec::new(), FxHashSet::default());
    while heap
        .peek()
        .is_some_and(|next| best.first().is_none_or(|best| next.bound >= best.score))
    {
        let Some(candidate) = heap.pop() else { break };
        let Some(hypothesis) = candidate.hypothesis.clone() else {
            heap.extend(islands::candidates(ledger, &candidate));
            continue;
        };
        let is_wide = matches!(hypothesis.place, Place::Switch(..) | Place::Rail(_));
        if is_wide
            && bounded.insert((
                hypothesis.place.clone(),
                hypothesis.direction,
                hypothesis.effect,
            ))
        {
            let bound = score::bound(ledger, background, hypothesis.clone());
            if bound < candidate.bound {
                heap.extend((bound > 0.0).then_some(Candidate { bound, ..candidate }));
                continue;
            }
        }
        let Some(scored) = score::of(ledger, background, hypothesis) else {
            continue;
        };
        beaten.push(Candidate {
            bound: scored.score,
            ..candidate
        });
        if best.first().is_none_or(|best| scored.score > best.score) {
            best = vec![scored];
        } else if scored.score == best[0].score {
            best.push(scored);
        }
    }
    heap.extend(beaten);
    best.sort_by(|a, b| (&a.pairs, &a.hypothesis.place).cmp(&(&b.pairs, &b.hypothesis.place)));
    best.dedup_by(|next, kept| next.pairs == kept.pairs);
    best
}

/// Takes hypotheses of these effects and places, in groups of equal score.
fn take_all(
    ledger: &mut Ledger<'_>,
    effects: &[Effect],
    is_wanted: fn(&Place) -> bool,
) -> Vec<Vec<Hypothesis>> {
    let mut taken = Vec::new();
    // What has been explained no longer looks like chance, nor stands in another's way, so there is a new round.
    loop {
        let (mut heap, background) = candidates::all(ledger, effects);
        heap.retain(|candidate| match &candidate.hypothesis {
            Some(hypothesis) => is_wanted(&hypothesis.place),
            None => is_wanted(&Place::Rail(candidate.rail)),
        });
        let before = taken.len();
        loop {
            let group: Vec<_> = best(ledger, &background, &mut heap)
                .into_iter()
                .map(|best| best.hypothesis)
                .collect();
            if group.is_empty() {
                break;
            }
            for hypothesis in &group {
                ledger.take(hypothesis);
            }
            taken.push(group);
        }
        if taken.len() == before {
            return taken;
        }
    }
}

/// A port that fits inexactly may have won by a few checks whose way is not known. So the links go before it.
fn reconsider(ledger: &mut Ledger<'_>, taken: Vec<Hypothesis>) -> Vec<Hypothesis> {
    let is_doubtful = |hypothesis: &Hypothesis| {
        ledger.all.routes.are_known()
            && hypothesis.place.is_port()
            && hypothesis.effect == Effect::LosesSome
            && cables::is_inexact(ledger, hypothesis)
    };
    let (doubtful, mut kept): (Vec<_>, Vec<_>) = taken.into_iter().partition(is_doubtful);
    if doubtful.is_empty() {
        return kept;
    }
    for hypothesis in &doubtful {
        ledger.give_back(hypothesis);
    }
    let hops = take_all(ledger, &Effect::TESTABLE, |place| {
        matches!(place, Place::Link(..))
    });
    kept.extend(prune::needed(ledger, hops));
    let mut kept = cables::widen(ledger, kept);
    let rest = take_all(ledger, &Effect::TESTABLE, |place| {
        !matches!(place, Place::Link(..))
    });
    kept.extend(prune::needed(ledger, rest));
    kept
}

/// Explains all that is open in the ledger. `by_chance` may explain more, once the clear faults are taken.
pub(crate) fn faults(
    ledger: &mut Ledger<'_>,
    by_chance: impl FnOnce(&mut Ledger<'_>),
) -> Vec<Fault> {
    let testable = take_all(ledger, &Effect::TESTABLE, |_| true);
    let needed = prune::needed(ledger, testable);
    let needed = reconsider(ledger, needed);
    let mut taken = cables::widen(ledger, needed);
    by_chance(ledger);
    for mut hypothesis in take_all(ledger, &Effect::ERRATIC, |_| true)
        .into_iter()
        .flatten()
    {
        prune::narrow(ledger, &mut hypothesis);
        taken.push(hypothesis);
    }
    let paths = leftovers::paths(ledger);
    // Taken once more from the start, each observation goes to the first hypothesis that explains it.
    for hypothesis in taken.iter().chain(&paths) {
        ledger.give_back(hypothesis);
    }
    taken.extend(leftovers::gather(ledger, paths));
    let found = taken
        .into_iter()
        .filter_map(|hypothesis| Fault::take(ledger, hypothesis))
        .collect();
    let found = bad_flows::gather(ledger, leftovers::gather_alike(ledger, found));
    let mut found = sharing::beyond_it(ledger, found);
    for fault in &mut found {
        fault.ties = ties::of(ledger, fault);
        fault.is_exact =
            fault.hypothesis.place.is_port() && !cables::is_inexact(ledger, &fault.hypothesis);
        cables::put_on_some_uplink(ledger, fault);
    }
    found
}
