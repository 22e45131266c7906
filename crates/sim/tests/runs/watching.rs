//! Watches on simulated time, and a seeded fabric that decays.

use super::harness;
use rdmatrix_coordinator::{Recorder, RunContext, watch};
use rdmatrix_diagnose::Cause;
use rdmatrix_diagnose::watch::{Change, Incident, Incidents, Look, State};
use rdmatrix_proto::{Probe, Settings};
use rdmatrix_run::Run;
use std::fmt::Write;
use std::time::Duration;
use tokio::runtime::Builder;

/// What is kept of a change. It is little, since the benchmark measures memory.
#[derive(Debug)]
pub struct Noted {
    /// Seconds since the watch began.
    pub time: f64,
    pub state: State,
    pub id: String,
    pub cause: Cause,
    pub summary: String,
    /// The one part that it names, if it is one of a `Decay`.
    part: Option<Part>,
}

impl Noted {
    fn new(
        time: f64,
        Change {
            state, incident, ..
        }: &Change,
    ) -> Self {
        Self {
            time,
            state: *state,
            id: incident.id.clone(),
            cause: incident.cause,
            summary: incident.summary.clone(),
            part: part_of(incident),
        }
    }
}

pub fn watch_from(
    scenario: &str,
    seconds: u64,
    incidents: Incidents,
    mut see: impl FnMut(f64, &Run, &Look) + Send,
) -> Vec<Noted> {
    let settings = Settings {
        probes: vec![Probe::Loss.into()],
        ..harness::settings(scenario)
    };
    let (mut recorder, mut changes) = (Recorder::create(None, settings).unwrap(), Vec::new());
    let mut display = |run: &Run, _: &Incidents, look: &Look| {
        let time = (look.date_ms - run.sittings[0]) as f64 / 1e3;
        changes.extend(look.changes.iter().map(|change| Noted::new(time, change)));
        see(time, run, look);
    };
    let runtime = Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build();
    runtime.unwrap().block_on(async {
        let launcher = harness::simulator(&recorder.run().settings);
        let context = RunContext {
            recorder: &mut recorder,
            launcher,
            observer: &mut |_| (),
            memory: u64::MAX,
        };
        let stop = tokio::time::sleep(Duration::from_secs(seconds));
        watch::keep(context, None, (incidents, &mut display), stop)
            .await
            .unwrap();
    });
    changes
}

const HOSTS: u64 = 64;
const LEAVES: u64 = 8;
const SPINES: u64 = 4;
const MEAN_GAP_S: f64 = 1800.0;
/// A part is left alone for this long, so that an incident can be told from its part's last one.
const REST_S: f64 = 3.0 * 3600.0;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Port(u64),
    /// Its leaf and its spine.
    Cable(u64, u64),
}

#[derive(Debug)]
struct Plant {
    part: Part,
    kind: &'static str,
    at: f64,
    until: f64,
}

/// Something happens about twice an hour, and a third of that is no fault.
pub struct Decay {
    pub scenario: String,
    plants: Vec<Plant>,
    harmless: Vec<Plant>,
    random: fastrand::Rng,
}

#[derive(Default)]
pub struct Marks {
    pub faults: usize,
    pub harmless: usize,
    /// For each fault that was found, its kind and how long that took.
    pub delays: Vec<(&'static str, f64)>,
    pub missed: Vec<String>,
    /// Incidents of no fault, and second ones of a fault.
    pub false_incidents: Vec<String>,
    pub never_closed: Vec<String>,
}

impl Decay {
    /// Evenly on a logarithmic scale.
    fn between(&mut self, least: f64, most: f64) -> f64 {
        least * (most / least).powf(self.random.f64())
    }

    fn add(&mut self, table: &str, at: f64, lasts: f64) {
        let [at, lasts] = [at, lasts].map(|seconds| (1e3 * seconds) as u64);
        writeln!(
            self.scenario,
            "[[faults]]\n{table}\nat = '{at}ms'\nlasts = '{lasts}ms'"
        )
        .unwrap();
    }

