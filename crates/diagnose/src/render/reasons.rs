//! Why a host is not good, in one line.

use crate::finding::{Cause, Finding};
use crate::standing::Standing;
use rdmatrix_core::{HostId, Run};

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

/// For each host. `None` for a good one.
pub(crate) fn of_hosts(
    run: &Run,
    standings: &[Standing],
    findings: &[Finding],
) -> Vec<Option<String>> {
    let binding = || findings.iter().filter(|finding| finding.is_binding());
    let named = |finding: &Finding| finding.host_ids.clone().into_iter();
    let ends = |finding: &Finding| {
        let ends: Vec<_> = finding
            .cells
            .iter()
            .flat_map(|cell| <[HostId; 2]>::from(run.cells.hosts(*cell)))
            .collect();
        ends.into_iter().chain(named(finding))
    };
    let own = first_for(run, binding().filter(|finding| finding.blame.is_own), named);
    // A host is not held back for its cells with one that is itself kept out.
    let of_fabric = || binding().filter(|finding| !finding.blame.is_own);
    let (behind, beside) = (
        first_for(run, of_fabric(), named),
        first_for(run, of_fabric().chain(binding()), ends),
    );
    let is_of_absence = |finding: &&Finding| {
        finding.unmeasured
            || finding.cause == Cause::AgentLost
            || (!finding.cells.is_empty() && !finding.is_binding())
    };
    let absent = first_for(run, findings.iter().filter(is_of_absence), named);
    let reason = |(index, standing): (usize, &Standing)| {
        let (label, finding, otherwise) = match standing {
            Standing::Good => return None,
            Standing::Bad if own[index].is_some() => ("to repair", own[index], ""),
            Standing::Bad => (
                "held back",
                behind[index].or(beside[index]),
                "some of its cells do not pass",
            ),
            Standing::Untested => (
                "untested",
                absent[index],
                "not all of its cells were measured",
            ),
        };
        Some(format!(
            "{label}: {}",
            finding.map_or(otherwise, |finding| &finding.summary)
        ))
    };
    standings.iter().enumerate().map(reason).collect()
}
