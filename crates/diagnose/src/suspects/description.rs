//! The problem of a fault that the traffic has shown: its cause, an example, and how its place is known.

use super::join::Joined;
use crate::causes::Diagnosis;
use crate::grade::{CellError, Status};
use crate::hypothesis::{Effect, Place, SwitchPart};
use crate::issue::{
    Cause, Detail, Direction, Evidence, Problem, Scope, Statement, Suspect, Text, ports_words,
};
use crate::observe::{Observations, Outcome, Symptom};
use crate::routes::SwitchLink;
use crate::search::Fault;
use crate::trials::Pair;
use rdmatrix_proto::{Failure, Probe, Question, Route};
use rdmatrix_run::statistics::most_common;
use rdmatrix_run::time::Moment;
use rdmatrix_run::{Host, PortId, Run};
use rdmatrix_text::words;
use std::sync::Arc;

/// One of a fault's cells.
struct Example {
    pair: Pair,
    error: Option<CellError>,
    /// How rping fared, if `reach` failed.
    rping: Option<Status>,
    /// The opposite cell fails only because its acknowledgements take this way.
    loses_acks_of_opposite: bool,
}

struct Seen {
    place: Place,
    cell_count: usize,
    example: Option<Example>,
    incast_failure: Option<(Pair, Failure)>,
    span: [Option<Moment>; 2],
    /// For a traced cable: how many flows lead to it, and whether its addresses are its own.
    traces: Option<(usize, bool)>,
    follow_ups: Vec<Arc<dyn Evidence>>,
    cause: Cause,
    may_be_hardware: bool,
}

#[derive(PartialEq, PartialOrd)]
pub(super) struct TrafficFault {
    statement: Statement,
    /// `None` where a direction would mean nothing.
    direction: Option<Direction>,
    seen: Detail<Seen>,
}

fn example(
    all: &Observations<'_>,
    fault: &Fault,
    pair @ (source, destination): Pair,
) -> Option<Example> {
    let Observations {
        run,
        thresholds,
        trials,
        grades,
        ..
    } = *all;
    let cell = run
        .cells
        .find(source, destination)
        .filter(|cell| grades.of(*cell) != Status::Pass)?;
    let is_of_rate = matches!(
        fault.hypothesis.effect,
        Effect::LimitsRate | Effect::LosesSome | Effect::AddsLatency
    );
    let is_slow = |probe: &Probe| is_of_rate && grades.of_probe(*probe, cell) == Some(Status::Slow);
    let shows = |pair, symptom| {
        let observations = all.history(pair).observations;
        observations
            .iter()
            .any(|seen| seen.outcome == Outcome::Failed(symptom))
    };
    let has_reach_failed = grades.of_probe(Probe::Reach, cell) == Some(Status::Fail);
    Some(Example {
        pair,
        error: CellError::new(
            run,
            thresholds,
            trials,
            grades,
            cell,
            run.probes().find(is_slow),
        ),
        rping: grades
            .of_probe(Probe::Rping, cell)
            .filter(|_| has_reach_failed),
        loses_acks_of_opposite: shows(pair, Symptom::PayloadLost)
            && shows((destination, source), Symptom::AckLost),
    })
}

fn has_direction(run: &Run, diagnosis: &Diagnosis, place: &Place) -> bool {
    let has_ends = matches!(
        place,
        Place::Port(_) | Place::Switch(..) | Place::Island(..) | Place::Leaf(_)
    );
    let is_untried = matches!(
        diagnosis.fault.hypothesis.effect,
        Effect::LeavesNoPath | Effect::CannotSetUp | Effect::FailsInIncast
    );
    let is_unordered = run.settings.import.iter().any(|import| import.unordered);
    matches!(place, Place::Link(..))
        || (has_ends
            && !is_untried
            && !is_unordered
            && diagnosis.conclusion.cause != Cause::Miscabled)
}

