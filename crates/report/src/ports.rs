//! ports.csv: a row for each port.

use crate::cells::push_number;
use crate::{inventory, reading};
use rdmatrix_core::PortId;
use rdmatrix_diagnose::{Assessment, Scope, Severity, Status};
use rdmatrix_proto::{PortFacts, Probe};
use std::io::{self, Write};

const COLUMNS: &str = "host,port,rail,standing,findings,cells,cells_passed,out_gbps,in_gbps,switch,switch_port,\
                       address,guid_or_mac,pci_address,interface,state,link,rate,mtu,firmware,board,driver,pcie,fabric";

/// A port's own limit holds with every peer, while a slow peer or uplink lowers only some of its readings.
const OWN_PERCENTILE: usize = 80;

/// What one port's cells show, in both directions.
#[derive(Clone, Default)]
pub struct PortTally {
    pub cells: usize,
    pub passed: usize,
    /// Its own write bandwidth, out and in.
    pub gbps: [Option<f32>; 2],
}

/// For each port, a percentile of the readings of its cells as a source, and as a destination.
pub fn percentiles(
    assessment: &Assessment<'_>,
    probe: Probe,
    percent: usize,
) -> Vec<[Option<f32>; 2]> {
    let run = assessment.run;
    let mut all = vec![[None; 2]; run.ports.len()];
    if run.column(probe).is_none() {
        return all;
    }
    // One host's readings at a time, since all of a large run's would take as much memory as its matrix.
    for host in run.host_ids() {
        let own = &run.host(host).ports;
        let mut readings = vec![[Vec::new(), Vec::new()]; own.len()];
        for cell in run.cells.from(host) {
            let [out, inward] = &mut readings[run.cells.ports(cell).0.index() - own[0].index()];
            out.extend(reading(assessment, probe, cell));
            inward.extend(
                (run.cells.reverse(cell)).and_then(|cell| reading(assessment, probe, cell)),
            );
        }
        for (port, readings) in own.iter().zip(readings) {
            all[port.index()] =
                readings.map(|mut own| rdmatrix_diagnose::percentile(&mut own, percent));
        }
    }
    all
}

/// For each port, what it moves with its better peers: payload going out, and coming in.
pub fn own_gbps(assessment: &Assessment<'_>, probe: Probe) -> Vec<[Option<f32>; 2]> {
    let mut all = percentiles(assessment, probe, OWN_PERCENTILE);
    if probe.fetches() {
        all.iter_mut().for_each(|ways| ways.reverse());
    }
    all
}

pub fn tallies(assessment: &Assessment<'_>) -> Vec<PortTally> {
    let run = assessment.run;
    let tally = |gbps| PortTally {
        gbps,
        ..PortTally::default()
    };
    let mut tallies: Vec<_> = own_gbps(assessment, Probe::WriteBw)
        .into_iter()
        .map(tally)
        .collect();
    for cell in run.cells.ids() {
        for port in <[PortId; 2]>::from(run.cells.ports(cell)) {
            tallies[port.index()].cells += 1;
            tallies[port.index()].passed += usize::from(assessment.grades.of(cell) == Status::Pass);
        }
    }
    tallies
}

/// For each port, the numbers of the errors and warnings that name it.
pub fn findings_of_ports(assessment: &Assessment<'_>) -> Vec<Vec<String>> {
    let mut findings = vec![Vec::new(); assessment.run.ports.len()];
    for (number, finding) in (1..).zip(&assessment.findings) {
        if finding.severity != Severity::Note && finding.scope != Scope::Switch {
            for port in &finding.port_ids {
                findings[port.index()].push(format!("{number}"));
            }
        }
    }
    findings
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
    let (run, findings) = (assessment.run, findings_of_ports(assessment));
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
