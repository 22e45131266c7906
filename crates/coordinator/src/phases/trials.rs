//! Follow-up probes of failed cells, and path coverage of passing ones.

use super::confirm::Depth;
use crate::Error;
use crate::engine::{Concurrency, Engine, Task};
use rdmatrix_diagnose::{Assessment, follow_up};
use rdmatrix_policy::Policy;
use rdmatrix_proto::record::Entry;
use rdmatrix_proto::{Probe, Question, Spec, Trial, Variation};
use rdmatrix_run::path::GidClass;
use rdmatrix_run::{CellId, PortId, Run, specs};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Each round's answers may raise new questions.
const ROUNDS: usize = 10;
/// The first rounds only trace, if there is anything to trace. A cable that they name needs none of the questions that
/// its many failed pairs would raise, each of which waits for a connection to time out.
const ROUNDS_OF_TRACES: usize = 2;
/// More trials in other memory than this have company. Their pairs are neighbours, which share few links.
pub(super) const MOST_MEMORY_TRIALS_ALONE: usize = 96;
/// Those meet no long queue. A host whose GPUs are all cut off waits for each failure in turn, so that is kept short.
const MEMORY_ACK_TIMEOUT: u32 = 16;
/// Trials that are held in memory as tasks at once.
const CHUNK: usize = 100_000;

fn task(run: &Run, trial: &Trial) -> Task {
    let mut task = Task::new(
        run,
        PortId(trial.source),
        PortId(trial.destination),
        trial.probe(),
    );
    match trial.variation() {
        Variation::Size { bytes } => task.spec.size = bytes,
        Variation::Mtu { bytes } => task.route_options.mtu = Some(bytes),
        Variation::Gid { kind } => {
            task.route_options.gid_class = GidClass::ALL.get(kind as usize).copied();
            task.route_options.gid_index = None;
        }
        Variation::Flow { label } => {
            task.route_options.flow_label = label;
            task.spec.round_trips = 1;
        }
        Variation::Incast => {
            task.spec.bytes = 0;
            task.spec.duration_us = task.spec.duration_us.max(specs::LEAST_INCAST_US);
        }
        Variation::Class { traffic_class } => task.spec.traffic_class = traffic_class,
        Variation::OtherFlows { first_label } => {
            task.route_options.flow_label = first_label;
            task.spec = specs::retake(task.spec);
        }
        Variation::OneFlow { label } => {
            task.route_options.flow_label = label;
            task.spec = Spec {
                one_flow: true,
                ..specs::retake(task.spec)
            };
        }
        Variation::Memory {
            source_in_gpu,
            destination_in_gpu,
        } => {
            task.spec = Spec {
                source_in_gpu,
                destination_in_gpu,
                ack_timeout: MEMORY_ACK_TIMEOUT,
                ..specs::retake(task.spec)
            };
        }
        Variation::SpotCheck if task.spec.probe().is_bandwidth() => {
            task.spec = specs::retake(task.spec)
        }
        Variation::SpotCheck | Variation::Again { .. } | Variation::Udp | Variation::OtherRail => {}
    }
    task
}

/// A transfer that failed is tried again only to see whether it gets through, and may have company.
fn is_for_its_reading(run: &Run, trial: &Trial) -> bool {
    let cell = run
        .cells
        .find(PortId(trial.source), PortId(trial.destination));
    let first = cell.and_then(|cell| run.result(trial.probe(), cell));
    !matches!(first, Some(Err(_)))
}

