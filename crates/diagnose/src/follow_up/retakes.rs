//! Which low cells to measure again. Measuring alone takes a cell's time for each cell, so it has a budget.

use super::spread::spread;
use crate::assessment::{Assessment, assess_graded};
use crate::grade::{ENOUGH_OF_PORT, Grades, LEAST_SAMPLE, ONE_IN, Status};
use crate::hypothesis::Place;
use crate::thresholds::Thresholds;
use crate::trials::Trials;
use rdmatrix_policy::Policy;
use rdmatrix_proto::{Pass, Probe};
use rdmatrix_run::matrix::Column;
use rdmatrix_run::{CellId, PortId, Run, specs};

/// No more cells than this are measured alone before the run is assessed again.
const MOST_ALONE: usize = 64;
/// Measuring alone may take this many times as long as the first pass did.
const FIRST_PASSES: f64 = 3.0;
/// A fault should have this many cells that were slow alone.
const PROOFS: usize = 2;

pub enum Retakes {
    None,
    Alone(Vec<CellId>),
    /// Too many for that. A sample of them is measured alone, and if that does not settle it, all with less company.
    Many {
        sample: Vec<CellId>,
        low: Vec<CellId>,
    },
}

/// How many cells may be measured alone, in all.
fn budget(run: &Run, probe: Probe) -> usize {
    let spec = run.largest_spec(probe);
    let first_pass = run.hosts.len().saturating_sub(1) as f64 * spec.posting_time().as_secs_f64();
    let cells = FIRST_PASSES * first_pass / specs::retake(spec).posting_time().as_secs_f64();
    (cells.round() as usize).max(2 * LEAST_SAMPLE)
}

pub(super) fn low_among(grades: &Grades, probe: Probe) -> impl Iterator<Item = CellId> {
    let low = grades.low.iter().filter(move |(own, _)| *own == probe);
    low.map(|(_, cell)| *cell)
}

/// A sample's first few cells, and its others.
pub fn in_portions(sample: &[CellId]) -> [Vec<CellId>; 2] {
    let first = spread(sample, LEAST_SAMPLE);
    let others = sample
        .iter()
        .filter(|cell| !first.contains(cell))
        .copied()
        .collect();
    [first, others]
}

pub(super) fn count_recovered(
    run: &Run,
    thresholds: &Thresholds<'_>,
    probe: Probe,
    cells: &[CellId],
) -> usize {
    let has_recovered = |cell: &&CellId| {
        let retake = run.column(probe).and_then(|column| column.retake(**cell));
        matches!(retake, Some((_, Ok(gbps))) if f64::from(gbps) >= thresholds.floor(probe, **cell).gbps)
    };
    cells.iter().filter(has_recovered).count()
}

/// Whether so many cells of a sample have recovered that its others could not bear the low readings out.
pub fn has_recovered(run: &Run, policy: &Policy, probe: Probe, sample: &[CellId]) -> bool {
    ONE_IN * count_recovered(run, &Thresholds::new(run, policy), probe, sample) > sample.len()
}

/// Enough of the low cells to tell whether the load had a part in their readings.
fn sample(run: &Run, probe: Probe, low: &[CellId]) -> Vec<CellId> {
    let most = (budget(run, probe) / 2).min(MOST_ALONE);
    let is_in_all = |port| {
        let ends = |cell: &CellId| <[PortId; 2]>::from(run.cells.ports(*cell));
        low.iter().all(|cell| ends(cell).contains(&port))
    };
    let first = low.first().map(|cell| run.cells.ports(*cell));
    if first.is_some_and(|(source, destination)| is_in_all(source) || is_in_all(destination)) {
        return spread(low, most.min(ENOUGH_OF_PORT));
    }
    spread(low, most)
}

/// One probe's cells, as far as they can still be measured alone.
struct Alone<'a> {
    run: &'a Run,
    probe: Probe,
    column: &'a Column,
    present: &'a [bool],
}

impl<'a> Alone<'a> {
    fn new(run: &'a Run, probe: Probe, present: &'a [bool]) -> Option<Self> {
        Some(Self {
            run,
            probe,
            column: run.column(probe)?,
            present,
        })
    }

    fn was_taken(&self, cell: CellId) -> bool {
        matches!(self.column.retake(cell), Some((Pass::Alone, _)))
    }

    fn is_open(&self, cell: CellId) -> bool {
        let (source, destination) = self.run.cells.hosts(cell);
        !self.was_taken(cell) && self.present[source.index()] && self.present[destination.index()]
    }

    /// How many may be measured before the next assessment.
    fn left(&self) -> usize {
        let taken = self.column.taken_alone().count();
        (budget(self.run, self.probe).saturating_sub(taken)).min(MOST_ALONE)
    }

