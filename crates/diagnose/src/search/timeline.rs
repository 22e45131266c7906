//! What speaks for and against a hypothesis, pair by pair and in time.

use super::ledger::{GoodPairs, Ledger};
use crate::hypothesis::{Effect, Fit, Hypothesis, Place, Span};
use crate::observe::{Flows, Outcome, Setting};
use crate::trials::Pair;
use rdmatrix_proto::Probe;
use rdmatrix_run::statistics::percentile;
use rdmatrix_run::time::Moment;
use std::collections::{BTreeMap, BTreeSet};

/// A pair that speaks for the hypothesis.
#[derive(Clone, Copy)]
pub(super) struct Witness {
    pub pair: Pair,
    pub first: Moment,
    pub last: Moment,
    /// It passed again after its last failure.
    pub has_recovered: bool,
    /// It had passed in the run that this one retests.
    pub is_new: bool,
    pub has_bad_flows: bool,
    /// Only probes that had to fail speak for it, since its `reach` always does. Their times say nothing.
    pub had_to_fail: bool,
}

#[derive(Default)]
pub(super) struct Timeline {
    pub witnesses: Vec<Witness>,
    /// How many pairs contradict it, and how many others only doubt it.
    pub contradicting: usize,
    pub doubting: usize,
    /// The pairs of both kinds.
    pub objectors: Vec<Pair>,
    /// When the contradicting checks began.
    pub passes: BTreeSet<Moment>,
    pub has_earlier_passes: bool,
}

/// The limit that fits what is open at the hypothesis's place.
pub(super) fn limit(ledger: &Ledger<'_>, hypothesis: &Hypothesis) -> f32 {
    let percent = match hypothesis.effect {
        // A fault that begins during a transfer gives one reading above its limit.
        Effect::LimitsRate => 75,
        Effect::HoldsBelowLike => 100,
        Effect::DropsLarge => 0,
        _ => return 0.0,
    };
    let unlimited = Hypothesis {
        limit: 0.0,
        ..hypothesis.clone()
    };
    let mut values = Vec::new();
    ledger.each_history(hypothesis, GoodPairs::NorExplained, |history, crossing| {
        for seen in history
            .observations
            .iter()
            .filter(|seen| ledger.is_open(seen))
        {
            if unlimited.fit(ledger.all, crossing, history, seen) == Fit::Supports {
                values.push(match seen.outcome {
                    Outcome::Read(gbps, _) => gbps,
                    _ => ledger.all.mtu(history.pair).unwrap_or_default() as f32,
                });
            }
        }
    });
    percentile(&mut values, percent)
        .unwrap_or_default()
        .max(f32::MIN_POSITIVE)
}

impl Timeline {
    pub fn of(ledger: &Ledger<'_>, hypothesis: &Hypothesis) -> Self {
        Self::among(ledger, hypothesis, GoodPairs::All)
    }

    pub fn among(ledger: &Ledger<'_>, hypothesis: &Hypothesis, good: GoodPairs) -> Self {
        let run = ledger.all.run;
        let stretches = ledger.gather(
            hypothesis,
            good,
            |timeline: &mut Self, history, crossing| {
                // A port that the topology leaves out may be on any switch, so its passes contradict none.
                let is_unplaced = |port| run.port(port).leaf.is_none();
                let is_mute = matches!(hypothesis.place, Place::Switch(..))
                    && (is_unplaced(history.pair.0) || is_unplaced(history.pair.1));
                let (mut failed, mut last_pass) = (None::<(Moment, Moment)>, None);
                let (mut doubts, mut passed_earlier, mut reach_supports) = (false, false, false);
                for seen in &history.observations {
                    match hypothesis.fit(ledger.all, crossing, history, seen) {
                        Fit::Supports if ledger.is_open(seen) => {
                            let (first, last) = failed.unwrap_or((seen.began, seen.began));
                            failed = Some((first.min(seen.began), last.max(seen.began)));
                            reach_supports |= seen.probe == Probe::Reach;
                        }
                        Fit::Contradicts if !is_mute => {
                            timeline.passes.insert(seen.began);
                            last_pass = last_pass.max(Some(seen.began));
                            passed_earlier |= seen.setting == Setting::EarlierRun;
                        }
                        Fit::Doubts => doubts = true,
                        _ => {}
                    }
                }
                if last_pass.is_some() {
                    timeline.contradicting += 1;
                    timeline.objectors.push(history.pair);
                } else if doubts && failed.is_none() {
                    timeline.doubting += 1;
                    timeline.objectors.push(history.pair);
                }
                timeline.has_earlier_passes |= passed_earlier;
                timeline
                    .witnesses
                    .extend(failed.map(|(first, last)| Witness {
                        pair: history.pair,
                        first,
                        last,
                        has_recovered: last_pass > Some(last),
                        is_new: passed_earlier,
                        has_bad_flows: history.flows == Flows::SomeAlwaysFail,
                        had_to_fail: !reach_supports && history.is_cut_off(),
                    }));
            },
        );
        stretches
            .into_iter()
            .reduce(Self::followed_by)
            .unwrap_or_default()
    }