    fn add_event(&mut self, at: f64) {
        let kinds = [
            "down",
            "flapping",
            "drop",
            "cut",
            "loss",
            "cable drop",
            "cable loss",
            "cable loss",
            "reboot",
            "freeze",
            "job",
            "job on a leaf",
        ];
        let kind = kinds[self.random.usize(..kinds.len())];
        let (host, leaf, spine) = (
            self.random.u64(1..=HOSTS),
            self.random.u64(1..=LEAVES),
            self.random.u64(1..=SPINES),
        );
        let (part, place) = match kind.starts_with("cable") {
            true => (
                Part::Cable(leaf, spine),
                format!("cable = 'leaf{leaf}:spine{spine}'"),
            ),
            false => (Part::Port(host), format!("hosts = 'n{host:02}'")),
        };
        if self
            .plants
            .iter()
            .chain(&self.harmless)
            .any(|other| other.part == part && at < other.until + REST_S)
        {
            return;
        }
        let way = format!(
            "direction = '{}'",
            ["in", "out", "both"][self.random.usize(..3)]
        );
        let (brief, long, share) = (
            self.between(1.0, 900.0),
            self.between(120.0, 1800.0),
            self.between(0.01, 0.1),
        );
        let (table, mut lasts) = match kind {
            "down" => (format!("kind = 'down'\n{place}"), brief),
            "flapping" => (format!("kind = 'down'\n{place}"), 1.0),
            "drop" | "cable drop" => (format!("kind = 'drop'\n{place}\n{way}"), brief),
            "cut" => (format!("kind = 'cut'\n{place}"), brief),
            "loss" | "cable loss" => (
                format!("kind = 'loss'\n{place}\n{way}\nshare = {share}"),
                long,
            ),
            "reboot" => (format!("kind = 'crash'\n{place}"), long),
            "freeze" => (format!("kind = 'freeze'\n{place}"), brief),
            "job" => (
                format!("kind = 'congestion'\n{place}\n{way}\nshare = {share}"),
                long,
            ),
            _ => (
                format!("kind = 'congestion'\nswitch = 'leaf{leaf}'\n{way}\nshare = {share}"),
                long,
            ),
        };
        self.add(&table, at, lasts);
        for _ in (0..8).filter(|_| kind == "flapping") {
            lasts += self.between(5.0, 50.0);
            self.add(&table, at + lasts, 1.0);
        }
        // Its link comes up a minute after its agent could.
        if kind == "reboot" {
            self.add(&format!("kind = 'down'\n{place}"), at, lasts + 60.0);
        }
        let is_harmless = kind.starts_with("job") || ["reboot", "freeze"].contains(&kind);
        let all = if is_harmless {
            &mut self.harmless
        } else {
            &mut self.plants
        };
        all.push(Plant {
            part,
            kind,
            at,
            until: at + lasts,
        });
    }

    /// The last hours have no new fault, so that every incident can close.
    pub fn new(seed: u64, seconds: u64) -> Self {
        let scenario = format!(
            "hosts = 'n[01-{HOSTS}]'\nseed = {seed}\nhosts_per_switch = {}\nclos = {{ spines = {SPINES} }}\n\
             [[faults]]\nkind = 'loss'\nhosts = 'n[01-{HOSTS}]'\ndirection = 'out'\nshare = 0.00005\n",
            HOSTS / LEAVES
        );
        let mut decay = Self {
            scenario,
            plants: Vec::new(),
            harmless: Vec::new(),
            random: fastrand::Rng::with_seed(seed),
        };
        let mut at = 60.0;
        while at < seconds as f64 - 2.0 * 3600.0 {
            decay.add_event(at);
            at -= MEAN_GAP_S * (1.0 - decay.random.f64()).ln();
        }
        decay
    }

    pub fn mark(&self, changes: &[Noted]) -> Marks {
        let mut marks = Marks {
            faults: self.plants.len(),
            harmless: self.harmless.len(),
            ..Marks::default()
        };
        let mut is_found = vec![false; self.plants.len()];
        for (index, change) in changes
            .iter()
            .enumerate()
            .filter(|(_, change)| change.state == State::Open)
        {
            let (time, told) = (
                &change.time,
                format!(
                    "{:.0} s, {}: {}",
                    change.time,
                    change.cause.name(),
                    change.summary
                ),
            );
            let is_of = |plant: &Plant| {
                (plant.at..plant.until + 60.0).contains(time) && change.part == Some(plant.part)
            };
            match self
                .plants
                .iter()
                .position(is_of)
                .filter(|plant| !is_found[*plant])
            {
                Some(plant) => {
                    is_found[plant] = true;
                    marks
                        .delays
                        .push((self.plants[plant].kind, time - self.plants[plant].at));
                }
                None => {
                    let near = self
                        .plants
                        .iter()
                        .chain(&self.harmless)
                        .filter(|plant| (plant.at..plant.until + 180.0).contains(time));
                    marks
                        .false_incidents
                        .push(format!("{told}, beside {:?}", Vec::from_iter(near)));
                }
            }
            if changes[index + 1..]
                .iter()
                .all(|later| later.id != change.id)
            {
                marks.never_closed.push(told);
            }
        }
        let missed = self
            .plants
            .iter()
            .zip(is_found)
            .filter(|(_, is_found)| !is_found);
        marks.missed = missed.map(|(plant, _)| format!("{plant:?}")).collect();
        marks
    }
}

fn part_of(incident: &Incident) -> Option<Part> {
    match (&incident.ports[..], &incident.links[..]) {
        ([port], _) => port
            .strip_prefix('n')?
            .strip_suffix("/sim_0:1")?
            .parse()
            .ok()
            .map(Part::Port),
        ([], [link]) => {
            let (leaf, last) = link
                .from
                .address
                .as_ref()?
                .strip_prefix("100.64.")?
                .split_once('.')?;
            Some(Part::Cable(
                leaf.parse().ok()?,
                last.parse::<u64>().ok()? / 2,
            ))
        }
        _ => None,
    }
}
