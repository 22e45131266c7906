//! Keeps the last minute or two of evidence in the run: slices of the count, and each host's latest facts.

use crate::Error;
use crate::engine::Engine;
use crate::engine::count::Count;
use rdmatrix_diagnose::watch::Circumstances;
use rdmatrix_proto::record::Entry;
use rdmatrix_proto::{HostFacts, PortFacts};
use rdmatrix_run::time::Moment;
use rdmatrix_run::{Host, HostId, PortId};
use rustc_hash::FxHashMap;
use std::time::Duration;

/// A little less than the time between two looks, so that an uneventful one has only its own slice.
const LENGTH: Duration = Duration::from_secs(55);
const SLICE: Duration = Duration::from_secs(15);
/// For an agent's answer. One that is later is not watched this time.
const PATIENCE: Duration = Duration::from_secs(2);
/// A host that has come back is left alone until it has been up for this long. Its links and its switch ports take time.
const BOOTING_S: f64 = 180.0;
/// A port is busy from this share of its link, in packets of 4 KiB. A software port is from five times a watch's own.
const SHARE_OF_BUSY: f64 = 0.01;
const LEAST_BUSY_PACKETS: f64 = 1000.0;

/// Times are on the fleet's clock.
#[derive(Default)]
pub(super) struct Window {
    /// How many of the run's last counts are of the slice that is still growing.
    growing: usize,
    /// When the shift's count was last read, on the run's clock.
    pub peeked: Moment,
    /// When each host's facts were last asked for.
    asked: FxHashMap<HostId, Duration>,
    /// When each port was last seen to be busy.
    busy: FxHashMap<PortId, Duration>,
}

/// The ports that were up before and are now, as they were and as they are.
fn readings(host: &Host) -> impl Iterator<Item = (&PortFacts, &PortFacts)> {
    let both = host.opening.iter().zip(&host.facts).filter(|_| host.closed);
    both.flat_map(|(before, now)| before.ports.iter().zip(&now.ports))
        .filter(|(before, now)| before.is_active() && now.is_active())
}

fn is_readdressed((before, now): (&PortFacts, &PortFacts)) -> bool {
    (before.lid, &before.gids, &before.pkeys) != (now.lid, &now.gids, &now.pkeys)
}

/// So that they are no longer news. The counters keep their rises.
pub(super) fn take_addresses(host: &mut Host) {
    for (before, now) in host.opening.iter_mut().zip(&host.facts) {
        for (before, now) in before.ports.iter_mut().zip(&now.ports) {
            (before.lid, before.gids, before.pkeys) =
                (now.lid, now.gids.clone(), now.pkeys.clone());
        }
    }
}

impl Engine<'_> {
    pub(super) fn is_watched(&self, host: HostId) -> bool {
        let has_just_booted =
            |facts: &HostFacts| facts.uptime_s.is_some_and(|uptime| uptime < BOOTING_S);
        self.fleet.is_ready(host)
            && (self.fleet.is_first_try(host)
                || !self
                    .run()
                    .host(host)
                    .opening
                    .as_ref()
                    .is_some_and(has_just_booted))
    }

    pub(super) fn has_new_addresses(&self) -> bool {
        self.run()
            .hosts
            .iter()
            .flat_map(readings)
            .any(is_readdressed)
    }

    pub(super) fn circumstances(&self, window: &Window) -> Circumstances {
        let is_busy = |port| {
            window
                .busy
                .get(&port)
                .is_some_and(|seen| self.fleet.now - *seen <= LENGTH + 2 * SLICE)
        };
        Circumstances {
            now: self.recorder.now(),
            is_watched: self
                .run()
                .host_ids()
                .map(|host| self.is_watched(host))
                .collect(),
            is_busy: self.run().port_ids().map(is_busy).collect(),
        }
    }

    /// Puts the records in the place of the growing slice's.
    fn replace_slice(
        &mut self,
        window: &mut Window,
        records: Vec<rdmatrix_proto::Count>,
    ) -> Result<(), Error> {
        let counts = &mut self.recorder.window().counts;
        counts.truncate(counts.len().saturating_sub(window.growing));
        window.growing = records.len();
        records
            .into_iter()
            .try_for_each(|record| self.recorder.record(Entry::Count(record)))
    }

    pub(super) fn end_slice(&mut self, window: &mut Window) {
        let run = self.recorder.run();
        let sealed = self
            .count
            .as_mut()
            .map(|count| count.seal(run, window.peeked));
        let counts = &mut self.recorder.window().counts;
        counts.truncate(
            counts
                .len()
                .saturating_sub(std::mem::take(&mut window.growing)),
        );
        counts.extend(
            sealed
                .into_iter()
                .flatten()
                .filter(|record| !record.sources.is_empty()),
        );
    }

    async fn await_answers(&mut self, are_there: impl Fn(&Self) -> bool) -> Result<(), Error> {
        let deadline = self.fleet.now + PATIENCE;
        self.idle_until(|engine| are_there(engine) || engine.fleet.now >= deadline)
            .await
    }

    fn ask_due_facts(&mut self, window: &mut Window, suspects: &[HostId]) {
        let mut due = self
            .count
            .as_mut()
            .map(Count::take_alarmed)
            .unwrap_or_default();
        due.extend(suspects);
        let now = self.fleet.now;
        for host in self.run().host_ids() {
            let asked = window.asked.entry(host).or_insert(now);
            if due.contains(&host) || now - *asked >= LENGTH {
                *asked = now;
                self.fleet.ask_facts(host);
            }
        }
    }

    fn note_loads(&mut self, window: &mut Window) {
        for (port, packets) in self
            .count
            .as_mut()
            .map(Count::take_loads)
            .unwrap_or_default()
        {
            let gbps = self
                .run()
                .facts(port)
                .and_then(PortFacts::link_gbps)
                .unwrap_or_default();
            if packets as f64 >= LEAST_BUSY_PACKETS.max(SHARE_OF_BUSY * gbps * 1e9 / (8.0 * 4096.0))
            {
                window.busy.insert(port, self.fleet.now);
            }
        }
    }

    /// Reads the count, and the facts of the hosts that are suspects, have raised an alarm, or have not been read for a minute.
    pub(super) async fn fill_window(
        &mut self,
        window: &mut Window,
        suspects: &[HostId],
    ) -> Result<(), Error> {
        if self
            .count
            .as_ref()
            .is_some_and(|count| window.peeked.since(count.slice_began()) >= SLICE)
        {
            self.end_slice(window);
        }
        self.ask_due_facts(window, suspects);
        let is_answered = |engine: &Self| engine.count.as_ref().is_none_or(Count::is_answered);
        for ask in [Count::ask_progress, Count::ask_tallies] {
            if let Some(count) = &mut self.count {
                ask(count, self.recorder.run(), &mut self.fleet);
            }
            self.await_answers(is_answered).await?;
        }
        window.peeked = self.recorder.now();
        self.await_answers(|engine| !engine.fleet.awaits_facts())
            .await?;
        self.note_loads(window);
        let records = self
            .count
            .as_ref()
            .map(|count| count.records(self.run(), window.peeked));
        self.replace_slice(window, records.unwrap_or_default())?;
        let oldest = Moment(window.peeked.0.saturating_sub(LENGTH.as_millis() as u32));
        self.recorder.window().forget_before(oldest);
        Ok(())
    }
}
