//! Chooses the measurements that would settle what is still open. Each choice is bounded, however much is broken.

mod cables;
mod crowding;
mod fills;
mod gpus;
mod loss;
mod memory;
mod pacing;
mod rechecks;
mod retakes;
mod retest;
mod ring;
mod spread;
mod survey;
mod traces;
mod unlucky;
mod waves;
mod widening;

pub use crowding::{crowdings, crowds};
pub use fills::rounds_of_fills;
pub use gpus::gpu_trials;
pub use loss::{AfterCounts, after_counts, flows_of_uncounted};
pub use pacing::{Slice, Tracing, at_the_switches_pace};
pub use retakes::{Retakes, has_recovered, in_portions, last_retakes, next_retakes};
pub use retest::{retest, with_neighbours};
pub use survey::{time_for_cables, to_find_cables};
pub use traces::traces;
pub use waves::waves;
pub use widening::{Shown, more_cells, shown_by_cells, spot_checks};

use crate::assessment::Assessment;
use crate::causes::{self, Questions};
use crate::checks::counters;
use crate::grade::Status;
use crate::hypothesis::Place;

use crate::observe::{Observations, TRIES_TO_PERSIST};
use crate::search::Fault;

use crate::trials::Pair;
use rdmatrix_proto::{Probe, Question, Trial};
use rdmatrix_run::{CellId, PortId};
use spread::spread;
use std::collections::BTreeSet;

/// Up to this many failed cells are all tried again.
const MOST_AGAIN: usize = 128;
/// The cause is looked for in this many faults, or in as many as there are ports.
const MOST_FAULTS: usize = 256;
/// So many faults in a row may be examined with the same peers. Each failure keeps a peer waiting for seconds.
const FAULTS_PER_PEER: usize = 8;
/// The pairs of each fault on which its cause is looked for.
const PAIRS: usize = 2;

/// Repeats a pair's first probe that failed.
fn ask_again(questions: &mut Questions<'_>, pair: Pair, lossy: &BTreeSet<PortId>) {
    let (run, grades) = (questions.all.run, questions.all.grades);
    let Some(cell) = run.cells.find(pair.0, pair.1) else {
        return;
    };
    let has_failed = |probe: &Probe| {
        grades.of_probe(*probe, cell) == Some(Status::Fail)
            && matches!(run.result(*probe, cell), Some(Err(_)))
    };
    let Some(probe) = run.probes().find(has_failed) else {
        return;
    };
    // rdma_cm sends again only after seconds, so even slight loss fails rping now and then.
    let may_be_unlucky = probe == Probe::Rping
        || (probe == Probe::Reach && (lossy.contains(&pair.0) || lossy.contains(&pair.1)));
    questions.again(
        pair,
        probe,
        if may_be_unlucky {
            TRIES_TO_PERSIST - 1
        } else {
            1
        },
    );
}

/// Where some of a pair's flows pass, those that failed get a second try.
fn ask_failed_flows(questions: &mut Questions<'_>) {
    let all = questions.all;
    for trial in all
        .run
        .trials
        .iter()
        .filter(|trial| trial.question() == Question::Flow && trial.failure.is_some())
    {
        let pair = (PortId(trial.source), PortId(trial.destination));
        if all.trials.passed(pair, Question::Flow) == Some(true) {
            questions.up_to(2, pair, Probe::Reach, trial.variation());
        }
    }
}

/// A pair with a port that has a fault of its own would show that fault, so others are preferred. Of those,
/// the ones that were chosen in an earlier round are, so that the questions come to an end.
fn typical_pairs(
    all: &Observations<'_>,
    (number, fault): (usize, &Fault),
    at_fault: &BTreeSet<PortId>,
) -> Vec<Pair> {
    let is_other =
        |port: PortId| at_fault.contains(&port) && fault.hypothesis.place != Place::Port(port);
    let mut pairs: Vec<_> = fault
        .pairs
        .iter()
        .copied()
        .filter(|(a, b)| !is_other(*a) && !is_other(*b))
        .collect();
    if pairs.is_empty() {
        pairs.clone_from(&fault.pairs);
    }
    let was_chosen = |pair: &Pair| {
        [Question::Flow, Question::Class, Question::Size]
            .iter()
            .any(|question| all.trials.attempts(*pair, *question).next().is_some())
    };
    let chosen: Vec<_> = pairs.iter().copied().filter(was_chosen).collect();
    if chosen.len() >= PAIRS {
        return spread(&chosen, PAIRS);
    }
    let shift = number / FAULTS_PER_PEER % pairs.len().max(1);
    pairs.rotate_left(shift);
    spread(&pairs, PAIRS)
}

/// The trials to make next, without their results. None are left once all have been made.
pub fn trials(assessment: &Assessment<'_>) -> Vec<Trial> {
    let Assessment {
        run,
        thresholds,
        grades,
        trials,
        routes,
        diagnoses,
        ..
    } = assessment;
    let all = Observations::new(run, thresholds, grades, trials, routes);
    let mut questions = Questions::new(&all);
    let lossy = counters::lossy_ports(run);

    let counted = assessment
        .issues()
        .filter(|issue| issue.counted.is_some())
        .flat_map(|issue| issue.faulty_ports(run));
    let lossy = lossy
        .into_iter()
        .map(|(port, _)| port)
        .chain(counted)
        .collect();
    let (settled, open): (Vec<_>, Vec<_>) = diagnoses
        .iter()
        .map(|own| &own.fault)
        .partition(|fault| loss::has_settled(assessment, fault));
    let failed = || {
        let is_open = |cell: &CellId| {
            settled
                .iter()
                .all(|fault| fault.cells.binary_search(cell).is_err())
        };
        let cells = grades.not_passed().iter().copied();
        cells
            .filter(|cell| grades.of(*cell) == Status::Fail)
            .filter(is_open)
    };
    if failed().nth(MOST_AGAIN).is_none() {
        for cell in failed() {
            ask_again(&mut questions, run.cells.ports(cell), &lossy);
        }
    }
    unlucky::ask(&mut questions, assessment);
    let own = assessment
        .issues()
        .filter(|issue| issue.is_binding() && issue.suspect.is_own_fault);
    let at_fault = own
        .flat_map(|issue| &issue.suspect.ports)
        .copied()
        .collect();
    let most_faults = MOST_FAULTS.max(run.ports.len());
    for (number, fault) in open.into_iter().take(most_faults).enumerate() {
        for pair in typical_pairs(&all, (number, fault), &at_fault) {
            ask_again(&mut questions, pair, &lossy);
            causes::ask(&mut questions, fault, pair);
        }
    }
    loss::confirm_silence(&mut questions, assessment);
    ask_failed_flows(&mut questions);
    memory::ask(&mut questions, diagnoses);
    cables::ask(&mut questions, diagnoses);
    rechecks::ask(&mut questions, diagnoses);
    causes::ask_control(&mut questions);
    questions.into_trials()
}
