//! Every check of a pair of ports, in one form. Only this module knows that checks come from the matrix,
//! from retakes, follow-ups, incasts and soaks, or from the run before a retest.

use crate::grade::{Grades, Status};
use crate::routes::{Flow, Routes};
use crate::thresholds::{SHARE_OF_TYPICAL, Thresholds};
use crate::trials::{Pair, Trials};
use rdmatrix_proto::{Change, Probe, Question, Reason, Side, Stage, Trial};
use rdmatrix_run::matrix::{Fault, Measured};
use rdmatrix_run::time::Moment;
use rdmatrix_run::{CellId, PortId, Run, specs};
use rustc_hash::FxHashMap;
use std::sync::OnceLock;
use std::time::Duration;

/// A probe that fails this often, and never passes, is not just unlucky on a lossy link.
pub(crate) const TRIES_TO_PERSIST: usize = 4;
/// Each try of `rping` takes another flow. Even if four flows in five are lost, this many all fail once in a million times.
pub(crate) const TRIES_BEYOND_CHANCE: usize = 64;
/// If this many flows of a pair all pass, it is taken to have no bad one.
pub(crate) const ENOUGH_FLOWS: usize = 8;
/// No fabric has cables between its switches that are slower than this share of its ports.
const LEAST_SHARE_OF_FLOW: f64 = 0.25;

/// How a check failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Symptom {
    /// A small write did not arrive.
    PayloadLost,
    /// It arrived, and its acknowledgement did not.
    AckLost,
    /// Nothing tells in which direction.
    NoAnswer,
    /// Small writes passed, and a large one did not.
    LargeLost,
    RpingFailed,
    /// A timed transfer broke off, or data came back wrong.
    TransferFailed,
    /// The ports' settings leave no path.
    NoPath,
    /// This end could not set the probe up.
    NotSetUp(Side),
}

impl Symptom {
    fn of(probe: Probe, Fault { failure, delivered }: Fault) -> Self {
        if failure.is_untested() {
            return match failure.reason() {
                Reason::NoCommonGid | Reason::NoCommonPkey | Reason::LinkLayersDiffer => {
                    Self::NoPath
                }
                _ => Self::NotSetUp(failure.side()),
            };
        }
        match (failure.stage(), delivered) {
            _ if probe == Probe::Rping => Self::RpingFailed,
            (Stage::SmallWrite, Some(false)) => Self::PayloadLost,
            (Stage::SmallWrite, Some(true)) => Self::AckLost,
            (Stage::LargeWrite, _) => Self::LargeLost,
            (Stage::Stream | Stage::ReadBack | Stage::Verify, _) => Self::TransferFailed,
            _ => Self::NoAnswer,
        }
    }

    /// Whether it happened on the fabric.
    pub fn was_sent(self) -> bool {
        !matches!(self, Self::NoPath | Self::NotSetUp(_))
    }
}

/// How a reading compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Usual,
    /// Clearly below like cells, in a cell that passes.
    BelowLike,
    /// Below its floor, which may be the load's doing.
    Doubtful,
    Slow,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    Passed,
    Read(f32, Level),
    /// It passed, in more time than is allowed.
    TookLong,
    Failed(Symptom),
}

impl Outcome {
    pub fn needs_explaining(self) -> bool {
        !matches!(self, Self::Passed | Self::Read(_, Level::Usual))
    }

    pub fn got_through(self) -> bool {
        !matches!(self, Self::Failed(_))
    }
}

/// What else went on during a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Setting {
    /// The run's first pass.
    Matrix,
    /// Later, on a quieter fabric.
    Repeat,
    /// The same, with one of several flow labels, and so perhaps on another way.
    SomeFlow,
    /// Several ports sent to its destination.
    Incast,
    /// The run that this one retests, in which it passed all its probes.
    EarlierRun,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Observation {
    /// From 0 to below `Observations::count`.
    pub number: usize,
    pub probe: Probe,
    pub outcome: Outcome,
    pub setting: Setting,
    pub flow: Flow,
    pub began: Moment,
}

