//! Findings that the hosts' facts show by themselves.

pub mod counters;
mod fleet;
mod hosts;
mod links;
pub mod load;
pub mod policy;
mod ports;
mod unfinished;
mod untested;

use crate::{Finding, symptom::Symptom};
use rdmatrix_core::Run;

/// Which of its suspects' cells a finding explains. One that took more would hide a second fault, and its
/// waiver would excuse that too.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    Nothing,
    /// Those that failed or have no result.
    Broken,
    /// Those that are only slow, and reach this share of their floor.
    Slow(f64),
    /// Those that have no result.
    Unmeasured,
    Only(Symptom),
}

impl Claim {
    pub fn covers(self, symptom: Option<Symptom>, share_of_floor: Option<f64>) -> bool {
        match self {
            Self::Nothing => false,
            Self::Broken => share_of_floor.is_none(),
            Self::Slow(least) => share_of_floor.is_some_and(|share| share >= least),
            Self::Unmeasured => matches!(symptom, None | Some(Symptom::Unprepared)),
            Self::Only(own) => symptom == Some(own),
        }
    }
}

/// Where two findings claim a cell, the earlier gets it.
pub fn all(run: &Run) -> Vec<(Finding, Claim)> {
    let mut found = ports::check(run);
    found.extend(hosts::check(run));
    let unclaiming = [fleet::check(run), counters::damage(run), load::incast(run), unfinished::check(run)];
    found.extend(unclaiming.into_iter().flatten().map(|finding| (finding, Claim::Nothing)));
    found
}
