//! Lost datagrams: where, how many, and when.

use crate::harness::{HOURS, run, settings};
use crate::second_look::Series;
use crate::{judged, scenario, told};
use rdmatrix_diagnose::{Assessment, HostStatus, Severity, Verdict, assess};
use rdmatrix_policy::Policy;
use rdmatrix_proto::{Probe, Settings};

const EIGHT: &str = "hosts = 'n[1-8]'";
const CLOS: &str = "hosts = 'n[01-32]'\nhosts_per_switch = 8\nclos = { spines = 4, cable_gbps = 400, lldp = true }";

fn brief(scenario: &str) -> Settings {
    Settings {
        duration_us: 20_000,
        ..settings(scenario)
    }
}

fn soak(scenario: &str) -> Settings {
    Settings {
        soak_us: 20_000_000,
        ..brief(scenario)
    }
}

#[track_caller]
fn assert_share(assessment: &Assessment<'_>, planted: f64, factor: f64) {
    let share = assessment.findings[0].loss_share.unwrap();
    assert!(
        (planted / factor..planted * factor).contains(&share),
        "{share}, and not {planted}"
    );
}

/// Those of the finding that names the host or the switch.
#[track_caller]
fn assert_outages(assessment: &Assessment<'_>, name: &str, planted: &[[f64; 2]]) {
    let mut findings = assessment.findings.iter();
    let finding = findings
        .find(|own| own.hosts.iter().chain(&own.switches).any(|own| own == name))
        .unwrap();
    let found: Vec<_> = finding
        .outages
        .iter()
        .map(|own| [own.began_s.unwrap(), own.ended_s.unwrap()])
        .collect();
    let errors = found
        .concat()
        .into_iter()
        .zip(planted.concat())
        .map(|(found, planted)| (found - planted).abs());
    assert!(
        found.len() == planted.len() && errors.fold(0.0, f64::max) <= 0.5,
        "{found:?}"
    );
}

#[test]
fn a_healthy_run_says_what_it_could_have_seen_and_takes_seconds_at_any_size() {
    for hosts in [2, 8, 300] {
        let recorder = run(Settings {
            sample: 4,
            ..brief(&format!("hosts = 'n[1-{hosts}]'"))
        });
        let assessment = judged(recorder.run());
        assert_eq!(
            (assessment.verdict, assessment.findings.len()),
            (Verdict::Pass, 0)
        );
        assert!(assessment.tested().least_loss_seen.unwrap() <= 1e-5);
        let phase = recorder
            .run()
            .phases
            .iter()
            .find(|phase| phase.name == "loss");
        assert!(phase.unwrap().seconds < 5.0);
    }
}

#[test]
fn a_lossy_port_fails_every_time_with_its_share_and_direction() {
    for seed in 0..12 {
        let (share, way) = (
            [2e-3, 1e-5, 0.05][seed % 3],
            ["both", "in", "out", "in"][seed % 4],
        );
        let fault = format!("kind = 'loss', hosts = 'n5', share = {share}, direction = '{way}'");
        let recorder = run(brief(&scenario(
            &format!("hosts = 'n[1-24]'\nseed = {seed}"),
            &[&fault],
        )));
        let assessment = judged(recorder.run());
        assert_eq!(
            told(&assessment),
            [format!("loss port {way} n5")],
            "seed {seed}"
        );
        assert_eq!(assessment.hosts(HostStatus::Bad), ["n5"]);
        assert_share(&assessment, share, 2.0);
    }
}

#[test]
fn a_loss_stands_until_a_retest_has_counted_again() {
    let lossy = scenario(EIGHT, &["kind = 'loss', hosts = 'n5', share = 0.0002"]);
    let mut series = Series::new(brief(&lossy));
    let first = series.run(&lossy, HOURS);
    let again = series.retest(&first, &lossy, HOURS).unwrap();
    let cut_short = series
        .retest(&again, EIGHT, std::time::Duration::from_millis(400))
        .unwrap();
    assert_eq!(series.judge(&cut_short).verdict, Verdict::Incomplete);
    let merged = series.merge();
    for run in [&first, &again, &merged] {
        assert_eq!(told(&series.judge(run)), ["loss port both n5"]);
    }
    series.retest(&merged, EIGHT, HOURS).unwrap();
    let merged = series.merge();
    assert_eq!(series.judge(&merged).verdict, Verdict::Pass);
}