/// What came of trying several flows between two ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Flows {
    #[default]
    Unknown,
    AllPass,
    SomeAlwaysFail,
}

/// All the observations of one ordered pair.
pub(crate) struct History {
    pub pair: Pair,
    pub cell: Option<CellId>,
    pub flows: Flows,
    pub observations: Vec<Observation>,
}

impl History {
    pub fn new() -> Self {
        Self {
            pair: (PortId(0), PortId(0)),
            cell: None,
            flows: Flows::Unknown,
            observations: Vec::new(),
        }
    }

    fn of_probe(&self, probe: Probe) -> impl Iterator<Item = &Observation> {
        self.observations
            .iter()
            .filter(move |seen| seen.probe == probe && seen.setting != Setting::SomeFlow)
    }

    pub fn ever_got_through(&self, probe: Probe) -> bool {
        self.of_probe(probe).any(|seen| seen.outcome.got_through())
    }

    /// Whether `reach` was tried, and its small write failed every time.
    pub fn is_cut_off(&self) -> bool {
        let lost_small_write = |seen: &Observation| {
            matches!(
                seen.outcome,
                Outcome::Failed(Symptom::PayloadLost | Symptom::AckLost | Symptom::NoAnswer)
            )
        };
        let mut tries = self.of_probe(Probe::Reach).peekable();
        tries.peek().is_some() && tries.all(lost_small_write)
    }

    /// Whether `rping` has failed too often for a lossy or a dead cable on some of its ways to be the cause.
    pub fn fails_beyond_chance(&self) -> bool {
        self.of_probe(Probe::Rping).count() >= TRIES_BEYOND_CHANCE
            && !self.ever_got_through(Probe::Rping)
    }

    pub fn fails_persistently(&self, probe: Probe) -> bool {
        self.of_probe(probe).count() >= TRIES_TO_PERSIST && !self.ever_got_through(probe)
    }
}

/// A view over a run. The matrix is not copied.
pub(crate) struct Observations<'a> {
    pub run: &'a Run,
    pub thresholds: &'a Thresholds<'a>,
    pub grades: &'a Grades,
    pub trials: &'a Trials<'a>,
    pub routes: &'a Routes<'a>,
    probes: Vec<Probe>,
    beyond_matrix: FxHashMap<Pair, (Flows, Vec<Observation>)>,
    count: usize,
    /// For each port, once it has been asked.
    has_passed_from: Vec<OnceLock<bool>>,
}

impl<'a> Observations<'a> {
    pub fn new(
        run: &'a Run,
        thresholds: &'a Thresholds<'a>,
        grades: &'a Grades,
        trials: &'a Trials<'a>,
        routes: &'a Routes<'a>,
    ) -> Self {
        let probes: Vec<_> = run.probes().collect();
        let count = 2 * probes.len() * run.cells.len();
        let mut all = Self {
            run,
            thresholds,
            grades,
            trials,
            routes,
            probes,
            beyond_matrix: FxHashMap::default(),
            count,
            has_passed_from: vec![OnceLock::new(); run.ports.len()],
        };
        all.add_trials();
        all.add_soak();
        for (pair, (flows, _)) in &mut all.beyond_matrix {
            let Some(coverage) = trials.coverage(*pair) else {
                continue;
            };
            if coverage.is_partial() {
                *flows = Flows::SomeAlwaysFail;
            } else if coverage.tried >= ENOUGH_FLOWS
                && coverage.broken.len() + coverage.unsteady == 0
            {
                *flows = Flows::AllPass;
            }
        }
        all
    }

    fn add(
        &mut self,
        pair: Pair,
        probe: Probe,
        outcome: Outcome,
        (setting, flow): (Setting, Flow),
        began_ms: Option<u32>,
    ) {
        let began = Moment(began_ms.unwrap_or_default());
        let observation = Observation {
            number: self.count,
            probe,
            outcome,
            setting,
            flow,
            began,
        };
        self.beyond_matrix
            .entry(pair)
            .or_default()
            .1
            .push(observation);
        self.count += 1;
    }

