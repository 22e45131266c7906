//! What a reading is compared with.

mod baselines;
mod best;
mod bounds;
mod floor;
mod latency;

use best::BestReadings;
pub(crate) use best::SHARE_OF_BEST;
pub(crate) use bounds::BoundsCache;
pub use floor::Floor;
pub(crate) use floor::Rule;
pub(crate) use latency::ExcessLatency;
use rdmatrix_run::statistics::percentile;

use crate::trials::Pair;
use rdmatrix_policy::{Bandwidth, Limit, Policy, PortRules};
use rdmatrix_proto::{Baseline, BestReading, PortFacts, Probe};
use rdmatrix_run::specs::{self, Flavour};
use rdmatrix_run::turns::SHARE_OF_SLOT;
use rdmatrix_run::{CellId, PortId, Run};
use rustc_hash::FxHashMap;

/// Headers take up to a tenth of a link, and PCIe's own up to a fifth of a slot.
pub const SHARE_OF_CEILING: f64 = 0.7;
/// Far beyond the spread of healthy cards, and above the half that a lost lane or bond member leaves.
pub(crate) const SHARE_OF_TYPICAL: f64 = 0.75;
/// A software provider runs on shared processors, and its healthy readings spread threefold.
pub(crate) const SOFTWARE_SHARE_OF_TYPICAL: f64 = 0.2;
/// Pacing makes up for no time that it has lost, so a capped flow reads somewhat below its cap.
pub(crate) const SHARE_OF_CAP: f64 = 0.8;
const SOFTWARE_SHARE_OF_CAP: f64 = 0.5;

#[derive(Clone, Copy, Default)]
struct Rates {
    link: Option<f64>,
    ceiling: Option<f64>,
    software: bool,
}

/// Like cells are on one rail, and have slower ends of one rate.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Class {
    probe: Probe,
    rail: u32,
    link_gbps: u32,
}

pub struct Thresholds<'a> {
    run: &'a Run,
    pub(crate) rules: PortRules<'a>,
    rates: Vec<Rates>,
    /// For each port, a number that it shares with those of the same rail, rates and rules.
    kinds: Vec<u32>,
    baselines: FxHashMap<Class, Baseline>,
    best: BestReadings,
    saturates: bool,
    /// What the closer pairs of an imported matrix of latencies take.
    usual_us: Option<f32>,
}

fn lesser(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.zip(b).map(|(a, b)| a.min(b))
}

fn kinds(thresholds: &Thresholds<'_>) -> Vec<u32> {
    let (run, mut numbers, mut kinds) = (thresholds.run, FxHashMap::default(), Vec::new());
    for (port, rates) in run.port_ids().zip(&thresholds.rates) {
        let gbps = [rates.link, rates.ceiling].map(|gbps| gbps.map(f64::to_bits));
        let kind = (
            thresholds.best.signature(run, port),
            gbps,
            rates.software,
            thresholds.rules.groups_of(port),
        );
        let next = numbers.len() as u32;
        kinds.push(*numbers.entry(kind).or_insert(next));
    }
    kinds
}

/// Whether the run's messages are large and many enough to fill a link.
pub(crate) fn saturates(run: &Run) -> bool {
    let spec = specs::spec(&run.settings, Probe::WriteBw, Flavour::Plain);
    spec.size >= 32 << 10 && u64::from(spec.size) * u64::from(spec.depth) >= 1 << 20
}

impl<'a> Thresholds<'a> {
    pub fn new(run: &'a Run, policy: &'a Policy) -> Self {
        let rates = |id: PortId, port: &PortFacts| Rates {
            link: port.link_gbps(),
            ceiling: run.ceiling_gbps(id, port),
            software: port.software,
        };
        let of_port = |port: PortId| {
            run.opening_facts(port)
                .filter(|facts| facts.is_active())
                .or(run.facts(port))
                .map(|facts| rates(port, facts))
        };
        let rates: Vec<_> = run
            .port_ids()
            .map(|port| of_port(port).unwrap_or_default())
            .collect();
        let rules = PortRules::new(policy, run.port_names());
        let mut thresholds = Self {
            run,
            kinds: Vec::new(),
            rules,
            rates,
            baselines: FxHashMap::default(),
            best: BestReadings::default(),
            saturates: saturates(run),
            usual_us: run.is_imported().then(|| latency::usual_us(run)).flatten(),
        };
        thresholds.best = BestReadings::new(&thresholds);
        thresholds.kinds = kinds(&thresholds);
        for probe in run.probes().filter(|probe| probe.is_bandwidth()) {
            let measured = baselines::measure(&thresholds, probe);
            thresholds.baselines.extend(measured);
        }
        // A retest and a merge keep the measure that the cells were judged by, so that no pass turns into a low reading.
        let of_retest = run.settings.retest.iter().flat_map(|own| &own.baselines);
        for baseline in of_retest.chain(run.merge.iter().flat_map(|own| &own.baselines)) {
            let class = Class {
                probe: baseline.probe(),
                rail: baseline.rail,
                link_gbps: baseline.link_gbps,
            };
            thresholds.baselines.insert(class, *baseline);
        }
        thresholds
    }

