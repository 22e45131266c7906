//! Keeps flows on every known cable, and keeps their traces fresh.

use super::super::cables::SURVEY_STEPS;
use super::{LEAST_PAUSE, Watch};
use crate::Error;
use crate::engine::Engine;
use crate::engine::count::Count;
use rdmatrix_diagnose::follow_up::{self, Slice};
use rdmatrix_proto::{Address, Trace};
use rdmatrix_run::counts::Flow;
use rdmatrix_run::fills::LabelledFlow;
use rdmatrix_run::{PortId, Run};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeSet, VecDeque};

/// Routes change, so each trace is made again after this many shifts.
const SHIFTS_OF_A_TRACE: usize = 12;

#[derive(Default)]
pub(super) struct Tracing {
    /// The flows that stay in every shift, since they are known to cross a cable.
    pub pinned: BTreeSet<Flow>,
    slices: VecDeque<Slice>,
}

impl Tracing {
    pub fn has_work(&self) -> bool {
        !self.slices.is_empty()
    }
}

fn flow_of(trace: &Trace) -> LabelledFlow {
    (
        (PortId(trace.source), PortId(trace.destination)),
        trace.flow_label,
    )
}

/// The oldest traces come first.
fn replace(run: &mut Run, traces: Vec<Trace>) {
    let renewed: FxHashSet<_> = traces.iter().map(flow_of).collect();
    run.traces.retain(|old| !renewed.contains(&flow_of(old)));
    run.traces.extend(traces);
}

impl Engine<'_> {
    /// As a run finds them, with the watch's own slow flows.
    pub(super) async fn find_cables_to_watch(
        &mut self,
        watch: &mut Watch<'_>,
    ) -> Result<(), Error> {
        for _ in 0..SURVEY_STEPS {
            let counted = watch.shift_began + LEAST_PAUSE;
            self.idle_until(|engine| engine.fleet.now >= counted)
                .await?;
            self.fill_window(&mut watch.window, &[]).await?;
            let next = self
                .consult(&watch.policy, |run, _| follow_up::to_find_cables(run))
                .await?;
            if next.flows.is_empty() && next.traces.is_empty() {
                break;
            }
            self.trace_flows(next.traces).await?;
            if !next.flows.is_empty() {
                self.pin_traced_flows(&mut watch.tracing);
                watch.tracing.pinned.extend(next.flows);
                self.begin_shift(watch).await?;
            }
        }
        Ok(())
    }

    /// A software port's labels change with its agent, and their traces are then of no flow.
    fn pin_traced_flows(&mut self, tracing: &mut Tracing) {
        let counted = self.count.iter().flat_map(Count::labelled_flows);
        let flows: FxHashMap<_, _> = counted
            .map(|(flow, label)| ((flow.pair(), label), flow))
            .collect();
        let pairs: FxHashSet<_> = flows.keys().map(|(pair, _)| *pair).collect();
        let run = self.recorder.window();
        run.traces.retain(|trace| {
            flows.contains_key(&flow_of(trace)) || !pairs.contains(&flow_of(trace).0)
        });
        let traced: FxHashSet<_> = run.traces.iter().map(flow_of).collect();
        for (labelled, flow) in flows {
            if traced.contains(&labelled) {
                tracing.pinned.insert(flow);
            } else if run.forwarding.is_none() {
                tracing.pinned.remove(&flow);
            }
        }
    }

    /// At the end of a shift. The next one traces the oldest flows again, and more where a cable lacks them.
    pub(super) async fn renew_traces(&mut self, watch: &mut Watch<'_>) -> Result<(), Error> {
        self.pin_traced_flows(&mut watch.tracing);
        if watch.tracing.has_work() {
            return Ok(());
        }
        let choose = |run: &Run, _: &_| {
            let oldest = run
                .traces
                .iter()
                .take(run.traces.len().div_ceil(SHIFTS_OF_A_TRACE));
            let again = follow_up::at_the_switches_pace(run, oldest.map(flow_of).collect());
            (follow_up::to_find_cables(run).traces.slices, again.slices)
        };
        let (more, again) = self.consult(&watch.policy, choose).await?;
        let wanted: FxHashSet<_> = more.iter().flat_map(|slice| &slice.flows).collect();
        for (flow, label) in self.count.iter().flat_map(Count::labelled_flows) {
            if wanted.contains(&(flow.pair(), label)) {
                watch.tracing.pinned.insert(flow);
            }
        }
        watch.tracing.slices = more.into_iter().chain(again).collect();
        Ok(())
    }

    /// A cable that drops its traces is named best by those from before, so these stay.
    pub(super) async fn trace_next_slice(&mut self, tracing: &mut Tracing) -> Result<(), Error> {
        let Some(slice) = tracing.slices.pop_front() else {
            return Ok(());
        };
        let mut traces = self.trace_slice(slice).await?;
        let run = self.recorder.window();
        traces.retain_mut(|trace| {
            if !trace.hops.is_empty() && !trace.hops.contains(&Address::default()) {
                return true;
            }
            let old = run
                .traces
                .iter()
                .rfind(|old| flow_of(old) == flow_of(trace));
            old.inspect(|old| trace.clone_from(old)).is_some()
        });
        replace(run, traces);
        Ok(())
    }
}
