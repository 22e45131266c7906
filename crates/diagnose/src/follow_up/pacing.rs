//! Spreads traces over time. A switch answers them from its slow processor, which it guards with a rate limit.

use crate::routes::Routes;
use crate::trials::Trials;
use rdmatrix_run::fills::LabelledFlow;
use rdmatrix_run::{PortId, RailId, Run};
use rustc_hash::{FxHashMap, FxHashSet};
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(500);
/// What one switch is asked in that time. Switches commonly allow 100 answers a second, or more.
const PER_SWITCH: usize = 45;
/// Linux answers one host six times at once, and then once a second.
const PER_PORT: usize = 6;
const SLOW_INTERVAL: Duration = Duration::from_millis(1050);
/// If more than one flow in this many has had no answer, each port goes on at Linux's pace.
const UNANSWERED_ONE_IN: usize = 20;

/// Flows that are traced together.
#[derive(Clone, Default)]
pub struct Slice {
    pub flows: Vec<LabelledFlow>,
    /// Until the next may begin.
    pub pause: Duration,
}

/// Flows to trace.
#[derive(Default)]
pub struct Tracing {
    pub slices: Vec<Slice>,
}

impl Tracing {
    pub fn is_empty(&self) -> bool {
        self.slices.is_empty()
    }
}

/// What the traces of a slice share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Answerer {
    /// The switches that answer this source. Its first router is asked only once.
    OfPort(PortId),
    Leaf(usize),
    Spines(RailId),
}

/// For each rail, how many spines are known above the leaf that has most.
fn spines(run: &Run, routes: &Routes<'_>) -> Vec<usize> {
    let mut above: FxHashMap<_, FxHashSet<_>> = FxHashMap::default();
    for link in routes
        .traced
        .links
        .iter()
        .filter(|link| link.levels == [0, 1])
    {
        above
            .entry((link.rail, link.routers[0]))
            .or_default()
            .extend(link.routers[1]);
    }
    let mut most = vec![1; run.rail_count()];
    for ((rail, _), spines) in above {
        most[rail.index()] = most[rail.index()].max(spines.len());
    }
    most
}

pub fn at_the_switches_pace(run: &Run, flows: Vec<LabelledFlow>) -> Tracing {
    paced(run, &Routes::new(run, &Trials::new(run)), flows)
}

pub(super) fn paced(run: &Run, routes: &Routes<'_>, flows: Vec<LabelledFlow>) -> Tracing {
    let (traced, spines) = (&routes.traced, spines(run, routes));
    let unanswered = traced.unanswered.len() + run.traces.len() - traced.flows_asked();
    let is_slow = unanswered * UNANSWERED_ONE_IN > run.traces.len();
    let (mut slices, interval) = (
        Vec::<Slice>::new(),
        if is_slow { SLOW_INTERVAL } else { INTERVAL },
    );
    // How many traces each has in each slice.
    let mut loads: FxHashMap<Answerer, Vec<usize>> = FxHashMap::default();
    for flow @ ((source, destination), _) in flows {
        let rail = run.port(source).rail;
        let limits = [
            (Answerer::OfPort(source), if is_slow { 1 } else { PER_PORT }),
            (
                Answerer::Leaf(traced.leaf_of(destination).unwrap_or(destination.index())),
                PER_SWITCH,
            ),
            (Answerer::Spines(rail), PER_SWITCH * spines[rail.index()]),
        ];
        let has_room = |slice: &usize| {
            limits.iter().all(|(answerer, most)| {
                loads
                    .get(answerer)
                    .and_then(|own| own.get(*slice))
                    .is_none_or(|load| load < most)
            })
        };
        let slice = (0..slices.len()).find(has_room).unwrap_or(slices.len());
        slices.resize(slices.len().max(slice + 1), Slice::default());
        slices[slice].flows.push(flow);
        for (answerer, most) in limits {
            let own = loads.entry(answerer).or_default();
            own.resize(own.len().max(slice + 1), 0);
            own[slice] += 1;
            slices[slice].pause = slices[slice]
                .pause
                .max(interval * own[slice] as u32 / most as u32);
        }
    }
    // The traces between two hosts on all their rails then share a job.
    for slice in &mut slices {
        slice.flows.sort_by_key(|((source, destination), label)| {
            let lane = label.wrapping_sub(routes.own_label((*source, *destination)));
            (run.port(*source).host, run.port(*destination).host, lane)
        });
    }
    Tracing { slices }
}
