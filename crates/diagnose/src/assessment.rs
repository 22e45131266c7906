//! The steps from a run to its findings: observations, faults, issues, the verdict, and last the words.

use crate::cable_table::{self, CableRow, Evidence};
use crate::cables::Capacities;
use crate::causes::{self, Diagnosis};
use crate::checks::traffic::load::{self, Load};
use crate::checks::{self, counters};
use crate::grade::{CellError, Grades, Status};
use crate::hypothesis::Hops;
use crate::issue::{Cause, Issue, Scope, Severity, Topic};
use crate::loss::Losses;
use crate::observe::Observations;
use crate::routes::{Routes, TracedCable};
use crate::search::{self, Ledger};
use crate::suspects::counted::{self, Known};
use crate::tested::{self, Tested};
use crate::thresholds::Thresholds;
use crate::trials::{Coverage, Trials};
use crate::verdict::{self, HostStatus, Verdict, waivers, watch};
use crate::words::{self, Finding, notes, reasons};
use crate::{advice, merge, suspects};
use rdmatrix_policy::Policy;
use rdmatrix_run::{CellId, HostId, PortId, Run};
use rdmatrix_topology::cabling::Planned;
use rdmatrix_topology::counters as counters_of_switches;
use rdmatrix_topology::{Link, Topology};
use std::sync::OnceLock;
use std::time::Duration;

/// All that is concluded from a run.
pub struct Assessment<'a> {
    pub run: &'a Run,
    pub policy: &'a Policy,
    pub thresholds: Thresholds<'a>,
    pub grades: Grades,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// For each host.
    pub host_statuses: Vec<HostStatus>,
    pub verdict: Verdict,
    /// Why the verdict is not a pass, and what it does not cover.
    pub notes: Vec<String>,
    /// What each rail carried while all its ports sent, where that was measured.
    pub loads: Vec<Load>,
    pub(crate) trials: Trials<'a>,
    pub(crate) routes: Routes<'a>,
    pub(crate) diagnoses: Vec<Diagnosis>,
    pub(crate) losses: Losses,
    capacities: Capacities,
    cables: OnceLock<Vec<CableRow>>,
    /// For each rail of `losses`, the silent flows that nothing explains.
    pub(crate) open_silences: Vec<Vec<usize>>,
    /// For each host.
    is_at_fault: Vec<bool>,
    reasons: Vec<Option<reasons::Reason>>,
}

struct Explanation {
    issues: Vec<Issue>,
    diagnoses: Vec<Diagnosis>,
    losses: Losses,
    open_silences: Vec<Vec<usize>>,
}

/// The counters only hint at where packets are lost. On a rail where datagrams have shown that, they add nothing.
fn has_counted_loss(run: &Run, losses: &Losses, port: PortId) -> bool {
    let rail = losses
        .rails
        .iter()
        .find(|own| own.rail == run.port(port).rail);
    rail.is_some_and(|own| {
        !own.steady.faults.is_empty() || own.steady.background.lost > 0 || own.under_load.lost > 0
    })
}