impl TrafficFault {
    pub fn new(
        all: &Observations<'_>,
        diagnosis: &Diagnosis,
        joined: &Joined,
        cell_count: usize,
    ) -> Self {
        let Diagnosis {
            fault,
            conclusion,
            evidence,
        } = diagnosis;
        // Cells that are only below similar ones have passed, and so are no example of anything.
        let pairs = || {
            fault
                .pairs
                .iter()
                .copied()
                .filter(|_| fault.hypothesis.effect != Effect::HoldsBelowLike)
        };
        let in_incast = |pair| {
            let mut trials = all.trials.answers(pair, Question::Incast);
            Some((pair, trials.find_map(|trial| trial.failure)?))
        };
        let traced = match joined.place {
            Place::Link(SwitchLink::Traced(link), _) => Some(&all.routes.traced.links[link]),
            _ => None,
        };
        let seen = Seen {
            place: joined.place.clone(),
            cell_count,
            example: pairs().find_map(|pair| example(all, fault, pair)),
            incast_failure: pairs().find_map(in_incast),
            span: [joined.began, joined.ended],
            traces: traced.map(|link| {
                (
                    link.flows.len(),
                    link.cables.iter().all(|own| own.has_own_addresses),
                )
            }),
            follow_ups: evidence.clone(),
            cause: conclusion.cause,
            may_be_hardware: conclusion.may_be_hardware,
        };
        Self {
            statement: conclusion.statement,
            direction: has_direction(all.run, diagnosis, &joined.place).then_some(joined.direction),
            seen: Detail(seen),
        }
    }
}

pub(super) fn arrow(run: &Run, (source, destination): Pair) -> String {
    format!(
        "{} -> {}",
        run.full_name(source),
        run.full_name(destination)
    )
}

impl Example {
    fn lines(&self, run: &Run, cell_count: usize) -> Vec<String> {
        let (source, destination) = self.pair;
        let which = match cell_count {
            0 | 1 => String::new(),
            count => format!("{}, such as ", words::count(count, "cell")),
        };
        let error = CellError::describe(self.error.as_ref(), run);
        let mut lines = vec![format!("{which}{}: {error}.", arrow(run, self.pair))];
        let routes = run.route(source, destination, &run.route_options(source, destination));
        if let Ok(
            [
                Route {
                    local: Some(from),
                    remote: Some(to),
                    remote_lid: 0,
                    ..
                },
                _,
            ],
        ) = routes
        {
            let class = run.spec(Probe::Reach, source, destination).traffic_class;
            lines.push(format!(
                "That cell goes from {from} to {to}, in traffic class {class}."
            ));
        }
        let of_rping = match self.rping {
            Some(Status::Fail) => Some("It fails with rdma_cm (rping) as well as without."),
            Some(Status::Pass) => Some("rping, which sends 64 bytes through rdma_cm, passes."),
            _ => None,
        };
        let of_opposite = self.loses_acks_of_opposite.then_some(
            "The opposite direction fails only because its acknowledgements are lost: its payload arrives.",
        );
        lines.extend(of_rping.into_iter().chain(of_opposite).map(str::to_owned));
        lines
    }
}

/// What sets the hosts apart from the rest. It is evidence, never a cause.
fn shared_model(run: &Run, ports: &[PortId]) -> Option<String> {
    let model = |host: &Host| host.facts.as_ref()?.model.clone();
    let (shared, count) = most_common(ports.iter().filter_map(|port| model(run.host_of(*port))))?;
    let stands_out = count == ports.len()
        && count > 1
        && run
            .hosts
            .iter()
            .filter_map(model)
            .any(|other| other != shared);
    stands_out.then(|| {
        format!(
            "{} are all of the model {shared}. That may be chance.",
            ports_words(run, ports)
        )
    })
}

/// For looking a fault up in a switch's log.
fn dates(run: &Run, span: [Option<Moment>; 2]) -> Option<String> {
    Some(
        match span.map(|moment| Some(words::timestamp(run.date_of(moment?)?))) {
            [Some(began), Some(ended)] => {
                format!("It was first seen at {began}, and was gone at {ended}.")
            }
            [Some(began), None] => {
                format!("It was first seen at {began}, and was there to the end.")
            }
            [None, Some(ended)] => format!("It was there from the start, and was gone at {ended}."),
            [None, None] => return None,
        },
    )
}

