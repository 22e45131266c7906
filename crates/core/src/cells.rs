//! The ordered pairs of ports that a run covers.

use crate::{CellId, HostId, PortId};
use rdmatrix_proto::Plan;
use std::ops::Range;

/// Sorted by source host, destination host, source port and destination port, so that a pair of hosts' cells lie together.
#[derive(Default)]
pub struct Cells {
    pairs: Vec<(PortId, PortId)>,
    /// Where each host's cells as a source begin, and one entry more.
    rows: Vec<u32>,
    host_of: Vec<HostId>,
}

/// How many cells a plan has, without making them.
pub fn count(plan: &Plan) -> u64 {
    if plan.listed {
        return plan.sources.len() as u64;
    }
    let pairs = |sizes: Vec<u32>| {
        let mut sizes = sizes;
        sizes.sort_unstable();
        sizes
            .chunk_by(|a, b| a == b)
            .map(|group| (group.len() as u64).pow(2))
            .sum::<u64>()
    };
    if plan.cross_rail {
        (plan.ports.len() as u64).pow(2) - pairs(plan.ports.iter().map(|port| port.host).collect())
    } else {
        pairs(plan.ports.iter().map(|port| port.rail).collect()) - plan.ports.len() as u64
    }
}

impl Cells {
    /// The plan's ports are ordered by host, and its listed cells refer to them.
    pub fn new(plan: &Plan, hosts: usize) -> Self {
        let host_of: Vec<_> = plan.ports.iter().map(|port| HostId(port.host)).collect();
        let mut cells = Self {
            pairs: Vec::with_capacity(count(plan) as usize),
            rows: Vec::new(),
            host_of,
        };
        let mut pairs = std::mem::take(&mut cells.pairs);
        if plan.listed {
            pairs.extend(
                plan.sources
                    .iter()
                    .zip(&plan.destinations)
                    .map(|(a, b)| (PortId(*a), PortId(*b))),
            );
            pairs.sort_unstable_by_key(|pair| cells.key(*pair));
            pairs.dedup();
        } else {
            let ports: Vec<_> = PortId::all(plan.ports.len()).zip(&plan.ports).collect();
            let by_host = || ports.chunk_by(|a, b| a.1.host == b.1.host);
            for from in by_host() {
                for to in by_host().filter(|to| to[0].1.host != from[0].1.host) {
                    for (a, own) in from {
                        pairs.extend(
                            to.iter()
                                .filter(|(_, other)| plan.cross_rail || own.rail == other.rail)
                                .map(|(b, _)| (*a, *b)),
                        );
                    }
                }
            }
        }
        let start =
            |host| pairs.partition_point(|(source, _)| cells.host_of[source.index()] < host) as u32;
        cells.rows = HostId::all(hosts + 1).map(start).collect();
        Self { pairs, ..cells }
    }

    fn key(&self, (a, b): (PortId, PortId)) -> (HostId, HostId, PortId, PortId) {
        (self.host_of[a.index()], self.host_of[b.index()], a, b)
    }

    pub fn len(&self) -> usize {
        self.pairs.len()
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    pub fn ids(
        &self,
    ) -> impl DoubleEndedIterator<Item = CellId> + ExactSizeIterator + Clone + use<> {
        CellId::all(self.len())
    }

    pub fn ports(&self, cell: CellId) -> (PortId, PortId) {
        self.pairs[cell.index()]
    }

    pub fn hosts(&self, cell: CellId) -> (HostId, HostId) {
        let (a, b) = self.ports(cell);
        (self.host_of[a.index()], self.host_of[b.index()])
    }

    /// Empty in a run that ended before it had a plan.
    fn row(&self, host: HostId) -> Range<usize> {
        self.rows
            .get(host.index()..host.index() + 2)
            .map_or(0..0, |ends| ends[0] as usize..ends[1] as usize)
    }

    /// The cells whose source is on this host.
    pub fn from(&self, host: HostId) -> impl Iterator<Item = CellId> + use<> {
        self.row(host).map(|index| CellId(index as u32))
    }

    /// Where the cell is if every host has a port on every rail, and all pairs are tested.
    fn place_among_all_pairs(
        &self,
        source: PortId,
        destination: PortId,
        row: &Range<usize>,
    ) -> usize {
        let (from, to) = (
            self.host_of[source.index()].index(),
            self.host_of[destination.index()].index(),
        );
        let rails = (self.host_of.len() / (self.rows.len() - 1)).max(1);
        row.start + (to - usize::from(to > from)) * rails + source.index() % rails
    }

    pub fn find(&self, source: PortId, destination: PortId) -> Option<CellId> {
        self.host_of.get(destination.index())?;
        let row = self.row(*self.host_of.get(source.index())?);
        let guess = self.place_among_all_pairs(source, destination, &row);
        if self.pairs.get(guess) == Some(&(source, destination)) {
            return Some(CellId(guess as u32));
        }
        let key = self.key((source, destination));
        let offset = self.pairs[row.clone()]
            .binary_search_by_key(&key, |pair| self.key(*pair))
            .ok()?;
        Some(CellId((row.start + offset) as u32))
    }

    /// As `find`, and faster if the cell comes right after `previous`.
    pub fn find_after(
        &self,
        previous: CellId,
        source: PortId,
        destination: PortId,
    ) -> Option<CellId> {
        let next = CellId(previous.0 + 1);
        if self.pairs.get(next.index()) == Some(&(source, destination)) {
            Some(next)
        } else {
            self.find(source, destination)
        }
    }

    pub fn reverse(&self, cell: CellId) -> Option<CellId> {
        let (source, destination) = self.ports(cell);
        self.find(destination, source)
    }
}
