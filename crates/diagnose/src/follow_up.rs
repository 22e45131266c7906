//! Chooses the measurements that would settle what is still open. Each choice is bounded, however much is broken.

use crate::localise::{self, Evidence, Mark};
use crate::symptom::{self, Symptom};
use crate::{Assessment, Cause, Finding, Scope, Status, late, trials::Pair};
use rdmatrix_core::path::{GidClass, Wishes};
use rdmatrix_core::{CellId, PortId};
use rdmatrix_proto::{Probe, Question, Trial};
use std::collections::BTreeSet;

pub use crate::retest::retest;

/// Up to this many low cells are all measured alone.
pub const MOST_ALONE: usize = 64;
/// Up to this many failed cells are all tried again.
const MOST_AGAIN: usize = 128;
const MOST_MISCABLED: usize = 64;
const MOST_FINDINGS: usize = 256;
/// Flows tried on a failed path, to tell a partly broken one.
const FLOWS: u32 = 8;
/// The default, and the classes that sites give RoCE: DSCP 26, 34, 40 and 24, each with ECN.
const CLASSES: [u32; 5] = [0, 106, 138, 162, 98];
/// Slow cells that are measured again with other flows, each alone.
const MOST_OTHER_FLOWS: usize = 8;

/// At most `count` of the items, spread evenly. The stride is uneven, so that it does not follow a row's period.
pub(crate) fn spread<T: Copy>(items: &[T], count: usize) -> Vec<T> {
    if items.len() <= count {
        return items.to_vec();
    }
    let stride = items.len() / count;
    (0..count).map(|step| items[step * stride + step * step * 7 % stride]).collect()
}

/// The low readings of a probe that are neither confirmed nor explained.
pub fn low_cells(assessment: &Assessment<'_>, probe: Probe) -> Vec<CellId> {
    assessment.grades.low.iter().filter(|(own, _)| *own == probe).map(|(_, cell)| *cell).collect()
}

/// A few of the low cells for each suspect that they would point to if they were all slow.
pub fn sample_of_low(assessment: &Assessment<'_>, probe: Probe, low: &[CellId]) -> Vec<CellId> {
    let run = assessment.run;
    let mark = |cell| {
        if assessment.grades.of_probe(probe, cell) == Some(Status::Pass) { Mark::Good } else { Mark::Silent }
    };
    let mut marks: Vec<_> = run.cells.ids().map(mark).collect();
    low.iter().for_each(|cell| marks[cell.index()] = Mark::Bad);
    let mut leads = localise::localise(&Evidence::new(run, marks, crate::explain::DEGRADED_PURITY), &[]);
    leads.sort_by_key(|lead| std::cmp::Reverse(lead.cells.len()));
    let each = (MOST_ALONE / leads.len().max(1)).clamp(4, 8);
    let sample: BTreeSet<_> =
        leads.iter().flat_map(|lead| spread(&lead.cells, each)).take(2 * MOST_ALONE).collect();
    sample.into_iter().collect()
}

struct Wanted<'a> {
    assessment: &'a Assessment<'a>,
    trials: BTreeSet<(Pair, Question, Probe, u32)>,
}