#[test]
fn a_lossy_uplink_is_named_and_sends_no_host_to_repair() {
    let recorder = run(brief(&scenario(
        CLOS,
        &["kind = 'loss', cable = 'leaf2:spine3', share = 0.005"],
    )));
    for text in [
        "",
        "counters.must_not_rise = ['packet_seq_err', 'out_of_sequence']",
    ] {
        let policy = Policy::parse(text).unwrap();
        let assessment = assess(recorder.run(), &policy, 0);
        assert_eq!(told(&assessment), ["loss link both leaf2"]);
        let links = &assessment.findings[0].links;
        assert!(
            links.len() == 1 && links[0].to_string().contains("100.64.2.6"),
            "{links:?}"
        );
        assert_eq!(
            (assessment.verdict, assessment.repair_hosts()),
            (Verdict::Fail, vec![])
        );
        assert_share(&assessment, 0.005, 1.2);
    }
}

#[test]
fn a_lossy_uplink_that_no_trace_names_is_one_finding_about_its_leaf() {
    let top = CLOS.replace("lldp = true", "lldp = true, hashes_queue_pair = true");
    let recorder = run(brief(&scenario(
        &top,
        &["kind = 'loss', cable = 'leaf2:spine3', share = 0.005, direction = 'out'"],
    )));
    let assessment = judged(recorder.run());
    assert_eq!(told(&assessment), ["loss switch out leaf2"]);
    assert!(assessment.repair_hosts().is_empty());
}

#[test]
fn loss_everywhere_is_one_finding_about_the_rail() {
    for (hosts, share, severity, verdict) in [
        ("n[01-64]", 1e-5, Severity::Note, Verdict::Pass),
        ("n[01-64]", 1e-4, Severity::Warning, Verdict::Pass),
        ("n[01-32]", 1e-3, Severity::Error, Verdict::Fail),
    ] {
        let fault = format!("kind = 'loss', hosts = '{hosts}', share = {share}");
        let recorder = run(brief(&scenario(
            &format!("hosts = '{hosts}'\nseed = 1"),
            &[&fault],
        )));
        let assessment = judged(recorder.run());
        let severities: Vec<_> = assessment.findings.iter().map(|own| own.severity).collect();
        assert_eq!(
            (severities, assessment.verdict),
            (vec![severity], verdict),
            "{:?}",
            told(&assessment)
        );
        assert!(assessment.findings[0].summary.starts_with("all of rail 0"));
        assert_eq!(
            assessment.hosts(HostStatus::Good).len(),
            recorder.run().hosts.len()
        );
        assert_share(&assessment, share, 1.2);
        let phase = recorder
            .run()
            .phases
            .iter()
            .find(|phase| phase.name == "loss");
        assert!(phase.unwrap().seconds < 10.0);
    }
}

#[test]
fn the_policy_says_how_much_may_be_lost() {
    let faults = [
        "kind = 'loss', hosts = 'n[1-8]', share = 0.00003",
        "kind = 'loss', hosts = 'n5', share = 0.0004",
    ];
    let lossy = run(brief(&scenario(EIGHT, &faults)));
    let healthy = run(brief(EIGHT));
    let uncounted = run(Settings {
        probes: vec![Probe::Reach.into()],
        ..brief(EIGHT)
    });
    let outcome = |recorder: &rdmatrix_coordinator::Recorder, most: &str| {
        let policy = Policy::parse(&format!("loss.max_share = {most}")).unwrap();
        let assessment = assess(recorder.run(), &policy, 0);
        (assessment.verdict, told(&assessment).len())
    };
    assert_eq!(
        ["0.001", "0.0001", "0.00001"].map(|most| outcome(&lossy, most)),
        [(Verdict::Pass, 0), (Verdict::Fail, 1), (Verdict::Fail, 2)]
    );
    assert_eq!(outcome(&healthy, "0.00001"), (Verdict::Pass, 0));
    assert_eq!(outcome(&healthy, "0.0000001"), (Verdict::Incomplete, 1));
    assert_eq!(outcome(&uncounted, "0.01"), (Verdict::Incomplete, 1));
}

#[test]
fn a_lossy_path_is_no_ports_fault() {
    let recorder = run(brief(&scenario(
        EIGHT,
        &["kind = 'loss', hosts = 'n2', peers = 'n6', share = 0.001, direction = 'out'"],
    )));
    let assessment = judged(recorder.run());
    assert_eq!(told(&assessment), ["loss path out n2,n6"]);
    assert_eq!(
        (
            assessment.repair_hosts().len(),
            assessment.held_back_hosts().len()
        ),
        (0, 1)
    );
}

