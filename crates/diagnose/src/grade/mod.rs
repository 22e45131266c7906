//! The status of each probe of each cell.

mod belief;

use crate::finding::named;
use crate::trials::Trials;
use crate::yardstick::Yardstick;
use belief::Belief;
pub(crate) use belief::LEAST_SAMPLE;
use rdmatrix_core::{
    CellId, Run,
    policy::{Policy, PortRules},
};
use rdmatrix_proto::{Pass, PerProbe, Probe};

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
}

struct Grader<'a> {
    run: &'a Run,
    yardstick: &'a Yardstick<'a>,
    trials: &'a Trials<'a>,
    /// The policy that decided what was measured again.
    own_rules: PortRules<'a>,
    /// The probe that carries the results of flows and of a soak.
    first_probe: Option<Probe>,
}

impl Grader<'_> {
    /// `None` for a low reading that is not confirmed.
    fn bandwidth(
        &self,
        probe: Probe,
        cell: CellId,
        loaded: f32,
        belief: &Belief,
    ) -> Option<Status> {
        let column = self.run.column(probe)?;
        let (gbps, is_alone) = match column.retake(cell) {
            Some((pass, Ok(gbps))) => (gbps, pass == Pass::Alone),
            Some((_, Err(fault))) if !fault.failure.is_untested() => return Some(Status::Flaky),
            _ => (loaded, false),
        };
        if f64::from(gbps) >= self.yardstick.floor(probe, cell).gbps {
            return Some(Status::Pass);
        }
        // A policy that came after the run can only judge the reading that there is.
        let was_due = f64::from(gbps)
            < self
                .yardstick
                .floor_under(&self.own_rules, probe, self.run.cells.ports(cell))
                .gbps;
        let is_believed = self.run.is_imported() || belief.holds_for(self.run, column, cell);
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

    fn grade(&self, probe: Probe, cell: CellId, belief: &Belief) -> Option<Status> {
        let status = match self.run.result(probe, cell) {
            None => Status::Untested,
            Some(Err(fault)) if fault.failure.is_untested() => Status::Untested,
            Some(Err(_))
                if self.trials.passed_again(self.run.cells.ports(cell), probe) == Some(true) =>
            {
                Status::Flaky
            }
            Some(Err(_)) => Status::Fail,
            Some(Ok(gbps)) if probe.is_bandwidth() => self.bandwidth(probe, cell, gbps, belief)?,
            Some(Ok(_))
                if probe == self.yardstick.latency_probe()
                    && self.yardstick.excess_latency(cell).is_some() =>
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
}

impl Grades {
    pub(crate) fn new(run: &Run, yardstick: &Yardstick<'_>, trials: &Trials<'_>) -> Self {
        let own_policy = Policy::parse(&run.settings.policy).unwrap_or_default();
        let grader = Grader {
            run,
            yardstick,
            trials,
            own_rules: PortRules::new(run, &own_policy),
            first_probe: run.probes().next(),
        };
        let mut grades = Self {
            probes: Default::default(),
            worst: Vec::new(),
            low: Vec::new(),
        };
        for probe in run.probes() {
            let belief = Belief::new(run, yardstick, probe);
            let mut column = vec![None; run.cells.len()];
            for cell in run.cells.ids().filter(|cell| run.asks(probe, *cell)) {
                let status = grader.grade(probe, cell, &belief);
                if status.is_none() {
                    grades.low.push((probe, cell));
                }
                column[cell.index()] = Some(status.unwrap_or(Status::Untested));
            }
            *grades.probes.slot(probe) = Some(column);
        }
        grades.worst = run.cells.ids().map(|cell| grades.worst_of(cell)).collect();
        grades
    }

    fn worst_of(&self, cell: CellId) -> Status {
        self.probes
            .values()
            .filter_map(|column| *column.get(cell.index())?)
            .max()
            .unwrap_or(Status::Untested)
    }

    pub fn of(&self, cell: CellId) -> Status {
        self.worst[cell.index()]
    }

    /// `None` if the probe was not asked of the cell.
    pub fn of_probe(&self, probe: Probe, cell: CellId) -> Option<Status> {
        *self.probes.get(probe)?.get(cell.index())?
    }

    pub fn count(&self, status: Status) -> usize {
        self.worst.iter().filter(|own| **own == status).count()
    }
}
