//! Repeats the probes for a time, and records only what changes.

use super::sweep::{Cells, batch, is_timed};
use super::switch_counters::CounterReader;
use crate::engine::{Concurrency, Engine, SoakEvents, Work, rules};
use crate::{Error, Recorder, now_ms};
use rdmatrix_proto::record::Entry;
use rdmatrix_proto::{Change, Pass, Probe, Reading, SoakEvent, Spec};
use rdmatrix_run::matrix::Fault;
use rdmatrix_run::path::RouteOptions;
use rdmatrix_run::specs::{self, Flavour};
use rdmatrix_run::time::Timing;
use rdmatrix_run::{CellId, PortId, Run};
use rustc_hash::FxHashMap;
use std::time::Duration;

/// An outage that falls between two sweeps is missed, so the pause is short.
const SHORTEST_SWEEP: Duration = Duration::from_millis(250);

struct Repeat<'a> {
    cells: Cells,
    /// The cells that are failing now, and in which probe.
    failing: &'a mut FxHashMap<CellId, Probe>,
    notes: &'a mut SoakEvents,
}

impl Work for Repeat<'_> {
    type Item = CellId;

    fn spec(&self, run: &Run, cell: &CellId) -> Spec {
        self.cells.spec(run, cell)
    }

    fn path(&self, run: &Run, cell: &CellId) -> (PortId, PortId, RouteOptions) {
        self.cells.path(run, cell)
    }

    fn deliver(
        &mut self,
        recorder: &mut Recorder,
        cell: &CellId,
        result: Result<Reading, Fault>,
        timing: Timing,
    ) -> Result<(), Error> {
        let change = match result {
            Ok(_) if self.failing.remove(cell).is_some() => Change::CellRecovered,
            Err(fault)
                if !fault.failure.is_untested()
                    && self.failing.insert(*cell, self.cells.probe).is_none() =>
            {
                Change::CellFailed
            }
            _ => return Ok(()),
        };
        let ((source, destination), failure) = (
            recorder.run().cells.ports(*cell),
            result.err().map(|fault| fault.failure),
        );
        self.notes.note(
            recorder,
            SoakEvent {
                change: change.into(),
                port: source.0,
                destination: destination.0,
                failure,
                began_ms: Some(timing.began.0),
                probe: Some(self.cells.probe.into()),
                ..SoakEvent::default()
            },
        )
    }
}

impl Engine<'_> {
    pub(super) async fn soak(&mut self, counters: &mut CounterReader) -> Result<(), Error> {
        let (length, hosts) = (self.run().soak_time(), self.run().hosts.len());
        if length.is_zero()
            || self.run().cells.is_empty()
            || self
                .run()
                .soak
                .iter()
                .any(|event| event.change() == Change::SoakEnded)
        {
            return Ok(());
        }
        let (began, until) = (self.begin("soak", 0), self.fleet.now + length);
        let (mut failing, mut notes, mut sweeps) =
            (FxHashMap::default(), SoakEvents::new(hosts), 0);
        self.soak_events = Some(SoakEvents::new(hosts));
        self.begin_timed(length.as_secs() as usize, length);
        for host in self.run().host_ids() {
            if !self.run().probes().all(|probe| self.can_run(host, probe)) {
                notes.note_away(self.recorder, host)?;
            }
        }
        while self.fleet.now < until {
            self.count_under_load();
            self.watch_switch_counters(counters)?;
            let next = (self.fleet.now + SHORTEST_SWEEP).min(until);
            for probe in self.run().probes().collect::<Vec<_>>() {
                let run = self.run();
                // A failing cell is tried only with the probe that it failed, until it recovers.
                let is_due = |cell: &CellId| {
                    run.result(probe, *cell)
                        .is_some_and(|result| result.is_ok())
                        && failing.get(cell).is_none_or(|own| *own == probe)
                };
                let batches = batch(
                    run,
                    run.cells
                        .ids()
                        .filter(is_due)
                        .filter(|_| self.fleet.now < until),
                    true,
                );
                let concurrency = if is_timed(probe) {
                    Concurrency::AtMost(usize::MAX)
                } else {
                    Concurrency::Any
                };
                let mut pace = rules(
                    run,
                    concurrency,
                    &specs::spec(&run.settings, probe, Flavour::Plain),
                );
                (pace.until, pace.redoes_stalled) = (Some(until), true);
                let mut work = Repeat {
                    cells: Cells {
                        probe,
                        pass: Pass::First,
                    },
                    failing: &mut failing,
                    notes: &mut notes,
                };
                self.execute(&mut work, &batches, pace).await?;
            }
            sweeps += 1;
            self.idle_until(|engine| engine.fleet.now >= next).await?;
        }
        self.end_timed();
        self.read_facts().await?;
        let of_ports = self
            .soak_events
            .take()
            .map_or(0, |soak_events| soak_events.left_out);
        let last = SoakEvent {
            time_ms: now_ms(),
            change: Change::SoakEnded.into(),
            amount: sweeps,
            left_out: notes.left_out + of_ports,
            began_ms: Some(self.recorder.now().0),
            ..SoakEvent::default()
        };
        self.recorder.record(Entry::Soak(last))?;
        self.end(began)
    }
}
