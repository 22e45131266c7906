//! metrics.prom, for node_exporter's textfile collector. Series are per host and port, never per cell.

use crate::port_figures::{Bandwidth, BothWays, PortFigures};
use crate::summary::Summary;
use rdmatrix_diagnose::{Assessment, HostStatus, Verdict};
use rdmatrix_run::{PortId, Run};
use std::collections::BTreeMap;
use std::io::{self, Write};

pub(crate) struct Metrics<W> {
    pub out: W,
    pub fabric: &'static str,
}

pub(crate) type Labels<'a> = Vec<(&'static str, &'a str)>;

impl<W: Write> Metrics<W> {
    /// A counter if its name ends in `_total`, and otherwise a gauge.
    pub fn family<'a>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels<'a>, f64)>,
    ) -> io::Result<()> {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        writeln!(
            self.out,
            "# HELP rdmatrix_{name} {help}\n# TYPE rdmatrix_{name} {kind}"
        )?;
        for (labels, value) in series {
            let label = |(key, text): &(&str, &str)| {
                format!(
                    ",{key}=\"{}\"",
                    text.replace('\\', "\\\\")
                        .replace('"', "\\\"")
                        .replace('\n', "\\n")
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

pub(crate) fn port_labels<'a>(
    run: &'a Run,
    port: PortId,
    more: &[(&'static str, &'a str)],
) -> Labels<'a> {
    let own = [
        ("host", run.host_of(port).name.as_str()),
        ("port", run.port(port).name.as_str()),
    ];
    [&own, more].concat()
}

fn bytes_per_second(gbps: impl Into<f64>) -> f64 {
    (gbps.into() * 1e9 / 8.0).round()
}

/// A series for each port and direction that has a reading.
fn by_direction<'a>(
    run: &'a Run,
    readings: &[BothWays],
    more: &[(&'static str, &'a str)],
) -> Vec<(Labels<'a>, f64)> {
    let mut series = Vec::new();
    for (port, ways) in run.port_ids().zip(readings) {
        for (direction, gbps) in ["out", "in"].into_iter().zip(*ways) {
            let labels = port_labels(run, port, &[&[("direction", direction)], more].concat());
            series.extend(gbps.map(|gbps| (labels, bytes_per_second(gbps))));
        }
    }
    series
}

fn of_ports(run: &Run, figures: &PortFigures, metrics: &mut Metrics<impl Write>) -> io::Result<()> {
    let of_probe = |all: &Bandwidth| by_direction(run, &all.own, &[("probe", all.probe.name())]);
    metrics.family(
        "port_bandwidth_bytes_per_second",
        "What a port moves with its better peers.",
        figures.bandwidths.iter().flat_map(of_probe),
    )?;
    metrics.family(
        "port_least_write_bytes_per_second",
        "The lowest write-bw reading of a port's cells, which may be a peer's fault.",
        by_direction(run, figures.of_writes().map_or(&[], |all| &all.least), &[]),
    )?;
    let each_port = |value: &dyn Fn(PortId) -> Option<f64>| -> Vec<_> {
        let series = |port| Some((port_labels(run, port, &[]), value(port)?));
        run.port_ids().filter_map(series).collect()
    };
    metrics.family(
        "port_link_bytes_per_second",
        "A port's link rate, less line coding.",
        each_port(&|port| run.facts(port)?.link_gbps().map(bytes_per_second)),
    )?;
    let is_up = |port| run.facts(port).is_some_and(|facts| facts.is_active());
    metrics.family(
        "port_active",
        "1 if the port was active, and 0 if it was down or missing.",
        each_port(&|port| {
            run.host_of(port)
                .facts
                .as_ref()
                .map(|_| f64::from(is_up(port)))
        }),
    )?;
    let round_trips = &figures.round_trip_us;
    metrics.family(
        "port_latency_seconds",
        "The median round trip of a port's cells.",
        each_port(&|port| Some((f64::from(round_trips[port.index()]?) * 1e3).round() / 1e9)),
    )?;
    let rises = |port| {
        let series = move |(name, rise)| (port_labels(run, port, &[("name", name)]), rise as f64);
        run.counter_rises(port).into_iter().map(series)
    };
    metrics.family(
        "port_error_rise",
        "How far each of a port's error, retry and congestion counters rose in the run, if it did.",
        run.port_ids().flat_map(rises),
    )
}

pub fn write(
    assessment: &Assessment<'_>,
    summary: &Summary<'_>,
    figures: &PortFigures,
    out: impl Write,
) -> io::Result<()> {
    let run = assessment.run;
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
    metrics.family(
        "verdict",
        "1 for the run's verdict, and 0 for the others.",
        verdicts,
    )?;
    metrics.family(
        "run_start_timestamp_seconds",
        "When the run began.",
        [(Vec::new(), run.started as f64)],
    )?;
    metrics.family(
        "phase_duration_seconds",
        "How long each phase took.",
        summary
            .phases
            .iter()
            .map(|(name, time)| (vec![("phase", *name)], *time)),
    )?;
    metrics.family(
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
    metrics.family(
        "findings",
        "Findings, by severity and cause.",
        findings.into_iter().map(|((severity, cause), count)| {
            (vec![("severity", severity), ("cause", cause)], count)
        }),
    )?;
    let host_statuses =
        run.hosts
            .iter()
            .zip(&assessment.host_statuses)
            .flat_map(|(host, standing)| {
                HostStatus::ALL.iter().map(move |own| {
                    (
                        vec![("host", host.name.as_str()), ("standing", own.name())],
                        f64::from(own == standing),
                    )
                })
            });
    metrics.family(
        "host_standing",
        "1 for the host's standing, and 0 for the others.",
        host_statuses,
    )?;
    of_ports(run, figures, &mut metrics)
}
