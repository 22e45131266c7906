//! Cables between switches that carry less than similar ones when they are filled.

use super::description::next_step;
use super::places;
use crate::cables::{Capacities, Capacity, Judgement};
use crate::hypothesis::{Crossing, Extent, Place};
use crate::issue::{
    Cause, Detail, Direction, Issue, Part, Problem, Severity, Suspect, Text, Topic,
};
use crate::observe::{History, Level, Observation, Outcome, Setting};
use crate::routes::SwitchLink;
use crate::search::{Ledger, claim_at};
use rdmatrix_proto::Pass;
use rdmatrix_run::{CellId, Run};
use rdmatrix_text::words;
use rdmatrix_topology::Link;
use std::collections::BTreeMap;

/// A cell that reads less than this share of the cable's rate, alone, has some other fault as well. Readings
/// in software spread too far for that.
const LEAST_SHARE_OF_CABLE: f32 = 0.6;
/// With this many bad cables, and most of its own, a switch has one issue for them all.
pub(super) const FEWEST_OF_SWITCH: usize = 3;

struct Seen {
    place: Place,
    gbps: f32,
    similar_gbps: f32,
    low_sums: Vec<f32>,
}

#[derive(PartialEq, PartialOrd)]
struct CarriesLittle(Direction, Detail<Seen>);

impl Problem for CarriesLittle {
    fn describe(&self, run: &Run, _: &Suspect) -> Text {
        let seen = &self.1.0;
        let [own, similar] = words::distinct_rates(seen.gbps.into(), seen.similar_gbps.into());
        let way = if self.0 == Direction::Both {
            "both ways"
        } else {
            "in this direction"
        };
        let sums: Vec<_> = seen
            .low_sums
            .iter()
            .map(|sum| words::rate((*sum).into()))
            .collect();
        Text::new(format!(
            "slow, at {own} where similar cables carry {similar}, {way}"
        ))
        .because(format!(
            "It was filled {} times with flows that are known to cross it, and carried {}.",
            sums.len(),
            words::some_of(&sums, 4)
        ))
        .because("The ports of those flows, and the other cables on their ways, have carried more.")
        .then("Compare the speed and the width of the two switch ports with their neighbours'.")
        .then(next_step(run, &seen.place))
    }
}

fn place(link: SwitchLink) -> Place {
    Place::Link(link, Extent::Possible)
}

fn slowed_cells(ledger: &mut Ledger<'_>, link: SwitchLink, capacity: &Capacity) -> Vec<CellId> {
    let (run, thresholds) = (ledger.all.run, ledger.all.thresholds);
    let covers = |history: &History, crossing: Crossing, seen: &Observation| match seen.outcome {
        _ if !crossing.carries_payload(seen.probe) => false,
        Outcome::Read(gbps, Level::Slow) => {
            let retake = history
                .cell
                .and_then(|cell| run.column(seen.probe)?.retake(cell));
            let was_alone = seen.setting == Setting::SomeFlow
                || retake.is_some_and(|(pass, _)| pass == Pass::Alone);
            !was_alone
                || thresholds.has_software_end(history.pair)
                || gbps >= LEAST_SHARE_OF_CABLE * capacity.gbps
        }
        Outcome::Read(_, level) => level != Level::Usual,
        _ => false,
    };
    claim_at(ledger, (&place(link), Direction::Out), covers)
}

/// `links` are the directions of one cable, of some that no flow tells apart, or of one switch's cables.
fn issue(
    ledger: &mut Ledger<'_>,
    capacities: &Capacities,
    (group, links): (&Group, &Vec<SwitchLink>),
) -> Issue {
    let (hops, first) = (ledger.hops, &capacities.links[&links[0]]);
    let all: Vec<_> = links
        .iter()
        .flat_map(|link| hops.routes.cables(*link))
        .collect();
    let is_both_ways = all.contains(&all[0].clone().reversed());
    let direction = if is_both_ways {
        Direction::Both
    } else {
        Direction::Out
    };
    let ties: Vec<_> = first.twins.iter().copied().map(place).collect();
    let mut suspect = places::with_ties(hops, (&place(links[0]), direction), &ties, &[]);
    let mut cables: Vec<Link> = Vec::new();
    for link in all {
        if cables
            .iter()
            .all(|known| known.undirected() != link.undirected())
        {
            cables.push(link);
        }
    }
    if matches!(group, Group::Switch(_)) {
        suspect = Suspect {
            switches: places::switches_at(&cables),
            ..Suspect::cables(cables)
        };
        if !ties.is_empty() {
            suspect.part = Part::SomeOfCables(suspect.links.clone());
        }
    }
    let seen = Seen {
        place: place(links[0]),
        gbps: first.gbps,
        similar_gbps: first.similar_gbps,
        low_sums: first.low_sums.clone(),
    };
    Issue {
        direction,
        topic: Some(Topic::CableRate),
        cells: links
            .iter()
            .flat_map(|link| slowed_cells(ledger, *link, &capacities.links[link]))
            .collect(),
        ..Issue::error(Cause::Slow, suspect, CarriesLittle(direction, Detail(seen)))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Cables(Vec<Link>),
    /// By one of its links.
    Switch(SwitchLink),
}

/// A cable that loses packets is slow for that reason, and has its issue among `known`.
pub(crate) fn issues(
    ledger: &mut Ledger<'_>,
    capacities: &Capacities,
    known: &[Issue],
) -> Vec<Issue> {
    let routes = ledger.hops.routes;
    let is_lossy = |link: SwitchLink| {
        let own = routes.cables(link);
        let names_it = |issue: &Issue| {
            issue.suspect.links.iter().any(|named| {
                own.contains(named)
                    || (issue.direction == Direction::Both
                        && own.contains(&named.clone().reversed()))
            })
        };
        known.iter().any(|issue| {
            issue.severity == Severity::Error && issue.counted.is_some() && names_it(issue)
        })
    };
    let mut slow: Vec<_> = capacities
        .links
        .keys()
        .copied()
        .filter(|link| capacities.judgement(*link) == Judgement::Slow && !is_lossy(*link))
        .collect();
    slow.sort_by_key(|link| (!routes.position(*link).is_upward, *link));
    let mut groups: BTreeMap<Group, Vec<SwitchLink>> = BTreeMap::new();
    for &link in &slow {
        let position = routes.position(link);
        let is_beside = |other: &&SwitchLink| {
            let other = routes.position(**other);
            (other.class, other.upper, other.is_upward)
                == (position.class, position.upper, position.is_upward)
        };
        let (slow_beside, beside) = (
            slow.iter().filter(is_beside).count(),
            capacities.links.keys().filter(is_beside).count(),
        );
        let is_of_switch = |other: &&SwitchLink| {
            (
                routes.position(**other).class,
                routes.position(**other).upper,
            ) == (position.class, position.upper)
        };
        let is_of_most = slow_beside >= FEWEST_OF_SWITCH && 2 * slow_beside > beside;
        let group = if is_of_most || capacities.links[&link].is_slow_with_others {
            Group::Switch(*slow.iter().find(is_of_switch).unwrap_or(&link))
        } else {
            let tied = capacities.links[&link].twins.iter().chain([&link]);
            let mut cables: Vec<_> = tied
                .flat_map(|link| routes.cables(*link))
                .map(|link| link.undirected())
                .collect();
            cables.sort();
            Group::Cables(cables)
        };
        groups.entry(group).or_default().push(link);
    }
    groups
        .iter()
        .map(|group| issue(ledger, capacities, group))
        .collect()
}
