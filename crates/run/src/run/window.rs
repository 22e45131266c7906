//! A run as the window of a watch. It has no cells, its old evidence is forgotten, and its clock is set back.

use super::Run;
use crate::cells::Cells;
use crate::matrix::Column;
use crate::time::Moment;
use std::time::Duration;

impl Run {
    pub fn is_watch(&self) -> bool {
        self.slid.is_some()
    }

    /// Words for the time that its evidence is from.
    pub fn period(&self) -> &'static str {
        if self.is_watch() {
            "the last minute"
        } else {
            "the run"
        }
    }

    /// For a watch: milliseconds since 1970. They are counted on from its start, so a clock that is set does not move them.
    pub fn date_ms(&self, moment: Moment) -> u64 {
        self.sittings[0] + self.slid.unwrap_or_default().as_millis() as u64 + u64::from(moment.0)
    }

    /// Keeps only the ports of its plan.
    pub fn become_watch(&mut self) {
        self.slid = Some(Duration::ZERO);
        if let Some(plan) = &mut self.plan {
            plan.listed = true;
            self.cells = Cells::new(plan, self.hosts.len());
        }
        for column in self.columns.values_mut() {
            *column = Column::new(0, false);
        }
    }

    /// Forgets what has been diagnosed once and is no part of a count: the rises of counters, and agents that were lost.
    pub fn forget_rises(&mut self) {
        for host in &mut self.hosts {
            if std::mem::take(&mut host.closed) {
                host.opening.clone_from(&host.facts);
            }
            host.losses.clear();
        }
        self.switch_counters.clear();
    }

    /// Forgets the counts and the trials that were over before this moment.
    pub fn forget_before(&mut self, moment: Moment) {
        self.counts.retain(|count| count.ended_ms >= moment.0);
        self.trials.retain(|trial| trial.began_ms >= Some(moment.0));
    }

    /// Makes this moment the clock's zero. Earlier ones become zero too.
    pub fn set_clock_back(&mut self, zero: Moment) {
        let shift = |ms: &mut u32| *ms = ms.saturating_sub(zero.0);
        for count in &mut self.counts {
            shift(&mut count.began_ms);
            shift(&mut count.ended_ms);
            for silence in count.silences.iter_mut().flat_map(|own| &mut own.silence) {
                silence
                    .began_ms
                    .iter_mut()
                    .chain(&mut silence.ended_ms)
                    .for_each(shift);
            }
        }
        self.trials
            .iter_mut()
            .flat_map(|trial| &mut trial.began_ms)
            .for_each(shift);
        shift(&mut self.clock.latest.0);
        self.slid = Some(self.slid.unwrap_or_default() + zero.since(Moment(0)));
    }
}
