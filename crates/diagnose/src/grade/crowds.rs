//! Where flows collide by design, most cells read low, and measuring them all again would take several times as
//! long as the run. Their ports and the cables between them have each been seen to carry the full rate, which
//! leaves only a fault of the one pair. So only the readings that are too low for a collision are taken again.

use rdmatrix_proto::{Crowding, Probe};
use rdmatrix_run::matrix::Column;
use rdmatrix_run::{CellId, Run};
use rustc_hash::FxHashMap;

/// One probe's crowdings, each with whether it has each port.
pub(super) struct Crowds<'a> {
    run: &'a Run,
    each: Vec<(&'a Crowding, Vec<bool>)>,
    /// For each port, a number for its switch if that is known. Flows within one switch meet no others.
    switches: Vec<Option<usize>>,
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
        let (mut numbers, mut switches) = (FxHashMap::default(), Vec::new());
        for port in run.port_ids().filter(|_| !each.is_empty()) {
            let next = numbers.len();
            switches.push(
                run.switch_of(port)
                    .map(|name| *numbers.entry(name).or_insert(next)),
            );
        }
        Self {
            run,
            each,
            switches,
        }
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
        let share_switch = || {
            let [from, to] = [source, destination].map(|port| self.switches[port.index()]);
            from.is_some() && from == to
        };
        self.each.iter().any(covers) && !share_switch()
    }
}
