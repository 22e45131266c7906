//! Measuring every low cell alone would take hours on a large fabric. So a sample is, and if it stays
//! low, the load had no part in the readings, and the others stand as they are.

use super::crowds::Crowds;
use crate::thresholds::Thresholds;
use rdmatrix_proto::Probe;
use rdmatrix_run::matrix::Column;
use rdmatrix_run::{CellId, PortId, Run};
use rustc_hash::FxHashMap;

/// Of low cells of which a third are only crowded, a sample this large shows one 24 times in 25.
pub(crate) const LEAST_SAMPLE: usize = 8;
/// One port's cells share their cause, so fewer do.
const LEAST_OF_PORT: usize = 4;
/// A reading near its floor falls on either side of it, so one cell in this many may recover.
pub(crate) const ONE_IN: usize = 20;
/// So this many settle whether one port's cells stay low, even if one of them recovers.
pub(crate) const ENOUGH_OF_PORT: usize = ONE_IN + 1;

#[derive(Clone, Copy, Default)]
struct Sample {
    stayed_low: usize,
    recovered: usize,
}

impl Sample {
    fn add(&mut self, stayed_low: bool) {
        if stayed_low {
            self.stayed_low += 1;
        } else {
            self.recovered += 1;
        }
    }

    fn bears_out(self, least: usize) -> bool {
        self.stayed_low >= least && self.recovered * ONE_IN <= self.stayed_low
    }
}

/// The cells of one probe that were measured alone.
#[derive(Default)]
pub(super) struct AloneSample {
    /// Those that were low on the busy fabric, and those that were low with less company too.
    busy: Sample,
    thinned: Sample,
    from: FxHashMap<PortId, Sample>,
    to: FxHashMap<PortId, Sample>,
}

impl AloneSample {
    pub fn new(run: &Run, thresholds: &Thresholds<'_>, crowds: &Crowds<'_>, probe: Probe) -> Self {
        let mut all = Self::default();
        let Some(column) = run.column(probe) else {
            return all;
        };
        for (cell, result) in column.taken_alone() {
            let Ok(gbps) = result else { continue };
            // Such a cell says nothing of those that collisions do not explain.
            if matches!(column.first(cell), Some(Ok(first)) if crowds.explain(column, cell, first))
            {
                continue;
            }
            let stayed_low = f64::from(gbps) < thresholds.floor(probe, cell).gbps;
            let (source, destination) = run.cells.ports(cell);
            let sample = if column.was_thinned(cell) {
                &mut all.thinned
            } else {
                &mut all.busy
            };
            sample.add(stayed_low);
            all.from.entry(source).or_default().add(stayed_low);
            all.to.entry(destination).or_default().add(stayed_low);
        }
        all
    }

    /// Whether the low reading of a cell that was not measured alone can be believed.
    pub fn holds_for(&self, run: &Run, column: &Column, cell: CellId) -> bool {
        let (source, destination) = run.cells.ports(cell);
        let sample = if column.was_thinned(cell) {
            self.thinned
        } else {
            self.busy
        };
        let mut of_ends = [self.from.get(&source), self.to.get(&destination)]
            .into_iter()
            .flatten();
        sample.bears_out(LEAST_SAMPLE) || of_ends.any(|sample| sample.bears_out(LEAST_OF_PORT))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_has_to_be_large_enough_and_all_but_unanimous() {
        let bears_out = |stayed_low, recovered| {
            Sample {
                stayed_low,
                recovered,
            }
            .bears_out(LEAST_SAMPLE)
        };
        assert!(bears_out(8, 0) && bears_out(40, 2));
        assert!(!bears_out(7, 0) && !bears_out(19, 1));
    }
}
