//! Each port against the others of its rail.

use super::Claim;
use crate::symptom::Symptom;
use crate::yardstick::percentile;
use crate::{Cause, Finding, Severity};
use rdmatrix_core::path::GidClass;
use rdmatrix_core::rails::{self, most_common};
use rdmatrix_core::{PortId, Run, plan, words};
use rdmatrix_proto::{Change, LinkLayer, PortFacts, PortState};
use std::collections::{BTreeMap, BTreeSet};

const SLOWNESS: Claim = Claim::Only(&[Symptom::Degraded, Symptom::Fetch]);

type Seen<'a> = (PortId, &'a PortFacts);

/// The ports that set the standard: the reference hosts' if there are any, however many new ones differ.
fn standard<'a>(run: &Run, ports: &[Seen<'a>]) -> Vec<Seen<'a>> {
    let of_reference: Vec<_> = ports.iter().copied().filter(|(id, _)| run.host_of(*id).reference).collect();
    if of_reference.is_empty() { ports.to_vec() } else { of_reference }
}

fn card(port: &PortFacts) -> String {
    let or_unknown = |text: &Option<String>| text.clone().unwrap_or_else(|| "unknown".to_owned());
    let (state, physical) = (port.state().name(), or_unknown(&port.physical_state));
    format!(
        "State {state}, physical state {physical}, link layer {}, board {}.",
        port.link_layer().name(),
        or_unknown(&port.board)
    )
}

/// What a port's not being active usually means, and what to do.
fn why_down(port: &PortFacts, usual_layer: Option<LinkLayer>) -> (&'static str, &'static str) {
    let physical = port.physical_state.as_deref().unwrap_or_default();
    match (port.state(), port.link_layer()) {
        (PortState::Init | PortState::Armed, _) => (
            "the link is up, but no subnet manager has configured it",
            "Start a subnet manager on this fabric (opensm, or the switch's), and check with `sminfo`.",
        ),
        (PortState::Unknown, _) => {
            ("its state cannot be read", "Read the kernel's log for the card's driver.")
        }
        (_, LinkLayer::Ethernet) if usual_layer == Some(LinkLayer::Infiniband) => (
            "down, and set to Ethernet while its rail is InfiniBand",
            "Look up the board id. A VPI card can be switched (mlxconfig LINK_TYPE_P1=1); an Ethernet-only model has to be replaced.",
        ),
        (_, LinkLayer::Infiniband) if usual_layer == Some(LinkLayer::Ethernet) => (
            "down, and set to InfiniBand while its rail is Ethernet",
            "Switch the port to Ethernet (mlxconfig LINK_TYPE_P1=2), if the board allows it.",
        ),
        (_, LinkLayer::Ethernet) if !port.software && usual_layer.is_none() => (
            "the link is down",
            "Check the cable, and that the interface and the switch port are up. If the switch is InfiniBand, this port can never \
             link: it is set to Ethernet, and the board id tells whether it is an Ethernet-only model.",
        ),
        _ if physical == "Polling" => (
            "the link is down, and sees nothing at the other end",
            "Check the cable, and that the switch port is enabled.",
        ),
        _ => ("the link is down", "Check the cable, and that the interface and the switch port are up."),
    }
}

fn down(run: &Run, id: PortId, usual_layer: Option<LinkLayer>) -> Option<Finding> {
    let flaps: Vec<_> = run
        .soak
        .iter()
        .filter(|event| event.port == id.0 && matches!(event.change(), Change::PortDown | Change::PortUp))
        .collect();
    if let Some(first) = flaps.first() {
        let when = |event: &rdmatrix_proto::SoakEvent| words::timestamp(event.time_ms / 1000);
        let mut finding = Finding::of_port(
            run,
            id,
            Cause::LinkDown,
            Severity::Error,
            format!("the link went down at {}", when(first)),
        );
        let told = |event| {
            format!(
                "Seen {} at {}.",
                if rdmatrix_proto::SoakEvent::change(event) == Change::PortUp { "up" } else { "down" },
                when(event)
            )
        };
        finding.evidence = flaps.iter().take(20).map(|event| told(event)).collect();
        return Some(
            finding.then(
                "Reseat or replace the cable and its modules, and read the switch's log for that time.",
            ),
        );
    }
    let port = [run.facts(id), run.opening_facts(id)].into_iter().flatten().find(|port| !port.is_active())?;
    let (meaning, step) = why_down(port, usual_layer);
    let finding = Finding::of_port(run, id, Cause::LinkDown, Severity::Error, meaning.to_owned())
        .because(card(port))
        .then(step);
    let was_active = [run.facts(id), run.opening_facts(id)].into_iter().flatten().any(PortFacts::is_active);
    Some(if was_active { finding.because("It was active for part of the run.") } else { finding })
}

fn missing(run: &Run, id: PortId) -> Option<Finding> {
    let host = run.host_of(id);
    let is_missing = run.facts(id).is_none()
        && host.ports.iter().any(|port| run.facts(*port).or(run.opening_facts(*port)).is_some());
    is_missing.then(|| {
        Finding::of_port(
            run,
            id,
            Cause::MissingPort,
            Severity::Error,
            "like hosts have a port here, and this one has none".to_owned(),
        )
        .because(format!(
            "It has {}.",
            words::count(host.facts.as_ref().map_or(0, |facts| facts.ports.len()), "RDMA port")
        ))
        .then("See whether `lspci` shows the card, and what the kernel's log says of its driver.")
    })
}