/// The facts explain what they can, then the counts of datagrams, and the search the rest.
fn explain(all: &Observations<'_>, capacities: &Capacities, policy: &Policy) -> Explanation {
    let (run, hops) = (all.run, &Hops::new(all.run, all.routes));
    let (losses, mut lossy, mut resending) = (
        Losses::new(hops),
        counters::lossy_ports(run),
        counters::resending_ports(run),
    );
    lossy.retain(|(port, _)| !has_counted_loss(run, &losses, *port));
    resending.retain(|port| !has_counted_loss(run, &losses, *port));
    let mut ledger = Ledger::new(all, hops, &lossy, &resending);
    let mut issues = checks::of_facts(
        run,
        checks::gpus::of_traffic(all),
        &all.routes.traced.crossed_cables(),
    );
    search::apply_claims(&mut ledger, &mut issues);
    let mut of_counts = counted::before_search(&mut ledger, &losses, policy);
    issues.extend(suspects::slow_cables::issues(
        &mut ledger,
        capacities,
        &of_counts,
    ));
    issues.extend(checks::cabling::traced::missing_uplinks(run, all.routes));
    let faults = search::faults(&mut ledger, |ledger| {
        counted::add_unlucky_cells(ledger, &losses, &mut of_counts)
    });
    let diagnoses = causes::diagnose(all, &lossy, faults);

    let mut of_policy = checks::policy::rules::check(run, policy);
    of_policy.extend(checks::link_health::check(run, policy));
    let is_at_fault = verdict::at_fault(run, issues.iter().chain(&of_policy).chain(&of_counts));
    issues.extend(suspects::issues(all, hops, &diagnoses, is_at_fault));
    let known = Known {
        hops,
        issues: &issues,
        diagnoses: &diagnoses,
    };
    let open_silences = losses
        .rails
        .iter()
        .map(|rail| counted::unexplained_silence(&known, rail))
        .collect();
    issues.extend(counted::after_search(all, &known, &losses));
    issues.extend(of_counts);
    issues.extend(counters::unexplained_loss(run, &lossy, &issues));
    issues.extend(of_policy);
    issues.extend(checks::switch_counters::check(run));
    issues.extend(checks::policy::capped::check(all));
    counted::uncounted(run, all.grades, &losses, policy, &mut issues);
    Explanation {
        issues,
        diagnoses,
        losses,
        open_silences,
    }
}

/// `now`, in seconds since 1970, decides which waivers hold.
pub fn assess<'a>(run: &'a Run, policy: &'a Policy, now: u64) -> Assessment<'a> {
    let (thresholds, trials) = (Thresholds::new(run, policy), Trials::new(run));
    let grades = Grades::new(run, &thresholds, &trials);
    assess_graded(run, policy, now, (thresholds, trials, grades))
}

pub(crate) fn assess_graded<'a>(
    run: &'a Run,
    policy: &'a Policy,
    now: u64,
    (thresholds, trials, mut grades): (Thresholds<'a>, Trials<'a>, Grades),
) -> Assessment<'a> {
    let routes = Routes::new(run, &trials);
    let all = Observations::new(run, &thresholds, &grades, &trials, &routes);
    let capacities = Capacities::new(run, &routes);
    let Explanation {
        mut issues,
        diagnoses,
        losses,
        open_silences,
    } = explain(&all, &capacities, policy);
    let of_counts = issues.iter().filter(|issue| issue.is_of_datagrams);
    grades.mark_flaky(
        of_counts
            .filter(|issue| issue.severity == Severity::Error)
            .flat_map(|issue| &issue.cells)
            .copied(),
    );
    let loads = load::measure(run, &issues);
    issues.extend(checks::traffic::oversubscribed::check(
        run,
        &thresholds.rules,
        &loads,
    ));
    issues.extend(checks::policy::unmatched::check(run, policy));

    let mut issues = merge::same_fault_in(run, issues);
    waivers::waive(run, policy, now, &mut issues);
    let (host_statuses, verdict, doubts) = verdict::judge(run, &grades, &issues);
    let is_at_fault = verdict::at_fault(run, issues.iter());

    let mut issues = merge::for_reading(run, issues);
    advice::add(run, &mut issues);
    let findings = words::findings(run, issues);
    let reasons = reasons::of_hosts(run, &host_statuses, &findings);
    let mut notes = [notes::of_coverage(run), notes::of_routes(run, &routes)].concat();
    notes.extend(doubts.into_iter().map(|doubt| notes::of_doubt(run, doubt)));
    Assessment {
        run,
        policy,
        thresholds,
        grades,
        findings,
        host_statuses,
        verdict,
        notes,
        loads,
        trials,
        routes,
        diagnoses,
        losses,
        capacities,
        cables: OnceLock::new(),
        open_silences,
        is_at_fault,
        reasons,
    }
}

/// What the hosts' facts show without any traffic.
pub fn check_inventory(run: &Run) -> Vec<Finding> {
    let mut issues = checks::of_facts(run, Vec::new(), &[]);
    issues.extend(checks::link_health::check(run, &Policy::default()));
    issues.extend(checks::policy::unmatched::check(run, &Policy::default()));
    words::findings(run, merge::for_reading(run, issues))
}

