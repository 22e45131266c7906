//! ports.csv: a row for each port.

use crate::cells::push_number;
use crate::{inventory, reading};
use rdmatrix_core::PortId;
use rdmatrix_diagnose::{Assessment, Scope, Severity, Status};
use rdmatrix_proto::{PortFacts, Probe};
use std::io::{self, Write};

const COLUMNS: &str = "host,port,rail,standing,findings,cells,cells_passed,out_gbps,in_gbps,switch,switch_port,\
                       address,guid_or_mac,pci_address,interface,state,link,rate,mtu,firmware,board,driver,pcie,fabric";

/// What one port's cells show, in both directions.
#[derive(Clone, Default)]
pub struct PortTally {
    pub cells: usize,
    pub passed: usize,
    /// The median write bandwidth, out and in.
    pub gbps: [Option<f32>; 2],
}

pub fn tallies(assessment: &Assessment<'_>) -> Vec<PortTally> {
    let run = assessment.run;
    let mut tallies = vec![PortTally::default(); run.ports.len()];
    // One host's readings at a time, since all of a large run's would take as much memory as its matrix.
    for host in run.host_ids() {
        let own = &run.host(host).ports;
        let mut readings = vec![[Vec::new(), Vec::new()]; own.len()];
        for cell in run.cells.from(host) {
            let (source, destination) = run.cells.ports(cell);
            for port in [source, destination] {
                tallies[port.index()].cells += 1;
                tallies[port.index()].passed +=
                    usize::from(assessment.grades.of(cell) == Status::Pass);
            }
            let [out, inward] = &mut readings[source.index() - own[0].index()];
            out.extend(reading(assessment, Probe::WriteBw, cell));
            inward.extend(
                run.cells
                    .reverse(cell)
                    .and_then(|cell| reading(assessment, Probe::WriteBw, cell)),
            );
        }
        for (port, readings) in own.iter().zip(readings) {
            tallies[port.index()].gbps =
                readings.map(|mut all| rdmatrix_diagnose::percentile(&mut all, 50));
        }
    }
    tallies
}

fn row(
    assessment: &Assessment<'_>,
    id: PortId,
    tally: &PortTally,
    findings: &[String],
) -> Vec<String> {
    let (run, port) = (assessment.run, assessment.run.port(id));
    let standing = assessment.standings[port.host.index()].name().to_owned();
    let mut row = vec![
        run.host_of(id).name.clone(),
        port.name.clone(),
        port.rail.0.to_string(),
        standing,
        findings.join(" "),
        tally.cells.to_string(),
        tally.passed.to_string(),
    ];
    for gbps in tally.gbps {
        let mut text = String::new();
        if let Some(gbps) = gbps {
            push_number(&mut text, gbps);
        }
        row.push(text);
    }
    let fact = |read: fn(&PortFacts) -> Option<String>| run.facts(id).and_then(read);
    let places = [
        run.switch_of(id).map(str::to_owned),
        run.cables_of(id)
            .into_iter()
            .next()
            .and_then(|cable| cable.to.port),
        fact(inventory::address),
        fact(PortFacts::hardware_address),
        fact(|facts| facts.pci_address.clone()),
        fact(|facts| facts.netdev.clone()),
    ];
    let values = run
        .facts(id)
        .map(|facts| inventory::port_values(facts).map(|(_, value)| value))
        .unwrap_or_default();
    row.extend(
        places
            .into_iter()
            .chain(values)
            .map(Option::unwrap_or_default),
    );
    row.push(run.fabric().to_owned());
    row
}

pub fn write(assessment: &Assessment<'_>, output: impl Write) -> io::Result<()> {
    let run = assessment.run;
    let mut findings = vec![Vec::new(); run.ports.len()];
    for (number, finding) in (1..).zip(&assessment.findings) {
        for port in finding
            .port_ids
            .iter()
            .filter(|_| finding.severity != Severity::Note && finding.scope != Scope::Switch)
        {
            findings[port.index()].push(format!("{number}"));
        }
    }
    let tallies = tallies(assessment);
    let rows = run.port_ids().map(|port| {
        row(
            assessment,
            port,
            &tallies[port.index()],
            &findings[port.index()],
        )
    });
    crate::write_rows(COLUMNS, rows, output)
}
