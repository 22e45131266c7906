//! Bad cells that no port, switch or rail explains.

use super::{Evidence, Lead, Mark, Suspect};
use crate::Direction;
use petgraph::unionfind::UnionFind;
use rdmatrix_core::{CellId, PortId};
use std::collections::{BTreeMap, BTreeSet};

/// More single paths than this are one finding, since nobody can work through such a list.
const MOST_PATHS: usize = 100;

fn lead(suspect: Suspect, cells: Vec<CellId>) -> Lead {
    Lead { suspect, direction: Direction::Out, cells, ties: Vec::new() }
}

/// A lead for the cells, if they are several and no cell between their sources and destinations is good.
fn block(evidence: &Evidence<'_>, cells: &[CellId]) -> Option<Lead> {
    let (from, to): (BTreeSet<PortId>, BTreeSet<PortId>) =
        cells.iter().map(|cell| evidence.run.cells.ports(*cell)).unzip();
    let is_good =
        |a: &PortId, b: &PortId| matches!(evidence.mark_between(*a, *b), Mark::Good | Mark::Recovered);
    let is_block = cells.len() > 1 && !from.iter().any(|a| to.iter().any(|b| is_good(a, b)));
    is_block
        .then(|| lead(Suspect::Between(from.into_iter().collect(), to.into_iter().collect()), cells.to_vec()))
}

/// Groups the cells by the set of far ends that their near end fails with.
fn by_far_ends(cells: &[CellId], ends: impl Fn(CellId) -> (PortId, PortId)) -> Vec<Vec<CellId>> {
    let mut rows: BTreeMap<PortId, (BTreeSet<PortId>, Vec<CellId>)> = BTreeMap::new();
    for cell in cells {
        let (near, far) = ends(*cell);
        let row = rows.entry(near).or_default();
        row.0.insert(far);
        row.1.push(*cell);
    }
    let mut groups: BTreeMap<_, Vec<CellId>> = BTreeMap::new();
    rows.into_values().for_each(|(far, cells)| groups.entry(far).or_default().extend(cells));
    groups.into_values().collect()
}

pub fn group(evidence: &Evidence<'_>, cells: Vec<CellId>) -> Vec<Lead> {
    let (run, count) = (evidence.run, evidence.run.ports.len() as u32);
    // Each port is two nodes: a sender and a receiver.
    let mut linked = UnionFind::new(2 * count as usize);
    for (source, destination) in cells.iter().map(|cell| run.cells.ports(*cell)) {
        linked.union(source.0, count + destination.0);
    }
    let mut components: BTreeMap<u32, Vec<CellId>> = BTreeMap::new();
    cells.into_iter().for_each(|cell| {
        components.entry(linked.find_mut(run.cells.ports(cell).0.0)).or_default().push(cell)
    });

    let (mut leads, mut singles) = (Vec::new(), Vec::new());
    for component in components.into_values() {
        let by_source = || by_far_ends(&component, |cell| run.cells.ports(cell));
        let by_destination =
            || by_far_ends(&component, |cell| (run.cells.ports(cell).1, run.cells.ports(cell).0));
        let parts = match block(evidence, &component) {
            Some(_) => vec![component],
            None => std::cmp::min_by_key(by_source(), by_destination(), Vec::len),
        };
        for part in parts {
            match block(evidence, &part) {
                Some(lead) => leads.push(lead),
                None => singles.extend(part),
            }
        }
    }
    if leads.len() + singles.len() > MOST_PATHS {
        let (large, small): (Vec<_>, Vec<_>) =
            leads.into_iter().partition(|lead| lead.cells.len() > MOST_PATHS);
        singles.extend(small.into_iter().flat_map(|lead| lead.cells));
        return large
            .into_iter()
            .chain(Some(lead(Suspect::Scattered, singles)).filter(|lead| !lead.cells.is_empty()))
            .collect();
    }
    let path = |cell| lead(Suspect::Path(run.cells.ports(cell).0, run.cells.ports(cell).1), vec![cell]);
    leads.extend(singles.into_iter().map(path));
    leads
}