impl Engine<'_> {
    /// Makes the trials and records them. Gives how many were made.
    pub(super) async fn try_out(
        &mut self,
        trials: &[Trial],
        concurrency: Concurrency,
    ) -> Result<usize, Error> {
        let (mut made, began_ms) = (0, Some(self.recorder.now().0));
        self.total += trials.len();
        if !trials.is_empty() {
            tracing::info!("{}: {} more probes", self.phase, trials.len());
        }
        for trials in trials.chunks(CHUNK) {
            let tasks: Vec<_> = trials.iter().map(|trial| task(self.run(), trial)).collect();
            for (trial, result) in trials.iter().zip(self.perform(&tasks, concurrency).await?) {
                let Some(result) = result else { continue };
                let (failure, delivered) = result.map_or_else(
                    |fault| (Some(fault.failure), fault.delivered),
                    |_| (None, Some(true)),
                );
                self.recorder.record(Entry::Trial(Trial {
                    failure,
                    delivered,
                    began_ms,
                    value: result.unwrap_or_default().value,
                    ..*trial
                }))?;
                made += 1;
            }
        }
        Ok(made)
    }

    pub(super) async fn follow_up(&mut self, policy: &Arc<Policy>) -> Result<(), Error> {
        let mut unproven = self.ask_questions(policy).await?;
        unproven.retain(|(_, cells)| !cells.is_empty());
        if unproven.is_empty() {
            return Ok(());
        }
        for (probe, cells) in unproven {
            self.retake(probe, &cells, 1).await?;
            // A cell that recovers casts doubt on all the low readings that were only believed.
            self.confirm_probe(policy, probe, Depth::Whole, false)
                .await?;
        }
        self.ask_questions(policy).await.map(drop)
    }

    /// Gives the slow cells that still have to be measured alone, as the last assessment had them.
    async fn ask_questions(
        &mut self,
        policy: &Arc<Policy>,
    ) -> Result<Vec<(Probe, Vec<CellId>)>, Error> {
        let mut unproven = Vec::new();
        for round in 0..ROUNDS {
            let probes = self.bandwidth_probes().into_iter();
            let present: Vec<_> = probes.map(|probe| (probe, self.present(probe))).collect();
            let wanted = move |assessment: &Assessment<'_>| {
                let of_probe = |(probe, present): &(Probe, Vec<bool>)| {
                    (*probe, follow_up::last_retakes(assessment, *probe, present))
                };
                (
                    follow_up::traces(assessment),
                    follow_up::trials(assessment),
                    present.iter().map(of_probe).collect(),
                )
            };
            let (traces, trials);
            (traces, trials, unproven) = self.assessed(policy, wanted).await?;
            if round < ROUNDS_OF_TRACES && !traces.is_empty() {
                self.trace_flows(traces).await?;
                continue;
            }
            let (heavy, light): (Vec<_>, Vec<_>) = trials
                .into_iter()
                .partition(|trial| trial.probe().is_bandwidth());
            let is_of_memory = |trial: &Trial| trial.question() == Question::Memory;
            let are_few = heavy.iter().filter(|trial| is_of_memory(trial)).count()
                <= MOST_MEMORY_TRIALS_ALONE;
            let (alone, heavy): (Vec<_>, Vec<_>) = heavy.into_iter().partition(|trial| {
                if is_of_memory(trial) {
                    are_few
                } else {
                    is_for_its_reading(self.run(), trial)
                }
            });
            let mut made = usize::from(!traces.is_empty());
            self.trace_flows(traces).await?;
            for (trials, concurrency) in [
                (light, Concurrency::Any),
                (heavy, Concurrency::AtMost(usize::MAX)),
                (alone, Concurrency::Alone),
            ] {
                made += self.try_out(&trials, concurrency).await?;
            }
            if made == 0 {
                break;
            }
        }
        Ok(unproven)
    }

    /// The flows that have not been tried, and those that have only ever failed, up to three tries.
    fn open_flows(&self) -> Vec<Trial> {
        let run = self.run();
        let mut tries: FxHashMap<_, (u32, bool)> = FxHashMap::default();
        for trial in run
            .trials
            .iter()
            .filter(|trial| trial.question() == Question::Flow)
        {
            let entry = tries
                .entry((trial.source, trial.destination, trial.parameter))
                .or_default();
            *entry = (entry.0 + 1, entry.1 || trial.failure.is_none());
        }
        let mut trials = Vec::new();
        let is_posted = |cell: &_| {
            run.result(Probe::Reach, *cell).is_some_and(|result| {
                result.is_ok() || result.is_err_and(|fault| fault.delivered.is_some())
            })
        };
        for (source, destination) in run
            .cells
            .ids()
            .filter(is_posted)
            .map(|cell| run.cells.ports(cell))
        {
            let first = run.route_options(source, destination).flow_label;
            let labels = || {
                (first..first + run.settings.flows)
                    .map(|label| (label, tries.get(&(source.0, destination.0, label))))
            };
            let some_pass = labels().any(|(_, tried)| tried.is_some_and(|(_, passed)| *passed));
            for (parameter, _) in labels().filter(|(_, tried)| {
                tried.is_none_or(|(count, passed)| some_pass && !passed && *count < 3)
            }) {
                trials.push(Trial {
                    question: Question::Flow.into(),
                    source: source.0,
                    destination: destination.0,
                    parameter,
                    ..Trial::default()
                });
            }
        }
        trials
    }

    pub(super) async fn cover_paths(&mut self) -> Result<(), Error> {
        if self.run().settings.flows == 0 {
            return Ok(());
        }
        let began = self.begin("flows", 0);
        while self.try_out(&self.open_flows(), Concurrency::Any).await? > 0 {}
        self.end(began)
    }
}
