//! Flows that were silent when they were last counted. A connection on the same way says what that means: mostly it
//! fails too, and the search then has the fault.

use super::{Known, cells_of, direction_words, interrupted, joined};
use crate::hypothesis::Place;
use crate::issue::{Cause, Detail, Direction, Issue, Outage, Problem, Suspect, Text};
use crate::loss::{History, Interruption, RailLoss, Spotted};
use crate::observe::Observations;
use crate::suspects::description::{arrow, next_step};
use crate::trials::Pair;
use rdmatrix_proto::{Question, Trial};
use rdmatrix_run::Run;
use rdmatrix_run::time::Moment;
use rdmatrix_text::words;

#[derive(PartialEq, PartialOrd)]
enum Connections {
    Pass,
    /// The devices have none.
    Absent,
}

struct Seen {
    place: Place,
    flows: usize,
    example: Pair,
}

#[derive(PartialEq, PartialOrd)]
struct NeverArrive {
    connections: Connections,
    only_large: bool,
    direction: Direction,
    seen: Detail<Seen>,
}

impl Problem for NeverArrive {
    fn describe(&self, run: &Run, suspect: &Suspect) -> Text {
        let (seen, way) = (&self.seen.0, direction_words(suspect, self.direction));
        let which = if self.only_large {
            "full-sized datagrams"
        } else {
            "datagrams"
        };
        let evidence = format!(
            "None arrived in {}, such as {}.",
            words::count(seen.flows, "flow"),
            arrow(run, seen.example)
        );
        match self.connections {
            Connections::Absent => Text::new(format!("{which} do not arrive{way}")).because(evidence).then(next_step(run, &seen.place)),
            Connections::Pass => Text::new(format!("{which} do not arrive{way}, though connections pass, so loss was not counted"))
                .because(evidence)
                .then("Look for a filter on unreliable datagrams (UD). If there is one on purpose, leave `loss` out of --probes."),
        }
    }
}

/// The silent flows that no error of the connections accounts for.
pub(crate) fn unexplained(known: &Known<'_>, rail: &RailLoss) -> Vec<usize> {
    let flows = rail.silent.iter().flat_map(|own| &own.flows).copied();
    flows.filter(|flow| !known.explains(rail, *flow)).collect()
}

/// The connections that were tried on the flow's way.
fn confirmations<'a>(all: &Observations<'a>, history: &History) -> impl Iterator<Item = &'a Trial> {
    let label = history.label;
    all.trials
        .answers(history.pair(), Question::Flow)
        .filter(move |trial| trial.parameter == label)
}

fn never_arrive(
    known: &Known<'_>,
    rail: &RailLoss,
    spotted: &Spotted,
    connections: Connections,
) -> Issue {
    let (suspect, direction) = joined(known.hops, rail, &[spotted]);
    let only_large = spotted
        .flows
        .iter()
        .all(|flow| rail.flows[*flow].loses_large);
    let seen = Seen {
        place: spotted.place.clone(),
        flows: spotted.flows.len(),
        example: rail.flows[spotted.flows[0]].pair(),
    };
    let has_connections = connections == Connections::Pass;
    let problem = NeverArrive {
        connections,
        only_large,
        direction,
        seen: Detail(seen),
    };
    if has_connections {
        return Issue::unmeasured(Cause::Loss, suspect, problem)
            .towards(direction)
            .named("uncounted");
    }
    let cause = if only_large {
        Cause::PathMtu
    } else {
        Cause::Unreachable
    };
    Issue {
        is_of_datagrams: true,
        cells: cells_of(known.hops, rail, spotted.flows.iter().copied()),
        ..Issue::error(cause, suspect, problem).towards(direction)
    }
}

/// The two directions of a place are one fault.
fn both_ways(all: &[Spotted]) -> Vec<Spotted> {
    let mut joined: Vec<Spotted> = Vec::new();
    for own in all {
        match joined.iter_mut().find(|other| other.place == own.place) {
            Some(other) => {
                other.direction = Direction::Both;
                other.flows.extend(&own.flows);
            }
            None => joined.push(own.clone()),
        }
    }
    joined
}

pub(super) fn issues(all: &Observations<'_>, known: &Known<'_>, rail: &RailLoss) -> Vec<Issue> {
    let (mut issues, mut ended) = (Vec::new(), Vec::new());
    for spotted in both_ways(&rail.silent) {
        let flows = || spotted.flows.iter().map(|flow| &rail.flows[*flow]);
        let trials: Vec<_> = flows()
            .flat_map(|history| confirmations(all, history))
            .collect();
        let has_failed = trials.iter().any(|trial| trial.failure.is_some());
        if has_failed || spotted.flows.iter().any(|flow| known.explains(rail, *flow)) {
            continue;
        }
        let began = flows()
            .map(|history| history.open_outage()?.began)
            .max()
            .flatten();
        let passed = trials
            .iter()
            .filter_map(|trial| trial.began_ms)
            .min()
            .map(Moment);
        let has_connections = flows().any(|own| {
            all.run
                .facts(own.flow.source)
                .is_none_or(|port| port.has_connections())
        });
        match began {
            Some(_) => ended.push(Interruption {
                outage: Outage {
                    began,
                    ended: passed.filter(|_| passed > began),
                },
                spotted,
            }),
            None if !has_connections => {
                issues.push(never_arrive(known, rail, &spotted, Connections::Absent))
            }
            None if passed.is_some() => {
                issues.push(never_arrive(known, rail, &spotted, Connections::Pass))
            }
            // The run was stopped before a connection was tried.
            None => {}
        }
    }
    issues.extend(interrupted::of_each(known.hops, rail, &ended));
    issues
}
