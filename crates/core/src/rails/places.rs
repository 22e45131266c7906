//! Makes rails where the user gives none.
//!
//! Hosts of one model have the same cards, so each card's place in the usual host is a rail. Device names
//! are not used, since they shift when a card is missing. Other models' ports join the rails of their kind.

use super::pairing::{self, Kind, Transport};
use super::{most_common, planned};
use rdmatrix_proto::{HostFacts, PlannedPort, PortFacts};
use std::collections::{BTreeMap, BTreeSet};

/// A host's chosen ports, in PCI order.
pub type Layout<'a> = Vec<&'a PortFacts>;
/// A host, and its port in each place.
type Row<'a> = (u32, Vec<Option<&'a PortFacts>>);

/// What identifies a port's place when the host has too few or too many for counting.
fn position(port: &PortFacts) -> (&str, u32) {
    let number = &port.device[port
        .device
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .len()..];
    (port.pci_address.as_deref().unwrap_or(number), port.port)
}

/// The port that a host has in each place of the usual host.
fn align<'a>(
    ports: &[&'a PortFacts],
    positions: &[(&str, u32)],
    kinds: &[Kind<'a>],
) -> Vec<Option<&'a PortFacts>> {
    let partners = pairing::by_kind(
        kinds,
        &ports.iter().map(|port| Kind::of(port)).collect::<Vec<_>>(),
    );
    let mut aligned: Vec<_> = partners
        .iter()
        .map(|partner| partner.map(|at| ports[at]))
        .collect();
    let mut left: Vec<_> = (0..ports.len())
        .filter(|at| !partners.contains(&Some(*at)))
        .map(|at| ports[at])
        .collect();
    for (place, wanted) in aligned
        .iter_mut()
        .zip(positions)
        .filter(|(place, _)| place.is_none())
    {
        *place = left
            .iter()
            .position(|port| position(port) == *wanted)
            .map(|at| left.remove(at));
    }
    // Cards in other slots than their peers' fill what is still empty.
    let mut moved = left.into_iter().filter(|port| port.is_active());
    for place in aligned.iter_mut().filter(|place| place.is_none()) {
        *place = moved.next();
    }
    aligned
}

/// Hosts that have the same transports in the same order.
struct Class<'a> {
    kinds: Vec<Kind<'a>>,
    rows: Vec<Row<'a>>,
}

impl<'a> Class<'a> {
    fn of_model(members: &[(u32, &Layout<'a>)], first_reference: u32) -> Self {
        let usual_size = |first| {
            let sizes = members
                .iter()
                .filter(|(host, _)| *host >= first)
                .map(|(_, ports)| ports.len());
            most_common(sizes).map(|(size, _)| size)
        };
        let size = usual_size(0).max(usual_size(first_reference)).unwrap_or(0);
        let whole = || {
            members
                .iter()
                .map(|(_, ports)| ports)
                .filter(|ports| ports.len() == size)
        };
        let positions = most_common(
            whole().map(|ports| ports.iter().map(|port| position(port)).collect::<Vec<_>>()),
        );
        let kinds = most_common(
            whole().map(|ports| ports.iter().map(|port| Kind::of(port)).collect::<Vec<_>>()),
        );
        let (positions, mut kinds) = (positions.unwrap_or_default().0, kinds.unwrap_or_default().0);
        let rows: Vec<_> = members
            .iter()
            .map(|(host, ports)| (*host, align(ports, &positions, &kinds)))
            .collect();
        // Where every host is odd in some way, the commonest one may have a card in the wrong mode.
        for (at, kind) in kinds.iter_mut().enumerate() {
            let seen = rows.iter().filter_map(|(_, row)| row[at]).map(Kind::of);
            *kind = most_common(seen).map_or(*kind, |(usual, _)| usual);
        }
        Self { kinds, rows }
    }

    fn transports(&self) -> Vec<Transport> {
        self.kinds.iter().map(|kind| kind.transport).collect()
    }

    fn absorb(&mut self, other: Self) {
        let partners = pairing::by_kind(&self.kinds, &other.kinds);
        for (host, row) in other.rows {
            self.rows.push((
                host,
                partners.iter().map(|partner| row[(*partner)?]).collect(),
            ));
        }
    }

    fn active_count(&self, at: usize, first_host: u32) -> usize {
        let is_active = |(host, row): &&Row<'_>| {
            *host >= first_host && row[at].is_some_and(PortFacts::is_active)
        };
        self.rows.iter().filter(is_active).count()
    }

    /// Whether at least half of the hosts from this one on use the place.
    fn is_usual(&self, at: usize, first_host: u32) -> bool {
        let voters = self
            .rows
            .iter()
            .filter(|(host, _)| *host >= first_host)
            .count();
        2 * self.active_count(at, first_host) >= voters.max(1)
    }

    /// A place as its transport, its number among those, and their count.
    fn rank(&self, at: usize) -> Rank {
        let transport = self.kinds[at].transport;
        let like = |kinds: &[Kind<'_>]| {
            kinds
                .iter()
                .filter(|kind| kind.transport == transport)
                .count()
        };
        (transport, like(&self.kinds[..at]), like(&self.kinds))
    }

    /// The places that every host must have a working port in. `standard` are those of the largest class:
    /// a lone host of another model has nobody to outvote its dead port, and its other ports would shift by one rail.
    fn required(&self, first_reference: u32, standard: &[Rank]) -> Vec<usize> {
        let places = 0..self.kinds.len();
        let is_required = |at: &usize| {
            self.is_usual(*at, 0)
                || self.is_usual(*at, first_reference)
                || standard.contains(&self.rank(*at))
        };
        let required: Vec<_> = places.clone().filter(is_required).collect();
        if !required.is_empty() {
            return required;
        }
        let most = places.clone().map(|at| self.active_count(at, 0)).max();
        places
            .filter(|at| Some(self.active_count(*at, 0)) == most)
            .collect()
    }
}

type Rank = (Transport, usize, usize);

/// The largest first.
fn classes<'a>(hosts: &[(u32, &'a HostFacts, Layout<'a>)], first_reference: u32) -> Vec<Class<'a>> {
    let mut models: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (host, facts, ports) in hosts {
        models.entry(&facts.model).or_default().push((*host, ports));
    }
    let mut classes: Vec<Class> = Vec::new();
    for class in models
        .values()
        .map(|members| Class::of_model(members, first_reference))
    {
        match classes
            .iter_mut()
            .find(|known| known.transports() == class.transports())
        {
            Some(known) => known.absorb(class),
            None => classes.push(class),
        }
    }
    classes.sort_by_cached_key(|class| (std::cmp::Reverse(class.rows.len()), class.transports()));
    classes
}

struct Rail<'a> {
    kind: Kind<'a>,
    is_required: bool,
}

