//! Readings below their floor, or clearly below those of like cells.

use super::inquiry::from_to;
use super::inquiry::{Conclusion, Inquiry, Questions, Rule};
use crate::grade::Status;
use crate::hypothesis::{Effect, Place};
use crate::issue::Cause;
use crate::issue::Evidence;
use crate::issue::statement;
use crate::observe::{Level, Observations, Outcome, Setting};
use crate::search::Fault;
use crate::trials::Pair;
use rdmatrix_proto::{Probe, Question, Trial, Variation};
use rdmatrix_run::Run;
use rdmatrix_run::statistics::percentile;
use rdmatrix_text::words;

pub(super) const RULE: Rule = Rule { ask, conclude };

/// Each is measured alone, so few are.
const MOST_WITH_OTHER_FLOWS: usize = 4;
const STEP: &str = "Run `rdmatrix pair` on two of the ports concerned, and look for a rate limit, pause frames or a busy processor.";

/// The pair's trial with other flow labels, if that read well.
fn good_other_flows<'a>(all: &'a Observations<'_>, pair: Pair) -> Option<&'a Trial> {
    let trial = all.trials.answers(pair, Question::OtherFlows).next()?;
    let cell = all.run.cells.find(pair.0, pair.1)?;
    (f64::from(trial.value) >= all.thresholds.floor(trial.probe(), cell).gbps).then_some(trial)
}

/// A slow cell's flows may have met one bad link among several.
fn ask(questions: &mut Questions<'_>, fault: &Fault, pair @ (source, destination): Pair) {
    // Or the fault has ended since, and then its own flows read well too.
    if let Some(trial) = good_other_flows(questions.all, pair) {
        return questions.again(pair, trial.probe(), 1);
    }
    let (run, grades) = (questions.all.run, questions.all.grades);
    let is_asked = |trial: &&Trial| trial.question() == Question::OtherFlows;
    let asked = questions.count(Question::OtherFlows) + run.trials.iter().filter(is_asked).count();
    let has_flows = run
        .facts(source)
        .is_some_and(|port| port.is_roce() || port.lmc > Some(0));
    let is_link = matches!(fault.hypothesis.place, Place::Link(..));
    let is_due =
        has_flows && !is_link && run.settings.flow_label.is_none() && asked < MOST_WITH_OTHER_FLOWS;
    let Some(cell) = run
        .cells
        .find(source, destination)
        .filter(|_| is_due && !questions.has_any(&fault.pairs, Question::OtherFlows))
    else {
        return;
    };
    let is_slow =
        |probe: &Probe| probe.is_bandwidth() && grades.of_probe(*probe, cell) == Some(Status::Slow);
    if let Some(probe) = run.probes().find(is_slow) {
        let first_label = run.fresh_route_options(source, destination, 1).flow_label;
        questions.up_to(1, pair, probe, Variation::OtherFlows { first_label });
    }
}

enum Readings {
    WithOtherFlows(Pair, f64),
    Median {
        cells: usize,
        gbps: f64,
        similar: f64,
    },
    WithFewerFlows(f64),
}

impl Evidence for Readings {
    fn describe(&self, run: &Run) -> String {
        match *self {
            Self::WithOtherFlows(pair, gbps) => {
                let (rate, pair) = (words::rate(gbps), from_to(run, pair));
                format!(
                    "With other flow labels it reads {rate} {pair}, so one of several paths may be slow."
                )
            }
            Self::Median {
                cells,
                gbps,
                similar,
            } => {
                let (cells, share) = (words::count(cells, "cell"), 100.0 * gbps / similar);
                let [own, similar] = [gbps, similar].map(words::rate);
                format!(
                    "The median of {cells} is {own}: {share:.0}% of the {similar} that similar cells read."
                )
            }
            Self::WithFewerFlows(gbps) => format!(
                "Measured again with fewer flows at once, they read {}.",
                words::rate(gbps)
            ),
        }
    }
}

fn note_other_flows(inquiry: &mut Inquiry<'_>) {
    for pair in inquiry.pairs() {
        if let Some(trial) = good_other_flows(inquiry.all, pair) {
            return inquiry.note(Readings::WithOtherFlows(pair, trial.value.into()));
        }
    }
}

/// Cells that pass, and stand clearly below their like.
fn below_like(inquiry: &mut Inquiry<'_>) -> Option<Conclusion> {
    let (mut first, mut like, mut recovered) = (Vec::new(), Vec::new(), Vec::new());
    for history in inquiry.pairs().map(|pair| inquiry.all.history(pair)) {
        for seen in &history.observations {
            match (seen.outcome, seen.setting) {
                (Outcome::Read(gbps, Level::BelowLike), _) => {
                    first.push(gbps);
                    like.extend(
                        history
                            .cell
                            .and_then(|cell| inquiry.all.thresholds.like(seen.probe, cell)),
                    );
                }
                (Outcome::Read(gbps, _), Setting::Repeat) => recovered.push(gbps),
                _ => {}
            }
        }
    }
    let (gbps, (like, margin)) = (
        f64::from(percentile(&mut first, 50)?),
        percentile(&mut like, 50)?,
    );
    let cells = inquiry.fault.pairs.len();
    inquiry.note(Readings::Median {
        cells,
        gbps,
        similar: like,
    });
    let again = percentile(&mut recovered, 50)
        .map(f64::from)
        .filter(|again| *again >= like * (1.0 - margin));
    let statement = match again {
        Some(again) => {
            inquiry.note(Readings::WithFewerFlows(again));
            statement!("slow only under load, or for a time"; STEP)
        }
        None => statement!("slower than similar ports"; STEP),
    };
    Some(Conclusion::of_hardware(Cause::Slow, statement).as_warning())
}

fn conclude(inquiry: &mut Inquiry<'_>) -> Option<Conclusion> {
    if inquiry.fault.hypothesis.effect == Effect::HoldsBelowLike {
        return below_like(inquiry);
    }
    if !matches!(inquiry.fault.hypothesis.place, Place::Link(..)) && !inquiry.fault.has_ended() {
        note_other_flows(inquiry);
    }
    Some(Conclusion::of_hardware(
        Cause::Slow,
        statement!("slow"; STEP),
    ))
}
