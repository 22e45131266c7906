//! The links between switches that a flow takes, by the forwarding tables or by traces.

mod routers;
mod steps;
mod traced;

use crate::trials::{Pair, Trials};
use rdmatrix_proto::Probe;
use rdmatrix_run::fills::LabelledFlow;
use rdmatrix_run::routing::{Bundle, Crossings, Routing};
use rdmatrix_run::{RailId, Run};
use rdmatrix_topology::{Link, LinkId};
use std::ops::Range;
use std::sync::OnceLock;
use traced::Traced;

pub use steps::TracedCable;
pub(crate) use traced::TracedLink;

/// One direction of one cable between switches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum SwitchLink {
    Routed(LinkId),
    Traced(usize),
}

/// Which of a pair's flows a check used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    /// The pair's own label, and the next ones for further queue pairs.
    Own,
    Labelled(u32),
    /// rdma_cm or a bond chose it.
    Unknown,
}

/// Whether a check's packets cross a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meeting {
    No,
    Maybe,
    /// Those of some of its queue pairs do.
    Partly,
    Sure,
}

/// Links that should carry alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LinkClass {
    /// `None` in a listing of the fabric, whose cables several rails may share.
    pub rail: Option<RailId>,
    /// That of its lower switch. A leaf's is 0.
    pub level: usize,
    pub listed_gbps: Option<u32>,
}

/// Where a link lies.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub class: LinkClass,
    /// Numbers that tell the switches of a class apart.
    pub lower: Option<usize>,
    pub upper: Option<usize>,
    pub is_upward: bool,
}

pub(crate) struct Routes<'a> {
    run: &'a Run,
    pub routing: Option<Routing<'a>>,
    /// It takes long, and a healthy fabric may not need it.
    crossings: OnceLock<Crossings>,
    pub traced: Traced,
}

impl<'a> Routes<'a> {
    pub fn new(run: &'a Run, trials: &Trials<'_>) -> Self {
        Self {
            run,
            routing: Routing::of(run),
            crossings: OnceLock::new(),
            traced: Traced::new(run, trials),
        }
    }

    pub fn are_known(&self) -> bool {
        self.routing.is_some() || !self.traced.links.is_empty()
    }

    pub fn crossings(&self) -> Option<(&Routing<'a>, &Crossings)> {
        let routing = self.routing.as_ref()?;
        Some((routing, self.crossings.get_or_init(|| routing.crossings())))
    }

    pub fn own_label(&self, (source, destination): Pair) -> u32 {
        self.run.route_options(source, destination).flow_label
    }

    /// The labels that decide a check's ways. It is empty if they are not known.
    pub fn labels(&self, pair: Pair, probe: Probe, flow: Flow) -> Range<u32> {
        let facts = self.run.facts(pair.1);
        let is_roce = facts.is_some_and(|port| port.is_roce());
        let has_one_way = !is_roce && facts.is_some_and(|port| port.lmc.unwrap_or(0) == 0);
        let (first, count) = match flow {
            Flow::Labelled(label) => (label, 1),
            Flow::Own if is_roce => (
                self.own_label(pair),
                self.run.spec(probe, pair.0, pair.1).queue_pairs,
            ),
            Flow::Own => (self.own_label(pair), 1),
            Flow::Unknown => (self.own_label(pair), u32::from(has_one_way)),
        };
        first..first + count
    }

    /// `None` unless the whole way is known.
    pub fn links(&self, pair: Pair, label: u32) -> Option<Vec<SwitchLink>> {
        self.run.recall.heed();
        if let Some(links) = self.traced.way(pair, label) {
            return Some(links.iter().copied().map(SwitchLink::Traced).collect());
        }
        let way = self.routing.as_ref()?.way(pair.0, pair.1, label)?;
        way.gap
            .is_none()
            .then(|| way.links.into_iter().map(SwitchLink::Routed).collect())
    }

    /// Whether a flow may cross the link, as far as its way is known.
    fn may_cross(&self, link: SwitchLink, pair: Pair, label: u32) -> bool {
        let link = match link {
            SwitchLink::Traced(link) => return self.traced.may_cross(link, pair),
            SwitchLink::Routed(link) => link,
        };
        let Some(routing) = &self.routing else {
            return false;
        };
        let Some(way) = routing.way(pair.0, pair.1, label) else {
            return false;
        };
        let is_beyond_gap = way.gap.is_none_or(|(_, at)| {
            routing.wiring.start(link).0 == at
                || Some(routing.wiring.target(link)) == routing.leaf(pair.1)
        });
        way.links.contains(&link) || is_beyond_gap
    }

    /// `labels` are those of the packets from `pair.0` to `pair.1`.
    pub fn meeting(&self, link: SwitchLink, pair: Pair, labels: Range<u32>) -> Meeting {
        let (mut crossing, mut is_unsure) = (0, labels.is_empty());
        for label in labels.clone() {
            match self.links(pair, label) {
                Some(links) => crossing += usize::from(links.contains(&link)),
                None => is_unsure = true,
            }
        }
        match crossing {
            0 if is_unsure && self.may_cross(link, pair, labels.start) => Meeting::Maybe,
            0 => Meeting::No,
            _ if crossing < labels.len() => Meeting::Partly,
            _ => Meeting::Sure,
        }
    }

    fn each_of_bundles(routing: &Routing<'_>, bundles: &[Bundle], visit: &mut impl FnMut(Pair)) {
        for bundle in bundles {
            for source in routing.sources(*bundle) {
                visit((*source, bundle.destination));
            }
        }
    }

