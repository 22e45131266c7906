//! A run and its retests as one run.

use crate::harness::{run_in, settings};
use crate::{judged, scenario, told};
use rdmatrix_coordinator::merge::merge;
use rdmatrix_coordinator::{Recorder, journal};
use rdmatrix_diagnose::{HostStatus, Status, Verdict, assess, follow_up};
use rdmatrix_hostlist::HostList;
use rdmatrix_policy::Policy;
use rdmatrix_proto::Settings;
use rdmatrix_run::PortId;
use std::path::PathBuf;
use tempfile::TempDir;

/// A run, and then a retest of the one before for each further scenario.
pub struct Rounds {
    desk: TempDir,
    folders: Vec<PathBuf>,
}

impl Rounds {
    pub fn new(first: Settings, later: &[String]) -> Self {
        let desk = tempfile::tempdir().unwrap();
        let folders: Vec<_> = (0..=later.len())
            .map(|round| desk.path().join(round.to_string()))
            .collect();
        let mut recorder = run_in(Some(&folders[0]), first.clone());
        for (scenario, folder) in later.iter().zip(&folders[1..]) {
            let retest = follow_up::retest(&judged(recorder.run()), "earlier".to_owned());
            assert!(retest.is_some(), "{scenario}");
            let scenario = scenario.clone();
            recorder = run_in(
                Some(folder),
                Settings {
                    retest,
                    scenario,
                    ..first.clone()
                },
            );
        }
        Self { desk, folders }
    }

    fn without(&self, hosts: &str) -> Recorder {
        let mut excluded = HostList::default();
        excluded.add_expression(hosts).unwrap();
        merge(&self.folders, &excluded, &self.desk.path().join("without")).unwrap()
    }

    /// Of the first `count`.
    pub fn merged(&self, count: usize) -> Recorder {
        let out = self.desk.path().join(format!("merged{count}"));
        merge(&self.folders[..count], &HostList::default(), &out).unwrap()
    }
}

const TOP: &str = "hosts = 'n[1-12]'\nrails = 2\nhosts_per_switch = 4\nclos = { spines = 2 }";

#[test]
fn a_merged_run_has_a_fault_until_it_is_repaired_and_no_trace_of_it_after() {
    let kinds_of_run = [
        Settings::default(),
        Settings {
            sample: 6,
            ..Settings::default()
        },
        Settings {
            flows: 4,
            incast: 3,
            soak_us: 2_000_000,
            ..Settings::default()
        },
    ];
    for fault in [
        "kind = 'drop', hosts = 'n2', rail = 0, direction = 'out'",
        "kind = 'drop-cm', hosts = 'n3', rail = 1",
        "kind = 'rate', hosts = 'n4', rail = 0, direction = 'in', gbps = 30",
        "kind = 'loss', hosts = 'n5', rail = 1, direction = 'out', share = 0.02",
        "kind = 'switch-mtu', hosts = 'n6', rail = 0, bytes = 1500",
        "kind = 'swap', hosts = 'n7'",
        "kind = 'drop', cable = 'leaf1:spine2', rail = 0, direction = 'out'",
        "kind = 'no-start', hosts = 'n8'",
    ] {
        for Settings {
            sample,
            flows,
            incast,
            soak_us,
            ..
        } in kinds_of_run.clone()
        {
            let (broken, context) = (
                scenario(TOP, &[fault]),
                format!("{fault}, sample {sample}, flows {flows}"),
            );
            let first = Settings {
                sample,
                flows,
                incast,
                soak_us,
                ..settings(&broken)
            };
            let rounds = Rounds::new(first, &[broken, scenario(TOP, &[])]);
            let stored = |round: usize| journal::read(&rounds.folders[round]).unwrap();
            let (original, alone) = (stored(0), rounds.merged(1));
            assert_eq!(
                told(&judged(alone.run())),
                told(&judged(&original)),
                "{context}"
            );

            let unrepaired = rounds.merged(2);
            let (before, still) = (judged(&original), judged(unrepaired.run()));
            assert_eq!(
                (still.verdict, still.repair_hosts()),
                (before.verdict, before.repair_hosts()),
                "{context}: {:?}",
                told(&still)
            );

            let repaired = rounds.merged(3);
            let after = judged(repaired.run());
            assert_eq!(
                (after.verdict, told(&after)),
                (Verdict::Pass, vec![]),
                "{context}"
            );
            assert!(repaired.run().cells.len() >= original.cells.len());
        }
    }
}

#[test]
fn counters_that_rose_in_the_first_run_still_count_for_a_port_that_was_not_retested() {
    let slight = "kind = 'loss', hosts = 'n2', rail = 0, direction = 'out', share = 0.0005";
    let other = "kind = 'drop-cm', hosts = 'n5', peers = 'n6', rail = 1";
    let rounds = Rounds::new(
        crate::harness::without_datagrams(&scenario(TOP, &[slight, other])),
        &[scenario(TOP, &[])],
    );
    let merged = rounds.merged(2);
    assert_eq!(told(&judged(merged.run())), ["loss port out n2"]);
    let policy = Policy::parse("counters.must_not_rise = ['packet_seq_err']").unwrap();
    assert_eq!(assess(merged.run(), &policy, 0).repair_hosts(), ["n2"]);
}

