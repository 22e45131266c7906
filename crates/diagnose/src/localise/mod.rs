//! Finds few suspects that explain the bad cells, and that the good cells do not contradict.
//!
//! This is set cover, solved greedily: ports, switches, split rails and whole rails compete by how many
//! unexplained cells they hold. What is left forms groups and single paths. No step looks at a name or
//! an order, so equal candidates are taken together, and are stated as ties if they hold the same cells.

mod candidates;
mod cover;
mod leftovers;
mod outpaced;
mod shared;
mod ties;

pub(crate) use shared::{gather_partial, gather_stopped};

use crate::Direction;
use outpaced::Outpaced;
use rdmatrix_core::{CellId, PortId, RailId, Run};
use rustc_hash::FxHashMap;

/// What a cell says about one symptom.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    Bad,
    /// It read low on the busy fabric, and was not taken again.
    Low,
    /// It read low on the busy fabric, and well when taken again.
    Recovered,
    Good,
    Silent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    /// The links from a switch to those above it.
    Uplink,
    /// All traffic of the ports on a switch.
    Whole,
    /// Traffic that an upper switch carries between those below it.
    Transit,
}

/// The simpler suspect comes first, and wins a tie.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Suspect {
    Port(PortId),
    Rail(RailId),
    Switch(Part, usize),
    /// Ports that reach each other, and not the rest of their rail.
    Island(Vec<PortId>),
    /// Every one of the first ports towards every one of the second.
    Between(Vec<PortId>, Vec<PortId>),
    Path(PortId, PortId),
    /// Too many paths, without a pattern.
    Scattered,
}

#[derive(Clone)]
pub(crate) struct Lead {
    pub suspect: Suspect,
    pub direction: Direction,
    pub cells: Vec<CellId>,
    pub ties: Vec<Suspect>,
}

impl Lead {
    /// The same cells, blamed on the opposite direction.
    pub fn reversed(self) -> Self {
        let (suspect, direction) = match (self.suspect, self.direction) {
            (Suspect::Path(from, to), direction) => (Suspect::Path(to, from), direction),
            (Suspect::Between(from, to), direction) => (Suspect::Between(to, from), direction),
            (suspect, Direction::In) => (suspect, Direction::Out),
            (suspect, Direction::Out) => (suspect, Direction::In),
            other => other,
        };
        Self { suspect, direction, ..self }
    }
}

pub(crate) struct Evidence<'a> {
    run: &'a Run,
    marks: Vec<Mark>,
    /// The least share of a suspect's cells that must be bad. Below 1 for symptoms that come and go.
    purity: f64,
    outpaced: Outpaced,
}

impl<'a> Evidence<'a> {
    pub fn new(run: &'a Run, marks: Vec<Mark>, purity: f64) -> Self {
        let outpaced = if purity < 1.0 { Outpaced::new(run, &marks) } else { Outpaced::default() };
        Self { run, marks, purity, outpaced }
    }

    fn mark(&self, cell: CellId) -> Mark {
        self.marks[cell.index()]
    }

    /// Whether any cell of a port in this direction is good.
    fn clears(&self, port: PortId, direction: Direction) -> bool {
        self.run.ports_on(self.run.port(port).rail).any(|peer| {
            let mark = if direction == Direction::Out {
                self.mark_between(port, peer)
            } else {
                self.mark_between(peer, port)
            };
            matches!(mark, Mark::Good | Mark::Recovered) && !self.outpaced.hides(port, direction, peer)
        })
    }

    /// Whether any cell from a port is good.
    fn works(&self, port: PortId) -> bool {
        let is_own = |cell: &CellId| self.run.cells.ports(*cell).0 == port;
        let mut own = self.run.cells.from(self.run.port(port).host).filter(is_own);
        own.any(|cell| matches!(self.mark(cell), Mark::Good | Mark::Recovered))
    }

    fn mark_between(&self, source: PortId, destination: PortId) -> Mark {
        let (a, b) = (self.run.port(source), self.run.port(destination));
        let implied = if self.run.leaves_out_passed_cells() && a.rail == b.rail && a.host != b.host {
            Mark::Good
        } else {
            Mark::Silent
        };
        self.run.cells.find(source, destination).map_or(implied, |cell| self.mark(cell))
    }
}