    /// Whether each of the slow cells was slow alone, or has a port that was with many peers.
    fn has_proved_ports_of(&self, slow: &[CellId]) -> bool {
        let mut proofs = vec![[0; 2]; self.run.ports.len()];
        for cell in slow.iter().filter(|cell| self.was_taken(**cell)) {
            let (source, destination) = self.run.cells.ports(*cell);
            proofs[source.index()][0] += 1;
            proofs[destination.index()][1] += 1;
        }
        slow.iter().all(|cell| {
            let (source, destination) = self.run.cells.ports(*cell);
            self.was_taken(*cell)
                || proofs[source.index()][0].max(proofs[destination.index()][1]) >= LEAST_SAMPLE
        })
    }

    fn of_low(&self, grades: &Grades) -> Option<Retakes> {
        let low: Vec<_> =
            (low_among(grades, self.probe).filter(|cell| self.is_open(*cell))).collect();
        let sample = sample(self.run, self.probe, &low);
        match low.len() {
            0 => None,
            count if count <= self.left().max(sample.len()) => Some(Retakes::Alone(low)),
            _ => Some(Retakes::Many { sample, low }),
        }
    }
}

/// Traces and trials can split a fault, and leave a single path whose low reading was only believed.
/// Such cells are measured alone even when the budget is used up.
pub fn last_retakes(assessment: &Assessment<'_>, probe: Probe, present: &[bool]) -> Vec<CellId> {
    let Some(alone) = Alone::new(assessment.run, probe, present) else {
        return Vec::new();
    };
    let faults = assessment
        .diagnoses
        .iter()
        .map(|diagnosis| &diagnosis.fault);
    let paths = faults.filter(|fault| matches!(fault.hypothesis.place, Place::Path(..)));
    let is_slow = |cell: &CellId| assessment.grades.of_probe(probe, *cell) == Some(Status::Slow);
    let cells = paths
        .flat_map(|fault| &fault.cells)
        .copied()
        .filter(is_slow);
    cells
        .filter(|cell| alone.is_open(*cell))
        .take(LEAST_SAMPLE)
        .collect()
}

/// As `retakes`, and faster: it looks for faults only once no low cell is left, and only if some
/// slow cell may lack proof.
pub fn next_retakes(run: &Run, policy: &Policy, probe: Probe, present: &[bool]) -> Retakes {
    let (thresholds, trials) = (Thresholds::new(run, policy), Trials::new(run));
    let grades = Grades::new(run, &thresholds, &trials);
    if let Some(retakes) = Alone::new(run, probe, present).and_then(|alone| alone.of_low(&grades)) {
        return retakes;
    }
    let is_slow = |cell: &CellId| grades.of_probe(probe, *cell) == Some(Status::Slow);
    let slow: Vec<_> = grades
        .not_passed()
        .iter()
        .copied()
        .filter(is_slow)
        .collect();
    if Alone::new(run, probe, present).is_none_or(|alone| alone.has_proved_ports_of(&slow)) {
        return Retakes::None;
    }
    let assessment = assess_graded(run, policy, 0, (thresholds, trials, grades));
    retakes(&assessment, probe, present)
}

/// `present` says of each host whether it can run the probe.
fn retakes(assessment: &Assessment<'_>, probe: Probe, present: &[bool]) -> Retakes {
    let Some(alone) = Alone::new(assessment.run, probe, present) else {
        return Retakes::None;
    };
    if let Some(retakes) = alone.of_low(&assessment.grades) {
        return retakes;
    }
    // The rest of the budget checks what was believed. A fault of few cells is the likeliest to be the load's doing.
    let mut faults: Vec<_> = assessment
        .diagnoses
        .iter()
        .map(|diagnosis| &diagnosis.fault)
        .collect();
    faults.sort_by_key(|fault| fault.cells.len());
    let mut unproven = Vec::new();
    for fault in faults {
        let slow = || {
            fault
                .cells
                .iter()
                .copied()
                .filter(|cell| assessment.grades.of_probe(probe, *cell) == Some(Status::Slow))
        };
        let lacking = PROOFS.saturating_sub(slow().filter(|cell| alone.was_taken(*cell)).count());
        unproven.extend(spread(
            &slow()
                .filter(|cell| alone.is_open(*cell))
                .collect::<Vec<_>>(),
            lacking,
        ));
    }
    unproven.truncate(alone.left());
    unproven.sort_unstable();
    unproven.dedup();
    if unproven.is_empty() {
        Retakes::None
    } else {
        Retakes::Alone(unproven)
    }
}
