//! A place through which nothing got, for a time.

use super::{Known, cells_of, direction_words, identity, joined};
use crate::hypothesis::{Hops, Place};
use crate::issue::{Cause, Detail, Direction, Issue, Outage, Problem, Suspect, Text, Topic};
use crate::loss::{Interruption, RailLoss};
use crate::observe::{History, Observation, Outcome};
use crate::search::{Ledger, claim_at};
use crate::suspects::description::next_step;
use rdmatrix_run::time::Moment;
use rdmatrix_run::{CellId, Run};
use rdmatrix_text::words;
use std::collections::BTreeMap;
use std::time::Duration;

/// How far the dates of an outage may be off.
const SLACK: Duration = Duration::from_millis(300);
const MOST_TOLD: usize = 8;

struct Seen {
    place: Place,
    flows: usize,
    outages: Vec<Outage>,
}

#[derive(PartialEq, PartialOrd)]
struct WasOut(Direction, Detail<Seen>);

pub(super) fn moment_words(run: &Run, moment: Moment) -> String {
    if run.is_watch() {
        return words::timestamp(run.date_ms(moment) / 1000);
    }
    let (own, name) = run.in_own_run(moment);
    let date = run
        .date_of(moment)
        .map(|date| format!(" ({})", words::timestamp(date)));
    format!(
        "{:.1} s into {name}{}",
        own.seconds(),
        date.unwrap_or_default()
    )
}

fn outage_words(run: &Run, outage: &Outage) -> String {
    match (outage.began, outage.ended) {
        (Some(began), Some(ended)) => format!(
            "Out for {:.1} s, from {}.",
            ended.since(began).as_secs_f64(),
            moment_words(run, began)
        ),
        (Some(began), None) => format!(
            "Out from {} until the datagrams ended.",
            moment_words(run, began)
        ),
        (None, Some(ended)) => format!(
            "Out from the first datagram until {}.",
            moment_words(run, ended)
        ),
        (None, None) => "Out for as long as datagrams were sent.".to_owned(),
    }
}

impl Problem for WasOut {
    fn describe(&self, run: &Run, suspect: &Suspect) -> Text {
        let seen = &self.1.0;
        let more = seen
            .outages
            .len()
            .checked_sub(MOST_TOLD + 1)
            .map(|more| format!("And {}.", words::count(more + 1, "more outage")));
        Text::new(format!(
            "fails at times{}",
            direction_words(suspect, self.0)
        ))
        .because(format!(
            "The datagrams of {} through it stopped together.",
            words::count(seen.flows, "flow")
        ))
        .because_of_each(
            seen.outages
                .iter()
                .take(MOST_TOLD)
                .map(|own| outage_words(run, own))
                .chain(more),
        )
        .then("Look for those times in the switches' logs and the hosts' kernel logs.")
        .then(next_step(run, &seen.place))
    }
}

/// The two directions of a place are found one by one, and their outages are one.
fn union(mut outages: Vec<Outage>) -> Vec<Outage> {
    outages.sort_unstable();
    let mut joined: Vec<Outage> = Vec::new();
    for next in outages {
        match joined.last_mut() {
            Some(last) if last.ended.is_none() || next.began <= last.ended => {
                last.ended = last.ended.zip(next.ended).map(|(a, b)| a.max(b));
            }
            _ => joined.push(next),
        }
    }
    joined
}

fn issue(
    hops: &Hops<'_>,
    rail: &RailLoss,
    group: &[&Interruption],
    mut cells: Vec<CellId>,
) -> Issue {
    let spotted: Vec<_> = group.iter().map(|own| &own.spotted).collect();
    let (suspect, direction) = joined(hops, rail, &spotted);
    let outages = union(group.iter().map(|own| own.outage).collect());
    let mut flows: Vec<_> = spotted.iter().flat_map(|own| &own.flows).copied().collect();
    flows.sort_unstable();
    flows.dedup();
    let seen = Seen {
        place: spotted[0].place.clone(),
        flows: flows.len(),
        outages: outages.clone(),
    };
    cells.extend(cells_of(hops, rail, flows.iter().copied()));
    let issue = Issue {
        direction,
        cells,
        is_of_datagrams: true,
        flows: flows.iter().map(|flow| rail.flows[*flow].pair()).collect(),
        began: outages[0].began,
        ended: outages[outages.len() - 1].ended,
        outages,
        ..Issue::error(Cause::Flaky, suspect, WasOut(direction, Detail(seen)))
    };
    issue.about(Topic::Outage).coming_and_going()
}

fn groups<'a>(
    hops: &Hops<'_>,
    each: impl Iterator<Item = &'a Interruption>,
) -> Vec<Vec<&'a Interruption>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for own in each {
        groups
            .entry(identity(hops, &own.spotted))
            .or_default()
            .push(own);
    }
    groups.into_values().collect()
}

pub(super) fn of_each(hops: &Hops<'_>, rail: &RailLoss, each: &[Interruption]) -> Vec<Issue> {
    groups(hops, each.iter())
        .iter()
        .map(|group| issue(hops, rail, group, Vec::new()))
        .collect()
}

/// The cells whose connections failed or stalled in the outage.
fn spoilt_cells(
    ledger: &mut Ledger<'_>,
    Interruption { spotted, outage }: &Interruption,
) -> Vec<CellId> {
    let all = ledger.all;
    let covers = |_: &History, _, seen: &Observation| {
        let is_of_fabric = !matches!(seen.outcome, Outcome::Failed(symptom) if !symptom.was_sent());
        is_of_fabric
            && outage
                .began
                .is_none_or(|began| began <= seen.began.plus(all.length(seen) + SLACK))
            && outage
                .ended
                .is_none_or(|ended| seen.began <= ended.plus(SLACK))
    };
    claim_at(ledger, (&spotted.place, spotted.direction), covers)
}

/// A leaf's outage is as sure as a cable's, since a cable between its ports and the rest must have been out.
fn is_placed(own: &&Interruption) -> bool {
    own.spotted.is_whole || matches!(own.spotted.place, Place::Leaf(_) | Place::Switch(..))
}

pub(super) fn placed(ledger: &mut Ledger<'_>, rail: &RailLoss) -> Vec<Issue> {
    let (hops, mut issues) = (ledger.hops, Vec::new());
    for group in groups(hops, rail.interruptions.iter().filter(is_placed)) {
        let cells = group
            .iter()
            .flat_map(|own| spoilt_cells(ledger, own))
            .collect();
        issues.push(issue(hops, rail, &group, cells));
    }
    issues
}

/// A few silent flows may be all that the datagrams saw of a wider fault, which the connections have placed.
pub(super) fn unplaced(known: &Known<'_>, rail: &RailLoss) -> Vec<Issue> {
    let is_news = |own: &&Interruption| {
        !is_placed(own)
            && !own
                .spotted
                .flows
                .iter()
                .any(|flow| known.explains(rail, *flow))
    };
    of_each(
        known.hops,
        rail,
        &Vec::from_iter(rail.interruptions.iter().filter(is_news).cloned()),
    )
}
