//! What changed between two runs. Cells are matched by their ports' names, or by host and rail where a port was not seen.

use crate::inventory::{self, Named};
use crate::reading;
use rdmatrix_core::{CellId, PortId, Run, words};
use rdmatrix_diagnose::{Assessment, Finding, Severity, Status};
use rdmatrix_proto::{HostFacts, Probe};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// The least fall that is reported, however steady the readings are.
const LEAST_FALL: f64 = 0.1;
/// A software provider's healthy readings spread threefold.
const LEAST_SOFTWARE_FALL: f64 = 0.8;

#[derive(Serialize)]
pub struct CellChange {
    pub source: String,
    pub destination: String,
    pub before: String,
    pub after: String,
}

#[derive(Default, Serialize)]
pub struct Diff {
    /// Cells that were bad, or that a fault left untested, and pass.
    pub fixed: Vec<CellChange>,
    /// Cells that are bad and were not, or that passed and that a fault now leaves untested.
    pub broke: Vec<CellChange>,
    /// Cells that pass in both, and whose reading fell by more than the readings' own spread.
    pub slower: Vec<CellChange>,
    pub still_bad: usize,
    /// Cells that were bad, and that the second run did not measure.
    pub not_retested: usize,
    pub repaired_findings: Vec<String>,
    pub new_findings: Vec<String>,
    pub inventory: Vec<String>,
}

fn values(facts: &HostFacts) -> BTreeMap<String, String> {
    let known = |prefix: String, named: Named| Some((format!("{prefix}{}", named.0), named.1?));
    let mut values: BTreeMap<_, _> = inventory::host_values(facts)
        .into_iter()
        .filter_map(|named| known(String::new(), named))
        .collect();
    for port in &facts.ports {
        let named = inventory::port_values(port)
            .into_iter()
            .chain([("Address", inventory::address(port))]);
        values.extend(named.filter_map(|named| known(format!("{} ", port.name()), named)));
    }
    values.extend(facts.module_parameters.clone());
    values
}

fn inventory_changes(before: &Run, after: &Run) -> Vec<String> {
    let earlier: FxHashMap<_, _> = before.hosts.iter().map(|host| (&host.name, host)).collect();
    let mut changes = Vec::new();
    for host in &after.hosts {
        let Some(old) = earlier.get(&host.name) else {
            changes.push(format!("{}: only in the second run", host.name));
            continue;
        };
        let Some((old, new)) = old
            .facts
            .as_ref()
            .map(values)
            .zip(host.facts.as_ref().map(values))
        else {
            continue;
        };
        for key in old
            .keys()
            .chain(new.keys())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter(|key| old.get(*key) != new.get(*key))
        {
            let [was, is] =
                [&old, &new].map(|values| values.get(key).map_or("none", String::as_str));
            changes.push(format!("{}: {key} was {was}, and is {is}", host.name));
        }
    }
    let later: BTreeSet<_> = after.hosts.iter().map(|host| &host.name).collect();
    changes.extend(
        before
            .hosts
            .iter()
            .filter(|host| !later.contains(&host.name))
            .map(|host| format!("{}: only in the first run", host.name)),
    );
    changes
}

/// Four standard deviations of the ratio between the runs' readings, from its median absolute deviation.
/// It is taken around the median ratio, so that a fall of all cells alike is not mistaken for noise.
fn noise(ratios: &mut [f64]) -> f64 {
    let median = |values: &mut [f64]| {
        if values.is_empty() {
            0.0
        } else {
            *values
                .select_nth_unstable_by(values.len() / 2, f64::total_cmp)
                .1
        }
    };
    let centre = median(ratios);
    ratios
        .iter_mut()
        .for_each(|ratio| *ratio = (*ratio - centre).abs());
    4.0 * 1.483 * median(ratios)
}

fn is_same(a: &Finding, b: &Finding) -> bool {
    (a.cause, &a.hosts, &a.ports) == (b.cause, &b.hosts, &b.ports)
}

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

/// For each cell, whether a finding such as a dead link or a lost agent is why it is untested.
fn prevented(assessment: &Assessment<'_>) -> Vec<bool> {
    let mut prevented = vec![false; assessment.run.cells.len()];
    for cell in assessment
        .findings
        .iter()
        .flat_map(|finding| &finding.cells)
    {
        prevented[cell.index()] = assessment.grades.of(*cell) == Status::Untested;
    }
    prevented
}

