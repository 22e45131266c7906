//! The probes, over all the cells that lack their results.

use crate::engine::{Concurrency, Engine, Work, rules};
use crate::{Error, Recorder};
use rdmatrix_plan::schedule::Batches;
use rdmatrix_proto::{Pass, Probe, Reading, Spec};
use rdmatrix_run::matrix::Fault;
use rdmatrix_run::path::RouteOptions;
use rdmatrix_run::specs::{self, Flavour, Tuning};
use rdmatrix_run::time::Timing;
use rdmatrix_run::{CellId, PortId, Run};

/// On a rail of this many ports or fewer, there is too little to compare a loaded reading with.
const SMALL_RAIL: usize = 4;
/// Passes after the last arrival of a host. Arrivals are bounded, since tries at a lost agent are.
const PASSES: usize = 4;
/// Those of them that leave a failure for the next if a host stood still during it.
const PASSES_THAT_REDO: usize = 2;

pub struct Cells {
    pub probe: Probe,
    pub pass: Pass,
}

#[inline]
fn tuning(run: &Run, cell: CellId) -> Tuning {
    let (source, destination) = run.cells.ports(cell);
    run.tuning(source, destination)
}

impl Work for Cells {
    type Item = CellId;

    fn spec(&self, run: &Run, cell: &CellId) -> Spec {
        let spec = tuning(run, *cell).spec(&run.settings, self.probe);
        if self.pass == Pass::First {
            spec
        } else {
            specs::retake(spec)
        }
    }

    #[inline]
    fn path(&self, run: &Run, cell: &CellId) -> (PortId, PortId, RouteOptions) {
        let (source, destination) = run.cells.ports(*cell);
        // On a bond, a low reading may be the luck of the hash. Anywhere else, other flows might only avoid a
        // bad link, so there a cell keeps its flows, and a follow-up tries others.
        let draw = match self.pass {
            Pass::First => 0,
            _ if !tuning(run, *cell).shares_load => 0,
            Pass::Thinned => 1,
            Pass::Alone => 2,
        };
        (
            source,
            destination,
            run.fresh_route_options(source, destination, draw),
        )
    }

    #[inline]
    fn deliver(
        &mut self,
        recorder: &mut Recorder,
        cell: &CellId,
        result: Result<Reading, Fault>,
        timing: Timing,
    ) -> Result<(), Error> {
        recorder.result(self.probe, self.pass, *cell, result, timing)
    }
}

/// With `whole_hosts`, all the rails between two hosts go at once. Without, each cell goes by itself.
pub fn batch(run: &Run, cells: impl Iterator<Item = CellId>, whole_hosts: bool) -> Batches<CellId> {
    let mut batches = Batches::new(run.hosts.len(), run.settings.half_duplex);
    let mut of_pair: Vec<(Tuning, CellId)> = Vec::new();
    let mut add_pair = |of_pair: &mut Vec<(Tuning, CellId)>| {
        // Storage ports lie between the others in PCI order, and each change of tuning would take a turn of its own.
        if of_pair.windows(2).any(|two| two[0].0 != two[1].0) {
            of_pair.sort_by_key(|(tuning, _)| *tuning);
        }
        let mut previous = None;
        for (tuning, cell) in of_pair.drain(..) {
            let ((source, destination), (from, to)) =
                (run.cells.ports(cell), run.cells.hosts(cell));
            let joins = whole_hosts && previous.replace(tuning) == Some(tuning);
            batches.push(cell, (from, source), (to, destination), |_| joins);
        }
    };
    let mut hosts = None;
    for cell in cells {
        let own = run.cells.hosts(cell);
        if hosts.replace(own) != Some(own) {
            add_pair(&mut of_pair);
        }
        of_pair.push((tuning(run, cell), cell));
    }
    add_pair(&mut of_pair);
    batches
}

pub fn is_timed(probe: Probe) -> bool {
    probe.description().is_timed
}

/// The rails whose cells are timed one at a time.
pub struct SmallRails(Vec<bool>);

impl SmallRails {
    pub fn of(run: &Run) -> Self {
        Self(
            run.rails()
                .map(|rail| run.ports_on(rail).count() <= SMALL_RAIL)
                .collect(),
        )
    }

    pub fn has(&self, run: &Run, cell: CellId) -> bool {
        self.0[run.port(run.cells.ports(cell).0).rail.index()]
    }
}

