//! One of the runs, seen from the merged one.

use super::{Source, accord};
use crate::now_ms;
use rdmatrix_core::policy::Policy;
use rdmatrix_core::time::Moment;
use rdmatrix_core::{CellId, HostId, InputError, PortId, Run};
use rdmatrix_diagnose::{Assessment, Scope, Severity, Status, assess};
use rdmatrix_proto::{Baseline, MergedPart, Plan, Settings};

/// Of a part's findings, in the record.
const MOST_FINDINGS: usize = 100;

pub(super) struct Part<'a> {
    pub run: &'a Run,
    /// For each of its hosts and ports, the merged run's.
    pub hosts: Vec<Option<HostId>>,
    ports: Vec<Option<PortId>>,
    /// For each of its cells, by the merged run's policy.
    pub statuses: Vec<Status>,
    /// For each of its ports, whether it or its host has an error by that policy.
    pub has_error: Vec<bool>,
    pub baselines: Vec<Baseline>,
    record: MergedPart,
}

/// How the run came out by its own policy.
fn record(source: &Source<'_>, offset_ms: u32) -> Result<MergedPart, InputError> {
    let (run, policy) = (&source.run, Policy::parse(&source.run.settings.policy)?);
    let assessment = assess(run, &policy, run.made());
    let grave = (assessment.findings.iter()).filter(|finding| finding.severity != Severity::Note);
    Ok(MergedPart {
        origin: source.folder.display().to_string(),
        sha256: run.journal_sha256.clone().unwrap_or_default(),
        version: run.version.clone(),
        started: run.started,
        verdict: assessment.verdict.name().to_owned(),
        findings: grave
            .take(MOST_FINDINGS)
            .map(|finding| finding.summary.clone())
            .collect(),
        offset_ms,
        timed: run.is_timed(),
        dated: run.date_of(Moment(0)).is_some(),
        all_pairs: run.has_all_pairs(),
    })
}

fn ports_with_errors(assessment: &Assessment<'_>) -> Vec<bool> {
    let run = assessment.run;
    let mut has_error = vec![false; run.ports.len()];
    for finding in assessment
        .findings
        .iter()
        .filter(|finding| finding.is_binding())
    {
        let of_hosts = finding
            .host_ids
            .iter()
            .flat_map(|host| &run.host(*host).ports);
        let ports: Vec<_> = match finding.scope {
            Scope::Port => finding.port_ids.iter().collect(),
            Scope::Host => of_hosts.collect(),
            Scope::Switch | Scope::Group | Scope::Path | Scope::Link => continue,
        };
        for port in ports {
            has_error[port.index()] = true;
        }
    }
    has_error
}

impl<'a> Part<'a> {
    fn new(
        source: &'a Source<'_>,
        settings: &Settings,
        plan: &Plan,
        offset_ms: u32,
    ) -> Result<Self, InputError> {
        let (run, record) = (&source.run, record(source, offset_ms)?);
        let policy = Policy::parse(&settings.policy)?;
        let assessment = assess(run, &policy, now_ms() / 1000);
        let hosts = accord::host_places(run, settings);
        let merged_port = |port: &rdmatrix_core::run::Port| {
            let place = (hosts[port.host.index()]?, port.rail.0);
            let at = plan
                .ports
                .binary_search_by_key(&place, |own| (own.host, own.rail));
            Some(PortId(at.ok()? as u32)).filter(|_| !run.has_blank_plan())
        };
        Ok(Self {
            run,
            ports: run.ports.iter().map(merged_port).collect(),
            hosts: hosts.iter().map(|host| host.map(HostId)).collect(),
            statuses: run
                .cells
                .ids()
                .map(|cell| assessment.grades.of(cell))
                .collect(),
            has_error: ports_with_errors(&assessment),
            baselines: assessment.yardstick.baselines(),
            record,
        })
    }

    pub fn of_all(
        sources: &'a [Source<'_>],
        settings: &Settings,
        plan: &Plan,
    ) -> Result<Vec<Self>, InputError> {
        let (mut parts, mut offset_ms) = (Vec::new(), 0u32);
        for source in sources {
            parts.push(Self::new(source, settings, plan, offset_ms)?);
            let end = offset_ms.checked_add(source.run.latest_moment().0);
            offset_ms = end.and_then(|end| end.checked_add(1)).ok_or_else(|| {
                InputError::new("together these runs took longer than the limit of 49 days")
            })?;
        }
        Ok(parts)
    }

    /// A run that is itself merged stands for its own parts. It is always the first, so their times hold.
    pub fn records(&self) -> Vec<MergedPart> {
        match self.run.parts() {
            [] => vec![self.record.clone()],
            parts => parts.to_vec(),
        }
    }

    /// A time of its own, on the merged run's clock.
    pub fn moment(&self, own_ms: u32) -> Moment {
        Moment(self.record.offset_ms + own_ms)
    }

    pub fn port(&self, own: u32) -> Option<PortId> {
        self.ports[own as usize]
    }

    pub fn pair(&self, source: u32, destination: u32) -> Option<(PortId, PortId)> {
        self.port(source).zip(self.port(destination))
    }

    /// Its cells that the merged run has, each with its ends there.
    pub fn cells(&self) -> impl Iterator<Item = (CellId, (PortId, PortId))> {
        self.run.cells.ids().filter_map(|cell| {
            let (source, destination) = self.run.cells.ports(cell);
            Some((cell, self.pair(source.0, destination.0)?))
        })
    }
}
