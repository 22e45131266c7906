//! What a retest takes over from a run.

use crate::assessment::Assessment;
use crate::checks::gpus::spot_test::measured_gpu_paths;
use crate::checks::switch_counters;
use crate::grade::Status;
use crate::issue::{Scope, Severity, Topic};
use crate::trials::Pair;
use crate::verdict::{HostStatus, Verdict};
use rdmatrix_plan::plan;
use rdmatrix_proto::{Plan, PlannedPort, Retest};
use rdmatrix_run::cells::Cells;
use rdmatrix_run::{CellId, PortId};
use std::collections::BTreeMap;

/// For each port, whether it is at fault or unproven although its cells may have passed.
fn doubted(assessment: &Assessment<'_>) -> Vec<bool> {
    let Assessment {
        run,
        grades,
        host_statuses,
        ..
    } = assessment;
    // Only all pairs together load the fabric.
    let has_load_rule = (assessment.policy.all_tables())
        .flat_map(|tables| {
            run.probes()
                .filter_map(move |probe| tables.bandwidth_of(probe))
        })
        .any(|(_, rules)| rules.min_loaded_share_of_link.is_some());
    let mut doubted = vec![has_load_rule && assessment.verdict != Verdict::Pass; run.ports.len()];
    let mut doubt = |ports: &[PortId]| ports.iter().for_each(|port| doubted[port.index()] = true);
    for issue in assessment
        .issues()
        .filter(|issue| issue.is_binding() || issue.is_unmeasured)
    {
        // The counters of these ports stand until their traffic has been repeated.
        for symptom in issue
            .symptoms
            .iter()
            .filter(|own| own.topic == Some(Topic::Resends))
        {
            doubt(&symptom.suspect.ports);
        }
        // With no cell of its own, a fault of any scope is measured again only through its ports.
        let is_without_cells =
            issue.cells.is_empty() && issue.suspect.scope != Scope::Host && !issue.is_unmeasured;
        if matches!(issue.suspect.scope, Scope::Port | Scope::Link) || is_without_cells {
            doubt(&issue.suspect.ports);
        } else if issue.suspect.scope == Scope::Host || issue.is_unmeasured {
            issue
                .suspect
                .hosts
                .iter()
                .for_each(|host| doubt(&run.host(*host).ports));
        }
    }
    // No cell of such a host would be chosen, and so it could never become good.
    for host in run
        .host_ids()
        .filter(|host| host_statuses[host.index()] == HostStatus::Untested)
    {
        if run
            .cells
            .from(host)
            .all(|cell| grades.of(cell) == Status::Pass)
        {
            doubt(&run.host(host).ports);
        }
    }
    doubted
}

/// The ports that need a passing pair beside `pairs`, which are in order.
///
/// Where not all pairs were tested, that is all of them. Only such pairs then show that the rest of the rail works, and
/// only they can admit a new host. Otherwise it is those of a host that has yet to prove itself, and that would meet
/// only ports which may still be bad.
fn in_need_of_control(
    assessment: &Assessment<'_>,
    pairs: &[Pair],
    doubted: &[bool],
) -> Vec<PortId> {
    let run = assessment.run;
    let has_few_pairs = run.is_sampled() || !run.settings.reference_hosts.is_empty();
    let mut ports = Vec::new();
    for own in pairs.chunk_by(|a, b| a.0 == b.0) {
        let port = own[0].0;
        let is_good = assessment.host_statuses[run.port(port).host.index()] == HostStatus::Good;
        if has_few_pairs || (!is_good && own.iter().all(|(_, peer)| doubted[peer.index()])) {
            ports.push(port);
        }
    }
    ports
}

/// A passing pair for each of the ports, with a good reference host if there is one.
fn controls(assessment: &Assessment<'_>, ports: Vec<PortId>) -> Vec<Pair> {
    let Assessment {
        run,
        grades,
        host_statuses,
        ..
    } = assessment;
    let passes = |cell: CellId| grades.of(cell) == Status::Pass;
    let control = |port: PortId| {
        let own = run
            .cells
            .from(run.port(port).host)
            .filter(|cell| run.cells.ports(*cell).0 == port);
        let working =
            own.filter(|cell| passes(*cell) && run.cells.reverse(*cell).is_some_and(passes));
        working
            .map(|cell| run.cells.ports(cell))
            .max_by_key(|(_, peer)| {
                (
                    host_statuses[run.port(*peer).host.index()] == HostStatus::Good,
                    run.host_of(*peer).reference,
                )
            })
    };
    ports.into_iter().filter_map(control).collect()
}

