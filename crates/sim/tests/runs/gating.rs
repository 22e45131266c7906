//! Policies, admission and the repair loop.

use crate::harness::{run, settings};
use crate::{judged, scenario, told};
use rdmatrix_core::{Run, policy::Policy};
use rdmatrix_diagnose::{Standing, Verdict, assess, follow_up};
use rdmatrix_proto::{Probe, Settings};
use rdmatrix_report::diff::compare;

/// The verdict, and all that the findings say.
fn gate(run: &Run, policy: &str) -> (Verdict, String) {
    let policy = Policy::parse(policy).unwrap();
    let assessment = assess(run, &policy, 86_400 * 365);
    (
        assessment.verdict,
        assessment
            .findings
            .iter()
            .map(|finding| format!("{} {}\n", finding.summary, finding.evidence.join(" ")))
            .collect(),
    )
}

#[test]
fn each_rule_says_where_it_failed_and_run_and_gate_agree() {
    let base = settings(&scenario(
        "hosts = 'n[1-6]'",
        &["kind = 'rate', hosts = 'n2', direction = 'out', gbps = 165"],
    ));
    let plain = run(base.clone());
    assert_eq!(gate(plain.run(), "").0, Verdict::Pass);
    for (policy, place, rule) in [
        ("bandwidth.min_gbps = 180", "n2/sim_0:1: slow, outbound", "bandwidth.min_gbps"),
        ("bandwidth.min_share_of_link = 0.9", "n2/sim_0:1: slow, outbound", "bandwidth.min_share_of_link"),
        (
            "bandwidth.min_share_of_median = 0.9",
            "n2/sim_0:1: slow, outbound",
            "bandwidth.min_share_of_median",
        ),
        ("bandwidth.max_asymmetry = 0.1", "n2/sim_0:1: slow, outbound", "bandwidth.max_asymmetry"),
        ("latency.max_us = 3", "all of rail 0", "latency.max_us"),
        ("ports.per_host = 2", "n1: 1 active port", "ports.per_host"),
        ("ports.rate_gbps = 400", "n1/sim_0:1", "ports.rate_gbps"),
        ("ports.mtu = 2048", "n1/sim_0:1", "ports.mtu"),
        ("ports.firmware = ['2.*']", "n1/sim_0:1", "ports.firmware"),
    ] {
        let (verdict, said) = gate(plain.run(), policy);
        assert!(
            verdict == Verdict::Fail && said.starts_with(place) && said.contains(rule),
            "{policy}: {said}"
        );
        assert_eq!(
            gate(run(Settings { policy: policy.to_owned(), ..base.clone() }).run(), policy).0,
            Verdict::Fail,
            "{policy}"
        );
    }
    let met = "bandwidth.min_gbps = 150\nlatency.max_us = 5\nports = { per_host = 1, mtu = 4096, firmware = ['1.*'] }\ncounters.must_not_rise = ['symbol_error']";
    assert_eq!(gate(plain.run(), met).0, Verdict::Pass);
}

#[test]
fn a_counter_that_rises_fails_its_rule() {
    let lossy = run(settings(&scenario(
        "hosts = 'n[1-6]'",
        &["kind = 'loss', hosts = 'n2', direction = 'out', share = 0.0005"],
    )));
    assert_eq!(
        (gate(lossy.run(), "").0, told(&judged(lossy.run()))),
        (Verdict::Pass, vec!["loss port out n2".to_owned()])
    );
    let (verdict, said) = gate(lossy.run(), "counters.must_not_rise = ['packet_seq_err']");
    assert!(verdict == Verdict::Fail && said.starts_with("n2/sim_0:1: packet_seq_err rose by 25"), "{said}");
}

#[test]
fn a_rule_without_its_figure_does_not_pass() {
    let recorder = run(Settings { probes: vec![Probe::Rping.into()], ..settings("hosts = 'n[1-3]'") });
    for policy in [
        "bandwidth.min_gbps = 1",
        "read_bandwidth.max_asymmetry = 0.5",
        "latency.max_us = 99",
        "latency.max_p99_us = 99",
        "counters.must_not_rise = ['absent']",
    ] {
        assert_eq!(gate(recorder.run(), policy).0, Verdict::Incomplete, "{policy}");
    }
}

