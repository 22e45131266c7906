//! Writes the evidence that still holds into the merged run.

use super::choice::{Choice, Origin};
use super::{counts, fills, gpus, part::Part, switch_counters};
use crate::{Error, Recorder};
use rdmatrix_proto::record::Entry;
use rdmatrix_proto::{
    Change, Crowding, EarlierCounters, Inventory, Loss, Pass, Probe, Question, Reading, SoakEvent,
    Trace, Trial,
};
use rdmatrix_run::matrix::Measured;
use rdmatrix_run::time::{Moment, Timing};
use rdmatrix_run::{CellId, Host, HostId, PortId};
use std::collections::BTreeMap;

/// Each host as each part saw it, the earliest first.
fn sightings<'a>(choice: &Choice<'a>) -> Vec<Vec<(usize, &'a Host)>> {
    let mut all = vec![Vec::new(); choice.host_since.len()];
    for (index, part) in choice.parts.iter().enumerate() {
        for (own, merged) in part.run.hosts.iter().zip(&part.hosts) {
            if let Some(merged) = merged {
                all[merged.index()].push((index, own));
            }
        }
    }
    all
}

fn latest_with_facts<'a>(sightings: &[(usize, &'a Host)]) -> Option<(usize, &'a Host)> {
    sightings
        .iter()
        .copied()
        .rfind(|(_, host)| host.facts.is_some())
}

/// The latest facts show what a port counted in that part. This is what it counted before.
pub(super) fn earlier_counters(choice: &Choice<'_>) -> BTreeMap<u32, EarlierCounters> {
    let (mut all, sightings) = (BTreeMap::<u32, EarlierCounters>::new(), sightings(choice));
    for (index, part) in choice.parts.iter().enumerate() {
        for own in part.run.port_ids() {
            let Some((port, host)) = part
                .port(own.0)
                .zip(part.hosts[part.run.port(own).host.index()])
            else {
                continue;
            };
            if index < choice.port_since[port.index()] || part.run.facts(own).is_none() {
                continue;
            }
            let inherited = part.run.earlier_counters(own).cloned().unwrap_or_default();
            let is_latest = latest_with_facts(&sightings[host.index()])
                .is_some_and(|(latest, _)| latest == index);
            let counted = if is_latest {
                inherited
            } else {
                let rises = part.run.counter_rises(own).into_iter();
                EarlierCounters {
                    rises: rises.map(|(name, rise)| (name.to_owned(), rise)).collect(),
                    incomplete: inherited.incomplete || !part.run.host_of(own).closed,
                    went_down: inherited.went_down,
                }
            };
            if counted == EarlierCounters::default() {
                continue;
            }
            let sums = all.entry(port.0).or_default();
            sums.incomplete |= counted.incomplete;
            sums.went_down |= counted.went_down;
            for (name, rise) in counted.rises {
                let sum = sums.rises.entry(name).or_default();
                *sum = sum.saturating_add(rise);
            }
        }
    }
    all
}

/// Each host's latest facts, and its losses.
pub(super) fn hosts(choice: &Choice<'_>, recorder: &mut Recorder) -> Result<(), Error> {
    for (host, sightings) in (0..).zip(sightings(choice)) {
        let latest = latest_with_facts(&sightings);
        if let Some((_, seen)) = latest {
            for (facts, closing) in [(&seen.opening, false), (&seen.facts, seen.closed)] {
                let facts = facts.clone();
                recorder.record(Entry::Inventory(Inventory {
                    host,
                    facts,
                    closing,
                }))?;
            }
        }
        for (index, seen) in sightings {
            let has_started_since = latest.is_some_and(|(latest, _)| latest > index);
            let holds = |loss: &&Loss| {
                if loss.in_gpu {
                    let ports = seen
                        .ports
                        .iter()
                        .filter_map(|own| choice.parts[index].port(own.0));
                    return ports
                        .filter_map(|port| choice.gpu_origins.get(&port))
                        .all(|origin| *origin <= index);
                }
                index >= choice.host_since[host as usize] && !(loss.at_start && has_started_since)
            };
            for loss in seen.losses.iter().filter(holds) {
                recorder.record(Entry::Loss(Loss {
                    host,
                    ..loss.clone()
                }))?;
            }
        }
    }
    Ok(())
}

