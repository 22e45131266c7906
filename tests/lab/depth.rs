use crate::{Boot, repeats, support};

static LAB: Boot = Boot::new("depth", "n1 n2 n3 n4 n5", &[]);

#[test]
#[ignore = "too long for CI: run by scripts/test --full"]
fn one_bad_flow_in_four_is_found_every_time() {
    for number in repeats() {
        let case = LAB.case(&format!("flows{number}"), 1);
        assert_eq!(case.findings(), ["partial-path path out n1,n2"]);
        case.assert_details("4 of 16 flows (25%)");
    }
    assert_eq!(
        LAB.case("label", 1).with("delivered", "false"),
        ["n1>n2"],
        "a reported label fails again"
    );
}

#[test]
#[ignore = "too long for CI: run by scripts/test --full"]
fn random_loss_is_not_called_a_broken_path() {
    let case = LAB.any_case("flows-loss");
    assert_eq!(case.with("flows_broken", "0").len(), 6);
    assert!(
        case.findings()
            .iter()
            .all(|finding| !finding.starts_with("partial-path"))
    );
}

#[test]
#[ignore = "too long for CI: run by scripts/test --full"]
fn latency_is_the_full_round_trip() {
    let (ours, half) = (
        LAB.case("latency", 0).number("n1", "n2", "latency_us"),
        LAB.case("perftest-latency", 0).perftest(4),
    );
    assert!(
        (20_000.0..=2.0 * half * 1.1).contains(&ours),
        "{ours} us against twice {half} us"
    );
}

#[test]
#[ignore = "too long for CI: run by scripts/test --full"]
fn pair_says_that_a_long_link_needs_depth_and_its_commands_run() {
    let pair = LAB.case("pair", 0);
    pair.assert_says("more concurrency to fill the link");
    for number in 1..=pair.output.matches("# First the server").count().max(2) {
        let printed = LAB.case(&format!("printed-{number}"), 0);
        assert!(printed.output.contains("ping data") || printed.perftest(3) > 0.0);
    }
}

#[test]
#[ignore = "too long for CI: run by scripts/test --full"]
fn incast_adds_up_to_the_ports_rate() {
    let incast = &LAB.case("incast", 0).summary()["incast"][0];
    assert_eq!(
        (
            &incast["port"],
            incast["senders"].as_object().unwrap().len()
        ),
        (&"n1/n1_0:1".into(), 4)
    );
    assert!(
        (0.036..=0.044).contains(&incast["total_gbps"].as_f64().unwrap()),
        "{incast}"
    );
}

#[test]
#[ignore = "too long for CI: run by scripts/test --full"]
fn a_soak_names_the_port_that_flapped_and_the_time() {
    let soak = LAB.case("soak", 1);
    assert_eq!(soak.findings(), ["link-down port both n2"]);
    let down: u64 = support::text(LAB.file("soak.down")).trim().parse().unwrap();
    let summary = soak.summary()["findings"][0]["summary"].to_string();
    assert!(
        (down..down + 5).any(|time| summary.contains(&rdmatrix_text::words::timestamp(time))),
        "{summary} against {down}"
    );
}
