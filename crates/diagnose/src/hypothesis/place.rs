//! Where a fault may be, and which pairs of ports have to pass there.

use super::hops::{Hop, Hops};
use crate::issue::Direction;
use crate::routes::SwitchLink;
use crate::trials::Pair;
use rdmatrix_proto::Probe;
use rdmatrix_run::{PortId, RailId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum SwitchPart {
    /// The links from a switch to those above it.
    Uplinks,
    /// All traffic of the ports on a switch.
    Whole,
    /// Traffic that an upper switch carries between those below it.
    Transit,
    /// One of its uplinks, and nothing says which.
    SomeUplink,
}

/// Which flows count as meeting a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Extent {
    /// Those that are known to. Only these can accuse it, or clear it.
    Known,
    /// Those too that may.
    Possible,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Place {
    Port(PortId),
    Rail(RailId),
    /// Always in its own direction.
    Link(SwitchLink, Extent),
    /// On one rail, or on all that cross it.
    Switch(SwitchPart, usize, Option<RailId>),
    /// One of the uplinks of the switch that these ports are on, where no listing of the fabric has its cables.
    Leaf(Vec<PortId>),
    /// Ports that reach each other, against the other such ports of their rail.
    Island(Vec<PortId>, Vec<PortId>),
    /// Three or more islands, none of which is the greater rest of its rail.
    Islands(Vec<Vec<PortId>>),
    /// Every one of the first ports towards every one of the second.
    Between(Vec<PortId>, Vec<PortId>),
    Path(PortId, PortId),
    /// Paths that share nothing that is known, in order.
    Scattered(Vec<Pair>),
}

/// How a pair's packets meet a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Crossing {
    /// Those from its source to its destination.
    pub forward: bool,
    /// Those that come back, such as acknowledgements.
    pub backward: bool,
}

impl Crossing {
    pub const FORWARD: Self = Self {
        forward: true,
        backward: false,
    };
    pub const BACKWARD: Self = Self {
        forward: false,
        backward: true,
    };
    pub const BOTH: Self = Self {
        forward: true,
        backward: true,
    };

    /// A read's payload goes against the pair's direction.
    pub fn carries_payload(self, probe: Probe) -> bool {
        if probe.fetches() {
            self.backward
        } else {
            self.forward
        }
    }

    fn reversed(self) -> Self {
        Self {
            forward: self.backward,
            backward: self.forward,
        }
    }
}

impl Place {
    pub fn of_link(link: Hop, rail: Option<RailId>) -> (Self, Direction) {
        match link {
            Hop::From(port) => (Self::Port(port), Direction::Out),
            Hop::To(port) => (Self::Port(port), Direction::In),
            Hop::Up(switch) => (
                Self::Switch(SwitchPart::Uplinks, switch, rail),
                Direction::Out,
            ),
            Hop::Down(switch) => (
                Self::Switch(SwitchPart::Uplinks, switch, rail),
                Direction::In,
            ),
            Hop::Across(switch) => (
                Self::Switch(SwitchPart::Transit, switch, rail),
                Direction::Both,
            ),
        }
    }

    pub fn is_port(&self) -> bool {
        matches!(self, Self::Port(_))
    }