#[test]
fn a_waiver_excuses_only_what_it_names_and_only_for_its_time() {
    let recorder = run(settings(&scenario(
        "hosts = 'n[1-6]'\nrails = 2",
        &["kind = 'rate', hosts = 'n2', rail = 1, gbps = 50"],
    )));
    for (waiver, verdict) in [
        ("hosts = 'n2', expires = 1971-01-01", Verdict::Pass),
        ("hosts = 'n[1-2]', port = 'sim_1', cause = 'slow', expires = '1980-01-01'", Verdict::Pass),
        ("hosts = 'n2', expires = 1970-12-31", Verdict::Fail),
        ("hosts = 'n3', expires = 1980-01-01", Verdict::Fail),
        ("hosts = 'n2', port = 'sim_0', expires = 1980-01-01", Verdict::Fail),
        ("hosts = 'n2', cause = 'loss', expires = 1980-01-01", Verdict::Fail),
    ] {
        assert_eq!(
            gate(recorder.run(), &format!("waivers = [{{ reason = 'known', {waiver} }}]")).0,
            verdict,
            "{waiver}"
        );
    }
}

fn admission(faults: &[&str]) -> Settings {
    let all = settings(&scenario("hosts = 'new[1-2],old[1-8]'", faults));
    Settings {
        hosts: all.hosts[..2].to_vec(),
        reference_hosts: all.hosts[2..].to_vec(),
        cap_gbps: 10.0,
        min_gbps: Some(150.0),
        ..all
    }
}

#[test]
fn only_new_hosts_count_in_an_admission() {
    for (faults, verdict, good) in [
        (vec![], Verdict::Pass, vec!["new1", "new2"]),
        (vec!["kind = 'drop', hosts = 'old1'"], Verdict::Pass, vec!["new1", "new2"]),
        (
            vec!["kind = 'rate', hosts = 'old1', direction = 'in', gbps = 5"],
            Verdict::Pass,
            vec!["new1", "new2"],
        ),
        (vec!["kind = 'no-start', hosts = 'old1'"], Verdict::Pass, vec!["new1", "new2"]),
        (
            vec!["kind = 'drop', hosts = 'old1'", "kind = 'rate', hosts = 'new2', gbps = 5"],
            Verdict::Fail,
            vec!["new1"],
        ),
        (vec!["kind = 'drop', hosts = 'new1', peers = 'old3'"], Verdict::Fail, vec!["new2"]),
        (vec!["kind = 'cut', hosts = 'new[1-2]', peers = 'old[1-8]'"], Verdict::Fail, vec![]),
        (vec!["kind = 'no-start', hosts = 'new1'"], Verdict::Incomplete, vec!["new2"]),
        (vec!["kind = 'no-start', hosts = 'old[1-8]'"], Verdict::Incomplete, vec![]),
    ] {
        let recorder = run(admission(&faults));
        let assessment = judged(recorder.run());
        assert_eq!(
            (assessment.verdict, assessment.hosts(Standing::Good)),
            (verdict, good),
            "{faults:?}: {:?}",
            told(&assessment)
        );
    }
}

#[test]
fn reference_hosts_carry_little_traffic() {
    let recorder = run(admission(&[]));
    let run = recorder.run();
    assert_eq!(run.cells.ids().filter(|cell| !run.is_required(*cell)).count(), 8 * 2);
    assert!(run.cells.ids().all(|cell| run.result(Probe::WriteBw, cell).unwrap().unwrap() <= 10.0));
}

