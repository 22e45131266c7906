//! The matrix of each rail. Small ones show readings, and large ones the worst of each block of cells.

use super::WIDTH;
use console::style;
use rdmatrix_core::{CellId, PortId, RailId, words};
use rdmatrix_diagnose::{Assessment, Status};
use rdmatrix_report::reading;

const LONGEST_NAME: usize = 20;
const READING_WIDTH: usize = 6;
/// Rows of a matrix that is shown in blocks.
const MOST_BLOCKS: usize = 40;

fn symbol(status: Option<Status>) -> &'static str {
    match status {
        None => " ",
        Some(Status::Pass) => ".",
        Some(Status::Untested) => "?",
        Some(Status::Slow) => "s",
        Some(Status::Flaky) => "~",
        Some(Status::Fail) => "X",
    }
}

fn painted(text: &str, width: usize, status: Option<Status>) -> String {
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

fn rail(assessment: &Assessment<'_>, rail: RailId) -> String {
    let Assessment { run, grades, .. } = assessment;
    let ports: Vec<PortId> = run.ports_on(rail).collect();
    let cells = || {
        run.cells
            .ids()
            .filter(|cell| run.rail_of(*cell) == Some(rail))
    };
    let probe = run.probes().find(|probe| probe.is_bandwidth());
    let value = |cell: CellId| reading(assessment, probe?, cell).map(f64::from);
    let (least, most) = cells()
        .filter_map(value)
        .fold((f64::INFINITY, 0.0), |(least, most), gbps| {
            (gbps.min(least), gbps.max(most))
        });
    let range = probe.filter(|_| most > 0.0).map(|probe| {
        format!(
            ", {} {} to {}",
            probe.name(),
            words::rate(least),
            words::rate(most)
        )
    });
    let mut text = format!(
        "Rail {}: {}{}",
        rail.0,
        words::count(ports.len(), "port"),
        range.unwrap_or_default()
    );

    let names: Vec<_> = ports
        .iter()
        .map(|port| shortened(&run.host_of(*port).name))
        .collect();
    let (name_width, number_width) = (
        names.iter().map(String::len).max().unwrap_or(0),
        ports.len().to_string().len(),
    );
    let room = WIDTH - name_width - number_width - 1;
    let block = if 2 * ports.len() <= room {
        1
    } else {
        ports.len().div_ceil(MOST_BLOCKS)
    };
    let size = ports.len().div_ceil(block);
    let shows_readings = most > 0.0 && READING_WIDTH * ports.len() <= room;
    if cells().next().is_none()
        || (!shows_readings
            && ports.len() > 12
            && cells().all(|cell| grades.of(cell) == Status::Pass))
    {
        return text
            + if cells().next().is_none() {
                ". No cells.\n\n"
            } else {
                ". All pass.\n\n"
            };
    }
    let mut place = vec![0; run.ports.len()];
    ports
        .iter()
        .enumerate()
        .for_each(|(at, port)| place[port.index()] = at / block);
    let mut worst: Vec<Option<(Status, CellId)>> = vec![None; size * size];
    for (cell, (source, destination)) in cells().map(|cell| (cell, run.cells.ports(cell))) {
        let slot = &mut worst[place[source.index()] * size + place[destination.index()]];
        *slot = (*slot).max(Some((grades.of(cell), cell)));
    }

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

pub fn all(assessment: &Assessment<'_>) -> String {
    let run = assessment.run;
    let mut text: String = run.rails().map(|id| rail(assessment, id)).collect();
    let between = || run.cells.ids().filter(|cell| run.rail_of(*cell).is_none());
    if run.settings.cross_rail {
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
