//! Reads a watch's count while it goes on. Senders are asked first, so that a receiver knows what is overdue.
//!
//! What is read adds up in a slice, until that is sealed and the next begins.

use super::{Count, Step, give_order};
use crate::fleet::Fleet;
use rdmatrix_proto::count_order::Step as Order;
use rdmatrix_proto::count_reply::Result as Answer;
use rdmatrix_proto::{Collect, Interim, Silence};
use rdmatrix_run::counts::Flow;
use rdmatrix_run::time::Moment;
use rdmatrix_run::{HostId, PortId, Run};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

#[derive(Default)]
pub(super) struct Standing {
    /// `None` for the first, which began with the count.
    pub slice_began: Option<Moment>,
    /// The ports that owe a reply, by their hosts and their places there.
    awaited: FxHashMap<(HostId, u32), PortId>,
    /// The senders that have said how far they are. Other flows have no figures this time.
    heard: FxHashSet<PortId>,
    alarmed: BTreeSet<HostId>,
    /// As `Interim` has them.
    packets_per_second: Vec<(PortId, u64)>,
}

impl Standing {
    pub fn forget(&mut self, host: HostId) {
        self.awaited.retain(|(own, _), _| *own != host);
    }
}

impl Count {
    pub fn is_sending(&self) -> bool {
        self.step == Step::Sending
    }

    pub fn is_answered(&self) -> bool {
        self.standing.awaited.is_empty()
    }

    pub fn is_alarmed(&self) -> bool {
        !self.standing.alarmed.is_empty()
    }

    pub fn take_alarmed(&mut self) -> BTreeSet<HostId> {
        std::mem::take(&mut self.standing.alarmed)
    }

    pub fn take_loads(&mut self) -> Vec<(PortId, u64)> {
        std::mem::take(&mut self.standing.packets_per_second)
    }

    /// Whether a port could not listen, or could not send some flow.
    pub fn has_failure(&self) -> bool {
        !self.failures.is_empty()
            || self
                .destinations
                .values()
                .any(|own| own.queue_pair.is_none())
    }

    /// Those whose senders have told their labels.
    pub fn labelled_flows(&self) -> impl Iterator<Item = (Flow, u32)> {
        self.entries
            .iter()
            .filter_map(|entry| Some((entry.flow, entry.sent?.1)))
    }

    fn drop_open_silences(&mut self) {
        for tally in self.entries.iter_mut().flat_map(|entry| &mut entry.tally) {
            tally.drop_open_silence();
            tally.large_arrived = tally.counted - tally.lost;
        }
    }

    pub fn ask_progress(&mut self, run: &Run, fleet: &mut Fleet) {
        self.drop_open_silences();
        self.standing.heard.clear();
        self.standing.awaited.clear();
        for port in self.sources.keys() {
            self.standing.awaited.extend(give_order(
                run,
                fleet,
                (self.id, *port),
                Order::Progress(true),
            ));
        }
    }

    /// A host that has not answered as a sender is not waited for again.
    pub fn ask_tallies(&mut self, run: &Run, fleet: &mut Fleet) {
        let late: FxHashSet<_> = self
            .standing
            .awaited
            .drain()
            .map(|((host, _), _)| host)
            .collect();
        for (port, own) in &self.destinations {
            let sent = |index: &usize| {
                let entry = &self.entries[*index];
                let known = entry
                    .sent
                    .filter(|_| self.standing.heard.contains(&entry.flow.source));
                known.map_or(0, |(sent, _)| sent)
            };
            if own.queue_pair.is_some() && !late.contains(&run.port(*port).host) {
                let sent = own.entries.iter().map(sent).collect();
                let peek = Order::Peek(Collect { sent });
                self.standing
                    .awaited
                    .extend(give_order(run, fleet, (self.id, *port), peek));
            }
        }
    }

    fn take_interim(&mut self, port: PortId, interim: Interim) {
        let Some(destination) = self.destinations.get(&port) else {
            return;
        };
        self.standing
            .packets_per_second
            .push((port, interim.packets_per_second));
        let most_silences = Silence::most_of_each(interim.each.len());
        for (index, later) in destination.entries.iter().zip(interim.each) {
            let entry = &mut self.entries[*index];
            let is_sound = later.is_sound(1 << 20) && later.silences.len() <= most_silences;
            if is_sound && self.standing.heard.contains(&entry.flow.source) {
                let tally = entry.tally.get_or_insert_default();
                tally.append(later);
                // They are all of one size.
                tally.large_arrived = tally.counted - tally.lost;
            }
        }
    }

    /// Gives back an answer that is to one of the count's three steps.
    pub(super) fn take_standing_reply(
        &mut self,
        key: (HostId, u32),
        answer: Option<Answer>,
    ) -> Option<Answer> {
        match answer? {
            Answer::Alarm(_) => drop(self.standing.alarmed.insert(key.0)),
            Answer::Progress(sent) => {
                let port = self.standing.awaited.remove(&key)?;
                if !sent.datagrams.is_empty() && self.sources.contains_key(&port) {
                    self.standing.heard.insert(port);
                    self.take_sent(port, sent);
                }
            }
            Answer::Interim(interim) => {
                let port = self.standing.awaited.remove(&key)?;
                self.take_interim(port, interim);
            }
            other => return Some(other),
        }
        None
    }

    pub fn slice_began(&self) -> Moment {
        self.standing.slice_began.unwrap_or(self.began)
    }

    /// Gives the slice's records as they are to stay. A silence that has not ended will be in the next, whole.
    pub fn seal(&mut self, run: &Run, ended: Moment) -> Vec<rdmatrix_proto::Count> {
        self.drop_open_silences();
        let records = self.records(run, ended);
        self.entries.iter_mut().for_each(|entry| entry.tally = None);
        self.standing.slice_began = Some(ended);
        records
    }
}
