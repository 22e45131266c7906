//! Gives every bad cell to a finding: first to those that the facts show, then symptom by symptom.

mod claims;

use crate::localise::{self, Evidence, Lead, Mark, Suspect};
use crate::symptom::{self, Symptom};
use crate::{Cause, Finding, Grades, Scope, Status, Yardstick, cause, checks, trials::Trials};
use rdmatrix_core::{CellId, PortId, Run};
use rdmatrix_proto::{Probe, Side};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The share of a suspect's cells that must be slow or flaky. Readings near the floor fall on both sides of it.
pub(crate) const DEGRADED_PURITY: f64 = 0.7;

pub(crate) struct Case<'a> {
    pub run: &'a Run,
    pub yardstick: &'a Yardstick<'a>,
    pub trials: &'a Trials<'a>,
    pub grades: &'a Grades,
    /// Ports whose counters show loss.
    pub lossy: Vec<(PortId, crate::Direction)>,
    symptoms: Vec<Option<Symptom>>,
    /// Low readings that are not confirmed, with the symptom that they would be.
    low: FxHashMap<CellId, Symptom>,
    /// Cells that did not pass, and have no finding yet.
    open: Vec<CellId>,
    owners: FxHashMap<CellId, usize>,
    findings: Vec<Finding>,
}

