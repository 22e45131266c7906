//! Ports that stopped working during the run, or since the run that it retests. The cells that they
//! passed before would contradict them, so they are judged by `reach` as it is repeated at the end.

use crate::trials::{Pair, Trials};
use crate::{Direction, follow_up::spread};
use rdmatrix_core::{CellId, PortId, Run};
use rdmatrix_proto::{PortFacts, Probe, Question, Trial};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MOST_PORTS: usize = 32;
const PEERS: usize = 2;

fn reached(run: &Run, cell: CellId) -> bool {
    matches!(run.result(Probe::Reach, cell), Some(Ok(_)))
}

pub(crate) fn failed_incasts(run: &Run) -> impl Iterator<Item = Pair> {
    let has_failed = |trial: &&Trial| {
        trial.question() == Question::Incast && trial.failure.is_some_and(|failure| !failure.is_untested())
    };
    run.trials.iter().filter(has_failed).map(|trial| (PortId(trial.source), PortId(trial.destination)))
}

/// Whether the pair passed `reach` in the matrix, and failed it at the end.
pub(crate) fn has_stopped(run: &Run, trials: &Trials<'_>, pair: Pair) -> bool {
    trials.passed_again(pair, Probe::Reach) == Some(false)
        && run.cells.find(pair.0, pair.1).is_some_and(|cell| reached(run, cell))
}

/// Whether the cell passed `reach`, and then failed a timed probe or the soak.
pub(crate) fn broke_later(run: &Run, trials: &Trials<'_>, cell: CellId) -> bool {
    let fails = |probe| matches!(run.result(probe, cell), Some(Err(fault)) if !fault.failure.is_untested());
    let is_broken = [Probe::WriteBw, Probe::ReadBw, Probe::SendBw, Probe::Latency].into_iter().any(fails)
        || !trials.soak_failures(run.cells.ports(cell)).is_empty();
    is_broken && reached(run, cell)
}

/// In a retest, the ports that failed `reach` and passed it nowhere, each with some pairs that passed last time.
fn silent_since(run: &Run) -> Vec<(PortId, Vec<Pair>)> {
    if !run.leaves_out_passed_cells() {
        return Vec::new();
    }
    let (mut failures, mut works) = (vec![0usize; run.ports.len()], vec![false; run.ports.len()]);
    for cell in run.cells.ids() {
        let has_failed =
            matches!(run.result(Probe::Reach, cell), Some(Err(fault)) if !fault.failure.is_untested());
        for port in <[PortId; 2]>::from(run.cells.ports(cell)) {
            failures[port.index()] += usize::from(has_failed);
            works[port.index()] |= reached(run, cell);
        }
    }
    let mut ports: Vec<_> =
        run.port_ids().filter(|port| failures[port.index()] > 0 && !works[port.index()]).collect();
    ports.sort_by_key(|port| Reverse(failures[port.index()]));
    let with_pairs = |port: PortId| {
        let passed_before = |peer: &PortId| {
            run.port(*peer).host != run.port(port).host
                && run.cells.find(port, *peer).is_none()
                && run.facts(*peer).is_some_and(PortFacts::is_active)
                && run.host_of(*peer).losses.is_empty()
        };
        let peers: Vec<_> = run.ports_on(run.port(port).rail).filter(passed_before).collect();
        (port, spread(&peers, PEERS + 1).into_iter().map(|peer| (port, peer)).collect())
    };
    ports.into_iter().take(MOST_PORTS).map(with_pairs).collect()
}

/// The ports with the most cells that failed after `reach` had passed, each with some pairs that `reach` passed.
pub(crate) fn suspects(run: &Run, trials: &Trials<'_>) -> Vec<(PortId, Vec<Pair>)> {
    let is_broken = |cell: CellId| broke_later(run, trials, cell);
    let broken = run.cells.ids().filter(|cell| is_broken(*cell)).map(|cell| run.cells.ports(cell));
    let mut counts = BTreeMap::<PortId, usize>::new();
    broken
        .chain(failed_incasts(run))
        .flat_map(<[PortId; 2]>::from)
        .for_each(|port| *counts.entry(port).or_default() += 1);
    let mut ports: Vec<_> = counts.keys().copied().collect();
    ports.sort_by_key(|port| Reverse(counts[port]));
    let with_pairs = |port: PortId| {
        let own = run.cells.from(run.port(port).host).filter(|cell| run.cells.ports(*cell).0 == port);
        let mut own: Vec<_> = own.filter(|cell| reached(run, *cell)).collect();
        let unbroken: Vec<_> = own.iter().copied().filter(|cell| !is_broken(*cell)).collect();
        let mut chosen = [spread(&own, PEERS), spread(&unbroken, PEERS)].concat();
        // If it was cut off together with others, those have failed most too, and it still reaches them.
        own.sort_by_key(|cell| Reverse(counts.get(&run.cells.ports(*cell).1)));
        chosen.extend(own.iter().take(PEERS));
        chosen.sort_unstable();
        chosen.dedup();
        (port, chosen.into_iter().map(|cell| run.cells.ports(cell)).collect())
    };
    ports.into_iter().take(MOST_PORTS).map(with_pairs).chain(silent_since(run)).collect()
}

/// The suspects that now reach none of several peers, while others still work.
pub(crate) fn stopped(run: &Run, trials: &Trials<'_>) -> Vec<(PortId, Direction)> {
    let repeat =
        |pair: Pair| trials.answers(pair, Question::Again).find(|trial| trial.probe() == Probe::Reach);
    let is_lost = |trial: &Trial| trial.failure.is_some() && trial.delivered != Some(true);
    let suspects = suspects(run, trials);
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
        // The peers of a retest's silent port may have shown in their own cells that they work.
        let works_now = |(own, peer): &Pair| {
            run.cells.find(*own, *peer).is_none()
                && run
                    .cells
                    .from(run.port(*peer).host)
                    .any(|cell| run.cells.ports(cell).0 == *peer && reached(run, cell))
        };
        ((some_work || pairs.iter().any(works_now)) && pairs.len() >= 2).then_some((*port, direction))
    };
    suspects.iter().filter_map(judged).collect()
}