/// The faults that a topology shows by itself, and how it differs from the cabling plan.
pub fn check_topology(topology: &Topology, plan: &[Planned]) -> Vec<Finding> {
    let issues = merge::same_fault(checks::cabling::of_topology(topology, plan));
    let mut run = Run::without_hosts();
    run.cabling = plan.to_vec();
    let mut findings = words::findings(&run, issues);
    // With no cells to rank them by, the cables of one switch are best kept together.
    findings.sort_by(|a, b| {
        a.severity
            .cmp(&b.severity)
            .then_with(|| natord::compare(&a.summary, &b.summary))
    });
    findings
}

/// What is concluded from one host alone.
pub struct HostAssessment {
    /// The gravest first.
    pub findings: Vec<Finding>,
    pub verdict: Verdict,
    /// What the verdict covers, and what it does not.
    pub notes: Vec<String>,
}

/// Judges a run of one host, whose only measurements are trials between its own ports.
pub fn assess_host(run: &Run, policy: &Policy, now: u64) -> HostAssessment {
    let mut issues = merge::same_fault(checks::one_host::check(run, policy));
    waivers::waive(run, policy, now, &mut issues);
    issues.extend(checks::policy::unmatched::of_one_host(run, policy));
    HostAssessment {
        verdict: Verdict::without_cells(issues.iter()),
        findings: words::findings(run, merge::for_reading(run, issues)),
        notes: notes::of_one_host(run),
    }
}

