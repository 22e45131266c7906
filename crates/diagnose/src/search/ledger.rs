//! Which observations have been explained, and by how many hypotheses.

use super::bad_pairs::{BadPairs, Peers};
use crate::hypothesis::{Crossing, Fit, Hops, Hypothesis, Place};
use crate::issue::Direction;
use crate::observe::{History, Observation, Observations};
use crate::routes::SwitchLink;
use crate::trials::Pair;
use rayon::prelude::*;
use rdmatrix_run::{PortId, RailId, Run};
use std::sync::OnceLock;

/// How many of the pairs with nothing to explain are read. A switch has very many.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum GoodPairs {
    All,
    Sample,
    None,
    /// Nor are those whose troubles have all been explained.
    NorExplained,
}

/// A prime, so that the sample does not follow the size of a switch.
const ONE_GOOD_PAIR_IN: usize = 37;

/// The pairs that one thread reads at a time.
const STRETCH: usize = 256;

fn cells_on_rails(run: &Run) -> Vec<usize> {
    let mut counts = vec![0; run.rail_count()];
    if run.has_all_pairs() {
        for (port, cells) in run.ports.iter().zip(run.cells.count_at_ports()) {
            counts[port.rail.index()] += cells / 2;
        }
        return counts;
    }
    for rail in run.cells.ids().filter_map(|cell| run.rail_of(cell)) {
        counts[rail.index()] += 1;
    }
    counts
}

pub(crate) struct Ledger<'a> {
    pub all: &'a Observations<'a>,
    pub hops: &'a Hops<'a>,
    /// The pairs that have, or had, something to explain.
    pub bad_pairs: Vec<Pair>,
    /// The ports whose counters show loss.
    pub lossy: &'a [(PortId, Direction)],
    /// Those that have sent packets again, in order, whether or not they stand out.
    pub resending: &'a [PortId],
    index: BadPairs<'a>,
    troubled_peers: Peers,
    /// `None` where most pairs were checked.
    checked_peers: OnceLock<Option<Peers>>,
    cells_on_rail: Vec<usize>,
    /// How many troubled pairs each traced one stands for.
    sample_weight: f64,
    /// By the observations' numbers. Far fewer than 255 hypotheses ever explain one.
    explanations: Vec<u8>,
}

impl<'a> Ledger<'a> {
    pub fn new(
        all: &'a Observations<'a>,
        hops: &'a Hops<'a>,
        lossy: &'a [(PortId, Direction)],
        resending: &'a [PortId],
    ) -> Self {
        let (run, bad_pairs) = (all.run, all.troubled_pairs());
        let is_traced = |pair: &&Pair| {
            all.routes
                .traced
                .was_asked(**pair, all.routes.own_label(**pair))
        };
        let sample_weight =
            bad_pairs.len() as f64 / bad_pairs.iter().filter(is_traced).count().max(1) as f64;
        Self {
            all,
            hops,
            index: BadPairs::new(all, &bad_pairs),
            troubled_peers: Peers::in_pairs(run, bad_pairs.iter().copied()),
            checked_peers: OnceLock::new(),
            bad_pairs,
            sample_weight,
            lossy,
            resending,
            cells_on_rail: cells_on_rails(run),
            explanations: vec![0; all.count()],
        }
    }

    /// How much each of a place's witnesses counts. Those of a traced link are a sample.
    pub(super) fn weight(&self, place: &Place) -> f64 {
        if matches!(place, Place::Link(SwitchLink::Traced(_), _)) {
            self.sample_weight
        } else {
            1.0
        }
    }

    pub fn is_lossy(&self, port: PortId) -> bool {
        self.lossy.iter().any(|(own, _)| *own == port)
    }

    pub(super) fn has_resent(&self, port: PortId) -> bool {
        self.resending.binary_search(&port).is_ok()
    }

    pub(super) fn pairs_on(&self, rail: RailId) -> usize {
        self.cells_on_rail[rail.index()].max(1)
    }

    pub fn is_open(&self, seen: &Observation) -> bool {
        seen.outcome.needs_explaining() && self.explanations[seen.number] == 0
    }

    /// Whether anything of the pair may still be unexplained.
    pub(super) fn may_be_open(&self, pair: Pair) -> bool {
        self.index.may_be_open(pair)
    }

    /// For what is known without a search, such as that a link is down.
    pub fn explain(&mut self, pair: Pair, seen: &Observation) {
        self.add_explanation(pair, seen.number);
    }

