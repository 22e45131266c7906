//! Wider suspects that explain a lead's cells as well, since nothing was measured that would clear them.

use super::{Evidence, Lead, Mark, Part, Suspect};
use crate::Direction;
use rdmatrix_core::{CellId, PortId};

impl Evidence<'_> {
    /// Other faults may hide all but one cell of a port. That path's fault may then as well be the port's.
    fn unproven_ends(&self, lead: &Lead) -> Vec<Suspect> {
        let Suspect::Path(from, to) = lead.suspect else { return Vec::new() };
        // On a rail of two ports that goes without saying.
        let has_others = self.run.ports_on(self.run.port(from).rail).nth(2).is_some();
        let ends = [(from, Direction::Out), (to, Direction::In)].into_iter().filter(|_| has_others);
        ends.filter(|(port, way)| !self.clears(*port, *way)).map(|(port, _)| Suspect::Port(port)).collect()
    }

    /// Other faults may hide all but one port of a switch. That port's fault may then as well be in any uplink
    /// that all its bad cells cross, and no good one.
    fn unproven_uplinks(&self, lead: &Lead) -> Vec<Suspect> {
        let (run, &Suspect::Port(port)) = (self.run, &lead.suspect) else { return Vec::new() };
        let ends = |cell: &CellId| <[PortId; 2]>::from(run.cells.ports(*cell));
        let passes = |from, to| matches!(self.mark_between(from, to), Mark::Good | Mark::Recovered);
        let is_unproven = |leaf: &usize| {
            let is_under = |id: &PortId| run.port(*id).leaf == Some(*leaf);
            let (under, outside): (Vec<_>, Vec<_>) = run.ports_on(run.port(port).rail).partition(is_under);
            let (near, far) = if is_under(&port) { (&under, &outside) } else { (&outside, &under) };
            let clears = |own: PortId, peer: PortId| {
                (lead.direction != Direction::In && passes(own, peer))
                    || (lead.direction != Direction::Out && passes(peer, own))
            };
            near.len() > 1
                && lead.cells.iter().map(ends).all(|[a, b]| is_under(&a) != is_under(&b))
                && !near.iter().any(|own| far.iter().any(|peer| clears(*own, *peer)))
        };
        let peer = lead.cells.iter().flat_map(ends).find(|end| *end != port);
        let leaves = [Some(port), peer].into_iter().filter_map(|end| run.port(end?).leaf);
        leaves.filter(is_unproven).map(|leaf| Suspect::Switch(Part::Uplink, leaf)).collect()
    }

    pub(super) fn add_ties(&self, lead: &mut Lead) {
        let mut ties = [self.unproven_ends(lead), self.unproven_uplinks(lead)].concat();
        ties.retain(|tie| !lead.ties.contains(tie));
        lead.ties.extend(ties);
    }
}
