//! The rails on which collisions explain low readings.

use super::retakes::{count_recovered, low_among};
use super::spread::spread;
use crate::assessment::Assessment;
use crate::grade::{LEAST_SAMPLE, Status};
use crate::thresholds::Thresholds;
use rdmatrix_policy::Policy;
use rdmatrix_proto::{Crowding, Probe};
use rdmatrix_run::statistics::percentile_of;
use rdmatrix_run::time::Moment;
use rdmatrix_run::{CellId, RailId, Run, fills};

/// A hash gives about one flow in a thousand three times the usual company. A cable with one lane left does more.
const LEAST_SHARE_OF_USUAL: f32 = 1.0 / 3.0;
/// Fewer low cells on a rail are soon measured again, which proves more.
const LEAST_LOW_CELLS: usize = 256;

/// Of a rail's sample. The others may cross a cable that has its finding.
const LEAST_RECOVERED: usize = 6;

/// A rail's crowding, which holds only if the sample of its cells recovers.
pub struct Crowd {
    crowding: Crowding,
    pub sample: Vec<CellId>,
}

/// Whether each cable that the rail's flows may take has carried this much, or has been found bad.
fn are_cables_examined(assessment: &Assessment<'_>, rail: RailId, gbps: f64) -> bool {
    let run = assessment.run;
    let mut filling = run.fills.iter().flat_map(fills::rows);
    let has_fills = filling.any(|(((source, _), _), _)| run.port(source).rail == rail);
    let mut cables = assessment.cables().iter().filter(|row| match row.rail {
        Some(own) => own == rail,
        None => row.flows > 0 || row.gbps.is_some(),
    });
    has_fills
        && cables.all(|row| match row.status {
            Status::Pass => row.gbps.is_some_and(|carried| f64::from(carried) >= gbps),
            status => status.is_bad(),
        })
}

/// For each port, whether a cell from it has reached its floor, and whether one to it has.
fn have_full_rate(assessment: &Assessment<'_>, probe: Probe) -> Vec<[bool; 2]> {
    let run = assessment.run;
    let mut ways = vec![[false; 2]; run.ports.len()];
    let Some(column) = run.column(probe) else {
        return Vec::new();
    };
    for cell in run.cells.ids() {
        let (source, destination) = run.cells.ports(cell);
        if (ways[source.index()][0] && ways[destination.index()][1])
            || assessment.grades.of_probe(probe, cell) != Some(Status::Pass)
        {
            continue;
        }
        let floor = assessment.thresholds.floor(probe, cell).gbps;
        if matches!(column.latest(cell), Some(Ok(gbps)) if f64::from(gbps) >= floor) {
            (ways[source.index()][0], ways[destination.index()][1]) = (true, true);
        }
    }
    ways
}

/// The rails on which collisions may explain the low readings.
pub fn crowds(assessment: &Assessment<'_>, probe: Probe, now: Moment) -> Vec<Crowd> {
    let run = assessment.run;
    let has_full_rate = have_full_rate(assessment, probe);
    let mut low: Vec<Vec<(CellId, f32)>> = vec![Vec::new(); run.rail_count()];
    for cell in low_among(&assessment.grades, probe) {
        let (source, destination) = run.cells.ports(cell);
        if let (Some(rail), Some(Ok(gbps))) = (run.rail_of(cell), run.result(probe, cell))
            && has_full_rate[source.index()][0]
            && has_full_rate[destination.index()][1]
            && !assessment.thresholds.is_software(cell)
        {
            low[rail.index()].push((cell, gbps));
        }
    }

    let mut crowds = Vec::new();
    for (rail, mut low) in run
        .rails()
        .zip(low)
        .filter(|(_, low)| low.len() >= LEAST_LOW_CELLS)
    {
        if !are_cables_examined(
            assessment,
            rail,
            assessment.thresholds.floor(probe, low[0].0).gbps,
        ) {
            continue;
        }
        let usual = percentile_of(low.iter().map(|(_, gbps)| *gbps), 50).unwrap_or_default();
        let least_gbps = LEAST_SHARE_OF_USUAL * usual;
        low.retain(|(_, gbps)| *gbps >= least_gbps);
        let ports = |end: usize| {
            let ports = run
                .ports_on(rail)
                .filter(|port| has_full_rate[port.index()][end]);
            ports.map(|port| port.0).collect()
        };
        crowds.push(Crowd {
            crowding: Crowding {
                probe: probe.into(),
                sources: ports(0),
                destinations: ports(1),
                least_gbps,
                from_ms: 0,
                until_ms: now.0,
            },
            sample: spread(&low, LEAST_SAMPLE)
                .into_iter()
                .map(|(cell, _)| cell)
                .collect(),
        });
    }
    crowds
}

/// Those whose samples have recovered with less company.
pub fn crowdings(run: &Run, policy: &Policy, crowds: Vec<Crowd>) -> Vec<Crowding> {
    let thresholds = Thresholds::new(run, policy);
    let holds = |crowd: &Crowd| {
        count_recovered(run, &thresholds, crowd.crowding.probe(), &crowd.sample) >= LEAST_RECOVERED
    };
    crowds
        .into_iter()
        .filter(holds)
        .map(|crowd| crowd.crowding)
        .collect()
}
