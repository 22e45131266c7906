//! What each link carries when it is filled, and whether that is too little.
//!
//! The flows that cross a link at one moment prove that it carries their sum, whatever else they met. A low sum accuses
//! the link only if their ports, and the other links on their ways, have been seen to carry more.

mod astray;
mod judge;

use crate::routes::{LinkClass, Routes, SwitchLink};
use crate::thresholds::SOFTWARE_SHARE_OF_TYPICAL;
use crate::trials::Pair;
use rdmatrix_proto::{FillPass, Probe};
use rdmatrix_run::fills::{self, LabelledFlow};
use rdmatrix_run::statistics::percentile_of;
use rdmatrix_run::{RailId, Run};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// A link with one of its four lanes lost carries 75%. Healthy ones differ by a few percent.
pub(crate) const SHARE_OF_SIMILAR: f32 = 0.8;
/// A slow link lowers the first sums of those beside it, which in a small fabric are half of all.
const PERCENTILE_OF_SIMILAR: usize = 75;
/// A link that carried less than this share of what it was offered was full.
const SHARE_WHEN_FULL: f32 = 0.9;

struct Reading {
    flow: LabelledFlow,
    gbps: f32,
    way: Vec<SwitchLink>,
}

struct Round {
    pass: FillPass,
    readings: Vec<Reading>,
    /// The readings that cross each link.
    crossing: FxHashMap<SwitchLink, Vec<usize>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Judgement {
    /// No flow over it got through, or its sums are low and too few.
    #[default]
    Open,
    Sound,
    /// Its sums are low, and so is what its flows could have brought.
    Unfilled,
    Slow,
}

#[derive(Default)]
pub(crate) struct Capacity {
    /// Its highest sum.
    pub gbps: f32,
    /// What similar links carry.
    pub similar_gbps: f32,
    /// It is low if it has carried no more than this.
    low_gbps: f32,
    pub judgement: Judgement,
    /// The sums that were low though more was offered.
    pub low_sums: Vec<f32>,
    /// For one that is low: the links that no flow tells apart from it.
    pub twins: Vec<SwitchLink>,
    /// It is one of several low links of a switch, of which none can be shown to be slow by itself.
    pub is_slow_with_others: bool,
    /// Every flow that was sent over it, with its pass.
    pub flows: Vec<(LabelledFlow, FillPass)>,
    /// Each round in which some flow over it got through, with their sum.
    sums: Vec<(usize, f32)>,
}

impl Capacity {
    fn is_low(&self) -> bool {
        self.gbps <= self.low_gbps
    }
}

/// What the sample has shown of a class.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sampled {
    pub gbps: f32,
    /// The links could carry no more. Otherwise the ports could send no more.
    pub is_full: bool,
}

pub(crate) struct Capacities {
    pub links: FxHashMap<SwitchLink, Capacity>,
    pub classes: BTreeMap<LinkClass, Sampled>,
    /// The rails on which flows do not take the ways of their traces. No link is judged there.
    pub astray: BTreeSet<RailId>,
    /// For each port, the most that it has sent and received. Empty if no link is known.
    ports: Vec<[f32; 2]>,
    /// A sum above this may be low for want of processors, and accuses no link.
    most_accusing_gbps: f32,
    rounds: Vec<Round>,
}

/// What a rail's slowest kind of cell read in the run that this one retests.
fn earlier_gbps(run: &Run, rail: RailId) -> f32 {
    let baselines = run.settings.retest.iter().flat_map(|own| &own.baselines);
    let of_rail = baselines.filter(|own| own.probe() == Probe::WriteBw && own.rail == rail.0);
    of_rail
        .map(|own| own.typical_gbps)
        .reduce(f32::min)
        .unwrap_or_default()
}

/// A port without a reading is taken to be like the others on its rail. In a retest, those may only have filled cables
/// together, and read far below their rate.
fn best_of_ports(run: &Run) -> Vec<[f32; 2]> {
    let mut best = vec![[0f32; 2]; run.ports.len()];
    let note = |best: &mut [[f32; 2]], (source, destination): Pair, gbps: f32| {
        for (way, port) in [source, destination].into_iter().enumerate() {
            best[port.index()][way] = best[port.index()][way].max(gbps);
        }
    };
    if let Some(column) = run.column(Probe::WriteBw) {
        for cell in run.cells.ids() {
            if let Some(Ok(gbps)) = column.latest(cell) {
                note(&mut best, run.cells.ports(cell), gbps);
            }
        }
    }
    let of_cells = best.clone();
    for ((pair, _), gbps) in run.fills.iter().flat_map(fills::rows) {
        note(&mut best, pair, gbps);
    }
    for rail in run.rails() {
        let read = run
            .ports_on(rail)
            .flat_map(|port| best[port.index()])
            .filter(|gbps| *gbps > 0.0);
        let usual = percentile_of(read, PERCENTILE_OF_SIMILAR)
            .unwrap_or(f32::MIN_POSITIVE)
            .max(earlier_gbps(run, rail));
        for (port, way) in run
            .ports_on(rail)
            .flat_map(|port| [(port.index(), 0), (port.index(), 1)])
        {
            if of_cells[port][way] == 0.0 {
                best[port][way] = best[port][way].max(usual);
            }
        }
    }
    best
}

