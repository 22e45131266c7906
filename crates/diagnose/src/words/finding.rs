//! An issue as the files and the terminal show it.

use super::subject::{subject, summary};
use super::text;
use crate::issue::{Cause, Direction, Issue, Outage, Part, Scope, Severity, Suspect};
use rdmatrix_run::time::Moment;
use rdmatrix_run::{PortId, Run};
use rdmatrix_topology::Link;
use rdmatrix_topology::cabling::Index;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use std::cmp::Reverse;

/// A finding of more ports than this does not say where each is.
const MOST_PLACED: usize = 4;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    /// The same for the same fault of the same suspects, in any run.
    pub id: String,
    pub scope: Scope,
    /// The suspects' hosts. For a path, from and then to. For a switch, those behind it.
    pub hosts: Vec<String>,
    /// The suspect ports, such as `gpu01/mlx5_0:1`, in the same order.
    pub ports: Vec<String>,
    /// For `gpu-direct`, the GPU of each suspect port, such as `gpu01/0000:19:00.0`.
    pub gpus: Vec<String>,
    /// The suspect switch, or all those that the evidence cannot tell apart.
    pub switches: Vec<String>,
    /// The suspect cable, or all those that the evidence cannot tell apart. For a port, its own cable, where that is known.
    pub links: Vec<Link>,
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
    /// About when it began, in seconds since the run did. Null if it was there from the start, or that is not known.
    pub began_s: Option<f64>,
    /// About when it ended. Null if it was still there at the end, or that is not known.
    pub ended_s: Option<f64>,
    /// Each time that it was there, for a fault that began or ended during the run.
    pub outages: Vec<TimeSpan>,
    /// For a loss that datagrams have counted, the share that is lost of those that meet the suspect.
    pub loss_share: Option<f64>,
    /// The reason and expiry of the waiver that keeps it out of the verdict.
    pub waived: Option<String>,
    /// What the words were made from. Any decision goes by this.
    #[serde(skip)]
    pub issue: Issue,
}

impl Finding {
    /// What a timeline calls the suspects: each of their ports, or else one cable, switch or set of hosts.
    pub fn places(&self, run: &Run) -> Vec<String> {
        match (self.scope, self.links.first(), self.switches.first()) {
            (Scope::Port | Scope::Host, ..) => Vec::from_iter(
                self.issue
                    .suspect
                    .ports
                    .iter()
                    .map(|port| run.full_name(*port)),
            ),
            (Scope::Link, Some(link), _) => vec![link.to_string()],
            (_, _, Some(switch)) => vec![switch.clone()],
            _ => vec![rdmatrix_hostlist::fold(&self.hosts)],
        }
    }
}

/// In seconds since the run began.
#[derive(Clone, Copy, Debug, Serialize, serde::Deserialize, JsonSchema)]
pub struct TimeSpan {
    /// Null if the fault was there from the start.
    pub began_s: Option<f64>,
    /// Null if it was still there at the end.
    pub ended_s: Option<f64>,
}

fn outages(run: &Run, issue: &Issue) -> Vec<TimeSpan> {
    let seconds = |moment: Option<Moment>| Some(run.seconds_since_start(moment?));
    let span = |own: &Outage| TimeSpan {
        began_s: seconds(own.began),
        ended_s: seconds(own.ended),
    };
    issue.times().iter().map(span).collect()
}

fn whereabouts(run: &Run, plan: &Index<'_>, port: PortId) -> Option<String> {
    let facts = run.facts(port).or(run.opening_facts(port))?;
    let mut parts = Vec::new();
    for mut cable in run.cables_of(port) {
        plan.complete(&mut cable);
        parts.extend(cable.from.rack.iter().map(|rack| format!("in rack {rack}")));
        parts.push(format!("on {:#}", cable.to));
        parts.extend(
            cable
                .from
                .label
                .iter()
                .map(|label| format!("cable {label}")),
        );
    }
    let kind = if facts.lid.is_some() { "GUID" } else { "MAC" };
    parts.extend(facts.hardware_address().map(|own| format!("{kind} {own}")));
    parts.extend(facts.pci_address.iter().map(|own| format!("PCI {own}")));
    parts.extend(facts.netdev.iter().map(|name| format!("interface {name}")));
    (!parts.is_empty()).then(|| format!("To find {}: {}.", run.full_name(port), parts.join(", ")))
}

