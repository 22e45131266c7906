//! Where the heat map shows each finding, and the stops of "Next problem".

use crate::cells::finding_numbers;
use rdmatrix_diagnose::{Assessment, Direction, Finding, Scope, Status};
use rdmatrix_proto::Probe;
use rdmatrix_run::{CellId, PortId, RailId, Run};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The findings that explain each cell. Few cells have more than one.
pub struct FindingsOfCells {
    first: Vec<u32>,
    more: FxHashMap<CellId, Vec<u32>>,
}

impl FindingsOfCells {
    pub fn new(assessment: &Assessment<'_>) -> Self {
        let (first, mut more) = (
            finding_numbers(assessment),
            FxHashMap::<_, Vec<_>>::default(),
        );
        for (number, finding) in (1..).zip(&assessment.findings) {
            for cell in finding
                .issue
                .cells
                .iter()
                .filter(|cell| first[cell.index()] != number)
            {
                more.entry(*cell).or_default().push(number);
            }
        }
        Self { first, more }
    }

    /// Their numbers, from 1.
    pub fn of(&self, cell: CellId) -> Vec<u32> {
        match self.first[cell.index()] {
            0 => Vec::new(),
            first => [
                &[first][..],
                self.more.get(&cell).map_or(&[][..], Vec::as_slice),
            ]
            .concat(),
        }
    }
}

fn sheet_of(run: &Run, cell: CellId) -> usize {
    run.rail_of(cell).map_or(run.rail_count(), RailId::index)
}

fn worst_probe(assessment: &Assessment<'_>, cell: CellId) -> Option<Probe> {
    let Assessment { run, grades, .. } = assessment;
    run.probes()
        .find(|probe| grades.of_probe(*probe, cell) == Some(grades.of(cell)))
}

/// A cell whose payload goes the way that the finding names. Others fail only for their acknowledgements, or fetch.
fn telling_cell(assessment: &Assessment<'_>, finding: &Finding) -> Option<CellId> {
    let run = assessment.run;
    let suspects = match finding.scope {
        Scope::Path | Scope::Group => finding.issue.suspect.ports.get(..1).unwrap_or_default(),
        _ => &finding.issue.suspect.ports,
    };
    let goes_its_way = |cell: CellId| {
        let (source, destination) = run.cells.ports(cell);
        match finding.direction {
            Direction::In => suspects.contains(&destination),
            Direction::Out | Direction::Both => suspects.contains(&source),
        }
    };
    let lost_payload = |cell: CellId| run.delivered(cell) == Some(false);
    let cells = || finding.issue.cells.iter().copied();
    (cells().find(|cell| goes_its_way(*cell)))
        .or_else(|| cells().find(|cell| lost_payload(*cell)))
        .or_else(|| cells().next())
}

fn stop(assessment: &Assessment<'_>, cell: CellId, finding: usize) -> Value {
    let run = assessment.run;
    let (source, destination) = run.cells.ports(cell);
    // Only a slow cell is clearer in its own probe's view than among the statuses.
    let probe =
        worst_probe(assessment, cell).filter(|_| assessment.grades.of(cell) == Status::Slow);
    json!({
        "sheet": sheet_of(run, cell), "from": run.full_name(source), "to": run.full_name(destination),
        "probe": probe.map(Probe::name), "finding": finding,
    })
}

/// Of a finding without cells, the ports to light.
fn suspect_ports(run: &Run, finding: &Finding) -> Vec<PortId> {
    if !finding.issue.cells.is_empty() {
        return Vec::new();
    }
    if !finding.issue.suspect.ports.is_empty() {
        return finding.issue.suspect.ports.clone();
    }
    finding
        .issue
        .suspect
        .hosts
        .iter()
        .flat_map(|host| run.host(*host).ports.clone())
        .collect()
}

fn finding_json(assessment: &Assessment<'_>, number: usize, finding: &Finding) -> Value {
    let (run, ports) = (assessment.run, suspect_ports(assessment.run, finding));
    let mut cells_on: BTreeMap<usize, usize> = BTreeMap::new();
    for cell in &finding.issue.cells {
        *cells_on.entry(sheet_of(run, *cell)).or_default() += 1;
    }
    cells_on.extend(ports.iter().map(|port| (run.port(*port).rail.index(), 0)));
    let of_port = |port: &PortId| {
        let name = run.full_name(*port);
        json!({"sheet": run.port(*port).rail.0, "from": name, "to": name, "probe": null, "finding": number})
    };
    let start = telling_cell(assessment, finding).map(|cell| stop(assessment, cell, number));
    json!({
        "summary": finding.summary, "severity": finding.severity, "cause": finding.cause, "cellsOn": cells_on,
        "ports": ports.iter().map(|port| port.0).collect::<Vec<_>>(),
        "start": start.or_else(|| ports.first().map(of_port)),
    })
}

pub fn findings(assessment: &Assessment<'_>, findings: &[Finding]) -> Vec<Value> {
    let numbered = (1..).zip(findings);
    numbered
        .map(|(number, finding)| finding_json(assessment, number, finding))
        .collect()
}

/// For each sheet and status, one of the cells that did not pass and that none of the first `shown` findings explains.
pub fn unexplained(
    assessment: &Assessment<'_>,
    of_cells: &FindingsOfCells,
    shown: usize,
) -> Vec<Value> {
    let mut first = BTreeMap::new();
    for &cell in assessment.grades.not_passed() {
        let (status, finding) = (
            assessment.grades.of(cell),
            of_cells.first[cell.index()] as usize,
        );
        if !(1..=shown).contains(&finding) {
            first
                .entry((sheet_of(assessment.run, cell), status))
                .or_insert(cell);
        }
    }
    first
        .into_values()
        .map(|cell| stop(assessment, cell, 0))
        .collect()
}
