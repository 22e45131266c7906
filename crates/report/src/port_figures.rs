//! What each port's cells show. Several files tell it, and it takes a pass over the matrix, so it is worked out once.

use crate::{loss, reading};
use rayon::prelude::*;
use rdmatrix_diagnose::{Assessment, Figures};
use rdmatrix_proto::Probe;
use rdmatrix_run::PortId;
use rdmatrix_run::statistics::percentile;

/// A port's own limit holds with every peer, while a slow peer or uplink lowers only some of its readings.
const OWN_PERCENTILE: usize = 80;

/// Of payload going out, and coming in.
pub type BothWays = [Option<f32>; 2];

/// One bandwidth probe's readings, for each port.
pub struct Bandwidth {
    pub probe: Probe,
    /// What it moves with its better peers.
    pub own: Vec<BothWays>,
    pub least: Vec<BothWays>,
}

impl Bandwidth {
    pub fn of(assessment: &Assessment<'_>, probe: Probe) -> Self {
        let run = assessment.run;
        // One host's readings at a time, since all of a large run's would take as much memory as its matrix.
        let of_host = |host| {
            let own = &run.host(host).ports;
            let mut readings = vec![[Vec::new(), Vec::new()]; own.len()];
            for cell in run.cells.from(host) {
                let [out, inward] = &mut readings[run.cells.ports(cell).0.index() - own[0].index()];
                out.extend(reading(assessment, probe, cell));
                let reverse = run.cells.reverse(cell);
                inward.extend(reverse.and_then(|cell| reading(assessment, probe, cell)));
            }
            readings.into_iter().map(move |mut ways| {
                if probe.fetches() {
                    ways.reverse();
                }
                let least = (ways.each_ref()).map(|own| own.iter().copied().reduce(f32::min));
                (
                    ways.map(|mut own| percentile(&mut own, OWN_PERCENTILE)),
                    least,
                )
            })
        };
        let hosts: Vec<_> = run.host_ids().collect();
        let (own, least) = hosts.into_par_iter().flat_map_iter(of_host).unzip();
        Self { probe, own, least }
    }
}

pub struct PortFigures {
    /// For each port, its cells in both directions, and how many of them passed.
    pub cells: Vec<usize>,
    pub passed: Vec<usize>,
    pub bandwidths: Vec<Bandwidth>,
    /// For each port, the median of its cells as a source.
    pub round_trip_us: Vec<Option<f32>>,
    /// For each port, on the quiet fabric: those that it sent, and those that were sent to it.
    pub datagrams: Vec<[Figures; 2]>,
    /// What those are the sums of.
    pub counted_pairs: loss::CountedPairs,
}

impl PortFigures {
    pub fn of(assessment: &Assessment<'_>) -> Self {
        let run = assessment.run;
        let cells = run.cells.count_at_ports();
        let mut passed = cells.clone();
        for cell in assessment.grades.not_passed() {
            for port in <[PortId; 2]>::from(run.cells.ports(*cell)) {
                passed[port.index()] -= 1;
            }
        }
        let latency = assessment.thresholds.latency_probe();
        let round_trip = |port| {
            let cells = run.cells.from_port(port);
            let times = cells.filter_map(|(cell, _)| reading(assessment, latency, cell));
            percentile(&mut times.collect::<Vec<_>>(), 50)
        };
        let ports: Vec<_> = run.port_ids().collect();
        let streams = run.probes().filter(|probe| probe.is_bandwidth());
        let mut datagrams = vec![[Figures::default(); 2]; run.ports.len()];
        let counted_pairs = loss::of_pairs(run);
        for ((source, destination), &[quiet, _]) in &counted_pairs {
            datagrams[source.index()][0] += quiet;
            datagrams[destination.index()][1] += quiet;
        }
        Self {
            datagrams,
            counted_pairs,
            cells,
            passed,
            bandwidths: streams
                .map(|probe| Bandwidth::of(assessment, probe))
                .collect(),
            round_trip_us: ports.into_par_iter().map(round_trip).collect(),
        }
    }

    pub fn of_writes(&self) -> Option<&Bandwidth> {
        self.bandwidths
            .iter()
            .find(|own| own.probe == Probe::WriteBw)
    }
}