impl Case<'_> {
    fn symptom(&self, cell: CellId) -> Option<Symptom> {
        self.symptoms[cell.index()].or_else(|| self.low.get(&cell).copied())
    }

    /// rdma_cm can be blocked on a link that is also slow or flaky. Such a cell shows both symptoms.
    fn shows(&self, cell: CellId, symptom: Symptom) -> bool {
        let is_degraded = |probe: Probe| {
            probe != Probe::Rping && self.grades.of_probe(probe, cell).is_some_and(Status::is_bad)
        };
        match self.symptoms[cell.index()] {
            Some(Symptom::Cm) if symptom == Symptom::Degraded => self.run.probes().any(is_degraded),
            own => own == Some(symptom),
        }
    }

    /// What a cell has besides, that its own symptom cannot cause: lost flows slow no other flow, and rping is small.
    fn hidden_symptom(&self, cell: CellId) -> Option<Symptom> {
        let has = |probe, status| self.grades.of_probe(probe, cell) == Some(status);
        match self.symptoms[cell.index()]? {
            Symptom::Lost | Symptom::Echo if self.run.probes().any(|probe| has(probe, Status::Slow)) => {
                Some(Symptom::Degraded)
            }
            Symptom::Large if has(Probe::Rping, Status::Fail) => Some(Symptom::Cm),
            _ => None,
        }
    }

    /// Opens again those of the cells that have a finding and a hidden symptom, with that symptom.
    fn reopen(&mut self, cells: Vec<(CellId, Symptom)>) {
        for (cell, symptom) in cells {
            if self.owners.remove(&cell).is_some() {
                self.symptoms[cell.index()] = Some(symptom);
                self.open.push(cell);
            }
        }
    }

    /// Gives open cells to the findings that `owner` names.
    fn attach(&mut self, owner: impl Fn(&Self, CellId) -> Option<usize>) {
        let mut open = std::mem::take(&mut self.open);
        open.retain(|cell| {
            let found = owner(self, *cell);
            if let Some(index) = found {
                self.findings[index].cells.push(*cell);
                if self.grades.of(*cell).is_bad() || self.low.contains_key(cell) {
                    self.owners.insert(*cell, index);
                }
            }
            found.is_none()
        });
        self.open = open;
    }

    fn marks(&self, symptom: Symptom) -> Vec<Mark> {
        let (run, grades) = (self.run, self.grades);
        let was_retaken = |cell| {
            run.probes().any(|probe| run.column(probe).is_some_and(|column| column.retake(cell).is_some()))
        };
        let mark = |cell: CellId| match symptom.is_ruled_out(run, grades, cell, self.symptoms[cell.index()]) {
            true if matches!(symptom, Symptom::Degraded | Symptom::Fetch)
                && grades.of(cell) == Status::Pass
                && was_retaken(cell) =>
            {
                Mark::Recovered
            }
            true => Mark::Good,
            false => Mark::Silent,
        };
        let mut marks: Vec<_> = run.cells.ids().map(mark).collect();
        for cell in &self.open {
            if self.shows(*cell, symptom) {
                marks[cell.index()] = Mark::Bad;
            } else if self.low.get(cell) == Some(&symptom) {
                marks[cell.index()] = Mark::Low;
            }
        }
        marks
    }

    /// A failure to set up is the fault of the end that had it.
    fn unprepared(&self) -> Vec<Lead> {
        let mut by_port: BTreeMap<PortId, Vec<CellId>> = BTreeMap::new();
        for cell in self.open.iter().filter(|cell| self.symptoms[cell.index()] == Some(Symptom::Unprepared)) {
            let (source, destination) = self.run.cells.ports(*cell);
            let at_source =
                symptom::failure(self.run, *cell).is_some_and(|(_, failure)| failure.side() == Side::Source);
            by_port.entry(if at_source { source } else { destination }).or_default().push(*cell);
        }
        let lead = |(port, cells)| Lead {
            suspect: Suspect::Port(port),
            direction: crate::Direction::Both,
            cells,
            ties: Vec::new(),
        };
        by_port.into_iter().map(lead).collect()
    }

    /// Under load, acknowledgements queue at a port that is slow their way. A transfer that broke off once
    /// for that, and passed on the next try, is part of the port's fault.
    fn join_starved(&self, leads: Vec<Lead>) -> Vec<Lead> {
        let (mut ports, mut others): (Vec<_>, Vec<_>) =
            leads.into_iter().partition(|lead| matches!(lead.suspect, Suspect::Port(_)));
        let slow_way_back = |cell: &CellId| {
            let is_flaky = |probe: Probe| self.grades.of_probe(probe, *cell) == Some(Status::Flaky);
            let broke_once = self.grades.of(*cell) == Status::Flaky
                && self.run.probes().filter(|probe| is_flaky(*probe)).all(Probe::is_bandwidth);
            self.run
                .cells
                .reverse(*cell)
                .filter(|reverse| broke_once && self.grades.of(*reverse) == Status::Slow)
        };
        others.retain(|lead| {
            let holds_all = |port: &&mut Lead| {
                lead.cells
                    .iter()
                    .all(|cell| slow_way_back(cell).is_some_and(|back| port.cells.contains(&back)))
            };
            ports.iter_mut().find(holds_all).map(|port| port.cells.extend(&lead.cells)).is_none()
        });
        [ports, others].concat()
    }

    fn explain(&mut self, symptom: Symptom) {
        if !self.open.iter().any(|cell| self.shows(*cell, symptom)) {
            return;
        }
        let evidence = |purity| Evidence::new(self.run, self.marks(symptom), purity);
        let leads = match symptom {
            Symptom::Unprepared => self.unprepared(),
            Symptom::Degraded => {
                self.join_starved(localise::localise(&evidence(DEGRADED_PURITY), &self.lossy))
            }
            Symptom::Fetch => {
                localise::localise(&evidence(DEGRADED_PURITY), &[]).into_iter().map(Lead::reversed).collect()
            }
            Symptom::Lost if self.run.settings.flows == 0 => {
                let is_partial = |cell| {
                    self.trials.coverage(self.run.cells.ports(cell)).is_some_and(|flows| flows.is_partial())
                };
                localise::gather_partial(self.run, localise::localise(&evidence(1.0), &[]), is_partial)
            }
            _ => localise::localise(&evidence(1.0), &[]),
        };
        for lead in
            leads.into_iter().flat_map(|lead| cause::split_if_miscabled(self.run, lead)).collect::<Vec<_>>()
        {
            self.owners.extend(lead.cells.iter().map(|cell| (*cell, self.findings.len())));
            self.findings.push(cause::finding(self, symptom, lead));
        }
        let has_more_to_show =
            |cell: &CellId| symptom < Symptom::Cm && self.symptoms[cell.index()] == Some(Symptom::Cm);
        self.open.retain(|cell| !self.owners.contains_key(cell) || has_more_to_show(cell));
    }

    /// A path that loses one direction's packets loses the other's acknowledgements, and so does one that loses some.
    fn attach_reflections(&mut self) {
        self.attach(|case, cell| {
            let owner = *case.owners.get(&case.run.cells.reverse(cell)?)?;
            let finding = &case.findings[owner];
            let is_erratic = matches!(finding.cause, Cause::PartialPath | Cause::Loss);
            let is_echo = matches!(
                case.symptom(cell).zip(finding.symptom),
                Some((Symptom::Echo, Symptom::Lost) | (Symptom::Fetch, Symptom::Degraded))
            );
            (is_echo || (is_erratic && case.grades.of(cell).is_bad())).then_some(owner)
        });
    }

    /// Loss at a port breaks its cells in any way, and in either direction.
    fn attach_to_lossy_ports(&mut self) {
        let is_lossy = |finding: &Finding| finding.scope == Scope::Port && finding.cause == Cause::Loss;
        let lossy: FxHashMap<_, _> = self
            .findings
            .iter()
            .enumerate()
            .filter(|(_, finding)| is_lossy(finding))
            .map(|(at, finding)| (finding.port_ids[0], at))
            .collect();
        self.attach(|case, cell| {
            let (source, destination) = case.run.cells.ports(cell);
            lossy.get(&source).or(lossy.get(&destination)).copied().filter(|_| case.grades.of(cell).is_bad())
        });
    }
}

