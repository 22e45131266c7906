//! What a retest measures beyond the cells that it was given.

use super::{confirm::Depth, is_timed};
use crate::Error;
use crate::engine::{Concurrency, Engine};
use rdmatrix_diagnose::follow_up;
use rdmatrix_policy::Policy;
use rdmatrix_proto::record::Entry;
use std::sync::Arc;

impl Engine<'_> {
    async fn spot_check(&mut self, policy: &Arc<Policy>) -> Result<(), Error> {
        let shown = self.assessed(policy, follow_up::shown_by_cells).await?;
        let began = self.begin("spot checks", 0);
        for probe in self.run().probes().collect::<Vec<_>>() {
            let trials = follow_up::spot_checks(self.run(), &shown, probe, &self.present(probe));
            let concurrency = if is_timed(probe) {
                Concurrency::AtMost(usize::MAX)
            } else {
                Concurrency::Any
            };
            self.try_out(&trials, concurrency).await?;
        }
        if self.total == 0 {
            Ok(())
        } else {
            self.end(began)
        }
    }

    pub(super) async fn widen_retest(
        &mut self,
        policy: &Arc<Policy>,
        memory: u64,
    ) -> Result<(), Error> {
        if self.run().settings.retest.is_none() {
            return Ok(());
        }
        self.spot_check(policy).await?;
        let Some(more) = self.assessed(policy, follow_up::more_cells).await? else {
            return Ok(());
        };
        self.recorder.record(Entry::MoreCells(more))?;
        self.sweep_all(memory).await?;
        self.confirm(policy, Depth::Whole).await.map(drop)
    }
}
