//! A localised fault, in words.

use crate::cell_words::{probe_error, worst_error};
use crate::explain::Case;
use crate::finding::host_words;
use crate::localise::{Lead, Part, Suspect};
use crate::symptom::{self, Symptom};
use crate::{Cause, Direction, Finding, Scope, Severity, Status};
use rdmatrix_core::{CellId, HostId, PortId, Run, rails, words};
use rdmatrix_proto::{Probe, Route};

fn ports_words(run: &Run, ports: &[PortId]) -> String {
    match ports {
        [port] => run.full_name(*port),
        _ if run.rail_count() == 1 => host_words(run, ports.iter().map(|port| run.port(*port).host)),
        _ => format!(
            "{} on rail {}",
            host_words(run, ports.iter().map(|port| run.port(*port).host)),
            run.port(ports[0]).rail.0
        ),
    }
}

fn switch_name(run: &Run, index: usize) -> String {
    run.topology.as_ref().map(|topology| topology.switches[index].name.clone()).unwrap_or_default()
}

fn subject(run: &Run, suspect: &Suspect, direction: Direction) -> String {
    let joint = if direction == Direction::Both { "<->" } else { "->" };
    match suspect {
        Suspect::Port(port) => run.full_name(*port),
        Suspect::Rail(rail) => format!("all of rail {}", rail.0),
        Suspect::Switch(Part::Uplink, index) => format!("the uplinks of switch {}", switch_name(run, *index)),
        Suspect::Switch(_, index) => format!("switch {}", switch_name(run, *index)),
        Suspect::Island(ports) => format!("{}, against the rest of the rail", ports_words(run, ports)),
        Suspect::Between(from, to) if from == to => format!("among {}", ports_words(run, from)),
        Suspect::Between(from, to) => format!("{} {joint} {}", ports_words(run, from), ports_words(run, to)),
        Suspect::Path(from, to) => format!("{} {joint} {}", run.full_name(*from), run.full_name(*to)),
        Suspect::Scattered => "many paths, without a pattern".to_owned(),
    }
}

fn suspects(run: &Run, lead: &Lead) -> (Scope, Vec<PortId>) {
    let mut touched: Vec<_> =
        lead.cells.iter().flat_map(|cell| <[PortId; 2]>::from(run.cells.ports(*cell))).collect();
    touched.sort_unstable();
    touched.dedup();
    match &lead.suspect {
        Suspect::Port(port) => (Scope::Port, vec![*port]),
        Suspect::Path(from, to) => (Scope::Path, vec![*from, *to]),
        Suspect::Between(from, to) => (
            Scope::Group,
            from.iter().chain(to.iter().filter(|port| !from.contains(port))).copied().collect(),
        ),
        Suspect::Island(ports) => (Scope::Group, ports.clone()),
        Suspect::Rail(_) | Suspect::Scattered => (Scope::Group, touched),
        Suspect::Switch(Part::Transit, _) => (Scope::Switch, Vec::new()),
        Suspect::Switch(_, index) => {
            let under = run.topology.as_ref().map(|topology| topology.under(*index)).unwrap_or_default();
            touched.retain(|port| run.port(*port).leaf.is_some_and(|leaf| under.contains(&leaf)));
            (Scope::Switch, touched)
        }
    }
}

fn cut_off(run: &Run, lead: &Lead) -> Vec<HostId> {
    let rail = run.port(run.cells.ports(lead.cells[0]).0).rail;
    let ports = match (&lead.suspect, &run.topology) {
        (Suspect::Island(ports), _) => ports.clone(),
        (Suspect::Between(from, to), _) if from.len().min(to.len()) > 2 => {
            std::cmp::min_by_key(from, to, |side| (side.len(), side[0])).clone()
        }
        (Suspect::Switch(Part::Uplink | Part::Whole, index), Some(topology)) => {
            let under = topology.under(*index);
            run.ports_on(rail)
                .filter(|port| run.port(*port).leaf.is_some_and(|leaf| under.contains(&leaf)))
                .collect()
        }
        _ => Vec::new(),
    };
    let is_lesser = 2 * ports.len() <= run.ports_on(rail).count();
    ports
        .into_iter()
        .filter(|_| is_lesser)
        .map(|port| run.port(port).host)
        .filter(|host| !run.host(*host).reference)
        .collect()
}

