//! Groups cells into batches, and gives each its round.

use rdmatrix_proto::limits::CONNECTIONS_PER_JOB;
use rdmatrix_run::{HostId, PortId};
use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Batch {
    pub source: HostId,
    pub destination: HostId,
    pub round: u32,
    items: Range<u32>,
}

/// In which round one host sends to another. In a round, no host sends twice or receives twice.
/// In half duplex none does both: the pairs of a round-robin tournament play one way, then the other.
pub fn round(hosts: u32, source: HostId, destination: HostId, half_duplex: bool) -> u32 {
    let (a, b) = (source.0, destination.0);
    if !half_duplex {
        return (b + hosts - a) % hosts - 1;
    }
    let circle = hosts - (1 - hosts % 2);
    let game = if a.max(b) == circle {
        2 * a.min(b)
    } else {
        a + b
    } % circle;
    2 * game + u32::from(a > b)
}

/// Items, which stand for cells, in batches.
pub struct Batches<T> {
    pub batches: Vec<Batch>,
    items: Vec<T>,
    hosts: u32,
    half_duplex: bool,
    /// The ports in the last batch.
    ports: Vec<PortId>,
}

impl<T> Batches<T> {
    pub fn new(hosts: usize, half_duplex: bool) -> Self {
        Self {
            batches: Vec::new(),
            items: Vec::new(),
            hosts: hosts as u32,
            half_duplex,
            ports: Vec::new(),
        }
    }

    /// Adds an item to the last batch if it fits there and `joins` says so of the batch's last item, or else to a new one.
    pub fn push(
        &mut self,
        item: T,
        from: (HostId, PortId),
        to: (HostId, PortId),
        joins: impl FnOnce(&T) -> bool,
    ) {
        let fits = self
            .batches
            .last()
            .is_some_and(|last| (last.source, last.destination) == (from.0, to.0))
            && self.ports.len() < 2 * CONNECTIONS_PER_JOB
            && !self
                .ports
                .iter()
                .any(|port| *port == from.1 || *port == to.1)
            && self.items.last().is_some_and(joins);
        let at = self.items.len() as u32;
        match self.batches.last_mut() {
            Some(last) if fits => last.items.end += 1,
            _ => {
                let round = round(self.hosts, from.0, to.0, self.half_duplex);
                self.batches.push(Batch {
                    source: from.0,
                    destination: to.0,
                    round,
                    items: at..at + 1,
                });
                self.ports.clear();
            }
        }
        self.ports.extend([from.1, to.1]);
        self.items.push(item);
    }

    /// Adds a batch that has no round.
    pub fn push_whole(
        &mut self,
        items: impl Iterator<Item = T>,
        source: HostId,
        destination: HostId,
    ) {
        let first = self.items.len() as u32;
        self.items.extend(items);
        self.batches.push(Batch {
            source,
            destination,
            round: 0,
            items: first..self.items.len() as u32,
        });
    }

    pub fn items_of(&self, batch: &Batch) -> &[T] {
        &self.items[batch.items.start as usize..batch.items.end as usize]
    }

    pub fn item_count(&self) -> usize {
        self.items.len()
    }
}
