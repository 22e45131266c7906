//! Which flows to trace and to count, until every cable between switches is known, and has flows of its own.

use super::fills::{MOST_FLOWS, is_wanted, works};
use super::loss::AfterCounts;
use super::pacing::paced;
use crate::cables::{self, Capacities, Crossed, Leaf, TRACES_PER_UPLINK};
use crate::routes::{Routes, SwitchLink, TracedLink};
use crate::search::LEAST_TRACED_PAIRS;
use crate::trials::{Pair, Trials};
use rdmatrix_plan::flows;
use rdmatrix_proto::limits::LANES;
use rdmatrix_run::counts::{self, Flow};
use rdmatrix_run::fills::LabelledFlow;
use rdmatrix_run::statistics::percentile_of;
use rdmatrix_run::{PortId, RailId, Run};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::time::Duration;

/// A rail begins with this many traces. If none of them shows two routers, the rest would not.
const FIRST_TRACES: usize = 40;
/// Of those, so many ports get so many each.
const NEIGHBOURS: usize = 5;
const FIRST_OF_NEIGHBOUR: usize = 6;
/// For each of its uplinks, a leaf with a cable that has too few flows gets this many more traces at a time, up to the
/// second figure.
const MORE_PER_UPLINK: usize = 3;
const MOST_PER_UPLINK: usize = 24;
/// What a survey takes at most, with the ways back.
pub(super) const TRACES_PER_LINK: usize = 2 * MOST_PER_UPLINK;
/// Until its ports and uplinks are known, a leaf's traces only grow by this factor.
const GROWTH: usize = 6;
/// The peers beyond its leaf that a port's further flows go to.
const PEERS: usize = 16;
/// A rail with this many counts gets no more flows.
const MOST_COUNTS: usize = 6;
/// The counted flows that a link of the forwarding tables should have. One alone could be its ports' fault.
const FLOWS_OF_ROUTED_LINK: usize = 3;

struct Survey<'a> {
    run: &'a Run,
    routes: &'a Routes<'a>,
    leaves: BTreeMap<usize, Leaf>,
    /// For each port.
    works: Vec<bool>,
    /// For each leaf, how many more traces should leave it, and enter it.
    needs: FxHashMap<usize, [usize; 2]>,
}

