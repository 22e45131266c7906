//! A hypothesis that was taken, and what it explains.

use super::ledger::Ledger;
use crate::grade::Status;
use crate::hypothesis::{Fit, Hypothesis, Place};
use crate::observe::Setting;
use crate::trials::Pair;
use rdmatrix_run::time::Moment;
use rdmatrix_run::{CellId, PortId};

#[derive(Clone)]
pub(crate) struct Fault {
    pub hypothesis: Hypothesis,
    /// Other places that would explain the same as well.
    pub ties: Vec<Place>,
    /// The pairs that show it best: those whose payload meets it, if any does.
    pub pairs: Vec<Pair>,
    /// The cells that did not pass for it, in order.
    pub cells: Vec<CellId>,
    /// When the first and the last check that it spoilt began.
    pub first: Moment,
    pub last: Moment,
    /// It is at a port, and nothing speaks against that.
    pub is_exact: bool,
}

impl Fault {
    /// Takes the hypothesis, and gives it what nothing has explained yet.
    pub(super) fn take(ledger: &mut Ledger<'_>, hypothesis: Hypothesis) -> Option<Self> {
        let all = ledger.all;
        let (mut cells, mut times) = (Vec::new(), None::<(Moment, Moment)>);
        let (mut forward, mut backward, mut allowed) = (Vec::new(), Vec::new(), Vec::new());
        let (is_link, mut other_flows) = (matches!(hypothesis.place, Place::Link(..)), Vec::new());
        let mut explained = Vec::new();
        ledger.each_explained(&hypothesis, |history, crossing, seen| {
            explained.push((history.pair, seen.number));
            if !ledger.is_open(seen) {
                return;
            }
            cells.extend(
                history
                    .cell
                    .filter(|cell| all.grades.of(*cell) != Status::Pass),
            );
            let (first, last) = times.unwrap_or((seen.began, seen.began));
            times = Some((first.min(seen.began), last.max(seen.began)));
            let pairs = match hypothesis.fit(all, crossing, history, seen) {
                // What is asked next of a pair takes its own flow, which may not meet the link.
                Fit::Supports if is_link && seen.setting == Setting::SomeFlow => &mut other_flows,
                Fit::Supports if crossing.forward => &mut forward,
                Fit::Supports => &mut backward,
                _ => &mut allowed,
            };
            if pairs.last() != Some(&history.pair) {
                pairs.push(history.pair);
            }
        });
        for (pair, number) in explained {
            ledger.add_explanation(pair, number);
        }
        let mut pairs = [forward, backward, other_flows, allowed]
            .into_iter()
            .find(|pairs| !pairs.is_empty())?;
        pairs.sort_unstable();
        pairs.dedup();
        cells.sort_unstable();
        cells.dedup();
        let (first, last) = times.unwrap_or_default();
        Some(Self {
            hypothesis,
            ties: Vec::new(),
            pairs,
            cells,
            first,
            last,
            is_exact: false,
        })
    }

    /// Makes one fault of this and the others.
    pub fn absorb(&mut self, others: impl IntoIterator<Item = Self>) {
        for other in others {
            self.pairs.extend(other.pairs);
            self.cells.extend(other.cells);
            (self.first, self.last) = (self.first.min(other.first), self.last.max(other.last));
            let (own, others) = (&mut self.hypothesis.span, other.hypothesis.span);
            own.after = own.after.min(others.after);
            own.before = own.before.zip(others.before).map(|(a, b)| a.max(b));
            self.ties.retain(|tie| other.ties.contains(tie));
        }
        self.pairs.sort_unstable();
        self.pairs.dedup();
        self.cells.sort_unstable();
        self.cells.dedup();
    }

    /// The ends of its pairs, in order.
    pub fn touched_ports(&self) -> Vec<PortId> {
        let mut ports: Vec<_> = self.pairs.iter().flat_map(|(a, b)| [*a, *b]).collect();
        ports.sort_unstable();
        ports.dedup();
        ports
    }

    pub fn has_ended(&self) -> bool {
        self.hypothesis.span.before.is_some()
    }
}
