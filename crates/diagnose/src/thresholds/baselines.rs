//! What the cells of each class typically read.
//!
//! With half the ports slow, three cells in four are, so no quantile of the cells would do.
//! The typical reading is what the better ports get from their better peers.

use super::{Class, Thresholds, percentile};
use rayon::prelude::*;
use rdmatrix_proto::{Baseline, Probe};
use rdmatrix_run::matrix::Column;
use rdmatrix_run::{PortId, RailId};
use rustc_hash::FxHashMap;

/// In public matrices of healthy cards, 99 cells in 100 lie within 2% of the median.
const LEAST_MARGIN: f32 = 0.06;
/// In a noisier fleet the margin is this many times the step from a port's median reading to its 80th
/// percentile. For even noise that is its whole width, and for normal noise over three deviations.
const STEPS_IN_MARGIN: f32 = 4.0;
/// Fewer like ports than this may look quiet by chance, so they get at least the median rail's margin.
const PORTS_TO_SHOW_SPREAD: usize = 12;
/// From this many cells on, the ports of a rail are read side by side.
const CELLS_TO_SHARE_OUT: usize = 1 << 18;

/// One port's readings of one class.
struct Row {
    class: Class,
    gbps: Vec<f32>,
    /// What it gets from its better peers, and the share by which its median lies below its 80th percentile.
    better: f32,
    step: f32,
}

/// `rail` is `None` for the cells between rails.
fn rows(
    thresholds: &Thresholds<'_>,
    (probe, column): (Probe, &Column),
    source: PortId,
    rail: Option<RailId>,
) -> Vec<Row> {
    let run = thresholds.run;
    run.recall.heed();
    let mut classes: Vec<(Class, Vec<f32>)> = Vec::new();
    // The kind of the last peer, and the place of its class unless that is left out.
    let mut last = None;
    for (cell, peer) in run.cells.from_port(source) {
        let Some(Ok(gbps)) = column.first(cell) else {
            continue;
        };
        let kind = thresholds.kinds[peer.index()];
        if last.is_none_or(|(known, _)| known != kind) {
            let place =
                (run.rail_of(cell).map(|_| run.rail_to_compare(source)) == rail).then(|| {
                    let class = thresholds.class(probe, (source, peer));
                    let known = classes.iter().position(|(own, _)| *own == class);
                    known.unwrap_or_else(|| {
                        classes.push((class, Vec::new()));
                        classes.len() - 1
                    })
                });
            last = Some((kind, place));
        }
        if let Some((_, Some(place))) = last {
            classes[place].1.push(gbps);
        }
    }
    let row = |(class, mut gbps): (Class, Vec<f32>)| {
        let better = percentile(&mut gbps, 80).unwrap_or_default();
        let median = percentile(&mut gbps, 49).unwrap_or_default();
        let step = if better > 0.0 {
            1.0 - median / better
        } else {
            0.0
        };
        // No link rate gives an imported run a floor, and a port may be slow with all but the few peers on its switch.
        let better = if run.is_imported() {
            gbps.iter().copied().fold(better, f32::max)
        } else {
            better
        };
        Row {
            class,
            gbps,
            better,
            step,
        }
    };
    classes.into_iter().map(row).collect()
}

/// A class before it has its margin, which depends on the others.
struct Typical {
    class: Class,
    ports: usize,
    typical_gbps: f32,
    median_gbps: f32,
    step: f32,
}

fn typical(class: Class, rows: Vec<Row>) -> Typical {
    let mut better: Vec<_> = rows.iter().map(|row| row.better).collect();
    let mut steps: Vec<_> = rows.iter().map(|row| row.step).collect();
    let mut all = Vec::with_capacity(rows.iter().map(|row| row.gbps.len()).sum());
    for row in rows {
        all.extend(row.gbps);
    }
    Typical {
        class,
        ports: steps.len(),
        typical_gbps: percentile(&mut better, 75).unwrap_or_default(),
        median_gbps: percentile(&mut all, 50).unwrap_or_default(),
        step: percentile(&mut steps, 75).unwrap_or_default(),
    }
}

/// One rail at a time, since its readings are copied.
pub(super) fn measure(thresholds: &Thresholds<'_>, probe: Probe) -> Vec<(Class, Baseline)> {
    let run = thresholds.run;
    let Some(column) = run.column(probe) else {
        return Vec::new();
    };
    let between_rails = (!run.has_all_pairs()).then_some(None);
    let mut classes = Vec::new();
    for rail in run.rails().map(Some).chain(between_rails) {
        let is_on_rail = |port: &PortId| rail.is_none_or(|rail| run.rail_to_compare(*port) == rail);
        let ports: Vec<_> = run.port_ids().filter(is_on_rail).collect();
        let of_ports: Vec<_> = ports
            .par_iter()
            .with_min_len(ports.len() * CELLS_TO_SHARE_OUT / run.cells.len().max(1))
            .map(|port| rows(thresholds, (probe, column), *port, rail))
            .collect();
        let mut by_class: FxHashMap<Class, Vec<Row>> = FxHashMap::default();
        for row in of_ports.into_iter().flatten() {
            by_class.entry(row.class).or_default().push(row);
        }
        classes.extend(
            by_class
                .into_iter()
                .map(|(class, rows)| typical(class, rows)),
        );
    }
    let mut steps: Vec<_> = classes.iter().map(|own| own.step).collect();
    let usual_step = percentile(&mut steps, 50).unwrap_or_default();
    let baseline = |own: Typical| {
        let step = if own.ports < PORTS_TO_SHOW_SPREAD {
            own.step.max(usual_step)
        } else {
            own.step
        };
        let baseline = Baseline {
            probe: probe.into(),
            rail: own.class.rail,
            link_gbps: own.class.link_gbps,
            typical_gbps: own.typical_gbps,
            median_gbps: own.median_gbps,
            margin: (STEPS_IN_MARGIN * step).max(LEAST_MARGIN),
        };
        (own.class, baseline)
    };
    classes.into_iter().map(baseline).collect()
}
