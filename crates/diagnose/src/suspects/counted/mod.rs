//! Makes issues of what the counts of datagrams show. Each takes the cells that its fault has spoilt, so that the search
//! does not explain them a second time.

mod background;
mod interrupted;
mod silent;
mod steady;
mod still_silent;
mod uncounted;

pub(crate) use background::PACKETS_OF_RPING;
pub use background::SHARE_OF_LOSSY_RAIL;
pub(crate) use silent::unexplained as unexplained_silence;
pub(crate) use uncounted::check as uncounted;

use super::places;
use crate::causes::Diagnosis;
use crate::hypothesis::{Hops, Place};
use crate::issue::{Direction, Issue, Scope, Severity, Suspect};
use crate::loss::{Losses, RailLoss, Spotted};
use crate::observe::Observations;
use crate::routes::Meeting;
use crate::search::Ledger;
use crate::trials::Pair;
use rdmatrix_policy::Policy;
use rdmatrix_run::{CellId, PortId};
use rdmatrix_topology::Link;

/// The same for both directions of a place.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Place(Place),
    Cables(Vec<Link>),
    Scattered,
}

fn identity(hops: &Hops<'_>, spotted: &Spotted) -> Identity {
    let all = || [&spotted.place].into_iter().chain(&spotted.ties);
    match &spotted.place {
        Place::Link(..) => {
            let cables = all().flat_map(|place| places::cables(hops, place, spotted.direction));
            let mut cables: Vec<_> = cables.map(|cable| cable.undirected()).collect();
            cables.sort();
            Identity::Cables(cables)
        }
        Place::Path(a, b) => Identity::Place(Place::Path(*a.min(b), *a.max(b))),
        Place::Scattered(_) => Identity::Scattered,
        place => Identity::Place(all().min().unwrap_or(place).clone()),
    }
}

/// The suspect and the direction of several that have one identity.
fn joined(hops: &Hops<'_>, rail: &RailLoss, group: &[&Spotted]) -> (Suspect, Direction) {
    let first = group[0];
    let is_same_way = |other: &&Spotted| {
        let is_same_place = match other.place {
            Place::Link(..) => {
                places::cables(hops, &other.place, other.direction)
                    == places::cables(hops, &first.place, first.direction)
            }
            _ => other.place == first.place,
        };
        is_same_place && other.direction == first.direction
    };
    let direction = if group.iter().all(is_same_way) {
        first.direction
    } else {
        Direction::Both
    };
    let flows = group.iter().flat_map(|own| &own.flows);
    let mut touched: Vec<_> = flows
        .flat_map(|flow| <[PortId; 2]>::from(rail.flows[*flow].pair()))
        .collect();
    touched.sort_unstable();
    touched.dedup();
    (
        places::with_ties(hops, (&first.place, direction), &first.ties, &touched),
        direction,
    )
}

/// Such as ", inbound".
fn direction_words(suspect: &Suspect, direction: Direction) -> &'static str {
    match (suspect.scope, direction) {
        (Scope::Path | Scope::Group, _) => "",
        (_, Direction::Both) => ", both ways",
        (Scope::Link, _) if !matches!(suspect.part, crate::issue::Part::SomeUplink(_)) => {
            ", in this direction"
        }
        (_, Direction::In) => ", inbound",
        (_, Direction::Out) => ", outbound",
    }
}

fn cells_of(hops: &Hops<'_>, rail: &RailLoss, flows: impl Iterator<Item = usize>) -> Vec<CellId> {
    let cell = |flow: usize| {
        hops.run().cells.find(
            rail.flows[flow].flow.source,
            rail.flows[flow].flow.destination,
        )
    };
    flows.filter_map(cell).collect()
}

/// What the connections have shown.
pub(crate) struct Known<'a> {
    pub hops: &'a Hops<'a>,
    pub issues: &'a [Issue],
    pub diagnoses: &'a [Diagnosis],
}

