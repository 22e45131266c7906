//! Findings that say the same are said once.

use crate::finding::{Cause, Finding, Scope, Severity, Topic};
use rdmatrix_core::{PortId, Run, words};
use std::collections::BTreeMap;

/// A merged finding keeps this many lines of evidence.
const MOST_EVIDENCE: usize = 8;

/// The first of the findings, with the ports, cells and evidence of all.
fn combined(run: &Run, mut group: Vec<Finding>) -> Finding {
    let mut merged = group.remove(0);
    for other in group {
        merged.port_ids.extend(other.port_ids);
        merged.cells.extend(other.cells);
        merged.blame.is_own |= other.blame.is_own;
        let has_room = merged.evidence.len() < MOST_EVIDENCE;
        for line in other.evidence {
            if has_room && !merged.evidence.contains(&line) {
                merged.evidence.push(line);
            }
        }
    }
    let mut ports = std::mem::take(&mut merged.port_ids);
    ports.sort_unstable();
    let names: Vec<_> = ports.iter().map(|port| run.full_name(*port)).collect();
    let subject = if names.len() == 2 {
        names.join(" and ")
    } else {
        words::some_of(&names, 4)
    };
    merged.summary = format!("{subject}: {}", merged.predicate);
    merged.with_ports(run, ports)
}

/// Makes one finding of those that say the same of all of a host's ports, or of its swapped cables.
fn merge_by_host(run: &Run, group: Vec<Finding>) -> Vec<Finding> {
    let host = run.host(group[0].host_ids[0]);
    if group.len() < 2 {
        return group;
    }
    if group[0].cause == Cause::Miscabled {
        return vec![combined(run, group)];
    }
    if group.len() < host.ports.len() {
        return group;
    }
    let mut merged = combined(run, group);
    merged.summary = format!(
        "{}, on all {} ports: {}",
        host.name,
        host.ports.len(),
        merged.predicate
    );
    merged.scope = Scope::Host;
    vec![merged]
}

/// One firmware release that the policy does not allow is one thing to mend, on however many cards.
fn merge_firmware(run: &Run, findings: Vec<Finding>) -> Vec<Finding> {
    let is_of_firmware = |finding: &Finding| {
        finding.cause == Cause::Policy && finding.topic == Some(Topic::Firmware)
    };
    let (of_firmware, mut findings): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(is_of_firmware);
    let mut groups = BTreeMap::<_, Vec<Finding>>::new();
    for finding in of_firmware {
        let is_reference = run.host(finding.host_ids[0]).reference;
        groups
            .entry((
                finding.predicate.clone(),
                finding.waived.clone(),
                is_reference,
            ))
            .or_default()
            .push(finding);
    }
    findings.extend(groups.into_values().map(|group| combined(run, group)));
    findings
}

/// What is built so on a thousand hosts is said once.
fn merge_notes(run: &Run, findings: Vec<Finding>) -> Vec<Finding> {
    let is_of_port =
        |finding: &Finding| finding.scope == Scope::Port && finding.severity == Severity::Note;
    let (notes, mut findings): (Vec<_>, Vec<_>) = findings.into_iter().partition(is_of_port);
    let mut groups = BTreeMap::<_, Vec<PortId>>::new();
    for Finding {
        cause,
        predicate,
        evidence,
        next_steps,
        port_ids,
        ..
    } in notes
    {
        groups
            .entry((cause, predicate, evidence, next_steps))
            .or_default()
            .extend(port_ids);
    }
    for ((cause, predicate, evidence, next_steps), ports) in groups {
        findings.push(Finding {
            evidence,
            next_steps,
            ..Finding::of_ports(run, ports, cause, Severity::Note, predicate)
        });
    }
    findings
}

fn gpu_name(run: &Run, port: PortId) -> Option<String> {
    Some(format!(
        "{}/{}",
        run.host_of(port).name,
        run.gpu_of(port)?.gpu.pci_address
    ))
}

/// Merges, names and orders findings.
pub(crate) fn tidy(run: &Run, findings: Vec<Finding>) -> Vec<Finding> {
    let is_of_one_host =
        |finding: &Finding| finding.scope == Scope::Port && finding.host_ids.len() == 1;
    let (of_ports, mut findings): (Vec<_>, Vec<_>) =
        merge_notes(run, merge_firmware(run, findings))
            .into_iter()
            .partition(is_of_one_host);
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for finding in of_ports {
        groups
            .entry((
                finding.host_ids[0],
                finding.cause,
                finding.severity,
                finding.predicate.clone(),
                finding.waived.clone(),
            ))
            .or_default()
            .push(finding);
    }
    findings.extend(
        groups
            .into_values()
            .flat_map(|group| merge_by_host(run, group)),
    );
    for finding in &mut findings {
        finding.cells.sort_unstable();
        finding.cells.dedup();
        finding.cell_count = finding.cells.len();
        if finding.cause == Cause::GpuDirect {
            finding.gpus = finding
                .port_ids
                .iter()
                .filter_map(|port| gpu_name(run, *port))
                .collect();
        }
        finding.hosts = finding
            .host_ids
            .iter()
            .map(|host| run.host(*host).name.clone())
            .collect();
        finding.ports = finding
            .port_ids
            .iter()
            .map(|port| run.full_name(*port))
            .collect();
    }
    let rank = |finding: &Finding| {
        (
            finding.severity,
            std::cmp::Reverse(finding.cell_count),
            finding.scope,
            finding.cause,
        )
    };
    findings.sort_by(|a, b| {
        rank(a)
            .cmp(&rank(b))
            .then_with(|| natord::compare(&a.summary, &b.summary))
    });
    findings
}
