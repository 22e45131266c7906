//! Failures, findings and the verdict.

use super::{Detail, matrix, section, wrapped};
use console::style;
use rdmatrix_diagnose::{Assessment, Carried, Finding, HostStatus, Severity, Verdict};
use rdmatrix_report::summary::Summary;
use rdmatrix_run::CellId;
use rdmatrix_text::words;
use std::collections::{BTreeMap, HashMap, HashSet};

/// Findings that are shown with their next steps, and at all.
const MOST_IN_FULL: usize = 8;
const MOST: usize = 30;
/// A rail that carries nearly all that its ports send needs no line.
const LEAST_SHOWN_RATIO: f64 = 1.1;
const LONGEST_OPTIONS: usize = 2000;

/// Each kind of failure once, with how many cells have it.
pub fn failures(assessment: &Assessment<'_>) -> String {
    let Assessment { run, grades, .. } = assessment;
    let mut kinds: HashMap<_, (usize, CellId)> = HashMap::new();
    for cell in run
        .cells
        .ids()
        .filter(|cell| grades.of(*cell) != rdmatrix_diagnose::Status::Pass)
    {
        let probe = run
            .probes()
            .find(|probe| grades.of_probe(*probe, cell) == Some(grades.of(cell)));
        let result = probe
            .and_then(|probe| run.column(probe)?.latest(cell))
            .map(Result::err);
        kinds
            .entry((grades.of(cell), probe, result))
            .or_insert((0, cell))
            .0 += 1;
    }
    let mut kinds: Vec<_> = kinds.into_values().collect();
    kinds.sort_by_key(|(count, cell)| (std::cmp::Reverse((grades.of(*cell), *count)), *cell));
    let line = |(count, cell): &(usize, CellId)| {
        let (from, to) = run.cells.hosts(*cell);
        let example = format!(
            "{}{} -> {}",
            if *count > 1 { "such as " } else { "" },
            run.host(from).name,
            run.host(to).name
        );
        format!(
            "{} {} ({example}), {}",
            words::grouped(*count),
            grades.of(*cell).name(),
            assessment.error(*cell)
        )
    };
    section(
        "Cells that did not pass",
        &kinds.iter().take(100).map(line).collect::<Vec<_>>(),
    )
}

/// As `wrapped`. The names of switches, and commands, may have spaces, and stay on one line too.
fn paragraph(finding: &Finding, text: &str, first: &str, others: &str) -> String {
    const TIE: &str = "\u{a0}";
    let ends = finding.links.iter().flat_map(|link| [&link.from, &link.to]);
    let names = finding
        .switches
        .iter()
        .chain(ends.filter_map(|end| end.node.as_ref()));
    let commands = text.split('`').skip(1).step_by(2);
    let mut tied = text.to_owned();
    for whole in names.map(String::as_str).chain(commands) {
        tied = tied.replace(whole, &whole.replace(' ', TIE));
    }
    wrapped(&tied, first, others).replace(TIE, " ")
}

fn entry(number: usize, finding: &Finding, detail: Detail) -> String {
    let (severity, cause) = (finding.severity.name(), finding.cause.name());
    let title = format!("[{severity}, {cause}] {}", finding.summary);
    let title = style(paragraph(
        finding,
        &title,
        &format!("{number:>2}. "),
        "    ",
    ));
    let mut text = if finding.issue.is_binding() {
        title.bold()
    } else {
        title
    }
    .to_string();
    if let Some(reason) = &finding.waived {
        text += &wrapped(reason, "    Waived: ", "      ");
    }
    let is_in_full = number <= MOST_IN_FULL && finding.severity != Severity::Note;
    // What kept something from being measured is told only in the evidence.
    if is_in_full && (detail == Detail::Evidence || finding.issue.is_unmeasured) {
        for line in finding.evidence.iter().take(8) {
            text += &paragraph(finding, line, "    - ", "      ");
        }
    }
    for step in &finding.next_steps {
        match step.split_once(" give --") {
            // Options stand on a line of their own, whole, so that they can be copied.
            Some((before, options)) if options.len() <= LONGEST_OPTIONS => {
                text += &paragraph(finding, &format!("{before} give"), "    Next: ", "      ");
                text += &format!("      --{options}\n");
            }
            _ if is_in_full => text += &paragraph(finding, step, "    Next: ", "      "),
            _ => {}
        }
    }
    text
}

pub fn list(findings: &[Finding], detail: Detail) -> String {
    if findings.is_empty() {
        return String::new();
    }
    let mut text = "\nFindings\n".to_owned();
    for (number, finding) in (1..).zip(findings).take(MOST) {
        text += &entry(number, finding, detail);
    }
    if findings.len() > MOST {
        text += &format!("    and {} more\n", findings.len() - MOST);
    }
    text
}