impl Known<'_> {
    /// Whether an error that the connections have shown could silence the flow.
    fn explains(&self, rail: &RailLoss, flow: usize) -> bool {
        let (run, history) = (self.hops.run(), &rail.flows[flow]);
        let ends = <[PortId; 2]>::from(history.pair());
        let names_an_end = |issue: &Issue| {
            let Suspect {
                scope,
                ports,
                hosts,
                ..
            } = &issue.suspect;
            let has = |port: &PortId| {
                ports.contains(port) || (ports.is_empty() && hosts.contains(&run.port(*port).host))
            };
            let is_named = if *scope == Scope::Path {
                ends.iter().all(has)
            } else {
                ends.iter().any(has)
            };
            issue.severity == Severity::Error
                && issue.counted.is_none()
                && !issue.cells.is_empty()
                && is_named
        };
        let is_on_its_way = |diagnosis: &Diagnosis| match diagnosis.fault.hypothesis.place {
            Place::Link(link, _) => {
                self.hops
                    .routes
                    .meeting(link, history.pair(), history.label..history.label + 1)
                    != Meeting::No
            }
            Place::Port(port) => ends.contains(&port),
            _ => diagnosis
                .fault
                .pairs
                .iter()
                .any(|(a, b)| ends.contains(a) && ends.contains(b)),
        };
        let stops_packets =
            |diagnosis: &&Diagnosis| diagnosis.fault.hypothesis.effect.stops_datagrams();
        self.issues
            .iter()
            .filter(|issue| issue.cause.stops_packets())
            .any(names_an_end)
            || self
                .diagnoses
                .iter()
                .filter(stops_packets)
                .any(is_on_its_way)
    }
}

/// The issues that are sure enough to go before the search.
pub(crate) fn before_search(
    ledger: &mut Ledger<'_>,
    losses: &Losses,
    policy: &Policy,
) -> Vec<Issue> {
    let mut issues = Vec::new();
    for rail in &losses.rails {
        issues.extend(interrupted::placed(ledger, rail));
        issues.extend(steady::issues(ledger, rail, policy));
        issues.extend(background::issues(ledger, rail, policy));
    }
    issues
}

/// Once the search has taken the clear faults, what they had hidden may be left to the background's chance as well.
pub(crate) fn add_unlucky_cells(ledger: &mut Ledger<'_>, losses: &Losses, issues: &mut [Issue]) {
    for rail in &losses.rails {
        let ports = ledger.hops.ports_on(rail.rail);
        let is_its_background = |issue: &&mut Issue| {
            issue
                .counted
                .as_ref()
                .is_some_and(|own| own.is_background && own.rail == ports)
        };
        if let Some(issue) = issues.iter_mut().find(is_its_background) {
            issue.cells.extend(background::unlucky_cells(ledger, rail));
        }
    }
}

/// For a watch, which has no connections to explain anything. The pairs are those on which a trial of UDP is wanted.
pub(crate) fn without_search(
    ledger: &mut Ledger<'_>,
    losses: &Losses,
    policy: &Policy,
) -> (Vec<Issue>, Vec<Pair>) {
    let (mut issues, mut untried) = (before_search(ledger, losses, policy), Vec::new());
    let known = Known {
        hops: ledger.hops,
        issues: &[],
        diagnoses: &[],
    };
    for rail in &losses.rails {
        issues.extend(interrupted::unplaced(&known, rail));
        issues.extend(still_silent::issues(ledger, rail, &mut untried));
    }
    (issues, untried)
}

/// Those that the search has not come upon.
pub(crate) fn after_search(
    all: &Observations<'_>,
    known: &Known<'_>,
    losses: &Losses,
) -> Vec<Issue> {
    let mut issues = Vec::new();
    for rail in &losses.rails {
        issues.extend(interrupted::unplaced(known, rail));
        issues.extend(silent::issues(all, known, rail));
    }
    issues
}