    pub(super) fn add_explanation(&mut self, pair: Pair, number: usize) {
        if self.explanations[number] == 0 {
            self.index.note(pair, false);
        }
        self.explanations[number] = self.explanations[number].saturating_add(1);
    }

    /// The ports of its rail that a port may have been checked with, in order.
    pub(super) fn checked_peers(&self, port: PortId) -> &[PortId] {
        let run = self.all.run;
        let list = || Some(Peers::in_pairs(run, self.all.sparse_pairs()?));
        match self.checked_peers.get_or_init(list) {
            Some(peers) => peers.of(port),
            None => self.hops.ports_on(run.port(port).rail),
        }
    }

    /// Whether any due pair is as wanted. It asks of none after the first.
    fn has_due_pair(
        &self,
        hypothesis: &Hypothesis,
        good: GoodPairs,
        mut is_wanted: impl FnMut(Pair, Crossing) -> bool,
    ) -> bool {
        let (mut count, mut is_found) = (0, false);
        let peers = |port: PortId| match good {
            GoodPairs::None | GoodPairs::NorExplained => self.troubled_peers.of(port),
            GoodPairs::All | GoodPairs::Sample => self.checked_peers(port),
        };
        let look = |pair, crossing| {
            if is_found {
                return;
            }
            count += 1;
            let is_due = match good {
                GoodPairs::All => true,
                GoodPairs::Sample => count % ONE_GOOD_PAIR_IN == 0 || self.index.has(pair),
                GoodPairs::None => self.index.has(pair),
                GoodPairs::NorExplained => self.index.may_be_open(pair),
            };
            is_found = is_due && is_wanted(pair, crossing);
        };
        (hypothesis.place).each_pair_among(self.hops, hypothesis.direction, peers, look);
        is_found
    }

    fn each_due_pair(
        &self,
        hypothesis: &Hypothesis,
        good: GoodPairs,
        mut visit: impl FnMut(Pair, Crossing),
    ) {
        self.has_due_pair(hypothesis, good, |pair, crossing| {
            visit(pair, crossing);
            false
        });
    }

    /// How many pairs that meet the hypothesis's place may still be unexplained.
    pub(super) fn count_open(&self, hypothesis: &Hypothesis) -> usize {
        let mut count = 0;
        self.each_due_pair(hypothesis, GoodPairs::NorExplained, |_, _| count += 1);
        count
    }

    /// Calls `visit` with each pair that meets the hypothesis's place, and has been checked.
    pub(super) fn each_history(
        &self,
        hypothesis: &Hypothesis,
        good: GoodPairs,
        mut visit: impl FnMut(&History, Crossing),
    ) {
        let mut history = History::new();
        self.each_due_pair(hypothesis, good, |pair, crossing| {
            self.all.read(pair, &mut history);
            if !history.observations.is_empty() {
                visit(&history, crossing);
            }
        });
    }

    /// The same on all processors. Each stretch of pairs adds to a value of its own, and those come in order.
    pub(super) fn gather<T: Default + Send>(
        &self,
        hypothesis: &Hypothesis,
        good: GoodPairs,
        add: impl Fn(&mut T, &History, Crossing) + Sync,
    ) -> Vec<T> {
        let mut pairs = Vec::new();
        self.each_due_pair(hypothesis, good, |pair, crossing| {
            pairs.push((pair, crossing))
        });
        let of_stretch = |stretch: &[(Pair, Crossing)]| {
            let (mut value, mut history) = (T::default(), History::new());
            for (pair, crossing) in stretch {
                self.all.read(*pair, &mut history);
                if !history.observations.is_empty() {
                    add(&mut value, &history, *crossing);
                }
            }
            value
        };
        if pairs.len() < 4 * STRETCH {
            return vec![of_stretch(&pairs)];
        }
        pairs.par_chunks(STRETCH).map(of_stretch).collect()
    }

    /// Whether any check of a due pair is as wanted.
    fn has_check(
        &self,
        hypothesis: &Hypothesis,
        good: GoodPairs,
        is_wanted: impl Fn(&History, Crossing, &Observation) -> bool,
    ) -> bool {
        let mut history = History::new();
        self.has_due_pair(hypothesis, good, |pair, crossing| {
            self.all.read(pair, &mut history);
            let mut checks = history.observations.iter();
            checks.any(|seen| is_wanted(&history, crossing, seen))
        })
    }

    /// Whether anything that is unexplained speaks for the hypothesis.
    pub(super) fn has_unexplained(&self, hypothesis: &Hypothesis) -> bool {
        let supports = |history: &History, crossing, seen: &Observation| {
            self.is_open(seen) && hypothesis.fit(self.all, crossing, history, seen) == Fit::Supports
        };
        self.has_check(hypothesis, GoodPairs::NorExplained, supports)
    }

