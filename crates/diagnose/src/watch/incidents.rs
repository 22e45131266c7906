//! When an incident opens, and when it closes.

use super::incident::{self, Change, Incident, State, Tracking};
use super::sightings::Sighting;
use super::status::Unwatched;
use crate::issue::{Cause, Issue};
use crate::{merge, words};
use rdmatrix_run::{HostId, Run};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use std::time::Duration;

/// An incident closes when its fault has not shown for this long.
pub const QUIET: Duration = Duration::from_secs(60);
/// The same for one that has failed twice within `MEMORY`.
pub const QUIET_IF_RECURRING: Duration = Duration::from_secs(3600);
const MEMORY: Duration = Duration::from_secs(86_400);
const MOST_CLOSED: usize = 1000;
/// An outage that had ended this long before the last look is no news, whatever its remains in the window look like.
const STALE_MS: u64 = 15_000;
/// How often to look while something may change without an alarm.
const WHILE_UNSETTLED: Duration = Duration::from_secs(10);
const WHILE_OPEN: Duration = Duration::from_secs(15);

/// What has shown in every look since some time, and is not yet an incident.
struct Candidate {
    since_ms: u64,
    due_ms: u64,
    hosts: Vec<HostId>,
}

#[derive(Default)]
pub struct Incidents {
    /// The oldest first, as are the closed ones of the last day.
    pub open: Vec<Incident>,
    pub closed: VecDeque<Incident>,
    candidates: FxHashMap<String, Candidate>,
    /// `None` before this watch's first look.
    looked_ms: Option<u64>,
}

fn ms(time: Duration) -> u64 {
    time.as_millis() as u64
}

fn quiet_time(incident: &Incident) -> Duration {
    if incident.tracking.is_recurring {
        QUIET_IF_RECURRING
    } else {
        QUIET
    }
}

/// When it was last there. Only datagrams date the end of a fault.
fn last_seen(run: &Run, issue: &Issue, now_ms: u64) -> u64 {
    let is_dated = issue.is_of_datagrams
        && issue.counted.is_none()
        && issue.outages.iter().all(|own| own.ended.is_some());
    let ended = issue.outages.iter().filter_map(|own| own.ended).max();
    ended
        .filter(|_| is_dated)
        .map_or(now_ms, |ended| run.date_ms(ended))
}

impl Incidents {
    /// Takes a change that an earlier watch has recorded. Taking one twice does no harm.
    pub fn replay(
        &mut self,
        Change {
            state, incident, ..
        }: Change,
    ) {
        self.open.retain(|own| own.id != incident.id);
        match state {
            State::Open => self.open.push(incident),
            State::Closed => self.remember(incident),
        }
    }

    fn remember(&mut self, closed: Incident) {
        self.closed.push_back(closed);
        self.closed
            .drain(..self.closed.len().saturating_sub(MOST_CLOSED));
    }

    /// Says whether it belongs to an open incident.
    fn follow(
        &mut self,
        run: &Run,
        issue: &Issue,
        now_ms: u64,
        shown: &mut FxHashSet<usize>,
    ) -> bool {
        let seen = incident::parts(run, issue, last_seen(run, issue, now_ms));
        let has_part = |own: &Incident| seen.keys().any(|key| own.tracking.parts.contains_key(key));
        let Some(index) = self.open.iter().position(has_part) else {
            return false;
        };
        shown.insert(index);
        let own = &mut self.open[index];
        own.add_outages(run, issue);
        for (key, part) in seen {
            if let Some(known) = own.tracking.parts.get_mut(&key) {
                known.last_seen_ms = known.last_seen_ms.max(part.last_seen_ms);
            }
        }
        // The window of its first looks is mostly from before the loss began.
        if issue.loss_share() > own.loss_share && issue.id(run) == own.id {
            let finding = &words::findings(run, vec![issue.clone()])[0];
            *own = Incident::new(run, finding, own.tracking.clone());
        }
        true
    }

    /// Says whether it has shown for long enough.
    fn is_due(
        &mut self,
        run: &Run,
        sighting: &Sighting,
        earlier: &FxHashMap<String, Candidate>,
        now_ms: u64,
    ) -> bool {
        let (issue, Some(patience)) = (&sighting.issue, sighting.patience) else {
            return false;
        };
        let last_seen_ms = last_seen(run, issue, now_ms);
        let keys = Vec::from_iter(incident::parts(run, issue, last_seen_ms).into_keys());
        let since_ms = keys
            .iter()
            .filter_map(|key| Some(earlier.get(key)?.since_ms))
            .min();
        if since_ms.is_none() && Some(last_seen_ms + STALE_MS) < self.looked_ms {
            return false;
        }
        let since_ms = since_ms.unwrap_or(now_ms);
        let due_ms = since_ms + ms(patience);
        for key in keys.into_iter().filter(|_| now_ms < due_ms) {
            let hosts = issue
                .suspect
                .hosts
                .iter()
                .filter(|_| issue.suspect.is_own_fault)
                .copied()
                .collect();
            self.candidates.insert(
                key,
                Candidate {
                    since_ms,
                    due_ms,
                    hosts,
                },
            );
        }
        now_ms >= due_ms
    }