    fn ends(&self, (source, destination): Pair) -> (Rates, Rates) {
        (self.rates[source.index()], self.rates[destination.index()])
    }

    fn class(&self, probe: Probe, pair: Pair) -> Class {
        let (a, b) = self.ends(pair);
        let (own, other) = (
            self.run.rail_to_compare(pair.0),
            self.run.rail_to_compare(pair.1),
        );
        let rail = if own == other {
            own.0
        } else {
            self.run.rail_count() as u32
        };
        Class {
            probe,
            rail,
            link_gbps: lesser(a.link, b.link).unwrap_or(0.0) as u32,
        }
    }

    pub fn baselines(&self) -> Vec<Baseline> {
        let mut baselines: Vec<_> = self.baselines.values().copied().collect();
        baselines.sort_by_key(|baseline| (baseline.probe, baseline.rail, baseline.link_gbps));
        baselines
    }

    pub fn best_readings(&self) -> Vec<BestReading> {
        self.best.records()
    }

    /// Unbounded unless a slot is narrower than the link.
    fn most_through_slots(&self, pair: Pair) -> f64 {
        let (a, b) = self.ends(pair);
        let of_slots =
            lesser(a.ceiling, b.ceiling).filter(|ceiling| Some(*ceiling) < lesser(a.link, b.link));
        of_slots.map_or(f64::INFINITY, |gbps| SHARE_OF_SLOT * gbps)
    }

    /// The floor that the pair would have if one of its ports read no better with any peer.
    pub(crate) fn strictest_floor(&self, probe: Probe, pair: Pair) -> f64 {
        let uncapped = self.uncapped_floor(&self.rules, probe, pair, true);
        self.capped(uncapped, probe, pair).gbps
    }

    /// The user's rule that a cell with this reading has not been shown to meet, since its traffic was capped.
    pub(crate) fn rule_hidden_by_cap(&self, probe: Probe, pair: Pair, gbps: f64) -> Option<Rule> {
        let is_held_back = gbps >= SHARE_OF_CAP * self.run.settings.cap_gbps;
        // A rule that compares capped readings with each other is met whatever the ports can do.
        let is_hidden = |(floor, is_relative): &(Floor, bool)| {
            floor.gbps > gbps || (*is_relative && is_held_back)
        };
        let (floor, _) = self
            .users_floors(&self.rules, probe, pair)
            .into_iter()
            .find(is_hidden)?;
        Some(floor.rule)
    }

    pub fn is_software(&self, cell: CellId) -> bool {
        self.has_software_end(self.run.cells.ports(cell))
    }

    pub(crate) fn has_software_end(&self, pair: Pair) -> bool {
        let (a, b) = self.ends(pair);
        a.software || b.software
    }

    /// What like cells read, and the share below that from which a reading stands out. Software providers
    /// spread too widely for any to.
    pub(crate) fn like(&self, probe: Probe, cell: CellId) -> Option<(f64, f64)> {
        let pair = self.run.cells.ports(cell);
        let (a, b) = self.ends(pair);
        let baseline = self.baselines.get(&self.class(probe, pair))?;
        if a.software || b.software || baseline.margin == 0.0 {
            return None;
        }
        let most = self.most_through_slots(pair);
        Some((
            f64::from(baseline.typical_gbps).min(most),
            baseline.margin.into(),
        ))
    }

    pub fn floor(&self, probe: Probe, cell: CellId) -> Floor {
        self.floor_between(probe, self.run.cells.ports(cell))
    }

    /// For a pair that need not be a cell.
    pub(crate) fn floor_between(&self, probe: Probe, pair: Pair) -> Floor {
        self.floor_under(&self.rules, probe, pair)
    }

    pub(crate) fn floor_under(&self, rules: &PortRules<'_>, probe: Probe, pair: Pair) -> Floor {
        let has_weak_end = self.best.has_weak_end(probe, pair);
        self.capped(
            self.uncapped_floor(rules, probe, pair, has_weak_end),
            probe,
            pair,
        )
    }

    /// The floor that holds even where collisions explain a reading. A limit that the user has set is met only by a
    /// reading, and a weak port has to be measured alone.
    pub(crate) fn floor_in_a_crowd(&self, probe: Probe, pair: Pair) -> f64 {
        if self.best.has_weak_end(probe, pair) {
            return f64::INFINITY;
        }
        let floors = self.users_floors(&self.rules, probe, pair).into_iter();
        floors.map(|(floor, _)| floor.gbps).fold(0.0, f64::max)
    }