    pub fn directions(&self) -> &'static [Direction] {
        match self {
            Self::Rail(_) | Self::Switch(SwitchPart::Transit, ..) => &[Direction::Both],
            Self::Link(..) => &[Direction::Out],
            _ => Direction::ALL,
        }
    }

    /// Calls `visit` for each ordered pair that meets the place, whether or not it was tested.
    pub fn each_pair(
        &self,
        hops: &Hops<'_>,
        direction: Direction,
        visit: impl FnMut(Pair, Crossing),
    ) {
        let on_its_rail = |port| hops.ports_on(hops.run().port(port).rail);
        self.each_pair_among(hops, direction, on_its_rail, visit);
    }

    /// The same, but it may leave out the pairs of a port with any but its `peers`, which are on its rail and in order.
    pub fn each_pair_among<'p>(
        &self,
        hops: &Hops<'_>,
        direction: Direction,
        peers: impl Fn(PortId) -> &'p [PortId],
        mut visit: impl FnMut(Pair, Crossing),
    ) {
        let outward = Crossing {
            forward: direction != Direction::In,
            backward: direction != Direction::Out,
        };
        let mut both_orders = |near: PortId, far: PortId, crossing: Crossing| {
            if near != far {
                visit((near, far), crossing);
                visit((far, near), crossing.reversed());
            }
        };
        let mut across = |near: &[PortId], far: &[PortId]| {
            for near in near {
                for far in far {
                    both_orders(*near, *far, outward);
                }
            }
        };
        match self {
            Self::Port(port) => across(&[*port], peers(*port)),
            Self::Path(from, to) => across(&[*from], &[*to]),
            Self::Link(link, Extent::Known) => hops
                .routes
                .each_known(*link, |(from, to)| both_orders(from, to, Crossing::FORWARD)),
            Self::Link(link, Extent::Possible) => hops
                .routes
                .each_possible(*link, |(from, to)| both_orders(from, to, Crossing::FORWARD)),
            Self::Between(near, far) => across(near, far),
            Self::Island(near, far) => {
                let mut beyond = Vec::new();
                for port in near {
                    beyond.clear();
                    beyond.extend(
                        peers(*port)
                            .iter()
                            .filter(|peer| far.binary_search(peer).is_ok()),
                    );
                    across(&[*port], &beyond);
                }
            }
            Self::Islands(islands) => {
                for (index, near) in islands.iter().enumerate() {
                    across(near, &islands[index + 1..].concat());
                }
            }
            Self::Leaf(near) => {
                for port in near {
                    let beyond = peers(*port).iter().filter(|peer| !near.contains(peer));
                    across(&[*port], &beyond.copied().collect::<Vec<_>>());
                }
            }
            Self::Scattered(paths) => {
                for (from, to) in paths {
                    both_orders(*from, *to, outward);
                }
            }
            Self::Rail(rail) => {
                for &port in hops.ports_on(*rail) {
                    let peers = peers(port);
                    for &peer in &peers[peers.partition_point(|peer| *peer <= port)..] {
                        both_orders(port, peer, Crossing::BOTH);
                    }
                }
            }
            Self::Switch(part, switch, only) => {
                for rail in hops
                    .run()
                    .rails()
                    .filter(|rail| only.is_none_or(|only| only == *rail))
                {
                    let switch = (*part, *switch, rail);
                    each_of_switch(hops, switch, &peers, outward, &mut both_orders);
                }
            }
        }
    }
}

fn each_of_switch<'p>(
    hops: &Hops<'_>,
    (part, switch, rail): (SwitchPart, usize, RailId),
    peers: impl Fn(PortId) -> &'p [PortId],
    outward: Crossing,
    visit: &mut impl FnMut(PortId, PortId, Crossing),
) {
    let mut behind = hops.ports_on(rail).to_vec();
    behind.retain(|port| hops.is_behind(*port, switch));
    let is_behind = |port: &PortId| behind.binary_search(port).is_ok();
    if part != SwitchPart::Transit {
        for &near in &behind {
            for &far in peers(near).iter().filter(|far| !is_behind(far)) {
                visit(near, far, outward);
            }
        }
    }
    if !matches!(part, SwitchPart::Whole | SwitchPart::Transit) {
        return;
    }
    let leaf = |port: PortId| hops.run().port(port).leaf;
    for &a in &behind {
        for &b in peers(a).iter().filter(|b| a < **b && is_behind(b)) {
            let turns_here = || {
                leaf(a)
                    .zip(leaf(b))
                    .is_some_and(|(a, b)| hops.turns_at(a, b, switch))
            };
            if part == SwitchPart::Whole || turns_here() {
                visit(a, b, Crossing::BOTH);
            }
        }
    }
}
