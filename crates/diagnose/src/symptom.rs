//! Sorts bad cells by how they are bad, since one fault gives one symptom.

use crate::{Grades, Status, trials::Trials};
use rdmatrix_core::{CellId, Run};
use rdmatrix_proto::{Failure, Probe, Reason, Stage};

/// In the order in which they are explained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Symptom {
    /// The payload did not arrive, on this flow or on some.
    Lost,
    /// Small writes pass, and large ones do not.
    Large,
    /// Slow, flaky, or failing under load.
    Degraded,
    /// Only reads are degraded. Their payload goes against the cell's direction.
    Fetch,
    /// rdma_cm fails where queue pairs that are connected out of band do not.
    Cm,
    /// The payload arrived and its acknowledgement did not: the fault lies in the other direction.
    Echo,
    /// The ports' settings leave no path.
    NoPath,
    /// An end could not set the probe up.
    Unprepared,
}

/// The first probe of a cell that failed or could not be tried. One that failed is preferred.
pub(crate) fn failure(run: &Run, cell: CellId) -> Option<(Probe, Failure)> {
    let failures =
        run.probes().filter_map(|probe| Some((probe, run.column(probe)?.latest(cell)?.err()?.failure)));
    failures.min_by_key(|(_, failure)| failure.is_untested())
}

fn of_reach(run: &Run, trials: &Trials<'_>, cell: CellId) -> Symptom {
    if let Some(coverage) = trials.coverage(run.cells.ports(cell)).filter(|coverage| coverage.is_partial()) {
        return if coverage.forward { Symptom::Lost } else { Symptom::Echo };
    }
    match run.result(Probe::Reach, cell) {
        Some(Err(fault)) => match (fault.failure.stage(), fault.delivered) {
            (Stage::LargeWrite, _) => Symptom::Large,
            (Stage::SmallWrite, Some(true)) => Symptom::Echo,
            (Stage::ReadBack | Stage::Verify, _) => Symptom::Degraded,
            _ => Symptom::Lost,
        },
        _ => Symptom::Degraded,
    }
}

/// `None` for a cell that passed, or was merely not measured.
pub(crate) fn of(run: &Run, grades: &Grades, trials: &Trials<'_>, cell: CellId) -> Option<Symptom> {
    let fails = |probe| grades.of_probe(probe, cell) == Some(Status::Fail);
    let is_bad_besides = |own| {
        run.probes().any(|probe| probe != own && grades.of_probe(probe, cell).is_some_and(Status::is_bad))
    };
    Some(match grades.of(cell) {
        Status::Pass => return None,
        Status::Untested => match failure(run, cell)?.1.reason() {
            Reason::NoCommonGid | Reason::NoCommonPkey | Reason::LinkLayersDiffer => Symptom::NoPath,
            _ => Symptom::Unprepared,
        },
        _ if grades.of_probe(Probe::ReadBw, cell).is_some_and(Status::is_bad)
            && !is_bad_besides(Probe::ReadBw) =>
        {
            Symptom::Fetch
        }
        Status::Fail if fails(Probe::Reach) => of_reach(run, trials, cell),
        // Without reach, nothing tells a lost payload from the other failures.
        Status::Fail if run.column(Probe::Reach).is_none() => Symptom::Lost,
        Status::Fail if fails(Probe::Rping) && !is_bad_besides(Probe::Rping) => Symptom::Cm,
        Status::Fail
            if fails(Probe::Rping)
                && trials.passed_again(run.cells.ports(cell), Probe::Rping) == Some(false) =>
        {
            Symptom::Cm
        }
        _ => Symptom::Degraded,
    })
}

impl Symptom {
    /// Whether a cell that does not have this symptom would have shown it.
    pub fn is_ruled_out(self, run: &Run, grades: &Grades, cell: CellId, own: Option<Self>) -> bool {
        let passes = |probe| grades.of_probe(probe, cell) == Some(Status::Pass);
        match self {
            Self::Lost => matches!(own, Some(Self::Echo | Self::Large)) || run.probes().any(passes),
            // A pair of unequal MTUs sends the smaller packets, which say nothing of the larger.
            Self::Large => {
                let (source, destination) = run.cells.ports(cell);
                passes(Probe::Reach)
                    && run.facts(source).map(|port| port.mtu) == run.facts(destination).map(|port| port.mtu)
            }
            Self::Echo => passes(Probe::Reach),
            Self::Fetch => passes(Probe::ReadBw),
            Self::Cm => passes(Probe::Rping),
            Self::Degraded => {
                run.probes().all(|probe| matches!(probe, Probe::Rping | Probe::ReadBw) || passes(probe))
                    && run.probes().any(passes)
            }
            Self::NoPath | Self::Unprepared => grades.of(cell) != Status::Untested,
        }
    }
}
