//! Faults that good cells cannot contradict: those cells passed with another flow, or before the fault
//! began. The suspect is then the least thing that the bad cells share.

use super::{Lead, Part, Suspect};
use crate::Direction;
use rdmatrix_core::{CellId, PortId, RailId, Run, rails::most_common};
use std::collections::{BTreeMap, BTreeSet};

/// Fewer pairs of ports than this share something by chance.
const LEAST_PAIRS: usize = 3;
/// More ports than this are likelier to share a link that the topology does not show.
const MOST_PORTS: usize = 2;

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

fn pairs(run: &Run, cells: &[CellId]) -> BTreeSet<[PortId; 2]> {
    cells.iter().map(|cell| run.cells.ports(*cell)).map(|(a, b)| [a.min(b), a.max(b)]).collect()
}

/// Ports that each have enough pairs, if those hold all the cells.
fn of_ports(run: &Run, mut cells: Vec<CellId>) -> Option<Vec<Lead>> {
    let mut leads = Vec::new();
    while !cells.is_empty() {
        let (port, _) = most_common(pairs(run, &cells).into_iter().flatten())
            .filter(|(_, count)| *count >= LEAST_PAIRS)?;
        let own: Vec<_> = cells
            .extract_if(.., |cell| <[PortId; 2]>::from(run.cells.ports(*cell)).contains(&port))
            .collect();
        let direction = crossing(run, &own, |other| other == port)?;
        leads.push(Lead { suspect: Suspect::Port(port), direction, cells: own, ties: Vec::new() });
        if leads.len() > MOST_PORTS {
            return None;
        }
    }
    Some(leads)
}

/// The uplinks that all the cells cross, from most of the ports behind them.
fn of_uplinks(run: &Run, cells: &[CellId]) -> Option<Lead> {
    let (topology, rail) = (run.topology.as_ref()?, run.rail_of(cells[0])?);
    let touched: BTreeSet<_> = pairs(run, cells).into_iter().flatten().collect();
    let mut found = (0..topology.switches.len()).filter_map(|switch| {
        let under: BTreeSet<_> = topology.under(switch).into_iter().collect();
        let is_behind = |port: PortId| run.port(port).leaf.is_some_and(|leaf| under.contains(&leaf));
        let way = crossing(run, cells, is_behind)?;
        let count = touched.iter().filter(|port| is_behind(**port)).count();
        let is_most = count > 1 && 2 * count > run.ports_on(rail).filter(|port| is_behind(*port)).count();
        is_most.then_some((Suspect::Switch(Part::Uplink, switch), way))
    });
    let (suspect, direction) = found.next()?;
    Some(Lead {
        suspect,
        direction,
        cells: cells.to_vec(),
        ties: found.map(|(suspect, _)| suspect).collect(),
    })
}

fn scattered(cells: Vec<CellId>) -> Lead {
    Lead { suspect: Suspect::Scattered, direction: Direction::Both, cells, ties: Vec::new() }
}

fn shared(run: &Run, cells: Vec<CellId>) -> Vec<Lead> {
    match (of_ports(run, cells.clone()), of_uplinks(run, &cells)) {
        (Some(ports), uplinks) if ports.len() == 1 || uplinks.is_none() => ports,
        (_, uplinks) => vec![uplinks.unwrap_or_else(|| scattered(cells))],
    }
}

/// One lead for cells of a rail that stopped during the run, and whose ports still reach others.
pub(crate) fn gather_stopped(run: &Run, cells: Vec<CellId>) -> Option<Lead> {
    (pairs(run, &cells).len() >= LEAST_PAIRS)
        .then(|| of_uplinks(run, &cells).unwrap_or_else(|| scattered(cells)))
}

/// Gathers, rail by rail, the paths and groups that have a cell which `is_partial`.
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
        kept.extend(if pairs(run, &cells).len() < LEAST_PAIRS { leads } else { shared(run, cells) });
    }
    kept
}
