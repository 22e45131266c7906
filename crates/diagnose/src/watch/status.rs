//! How each host, port and cable stands in a window.

use super::incident::Part;
use super::{Circumstances, Incidents};
use crate::cables::Crossed;
use crate::loss::Figures;
use crate::routes::{Routes, TracedCable};
use crate::verdict::HostStatus;
use rdmatrix_run::{PortId, Run, counts};
use rdmatrix_topology::Link;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// One direction of a cable between switches.
pub struct CableStatus {
    pub link: Link,
    pub datagrams: Figures,
}

pub struct Status {
    /// A host is good if each of its ports is up, and has got datagrams through in both directions.
    pub hosts: Vec<HostStatus>,
    /// As in `Circumstances`.
    pub is_watched: Vec<bool>,
    pub is_busy: Vec<bool>,
    /// For each port, outbound and inbound.
    pub ports: Vec<[Figures; 2]>,
    pub cables: Vec<CableStatus>,
    /// Each with the levels of its two switches.
    pub traced: Vec<(TracedCable, [usize; 2])>,
}

/// The names of the parts that cannot have shown a fault.
pub(super) struct Unwatched {
    /// The ports and hosts that have no agent.
    at_all: FxHashSet<String>,
    /// The ports and cables of which no datagram was counted.
    by_datagrams: FxHashSet<String>,
    has_no_datagrams: bool,
}

impl Unwatched {
    pub fn has(&self, part: &Part) -> bool {
        self.at_all.contains(&part.name)
            || (part.needs_datagrams
                && (self.has_no_datagrams || self.by_datagrams.contains(&part.name)))
    }
}

fn of_cables(run: &Run, routes: &Routes<'_>) -> Vec<CableStatus> {
    let (crossed, mut cables) = (Crossed::new(run, routes), BTreeMap::<Link, Figures>::new());
    for link in routes.all_links() {
        let figures = crossed.links.get(&link).map(|own| own.datagrams.figures);
        for cable in routes.cables(link) {
            *cables.entry(cable).or_default() += figures.unwrap_or_default();
        }
    }
    cables
        .into_iter()
        .map(|(link, datagrams)| CableStatus { link, datagrams })
        .collect()
}

impl Status {
    pub(super) fn new(run: &Run, routes: &Routes<'_>, circumstances: &Circumstances) -> Self {
        let mut ports = vec![[Figures::default(); 2]; run.ports.len()];
        for row in run.counts.iter().flat_map(counts::rows) {
            let figures = Figures {
                sent: row.tally.counted.into(),
                lost: row.tally.lost.into(),
            };
            ports[row.flow.source.index()][0] += figures;
            ports[row.flow.destination.index()][1] += figures;
        }
        let works = |port: &PortId| {
            run.facts(*port).is_some_and(|facts| facts.is_active())
                && ports[port.index()].iter().all(|own| own.lost < own.sent)
        };
        let of_host = |(host, is_watched): (&rdmatrix_run::Host, &bool)| {
            if *is_watched && !host.ports.is_empty() && host.ports.iter().all(works) {
                HostStatus::Good
            } else {
                HostStatus::Untested
            }
        };
        let traced = routes.traced.links.iter();
        Self {
            hosts: run
                .hosts
                .iter()
                .zip(&circumstances.is_watched)
                .map(of_host)
                .collect(),
            is_watched: circumstances.is_watched.clone(),
            is_busy: circumstances.is_busy.clone(),
            cables: of_cables(run, routes),
            traced: traced
                .flat_map(|link| link.cables.iter().map(|cable| (cable.clone(), link.levels)))
                .collect(),
            ports,
        }
    }

    pub(super) fn unwatched_parts(&self, run: &Run) -> Unwatched {
        let (mut at_all, mut by_datagrams) = (FxHashSet::default(), FxHashSet::default());
        for port in run.port_ids() {
            if !self.is_watched[run.port(port).host.index()] {
                at_all.extend([run.full_name(port), run.host_of(port).name.clone()]);
            } else if self.ports[port.index()].iter().any(|own| own.sent == 0) {
                by_datagrams.insert(run.full_name(port));
            }
        }
        let uncounted = self.cables.iter().filter(|own| own.datagrams.sent == 0);
        by_datagrams.extend(uncounted.map(|own| own.link.undirected().to_string()));
        Unwatched {
            at_all,
            by_datagrams,
            has_no_datagrams: self.ports.iter().flatten().all(|own| own.sent == 0),
        }
    }

    pub(super) fn mark_bad_hosts(&mut self, run: &Run, incidents: &Incidents) {
        let bad = incidents.bad_hosts();
        for (host, status) in run.hosts.iter().zip(&mut self.hosts) {
            if bad.contains(host.name.as_str()) {
                *status = HostStatus::Bad;
            }
        }
    }
}
