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
    SlowByShare(f64),
    /// Those that are only slow, and reach this many Gb/s.
    SlowToRate(f64),
    /// Those that lose packets of more than this MTU.
    LargerThan(u32),
    /// Those that have no result.
    Unmeasured,
    /// Those that could not be set up.
    Unprepared,
}

/// How a cell fell short.
pub struct Sign {
    pub symptom: Option<Symptom>,
    /// If it is slow and no worse, its lowest reading and that reading's floor. High latency reads as 0.
    pub slowness: Option<(f64, f64)>,
    /// The smaller of its ends'.
    pub mtu: Option<u32>,
}

impl Claim {
    pub fn covers(self, Sign { symptom, slowness, mtu }: &Sign) -> bool {
        match self {
            Self::Nothing => false,
            Self::Broken => slowness.is_none(),
            Self::SlowByShare(least) => slowness.is_some_and(|(gbps, floor)| gbps >= least * floor),
            Self::SlowToRate(least) => slowness.is_some_and(|(gbps, _)| gbps >= least),
            Self::LargerThan(usual) => *symptom == Some(Symptom::Large) && *mtu > Some(usual),
            Self::Unmeasured => matches!(symptom, None | Some(Symptom::Unprepared)),
            Self::Unprepared => *symptom == Some(Symptom::Unprepared),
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
