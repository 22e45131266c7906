//! Findings that the hosts' facts show by themselves.

mod addresses;
pub mod counters;
mod devices;
mod fleet;
mod hosts;
pub mod left_out;
mod links;
pub mod load;
pub mod nccl;
pub mod policy;
mod ports;
mod qos;
mod rails;
mod unfinished;
mod untested;

use crate::{Finding, symptom::Symptom};
use rdmatrix_core::{RailId, Run};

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

/// Whether probes were sent on the rail, and none got through.
pub fn carries_nothing(run: &Run, rail: RailId) -> bool {
    let mut has_failed = false;
    for cell in run.cells.ids().filter(|cell| run.rail_of(*cell) == Some(rail)) {
        for result in run.probes().filter_map(|probe| run.result(probe, cell)) {
            match result {
                Ok(_) => return false,
                Err(fault) => has_failed |= !fault.failure.is_untested(),
            }
        }
    }
    has_failed
}

/// Where two findings claim a cell, the earlier gets it.
pub fn all(run: &Run) -> Vec<(Finding, Claim)> {
    let mut found = ports::check(run);
    found.extend(hosts::check(run));
    found.extend(devices::unusable(run));
    found.extend(addresses::check(run));
    let other_slots = rails::other_slots(run);
    let moved: Vec<_> = other_slots.iter().flat_map(|finding| &finding.host_ids).copied().collect();
    let unclaiming = [
        fleet::check(run),
        left_out::check(run),
        rails::slow_rails(run),
        nccl::check(run, &moved),
        other_slots,
        qos::check(run),
        counters::damage(run),
        counters::full(run),
        load::incast(run),
        unfinished::check(run),
    ];
    found.extend(unclaiming.into_iter().flatten().map(|finding| (finding, Claim::Nothing)));
    found
}