#[test]
fn loss_under_load_alone_is_congestion() {
    let recorder = run(settings(&scenario(
        EIGHT,
        &["kind = 'congestion', hosts = 'n[1-8]', share = 0.02"],
    )));
    let assessment = judged(recorder.run());
    assert_eq!(
        (assessment.verdict, told(&assessment).len()),
        (Verdict::Pass, 0)
    );
    assert!(assessment.findings[0].summary.contains("lost under load"));
}

#[test]
fn a_starved_agent_and_a_filter_on_datagrams_leave_their_host_untested() {
    for fault in [
        "kind = 'starved', hosts = 'n5', share = 0.95",
        "kind = 'drop-datagrams', hosts = 'n5'",
    ] {
        let recorder = run(brief(&scenario(EIGHT, &[fault])));
        let assessment = judged(recorder.run());
        assert_eq!(told(&assessment), ["loss port both n5"], "{fault}");
        assert_eq!(
            (assessment.verdict, assessment.hosts(HostStatus::Untested)),
            (Verdict::Incomplete, vec!["n5"])
        );
        assert_eq!(assessment.findings[0].loss_share, None);
    }
}

#[test]
fn iwarp_is_left_out_and_the_verdict_says_so() {
    let recorder = run(brief(&format!(
        "{EIGHT}\nhardware = [{{ link = 'iwarp' }}]"
    )));
    let assessment = judged(recorder.run());
    assert_eq!(
        (assessment.verdict, assessment.tested().least_loss_seen),
        (Verdict::Pass, None)
    );
    assert!(assessment.tested().lines()[1].contains("slight packet loss on iWARP"));
}

#[test]
fn without_connections_every_pair_is_counted_and_faults_are_named() {
    let top = "hosts = 'n[01-40]'\nhardware = [{ link = 'efa' }]";
    let faults = [
        "kind = 'drop', hosts = 'n03', direction = 'in'",
        "kind = 'loss', hosts = 'n07', share = 0.001",
    ];
    let recorder = run(brief(&scenario(top, &faults)));
    assert_eq!(
        recorder
            .run()
            .counts
            .iter()
            .find(|count| !count.loaded)
            .unwrap()
            .sources
            .len(),
        40 * 39
    );
    let assessment = judged(recorder.run());
    assert_eq!(
        (assessment.verdict, assessment.repair_hosts()),
        (Verdict::Fail, vec!["n03", "n07"])
    );
    let found = told(&assessment);
    assert!(
        ["loss port both n07", "unreachable port in n03"]
            .iter()
            .all(|own| found.iter().any(|line| line == own)),
        "{found:?}"
    );
}

#[test]
fn a_port_that_loses_some_of_its_flows_is_named() {
    let top = "hosts = 'n[01-12]'\nrails = 2\nseed = 72\nfailure_time = '10ms'\nhosts_per_switch = 4\nclos = { spines = 4 }";
    let faults = [
        "kind = 'no-start', hosts = 'n07'",
        "kind = 'drop-flows', hosts = 'n04', rail = 0, share = 0.25",
    ];
    let recorder = run(brief(&scenario(top, &faults)));
    let assessment = judged(recorder.run());
    assert_eq!(
        told(&assessment),
        ["agent-lost host both n07", "partial-path port both n04"]
    );
    assert_eq!(assessment.repair_hosts(), ["n04"]);
}

#[test]
fn a_dead_cable_hides_no_path_behind_it() {
    let top = "hosts = 'n[01-12]'\nrails = 2\nseed = 222\nfailure_time = '10ms'\nhosts_per_switch = 4\nclos = { spines = 2, lldp = true }";
    let faults = [
        "kind = 'drop', cable = 'leaf1:spine1', rail = 1, direction = 'out'",
        "kind = 'drop-cm', hosts = 'n04', peers = 'n09', rail = 1",
    ];
    let recorder = run(brief(&scenario(top, &faults)));
    assert_eq!(
        told(&judged(recorder.run())),
        [
            "cm-blocked path both n04,n09",
            "partial-path link out rail1-leaf1"
        ]
    );
}

