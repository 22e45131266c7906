//! metrics.prom, for node_exporter's textfile collector. Series are per host and port, never per cell.

use crate::{reading, summary::Summary};
use rdmatrix_diagnose::{Assessment, Standing, Verdict};
use rdmatrix_proto::Probe;
use std::collections::BTreeMap;
use std::io::{self, Write};

struct Metrics<W> {
    out: W,
    fabric: &'static str,
}

type Labels<'a> = Vec<(&'static str, &'a str)>;

impl<W: Write> Metrics<W> {
    fn gauge<'a>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels<'a>, f64)>,
    ) -> io::Result<()> {
        writeln!(
            self.out,
            "# HELP rdmatrix_{name} {help}\n# TYPE rdmatrix_{name} gauge"
        )?;
        for (labels, value) in series {
            // Control characters are gone from all text, so only these two need an escape.
            let label = |(key, text): &(&str, &str)| {
                format!(
                    ",{key}=\"{}\"",
                    text.replace('\\', "\\\\").replace('"', "\\\"")
                )
            };
            writeln!(
                self.out,
                "rdmatrix_{name}{{fabric=\"{}\"{}}} {value}",
                self.fabric,
                labels.iter().map(label).collect::<String>()
            )?;
        }
        Ok(())
    }
}

pub fn write(assessment: &Assessment<'_>, out: impl Write) -> io::Result<()> {
    let (run, summary) = (assessment.run, Summary::of(assessment));
    let mut metrics = Metrics {
        out,
        fabric: summary.fabric,
    };
    let verdicts = Verdict::ALL.iter().map(|own| {
        (
            vec![("verdict", own.name()), ("coverage", summary.coverage)],
            f64::from(*own == summary.verdict),
        )
    });
    metrics.gauge(
        "verdict",
        "1 for the run's verdict, and 0 for the others.",
        verdicts,
    )?;
    metrics.gauge(
        "run_start_timestamp_seconds",
        "When the run began.",
        [(Vec::new(), run.started as f64)],
    )?;
    metrics.gauge(
        "phase_duration_seconds",
        "How long each phase took.",
        summary
            .phases
            .iter()
            .map(|(name, time)| (vec![("phase", *name)], *time)),
    )?;
    metrics.gauge(
        "cells",
        "Cells, by status.",
        summary
            .counts
            .iter()
            .map(|(status, count)| (vec![("status", *status)], *count as f64)),
    )?;

    let mut findings = BTreeMap::<_, f64>::new();
    summary.findings.iter().for_each(|finding| {
        *findings
            .entry((finding.severity.name(), finding.cause.name()))
            .or_default() += 1.0
    });
    metrics.gauge(
        "findings",
        "Findings, by severity and cause.",
        findings.into_iter().map(|((severity, cause), count)| {
            (vec![("severity", severity), ("cause", cause)], count)
        }),
    )?;
    let standings = run
        .hosts
        .iter()
        .zip(&assessment.standings)
        .flat_map(|(host, standing)| {
            Standing::ALL.iter().map(move |own| {
                (
                    vec![("host", host.name.as_str()), ("standing", own.name())],
                    f64::from(own == standing),
                )
            })
        });
    metrics.gauge(
        "host_standing",
        "1 for the host's standing, and 0 for the others.",
        standings,
    )?;

    let mut least = vec![[None::<f32>; 2]; run.ports.len()];
    for (cell, gbps) in run
        .cells
        .ids()
        .filter_map(|cell| Some((cell, reading(assessment, Probe::WriteBw, cell)?)))
    {
        for (way, port) in <[rdmatrix_core::PortId; 2]>::from(run.cells.ports(cell))
            .into_iter()
            .enumerate()
        {
            let slot = &mut least[port.index()][way];
            *slot = Some(slot.map_or(gbps, |known| known.min(gbps)));
        }
    }
    let series = run.ports.iter().zip(least).flat_map(|(port, ways)| {
        let labels = |direction| {
            vec![
                ("host", run.host(port.host).name.as_str()),
                ("port", port.name.as_str()),
                ("direction", direction),
            ]
        };
        ["out", "in"]
            .into_iter()
            .zip(ways)
            .filter_map(move |(direction, gbps)| {
                Some((labels(direction), (f64::from(gbps?) * 1e9 / 8.0).round()))
            })
    });
    metrics.gauge(
        "port_least_write_bytes_per_second",
        "The lowest write-bw reading of a port's cells.",
        series,
    )
}