    /// Trials that change the addresses, the size or the class check another path, and only serve the causes.
    fn add_trials(&mut self) {
        let single_flows = self
            .run
            .trials
            .iter()
            .filter(|trial| trial.question() == Question::OneFlow);
        let best_flow_gbps = single_flows.map(|trial| trial.value).fold(0.0, f32::max);
        for trial in &self.run.trials {
            let setting = match trial.question() {
                Question::Again => Setting::Repeat,
                Question::Flow | Question::OneFlow => Setting::SomeFlow,
                Question::Incast => Setting::Incast,
                // Its reading is taken in company, and only decides whether the rail's cells are measured.
                Question::SpotCheck if trial.failure.is_some() => Setting::Repeat,
                _ => continue,
            };
            let (pair, probe) = (
                (PortId(trial.source), PortId(trial.destination)),
                trial.probe(),
            );
            let outcome = match trial.failure {
                Some(failure) if failure.is_untested() => continue,
                Some(failure) => Outcome::Failed(Symptom::of(
                    probe,
                    Fault {
                        failure,
                        delivered: trial.delivered,
                    },
                )),
                None if setting != Setting::Incast => self.repeated_reading(trial, best_flow_gbps),
                None => Outcome::Passed,
            };
            let flow = if setting == Setting::SomeFlow {
                Flow::Labelled(trial.parameter)
            } else {
                usual_flow(probe)
            };
            self.add(pair, probe, outcome, (setting, flow), trial.began_ms);
        }
    }

    /// A transfer is repeated alone unless it had failed, so its reading counts.
    fn repeated_reading(&self, trial: &Trial, best_flow_gbps: f32) -> Outcome {
        let (pair, probe, gbps) = (
            (PortId(trial.source), PortId(trial.destination)),
            trial.probe(),
            trial.value,
        );
        let has_failed = |cell| matches!(self.run.result(probe, cell), Some(Err(_)));
        if !probe.is_bandwidth() || self.run.cells.find(pair.0, pair.1).is_some_and(has_failed) {
            return Outcome::Passed;
        }
        let mut floor = self.thresholds.floor_between(probe, pair).gbps;
        if trial.question() == Question::OneFlow
            && self.routes.labels(pair, probe, Flow::Own).len() > 1
        {
            // The cables between switches may be slower than the ports, which only several flows can fill.
            floor = (SHARE_OF_TYPICAL * f64::from(best_flow_gbps))
                .clamp(LEAST_SHARE_OF_FLOW * floor, floor);
        }
        let is_slow = f64::from(gbps) < floor;
        Outcome::Read(gbps, if is_slow { Level::Slow } else { Level::Usual })
    }

