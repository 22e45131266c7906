//! `/metrics`. Series are for each incident, host, port and cable, and never for a pair.

use super::{Board, View};
use crate::prometheus::{Labels, Metrics, port_labels};
use rdmatrix_diagnose::watch::{Incident, Incidents};
use rdmatrix_diagnose::{Figures, HostStatus};
use rdmatrix_proto::CounterKind;
use rdmatrix_run::{PortId, Run};
use std::io;

type Text = Metrics<Vec<u8>>;

fn ratio(figures: Figures) -> Option<f64> {
    (figures.sent > 0).then(|| figures.share())
}

fn of_ports(View { run, look, .. }: View<'_>, metrics: &mut Text) -> io::Result<()> {
    let status = &look.status;
    let watched = || {
        run.port_ids()
            .filter(|port| status.is_watched[run.port(*port).host.index()])
    };
    let flag = |port: PortId, is_set: bool| (port_labels(run, port, &[]), f64::from(is_set));
    metrics.family(
        "watch_port_active",
        "1 if the port is active, and 0 if it is down or missing.",
        watched().map(|port| flag(port, run.facts(port).is_some_and(|facts| facts.is_active()))),
    )?;
    metrics.family(
        "watch_port_busy",
        "1 if other programs have loaded the port in the last minute.",
        watched().map(|port| flag(port, status.is_busy[port.index()])),
    )?;
    let losses = |port: PortId| {
        let ways = ["out", "in"].into_iter().zip(status.ports[port.index()]);
        ways.filter_map(move |(way, figures)| {
            Some((
                port_labels(run, port, &[("direction", way)]),
                ratio(figures)?,
            ))
        })
    };
    metrics.family(
        "watch_port_loss_ratio",
        "The share of a port's datagrams that were lost in the last minute or two, wherever that was.",
        watched().flat_map(losses),
    )?;
    let errors = |port: PortId| {
        let is_of_link = |name: &str| {
            matches!(
                CounterKind::of(name),
                Some(CounterKind::Flap | CounterKind::Damage | CounterKind::Uncorrected)
            )
        };
        let counters = run
            .facts(port)
            .into_iter()
            .flat_map(|facts| &facts.counters);
        counters
            .filter(move |(name, value)| **value > 0 && is_of_link(name))
            .map(move |(name, value)| (port_labels(run, port, &[("name", name)]), *value as f64))
    };
    metrics.family(
        "watch_port_errors_total",
        "The port's counters of flaps and damaged packets that are not 0.",
        watched().flat_map(errors),
    )
}

fn of_look(view @ View { run, look, .. }: View<'_>, metrics: &mut Text) -> io::Result<()> {
    metrics.family(
        "watch_look_timestamp_seconds",
        "When the evidence was last diagnosed.",
        [(Vec::new(), (look.date_ms / 1000) as f64)],
    )?;
    let mut standings = Vec::new();
    for (host, status) in run.hosts.iter().zip(&look.status.hosts) {
        let series = |own: &HostStatus| {
            (
                vec![("host", host.name.as_str()), ("standing", own.name())],
                f64::from(own == status),
            )
        };
        standings.extend(HostStatus::ALL.iter().map(series));
    }
    metrics.family(
        "watch_host_standing",
        "1 for the host's standing, and 0 for the others.",
        standings,
    )?;
    of_ports(view, metrics)?;
    let cables = &look.status.cables;
    let names: Vec<_> = cables
        .iter()
        .map(|own| [own.link.from.to_string(), own.link.to.to_string()])
        .collect();
    // Leaves of two rails may have the same addresses, and one series twice would spoil the whole scrape.
    let mut seen = std::collections::BTreeSet::new();
    let counted = cables
        .iter()
        .zip(&names)
        .filter(|(_, names)| seen.insert(*names));
    metrics.family(
        "watch_cable_loss_ratio",
        "The same for the datagrams that are known to cross a cable between switches.",
        counted.filter_map(|(own, [from, to])| {
            Some((
                vec![("from", from.as_str()), ("to", to.as_str())],
                ratio(own.datagrams)?,
            ))
        }),
    )
}

fn labels(own: &Incident) -> Labels<'_> {
    vec![
        ("id", &own.id),
        ("cause", own.cause.name()),
        ("severity", own.severity.name()),
        ("suspect", &own.suspect),
    ]
}

fn write(
    board: &Board,
    incidents: &Incidents,
    view: Option<View<'_>>,
    metrics: &mut Text,
) -> io::Result<()> {
    metrics.family(
        "incident",
        "1 for each open incident.",
        incidents.open.iter().map(|own| (labels(own), 1.0)),
    )?;
    metrics.family(
        "watch_folder_up_to_date",
        "0 while the watch cannot write its files.",
        [(Vec::new(), f64::from(board.is_up_to_date()))],
    )?;
    view.map_or(Ok(()), |view| of_look(view, metrics))
}

pub(super) fn render(
    board: &Board,
    run: &Run,
    incidents: &Incidents,
    view: Option<View<'_>>,
) -> String {
    let mut metrics = Metrics {
        out: Vec::new(),
        fabric: run.fabric(),
    };
    write(board, incidents, view, &mut metrics).expect("memory takes any text");
    String::from_utf8(metrics.out).expect("it is made of text")
}
