//! summary.json.

use crate::settings::{Part, Settings};
use rdmatrix_diagnose::{
    Assessment, Finding, HostStatus, Incast, LeftOut, Load, Network, Status, Tested, Verdict,
};
use rdmatrix_proto::{Change, SoakEvent};
use rdmatrix_run::{PortId, Run};
use rdmatrix_text::words;
use rdmatrix_topology::Link;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

/// The outcome of a run. Later releases may add fields.
#[derive(Serialize, JsonSchema)]
pub struct Summary<'a> {
    /// The version of this layout.
    pub format_version: u32,
    pub verdict: Verdict,
    /// `verbs`, `simulated` or `imported`.
    pub fabric: &'static str,
    /// Where the cells' messages were: `host` or `gpu`.
    pub memory: &'static str,
    /// `full`, `sampled`, `admission` or `retest`.
    pub coverage: &'static str,
    /// Each port was tested with only some of its peers.
    pub sampled: bool,
    /// The cap on each cell's traffic. The run says nothing of higher rates.
    pub cap_gbps: Option<f64>,
    /// False if the run was interrupted.
    pub finished: bool,
    /// What the verdict covers and does not, and why it is incomplete if it is.
    pub notes: &'a [String],
    /// What was tested, in numbers, and all that was not.
    pub tested: Tested,
    /// The release that began the run.
    pub version: &'a str,
    /// RFC 3339.
    pub started: String,
    /// Of the file `journal`, as `sha256sum` prints it.
    pub journal_sha256: Option<&'a str>,
    /// Every option and the policy, as they were applied.
    pub settings: Settings<'a>,
    /// For a merged run, the runs that it was made of, the earliest first. cells.csv refers to them by number, from 1.
    pub merged_from: Vec<Part<'a>>,
    pub probes: Vec<&'static str>,
    pub rails: usize,
    /// The subnets, VLANs, partitions and classes that were tested.
    pub networks: Vec<Network>,
    /// The ports that are on no rail.
    pub left_out: Vec<LeftOut>,
    /// Cells, by status.
    pub counts: BTreeMap<&'static str, usize>,
    /// Every required cell between these hosts passes. Reference hosts are in none of the three lists.
    pub good_hosts: Vec<&'a str>,
    pub bad_hosts: Vec<&'a str>,
    /// The bad hosts that have a fault of their own. The others are held back by a fault of the fabric.
    pub repair_hosts: Vec<&'a str>,
    pub untested_hosts: Vec<&'a str>,
    /// For each host that is not good, why, in one line. It begins with `to repair`, `held back` or `untested`.
    pub reasons: BTreeMap<&'a str, &'a str>,
    /// Each host's own verdict.
    pub hosts: BTreeMap<&'a str, Verdict>,
    pub reference_hosts: BTreeMap<&'a str, HostStatus>,
    /// The gravest first. cells.csv refers to them by number, from 1.
    pub findings: &'a [Finding],
    pub waivers: Vec<Waiver<'a>>,
    pub baselines: Vec<Baseline>,
    pub incast: Vec<Incast>,
    /// What each rail carried while all its ports sent. Empty unless cards measured all pairs at full rate.
    pub load: &'a [Load],
    /// With forwarding tables or traces, the cables between switches of which a direction was not tested.
    pub untested_links: Vec<Link>,
    /// What changed during a soak.
    pub timeline: Vec<Event>,
    /// Seconds, by phase.
    pub phases: BTreeMap<&'a str, f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Waiver<'a> {
    pub hosts: &'a [String],
    pub port: Option<&'a str>,
    pub cause: Option<&'a str>,
    pub reason: &'a str,
    pub expires: &'a str,
}

/// What similar cells read.
#[derive(Serialize, JsonSchema)]
pub struct Baseline {
    pub probe: &'static str,
    /// Null for cells between rails.
    pub rail: Option<u32>,
    /// The slower end's link rate, less line coding. Null on software providers.
    pub link_gbps: Option<u32>,
    pub median_gbps: f32,
    /// What the better ports get from their better peers.
    pub typical_gbps: f32,
}

#[derive(Serialize, JsonSchema)]
pub struct Event {
    /// RFC 3339.
    pub time: String,
    /// Seconds since the run began.
    pub seconds: f64,
    /// `cell-failed`, `cell-recovered`, `port-down`, `port-up`, `counter-rose`, `host-away` or `soak-ended`.
    pub change: &'static str,
    /// The port, the cell or the host.
    pub subject: String,
    pub detail: String,
}

