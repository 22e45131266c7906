//! A soak on a time axis: the run's phases, and a lane for each port with its outages.

use rdmatrix_diagnose::{Assessment, Finding, Scope, Severity};
use rdmatrix_proto::{Change, MergedPart, SoakEvent};
use rdmatrix_run::{PortId, Run, time::Moment};
use rdmatrix_text::words;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// With more ports than this, only those where something happened get a lane.
const MOST_QUIET_LANES: usize = 32;
const MOST_LANES: usize = 200;
const MOST_IN_LANE: usize = 100;
const MOST_TOLD: usize = 3;

/// A stretch of the axis, in percent.
pub struct Bar {
    pub left: f64,
    pub width: f64,
    pub words: String,
}

#[derive(Default)]
pub struct Lane {
    pub port: String,
    /// Those of a merge's earlier runs, which a later one has cleared.
    pub cleared: Vec<Bar>,
    pub outages: Vec<Bar>,
    /// Where counters rose.
    pub rises: Vec<Bar>,
    pub words: String,
}

pub struct Timeline {
    pub ticks: Vec<Bar>,
    /// The time of day at each of those ticks, where it is known.
    pub clock: Vec<Bar>,
    pub phases: Vec<Bar>,
    pub lanes: Vec<Lane>,
    /// How many ports have no lane.
    pub omitted: usize,
    /// How many lanes with outages there is no room for.
    pub cut: usize,
}

/// In seconds on the run's clock. Without an end, it lasted.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Outage {
    began: f64,
    ended: Option<f64>,
}

impl Outage {
    fn of(own: rdmatrix_diagnose::Outage) -> Self {
        Self {
            began: own.began.unwrap_or_default().seconds(),
            ended: own.ended.map(|ended| ended.seconds()),
        }
    }
}

fn seconds(event: &SoakEvent) -> f64 {
    f64::from(event.began_ms.unwrap_or_default()) / 1e3
}

