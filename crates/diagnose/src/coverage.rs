//! What a verdict covers, and what it does not.

use rdmatrix_core::{Run, words};

pub(crate) fn notes(run: &Run) -> Vec<String> {
    let mut notes = Vec::new();
    if run.is_simulated() {
        notes.push("Simulated: no real fabric was measured.".to_owned());
    }
    notes.extend(crate::networks::sentences(run));
    let on_trial = run.plan.iter().flat_map(|plan| &plan.ports).filter(|port| port.by_trial);
    if on_trial.clone().next().is_some() {
        let rails = crate::networks::rail_words(
            on_trial.map(|port| port.rail).collect::<std::collections::BTreeSet<_>>(),
        );
        notes.push(format!("The virtual functions of {rails} were paired by trying which reach each other."));
    }
    if run.is_sampled() {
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
    let without: Vec<_> =
        run.rails().filter(|rail| run.leaves_out_rping(*rail)).map(|rail| rail.0.to_string()).collect();
    if !without.is_empty() && run.column(rdmatrix_proto::Probe::Rping).is_some() {
        notes.push(format!(
            "rping was left out on rail {}, since no port there has an IP address.",
            without.join(", ")
        ));
    }
    if let Some(topology) = &run.topology {
        notes.extend(topology.warnings.iter().cloned());
        let unplaced = run.ports.iter().filter(|port| port.leaf.is_none()).map(|port| port.host);
        if unplaced.clone().next().is_some() && !topology.switches.is_empty() {
            notes.push(format!(
                "The topology leaves out ports of {}, and serves for the others.",
                crate::finding::host_words(run, unplaced)
            ));
        }
    }
    if let flows @ 1.. = run.settings.flows {
        let missed = |links: f64| words::significant(100.0 * (1.0 - 1.0 / links).powf(flows.into()), 2);
        notes.push(format!("With {flows} flows, a cell misses one bad link in 4 with a chance of {}%, and one in 16 with {}%.", missed(4.0), missed(16.0)));
    }
    notes
}
