//! One of the runs, seen from the merged one.

use super::{Source, compatibility};
use crate::now_ms;
use rdmatrix_diagnose::{
    Assessment, CableRow, Issue, Severity, Status, assess, least_loss_seen, measured_gpu_paths,
    watched,
};
use rdmatrix_policy::Policy;
use rdmatrix_proto::{Baseline, BestReading, MergedPart, PartOutage, Plan, Settings};
use rdmatrix_run::time::Moment;
use rdmatrix_run::{CellId, HostId, PortId, Run};
use rdmatrix_text::InputError;
use rdmatrix_topology::Link;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::time::Duration;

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
    /// Its cells and ports with an error that came and went.
    pub unsteady_cells: FxHashSet<CellId>,
    pub is_unsteady: Vec<bool>,
    /// For each of its ports.
    pub has_gpu_error: Vec<bool>,
    pub has_measured_gpu: Vec<bool>,
    pub least_loss_seen: Vec<Option<f64>>,
    /// The links that it found slow, and all those that it filled and judged.
    pub slow_links: BTreeSet<Link>,
    pub judged_links: BTreeSet<Link>,
    /// What a later part has to be able to see, to clear its errors of loss.
    pub slightest_loss: f64,
    /// How long a later part has to watch, to clear those errors.
    pub watch_needed: Duration,
    /// For each of its hosts.
    watched: Vec<Duration>,
    pub baselines: Vec<Baseline>,
    pub best_readings: Vec<BestReading>,
    record: MergedPart,
}

fn outages(assessment: &Assessment<'_>) -> Vec<PartOutage> {
    let (run, mut outages) = (assessment.run, Vec::new());
    for finding in assessment
        .findings
        .iter()
        .filter(|own| own.severity == Severity::Error)
    {
        for outage in finding.issue.times() {
            outages.extend(finding.places(run).into_iter().map(|place| PartOutage {
                place,
                began_ms: outage.began.unwrap_or_default().0,
                ended_ms: outage.ended.unwrap_or(run.latest_moment()).0,
            }));
        }
    }
    outages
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
        all_pairs: run.was_loaded_in_rounds(),
        outages: outages(&assessment),
        missing_origin: source.missing_origin.clone().unwrap_or_default(),
        watch_needed_us: 0,
        watched_us: watched(run)
            .into_iter()
            .max()
            .unwrap_or_default()
            .as_micros() as u64,
    })
}

fn flags(run: &Run, ports: impl Iterator<Item = PortId>) -> Vec<bool> {
    let mut flags = vec![false; run.ports.len()];
    for port in ports {
        flags[port.index()] = true;
    }
    flags
}

/// Waived errors count too, since a waiver ends. In a run that is itself merged, any error may hide an earlier one that came and went.
fn unsteady<'a>(assessment: &'a Assessment<'_>) -> impl Iterator<Item = &'a Issue> {
    let may_hide = assessment
        .run
        .parts()
        .iter()
        .any(|part| part.watch_needed_us > 0);
    let errors = assessment
        .issues()
        .filter(|issue| issue.severity == Severity::Error);
    errors.filter(move |issue| issue.comes_and_goes || may_hide)
}

impl<'a> Part<'a> {
    fn new(
        source: &'a Source<'_>,
        settings: &Settings,
        plan: &Plan,
        offset_ms: u32,
    ) -> Result<Self, InputError> {
        let (run, mut record) = (&source.run, record(source, offset_ms)?);
        let policy = Policy::parse(&settings.policy)?;
        let assessment = assess(run, &policy, now_ms() / 1000);
        let hosts = compatibility::host_places(run, settings);
        let merged_port = |port: &rdmatrix_run::Port| {
            let place = (hosts[port.host.index()]?, port.rail.0);
            let at = plan
                .ports
                .binary_search_by_key(&place, |own| (own.host, own.rail));
            Some(PortId(at.ok()? as u32)).filter(|_| !run.has_blank_plan())
        };
        let errors = assessment.issues().filter(|issue| issue.is_binding());
        let suspects = |issue: &Issue| {
            if issue.cells.is_empty() {
                issue.suspect.ports.clone()
            } else {
                issue.faulty_ports(run)
            }
        };
        let links = |is_wanted: fn(&CableRow) -> bool| {
            let rows = assessment
                .cables()
                .iter()
                .filter(|row| row.gbps.is_some() && is_wanted(row));
            rows.map(|row| row.link.clone()).collect()
        };
        let watch_needed = assessment.watch_needed();
        if unsteady(&assessment).next().is_some() {
            record.watch_needed_us = watch_needed.as_micros() as u64;
        }
        Ok(Self {
            run,
            ports: run.ports.iter().map(merged_port).collect(),
            hosts: hosts.iter().map(|host| host.map(HostId)).collect(),
            statuses: run
                .cells
                .ids()
                .map(|cell| assessment.grades.of(cell))
                .collect(),
            has_error: flags(run, errors.flat_map(|issue| issue.faulty_ports(run))),
            unsteady_cells: unsteady(&assessment)
                .flat_map(|issue| issue.cells.iter().copied())
                .collect(),
            is_unsteady: flags(run, unsteady(&assessment).flat_map(suspects)),
            has_gpu_error: flags(run, assessment.ports_with_gpu_errors()),
            has_measured_gpu: measured_gpu_paths(run),
            least_loss_seen: least_loss_seen(run),
            slow_links: links(|row| row.status == Status::Slow),
            judged_links: links(|row| row.is_compared),
            slightest_loss: assessment.slightest_loss(),
            watch_needed,
            watched: watched(run),
            best_readings: assessment.thresholds.best_readings(),
            baselines: assessment.thresholds.baselines(),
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

    /// Whether it watched its own port for as long as an earlier part needs.
    pub fn has_watched(&self, own: PortId, earlier: &Self) -> bool {
        self.watched[self.run.port(own).host.index()] >= earlier.watch_needed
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