impl Engine<'_> {
    fn pending(&self, probe: Probe) -> impl Iterator<Item = CellId> {
        let run = self.run();
        let reaches = move |cell| {
            run.column(Probe::Reach)
                .is_none_or(|reach| reach.first(cell).is_some_and(|result| result.is_ok()))
        };
        let column = run.column(probe);
        let lacks = move |cell: &CellId| {
            column.is_some_and(|column| column.first(*cell).is_none())
                && run.asks(probe, *cell)
                && (!is_timed(probe) || reaches(*cell))
        };
        run.cells.ids().filter(lacks)
    }

    pub(super) async fn measure_cells(
        &mut self,
        mut work: Cells,
        batches: &Batches<CellId>,
        concurrency: Concurrency,
        redoes_stalled: bool,
    ) -> Result<(), Error> {
        let mut pace = rules(
            self.run(),
            concurrency,
            &specs::spec(&self.run().settings, work.probe, Flavour::Plain),
        );
        pace.redoes_stalled = redoes_stalled;
        self.execute(&mut work, batches, pace).await
    }

    /// Says whether there was anything to do.
    pub(super) async fn sweep(
        &mut self,
        probe: Probe,
        is_first: bool,
        redoes_stalled: bool,
    ) -> Result<bool, Error> {
        let (began, run) = (self.begin(probe.name(), 0), self.run());
        let (small, mut alone) = (SmallRails::of(run), Vec::new());
        // A host that is away keeps its place in the rounds. Making them up afterwards would take as long again.
        let can_take_part = |host| {
            let is_known = run.host(host).facts.is_some();
            self.can_run(host, probe) || (is_first && is_timed(probe) && is_known)
        };
        let takes_part: Vec<_> = run.host_ids().map(can_take_part).collect();
        let is_due = |cell: &CellId| {
            let (source, destination) = run.cells.hosts(*cell);
            takes_part[source.index()] && takes_part[destination.index()]
        };
        let in_company = self.pending(probe).filter(is_due).filter(|cell| {
            let is_alone = is_timed(probe) && small.has(run, *cell);
            alone.extend(is_alone.then_some(*cell));
            !is_alone
        });
        let (together, alone) = (
            batch(run, in_company, true),
            batch(run, alone.into_iter(), false),
        );
        // Rounds suit a whole matrix. What is left of one goes in any order.
        let is_full = run.has_all_pairs();
        let concurrency = if !is_timed(probe) {
            Concurrency::Any
        } else if is_first && is_full && 2 * together.item_count() > run.cells.len() {
            Concurrency::Rounds
        } else {
            Concurrency::AtMost(usize::MAX)
        };
        self.total = alone.item_count() + together.item_count();
        if self.total == 0 {
            return Ok(false);
        }
        if is_first && probe.is_bandwidth() {
            self.count_under_load();
        }
        for (batches, concurrency) in [(together, concurrency), (alone, Concurrency::Alone)] {
            self.measure_cells(
                Cells {
                    probe,
                    pass: Pass::First,
                },
                &batches,
                concurrency,
                redoes_stalled,
            )
            .await?;
        }
        self.end(began).map(|()| true)
    }

    /// Passes over all the probes, until no host that fell behind, came late or came back has cells left.
    pub(super) async fn sweep_all(&mut self, memory: u64) -> Result<(), Error> {
        let probes: Vec<_> = self.run().probes().collect();
        let (mut is_first, mut passes) = (true, 0);
        while passes < PASSES {
            let (arrivals, redoes_stalled, mut had_work) =
                (self.arrivals, passes < PASSES_THAT_REDO, false);
            for probe in probes.iter().copied() {
                // Only cells that reach are timed, so reach catches up first.
                if is_first && is_timed(probe) && probes.contains(&Probe::Reach) {
                    self.sweep(Probe::Reach, false, redoes_stalled).await?;
                }
                had_work |= self.sweep(probe, is_first, redoes_stalled).await?;
                if is_first && probe == probes[0] && self.find_direct_cables(memory).await? {
                    self.sweep(probe, is_first, redoes_stalled).await?;
                }
            }
            if !had_work || passes + 1 == PASSES {
                self.begin("waiting for hosts", 0);
                self.idle_until(|engine| engine.fleet.starting_count() == 0)
                    .await?;
            }
            is_first = false;
            passes = match (self.arrivals == arrivals, had_work) {
                (false, _) => 0,
                (true, true) => passes + 1,
                (true, false) => PASSES,
            };
        }
        self.end_count().await
    }
}