impl Wanted<'_> {
    /// Asks for a trial, unless it has been made `times` times or has passed.
    fn up_to(&mut self, times: usize, pair: Pair, question: Question, probe: Probe, parameter: u32) {
        let made = self
            .assessment
            .trials
            .attempts(pair, question)
            .filter(|trial| (trial.probe(), trial.parameter) == (probe, parameter));
        let made: Vec<_> = made.collect();
        if made.len() < times && made.iter().all(|trial| trial.failure.is_some()) {
            self.trials.insert((pair, question, probe, parameter));
        }
    }

    fn once(&mut self, pair: Pair, question: Question, parameter: u32) {
        self.up_to(
            1,
            pair,
            question,
            if question == Question::Ip { Probe::Ip } else { Probe::Reach },
            parameter,
        );
    }

    fn again(&mut self, cell: CellId) {
        let Assessment { run, grades, .. } = self.assessment;
        let failed = |probe: &Probe| {
            grades.of_probe(*probe, cell) == Some(Status::Fail)
                && run.result(*probe, cell).is_some_and(|result| result.is_err())
        };
        if let Some(probe) = run.probes().find(failed) {
            // rdma_cm sends again only after seconds, so a lossy link fails rping more often than the other probes.
            for attempt in 0..if probe == Probe::Rping { 3 } else { 1 } {
                self.up_to(1, run.cells.ports(cell), Question::Again, probe, attempt);
            }
        }
    }

    fn other_rails(&mut self, finding: &Finding, port: PortId) {
        let Assessment { run, grades, .. } = self.assessment;
        for rail in run.rails().filter(|rail| *rail != run.port(port).rail) {
            let works = |peer: &PortId| {
                let mut cells = run.cells.from(run.port(*peer).host);
                cells.any(|cell| run.cells.ports(cell).0 == *peer && grades.of(cell) == Status::Pass)
            };
            let is_outside = |peer: &PortId| match run.port(*peer).host {
                host if run.hosts.len() == 2 => host != run.port(port).host,
                host => !finding.host_ids.contains(&host),
            };
            // A retest, or a pair of hosts, may have no passing cell there.
            let mut peers: Vec<_> = run.ports_on(rail).filter(is_outside).collect();
            if peers.iter().any(works) {
                peers.retain(works);
            }
            // The other rail may have a fault of its own, so a peer at each end of it is tried.
            for peer in [peers.first(), peers.last()].into_iter().flatten().copied() {
                self.once((port, peer), Question::OtherRail, 0);
            }
        }
    }

    /// A slow cell's flows may have met one bad link among several.
    fn other_flows(&mut self, finding: &Finding) {
        let Assessment { run, grades, .. } = self.assessment;
        let slow = |cell: &CellId| {
            let is_slow =
                |probe: &Probe| probe.is_bandwidth() && grades.of_probe(*probe, *cell) == Some(Status::Slow);
            Some((run.probes().find(is_slow)?, run.cells.ports(*cell)))
        };
        let Some((probe, (source, destination))) = finding.cells.iter().find_map(slow) else { return };
        let has_flows = run.facts(source).is_some_and(|port| port.is_roce() || port.lmc > Some(0));
        if has_flows && run.settings.flow_label.is_none() {
            let label = run.fresh_wishes(source, destination, 1).flow_label;
            self.up_to(1, (source, destination), Question::OtherFlows, probe, label);
        }
    }

    fn of_cell(&mut self, finding: &Finding, symptom: Symptom, cell: CellId) {
        let run = self.assessment.run;
        let pair @ (source, destination) = run.cells.ports(cell);
        let wishes = run.wishes(source, destination);
        let Ok([route, _]) = run.route(source, destination, &wishes) else { return };
        if matches!(symptom, Symptom::Lost | Symptom::Cm) {
            self.once(pair, Question::Ip, 0);
            self.once((destination, source), Question::Ip, 0);
        }
        if symptom == Symptom::Large {
            for bytes in [256, 512, 1024, 2048, 4096] {
                (bytes <= route.mtu).then(|| self.once(pair, Question::Size, bytes));
                (bytes < route.mtu).then(|| self.once(pair, Question::Mtu, bytes));
            }
        }
        if symptom != Symptom::Lost {
            return;
        }
        if run.column(Probe::Reach).is_none() {
            self.once(pair, Question::Again, 0);
        }
        let is_roce = route.global && route.remote_lid == 0;
        for (number, class) in (0..).zip(GidClass::ALL).filter(|_| is_roce) {
            let other =
                run.route(source, destination, &Wishes { gid_class: Some(class), gid_index: None, ..wishes });
            if other.is_ok_and(|[other, _]| other.gid_index != route.gid_index) {
                self.once(pair, Question::Gid, number);
            }
        }
        let own_class = run.spec(Probe::Reach, source, destination).traffic_class;
        if run.facts(source).is_some_and(|port| port.is_roce() && !port.traffic_class_is_forced) {
            for class in CLASSES.into_iter().filter(|class| class / 4 != own_class / 4) {
                self.once(pair, Question::Class, class);
            }
        }
        let has_flows = is_roce || run.facts(source).is_some_and(|port| port.lmc > Some(0));
        let went_out = run
            .result(Probe::Reach, cell)
            .is_some_and(|result| result.is_err_and(|fault| fault.delivered.is_some()));
        if has_flows && went_out && finding.scope != Scope::Host && run.settings.flow_label.is_none() {
            // Failed flows are tried twice, and only where some pass.
            let times = if self.assessment.trials.passed(pair, Question::Flow) == Some(true) { 2 } else { 1 };
            (0..FLOWS).for_each(|step| {
                self.up_to(times, pair, Question::Flow, Probe::Reach, wishes.flow_label + step)
            });
        }
    }
}

