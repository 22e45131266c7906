//! Flows share the links between switches by design, so there a low reading under load need be no fault.

use super::fault::Fault;
use super::ledger::Ledger;
use crate::hypothesis::{Effect, Fit, Place};
use rdmatrix_core::time::Moment;
use rdmatrix_proto::Probe;
use std::time::Duration;

/// The most of these moments that lie within `time` of each other.
fn most_at_once(mut moments: Vec<Moment>, time: Duration) -> usize {
    moments.sort_unstable();
    let with = |(index, moment): (usize, &Moment)| {
        moments[index..].partition_point(|other| *other <= moment.plus(time))
    };
    moments
        .iter()
        .enumerate()
        .map(with)
        .max()
        .unwrap_or_default()
}

/// It does not if the place was low in one stretch of time only, and at another carried as many flows well.
pub(super) fn may_explain(ledger: &Ledger<'_>, fault: &Fault) -> bool {
    let hypothesis = &fault.hypothesis;
    if hypothesis.effect != Effect::HoldsBelowLike
        || hypothesis.place.is_port()
        || !ledger.all.were_loaded()
    {
        return false;
    }
    if hypothesis.span.is_whole_run() || matches!(hypothesis.place, Place::Scattered(_)) {
        return true;
    }
    let (mut low, mut good, mut is_low_elsewhere) = (Vec::new(), Vec::new(), false);
    ledger.each_history(hypothesis, |history, crossing| {
        for seen in &history.observations {
            match hypothesis.fit(ledger.all, crossing, history, seen) {
                Fit::Supports if hypothesis.explains(ledger.all, crossing, history, seen) => {
                    low.push(seen.began)
                }
                Fit::Supports => is_low_elsewhere = true,
                Fit::Contradicts => good.push(seen.began),
                _ => {}
            }
        }
    });
    let together = ledger.all.run.largest_spec(Probe::WriteBw).posting_time() / 2;
    is_low_elsewhere || most_at_once(good, together) < most_at_once(low, together)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flows_of_one_round_count_together() {
        let moments = [205, 0, 3, 101, 200, 202].map(Moment).to_vec();
        assert_eq!(most_at_once(moments, Duration::from_millis(50)), 3);
    }
}
