//! A port, a cable or a path that loses some of its packets all the time.

use super::{cells_of, direction_words, identity, joined};
use crate::hypothesis::{Crossing, Place};
use crate::issue::{
    Cause, Counted, Detail, Direction, Issue, Part, Problem, Severity, Suspect, Text,
};
use crate::loss::{Figures, RailLoss, Spotted};
use crate::observe::{History, Level, Observation, Outcome, Symptom};
use crate::routes::{Routes, SwitchLink};
use crate::search::{Ledger, claim_at};
use crate::suspects::description::{arrow, next_step};
use crate::suspects::places;
use crate::suspects::slow_cables::FEWEST_OF_SWITCH;
use crate::trials::Pair;
use rdmatrix_policy::Policy;
use rdmatrix_run::statistics::most_common;

use rdmatrix_run::{CellId, Run};
use rdmatrix_text::words;
use std::collections::BTreeMap;

/// Less than this slows no transfer noticeably, even if each loss has a thousand packets sent again.
const LEAST_TO_SLOW: f64 = 5e-5;
/// From this share on, a long transfer may use up its retries.
const LEAST_TO_BREAK_TRANSFERS: f64 = 0.005;

struct Seen {
    place: Place,
    is_whole: bool,
    figures: Figures,
    flows: usize,
    worst: (Pair, Figures),
    background: Figures,
    allowed: Option<f64>,
}

#[derive(PartialEq, PartialOrd)]
struct Loses(Direction, Detail<Seen>);

pub(super) fn lost_words(figures: Figures) -> String {
    let sent = words::count(figures.sent as usize, "datagram");
    format!("{} of {sent}", words::grouped(figures.lost as usize))
}

pub(super) fn when_counted(run: &Run) -> &'static str {
    if run.is_watch() {
        "In the last minute or two"
    } else {
        "On a quiet fabric"
    }
}

impl Problem for Loses {
    fn describe(&self, run: &Run, suspect: &Suspect) -> Text {
        let seen = &self.1.0;
        let (share, way) = (
            words::percent(seen.figures.share()),
            direction_words(suspect, self.0),
        );
        let is_of_all = seen.is_whole || matches!(seen.place, Place::Path(..));
        let headline = if is_of_all {
            format!("{share} of the packets are lost{way}")
        } else {
            format!("some flows lose {share} of their packets{way}")
        };
        let (flows, (pair, worst)) = (words::count(seen.flows, "flow"), seen.worst);
        let mut text = Text::new(headline)
            .because(format!(
                "{}, {} were lost, in {flows}.",
                when_counted(run),
                lost_words(seen.figures)
            ))
            .because(format!(
                "The worst of those is {}, which lost {}.",
                arrow(run, pair),
                lost_words(worst)
            ));
        if seen.background.sent > 0 {
            text = text.because(format!(
                "The rest of the rail lost {}.",
                lost_words(seen.background)
            ));
        }
        text.because_of_each(seen.allowed.map(|most| format!("The policy's loss.max_share allows {}.", words::percent(most))))
            .then("Read the error and discard counters at both ends of the cable, and clean its connectors.")
            .then(next_step(run, &seen.place))
    }
}

/// The cells whose connections the loss has slowed, or has made fail by chance.
fn spoilt_cells(ledger: &mut Ledger<'_>, fault: &Spotted) -> Vec<CellId> {
    let (all, share) = (ledger.all, fault.figures.share());
    let covers = |history: &History, crossing: Crossing, seen: &Observation| match seen.outcome {
        // On Soft-RoCE, lost acknowledgements slow a transfer too.
        Outcome::Read(_, Level::Slow | Level::Doubtful | Level::BelowLike) => {
            share >= LEAST_TO_SLOW
                && (crossing.carries_payload(seen.probe)
                    || all.thresholds.has_software_end(history.pair))
        }
        Outcome::Failed(Symptom::TransferFailed) if share >= LEAST_TO_BREAK_TRANSFERS => true,
        Outcome::Failed(symptom) => symptom.was_sent() && history.ever_got_through(seen.probe),
        _ => false,
    };
    claim_at(ledger, (&fault.place, fault.direction), covers)
}

