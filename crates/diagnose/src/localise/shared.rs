//! Cells that lose only some of their flows. A cell that passed with one flow contradicts no suspect of
//! those, so the suspect is the least thing that they all share.

use super::{Lead, Part, Suspect};
use crate::Direction;
use rdmatrix_core::{CellId, PortId, RailId, Run};
use std::collections::{BTreeMap, BTreeSet};

/// Fewer pairs of ports than this share something by chance.
const LEAST_PAIRS: usize = 3;

/// The way that the cells cross the edge of a set of ports, if all do.
fn crossing(run: &Run, cells: &[CellId], is_inside: impl Fn(PortId) -> bool) -> Option<Direction> {
    let way = |cell: &CellId| match <[PortId; 2]>::from(run.cells.ports(*cell)).map(&is_inside) {
        [true, false] => Some(Direction::Out),
        [false, true] => Some(Direction::In),
        _ => None,
    };
    let ways: BTreeSet<_> = cells.iter().map(way).collect::<Option<_>>()?;
    if ways.len() == 1 { ways.first().copied() } else { Some(Direction::Both) }
}

fn shared(run: &Run, cells: Vec<CellId>) -> Lead {
    let ends = <[PortId; 2]>::from(run.cells.ports(cells[0]));
    let mut found: Vec<_> = ends
        .iter()
        .filter_map(|end| Some((Suspect::Port(*end), crossing(run, &cells, |port| port == *end)?)))
        .collect();
    if let Some(topology) = run.topology.as_ref().filter(|_| found.is_empty()) {
        for switch in 0..topology.switches.len() {
            let under: BTreeSet<_> = topology.under(switch).into_iter().collect();
            let way =
                crossing(run, &cells, |port| run.port(port).leaf.is_some_and(|leaf| under.contains(&leaf)));
            found.extend(way.map(|way| (Suspect::Switch(Part::Uplink, switch), way)));
        }
    }
    let mut found = found.into_iter();
    let (suspect, direction) = found.next().unwrap_or((Suspect::Scattered, Direction::Both));
    Lead { suspect, direction, cells, ties: found.map(|(suspect, _)| suspect).collect() }
}

/// Makes one lead for each rail of the paths and groups that have a cell which `is_partial`.
pub(crate) fn gather_partial(run: &Run, leads: Vec<Lead>, is_partial: impl Fn(CellId) -> bool) -> Vec<Lead> {
    let (mut kept, mut by_rail) = (Vec::new(), BTreeMap::<Option<RailId>, Vec<Lead>>::new());
    for lead in leads {
        let is_loose = matches!(lead.suspect, Suspect::Path(..) | Suspect::Between(..) | Suspect::Scattered);
        if is_loose && lead.cells.iter().any(|cell| is_partial(*cell)) {
            by_rail.entry(run.rail_of(lead.cells[0])).or_default().push(lead);
        } else {
            kept.push(lead);
        }
    }
    for leads in by_rail.into_values() {
        let cells: Vec<_> = leads.iter().flat_map(|lead| &lead.cells).copied().collect();
        let pairs: BTreeSet<_> =
            cells.iter().map(|cell| run.cells.ports(*cell)).map(|(a, b)| (a.min(b), a.max(b))).collect();
        if pairs.len() < LEAST_PAIRS { kept.extend(leads) } else { kept.push(shared(run, cells)) }
    }
    kept
}