    pub(super) fn is_contradicted(&self, hypothesis: &Hypothesis) -> bool {
        self.has_check(hypothesis, GoodPairs::All, |history, crossing, seen| {
            hypothesis.fit(self.all, crossing, history, seen) == Fit::Contradicts
        })
    }

    pub(super) fn each_explained(
        &self,
        hypothesis: &Hypothesis,
        mut visit: impl FnMut(&History, Crossing, &Observation),
    ) {
        let mut of_history = |history: &History, crossing| {
            for seen in &history.observations {
                if hypothesis.explains(self.all, crossing, history, seen) {
                    visit(history, crossing, seen);
                }
            }
        };
        self.each_history(hypothesis, GoodPairs::None, &mut of_history);
        if let Some(beyond) = self.to_other_rails(hypothesis) {
            self.each_history(&beyond, GoodPairs::None, &mut of_history);
        }
    }

    /// Whether rails reach each other says nothing of a port. But a bad port spoils its cells to other rails too.
    fn to_other_rails(&self, hypothesis: &Hypothesis) -> Option<Hypothesis> {
        let run = self.all.run;
        let (Place::Port(port), true) = (&hypothesis.place, run.has_cells_between_rails()) else {
            return None;
        };
        let others = run
            .port_ids()
            .filter(|other| run.port(*other).rail != run.port(*port).rail);
        Some(Hypothesis {
            place: Place::Between(vec![*port], others.collect()),
            ..hypothesis.clone()
        })
    }

    /// The numbers of the observations that it explains, each with its pair.
    fn numbers(&self, hypothesis: &Hypothesis) -> Vec<(usize, Pair)> {
        let add = |numbers: &mut Vec<_>, history: &History, crossing| {
            for seen in &history.observations {
                if hypothesis.explains(self.all, crossing, history, seen) {
                    numbers.push((seen.number, history.pair));
                }
            }
        };
        let mut stretches = self.gather(hypothesis, GoodPairs::None, add);
        if let Some(beyond) = self.to_other_rails(hypothesis) {
            stretches.extend(self.gather(&beyond, GoodPairs::None, add));
        }
        stretches.concat()
    }

    pub(super) fn take(&mut self, hypothesis: &Hypothesis) {
        for (number, pair) in self.numbers(hypothesis) {
            self.add_explanation(pair, number);
        }
    }

    pub(super) fn give_back(&mut self, hypothesis: &Hypothesis) {
        for (number, pair) in self.numbers(hypothesis) {
            if self.explanations[number] == 1 {
                self.index.note(pair, true);
            }
            self.explanations[number] = self.explanations[number].saturating_sub(1);
        }
    }

    /// Whether any check at the hypothesis's place that has just one explanation is as wanted.
    fn has_check_explained_once(
        &self,
        hypothesis: &Hypothesis,
        is_wanted: impl Fn(&History, Crossing, &Observation) -> bool,
    ) -> bool {
        let is_such = |history: &History, crossing, seen: &Observation| {
            self.explanations[seen.number] == 1 && is_wanted(history, crossing, seen)
        };
        let beyond = self.to_other_rails(hypothesis);
        let mut parts = [hypothesis].into_iter().chain(&beyond);
        parts.any(|part| self.has_check(part, GoodPairs::None, is_such))
    }

    /// Whether a hypothesis that has been taken is all that explains something.
    pub(super) fn is_relied_on(&self, hypothesis: &Hypothesis) -> bool {
        self.has_check_explained_once(hypothesis, |history, crossing, seen| {
            hypothesis.explains(self.all, crossing, history, seen)
        })
    }

    /// In how many pairs it is.
    pub(super) fn relying_on(&self, hypothesis: &Hypothesis) -> usize {
        let mut numbers = self.numbers(hypothesis);
        numbers.retain(|(number, _)| self.explanations[*number] == 1);
        numbers.chunk_by(|a, b| a.1 == b.1).count()
    }

    /// Whether one direction would explain all that relies on a hypothesis of both.
    pub(super) fn would_do(&self, both_ways: &Hypothesis, direction: Direction) -> bool {
        let one_way = Hypothesis {
            direction,
            ..both_ways.clone()
        };
        !self.has_check_explained_once(&one_way, |history, crossing, seen| {
            both_ways.explains(self.all, Crossing::BOTH, history, seen)
                && !one_way.explains(self.all, crossing, history, seen)
        })
    }
}
