//! One thing to repair.

use crate::symptom::Symptom;
use rdmatrix_core::{CellId, HostId, PortId, Run, hosts, words};
use schemars::JsonSchema;
use serde::Serialize;

macro_rules! named {
    ($(#[$doc:meta])* $kind:ident { $($variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, schemars::JsonSchema)]
        pub enum $kind { $(#[serde(rename = $name)] $variant,)* }

        impl $kind {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}
pub(crate) use named;

named! {
    /// What kind of thing is suspect.
    Scope { Switch = "switch", Group = "group", Host = "host", Port = "port", Path = "path", }
}

named! {
    /// As seen from the suspect. A path or group that fails one way is `out`, from its first end.
    Direction { In = "in", Out = "out", Both = "both", }
}

impl Direction {
    /// Whether a payload from one port to another passes `port` in this direction.
    pub(crate) fn carries(self, port: PortId, (from, to): (PortId, PortId)) -> bool {
        (port == from && self != Self::In) || (port == to && self != Self::Out)
    }
}

named! {
    /// An error fails the run.
    Severity { Error = "error", Warning = "warning", Note = "note", }
}

named! {
    /// docs/causes.md explains each. Later releases may add more.
    Cause {
        RdmaDropped = "rdma-dropped",
        Unreachable = "unreachable",
        PartialPath = "partial-path",
        PathMtu = "path-mtu",
        MtuMismatch = "mtu-mismatch",
        CmBlocked = "cm-blocked",
        Gid = "gid",
        Pkey = "pkey",
        Slow = "slow",
        Loss = "loss",
        Flaky = "flaky",
        LinkDown = "link-down",
        MissingPort = "missing-port",
        Miscabled = "miscabled",
        Memlock = "memlock",
        AgentLost = "agent-lost",
        NoVerbs = "no-verbs",
        Firmware = "firmware",
        Configuration = "configuration",
        Counters = "counters",
        Incast = "incast",
        Policy = "policy",
        Unknown = "unknown",
        TrafficClass = "traffic-class",
        DuplicateAddress = "duplicate-address",
        Neighbour = "neighbour",
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub scope: Scope,
    /// The suspects' hosts. For a path, from and then to. For a switch, those behind it.
    pub hosts: Vec<String>,
    /// The suspect ports, such as `gpu01/mlx5_0:1`, in the same order.
    pub ports: Vec<String>,
    /// The suspect switch, or all those that the evidence cannot tell apart.
    pub switches: Vec<String>,
    pub direction: Direction,
    pub cause: Cause,
    pub severity: Severity,
    pub summary: String,
    pub evidence: Vec<String>,
    pub next_steps: Vec<String>,
    /// Other suspects that explain the same cells as well.
    pub ties: Vec<String>,
    /// How many cells it explains.
    pub cell_count: usize,
    /// The reason and expiry of the waiver that keeps it out of the verdict.
    pub waived: Option<String>,
    #[serde(skip)]
    pub cells: Vec<CellId>,
    #[serde(skip)]
    pub host_ids: Vec<HostId>,
    #[serde(skip)]
    pub port_ids: Vec<PortId>,
    /// The hosts that the fault parts from the greater rest of their rail.
    #[serde(skip)]
    pub(crate) cut_off: Vec<HostId>,
    /// The ends of a path whose ports may as well be at fault.
    #[serde(skip)]
    pub(crate) tied_hosts: Vec<HostId>,
    /// What the summary says of the suspect.
    #[serde(skip)]
    predicate: String,
    #[serde(skip)]
    pub(crate) symptom: Option<Symptom>,
    /// Something that the verdict needs was not measured on the suspects.
    #[serde(skip)]
    pub(crate) unmeasured: bool,
}

/// A folded list that is short enough for a sentence.
pub(crate) fn host_words(run: &Run, ids: impl IntoIterator<Item = HostId>) -> String {
    let mut names: Vec<_> = ids.into_iter().map(|host| run.host(host).name.clone()).collect();
    names.sort_by(|a, b| natord::compare(a, b));
    names.dedup();
    Some(hosts::fold(&names)).filter(|folded| folded.len() <= 80).unwrap_or_else(|| words::some_of(&names, 4))
}

impl Finding {
    pub(crate) fn new(
        scope: Scope,
        cause: Cause,
        severity: Severity,
        subject: &str,
        predicate: String,
    ) -> Self {
        Self {
            scope,
            cause,
            severity,
            direction: Direction::Both,
            summary: format!("{subject}: {predicate}"),
            predicate,
            hosts: Vec::new(),
            ports: Vec::new(),
            switches: Vec::new(),
            evidence: Vec::new(),
            next_steps: Vec::new(),
            ties: Vec::new(),
            cell_count: 0,
            waived: None,
            cells: Vec::new(),
            host_ids: Vec::new(),
            port_ids: Vec::new(),
            cut_off: Vec::new(),
            tied_hosts: Vec::new(),
            symptom: None,
            unmeasured: false,
        }
    }

    pub(crate) fn of_port(
        run: &Run,
        port: PortId,
        cause: Cause,
        severity: Severity,
        predicate: String,
    ) -> Self {
        Self::new(Scope::Port, cause, severity, &run.full_name(port), predicate).with_ports(run, vec![port])
    }

    /// Of one host, or of a group. An error of a group makes no host bad by itself, so errors go host by host.
    pub(crate) fn of_hosts(
        run: &Run,
        ids: Vec<HostId>,
        cause: Cause,
        severity: Severity,
        predicate: String,
    ) -> Self {
        let scope = if ids.len() == 1 { Scope::Host } else { Scope::Group };
        let subject = host_words(run, ids.iter().copied());
        Self { host_ids: ids, ..Self::new(scope, cause, severity, &subject, predicate) }
    }

    /// A warning or a note that holds for these ports, of however many hosts.
    pub(crate) fn of_ports(
        run: &Run,
        ports: impl IntoIterator<Item = PortId>,
        cause: Cause,
        severity: Severity,
        predicate: String,
    ) -> Self {
        let mut ports: Vec<_> = ports.into_iter().collect();
        ports.sort_unstable();
        ports.dedup();
        if let [port] = ports[..] {
            return Self::of_port(run, port, cause, severity, predicate);
        }
        let mut hosts: Vec<_> = ports.iter().map(|port| run.port(*port).host).collect();
        hosts.dedup();
        Self::of_hosts(run, hosts, cause, severity, predicate).with_ports(run, ports)
    }

    /// An error that is the own fault of each of these ports.
    pub(crate) fn of_each_port(run: &Run, ports: Vec<PortId>, cause: Cause, predicate: String) -> Self {
        let names: Vec<_> = ports.iter().map(|port| run.full_name(*port)).collect();
        let subject = if names.len() == 2 { names.join(" and ") } else { words::some_of(&names, 4) };
        Self::new(Scope::Port, cause, Severity::Error, &subject, predicate).with_ports(run, ports)
    }

    pub(crate) fn with_ports(mut self, run: &Run, ports: Vec<PortId>) -> Self {
        let mut seen = rustc_hash::FxHashSet::default();
        self.host_ids =
            ports.iter().map(|port| run.port(*port).host).filter(|host| seen.insert(*host)).collect();
        Self { port_ids: ports, ..self }
    }

    pub(crate) fn because(mut self, evidence: impl Into<String>) -> Self {
        self.evidence.push(evidence.into());
        self
    }

    pub(crate) fn then(mut self, step: impl Into<String>) -> Self {
        self.next_steps.push(step.into());
        self
    }

    /// It fails a run, unless it is only about reference hosts.
    pub fn is_binding(&self) -> bool {
        self.severity == Severity::Error && self.waived.is_none()
    }
}

/// Makes one finding of those that say the same of all of a host's ports, or of its swapped cables.
fn merge_by_host(run: &Run, mut group: Vec<Finding>) -> Vec<Finding> {
    let host = run.host(group[0].host_ids[0]);
    let is_whole = group.len() == host.ports.len() && group[0].cause != Cause::Miscabled;
    if group.len() < 2 || !(is_whole || group[0].cause == Cause::Miscabled) {
        return group;
    }
    let names: Vec<_> = group.iter().map(|finding| run.full_name(finding.port_ids[0])).collect();
    let mut merged = group.remove(0);
    for other in group {
        merged.port_ids.extend(other.port_ids);
        merged.cells.extend(other.cells);
        let known = merged.evidence.clone();
        merged
            .evidence
            .extend(other.evidence.into_iter().filter(|line| !known.contains(line) && known.len() < 8));
    }
    let subject =
        if is_whole { format!("{}, on all {} ports", host.name, names.len()) } else { names.join(" and ") };
    merged.summary = format!("{subject}: {}", merged.predicate);
    merged.scope = if is_whole { Scope::Host } else { Scope::Port };
    vec![merged]
}

/// What is built so on a thousand hosts is said once.
fn merge_notes(run: &Run, findings: Vec<Finding>) -> Vec<Finding> {
    let is_of_port = |finding: &Finding| finding.scope == Scope::Port && finding.severity == Severity::Note;
    let (notes, mut findings): (Vec<_>, Vec<_>) = findings.into_iter().partition(is_of_port);
    let mut groups = std::collections::BTreeMap::<_, Vec<PortId>>::new();
    for Finding { cause, predicate, evidence, next_steps, port_ids, .. } in notes {
        groups.entry((cause, predicate, evidence, next_steps)).or_default().extend(port_ids);
    }
    for ((cause, predicate, evidence, next_steps), ports) in groups {
        findings.push(Finding {
            evidence,
            next_steps,
            ..Finding::of_ports(run, ports, cause, Severity::Note, predicate)
        });
    }
    findings
}

/// Merges, names and orders findings.
pub(crate) fn tidy(run: &Run, findings: Vec<Finding>) -> Vec<Finding> {
    let is_of_one_host = |finding: &Finding| finding.scope == Scope::Port && finding.host_ids.len() == 1;
    let (of_ports, mut findings): (Vec<_>, Vec<_>) =
        merge_notes(run, findings).into_iter().partition(is_of_one_host);
    let mut groups = std::collections::BTreeMap::<_, Vec<_>>::new();
    for finding in of_ports {
        groups
            .entry((finding.host_ids[0], finding.cause, finding.severity, finding.predicate.clone()))
            .or_default()
            .push(finding);
    }
    findings.extend(groups.into_values().flat_map(|group| merge_by_host(run, group)));
    for finding in &mut findings {
        finding.cells.sort_unstable();
        finding.cells.dedup();
        finding.cell_count = finding.cells.len();
        finding.hosts = finding.host_ids.iter().map(|host| run.host(*host).name.clone()).collect();
        finding.ports = finding.port_ids.iter().map(|port| run.full_name(*port)).collect();
    }
    let rank = |finding: &Finding| {
        (finding.severity, std::cmp::Reverse(finding.cell_count), finding.scope, finding.cause)
    };
    findings.sort_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| natord::compare(&a.summary, &b.summary)));
    findings
}