impl Event {
    pub fn of(run: &Run, event: &SoakEvent) -> Self {
        let port = run.full_name(PortId(event.port));
        let cell = format!("{port} -> {}", run.full_name(PortId(event.destination)));
        let (change, subject, detail) = match event.change() {
            Change::CellFailed => (
                "cell-failed",
                cell,
                event.failure.unwrap_or_default().to_string(),
            ),
            Change::CellRecovered => ("cell-recovered", cell, "passes again".to_owned()),
            Change::PortDown => ("port-down", port, "went down".to_owned()),
            Change::PortUp => ("port-up", port, "came up".to_owned()),
            Change::CounterRose => (
                "counter-rose",
                port,
                format!("{} +{}", event.counter, event.amount),
            ),
            Change::HostAway => (
                "host-away",
                run.host_of(PortId(event.port)).name.clone(),
                "has no agent".to_owned(),
            ),
            Change::SoakEnded => (
                "soak-ended",
                "the soak".to_owned(),
                format!(
                    "ended after {}",
                    words::count(event.amount as usize, "sweep")
                ),
            ),
        };
        let seconds = event
            .time_ms
            .saturating_sub(run.started.saturating_mul(1000)) as f64
            / 1e3;
        Self {
            time: words::timestamp(event.time_ms / 1000),
            seconds,
            change,
            subject,
            detail,
        }
    }
}

impl<'a> Summary<'a> {
    pub fn of(assessment: &'a Assessment<'a>) -> Self {
        let run = assessment.run;
        let host_statuses = |of_reference| {
            let own = run
                .hosts
                .iter()
                .zip(&assessment.host_statuses)
                .filter(move |(host, _)| host.reference == of_reference);
            own.map(|(host, standing)| (host.name.as_str(), *standing))
        };
        let verdict = |standing| match standing {
            HostStatus::Good => Verdict::Pass,
            HostStatus::Bad => Verdict::Fail,
            HostStatus::Untested => Verdict::Incomplete,
        };
        let baseline = |own: &rdmatrix_proto::Baseline| Baseline {
            probe: own.probe().name(),
            rail: Some(own.rail).filter(|rail| (*rail as usize) < run.rail_count()),
            link_gbps: Some(own.link_gbps).filter(|gbps| *gbps > 0),
            median_gbps: own.median_gbps,
            typical_gbps: own.typical_gbps,
        };
        Self {
            format_version: 1,
            verdict: assessment.verdict,
            fabric: run.fabric(),
            memory: run.settings.memory().of_cells().name(),
            coverage: match () {
                () if run.settings.retest.is_some() => "retest",
                () if run.is_sampled() => "sampled",
                () if !run.settings.reference_hosts.is_empty() => "admission",
                () => "full",
            },
            sampled: run.is_sampled(),
            cap_gbps: Some(run.settings.cap_gbps).filter(|cap| *cap > 0.0),
            finished: run.finished,
            notes: &assessment.notes,
            tested: assessment.tested(),
            version: &run.version,
            started: words::timestamp(run.started),
            journal_sha256: run.journal_sha256.as_deref(),
            settings: Settings::of(assessment),
            merged_from: Part::of_all(run),
            probes: run.all_probes().map(|probe| probe.name()).collect(),
            rails: run.rail_count(),
            networks: rdmatrix_diagnose::networks(run),
            left_out: rdmatrix_diagnose::left_out(run),
            counts: Status::ALL
                .iter()
                .map(|status| (status.name(), assessment.grades.count(*status)))
                .collect(),
            good_hosts: assessment.hosts(HostStatus::Good),
            bad_hosts: assessment.hosts(HostStatus::Bad),
            repair_hosts: assessment.repair_hosts(),
            untested_hosts: assessment.hosts(HostStatus::Untested),
            reasons: run
                .host_ids()
                .filter(|host| !run.host(*host).reference)
                .filter_map(|host| Some((run.host(host).name.as_str(), assessment.reason(host)?)))
                .collect(),
            hosts: host_statuses(false)
                .map(|(name, standing)| (name, verdict(standing)))
                .collect(),
            reference_hosts: host_statuses(true).collect(),
            findings: &assessment.findings,
            waivers: assessment
                .policy
                .waivers
                .iter()
                .map(|own| Waiver {
                    hosts: &own.hosts,
                    port: own.port.as_deref(),
                    cause: own.cause.as_deref(),
                    reason: &own.reason,
                    expires: &own.expires,
                })
                .collect(),
            baselines: assessment
                .thresholds
                .baselines()
                .iter()
                .map(baseline)
                .collect(),
            incast: rdmatrix_diagnose::incasts(run),
            load: &assessment.loads,
            untested_links: assessment.untested_cables(),
            timeline: run.soak.iter().map(|own| Event::of(run, own)).collect(),
            phases: run
                .phases
                .iter()
                .map(|phase| (phase.name.as_str(), (phase.seconds * 1e3).round() / 1e3))
                .collect(),
        }
    }