pub(crate) fn predicate(cause: Cause, symptom: Symptom) -> &'static str {
    match (cause, symptom) {
        (Cause::RdmaDropped, _) => "RDMA is dropped while IP passes",
        (Cause::Unreachable, Symptom::Cm) => "IP fails, so rdma_cm cannot connect",
        (Cause::Unreachable, _) => "nothing gets through",
        (Cause::PartialPath, _) => "some flows are always lost",
        (Cause::PathMtu, _) => "full-sized packets are dropped",
        (Cause::CmBlocked, _) => "rdma_cm cannot connect, though RDMA itself passes",
        (Cause::TrafficClass, _) => "this traffic class is dropped, while another passes",
        (Cause::Miscabled, _) => "cabled to another rail",
        (Cause::Gid, Symptom::Lost) => "the preferred GIDs do not reach each other",
        (Cause::Gid, _) => "no usable address",
        (Cause::Pkey, _) => "no shared partition",
        (Cause::Slow, _) => "slow",
        (Cause::Loss, _) => "packets are lost",
        (Cause::Flaky, _) => "fails at times",
        (Cause::Memlock, _) => "memory cannot be locked",
        (Cause::LinkDown, _) => "the port was not active for part of the run",
        (_, Symptom::Lost) => "RDMA fails",
        (_, Symptom::Large) => "large writes fail at every MTU",
        (_, Symptom::Echo) => "the payload arrives, but its acknowledgement does not",
        (_, Symptom::Degraded | Symptom::Fetch) => "transfers fail although small writes pass",
        _ => "could not be tested",
    }
}

fn next_steps(cause: Cause, suspect: &Suspect) -> Vec<&'static str> {
    let of_cause = match cause {
        Cause::RdmaDropped => {
            "Look for what treats RoCE (UDP port 4791) or its traffic class apart from other IP: an ACL, or a DSCP or priority map."
        }
        Cause::Unreachable => {
            "Check the VLAN, the addresses and routes, or the subnet manager's tables, along the way."
        }
        Cause::PartialPath => {
            "One member of a bond or of a set of equal paths is bad. Send a failing flow, and watch which link's drop counters rise."
        }
        Cause::PathMtu => {
            "Raise the switch ports' MTU to the hosts' (at least 4200 for an RDMA MTU of 4096), or lower it on every host."
        }
        Cause::CmBlocked => {
            "Connection requests travel as management datagrams on queue pair 1. Look for a filter on them, and check both hosts' routes."
        }
        Cause::Miscabled => "Move the cable to its own rail's switch.",
        Cause::Gid => {
            "Compare the ports' addresses and GID tables with `rdmatrix inventory`, and fix the address or its route."
        }
        Cause::TrafficClass => {
            "If jobs use the class that passes, give it with --traffic-class. If not, compare the DSCP maps and ACLs of the hosts and the switches."
        }
        Cause::Pkey => {
            "Add the ports to one partition in the subnet manager, at least one of each pair as a full member."
        }
        Cause::Slow => {
            "Run `rdmatrix pair` on one of these cells, and look for a rate limit, pause frames or a busy processor."
        }
        Cause::Loss | Cause::Flaky => {
            "Read the error and discard counters at both ends of each cable on the way."
        }
        Cause::Memlock => "Raise `ulimit -l` for the agent, or lower --size, --depth or --qps.",
        Cause::NoVerbs => "Install libibverbs1, ibverbs-providers and librdmacm1, or rdma-core.",
        Cause::Configuration => {
            "Check the ports' addresses and routing rules, or choose ports with --devices and --rail."
        }
        _ => "Run `rdmatrix pair` on one of these cells, and read the kernel's log on both hosts.",
    };
    let of_hardware = !matches!(
        cause,
        Cause::Miscabled
            | Cause::Gid
            | Cause::Pkey
            | Cause::Memlock
            | Cause::NoVerbs
            | Cause::Configuration
            | Cause::PathMtu
            | Cause::TrafficClass
    );
    let of_suspect = match suspect {
        Suspect::Port(_) | Suspect::Path(..) | Suspect::Between(..) => {
            "Swap the card, the cable or the switch port, one at a time, run again with --retest, and see which the fault follows."
        }
        Suspect::Switch(..) => {
            "Check that switch's links and compare its configuration with its neighbours'."
        }
        Suspect::Island(_) => {
            "Check the links between the switches of the two sides. With --topology, a finding can name the switch."
        }
        Suspect::Rail(_) | Suspect::Scattered => {
            "Look at what all of them share: the switches' configuration, the hosts' image, and this run's options."
        }
    };
    [of_cause].into_iter().chain(of_hardware.then_some(of_suspect)).collect()
}

/// What sets the hosts apart from the rest. It is evidence, never a cause.
fn shared_model(run: &Run, ports: &[PortId]) -> Option<String> {
    let model = |host: &rdmatrix_core::run::Host| host.facts.as_ref()?.model.clone();
    let (shared, count) = rails::most_common(ports.iter().filter_map(|port| model(run.host_of(*port))))?;
    let stands_out =
        count == ports.len() && count > 1 && run.hosts.iter().filter_map(model).any(|other| other != shared);
    stands_out
        .then(|| format!("{} are all of the model {shared}. That may be chance.", ports_words(run, ports)))
}