fn gpu_name(run: &Run, port: PortId) -> Option<String> {
    let address = &run.gpu_of(port)?.gpu.pci_address;
    Some(format!("{}/{address}", run.host_of(port).name))
}

fn ties(run: &Run, issue: &Issue) -> Vec<String> {
    let Suspect {
        part, links, ties, ..
    } = &issue.suspect;
    if matches!(part, Part::SomeOfCables(_) | Part::SomeUplink(_)) && links.len() > 1 {
        return links[1..]
            .iter()
            .map(|link| format!("the cable from {link}"))
            .collect();
    }
    ties.iter()
        .map(|tie| subject(run, tie, issue.direction))
        .collect()
}

impl Finding {
    fn new(run: &Run, plan: &Index<'_>, issue: Issue) -> Self {
        let (suspect, mut text) = (&issue.suspect, text::of(run, &issue));
        let (mut links, mut gpus) = (suspect.links.clone(), Vec::new());
        let is_of_ports = matches!(suspect.scope, Scope::Port | Scope::Host);
        for &port in &suspect.ports {
            if issue.cause == Cause::GpuDirect {
                gpus.extend(gpu_name(run, port));
            }
            if !is_of_ports {
                continue;
            }
            for cable in run.cables_of(port) {
                links.push(if issue.direction == Direction::In {
                    cable.reversed()
                } else {
                    cable
                });
            }
            if suspect.ports.len() <= MOST_PLACED && issue.severity != Severity::Note {
                text.evidence.extend(whereabouts(run, plan, port));
            }
        }
        links.iter_mut().for_each(|link| plan.complete(link));
        // The racks go into the words, and never into the issue, whose cables are compared.
        let mut placed = Issue {
            cells: Vec::new(),
            ..issue.clone()
        };
        if let Part::Cables(links) | Part::SomeOfCables(links) = &mut placed.suspect.part {
            links.iter_mut().for_each(|link| plan.complete(link));
        }
        let hosts = suspect.hosts.iter().map(|host| &run.host(*host).name);
        Self {
            id: issue.id(run),
            scope: suspect.scope,
            hosts: hosts.chain(&suspect.host_names).cloned().collect(),
            ports: suspect
                .ports
                .iter()
                .map(|port| run.full_name(*port))
                .collect(),
            gpus,
            switches: suspect.switches.clone(),
            links,
            direction: issue.direction,
            cause: issue.cause,
            severity: issue.severity,
            summary: summary(run, &placed, &text.headline),
            evidence: text.evidence,
            next_steps: text.steps,
            ties: ties(run, &issue),
            cell_count: issue.cells.len(),
            began_s: issue.began.map(|at| run.seconds_since_start(at)),
            ended_s: issue.ended.map(|at| run.seconds_since_start(at)),
            outages: outages(run, &issue),
            loss_share: issue.loss_share(),
            waived: issue
                .waiver
                .as_ref()
                .map(|own| format!("{} (until {})", own.reason, own.expires)),
            issue,
        }
    }
}

/// The gravest first. Those that are equally grave are in the order of the alphabet.
pub(crate) fn findings(run: &Run, issues: Vec<Issue>) -> Vec<Finding> {
    let plan = Index::new(&run.cabling);
    let mut findings: Vec<_> = issues
        .into_iter()
        .map(|issue| Finding::new(run, &plan, issue))
        .collect();
    let rank = |own: &Finding| (own.severity, Reverse(own.cell_count), own.scope, own.cause);
    findings.sort_by(|a, b| {
        let by_rank = rank(a).cmp(&rank(b));
        by_rank.then_with(|| natord::compare(&a.summary, &b.summary))
    });

    // One suspect may show one cause twice, as with an error one way and a warning the other way.
    let mut uses = FxHashMap::<String, usize>::default();
    for finding in &mut findings {
        let count = uses.entry(finding.id.clone()).or_default();
        *count += 1;
        if *count > 1 {
            finding.id += &format!("-{count}");
        }
    }
    findings
}