pub(crate) fn explain(
    run: &Run,
    yardstick: &Yardstick<'_>,
    trials: &Trials<'_>,
    grades: &mut Grades,
) -> Vec<Finding> {
    let mut case = Case {
        run,
        yardstick,
        trials,
        grades,
        lossy: checks::counters::lossy_ports(run),
        symptoms: run.cells.ids().map(|cell| symptom::of(run, grades, trials, cell)).collect(),
        low: grades
            .low
            .iter()
            .rev()
            .map(|(probe, cell)| {
                (*cell, if *probe == Probe::ReadBw { Symptom::Fetch } else { Symptom::Degraded })
            })
            .collect(),
        open: run.cells.ids().filter(|cell| grades.of(*cell) != Status::Pass).collect(),
        owners: FxHashMap::default(),
        findings: Vec::new(),
    };
    case.claim_by_facts();
    case.claim_by_stopped_ports();
    case.claim_by_stopped_paths();
    for symptom in [
        Symptom::Lost,
        Symptom::Large,
        Symptom::Degraded,
        Symptom::Fetch,
        Symptom::Cm,
        Symptom::Echo,
        Symptom::NoPath,
        Symptom::Unprepared,
    ] {
        let hiding = case.open.iter().filter(|_| symptom < Symptom::Degraded);
        let hiding = hiding.filter_map(|cell| Some((*cell, case.hidden_symptom(*cell)?))).collect();
        case.explain(symptom);
        case.attach_reflections();
        case.reopen(hiding);
        case.attach_to_lossy_ports();
    }
    let Case { mut findings, lossy, .. } = case;
    findings.extend(checks::counters::unexplained_loss(run, &lossy, &findings));

    // Only a finding with a cell that was slow when taken alone can vouch for other low readings.
    let is_degraded = |cell: &CellId| {
        run.probes()
            .any(|probe| probe.is_bandwidth() && grades.of_probe(probe, *cell).is_some_and(Status::is_bad))
    };
    let mut is_explained = vec![false; run.cells.len()];
    for finding in
        findings.iter().filter(|finding| finding.is_binding() && finding.cells.iter().any(is_degraded))
    {
        finding.cells.iter().for_each(|cell| is_explained[cell.index()] = true);
    }
    let (convicted, low): (Vec<_>, Vec<_>) =
        std::mem::take(&mut grades.low).into_iter().partition(|(_, cell)| is_explained[cell.index()]);
    convicted.into_iter().for_each(|(probe, cell)| grades.convict(probe, cell));
    grades.low = low;
    findings
}