fn time_words(seconds: f64) -> String {
    match seconds {
        ..600.0 => format!("{} s", words::significant(seconds, 2)),
        ..36_000.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

fn joined(mut outages: Vec<Outage>) -> Vec<Outage> {
    outages.sort_by(|a, b| a.began.total_cmp(&b.began));
    let mut joined: Vec<Outage> = Vec::new();
    for next in outages {
        match joined.last_mut() {
            Some(last) if last.ended.is_none_or(|ended| next.began <= ended) => {
                last.ended = last.ended.zip(next.ended).map(|(a, b)| a.max(b));
            }
            _ => joined.push(next),
        }
    }
    joined
}

/// For each port. A failing cell counts against the end that a finding names, or else against both.
fn outages(assessment: &Assessment<'_>) -> Vec<Vec<Outage>> {
    let run = assessment.run;
    let (mut all, mut is_suspect) = (
        vec![Vec::new(); run.ports.len()],
        vec![false; run.ports.len()],
    );
    // The failures of these cells are not drawn. Datagrams have dated their fault better, or it is no port's.
    let mut is_drawn = vec![true; run.cells.len()];
    for issue in assessment
        .issues()
        .filter(|issue| issue.severity == Severity::Error)
    {
        if !issue.outages.is_empty() || issue.suspect.scope == Scope::Link {
            for cell in &issue.cells {
                is_drawn[cell.index()] = false;
            }
        }
        for port in issue
            .suspect
            .ports
            .iter()
            .filter(|_| matches!(issue.suspect.scope, Scope::Port | Scope::Host))
        {
            is_suspect[port.index()] = true;
            all[port.index()].extend(issue.times().into_iter().map(Outage::of));
        }
    }
    let mut open = FxHashMap::default();
    let mut note = |ends: [u32; 2], outage: Outage| {
        let has_suspect = ends.iter().any(|port| is_suspect[*port as usize]);
        for port in ends
            .into_iter()
            .filter(|port| is_suspect[*port as usize] || !has_suspect)
        {
            all[port as usize].push(outage);
        }
    };
    for event in &run.soak {
        let (ends, begins) = match event.change() {
            Change::CellFailed => ([event.port, event.destination], true),
            Change::CellRecovered => ([event.port, event.destination], false),
            Change::PortDown => ([event.port; 2], true),
            Change::PortUp => ([event.port; 2], false),
            Change::CounterRose | Change::HostAway | Change::SoakEnded => continue,
        };
        let cell = run.cells.find(PortId(ends[0]), PortId(ends[1]));
        if cell.is_some_and(|cell| !is_drawn[cell.index()]) {
            continue;
        }
        if begins {
            open.entry(ends).or_insert(seconds(event));
        } else if let Some(began) = open.remove(&ends) {
            note(
                ends,
                Outage {
                    began,
                    ended: Some(seconds(event)),
                },
            );
        }
    }
    for (ends, began) in open {
        note(ends, Outage { began, ended: None });
    }
    all.into_iter().map(joined).collect()
}

#[derive(Clone, Copy)]
struct Axis<'a> {
    run: &'a Run,
    seconds: f64,
}

impl Axis<'_> {
    fn time_of_day(self, seconds: f64) -> Option<String> {
        self.run
            .date_of(Moment((seconds * 1e3) as u32))
            .map(words::time_of_day)
    }

    /// Such as "8.0 s (14:05:09 UTC)".
    fn when(self, seconds: f64) -> String {
        let clock = self
            .time_of_day(seconds)
            .map(|time| format!(" ({time} UTC)"));
        time_words(seconds) + &clock.unwrap_or_default()
    }

    fn bar(self, from: f64, to: f64, words: String) -> Bar {
        let [left, right] =
            [from, to].map(|seconds| (1000.0 * seconds / self.seconds).clamp(0.0, 1000.0).round());
        Bar {
            left: left / 10.0,
            width: (right - left).max(0.0) / 10.0,
            words,
        }
    }

    /// In seconds since the start, each with its words.
    fn ticks(self) -> Vec<(f64, String)> {
        let steps = [
            1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 7200.0, 21_600.0,
        ];
        let step = steps.into_iter().find(|step| self.seconds / step <= 6.0);
        let step = step.unwrap_or((self.seconds / 6.0 / 86_400.0).ceil() * 86_400.0);
        let (unit, name) = match step {
            ..60.0 => (1.0, "s"),
            ..3600.0 => (60.0, "min"),
            _ => (3600.0, "h"),
        };
        let times = (0..)
            .map(|count| f64::from(count) * step)
            .take_while(|time| *time < 0.95 * self.seconds);
        times
            .map(|time| (time, format!("{} {name}", time / unit)))
            .collect()
    }

    /// A merge has its runs instead. A run that was resumed has only the sums of its phases, which give no places.
    fn phases(self) -> Vec<Bar> {
        let run = self.run;
        if run.merge.is_some() {
            let begins = || {
                run.parts()
                    .iter()
                    .map(|part| Moment(part.offset_ms).seconds())
            };
            let spans = begins().zip(begins().skip(1).chain([self.seconds]));
            let bar = |(part, (from, to)): (&MergedPart, _)| {
                self.bar(from, to, format!("{}: {}", part.origin, part.verdict))
            };
            return run.parts().iter().zip(spans).map(bar).collect();
        }
        if run.date_of(Moment(0)).is_none() {
            return Vec::new();
        }
        let (mut bars, mut began) = (Vec::new(), 0.0);
        for phase in &run.phases {
            bars.push(self.bar(began, began + phase.seconds, phase.name.clone()));
            began += phase.seconds;
        }
        bars
    }

    fn outage(self, Outage { began, ended }: Outage) -> Bar {
        let words = match ended {
            Some(ended) => format!(
                "out for {}, from {}",
                time_words(ended - began),
                self.when(began)
            ),
            None => format!("out from {} to the end", self.when(began)),
        };
        self.bar(began, ended.unwrap_or(self.seconds), words)
    }

    /// For the outages of a cable, a switch or a path.
    fn lane_of_fabric(self, finding: &Finding) -> Option<Lane> {
        let outages = finding
            .issue
            .outages
            .iter()
            .map(|own| self.outage(Outage::of(*own)));
        let outages: Vec<_> = outages.take(MOST_IN_LANE).collect();
        let told: Vec<_> = outages.iter().map(|bar| bar.words.clone()).collect();
        (!outages.is_empty() && !matches!(finding.scope, Scope::Port | Scope::Host)).then(|| Lane {
            port: finding.places(self.run).concat(),
            outages,
            words: words::some_of(&told, MOST_TOLD),
            ..Lane::default()
        })
    }

    /// Puts the outages of a merge's runs in their lanes, unless they are there already.
    fn add_cleared(self, lanes: &mut Vec<Lane>) {
        let mut bars_of: BTreeMap<&str, Vec<Bar>> = BTreeMap::new();
        for part in self.run.parts() {
            for own in &part.outages {
                let [began, ended] = [own.began_ms, own.ended_ms]
                    .map(|ms| Moment(part.offset_ms.saturating_add(ms)).seconds());
                let mut bar = self.outage(Outage {
                    began,
                    ended: Some(ended),
                });
                bar.words = format!("in {}: {}", part.origin, bar.words);
                bars_of.entry(&own.place).or_default().push(bar);
            }
        }
        for (place, mut bars) in bars_of {
            let index = lanes
                .iter()
                .position(|lane| lane.port == place)
                .unwrap_or(lanes.len());
            if index == lanes.len() {
                lanes.push(Lane {
                    port: place.to_owned(),
                    ..Lane::default()
                });
            }
            let lane = &mut lanes[index];
            let meet = |a: &Bar, b: &Bar| a.left <= b.left + b.width && b.left <= a.left + a.width;
            bars.retain(|bar| !lane.outages.iter().any(|own| meet(own, bar)));
            let mut told =
                Vec::from_iter(Some(lane.words.clone()).filter(|words| !words.is_empty()));
            told.extend(bars.iter().map(|bar| bar.words.clone()));
            lane.words = words::some_of(&told, MOST_TOLD);
            bars.truncate(MOST_IN_LANE);
            lane.cleared = bars;
        }
    }

    fn lane(self, port: PortId, outages: &[Outage], events: &[&SoakEvent]) -> Lane {
        let bars: Vec<_> = outages.iter().map(|outage| self.outage(*outage)).collect();
        let mut told: Vec<_> = bars.iter().map(|bar| bar.words.clone()).collect();
        let mut rises = Vec::new();
        for event in events {
            let at = seconds(event);
            match event.change() {
                Change::HostAway => {
                    told.push(format!("its host had no agent from {}", self.when(at)))
                }
                _ => rises.push(self.bar(at, at, format!("{} +{}", event.counter, event.amount))),
            }
        }
        Lane {
            port: self.run.full_name(port),
            cleared: Vec::new(),
            outages: bars.into_iter().take(MOST_IN_LANE).collect(),
            rises: rises.into_iter().take(MOST_IN_LANE).collect(),
            words: words::some_of(&told, MOST_TOLD),
        }
    }
}