fn both_ways(pairs: impl IntoIterator<Item = Pair>) -> Vec<Pair> {
    let mut pairs: Vec<_> = pairs
        .into_iter()
        .flat_map(|(a, b)| [(a, b), (b, a)])
        .collect();
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

/// Marks the ports whose path to their GPU has to be measured.
fn marked_ports(assessment: &Assessment<'_>, mut ports: Vec<PlannedPort>) -> Vec<PlannedPort> {
    for (port, is_measured) in ports.iter_mut().zip(measured_gpu_paths(assessment.run)) {
        port.had_gpu_fault &= !is_measured;
    }
    for port in assessment.ports_with_gpu_errors() {
        ports[port.index()].had_gpu_fault = true;
    }
    ports
}

/// Each port with the next on its rail, both ways.
fn neighbours(plan: &Plan) -> Vec<Pair> {
    let mut rails: BTreeMap<u32, Vec<PortId>> = BTreeMap::new();
    for (id, port) in PortId::all(plan.ports.len()).zip(&plan.ports) {
        rails.entry(port.rail).or_default().push(id);
    }
    let neighbours = rails.values().flat_map(|ports| ports.windows(2));
    both_ways(neighbours.map(|two| (two[0], two[1])))
}

/// A plan of those pairs, for a retest that has nothing else to measure.
pub fn with_neighbours(plan: Plan) -> Plan {
    let (sources, destinations) = neighbours(&plan)
        .into_iter()
        .map(|(a, b)| (a.0, b.0))
        .unzip();
    Plan {
        sources,
        destinations,
        ..plan
    }
}

/// `None` if there is nothing to test again. A retest covers the cells that did not pass, their
/// opposites, which carry their acknowledgements, and all cells of a doubted port.
pub fn retest(assessment: &Assessment<'_>, origin: String) -> Option<Retest> {
    let Assessment { run, grades, .. } = assessment;
    let (known, doubted) = (run.plan.clone().unwrap_or_default(), doubted(assessment));
    // A run that is itself a retest has only some of a port's cells. A merge may have excluded all its peers.
    let is_partial = run.settings.retest.is_some() || run.merge.is_some();
    let whole = is_partial.then(|| plan::with_ports(run, known.ports.clone(), u64::MAX).ok());
    let whole = whole
        .flatten()
        .map(|plan| Cells::new(&plan, run.hosts.len()));
    let own = Some(&run.cells).filter(|_| run.merge.is_some() || whole.is_none());
    let of_doubted = (whole.iter().chain(own))
        .flat_map(|cells| cells.ids().map(|cell| cells.ports(cell)))
        .filter(|(a, b)| doubted[a.index()] || doubted[b.index()]);
    let not_passed = run
        .cells
        .ids()
        .filter(|cell| grades.of(*cell) != Status::Pass)
        .map(|cell| run.cells.ports(cell));
    let mut pairs = both_ways(not_passed.chain(of_doubted));
    if pairs.is_empty() && assessment.verdict == Verdict::Pass {
        return None;
    }
    let controls = controls(assessment, in_need_of_control(assessment, &pairs, &doubted));
    if !controls.is_empty() {
        pairs = both_ways([controls, pairs].concat());
    }
    // A bad cable may have spoilt no cell. Its retest finds and fills the cables again, and needs some cells to pass by.
    let has_bad_cable = assessment
        .issues()
        .any(|issue| issue.is_binding() && issue.suspect.scope == Scope::Link);
    if pairs.is_empty() && (has_bad_cable || assessment.needs_switch_counters()) {
        pairs = neighbours(&known);
    }
    let (sources, destinations) = pairs.into_iter().map(|(a, b)| (a.0, b.0)).unzip();
    let good = run
        .hosts
        .iter()
        .zip(&assessment.host_statuses)
        .filter(|(_, standing)| **standing == HostStatus::Good);
    let errors = assessment
        .issues()
        .filter(|issue| issue.severity == Severity::Error);
    let origin_sha256 = match run.merge {
        Some(_) => Vec::from_iter(run.parts().iter().map(|part| part.sha256.clone())),
        None => Vec::from_iter(run.journal_sha256.clone()),
    };
    Some(Retest {
        origin,
        origin_sha256,
        plan: (!run.has_blank_plan()).then_some(Plan {
            listed: true,
            sources,
            destinations,
            ports: marked_ports(assessment, known.ports),
            ..known
        }),
        baselines: assessment.thresholds.baselines(),
        good_hosts: good.map(|(host, _)| host.name.clone()).collect(),
        sampled: run.is_sampled(),
        watch_us: assessment.watch_needed().as_micros() as u64,
        switch_ports: if assessment.needs_switch_counters() {
            switch_counters::to_read_again(run)
        } else {
            Vec::new()
        },
        best_readings: assessment.thresholds.best_readings(),
        suspects: errors
            .flat_map(|issue| issue.keys(run))
            .map(|key| key.part)
            .collect(),
    })
}