    fn followed_by(mut self, later: Self) -> Self {
        self.witnesses.extend(later.witnesses);
        self.contradicting += later.contradicting;
        self.doubting += later.doubting;
        self.objectors.extend(later.objectors);
        self.passes.extend(later.passes);
        self.has_earlier_passes |= later.has_earlier_passes;
        self
    }

    /// From the last pass before a moment to the first one that is not before it.
    pub fn span_around(&self, moment: Moment) -> Span {
        Span {
            after: self.passes.range(..moment).next_back().copied(),
            before: self.passes.range(moment..).next().copied(),
        }
    }

    /// The most witnesses that failed only between the same two passes. More passes can only lower that.
    pub fn longest_streak(&self) -> usize {
        let mut counts: BTreeMap<Span, usize> = BTreeMap::new();
        for witness in &self.witnesses {
            let span = self.span_around(witness.first);
            *counts.entry(span).or_default() +=
                usize::from(span.before.is_none_or(|end| witness.last < end));
        }
        counts.into_values().max().unwrap_or_default()
    }

    /// Each time between two passes, with the witnesses that failed only then.
    pub fn spans(&self) -> Vec<(Span, Vec<Witness>)> {
        let mut by_start: Vec<_> = self
            .witnesses
            .iter()
            .filter(|witness| !witness.had_to_fail)
            .map(|witness| (self.span_around(witness.first), *witness))
            .collect();
        by_start.sort_by_key(|(span, _)| *span);
        let mut spans = Vec::new();
        for group in by_start.chunk_by(|a, b| a.0 == b.0) {
            let span = group[0].0;
            let (within, outlasting): (Vec<_>, Vec<_>) = group
                .iter()
                .map(|(_, witness)| *witness)
                .partition(|witness| span.before.is_none_or(|end| witness.last < end));
            // Pairs that fail on after the span are steady faults, and those within it just were not tried again.
            let has_ended = outlasting.is_empty()
                || within
                    .iter()
                    .filter(|witness| witness.has_recovered)
                    .count()
                    > outlasting.len();
            // Nothing says when a pair that a retest leaves out would fail, unless one such was tried.
            let has_begun = !self.has_earlier_passes || within.iter().any(|witness| witness.is_new);
            if has_ended && has_begun && !within.is_empty() {
                spans.push((span, within));
            }
        }
        spans
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rdmatrix_run::PortId;

    /// Each failure is its first and last moment, and whether the pair recovered.
    fn spans(
        passes: &[u32],
        failures: &[(u32, u32, bool)],
    ) -> Vec<(Option<u32>, Option<u32>, usize)> {
        let witness = |&(first, last, has_recovered)| Witness {
            pair: (PortId(0), PortId(1)),
            first: Moment(first),
            last: Moment(last),
            has_recovered,
            is_new: false,
            has_bad_flows: false,
            had_to_fail: false,
        };
        let timeline = Timeline {
            witnesses: failures.iter().map(witness).collect(),
            passes: passes.iter().copied().map(Moment).collect(),
            ..Timeline::default()
        };
        let plain = |(span, within): (Span, Vec<_>)| {
            (
                span.after.map(|at| at.0),
                span.before.map(|at| at.0),
                within.len(),
            )
        };
        timeline.spans().into_iter().map(plain).collect()
    }

    #[test]
    fn a_pass_clears_a_place_only_for_its_own_time() {
        assert_eq!(
            spans(&[10, 20], &[(30, 90, false), (40, 40, false)]),
            [(Some(20), None, 2)]
        );
        assert_eq!(
            spans(&[10, 50], &[(30, 30, true), (40, 40, true)]),
            [(Some(10), Some(50), 2)]
        );
    }

    #[test]
    fn failures_at_the_moment_of_a_pass_have_no_span() {
        assert_eq!(spans(&[30], &[(30, 30, false), (30, 30, false)]), []);
    }

    #[test]
    fn a_span_does_not_end_while_its_pairs_fail_on() {
        assert_eq!(
            spans(
                &[10, 50],
                &[(30, 30, false), (30, 30, false), (40, 90, false)]
            ),
            []
        );
    }
}
