mod accuracy;
mod admission;
mod agents;
mod blame;
mod cabled;
mod cables;
mod crowds;
mod diagnosis;
mod forecast;
mod fuzz;
mod gallery;
mod gating;
mod gpu_test;
mod gpus;
mod groups;
mod harness;
mod hosts;
mod journals;
mod large;
mod link_health;
mod load;
mod loss;
mod losses;
mod marking;
mod merging;
mod networks;
mod no_switch;
mod ports;
mod proof;
mod random;
mod readings;
mod regimes;
mod repair;
mod ring;
mod second_look;
mod sequences;
mod splits;
mod survival;
mod timing;
mod verdicts;
mod watch;
mod watching;

use rdmatrix_diagnose::{Assessment, Severity, assess};
use rdmatrix_policy::Policy;
use rdmatrix_run::Run;
use std::sync::LazyLock;

static NO_POLICY: LazyLock<Policy> = LazyLock::new(Policy::default);

fn judged(run: &Run) -> Assessment<'_> {
    assess(run, &NO_POLICY, 0)
}

/// Each error and warning as "cause scope direction suspects", in order of text.
fn told(assessment: &Assessment<'_>) -> Vec<String> {
    let line = |finding: &rdmatrix_diagnose::Finding| {
        let suspects = if finding.switches.is_empty() {
            &finding.hosts
        } else {
            &finding.switches
        };
        format!(
            "{} {} {} {}",
            finding.cause.name(),
            finding.scope.name(),
            finding.direction.name(),
            suspects.join(",")
        )
    };
    let mut lines: Vec<_> = assessment
        .findings
        .iter()
        .filter(|finding| finding.severity != Severity::Note)
        .map(line)
        .collect();
    lines.sort();
    lines
}

fn seconds(run: &Run, phase: &str) -> f64 {
    let found = run.phases.iter().find(|own| own.name == phase);
    found.map_or(0.0, |own| own.seconds)
}

/// A scenario from its first lines and its faults, each written as an inline table's content.
fn scenario(top: &str, faults: &[&str]) -> String {
    format!(
        "{top}\nfaults = [{}]\n",
        faults
            .iter()
            .map(|fault| format!("{{ {fault} }}"))
            .collect::<Vec<_>>()
            .join(", ")
    )
}
