//! Finds what was out, and when. At any moment, the silent flows are located as if they had lost everything.

use super::figures::Figures;
use super::history::{Break, History};
use super::locate::{Sample, Spotted, locate};
use super::places::Places;
use crate::hypothesis::Place;
use crate::issue::{Direction, Outage};
use rdmatrix_run::RailId;
use rdmatrix_run::time::Moment;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

/// What a flow's silence, or its life, counts for. One such flow is then enough to clear a place.
const WEIGHT: u64 = 100;
/// A rail with more has failed anyway.
const MOST_OUTAGES: usize = 256;
/// Congestion may silence a few flows for a moment. Those that share no place have to miss this many in all, and each
/// half as many.
const FEWEST_MISSING_UNPLACED: u32 = 16;
/// With this share of its flows silent, the rail is out as a whole.
const SHARE_OF_RAIL: f64 = 0.9;

#[derive(Clone)]
pub(crate) struct Interruption {
    pub spotted: Spotted,
    pub outage: Outage,
}

/// Where the silent ones of the samples meet.
pub(super) fn locate_silent(
    places: &Places<'_>,
    rail: RailId,
    flows: &[History],
    is_silent: impl Fn(usize) -> Option<bool>,
) -> Vec<Spotted> {
    let sample = |(flow, history): (usize, &History)| {
        let figures = Figures {
            sent: WEIGHT,
            lost: WEIGHT * u64::from(is_silent(flow)?),
        };
        Some(Sample {
            flow,
            pair: history.pair(),
            label: history.label,
            figures,
            first: figures,
            lost_in: None,
        })
    };
    let samples: Vec<_> = flows.iter().enumerate().filter_map(sample).collect();
    let located = locate(places, &samples);
    let (mut found, mut left) = (located.faults, located.rest);
    left.retain(|flow| is_silent(*flow) == Some(true));
    if left.is_empty() {
        return found;
    }
    let is_whole = left.len() as f64 >= SHARE_OF_RAIL * samples.len() as f64;
    let pairs: BTreeSet<_> = left.iter().map(|flow| flows[*flow].pair()).collect();
    let (place, direction) = match Vec::from_iter(pairs)[..] {
        [(from, to)] => (Place::Path(from, to), Direction::Out),
        [(from, to), back] if back == (to, from) => (Place::Path(from, to), Direction::Both),
        _ if is_whole => (Place::Rail(rail), Direction::Both),
        ref pairs => (Place::Scattered(pairs.to_vec()), Direction::Both),
    };
    found.push(Spotted {
        is_whole: matches!(place, Place::Rail(_)),
        place,
        direction,
        ties: Vec::new(),
        flows: left,
        figures: located.background,
        possible: Vec::new(),
    });
    found
}

fn break_at(history: &History, time: Moment) -> Option<usize> {
    let holds = |own: &Break| {
        own.began.is_none_or(|began| began <= time) && own.ended.is_none_or(|ended| time <= ended)
    };
    history.breaks.iter().position(holds)
}

/// Each break reaches from an arrival before the outage to one after it, so the outage is what they all share.
fn common_time(breaks: &[Break]) -> Outage {
    Outage {
        began: breaks.iter().map(|own| own.began).max().flatten(),
        ended: breaks.iter().filter_map(|own| own.ended).min(),
    }
}

/// The outages that have ended. A flow that `is_lossy` falls silent by chance, and is no evidence.
pub(super) fn find(
    places: &Places<'_>,
    rail: RailId,
    flows: &[History],
    is_lossy: &[bool],
) -> Vec<Interruption> {
    let mut seeds = Vec::new();
    for (flow, history) in flows
        .iter()
        .enumerate()
        .filter(|(flow, _)| !is_lossy[*flow])
    {
        for (index, own) in history
            .breaks
            .iter()
            .enumerate()
            .filter(|(_, own)| own.is_outage)
        {
            // A watch has forgotten the other flows of a time before its window.
            let began = own.began.unwrap_or_default().max(history.watched[0].0);
            seeds.extend(
                own.ended
                    .map(|ended| (ended.since(began), began, flow, index)),
            );
        }
    }
    // A long break may be two outages that overlap, so the short ones go first.
    seeds.sort_unstable();
    let (mut explained, mut found, mut tries) = (FxHashSet::default(), Vec::new(), 0);
    for (length, began, flow, index) in seeds {
        if explained.contains(&(flow, index))
            || found.len() >= MOST_OUTAGES
            || tries >= 4 * MOST_OUTAGES
        {
            continue;
        }
        tries += 1;
        let time = began.plus(length / 2);
        let is_silent = |flow: usize| match break_at(&flows[flow], time) {
            _ if is_lossy[flow] => None,
            Some(index) => (!explained.contains(&(flow, index))
                && flows[flow].breaks[index].ended.is_some())
            .then_some(true),
            None => flows[flow]
                .watched
                .iter()
                .any(|(began, ended)| (*began..=*ended).contains(&time))
                .then_some(false),
        };
        for spotted in locate_silent(places, rail, flows, is_silent) {
            let at_time = |flow: &usize| Some((*flow, break_at(&flows[*flow], time)?));
            let own: Vec<_> = spotted
                .flows
                .iter()
                .filter_map(at_time)
                .map(|(flow, index)| flows[flow].breaks[index])
                .collect();
            let long = own
                .iter()
                .map(|own| own.missing)
                .filter(|missing| 2 * missing >= FEWEST_MISSING_UNPLACED);
            let is_sure =
                spotted.is_whole || long.fold(0, u32::saturating_add) >= FEWEST_MISSING_UNPLACED;
            let outage = common_time(&own);

            explained.extend(
                spotted
                    .flows
                    .iter()
                    .chain(&spotted.possible)
                    .filter_map(at_time),
            );
            if is_sure {
                found.push(Interruption { spotted, outage });
            }
        }
    }
    found.sort_by_key(|own| own.outage.began);
    found
}
