//! cells.csv: a row for each cell.

use crate::{inert, reading};
use rdmatrix_core::{CellId, words};
use rdmatrix_diagnose::{Assessment, Status};
use rdmatrix_proto::Probe;
use std::fmt::Write as _;
use std::io::{self, Write};

const COLUMNS: &str = "src_host,src_port,dst_host,dst_port,status,reach,rping,write_bw,gbps,latency_us,delivered,error,\
    gbps_loaded,rail,finding,read_bw,read_gbps,send_bw,send_gbps,latency,latency_p99_us,latency_max_us,flows,flows_broken,fabric,\
    measured,run";

/// Writes a reading with five significant digits. Going through an integer is several times faster than formatting a float.
pub fn push_number(text: &mut String, value: f32) {
    let decimals = words::decimals(value.into(), 5);
    let scale = 10u64.pow(decimals as u32);
    let scaled = (f64::from(value) * scale as f64).round() as u64;
    let _ = if decimals == 0 {
        write!(text, "{scaled}")
    } else {
        write!(text, "{}.{:0decimals$}", scaled / scale, scaled % scale)
    };
}

/// For each cell, the number of the first finding that explains it, from 1, or 0.
pub fn finding_numbers(assessment: &Assessment<'_>) -> Vec<u32> {
    let mut numbers = vec![0; assessment.run.cells.len()];
    for (index, finding) in assessment.findings.iter().enumerate().rev() {
        finding
            .cells
            .iter()
            .for_each(|cell| numbers[cell.index()] = index as u32 + 1);
    }
    numbers
}

struct Row {
    record: csv::ByteRecord,
    scratch: String,
}

impl Row {
    fn text(&mut self, text: &str) {
        self.record.push_field(text.as_bytes());
    }

    fn number(&mut self, value: Option<f32>) {
        self.scratch.clear();
        value
            .into_iter()
            .for_each(|value| push_number(&mut self.scratch, value));
        self.record.push_field(self.scratch.as_bytes());
    }

    fn count(&mut self, value: Option<usize>) {
        self.scratch.clear();
        value
            .into_iter()
            .for_each(|value| write!(self.scratch, "{value}").unwrap_or_default());
        self.record.push_field(self.scratch.as_bytes());
    }

    fn fill(&mut self, assessment: &Assessment<'_>, cell: CellId, finding: u32) {
        let Assessment { run, grades, .. } = assessment;
        let status = |probe| grades.of_probe(probe, cell).map_or("", Status::name);
        self.text(grades.of(cell).name());
        [Probe::Reach, Probe::Rping, Probe::WriteBw]
            .into_iter()
            .for_each(|probe| self.text(status(probe)));
        self.number(reading(assessment, Probe::WriteBw, cell));
        self.number(reading(
            assessment,
            assessment.yardstick.latency_probe(),
            cell,
        ));
        self.text(match run.delivered(cell) {
            Some(true) => "true",
            Some(false) => "false",
            None => "",
        });
        self.text(&inert(&assessment.error(cell)));
        self.number(run.result(Probe::WriteBw, cell).and_then(Result::ok));
        self.count(run.rail_of(cell).map(|rail| rail.index()));
        self.count((finding > 0).then_some(finding as usize));
        for probe in [Probe::ReadBw, Probe::SendBw] {
            self.text(status(probe));
            self.number(reading(assessment, probe, cell));
        }
        self.text(status(Probe::Latency));
        let (tail, coverage) = (
            run.column(Probe::Latency)
                .filter(|_| !run.is_imported())
                .and_then(|column| column.tail(cell)),
            assessment.coverage(cell),
        );
        self.number(tail.map(|tail| tail.0));
        self.number(tail.map(|tail| tail.1));
        self.count(coverage.as_ref().map(|coverage| coverage.tried));
        self.count(coverage.map(|coverage| coverage.broken.len()));
        self.text(run.fabric());
        self.text(
            &run.measured_on(cell)
                .map(words::timestamp)
                .unwrap_or_default(),
        );
        self.count(run.part_of(cell).map(|part| part + 1));
    }
}

pub fn write(assessment: &Assessment<'_>, output: impl Write) -> io::Result<()> {
    let (run, findings) = (assessment.run, finding_numbers(assessment));
    let ports: Vec<_> = run
        .ports
        .iter()
        .map(|port| (&run.host(port.host).name, inert(&port.name)))
        .collect();
    let mut writer = csv::Writer::from_writer(output);
    writer.write_record(COLUMNS.split(','))?;
    let mut row = Row {
        record: csv::ByteRecord::new(),
        scratch: String::new(),
    };
    for cell in run.cells.ids() {
        row.record.clear();
        for (host, port) in <[_; 2]>::from(run.cells.ports(cell))
            .map(|port: rdmatrix_core::PortId| &ports[port.index()])
        {
            row.text(host);
            row.text(port);
        }
        row.fill(assessment, cell, findings[cell.index()]);
        writer.write_byte_record(&row.record)?;
    }
    writer.flush()
}

#[cfg(test)]
mod tests {
    #[test]
    fn readings_keep_five_digits_at_any_size() {
        for (value, expected) in [
            (0.002_987_6, "0.0029876"),
            (9.999_99, "10.0000"),
            (387.25, "387.25"),
            (123_456.0, "123456"),
            (0.0, "0"),
        ] {
            let mut text = String::new();
            super::push_number(&mut text, value);
            assert_eq!(text, expected);
        }
    }
}