fn observations(case: &Case<'_>, symptom: Symptom, lead: &Lead) -> Vec<String> {
    let Case { run, yardstick, trials, grades, .. } = case;
    let example =
        lead.cells.iter().copied().min_by_key(|cell| !grades.of(*cell).is_bad()).unwrap_or(lead.cells[0]);
    let (source, destination) = run.cells.ports(example);
    let which = if lead.cells.len() == 1 {
        String::new()
    } else {
        format!("{}, such as ", words::count(lead.cells.len(), "cell"))
    };
    let is_slow = |probe: &Probe| {
        symptom == Symptom::Degraded && grades.of_probe(*probe, example) == Some(Status::Slow)
    };
    let slowness = run.probes().find(is_slow).map(|probe| {
        format!("{}: {}", probe.name(), probe_error(run, yardstick, trials, probe, example, Status::Slow))
    });
    let error = slowness.unwrap_or_else(|| worst_error(run, yardstick, trials, grades, example));
    let mut lines =
        vec![format!("{which}{} -> {}: {error}.", run.full_name(source), run.full_name(destination))];
    let route = run.route(source, destination, &run.wishes(source, destination)).ok();
    if let Some([Route { local: Some(from), remote: Some(to), remote_lid: 0, .. }, _]) = route {
        let class = run.spec(Probe::Reach, source, destination).traffic_class;
        lines.push(format!("That cell goes from {from} to {to}, in traffic class {class}."));
    }
    if let Some((Probe::Reach, _)) = symptom::failure(run, example) {
        match grades.of_probe(Probe::Rping, example) {
            Some(Status::Fail) => lines.push("It fails with rdma_cm (rping) as well as without.".to_owned()),
            Some(Status::Pass) => {
                lines.push("rping, which sends 64 bytes through rdma_cm, passes.".to_owned())
            }
            _ => {}
        }
    }
    let is_echo = |cell: &&CellId| {
        let reverse = run.cells.reverse(**cell).filter(|reverse| lead.cells.binary_search(reverse).is_err());
        reverse.is_some_and(|reverse| symptom::of(run, grades, trials, reverse) == Some(Symptom::Echo))
    };
    if lead.cells.iter().take(8).any(|cell| is_echo(&cell)) {
        lines.push(
            "The opposite direction fails only because its acknowledgements are lost: its payload arrives."
                .to_owned(),
        );
    }
    if let Suspect::Between(from, to) = &lead.suspect {
        lines.extend([from, to].into_iter().filter_map(|side| shared_model(run, side)));
    }
    lines
}

pub(crate) fn finding(
    case: &Case<'_>,
    symptom: Symptom,
    lead: Lead,
    (cause, severity): (Cause, Severity),
    proof: Vec<String>,
) -> Finding {
    let run = case.run;
    let (scope, ports) = suspects(run, &lead);
    let has_ends = matches!(lead.suspect, Suspect::Port(_) | Suspect::Switch(..) | Suspect::Island(_));
    let way = match lead.direction {
        _ if !has_ends || symptom >= Symptom::NoPath || cause == Cause::Miscabled => "",
        Direction::In => ", inbound",
        Direction::Out => ", outbound",
        Direction::Both => ", both ways",
    };
    let ties: Vec<_> = lead.ties.iter().map(|tie| subject(run, tie, lead.direction)).collect();
    let mut subject = subject(run, &lead.suspect, lead.direction);
    if !ties.is_empty() {
        subject += &format!(" (or, as likely, {})", words::some_of(&ties, 3));
    }
    let mut finding =
        Finding::new(scope, cause, severity, &subject, format!("{}{way}", predicate(cause, symptom)))
            .with_ports(run, ports);
    let switch = |suspect: &Suspect| {
        if let Suspect::Switch(_, index) = suspect { Some(switch_name(run, *index)) } else { None }
    };
    finding.switches = [&lead.suspect].into_iter().chain(&lead.ties).filter_map(switch).collect();
    finding.cut_off = cut_off(run, &lead);
    let tied_end = |tie: &Suspect| match (&lead.suspect, tie) {
        (Suspect::Path(..), Suspect::Port(port)) => Some(run.port(*port).host),
        _ => None,
    };
    finding.tied_hosts = lead.ties.iter().filter_map(tied_end).collect();
    finding.evidence = [observations(case, symptom, &lead), proof].concat();
    finding.next_steps = next_steps(cause, &lead.suspect).into_iter().map(str::to_owned).collect();
    (finding.direction, finding.ties, finding.symptom, finding.cells) =
        (lead.direction, ties, Some(symptom), lead.cells);
    finding
}
