//! Evidence in, findings and a verdict out. Pure.

mod advice;
mod cause;
mod cell_words;
mod checks;
mod coverage;
mod explain;
mod finding;
pub mod follow_up;
mod grade;
mod late;
mod localise;
mod networks;
mod retest;
mod standing;
mod symptom;
mod trials;
mod wording;
mod yardstick;

pub use checks::left_out::{LeftOut, left_out};
pub use checks::load::{Incast, incasts};
pub use checks::nccl::{NcclSetting, nccl_settings};
pub use finding::{Cause, Direction, Finding, Scope, Severity};
pub use grade::{Grades, Status};
pub use networks::{Network, networks};
pub use standing::{Standing, Verdict};
pub use trials::Coverage;
pub use yardstick::{Floor, SHARE_OF_CEILING, Yardstick};

use rdmatrix_core::{Run, policy::Policy};

/// All that is concluded from a run.
pub struct Assessment<'a> {
    pub run: &'a Run,
    pub policy: &'a Policy,
    pub yardstick: Yardstick<'a>,
    pub grades: Grades,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// For each host.
    pub standings: Vec<Standing>,
    pub verdict: Verdict,
    /// Why the verdict is not a pass, and what it does not cover.
    pub notes: Vec<String>,
    trials: trials::Trials<'a>,
}

/// `now`, in seconds since 1970, decides which waivers hold.
pub fn assess<'a>(run: &'a Run, policy: &'a Policy, now: u64) -> Assessment<'a> {
    let (yardstick, trials) = (Yardstick::new(run, policy), trials::Trials::new(run));
    let mut grades = Grades::new(run, &yardstick, &trials);
    let mut findings = explain::explain(run, &yardstick, &trials, &mut grades);
    findings.extend(checks::policy::check(run, policy));
    let mut findings = finding::tidy(run, advice::merge_dead_rails(run, findings));
    advice::add_rail_options(run, &mut findings);
    checks::policy::waive(run, policy, now, &mut findings);
    let (standings, verdict, notes) = standing::judge(run, &grades, &findings);
    Assessment { run, policy, yardstick, grades, findings, standings, verdict, notes, trials }
}

/// What the hosts' facts show without any traffic.
pub fn check_inventory(run: &Run) -> Vec<Finding> {
    finding::tidy(run, checks::all(run).into_iter().map(|(finding, _)| finding).collect())
}

impl Assessment<'_> {
    /// The names of the hosts that have this standing.
    pub fn hosts(&self, standing: Standing) -> Vec<&str> {
        let own = self.run.hosts.iter().zip(&self.standings).filter(|(host, _)| !host.reference);
        own.filter(|(_, own)| **own == standing).map(|(host, _)| host.name.as_str()).collect()
    }

    /// The bad hosts that have a fault of their own. The others are held back by a fault of the fabric.
    pub fn repair_hosts(&self) -> Vec<&str> {
        let is_personal =
            |finding: &&Finding| finding.is_binding() && matches!(finding.scope, Scope::Port | Scope::Host);
        let at_fault: std::collections::BTreeSet<_> = self
            .findings
            .iter()
            .filter(is_personal)
            .flat_map(|finding| &finding.hosts)
            .map(String::as_str)
            .collect();
        self.hosts(Standing::Bad).into_iter().filter(|host| at_fault.contains(host)).collect()
    }

    /// Why a cell did not pass, in words. Empty if it did.
    pub fn error(&self, cell: rdmatrix_core::CellId) -> String {
        cell_words::cell_error(self, cell)
    }

    pub fn coverage(&self, cell: rdmatrix_core::CellId) -> Option<Coverage> {
        self.trials.coverage(self.run.cells.ports(cell))
    }
}
