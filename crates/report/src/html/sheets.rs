//! The heat map's data: a sheet for each rail, which the page unpacks only when it is shown.
//!
//! A sheet lists stretches of cells row by row, in columns of 32-bit words. Each column is stored as its four
//! byte planes, where like values give long runs, and then all is compressed. page/data.js reads it.

use super::problems::FindingsOfCells;
use crate::loss::CountedPairs;
use crate::reading;
use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, write::GzEncoder};
use rdmatrix_diagnose::{Assessment, Status};
use rdmatrix_proto::{Probe, Route};
use rdmatrix_run::{CellId, PortId, RailId, Run};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{self, Write};

pub fn is_rounded(run: &Run) -> bool {
    run.hosts.len() > 256
}

/// A page with a reading for each of more cells than 1,024 hosts have on 8 rails would be too large to mail.
const MOST_READINGS: usize = 1 << 23;

/// How many passing cells of a row may share their readings, which are then the worst of theirs.
pub fn longest_stretch(run: &Run) -> usize {
    run.cells.len().div_ceil(MOST_READINGS).max(1)
}

/// Keeps five bits of the fraction, which is within 1.6%.
fn rounded(value: f32) -> f32 {
    f32::from_bits(value.to_bits().wrapping_add(1 << 17) & !((1 << 18) - 1))
}

/// All that is said of a cell but its readings. Few cells differ in it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Kind {
    status: Status,
    probes: [Option<Status>; Probe::OF_CELLS.len()],
    delivered: Option<bool>,
    error: Option<String>,
    /// The numbers of all that explain it, if any do. Comparing two empty lists is slow, and nearly all would be.
    findings: Option<Vec<u32>>,
    /// The GID slots of both ends, or their P_Key slots if they go by LID, and the MTU.
    route: Option<(bool, [u32; 2], u32)>,
}

impl Kind {
    fn of(assessment: &Assessment<'_>, cell: CellId, findings: &FindingsOfCells) -> Self {
        let (Assessment { run, grades, .. }, (source, destination)) =
            (assessment, assessment.run.cells.ports(cell));
        let slots = |[from, to]: [Route; 2]| {
            (
                from.global,
                [from, to].map(|end| {
                    if from.global {
                        end.gid_index
                    } else {
                        end.pkey_index
                    }
                }),
                from.mtu,
            )
        };
        Self {
            status: grades.of(cell),
            probes: Probe::OF_CELLS.map(|probe| grades.of_probe(probe, cell)),
            delivered: run.delivered(cell),
            error: (grades.of(cell) != Status::Pass).then(|| assessment.error(cell)),
            findings: Some(findings.of(cell)).filter(|numbers| !numbers.is_empty()),
            route: run
                .route(source, destination, &run.route_options(source, destination))
                .ok()
                .map(slots),
        }
    }

    fn json(&self) -> Value {
        let probes: Vec<_> = Probe::OF_CELLS
            .iter()
            .zip(self.probes)
            .filter_map(|(probe, status)| Some((probe.name(), status?)))
            .collect();
        let route = self
            .route
            .map(|(by_gid, slots, mtu)| json!({"byGid": by_gid, "slots": slots, "mtu": mtu}));
        json!({"status": self.status as u8, "probes": probes, "delivered": self.delivered, "error": self.error.as_deref().unwrap_or_default(), "findings": self.findings.as_deref().unwrap_or_default(), "route": route})
    }
}

#[derive(Default)]
struct Kinds {
    numbers: FxHashMap<Kind, u32>,
    /// Most cells are like the one before.
    last: Option<(Kind, u32)>,
}

impl Kinds {
    fn number(&mut self, kind: Kind) -> u32 {
        if let Some((last, number)) = &self.last
            && *last == kind
        {
            return *number;
        }
        let next = self.numbers.len() as u32;
        let number = *self.numbers.entry(kind.clone()).or_insert(next);
        self.last = Some((kind, number));
        number
    }
}

fn port_json(run: &Run, port: PortId) -> Value {
    let facts = run.facts(port);
    let gids: BTreeMap<_, _> = facts
        .iter()
        .flat_map(|facts| &facts.gids)
        .take(16)
        .map(|gid| (gid.index, gid.address.unwrap_or_default().to_string()))
        .collect();
    let switch = run.switch_of(port);
    json!({"id": port.0, "host": run.host_of(port).name, "name": run.port(port).name, "switch": switch, "lid": facts.and_then(|facts| facts.lid), "gids": gids})
}

/// A column of readings.
#[derive(Clone, Copy)]
struct Metric {
    probe: Probe,
    /// Those of the first pass, and not those that were judged.
    is_loaded: bool,
}

impl Metric {
    fn reading(self, assessment: &Assessment<'_>, cell: CellId) -> Option<f32> {
        if self.is_loaded {
            assessment.run.result(self.probe, cell)?.ok()
        } else {
            reading(assessment, self.probe, cell)
        }
    }