/// `None` for a run without a soak.
pub fn of(assessment: &Assessment<'_>) -> Option<Timeline> {
    let run = assessment.run;
    run.soak.first()?;
    let axis = Axis {
        run,
        seconds: run.latest_moment().seconds().max(1e-3),
    };
    let (outages, mut events) = (outages(assessment), vec![Vec::new(); run.ports.len()]);
    for event in &run.soak {
        if matches!(event.change(), Change::CounterRose | Change::HostAway) {
            events[event.port as usize].push(event);
        }
    }
    let is_quiet =
        |port: PortId| outages[port.index()].is_empty() && events[port.index()].is_empty();
    let is_shown = |port: &PortId| run.ports.len() <= MOST_QUIET_LANES || !is_quiet(*port);
    let mut ports: Vec<_> = run.port_ids().filter(is_shown).collect();
    ports.sort_by_key(|port| outages[port.index()].is_empty());
    ports.truncate(MOST_LANES);
    ports.sort_unstable();
    let lane = |port: &PortId| axis.lane(*port, &outages[port.index()], &events[port.index()]);
    let of_fabric = assessment
        .findings
        .iter()
        .filter_map(|finding| axis.lane_of_fabric(finding));
    let mut lanes = Vec::from_iter(of_fabric.chain(ports.iter().map(lane)));
    axis.add_cleared(&mut lanes);
    let cut = lanes.drain(lanes.len().min(2 * MOST_LANES)..).count();
    let names: FxHashSet<_> = lanes.iter().map(|lane| &lane.port).collect();
    let omitted = run
        .port_ids()
        .filter(|port| !names.contains(&run.full_name(*port)))
        .count();
    let (ticks, mark) = (axis.ticks(), |time: f64, words| axis.bar(time, time, words));
    Some(Timeline {
        clock: Vec::from_iter(
            ticks
                .iter()
                .filter_map(|(time, _)| Some(mark(*time, axis.time_of_day(*time)?))),
        ),
        ticks: Vec::from_iter(ticks.into_iter().map(|(time, words)| mark(time, words))),
        phases: axis.phases(),
        lanes,
        omitted,
        cut,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_failures_of_many_cells_are_one_outage_of_their_port() {
        let outage = |began, ended| Outage { began, ended };
        let cells = vec![
            outage(20.0, None),
            outage(6.5, Some(9.5)),
            outage(6.0, Some(9.0)),
            outage(21.0, Some(22.0)),
        ];
        assert_eq!(joined(cells), [outage(6.0, Some(9.5)), outage(20.0, None)]);
    }
}