/// A cell's result in one pass, and when it began. Only the latest retake is known, and whether one was thinned.
fn result(part: &Part<'_>, probe: Probe, pass: Pass, cell: CellId) -> Option<(Measured, Moment)> {
    let column = part.run.column(probe)?;
    if pass == Pass::First {
        return Some((column.first(cell)?, column.began(cell)));
    }
    let (latest, result) = column.retake(cell)?;
    let was_made = pass == latest || (pass == Pass::Thinned && column.was_thinned(cell));
    was_made.then_some((result, column.retake_began(cell)?))
}

fn results(
    choice: &Choice<'_>,
    recorder: &mut Recorder,
    probe: Probe,
    pass: Pass,
) -> Result<(), Error> {
    for (merged, origin) in choice.cells.ids().zip(&choice.origins) {
        let Some(Origin { part, cell, .. }) = *origin else {
            continue;
        };
        let part = &choice.parts[part];
        let Some(((result, began), column)) =
            result(part, probe, pass, cell).zip(part.run.column(probe))
        else {
            continue;
        };
        let (p99_us, max_us) = column.tail(cell).unwrap_or_default();
        let reading = result.map(|value| Reading {
            value,
            p99_us,
            max_us,
        });
        let timing = Timing {
            began: part.moment(began.0),
            took: column.longest_pass(),
        };
        recorder.result(probe, pass, merged, reading, timing)?;
    }
    Ok(())
}

/// The incast of one port is judged as a whole. It is the latest in which a sender failed, or else the earliest,
/// since a retest has fewer senders.
fn incasts(choice: &Choice<'_>) -> Vec<Trial> {
    let mut by_port: BTreeMap<u32, Vec<Trial>> = BTreeMap::new();
    for (index, part) in choice.parts.iter().enumerate() {
        let mut own: BTreeMap<u32, Vec<Trial>> = BTreeMap::new();
        for trial in (part.run.trials.iter()).filter(|trial| trial.question() == Question::Incast) {
            let Some(pair) = part.pair(trial.source, trial.destination) else {
                continue;
            };
            let is_cleared = trial.failure.is_some() && choice.part_of(pair) > Some(index);
            if index >= choice.port_since[pair.1.index()] && !is_cleared {
                own.entry(pair.1.0)
                    .or_default()
                    .push(moved(part, trial, pair));
            }
        }
        for (port, trials) in own {
            if !by_port.contains_key(&port) || trials.iter().any(|trial| trial.failure.is_some()) {
                by_port.insert(port, trials);
            }
        }
    }
    by_port.into_values().flatten().collect()
}

fn moved(part: &Part<'_>, trial: &Trial, (source, destination): (PortId, PortId)) -> Trial {
    Trial {
        source: source.0,
        destination: destination.0,
        began_ms: trial.began_ms.map(|ms| part.moment(ms).0),
        ..*trial
    }
}

/// Path coverage belongs to its cell. A follow-up probe or a trace also goes with the faults that it was made for.
fn follow_ups(choice: &Choice<'_>, index: usize) -> Vec<Entry> {
    let part = &choice.parts[index];
    let holds = |pair, is_coverage: bool| match choice.part_of(pair) {
        Some(own) if is_coverage => own == index,
        _ => choice.keeps_follow_up(index, pair),
    };
    let mut entries = Vec::new();
    let is_of_gpu_test =
        |trial: &Trial| trial.question() == Question::Memory && !part.run.is_in_gpu_memory();
    for trial in (part.run.trials.iter())
        .filter(|trial| trial.question() != Question::Incast && !is_of_gpu_test(trial))
    {
        let is_coverage = trial.question() == Question::Flow && part.run.settings.flows > 0;
        let pair = part.pair(trial.source, trial.destination);
        if let Some(pair) = pair.filter(|pair| holds(*pair, is_coverage)) {
            entries.push(Entry::Trial(moved(part, trial, pair)));
        }
    }
    for trace in &part.run.traces {
        let pair = part.pair(trace.source, trace.destination);
        if let Some((source, destination)) = pair.filter(|pair| holds(*pair, false)) {
            entries.push(Entry::Trace(Trace {
                source: source.0,
                destination: destination.0,
                ..trace.clone()
            }));
        }
    }
    entries
}