    fn json(self) -> Value {
        let name = if self.probe.is_bandwidth() {
            self.probe.name()
        } else {
            "latency"
        };
        json!({"name": format!("{name}{}", if self.is_loaded { " under load" } else { "" }), "probe": self.probe.name(), "isRate": self.probe.is_bandwidth(), "fetches": self.probe.fetches()})
    }
}

/// The readings under load have a column of their own only if some cell was measured again.
fn metrics(assessment: &Assessment<'_>) -> Vec<Metric> {
    let (run, latency) = (assessment.run, assessment.thresholds.latency_probe());
    let bandwidths = || run.probes().filter(|probe| probe.is_bandwidth());
    let judged = bandwidths()
        .chain(run.column(latency).map(|_| latency))
        .map(|probe| Metric {
            probe,
            is_loaded: false,
        });
    let retaken = bandwidths().filter(|probe| {
        run.column(*probe)
            .is_some_and(|column| column.has_retakes())
    });
    judged
        .chain(retaken.map(|probe| Metric {
            probe,
            is_loaded: true,
        }))
        .collect()
}

fn pack(columns: &[Vec<u32>]) -> io::Result<String> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::new(3));
    for column in columns {
        for shift in [0, 8, 16, 24] {
            packed.write_all(
                &column
                    .iter()
                    .map(|word| (word >> shift) as u8)
                    .collect::<Vec<_>>(),
            )?;
        }
    }
    Ok(STANDARD.encode(packed.finish()?))
}

/// Cells that follow each other in a row, and are of one kind.
struct Stretches {
    /// How many each row has.
    in_rows: Vec<u32>,
    /// The columns between each one's first cell and the end of the one before it.
    gaps: Vec<u32>,
    lengths: Vec<u32>,
    kinds: Vec<u32>,
    /// For each metric, as bits.
    readings: Vec<Vec<u32>>,
    /// The column after the last cell of the row in hand.
    end: u32,
}

impl Stretches {
    fn new(metrics: usize) -> Self {
        Self {
            in_rows: Vec::new(),
            gaps: Vec::new(),
            lengths: Vec::new(),
            kinds: Vec::new(),
            readings: vec![Vec::new(); metrics],
            end: 0,
        }
    }

    fn begin_row(&mut self) {
        self.in_rows.push(0);
        self.end = 0;
    }

    /// The cell may join the last stretch, unless that has `longest` cells.
    fn add(&mut self, column: u32, kind: u32, longest: usize, readings: &[(Metric, f32)]) {
        let (gap, row) = (column - self.end, self.in_rows.len() - 1);
        self.end = column + 1;
        let follows = gap == 0 && self.in_rows[row] > 0 && self.kinds.last() == Some(&kind);
        let Some(length) = self
            .lengths
            .last_mut()
            .filter(|length| follows && (**length as usize) < longest)
        else {
            self.in_rows[row] += 1;
            self.gaps.push(gap);
            self.lengths.push(1);
            self.kinds.push(kind);
            for (all, (_, value)) in self.readings.iter_mut().zip(readings) {
                all.push(value.to_bits());
            }
            return;
        };
        *length += 1;
        for (all, (metric, value)) in self.readings.iter_mut().zip(readings) {
            let worse = if metric.probe.is_bandwidth() {
                f32::min
            } else {
                f32::max
            };
            let last = all.len() - 1;
            all[last] = worse(f32::from_bits(all[last]), *value).to_bits();
        }
    }

    fn columns(self) -> Vec<Vec<u32>> {
        let mut columns = vec![self.in_rows, self.gaps, self.lengths, self.kinds];
        columns.extend(self.readings);
        columns
    }
}

/// Few cells had their datagrams counted. Each of those has a row, a column, and how many were sent and lost.
fn counted(counts: &CountedPairs, place: &[Option<u32>]) -> [Vec<u32>; 4] {
    let mut columns: [Vec<u32>; 4] = Default::default();
    for ((source, destination), [quiet, _]) in counts {
        if let (Some(row), Some(column), 1..) = (
            place[source.index()],
            place[destination.index()],
            quiet.sent,
        ) {
            let [sent, lost] =
                [quiet.sent, quiet.lost].map(|count| count.try_into().unwrap_or(u32::MAX));
            for (all, word) in columns.iter_mut().zip([row, column, sent, lost]) {
                all.push(word);
            }
        }
    }
    columns
}