#[test]
fn readings_of_a_retest_do_not_stand_in_for_those_under_load() {
    let top = "hosts = 'n[1-12]'\nhosts_per_switch = 6";
    let cut = scenario(top, &["kind = 'drop', switch = 'leaf1'"]);
    let topology = "SwitchName=a Nodes=n[1-6]\nSwitchName=b Nodes=n[7-12]".to_owned();
    let rounds = Rounds::new(
        Settings {
            topology,
            ..settings(&cut)
        },
        &[scenario(top, &[])],
    );
    let merged = rounds.merged(2);
    assert_eq!(judged(merged.run()).verdict, Verdict::Pass);
    let policy = Policy::parse("bandwidth.min_loaded_share_of_link = 0.5").unwrap();
    assert_eq!(
        assess(merged.run(), &policy, 0).verdict,
        Verdict::Incomplete
    );
}

#[test]
fn cells_that_passed_before_their_port_was_repaired_have_to_be_measured_again() {
    let (top, other) = (
        "hosts = 'n[1-8]'",
        "kind = 'drop-cm', hosts = 'n5', peers = 'n6'",
    );
    let small_mtu = format!("{top}\nhardware = [{{ hosts = 'n2', mtu = 1024 }}]");
    let later = [scenario(top, &[other]), scenario(top, &[])];
    let rounds = Rounds::new(settings(&scenario(&small_mtu, &[other])), &later);
    assert_eq!(judged(rounds.merged(3).run()).verdict, Verdict::Pass);
    let without_second = [0, 2].map(|round| rounds.folders[round].clone());
    let gap = merge(
        &without_second,
        &HostList::default(),
        &rounds.desk.path().join("gap"),
    )
    .unwrap();
    let assessment = judged(gap.run());
    assert_eq!(
        (
            assessment.verdict,
            assessment.grades.count(Status::Untested)
        ),
        (Verdict::Incomplete, 14)
    );
}

const SIX: &str = "hosts = 'n[1-6]'";
const SLOW_N3: &str = "kind = 'rate', hosts = 'n3', gbps = 20";

#[test]
fn a_port_that_has_died_since_the_first_run_is_blamed_and_its_old_passes_are_void() {
    let dead = scenario(SIX, &["kind = 'drop', hosts = 'n5'"]);
    let rounds = Rounds::new(settings(&scenario(SIX, &[SLOW_N3])), &[dead]);
    let merged = rounds.merged(2);
    assert_eq!(judged(merged.run()).hosts(HostStatus::Bad), ["n5"]);
    let without_its_peer = rounds.without("n3");
    let assessment = judged(without_its_peer.run());
    assert_ne!(assessment.verdict, Verdict::Pass);
    assert_eq!(assessment.hosts(HostStatus::Good), ["n1", "n2", "n4", "n6"]);
}

#[test]
fn a_repaired_port_is_not_blamed_for_the_peer_that_missed_the_retest() {
    let absent = scenario(SIX, &["kind = 'no-start', hosts = 'n5'"]);
    let rounds = Rounds::new(settings(&scenario(SIX, &[SLOW_N3])), &[absent]);
    let merged = rounds.merged(2);
    let assessment = judged(merged.run());
    assert_eq!(
        (assessment.verdict, told(&assessment)),
        (
            Verdict::Incomplete,
            vec!["agent-lost host both n5".to_owned()]
        )
    );
}

#[test]
fn readings_from_before_a_change_of_the_link_do_not_pass_it() {
    let (top, path) = (
        format!("{SIX}\nrails = 2"),
        "kind = 'drop', hosts = 'n3', peers = 'n4', rail = 0",
    );
    let halved = format!("{top}\nhardware = [{{ rail = 1, rate_gbps = 100 }}]");
    let rounds = Rounds::new(settings(&scenario(&top, &[path])), &[halved]);
    let merged = rounds.merged(2);
    let assessment = judged(merged.run());
    assert_eq!(
        (
            assessment.verdict,
            assessment.grades.count(Status::Untested)
        ),
        (Verdict::Incomplete, 30)
    );
}

#[test]
fn the_idle_fabric_of_a_retest_makes_no_other_port_look_slow() {
    let top = format!("{SIX}\nhosts_per_switch = 3\nuplink_gbps = 200");
    let rounds = Rounds::new(settings(&scenario(&top, &[SLOW_N3])), &[top]);
    let merged = rounds.merged(2);
    assert_eq!(told(&judged(merged.run())), [""; 0]);
    let first = journal::read(&rounds.folders[0]).unwrap();
    let [before, after] = [&first, merged.run()].map(|run| judged(run).thresholds.baselines());
    assert_eq!(after, before);
}

#[test]
fn a_host_whose_sampled_peers_are_all_excluded_gets_others() {
    let first = Settings {
        sample: 2,
        ..settings(&scenario(SIX, &["kind = 'no-start', hosts = 'n3'"]))
    };
    let rounds = Rounds::new(first, &[SIX.to_owned()]);
    let merged = rounds.without("n[2,6]");
    let assessment = judged(merged.run());
    assert_eq!(assessment.hosts(HostStatus::Untested), ["n4"]);
    let plan = follow_up::retest(&assessment, String::new())
        .unwrap()
        .plan
        .unwrap();
    assert!(
        plan.sources
            .iter()
            .any(|port| merged.run().host_of(PortId(*port)).name == "n4")
    );
}