#[test]
fn a_retest_judges_by_the_first_runs_thresholds() {
    let top = "hosts = 'n[1-8]'\nnoise = 0.005";
    let faults = [
        "kind = 'rate', hosts = 'n2', gbps = 146",
        "kind = 'drop', hosts = 'n5', peers = 'n[6-7]', direction = 'out'",
    ];
    let first = run(settings(&scenario(top, &faults)));
    let before = judged(first.run());
    let retest = |faults: &[&str]| {
        run(Settings {
            retest: follow_up::retest(&before, "first".to_owned()),
            ..settings(&scenario(top, faults))
        })
    };

    let unrepaired = retest(&faults);
    assert_eq!((unrepaired.run().cells.len(), told(&judged(unrepaired.run()))), (14 + 4, told(&before)));
    let half = retest(&faults[1..]);
    let after = judged(half.run());
    assert_eq!((after.hosts(Standing::Good).len(), after.hosts(Standing::Bad)), (7, vec!["n5"]));
    let diff = compare(&before, &after);
    assert_eq!((diff.fixed.len(), diff.still_bad, diff.broke.len()), (14, 4, 0));
    assert_eq!(diff.repaired_findings, ["n2/sim_0:1: slow, both ways"]);
    assert_eq!(judged(retest(&[]).run()).hosts(Standing::Good).len(), 8);
}

#[test]
fn a_diff_tells_a_fall_from_noise() {
    let of = |top: &str, faults: &[&str]| {
        run(settings(&scenario(&format!("hosts = 'n[1-8]'\nnoise = 0.04\n{top}"), faults)))
    };
    let (before, same) = (of("seed = 1", &[]), of("seed = 2", &[]));
    assert!(compare(&judged(before.run()), &judged(same.run())).slower.is_empty());
    let faults = [
        "kind = 'rate', hosts = 'n1', direction = 'out', gbps = 160",
        "kind = 'drop-cm', hosts = 'n3', peers = 'n4', direction = 'out'",
    ];
    let changed = of("hardware = [{ hosts = 'n8', firmware = '2.0' }]", &faults);
    let diff = compare(&judged(before.run()), &judged(changed.run()));
    assert_eq!((diff.slower.len(), diff.broke.len()), (7, 1));
    assert_eq!(diff.inventory, ["n8: sim_0:1 Firmware was 1.0, and is 2.0"]);
}

#[test]
fn a_large_bad_batch_does_not_outvote_the_reference_hosts() {
    for (fact, cause) in [
        ("state = 'down'", "link-down"),
        ("state = 'missing'", "missing-port"),
        ("mtu = 1024", "mtu-mismatch"),
        ("ip = false", "gid"),
        ("rate_gbps = 100", "slow"),
    ] {
        let all = settings(&format!(
            "hosts = 'new[1-9],old[1-2]'\nrails = 2\nhardware = [{{ hosts = 'new[1-9]', rail = 1, {fact} }}]"
        ));
        let recorder =
            run(Settings { hosts: all.hosts[..9].to_vec(), reference_hosts: all.hosts[9..].to_vec(), ..all });
        let assessment = judged(recorder.run());
        assert_eq!(
            told(&assessment),
            (1..=9).map(|host| format!("{cause} port both new{host}")).collect::<Vec<_>>()
        );
        assert_eq!((assessment.verdict, assessment.hosts(Standing::Bad).len()), (Verdict::Fail, 9));
    }
}

#[test]
fn a_waiver_hides_neither_a_second_fault_nor_a_host_that_moved_no_data() {
    let waiver = |cause| {
        format!(
            "waivers = [{{ hosts = 'n[1-3]', cause = '{cause}', reason = 'known', expires = 1980-01-01 }}]"
        )
    };
    for place in ["hosts = 'n3'", "hosts = 'n3', peers = 'n2'"] {
        let faults = [format!("kind = 'drop-cm', {place}"), format!("kind = 'rate', {place}, gbps = 10")];
        let recorder = run(settings(&scenario("hosts = 'n[1-6]'", &[&faults[0], &faults[1]])));
        let causes: Vec<_> = told(&judged(recorder.run())).iter().map(|line| line[..4].to_owned()).collect();
        assert_eq!(
            (causes.join(" "), gate(recorder.run(), &waiver("cm-blocked")).0),
            ("cm-b slow".to_owned(), Verdict::Fail)
        );
    }
    let unaddressed = run(settings("hosts = 'n[1-6]'\nhardware = [{ hosts = 'n3', state = 'down' }]"));
    assert_eq!(gate(unaddressed.run(), &waiver("link-down")).0, Verdict::Incomplete);
}

