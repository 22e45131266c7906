//! The last day on a time axis, with a lane for each port, and for each other part that has had an incident.

use super::{Board, View};
use crate::html::timeline::Bar;
use rdmatrix_diagnose::Scope;
use rdmatrix_diagnose::watch::Incident;
use rdmatrix_text::words;
use std::collections::BTreeMap;

const LONGEST_MS: u64 = 86_400_000;
const SHORTEST_MS: u64 = 300_000;
/// With more ports than this, only those where something happened get a lane.
const MOST_LANES: usize = 256;
const STEPS_IN_MINUTES: [u64; 9] = [1, 2, 5, 10, 30, 60, 120, 180, 360];

#[derive(Default)]
pub struct Lane {
    /// Each with its class.
    pub bars: Vec<(&'static str, Bar)>,
    pub words: String,
}

pub struct Lanes {
    pub ticks: Vec<Bar>,
    pub lanes: Vec<(String, Lane)>,
    /// How many ports have no lane, with something to show and without.
    pub cut: usize,
    pub quiet: usize,
}

/// In milliseconds since 1970.
#[derive(Clone, Copy)]
struct Axis {
    from: u64,
    to: u64,
}

fn time_of_day(date_ms: u64) -> String {
    words::time_of_day(date_ms / 1000)
}

impl Axis {
    fn bar(self, began: u64, ended: Option<u64>, words: String) -> Bar {
        let place = |time: u64| {
            (1e4 * (time.clamp(self.from, self.to) - self.from) as f64
                / (self.to - self.from) as f64)
                .round()
        };
        let (left, right) = (place(began), place(ended.unwrap_or(self.to)));
        Bar {
            left: left / 100.0,
            width: (right - left).max(0.0) / 100.0,
            words,
        }
    }

    fn span(self, what: &str, began: u64, ended: Option<u64>) -> Bar {
        let until = ended.map_or("now".to_owned(), time_of_day);
        self.bar(
            began,
            ended,
            format!("{what} from {} until {until}", time_of_day(began)),
        )
    }

    fn ticks(self) -> Vec<Bar> {
        let steps = STEPS_IN_MINUTES.map(|minutes| minutes * 60_000);
        let step = steps
            .into_iter()
            .find(|step| (self.to - self.from) / step <= 6)
            .unwrap_or(LONGEST_MS);
        let times = (self.from.next_multiple_of(step)..self.to - (self.to - self.from) / 12)
            .step_by(step as usize);
        times
            .map(|time| self.bar(time, Some(time), time_of_day(time)[..5].to_owned()))
            .collect()
    }

    fn draw(self, lane: &mut Lane, incident: &Incident) {
        let tracking = &incident.tracking;
        let bar = self.span(
            incident.cause.name(),
            tracking.opened_ms,
            tracking.closed_ms,
        );
        lane.words.clone_from(&bar.words);
        lane.bars.push(("incident", bar));
        let outages = tracking
            .outages_ms
            .iter()
            .filter(|(_, ended)| ended.is_none_or(|ended| ended >= self.from));
        lane.bars
            .extend(outages.map(|(began, ended)| ("outage", self.span("out", *began, *ended))));
    }
}

pub fn of(
    board: &Board,
    View {
        run,
        incidents,
        look,
    }: View<'_>,
) -> Lanes {
    let all = || incidents.closed.iter().chain(&incidents.open);
    let earliest = all()
        .map(|own| own.tracking.opened_ms)
        .fold(run.sittings[0], u64::min);
    let length = look
        .date_ms
        .saturating_sub(earliest)
        .clamp(SHORTEST_MS, LONGEST_MS);
    let axis = Axis {
        from: look.date_ms - length,
        to: look.date_ms,
    };
    let (mut of_fabric, mut of_ports) = (
        BTreeMap::<String, Lane>::new(),
        BTreeMap::<String, Lane>::new(),
    );
    for absence in board
        .absences
        .iter()
        .filter(|own| own.ended_ms.is_none_or(|ended| ended >= axis.from))
    {
        for port in &run.host(absence.host).ports {
            let (lane, bar) = (
                of_ports.entry(run.full_name(*port)).or_default(),
                axis.span("not watched", absence.began_ms, absence.ended_ms),
            );
            lane.words.clone_from(&bar.words);
            lane.bars.push(("away", bar));
        }
    }
    for incident in all() {
        let is_of_ports = matches!(incident.scope, Scope::Port | Scope::Host)
            || incident.cause == rdmatrix_diagnose::Cause::LinkDown;
        if is_of_ports && !incident.ports.is_empty() {
            for port in &incident.ports {
                axis.draw(of_ports.entry(port.clone()).or_default(), incident);
            }
        } else {
            axis.draw(
                of_fabric.entry(incident.suspect.clone()).or_default(),
                incident,
            );
        }
    }
    let (mut lanes, mut quiet) = (Vec::from_iter(of_fabric), 0);
    for name in run.port_ids().map(|port| run.full_name(port)) {
        match of_ports.remove(&name) {
            None if run.ports.len() > MOST_LANES => quiet += 1,
            lane => lanes.push((name, lane.unwrap_or_default())),
        }
    }
    let cut = lanes.len().saturating_sub(2 * MOST_LANES);
    lanes.truncate(2 * MOST_LANES);
    Lanes {
        ticks: axis.ticks(),
        lanes,
        cut,
        quiet,
    }
}