    /// Such as "FAIL (simulated, sampled)".
    pub fn headline(&self) -> String {
        let marks = [
            (self.fabric == "simulated", "simulated"),
            (self.fabric == "imported", "imported"),
            (self.sampled, "sampled"),
            (self.coverage == "retest", "retest"),
            (!self.merged_from.is_empty(), "merged"),
            (self.cap_gbps.is_some(), "capped"),
            (
                self.findings.iter().any(|finding| finding.waived.is_some()),
                "with waivers",
            ),
        ];
        let marks: Vec<_> = marks
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, mark)| mark)
            .collect();
        self.verdict.name().to_uppercase()
            + &if marks.is_empty() {
                String::new()
            } else {
                format!(" ({})", marks.join(", "))
            }
    }

    /// Such as "56 cells: 54 pass, 2 fail".
    pub fn tally(&self) -> String {
        let shown = Status::ALL
            .iter()
            .filter(|status| self.counts[status.name()] > 0 || **status == Status::Pass);
        let each: Vec<_> = shown
            .map(|status| {
                format!(
                    "{} {}",
                    words::grouped(self.counts[status.name()]),
                    status.name()
                )
            })
            .collect();
        format!(
            "{}: {}",
            words::count(self.counts.values().sum(), "cell"),
            each.join(", ")
        )
    }

    /// Each reason once, after the hosts that have it, folded. Hosts to repair come first.
    pub fn hosts_by_reason(&self) -> Vec<(String, &'a str)> {
        let mut groups: Vec<(&str, Vec<&str>)> = Vec::new();
        let mut places = BTreeMap::new();
        let mut listed = BTreeSet::new();
        for host in self
            .repair_hosts
            .iter()
            .chain(&self.bad_hosts)
            .chain(&self.untested_hosts)
        {
            let Some(reason) = self.reasons.get(host).filter(|_| listed.insert(host)) else {
                continue;
            };
            let place = *places.entry(reason).or_insert(groups.len());
            if place == groups.len() {
                groups.push((reason, Vec::new()));
            }
            groups[place].1.push(host);
        }
        groups
            .into_iter()
            .map(|(reason, hosts)| (rdmatrix_hostlist::fold(hosts), reason))
            .collect()
    }

    /// The hosts of each standing that has any, folded, under a heading such as "Good hosts (7)".
    pub fn host_lists(&self) -> Vec<(String, String)> {
        let references = |wanted| {
            self.reference_hosts
                .iter()
                .filter(|(_, own)| **own == wanted)
                .map(|(name, _)| *name)
                .collect()
        };
        let to_repair: BTreeSet<_> = self.repair_hosts.iter().collect();
        let held_back = self
            .bad_hosts
            .iter()
            .copied()
            .filter(|host| !to_repair.contains(host))
            .collect();
        let lists = [
            ("Good hosts", &self.good_hosts),
            ("Bad hosts", &self.bad_hosts),
            ("Of those, to repair", &self.repair_hosts),
            ("Of those, held back", &held_back),
            ("Untested hosts", &self.untested_hosts),
            ("Bad reference hosts", &references(HostStatus::Bad)),
            (
                "Untested reference hosts",
                &references(HostStatus::Untested),
            ),
        ];
        let shown = lists.into_iter().filter(|(_, names)| !names.is_empty());
        shown
            .map(|(title, names)| {
                (
                    format!("{title} ({})", names.len()),
                    rdmatrix_hostlist::fold(names),
                )
            })
            .collect()
    }
}

impl Summary<'_> {
    pub(crate) fn write(&self, mut output: impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut output, self)?;
        writeln!(output)
    }
}

pub fn write(assessment: &Assessment<'_>, output: impl Write) -> io::Result<()> {
    Summary::of(assessment).write(output)
}