#[test]
fn a_retest_cannot_be_judged_by_a_stricter_policy_than_its_own() {
    let (top, policy) = ("hosts = 'n[1-6]'", "bandwidth.min_gbps = 150".to_owned());
    let faults = ["kind = 'rate', hosts = 'n1', gbps = 170", "kind = 'drop', hosts = 'n4', peers = 'n5'"];
    let first = run(settings(&scenario(top, &faults)));
    let retest = follow_up::retest(&judged(first.run()), "first".to_owned());
    let mended = run(Settings { retest, policy, ..settings(&scenario(top, &faults[..1])) });
    let verdicts =
        [100, 150, 180].map(|least| gate(mended.run(), &format!("bandwidth.min_gbps = {least}")).0);
    assert_eq!(verdicts, [Verdict::Pass, Verdict::Pass, Verdict::Incomplete]);
}

#[test]
fn a_verdict_says_what_it_leaves_out() {
    let capped = run(admission(&[]));
    let assessment = judged(capped.run());
    assert_eq!(rdmatrix_report::summary::Summary::of(&assessment).headline(), "PASS (simulated, capped)");
    assert!(
        assessment.notes.iter().any(|note| note.starts_with("Capped at 10.0 Gb/s")),
        "{:?}",
        assessment.notes
    );

    let mistyped = run(Settings { devices: vec!["sim_0,sim_9".to_owned()], ..settings("hosts = 'n[1-3]'") });
    assert!(gate(mistyped.run(), "").1.contains("no port matches 'sim_9'"));
}

fn retest_of(earlier: &Run, policy: &str, settings: Settings) -> rdmatrix_coordinator::Recorder {
    let rules = Policy::parse(policy).unwrap();
    let retest = follow_up::retest(&assess(earlier, &rules, 0), "earlier".to_owned());
    run(Settings { retest, policy: policy.to_owned(), ..settings })
}

#[test]
fn a_stricter_policy_makes_a_second_retest_cover_every_cell() {
    let (top, strict) = ("hosts = 'n[1-4]'", "bandwidth.min_gbps = 180");
    let faults = ["kind = 'rate', hosts = 'n1', peers = 'n2', gbps = 160", "kind = 'cut', hosts = 'n4'"];
    let mended = settings(&scenario(top, &faults[..1]));
    let second = retest_of(run(settings(&scenario(top, &faults))).run(), "", mended.clone());
    let third = retest_of(second.run(), strict, mended);
    assert_eq!((third.run().cells.len(), gate(third.run(), strict).0), (12, Verdict::Fail));
}

#[test]
fn a_retest_of_an_admission_or_a_sample_finds_the_same_and_passes_after_the_repair() {
    let sampled: fn(&[&str]) -> Settings =
        |faults| Settings { sample: 4, ..settings(&scenario("hosts = 'new[1-12]'", faults)) };
    for of in [admission, sampled] {
        for fault in ["kind = 'cut', hosts = 'new1'", "kind = 'cut', hosts = 'new1', peers = 'new2'"] {
            let first = run(of(&[fault]));
            let again = retest_of(first.run(), "", of(&[fault]));
            assert_eq!(told(&judged(again.run())), told(&judged(first.run())));
            assert_eq!(judged(retest_of(again.run(), "", of(&[])).run()).verdict, Verdict::Pass, "{fault}");
        }
    }
}

#[test]
fn a_waiver_for_rdma_cm_excuses_neither_the_soak_nor_the_incast() {
    let waiver = "waivers = [{ hosts = 'n3', cause = 'cm-blocked', reason = 'known', expires = 1980-01-01 }]";
    let faults = ["kind = 'drop-cm', hosts = 'n3'", "kind = 'cut', hosts = 'n3', at = '4s', lasts = '2s'"];
    let soaked = run(Settings { soak_us: 8_000_000, ..settings(&scenario("hosts = 'n[1-5]'", &faults)) });
    assert_eq!(gate(soaked.run(), waiver).0, Verdict::Fail);
    let loaded = run(Settings { incast: 2, ..settings(&scenario("hosts = 'n[1-5]'", &faults[..1])) });
    assert_eq!(
        (gate(loaded.run(), waiver).0, rdmatrix_diagnose::incasts(loaded.run()).len()),
        (Verdict::Pass, 5)
    );
}
