//! The links that traces show.
//!
//! A link that drops RoCE drops its traces too, so it shows only as silence after the router before it.

use super::routers::{Router, Routers, has_answered, has_shared_gateway};
use super::steps::{Next, Step, Steps, TracedCable};
use crate::trials::{Pair, Trials};
use rdmatrix_proto::{Probe, Question, Trace};
use rdmatrix_run::fills::LabelledFlow;
use rdmatrix_run::{PortId, RailId, Run, counts};
use rdmatrix_topology::Link;
use rdmatrix_topology::cabling::Index;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

pub(crate) struct TracedLink {
    /// The cable, or all that it may be.
    pub cables: Vec<TracedCable>,
    pub rail: RailId,
    /// A number for the router at each end, within the rail.
    pub routers: [Option<Router>; 2],
    /// How many switches lie between each of its ends and the nearest host.
    pub levels: [usize; 2],
    /// The traced flows that take it, in order.
    pub flows: Vec<LabelledFlow>,
    /// No trace got across it.
    pub is_silent: bool,
    /// It lies in the first half of their ways.
    pub is_upward: bool,
    /// The leaves that it lies near, as `leaf_of` numbers them: those of its flows' sources if it is upward, and else
    /// those of their destinations.
    pub leaves: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Traced {
    pub links: Vec<TracedLink>,
    /// One pair for each router after which traces fell silent, where a filter would explain that as well as a cable.
    pub perhaps_filtered: Vec<Pair>,
    /// The flows that got past a router which did not answer their latest trace, or not in a way that tells which it is.
    pub unanswered: Vec<LabelledFlow>,
    routes: FxHashMap<LabelledFlow, Vec<usize>>,
    /// How often each flow was traced.
    asked: FxHashMap<LabelledFlow, u32>,
    /// For each port, its first router. Empty without traces.
    leaves: Vec<usize>,
}

fn flow_of(trace: &Trace) -> LabelledFlow {
    (
        (PortId(trace.source), PortId(trace.destination)),
        trace.flow_label,
    )
}

fn is_whole(trace: &Trace) -> bool {
    trace.hops.iter().all(has_answered)
}

fn has_connected(
    run: &Run,
    trials: &Trials<'_>,
    (pair @ (source, destination), label): LabelledFlow,
) -> bool {
    if label == run.route_options(source, destination).flow_label {
        let reaches = |cell| matches!(run.result(Probe::Reach, cell), Some(Ok(_)));
        return run.cells.find(source, destination).is_some_and(reaches);
    }
    let mut flows = trials.answers(pair, Question::Flow);
    flows.any(|trial| trial.parameter == label && trial.failure.is_none())
}

/// A router may be silent because it sends no ICMP, or too little. Or the traces may take other ways than their flows.
/// Either shows where a later router answered, or where the flow itself got through.
fn unanswered(run: &Run, trials: &Trials<'_>, traces: &[&Trace]) -> Vec<LabelledFlow> {
    let broken: Vec<_> = traces.iter().filter(|trace| !is_whole(trace)).collect();
    let mut arrives: FxHashMap<_, _> = broken.iter().map(|trace| (flow_of(trace), false)).collect();
    // The trace of a flow that has had an outage may have fallen into it.
    let mut was_out = FxHashSet::default();
    for count in run
        .counts
        .iter()
        .filter(|count| !count.loaded && !broken.is_empty())
    {
        for row in counts::rows(count) {
            let flow = (row.flow.pair(), row.label);
            if let Some(arrives) = arrives.get_mut(&flow) {
                was_out.extend(row.tally.silences.first().map(|_| flow));
                *arrives = row.tally.lost < row.tally.counted && !was_out.contains(&flow);
            }
        }
    }
    let has_gap = |trace: &Trace| {
        trace
            .hops
            .iter()
            .skip_while(|hop| has_answered(hop))
            .any(has_answered)
    };
    let got_past = |trace: &&&Trace| {
        has_gap(trace) || arrives[&flow_of(trace)] || has_connected(run, trials, flow_of(trace))
    };
    broken
        .into_iter()
        .filter(got_past)
        .map(|trace| flow_of(trace))
        .collect()
}

impl Traced {
    pub(super) fn new(run: &Run, trials: &Trials<'_>) -> Self {
        let mut traced = Self::default();
        if run.traces.is_empty() {
            return traced;
        }
        // A flow's latest trace holds.
        let mut traces = Vec::new();
        for trace in run.traces.iter().rev() {
            let times = traced.asked.entry(flow_of(trace)).or_default();
            *times += 1;
            if *times == 1 && !trace.hops.is_empty() {
                traces.push(trace);
            }
        }
        traces.reverse();
        traced.unanswered = unanswered(run, trials, &traces);
        traced.leaves = (0..run.ports.len()).collect();
        let plan = Index::new(&run.cabling);
        for rail in run.rails() {
            let is_on_rail = |port: u32| run.port(PortId(port)).rail == rail;
            let own = traces
                .iter()
                .filter(|trace| is_on_rail(trace.source) && is_on_rail(trace.destination));
            let own: Vec<_> = own.copied().collect();
            if has_shared_gateway(&own) {
                traced.unanswered.extend(own.into_iter().map(flow_of));
            } else {
                traced.add_rail(run, &plan, rail, &own);
            }
        }
        traced
    }

