//! A greedy choice may turn out needless, such as a healthy port whose peers all have faults.

use super::ledger::Ledger;
use crate::hypothesis::{Effect, Hypothesis};
use crate::issue::Direction;

/// Gives back those of a group of equals that explain nothing of their own. Where two only make each other
/// needless, the pair between them is open again, and becomes a path that is tied with both. If more
/// than such single pairs would be, they all stay.
fn drop_needless(ledger: &mut Ledger<'_>, group: Vec<Hypothesis>) -> Vec<Hypothesis> {
    let (needless, mut needed): (Vec<_>, Vec<_>) = group
        .into_iter()
        .partition(|hypothesis| !ledger.is_relied_on(hypothesis));
    let mut reopened = 0;
    for hypothesis in &needless {
        reopened += ledger.relying_on(hypothesis);
        ledger.give_back(hypothesis);
    }
    if reopened > needless.len() {
        for hypothesis in &needless {
            ledger.take(hypothesis);
        }
        needed.extend(needless);
    }
    needed
}

/// If one direction would do and the other would not, the evidence shows which it is.
pub(super) fn narrow(ledger: &mut Ledger<'_>, hypothesis: &mut Hypothesis) {
    let has_ways =
        hypothesis.place.directions().len() > 1 && hypothesis.effect != Effect::CannotSetUp;
    if hypothesis.direction != Direction::Both || !has_ways {
        return;
    }
    let would_do = |direction| ledger.would_do(hypothesis, direction);
    let direction = match [Direction::Out, Direction::In].map(would_do) {
        [true, false] => Direction::Out,
        [false, true] => Direction::In,
        _ => return,
    };
    ledger.give_back(hypothesis);
    hypothesis.direction = direction;
    ledger.take(hypothesis);
}

/// `groups` have been taken, in this order. What is returned still is.
pub(super) fn needed(ledger: &mut Ledger<'_>, groups: Vec<Vec<Hypothesis>>) -> Vec<Hypothesis> {
    // A warning gives way to an error. Otherwise the later choice, which explains less, goes first.
    let (warnings, errors): (Vec<_>, Vec<_>) = groups
        .into_iter()
        .partition(|group| group[0].effect == Effect::HoldsBelowLike);
    let mut needed = Vec::new();
    for group in errors.into_iter().chain(warnings).rev() {
        needed.extend(drop_needless(ledger, group));
    }
    for hypothesis in &mut needed {
        narrow(ledger, hypothesis);
    }
    needed.reverse();
    needed
}
