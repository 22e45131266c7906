//! The pass marks that applied, each beside the worst reading.

use crate::loss::{self, CountedPairs};
use crate::reading;
use rayon::prelude::*;
use rdmatrix_diagnose::{Assessment, SHARE_OF_LOSSY_RAIL, Status, TIMES_BACKGROUND};
use rdmatrix_proto::Probe;
use rdmatrix_run::{CellId, PortId, RailId, Run};
use rdmatrix_text::words;
use std::collections::BTreeMap;

/// For each rail. `None` has the cells between rails.
type Worst = BTreeMap<Option<RailId>, (f32, CellId)>;

fn way(run: &Run, (source, destination): (PortId, PortId)) -> String {
    format!(
        "{} -> {}",
        run.full_name(source),
        run.full_name(destination)
    )
}

fn worst(assessment: &Assessment<'_>, probe: Probe) -> Worst {
    let run = assessment.run;
    let keep = |mut worst: Worst, (rail, own): (Option<RailId>, (f32, CellId))| {
        let known = worst.entry(rail).or_insert(own);
        if (probe.is_bandwidth() && own < *known) || (!probe.is_bandwidth() && own > *known) {
            *known = own;
        }
        worst
    };
    let of_host = |host| {
        let cells = run.cells.from(host);
        let readings = cells.filter_map(|cell| {
            Some((run.rail_of(cell), (reading(assessment, probe, cell)?, cell)))
        });
        readings.fold(Worst::new(), keep)
    };
    let hosts = Vec::from_iter(run.host_ids()).into_par_iter();
    hosts
        .map(of_host)
        .reduce(Worst::new, |all, own| own.into_iter().fold(all, keep))
}

fn place(rail: Option<RailId>) -> String {
    rail.map_or("between rails".to_owned(), |rail| {
        format!("on rail {}", rail.0)
    })
}

fn of_bandwidth(assessment: &Assessment<'_>, probe: Probe) -> Vec<String> {
    let (run, mut lines) = (assessment.run, Vec::new());
    for (rail, (gbps, cell)) in worst(assessment, probe) {
        let floor = assessment.thresholds.floor(probe, cell);
        let has_passed = assessment.grades.of_probe(probe, cell) == Some(Status::Pass);
        let is_excused = has_passed && f64::from(gbps) < floor.gbps;
        lines.push(format!(
            "{} {}: at least {floor}. The lowest is {}, {}{}",
            probe.name(),
            place(rail),
            words::rate(gbps.into()),
            way(run, run.cells.ports(cell)),
            if is_excused {
                ", which passes since it shared its way with other flows"
            } else {
                ""
            }
        ));
    }
    lines
}

fn of_latency(assessment: &Assessment<'_>) -> Vec<String> {
    let (run, thresholds, mut lines) = (assessment.run, &assessment.thresholds, Vec::new());
    for (rail, (us, cell)) in worst(assessment, thresholds.latency_probe()) {
        if let Some(most) = thresholds.most_us(cell) {
            let (us, way) = (
                words::significant(us.into(), 3),
                way(run, run.cells.ports(cell)),
            );
            lines.push(format!(
                "latency {}: at most {} µs. The highest is {us} µs, {way}",
                place(rail),
                most.value
            ));
        }
    }
    lines
}

fn of_loss(assessment: &Assessment<'_>, pairs: &CountedPairs) -> Option<String> {
    let quiet = pairs.iter().map(|(pair, [quiet, _])| (*pair, *quiet));
    let counted = quiet.filter(|(_, own)| own.sent > 0);
    let (pair, most) = counted.max_by(|(_, a), (_, b)| a.share().total_cmp(&b.share()))?;
    let limit = match assessment.policy.loss.max_share {
        Some(share) => format!(
            "at most {} (the policy's loss.max_share)",
            words::percent(share)
        ),
        None => format!(
            "below {} on a whole rail, and below {TIMES_BACKGROUND} times its rail's on a port or a cable",
            words::percent(SHARE_OF_LOSSY_RAIL)
        ),
    };
    let worst = match most.lost {
        0 => "No datagram was lost on the quiet fabric".to_owned(),
        _ => format!(
            "The worst pair lost {}, {}, {}",
            words::percent(most.share()),
            loss::lost_words(most),
            way(assessment.run, pair)
        ),
    };
    Some(format!("loss: {limit}. {worst}"))
}

pub fn lines(assessment: &Assessment<'_>, pairs: &CountedPairs) -> Vec<String> {
    let probes = assessment.run.probes().filter(|probe| probe.is_bandwidth());
    let mut lines = Vec::from_iter(probes.flat_map(|probe| of_bandwidth(assessment, probe)));
    lines.extend(of_latency(assessment));
    lines.extend(of_loss(assessment, pairs));
    lines
}
