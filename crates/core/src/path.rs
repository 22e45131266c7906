//! Chooses a pair's path from both ports' facts.

use rdmatrix_proto::{Address, Failure, Gid, LinkLayer, PortFacts, Reason, Route, Side, Stage};

/// Kinds of RoCE GID, the most useful last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GidClass {
    LinkLocalV1,
    LinkLocalV2,
    V1,
    Ipv6,
    Ipv4,
}

impl GidClass {
    pub const ALL: [Self; 5] = [Self::LinkLocalV1, Self::LinkLocalV2, Self::V1, Self::Ipv6, Self::Ipv4];

    pub fn of(gid: &Gid) -> Self {
        let address = gid.address.unwrap_or_default();
        match (gid.roce_v2, address.is_link_local()) {
            (false, true) => Self::LinkLocalV1,
            (true, true) => Self::LinkLocalV2,
            (false, false) => Self::V1,
            (true, false) if address.is_ipv4() => Self::Ipv4,
            (true, false) => Self::Ipv6,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::LinkLocalV1 => "link-local RoCE v1",
            Self::LinkLocalV2 => "link-local RoCE v2",
            Self::V1 => "RoCE v1",
            Self::Ipv6 => "IPv6 RoCE v2",
            Self::Ipv4 => "IPv4 RoCE v2",
        }
    }
}

/// What the user, or a follow-up probe, wants of a path.
#[derive(Clone, Copy, Default)]
pub struct Wishes {
    pub gid_index: Option<u32>,
    pub gid_class: Option<GidClass>,
    pub pkey: Option<u32>,
    pub mtu: Option<u32>,
    pub flow_label: u32,
    /// Go by IP address, as rdma_cm and UDP do.
    pub by_ip: bool,
}

/// A port, and its index in its host's facts.
pub type End<'a> = (u32, &'a PortFacts);

const DEFAULT_PARTITION: u32 = 0x7fff;
const FULL_MEMBER: u32 = 0x8000;

fn obstacle(reason: Reason) -> Failure {
    Failure::new(Stage::Path, reason)
}

fn on_link(port: &PortFacts, own: Address, other: Address) -> bool {
    own.is_link_local()
        || port
            .addresses
            .iter()
            .any(|known| known.address == Some(own) && own.shares_prefix(other, known.prefix))
}

/// Among addresses of one kind, a shared subnet is best, and then the longest shared prefix.
fn closeness(port: &PortFacts, own: Address, other: Address) -> (bool, u32) {
    (on_link(port, own, other), (own.bits() ^ other.bits()).leading_zeros())
}

fn usable_gids<'a>(port: &'a PortFacts, wishes: &'a Wishes) -> impl DoubleEndedIterator<Item = &'a Gid> {
    port.gids.iter().filter(|gid| {
        wishes.gid_index.is_none_or(|index| gid.index == index)
            && wishes.gid_class.is_none_or(|class| GidClass::of(gid) == class)
    })
}

fn best_gids(a: &PortFacts, b: &PortFacts, wishes: &Wishes) -> Result<[Gid; 2], Failure> {
    let mut best = None;
    for own in usable_gids(a, wishes).rev() {
        for other in usable_gids(b, wishes).rev() {
            let (class, from, to) =
                (GidClass::of(own), own.address.unwrap_or_default(), other.address.unwrap_or_default());
            if class == GidClass::of(other)
                && from.is_ipv4() == to.is_ipv4()
                && best.is_none_or(|((known, _), _)| class >= known)
            {
                let rank = (class, closeness(a, from, to));
                best = best.filter(|(known, _)| *known > rank).or(Some((rank, [*own, *other])));
            }
        }
    }
    best.map(|(_, gids)| gids).ok_or(obstacle(Reason::NoCommonGid))
}

/// The addresses that rdma_cm and UDP can use. A link-local one would need a scope.
pub fn ip_addresses(port: &PortFacts) -> impl Iterator<Item = Address> {
    port.addresses.iter().filter_map(|known| known.address).filter(|address| !address.is_link_local())
}

fn partition(pkey: u32) -> u32 {
    pkey & !FULL_MEMBER
}