/// The rail for each of a class's places. Those that find none of their transport begin new ones.
fn join<'a>(rails: &mut Vec<Rail<'a>>, kinds: &[Kind<'a>], is_required: bool) -> Vec<usize> {
    let mut found = vec![None; kinds.len()];
    for transport in kinds
        .iter()
        .map(|kind| kind.transport)
        .collect::<BTreeSet<_>>()
    {
        let own: Vec<_> = (0..kinds.len())
            .filter(|at| kinds[*at].transport == transport)
            .collect();
        let fits = |rail: &usize| {
            rails[*rail].kind.transport == transport && rails[*rail].is_required == is_required
        };
        let known: Vec<_> = (0..rails.len()).filter(fits).collect();
        let partners = pairing::by_kind(
            &own.iter().map(|at| kinds[*at]).collect::<Vec<_>>(),
            &known
                .iter()
                .map(|rail| rails[*rail].kind)
                .collect::<Vec<_>>(),
        );
        let mut spare = (0..known.len()).filter(|at| !partners.contains(&Some(*at)));
        for (at, partner) in own.iter().zip(&partners) {
            found[*at] = partner
                .or_else(|| spare.next())
                .map(|partner| known[partner]);
        }
    }
    let mut numbers = Vec::new();
    for (kind, rail) in kinds.iter().zip(found) {
        numbers.push(rail.unwrap_or(rails.len()));
        if rail.is_none() {
            rails.push(Rail {
                kind: *kind,
                is_required,
            });
        }
    }
    numbers
}

/// Gives the ports, and the rails that a host of which nothing is known should have.
/// What the reference hosts use is required too, so that a large bad batch cannot outvote them.
pub fn by_place(
    hosts: &[(u32, &HostFacts, Layout<'_>)],
    first_reference: u32,
) -> (Vec<PlannedPort>, Vec<usize>) {
    let (mut ports, mut rails) = (Vec::new(), Vec::new());
    let (mut standard, mut usual_rails) = (Vec::new(), vec![0]);
    for (number, class) in classes(hosts, first_reference).iter().enumerate() {
        let required = class.required(first_reference, &standard);
        // A place that only some hosts use is tested between those.
        let is_optional = |at: &usize| !required.contains(at) && class.active_count(*at, 0) >= 2;
        let optional: Vec<_> = (0..class.kinds.len()).filter(is_optional).collect();
        for (places, is_required) in [(&required, true), (&optional, false)] {
            let kinds: Vec<_> = places.iter().map(|at| class.kinds[*at]).collect();
            let own_rails = join(&mut rails, &kinds, is_required);
            for (at, rail) in places.iter().zip(&own_rails) {
                let is_in =
                    |(_, row): &&Row<'_>| is_required || row[*at].is_some_and(PortFacts::is_active);
                ports.extend(
                    class
                        .rows
                        .iter()
                        .filter(is_in)
                        .map(|(host, row)| planned(*host, *rail, row[*at])),
                );
            }
            if number == 0 && is_required {
                (standard, usual_rails) = (
                    required.iter().map(|at| class.rank(*at)).collect(),
                    own_rails,
                );
            }
        }
    }
    (ports, usual_rails)
}
