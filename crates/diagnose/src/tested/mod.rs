//! What a verdict covers, and what it does not.

mod cables;

use crate::checks::coverage::{left_out, networks};
use crate::checks::gpus::spot_test::{GpuTest, Path};
use crate::checks::switch_counters;
use crate::grade::{Grades, Status};
use crate::issue::host_words;
use crate::loss::Losses;
use crate::networks::rail_words;
use crate::routes::Routes;
use crate::verdict::watch;
pub(crate) use cables::Cables;
use cables::{of_cables, of_switch_counters};
use rdmatrix_proto::{Probe, Question, Reason};
use rdmatrix_run::{HostId, PortId, Run};
use rdmatrix_text::words;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// A number that is not known is null.
#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct Count {
    pub known: Option<usize>,
    pub tested: Option<usize>,
}

/// Something that the verdict says nothing of.
#[derive(Serialize, JsonSchema)]
pub struct Gap {
    pub what: String,
    pub why: String,
    /// For the line beside the verdict. Several gaps may share it.
    #[serde(skip)]
    brief: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Tested {
    /// The hosts' RDMA ports, and those that traffic was sent on.
    pub ports: Count,
    /// The cables between switches that the topology, the plan or traces show, and those that were tested both ways.
    pub cables: Count,
    /// The smallest share of lost packets on a port that the run would have found.
    pub least_loss_seen: Option<f64>,
    pub gaps: Vec<Gap>,
    /// The ports whose path to their GPU was measured.
    #[serde(skip)]
    gpu_paths: usize,
    #[serde(skip)]
    has_switch_counters: bool,
    /// How long the cells were repeated after the matrix.
    #[serde(skip)]
    pub watched: Duration,
}

fn gap(what: impl Into<String>, why: impl Into<String>) -> Gap {
    let what = what.into();
    Gap {
        brief: what.clone(),
        what,
        why: why.into(),
    }
}

/// For each port, whether any probe was sent from it or to it.
fn carried_traffic(run: &Run, grades: &Grades) -> Vec<bool> {
    let mut cells_sent = run.cells.count_at_ports();
    let was_sent = |cell, probe| {
        run.result(probe, cell)
            .is_some_and(|result| !result.is_err_and(|fault| fault.failure.is_untested()))
    };
    for &cell in grades.not_passed() {
        if !run.probes().any(|probe| was_sent(cell, probe)) {
            let (source, destination) = run.cells.ports(cell);
            cells_sent[source.index()] -= 1;
            cells_sent[destination.index()] -= 1;
        }
    }
    for trial in run
        .trials
        .iter()
        .filter(|trial| trial.question() == Question::SpotCheck && trial.failure.is_none())
    {
        cells_sent[trial.source as usize] += 1;
        cells_sent[trial.destination as usize] += 1;
    }
    cells_sent.into_iter().map(|cells| cells > 0).collect()
}

fn of_left_out_ports(run: &Run, ports: &[left_out::LeftOut]) -> Vec<Gap> {
    let mut hosts_of: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    for (host, port, why) in ports.iter().map(|own| &own.parts) {
        hosts_of
            .entry((*why, port))
            .or_default()
            .insert(&run.host(*host).name);
    }
    let brief = format!("{} left out", words::count(ports.len(), "port"));
    let of_port = |((why, port), names): ((left_out::Why, _), _)| Gap {
        brief: brief.clone(),
        ..gap(
            format!("{port} of {}", rdmatrix_hostlist::fold(names)),
            why.reason(),
        )
    };
    hosts_of.into_iter().map(of_port).collect()
}

fn of_cells(run: &Run, grades: &Grades) -> Vec<Gap> {
    let (settings, mut gaps) = (&run.settings, Vec::new());
    if !settings.excluded_hosts.is_empty() {
        let brief = words::count(settings.excluded_hosts.len(), "excluded host");
        gaps.push(Gap {
            brief,
            ..gap(
                rdmatrix_hostlist::fold(&settings.excluded_hosts),
                "--exclude names them",
            )
        });
    }
    if let count @ 1.. = grades.count(Status::Untested) {
        gaps.push(gap(
            words::count(count, "cell"),
            "cells.csv gives the reason for each",
        ));
    }
    if run.is_imported() {
        if let count @ 1.. = run.hosts.len() * run.hosts.len().saturating_sub(1) - run.cells.len() {
            gaps.push(gap(
                words::count(count, "cell"),
                "the file has no value for them",
            ));
        }
        gaps.push(gap(
            "the ports' links and settings",
            "another tool measured the run",
        ));
    }
    let least = run.crowdings.iter().map(|own| own.least_gbps);
    if let Some(least) = least.reduce(f32::min).filter(|_| grades.crowded > 0) {
        gaps.push(gap(
            format!("the full rate of {} whose flows collided", words::count(grades.crowded, "cell")),
            format!(
                "their ports and cables each carried it, so only a fault of one pair that leaves it {} or more could hide there",
                words::rate(least.into())
            ),
        ));
    }
    if run.is_sampled() {
        gaps.push(gap(
            "most pairs of ports",
            "each port was tested with only some of its peers",
        ));
    }
    if let Some(retest) = settings.retest.as_ref().filter(|_| !run.has_all_pairs()) {
        let why = format!("they passed in {}", words::printable(&retest.origin));
        gaps.push(gap("the cells that had passed before", why));
    }
    if !run.probes().any(Probe::is_bandwidth) {
        gaps.push(gap("bandwidth", "the run has no probe for it"));
    } else if settings.cap_gbps > 0.0 {
        gaps.push(gap(
            format!("rates above {}", words::rate(settings.cap_gbps)),
            "--max-gbps capped each cell",
        ));
    }
    let without_ip: Vec<_> = run
        .rails()
        .filter(|rail| run.leaves_out_rping(*rail))
        .collect();
    if !without_ip.is_empty() && run.column(Probe::Rping).is_some() {
        let rails = rail_words(without_ip.iter().map(|rail| rail.0));
        gaps.push(gap(
            format!("rping on {rails}"),
            "no port there has an IP address",
        ));
    }
    let subnets = networks::untested_subnets(run);
    if !subnets.is_empty() {
        let what = format!("the ports' addresses in {}", words::some_of(&subnets, 4));
        gaps.push(Gap {
            brief: "a second network".to_owned(),
            ..gap(what, "a run tests one network on each rail; see --network")
        });
    }
    gaps
}

/// Why a port's path to its GPU was not measured. `None` if it was.
fn why_no_gpu_test(run: &Run, test: &GpuTest<'_>, port: PortId) -> Option<String> {
    if run.is_in_gpu_memory() {
        let has_passed = |(cell, _)| {
            run.probes()
                .any(|probe| probe.is_bandwidth() && matches!(run.result(probe, cell), Some(Ok(_))))
        };
        return (!run.cells.from_port(port).any(has_passed))
            .then(|| "no transfer in its memory got through".to_owned());
    }
    let why = match test.path(port) {
        _ if run.settings.memory() == rdmatrix_proto::Memory::Host => "--memory host leaves it out",
        _ if run.gpu_test_probe().is_none() => {
            "it needs a bandwidth probe with messages above 64 bytes"
        }
        path if path.is_measured() => return None,
        Path::Unusable(failure) if failure.is_of_busy_gpu() => {
            "the GPU is in use or full, and was left alone"
        }
        Path::Unusable(failure) if failure.reason() == Reason::NoGpu => {
            "the agent is not given the GPU"
        }
        Path::Unusable(failure) => return Some(format!("{failure:#}")),
        Path::Tried(_) if !run.finished => "the run was interrupted",
        Path::Tried(_) => "the port, its agent or its peers did not work",
    };
    Some(why.to_owned())
}

/// Also gives how many paths were measured.
fn of_gpus(run: &Run) -> (Vec<Gap>, usize) {
    let (test, mut measured) = (GpuTest::new(run), 0);
    let mut by_reason: BTreeMap<String, Vec<HostId>> = BTreeMap::new();
    for port in test.ports() {
        match why_no_gpu_test(run, &test, port) {
            Some(why) => by_reason.entry(why).or_default().push(run.port(port).host),
            None => measured += 1,
        }
    }
    let count = |ports| format!("the path to GPU memory of {}", words::count(ports, "port"));
    let brief = count(by_reason.values().map(Vec::len).sum());
    let of_reason = |(why, hosts): (String, Vec<HostId>)| {
        let what = format!("{}, on {}", count(hosts.len()), host_words(run, hosts));
        Gap {
            brief: brief.clone(),
            ..gap(what, why)
        }
    };
    (by_reason.into_iter().map(of_reason).collect(), measured)
}

/// `carried` says of each port whether it had any traffic.
fn of_loss(run: &Run, losses: &Losses, carried: &[bool]) -> Vec<Gap> {
    if !run.counts_loss() {
        return vec![gap(
            "slight packet loss",
            "a reliable connection sends lost packets again, and no probe counted them",
        )];
    }
    let uncounted = run
        .port_ids()
        .filter(|port| carried[port.index()] && !losses.is_counted(*port));
    let is_iwarp = |port: &PortId| run.facts(*port).is_some_and(|facts| !facts.has_datagrams());
    let (of_iwarp, others): (Vec<_>, Vec<_>) = uncounted.partition(is_iwarp);
    let mut gaps = Vec::new();
    if !of_iwarp.is_empty() {
        gaps.push(gap(
            "slight packet loss on iWARP",
            "it has no datagrams, so the probe loss is left out",
        ));
    }
    if !others.is_empty() {
        let hosts = host_words(run, others.iter().map(|port| run.port(*port).host));
        let brief = format!(
            "slight packet loss at {}",
            words::count(others.len(), "port")
        );
        gaps.push(Gap {
            what: format!("{brief}, on {hosts}"),
            why: "too few of their datagrams could be counted".to_owned(),
            brief,
        });
    }
    gaps
}

impl Tested {
    pub(crate) fn of(
        run: &Run,
        grades: &Grades,
        routes: &Routes<'_>,
        losses: &Losses,
        cables: &Cables<'_>,
    ) -> Self {
        let (left_out, mut carried) = (left_out::left_out(run), carried_traffic(run, grades));
        for port in run.port_ids() {
            carried[port.index()] |= losses.is_counted(port);
        }
        let ((of_gpus, gpu_paths), (of_cables, cables)) =
            (of_gpus(run), of_cables(run, routes, cables));
        let mut gaps = of_left_out_ports(run, &left_out);
        let idle: Vec<_> = run
            .port_ids()
            .filter(|port| !carried[port.index()])
            .map(|port| run.full_name(port))
            .collect();
        if !idle.is_empty() {
            let brief = format!("{} without traffic", words::count(idle.len(), "port"));
            gaps.push(Gap {
                brief,
                ..gap(words::some_of(&idle, 8), "no probe could be sent")
            });
        }
        gaps.extend(of_cells(run, grades));
        gaps.extend(of_gpus);
        gaps.extend(of_cables);
        gaps.extend(of_switch_counters(run));
        gaps.extend(of_loss(run, losses, &carried));
        Self {
            ports: Count {
                known: Some(run.ports.len() + left_out.len()),
                tested: Some(run.ports.len() - idle.len()),
            },
            cables,
            least_loss_seen: losses.least_seen(),
            gaps,
            gpu_paths,
            has_switch_counters: run.switch_counters.last().is_some()
                && switch_counters::why_unread(run).is_none(),
            watched: watch::watched(run).into_iter().max().unwrap_or_default(),
        }
    }

