//! The files of a run's folder, one module for each format.

mod cables;
mod cells;
pub mod check;
pub mod diff;
mod grids;
mod html;
pub mod inventory;
mod junit;
mod limits;
mod loss;
mod markdown;
pub mod pair;
mod port_figures;
mod ports;
mod prometheus;
mod punch_list;
pub mod rails;
pub mod record;
mod row;
pub mod settings;
pub mod summary;
mod text;
pub mod watch;

use port_figures::PortFigures;
use rdmatrix_diagnose::{Assessment, HostStatus};
use rdmatrix_proto::Probe;
use rdmatrix_run::CellId;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use summary::Summary;

type Output = BufWriter<File>;

/// A reader never sees half a file.
fn write_file(
    folder: &Path,
    name: &str,
    fill: impl FnOnce(&mut Output) -> io::Result<()>,
) -> io::Result<()> {
    let (path, draft) = (folder.join(name), folder.join(format!(".{name}.part")));
    let written = File::create(&draft).and_then(|file| {
        let mut output = BufWriter::with_capacity(1 << 20, file);
        fill(&mut output)
            .and_then(|()| output.flush())
            .and_then(|()| fs::rename(&draft, &path))
    });
    written.map_err(|error| {
        let _ = fs::remove_file(&draft);
        io::Error::new(
            error.kind(),
            format!("cannot write {}: {error}", path.display()),
        )
    })
}

fn write_hosts(folder: &Path, name: &str, folded: &str) -> io::Result<()> {
    write_file(folder, name, |output| {
        if folded.is_empty() {
            Ok(())
        } else {
            writeln!(output, "{folded}")
        }
    })
}

/// Keeps a spreadsheet from running text as a formula.
fn inert(text: &str) -> std::borrow::Cow<'_, str> {
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// A table of a few rows, all of whose fields may come from a host or a user.
fn write_rows(
    columns: &str,
    rows: impl Iterator<Item = Vec<String>>,
    output: impl Write,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(output);
    writer.write_record(columns.split(','))?;
    for row in rows {
        writer.write_record(row.iter().map(|field| inert(field).into_owned()))?;
    }
    writer.flush()
}

/// The reading of a probe that was judged.
#[inline]
pub fn reading(assessment: &Assessment<'_>, probe: Probe, cell: CellId) -> Option<f32> {
    assessment.run.column(probe)?.latest(cell)?.ok()
}

/// The files that a pipeline acts on.
const VERDICT_FILES: [&str; 11] = [
    "cables.csv",
    "findings.csv",
    "ports.csv",
    "summary.json",
    "summary.md",
    "junit.xml",
    "metrics.prom",
    "good-hosts.txt",
    "bad-hosts.txt",
    "repair-hosts.txt",
    "report.html",
];

/// Removes an earlier verdict, so that it is not taken for that of the run as it will be.
pub fn withdraw(folder: &Path) {
    VERDICT_FILES
        .iter()
        .for_each(|name| drop(fs::remove_file(folder.join(name))));
}

/// The files that hold the whole matrix, side by side.
fn write_large(
    assessment: &Assessment<'_>,
    summary: &Summary<'_>,
    figures: &PortFigures,
    statements: &[record::Statement],
    folder: &Path,
) -> io::Result<()> {
    let cells = || {
        write_file(folder, "cells.csv", |output| {
            cells::write(assessment, output)
        })
    };
    let grids = || grids::write_all(assessment, folder);
    let page = || {
        write_file(folder, "report.html", |output| {
            html::write(assessment, summary, figures, statements, output)
        })
    };
    let (page, (cells, grids)) = rayon::join(page, || rayon::join(cells, grids));
    cells.and(grids).and(page)
}

/// Writes every file. The summary is last, so a folder that has one is whole.
pub fn write_all(assessment: &Assessment<'_>, folder: &Path) -> io::Result<()> {
    let (summary, figures) =
        &rayon::join(|| Summary::of(assessment), || PortFigures::of(assessment));
    let statements = &record::statements(assessment, summary, &figures.counted_pairs);
    write_large(assessment, summary, figures, statements, folder)?;
    for (name, names) in [
        ("good-hosts.txt", assessment.hosts(HostStatus::Good)),
        ("bad-hosts.txt", assessment.hosts(HostStatus::Bad)),
        ("repair-hosts.txt", assessment.repair_hosts()),
    ] {
        write_hosts(folder, name, &rdmatrix_hostlist::fold(names))?;
    }
    write_file(folder, "findings.csv", |output| {
        punch_list::write(assessment, output)
    })?;
    write_file(folder, "ports.csv", |output| {
        ports::write(assessment, figures, output)
    })?;
    if !assessment.run.is_imported() {
        write_file(folder, "cables.csv", |output| {
            cables::write(assessment, output)
        })?;
    }
    if assessment.run.counts_loss() {
        write_file(folder, "loss.csv", |output| {
            loss::write(assessment.run, &figures.counted_pairs, output)
        })?;
    }
    write_file(folder, "junit.xml", |output| {
        junit::write(assessment, summary, output)
    })?;
    write_file(folder, "summary.md", |output| {
        markdown::write(summary, statements, output)
    })?;
    write_file(folder, "metrics.prom", |output| {
        prometheus::write(assessment, summary, figures, output)
    })?;
    write_file(folder, "summary.json", |output| summary.write(output))
}
