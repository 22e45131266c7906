//! The cells that need no search for a suspect: a fact explains them, or they stopped during the run.

use super::Case;
use crate::checks::{self, Claim, Sign};
use crate::localise::{self, Lead, Suspect};
use crate::symptom::Symptom;
use crate::{Status, cause, late};
use rdmatrix_core::{CellId, PortId};
use rdmatrix_proto::Probe;
use std::collections::BTreeSet;

impl Case<'_> {
    fn sign(&self, cell: CellId) -> Sign {
        let (run, status) = (self.run, self.grades.of(cell));
        let reading = |probe: Probe| match run.column(probe)?.latest(cell)?.ok()? {
            gbps if probe.is_bandwidth() => Some((f64::from(gbps), self.yardstick.floor(probe, cell).gbps)),
            _ => (self.grades.of_probe(probe, cell) == Some(Status::Slow)).then_some((0.0, f64::INFINITY)),
        };
        let is_slow = status == Status::Slow || (status == Status::Untested && self.low.contains_key(&cell));
        let readings = run.probes().filter(|_| is_slow).filter_map(reading);
        let mtus = <[PortId; 2]>::from(run.cells.ports(cell)).map(|port| run.facts(port)?.mtu);
        Sign {
            symptom: self.symptom(cell),
            slowness: readings.filter(|(gbps, floor)| gbps < floor).min_by(|a, b| a.0.total_cmp(&b.0)),
            mtu: mtus[0].min(mtus[1]),
        }
    }

    pub(super) fn claim_by_facts(&mut self) {
        let mut claims: Vec<Vec<(usize, Claim)>> = vec![Vec::new(); self.run.ports.len()];
        for (finding, claim) in checks::all(self.run) {
            let of_hosts = finding.host_ids.iter().flat_map(|host| &self.run.host(*host).ports);
            let ports: Vec<_> = if !finding.port_ids.is_empty() {
                finding.port_ids.clone()
            } else {
                of_hosts.copied().collect()
            };
            ports
                .iter()
                .filter(|_| claim != Claim::Nothing)
                .for_each(|port| claims[port.index()].push((self.findings.len(), claim)));
            self.findings.push(finding);
        }
        self.attach(|case, cell| {
            let (source, destination) = case.run.cells.ports(cell);
            let covers = |claim: &Claim| claim.covers(&case.sign(cell));
            let rivals = claims[source.index()].iter().chain(&claims[destination.index()]);
            rivals.filter(|(_, claim)| covers(claim)).map(|(index, _)| *index).min()
        });
    }

    pub(super) fn claim_by_stopped_ports(&mut self) {
        for (port, direction) in late::stopped(self.run, self.trials) {
            let is_own = |cell: &mut CellId| {
                self.grades.of(*cell).is_bad()
                    && <[PortId; 2]>::from(self.run.cells.ports(*cell)).contains(&port)
            };
            let cells: Vec<_> = self.open.extract_if(.., is_own).collect();
            if !cells.is_empty() {
                let lead = Lead { suspect: Suspect::Port(port), direction, cells, ties: Vec::new() };
                let why =
                    "It passed `reach` earlier, and at the end fails it with every peer that was tried.";
                self.findings.push(cause::finding(self, Symptom::Lost, lead).because(why));
            }
        }
    }

    /// A soak repeats every cell, so there the good ones still count.
    pub(super) fn claim_by_stopped_paths(&mut self) {
        let (run, trials) = (self.run, self.trials);
        let has_stopped = |cell: CellId| late::has_stopped(run, trials, run.cells.ports(cell));
        let stopped = self.open.iter().filter(|cell| run.settings.soak_us == 0 && has_stopped(**cell));
        for rail in stopped.filter_map(|cell| run.rail_of(*cell)).collect::<BTreeSet<_>>() {
            // Loss breaks cells now and then, and has the counters to show for it.
            if self.lossy.iter().any(|(port, _)| run.port(*port).rail == rail) {
                continue;
            }
            let is_own = |cell: &CellId| {
                run.rail_of(*cell) == Some(rail)
                    && (has_stopped(*cell) || late::broke_later(run, trials, *cell))
            };
            if let Some(lead) =
                localise::gather_stopped(run, self.open.iter().copied().filter(is_own).collect())
            {
                self.open.retain(|cell| !is_own(cell));
                let why = "These cells passed `reach` earlier in the run, and those that were tried at the end fail it.";
                self.findings.push(cause::finding(self, Symptom::Lost, lead).because(why));
            }
        }
    }
}