    fn baseline(&self, probe: Probe, pair: Pair) -> Option<&Baseline> {
        self.baselines.get(&self.class(probe, pair))
    }

    /// Those of --min-gbps and the policy, each with whether it follows from other readings.
    fn users_floors(&self, rules: &PortRules<'_>, probe: Probe, pair: Pair) -> Vec<(Floor, bool)> {
        let of_option = self.run.settings.min_gbps.map(|gbps| Floor {
            gbps,
            rule: Rule::MinGbps,
        });
        let mut floors = Vec::from_iter(of_option.map(|floor| (floor, false)));
        let Some((table, _)) = rules.policy.bandwidth_of(probe) else {
            return floors;
        };
        let mut add = |key,
                       share: fn(&Bandwidth) -> Option<f64>,
                       is_relative,
                       base: &dyn Fn() -> Option<f64>| {
            let limit = rules.least(pair, |tables| share(tables.bandwidth_of(probe)?.1));
            if let Some(Limit { value, group }) = limit
                && let Some(base) = base()
            {
                let rule = Rule::Policy(table, key, group);
                floors.push((
                    Floor {
                        gbps: base * value,
                        rule,
                    },
                    is_relative,
                ));
            }
        };
        let (a, b) = self.ends(pair);
        let median = || Some(f64::from(self.baseline(probe, pair)?.median_gbps));
        let opposite = || {
            let cell = self.run.cells.find(pair.1, pair.0)?;
            Some(f64::from(self.run.column(probe)?.latest(cell)?.ok()?))
        };
        add("min_gbps", |own| own.min_gbps, false, &|| Some(1.0));
        add(
            "min_share_of_link",
            |own| own.min_share_of_link,
            false,
            &|| lesser(a.link, b.link),
        );
        add(
            "min_share_of_median",
            |own| own.min_share_of_median,
            true,
            &median,
        );
        add(
            "max_asymmetry",
            |own| Some(1.0 - own.max_asymmetry?),
            true,
            &opposite,
        );
        floors
    }

    /// The highest of all the rules' floors.
    fn uncapped_floor(
        &self,
        rules: &PortRules<'_>,
        probe: Probe,
        pair: Pair,
        has_weak_end: bool,
    ) -> Floor {
        let (a, b) = self.ends(pair);
        let of_typical = if self.has_software_end(pair) {
            SOFTWARE_SHARE_OF_TYPICAL
        } else {
            SHARE_OF_TYPICAL
        };
        let typical = self
            .baseline(probe, pair)
            .map(|baseline| f64::from(baseline.typical_gbps));
        let ceiling = lesser(a.ceiling, b.ceiling).filter(|_| self.saturates);
        let best = has_weak_end
            .then(|| self.best.due_gbps(self, probe, pair))
            .flatten();
        let built_in = [
            typical.map(|gbps| (of_typical * gbps, Rule::Typical(gbps))),
            ceiling.map(|gbps| (SHARE_OF_CEILING * gbps, Rule::Ceiling(gbps))),
            best.map(|gbps| (SHARE_OF_BEST * gbps, Rule::Best(gbps))),
        ];
        let built_in = built_in
            .into_iter()
            .flatten()
            .map(|(gbps, rule)| Floor { gbps, rule });
        let of_user = self
            .users_floors(rules, probe, pair)
            .into_iter()
            .map(|(floor, _)| floor);
        let mut highest = Floor {
            gbps: f32::MIN_POSITIVE.into(),
            rule: Rule::AnyRate,
        };
        for floor in built_in.chain(of_user) {
            if floor.gbps > highest.gbps {
                highest = floor;
            }
        }
        highest
    }

    fn capped(&self, mut floor: Floor, probe: Probe, pair: Pair) -> Floor {
        let software = self.has_software_end(pair);
        let typical = self
            .baseline(probe, pair)
            .map(|baseline| f64::from(baseline.typical_gbps));
        let cap = self.run.settings.cap_gbps;
        let of_cap = cap
            * if software {
                SOFTWARE_SHARE_OF_CAP
            } else {
                SHARE_OF_CAP
            };
        // A cap that like cells reach is the measure. One that they do not reach only bounds the other rules.
        let is_reached = typical.is_some_and(|typical| typical >= cap * SHARE_OF_CAP);
        if cap > 0.0 && (floor.gbps > cap * SHARE_OF_CAP || (is_reached && floor.gbps < of_cap)) {
            floor = Floor {
                gbps: if floor.gbps > of_cap {
                    cap * SHARE_OF_CAP
                } else {
                    of_cap
                },
                rule: Rule::Cap(cap),
            };
        }
        floor
    }
}