    fn add_soak(&mut self) {
        let mut failing = FxHashMap::default();
        for event in &self.run.soak {
            let pair = (PortId(event.port), PortId(event.destination));
            let known = event.probe.map(|_| event.probe());
            match (event.change(), event.failure) {
                (Change::CellFailed, Some(failure)) => {
                    let probe = known.unwrap_or_else(|| probe_with(failure.stage()));
                    failing.insert(pair, probe);
                    let outcome = Outcome::Failed(Symptom::of(probe, failure.into()));
                    self.add(
                        pair,
                        probe,
                        outcome,
                        (Setting::Repeat, Flow::Unknown),
                        event.began_ms,
                    );
                }
                (Change::CellRecovered, _) => {
                    let probe = known
                        .or(failing.get(&pair).copied())
                        .unwrap_or(Probe::Reach);
                    self.add(
                        pair,
                        probe,
                        Outcome::Passed,
                        (Setting::Repeat, Flow::Unknown),
                        event.began_ms,
                    );
                }
                _ => {}
            }
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// How long after an observation began a fault could still have spoilt it.
    pub fn length(&self, observation: &Observation) -> Duration {
        let column = self.run.column(observation.probe);
        let of_cells = column.map_or(Duration::ZERO, |column| column.longest_pass());
        match observation.setting {
            Setting::Incast => of_cells.max(Duration::from_micros(specs::LEAST_INCAST_US)),
            _ => of_cells,
        }
    }

    pub fn longest(&self) -> Duration {
        let columns = self
            .probes
            .iter()
            .filter_map(|probe| self.run.column(*probe));
        columns
            .map(|column| column.longest_pass())
            .max()
            .unwrap_or_default()
    }

    fn is_below_like(&self, probe: Probe, cell: CellId, gbps: f32) -> bool {
        self.thresholds
            .like(probe, cell)
            .is_some_and(|(like, margin)| f64::from(gbps) < like * (1.0 - margin))
    }

    #[inline]
    fn outcome(&self, probe: Probe, cell: CellId, result: Measured, setting: Setting) -> Outcome {
        let value = match result {
            Ok(value) => value,
            Err(fault) => return Outcome::Failed(Symptom::of(probe, fault)),
        };
        let status = self.grades.of_probe(probe, cell);
        if !probe.is_bandwidth() {
            let is_timed = status != Some(Status::Pass) && probe == self.thresholds.latency_probe();
            let took_long = is_timed && self.thresholds.excess_latency(cell).is_some();
            return if took_long {
                Outcome::TookLong
            } else {
                Outcome::Passed
            };
        }
        if status != Some(Status::Pass) {
            let latest = self
                .run
                .column(probe)
                .and_then(|column| column.latest(cell)?.ok())
                .unwrap_or(value);
            if f64::from(latest) < self.thresholds.floor(probe, cell).gbps {
                let level = if status == Some(Status::Slow) {
                    Level::Slow
                } else {
                    Level::Doubtful
                };
                return Outcome::Read(latest, level);
            }
        }
        let stands_out = setting == Setting::Matrix && self.is_below_like(probe, cell, value);
        Outcome::Read(
            value,
            if stands_out {
                Level::BelowLike
            } else {
                Level::Usual
            },
        )
    }

    #[inline]
    fn read_matrix(&self, cell: CellId, into: &mut Vec<Observation>) {
        for (place, &probe) in self.probes.iter().enumerate() {
            let Some(column) = self.run.column(probe) else {
                continue;
            };
            let Some(first) = column.first(cell) else {
                continue;
            };
            let mut push = |slot: usize, result, setting, began| {
                let outcome = self.outcome(probe, cell, result, setting);
                let number = slot * self.run.cells.len() + cell.index();
                into.push(Observation {
                    number,
                    probe,
                    outcome,
                    setting,
                    flow: usual_flow(probe),
                    began,
                });
            };
            push(place, first, Setting::Matrix, column.began(cell));
            if let Some((_, result)) = column.retake(cell)
                && !result.is_err_and(|fault| fault.failure.is_untested())
            {
                let began = column.retake_began(cell).unwrap_or_default();
                push(self.probes.len() + place, result, Setting::Repeat, began);
            }
        }
    }

    /// Fills `history`, whose memory is used again from pair to pair.
    pub fn read(&self, pair: Pair, history: &mut History) {
        self.run.recall.heed();
        (history.pair, history.cell) = (pair, self.run.cells.find(pair.0, pair.1));
        history.flows = Flows::Unknown;
        history.observations.clear();
        match history.cell {
            Some(cell) => self.read_matrix(cell, &mut history.observations),
            None if self.passed_earlier(pair) => history.observations.push(Observation {
                number: 0,
                probe: Probe::Reach,
                outcome: Outcome::Passed,
                setting: Setting::EarlierRun,
                flow: Flow::Own,
                began: Moment(0),
            }),
            None => {}
        }
        if let Some((flows, observations)) = self.beyond_matrix.get(&pair) {
            history.flows = *flows;
            history.observations.extend(observations);
        }
    }

    pub fn history(&self, pair: Pair) -> History {
        let mut history = History::new();
        self.read(pair, &mut history);
        history
    }

    /// Whether any cell from the port passes.
    pub fn has_passed_from(&self, port: PortId) -> bool {
        *self.has_passed_from[port.index()].get_or_init(|| {
            let mut cells = self.run.cells.from_port(port);
            cells.any(|(cell, _)| self.grades.of(cell) == Status::Pass)
        })
    }

    /// The flow label with which the pair was slow, or else its own.
    pub fn troubled_label(&self, pair: Pair) -> u32 {
        let slow_label = |seen: &Observation| match (seen.flow, seen.outcome) {
            (Flow::Labelled(label), Outcome::Read(_, Level::Slow)) => Some(label),
            _ => None,
        };
        self.history(pair)
            .observations
            .iter()
            .find_map(slow_label)
            .unwrap_or(self.routes.own_label(pair))
    }

    fn passed_earlier(&self, (source, destination): Pair) -> bool {
        let (from, to) = (self.run.port(source), self.run.port(destination));
        self.run.leaves_out_passed_cells() && from.rail == to.rail && from.host != to.host
    }

    /// The pairs that have something to explain, in order.
    pub fn troubled_pairs(&self) -> Vec<Pair> {
        let cells = self.grades.not_passed().iter();
        let cells = cells.chain(&self.grades.below_like);
        let mut pairs: Vec<_> = cells.map(|cell| self.run.cells.ports(*cell)).collect();
        for (pair, (_, observations)) in &self.beyond_matrix {
            if observations
                .iter()
                .any(|seen| seen.outcome.needs_explaining())
            {
                pairs.push(*pair);
            }
        }
        pairs.sort_unstable();
        pairs.dedup();
        pairs
    }

    /// Every pair that has an observation, perhaps twice. `None` where that is most of them.
    pub fn sparse_pairs(&self) -> Option<impl Iterator<Item = Pair>> {
        let cells = self.run.cells.ids().map(|cell| self.run.cells.ports(cell));
        (!self.run.has_all_pairs() && !self.run.leaves_out_passed_cells())
            .then(|| cells.chain(self.beyond_matrix.keys().copied()))
    }

    /// Whether each port was tested with only a few of its peers.
    pub fn are_sparse(&self) -> bool {
        self.run.is_sampled()
    }

    /// Whether the first pass is known to have loaded the fabric.
    pub fn were_loaded(&self) -> bool {
        !self.run.is_imported()
    }

    /// The smaller MTU of the two ends.
    pub fn mtu(&self, (source, destination): Pair) -> Option<u32> {
        self.run
            .facts(source)?
            .mtu
            .min(self.run.facts(destination)?.mtu)
    }
}

fn usual_flow(probe: Probe) -> Flow {
    if probe == Probe::Rping {
        Flow::Unknown
    } else {
        Flow::Own
    }
}

/// The soak events of format 1 do not name their probe.
fn probe_with(stage: Stage) -> Probe {
    match stage {
        Stage::ResolveAddress | Stage::ResolveRoute | Stage::CmConnect | Stage::Ping => {
            Probe::Rping
        }
        Stage::Stream => Probe::WriteBw,
        _ => Probe::Reach,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rdmatrix_proto::Failure;

    #[test]
    fn what_the_destination_saw_tells_the_direction_of_a_lost_write() {
        let of = |delivered| {
            Symptom::of(
                Probe::Reach,
                Fault {
                    failure: Failure::completion(Stage::SmallWrite, 12, 0),
                    delivered,
                },
            )
        };
        assert_eq!(
            [Some(false), Some(true), None].map(of),
            [Symptom::PayloadLost, Symptom::AckLost, Symptom::NoAnswer]
        );
    }

    #[test]
    fn a_failure_to_set_up_belongs_to_its_end_whatever_the_probe() {
        let failure = Failure::errno(Stage::RegisterMemory, 12).at(Side::Destination);
        assert_eq!(
            Symptom::of(Probe::Rping, failure.into()),
            Symptom::NotSetUp(Side::Destination)
        );
    }
}
