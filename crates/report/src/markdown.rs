//! summary.md, for a ticket or a CI page.

use crate::record::Statement;
use crate::summary::Summary;
use crate::text::{Piece, pieces};
use rdmatrix_text::words;
use std::io::{self, Write};

/// Tickets have a size limit. summary.json has them all.
const MOST_FINDINGS: usize = 40;

/// Nothing in a code span is markup, and only a backtick could end one.
fn escaped(text: &str) -> String {
    let shown = |piece| match piece {
        Piece::Command(command) if !command.contains('`') => format!("`{command}`"),
        Piece::Command(words) | Piece::Words(words) => inert(words),
    };
    pieces(text).into_iter().map(shown).collect()
}

fn inert(text: &str) -> String {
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

fn write_record(
    summary: &Summary<'_>,
    statements: &[Statement],
    mut out: impl Write,
) -> io::Result<()> {
    if !summary.merged_from.is_empty() {
        writeln!(out, "\n## Merged from\n")?;
    }
    for (number, part) in (1..).zip(&summary.merged_from) {
        writeln!(
            out,
            "{number}. {}, started {}: {}. It gives {}. Journal SHA-256: {}",
            inert(part.run),
            part.started,
            inert(part.verdict),
            words::count(part.cells, "cell"),
            inert(part.journal_sha256)
        )?;
    }
    writeln!(out, "\n## The record\n")?;
    for (title, lines) in statements {
        if let [line] = &lines[..] {
            writeln!(out, "- **{title}:** {}", inert(line))?;
            continue;
        }
        writeln!(out, "- **{title}:**")?;
        for line in lines.iter().take(MOST_FINDINGS) {
            writeln!(out, "  - {}", inert(line))?;
        }
        if lines.len() > MOST_FINDINGS {
            writeln!(
                out,
                "  - and {} more, in report.html",
                lines.len() - MOST_FINDINGS
            )?;
        }
    }
    let policy = summary.settings.policy_lines();
    if !policy.is_empty() {
        // Indented lines are code, whatever they hold.
        writeln!(out, "\n### The policy\n")?;
    }
    policy
        .iter()
        .try_for_each(|line| writeln!(out, "    {line}"))
}

pub fn write(
    summary: &Summary<'_>,
    statements: &[Statement],
    mut out: impl Write,
) -> io::Result<()> {
    writeln!(
        out,
        "# rdmatrix: {}\n\n{}. Started {}, with {}.\n",
        summary.headline(),
        summary.tally(),
        summary.started,
        summary.probes.join(", ")
    )?;
    for line in summary.tested.lines() {
        writeln!(out, "{}\n", escaped(&line))?;
    }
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
    write_record(summary, statements, out)
}
