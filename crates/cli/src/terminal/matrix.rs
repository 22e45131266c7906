//! The matrix of each rail. Small ones show readings, and large ones the worst of each block of cells.

use super::{Detail, WIDTH, wrapped};
use console::style;
use rdmatrix_diagnose::{Assessment, Status};
use rdmatrix_report::rails::{self, Rail};
use rdmatrix_report::reading;
use rdmatrix_run::{CellId, Run};
use rdmatrix_text::words;

const LONGEST_NAME: usize = 20;
const READING_WIDTH: usize = 6;
/// Of all the matrices together, and of one.
const MOST_ROWS: usize = 40;
const LEAST_ROWS: usize = 12;
const MOST_HOSTS_OF_SMALL: usize = 16;

pub(super) fn symbol(status: Option<Status>) -> &'static str {
    match status {
        None => " ",
        Some(Status::Pass) => ".",
        Some(Status::Untested) => "?",
        Some(Status::Slow) => "!",
        Some(Status::Flaky) => "~",
        Some(Status::Fail) => "X",
    }
}

pub(super) fn painted(text: &str, width: usize, status: Option<Status>) -> String {
    let padded = style(format!("{text:>width$}"));
    match status {
        Some(Status::Fail) => padded.red().bold(),
        Some(Status::Flaky | Status::Slow) => padded.yellow().bold(),
        Some(Status::Untested) => padded.cyan(),
        _ => padded,
    }
    .to_string()
}

/// Names differ at their ends, so those are kept.
fn shortened(name: &str) -> String {
    name.len()
        .checked_sub(LONGEST_NAME)
        .filter(|over| *over > 0)
        .map_or(name.to_owned(), |over| format!("..{}", &name[over + 2..]))
}

fn heading(assessment: &Assessment<'_>, rail: &Rail) -> String {
    let range = rails::range_words(assessment, rail.range).map(|range| format!(", {range}"));
    format!(
        "Rail {}: {}{}",
        rail.id.0,
        words::count(rail.ports.len(), "port"),
        range.unwrap_or_default()
    )
}

/// With at most `most_rows` rows, if it has to be shown in blocks.
fn matrix(assessment: &Assessment<'_>, rail: &Rail, most_rows: usize) -> String {
    let (run, ports, probe) = (assessment.run, &rail.ports, rails::probe(assessment));
    let value = |cell: CellId| reading(assessment, probe?, cell).map(f64::from);
    let most = rail.range.map_or(0.0, |[_, most]| most);
    let mut text = heading(assessment, rail);
    let names: Vec<_> = ports
        .iter()
        .map(|port| shortened(&run.host_of(*port).name))
        .collect();
    let (name_width, number_width) = (
        names.iter().map(String::len).max().unwrap_or(0),
        ports.len().to_string().len(),
    );
    let room = WIDTH - name_width - number_width - 1;
    let block = if 2 * ports.len() <= room && ports.len() <= most_rows {
        1
    } else {
        ports.len().div_ceil(most_rows)
    };
    let size = ports.len().div_ceil(block);
    let shows_readings = most > 0.0 && block == 1 && READING_WIDTH * ports.len() <= room;
    let cells: usize = rail.counts.iter().sum();
    if cells == 0 {
        return text + ". No cells.\n\n";
    }
    if !shows_readings && ports.len() > LEAST_ROWS && rail.counts[Status::Pass as usize] == cells {
        return text + ". All pass.\n\n";
    }
    let worst = rail.worst_of_blocks(assessment, block);

    let (unit, scale) = if most < 1.0 {
        ("Mb/s", 1e3)
    } else {
        ("Gb/s", 1.0)
    };
    let width = if shows_readings {
        READING_WIDTH
    } else {
        (room / size).min(3)
    };
    text += &match block {
        1 if shows_readings => format!("\nRows send to columns. Readings in {unit}.\n"),
        1 => "\nRows send to columns.\n".to_owned(),
        _ => {
            format!("\nRows send to columns. Each mark is the worst of {block} x {block} cells.\n")
        }
    };
    if block == 1 {
        let label = |number: usize| if width > 2 { number } else { number % 10 };
        text += &" ".repeat(name_width + number_width + 1);
        text.extend((1..=size).map(|number| format!("{:>width$}", label(number))));
        text += "\n";
    }
    for (row, entries) in worst.chunks(size).enumerate() {
        text += &format!(
            "{:>number_width$} {:<name_width$}",
            row * block + 1,
            names[row * block]
        );
        for (column, entry) in entries.iter().enumerate() {
            let status = entry.map(|(status, _)| status);
            let shown = entry
                .and_then(|(_, cell)| value(cell))
                .filter(|_| shows_readings)
                .map(|gbps| {
                    let digits = format!(
                        "{:.*}",
                        words::decimals(gbps * scale, 3).min(2),
                        gbps * scale
                    );
                    if status == Some(Status::Pass) {
                        digits
                    } else {
                        digits + symbol(status)
                    }
                });
            let mark = if entry.is_none() && row == column {
                "-"
            } else {
                symbol(status)
            };
            text += &painted(shown.as_deref().unwrap_or(mark), width, status);
        }
        text += "\n";
    }
    text + "\n"
}