/// On InfiniBand, rdma_cm takes the partition of the interface that has the address.
fn best_addresses(a: &PortFacts, b: &PortFacts, wishes: &Wishes) -> Result<[Address; 2], Failure> {
    let partition_of = |port: &PortFacts, address: Address| {
        port.addresses.iter().find(|known| known.address == Some(address))?.pkey.map(partition)
    };
    let agree = |one: Option<u32>, other: Option<u32>| one.zip(other).is_none_or(|(one, other)| one == other);
    let wished = |port: &PortFacts, address: &Address| {
        let is_gid = || usable_gids(port, wishes).any(|gid| gid.address == Some(*address));
        (wishes.gid_index.is_none() || port.iwarp || port.link_layer() != LinkLayer::Ethernet || is_gid())
            && agree(wishes.pkey.map(partition), partition_of(port, *address))
    };
    let of = |port| ip_addresses(port).filter(move |address| wished(port, address));
    let pairs = of(a).flat_map(|own| of(b).map(move |other| [own, other]));
    let usable = pairs.filter(|[own, other]| {
        own.is_ipv4() == other.is_ipv4() && agree(partition_of(a, *own), partition_of(b, *other))
    });
    usable.max_by_key(|[own, other]| (own.is_ipv4(), closeness(a, *own, *other))).ok_or_else(|| {
        obstacle(Reason::NoAddress).at(if of(a).next().is_none() { Side::Source } else { Side::Destination })
    })
}

/// The slots of a partition that both ports are in, and at least one of them fully.
fn pkey_slots(a: &PortFacts, b: &PortFacts, wished: Option<u32>) -> Result<[u32; 2], Failure> {
    if wished.is_none() && (a.pkeys.is_empty() || b.pkeys.is_empty()) {
        return Ok([0, 0]);
    }
    let pairs = a.pkeys.iter().flat_map(|own| b.pkeys.iter().map(move |other| (own, other)));
    pairs
        .filter(|(own, other)| {
            partition(own.value) == partition(other.value) && (own.value | other.value) & FULL_MEMBER != 0
        })
        .filter(|(own, _)| wished.is_none_or(|wished| partition(wished) == partition(own.value)))
        .min_by_key(|(own, _)| (partition(own.value) != DEFAULT_PARTITION, partition(own.value)))
        .map(|(own, other)| [own.index, other.index])
        .ok_or(obstacle(Reason::NoCommonPkey))
}

/// The source's route and the destination's, or why the cell cannot be tried.
pub fn choose(source: End<'_>, destination: End<'_>, wishes: &Wishes) -> Result<[Route; 2], Failure> {
    let (a, b) = (source.1, destination.1);
    for (port, side) in [(a, Side::Source), (b, Side::Destination)] {
        if !port.is_active() {
            return Err(obstacle(Reason::PortDown).at(side));
        }
    }
    if (a.link_layer, a.iwarp) != (b.link_layer, b.iwarp) {
        return Err(obstacle(Reason::LinkLayersDiffer));
    }
    // Every card can do 1,024 bytes.
    let mtu = a.mtu.unwrap_or(1024).min(b.mtu.unwrap_or(1024)).min(wishes.mtu.unwrap_or(u32::MAX));
    let mut routes = [source.0, destination.0].map(|port| Route { port, mtu, ..Default::default() });
    let addresses = if wishes.by_ip || a.iwarp {
        best_addresses(a, b, wishes)?
    } else if a.link_layer() == LinkLayer::Infiniband {
        let first_gid = |port| usable_gids(port, wishes).next().copied();
        let gids = [first_gid(a), first_gid(b)];
        if wishes.gid_index.is_some() && gids.contains(&None) {
            return Err(obstacle(Reason::NoCommonGid));
        }
        let gids = gids.map(Option::unwrap_or_default);
        let addresses = gids.map(|gid| gid.address.unwrap_or_default());
        let pkeys = pkey_slots(a, b, wishes.pkey)?;
        // Each LID of a port's range may be routed another way.
        let bits = |port: &PortFacts| wishes.flow_label & ((1 << port.lmc.unwrap_or(0).min(7)) - 1);
        for (end, (own, other)) in [(a, b), (b, a)].into_iter().enumerate() {
            let route = &mut routes[end];
            (route.pkey_index, route.gid_index) = (pkeys[end], gids[end].index);
            (route.remote_lid, route.path_bits) =
                (other.lid.unwrap_or(0).saturating_add(bits(other)), bits(own));
            route.global = wishes.gid_index.is_some()
                || a.grh_required
                || b.grh_required
                || addresses[0].high != addresses[1].high;
        }
        addresses
    } else {
        let gids = best_gids(a, b, wishes)?;
        for (route, gid) in routes.iter_mut().zip(gids) {
            (route.gid_index, route.global, route.flow_label) = (gid.index, true, wishes.flow_label);
        }
        gids.map(|gid| gid.address.unwrap_or_default())
    };
    let is_neighbour =
        (wishes.by_ip || a.link_layer() == LinkLayer::Ethernet) && on_link(a, addresses[0], addresses[1]);
    for (end, route) in routes.iter_mut().enumerate() {
        (route.local, route.remote, route.on_link) =
            (Some(addresses[end]), Some(addresses[1 - end]), is_neighbour);
    }
    Ok(routes)
}
