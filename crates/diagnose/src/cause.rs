//! Names a lead's cause from its cells and their follow-up probes, and claims no more than those show.

use crate::explain::Case;
use crate::localise::{Lead, Suspect};
use crate::symptom::{self, Symptom};
use crate::trials::Pair;
use crate::{Cause, Direction, Finding, Severity, Status, checks, wording};
use rdmatrix_core::path::{self, GidClass};
use rdmatrix_core::{CellId, PortId, Run, words};
use rdmatrix_proto::{Probe, Question, Reason, Trial};
use std::collections::BTreeSet;

const ENOMEM: i32 = 12;

/// The port of another rail that this one reached.
pub(crate) fn other_rail_peer(run: &Run, port: PortId) -> Option<PortId> {
    let is_proof = |trial: &&Trial| {
        trial.question() == Question::OtherRail && trial.source == port.0 && trial.failure.is_none()
    };
    run.trials.iter().find(is_proof).map(|trial| PortId(trial.destination))
}

/// An island whose every port answers on another rail is that many wrong cables.
pub(crate) fn split_if_miscabled(run: &Run, lead: Lead) -> Vec<Lead> {
    let of_port = |port: &PortId| {
        let touches = |cell: &CellId| <[PortId; 2]>::from(run.cells.ports(*cell)).contains(port);
        Lead {
            suspect: Suspect::Port(*port),
            cells: lead.cells.iter().copied().filter(touches).collect(),
            ..lead.clone()
        }
    };
    match &lead.suspect {
        Suspect::Island(ports)
            if lead.ties.is_empty() && ports.iter().all(|port| other_rail_peer(run, *port).is_some()) =>
        {
            ports.iter().map(of_port).filter(|lead| !lead.cells.is_empty()).collect()
        }
        _ => vec![lead],
    }
}

struct Inquiry<'a> {
    case: &'a Case<'a>,
    lead: &'a Lead,
    evidence: Vec<String>,
}