    /// Whether a router of the rail has been silent although packets passed it. Then silence shows no loss there.
    pub fn has_unanswered(&self, run: &Run, rail: RailId) -> bool {
        self.unanswered
            .iter()
            .any(|((source, _), _)| run.port(*source).rail == rail)
    }

    fn add_rail(&mut self, run: &Run, plan: &Index<'_>, rail: RailId, traces: &[&Trace]) {
        let ports: Vec<_> = run.ports_on(rail).collect();
        let routers = Routers::new(
            run.ports.len(),
            traces,
            &Routers::neighbours(run, &ports),
            plan,
        );
        // A router's least port stands for it, so that the numbers of two rails never meet.
        let mut least = FxHashMap::default();
        for port in &ports {
            self.leaves[port.index()] =
                *least.entry(routers.of_port(*port)).or_insert(port.index());
        }
        let (mut steps, trusts_silence) = (
            Steps::new(run, plan, &ports, routers),
            !self.has_unanswered(run, rail),
        );
        let mut getting_through = FxHashSet::default();
        let mut takers: FxHashMap<Step, Vec<(usize, &Trace)>> = FxHashMap::default();
        for trace in traces
            .iter()
            .filter(|trace| trusts_silence || is_whole(trace))
        {
            if is_whole(trace) {
                self.routes.entry(flow_of(trace)).or_default();
                getting_through.insert(flow_of(trace).0);
            }
            for (at, step) in steps.of_trace(trace) {
                if !takers.contains_key(&step) {
                    steps.add(step);
                }
                takers.entry(step).or_default().push((at, trace));
            }
        }
        for step in &steps.all {
            // A filter would silence all the flows of its pairs. A cable silences only those that take it.
            if takers[step]
                .iter()
                .any(|(_, trace)| getting_through.contains(&flow_of(trace).0))
            {
                self.add_link(rail, &steps, *step, &takers[step]);
            } else {
                self.perhaps_filtered.push(flow_of(takers[step][0].1).0);
            }
        }
    }

    fn add_link(
        &mut self,
        rail: RailId,
        steps: &Steps<'_>,
        step @ (from, next): Step,
        takers: &[(usize, &Trace)],
    ) {
        let (at, hops) = (takers[0].0, takers[0].1.hops.len());
        let (is_upward, levels) = (2 * at < hops, [at - 1, at].map(|at| at.min(hops - 1 - at)));
        let (mut flows, mut leaves) = (Vec::new(), Vec::new());
        for (_, trace) in takers {
            let flow @ ((source, destination), _) = flow_of(trace);
            self.routes.entry(flow).or_default().push(self.links.len());
            leaves.push(self.leaves[if is_upward { source } else { destination }.index()]);
            flows.push(flow);
        }
        flows.sort_unstable();
        leaves.sort_unstable();
        leaves.dedup();
        self.links.push(TracedLink {
            cables: steps.cables(step),
            rail,
            routers: [Some(from), steps.target(next)],
            levels,
            flows,
            is_silent: matches!(next, Next::Silence(_)),
            is_upward,
            leaves,
        });
    }

    pub fn way(&self, pair: Pair, label: u32) -> Option<&[usize]> {
        self.routes.get(&(pair, label)).map(Vec::as_slice)
    }

    pub fn was_asked(&self, pair: Pair, label: u32) -> bool {
        self.asked.contains_key(&(pair, label))
    }

    /// Those of the cabling plan that traces have crossed, each once.
    pub fn crossed_cables(&self) -> Vec<Link> {
        let cables = self
            .links
            .iter()
            .filter(|link| !link.is_silent)
            .flat_map(|link| &link.cables);
        let with_ports = cables.filter(|cable| cable.link.to.port.is_some());
        Vec::from_iter(
            with_ports
                .map(|cable| cable.link.undirected())
                .collect::<BTreeSet<_>>(),
        )
    }

    pub fn times_asked(&self, flow: LabelledFlow) -> u32 {
        self.asked.get(&flow).copied().unwrap_or(0)
    }

    pub fn flows_asked(&self) -> usize {
        self.asked.len()
    }

    /// A number for the port's router. `None` without traces.
    pub fn leaf_of(&self, port: PortId) -> Option<usize> {
        self.leaves.get(port.index()).copied()
    }

    /// Whether the traces show both ports on one router.
    pub fn share_a_leaf(&self, a: PortId, b: PortId) -> bool {
        !self.leaves.is_empty() && self.leaves[a.index()] == self.leaves[b.index()]
    }

    /// A port whose router is not known is taken to be elsewhere. Its failures then stay open, and are traced.
    pub fn may_cross(&self, link: usize, (source, destination): Pair) -> bool {
        let link = &self.links[link];
        let near = if link.is_upward { source } else { destination };
        link.leaves.contains(&self.leaves[near.index()]) && !self.share_a_leaf(source, destination)
    }

    pub(super) fn each_possible(&self, run: &Run, link: usize, mut visit: impl FnMut(Pair)) {
        let own = &self.links[link];
        let ports: Vec<_> = run.ports_on(run.port(own.flows[0].0.0).rail).collect();
        for &near in ports
            .iter()
            .filter(|port| own.leaves.contains(&self.leaves[port.index()]))
        {
            for &far in ports.iter().filter(|far| !self.share_a_leaf(near, **far)) {
                visit(if own.is_upward {
                    (near, far)
                } else {
                    (far, near)
                });
            }
        }
    }
}
