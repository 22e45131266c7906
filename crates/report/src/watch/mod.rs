//! What a watch shows: its folder, its lines for the terminal, its metrics and its page.

mod lanes;
mod log;
mod metrics;
mod page;

use log::Log;
use rdmatrix_diagnose::HostStatus;
use rdmatrix_diagnose::watch::{Change, Incidents, Look, Tracking};
use rdmatrix_run::{HostId, Run};
use rdmatrix_text::{InputError, words};
use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

const HOST_LISTS: [(&str, HostStatus); 2] = [
    ("good-hosts.txt", HostStatus::Good),
    ("bad-hosts.txt", HostStatus::Bad),
];
const MOST_ABSENCES: usize = 4096;

/// A time in which a host was not watched, in milliseconds since 1970.
struct Absence {
    host: HostId,
    began_ms: u64,
    ended_ms: Option<u64>,
}

/// All that one look shows.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub run: &'a Run,
    pub incidents: &'a Incidents,
    pub look: &'a Look,
}

impl View<'_> {
    pub fn hosts(&self, status: HostStatus) -> Vec<&str> {
        let all = self.run.hosts.iter().zip(&self.look.status.hosts);
        all.filter(|(_, own)| **own == status)
            .map(|(host, _)| host.name.as_str())
            .collect()
    }

    /// Such as "Hosts: 7 good, 1 bad, 0 untested. 1 open incident."
    pub fn tally(&self) -> String {
        let hosts = Vec::from_iter(
            HostStatus::ALL
                .iter()
                .map(|own| format!("{} {}", words::grouped(self.hosts(*own).len()), own.name())),
        );
        format!(
            "Hosts: {}. {}.",
            hosts.join(", "),
            words::count(self.incidents.open.len(), "open incident")
        )
    }

    /// Such as "16 of 16 ports and 8 of 8 known cables have datagrams".
    fn coverage(&self) -> String {
        let (ports, cables) = (&self.look.status.ports, &self.look.status.cables);
        let counted = ports
            .iter()
            .filter(|ways| ways.iter().all(|own| own.sent > 0))
            .count();
        let mut text = format!(
            "Datagrams cover {} of {}",
            words::grouped(counted),
            words::count(ports.len(), "port")
        );
        if !cables.is_empty() {
            let crossed = cables.iter().filter(|own| own.datagrams.sent > 0).count();
            text += &format!(
                ", and {} of the {} known directions of cables between switches",
                words::grouped(crossed),
                words::grouped(cables.len())
            );
        }
        text + "."
    }
}

pub struct Board {
    folder: PathBuf,
    log: Log,
    /// What each of `HOST_LISTS` has now.
    written: [Option<String>; 2],
    /// Why the folder is not up to date.
    trouble: Option<String>,
    /// For each host, as of the last look. Empty before the first.
    was_watched: Vec<bool>,
    absences: VecDeque<Absence>,
}

fn line(
    Change {
        state, incident, ..
    }: &Change,
) -> String {
    let (severity, cause) = (incident.severity.name(), incident.cause.name());
    let Tracking {
        opened_ms,
        closed_ms,
        ..
    } = incident.tracking;
    let lasted =
        closed_ms.map(|closed| Duration::from_secs(closed.saturating_sub(opened_ms) / 1000));
    let lasted = lasted.map(|time| format!("after {}. It was: ", words::time(time)));
    format!(
        "{:6} {} [{severity}, {cause}] {}{}",
        state.name(),
        incident.id,
        lasted.unwrap_or_default(),
        incident.summary
    )
}

impl Board {
    /// Gives the incidents that an earlier watch has left in the folder too.
    pub fn open(folder: &Path) -> Result<(Self, Incidents), InputError> {
        let (log, incidents) = Log::open(folder)?;
        let board = Self {
            folder: folder.to_owned(),
            log,
            written: [None, None],
            trouble: None,
            was_watched: Vec::new(),
            absences: VecDeque::new(),
        };
        Ok((board, incidents))
    }

    pub fn is_up_to_date(&self) -> bool {
        self.trouble.is_none()
    }

    fn write_host_lists(&mut self, view: View<'_>) -> io::Result<()> {
        let mut outcome = Ok(());
        for ((name, status), written) in HOST_LISTS.into_iter().zip(&mut self.written) {
            let folded = rdmatrix_hostlist::fold(view.hosts(status));
            if written.as_ref() == Some(&folded) {
                continue;
            }
            let own = crate::write_hosts(&self.folder, name, &folded);
            *written = own.is_ok().then_some(folded);
            // An old list could have a bad host in it. An empty one needs no room on the disk.
            if own.is_err() && status == HostStatus::Good {
                let _ = crate::write_hosts(&self.folder, name, "");
            }
            outcome = outcome.and(own);
        }
        outcome
    }

    /// Gives the hosts that are watched again.
    fn note_absences<'a>(&mut self, View { run, look, .. }: View<'a>) -> Vec<&'a str> {
        let mut back = Vec::new();
        for (host, is_watched) in run.host_ids().zip(&look.status.is_watched) {
            match (
                self.was_watched.get(host.index()).unwrap_or(&true),
                is_watched,
            ) {
                (true, false) => self.absences.push_back(Absence {
                    host,
                    began_ms: look.date_ms,
                    ended_ms: None,
                }),
                (false, true) => {
                    back.push(run.host(host).name.as_str());
                    if let Some(absence) = self.absences.iter_mut().rfind(|own| own.host == host) {
                        absence.ended_ms = Some(look.date_ms);
                    }
                }
                _ => {}
            }
        }
        self.absences
            .drain(..self.absences.len().saturating_sub(MOST_ABSENCES));
        self.was_watched.clone_from(&look.status.is_watched);
        back
    }

    /// Brings the folder up to date as far as it can, and gives a line for each change.
    pub fn take(&mut self, view: View<'_>) -> Vec<String> {
        let mut lines = Vec::new();
        if self.was_watched.is_empty() {
            lines.push(format!(
                "watching {}. {}",
                words::count(view.run.hosts.len(), "host"),
                view.coverage()
            ));
            let is_old = |id: &String| {
                view.look
                    .changes
                    .iter()
                    .all(|change| change.incident.id != *id)
            };
            let taken_up = view.incidents.open.iter().filter(|own| is_old(&own.id));
            lines.extend(taken_up.map(|own| format!("still open: {} {}", own.id, own.summary)));
        }
        let back = self.note_absences(view);
        lines.extend(
            (!back.is_empty()).then(|| format!("watching {} again", rdmatrix_hostlist::fold(back))),
        );
        lines.extend(view.look.changes.iter().map(line));
        let logged = self.log.append(&view.look.changes, view.incidents);
        let trouble = logged
            .and(self.write_host_lists(view))
            .err()
            .map(|error| error.to_string());
        match (&self.trouble, &trouble) {
            (None, Some(why)) => lines.push(format!(
                "{why}. The watch goes on, and writes what it has missed when it can"
            )),
            (Some(_), None) => lines.push("the folder is up to date again".to_owned()),
            _ => {}
        }
        self.trouble = trouble;
        let time = words::timestamp(view.look.date_ms / 1000);
        lines
            .iter()
            .map(|line| format!("{time} {}", words::printable(line)))
            .collect()
    }

    /// The page and the metrics. Without a view, those of a watch that is still starting.
    pub fn pages(&self, run: &Run, incidents: &Incidents, look: Option<&Look>) -> (String, String) {
        let view = look.map(|look| View {
            run,
            incidents,
            look,
        });
        (
            page::render(self, run, incidents, view),
            metrics::render(self, run, incidents, view),
        )
    }
}
