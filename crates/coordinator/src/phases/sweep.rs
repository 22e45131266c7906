//! One probe over all the cells that lack its result.

use crate::engine::{Crowd, Engine, Work, rules};
use crate::{Error, Recorder};
use rdmatrix_core::matrix::Fault;
use rdmatrix_core::path::Wishes;
use rdmatrix_core::schedule::Batches;
use rdmatrix_core::specs::{self, Flavour};
use rdmatrix_core::{CellId, PortId, Run};
use rdmatrix_proto::{Pass, Probe, Reading, Spec};

/// On a rail of this many ports or fewer, there is too little to compare a loaded reading with.
pub const SMALL_RAIL: usize = 4;
/// The first pass, and those that catch up with late hosts.
const PASSES: usize = 4;

pub struct Cells {
    pub probe: Probe,
    pub pass: Pass,
}

fn flavour(run: &Run, cell: CellId) -> Flavour {
    run.facts(run.cells.ports(cell).0).map(Flavour::of).unwrap_or_default()
}

impl Work for Cells {
    type Item = CellId;

    fn spec(&self, run: &Run, cell: &CellId) -> Spec {
        let spec = specs::spec(&run.settings, self.probe, flavour(run, *cell));
        if self.pass == Pass::First { spec } else { specs::retake(spec) }
    }

    fn path(&self, run: &Run, cell: &CellId) -> (PortId, PortId, Wishes) {
        let (source, destination) = run.cells.ports(*cell);
        (source, destination, run.wishes(source, destination))
    }

    fn deliver(
        &mut self,
        recorder: &mut Recorder,
        cell: &CellId,
        result: Result<Reading, Fault>,
    ) -> Result<(), Error> {
        recorder.result(self.probe, self.pass, *cell, result)
    }
}

/// With `whole_hosts`, all the rails between two hosts go at once. Without, each cell goes by itself.
pub fn batch(run: &Run, cells: impl Iterator<Item = CellId>, whole_hosts: bool) -> Batches<CellId> {
    let mut batches = Batches::new(run.hosts.len(), run.settings.half_duplex);
    for cell in cells {
        let ((source, destination), (from, to)) = (run.cells.ports(cell), run.cells.hosts(cell));
        batches.push(cell, (from, source), (to, destination), |last| {
            whole_hosts && flavour(run, *last) == flavour(run, cell)
        });
    }
    batches
}

pub fn is_timed(probe: Probe) -> bool {
    probe.is_bandwidth() || probe == Probe::Latency
}

/// Whether each rail is small.
pub fn small_rails(run: &Run) -> Vec<bool> {
    run.rails().map(|rail| run.ports_on(rail).count() <= SMALL_RAIL).collect()
}

impl Engine<'_> {
    pub(super) fn can_run_cell(&self, cell: CellId, probe: Probe) -> bool {
        let (source, destination) = self.run().cells.hosts(cell);
        self.can_run(source, probe) && self.can_run(destination, probe)
    }

    fn pending(&self, probe: Probe) -> impl Iterator<Item = CellId> {
        let run = self.run();
        let reaches = move |cell| {
            run.column(Probe::Reach)
                .is_none_or(|reach| reach.first(cell).is_some_and(|result| result.is_ok()))
        };
        let lacks = move |cell: &CellId| {
            run.result(probe, *cell).is_none()
                && run.asks(probe, *cell)
                && (!is_timed(probe) || reaches(*cell))
        };
        run.cells.ids().filter(lacks).filter(move |cell| self.can_run_cell(*cell, probe))
    }

    pub(super) async fn measure_cells(
        &mut self,
        mut work: Cells,
        batches: &Batches<CellId>,
        crowd: Crowd,
        is_wary: bool,
    ) -> Result<(), Error> {
        let mut pace =
            rules(self.run(), crowd, &specs::spec(&self.run().settings, work.probe, Flavour::Plain));
        pace.is_wary = is_wary;
        self.execute(&mut work, batches, pace).await
    }

    pub(super) async fn sweep(&mut self, probe: Probe) -> Result<(), Error> {
        let (began, small) = (self.begin(probe.name(), 0), small_rails(self.run()));
        let is_full = self.run().plan.as_ref().is_some_and(|plan| !plan.listed && !plan.cross_rail);
        for pass in 0..PASSES {
            let run = self.run();
            let is_alone =
                |cell: &CellId| is_timed(probe) && small[run.port(run.cells.ports(*cell).0).rail.index()];
            let alone = batch(
                run,
                self.pending(probe).filter(is_alone).take(if small.contains(&true) { usize::MAX } else { 0 }),
                false,
            );
            let together = batch(run, self.pending(probe).filter(|cell| !is_alone(cell)), true);
            if alone.item_count() + together.item_count() == 0 {
                break;
            }
            // Rounds suit a whole matrix. What is left of one goes in any order.
            let is_whole = pass == 0 && is_full && 2 * together.item_count() > run.cells.len();
            let crowd = if !is_timed(probe) {
                Crowd::Any
            } else if is_whole {
                Crowd::Rounds
            } else {
                Crowd::AtMost(usize::MAX)
            };
            self.total = self.done + alone.item_count() + together.item_count();
            for (batches, crowd) in [(together, crowd), (alone, Crowd::Alone)] {
                self.measure_cells(Cells { probe, pass: Pass::First }, &batches, crowd, pass < 2).await?;
            }
        }
        if self.total == 0 { Ok(()) } else { self.end(began) }
    }
}
