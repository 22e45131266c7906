//! The policy's rules about ports and counters, the figures that its rules need, and its waivers.
//! Its rules about readings are part of the yardstick.

use super::counters::is_stuck;
use crate::finding::{Cause, Finding, Scope, Severity, Topic};
use rdmatrix_core::policy::{Bandwidth, Policy, Waiver};
use rdmatrix_core::topology::End;
use rdmatrix_core::{HostId, PortId, Run, cells, rails, words};
use rdmatrix_proto::{Plan, PortFacts, Probe};
use std::collections::{BTreeMap, BTreeSet};
use wildmatch::WildMatch;

#[derive(Default)]
struct Outcome {
    broken: Vec<Finding>,
    /// For each rule that cannot be judged, and why not, the hosts where it cannot.
    unmeasured: BTreeMap<String, BTreeSet<HostId>>,
}

impl Outcome {
    /// `fault` is `None` if the figure is unknown, and holds what is wrong if the rule is broken.
    fn judge(
        &mut self,
        run: &Run,
        port: PortId,
        topic: Topic,
        rule: &str,
        fault: Option<Option<String>>,
    ) {
        match fault {
            None => {
                let why = format!("{rule} needs a figure that was not read");
                self.unmeasured
                    .entry(why)
                    .or_default()
                    .insert(run.port(port).host);
            }
            Some(None) => {}
            Some(Some(fault)) => {
                let predicate = format!("{fault} (the policy's {rule})");
                let finding =
                    Finding::of_port(run, port, Cause::Policy, Severity::Error, predicate);
                self.broken.push(
                    finding
                        .about(topic)
                        .then("Bring the port in line with the policy, or add a waiver."),
                );
            }
        }
    }

    fn settings(&mut self, run: &Run, policy: &Policy, id: PortId, port: &PortFacts) {
        let rules = &policy.ports;
        if let Some(least) = rules.rate_gbps {
            let fault = |rate: f64| {
                (rate < least).then(|| format!("its rate is {rate} Gb/s, below {least}"))
            };
            self.judge(
                run,
                id,
                Topic::LinkRate,
                "ports.rate_gbps",
                port.nominal_gbps().map(fault),
            );
        }
        if let Some(wanted) = rules.mtu {
            self.judge(
                run,
                id,
                Topic::Mtu,
                "ports.mtu",
                port.mtu
                    .map(|mtu| (mtu != wanted).then(|| format!("its MTU is {mtu}, not {wanted}"))),
            );
        }
        if !rules.firmware.is_empty() {
            let is_allowed = |release: &str| {
                rules
                    .firmware
                    .iter()
                    .any(|allowed| WildMatch::new(allowed).matches(release))
            };
            let fault = |release: &String| {
                (!is_allowed(release)).then(|| format!("its firmware {release} is not allowed"))
            };
            self.judge(
                run,
                id,
                Topic::Firmware,
                "ports.firmware",
                port.firmware.as_ref().map(fault),
            );
        }
    }

    fn port(&mut self, run: &Run, policy: &Policy, id: PortId, port: &PortFacts) {
        // A reference host of an older kind is still a good witness.
        if !run.host_of(id).reference {
            self.settings(run, policy, id, port);
        }
        for name in &policy.counters.must_not_rise {
            let before = run
                .opening_facts(id)
                .and_then(|port| port.counters.get(name));
            let ends = before
                .zip(port.counters.get(name))
                .filter(|_| run.host_of(id).closed);
            // One that fell was cleared in between.
            let ends = ends.filter(|(before, after)| {
                before < after || (before == after && !is_stuck(**after))
            });
            let name = words::printable(name);
            let fault = ends.map(|(before, after)| {
                (after > before).then(|| format!("{name} rose by {}", after - before))
            });
            self.judge(
                run,
                id,
                Topic::Counters,
                &format!("counters.must_not_rise for {name}"),
                fault,
            );
        }
    }

    fn need_link_rate(&mut self, run: &Run, policy: &Policy, id: PortId) {
        let Some(port) = run.facts(id).filter(|port| port.is_active()) else {
            return;
        };
        for (table, rules) in Probe::OF_CELLS
            .into_iter()
            .filter_map(|probe| policy.bandwidth_of(probe))
        {
            if rules.min_share_of_link.is_some() {
                self.judge(
                    run,
                    id,
                    Topic::LinkRate,
                    &format!("{table}.min_share_of_link"),
                    port.link_gbps().map(|_| None),
                );
            }
        }
    }

    fn into_findings(self, run: &Run) -> Vec<Finding> {
        let unmeasured = self.unmeasured.into_iter().map(|(rule, hosts)| {
            let mut finding = Finding::of_hosts(
                run,
                hosts.into_iter().collect(),
                Cause::Policy,
                Severity::Warning,
                format!("the policy's {rule}"),
            );
            finding.unmeasured = true;
            finding.then(
                "Run again so that the figure is measured, or take the rule out of the policy.",
            )
        });
        self.broken.into_iter().chain(unmeasured).collect()
    }