    fn close(&mut self, run: &Run, index: usize, now_ms: u64) -> Change {
        let mut incident = self.open.remove(index);
        incident.end_outage();
        incident.tracking.closed_ms = Some(now_ms);
        let change = incident.change(run, State::Closed, now_ms);
        self.remember(incident);
        change
    }

    /// Issues that come due together, and have the same problem, are one incident.
    fn open_all(&mut self, run: &Run, issues: Vec<Issue>, now_ms: u64, changes: &mut Vec<Change>) {
        for finding in words::findings(run, merge::for_reading(run, issues)) {
            match self.open.iter().position(|own| own.id == finding.id) {
                Some(index) if self.open[index].severity <= finding.severity => continue,
                Some(index) => changes.push(self.close(run, index, now_ms)),
                None => {}
            }
            let parts = incident::parts(run, &finding.issue, now_ms);
            let was_known = |earlier: &Incident| {
                earlier
                    .tracking
                    .keys
                    .iter()
                    .any(|key| parts.contains_key(key))
            };
            let tracking = Tracking {
                opened_ms: now_ms,
                is_recurring: self.closed.iter().any(was_known),
                keys: parts.keys().cloned().collect(),
                parts,
                ..Tracking::default()
            };
            let mut incident = Incident::new(run, &finding, tracking);
            incident.add_outages(run, &finding.issue);
            changes.push(incident.change(run, State::Open, now_ms));
            self.open.push(incident);
        }
    }

    pub(super) fn update(
        &mut self,
        run: &Run,
        sightings: Vec<Sighting>,
        unwatched: &Unwatched,
        now_ms: u64,
    ) -> Vec<Change> {
        let earlier = std::mem::take(&mut self.candidates);
        let (mut due, mut shown, mut changes) = (Vec::new(), FxHashSet::default(), Vec::new());
        self.closed.retain(|own| {
            own.tracking
                .closed_ms
                .is_some_and(|closed| closed + ms(MEMORY) > now_ms)
        });
        for sighting in sightings {
            if !self.follow(run, &sighting.issue, now_ms, &mut shown)
                && self.is_due(run, &sighting, &earlier, now_ms)
            {
                due.push(sighting.issue);
            }
        }
        for index in (0..self.open.len()).rev() {
            let own = &mut self.open[index];
            if !shown.contains(&index) {
                own.end_outage();
            }
            let quiet_ms = ms(quiet_time(own));
            own.tracking.parts.retain(|_, part| {
                // A time in which nobody looked is no quiet time.
                if self.looked_ms.is_none() || unwatched.has(part) {
                    part.last_seen_ms = now_ms;
                }
                now_ms < part.last_seen_ms + quiet_ms
            });
            if own.tracking.parts.is_empty() {
                changes.push(self.close(run, index, now_ms));
            }
        }
        self.open_all(run, due, now_ms, &mut changes);
        self.looked_ms = Some(now_ms);
        changes
    }

    pub(super) fn is_unsettled(&self) -> bool {
        !self.candidates.is_empty()
    }

    pub(super) fn again_within(&self, now_ms: u64) -> Option<Duration> {
        let of_candidates = self
            .candidates
            .values()
            .map(|own| Duration::from_millis(own.due_ms - now_ms).min(WHILE_UNSETTLED));
        let is_recent = |own: &&Incident| now_ms < own.last_seen_ms() + ms(QUIET);
        of_candidates
            .chain(self.open.iter().find(is_recent).map(|_| WHILE_OPEN))
            .min()
    }

    /// For each port. One that keeps flapping counts only while its last flap is in the window.
    pub(super) fn ports_that_are_down(&self, run: &Run) -> Vec<bool> {
        let parts = self
            .open
            .iter()
            .filter(|own| own.cause == Cause::LinkDown)
            .flat_map(|own| own.tracking.parts.values());
        let recent = parts.filter(|part| Some(part.last_seen_ms + ms(QUIET)) > self.looked_ms);
        let names: FxHashSet<_> = recent.map(|part| &part.name).collect();
        run.port_ids()
            .map(|port| !names.is_empty() && names.contains(&run.full_name(port)))
            .collect()
    }

    pub(super) fn bad_hosts(&self) -> FxHashSet<&str> {
        let parts = self.open.iter().flat_map(|own| own.tracking.parts.values());
        parts
            .flat_map(|part| &part.bad_hosts)
            .map(String::as_str)
            .collect()
    }

    pub(super) fn suspect_hosts(&self, run: &Run) -> Vec<HostId> {
        let bad = self.bad_hosts();
        let mut hosts: Vec<_> = run
            .host_ids()
            .filter(|host| bad.contains(run.host(*host).name.as_str()))
            .collect();
        hosts.extend(self.candidates.values().flat_map(|own| &own.hosts));
        hosts
    }
}
