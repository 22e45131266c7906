//! Groups the hosts' ports into rails.
//!
//! Hosts of one model have their cards in the same places, so a place is a rail. Device names are not
//! used, since they shift when a card is missing. Between models, the nth port of a transport goes with the nth.

use crate::limits;
use rdmatrix_proto::{HostFacts, PlannedPort, PortFacts, Settings};
use std::collections::BTreeMap;
use wildmatch::WildMatch;

/// Whether any of the comma-separated patterns names the port, as `device`, `device:port`, or either after `host/`.
pub fn matches(patterns: &str, host: &str, port: &PortFacts) -> bool {
    patterns.split(',').map(str::trim).any(|pattern| {
        let (hosts, ports) = pattern.split_once('/').unwrap_or(("*", pattern));
        let ports = WildMatch::new(ports);
        WildMatch::new_case_insensitive(hosts).matches(host)
            && (ports.matches(&port.device) || ports.matches(&port.name()))
    })
}

pub fn is_chosen(settings: &Settings, host: &str, port: &PortFacts) -> bool {
    let any = |patterns: &[String]| patterns.iter().any(|patterns| matches(patterns, host, port));
    (settings.devices.is_empty() || any(&settings.devices)) && !any(&settings.excluded_devices)
}

/// The most frequent value. Of equally frequent ones, the greatest.
pub fn most_common<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = BTreeMap::new();
    values.into_iter().for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count)
}

type Transport = (i32, bool);
type Layout<'a> = Vec<&'a PortFacts>;

/// What identifies a port's place when the host has too few or too many for counting.
fn place(port: &PortFacts) -> (&str, u32) {
    let number = &port.device[port.device.trim_end_matches(|c: char| c.is_ascii_digit()).len()..];
    (port.pci_address.as_deref().unwrap_or(number), port.port)
}

/// The port that a host has in each of the template's places.
fn align<'a>(ports: &[&'a PortFacts], template: &[(&str, u32)]) -> Vec<Option<&'a PortFacts>> {
    if ports.len() == template.len() {
        return ports.iter().copied().map(Some).collect();
    }
    let mut left = ports.to_vec();
    let mut take =
        |wanted: &(&str, u32)| Some(left.remove(left.iter().position(|port| place(port) == *wanted)?));
    let mut aligned: Vec<_> = template.iter().map(&mut take).collect();
    // Cards in other slots than their peers' fill what is still empty.
    let mut moved = left.into_iter().filter(|port| port.is_active());
    aligned.iter_mut().filter(|slot| slot.is_none()).for_each(|slot| *slot = moved.next());
    aligned
}

/// Hosts with their ports in the same places.
struct Class<'a> {
    transports: Vec<Transport>,
    rows: Vec<(u32, Vec<Option<&'a PortFacts>>)>,
}

fn classes<'a>(hosts: &[(u32, &'a HostFacts, Layout<'a>)], first_reference: u32) -> Vec<Class<'a>> {
    let mut models: BTreeMap<_, Vec<_>> = BTreeMap::new();
    hosts
        .iter()
        .for_each(|(host, facts, ports)| models.entry(&facts.model).or_default().push((*host, ports)));
    let mut classes: Vec<Class> = Vec::new();
    for members in models.values() {
        let usual_size = |first| {
            most_common(members.iter().filter(|(host, _)| *host >= first).map(|(_, ports)| ports.len()))
                .map(|(size, _)| size)
        };
        let size = usual_size(0).max(usual_size(first_reference)).unwrap_or(0);
        let layouts = members.iter().filter(|(_, ports)| ports.len() == size);
        let template =
            most_common(layouts.map(|(_, ports)| ports.iter().map(|port| place(port)).collect::<Vec<_>>()));
        let template = template.map(|(template, _)| template).unwrap_or_default();
        let rows: Vec<_> = members.iter().map(|(host, ports)| (*host, align(ports, &template))).collect();
        let transport = |at: usize| {
            let seen = rows.iter().filter_map(|(_, row)| row[at]).map(|port| (port.link_layer, port.iwarp));
            most_common(seen).map(|(transport, _)| transport).unwrap_or_default()
        };
        let transports: Vec<_> = (0..size).map(transport).collect();
        match classes.iter_mut().find(|class| class.transports == transports) {
            Some(class) => class.rows.extend(rows),
            None => classes.push(Class { transports, rows }),
        }
    }
    classes.sort_by(|a, b| (b.rows.len(), &a.transports).cmp(&(a.rows.len(), &b.transports)));
    classes
}

