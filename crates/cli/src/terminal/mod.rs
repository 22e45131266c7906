//! Text for a terminal of 80 columns. Colour only repeats what the characters say.

mod cables;
mod diff;
mod findings;
mod inventory;
mod matrix;
mod progress;

pub use diff::diff;
pub use findings::{conclusion, list as findings};
pub use inventory::inventory;
pub use progress::ProgressBar;

use rdmatrix_diagnose::Assessment;
use rdmatrix_report::summary::Summary;
use rdmatrix_text::words;
use rustix::{fs::FileType, io::Errno};
use std::io::{self, Write};
use std::sync::OnceLock;

const WIDTH: usize = 80;
/// Lines of a list that are shown.
const MOST_LINES: usize = 20;

/// The first write to standard output that failed. The command goes on, so that its files are still written.
static LOST_OUTPUT: OnceLock<io::Error> = OnceLock::new();

/// A reader that has closed its pipe, or a terminal that has hung up, wants no more output. That is no failure.
fn reader_has_left(error: &io::Error) -> bool {
    let is_terminal = || {
        let about = rustix::fs::fstat(io::stdout());
        about.is_ok_and(|about| FileType::from_raw_mode(about.st_mode) == FileType::CharacterDevice)
    };
    match Errno::from_io_error(error) {
        Some(Errno::PIPE) => true,
        Some(Errno::IO) => is_terminal(),
        _ => false,
    }
}

pub fn note_write(result: io::Result<()>) {
    if let Err(error) = result.and_then(|()| io::stdout().flush())
        && !reader_has_left(&error)
    {
        let _ = LOST_OUTPUT.set(error);
    }
}

pub fn print(text: &str) {
    note_write(io::stdout().write_all(text.as_bytes()));
}

pub fn lost_output() -> Option<&'static io::Error> {
    LOST_OUTPUT.get()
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

/// A paragraph, with what its first and its other lines begin with. No word is ever cut, since people paste them.
pub fn wrapped(text: &str, first: &str, others: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(first)
        .subsequent_indent(others)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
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

pub fn run(assessment: &Assessment<'_>, detail: Detail) -> String {
    let is_explained = assessment.findings.iter().any(|own| own.cell_count > 0);
    let mut text = matrix::all(assessment, detail);
    if detail == Detail::Evidence || !is_explained {
        text += &findings::failures(assessment);
    }
    text + &conclusion(assessment, detail)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// What to repair, which hosts to hold back, what was tested, and the verdict.
    Repairs,
    Evidence,
}

impl Detail {
    pub fn of(is_verbose: bool) -> Self {
        if is_verbose {
            Self::Evidence
        } else {
            Self::Repairs
        }
    }
}

/// What is printed of a verdict.
#[derive(clap::Args, Clone, Copy, Default)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Print the summary as JSON, and nothing else
    #[arg(long)]
    pub json: bool,
    /// Print only the errors, the warnings and the verdict
    #[arg(long, short)]
    pub quiet: bool,
    /// Each command has a `-v` of its own, since a run's also shows its log.
    #[arg(skip)]
    pub is_verbose: bool,
}

impl Output {
    pub fn verbose_if(self, is_verbose: bool) -> Self {
        Self { is_verbose, ..self }
    }
}

/// Prints a verdict as the user has asked, and otherwise as `in_full` gives it.
pub fn show(
    assessment: &Assessment<'_>,
    output: Output,
    in_full: fn(&Assessment<'_>, Detail) -> String,
) {
    let detail = Detail::of(output.is_verbose);
    if output.json {
        print_json(&Summary::of(assessment));
    } else if output.quiet {
        print(&findings::brief(assessment, detail));
    } else {
        print(&in_full(assessment, detail));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_and_no_expression_is_cut() {
        let numbers = Vec::from_iter((1..60).map(|number| (2 * number).to_string()));
        for name in [
            format!("gpu[{}]", numbers.join(",")),
            "rack-1-gpu07/mlx5_0:1".to_owned(),
        ] {
            for before in 0..WIDTH {
                let text = wrapped(&format!("{} {name} is bad", "x".repeat(before)), "", "  ");
                assert!(text.contains(&name), "{text}");
            }
        }
    }
}