fn soak(choice: &Choice<'_>, index: usize) -> Vec<SoakEvent> {
    let (part, mut events) = (&choice.parts[index], Vec::new());
    let still_counts =
        |host: Option<HostId>| host.is_some_and(|host| index >= choice.host_since[host.index()]);
    for event in &part.run.soak {
        let (port, destination) = (part.port(event.port), part.port(event.destination));
        let holds = match event.change() {
            Change::CellFailed | Change::CellRecovered => {
                port.zip(destination).and_then(|pair| choice.part_of(pair)) == Some(index)
            }
            Change::PortDown | Change::PortUp | Change::CounterRose => {
                port.is_some_and(|port| index >= choice.port_since[port.index()])
            }
            Change::HostAway => {
                port.is_some()
                    && still_counts(part.hosts[part.run.port(PortId(event.port)).host.index()])
            }
            Change::SoakEnded => true,
        };
        events.extend(holds.then(|| SoakEvent {
            port: port.map_or(0, |port| port.0),
            destination: destination.map_or(0, |port| port.0),
            began_ms: event.began_ms.map(|ms| part.moment(ms).0),
            ..event.clone()
        }));
    }
    let has_ended = events
        .iter()
        .any(|event| event.change() == Change::SoakEnded);
    if part.run.soak_time().is_zero() || has_ended || part.run.cells.is_empty() {
        return events;
    }
    // Another part's soak does not stand in for this one's.
    for (host, merged) in part.run.hosts.iter().zip(&part.hosts) {
        let port = host.ports.first().and_then(|port| part.port(port.0));
        events.extend(
            port.filter(|_| still_counts(*merged))
                .map(|port| SoakEvent {
                    time_ms: part.run.started.saturating_mul(1000),
                    change: Change::HostAway.into(),
                    port: port.0,
                    began_ms: Some(part.moment(part.run.latest_moment().0).0),
                    ..SoakEvent::default()
                }),
        );
    }
    events
}

/// Their times keep them to the part's own cells.
fn crowdings(part: &Part<'_>) -> impl Iterator<Item = Crowding> {
    let moved = |ports: &[u32]| {
        ports
            .iter()
            .filter_map(|port| Some(part.port(*port)?.0))
            .collect()
    };
    part.run.crowdings.iter().map(move |own| Crowding {
        sources: moved(&own.sources),
        destinations: moved(&own.destinations),
        from_ms: part.moment(own.from_ms).0,
        until_ms: part.moment(own.until_ms).0,
        ..own.clone()
    })
}

/// All that follows the plan.
pub(super) fn measurements(choice: &Choice<'_>, recorder: &mut Recorder) -> Result<(), Error> {
    for probe in recorder.run().probes().collect::<Vec<_>>() {
        for pass in [Pass::First, Pass::Thinned, Pass::Alone] {
            results(choice, recorder, probe, pass)?;
        }
    }
    let mut entries: Vec<_> = incasts(choice).into_iter().map(Entry::Trial).collect();
    entries.extend(counts::that_hold(choice).into_iter().map(Entry::Count));
    entries.extend(fills::that_hold(choice));
    entries.extend(
        switch_counters::that_hold(choice)
            .into_iter()
            .map(Entry::SwitchCounters),
    );
    for (index, part) in choice.parts.iter().enumerate() {
        entries.extend(follow_ups(choice, index));
        entries.extend(crowdings(part).map(Entry::Crowding));
        for trial in gpus::trials(part, index, &choice.gpu_origins) {
            let pair = part.pair(trial.source, trial.destination);
            entries.extend(pair.map(|pair| Entry::Trial(moved(part, trial, pair))));
        }
        entries.extend(soak(choice, index).into_iter().map(Entry::Soak));
        entries.extend(part.run.phases.iter().cloned().map(Entry::Phase));
    }
    entries
        .into_iter()
        .try_for_each(|entry| recorder.record(entry))
}
