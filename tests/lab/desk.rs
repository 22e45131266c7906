//! A few machines on a desk.

use crate::Boot;

static LAB: Boot = Boot::new("desk", "a b c d", &["--rails", "4"]);

#[test]
fn hosts_that_are_cabled_to_each_other_pass() {
    for (name, cables) in [("pair", 2), ("crossed", 2), ("triangle", 3), ("ring", 4)] {
        let case = LAB.case(name, 0);
        case.assert_all_pass(2 * cables);
        case.assert_says(&format!(
            "No switch: found {cables} cables between hosts, by their subnets"
        ));
    }
}

#[test]
fn a_cut_cable_is_named_by_both_its_ends() {
    for (name, far_port, cause) in [
        ("pair-cut", "b_0:1", "link-down"),
        ("crossed-cut", "b_1:1", "link-down"),
        ("triangle-cut", "b_1:1", "link-down"),
        ("ring-cut", "b_1:1", "link-down"),
        ("ring-silent", "b_1:1", "unreachable"),
    ] {
        let case = LAB.case(name, 1);
        assert_eq!(
            case.findings(),
            [format!("{cause} link both a,b")],
            "{}",
            case.output
        );
        let link = &case.summary()["findings"][0]["links"][0];
        assert_eq!(
            [&link["from"]["port"], &link["to"]["port"]],
            ["a_0:1", far_port]
        );
    }
}

#[test]
fn an_agent_on_one_cpu_measures_its_four_ports_in_turn() {
    let case = LAB.case("one-cpu", 0);
    case.assert_all_pass(4 * 12);
    case.assert_says("the agent may use no more than 1 CPU, so it measures 1 port at a time");
}

#[test]
fn a_wrong_neighbour_entry_has_both_addresses() {
    let case = LAB.case("neighbour", 1);
    assert_eq!(
        case.findings(),
        ["neighbour port both a"],
        "{}",
        case.output
    );
    let right = LAB.case("right-mac", 0).output;
    case.assert_details(&format!(
        "The entry has 02:00:00:00:00:99, and c/c_0:1 has {}",
        right.trim()
    ));
}

#[test]
fn the_class_in_nccls_file_is_tested_unless_another_is_given() {
    let case = LAB.case("class-in-file", 1);
    case.assert_details("traffic class 106");
    assert_eq!(case.summary()["bad_hosts"], serde_json::json!(["b"]));
    LAB.case("class-given", 0).assert_all_pass(2 * 6);
}

#[test]
fn a_gid_that_moves_in_mid_run_is_followed() {
    assert_eq!(LAB.case("slots", 1).output, "0\n", "the GID has not moved");
    LAB.case("moved-gid-end", 0)
        .of_folder("moved-gid")
        .assert_all_pass(6);
}
