//! Ports that stopped working during the run. The cells that they passed before would contradict them,
//! so they are judged by `reach` as it is repeated at the end.

use crate::trials::{Pair, Trials};
use crate::{Direction, Grades};
use rdmatrix_core::{CellId, PortId, Run};
use rdmatrix_proto::{Probe, Question, Trial};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MOST_PORTS: usize = 32;
const PEERS: usize = 3;

fn reached(run: &Run, cell: CellId) -> bool {
    matches!(run.result(Probe::Reach, cell), Some(Ok(_)))
}

/// The ports with the most cells that failed after `reach` had passed, each with some pairs that `reach` passed.
pub(crate) fn suspects(run: &Run, grades: &Grades, trials: &Trials<'_>) -> Vec<(PortId, Vec<Pair>)> {
    let failed_later = |cell: &CellId| {
        let is_broken = |probe| {
            probe != Probe::Rping
                && run
                    .result(probe, *cell)
                    .is_some_and(|result| result.is_err_and(|fault| !fault.failure.is_untested()))
        };
        grades.of(*cell).is_bad()
            && reached(run, *cell)
            && (run.probes().any(is_broken) || !trials.soak_failures(run.cells.ports(*cell)).is_empty())
    };
    let mut counts = BTreeMap::<PortId, usize>::new();
    for port in
        run.cells.ids().filter(failed_later).flat_map(|cell| <[PortId; 2]>::from(run.cells.ports(cell)))
    {
        *counts.entry(port).or_default() += 1;
    }
    let mut ports: Vec<_> = counts.into_iter().collect();
    ports.sort_by_key(|(_, count)| Reverse(*count));
    let with_pairs = |(port, _): (PortId, usize)| {
        let own = run.cells.from(run.port(port).host).filter(|cell| run.cells.ports(*cell).0 == port);
        let pairs: Vec<_> =
            own.filter(|cell| reached(run, *cell)).map(|cell| run.cells.ports(cell)).collect();
        (port, crate::follow_up::spread(&pairs, PEERS))
    };
    ports.into_iter().take(MOST_PORTS).map(with_pairs).collect()
}

/// The suspects that now reach none of several peers, while others still work.
pub(crate) fn stopped(run: &Run, grades: &Grades, trials: &Trials<'_>) -> Vec<(PortId, Direction)> {
    let repeat =
        |pair: Pair| trials.answers(pair, Question::Again).find(|trial| trial.probe() == Probe::Reach);
    let is_lost = |trial: &Trial| trial.failure.is_some() && trial.delivered != Some(true);
    let suspects = suspects(run, grades, trials);
    let passes = |pair: &Pair| repeat(*pair).is_some_and(|trial| trial.failure.is_none());
    let some_work = suspects.iter().any(|(_, pairs)| pairs.iter().any(passes));
    let judged = |(port, pairs): &(PortId, Vec<Pair>)| {
        let out: Vec<_> = pairs
            .iter()
            .map(|pair| repeat(*pair).filter(|trial| trial.failure.is_some()))
            .collect::<Option<_>>()?;
        let back: Vec<_> = pairs.iter().map(|(own, peer)| repeat((*peer, *own))).collect::<Option<_>>()?;
        let direction = match (out.into_iter().all(is_lost), back.into_iter().all(is_lost)) {
            (true, true) => Direction::Both,
            (true, false) => Direction::Out,
            (false, true) => Direction::In,
            (false, false) => return None,
        };
        (some_work && pairs.len() >= 2).then_some((*port, direction))
    };
    suspects.iter().filter_map(judged).collect()
}
