//! The issues of a window. They come from a run's own checks and counts, less those that need cells.

use super::Circumstances;
use crate::checks;
use crate::grade::Grades;
use crate::hypothesis::Hops;
use crate::issue::{Cause, Issue, Scope, Severity};
use crate::loss::Losses;
use crate::merge;
use crate::observe::Observations;
use crate::routes::Routes;
use crate::search::Ledger;
use crate::suspects::counted;
use crate::thresholds::Thresholds;
use crate::trials::{Pair, Trials};
use crate::verdict::waivers;
use rdmatrix_policy::Policy;
use rdmatrix_proto::LinkLayer;
use rdmatrix_run::{PortId, Run};
use std::time::Duration;

/// Fewer lost datagrams cannot show that all the flows of a port lose, and not only those that share a cable.
const FEWEST_LOST: u64 = 30;

pub(super) struct Sighting {
    pub issue: Issue,
    /// How long it has to show before it is an incident. `None` if it can only keep one open.
    pub patience: Option<Duration>,
}

/// The first datagrams that a fault costs, and the last that stay in the window, often point at a wider place than its own.
fn patience(issue: &Issue) -> Duration {
    let is_placed =
        matches!(issue.suspect.scope, Scope::Port | Scope::Link) && !issue.suspect.is_tied();
    Duration::from_secs(match (issue.counted.is_some(), is_placed) {
        _ if !issue.is_of_datagrams => 0,
        (false, true) => 1,
        (false, false) => 5,
        (true, true) => 10,
        (true, false) => 45,
    })
}

/// Ethernet may drop what finds a queue full. InfiniBand waits.
fn may_be_congestion(run: &Run, issue: &Issue, is_busy: &[bool]) -> bool {
    let is_loaded = |port: &PortId| {
        is_busy[port.index()]
            && run
                .facts(*port)
                .is_some_and(|facts| facts.link_layer() != LinkLayer::Infiniband)
    };
    match &issue.counted {
        None => false,
        Some(own) if own.is_background => own.rail.iter().any(is_loaded),
        Some(_) if issue.suspect.scope == Scope::Port => issue.suspect.ports.iter().any(is_loaded),
        Some(_) => issue
            .flows
            .iter()
            .any(|(source, destination)| is_loaded(source) || is_loaded(destination)),
    }
}

/// When all the ports of a leaf go down, their flows look as if its uplinks had.
fn is_of_ports_that_are_down(issue: &Issue, is_down: &[bool]) -> bool {
    !issue.flows.is_empty()
        && issue
            .flows
            .iter()
            .all(|(source, destination)| is_down[source.index()] || is_down[destination.index()])
}

/// Of the warnings, only those of a link that wears out are news. Flaps since a boot would repeat those that were seen.
fn is_worth_an_incident(issue: &Issue) -> bool {
    let is_wear = (issue.severity, issue.cause) == (Severity::Warning, Cause::LinkErrors);
    (issue.severity == Severity::Error || is_wear)
        && issue.cause != Cause::Flapping
        && issue.waiver.is_none()
}

/// `is_down` has the ports that have an open incident of their link. It gives the pairs on which to try UDP too.
pub(super) fn of(
    run: &Run,
    policy: &Policy,
    (trials, routes): (&Trials<'_>, &Routes<'_>),
    circumstances: &Circumstances,
    mut is_down: Vec<bool>,
) -> (Vec<Sighting>, Vec<Pair>) {
    let thresholds = Thresholds::new(run, policy);
    let grades = Grades::new(run, &thresholds, trials);
    let (all, hops) = (
        Observations::new(run, &thresholds, &grades, trials, routes),
        Hops::new(run, routes),
    );
    let mut issues = checks::port_facts::by_rail(run);
    issues.extend(checks::counters::damage(run));
    issues.extend(checks::link_health::check(run, policy));
    issues.extend(checks::switch_counters::check(run));
    let mut ledger = Ledger::new(&all, &hops, &[], &[]);
    let (of_counts, untried) = counted::without_search(&mut ledger, &Losses::new(&hops), policy);
    issues.extend(of_counts);

    let mut issues = merge::same_fault_in(run, issues);
    waivers::waive(
        run,
        policy,
        run.date_ms(circumstances.now) / 1000,
        &mut issues,
    );
    for issue in issues
        .iter()
        .filter(|issue| issue.cause == Cause::LinkDown && issue.name.is_empty())
    {
        issue
            .suspect
            .ports
            .iter()
            .for_each(|port| is_down[port.index()] = true);
    }
    let mut sightings = Vec::new();
    for issue in issues.into_iter().filter(is_worth_an_incident) {
        let is_left_alone = issue.suspect.is_own_fault
            && issue
                .suspect
                .hosts
                .iter()
                .any(|host| !circumstances.is_watched[host.index()]);
        let is_slight = issue
            .counted
            .as_ref()
            .is_some_and(|own| own.lost < FEWEST_LOST);
        let may_open = !is_left_alone
            && !is_slight
            && !is_of_ports_that_are_down(&issue, &is_down)
            && !may_be_congestion(run, &issue, &circumstances.is_busy);
        sightings.push(Sighting {
            patience: may_open.then(|| patience(&issue)),
            issue,
        });
    }
    (sightings, untried)
}