    fn need(&mut self, run: &Run, rule: &str, probe: Probe) {
        if run.column(probe).is_none() {
            self.unmeasured.insert(
                format!("{rule} needs the probe {}, which was not run", probe.name()),
                run.host_ids().collect(),
            );
        }
    }
}

/// Whether the run is a retest that relies on readings which only the run before it has.
fn leaves_out_cells(run: &Run) -> bool {
    let whole = |plan: &Plan| {
        cells::count(&Plan {
            listed: false,
            ..plan.clone()
        })
    };
    run.settings.retest.is_some()
        && run
            .plan
            .as_ref()
            .is_some_and(|plan| whole(plan) > run.cells.len() as u64)
}

/// The rules about ports and their counters.
fn of_ports(run: &Run, policy: &Policy) -> Outcome {
    let mut outcome = Outcome::default();
    let active = |port: PortId| run.facts(port).filter(|facts| facts.is_active());
    run.port_ids()
        .filter_map(|id| Some((id, active(id)?)))
        .for_each(|(id, port)| outcome.port(run, policy, id, port));
    for (id, host) in run
        .host_ids()
        .zip(&run.hosts)
        .filter(|(_, host)| host.facts.is_some() && !host.reference)
    {
        let count = host.ports.iter().filter_map(|port| active(*port)).count();
        if let Some(least) = policy.ports.per_host.filter(|least| count < *least) {
            let predicate = format!(
                "{} under test, not {least} (the policy's ports.per_host)",
                words::count(count, "active port")
            );
            let mut finding =
                Finding::of_hosts(run, vec![id], Cause::Policy, Severity::Error, predicate);
            // Ports that are down or missing explain it only if there would be enough with them.
            finding.topic = (host.ports.len() >= least).then_some(Topic::PortCount);
            outcome
                .broken
                .push(finding.then("Bring up the missing ports, or add a waiver."));
        }
    }
    outcome
}

/// Those rules alone, for a host that has no peer.
pub fn check_ports(run: &Run, policy: &Policy) -> Vec<Finding> {
    of_ports(run, policy).into_findings(run)
}

pub fn check(run: &Run, policy: &Policy) -> Vec<Finding> {
    let mut outcome = of_ports(run, policy);
    for port in run.port_ids() {
        outcome.need_link_rate(run, policy, port);
    }
    for probe in Probe::OF_CELLS {
        if let Some((table, _)) = policy
            .bandwidth_of(probe)
            .filter(|(_, rules)| **rules != Bandwidth::default())
        {
            outcome.need(run, table, probe);
        }
    }
    if policy.latency.max_us.is_some() && run.column(Probe::Latency).is_none() {
        outcome.need(run, "latency.max_us", Probe::Reach);
    }
    if policy.latency.max_p99_us.is_some() {
        outcome.need(run, "latency.max_p99_us", Probe::Latency);
    }
    if leaves_out_cells(run)
        && policy.asks_more_than(&Policy::parse(&run.settings.policy).unwrap_or_default())
    {
        let rule = "rules are stricter than those by which this retest left cells out; give it to `run --retest`";
        outcome
            .unmeasured
            .insert(rule.to_owned(), run.host_ids().collect());
    }
    outcome.into_findings(run)
}

fn applies(run: &Run, waiver: &Waiver, finding: &Finding) -> bool {
    let is_listed = |host: &HostId| {
        waiver
            .hosts
            .iter()
            .any(|name| name.eq_ignore_ascii_case(&run.host(*host).name))
    };
    let is_port = |pattern: &String| {
        let is_named = |port: &PortId| {
            run.facts(*port)
                .is_some_and(|facts| rails::matches(pattern, &run.host_of(*port).name, facts))
        };
        finding.scope != Scope::Host
            && !finding.port_ids.is_empty()
            && finding.port_ids.iter().all(is_named)
    };
    let is_named = |end: &End| {
        waiver.hosts.iter().any(|name| {
            end.node
                .as_ref()
                .is_some_and(|node| name.eq_ignore_ascii_case(node))
        })
    };
    let has_suspects = if finding.host_ids.is_empty() {
        !finding.links.is_empty()
            && finding
                .links
                .iter()
                .all(|link| is_named(&link.from) || is_named(&link.to))
    } else {
        finding.host_ids.iter().all(is_listed)
    };
    has_suspects
        && waiver.port.as_ref().is_none_or(is_port)
        && waiver
            .cause
            .as_ref()
            .is_none_or(|cause| cause.eq_ignore_ascii_case(finding.cause.name()))
}

/// A waiver excuses a fault that was measured. It never stands in for a measurement.
pub fn waive(run: &Run, policy: &Policy, now: u64, findings: &mut [Finding]) {
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.severity == Severity::Error)
    {
        let (current, expired): (Vec<_>, Vec<_>) = policy
            .waivers
            .iter()
            .filter(|waiver| applies(run, waiver, finding))
            .partition(|waiver| waiver.holds_at(now));
        finding.waived = current
            .first()
            .map(|waiver| format!("{} (until {})", waiver.reason, waiver.expires));
        finding.evidence.extend(expired.iter().map(|waiver| {
            format!(
                "A waiver for this ended on {}: {}",
                waiver.expires, waiver.reason
            )
        }));
    }
}
