//! A watch of 64 hosts on simulated time, with random faults. Arguments: the number of days, and the seed.

#[path = "../tests/runs/harness.rs"]
#[allow(dead_code, reason = "a watch needs only some of it")]
mod harness;
#[path = "../tests/runs/watching.rs"]
mod watching;

use rdmatrix_diagnose::watch::Incidents;
use std::collections::BTreeMap;
use std::process::ExitCode;
use watching::Decay;

const DAY: u64 = 86_400;
const LEAST_PRECISION: f64 = 0.99;
const LEAST_RECALL: f64 = 0.98;
/// The benchmark itself keeps a line for every change.
const MOST_GROWTH: f64 = 1.1;

/// Without the pages of the program itself, which come in as its rare paths are taken.
fn resident_mib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kib = status.lines().find_map(|line| {
        line.strip_prefix("RssAnon:")?
            .trim()
            .strip_suffix(" kB")?
            .parse::<f64>()
            .ok()
    });
    kib.unwrap() / 1024.0
}

fn main() -> ExitCode {
    let mut numbers = std::env::args().filter_map(|word| word.parse().ok());
    let (days, seed) = (numbers.next().unwrap_or(60), numbers.next().unwrap_or(0));
    let (decay, mut memory) = (Decay::new(seed, days * DAY), Vec::new());
    let changes = watching::watch_from(
        &decay.scenario,
        days * DAY + 120,
        Incidents::default(),
        |time, _, _| {
            if time >= ((memory.len() as u64 + 1) * DAY) as f64 {
                memory.push(resident_mib());
            }
        },
    );
    let marks = decay.mark(&changes);
    for (what, lines) in [
        ("missed", &marks.missed),
        ("false", &marks.false_incidents),
        ("never closed", &marks.never_closed),
    ] {
        lines.iter().for_each(|line| eprintln!("{what}: {line}"));
    }
    let found = marks.delays.len() as f64;
    let (precision, recall) = (
        found / (found + marks.false_incidents.len() as f64),
        found / marks.faults as f64,
    );
    println!(
        "Simulated: {days} days, {} faults, and {} reboots, freezes and jobs",
        marks.faults, marks.harmless
    );
    println!("precision {precision:.3}, recall {recall:.3}");
    let mut delays: BTreeMap<_, Vec<f64>> = BTreeMap::new();
    for (kind, delay) in &marks.delays {
        delays.entry(kind).or_default().push(*delay);
    }
    for (kind, mut own) in delays {
        own.sort_by(f64::total_cmp);
        let [median, most, worst] =
            [50, 99, 100].map(|percent| own[(own.len() - 1) * percent / 100]);
        println!(
            "{kind:10} {:4} found, in {median:.1} s at the median, {most:.1} s for 99%, and {worst:.1} s at the worst",
            own.len()
        );
    }
    let (first, last) = (memory[0], memory[memory.len() - 1]);
    println!(
        "memory: {first:.1} MiB after the first day, and {last:.1} MiB at the end. By day: {memory:.1?}"
    );
    let is_flat = last <= MOST_GROWTH * first;
    if precision >= LEAST_PRECISION
        && recall >= LEAST_RECALL
        && marks.never_closed.is_empty()
        && is_flat
    {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