/// What software ports send together is bound by their processors, and differs from round to round as their cells do.
fn most_accusing_gbps(run: &Run, ports: &[[f32; 2]]) -> f32 {
    let in_software = run
        .port_ids()
        .zip(ports)
        .filter(|(port, _)| run.facts(*port).is_some_and(|facts| facts.software));
    let usual = percentile_of(
        in_software.map(|(_, [sent, _])| *sent),
        PERCENTILE_OF_SIMILAR,
    );
    usual.map_or(f32::INFINITY, |gbps| {
        SOFTWARE_SHARE_OF_TYPICAL as f32 * gbps
    })
}

impl Capacities {
    /// It reads the whole matrix, which only the planning of fills needs before there are any.
    pub fn for_planning(run: &Run, routes: &Routes<'_>) -> Self {
        let mut all = Self::new(run, routes);
        if all.ports.is_empty() {
            all.ports = best_of_ports(run);
        }
        all
    }

    pub fn new(run: &Run, routes: &Routes<'_>) -> Self {
        let mut all = Self {
            links: FxHashMap::default(),
            classes: BTreeMap::new(),
            astray: BTreeSet::new(),
            ports: if run.fills.is_empty() {
                Vec::new()
            } else {
                best_of_ports(run)
            },
            most_accusing_gbps: f32::INFINITY,
            rounds: Vec::new(),
        };
        all.most_accusing_gbps = most_accusing_gbps(run, &all.ports);
        for fill in &run.fills {
            all.add_round(routes, fill.pass(), fills::rows(fill));
        }
        // Software ports that share processors slow each other wherever their flows go.
        if !run.shares_a_kernel() {
            all.astray = all.rails_astray(run);
        }
        all.judge(routes);
        if !run.shares_a_kernel() && all.doubt_traces(routes) {
            all.judge(routes);
        }
        all
    }

    /// What a flow between two ports would carry if no link held it back.
    pub fn offer(&self, (source, destination): Pair) -> f32 {
        self.ports[source.index()][0].min(self.ports[destination.index()][1])
    }

    fn add_round(
        &mut self,
        routes: &Routes<'_>,
        pass: FillPass,
        rows: impl Iterator<Item = (LabelledFlow, f32)>,
    ) {
        let mut round = Round {
            pass,
            readings: Vec::new(),
            crossing: FxHashMap::default(),
        };
        for (flow @ (pair, label), gbps) in rows {
            let way = routes.links(pair, label).unwrap_or_default();
            for link in &way {
                self.links
                    .entry(*link)
                    .or_default()
                    .flows
                    .push((flow, pass));
                if gbps > 0.0 {
                    round
                        .crossing
                        .entry(*link)
                        .or_default()
                        .push(round.readings.len());
                }
            }
            round.readings.push(Reading { flow, gbps, way });
        }
        for (link, crossing) in &round.crossing {
            let readings = || crossing.iter().map(|index| &round.readings[*index]);
            let sum: f32 = readings().map(|own| own.gbps).sum();
            if pass == FillPass::Sample {
                let (class, offered) = (
                    routes.position(*link).class,
                    readings().map(|own| self.offer(own.flow.0)).sum::<f32>(),
                );
                let is_full = sum < SHARE_WHEN_FULL * offered
                    || class
                        .listed_gbps
                        .is_some_and(|listed| sum >= SHARE_WHEN_FULL * listed as f32);
                let sampled = self.classes.entry(class).or_default();
                if sum > sampled.gbps {
                    *sampled = Sampled { gbps: sum, is_full };
                }
            }
            let own = self.links.entry(*link).or_default();
            own.gbps = own.gbps.max(sum);
            own.sums.push((self.rounds.len(), sum));
        }
        self.rounds.push(round);
    }

    /// What a flow could have read, by its ports and by the links on its way that `counts`.
    fn allowed(
        &self,
        round: &Round,
        reading: &Reading,
        counts: impl Fn(&SwitchLink) -> bool,
    ) -> f32 {
        let share = |link: &SwitchLink| self.links[link].gbps / round.crossing[link].len() as f32;
        reading
            .way
            .iter()
            .filter(|link| counts(link))
            .map(share)
            .fold(self.offer(reading.flow.0), f32::min)
    }

    pub fn judgement(&self, link: SwitchLink) -> Judgement {
        self.links
            .get(&link)
            .map_or(Judgement::Open, |own| own.judgement)
    }
}
