//! The status of each probe of each cell.

mod cell_error;
mod crowds;
mod grader;
mod sample;

use crate::issue::named;
use crate::thresholds::Thresholds;
use crate::trials::Trials;
pub(crate) use cell_error::CellError;
use crowds::Crowds;
use grader::{Company, Grader};
use rayon::prelude::*;
use rdmatrix_policy::{Policy, PortRules};
use rdmatrix_proto::{PerProbe, Probe};
use rdmatrix_run::{CellId, Run};
use sample::AloneSample;
pub(crate) use sample::{ENOUGH_OF_PORT, LEAST_SAMPLE, ONE_IN};

/// The cells that one thread grades at a time.
const STRETCH: usize = 1 << 16;

named! {
    /// From best to worst.
    Status { Pass = "pass", Untested = "untested", Slow = "slow", Flaky = "flaky", Fail = "fail", }
}

impl Status {
    pub fn is_bad(self) -> bool {
        self > Self::Untested
    }
}

pub struct Grades {
    /// `None` where the probe was not asked of the cell.
    probes: PerProbe<Vec<Option<Status>>>,
    worst: Vec<Status>,
    /// Readings below their floor that have not been taken alone. They are untested, since nothing speaks for them.
    pub(crate) low: Vec<(Probe, CellId)>,
    /// Cells whose first reading stands out from like cells, whether or not they pass.
    pub(crate) below_like: Vec<CellId>,
    /// How many low readings passed, since collisions explain them.
    pub(crate) crowded: usize,
    not_passed: Vec<CellId>,
    /// In the order of `Status::ALL`.
    counts: [usize; Status::ALL.len()],
}

/// The cells that have more than their first results, in order.
fn revisited(run: &Run, trials: &Trials<'_>) -> Vec<CellId> {
    let mut cells: Vec<_> = (trials.pairs())
        .filter_map(|(source, destination)| run.cells.find(source, destination))
        .collect();
    for column in run.probes().filter_map(|probe| run.column(probe)) {
        cells.extend(column.retaken());
    }
    cells.sort_unstable();
    cells.dedup();
    cells
}

impl Grades {
    pub(crate) fn new(run: &Run, thresholds: &Thresholds<'_>, trials: &Trials<'_>) -> Self {
        let own_policy = Policy::parse(&run.settings.policy).unwrap_or_default();
        let grader = Grader {
            run,
            thresholds,
            trials,
            own_rules: PortRules::new(&own_policy, run.port_names()),
            first_probe: run.probes().next(),
        };
        let mut grades = Self {
            probes: Default::default(),
            worst: Vec::new(),
            low: Vec::new(),
            below_like: Vec::new(),
            crowded: 0,
            not_passed: Vec::new(),
            counts: Default::default(),
        };
        let revisited = revisited(run, trials);
        for probe in run.probes() {
            let crowds = Crowds::new(run, probe);
            let sample = AloneSample::new(run, thresholds, &crowds, probe);
            let company = Company { crowds, sample };
            let mut column = vec![None; run.cells.len()];
            let grade = |(index, statuses): (usize, &mut [_])| {
                let first = CellId((index * STRETCH) as u32);
                grader.grade_stretch((probe, &company), &revisited, first, statuses)
            };
            let stretches: Vec<_> = column
                .par_chunks_mut(STRETCH)
                .enumerate()
                .map(grade)
                .collect();
            for notable in stretches {
                grades
                    .low
                    .extend(notable.low.iter().map(|cell| (probe, *cell)));
                grades.below_like.extend(notable.below_like);
                grades.crowded += notable.crowded;
            }
            *grades.probes.slot(probe) = Some(column);
        }
        grades.find_worst(run);
        grades
    }

    fn find_worst(&mut self, run: &Run) {
        let columns: Vec<_> = self.probes.values().collect();
        self.worst = Vec::with_capacity(run.cells.len());
        for cell in run.cells.ids() {
            let statuses = columns.iter().filter_map(|column| column[cell.index()]);
            let worst = statuses.max().unwrap_or(Status::Untested);
            self.worst.push(worst);
            if worst != Status::Pass {
                self.not_passed.push(cell);
                self.counts[worst as usize] += 1;
            }
        }
        self.counts[Status::Pass as usize] = run.cells.len() - self.not_passed.len();
    }

    /// For cells whose connections may have passed, and whose datagrams met a fault.
    pub(crate) fn mark_flaky(&mut self, cells: impl Iterator<Item = CellId>) {
        for cell in cells {
            let worst = &mut self.worst[cell.index()];
            if *worst == Status::Pass {
                self.not_passed.push(cell);
            }
            if !worst.is_bad() {
                self.counts[*worst as usize] -= 1;
                self.counts[Status::Flaky as usize] += 1;
                *worst = Status::Flaky;
            }
        }
        self.not_passed.sort_unstable();
    }

    /// In order.
    pub fn not_passed(&self) -> &[CellId] {
        &self.not_passed
    }

    #[inline]
    pub fn of(&self, cell: CellId) -> Status {
        self.worst[cell.index()]
    }

    /// `None` if the probe was not asked of the cell.
    #[inline]
    pub fn of_probe(&self, probe: Probe, cell: CellId) -> Option<Status> {
        *self.probes.get(probe)?.get(cell.index())?
    }

    pub fn count(&self, status: Status) -> usize {
        self.counts[status as usize]
    }
}
