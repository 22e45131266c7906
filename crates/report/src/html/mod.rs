//! report.html: one file that loads nothing. The words are rendered here, and the heat map by the page's script.

mod fleet;
mod picture;
mod sheets;

use crate::summary::{Event, Summary};
use askama::Template;
use rdmatrix_core::{Run, words};
use rdmatrix_diagnose::{Assessment, Finding, Status};
use rdmatrix_proto::Probe;
use std::io::{self, Write};

pub(crate) const STYLE: &str = include_str!("../../page/style.css");
const SCRIPT: &str = concat!(
    include_str!("../../page/data.js"),
    include_str!("../../page/paint.js"),
    include_str!("../../page/map.js"),
    include_str!("../../page/detail.js"),
    include_str!("../../page/spread.js"),
    include_str!("../../page/main.js"),
);

/// More would only slow the page. summary.json has them all.
const MOST_FINDINGS: usize = 500;
const MOST_EVENTS: usize = 300;
const MOST_LANES: usize = 24;

/// One subject's row of the time line, with each event's place in percent.
struct Lane<'a> {
    subject: &'a str,
    marks: Vec<(f64, &'a Event)>,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    summary: &'a Summary<'a>,
    findings: &'a [Finding],
    reasons: Vec<(String, &'a str)>,
    counts: Vec<(&'static str, String)>,
    tables: [fleet::Table; 2],
    lanes: Vec<Lane<'a>>,
    events: &'a [Event],
    method: Vec<(&'static str, String)>,
    picture: Option<picture::Picture>,
    is_rounded: bool,
    /// JSON without a `<`, so that it cannot end its element.
    data: String,
}

fn lanes(events: &[Event]) -> Vec<Lane<'_>> {
    let end = events
        .iter()
        .map(|event| event.seconds)
        .fold(1e-3, f64::max);
    let mut lanes: Vec<Lane> = Vec::new();
    let mut ordered: Vec<_> = events
        .iter()
        .filter(|event| event.change != "soak-ended")
        .collect();
    ordered.sort_by_key(|event| !event.change.starts_with("port"));
    for event in ordered {
        let mark = ((1000.0 * event.seconds / end).round() / 10.0, event);
        match lanes.iter().position(|lane| lane.subject == event.subject) {
            Some(at) => lanes[at].marks.push(mark),
            None if lanes.len() < MOST_LANES => lanes.push(Lane {
                subject: &event.subject,
                marks: vec![mark],
            }),
            None => {}
        }
    }
    lanes
}

fn method(run: &Run, summary: &Summary<'_>) -> Vec<(&'static str, String)> {
    let settings = &run.settings;
    let spec = run.largest_spec(Probe::WriteBw);
    let amount = if spec.bytes > 0 {
        words::bytes(spec.bytes)
    } else {
        humantime::format_duration(spec.posting_time()).to_string()
    };
    let pairs = words::count(spec.queue_pairs as usize, "queue pair");
    let stream = format!(
        "{amount} a cell, messages of {}, depth {}, up to {pairs}",
        words::bytes(spec.size.into()),
        spec.depth
    );
    let phases: Vec<_> = run
        .phases
        .iter()
        .map(|phase| format!("{} {:.1} s", phase.name, phase.seconds))
        .collect();
    let listed = |patterns: &[String]| {
        Some(words::printable(&patterns.join("; "))).filter(|text| !text.is_empty())
    };
    let rows = [
        ("Started", Some(summary.started.clone())),
        ("Release", Some(format!("rdmatrix {}", run.version))),
        (
            "Fabric",
            Some(
                if run.is_measured() {
                    "real verbs"
                } else {
                    run.fabric()
                }
                .to_owned(),
            ),
        ),
        (
            "Coverage",
            Some(format!(
                "{}, {} on {}",
                summary.coverage,
                words::count(run.hosts.len(), "host"),
                words::count(summary.rails, "rail")
            )),
        ),
        ("Probes", Some(summary.probes.join(", "))),
        (
            "Bandwidth",
            (run.probes().any(Probe::is_bandwidth) && !run.is_imported()).then_some(stream),
        ),
        (
            "Schedule",
            settings.half_duplex.then(|| "half duplex".to_owned()),
        ),
        (
            "Rate cap",
            (settings.cap_gbps > 0.0).then(|| words::rate(settings.cap_gbps)),
        ),
        ("Least rate", settings.min_gbps.map(words::rate)),
        ("Networks", listed(&settings.networks)),
        (
            "GID index",
            settings.gid_index.map(|index| index.to_string()),
        ),
        ("P_Key", settings.pkey.map(|key| format!("{key:#06x}"))),
        ("Devices", listed(&settings.devices)),
        ("Left out", listed(&settings.excluded_devices)),
        ("Put back", listed(&settings.included_devices)),
        ("Rails", listed(&settings.rails)),
        (
            "Topology",
            run.topology
                .as_ref()
                .map(|topology| words::count(topology.switches.len(), "switch")),
        ),
        ("Time", listed(&[phases.join(", ")])),
    ];
    rows.into_iter()
        .filter_map(|(title, value)| Some((title, value?)))
        .collect()
}

pub fn write(assessment: &Assessment<'_>, mut output: impl Write) -> io::Result<()> {
    let (run, summary) = (assessment.run, Summary::of(assessment));
    let findings = &summary.findings[..summary.findings.len().min(MOST_FINDINGS)];
    let counts = Status::ALL
        .iter()
        .map(|status| (status.name(), words::grouped(summary.counts[status.name()])));
    let page = Page {
        summary: &summary,
        findings,
        reasons: summary
            .hosts_by_reason()
            .into_iter()
            .take(MOST_FINDINGS)
            .collect(),
        counts: counts.collect(),
        tables: [fleet::ports(run), fleet::hosts(run)],
        lanes: lanes(&summary.timeline),
        events: &summary.timeline[..summary.timeline.len().min(MOST_EVENTS)],
        method: method(run, &summary),
        picture: picture::of(assessment, findings),
        is_rounded: sheets::is_rounded(run),
        data: sheets::data(assessment, findings)?
            .to_string()
            .replace('<', "\\u003c"),
    };
    page.write_into(&mut output)
}