#[test]
fn an_outage_during_the_incast_is_dated() {
    let cut = scenario(
        EIGHT,
        &["kind = 'cut', hosts = 'n3', at = '6s', lasts = '3s'"],
    );
    let recorder = run(Settings {
        incast: 3,
        ..soak(&cut)
    });
    let assessment = judged(recorder.run());
    assert_eq!(told(&assessment), ["flaky port both n3"]);
    assert_outages(&assessment, "n3", &[[6.0, 9.0]]);
}

#[test]
fn each_outage_of_a_port_is_a_span_of_its_own() {
    let faults = [
        "kind = 'cut', hosts = 'n3', at = '3s', lasts = '2s'",
        "kind = 'cut', hosts = 'n3', at = '11s', lasts = '2s'",
    ];
    let recorder = run(soak(&scenario(EIGHT, &faults)));
    let assessment = judged(recorder.run());
    assert_eq!(told(&assessment), ["flaky port both n3"]);
    assert_outages(&assessment, "n3", &[[3.0, 5.0], [11.0, 13.0]]);
}

#[test]
fn outages_have_their_true_ports_and_directions() {
    let faults = [
        "kind = 'cut', hosts = 'n3', at = '5s', lasts = '3s'",
        "kind = 'cut', hosts = 'n6', at = '12s', lasts = '4s'",
        "kind = 'drop', hosts = 'n8', direction = 'in', at = '6s', lasts = '8s'",
    ];
    let recorder = run(soak(&scenario(EIGHT, &faults)));
    let assessment = judged(recorder.run());
    assert_eq!(
        told(&assessment),
        [
            "flaky port both n3",
            "flaky port both n6",
            "flaky port in n8"
        ]
    );
    for (host, planted) in [
        ("n3", [5.0, 8.0]),
        ("n6", [12.0, 16.0]),
        ("n8", [6.0, 14.0]),
    ] {
        assert_outages(&assessment, host, &[planted]);
    }
}

#[test]
fn an_outage_across_two_windows_of_a_long_soak_is_one() {
    let cut = scenario(
        "hosts = 'n[1-4]'",
        &["kind = 'cut', hosts = 'n3', at = '58s', lasts = '6s'"],
    );
    let recorder = run(Settings {
        soak_us: 70_000_000,
        ..settings(&cut)
    });
    assert_outages(&judged(recorder.run()), "n3", &[[58.0, 64.0]]);
}

#[test]
fn a_cables_outage_is_the_cables() {
    let top = "hosts = 'n[01-24]'\nhosts_per_switch = 6\nclos = { spines = 4, lldp = true }";
    let recorder = run(soak(&scenario(
        top,
        &["kind = 'cut', cable = 'leaf3:spine2', at = '9s', lasts = '4s'"],
    )));
    let assessment = judged(recorder.run());
    assert_eq!(told(&assessment), ["flaky link both leaf3"]);
    let links = &assessment.findings[0].links;
    assert!(
        links.len() == 1 && links[0].to_string().contains("100.64.3.4"),
        "{links:?}"
    );
    assert_outages(&assessment, "leaf3", &[[9.0, 13.0]]);
    assert!(assessment.repair_hosts().is_empty());
}

/// Software ports have few datagrams, so their counts leave much to chance. These seeds are among the least lucky of 600:
/// the flows that are counted again nearly all cross the cable, or those that lost are not traced.
#[test]
fn few_datagrams_still_name_a_lossy_cable_and_nothing_else() {
    for seed in [51, 165, 283, 398, 456] {
        let (leaf, spine) = (seed % 4 + 1, seed / 4 % 2 + 1);
        let top = format!(
            "{EIGHT}\nseed = {seed}\nhosts_per_switch = 2\nclos = {{ spines = 2 }}\nhardware = [{{ software = true }}]"
        );
        let fault = format!(
            "kind = 'loss', share = 0.01, cable = 'leaf{leaf}:spine{spine}', direction = 'out'"
        );
        let recorder = run(brief(&scenario(&top, &[&fault])));
        let assessment = judged(recorder.run());
        let [finding] = &assessment.findings[..] else {
            panic!("{seed}: {:#?}", assessment.findings);
        };
        let [near, far] = [2 * spine + 1, 2 * spine].map(|last| format!("100.64.{leaf}.{last}"));
        let links = Vec::from_iter(finding.links.iter().map(ToString::to_string));
        assert_eq!(links, [format!("{near} to {far}")], "{seed}");
    }
}