impl Assessment<'_> {
    /// In the order of the findings.
    pub fn issues(&self) -> impl Iterator<Item = &Issue> + Clone {
        self.findings.iter().map(|finding| &finding.issue)
    }

    fn names(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<&str> {
        let wanted = self
            .run
            .hosts
            .iter()
            .enumerate()
            .filter(|(index, host)| !host.reference && is_wanted(*index));
        wanted.map(|(_, host)| host.name.as_str()).collect()
    }

    /// The names of the hosts that have this standing.
    pub fn hosts(&self, standing: HostStatus) -> Vec<&str> {
        self.names(|host| self.host_statuses[host] == standing)
    }

    /// The bad hosts that have a fault of their own.
    pub fn repair_hosts(&self) -> Vec<&str> {
        self.names(|host| self.host_statuses[host] == HostStatus::Bad && self.is_at_fault[host])
    }

    /// The other bad hosts: a fault of the fabric keeps them out, or one that cannot be pinned on them.
    pub fn held_back_hosts(&self) -> Vec<&str> {
        self.names(|host| self.host_statuses[host] == HostStatus::Bad && !self.is_at_fault[host])
    }

    pub fn tested(&self) -> Tested {
        let cables = tested::Cables {
            rows: self.cables(),
            is_astray: !self.capacities.astray.is_empty(),
            has_loaded_leaves: self.loads.iter().any(|load| !load.leaves.is_empty()),
        };
        Tested::of(self.run, &self.grades, &self.routes, &self.losses, &cables)
    }

    /// How long a later run has to repeat its cells, to clear this one's faults. Zero if one pass will do.
    pub fn watch_needed(&self) -> Duration {
        watch::needed(self.run, self.issues(), self.verdict == Verdict::Pass)
    }

    /// What a later count has to be able to see, to clear this run's errors of loss. 1 if there are none.
    pub fn slightest_loss(&self) -> f64 {
        let errors = self
            .issues()
            .filter(|issue| issue.severity == Severity::Error);
        let slightest = errors.filter_map(Issue::loss_share).fold(1.0, f64::min);
        // A fault may have been found by luck, below what a count is sure to see. A count as good has to do.
        slightest.max(self.losses.least_seen().map_or(0.0, |least| 1.25 * least))
    }

    /// Whether the switches' counters have shown an error or were not read, which only reading them again can clear.
    pub fn needs_switch_counters(&self) -> bool {
        let mut all = self
            .issues()
            .flat_map(|issue| issue.symptoms.iter().chain([issue]));
        all.any(|issue| {
            issue.topic == Some(Topic::SwitchCounters)
                && (issue.severity == Severity::Error || issue.is_unmeasured)
        })
    }

    /// Whether this run has looked at a cable between switches, or at a switch's counters, as closely as the earlier
    /// run that has the issue. It holds for any other issue.
    pub fn has_examined(&self, earlier: &Assessment<'_>, issue: &Issue) -> bool {
        if issue.topic == Some(Topic::SwitchCounters) {
            let ports = checks::switch_counters::to_read_again(earlier.run);
            let has_watched =
                watch::watched(self.run).into_iter().max() >= Some(earlier.watch_needed());
            return ports
                .iter()
                .all(|port| counters_of_switches::cover(&self.run.switch_counters, port))
                && has_watched
                && !self.run.switch_counters.is_empty();
        }
        if issue.suspect.scope != Scope::Link
            || issue.topic == Some(Topic::Cable)
            || !issue.cells.is_empty()
            || !issue.suspect.ports.is_empty()
        {
            return true;
        }
        let has_passed = |row: &CableRow| {
            row.status == Status::Pass && (row.is_compared || issue.cause != Cause::Slow)
        };
        issue.suspect.links.iter().all(|link| {
            self.cables()
                .iter()
                .any(|row| row.link == *link && has_passed(row))
        })
    }

    /// The ports whose path to their GPU has an error, which cells in host memory cannot clear.
    pub fn ports_with_gpu_errors(&self) -> impl Iterator<Item = PortId> {
        let is_such = |issue: &&Issue| {
            issue.cause == Cause::GpuDirect
                && issue.severity == Severity::Error
                && self.run.gpu_test_probe().is_some()
        };
        self.issues()
            .filter(is_such)
            .flat_map(|issue| issue.suspect.ports.iter().copied())
    }

    /// Why a host is not good, in one line.
    pub fn reason(&self, host: HostId) -> Option<&str> {
        Some(&self.reasons[host.index()].as_ref()?.words)
    }

    /// The index of the finding that its reason tells of.
    pub fn finding_of(&self, host: HostId) -> Option<usize> {
        self.reasons[host.index()].as_ref()?.finding
    }

    /// Why a cell did not pass, in words. Empty if it did.
    pub fn error(&self, cell: CellId) -> String {
        if self.grades.of(cell) == Status::Pass {
            return String::new();
        }
        let error = CellError::new(
            self.run,
            &self.thresholds,
            &self.trials,
            &self.grades,
            cell,
            None,
        );
        let is_of_connection = self.run.probes().any(|probe| {
            self.grades
                .of_probe(probe, cell)
                .is_some_and(Status::is_bad)
        });
        if self.grades.of(cell) == Status::Flaky && !is_of_connection {
            return "datagrams were lost".to_owned();
        }
        CellError::describe(error.as_ref(), self.run)
    }

    /// Each direction of each cable between switches that is known.
    pub fn cables(&self) -> &[CableRow] {
        self.cables.get_or_init(|| {
            let evidence = Evidence {
                run: self.run,
                routes: &self.routes,
                grades: &self.grades,
                capacities: &self.capacities,
            };
            cable_table::rows(&evidence, &self.findings)
        })
    }

    /// With forwarding tables or traces, the cables between switches of which a direction was not tested.
    pub fn untested_cables(&self) -> Vec<Link> {
        if !self.routes.are_known() {
            return Vec::new();
        }
        cable_table::untested_cables(self.cables())
    }

    /// The cables that traces have shown, each with the levels of its two switches. That of a leaf is 0.
    pub fn traced_cables(&self) -> impl Iterator<Item = (&TracedCable, [usize; 2])> {
        self.routes
            .traced
            .links
            .iter()
            .flat_map(|link| link.cables.iter().map(|cable| (cable, link.levels)))
    }

    pub fn coverage(&self, cell: CellId) -> Option<Coverage> {
        self.trials.coverage(self.run.cells.ports(cell))
    }
}
