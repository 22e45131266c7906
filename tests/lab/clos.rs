//! Bad cables between the switches of routed fabrics.

use serde_json::{Value, json};

use crate::{Boot, Case, is_full};

static WIDE: Boot = Boot::new("clos.3x4", "n1 n2 n3 n4 n5 n6 n7 n8 n9 n10 n11 n12", &[])
    .with(&["SHAPE=3 4", "NUMBERS=1,2,3,4"]);
static SMALL: Boot =
    Boot::new("clos.3x2", "n1 n2 n3 n4 n5 n6 n7 n8 n9", &[]).with(&["SHAPE=3 2", "NUMBERS=5,6,7"]);
static LONG: Boot = Boot::new("clos.4x3", "n1 n2 n3 n4 n5 n6 n7 n8 n9 n10 n11 n12", &[])
    .with(&["SHAPE=4 3", "NUMBERS=8,9,10"]);
static TWO_LEAVES: Boot =
    Boot::new("clos.2x2", "n1 n2 n3 n4 n5 n6 n7 n8", &[]).with(&["SHAPE=2 2", "NUMBERS=5"]);

/// The addresses at the two ends of a cable, from the leaf to the spine.
fn upward(leaf: u32, spine: u32) -> [String; 2] {
    [2 * spine + 1, 2 * spine].map(|last| format!("198.19.{leaf}.{last}"))
}

fn downward(leaf: u32, spine: u32) -> [String; 2] {
    let [near, far] = upward(leaf, spine);
    [far, near]
}

/// Each repeat's boot and number, and the cable that the case breaks in it.
fn repeats() -> Vec<(&'static Boot, u32, [String; 2])> {
    let cable = |number: u32| {
        let (lab, leaves, spines) = match number {
            1..=4 => (&WIDE, 3, 4),
            5..=7 => (&SMALL, 3, 2),
            _ => (&LONG, 4, 3),
        };
        let way = if number % 2 == 1 { upward } else { downward };
        (
            lab,
            number,
            way(number % leaves + 1, number / 2 % spines + 1),
        )
    };
    (1..=if is_full() { 10 } else { 1 }).map(cable).collect()
}

fn faults(case: &Case) -> Vec<Value> {
    let mut findings = case.summary()["findings"].as_array().unwrap().clone();
    findings.retain(|finding| finding["severity"] != "note");
    findings
}

/// `wanted` has each finding's cause and cables.
#[track_caller]
fn assert_cables(case: &Case, wanted: &[(&str, &[[String; 2]])]) {
    let told = |finding: &Value| {
        let links = finding["links"].as_array().unwrap().iter();
        let ends: Vec<_> = links
            .map(|link| [&link["from"]["address"], &link["to"]["address"]])
            .collect();
        json!([
            finding["cause"],
            finding["scope"],
            finding["direction"],
            ends
        ])
    };
    let mut found: Vec<_> = faults(case).iter().map(told).collect();
    found.sort_by_key(Value::to_string);
    let wanted: Vec<_> = wanted
        .iter()
        .map(|(cause, ends)| json!([cause, "link", "out", ends]))
        .collect();
    assert_eq!(found, wanted, "{}\n{}", case.path.display(), case.output);
    assert_eq!(case.summary()["repair_hosts"], json!([]));
}

fn assert_named_each_time(name: &str, cause: &str) {
    for (lab, number, cable) in repeats() {
        assert_cables(
            &lab.case(&format!("{name}{number}"), 1),
            &[(cause, &[cable])],
        );
    }
}

#[test]
#[ignore = "scripts/test --full runs it. CI has a dead cable in proof.rs"]
fn a_cable_that_drops_is_named() {
    assert_named_each_time("drop", "partial-path");
}

#[test]
#[ignore = "scripts/test --full runs it. CI has a slow cable in proof.rs"]
fn a_slow_cable_is_named() {
    assert_named_each_time("slow", "slow");
}

#[test]
#[ignore = "scripts/test --full runs it"]
fn a_lossy_cable_is_named() {
    assert_named_each_time("loss", "loss");
}

#[test]
#[ignore = "scripts/test --full runs it"]
fn a_cable_with_a_small_mtu_is_named() {
    assert_named_each_time("mtu", "path-mtu");
}

#[test]
#[ignore = "scripts/test --full runs it"]
fn two_bad_cables_are_two_findings() {
    for lab in [&WIDE, &SMALL, &LONG] {
        assert_cables(
            &lab.case("two", 1),
            &[
                ("partial-path", &[upward(1, 2)]),
                ("slow", &[downward(2, 1)]),
            ],
        );
    }
}

/// All that goes up one leaf's cable comes down the other leaf's. Only a trace that stops tells them apart.
#[test]
#[ignore = "scripts/test --full runs it"]
fn with_two_leaves_the_cables_of_one_way_are_tied() {
    let way = [upward(2, 1), downward(1, 1)];
    assert_cables(&TWO_LEAVES.case("drop5", 1), &[("partial-path", &way[..1])]);
    for (name, cause) in [("slow5", "slow"), ("loss5", "loss"), ("mtu5", "path-mtu")] {
        let case = TWO_LEAVES.case(name, 1);
        assert_cables(&case, &[(cause, &way)]);
        case.assert_details("as likely");
    }
}

#[test]
#[ignore = "scripts/test --full runs it"]
fn a_silent_spine_gives_one_finding_and_no_wrong_cable_or_host() {
    for lab in [&WIDE, &SMALL, &LONG, &TWO_LEAVES] {
        let case = lab.case("silent", 1);
        let found: Vec<_> = faults(&case)
            .iter()
            .map(|finding| json!([finding["cause"], finding["scope"]]))
            .collect();
        assert_eq!(found, [json!(["partial-path", "group"])], "{}", case.output);
        assert_eq!(case.summary()["repair_hosts"], json!([]));
    }
}

#[test]
#[ignore = "scripts/test --full runs it. CI has a healthy routed fabric in proof.rs"]
fn a_healthy_routed_fabric_has_no_finding() {
    WIDE.case("healthy", 0).assert_all_pass(12 * 11);
    if is_full() {
        SMALL.case("healthy", 0).assert_all_pass(9 * 8);
        TWO_LEAVES.case("healthy", 0).assert_all_pass(8 * 7);
        LONG.case("healthy", 0).assert_all_pass(12 * 11);
    }
}

#[test]
#[ignore = "scripts/test --full runs it"]
fn with_lldpd_findings_name_the_switch_and_its_port() {
    let case = WIDE.case("named", 1);
    case.assert_says("the cable from leaf1 (198.19.1.3) to 198.19.1.2");
    case.assert_details("To find n5/n5_0:1: on leaf2 port s_n5_0, MAC");
    assert_eq!(
        (faults(&case).len(), &case.summary()["repair_hosts"]),
        (2, &json!(["n5"]))
    );
}
