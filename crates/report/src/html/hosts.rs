//! Each host's page, and each cable between switches, as packed JSON that the page unpacks at its first search.

use crate::{inventory, loss, port_figures::PortFigures, ports};
use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, write::GzEncoder};
use rdmatrix_diagnose::{Assessment, CableRow, Finding, HostStatus, link_health};
use rdmatrix_proto::PortFacts;
use rdmatrix_run::{HostId, PortId, Run};
use rdmatrix_text::words;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, Write};

fn port_facts(run: &Run, port: PortId) -> Vec<inventory::Named> {
    let Some(facts) = run.facts(port) else {
        return vec![("State", Some("not seen".to_owned()))];
    };
    let rises = run.counter_rises(port).into_iter();
    let rises: Vec<_> = rises
        .map(|(name, rise)| format!("{name} +{rise}"))
        .collect();
    let mut named = inventory::port_values(facts).to_vec();
    named.extend([
        ("Address", inventory::address(facts)),
        ("GUID or MAC", PortFacts::hardware_address(facts)),
        ("PCI", facts.pci_address.clone()),
        ("Interface", facts.netdev.clone()),
        (
            "Counters that rose",
            Some(rises.join(", ")).filter(|text| !text.is_empty()),
        ),
    ]);
    named
}

/// As people would type them, to look for the port.
fn addresses(facts: &PortFacts) -> Vec<String> {
    let mut all = Vec::from_iter(facts.hardware_address());
    for own in &facts.addresses {
        all.extend([own.to_string(), own.address.unwrap_or_default().to_string()]);
    }
    all
}

fn known(facts: impl IntoIterator<Item = inventory::Named>) -> Vec<(&'static str, String)> {
    facts
        .into_iter()
        .filter_map(|(title, value)| Some((title, value?)))
        .collect()
}

struct Pages<'a> {
    assessment: &'a Assessment<'a>,
    figures: &'a PortFigures,
    findings_of_ports: Vec<Vec<String>>,
    findings_of_hosts: Vec<Vec<usize>>,
    left_out: BTreeMap<String, Vec<String>>,
    held_back: BTreeSet<&'a str>,
}

impl<'a> Pages<'a> {
    fn new(assessment: &'a Assessment<'a>, figures: &'a PortFigures, findings: &[Finding]) -> Self {
        let run = assessment.run;
        let mut findings_of_hosts = vec![Vec::new(); run.hosts.len()];
        for (number, finding) in (1..).zip(findings) {
            for host in &finding.issue.suspect.hosts {
                findings_of_hosts[host.index()].push(number);
            }
        }
        for (host, numbers) in run.host_ids().zip(&mut findings_of_hosts) {
            let of_reason = assessment.finding_of(host).map(|index| index + 1);
            if let Some(number) =
                of_reason.filter(|number| *number <= findings.len() && !numbers.contains(number))
            {
                numbers.insert(0, number);
            }
        }
        let mut left_out = BTreeMap::<String, Vec<String>>::new();
        for own in rdmatrix_diagnose::left_out(run) {
            let (host, port) = own.port.split_once('/').unwrap_or_default();
            left_out
                .entry(host.to_owned())
                .or_default()
                .push(format!("{port}: {}", own.reason));
        }
        Self {
            assessment,
            figures,
            findings_of_ports: ports::findings_of_ports(assessment),
            findings_of_hosts,
            left_out,
            held_back: assessment.held_back_hosts().into_iter().collect(),
        }
    }

    fn port(&self, id: PortId) -> Value {
        let (run, figures) = (self.assessment.run, self.figures);
        let rate = |gbps: Option<f32>| gbps.map(|gbps| words::rate(gbps.into()));
        let readings = (figures.bandwidths.iter())
            .map(|all| (all.probe.name(), all.own[id.index()].map(rate)));
        let cables = run
            .cables_of(id)
            .into_iter()
            .map(|cable| cable.to.to_string());
        let [out, inward] = figures.datagrams[id.index()];
        let lost = format!(
            "{} out, {} in",
            loss::lost_words(out),
            loss::lost_words(inward)
        );
        let mut health =
            Vec::from_iter((out.sent + inward.sent > 0).then_some(("Datagrams lost", lost)));
        health.extend(link_health(run, id));
        json!({
            "health": health, "addresses": run.facts(id).map(addresses).unwrap_or_default(),
            "name": run.port(id).name, "rail": run.port(id).rail.0, "switch": run.switch_of(id),
            "cables": cables.collect::<Vec<_>>(), "cells": figures.cells[id.index()], "passed": figures.passed[id.index()],
            "readings": readings.collect::<Vec<_>>(), "findings": self.findings_of_ports[id.index()],
            "facts": known(port_facts(run, id)),
        })
    }

    fn host(&self, id: HostId) -> Value {
        let (host, standing): (_, HostStatus) = (
            self.assessment.run.host(id),
            self.assessment.host_statuses[id.index()],
        );
        let facts = (host.facts.iter()).flat_map(|facts| {
            inventory::host_values(facts)
                .into_iter()
                .chain(inventory::gpu_values(facts))
        });
        json!({
            "name": host.name, "standing": standing, "isReference": host.reference, "isHeldBack": self.held_back.contains(host.name.as_str()),
            "reason": self.assessment.reason(id), "findings": self.findings_of_hosts[id.index()],
            "facts": known(facts), "leftOut": self.left_out.get(&host.name).map_or(&[][..], Vec::as_slice),
            "ports": host.ports.iter().map(|port| self.port(*port)).collect::<Vec<_>>(),
        })
    }
}

fn pack(lines: impl Iterator<Item = Value>) -> io::Result<String> {
    let mut output = BufWriter::new(GzEncoder::new(Vec::new(), Compression::new(3)));
    for line in lines {
        writeln!(output, "{line}")?;
    }
    Ok(STANDARD.encode(output.into_inner()?.finish()?))
}

/// A line of JSON for each host. page/hosts.js reads it.
pub fn packed(
    assessment: &Assessment<'_>,
    figures: &PortFigures,
    findings: &[Finding],
) -> io::Result<String> {
    let pages = Pages::new(assessment, figures, findings);
    pack(assessment.run.host_ids().map(|host| pages.host(host)))
}

/// A line for each direction of each cable. page/search.js reads it. The page has the first `shown` findings.
pub fn packed_cables(assessment: &Assessment<'_>, shown: usize) -> io::Result<String> {
    let line = |row: &CableRow| {
        let ends = [&row.link.from, &row.link.to].into_iter();
        let names = Vec::from_iter(
            ends.flat_map(|end| [&end.node, &end.address, &end.label])
                .flatten(),
        );
        let finding = row
            .finding
            .filter(|index| *index < shown)
            .map(|index| index + 1);
        json!({"names": names, "words": row.link.to_string(), "status": row.status as u8, "finding": finding})
    };
    pack(assessment.cables().iter().map(line))
}
