//! Which hosts are good, and the verdict.

mod conflicts;

use crate::finding::named;
use crate::{Finding, Grades, Scope, Status, coverage};
use conflicts::{Conflicts, cover};
use rdmatrix_core::{CellId, HostId, Run};
use rdmatrix_proto::Probe;

named! {
    /// Every required cell between good hosts passes.
    Standing { Good = "good", Bad = "bad", Untested = "untested", }
}

named! {
    /// As the exit statuses 0, 1 and 3.
    Verdict { Pass = "pass", Fail = "fail", Incomplete = "incomplete", }
}

struct Bench<'a> {
    run: &'a Run,
    grades: &'a Grades,
    standings: Vec<Standing>,
    /// For each cell.
    waived: Vec<bool>,
    /// For each host, whether it has an error of its own.
    is_at_fault: Vec<bool>,
}

impl Bench<'_> {
    /// A waiver excuses a cell's fault, and the probes that it kept from running. It stands in for no other.
    fn status(&self, cell: CellId) -> Status {
        let (run, own) = (self.run, self.grades.of(cell));
        if !self.waived[cell.index()] {
            return own;
        }
        let was_refused = |probe| matches!(run.result(probe, cell), Some(Err(_)));
        let is_lacking = |probe| {
            self.grades.of_probe(probe, cell) == Some(Status::Untested)
                && (own.is_bad() || !was_refused(probe))
        };
        if !was_refused(Probe::Reach) && run.probes().any(is_lacking) {
            Status::Untested
        } else {
            Status::Pass
        }
    }

    fn is_good(&self, host: HostId) -> bool {
        self.standings[host.index()] == Standing::Good
    }

    fn demote(&mut self, host: HostId, standing: Standing) {
        if self.is_good(host) {
            self.standings[host.index()] = standing;
        }
    }

    fn blame(&mut self, host: HostId) {
        self.demote(host, Standing::Bad);
        self.is_at_fault[host.index()] = true;
    }

    /// Settles the cells that `conflicts` picks, among the reference hosts or else for the others.
    fn settle(&mut self, of_reference: bool, standing: Standing, conflicts: impl Fn(Status) -> bool) {
        let (run, mut graph, mut losers) = (self.run, Conflicts::default(), Vec::new());
        for cell in run.cells.ids().filter(|cell| conflicts(self.status(*cell))) {
            let (a, b) = run.cells.hosts(cell);
            if self.is_good(a) && self.is_good(b) && run.is_required(cell) != of_reference {
                match (run.host(a).reference, run.host(b).reference) {
                    (true, false) => losers.push(b),
                    (false, true) => losers.push(a),
                    _ => drop(graph.add_edge(a, b, ())),
                }
            }
        }
        for host in &losers {
            graph.remove_node(*host);
        }
        losers.into_iter().chain(cover(run, &graph)).for_each(|host| self.demote(host, standing));
    }

    /// A host is good only if each of its ports has passed a cell. A new host's must be with a good reference host.
    fn require_proof(&mut self, of_reference: bool) {
        let run = self.run;
        let is_admission = !run.settings.reference_hosts.is_empty();
        let (mut proven, mut planned) = (vec![false; run.ports.len()], vec![false; run.ports.len()]);
        let (mut has_carried, mut has_failed) = (vec![false; run.hosts.len()], vec![false; run.hosts.len()]);
        for cell in run.cells.ids() {
            let ((source, destination), (a, b)) = (run.cells.ports(cell), run.cells.hosts(cell));
            let passes = self.status(cell) == Status::Pass;
            let vouches = |peer: HostId| {
                of_reference || !is_admission || (run.host(peer).reference && self.is_good(peer))
            };
            proven[source.index()] |= passes && vouches(b);
            proven[destination.index()] |= passes && vouches(a);
            (planned[source.index()], planned[destination.index()]) = (true, true);
            for (host, peer) in [(a, b), (b, a)] {
                // A waiver excuses a port, but not a host that never moved any data.
                has_carried[host.index()] |= self.grades.of(cell) == Status::Pass
                    || (passes && run.probes().any(|probe| matches!(run.result(probe, cell), Some(Ok(_)))));
                let is_excused = !of_reference && run.host(peer).reference && !self.is_good(peer);
                has_failed[host.index()] |=
                    self.status(cell).is_bad() && !self.is_at_fault[peer.index()] && !is_excused;
            }
        }
        // A host that was not measured with a working peer might have passed there.
        for cell in run.cells.ids().filter(|cell| self.status(*cell) == Status::Untested) {
            let (a, b) = run.cells.hosts(cell);
            has_failed[a.index()] &= !(has_carried[b.index()] && self.is_good(b));
        }
        for id in run.host_ids().filter(|host| run.host(*host).reference == of_reference) {
            let (host, earlier) = (run.host(id), run.settings.retest.as_ref());
            let was_good = earlier.is_some_and(|earlier| earlier.good_hosts.contains(&host.name))
                && host.facts.is_some();
            let is_proven = |port: &rdmatrix_core::PortId| proven[port.index()] || !planned[port.index()];
            if !(was_good || (has_carried[id.index()] && host.ports.iter().all(is_proven))) {
                self.demote(id, if has_failed[id.index()] { Standing::Bad } else { Standing::Untested });
            }
        }
    }

    /// A reference host that was lost leaves its own cells with the new hosts untested.
    fn drop_silent_references(&mut self, findings: &[Finding]) {
        for finding in findings
            .iter()
            .filter(|finding| finding.cells.iter().any(|cell| self.grades.of(*cell) == Status::Untested))
        {
            if finding.host_ids.iter().all(|host| self.run.host(*host).reference) {
                finding.host_ids.iter().for_each(|host| self.demote(*host, Standing::Untested));
            }
        }
    }
}