    /// Calls `visit` for each ordered pair with a flow that is known to cross the link.
    pub fn each_known(&self, link: SwitchLink, mut visit: impl FnMut(Pair)) {
        match (link, self.crossings()) {
            (SwitchLink::Traced(link), _) => {
                for flows in self.traced.links[link].flows.chunk_by(|a, b| a.0 == b.0) {
                    visit(flows[0].0);
                }
            }
            (SwitchLink::Routed(link), Some((routing, crossings))) => {
                Self::each_of_bundles(routing, crossings.of(link), &mut visit);
            }
            (SwitchLink::Routed(_), None) => {}
        }
    }

    /// The same for each pair with a flow that may cross it.
    pub fn each_possible(&self, link: SwitchLink, mut visit: impl FnMut(Pair)) {
        if let SwitchLink::Traced(link) = link {
            return self.traced.each_possible(self.run, link, visit);
        }
        self.each_known(link, &mut visit);
        if let Some((routing, crossings)) = self.crossings() {
            Self::each_of_bundles(routing, &crossings.unfinished, &mut visit);
        }
    }

    /// The cable in this direction. There are several if the traces leave a choice.
    pub fn cables(&self, link: SwitchLink) -> Vec<Link> {
        match link {
            SwitchLink::Traced(link) => self.traced.links[link]
                .cables
                .iter()
                .map(|cable| cable.link.clone())
                .collect(),
            SwitchLink::Routed(link) => self
                .routing
                .iter()
                .map(|routing| routing.wiring.link(link))
                .collect(),
        }
    }

    /// Each link that the tables or the traces know.
    pub fn all_links(&self) -> Vec<SwitchLink> {
        let mut links: Vec<_> = (0..self.traced.links.len())
            .map(SwitchLink::Traced)
            .collect();
        if let Some(Routing { wiring, .. }) = &self.routing {
            let cables = wiring
                .cables()
                .filter(|link| wiring.switches_of(*link).is_some());
            links.extend(
                cables
                    .flat_map(|link| [link, link.opposite()])
                    .map(SwitchLink::Routed),
            );
        }
        links
    }

    pub fn position(&self, link: SwitchLink) -> Position {
        let (rail, listed_gbps, [from, to], levels) = match link {
            SwitchLink::Traced(link) => {
                let own = &self.traced.links[link];
                (Some(own.rail), None, own.routers, own.levels)
            }
            SwitchLink::Routed(link) => {
                let topology = self.run.topology.as_ref();
                let ends = topology
                    .and_then(|own| own.wiring.switches_of(link))
                    .unwrap_or_default();
                let rate = topology.and_then(|own| own.wiring.rate(link));
                let levels = ends
                    .map(|switch| topology.map_or(0, |own| own.switches[switch].level as usize));
                (
                    None,
                    rate.map(|rate| rate.gbps() as u32),
                    ends.map(Some),
                    levels,
                )
            }
        };
        let is_upward = levels[0] < levels[1];
        let (lower, upper) = if is_upward { (from, to) } else { (to, from) };
        Position {
            class: LinkClass {
                rail,
                level: levels[0].min(levels[1]),
                listed_gbps,
            },
            lower,
            upper,
            is_upward,
        }
    }

    /// Flows that are known to cross a link. The tables know very many, of which it gives some, of many ports.
    pub fn flows_over(&self, link: SwitchLink) -> Vec<LabelledFlow> {
        const TRIES: usize = 32;
        const LABELS: u32 = 8;
        let (id, (routing, crossings)) = match (link, self.crossings()) {
            (SwitchLink::Traced(link), _) => return self.traced.links[link].flows.clone(),
            (SwitchLink::Routed(id), Some(known)) => (id, known),
            (SwitchLink::Routed(_), None) => return Vec::new(),
        };
        let (bundles, mut flows) = (crossings.of(id), Vec::new());
        let (mut random, tries) = (
            fastrand::Rng::with_seed(id.index() as u64),
            if bundles.is_empty() { 0 } else { TRIES },
        );
        for _ in 0..tries {
            let bundle = bundles[random.usize(..bundles.len())];
            let sources = routing.sources(bundle);
            let pair @ (source, destination) =
                (sources[random.usize(..sources.len())], bundle.destination);
            let crosses = |label: &u32| {
                routing
                    .way(source, destination, *label)
                    .is_some_and(|way| way.links.contains(&id))
            };
            let label = (self.own_label(pair)..).take(LABELS as usize).find(crosses);
            if let Some(flow) = label
                .map(|label| (pair, label))
                .filter(|flow| !flows.contains(flow))
            {
                flows.push(flow);
            }
        }
        flows
    }

    /// Whether the flows between some ports of a rail can be traced.
    pub fn has_routed_ports(&self) -> bool {
        self.run.rails().any(|rail| {
            let ports: Vec<_> = self
                .run
                .active_ports()
                .map(|(port, _)| port)
                .filter(|port| self.run.port(*port).rail == rail)
                .collect();
            ports.windows(2).any(|two| self.can_trace((two[0], two[1])))
        })
    }

    /// Whether the agents can trace the flows between two ports. A bond's flows may start on either member, and a
    /// card that ignores the flow label sends them another way than their traces.
    pub fn can_trace(&self, (source, destination): Pair) -> bool {
        let run = self.run;
        let is_able = |port| {
            run.facts(port).is_some_and(|port| {
                port.is_roce() && port.bond.is_none() && !port.ignores_flow_label()
            })
        };
        if !is_able(source) || !is_able(destination) {
            return false;
        }
        let routes = run.route(source, destination, &run.route_options(source, destination));
        routes.is_ok_and(|[route, _]| {
            let gids = run.facts(source).into_iter().flat_map(|port| &port.gids);
            !route.on_link
                && gids
                    .into_iter()
                    .any(|gid| gid.index == route.gid_index && gid.roce_v2)
        })
    }
}
