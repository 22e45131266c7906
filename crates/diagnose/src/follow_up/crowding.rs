//! The rails on which collisions explain low readings.

use crate::assessment::Assessment;
use crate::grade::Status;
use rdmatrix_proto::{Crowding, Probe};
use rdmatrix_run::statistics::percentile;
use rdmatrix_run::time::Moment;
use rdmatrix_run::{CellId, RailId, fills};

/// A hash gives about one flow in a thousand three times the usual company. A cable with one lane left does more.
const LEAST_SHARE_OF_USUAL: f32 = 1.0 / 3.0;
/// Fewer low cells on a rail are soon measured again, which proves more.
const LEAST_LOW_CELLS: usize = 256;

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

/// For a probe whose low cells have been seen to recover alone.
pub fn crowdings(assessment: &Assessment<'_>, probe: Probe, now: Moment) -> Vec<Crowding> {
    let run = assessment.run;
    if run.fills.is_empty() {
        return Vec::new();
    }
    let has_full_rate = have_full_rate(assessment, probe);
    let mut low: Vec<(Vec<f32>, Option<CellId>)> = vec![(Vec::new(), None); run.rail_count()];
    for (_, cell) in assessment
        .grades
        .low
        .iter()
        .filter(|(own, _)| *own == probe)
    {
        let (source, destination) = run.cells.ports(*cell);
        if let (Some(rail), Some(Ok(gbps))) = (run.rail_of(*cell), run.result(probe, *cell))
            && has_full_rate[source.index()][0]
            && has_full_rate[destination.index()][1]
            && !assessment.thresholds.is_software(*cell)
        {
            low[rail.index()].0.push(gbps);
            low[rail.index()].1 = Some(*cell);
        }
    }

    let mut crowdings = Vec::new();
    for (rail, (mut readings, example)) in run.rails().zip(low) {
        let (Some(usual), Some(example)) = (percentile(&mut readings, 50), example) else {
            continue;
        };
        let floor = assessment.thresholds.floor(probe, example).gbps;
        if readings.len() >= LEAST_LOW_CELLS && are_cables_examined(assessment, rail, floor) {
            let ports = |end: usize| {
                let ports = run
                    .ports_on(rail)
                    .filter(|port| has_full_rate[port.index()][end]);
                ports.map(|port| port.0).collect()
            };
            crowdings.push(Crowding {
                probe: probe.into(),
                sources: ports(0),
                destinations: ports(1),
                least_gbps: LEAST_SHARE_OF_USUAL * usual,
                from_ms: 0,
                until_ms: now.0,
            });
        }
    }
    crowdings
}