/// `rail` is `None` for the sheet of all ports.
fn sheet(
    assessment: &Assessment<'_>,
    rail: Option<RailId>,
    findings: &FindingsOfCells,
    counts: &CountedPairs,
) -> io::Result<Value> {
    let (run, metrics) = (assessment.run, metrics(assessment));
    let ports: Vec<_> = run
        .port_ids()
        .filter(|port| rail.is_none_or(|rail| run.port(*port).rail == rail))
        .collect();
    let mut place = vec![None; run.ports.len()];
    (0u32..)
        .zip(&ports)
        .for_each(|(at, port)| place[port.index()] = Some(at));
    let (mut stretches, mut readings) = (Stretches::new(metrics.len()), Vec::new());
    let (mut kinds, mut floors) = (Kinds::default(), vec![None; metrics.len()]);
    let (mut cells, mut troubled) = (0, 0);
    for source in &ports {
        let before = cells;
        stretches.begin_row();
        for (cell, destination) in run.cells.from_port(*source) {
            let Some(column) = place[destination.index()] else {
                continue;
            };
            let passes = assessment.grades.of(cell) == Status::Pass;
            troubled += usize::from(!passes);
            readings.clear();
            for (at, metric @ Metric { probe, .. }) in metrics.iter().enumerate() {
                let value = metric.reading(assessment, cell).map(|value| {
                    if passes && is_rounded(run) {
                        rounded(value)
                    } else {
                        value
                    }
                });
                readings.push((*metric, value.unwrap_or(f32::NAN)));
                // The floor of a row's first cell stands for the row. The highest of those is drawn.
                if probe.is_bandwidth()
                    && value.is_some()
                    && (cells == before || floors[at].is_none())
                {
                    let floor = assessment.thresholds.floor(*probe, cell);
                    floors[at] = floors[at]
                        .filter(|known: &rdmatrix_diagnose::Floor| known.gbps >= floor.gbps)
                        .or(Some(floor));
                }
            }
            let has_own_readings = !passes && readings.iter().any(|(_, value)| !value.is_nan());
            let longest = if has_own_readings {
                1
            } else {
                longest_stretch(run)
            };
            stretches.add(
                column,
                kinds.number(Kind::of(assessment, cell, findings)),
                longest,
                &readings,
            );
            cells += 1;
        }
    }
    let mut kinds: Vec<_> = kinds.numbers.into_iter().collect();
    kinds.sort_by_key(|(_, number)| *number);
    let first_cell = run
        .cells
        .ids()
        .find(|cell| rail.is_none() || run.rail_of(*cell) == rail);
    let most_us = first_cell.and_then(|cell| Some(assessment.thresholds.most_us(cell)?.value));
    let limit = |(Metric { probe, .. }, floor): (&Metric, &Option<rdmatrix_diagnose::Floor>)| match (
        floor, most_us,
    ) {
        (Some(floor), _) => json!({"value": floor.gbps, "words": format!("slow below {floor}")}),
        (None, Some(most)) if !probe.is_bandwidth() => {
            json!({"value": most, "words": format!("slow above {most} µs (the policy)")})
        }
        _ => Value::Null,
    };
    let counted = counted(counts, &place);
    Ok(json!({
        "counted": counted[0].len(),
        "title": rail.map_or("All ports".to_owned(), |rail| format!("Rail {}", rail.0)),
        "ports": ports.iter().map(|port| port_json(run, *port)).collect::<Vec<_>>(),
        "cells": cells,
        "stretches": stretches.lengths.len(),
        "troubled": troubled,
        "kinds": kinds.iter().map(|(kind, _)| kind.json()).collect::<Vec<_>>(),
        "limits": metrics.iter().zip(&floors).map(limit).collect::<Vec<_>>(),
        "packed": pack(&Vec::from_iter(stretches.columns().into_iter().chain(counted)))?,
    }))
}

pub fn metrics_json(assessment: &Assessment<'_>) -> Vec<Value> {
    metrics(assessment).into_iter().map(Metric::json).collect()
}

/// One for each rail, and with cells between rails one more, of all ports.
pub fn all(
    assessment: &Assessment<'_>,
    findings: &FindingsOfCells,
    counts: &CountedPairs,
) -> io::Result<Vec<Value>> {
    let run = assessment.run;
    let rails = run
        .rails()
        .map(Some)
        .chain(run.has_cells_between_rails().then_some(None));
    rails
        .map(|rail| sheet(assessment, rail, findings, counts))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stretch_has_the_worst_readings_of_like_cells_in_a_row() {
        let [rate, latency] = [Probe::WriteBw, Probe::Reach].map(|probe| Metric {
            probe,
            is_loaded: false,
        });
        let mut stretches = Stretches::new(2);
        stretches.begin_row();
        for (column, kind, gbps, us) in [
            (0, 0, 390.0, 5.0),
            (1, 0, 380.0, 4.0),
            (2, 0, 1.0, 1.0),
            (4, 0, 2.0, 2.0),
            (5, 1, 3.0, 3.0),
        ] {
            stretches.add(column, kind, 2, &[(rate, gbps), (latency, us)]);
        }
        stretches.begin_row();
        stretches.add(0, 1, 2, &[(rate, 4.0), (latency, 4.0)]);
        let columns = stretches.columns();
        assert_eq!(
            columns[..3],
            [vec![4, 1], vec![0, 0, 1, 0, 0], vec![2, 1, 1, 1, 1]]
        );
        assert_eq!(
            [columns[4][0], columns[5][0]].map(f32::from_bits),
            [380.0, 5.0]
        );
    }

    #[test]
    fn rounding_stays_within_two_percent() {
        let errors = (1..100_000)
            .map(|step| step as f32 / 97.0)
            .map(|value| (rounded(value) / value - 1.0).abs());
        assert!(errors.fold(0.0, f32::max) < 0.016);
    }
}