/// The same suspect, whichever way round it is written.
fn identity(suspect: &Suspect) -> Suspect {
    match suspect {
        Suspect::Path(a, b) if a > b => Suspect::Path(*b, *a),
        Suspect::Between(a, b) if a > b => Suspect::Between(b.clone(), a.clone()),
        other => other.clone(),
    }
}

/// Makes one lead of a suspect's two directions, and of the rails on which a switch fails the same way.
fn join(mut leads: Vec<Lead>) -> Vec<Lead> {
    let key = |lead: &Lead| {
        (identity(&lead.suspect), matches!(lead.suspect, Suspect::Switch(..)).then_some(lead.direction))
    };
    leads.sort_by_cached_key(key);
    leads.dedup_by(|next, kept| {
        let is_same = key(next) == key(kept);
        if is_same {
            if (&next.suspect, next.direction) != (&kept.suspect, kept.direction) {
                kept.direction = Direction::Both;
            }
            kept.cells.append(&mut next.cells);
            kept.ties.retain(|tie| next.ties.contains(tie));
        }
        is_same
    });
    leads
}

/// `lossy` are ports whose counters show loss. Each takes the stray cells that touch it, unless all its cells
/// pass in the direction of the loss.
pub(crate) fn localise(evidence: &Evidence<'_>, lossy: &[(PortId, Direction)]) -> Vec<Lead> {
    let (mut leads, mut left) = cover::cover(evidence, candidates::all(evidence));
    // A bad port's cells to other rails are bad for the same reason.
    let of_port = |(at, lead): (usize, &Lead)| {
        if let Suspect::Port(port) = lead.suspect { Some(((port, lead.direction), at)) } else { None }
    };
    let bad_ports: FxHashMap<_, _> = leads.iter().enumerate().filter_map(of_port).collect();
    left.retain(|cell| {
        let (source, destination) = evidence.run.cells.ports(*cell);
        let owner = bad_ports.get(&(source, Direction::Out)).or(bad_ports.get(&(destination, Direction::In)));
        owner.map(|at| leads[*at].cells.push(*cell)).is_none()
    });
    // Other faults may hide all but one cell of a bad port's other direction.
    left.retain(|cell| {
        let (source, destination) = evidence.run.cells.ports(*cell);
        let ends = [(source, Direction::In, Direction::Out), (destination, Direction::Out, Direction::In)];
        let owner = ends.into_iter().find(|(port, known, other)| {
            bad_ports.contains_key(&(*port, *known)) && !evidence.clears(*port, *other)
        });
        leads.extend(owner.map(|(port, _, direction)| Lead {
            suspect: Suspect::Port(port),
            direction,
            cells: vec![*cell],
            ties: Vec::new(),
        }));
        owner.is_none()
    });
    let does_harm = |&&(port, way): &&(PortId, Direction)| {
        leads.iter().any(|lead| lead.suspect == Suspect::Port(port))
            || left.iter().any(|cell| way.carries(port, evidence.run.cells.ports(*cell)))
    };
    let harmful: Vec<_> = lossy.iter().filter(does_harm).collect();
    left.retain(|cell| {
        let (source, destination) = evidence.run.cells.ports(*cell);
        let mut ends: Vec<_> =
            lossy.iter().filter(|(port, _)| *port == source || *port == destination).collect();
        // A lossy port's peers count errors too.
        if ends.len() > 1 {
            ends.retain(|(port, _)| leads.iter().any(|lead| lead.suspect == Suspect::Port(*port)));
        }
        ends.retain(|end| harmful.contains(end));
        let [&(port, direction)] = ends[..] else { return true };
        let direction = leads
            .iter()
            .find(|lead| lead.suspect == Suspect::Port(port))
            .map_or(direction, |lead| lead.direction);
        leads.push(Lead { suspect: Suspect::Port(port), direction, cells: vec![*cell], ties: Vec::new() });
        false
    });
    leads.extend(leftovers::group(evidence, left));
    let mut leads = join(leads);
    leads.iter_mut().for_each(|lead| evidence.add_ties(lead));
    leads
}
