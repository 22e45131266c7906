//! In a fleet of mixed rates, a cell with a slower peer passes although the faster port falls short of
//! its own rate. Such a cell does not clear that port.

use super::Mark;
use crate::{Direction, yardstick::SHARE_OF_CEILING};
use rdmatrix_core::{PortId, Run};
use rdmatrix_proto::PortFacts;

#[derive(Default)]
pub(super) struct Outpaced {
    /// For each port, what its link and slot carry. Empty if all carry the same.
    ceilings: Vec<Option<f64>>,
    /// For each port, the best reading of its bad cells, outbound and inbound.
    shortfalls: Vec<[f32; 2]>,
}

impl Outpaced {
    pub fn new(run: &Run, marks: &[Mark]) -> Self {
        let ceilings: Vec<_> =
            run.port_ids().map(|port| run.facts(port).and_then(PortFacts::ceiling_gbps)).collect();
        let mut known = ceilings.iter().flatten();
        if known.next().is_none_or(|first| known.all(|other| other == first)) {
            return Self::default();
        }
        let mut shortfalls = vec![[0.0; 2]; ceilings.len()];
        for cell in run.cells.ids().filter(|cell| marks[cell.index()] == Mark::Bad) {
            let readings = run.probes().filter(|probe| probe.is_bandwidth());
            let least = readings.filter_map(|probe| run.column(probe)?.latest(cell)?.ok()).reduce(f32::min);
            for (way, port) in <[PortId; 2]>::from(run.cells.ports(cell)).into_iter().enumerate() {
                let best = &mut shortfalls[port.index()][way];
                *best = least.unwrap_or_default().max(*best);
            }
        }
        Self { ceilings, shortfalls }
    }

    /// Whether what is too slow for this port would have passed with this peer.
    pub fn hides(&self, port: PortId, direction: Direction, peer: PortId) -> bool {
        let ceiling = |port: PortId| *self.ceilings.get(port.index())?;
        ceiling(port).zip(ceiling(peer)).is_some_and(|(own, peers)| {
            let reading = self.shortfalls[port.index()][usize::from(direction == Direction::In)];
            peers < own && f64::from(reading) >= SHARE_OF_CEILING * peers
        })
    }
}
