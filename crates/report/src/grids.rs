//! matrix-*.csv: a grid for each rail and kind of value, whose rows are sources.

use crate::cells::push_number;
use crate::{inert, reading, write_file};
use rdmatrix_core::{CellId, PortId};
use rdmatrix_diagnose::Assessment;
use rdmatrix_proto::Probe;
use std::io::{self, Write};
use std::path::Path;

/// No spreadsheet has more columns, and a sampled fleet of this size would give gigabytes of commas.
const MOST_PORTS: usize = 8192;

fn grid(
    assessment: &Assessment<'_>,
    ports: &[PortId],
    labels: &[String],
    probe: Option<Probe>,
    output: impl Write,
) -> io::Result<()> {
    let run = assessment.run;
    let mut columns = vec![None; run.ports.len()];
    ports
        .iter()
        .enumerate()
        .for_each(|(column, port)| columns[port.index()] = Some(column));
    let mut writer = csv::Writer::from_writer(output);
    let corner = if run.is_measured() {
        "source".to_owned()
    } else {
        format!("source ({})", run.fabric())
    };
    writer.write_record(
        [corner.as_str()]
            .into_iter()
            .chain(labels.iter().map(String::as_str)),
    )?;
    let mut text = String::new();
    for (source, label) in ports.iter().zip(labels) {
        let mut row: Vec<Option<CellId>> = vec![None; ports.len()];
        for cell in run
            .cells
            .from(run.port(*source).host)
            .filter(|cell| run.cells.ports(*cell).0 == *source)
        {
            columns[run.cells.ports(cell).1.index()]
                .into_iter()
                .for_each(|column| row[column] = Some(cell));
        }
        writer.write_field(label)?;
        for cell in row {
            text.clear();
            match (cell, probe) {
                (Some(cell), None) => text += assessment.grades.of(cell).name(),
                (Some(cell), Some(probe)) => reading(assessment, probe, cell)
                    .into_iter()
                    .for_each(|value| push_number(&mut text, value)),
                (None, _) => {}
            }
            writer.write_field(&text)?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    writer.flush()
}

pub fn write_all(assessment: &Assessment<'_>, folder: &Path) -> io::Result<()> {
    let run = assessment.run;
    let of_rail = |rail: rdmatrix_core::RailId| {
        let ports: Vec<_> = run.ports_on(rail).collect();
        (
            format!("rail{}", rail.0),
            ports
                .iter()
                .map(|port| run.host_of(*port).name.clone())
                .collect(),
            ports,
        )
    };
    let mut sets: Vec<(String, Vec<String>, Vec<PortId>)> = run.rails().map(of_rail).collect();
    if run.settings.cross_rail {
        sets.push((
            "all".to_owned(),
            run.port_ids()
                .map(|port| inert(&run.full_name(port)).into_owned())
                .collect(),
            run.port_ids().collect(),
        ));
    }
    let name = |probe: Probe| {
        probe
            .description()
            .stream
            .map_or("latency-us", |stream| stream.grid)
    };
    let measured = run
        .probes()
        .filter(|probe| probe.description().is_timed)
        .map(|probe| (name(probe), Some(probe)));
    for (value, probe) in measured.chain([("status", None)]) {
        for (set, labels, ports) in sets.iter().filter(|(.., ports)| ports.len() <= MOST_PORTS) {
            write_file(folder, &format!("matrix-{value}-{set}.csv"), |output| {
                grid(assessment, ports, labels, probe, output)
            })?;
        }
    }
    Ok(())
}
