//! Why a host is not good, in one line.

use super::Finding;
use crate::issue::{Cause, Part, Scope, Severity};
use crate::verdict::HostStatus;
use rdmatrix_run::{HostId, Run};

pub(crate) struct Reason {
    pub words: String,
    /// An index into the findings.
    pub finding: Option<usize>,
}

/// For each host, the first of the findings that `hosts_of` gives it for.
fn first_for<'a, I: Iterator<Item = HostId>>(
    run: &Run,
    findings: impl Iterator<Item = &'a Finding>,
    hosts_of: impl Fn(&'a Finding) -> I,
) -> Vec<Option<&'a Finding>> {
    let mut first = vec![None; run.hosts.len()];
    for finding in findings {
        for host in hosts_of(finding) {
            first[host.index()].get_or_insert(finding);
        }
    }
    first
}

/// Of a fault that many hosts have, only this host's part. Hosts that are alike get the same words.
fn for_host(run: &Run, finding: &Finding, host: HostId) -> String {
    let (issue, suspect) = (&finding.issue, &finding.issue.suspect);
    let is_of_many =
        !issue.members.is_empty() && matches!(suspect.part, Part::PortsOfManyHosts | Part::Hosts);
    if !is_of_many || issue.severity == Severity::Note || !suspect.hosts.contains(&host) {
        return finding.summary.clone();
    }
    let headline = issue
        .problem
        .describe(run, &issue.members[0].suspect)
        .headline;
    let own =
        (run.host(host).ports.iter()).filter(|port| suspect.ports.binary_search(port).is_ok());
    let names: Vec<_> = own.map(|port| run.port(*port).name.as_str()).collect();
    if suspect.scope == Scope::Host || names.is_empty() {
        return headline;
    }
    format!("{}: {headline}", names.join(", "))
}

/// For each host. `None` for a good one.
pub(crate) fn of_hosts<'a>(
    run: &Run,
    host_statuses: &[HostStatus],
    findings: &'a [Finding],
) -> Vec<Option<Reason>> {
    let binding = || findings.iter().filter(|finding| finding.issue.is_binding());
    let named = |finding: &Finding| finding.issue.suspect.hosts.clone().into_iter();
    let pairs = |finding: &'a Finding| {
        let ends = finding
            .issue
            .cells
            .iter()
            .map(|cell| run.cells.hosts(*cell));
        ends.flat_map(|(from, to)| [(from, to), (to, from)])
    };
    let ends = |finding| pairs(finding).map(|(host, _)| host).chain(named(finding));
    let is_good = |host: HostId| host_statuses[host.index()] == HostStatus::Good;
    let cut_off = |finding| {
        pairs(finding)
            .filter(|(_, peer)| is_good(*peer))
            .map(|(host, _)| host)
    };
    let own = first_for(
        run,
        binding().filter(|finding| finding.issue.suspect.is_own_fault),
        named,
    );
    // A host is not held back for its cells with one that is itself kept out.
    let of_fabric = || binding().filter(|finding| !finding.issue.suspect.is_own_fault);
    let (behind, from_good, beside) = (
        first_for(run, of_fabric(), named),
        first_for(run, of_fabric(), cut_off),
        first_for(run, of_fabric().chain(binding()), ends),
    );
    let is_of_absence = |finding: &&Finding| {
        finding.issue.is_unmeasured
            || finding.cause == Cause::AgentLost
            || (!finding.issue.cells.is_empty() && !finding.issue.is_binding())
    };
    let absent = first_for(run, findings.iter().filter(is_of_absence), named);
    let reason = |(index, standing): (usize, &HostStatus)| {
        let (label, finding, otherwise) = match standing {
            HostStatus::Good => return None,
            HostStatus::Bad if own[index].is_some() => ("to repair", own[index], ""),
            HostStatus::Bad => (
                "held back",
                behind[index].or(from_good[index]).or(beside[index]),
                "some of its cells do not pass",
            ),
            HostStatus::Untested => (
                "untested",
                absent[index],
                "not all of its cells were measured",
            ),
        };
        let words = finding.map(|finding| for_host(run, finding, HostId(index as u32)));
        Some(Reason {
            words: format!("{label}: {}", words.as_deref().unwrap_or(otherwise)),
            finding: finding.and_then(|own| findings.element_offset(own)),
        })
    };
    host_statuses.iter().enumerate().map(reason).collect()
}
