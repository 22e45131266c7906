//! What a person signs with a verdict: how the run was made and judged, and what it leaves out.

use crate::loss::CountedPairs;
use crate::{limits, summary::Summary};
use rdmatrix_diagnose::Assessment;
use rdmatrix_plan::options::{self, Options};
use rdmatrix_run::Run;
use rdmatrix_text::words;
use std::collections::BTreeMap;
use std::time::Duration;

fn or_none(lines: Vec<String>) -> Vec<String> {
    if lines.is_empty() {
        vec!["nothing".to_owned()]
    } else {
        lines
    }
}

fn option_lines(options: &Options) -> Vec<String> {
    let mut given = Vec::new();
    for (name, value) in options::listed(options) {
        match value.as_deref() {
            None => {}
            Some(options::GIVEN) => given.push(name),
            Some(value) => given.push(format!("{name} {value}")),
        }
    }
    vec![given.join("; ")]
}

fn classes(summary: &Summary<'_>) -> Vec<String> {
    let mut rails: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for network in &summary.networks {
        let mut parts: Vec<_> = (network.traffic_classes.iter())
            .map(|class| format!("traffic class {class}"))
            .collect();
        parts.push(format!("service level {}", network.service_level));
        rails
            .entry(parts.join(", "))
            .or_default()
            .push(network.rail.to_string());
    }
    let line =
        |(class, rails): (String, Vec<String>)| format!("{class} on rail {}", rails.join(", "));
    rails.into_iter().map(line).collect()
}

fn left_out(summary: &Summary<'_>) -> Vec<String> {
    let gaps = summary.tested.gaps.iter();
    gaps.map(|gap| format!("{}: {}", gap.what, gap.why))
        .collect()
}

/// How long the cells were repeated, and what that had to clear.
fn watches(run: &Run, summary: &Summary<'_>) -> Vec<String> {
    let time = |microseconds| words::time(Duration::from_micros(microseconds));
    let mut lines = Vec::new();
    for part in run.parts() {
        if part.watch_needed_us > 0 {
            lines.push(format!(
                "{} had a fault that came and went, which takes a watch of {} to clear",
                part.origin,
                time(part.watch_needed_us)
            ));
        }
        if part.watched_us > 0 {
            lines.push(format!(
                "{} repeated its cells for {}",
                part.origin,
                time(part.watched_us)
            ));
        }
    }
    if !run.watch_time().is_zero() && run.merge.is_none() {
        lines.push(format!(
            "a fault came and went, which takes a watch of {} to clear",
            words::time(run.watch_time())
        ));
    }
    if !summary.tested.watched.is_zero() && run.merge.is_none() {
        lines.push(format!(
            "the cells were repeated for {}",
            words::time(summary.tested.watched)
        ));
    }
    lines
}

fn waived(summary: &Summary<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for (number, finding) in (1..).zip(summary.findings) {
        if let Some(reason) = &finding.waived {
            lines.push(format!(
                "finding {number}, {}. Reason: {reason}",
                finding.summary
            ));
        }
    }
    lines
}

/// A title, and its lines.
pub type Statement = (&'static str, Vec<String>);

/// Each thing that the record states. The policy's own text follows it. The limits take a pass over the matrix.
pub(crate) fn statements(
    assessment: &Assessment<'_>,
    summary: &Summary<'_>,
    pairs: &CountedPairs,
) -> Vec<Statement> {
    let run = assessment.run;
    let coverage = format!(
        "{}: {} of {} on {}",
        summary.coverage,
        words::count(run.cells.len(), "cell"),
        words::count(run.hosts.len(), "host"),
        words::count(summary.rails, "rail")
    );
    let fabric = if run.is_measured() {
        "real verbs"
    } else {
        run.fabric()
    };
    let policy = match summary.settings.policy {
        Some(_) => "the built-in rules, and those below",
        None => "the built-in rules only",
    };
    let cap = (summary.cap_gbps).map(|gbps| format!("each cell, at {}", words::rate(gbps)));
    let mut all = vec![
        ("Started", vec![summary.started.clone()]),
        (
            "Merged",
            Vec::from_iter(run.merge.as_ref().map(|merge| words::timestamp(merge.date))),
        ),
        ("Release", vec![format!("rdmatrix {}", run.version)]),
        (
            "Slurm job",
            Vec::from_iter(summary.settings.slurm_job.map(str::to_owned)),
        ),
        ("Fabric", vec![fabric.to_owned()]),
        (
            "Coverage",
            vec![coverage, summary.tested.lines()[0].clone()],
        ),
    ];
    if !run.is_imported() {
        all.extend([
            ("Options", option_lines(&summary.settings.options)),
            ("Class", classes(summary)),
            ("Capped", or_none(Vec::from_iter(cap))),
        ]);
    }
    all.extend([
        ("Limits", limits::lines(assessment, pairs)),
        ("Left out", or_none(left_out(summary))),
        ("Watched", watches(run, summary)),
        ("Waived", or_none(waived(summary))),
        (
            "Journal SHA-256",
            Vec::from_iter(summary.journal_sha256.map(str::to_owned)),
        ),
        ("Policy", vec![policy.to_owned()]),
    ]);
    all.retain(|(_, lines)| !lines.is_empty());
    all
}