/// The trials to make next, without their results. None are left once all have been made.
pub fn trials(assessment: &Assessment<'_>) -> Vec<Trial> {
    let Assessment { run, grades, .. } = assessment;
    let mut wanted = Wanted { assessment, trials: BTreeSet::new() };
    let failed = || run.cells.ids().filter(|cell| grades.of(*cell) == Status::Fail);
    if failed().nth(MOST_AGAIN).is_none() {
        failed().for_each(|cell| wanted.again(cell));
    }
    let of_ports =
        |finding: &&Finding| finding.is_binding() && matches!(finding.scope, Scope::Port | Scope::Host);
    let at_fault: BTreeSet<_> =
        assessment.findings.iter().filter(of_ports).flat_map(|finding| &finding.port_ids).collect();
    for finding in assessment.findings.iter().filter(|finding| finding.symptom.is_some()).take(MOST_FINDINGS)
    {
        let is_typical = |cell: &CellId| {
            grades.of(*cell) == Status::Fail
                && symptom::of(run, grades, &assessment.trials, *cell) == finding.symptom
        };
        let mut typical: Vec<_> = finding.cells.iter().copied().filter(is_typical).collect();
        // A cell to a port with a fault of its own would show that fault.
        let is_plain = |cell: &CellId| {
            let ends = <[PortId; 2]>::from(run.cells.ports(*cell));
            ends.iter().all(|end| !at_fault.contains(end) || finding.port_ids.contains(end))
        };
        if typical.iter().any(is_plain) {
            typical.retain(is_plain);
        }
        // The cells of a port that stopped during the run show the probe that it was in.
        if typical.is_empty() && finding.symptom == Some(Symptom::Lost) {
            spread(&finding.cells, 2)
                .into_iter()
                .for_each(|cell| wanted.of_cell(finding, Symptom::Lost, cell));
        }
        // A finding of several ports of a host is made of one for each, and each needs its own proof.
        let own_ports = if matches!(finding.scope, Scope::Port | Scope::Host) {
            finding.port_ids.as_slice()
        } else {
            &[]
        };
        // Rails that carry nothing are one finding, and each may have its own cause.
        typical.sort_by_key(|cell| run.rail_of(*cell));
        let from = |port: &PortId| {
            typical.iter().copied().find(|cell| <[PortId; 2]>::from(run.cells.ports(*cell)).contains(port))
        };
        let by_rail = typical.chunk_by(|a, b| run.rail_of(*a) == run.rail_of(*b));
        for cell in by_rail.flat_map(|cells| spread(cells, 2)).chain(own_ports.iter().filter_map(from)) {
            wanted.again(cell);
            finding.symptom.into_iter().for_each(|symptom| wanted.of_cell(finding, symptom, cell));
        }
        // Ports that are miscabled alike reach each other, and so show as a group.
        let may_be_miscabled = finding.symptom == Some(Symptom::Lost)
            && finding.scope != Scope::Switch
            && (finding.scope != Scope::Path || run.hosts.len() == 2)
            && finding.port_ids.len() <= MOST_MISCABLED;
        finding
            .port_ids
            .iter()
            .filter(|_| may_be_miscabled)
            .for_each(|port| wanted.other_rails(finding, *port));
    }
    let is_slow = |finding: &&Finding| finding.cause == Cause::Slow && finding.symptom.is_some();
    for finding in assessment.findings.iter().filter(is_slow).take(MOST_OTHER_FLOWS) {
        wanted.other_flows(finding);
    }
    for (_, pairs) in late::suspects(run, &assessment.trials) {
        for pair in pairs.into_iter().flat_map(|(own, peer)| [(own, peer), (peer, own)]) {
            wanted.once(pair, Question::Again, 0);
        }
    }
    late::failed_incasts(run).take(MOST_AGAIN).for_each(|pair| wanted.once(pair, Question::Again, 0));
    if wanted.trials.iter().any(|(_, question, ..)| *question == Question::Ip) {
        let passing = || run.cells.ids().filter(|cell| grades.of(*cell) == Status::Pass);
        [passing().next(), passing().next_back()]
            .into_iter()
            .flatten()
            .for_each(|cell| wanted.once(run.cells.ports(cell), Question::Ip, 0));
    }
    let trial = |((source, destination), question, probe, parameter): (Pair, Question, Probe, u32)| Trial {
        question: question.into(),
        probe: probe.into(),
        source: source.0,
        destination: destination.0,
        parameter,
        ..Trial::default()
    };
    wanted.trials.into_iter().map(trial).collect()
}
