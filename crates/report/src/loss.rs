//! loss.csv: a row for each pair of ports whose datagrams were counted.

use rdmatrix_diagnose::Figures;
use rdmatrix_run::{PortId, Run, counts};
use rdmatrix_text::words;
use std::collections::BTreeMap;
use std::io::{self, Write};

const COLUMNS: &str = "src_host,src_port,dst_host,dst_port,rail,sent,lost,sent_under_load,\
                       lost_under_load,fabric";

/// For each pair of ports, on the quiet fabric and under load.
pub type CountedPairs = BTreeMap<(PortId, PortId), [Figures; 2]>;

pub fn of_pairs(run: &Run) -> CountedPairs {
    let mut pairs = CountedPairs::new();
    for count in &run.counts {
        for row in counts::rows(count) {
            pairs.entry(row.flow.pair()).or_default()[usize::from(count.loaded)] += Figures {
                sent: row.tally.counted.into(),
                lost: row.tally.lost.into(),
            };
        }
    }
    pairs
}

/// Such as "3 of 1,000".
pub fn lost_words(Figures { sent, lost }: Figures) -> String {
    format!(
        "{} of {}",
        words::grouped(lost as usize),
        words::grouped(sent as usize)
    )
}

pub fn write(run: &Run, pairs: &CountedPairs, output: impl Write) -> io::Result<()> {
    let row = |(&(source, destination), figures): (&(PortId, PortId), &[Figures; 2])| {
        let mut row = Vec::new();
        for port in [source, destination] {
            row.extend([run.host_of(port).name.clone(), run.port(port).name.clone()]);
        }
        row.push(run.port(source).rail.0.to_string());
        row.extend(
            figures
                .iter()
                .flat_map(|own| [own.sent, own.lost])
                .map(|number| number.to_string()),
        );
        row.push(run.fabric().to_owned());
        row
    };
    crate::write_rows(COLUMNS, pairs.iter().map(row), output)
}
