//! One host alone.

use crate::{Boot, Case};
use serde_json::Value;

static LAB: Boot = Boot::new("check", "n1 n2", &["--rails", "2"]);

/// The transfers that gave a reading, as "from>to".
fn transfers(case: &Case) -> Vec<String> {
    let result: Value = serde_json::from_str(&case.output).unwrap();
    let timed = result["probes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|probe| probe["gbps"].as_f64() > Some(0.0));
    timed
        .map(|probe| {
            format!(
                "{}>{}",
                probe["src"].as_str().unwrap(),
                probe["dst"].as_str().unwrap()
            )
        })
        .collect()
}

#[track_caller]
fn assert_one_fault(name: &str, words: &str) {
    let case = LAB.case(name, 1);
    let lines: Vec<_> = case.output.lines().collect();
    assert!(
        lines.len() == 2 && lines[0].starts_with(words) && lines[1].starts_with("FAIL"),
        "{}",
        case.output
    );
}

#[test]
fn a_healthy_host_moves_data_through_each_port() {
    assert_eq!(
        transfers(&LAB.case("healthy", 0)),
        ["n1_0:1>n1_0:1", "n1_1:1>n1_1:1"]
    );
}

#[test]
fn ports_that_reach_each_other_send_over_their_cables() {
    assert_eq!(
        transfers(&LAB.case("joined", 0))[4..],
        [
            "n1_0:1>n2_0:1",
            "n1_1:1>n2_1:1",
            "n2_0:1>n1_0:1",
            "n2_1:1>n1_1:1"
        ]
    );
}

#[test]
fn each_fault_is_one_line() {
    assert_one_fault("dead", "error: n1/n1_1:1: the link is down");
    assert_one_fault("memlock", "error: n1: may lock only 64 KiB");
    assert_one_fault("missing", "error: n2: 1 active port under test, not 2");
    assert_one_fault("missing-by-name", "error: n2: it has no port 'n2_1'");
}