    /// The two sentences that stand beside the verdict.
    pub fn lines(&self) -> [String; 2] {
        let share = |count: Count, noun| {
            Some(format!(
                "{} of {}",
                words::grouped(count.tested?),
                words::count(count.known.filter(|known| *known > 0)?, noun)
            ))
        };
        let mut tested = Vec::from_iter(share(self.ports, "port"));
        if self.gpu_paths > 0 {
            tested.push(format!(
                "the path to GPU memory of {}",
                words::grouped(self.gpu_paths)
            ));
        }
        tested
            .extend(share(self.cables, "cable").map(|cables| format!("{cables} between switches")));
        tested.extend(
            self.least_loss_seen
                .map(|least| format!("packet loss down to {}", words::percent(least))),
        );
        if self.has_switch_counters {
            tested.push("the switches' counters".to_owned());
        }
        if !self.watched.is_zero() {
            tested.push(format!("watched for {}", words::time(self.watched)));
        }
        if tested.is_empty() {
            tested.push("nothing".to_owned());
        }
        let mut gaps: Vec<_> = self.gaps.iter().map(|gap| gap.brief.as_str()).collect();
        gaps.dedup();
        if gaps.is_empty() {
            gaps.push("nothing, as far as the run can tell");
        }
        [
            format!("Tested: {}.", tested.join("; ")),
            format!("Not tested: {}.", gaps.join("; ")),
        ]
    }
}
