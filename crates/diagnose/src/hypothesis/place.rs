//! Where a fault may be, and which pairs of ports have to pass there.

use super::links::{Link, Links};
use crate::finding::Direction;
use crate::trials::Pair;
use crate::ways::SwitchLink;
use rdmatrix_core::{PortId, RailId};
use rdmatrix_proto::Probe;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Part {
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
    Switch(Part, usize, Option<RailId>),
    /// Ports that reach each other, against the other such ports of their rail.
    Island(Vec<PortId>, Vec<PortId>),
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
    pub fn of_link(link: Link, rail: Option<RailId>) -> (Self, Direction) {
        match link {
            Link::From(port) => (Self::Port(port), Direction::Out),
            Link::To(port) => (Self::Port(port), Direction::In),
            Link::Up(switch) => (Self::Switch(Part::Uplinks, switch, rail), Direction::Out),
            Link::Down(switch) => (Self::Switch(Part::Uplinks, switch, rail), Direction::In),
            Link::Across(switch) => (Self::Switch(Part::Transit, switch, rail), Direction::Both),
        }
    }

    pub fn is_port(&self) -> bool {
        matches!(self, Self::Port(_))
    }

    pub fn directions(&self) -> &'static [Direction] {
        match self {
            Self::Rail(_) | Self::Switch(Part::Transit, ..) => &[Direction::Both],
            Self::Link(..) => &[Direction::Out],
            _ => Direction::ALL,
        }
    }

    /// Calls `visit` for each ordered pair that meets the place, whether or not it was tested.
    pub fn each_pair(
        &self,
        links: &Links<'_>,
        direction: Direction,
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
            Self::Port(port) => across(&[*port], links.ports_on(links.run().port(*port).rail)),
            Self::Path(from, to) => across(&[*from], &[*to]),
            Self::Link(link, Extent::Known) => links
                .ways
                .each_known(*link, |(from, to)| both_orders(from, to, Crossing::FORWARD)),
            Self::Link(link, Extent::Possible) => links
                .ways
                .each_possible(*link, |(from, to)| both_orders(from, to, Crossing::FORWARD)),
            Self::Island(near, far) | Self::Between(near, far) => across(near, far),
            Self::Scattered(paths) => {
                for (from, to) in paths {
                    both_orders(*from, *to, outward);
                }
            }
            Self::Rail(rail) => each_two(links.ports_on(*rail), |a, b| {
                both_orders(a, b, Crossing::BOTH)
            }),
            Self::Switch(part, switch, only) => {
                for rail in links
                    .run()
                    .rails()
                    .filter(|rail| only.is_none_or(|only| only == *rail))
                {
                    each_of_switch(links, *part, *switch, rail, outward, &mut both_orders);
                }
            }
        }
    }
}

fn each_two(ports: &[PortId], mut visit: impl FnMut(PortId, PortId)) {
    for (index, first) in ports.iter().enumerate() {
        for second in &ports[index + 1..] {
            visit(*first, *second);
        }
    }
}

fn each_of_switch(
    links: &Links<'_>,
    part: Part,
    switch: usize,
    rail: RailId,
    outward: Crossing,
    visit: &mut impl FnMut(PortId, PortId, Crossing),
) {
    let (behind, outside): (Vec<_>, Vec<_>) = links
        .ports_on(rail)
        .iter()
        .partition(|port| links.is_behind(**port, switch));
    let leaf = |port: PortId| links.run().port(port).leaf;
    if part != Part::Transit {
        for near in &behind {
            for far in &outside {
                visit(*near, *far, outward);
            }
        }
    }
    if matches!(part, Part::Whole | Part::Transit) {
        each_two(&behind, |a, b| {
            let turns_here = || {
                leaf(a)
                    .zip(leaf(b))
                    .is_some_and(|(a, b)| links.turns_at(a, b, switch))
            };
            if part == Part::Whole || turns_here() {
                visit(a, b, Crossing::BOTH);
            }
        });
    }
}
