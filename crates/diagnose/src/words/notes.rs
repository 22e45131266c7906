//! What a verdict covers, and what it does not.

use crate::routes::Routes;
use crate::verdict::Doubt;
use rdmatrix_proto::{DirectCable, PortFacts};
use rdmatrix_run::{PortId, Run};
use rdmatrix_text::words;
use std::collections::{BTreeMap, BTreeSet};

pub(crate) fn of_doubt(run: &Run, doubt: Doubt) -> String {
    let peer = if run.settings.reference_hosts.is_empty() {
        "any peer"
    } else {
        "a good reference host"
    };
    match doubt {
        Doubt::NoCells => "The matrix is empty: no two hosts have ports on one rail.".to_owned(),
        Doubt::Interrupted if run.merge.is_some() => {
            "The last of the merged runs was interrupted. Finish or retest it, and merge again."
                .to_owned()
        }
        Doubt::Interrupted if run.is_served() => {
            "The run was interrupted. Test the rest with `rdmatrix run --retest`.".to_owned()
        }
        Doubt::Interrupted => {
            "The run was interrupted. Finish it with `rdmatrix run --resume`.".to_owned()
        }
        Doubt::NoGoodReference => {
            "No reference host is healthy, so no new host can be admitted.".to_owned()
        }
        Doubt::Unmeasured => {
            "Something that the verdict needs was not measured; see the warnings.".to_owned()
        }
        Doubt::Unproven => {
            format!("Each untested host has a port that passed no cell with {peer}.")
        }
    }
}

fn of_import(run: &Run, import: &rdmatrix_proto::Import) -> Vec<String> {
    let mut notes = vec![format!(
        "Imported from {}, in {}: another tool measured it, so no cause could be tested.",
        import.file, import.unit
    )];
    if import.unordered {
        notes.push(
            "The file has one value for each pair, which stands for both directions.".to_owned(),
        );
    }
    let all = run.hosts.len() * run.hosts.len().saturating_sub(1);
    if run.cells.len() < all {
        let (missing, all) = (
            words::grouped(all - run.cells.len()),
            words::count(all, "cell"),
        );
        notes.push(format!(
            "The file has no value for {missing} of the {all}, and the verdict says nothing of those."
        ));
    }
    notes
}

/// How far the forwarding tables and the traces served.
pub(crate) fn of_routes(run: &Run, routes: &Routes<'_>) -> Vec<String> {
    let mut notes: Vec<_> = run
        .settings
        .routes
        .iter()
        .flat_map(|routes| &routes.warnings)
        .cloned()
        .collect();
    let hosts = |ports: &[PortId]| {
        crate::issue::host_words(run, ports.iter().map(|port| run.port(*port).host))
    };
    if let Some(routing) = routes
        .routing
        .as_ref()
        .filter(|own| !own.renumbered.is_empty())
    {
        notes.push(format!("Ports of {} have other LIDs than in the forwarding tables, which were not used for them. Dump the tables again.", hosts(&routing.renumbered)));
    }
    if let count @ 1.. = routes.traced.unanswered.len() {
        let all = words::count(routes.traced.flows_asked(), "traced flow");
        notes.push(format!("The route of {} of {all} is unknown, because switches did not answer, or all from one address. Those flows cannot name a cable.", words::grouped(count)));
    }
    notes
}

fn of_class(run: &Run) -> Option<String> {
    let is_of_jobs = |(id, port): (PortId, &PortFacts)| {
        let of_host = run
            .host_of(id)
            .facts
            .as_ref()
            .and_then(|host| host.nccl_traffic_class);
        port.is_roce()
            && !port.traffic_class_is_forced
            && run.settings.nccl_traffic_class.or(of_host).is_some()
    };
    let is_used = !run.settings.traffic_class_named && run.active_ports().any(is_of_jobs);
    is_used.then(|| "The traffic class is that of NCCL_IB_TC.".to_owned())
}

fn of_direct_cables(run: &Run) -> Option<String> {
    let signs: BTreeSet<_> = run
        .direct_cables()
        .map(|[port, _]| run.port(port).direct)
        .collect();
    let words_of = |sign: DirectCable| match sign {
        DirectCable::Subnet => Some("their subnets"),
        DirectCable::Lldp => Some("LLDP"),
        DirectCable::Trial => Some("trying which ports reach each other"),
        DirectCable::None | DirectCable::LeftOver => None,
    };
    let signs: Vec<_> = signs.into_iter().filter_map(words_of).collect();
    let cables = words::count(run.direct_cables().count(), "cable");
    (!signs.is_empty()).then(|| format!("No switch: found {cables} between hosts, by {}. Only the two ends of each cable were tested with each other.", signs.join(" and ")))
}

fn of_memory(run: &Run) -> Option<String> {
    if !run.is_in_gpu_memory() {
        let has_gpus = run
            .hosts
            .iter()
            .flat_map(|host| &host.facts)
            .any(|facts| !facts.gpus().is_empty());
        return (has_gpus && run.gpu_test_probe().is_none()).then(|| {
            "The path to the GPUs' memory was not tested. Give --memory gpu for that.".to_owned()
        });
    }
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for name in run
        .port_ids()
        .filter_map(|port| run.facts(port)?.gpu_registration().name())
    {
        *counts.entry(name).or_default() += 1;
    }
    let routes: Vec<_> = counts
        .into_iter()
        .map(|(name, count)| format!("by {name} on {}", words::count(count, "port")))
        .collect();
    if routes.is_empty() {
        return Some("No port is known to have registered GPU memory.".to_owned());
    }
    Some(format!(
        "Bandwidth was measured in GPU memory, registered {}.",
        routes.join(", and ")
    ))
}