impl Seen {
    fn how_cable_is_known(&self) -> Option<String> {
        Some(match (self.traces, &self.place) {
            (Some((flows, has_own_addresses)), _) => {
                let addresses = if has_own_addresses { "are those of its two ends" } else { "are not its own, and only name its two switches" };
                format!("The traces of {} lead to it. The addresses {addresses}.", words::count(flows, "flow"))
            }
            (_, Place::Link(..)) => "The forwarding tables send these cells over it.".to_owned(),
            (_, Place::Switch(SwitchPart::SomeUplink, ..)) => "These cells may take any of them, and nothing shows which. With --routes, and without \
                adaptive routing, a finding names the one.".to_owned(),
            _ => return None,
        })
    }

    fn lines(&self, run: &Run) -> Vec<String> {
        let mut lines = self
            .example
            .as_ref()
            .map_or(Vec::new(), |own| own.lines(run, self.cell_count));
        if let Some((pair, failure)) = self.incast_failure {
            lines.push(format!("{}, in the incast: {failure}.", arrow(run, pair)));
        }
        if let Place::Between(from, to) = &self.place {
            lines.extend(
                [from, to]
                    .into_iter()
                    .filter_map(|side| shared_model(run, side)),
            );
        }
        lines.extend(dates(run, self.span));
        lines.extend(self.how_cable_is_known());
        for line in self.follow_ups.iter().map(|own| own.describe(run)) {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
        lines
    }
}

/// How to tell which part of a place is at fault.
pub(super) fn next_step(run: &Run, place: &Place) -> &'static str {
    match place {
        Place::Port(_) | Place::Path(..) if run.is_watch() => {
            "Swap the cable, the switch port or the card, one at a time, and see which the fault follows."
        }
        Place::Link(..) if run.is_watch() => {
            "Replace this cable and its modules. If the fault stays, it is in one of the two switch ports."
        }
        Place::Port(_) | Place::Path(..) | Place::Between(..) => {
            "Swap the card, the cable or the switch port, one at a time, run again with --retest, and see \
             which the fault follows."
        }
        Place::Link(..) => {
            "Replace this cable and its modules, and run again with --retest. If the fault stays, it is in one of the two switch ports."
        }
        Place::Switch(SwitchPart::SomeUplink, ..) => {
            "Read the error counters of these uplinks with `perfquery`, or follow one of the cells with `ibtracert`."
        }
        Place::Leaf(_) => {
            "Read the error counters at both ends of each of that switch's uplinks, or take them out of service one at a time."
        }
        Place::Switch(..) => {
            "Check that switch's links and compare its configuration with its neighbours'."
        }
        Place::Island(..) => {
            "Check the links between the switches of the two sides. With --topology, a finding can name \
             the switch."
        }
        Place::Islands(_) => {
            "Each group is probably one switch. Check the links between the switches."
        }
        Place::Rail(_) | Place::Scattered(_) => {
            "Look at what all of them share: the switches' configuration, the hosts' image, and this run's \
             options."
        }
    }
}

impl Problem for TrafficFault {
    fn describe(&self, run: &Run, suspect: &Suspect) -> Text {
        let (mut text, seen) = (self.statement.describe(run, suspect), &self.seen.0);
        text.headline += match self.direction {
            None => "",
            Some(Direction::Both) => ", both ways",
            Some(_) if matches!(seen.place, Place::Link(..)) => ", in this direction",
            Some(Direction::In) => ", inbound",
            Some(Direction::Out) => ", outbound",
        };
        text.evidence = seen.lines(run);
        if run.is_imported() {
            text.steps.clear();
            return text
                .then("Measure these hosts with `rdmatrix run`, which can also test the cause.");
        }
        // A cable's own step says more than a general one for a slow cell or an unknown cause.
        if suspect.scope == Scope::Link
            && matches!(
                seen.cause,
                Cause::Slow | Cause::Unknown | Cause::Unreachable
            )
        {
            text.steps.clear();
        }
        if seen.may_be_hardware {
            text.then(next_step(run, &seen.place))
        } else {
            text
        }
    }
}