/// To follow other words about the rails.
fn range_of<'a>(
    assessment: &Assessment<'_>,
    rails: impl IntoIterator<Item = &'a Rail>,
) -> Option<String> {
    let ranges = rails.into_iter().filter_map(|rail| rail.range);
    let range = ranges.reduce(|[a, b], [c, d]| [a.min(c), b.max(d)]);
    rails::range_words(assessment, range).map(|range| format!("; {range}"))
}

/// One line for all the rails whose cells pass, but for those of hosts that told nothing.
fn folded(assessment: &Assessment<'_>, rails: &[&Rail]) -> String {
    let mut counts = [0; Status::ALL.len()];
    for rail in rails {
        counts
            .iter_mut()
            .zip(rail.counts)
            .for_each(|(sum, count)| *sum += count);
    }
    let range = range_of(assessment, rails.iter().copied());
    let numbers: Vec<_> = rails.iter().map(|rail| rail.id.0.to_string()).collect();
    let noun = if rails.len() == 1 { "Rail" } else { "Rails" };
    let line = format!(
        "{noun} {}: no bad cell. Cells: {}{}.",
        numbers.join(", "),
        rails::tally(counts),
        range.unwrap_or_default()
    );
    wrapped(&line, "", "  ")
}

/// The matrices of the worst rails, a line for each other one with a fault, and one for the rest.
fn in_short(assessment: &Assessment<'_>, rails: &[Rail]) -> String {
    let (faulty, sound): (Vec<_>, Vec<_>) = rails.iter().partition(|rail| rail.faulty > 0);
    let mut worst = faulty.clone();
    worst.sort_by_key(|rail| std::cmp::Reverse(rail.faulty));
    worst.truncate(MOST_ROWS / LEAST_ROWS);
    let (drawn, listed): (Vec<&Rail>, Vec<&Rail>) = faulty
        .into_iter()
        .partition(|rail| worst.iter().any(|own| own.id == rail.id));
    let mut text: String = drawn
        .iter()
        .map(|rail| matrix(assessment, rail, MOST_ROWS / drawn.len()))
        .collect();
    for rail in listed {
        text += &wrapped(
            &format!(
                "{}. Cells: {}.",
                heading(assessment, rail),
                rails::tally(rail.counts)
            ),
            "",
            "  ",
        );
    }
    if !sound.is_empty() {
        text += &folded(assessment, &sound);
    }
    text
}

/// Whether its matrix is shown without being asked for.
pub(super) fn is_small(run: &Run) -> bool {
    run.hosts.len() <= MOST_HOSTS_OF_SMALL || run.ports.len() <= MOST_ROWS
}

fn in_one_line(assessment: &Assessment<'_>, rails: &[Rail]) -> String {
    let run = assessment.run;
    let (hosts, count) = (
        words::count(run.hosts.len(), "host"),
        words::count(rails.len(), "rail"),
    );
    format!(
        "{hosts} on {count}{}.\n",
        range_of(assessment, rails).unwrap_or_default()
    )
}

pub fn all(assessment: &Assessment<'_>, detail: Detail) -> String {
    let run = assessment.run;
    let mut rails = rails::all(assessment);
    if detail == Detail::Repairs && !is_small(run) {
        return in_one_line(assessment, &rails);
    }
    rails.retain(|rail| !run.is_direct(rail.id));
    let mut text = if rails.len() > 1 && run.ports.len() > MOST_ROWS {
        in_short(assessment, &rails)
    } else {
        rails
            .iter()
            .map(|rail| matrix(assessment, rail, MOST_ROWS))
            .collect()
    };
    text += &super::cables::all(assessment);
    let between = || run.cells.ids().filter(|cell| run.rail_of(*cell).is_none());
    if run.has_cells_between_rails() {
        let passing = between()
            .filter(|cell| assessment.grades.of(*cell) == Status::Pass)
            .count();
        text += &format!(
            "Between rails: {} of {} pass.\n\n",
            words::grouped(passing),
            words::count(between().count(), "cell")
        );
    }
    if assessment.grades.count(Status::Pass) < run.cells.len() {
        text += &Status::ALL
            .iter()
            .map(|status| format!("{} {}", symbol(Some(*status)), status.name()))
            .collect::<Vec<_>>()
            .join("   ");
        text += "\n";
    }
    text
}
