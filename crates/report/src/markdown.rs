//! summary.md, for a ticket or a CI page.

use crate::summary::Summary;
use rdmatrix_diagnose::Assessment;
use std::io::{self, Write};

/// Tickets have a size limit. summary.json has them all.
const MOST_FINDINGS: usize = 40;

fn escaped(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        match c {
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '&' => out += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' | '!' | '@' => {
                out.extend(['\\', c])
            }
            _ => out.push(c),
        }
    }
    out
}

pub fn write(assessment: &Assessment<'_>, mut out: impl Write) -> io::Result<()> {
    let summary = Summary::of(assessment);
    writeln!(
        out,
        "# rdmatrix: {}\n\n{}. Started {}, with {}.\n",
        summary.headline(),
        summary.tally(),
        summary.started,
        summary.probes.join(", ")
    )?;
    summary
        .notes
        .iter()
        .try_for_each(|note| writeln!(out, "> {}\n", escaped(note)))?;
    summary
        .host_lists()
        .iter()
        .try_for_each(|(title, folded)| writeln!(out, "- {title}: `{folded}`"))?;
    let reasons = summary.hosts_by_reason();
    if !reasons.is_empty() {
        writeln!(out, "\n## Why\n")?;
    }
    for (hosts, reason) in reasons.iter().take(MOST_FINDINGS) {
        writeln!(out, "- `{hosts}`: {}", escaped(reason))?;
    }
    if !summary.findings.is_empty() {
        writeln!(out, "\n## Findings")?;
    }
    for (number, finding) in (1..).zip(summary.findings).take(MOST_FINDINGS) {
        writeln!(
            out,
            "\n### {number}. {}\n\n**{}**, `{}`\n",
            escaped(&finding.summary),
            finding.severity.name(),
            finding.cause.name()
        )?;
        finding
            .waived
            .iter()
            .try_for_each(|reason| writeln!(out, "- **Waived:** {}", escaped(reason)))?;
        finding
            .evidence
            .iter()
            .try_for_each(|line| writeln!(out, "- {}", escaped(line)))?;
        finding
            .next_steps
            .iter()
            .try_for_each(|step| writeln!(out, "- **Next:** {}", escaped(step)))?;
    }
    if let Some(more @ 1..) = summary.findings.len().checked_sub(MOST_FINDINGS) {
        writeln!(out, "\n{more} more are in summary.json and report.html.")?;
    }
    Ok(())
}
