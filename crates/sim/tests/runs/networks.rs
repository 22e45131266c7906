//! Traffic classes, addresses and flows.

use crate::harness::{run, settings};
use crate::{judged, scenario, told};
use rdmatrix_diagnose::Verdict;
use rdmatrix_proto::Settings;

#[test]
fn a_dropped_class_is_told_with_one_that_passes() {
    for (fault, own, passing) in [
        ("only-class', class = 104", 0, 106),
        ("drop-class', class = 106", 106, 0),
    ] {
        let faulty = settings(&scenario(
            "hosts = 'n[1-4]'",
            &[&format!("hosts = 'n[1-4]', kind = '{fault}")],
        ));
        let recorder = run(Settings {
            traffic_class: own,
            ..faulty
        });
        let assessment = judged(recorder.run());
        assert_eq!(told(&assessment), ["traffic-class group both n1,n2,n3,n4"]);
        let words = format!("pass with --traffic-class {passing} ");
        assert!(
            assessment.findings[0]
                .evidence
                .iter()
                .any(|line| line.contains(&words))
        );
    }
}

#[test]
fn a_named_class_wins_over_the_devices_own() {
    let top = "hosts = 'n[1-3]'\nhardware = [{ traffic_class = 106 }]";
    let site = settings(&scenario(
        top,
        &["kind = 'only-class', hosts = 'n[1-3]', class = 106"],
    ));
    assert_eq!(judged(run(site.clone()).run()).verdict, Verdict::Pass);
    assert_eq!(
        judged(
            run(Settings {
                traffic_class_named: true,
                ..site
            })
            .run()
        )
        .verdict,
        Verdict::Fail
    );
}

#[test]
fn link_local_gids_alone_are_a_warning() {
    let recorder = run(settings("hosts = 'n[1-3]'\nhardware = [{ ip = false }]"));
    let assessment = judged(recorder.run());
    assert_eq!(
        (assessment.verdict, told(&assessment)),
        (Verdict::Pass, vec!["gid group both n1,n2,n3".to_owned()])
    );
}

#[test]
fn other_flows_do_not_clear_a_slow_link() {
    let fault = "kind = 'slow-flows', hosts = 'n1', peers = 'n2', direction = 'out', share = 0.25, gbps = 20";
    let faulty = settings(&scenario("hosts = 'n[1-6]'", &[fault]));
    // A pair's label follows its place in the list, so some order gives it a slow one.
    let slow_pair = |hosts: &Settings| {
        let recorder = run(hosts.clone());
        let findings = judged(recorder.run()).findings;
        findings.into_iter().next()
    };
    let finding = (0..6)
        .flat_map(|first| (0..6).map(move |second| (first, second)))
        .find_map(|(first, second)| {
            let mut reordered = faulty.clone();
            reordered.hosts.swap(0, first);
            reordered.hosts.swap(1, second);
            slow_pair(&reordered)
        })
        .unwrap();
    assert_eq!(finding.summary, "n1/sim_0:1 -> n2/sim_0:1: slow");
    assert!(
        finding
            .evidence
            .iter()
            .any(|line| line.starts_with("With other flow labels it reads 19"))
    );
}

#[test]
fn a_slow_path_that_has_recovered_is_not_taken_for_one_of_several() {
    let fault =
        "kind = 'rate', hosts = 'n1', peers = 'n2', direction = 'out', gbps = 20, lasts = '2s'";
    let recorder = run(settings(&scenario("hosts = 'n[1-6]'", &[fault])));
    let assessment = judged(recorder.run());
    let [finding] = &assessment.findings[..] else {
        panic!("{:?}", told(&assessment));
    };
    assert!(finding.ended_s.is_some(), "{}", finding.summary);
    let evidence = finding.evidence.join("\n");
    assert!(!evidence.contains("other flow labels"), "{evidence}");
}