pub fn compare(before: &Assessment<'_>, after: &Assessment<'_>) -> Diff {
    let (old, new) = (before.run, after.run);
    let (same, was_prevented, is_prevented) =
        (same_ports(old, new), prevented(before), prevented(after));
    let twin = |cell: CellId| {
        let (source, destination) = old.cells.ports(cell);
        new.cells
            .find(same[source.index()]?, same[destination.index()]?)
    };
    let state = |assessment: &Assessment<'_>, probe, cell| {
        let rate = reading(assessment, probe, cell)
            .map(|gbps| format!(" at {}", words::rate(gbps.into())));
        format!(
            "{}{}",
            assessment.grades.of(cell).name(),
            rate.unwrap_or_default()
        )
    };
    let change = |probe, cell, twin| {
        let (source, destination) = old.cells.ports(cell);
        CellChange {
            source: old.full_name(source),
            destination: old.full_name(destination),
            before: state(before, probe, cell),
            after: state(after, probe, twin),
        }
    };

    let mut diff = Diff {
        inventory: inventory_changes(old, new),
        ..Diff::default()
    };
    // A cell is fixed only if every probe that it was bad in has passed since.
    let is_cleared = |cell, twin| {
        let was_bad = |probe: &Probe| {
            before
                .grades
                .of_probe(*probe, cell)
                .is_some_and(Status::is_bad)
        };
        after.grades.of(twin) == Status::Pass
            && old
                .probes()
                .filter(was_bad)
                .all(|probe| after.grades.of_probe(probe, twin).is_some())
    };
    for cell in old.cells.ids() {
        match (
            before.grades.of(cell).is_bad(),
            twin(cell).map(|twin| (twin, after.grades.of(twin).is_bad())),
        ) {
            (true, Some((_, true))) => diff.still_bad += 1,
            (true, Some((twin, false))) if is_cleared(cell, twin) => {
                diff.fixed.push(change(Probe::WriteBw, cell, twin))
            }
            (true, _) => diff.not_retested += 1,
            (false, Some((twin, true))) => diff.broke.push(change(Probe::WriteBw, cell, twin)),
            (false, Some((twin, false))) => {
                match (was_prevented[cell.index()], is_prevented[twin.index()]) {
                    (true, true) => diff.still_bad += 1,
                    (true, false) if is_cleared(cell, twin) => {
                        diff.fixed.push(change(Probe::WriteBw, cell, twin))
                    }
                    (true, false) => diff.not_retested += 1,
                    (false, true) if before.grades.of(cell) == Status::Pass => {
                        diff.broke.push(change(Probe::WriteBw, cell, twin))
                    }
                    (false, _) => {}
                }
            }
            (false, None) => diff.not_retested += usize::from(was_prevented[cell.index()]),
        }
    }
    for probe in old.probes().filter(|probe| probe.is_bandwidth()) {
        let ratio = |cell| {
            let twin = twin(cell).filter(|twin| {
                before.grades.of(cell) == Status::Pass && after.grades.of(*twin) == Status::Pass
            })?;
            // A reading that was taken alone is not comparable with one from the busy fabric.
            let (was, is) = (
                old.result(probe, cell)?.ok()?,
                new.result(probe, twin)?.ok()?,
            );
            Some((cell, twin, f64::from(is / was).ln())).filter(|(.., ratio)| ratio.is_finite())
        };
        let noise = noise(
            &mut old
                .cells
                .ids()
                .filter_map(ratio)
                .map(|(.., ratio)| ratio)
                .collect::<Vec<_>>(),
        );
        let least = |cell| {
            -(1.0
                - if before.yardstick.is_software(cell) {
                    LEAST_SOFTWARE_FALL
                } else {
                    LEAST_FALL
                })
            .ln()
        };
        let fallen = old
            .cells
            .ids()
            .filter_map(ratio)
            .filter(|(cell, _, ratio)| -ratio > noise.max(least(*cell)));
        diff.slower
            .extend(fallen.map(|(cell, twin, _)| change(probe, cell, twin)));
    }

    let grave = |finding: &&Finding| finding.severity != Severity::Note;
    let is_repaired = |finding: &&Finding| {
        let is_seen = |name: &String| {
            new.hosts
                .iter()
                .any(|host| host.name == *name && host.facts.is_some())
        };
        let mut bad = finding
            .cells
            .iter()
            .filter(|cell| before.grades.of(**cell).is_bad());
        !after.findings.iter().any(|other| is_same(finding, other))
            && finding.hosts.iter().all(is_seen)
            && bad.all(|cell| twin(*cell).is_some_and(|twin| is_cleared(*cell, twin)))
    };
    diff.repaired_findings = before
        .findings
        .iter()
        .filter(grave)
        .filter(is_repaired)
        .map(|finding| finding.summary.clone())
        .collect();
    let is_new = |finding: &&Finding| !before.findings.iter().any(|other| is_same(finding, other));
    diff.new_findings = after
        .findings
        .iter()
        .filter(grave)
        .filter(is_new)
        .map(|finding| finding.summary.clone())
        .collect();
    diff
}
