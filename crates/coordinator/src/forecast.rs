//! What a planned run would take, without any traffic.

use crate::engine::{Concurrency, may_lack_neighbours, rules, widest_window};
use crate::launch::shell;
use crate::phases::{SmallRails, is_timed};
use rdmatrix_diagnose::follow_up;
use rdmatrix_plan::flows::{self, Purpose};
use rdmatrix_proto::Probe;
use rdmatrix_proto::limits::{NEIGHBOUR_LIFE, neighbour_room};
use rdmatrix_run::{CellId, Run, specs};
use rdmatrix_text::{limits, words};
use std::time::Duration;

/// A guess at connecting, checking and freeing a link.
const SETUP: Duration = Duration::from_millis(10);
/// What a card takes for its connections to and from one peer, and what passes between two timed flows.
const EACH_PEER: Duration = Duration::from_millis(3);
/// What the coordinator takes for one cell of an untimed probe, of a timed one, and of the files. These are from
/// `benches/scale`.
const UNTIMED_CELL: Duration = Duration::from_nanos(1300);
const TIMED_CELL: Duration = Duration::from_nanos(5000);
const FILED_CELL: Duration = Duration::from_nanos(900);
/// A passing cell's row in cells.csv, without the names of its hosts and ports.
const ROW_BYTES: u64 = 76;
/// From this size on, cells.csv is worth a word.
const LARGE_FILE_BYTES: u64 = 2 << 30;
/// One probe's result of one cell, in the journal.
const RESULT_BYTES: u64 = 11;

pub struct Forecast {
    pub cells: usize,
    /// Turns of one bandwidth probe that follow each other.
    pub rounds: usize,
    pub time: Duration,
    /// On the host that needs most.
    pub locked_bytes: u64,
    pub coordinator_bytes: u64,
    pub journal_bytes: u64,
    /// If all cells pass.
    pub cells_csv_bytes: u64,
    /// Limits that the run would meet.
    pub limits: Vec<String>,
}

fn cells_csv_bytes(run: &Run) -> u64 {
    if run.settings.omit_passed {
        return 0;
    }
    let mut bytes = run.cells.len() as u64 * ROW_BYTES;
    for (port, cells) in run.port_ids().zip(run.cells.count_at_ports()) {
        bytes += (cells * (run.host_of(port).name.len() + run.port(port).name.len())) as u64;
    }
    bytes
}

/// How long a host waits for room in its neighbour table, if it meets each peer `times` times. Hosts are alike in
/// this, so the first that may have to wait stands for all.
fn wait_for_neighbours(run: &Run, times: usize) -> Duration {
    let Some(host) = run
        .host_ids()
        .find(|host| may_lack_neighbours(run, run.host(*host)))
    else {
        return Duration::ZERO;
    };
    let table = run
        .host(host)
        .facts
        .as_ref()
        .and_then(|facts| facts.neighbour_limit);
    let (peers, room) = (
        run.count_neighbours(host),
        table.map_or(usize::MAX, neighbour_room),
    );
    if peers <= room {
        return Duration::ZERO;
    }
    NEIGHBOUR_LIFE * (times * peers / room) as u32
}

/// The most cells that one port sends in company, and the turns of a timed probe that follow each other.
fn peers_and_rounds(run: &Run) -> (usize, usize) {
    let (small, settings) = (SmallRails::of(run), &run.settings);
    let is_alone = |cell: &CellId| small.has(run, *cell);
    // A host sends on all the ports of one turn at once, so its busiest port sets the number of rounds.
    let mut turns = vec![0; run.ports.len()];
    for cell in run.cells.ids().filter(|cell| !is_alone(cell)) {
        turns[run.cells.ports(cell).0.index()] += 1;
    }
    let busiest = turns.iter().copied().max().unwrap_or(0usize);
    let by_flows = (busiest * run.hosts.len())
        .checked_div(settings.max_flows as usize)
        .unwrap_or(0);
    let host_turns = run
        .port_ids()
        .map(|port| usize::from(run.turn(port)) + 1)
        .max()
        .unwrap_or(1);
    let rounds = (busiest * host_turns * if settings.half_duplex { 2 } else { 1 }).max(by_flows)
        + run.cells.ids().filter(is_alone).count();
    (busiest, rounds)
}

