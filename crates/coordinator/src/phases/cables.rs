//! Finds the cables between switches, and fills each with flows that are known to cross it.

use crate::Error;
use crate::engine::{Concurrency, Engine, Task};
use rdmatrix_diagnose::follow_up::{self, Slice, Tracing};
use rdmatrix_plan::flows::Purpose;
use rdmatrix_policy::Policy;
use rdmatrix_proto::record::Entry;
use rdmatrix_proto::{Fill, FillPass, Probe, Trace};
use rdmatrix_run::Run;
use rdmatrix_run::fills::{self, LabelledFlow};
use std::sync::Arc;
use tokio::time::Instant;

/// More than the survey's own bounds allow, for when agents do not answer.
pub(super) const SURVEY_STEPS: usize = 24;
/// A cable is called slow after three low readings, and its first may have had a slow cable beside it.
const PASSES_AGAIN: usize = 5;

fn task(run: &Run, ((source, destination), label): LabelledFlow, probe: Probe) -> Task {
    let mut task = Task::new(run, source, destination, probe);
    task.route_options.flow_label = label;
    task
}

impl Engine<'_> {
    pub(super) async fn trace_slice(
        &mut self,
        Slice { flows, pause }: Slice,
    ) -> Result<Vec<Trace>, Error> {
        tracing::info!("{}: tracing {} flows", self.phase, flows.len());
        let due = self.next_traces;
        self.idle_until(|_| Instant::now() >= due).await?;
        self.next_traces = Instant::now() + pause;
        let tasks: Vec<_> = flows
            .iter()
            .map(|flow| task(self.run(), *flow, Probe::Trace))
            .collect();
        let trace = |(((source, destination), flow_label), hops): (LabelledFlow, _)| Trace {
            source: source.0,
            destination: destination.0,
            flow_label,
            hops,
        };
        Ok(flows
            .into_iter()
            .zip(self.trace(&tasks).await?)
            .map(trace)
            .collect())
    }

    /// A trace that fails is recorded too, so that it is not asked for again.
    pub(super) async fn trace_flows(&mut self, traces: Tracing) -> Result<(), Error> {
        self.total += traces
            .slices
            .iter()
            .map(|slice| slice.flows.len())
            .sum::<usize>();
        for slice in traces.slices {
            for trace in self.trace_slice(slice).await? {
                self.recorder.record(Entry::Trace(trace))?;
            }
        }
        Ok(())
    }

    /// `began` is set once there is anything to do.
    async fn survey_cables(
        &mut self,
        policy: &Arc<Policy>,
        began: &mut Option<Instant>,
    ) -> Result<(), Error> {
        for _ in 0..SURVEY_STEPS {
            let next = self
                .consult(policy, |run, _| follow_up::to_find_cables(run))
                .await?;
            if next.flows.is_empty() && next.traces.is_empty() {
                break;
            }
            began.get_or_insert_with(|| self.begin("cables", 0));
            self.trace_flows(next.traces).await?;
            self.count(next.flows, Purpose::FollowUp).await?;
        }
        Ok(())
    }

    pub(super) async fn find_cables(&mut self, policy: &Arc<Policy>) -> Result<(), Error> {
        let mut began = None;
        self.survey_cables(policy, &mut began).await?;
        began.map_or(Ok(()), |began| self.end(began))
    }

    async fn fill(&mut self, pass: FillPass, flows: &[LabelledFlow]) -> Result<(), Error> {
        let mut fill = Fill {
            pass: pass.into(),
            began_ms: self.recorder.now().0,
            ..Fill::default()
        };
        let of_flow = |flow: &LabelledFlow| Task {
            spec: fills::spec(self.run(), flow.0),
            ..task(self.run(), *flow, Probe::WriteBw)
        };
        let tasks: Vec<_> = flows.iter().map(of_flow).collect();
        tracing::info!("{}: filling them with {} flows", self.phase, flows.len());
        for (flow, result) in flows
            .iter()
            .zip(self.perform(&tasks, Concurrency::Together).await?)
        {
            let reading = result.and_then(Result::ok).unwrap_or_default();
            fills::push(&mut fill, *flow, reading.value);
        }
        self.recorder.record(Entry::Fill(fill))
    }

    pub(super) async fn fill_cables(&mut self, policy: &Arc<Policy>) -> Result<(), Error> {
        let mut began = None;
        for pass in [FillPass::Sample, FillPass::All]
            .into_iter()
            .chain([FillPass::Again; PASSES_AGAIN])
        {
            let rounds = self
                .consult(policy, move |run, _| follow_up::rounds_of_fills(run, pass))
                .await?;
            if rounds.is_empty() {
                continue;
            }
            began.get_or_insert_with(|| self.begin("cables", 0));
            self.total += rounds.iter().map(Vec::len).sum::<usize>();
            for flows in &rounds {
                self.fill(pass, flows).await?;
            }
            // The sample shows how many flows a cable needs, and some may have too few.
            if pass == FillPass::Sample {
                self.survey_cables(policy, &mut began).await?;
            }
        }
        began.map_or(Ok(()), |began| self.end(began))
    }
}
