//! An incident, as a line of incidents.jsonl has it. A new watch goes on from those lines.

use crate::issue::{Cause, Direction, Issue, Scope, Severity, named};
use crate::words::{self, Finding, TimeSpan};
use rdmatrix_run::Run;
use rdmatrix_topology::Link;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The dates of one outage may differ by this from look to look.
const SLACK_MS: u64 = 1000;
const MOST_OUTAGES: usize = 100;

named! {
    State { Open = "open", Closed = "closed", }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub state: State,
    /// RFC 3339.
    pub time: String,
    #[serde(flatten)]
    pub incident: Incident,
}

/// A port or a cable that an incident blames.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Part {
    /// As in its key.
    pub name: String,
    pub last_seen_ms: u64,
    /// Those that it keeps out of production.
    pub bad_hosts: Vec<String>,
    /// Only datagrams can show that it works again.
    pub needs_datagrams: bool,
}

/// Times are in milliseconds since 1970.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tracking {
    pub opened_ms: u64,
    pub closed_ms: Option<u64>,
    /// The latest of them. Only the last can be without an end.
    pub outages_ms: Vec<(u64, Option<u64>)>,
    /// It has failed more than once, and so has to be quiet for longer.
    pub is_recurring: bool,
    /// Those that have not been quiet for long enough, by `parts`.
    pub(super) parts: BTreeMap<String, Part>,
    /// All that it has had.
    pub(super) keys: Vec<String>,
}

/// A finding's fields, and what it takes to follow it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Incident {
    pub id: String,
    pub cause: Cause,
    pub severity: Severity,
    pub scope: Scope,
    pub direction: Direction,
    #[serde(default)]
    pub suspect: String,
    pub summary: String,
    pub hosts: Vec<String>,
    pub ports: Vec<String>,
    pub switches: Vec<String>,
    pub links: Vec<Link>,
    pub evidence: Vec<String>,
    pub next_steps: Vec<String>,
    pub loss_share: Option<f64>,
    outages: Vec<TimeSpan>,
    #[serde(flatten)]
    others: serde_json::Map<String, serde_json::Value>,
    #[serde(default)]
    pub tracking: Tracking,
}

/// By keys that stay the same while a fault changes its face, as a link does that first loses packets and then goes down.
pub(super) fn parts(run: &Run, issue: &Issue, last_seen_ms: u64) -> BTreeMap<String, Part> {
    if !issue.members.is_empty() {
        return issue
            .members
            .iter()
            .flat_map(|member| parts(run, member, last_seen_ms))
            .collect();
    }
    let (suspect, is_error) = (&issue.suspect, issue.severity == Severity::Error);
    let loses_packets = issue.is_of_datagrams
        || (is_error
            && issue.name.is_empty()
            && matches!(
                issue.cause,
                Cause::LinkDown | Cause::MissingPort | Cause::Counters | Cause::LinkErrors
            ));
    let kind = if loses_packets {
        "packets".to_owned()
    } else {
        format!(
            "{} {} {}",
            issue.severity.name(),
            issue.cause.name(),
            issue.name
        )
    };
    let is_cut_off = suspect.scope == Scope::Switch && issue.counted.is_none();
    let keeps_out = is_error
        && (matches!(suspect.scope, Scope::Port | Scope::Host)
            || is_cut_off
            || !issue.faulty_ports(run).is_empty());
    let hosts = suspect.hosts.iter().filter(|_| keeps_out);
    let bad_hosts: Vec<_> = hosts.map(|host| run.host(*host).name.clone()).collect();
    let part = |name: String| {
        let key = format!("{kind}|{}|{name}", suspect.scope.name());
        (
            key,
            Part {
                name,
                last_seen_ms,
                bad_hosts: bad_hosts.clone(),
                needs_datagrams: issue.is_of_datagrams,
            },
        )
    };
    issue
        .keys(run)
        .into_iter()
        .map(|key| part(key.part))
        .collect()
}

impl Incident {
    pub(super) fn new(run: &Run, finding: &Finding, tracking: Tracking) -> Self {
        let fields = serde_json::to_value(finding).and_then(serde_json::from_value);
        Self {
            suspect: words::subject(run, &finding.issue.suspect, finding.direction),
            tracking,
            ..fields.expect("an incident has a finding's fields")
        }
    }

    pub fn last_seen_ms(&self) -> u64 {
        let each = self.tracking.parts.values().map(|part| part.last_seen_ms);
        each.max().unwrap_or(self.tracking.opened_ms)
    }

    /// Each outage is in the window for many looks, and its end may be in none.
    pub(super) fn add_outages(&mut self, run: &Run, issue: &Issue) {
        let (last_seen_ms, known) = (self.last_seen_ms(), &mut self.tracking.outages_ms);
        for outage in &issue.outages {
            let [began, ended] =
                [outage.began, outage.ended].map(|moment| Some(run.date_ms(moment?)));
            match (known.last_mut(), began) {
                (Some((first, _)), _) if ended.is_some_and(|ended| ended + SLACK_MS < *first) => {}
                (Some((_, end @ None)), _) => *end = ended,
                (Some((_, Some(end))), Some(began)) if began > *end + SLACK_MS => {
                    known.push((began, ended))
                }
                (Some((_, end)), _) => *end = ended.and(ended.max(*end)),
                (None, _) => known.push((began.or(ended).unwrap_or(last_seen_ms), ended)),
            }
        }
        known.drain(..known.len().saturating_sub(MOST_OUTAGES));
        self.tracking.is_recurring |= known.len() > 1;
    }

    /// For a look that does not show it.
    pub(super) fn end_outage(&mut self) {
        let last_seen_ms = self.last_seen_ms();
        if let Some((began, ended @ None)) = self.tracking.outages_ms.last_mut() {
            *ended = Some(last_seen_ms.max(*began));
        }
    }

    /// Its `outages` count from the start of this watch, as a finding's do from that of its run.
    pub(super) fn change(&self, run: &Run, state: State, date_ms: u64) -> Change {
        let seconds = |date_ms: u64| (date_ms as f64 - run.sittings[0] as f64) / 1e3;
        let span = |(began, ended): &(u64, Option<u64>)| TimeSpan {
            began_s: Some(seconds(*began)),
            ended_s: ended.map(seconds),
        };
        Change {
            state,
            time: rdmatrix_text::words::timestamp(date_ms / 1000),
            incident: Self {
                outages: self.tracking.outages_ms.iter().map(span).collect(),
                ..self.clone()
            },
        }
    }
}
