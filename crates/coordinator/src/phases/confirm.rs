//! Flows share uplinks and slots, so a low reading is taken again with less company before it is believed.

use super::sweep::{Cells, batch};
use crate::Error;
use crate::engine::{Concurrency, Engine};
use rdmatrix_diagnose::follow_up::{self, Retakes};
use rdmatrix_policy::Policy;
use rdmatrix_proto::record::Entry;
use rdmatrix_proto::{Pass, Probe};
use rdmatrix_run::CellId;
use std::sync::Arc;

/// Enough to thin the flows of the largest run down to one, with a sample before each step.
const ROUNDS: usize = 24;
/// Each time that the low cells are measured again together, there are this many times fewer flows.
const THINNING: usize = 3;

/// How far the measuring again has to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// Until a sample shows that the load had a part. Filling the cables may spare the rest.
    Sample,
    Whole,
}

impl Engine<'_> {
    pub(super) async fn retake(
        &mut self,
        probe: Probe,
        cells: &[CellId],
        flows: usize,
    ) -> Result<(), Error> {
        let (pass, concurrency) = if flows <= 1 {
            (Pass::Alone, Concurrency::Alone)
        } else {
            (Pass::Thinned, Concurrency::AtMost(flows))
        };
        self.total += cells.len();
        if !cells.is_empty() {
            tracing::info!(
                "{}: {} cells again, {} at a time",
                self.phase,
                cells.len(),
                flows.max(1)
            );
        }
        let batches = batch(self.run(), cells.iter().copied(), false);
        self.measure_cells(Cells { probe, pass }, &batches, concurrency, true)
            .await
    }

    async fn retake_in_waves(&mut self, probe: Probe, waves: &[Vec<CellId>]) -> Result<(), Error> {
        let count: usize = waves.iter().map(Vec::len).sum();
        self.total += count;
        tracing::info!(
            "{}: {count} cells again, in {} waves",
            self.phase,
            waves.len()
        );
        for cells in waves {
            let batches = batch(self.run(), cells.iter().copied(), true);
            let work = Cells {
                probe,
                pass: Pass::Thinned,
            };
            self.measure_cells(work, &batches, Concurrency::AtMost(usize::MAX), true)
                .await?;
        }
        Ok(())
    }

    async fn retake_sample(
        &mut self,
        policy: &Arc<Policy>,
        probe: Probe,
        sample: Vec<CellId>,
    ) -> Result<(), Error> {
        let [first, others] = follow_up::in_portions(&sample);
        self.retake(probe, &first, 1).await?;
        let has_recovered =
            move |run: &_, policy: &_| follow_up::has_recovered(run, policy, probe, &sample);
        if !others.is_empty() && !self.consult(policy, has_recovered).await? {
            self.retake(probe, &others, 1).await?;
        }
        Ok(())
    }

    /// Says whether any rail was crowded.
    async fn note_crowdings(&mut self, policy: &Arc<Policy>, probe: Probe) -> Result<bool, Error> {
        if self.run().fills.is_empty() {
            return Ok(false);
        }
        let now = self.recorder.now();
        let crowds = self
            .assessed(policy, move |assessment| {
                follow_up::crowds(assessment, probe, now)
            })
            .await?;
        if crowds.is_empty() {
            return Ok(false);
        }
        // A wave has one cell of each rail. The rails' samples have the same hosts in the same order, and a host
        // sends one flow at a time, so each rail begins at another wave.
        let longest = crowds.iter().map(|crowd| crowd.sample.len()).max();
        let mut waves = vec![Vec::new(); longest.unwrap_or(0)];
        let count = waves.len();
        for (first, crowd) in crowds.iter().enumerate() {
            for (place, cell) in crowd.sample.iter().enumerate() {
                waves[(first + place) % count].push(*cell);
            }
        }
        self.retake_in_waves(probe, &waves).await?;
        let crowdings = self
            .consult(policy, |run, policy| {
                follow_up::crowdings(run, policy, crowds)
            })
            .await?;
        let are_any = !crowdings.is_empty();
        for crowding in crowdings {
            self.recorder.record(Entry::Crowding(crowding))?;
        }
        Ok(are_any)
    }

    /// Says whether it got to the end.
    pub(super) async fn confirm_probe(
        &mut self,
        policy: &Arc<Policy>,
        probe: Probe,
        depth: Depth,
        mut has_sampled: bool,
    ) -> Result<bool, Error> {
        // Sending on one rail at a time is already a thinning, of slots and of shared uplinks.
        let mut flows = self.run().hosts.len()
            / if self.run().rail_count() > 1 {
                1
            } else {
                THINNING
            };
        let mut has_fitted = false;
        for _ in 0..ROUNDS {
            let present = self.present(probe);
            match self
                .consult(policy, move |run, policy| {
                    follow_up::next_retakes(run, policy, probe, &present)
                })
                .await?
            {
                Retakes::None => break,
                Retakes::Alone(cells) => self.retake(probe, &cells, 1).await?,
                Retakes::Many { sample, .. } if !has_sampled => {
                    self.retake_sample(policy, probe, sample).await?;
                    has_sampled = true;
                }
                Retakes::Many { .. } if depth == Depth::Sample => return Ok(false),
                // The sample did not bear the readings out, so the load had a part in them.
                Retakes::Many { low, .. } if !has_fitted => {
                    let waves = self
                        .assessed(policy, move |assessment| {
                            follow_up::waves(assessment, probe, &low)
                        })
                        .await?;
                    self.retake_in_waves(probe, &waves).await?;
                    has_fitted = true;
                }
                Retakes::Many { low, .. } => {
                    self.retake(probe, &low, flows).await?;
                    flows /= THINNING;
                    has_sampled = false;
                }
            }
        }
        Ok(true)
    }

    pub(super) fn bandwidth_probes(&self) -> Vec<Probe> {
        let probes = self.run().probes();
        probes.filter(|probe| probe.is_bandwidth()).collect()
    }

    /// Gives the probes that have low cells left.
    pub(super) async fn confirm(
        &mut self,
        policy: &Arc<Policy>,
        depth: Depth,
    ) -> Result<Vec<Probe>, Error> {
        let (began, mut unfinished) = (self.begin("confirm", 0), Vec::new());
        for probe in self.bandwidth_probes() {
            if !self.confirm_probe(policy, probe, depth, false).await? {
                unfinished.push(probe);
            }
        }
        if self.total > 0 {
            self.end(began)?;
        }
        Ok(unfinished)
    }

    /// Once the cables have been filled.
    pub(super) async fn finish_confirming(
        &mut self,
        policy: &Arc<Policy>,
        probes: Vec<Probe>,
    ) -> Result<(), Error> {
        for probe in probes {
            let began = self.begin("confirm", 0);
            // The cells that collisions do not explain need a sample of their own.
            let has_sampled = !self.note_crowdings(policy, probe).await?;
            self.confirm_probe(policy, probe, Depth::Whole, has_sampled)
                .await?;
            self.end(began)?;
        }
        Ok(())
    }
}