pub(crate) fn judge(
    run: &Run,
    grades: &Grades,
    findings: &[Finding],
) -> (Vec<Standing>, Verdict, Vec<String>) {
    let mut bench = Bench {
        run,
        grades,
        standings: vec![Standing::Good; run.hosts.len()],
        waived: vec![false; run.cells.len()],
        is_at_fault: vec![false; run.hosts.len()],
    };
    let is_of_reference = |finding: &Finding| {
        !finding.host_ids.is_empty() && finding.host_ids.iter().all(|host| run.host(*host).reference)
    };
    let names_new_hosts_only = |finding: &Finding| {
        !finding.host_ids.is_empty() && finding.host_ids.iter().all(|host| !run.host(*host).reference)
    };
    for finding in findings {
        finding.cells.iter().for_each(|cell| bench.waived[cell.index()] |= finding.waived.is_some());
        let is_personal = matches!(finding.scope, Scope::Port | Scope::Host)
            || (is_of_reference(finding) && finding.scope != Scope::Path);
        if finding.is_binding() && is_personal {
            finding.host_ids.iter().for_each(|host| bench.blame(*host));
        }
    }
    findings
        .iter()
        .filter(|finding| finding.is_binding())
        .flat_map(|finding| &finding.cells)
        .for_each(|cell| bench.waived[cell.index()] = false);
    // A sample leaves out most cells across a split, so its bad cells alone would leave hosts of both sides.
    for finding in findings.iter().filter(|finding| run.is_sampled() && finding.is_binding()) {
        finding.cut_off.iter().for_each(|host| bench.blame(*host));
    }
    // Against a reference host, that host's standing decides.
    for finding in findings.iter().filter(|finding| finding.is_binding() && names_new_hosts_only(finding)) {
        finding.tied_hosts.iter().for_each(|host| bench.demote(*host, Standing::Bad));
    }
    bench.settle(true, Standing::Bad, Status::is_bad);
    bench.drop_silent_references(findings);
    bench.require_proof(true);
    // With few peers, a dead host has no more bad cells than a healthy one between two dead.
    if run.is_sampled() {
        bench.require_proof(false);
    }
    bench.settle(false, Standing::Bad, Status::is_bad);
    bench.require_proof(false);
    bench.settle(false, Standing::Untested, |status| status == Status::Untested);
    let unmeasured: Vec<_> = findings
        .iter()
        .filter(|finding| finding.unmeasured && finding.waived.is_none() && !is_of_reference(finding))
        .collect();
    unmeasured
        .iter()
        .flat_map(|finding| &finding.host_ids)
        .for_each(|host| bench.demote(*host, Standing::Untested));

    let is_excused = |host: HostId| run.host(host).reference && !bench.is_good(host);
    let counts = |cell: &CellId| {
        let (a, b) = run.cells.hosts(*cell);
        run.is_required(*cell) && !is_excused(a) && !is_excused(b)
    };
    let worst = run
        .cells
        .ids()
        .filter(|cell| bench.status(*cell) != Status::Pass)
        .filter(counts)
        .map(|cell| bench.status(cell))
        .max();
    // An error that names new hosts and reference hosts counts through its cells.
    let has_error = findings.iter().any(|finding| finding.is_binding() && names_new_hosts_only(finding));
    let no_reference = !run.settings.reference_hosts.is_empty()
        && !run.host_ids().any(|host| run.host(host).reference && bench.is_good(host));
    let doubts = [
        (run.cells.is_empty(), "The matrix is empty: no two hosts have ports on one rail."),
        (!run.finished, "The run was interrupted. Finish it with `rdmatrix run --resume`."),
        (no_reference, "No reference host is healthy, so no new host can be admitted."),
        (!unmeasured.is_empty(), "Something that the verdict needs was not measured; see the warnings."),
    ];
    let is_unsure = run.host_ids().any(|host| !run.host(host).reference && !bench.is_good(host));
    let verdict = match worst {
        _ if no_reference => Verdict::Incomplete,
        _ if has_error || worst.is_some_and(Status::is_bad) => Verdict::Fail,
        None if !is_unsure && !doubts.iter().any(|(holds, _)| *holds) => Verdict::Pass,
        _ => Verdict::Incomplete,
    };
    let mut notes = coverage::notes(run);
    notes.extend(doubts.iter().filter(|(holds, _)| *holds).map(|(_, note)| (*note).to_owned()));
    if verdict == Verdict::Incomplete && worst.is_none() && !doubts.iter().any(|(holds, _)| *holds) {
        let peer = if run.settings.reference_hosts.is_empty() { "any peer" } else { "a good reference host" };
        notes.push(format!("Each untested host has a port that passed no cell with {peer}."));
    }
    (bench.standings, verdict, notes)
}
