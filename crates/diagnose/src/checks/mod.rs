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

/// Which of its suspects' cells a finding explains.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    Nothing,
    /// All that did not pass.
    All,
    /// Those that have no result.
    Unmeasured,
    Only(&'static [Symptom]),
}

impl Claim {
    pub fn covers(self, symptom: Option<Symptom>) -> bool {
        match self {
            Self::Nothing => false,
            Self::All => true,
            Self::Unmeasured => matches!(symptom, None | Some(Symptom::Unprepared)),
            Self::Only(symptoms) => symptom.is_some_and(|symptom| symptoms.contains(&symptom)),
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
