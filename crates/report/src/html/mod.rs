//! report.html: one file that loads nothing. The words are rendered here, and the heat map by the page's script.

mod fleet;
mod hosts;
mod overview;
pub(crate) mod picture;
mod problems;
mod sheets;
pub(crate) mod timeline;

use crate::port_figures::PortFigures;
use crate::summary::{Event, Summary};
use crate::text::{Piece, pieces};
use crate::{punch_list, record::Statement};
use askama::Template;
use rdmatrix_diagnose::{Assessment, Finding, Severity, Status};
use rdmatrix_run::Run;
use rdmatrix_text::words;
use rdmatrix_topology::End;
use serde_json::json;
use std::io::{self, Write};

pub(crate) const STYLE: &str = include_str!("../../page/style.css");
pub(crate) const COPY_SCRIPT: &str = include_str!("../../page/copy.js");
const SCRIPT: &str = concat!(
    include_str!("../../page/data.js"),
    include_str!("../../page/state.js"),
    include_str!("../../page/paint.js"),
    include_str!("../../page/loss.js"),
    include_str!("../../page/map.js"),
    include_str!("../../page/detail.js"),
    include_str!("../../page/spread.js"),
    include_str!("../../page/hosts.js"),
    include_str!("../../page/search.js"),
    include_str!("../../page/pointer.js"),
    include_str!("../../page/keys.js"),
    include_str!("../../page/main.js"),
);

/// More would only slow the page. summary.json and findings.csv have them all.
const MOST_FINDINGS: usize = 500;
const MOST_EVENTS: usize = 300;
const MOST_INCASTS: usize = 2000;
const MOST_REPAIRS: usize = 1000;

/// A row of the punch list.
struct Repair<'a> {
    number: usize,
    finding: &'a Finding,
    near: String,
    far: String,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    summary: &'a Summary<'a>,
    findings: &'a [Finding],
    reasons: Vec<(String, &'a str)>,
    counts: Vec<(&'static str, String)>,
    repairs: Vec<Repair<'a>>,
    rails: Vec<overview::Picture>,
    tables: [fleet::Table; 2],
    timeline: Option<timeline::Timeline>,
    events: &'a [Event],
    statements: Vec<Statement>,
    picture: Option<picture::Picture>,
    is_rounded: bool,
    longest_stretch: usize,
    /// JSON without a `<`, so that it cannot end its element.
    data: String,
}

fn end_words(end: &End) -> String {
    let port = end.port.as_ref().map(|port| format!("port {port}"));
    let parts = [end.node.clone(), port, end.address.clone()];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn repairs<'a>(run: &Run, findings: &'a [Finding]) -> Vec<Repair<'a>> {
    let mut repairs = Vec::new();
    for (number, finding) in (1..)
        .zip(findings)
        .filter(|(_, finding)| finding.severity != Severity::Note)
    {
        for part in punch_list::parts(run, finding) {
            let (near, far) = (end_words(&part.near), end_words(&part.far));
            repairs.push(Repair {
                number,
                finding,
                near,
                far,
            });
        }
    }
    repairs
}

fn with_time(run: &Run, statements: &[Statement]) -> Vec<Statement> {
    let mut all = statements.to_vec();
    let phases = run
        .phases
        .iter()
        .map(|phase| format!("{} {:.1} s", phase.name, phase.seconds));
    let phases: Vec<_> = phases.collect();
    if !phases.is_empty() {
        all.insert(1, ("Time", vec![phases.join(", ")]));
    }
    all
}

fn data(
    assessment: &Assessment<'_>,
    figures: &PortFigures,
    findings: &[Finding],
) -> io::Result<String> {
    let of_cells = problems::FindingsOfCells::new(assessment);
    let data = json!({
        "probes": assessment.run.probes().map(|probe| probe.name()).collect::<Vec<_>>(),
        "metrics": sheets::metrics_json(assessment),
        "sheets": sheets::all(assessment, &of_cells, &figures.counted_pairs)?,
        "findings": problems::findings(assessment, findings),
        "unexplained": problems::unexplained(assessment, &of_cells, findings.len()),
        "hosts": hosts::packed(assessment, figures, findings)?,
        "cables": hosts::packed_cables(assessment, findings.len())?,
    });
    Ok(data.to_string().replace('<', "\\u003c"))
}

pub fn write(
    assessment: &Assessment<'_>,
    summary: &Summary<'_>,
    figures: &PortFigures,
    statements: &[Statement],
    mut output: impl Write,
) -> io::Result<()> {
    let run = assessment.run;
    let findings = &summary.findings[..summary.findings.len().min(MOST_FINDINGS)];
    let counts = Status::ALL
        .iter()
        .map(|status| (status.name(), words::grouped(summary.counts[status.name()])));
    let page = Page {
        summary,
        findings,
        reasons: summary
            .hosts_by_reason()
            .into_iter()
            .take(MOST_FINDINGS)
            .collect(),
        counts: counts.collect(),
        repairs: repairs(run, summary.findings),
        rails: overview::all(assessment),
        tables: [fleet::ports(run), fleet::hosts(run)],
        timeline: timeline::of(assessment),
        events: &summary.timeline[..summary.timeline.len().min(MOST_EVENTS)],
        statements: with_time(run, statements),
        picture: picture::of_run(assessment, findings),
        is_rounded: sheets::is_rounded(run),
        longest_stretch: sheets::longest_stretch(run),
        data: data(assessment, figures, findings)?,
    };
    page.write_into(&mut output)
}