impl Survey<'_> {
    fn leaf_of(&self, port: PortId) -> usize {
        self.routes.traced.leaf_of(port).unwrap_or(port.index())
    }

    fn working<'l>(&self, leaf: &'l Leaf) -> impl Iterator<Item = PortId> + use<'_, 'l> {
        leaf.ports
            .iter()
            .copied()
            .filter(|port| self.works[port.index()])
    }

    /// It takes several ports at each end to fill a link, and several pairs to blame it.
    fn lacks_flows(&self, link: &TracedLink, to_fill: usize, on_rail: usize) -> bool {
        let near: usize = link
            .leaves
            .iter()
            .map(|leaf| self.working(&self.leaves[leaf]).count())
            .sum();
        let far = on_rail.saturating_sub(near);
        let (sources, destinations) = if link.is_upward {
            (near, far)
        } else {
            (far, near)
        };
        let distinct = |end: fn(Pair) -> PortId| {
            link.flows
                .iter()
                .map(|(pair, _)| end(*pair))
                .collect::<FxHashSet<_>>()
                .len()
        };
        link.flows.chunk_by(|a, b| a.0 == b.0).count() < LEAST_TRACED_PAIRS.min(near * far)
            || distinct(|pair| pair.0) < to_fill.max(2).min(sources)
            || distinct(|pair| pair.1) < to_fill.max(2).min(destinations)
    }

    fn find_needs(&mut self) {
        let (run, routes) = (self.run, self.routes);
        let (capacities, mut lacking) = (Capacities::new(run, routes), FxHashSet::default());
        let on_rail: Vec<_> = run
            .rails()
            .map(|rail| {
                run.ports_on(rail)
                    .filter(|port| self.works[port.index()])
                    .count()
            })
            .collect();
        for (index, link) in routes.traced.links.iter().enumerate() {
            let sampled = capacities
                .classes
                .get(&routes.position(SwitchLink::Traced(index)).class);
            let to_fill = sampled
                .filter(|own| own.is_full && !link.is_silent)
                .map_or(1, |own| {
                    let offer = percentile_of(
                        link.flows.iter().map(|(pair, _)| capacities.offer(*pair)),
                        50,
                    );
                    ((0.95 * own.gbps / offer.unwrap_or(own.gbps)).ceil() as usize).min(MOST_FLOWS)
                });
            if self.lacks_flows(link, to_fill, on_rail[link.rail.index()]) {
                lacking.extend(
                    link.leaves
                        .iter()
                        .map(|leaf| (*leaf, usize::from(!link.is_upward))),
                );
            }
        }
        for (&number, leaf) in &self.leaves {
            let (ports, uplinks) = (self.working(leaf).count(), leaf.uplinks() + 1);
            let need = |way: usize| {
                let (made, mut wanted) = (leaf.traces[way], TRACES_PER_UPLINK * uplinks);
                if lacking.contains(&(number, way)) || leaf.links[way].len() < leaf.uplinks() {
                    wanted =
                        (made + MORE_PER_UPLINK * uplinks).clamp(wanted, MOST_PER_UPLINK * uplinks);
                }
                wanted.saturating_sub(made).min(ports.max(GROWTH * made))
            };
            if ports > 0 {
                self.needs.insert(number, [need(0), need(1)]);
            }
        }
    }

    fn is_candidate(&self, pair @ (source, destination): Pair) -> bool {
        self.works[source.index()]
            && self.works[destination.index()]
            && self.leaf_of(source) != self.leaf_of(destination)
            && self.routes.can_trace(pair)
    }

    /// The flows that could be traced, by lane and then in an order that is mixed, and the same on every rail.
    fn candidates(&self) -> Vec<LabelledFlow> {
        let (run, mut all) = (self.run, Vec::new());
        if run.counts_loss() {
            let rows = run
                .counts
                .iter()
                .filter(|count| !count.loaded)
                .flat_map(counts::rows);
            all.extend(
                rows.filter(|row| row.tally.counted > 0)
                    .map(|row| (row.flow, row.label)),
            );
        } else {
            let planned = flows::of_run(run, flows::Purpose::Survey);
            all.extend(
                planned
                    .into_iter()
                    .map(|flow| (flow, self.routes.own_label(flow.pair()) + flow.lane)),
            );
        }
        all.retain(|(flow, label)| !self.routes.traced.was_asked(flow.pair(), *label));
        all.sort_by_cached_key(|(flow, label)| {
            let hosts =
                [flow.source, flow.destination].map(|port| u64::from(run.port(port).host.0));
            (
                flow.lane,
                fastrand::Rng::with_seed(hosts[0] << 32 | hosts[1]).u32(..),
                *flow,
                *label,
            )
        });
        all.dedup();
        all.into_iter()
            .map(|(flow, label)| (flow.pair(), label))
            .collect()
    }

    /// A run's very first traces mostly leave a few neighbours. They show how many spines share the answering of the rest.
    fn take_first(&self, candidates: &mut Vec<LabelledFlow>) -> Vec<LabelledFlow> {
        let (run, mut left) = (self.run, FxHashMap::default());
        for rail in run.rails().filter(|_| run.traces.is_empty()) {
            let neighbours = run
                .ports_on(rail)
                .filter(|port| self.works[port.index()])
                .take(NEIGHBOURS);
            left.extend(neighbours.map(|port| (port, FIRST_OF_NEIGHBOUR)));
        }
        let is_taken = |(pair, _): &mut LabelledFlow| {
            let own = left
                .get_mut(&pair.0)
                .filter(|left| **left > 0 && self.is_candidate(*pair));
            own.map(|left| *left -= 1).is_some()
        };
        candidates.extract_if(.., is_taken).collect()
    }

    /// Takes the candidates that both their leaves need, and then those that one does.
    fn choose(&mut self, mut candidates: Vec<LabelledFlow>) -> Vec<LabelledFlow> {
        let mut chosen = self.take_first(&mut candidates);
        for least in [2, 1] {
            candidates.retain(|&flow @ (pair @ (source, destination), _)| {
                let ends = [self.leaf_of(source), self.leaf_of(destination)];
                let is_needed = |way: &usize| {
                    self.needs
                        .get(&ends[*way])
                        .is_some_and(|need| need[*way] > 0)
                };
                if (0..2).filter(is_needed).count() < least || !self.is_candidate(pair) {
                    return true;
                }
                for (way, end) in ends.into_iter().enumerate() {
                    self.needs
                        .entry(end)
                        .and_modify(|need| need[way] = need[way].saturating_sub(1));
                }
                chosen.push(flow);
                false
            });
        }
        chosen
    }

    /// Further lanes for the leaves whose flows have all been traced. They are enough for any later need.
    fn more_flows(&self) -> Vec<Flow> {
        let (run, mut more) = (self.run, Vec::new());
        let mut lanes: FxHashMap<Pair, u32> = FxHashMap::default();
        for row in run.counts.iter().flat_map(counts::rows) {
            let next = lanes.entry(row.flow.pair()).or_default();
            *next = (row.flow.lane + 1).max(*next);
        }
        for (number, leaf) in self
            .leaves
            .iter()
            .filter(|(number, _)| self.needs.get(number).is_some_and(|need| *need != [0, 0]))
        {
            let beyond: Vec<_> = run
                .ports_on(leaf.rail)
                .filter(|port| self.works[port.index()] && self.leaf_of(*port) != *number)
                .collect();
            let mut pairs = Vec::new();
            for step in 0..PEERS.min(beyond.len()) {
                let peer = |turn: usize| {
                    beyond[(turn + step * beyond.len().max(PEERS) / PEERS) % beyond.len()]
                };
                pairs.extend(
                    self.working(leaf)
                        .enumerate()
                        .map(|(turn, port)| (port, peer(turn))),
                );
            }
            pairs.retain(|pair| self.is_candidate(*pair));
            for (way, need) in self.needs[number]
                .into_iter()
                .enumerate()
                .filter(|(_, need)| *need > 0)
            {
                let count = if run.counts_loss() {
                    need.max(
                        (MOST_PER_UPLINK * (leaf.uplinks() + 1)).saturating_sub(leaf.traces[way]),
                    )
                } else {
                    need
                };
                for &(near, far) in pairs.iter().cycle().take(count) {
                    let pair @ (source, destination) =
                        if way == 0 { (near, far) } else { (far, near) };
                    let lane = lanes.entry(pair).or_default();
                    while !run.counts_loss()
                        && self
                            .routes
                            .traced
                            .was_asked(pair, self.routes.own_label(pair) + *lane)
                    {
                        *lane += 1;
                    }
                    more.extend((*lane < LANES).then_some(Flow {
                        source,
                        destination,
                        lane: *lane,
                    }));
                    *lane += 1;
                }
            }
        }
        more
    }

    /// A flow can fill a link only if its acknowledgements avoid the silent ones.
    fn ways_back(&self) -> Vec<LabelledFlow> {
        let traced = &self.routes.traced;
        let (silent, sound): (Vec<_>, Vec<_>) =
            (0..traced.links.len()).partition(|link| traced.links[*link].is_silent);
        let mut flows = Vec::new();
        for link in sound
            .into_iter()
            .filter(|_| !silent.is_empty() && is_wanted(self.run))
        {
            let back = traced.links[link]
                .flows
                .iter()
                .map(|((a, b), label)| ((*b, *a), *label));
            flows.extend(back.filter(|(pair, label)| {
                !traced.was_asked(*pair, *label)
                    && silent.iter().any(|link| traced.may_cross(*link, *pair))
            }));
        }
        flows.sort_unstable();
        flows.dedup();
        flows
    }

    /// Flows for the links of the forwarding tables that too few counted flows cross.
    fn for_routed_links(&self) -> Vec<Flow> {
        let (run, routes, mut more) = (self.run, self.routes, Vec::new());
        let crossed = Crossed::new(run, routes);
        for link in routes
            .all_links()
            .into_iter()
            .filter(|link| matches!(link, SwitchLink::Routed(_)))
        {
            let lacking = FLOWS_OF_ROUTED_LINK
                .saturating_sub(crossed.links.get(&link).map_or(0, |own| own.flows));
            if lacking == 0 {
                continue;
            }
            let is_new = |flow @ ((a, b), _): &LabelledFlow| {
                !crossed.flows.contains_key(flow)
                    && self.works[a.index()]
                    && self.works[b.index()]
                    && flows::is_worth_counting(run, flow.0)
            };
            for (pair @ (source, destination), label) in routes
                .flows_over(link)
                .into_iter()
                .filter(is_new)
                .take(lacking)
            {
                more.push(Flow {
                    source,
                    destination,
                    lane: label - routes.own_label(pair),
                });
            }
        }
        more
    }

    /// A rail that has shown no cable gets only its first traces.
    fn traces_left(&self, rail: RailId) -> usize {
        if self
            .routes
            .traced
            .links
            .iter()
            .any(|link| link.rail == rail)
        {
            return usize::MAX;
        }
        let made = self
            .run
            .traces
            .iter()
            .filter(|trace| self.run.port(PortId(trace.source)).rail == rail);
        FIRST_TRACES.saturating_sub(made.count())
    }
}