impl<'a> Inquiry<'a> {
    fn pairs(&self) -> impl Iterator<Item = Pair> + use<'a> {
        let run = self.case.run;
        self.lead.cells.iter().map(move |cell| run.cells.ports(*cell))
    }

    fn answers(&self, question: Question) -> Vec<&'a Trial> {
        self.pairs().flat_map(|pair| self.case.trials.answers(pair, question)).collect()
    }

    fn passing(&self, question: Question) -> impl Iterator<Item = u32> + use<'a> {
        self.answers(question)
            .into_iter()
            .filter(|trial| trial.failure.is_none())
            .map(|trial| trial.parameter)
    }

    fn arrow(&self, (source, destination): Pair) -> String {
        format!("from {} to {}", self.case.run.full_name(source), self.case.run.full_name(destination))
    }

    fn other_rail(&mut self) -> Option<Cause> {
        let run = self.case.run;
        let port = match &self.lead.suspect {
            Suspect::Port(port) => *port,
            Suspect::Path(port, _) if run.hosts.len() == 2 => *port,
            Suspect::Island(ports) if ports.iter().all(|port| other_rail_peer(run, *port).is_some()) => {
                ports[0]
            }
            _ => return None,
        };
        let peer = other_rail_peer(run, port)?;
        let (own, other) = (run.port(port).rail.0, run.port(peer).rail.0);
        self.evidence.push(format!(
            "{} belongs on rail {own}, but reaches {} on rail {other}.",
            run.full_name(port),
            run.full_name(peer)
        ));
        Some(Cause::Miscabled)
    }

    fn passes_with_other_gid(&mut self) -> bool {
        let class = self.passing(Question::Gid).max().and_then(|number| GidClass::ALL.get(number as usize));
        self.evidence
            .extend(class.map(|class| format!("The same ports pass with their {} GIDs.", class.name())));
        class.is_some()
    }

    /// A fault that has ended lets every class pass, so the cell's own must have failed again too.
    fn other_class(&mut self) -> Option<Cause> {
        let trials = self.case.trials;
        let still_fails = |pair: &Pair| trials.passed(*pair, Question::Again) == Some(false);
        let answers = self.pairs().filter(still_fails).flat_map(|pair| trials.answers(pair, Question::Class));
        let passing: BTreeSet<_> =
            answers.filter(|trial| trial.failure.is_none()).map(|trial| trial.parameter).collect();
        let class = passing.first()?;
        self.evidence
            .push(format!("The same addresses pass with --traffic-class {class} (DSCP {}).", class / 4));
        Some(Cause::TrafficClass)
    }

    /// What a slow cell reads with other flows, if that is enough.
    fn other_flows(&self) -> Option<String> {
        let Case { run, yardstick, trials, .. } = self.case;
        self.lead.cells.iter().find_map(|cell| {
            let trial = trials.answers(run.cells.ports(*cell), Question::OtherFlows).next()?;
            let gbps = Some(f64::from(trial.value))
                .filter(|gbps| *gbps >= yardstick.floor(trial.probe(), *cell).gbps)?;
            Some(format!(
                "With other flow labels it reads {} {}, so one of several paths may be slow.",
                words::rate(gbps),
                self.arrow(run.cells.ports(*cell))
            ))
        })
    }

    fn some_flows(&mut self) -> Option<Cause> {
        let covered =
            |pair| Some((pair, self.case.trials.coverage(pair).filter(|coverage| coverage.is_partial())?));
        let (pair, coverage) = self.pairs().find_map(covered)?;
        let labels: Vec<_> = coverage.broken.iter().map(u32::to_string).collect();
        let (broken, tried) = (labels.len(), coverage.tried);
        let share = (100 * broken + tried / 2) / tried;
        self.evidence.push(format!(
            "{broken} of {tried} flows ({share}%) {} fail every time, and the others pass.",
            self.arrow(pair)
        ));
        self.evidence.push(format!(
            "Flow labels that fail: {}. Try one with --flow-label {}.",
            words::some_of(&labels, 8),
            labels[0]
        ));
        Some(Cause::PartialPath)
    }

    /// Whether IP passes the way that the cells fail.
    fn ip(&mut self) -> Option<bool> {
        let trials = self.case.trials;
        // One path is cut if IP fails either way. Among many, a single cut one says nothing of the rest.
        let is_path = matches!(self.lead.suspect, Suspect::Path(..));
        let tried = |pair: Pair| {
            let (forward, back) =
                (trials.passed(pair, Question::Ip)?, trials.passed((pair.1, pair.0), Question::Ip));
            // A cut in one direction fails the cells of both, since neighbours cannot be resolved.
            let is_cut_back = back == Some(false) && self.lead.direction == Direction::Both;
            Some((pair, forward, back, forward && !is_cut_back))
        };
        let (pair, forward, back, passes) =
            self.pairs().filter_map(tried).min_by_key(|(.., passes)| *passes == is_path)?;
        let word = |passed| if passed { "passes" } else { "fails" };
        let other_way = back.map(|back| format!(", and {} the other way", word(back))).unwrap_or_default();
        self.evidence.push(format!("Plain IP (UDP) {} {}{other_way}.", word(forward), self.arrow(pair)));
        Some(passes)
    }

    /// A firewall may drop the UDP probe everywhere. Then its failure shows nothing.
    fn udp_is_filtered(&self) -> bool {
        let run = self.case.run;
        let is_control = |trial: &&Trial| {
            let cell = run.cells.find(PortId(trial.source), PortId(trial.destination));
            trial.question() == Question::Ip
                && cell.is_some_and(|cell| self.case.grades.of(cell) == Status::Pass)
        };
        run.trials.iter().filter(is_control).map(|trial| trial.failure.is_some()).min() == Some(true)
    }

    fn lost(&mut self) -> Cause {
        if let Some(cause) = self.other_rail().or_else(|| self.some_flows()).or_else(|| self.other_class()) {
            return cause;
        }
        let (run, trials) = (self.case.run, self.case.trials);
        if run.column(Probe::Reach).is_none() {
            // Without reach in the run, a trial of it shows whether the payload is lost at all.
            let reach =
                self.answers(Question::Again).into_iter().filter(|trial| trial.probe() == Probe::Reach);
            let only_rping =
                |cell: &CellId| symptom::failure(run, *cell).is_some_and(|(probe, _)| probe == Probe::Rping);
            match reach.map(|trial| (trial.failure.is_none(), trial.delivered == Some(true))).min() {
                Some((_, false)) => {}
                Some((true, _)) if self.lead.cells.iter().all(only_rping) => return self.cm(),
                _ => return Cause::Unknown,
            }
        }
        let has_better_gid = self.passes_with_other_gid();
        if !has_better_gid && self.pairs().any(|pair| trials.passed(pair, Question::Gid) == Some(false)) {
            self.evidence.push("The ports' other kinds of GID fail too.".to_owned());
        }
        let lacks_ip = |port| run.facts(port).is_some_and(|facts| path::ip_addresses(facts).next().is_none());
        match self.ip() {
            // If plain IP passes between the same addresses, they and their routes are right.
            Some(true) => Cause::RdmaDropped,
            _ if has_better_gid => Cause::Gid,
            Some(false) if self.udp_is_filtered() => {
                self.evidence.push("UDP fails between healthy ports too, so that says nothing.".to_owned());
                Cause::Unknown
            }
            Some(false) => Cause::Unreachable,
            None if self.pairs().all(|(a, b)| lacks_ip(a) || lacks_ip(b)) => Cause::Unreachable,
            None => Cause::Unknown,
        }
    }

    fn large(&mut self) -> Cause {
        let failing = self
            .answers(Question::Size)
            .into_iter()
            .filter(|trial| trial.failure.is_some())
            .map(|trial| trial.parameter)
            .min();
        if let Some(fails) = failing {
            let passes = self.passing(Question::Size).filter(|size| *size < fails).max().unwrap_or(64);
            self.evidence.push(format!("A write of {passes} bytes passes, and one of {fails} bytes fails."));
        }
        let Some(mtu) = self.passing(Question::Mtu).max() else { return Cause::Unknown };
        self.evidence.push(format!("Large writes pass with a path MTU of {mtu}."));
        Cause::PathMtu
    }

    fn cm(&mut self) -> Cause {
        self.evidence.push("Queue pairs that are connected without rdma_cm pass.".to_owned());
        // rdma_cm needs IP only to find the peer. If IP fails, that is the fault, and rdma_cm is not blocked.
        match self.ip() {
            Some(false) if !self.udp_is_filtered() => Cause::Unreachable,
            _ => Cause::CmBlocked,
        }
    }

    fn degraded(&mut self) -> Cause {
        let Case { run, grades, lossy, trials, .. } = self.case;
        // What is lost one way does not make a port or a path slow the other way.
        let is_both = self.lead.direction == Direction::Both;
        let is_on_the_way = |port: PortId, way: Direction| match self.lead.suspect {
            Suspect::Port(suspect) => {
                suspect == port && (is_both || way == Direction::Both || way == self.lead.direction)
            }
            Suspect::Path(a, b) => way.carries(port, (a, b)) || (is_both && way.carries(port, (b, a))),
            _ => false,
        };
        let counted: Vec<_> = lossy
            .iter()
            .filter(|(port, way)| is_on_the_way(*port, *way))
            .map(|(port, _)| checks::counters::rises(run, *port))
            .collect();
        // A cell whose rping fails for good, or some of whose flows do, has a finding of its own for that.
        let own = |cell: CellId| {
            let is_partial = trials.coverage(run.cells.ports(cell)).is_some_and(|flows| flows.is_partial());
            let is_apart = |probe| probe == Probe::Rping || (probe == Probe::Reach && is_partial);
            let status = |probe| {
                grades.of_probe(probe, cell).filter(|status| *status != Status::Fail || !is_apart(probe))
            };
            run.probes().filter_map(status).max()
        };
        let count = |status| self.lead.cells.iter().filter(|cell| own(**cell) == Some(status)).count();
        let (slow, flaky, failed) = (count(Status::Slow), count(Status::Flaky), count(Status::Fail));
        let cause = match () {
            () if !counted.is_empty() => Cause::Loss,
            () if slow >= flaky + failed => Cause::Slow,
            () if flaky >= failed => Cause::Flaky,
            () => Cause::Unknown,
        };
        self.evidence.extend(counted.into_iter().chain(self.other_flows()));
        cause
    }

    fn untried(&self) -> (Cause, Severity) {
        let failure = symptom::failure(self.case.run, self.lead.cells[0])
            .map(|(_, failure)| failure)
            .unwrap_or_default();
        match failure.reason() {
            Reason::NoCommonGid => (Cause::Gid, Severity::Error),
            Reason::NoCommonPkey => (Cause::Pkey, Severity::Error),
            Reason::NoAddress => (Cause::Gid, Severity::Warning),
            Reason::NoLibrary | Reason::NoAccess => (Cause::NoVerbs, Severity::Warning),
            Reason::PortDown => (Cause::LinkDown, Severity::Error),
            Reason::WrongDevice | Reason::LinkLayersDiffer => (Cause::Configuration, Severity::Warning),
            Reason::Errno if failure.code == ENOMEM => (Cause::Memlock, Severity::Error),
            _ => (Cause::Unknown, Severity::Warning),
        }
    }
}

pub(crate) fn finding(case: &Case<'_>, symptom: Symptom, mut lead: Lead) -> Finding {
    lead.cells.sort_unstable();
    let mut inquiry = Inquiry { case, lead: &lead, evidence: Vec::new() };
    let (cause, severity) = match symptom {
        Symptom::Lost => (inquiry.lost(), Severity::Error),
        Symptom::Large => (inquiry.large(), Severity::Error),
        Symptom::Cm => (inquiry.cm(), Severity::Error),
        Symptom::Degraded | Symptom::Fetch => (inquiry.degraded(), Severity::Error),
        Symptom::Echo => (Cause::Unknown, Severity::Error),
        Symptom::NoPath | Symptom::Unprepared => inquiry.untried(),
    };
    let evidence = inquiry.evidence;
    if cause == Cause::Miscabled {
        lead.direction = Direction::Both;
    }
    wording::finding(case, symptom, lead, (cause, severity), evidence)
}