fn issue(ledger: &mut Ledger<'_>, rail: &RailLoss, group: &[&Spotted], policy: &Policy) -> Issue {
    let hops = ledger.hops;
    let (suspect, direction) = joined(hops, rail, group);
    let flows = || {
        group
            .iter()
            .flat_map(|own| &own.flows)
            .map(|flow| &rail.flows[*flow])
    };
    let figures: Figures = group.iter().map(|own| own.figures).sum();
    let worst = flows()
        .max_by_key(|own| own.quiet.lost)
        .unwrap_or(&rail.flows[group[0].flows[0]]);
    let seen = Seen {
        place: group[0].place.clone(),
        is_whole: group.iter().all(|own| own.is_whole),
        figures,
        flows: flows().count(),
        worst: (worst.pair(), worst.quiet),
        background: rail.steady.background,
        allowed: policy.loss.max_share,
    };
    let is_allowed = |own: &&Spotted| {
        policy
            .loss
            .max_share
            .is_some_and(|most| own.figures.share() <= most)
    };
    let (mut cells, mut severity) = (Vec::new(), Severity::Note);
    if !group.iter().all(is_allowed) {
        severity = Severity::Error;
        for fault in group {
            cells.extend(spoilt_cells(ledger, fault));
            let touched = fault.flows.iter().chain(&fault.possible).copied();
            let is_lossy =
                |flow: &usize| rail.flows[*flow].quiet.share() >= fault.figures.share() / 2.0;
            cells.extend(cells_of(hops, rail, touched.filter(is_lossy)));
        }
    }
    Issue {
        direction,
        cells,
        is_of_datagrams: true,
        flows: flows().map(|own| own.pair()).collect(),
        counted: Some(Counted {
            share: figures.share(),
            rail: hops.ports_on(rail.rail).to_vec(),
            lost: figures.lost,
            is_background: false,
        }),
        ..Issue::new(
            severity,
            Cause::Loss,
            suspect,
            Loses(direction, Detail(seen)),
        )
    }
}

pub(super) fn issues(ledger: &mut Ledger<'_>, rail: &RailLoss, policy: &Policy) -> Vec<Issue> {
    let mut groups: BTreeMap<_, Vec<&Spotted>> = BTreeMap::new();
    for fault in &rail.steady.faults {
        groups
            .entry(identity(ledger.hops, fault))
            .or_default()
            .push(fault);
    }
    // A port's cells are its own, whatever cable they cross.
    let (of_ports, mut others): (Vec<_>, Vec<_>) = groups
        .into_values()
        .partition(|group| group[0].place.is_port());
    let mut issues: Vec<_> = of_ports
        .iter()
        .map(|group| issue(ledger, rail, group, policy))
        .collect();
    while let Some(of_switch) = take_lossy_switch(ledger.hops.routes, &mut others) {
        let mut own = issue(ledger, rail, &of_switch, policy);
        let mut cables: Vec<_> = of_switch
            .iter()
            .flat_map(|own| places::cables(ledger.hops, &own.place, own.direction))
            .map(|link| link.undirected())
            .collect();
        cables.sort();
        cables.dedup();
        own.suspect = Suspect {
            switches: places::switches_at(&cables),
            part: Part::SomeOfCables(cables.clone()),
            ..Suspect::cables(cables)
        };
        issues.push(own);
    }
    issues.extend(
        others
            .iter()
            .map(|group| issue(ledger, rail, group, policy)),
    );
    issues
}

/// Where most of a spine's cables lose packets, the spine is the likelier fault, and no flow shows in which direction.
fn take_lossy_switch<'a>(
    routes: &Routes<'_>,
    groups: &mut Vec<Vec<&'a Spotted>>,
) -> Option<Vec<&'a Spotted>> {
    let upper = |link: SwitchLink| (routes.position(link).class, routes.position(link).upper);
    let of_group = |group: &Vec<&Spotted>| match group[0].place {
        Place::Link(link, _) => Some(upper(link)),
        _ => None,
    };
    let (switch, lossy) = most_common(groups.iter().filter_map(of_group))
        .filter(|(_, count)| *count >= FEWEST_OF_SWITCH)?;
    let links = routes
        .all_links()
        .into_iter()
        .filter(|link| upper(*link) == switch)
        .count();
    (4 * lossy > links).then(|| {
        groups
            .extract_if(.., |group| of_group(group) == Some(switch))
            .flatten()
            .collect()
    })
}
