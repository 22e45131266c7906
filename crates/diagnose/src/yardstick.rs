//! What a reading is compared with.

use rdmatrix_core::policy::Policy;
use rdmatrix_core::specs::{self, Flavour};
use rdmatrix_core::{CellId, PortId, Run, words};
use rdmatrix_proto::{Baseline, PortFacts, Probe};
use rustc_hash::FxHashMap;
use std::fmt;

/// Headers take up to a tenth of a link, and PCIe's own up to a fifth of a slot.
pub const SHARE_OF_CEILING: f64 = 0.7;
const SHARE_OF_TYPICAL: f64 = 0.75;
/// A software provider runs on shared processors, and its healthy readings spread threefold.
const SOFTWARE_SHARE_OF_TYPICAL: f64 = 0.2;
const SHARE_OF_CAP: f64 = 0.8;
const SOFTWARE_SHARE_OF_CAP: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rule {
    None,
    Ceiling(f64),
    Typical(f64),
    Cap(f64),
    MinGbps,
    Policy(&'static str, &'static str),
}

/// The least reading that passes, and the rule that sets it.
#[derive(Clone, Copy, Debug)]
pub struct Floor {
    pub gbps: f64,
    rule: Rule,
}

impl fmt::Display for Floor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (", words::rate(self.gbps))?;
        match self.rule {
            Rule::None => f.write_str("no rule applies"),
            Rule::Ceiling(gbps) => write!(f, "the links and slots carry {}", words::rate(gbps)),
            Rule::Typical(gbps) => write!(f, "like cells read {}", words::rate(gbps)),
            Rule::Cap(gbps) => write!(f, "the traffic was capped at {}", words::rate(gbps)),
            Rule::MinGbps => f.write_str("--min-gbps"),
            Rule::Policy(table, key) => write!(f, "the policy's {table}.{key}"),
        }?;
        f.write_str(")")
    }
}

#[derive(Clone, Copy, Default)]
struct Rates {
    link: Option<f64>,
    ceiling: Option<f64>,
    software: bool,
}

type Class = (Probe, u32, u32);

pub struct Yardstick<'a> {
    run: &'a Run,
    pub(crate) policy: &'a Policy,
    rates: Vec<Rates>,
    baselines: FxHashMap<Class, Baseline>,
    /// Messages are large and many enough to fill a link.
    saturates: bool,
}

pub(crate) fn percentile<T: Copy + PartialOrd>(values: &mut [T], percent: usize) -> Option<T> {
    let at = (values.len() * percent / 100).min(values.len().checked_sub(1)?);
    Some(*values.select_nth_unstable_by(at, |a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal)).1)
}

fn lesser(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.zip(b).map(|(a, b)| a.min(b))
}

impl<'a> Yardstick<'a> {
    pub fn new(run: &'a Run, policy: &'a Policy) -> Self {
        let rates = |port: &PortFacts| Rates {
            link: port.link_gbps(),
            ceiling: port.ceiling_gbps(),
            software: port.software,
        };
        let of_port = |port: PortId| {
            run.opening_facts(port).filter(|facts| facts.is_active()).or(run.facts(port)).map(rates)
        };
        let spec = specs::spec(&run.settings, Probe::WriteBw, Flavour::Plain);
        let saturates = spec.size >= 32 << 10 && u64::from(spec.size) * u64::from(spec.depth) >= 1 << 20;
        let rates = run.port_ids().map(|port| of_port(port).unwrap_or_default()).collect();
        let mut yardstick = Self { run, policy, rates, baselines: FxHashMap::default(), saturates };
        run.probes().filter(|probe| probe.is_bandwidth()).for_each(|probe| yardstick.measure(probe));
        for baseline in run.settings.retest.iter().flat_map(|retest| &retest.baselines) {
            yardstick.baselines.insert((baseline.probe(), baseline.rail, baseline.link_gbps), *baseline);
        }
        yardstick
    }

    fn ends(&self, cell: CellId) -> (Rates, Rates) {
        let (source, destination) = self.run.cells.ports(cell);
        (self.rates[source.index()], self.rates[destination.index()])
    }

    /// Like cells are on one rail, and have slower ends of one rate.
    fn class(&self, probe: Probe, cell: CellId) -> Class {
        let (a, b) = self.ends(cell);
        let rail = self.run.rail_of(cell).map_or(self.run.rail_count() as u32, |rail| rail.0);
        (probe, rail, lesser(a.link, b.link).unwrap_or(0.0) as u32)
    }