/// The longest of what the links or the cards, the coordinator and the neighbour tables need.
fn time_of_probe(run: &Run, probe: Probe, peers: usize, rounds: usize) -> Duration {
    let (spec, cells) = (run.largest_spec(probe), run.cells.len() as u32);
    if !is_timed(probe) {
        let of_cards = SETUP + EACH_PEER * peers as u32;
        return of_cards
            .max(UNTIMED_CELL * cells)
            .max(wait_for_neighbours(run, 1));
    }
    let ceilings = run
        .port_ids()
        .filter_map(|port| run.facts(port)?.ceiling_gbps());
    let gbps = ceilings.reduce(f64::min).unwrap_or(1.0);
    let each = match (probe, spec.bytes) {
        (Probe::Latency, _) => SETUP,
        (_, 0) => spec.posting_time(),
        (_, bytes) => Duration::from_secs_f64(bytes as f64 * 8e-9 / gbps).min(spec.posting_time()),
    };
    let of_links = (each + EACH_PEER).mul_f64(rounds as f64);
    of_links
        .max(TIMED_CELL * cells)
        .max(wait_for_neighbours(run, 2))
}

pub fn forecast(run: &Run) -> Forecast {
    let ((peers, rounds), settings) = (peers_and_rounds(run), &run.settings);
    let (mut time, mut locked_bytes, mut limits) = (run.soak_time(), 0, Vec::new());
    let ports = run
        .hosts
        .iter()
        .map(|host| host.ports.len())
        .max()
        .unwrap_or(0) as u64;
    let known = run.hosts.iter().filter_map(|host| host.facts.as_ref());
    let largest_pages = known.max_by_key(|facts| facts.page_bytes);
    for probe in run.probes() {
        let spec = run.largest_spec(probe);
        time += time_of_probe(run, probe, peers, rounds);
        let window = rules(
            run,
            if is_timed(probe) {
                Concurrency::Rounds
            } else {
                Concurrency::Any
            },
            &spec,
        )
        .rules
        .window as u64;
        locked_bytes = locked_bytes.max(
            3 * window.min(run.hosts.len() as u64)
                * ports
                * specs::locked_bytes(&spec, largest_pages),
        );
        let tight: Vec<_> = run
            .hosts
            .iter()
            .filter(|host| (widest_window(host, &spec) as u64) < window.min(3))
            .map(|host| host.name.clone())
            .collect();
        if !tight.is_empty() {
            limits.push(format!(
                "{}: the memlock or neighbour limit of {} slows it, or leaves it untested.",
                probe.name(),
                words::some_of(&tight, 4)
            ));
        }
    }
    if let Some(probe) = run
        .gpu_test_probe()
        .filter(|_| run.ports.iter().any(|port| port.gpu.is_some()))
    {
        // A host's ports take turns, in host memory and in each direction.
        time += specs::retake(run.largest_spec(probe)).posting_time() * 3 * ports as u32;
    }
    if run.counts_loss() && run.port_ids().any(|port| flows::can_count(run, port)) {
        time += Purpose::Survey.time(run);
    }
    time += follow_up::time_for_cables(run) + FILED_CELL * run.cells.len() as u32;
    limits.extend(shell::too_many_logins(settings));
    let cells_csv_bytes = cells_csv_bytes(run);
    if cells_csv_bytes >= LARGE_FILE_BYTES {
        limits.push(format!(
            "cells.csv would take about {}. With --omit-passed, it has only the cells that did not pass.",
            words::bytes(cells_csv_bytes)
        ));
    }
    Forecast {
        journal_bytes: (run.cells.len() * run.probes().count()) as u64 * RESULT_BYTES,
        cells_csv_bytes,
        cells: run.cells.len(),
        rounds,
        time,
        locked_bytes,
        coordinator_bytes: run.cells.len() as u64 * limits::BYTES_PER_CELL,
        limits,
    }
}
