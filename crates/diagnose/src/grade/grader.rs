//! The rules that give one probe of one cell its status.

use super::{Status, crowds::Crowds, sample::AloneSample};
use crate::thresholds::{BoundsCache, Thresholds};
use crate::trials::Trials;
use rdmatrix_policy::PortRules;
use rdmatrix_proto::{Pass, Probe};
use rdmatrix_run::{CellId, Run};

/// The cells of a stretch that are worth a note.
#[derive(Default)]
pub(super) struct Notable {
    pub low: Vec<CellId>,
    pub below_like: Vec<CellId>,
    pub crowded: usize,
}

/// What is known of the part that other flows had in one probe's low readings.
pub(super) struct Company<'a> {
    pub crowds: Crowds<'a>,
    pub sample: AloneSample,
}

pub(super) struct Grader<'a> {
    pub run: &'a Run,
    pub thresholds: &'a Thresholds<'a>,
    pub trials: &'a Trials<'a>,
    /// The policy that decided what was measured again.
    pub own_rules: PortRules<'a>,
    /// The probe that carries the results of flows and of a soak.
    pub first_probe: Option<Probe>,
}

impl Grader<'_> {
    /// `None` for a low reading that is not confirmed.
    fn bandwidth(
        &self,
        probe: Probe,
        cell: CellId,
        loaded: f32,
        Company { crowds, sample }: &Company<'_>,
    ) -> Option<Status> {
        let column = self.run.column(probe)?;
        let (gbps, is_alone) = match column.retake(cell) {
            Some((pass, Ok(gbps))) => (gbps, pass == Pass::Alone),
            Some((_, Err(fault))) if !fault.failure.is_untested() => return Some(Status::Flaky),
            _ => (loaded, false),
        };
        if f64::from(gbps) >= self.thresholds.floor(probe, cell).gbps {
            return Some(Status::Pass);
        }
        let is_crowded = column.retake(cell).is_none() && crowds.explain(column, cell, gbps);
        if is_crowded {
            let least = self
                .thresholds
                .floor_in_a_crowd(probe, self.run.cells.ports(cell));
            return (f64::from(gbps) >= least).then_some(Status::Pass);
        }
        // A policy that came after the run can only judge the reading that there is.
        let was_due = f64::from(gbps)
            < self
                .thresholds
                .floor_under(&self.own_rules, probe, self.run.cells.ports(cell))
                .gbps;
        let is_believed = self.run.is_imported() || sample.holds_for(self.run, column, cell);
        (is_alone || !was_due || is_believed).then_some(Status::Slow)
    }

    fn beyond_first_pass(&self, cell: CellId) -> Status {
        let pair = self.run.cells.ports(cell);
        match self.trials.coverage(pair) {
            Some(coverage) if !coverage.broken.is_empty() => Status::Fail,
            Some(coverage) if coverage.unsteady > 0 => Status::Flaky,
            _ if !self.trials.soak_failures(pair).is_empty()
                || self.trials.has_stopped(self.run, pair) =>
            {
                Status::Flaky
            }
            coverage
                if coverage.as_ref().map_or(0, |coverage| coverage.tried)
                    < self.run.settings.flows as usize =>
            {
                Status::Untested
            }
            _ => Status::Pass,
        }
    }

    fn grade(&self, probe: Probe, cell: CellId, company: &Company<'_>) -> Option<Status> {
        let status = match self.run.result(probe, cell) {
            None => Status::Untested,
            Some(Err(fault)) if fault.failure.is_untested() => Status::Untested,
            Some(Err(_))
                if self.trials.passed_again(self.run.cells.ports(cell), probe) == Some(true) =>
            {
                Status::Flaky
            }
            Some(Err(_)) => Status::Fail,
            Some(Ok(gbps)) if probe.is_bandwidth() => self.bandwidth(probe, cell, gbps, company)?,
            Some(Ok(_))
                if probe == self.thresholds.latency_probe()
                    && self.thresholds.excess_latency(cell).is_some() =>
            {
                Status::Slow
            }
            Some(Ok(_)) => Status::Pass,
        };
        Some(if Some(probe) == self.first_probe {
            status.max(self.beyond_first_pass(cell))
        } else {
            status
        })
    }

    /// Grades the cells from `first` on. Most have nothing but a good first result, which passes without more ado.
    /// `revisited` has those that were measured or tried again, in order.
    pub fn grade_stretch(
        &self,
        (probe, company): (Probe, &Company<'_>),
        revisited: &[CellId],
        first: CellId,
        statuses: &mut [Option<Status>],
    ) -> Notable {
        let (run, mut notable) = (self.run, Notable::default());
        run.recall.heed();
        let Some(column) = run.column(probe) else {
            return notable;
        };
        let has_more_rules = (Some(probe) == self.first_probe && run.settings.flows > 0)
            || (probe == self.thresholds.latency_probe() && self.thresholds.judges_latency());
        let mut bounds = (probe.is_bandwidth()).then(|| BoundsCache::new(self.thresholds, probe));
        let revisited = &revisited[revisited.partition_point(|cell| *cell < first)..];
        let mut revisited = revisited.iter().peekable();
        for (cell, status) in (first.0..).map(CellId).zip(statuses) {
            let is_revisited = revisited.next_if_eq(&&cell).is_some();
            if !run.asks(probe, cell) {
                continue;
            }
            let is_good = match (column.first(cell), &mut bounds) {
                (Some(Ok(gbps)), Some(bounds)) => {
                    let bounds = bounds.of(cell);
                    if f64::from(gbps) < bounds.usual {
                        notable.below_like.push(cell);
                    }
                    let is_crowded = (bounds.in_a_crowd..bounds.floor).contains(&f64::from(gbps))
                        && company.crowds.explain(column, cell, gbps)
                        && !(is_revisited && column.retake(cell).is_some());
                    notable.crowded += usize::from(is_crowded);
                    is_crowded || f64::from(gbps) >= bounds.floor
                }
                (result, _) => matches!(result, Some(Ok(_))),
            };
            *status = if is_good && !is_revisited && !has_more_rules {
                Some(Status::Pass)
            } else {
                self.grade(probe, cell, company)
            };
            if status.is_none() {
                notable.low.push(cell);
                *status = Some(Status::Untested);
            }
        }
        notable
    }
}
