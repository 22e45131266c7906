//! Where flows collide by design, most cells read low, and measuring them all again would take several times as
//! long as the run. Their ports and the cables between them have each been seen to carry the full rate, which
//! leaves only a fault of the one pair. So only the readings that are too low for a collision are taken again.

use rdmatrix_proto::{Crowding, Probe};
use rdmatrix_run::matrix::Column;
use rdmatrix_run::{CellId, Run};
use rustc_hash::FxHashMap;

/// One probe's crowdings, each with whether it has each port as a source and as a destination.
pub(super) struct Crowds<'a> {
    run: &'a Run,
    each: Vec<(&'a Crowding, Vec<[bool; 2]>)>,
    /// For each port, a number for its switch if that is known. Flows within one switch meet no others.
    switches: Vec<Option<usize>>,
}

impl<'a> Crowds<'a> {
    pub fn new(run: &'a Run, probe: Probe) -> Self {
        let mut each = Vec::new();
        for crowding in run.crowdings.iter().filter(|own| own.probe() == probe) {
            let mut has_port = vec![[false; 2]; run.ports.len()];
            for (end, ports) in [&crowding.sources, &crowding.destinations]
                .into_iter()
                .enumerate()
            {
                for port in ports {
                    has_port[*port as usize][end] = true;
                }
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
        let covers = |(crowding, has_port): &(&Crowding, Vec<[bool; 2]>)| {
            has_port[source.index()][0]
                && has_port[destination.index()][1]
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