    /// With half the ports slow, three cells in four are, so no quantile of the cells would do.
    /// The typical reading is what the better ports get from their better peers.
    fn measure(&mut self, probe: Probe) {
        let mut classes: FxHashMap<Class, (Vec<f32>, Vec<f32>)> = FxHashMap::default();
        for host in self.run.host_ids() {
            let mut rows: FxHashMap<(Class, PortId), Vec<f32>> = FxHashMap::default();
            for cell in self.run.cells.from(host) {
                if let Some(Ok(gbps)) = self.run.result(probe, cell) {
                    rows.entry((self.class(probe, cell), self.run.cells.ports(cell).0))
                        .or_default()
                        .push(gbps);
                }
            }
            for ((class, _), mut row) in rows {
                let (all, best) = classes.entry(class).or_default();
                best.extend(percentile(&mut row, 80));
                all.extend(row);
            }
        }
        for (class @ (_, rail, link_gbps), (mut all, mut best)) in classes {
            let (typical_gbps, median_gbps) =
                percentile(&mut best, 75).zip(percentile(&mut all, 50)).unwrap_or_default();
            self.baselines
                .insert(class, Baseline { probe: probe.into(), rail, link_gbps, typical_gbps, median_gbps });
        }
    }

    pub fn baselines(&self) -> Vec<Baseline> {
        let mut baselines: Vec<_> = self.baselines.values().copied().collect();
        baselines.sort_by_key(|baseline| (baseline.probe, baseline.rail, baseline.link_gbps));
        baselines
    }

    pub fn is_software(&self, cell: CellId) -> bool {
        let (a, b) = self.ends(cell);
        a.software || b.software
    }

    pub fn floor(&self, probe: Probe, cell: CellId) -> Floor {
        self.floor_under(self.policy, probe, cell)
    }

    pub(crate) fn floor_under(&self, policy: &Policy, probe: Probe, cell: CellId) -> Floor {
        let mut floor = Floor { gbps: 0.0, rule: Rule::None };
        let mut raise = |base: Option<f64>, share: Option<f64>, rule: &dyn Fn(f64) -> Rule| {
            if let Some((base, share)) = base.zip(share).filter(|(base, share)| base * share > floor.gbps) {
                floor = Floor { gbps: base * share, rule: rule(base) };
            }
        };
        let ((a, b), software) = (self.ends(cell), self.is_software(cell));
        let baseline = self.baselines.get(&self.class(probe, cell));
        let typical = baseline.map(|baseline| f64::from(baseline.typical_gbps));
        raise(
            typical,
            Some(if software { SOFTWARE_SHARE_OF_TYPICAL } else { SHARE_OF_TYPICAL }),
            &Rule::Typical,
        );
        raise(lesser(a.ceiling, b.ceiling), self.saturates.then_some(SHARE_OF_CEILING), &Rule::Ceiling);
        raise(self.run.settings.min_gbps, Some(1.0), &|_| Rule::MinGbps);
        if let Some((table, rules)) = policy.bandwidth_of(probe) {
            let median = baseline.map(|baseline| f64::from(baseline.median_gbps));
            let opposite =
                || Some(f64::from(self.run.column(probe)?.latest(self.run.cells.reverse(cell)?)?.ok()?));
            raise(rules.min_gbps, Some(1.0), &|_| Rule::Policy(table, "min_gbps"));
            raise(lesser(a.link, b.link), rules.min_share_of_link, &|_| {
                Rule::Policy(table, "min_share_of_link")
            });
            raise(median, rules.min_share_of_median, &|_| Rule::Policy(table, "min_share_of_median"));
            let share = rules.max_asymmetry.map(|gap| 1.0 - gap);
            raise(share.and_then(|_| opposite()), share, &|_| Rule::Policy(table, "max_asymmetry"));
        }
        let cap = self.run.settings.cap_gbps;
        let of_cap = cap * if software { SOFTWARE_SHARE_OF_CAP } else { SHARE_OF_CAP };
        // A cap that like cells reach is the measure. One that they do not reach only bounds the other rules.
        let is_reached = typical.is_some_and(|typical| typical >= cap * SHARE_OF_CAP);
        if cap > 0.0 && (floor.gbps > cap * SHARE_OF_CAP || (is_reached && floor.gbps < of_cap)) {
            floor = Floor {
                gbps: if floor.gbps > of_cap { cap * SHARE_OF_CAP } else { of_cap },
                rule: Rule::Cap(cap),
            };
        }
        floor
    }

    /// The probe whose round trips are reported and judged.
    pub fn latency_probe(&self) -> Probe {
        if self.run.column(Probe::Latency).is_some() { Probe::Latency } else { Probe::Reach }
    }

    /// The latency rule that a cell breaks, in words.
    pub(crate) fn late(&self, cell: CellId) -> Option<String> {
        let (rules, column) = (&self.policy.latency, self.run.column(self.latency_probe())?);
        let over = |value: f32, limit: Option<f64>, what: &str, key: &str| {
            let limit = limit.filter(|limit| f64::from(value) > *limit)?;
            Some(format!(
                "{what} is {} us, over {limit} us (the policy's latency.{key})",
                words::significant(value.into(), 3)
            ))
        };
        over(column.first(cell)?.ok()?, rules.max_us, "the median round trip", "max_us")
            .or_else(|| over(column.tail(cell)?.0, rules.max_p99_us, "the 99th percentile", "max_p99_us"))
    }
}
