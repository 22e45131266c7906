//! Flows share uplinks and slots, so a low reading is taken again with less company before it is believed.

use super::sweep::{Cells, batch};
use crate::Error;
use crate::engine::{Crowd, Engine};
use rdmatrix_core::{CellId, policy::Policy};
use rdmatrix_diagnose::follow_up::{self, MOST_ALONE};
use rdmatrix_diagnose::{Yardstick, assess};
use rdmatrix_proto::{Pass, Probe};

const ROUNDS: usize = 12;

enum Remedy {
    /// These are all the low cells.
    All(Vec<CellId>),
    Sample {
        sample: Vec<CellId>,
        low: Vec<CellId>,
    },
}

impl Engine<'_> {
    fn remedy(&self, policy: &Policy, probe: Probe) -> Option<Remedy> {
        let assessment = assess(self.run(), policy, 0);
        let is_open = |cell: &CellId| {
            let was_alone = self
                .run()
                .column(probe)
                .and_then(|column| column.retake(*cell))
                .is_some_and(|(pass, _)| pass == Pass::Alone);
            !was_alone && self.can_run_cell(*cell, probe)
        };
        let low: Vec<_> = follow_up::low_cells(&assessment, probe).into_iter().filter(is_open).collect();
        match low.len() {
            0 => None,
            1..=MOST_ALONE => Some(Remedy::All(low)),
            _ => Some(Remedy::Sample { sample: follow_up::sample_of_low(&assessment, probe, &low), low }),
        }
    }

    async fn retake(&mut self, probe: Probe, cells: &[CellId], flows: usize) -> Result<(), Error> {
        let (pass, crowd) =
            if flows <= 1 { (Pass::Alone, Crowd::Alone) } else { (Pass::Thinned, Crowd::AtMost(flows)) };
        self.total += cells.len();
        let batches = batch(self.run(), cells.iter().copied(), false);
        self.measure_cells(Cells { probe, pass }, &batches, crowd, true).await
    }

    /// Whether the last retake of most of these cells was fine, so that contention was the cause.
    fn most_recovered(&self, policy: &Policy, probe: Probe, cells: &[CellId]) -> bool {
        let (yardstick, column) = (Yardstick::new(self.run(), policy), self.run().column(probe));
        let is_fine = |cell: &&CellId| {
            let reading = column.and_then(|column| column.latest(**cell)?.ok());
            reading.is_some_and(|gbps| f64::from(gbps) >= yardstick.floor(probe, **cell).gbps)
        };
        2 * cells.iter().filter(is_fine).count() > cells.len()
    }

    pub(super) async fn confirm(&mut self, policy: &Policy) -> Result<(), Error> {
        let began = self.begin("confirm", 0);
        for probe in self.run().probes().filter(|probe| probe.is_bandwidth()).collect::<Vec<_>>() {
            // Sending on one rail at a time is already a thinning, of slots and of shared uplinks.
            let mut flows = self.run().hosts.len() / if self.run().rail_count() > 1 { 1 } else { 3 };
            for _ in 0..ROUNDS {
                match self.remedy(policy, probe) {
                    None => break,
                    Some(Remedy::All(low)) => self.retake(probe, &low, 1).await?,
                    Some(Remedy::Sample { sample, mut low }) => {
                        self.retake(probe, &sample, 1).await?;
                        if self.most_recovered(policy, probe, &sample) {
                            low.retain(|cell| sample.binary_search(cell).is_err());
                            self.retake(probe, &low, flows).await?;
                            flows /= 3;
                        }
                    }
                }
            }
        }
        if self.total == 0 { Ok(()) } else { self.end(began) }
    }
}
