//! Who tells whom that a destination is free.
//!
//! In round k, host i sends to host i + k, which host i + 1 sent to in the round before. So each host gets all its
//! turns from one other, and one connection between them is enough.

use super::{Batch, BatchId};
use rdmatrix_run::HostId;

const NONE: BatchId = BatchId::MAX;

/// The way by which a host gets its turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub from: HostId,
    /// A batch from there to the host, whose path the link can take.
    pub like: BatchId,
}

pub struct Ring {
    /// For each batch, the last one before it at its destination.
    before: Vec<BatchId>,
    /// For each host.
    links: Vec<Option<Link>>,
    takers: Vec<Option<HostId>>,
    is_regular: Vec<bool>,
}

fn batches_before(hosts: usize, batches: &[Batch]) -> Vec<BatchId> {
    let mut at_destinations = vec![Vec::new(); hosts];
    for (id, batch) in (0..).zip(batches) {
        at_destinations[batch.destination.index()].push((batch.round, id));
    }
    let mut before = vec![NONE; batches.len()];
    for mut places in at_destinations {
        places.sort();
        for two in places.windows(2) {
            before[two[1].1 as usize] = two[0].1;
        }
    }
    before
}

impl Ring {
    pub fn new(hosts: usize, batches: &[Batch]) -> Self {
        let before = batches_before(hosts, batches);
        // Each change of sender at a destination, as the host that ends and the one that begins.
        let handovers = || {
            let pairs = before.iter().zip(batches);
            let hosts = pairs.filter_map(|(earlier, batch)| {
                Some((batches.get(*earlier as usize)?.source, batch.source))
            });
            hosts.filter(|(giver, taker)| giver != taker)
        };

        // Where some pairs have no cells, a host has several givers. The nearest comes before most of its flows.
        let distance =
            |giver: HostId, taker: HostId| (giver.index() + hosts - taker.index()) % hosts;
        let mut givers: Vec<Option<HostId>> = vec![None; hosts];
        for (giver, taker) in handovers() {
            let known = &mut givers[taker.index()];
            if known.is_none_or(|known| distance(giver, taker) < distance(known, taker)) {
                *known = Some(giver);
            }
        }

        let (mut links, mut takers) = (vec![None; hosts], vec![None; hosts]);
        for (like, batch) in (0..).zip(batches) {
            let (from, to) = (batch.source, batch.destination);
            if givers[to.index()] == Some(from) && takers[from.index()].is_none() {
                takers[from.index()] = Some(to);
                links[to.index()] = Some(Link { from, like });
            }
        }
        let mut is_regular = vec![true; hosts];
        for (giver, taker) in handovers() {
            if takers[giver.index()] != Some(taker) {
                (is_regular[giver.index()], is_regular[taker.index()]) = (false, false);
            }
        }
        Self {
            before,
            links,
            takers,
            is_regular,
        }
    }

    /// The batch whose end is this one's turn.
    pub fn before(&self, id: BatchId) -> Option<BatchId> {
        Some(self.before[id as usize]).filter(|earlier| *earlier != NONE)
    }

    pub fn link_to(&self, host: HostId) -> Option<Link> {
        self.links[host.index()]
    }

    /// The host that gets its turns from this one.
    pub fn taker(&self, host: HostId) -> Option<HostId> {
        self.takers[host.index()]
    }

    /// Whether all the turns that a host gives and takes go over its two links.
    pub fn is_regular(&self, host: HostId) -> bool {
        self.is_regular[host.index()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schedule::Batches;
    use rdmatrix_run::PortId;

    fn ring(hosts: u32, has_cells: impl Fn(u32, u32) -> bool) -> Ring {
        let mut batches = Batches::new(hosts as usize, false);
        for (from, to) in (0..hosts).flat_map(|from| (0..hosts).map(move |to| (from, to))) {
            if from != to && has_cells(from, to) {
                batches.push(
                    (),
                    (HostId(from), PortId(from)),
                    (HostId(to), PortId(to)),
                    |()| true,
                );
            }
        }
        Ring::new(hosts as usize, &batches.batches)
    }

    #[test]
    fn each_host_gets_its_turns_from_the_next_that_sends() {
        let ring = ring(6, |from, to| from != 2 && to != 2);
        let givers: Vec<_> = HostId::all(6)
            .map(|host| Some(ring.link_to(host)?.from.0))
            .collect();
        assert_eq!(givers, [Some(1), Some(3), None, Some(4), Some(5), Some(0)]);
        assert!(HostId::all(6).all(|host| ring.is_regular(host)));
    }

    #[test]
    fn a_pair_without_cells_leaves_a_turn_to_the_coordinator() {
        let ring = ring(8, |from, to| (from, to) != (2, 6));
        let irregular: Vec<_> = (0..8)
            .filter(|host| !ring.is_regular(HostId(*host)))
            .collect();
        assert_eq!(irregular, [1, 3]);
    }
}
