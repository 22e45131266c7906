//! Cells that pass in both runs, and read less in the second.

use super::{Diff, matching::MatchedRuns};
use rdmatrix_diagnose::Status;
use rdmatrix_proto::{Pass, Probe};
use rdmatrix_run::statistics::percentile;
use rdmatrix_run::{CellId, Run};
use rdmatrix_text::words;

/// The least fall that is reported, however steady the readings are.
const LEAST_FALL: f64 = 0.1;
/// A software provider's healthy readings spread threefold.
const LEAST_SOFTWARE_FALL: f64 = 0.8;

pub fn least_fall(is_software: bool) -> f64 {
    if is_software {
        LEAST_SOFTWARE_FALL
    } else {
        LEAST_FALL
    }
}

/// Four standard deviations of the logarithms of the ratios between the runs' readings.
///
/// Their deviation from the median takes no common fall for noise, but does so where half the cells fall. The rises
/// alone are blind to any fall, but grow with a repair. So the lesser of the two holds.
fn noise(ratios: &mut [f64]) -> f64 {
    let median = |values: &mut [f64]| percentile(values, 50).unwrap_or_default();
    let mut rises: Vec<_> = ratios
        .iter()
        .copied()
        .filter(|ratio| *ratio > 0.0)
        .collect();
    let centre = median(ratios);
    for ratio in ratios.iter_mut() {
        *ratio = (*ratio - centre).abs();
    }
    4.0 * 1.483 * median(ratios).min(median(&mut rises))
}

#[derive(Clone, Copy)]
struct Readings {
    first: f64,
    /// Taken again with less company.
    retaken: Option<f64>,
    /// All pairs were sending during the first.
    was_loaded: bool,
    was_alone: bool,
}

impl Readings {
    fn of(run: &Run, has_all_pairs: bool, probe: Probe, cell: CellId) -> Option<Self> {
        let column = run.column(probe)?;
        let settings = &run.settings;
        Some(Self {
            first: column.first(cell)?.ok()?.into(),
            retaken: (column.retake(cell))
                .and_then(|(_, result)| result.ok())
                .map(f64::from),
            was_alone: column
                .retake(cell)
                .is_some_and(|(pass, _)| pass == Pass::Alone),
            was_loaded: has_all_pairs
                && !run.is_from_partial_retest(cell)
                && !settings.half_duplex
                && settings.max_flows == 0,
        })
    }
}

/// The two readings that show what the path can carry. Load only lowers a reading, so the later one must have had
/// no more of it than the earlier.
fn of_path(was: Readings, is: Readings) -> Option<[f64; 2]> {
    match is.retaken {
        Some(retaken) => Some([was.retaken.unwrap_or(was.first), retaken]),
        None => (was.was_loaded || !is.was_loaded).then_some([was.first, is.first]),
    }
}

fn under_load(was: Readings, is: Readings) -> Option<[f64; 2]> {
    (was.was_loaded && is.was_loaded).then_some([was.first, is.first])
}

/// Whether low readings recovered with less company.
fn do_flows_collide(run: &Run, probe: Probe) -> bool {
    let was_thinned = run
        .column(probe)
        .is_some_and(|column| column.retaken().any(|cell| column.was_thinned(cell)));
    was_thinned || !run.crowdings.is_empty()
}

fn compare_probe(matching: &MatchedRuns<'_>, probe: Probe, diff: &mut Diff) {
    let (before, after) = (matching.before, matching.after);
    let has_all_pairs = [before, after].map(|own| own.run.has_all_pairs());
    let flows_collide = do_flows_collide(before.run, probe) || do_flows_collide(after.run, probe);
    let both = |cell: CellId| {
        let same_cell = matching.of(cell)?;
        if before.grades.of(cell) != Status::Pass || after.grades.of(same_cell) != Status::Pass {
            return None;
        }
        let was = Readings::of(before.run, has_all_pairs[0], probe, cell)?;
        let is = Readings::of(after.run, has_all_pairs[1], probe, same_cell)?;
        // Only runs of all pairs give a flow the same company twice.
        let may_have_met_others =
            flows_collide && !is.was_alone && !(was.was_loaded && is.was_loaded);
        (!may_have_met_others).then_some((cell, was, is))
    };
    let all = || before.run.cells.ids().filter_map(both);
    let ratio = |[was, is]: [f64; 2]| Some((is / was).ln()).filter(|ratio| ratio.is_finite());
    let noise_of = |pick: fn(Readings, Readings) -> Option<[f64; 2]>| {
        let ratios = all().filter_map(|(_, was, is)| ratio(pick(was, is)?));
        noise(&mut ratios.collect::<Vec<_>>())
    };
    let (path_noise, load_noise) = (noise_of(of_path), noise_of(under_load));
    for (cell, was, is) in all() {
        let least = -(1.0 - least_fall(before.thresholds.is_software(cell))).ln();
        let has_fallen = |readings: &[f64; 2], noise: f64| {
            ratio(*readings).is_some_and(|ratio| -ratio > noise.max(least))
        };
        let told = |readings: [f64; 2], how: &str| {
            matching.change(
                cell,
                readings.map(|gbps| format!("pass at {}{how}", words::rate(gbps))),
            )
        };
        if let Some(readings) = of_path(was, is).filter(|own| has_fallen(own, path_noise)) {
            diff.slower.push(told(readings, ""));
        } else if let Some(readings) = under_load(was, is).filter(|own| has_fallen(own, load_noise))
        {
            diff.slower_under_load.push(told(readings, " under load"));
        }
    }
}

pub fn compare(matching: &MatchedRuns<'_>, diff: &mut Diff) {
    for probe in matching
        .before
        .run
        .probes()
        .filter(|probe| probe.is_bandwidth())
    {
        compare_probe(matching, probe, diff);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fall_of_half_the_cells_is_no_noise() {
        let steady = [0.01, -0.01, 0.02, -0.02];
        assert!(noise(&mut [steady, [-0.7, -1.1, -1.4, -0.4]].concat()) < 0.2);
        assert!(noise(&mut steady.map(|ratio| 10.0 * ratio)) > 0.8);
    }

    #[test]
    fn a_busy_fabric_is_not_compared_with_an_idle_one() {
        let idle = Readings {
            first: 390.0,
            retaken: None,
            was_loaded: false,
            was_alone: false,
        };
        let busy = Readings {
            first: 100.0,
            was_loaded: true,
            ..idle
        };
        let retaken = Readings {
            retaken: Some(388.0),
            ..busy
        };
        assert_eq!((of_path(idle, busy), under_load(idle, busy)), (None, None));
        assert_eq!(of_path(idle, retaken), Some([390.0, 388.0]));
        assert_eq!(of_path(retaken, busy), Some([100.0, 100.0]));
    }
}