fn may_count_more(run: &Run, rail: RailId) -> bool {
    let is_on_rail = |port: &u32| run.port(PortId(*port)).rail == rail;
    let counts = run
        .counts
        .iter()
        .filter(|count| !count.loaded && count.sources.first().is_some_and(is_on_rail));
    counts.count() < MOST_COUNTS
}

/// Nothing is left once the cables are known, or the bounds are reached.
pub fn to_find_cables(run: &Run) -> AfterCounts {
    // Reference hosts are in production, and get traffic only from the peers that the plan has given them.
    if !run.settings.reference_hosts.is_empty() {
        return AfterCounts::default();
    }
    let routes = &Routes::new(run, &Trials::new(run));
    let mut survey = Survey {
        run,
        routes,
        leaves: cables::leaves(run, routes),
        works: works(run),
        needs: FxHashMap::default(),
    };
    let (mut traces, mut more) = (Vec::new(), Vec::new());
    if run.settings.flow_label.is_none() && routes.has_routed_ports() {
        survey.find_needs();
        traces = survey.choose(survey.candidates());
        if traces.is_empty() {
            more = survey.more_flows();
        }
        if !run.counts_loss() {
            traces.extend(
                more.drain(..)
                    .map(|flow| (flow.pair(), routes.own_label(flow.pair()) + flow.lane)),
            );
        }
        if traces.is_empty() && more.is_empty() {
            traces = survey.ways_back();
        }
        let left: Vec<_> = run.rails().map(|rail| survey.traces_left(rail)).collect();
        more.retain(|flow| left[run.port(flow.source).rail.index()] > 0);
        let mut taken = vec![0; left.len()];
        traces.retain(|((source, _), _)| {
            let rail = run.port(*source).rail.index();
            taken[rail] += 1;
            taken[rail] <= left[rail]
        });
        // A second trace tells a router that never answers from one that was asked too often.
        let again = routes
            .traced
            .unanswered
            .iter()
            .filter(|flow| routes.traced.times_asked(**flow) == 1);
        traces.extend(again.filter(|((source, _), _)| left[run.port(*source).rail.index()] > 0));
    }
    if run.counts_loss() && routes.routing.is_some() {
        more.extend(survey.for_routed_links());
    }
    let may_count: Vec<_> = run.rails().map(|rail| may_count_more(run, rail)).collect();
    more.retain(|flow| may_count[run.port(flow.source).rail.index()]);
    AfterCounts {
        traces: paced(run, routes, traces),
        flows: more,
    }
}

/// A guess at finding and filling the cables, which takes about as long on a fabric of any size.
pub fn time_for_cables(run: &Run) -> Duration {
    let routes = Routes::new(run, &Trials::new(run));
    let seconds = match (routes.has_routed_ports(), routes.routing.is_some()) {
        _ if !run.settings.reference_hosts.is_empty() => 0,
        (true, _) => 5,
        (false, true) => 3,
        (false, false) => 0,
    };
    Duration::from_secs(seconds)
}
