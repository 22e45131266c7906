//! Where flows collide by design, most cells read low, and measuring them all again would take several times as
//! long as the run. Their ports and the cables between them have each been seen to carry the full rate, which
//! leaves only a fault of the one pair. So only the readings that are too low for a collision are taken again.

use rdmatrix_proto::{Crowding, Probe};
use rdmatrix_run::matrix::Column;
use rdmatrix_run::{CellId, Run};

/// One probe's crowdings, each with whether it has each port.
pub(super) struct Crowds<'a> {
    run: &'a Run,
    each: Vec<(&'a Crowding, Vec<bool>)>,
}

impl<'a> Crowds<'a> {
    pub fn new(run: &'a Run, probe: Probe) -> Self {
        let mut each = Vec::new();
        for crowding in run.crowdings.iter().filter(|own| own.probe() == probe) {
            let mut has_port = vec![false; run.ports.len()];
            for port in &crowding.ports {
                has_port[*port as usize] = true;
            }
            each.push((crowding, has_port));
        }
        Self { run, each }
    }

    /// Whether collisions explain the cell's first reading, if that is low.
    #[inline]
    pub fn explain(&self, column: &Column, cell: CellId, gbps: f32) -> bool {
        let (source, destination) = self.run.cells.ports(cell);
        let covers = |(crowding, has_port): &(&Crowding, Vec<bool>)| {
            has_port[source.index()]
                && has_port[destination.index()]
                && gbps >= crowding.least_gbps
                && (crowding.from_ms..=crowding.until_ms).contains(&column.began(cell).0)
        };
        let leaves = [source, destination].map(|port| self.run.port(port).leaf);
        self.each.iter().any(covers) && (leaves[0].is_none() || leaves[0] != leaves[1])
    }
}