/// The findings already name the hosts to repair. The others get the number of theirs.
fn reasons_in_short(assessment: &Assessment<'_>) -> Vec<String> {
    let run = assessment.run;
    let to_repair: HashSet<_> = assessment.repair_hosts().into_iter().collect();
    let mut hosts_of: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for (id, host) in run.host_ids().zip(&run.hosts) {
        let Some(reason) = assessment.reason(id) else {
            continue;
        };
        if host.reference || to_repair.contains(host.name.as_str()) {
            continue;
        }
        let is_bad = assessment.host_statuses[id.index()] == HostStatus::Bad;
        let words = match assessment.finding_of(id).map(|index| index + 1) {
            Some(number) if is_bad => format!("held back by finding {number}"),
            Some(number) => format!("untested, see finding {number}"),
            None => reason.to_owned(),
        };
        hosts_of.entry(words).or_default().push(&host.name);
    }
    let line = |(words, hosts): (String, Vec<&str>)| {
        format!("{}: {words}", rdmatrix_hostlist::fold(hosts))
    };
    hosts_of.into_iter().map(line).collect()
}

fn hosts(assessment: &Assessment<'_>, summary: &Summary<'_>, detail: Detail) -> String {
    let mut text = String::new();
    for (title, folded) in summary.host_lists() {
        text += &format!("{title}: {folded}\n");
    }
    let reasons = match detail {
        Detail::Repairs => reasons_in_short(assessment),
        Detail::Evidence => Vec::from_iter(
            summary
                .hosts_by_reason()
                .iter()
                .map(|(hosts, reason)| format!("{hosts}: {reason}")),
        ),
    };
    for line in reasons.iter().take(MOST) {
        text += &wrapped(line, "  ", "    ");
    }
    if reasons.len() > MOST {
        text += &format!(
            "  and {} more reasons, in summary.json\n",
            reasons.len() - MOST
        );
    }
    text
}

fn incasts(summary: &Summary<'_>) -> String {
    let incasts = summary.incast.iter().map(|incast| {
        let counters: String = incast
            .counters
            .iter()
            .map(|(name, rise)| format!(", {name} +{rise}"))
            .collect();
        let senders = words::count(incast.senders.len(), "sender");
        let failed = match &incast.failed_senders[..] {
            [] => String::new(),
            senders => format!("; it failed from {}", words::some_of(senders, 3)),
        };
        format!(
            "{}: {} from {senders}, fairness {:.2}{counters}{failed}",
            incast.port,
            words::rate(incast.total_gbps),
            incast.fairness
        )
    });
    section("Incast", &incasts.collect::<Vec<_>>())
}

fn soak(summary: &Summary<'_>) -> String {
    let changes = summary
        .timeline
        .iter()
        .filter(|event| event.change != "counter-rose");
    let lines = changes.map(|event| format!("{} {}: {}", event.time, event.subject, event.detail));
    section("Soak", &lines.collect::<Vec<_>>())
}

fn loads(summary: &Summary<'_>) -> String {
    let loads = summary
        .load
        .iter()
        .filter(|load| load.bisection.oversubscription >= LEAST_SHOWN_RATIO)
        .map(|load| {
            let Carried { gbps, share, .. } = load.bisection;
            format!(
                "Rail {}, {}: {} across the bisection, {:.0}% of what its ports can move",
                load.rail,
                load.probe,
                words::rate(gbps),
                100.0 * share
            )
        });
    section("Under load", &loads.collect::<Vec<_>>())
}

pub fn conclusion(assessment: &Assessment<'_>, detail: Detail) -> String {
    let (summary, mut text) = (Summary::of(assessment), String::new());
    if detail == Detail::Evidence {
        text += &[incasts(&summary), soak(&summary), loads(&summary)].concat();
    } else if matrix::is_small(assessment.run) {
        text += &incasts(&summary);
    }
    text += &list(summary.findings, detail);
    text += "\n";
    text += &hosts(assessment, &summary, detail);
    text.extend(summary.notes.iter().map(|note| wrapped(note, "", "  ")));
    if summary.settings.policy.is_some() {
        text += "Judged by a policy, which summary.md quotes.\n";
    }
    if let (Some(sha256), Detail::Evidence) = (summary.journal_sha256, detail) {
        text += &format!("Journal SHA-256 {sha256}\n");
    }
    text.extend(summary.tested.lines().map(|line| wrapped(&line, "", "  ")));
    text + &verdict(&summary)
}

/// The errors, the warnings and the verdict.
pub fn brief(assessment: &Assessment<'_>, detail: Detail) -> String {
    let findings = &assessment.findings;
    let grave = findings.partition_point(|finding| finding.severity != Severity::Note);
    list(&findings[..grave], detail)
        .trim_start_matches('\n')
        .to_owned()
        + &verdict(&Summary::of(assessment))
}

fn verdict(summary: &Summary<'_>) -> String {
    let mut words = format!("{}. {}.", summary.headline(), summary.tally());
    if let count @ 1.. = summary.left_out.iter().filter(|port| port.is_down).count() {
        words += &format!(" Left out: {} without a link.", words::count(count, "port"));
    }
    let verdict = style(wrapped(&words, "", "  ")).bold();
    match summary.verdict {
        Verdict::Pass => verdict.green(),
        Verdict::Fail => verdict.red(),
        Verdict::Incomplete => verdict.yellow(),
    }
    .to_string()
}
