//! The same cell in two runs. Ports are matched by their names, or by host and rail where one was not seen.

use super::CellChange;
use rdmatrix_core::{CellId, PortId, Run};
use rdmatrix_diagnose::{Assessment, Status};
use rdmatrix_proto::Probe;
use rustc_hash::FxHashMap;

/// For each port of the first run, that of the second.
fn same_ports(old: &Run, new: &Run) -> Vec<Option<PortId>> {
    let hosts: FxHashMap<_, _> = new.hosts.iter().map(|host| (&host.name, host)).collect();
    let same = |port: PortId| {
        let mut others = hosts.get(&old.host_of(port).name)?.ports.iter().copied();
        let is_named_alike = |other: &PortId| new.port(*other).name == old.port(port).name;
        let stands_in = |other: &PortId| {
            new.port(*other).rail == old.port(port).rail
                && (old.facts(port).is_none() || new.facts(*other).is_none())
        };
        others
            .clone()
            .find(is_named_alike)
            .or_else(|| others.find(stands_in))
    };
    old.port_ids().map(same).collect()
}

pub struct Twins<'a> {
    pub before: &'a Assessment<'a>,
    pub after: &'a Assessment<'a>,
    ports: Vec<Option<PortId>>,
}

impl<'a> Twins<'a> {
    pub fn new(before: &'a Assessment<'a>, after: &'a Assessment<'a>) -> Self {
        let ports = same_ports(before.run, after.run);
        Self {
            before,
            after,
            ports,
        }
    }

    /// The second run's cell for one of the first.
    pub fn of(&self, cell: CellId) -> Option<CellId> {
        let (source, destination) = self.before.run.cells.ports(cell);
        (self.after.run.cells).find(
            self.ports[source.index()]?,
            self.ports[destination.index()]?,
        )
    }

    /// Whether the cell passes now, in every probe that it was bad in.
    pub fn is_cleared(&self, cell: CellId) -> bool {
        let Some(twin) = self.of(cell) else {
            return false;
        };
        let was_bad =
            |probe: &Probe| (self.before.grades.of_probe(*probe, cell)).is_some_and(Status::is_bad);
        let mut bad = self.before.run.probes().filter(was_bad);
        self.after.grades.of(twin) == Status::Pass
            && bad.all(|probe| self.after.grades.of_probe(probe, twin).is_some())
    }

    pub fn change(&self, cell: CellId, [before, after]: [String; 2]) -> CellChange {
        let run = self.before.run;
        let (source, destination) = run.cells.ports(cell);
        CellChange {
            source: run.full_name(source),
            destination: run.full_name(destination),
            before,
            after,
        }
    }
}