fn gids(run: &Run, active: &[Seen<'_>], found: &mut Vec<(Finding, Claim)>) {
    let roce = || active.iter().filter(|(_, port)| port.link_layer() == LinkLayer::Ethernet && !port.iwarp);
    let best = |port: &PortFacts| port.gids.iter().map(GidClass::of).max();
    // Half the ports may have lost their addresses, so the usual kind is the one that the better half has.
    let Some(Some(usual)) = percentile(
        &mut standard(run, &roce().copied().collect::<Vec<_>>())
            .iter()
            .map(|(_, port)| best(port))
            .collect::<Vec<_>>(),
        60,
    ) else {
        return;
    };
    for (id, port) in roce().filter(|(_, port)| best(port) < Some(usual)) {
        let is_routable = best(port) >= Some(GidClass::Ipv6);
        let interface = port.netdev.as_deref().unwrap_or("the port's interface");
        let severity = if is_routable { Severity::Warning } else { Severity::Error };
        let finding = Finding::of_port(run, *id, Cause::Gid, severity, format!("no {} GID, which its rail uses", usual.name()))
            .because(best(port).map_or("Its GID table is empty.".to_owned(), |class| format!("Its best GID is {}.", class.name())))
            .then(format!("Give {interface} an address in the rail's network. In a pod, check that the interface is in its namespace."));
        found.push((finding, if is_routable { Claim::Only(&[Symptom::Unprepared]) } else { Claim::All }));
    }
}

fn mtus(run: &Run, active: &[Seen<'_>], found: &mut Vec<(Finding, Claim)>) {
    let Some((usual, _)) = most_common(standard(run, active).iter().filter_map(|(_, port)| port.mtu)) else {
        return;
    };
    let count = active.iter().filter(|(_, port)| port.mtu == Some(usual)).count();
    for (id, port, mtu) in
        active.iter().filter_map(|(id, port)| Some((*id, port, port.mtu.filter(|mtu| *mtu != usual)?)))
    {
        let mut finding = Finding::of_port(run, id, Cause::MtuMismatch, Severity::Error, format!("RDMA MTU {mtu}, where its rail has {usual}"))
            .because(format!("{count} of the rail's {} active ports have {usual}.", active.len()))
            .because("The probes use the smaller MTU of each pair, and so may pass. Applications that use their own port's fail.")
            .then("Set one MTU on every interface of the rail.");
        finding.evidence.extend(
            port.netdev.as_ref().zip(port.netdev_mtu).map(|(name, mtu)| format!("{name} has the MTU {mtu}.")),
        );
        found.push((finding, Claim::Only(&[Symptom::Large, Symptom::Degraded, Symptom::Fetch])));
    }
}

fn rate_words(port: &PortFacts) -> String {
    let lanes = [port.width.map(|width| format!("{width}X")), port.speed.clone()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ");
    format!("{} Gb/s ({lanes})", port.rate_gbps.unwrap_or_default())
}

fn link_rate(run: &Run, (id, port): Seen<'_>, usual: Option<f64>) -> Option<Finding> {
    let (severity, against) = match usual.filter(|usual| port.rate_gbps.is_some_and(|rate| rate < *usual)) {
        Some(usual) => (Severity::Error, format!("where like ports have {usual} Gb/s")),
        None if port.link_layer() == LinkLayer::Infiniband && port.width == Some(1) => {
            (Severity::Warning, "on a single lane".to_owned())
        }
        None => return None,
    };
    let finding = Finding::of_port(
        run,
        id,
        Cause::Slow,
        severity,
        format!("the link came up at {}, {against}", rate_words(port)),
    );
    Some(finding.because(card(port)).then("Reseat the cable and check that it is rated for the speed. Then check the switch port's settings and the firmware."))
}

fn slot(run: &Run, (id, port): Seen<'_>, usual: Option<f64>) -> Option<Finding> {
    let (pcie, link) = (port.pcie?, port.link_gbps()?);
    let (carries, speed, width) = (pcie.gbps()?, pcie.speed?, pcie.width?);
    let (most_speed, most_width) = (pcie.max_speed.unwrap_or(speed), pcie.max_width.unwrap_or(width));
    let is_degraded = carries < rdmatrix_proto::pcie_gbps(most_speed, most_width);
    let severity = match (carries < link, is_degraded) {
        (true, _) if usual.is_some_and(|usual| carries < usual) => Severity::Error,
        (true, true) => Severity::Warning,
        (false, false) => return None,
        _ => Severity::Note,
    };
    let predicate =
        format!("its PCIe link carries {}, and its network link {}", words::rate(carries), words::rate(link));
    let mut finding = Finding::of_port(run, id, Cause::Slow, severity, predicate)
        .because(format!("PCIe trained at {speed} GT/s x{width}. The card can do {most_speed} GT/s x{most_width}."))
        .then("Reseat the card or move it to a wider slot, and check the slot's generation in the BIOS. Look again after a reboot.");
    if carries < rdmatrix_proto::pcie_gbps(speed, width) {
        finding = finding.because("The narrow link is a bridge above the card.");
    }
    finding.evidence.extend(
        usual
            .filter(|usual| carries < *usual)
            .map(|usual| format!("Like ports' slots carry {}.", words::rate(usual))),
    );
    Some(finding)
}

fn rates(run: &Run, active: &[Seen<'_>], found: &mut Vec<(Finding, Claim)>) {
    let mut boards: BTreeMap<_, Vec<Seen>> = BTreeMap::new();
    active
        .iter()
        .filter(|(_, port)| !port.software)
        .for_each(|seen| boards.entry(&seen.1.board).or_default().push(*seen));
    for like in boards.values() {
        // The upper quartile survives most of the fleet being slow, and a few ports being fast.
        let usual = |of: fn(&PortFacts) -> Option<f64>| {
            percentile(
                &mut standard(run, like).iter().filter_map(|(_, port)| of(port)).collect::<Vec<_>>(),
                75,
            )
        };
        let (rate, carries) = (usual(|port| port.rate_gbps), usual(|port| port.pcie?.gbps()));
        let findings =
            like.iter().flat_map(|seen| [link_rate(run, *seen, rate), slot(run, *seen, carries)]).flatten();
        found.extend(
            findings.map(|finding| {
                (finding.clone(), if finding.is_binding() { SLOWNESS } else { Claim::Nothing })
            }),
        );
    }
}

/// Ports that are on no rail, so that nobody takes them for tested.
fn unplanned(run: &Run) -> Vec<Finding> {
    let due: BTreeSet<_> =
        plan::assign(run).into_iter().map(|port| (port.host, port.device, port.port)).collect();
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (id, host) in run.host_ids().zip(&run.hosts) {
        let is_planned = |port: &PortFacts| host.ports.iter().any(|own| run.port(*own).name == port.name());
        for port in host.facts.iter().flat_map(|facts| &facts.ports) {
            if rails::is_chosen(&run.settings, &host.name, port)
                && !is_planned(port)
                && run.settings.rails.is_empty()
            {
                let is_due = port.is_active() && due.contains(&(id.0, port.device.clone(), port.port));
                let state = if is_due {
                    "it was first seen after the plan was made, so start a new run"
                } else if port.is_active() {
                    "it is active, but like hosts have no such port in use"
                } else {
                    why_down(port, None).0
                };
                groups.entry((port.name(), state, port.state(), is_due)).or_default().push(id);
            }
        }
    }
    let finding = |((name, meaning, state, is_due), hosts)| {
        // A link that is up was meant to be used.
        let severity = if matches!(state, PortState::Init | PortState::Armed | PortState::Active) {
            Severity::Warning
        } else {
            Severity::Note
        };
        let mut finding = Finding::of_hosts(
            run,
            hosts,
            Cause::Configuration,
            severity,
            format!("{name} was not tested: {meaning}"),
        );
        finding.unmeasured = is_due;
        finding.then("If it should be in use, name it with --rail, or set ports.per_host in a policy.")
    };
    groups.into_iter().map(finding).collect()
}

/// A rail that only some like hosts are on may be one whose switch is down.
fn sparse_rail(run: &Run, ports: &[PortId]) -> Option<Finding> {
    let hosts: Vec<_> = ports.iter().map(|port| run.port(*port).host).collect();
    let rail = run.port(*ports.first()?).rail.0;
    let predicate = match hosts.len() {
        1 if run.hosts.len() > 1 => {
            format!("{} was not tested, since no other host is on its rail", run.port(ports[0]).name)
        }
        count if count < run.hosts.len() => {
            format!("only these {count} of {} hosts are on rail {rail}", run.hosts.len())
        }
        _ => return None,
    };
    let finding = Finding::of_hosts(run, hosts, Cause::Configuration, Severity::Warning, predicate);
    Some(finding.then("If every host should be on it, give the rails with --rail. If not, leave it out with --exclude-devices."))
}

pub fn check(run: &Run) -> Vec<(Finding, Claim)> {
    let mut found = Vec::new();
    for rail in run.rails() {
        let ports: Vec<_> = run.ports_on(rail).collect();
        let active: Vec<Seen> = ports
            .iter()
            .filter_map(|id| Some((*id, run.facts(*id).filter(|port| port.is_active())?)))
            .collect();
        let usual_layer =
            most_common(active.iter().map(|(_, port)| port.link_layer())).map(|(layer, _)| layer);
        let dead = ports.iter().filter_map(|id| down(run, *id, usual_layer).or_else(|| missing(run, *id)));
        found.extend(dead.map(|finding| (finding, Claim::All)));
        gids(run, &active, &mut found);
        mtus(run, &active, &mut found);
        rates(run, &active, &mut found);
        found.extend(sparse_rail(run, &ports).map(|finding| (finding, Claim::Nothing)));
    }
    found.extend(unplanned(run).into_iter().map(|finding| (finding, Claim::Nothing)));
    found
}
