//! Text for a terminal of 80 columns. Colour only repeats what the characters say.

mod diff;
mod findings;
mod inventory;
mod matrix;
mod progress;

pub use diff::diff;
pub use findings::{conclusion, list as findings};
pub use inventory::inventory;
pub use progress::ProgressBar;

use crate::options::Output;
use rdmatrix_core::words;
use rdmatrix_diagnose::Assessment;
use rdmatrix_report::summary::Summary;
use std::io::{self, Write};

const WIDTH: usize = 80;
/// Lines of a list that are shown.
const MOST_LINES: usize = 20;

/// A closed pipe or terminal must not change the exit status, which is the verdict.
pub fn print(text: &str) {
    let _ = io::stdout().write_all(text.as_bytes());
}

pub fn print_json(value: &impl serde::Serialize) {
    print(&(serde_json::to_string_pretty(value).expect("every key is text") + "\n"));
}

pub fn complain(message: &str) {
    let _ = writeln!(io::stderr(), "rdmatrix: {}", words::printable(message));
}

/// As `complain`, after the time, for a process that runs for days.
pub fn log(message: &str) {
    let now = words::timestamp(rdmatrix_coordinator::now_ms() / 1000);
    let _ = writeln!(
        io::stderr(),
        "{now} rdmatrix: {}",
        words::printable(message)
    );
}

/// A paragraph, with what its first and its other lines begin with.
pub fn wrapped(text: &str, first: &str, others: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(first)
        .subsequent_indent(others)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options) + "\n"
}

/// A heading and the first of its lines, or nothing if it has none.
pub fn section(heading: &str, lines: &[String]) -> String {
    let mut text = if lines.is_empty() {
        String::new()
    } else {
        format!("\n{heading}\n")
    };
    text.extend(
        lines
            .iter()
            .take(MOST_LINES)
            .map(|line| wrapped(line, "  ", "    ")),
    );
    text.extend(
        lines
            .len()
            .checked_sub(MOST_LINES)
            .filter(|more| *more > 0)
            .map(|more| format!("  and {} more\n", words::grouped(more))),
    );
    text
}

pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt() + "\n"
}

pub fn run(assessment: &Assessment<'_>) -> String {
    matrix::all(assessment) + &findings::failures(assessment) + &conclusion(assessment)
}

/// Prints a verdict as the user has asked, and otherwise as `in_full` gives it.
pub fn show(assessment: &Assessment<'_>, output: Output, in_full: fn(&Assessment<'_>) -> String) {
    if output.json {
        print_json(&Summary::of(assessment));
    } else if output.quiet {
        print(&findings::brief(assessment));
    } else {
        print(&in_full(assessment));
    }
}

pub fn files(folder: &std::path::Path, main: &str) -> String {
    wrapped(
        &format!(
            "Files: {}, and more beside it",
            words::printable(&folder.join(main).display().to_string())
        ),
        "",
        "  ",
    )
}
