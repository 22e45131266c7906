//! Keeps a count of datagrams going, whatever jobs are in hand.

use super::Engine;
use super::count::Count;
use crate::Error;
use rdmatrix_plan::flows::{self, Purpose};
use rdmatrix_proto::record::Entry;
use rdmatrix_run::counts::Flow;

impl Engine<'_> {
    pub fn begin_count(&mut self, mut flows: Vec<Flow>, purpose: Purpose) {
        let run = self.recorder.run();
        let is_present = |port| self.fleet.is_ready(run.port(port).host);
        flows.retain(|flow| is_present(flow.source) && is_present(flow.destination));
        if !flows.is_empty() {
            tracing::info!("{}: counting {} flows", self.phase, flows.len());
        }
        // A Q_Key with its top bit set is for privileged programs.
        self.count_id = self.count_id % (u32::MAX >> 1) + 1;
        let start = (self.count_id, self.recorder.now());
        self.count =
            (!flows.is_empty()).then(|| Count::begin(run, &mut self.fleet, flows, purpose, start));
    }

    pub(super) fn advance_count(&mut self) -> Result<(), Error> {
        let run = self.recorder.run();
        let Some(count) = self
            .count
            .take_if(|count| count.advance(run, &mut self.fleet))
        else {
            return Ok(());
        };
        if count.purpose == Purpose::Watch {
            return Ok(());
        }
        // Each window is recorded by itself, and the next takes in the agents that have come since.
        let goes_on =
            count.purpose == Purpose::UnderLoad && !count.is_stopped() && count.has_sent();
        for record in count.records(run, self.recorder.now()) {
            self.recorder.record(Entry::Count(record))?;
        }
        if goes_on {
            self.count_under_load();
        }
        Ok(())
    }

    /// Begins to count slow flows, until `end_count`. Nothing may assess the run meanwhile.
    pub fn count_under_load(&mut self) {
        if self.run().counts_loss() && self.count.is_none() {
            self.begin_count(
                flows::of_run(self.run(), Purpose::UnderLoad),
                Purpose::UnderLoad,
            );
        }
    }

    pub async fn end_count(&mut self) -> Result<(), Error> {
        if let Some(count) = &mut self.count {
            count.stop(&mut self.fleet);
        }
        self.await_count().await
    }

    async fn await_count(&mut self) -> Result<(), Error> {
        while self.count.is_some() {
            self.turn().await?;
        }
        Ok(())
    }

    /// Counts the flows on a quiet fabric, and records what came of it.
    pub async fn count(&mut self, flows: Vec<Flow>, purpose: Purpose) -> Result<(), Error> {
        self.begin_timed(flows.len(), purpose.time(self.run()));
        self.begin_count(flows, purpose);
        self.await_count().await?;
        self.end_timed();
        Ok(())
    }
}