fn planned(host: u32, rail: usize, port: Option<&PortFacts>) -> PlannedPort {
    let (device, port) = port.map(|port| (port.device.clone(), port.port)).unwrap_or_default();
    PlannedPort { host, rail: rail as u32, device, port }
}

/// Gives the ports, and the rails that a host of which nothing is known should have.
/// What the reference hosts use is required too, so that a large bad batch cannot outvote them.
fn by_place(hosts: &[(u32, &HostFacts, Layout<'_>)], first_reference: u32) -> (Vec<PlannedPort>, Vec<usize>) {
    let (mut ports, mut rails, mut usual) = (Vec::new(), Vec::new(), None);
    // The required places of the largest class.
    let mut standard = None::<Vec<_>>;
    for class in classes(hosts, first_reference) {
        let active = |at: usize| {
            class.rows.iter().filter(|(_, row)| row[at].is_some_and(PortFacts::is_active)).count()
        };
        let places = || 0..class.transports.len();
        let is_usual = |at: usize, first: u32| {
            let voters = || class.rows.iter().filter(move |(host, _)| *host >= first);
            2 * voters().filter(|(_, row)| row[at].is_some_and(PortFacts::is_active)).count()
                >= voters().count().max(1)
        };
        // A place as its transport, its number among those, and their count. A lone host of another model
        // has nobody to outvote its dead port, and its other ports would shift by one rail.
        let rank = |at: usize| {
            let like = |all: &[Transport]| all.iter().filter(|other| **other == class.transports[at]).count();
            (class.transports[at], like(&class.transports[..at]), like(&class.transports))
        };
        let is_standard = |at: usize| standard.as_ref().is_some_and(|standard| standard.contains(&rank(at)));
        let mut required: Vec<_> = places()
            .filter(|at| is_usual(*at, 0) || is_usual(*at, first_reference) || is_standard(*at))
            .collect();
        if required.is_empty() {
            let most = places().map(active).max();
            required = places().filter(|at| Some(active(*at)) == most).collect();
        }
        standard.get_or_insert_with(|| required.iter().map(|at| rank(*at)).collect());
        // A place that only some hosts use is tested between those.
        let optional = places().filter(|at| !required.contains(at) && active(*at) >= 2);
        let (mut taken, mut own) = (Vec::new(), Vec::new());
        for at in required.iter().copied().chain(optional) {
            let is_required = required.contains(&at);
            let kind = (class.transports[at], is_required);
            let key = (kind, taken.iter().filter(|other| **other == kind).count());
            taken.push(kind);
            let rail = rails.iter().position(|known| *known == key).unwrap_or_else(|| {
                rails.push(key);
                rails.len() - 1
            });
            own.extend(is_required.then_some(rail));
            let rows =
                class.rows.iter().filter(|(_, row)| is_required || row[at].is_some_and(PortFacts::is_active));
            ports.extend(rows.map(|(host, row)| planned(*host, rail, row[at])));
        }
        usual.get_or_insert(own);
    }
    (ports, usual.unwrap_or(vec![0]))
}

/// The ports to test, ordered by host. A host without facts gets nameless ports, so that its cells are untested.
pub fn assign(hosts: &[(&str, Option<&HostFacts>)], settings: &Settings) -> Vec<PlannedPort> {
    let (mut known, mut unknown) = (Vec::new(), Vec::new());
    for (host, (name, facts)) in (0..).zip(hosts) {
        let ports =
            facts.iter().flat_map(|facts| &facts.ports).filter(|port| is_chosen(settings, name, port));
        let mut ports: Vec<_> = ports.take(limits::PORTS_PER_HOST).collect();
        ports.sort_by_key(|port| (&port.pci_address, port.pci_address.is_some().then_some(port.port)));
        match facts {
            Some(facts) if !ports.is_empty() => known.push((host, *facts, ports)),
            _ => unknown.push(host),
        }
    }
    let (mut ports, usual) = if settings.rails.is_empty() {
        by_place(&known, settings.hosts.len() as u32)
    } else {
        let mut ports = Vec::new();
        for (host, _, left) in &mut known {
            for (rail, patterns) in settings.rails.iter().enumerate() {
                let found = left.iter().position(|port| matches(patterns, hosts[*host as usize].0, port));
                ports.push(planned(*host, rail, found.map(|at| left.remove(at))));
            }
        }
        (ports, (0..settings.rails.len()).collect())
    };
    ports.extend(unknown.iter().flat_map(|host| usual.iter().map(|rail| planned(*host, *rail, None))));
    ports.sort_by_key(|port| (port.host, port.rail));
    ports
}
