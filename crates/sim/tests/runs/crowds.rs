//! Fabrics whose flows collide by design.

use crate::harness::{run, settings};
use crate::merging::Rounds;
use crate::{judged, scenario, seconds, told};
use rdmatrix_diagnose::{Status, Verdict};
use rdmatrix_proto::{Probe, Settings};
use rdmatrix_run::Run;

/// Its ports send 200 Gb/s, so each leaf is oversubscribed twofold.
const TOP: &str = "hosts = 'n[01-48]'\nhosts_per_switch = 16\nclos = { spines = 4, cable_gbps = 400, lldp = true }";

fn count_retaken(run: &Run) -> usize {
    run.column(Probe::WriteBw).unwrap().retaken().count()
}

#[test]
fn a_healthy_fabric_passes_with_few_retakes_and_says_what_could_hide() {
    let recorder = run(settings(TOP));
    let (run, assessment) = (recorder.run(), judged(recorder.run()));
    assert_eq!(
        (assessment.verdict, told(&assessment)),
        (Verdict::Pass, vec![])
    );
    assert!(
        count_retaken(run) <= 24 && seconds(run, "confirm") < 2.0,
        "{:?}",
        run.phases
    );
    let [_, not_tested] = assessment.tested().lines();
    assert!(
        not_tested.contains("cells whose flows collided"),
        "{not_tested}"
    );
}

#[test]
fn collisions_hide_no_slow_port_or_cable_and_no_very_slow_path() {
    let cases = [
        (
            "kind = 'rate', hosts = 'n20', direction = 'in', gbps = 140",
            "slow port in n20",
        ),
        (
            "kind = 'rate', cable = 'leaf2:spine3', gbps = 40",
            "slow link both",
        ),
        (
            "kind = 'rate', cable = 'leaf2:spine3', gbps = 200",
            "slow link both",
        ),
        (
            "kind = 'rate', hosts = 'n03', peers = 'n40', direction = 'out', gbps = 20",
            "slow path out",
        ),
        (
            "kind = 'rate', hosts = 'n03', peers = 'n09', direction = 'out', gbps = 100",
            "slow path out",
        ),
    ];
    for (fault, expected) in cases {
        let recorder = run(settings(&scenario(TOP, &[fault])));
        let (assessment, found) = (judged(recorder.run()), told(&judged(recorder.run())));
        assert!(
            found.len() == 1 && found[0].starts_with(expected),
            "{fault}: {found:?}"
        );
        assert_eq!(assessment.grades.count(Status::Untested), 0, "{fault}");
        assert!(
            seconds(recorder.run(), "confirm") < 15.0,
            "{fault}: {:?}",
            recorder.run().phases
        );
    }
}

#[test]
fn cables_that_are_all_too_slow_for_one_flow_are_no_crowd() {
    let recorder = run(settings(
        &TOP.replace("cable_gbps = 400", "cable_gbps = 25"),
    ));
    assert!(recorder.run().crowdings.is_empty());
    assert_eq!(judged(recorder.run()).verdict, Verdict::Fail);
}

#[test]
fn a_limit_of_the_user_is_met_only_by_a_reading() {
    let recorder = run(Settings {
        min_gbps: Some(170.0),
        ..settings(TOP)
    });
    let run = recorder.run();
    assert_eq!(judged(run).verdict, Verdict::Pass);
    let latest = |cell| run.column(Probe::WriteBw).unwrap().latest(cell);
    assert!(
        run.cells
            .ids()
            .all(|cell| latest(cell).unwrap().unwrap() >= 170.0)
    );
}

#[test]
fn crowded_cells_still_pass_after_a_repair_and_a_merge() {
    let broken = scenario(TOP, &["kind = 'drop', hosts = 'n05'"]);
    let merged = Rounds::new(settings(&broken), &[TOP.to_owned()]).merged(2);
    assert!(count_retaken(merged.run()) < 200);
    assert_eq!(judged(merged.run()).verdict, Verdict::Pass);
}

#[test]
fn collisions_on_one_rail_excuse_nothing_on_another() {
    let policed = "kind = 'rate', hosts = 'n[01-16]', peers = 'n[17-48]', rail = 1, gbps = 60";
    let recorder = run(settings(&scenario(
        &format!("rails = 2\n{TOP}"),
        &[policed],
    )));
    let (run, assessment) = (recorder.run(), judged(recorder.run()));
    assert_eq!(run.crowdings.len(), 1);
    assert_eq!(assessment.grades.count(Status::Slow), 2 * 16 * 32);
}

/// Short cells leave a small budget for measuring alone, so one late recovery outweighs the whole sample.
#[test]
fn a_believed_cell_that_recovers_in_the_follow_up_leaves_no_other_untested() {
    let top = "hosts = 'n[01-64]'\nrails = 2\nhosts_per_switch = 16\nclos = { spines = 4, cable_gbps = 800, lldp = true }";
    let faults = [
        "kind = 'rate', cable = 'leaf2:spine3', rail = 1, gbps = 20",
        "kind = 'rate', hosts = 'n11', rail = 0, gbps = 80",
    ];
    for seed in 0..4 {
        let recorder = run(Settings {
            duration_us: 10_000,
            ..settings(&scenario(&format!("{top}\nseed = {seed}"), &faults))
        });
        let assessment = judged(recorder.run());
        assert_eq!(assessment.grades.count(Status::Untested), 0, "seed {seed}");
        assert_eq!(
            told(&assessment).len(),
            2,
            "seed {seed}: {:?}",
            told(&assessment)
        );
    }
}