pub(crate) fn of_one_host(run: &Run) -> Vec<String> {
    let mut notes = Vec::from_iter(
        run.is_simulated()
            .then(|| "Simulated: no real fabric was measured.".to_owned()),
    );
    let is_between_ports = |trial: &rdmatrix_proto::Trial| {
        trial.source != trial.destination && trial.failure.is_none()
    };
    if !run.trials.iter().any(is_between_ports) {
        notes.push(
            "No port reached another of this host, so no traffic crossed a cable.".to_owned(),
        );
    }
    notes.extend(of_memory(run));
    notes
}

pub(crate) fn of_coverage(run: &Run) -> Vec<String> {
    if let Some(import) = &run.settings.import {
        return of_import(run, import);
    }
    let mut notes = Vec::new();
    if run.is_simulated() {
        notes.push("Simulated: no real fabric was measured.".to_owned());
    }
    notes.extend(crate::networks::sentences(run));
    notes.extend(of_class(run));
    notes.extend(of_direct_cables(run));
    notes.extend(of_memory(run));
    let on_trial = run
        .plan
        .iter()
        .flat_map(|plan| &plan.ports)
        .filter(|port| port.by_trial);
    if on_trial.clone().next().is_some() {
        let rails =
            crate::networks::rail_words(on_trial.map(|port| port.rail).collect::<BTreeSet<_>>());
        notes.push(format!(
            "The virtual functions of {rails} were paired by trying which reach each other."
        ));
    }
    if run.settings.cover {
        notes.push("A cover: its cells cross every port and cable that the routes use, so a fault of a single path may be missed.".to_owned());
    } else if run.is_sampled() {
        notes.push("Sampled: each port was tested with some of its peers, so a fault of a single path may be missed.".to_owned());
    }
    if run.settings.cap_gbps > 0.0 {
        notes.push(format!(
            "Capped at {} a cell: no higher rate was measured, or required.",
            words::rate(run.settings.cap_gbps)
        ));
    }
    if let Some(retest) = &run.settings.retest {
        notes.push(format!(
            "A retest: it covers only the cells that did not pass in {}.",
            words::printable(&retest.origin)
        ));
    }
    if !run.widened_rails.is_empty() {
        let rails = crate::networks::rail_words(run.widened_rails.iter().map(|rail| rail.0));
        notes.push(format!(
            "It went on to measure the other cells of {rails}, to place a fault there."
        ));
    }
    let left_out: u64 = run
        .soak
        .iter()
        .fold(0, |sum, event| event.left_out.saturating_add(sum));
    if left_out > 0 {
        notes.push(format!("The soak's events were cut short: {} of earlier ones went unrecorded. Each first failure counts.", words::count(left_out as usize, "repeat")));
    }
    if let Some(merge) = &run.merge {
        let origins: Vec<_> = merge.parts.iter().map(|part| part.origin.clone()).collect();
        notes.push(format!(
            "Merged from {}: each cell has its latest result.",
            words::some_of(&origins, 6)
        ));
        for part in merge
            .parts
            .iter()
            .filter(|part| !part.missing_origin.is_empty())
        {
            let [own, missing] =
                [&part.origin, &part.missing_origin].map(|name| words::printable(name));
            notes.push(format!("{own} is a retest of {missing}, which was not merged. Faults that {missing} has cleared still count here."));
        }
    }
    if !run.settings.excluded_hosts.is_empty() {
        notes.push(format!(
            "Left out with --exclude: {}.",
            rdmatrix_hostlist::fold(&run.settings.excluded_hosts)
        ));
    }
    let without: Vec<_> = run
        .rails()
        .filter(|rail| run.leaves_out_rping(*rail))
        .map(|rail| rail.0.to_string())
        .collect();
    if !without.is_empty() && run.column(rdmatrix_proto::Probe::Rping).is_some() {
        notes.push(format!(
            "rping was left out on rail {}, since no port there has an IP address.",
            without.join(", ")
        ));
    }
    if let Some(topology) = &run.topology {
        notes.extend(topology.warnings.iter().cloned());
        let unplaced = run
            .ports
            .iter()
            .filter(|port| port.leaf.is_none())
            .map(|port| port.host);
        if unplaced.clone().next().is_some() && !topology.switches.is_empty() {
            notes.push(format!(
                "The topology leaves out ports of {}, so no switch is named for them.",
                crate::issue::host_words(run, unplaced)
            ));
        }
    }
    if let flows @ 1.. = run.settings.flows {
        let missed =
            |links: f64| words::significant(100.0 * (1.0 - 1.0 / links).powf(flows.into()), 2);
        notes.push(format!("With {flows} flows, a cell misses one bad link in 4 with a chance of {}%, and one in 16 with {}%.", missed(4.0), missed(16.0)));
    }
    notes
}
