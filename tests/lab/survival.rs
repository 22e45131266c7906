use crate::{Boot, support};

static LAB: Boot = Boot::new("rails", "n1 n2 n3 n4", &["--rails", "2"]);

#[test]
fn two_rails_are_tested_apart() {
    let case = LAB.case("two-rails", 0);
    case.assert_all_pass(24);
    assert!(
        case.cells()
            .iter()
            .all(|row| row["src_port"][2..] == row["dst_port"][2..])
    );
}

#[test]
fn a_port_that_is_down_on_most_hosts_is_one_finding() {
    let case = LAB.case("most-down", 1);
    assert_eq!(case.findings(), ["link-down port both n1,n2,n3"]);
    // Its second port has nobody left to be tested with.
    assert_eq!(case.summary()["untested_hosts"], serde_json::json!(["n4"]));
}

#[test]
fn counters_that_rose_still_fail_a_run_that_is_resumed_after_the_repair() {
    for name in ["counted", "counted-again"] {
        LAB.case(name, 1).assert_says("out_of_seq_request rose by");
    }
}

#[test]
fn swapped_cables_are_one_finding_of_two_ports() {
    let case = LAB.case("swap", 1);
    assert_eq!(case.findings(), ["miscabled port both n3"]);
    assert_eq!(
        case.summary()["findings"][0]["ports"],
        serde_json::json!(["n3/n3_0:1", "n3/n3_1:1"])
    );
}

#[test]
fn a_host_that_does_not_start_is_untested() {
    let case = LAB.case("absent", 3);
    assert_eq!(
        (
            case.with("status", "pass"),
            case.with("status", "untested").len()
        ),
        (vec!["n1>n2".to_owned(), "n2>n1".to_owned()], 4)
    );
    case.assert_details("on: no host named ghost");
}

#[test]
fn ctrl_c_leaves_no_agent_and_keeps_what_was_measured() {
    let case = LAB.case("interrupted-end", 3).of_folder("interrupted");
    assert!(
        case.with("reach", "pass").len() == 12
            && (1..12).contains(&case.with("write_bw", "pass").len())
    );
    assert_eq!(support::text(LAB.file("interrupted.agents")), "");
}

#[test]
fn a_killed_or_stopped_agent_is_named_and_tried_again() {
    for name in ["agent-killed", "agent-stopped"] {
        let case = LAB.case(&format!("{name}-end"), 0).of_folder(name);
        assert_eq!(
            (case.findings(), case.with("status", "pass").len()),
            (vec!["agent-lost host both n2".to_owned()], 12)
        );
        assert_eq!(
            case.summary()["findings"][0]["summary"],
            "n2: the agent was lost during write-bw"
        );
    }
    assert_eq!(support::text(LAB.file("agent-stopped.agents")), "");
}

#[test]
fn a_killed_coordinator_leaves_no_agent_and_resumes() {
    LAB.case("second-writer", 2).assert_says("another rdmatrix");
    LAB.case("orphans", 0);
    LAB.case("resumed", 0).assert_all_pass(12);
}

#[test]
fn nothing_is_left_in_the_kernel() {
    (1..=20)
        .filter(|_| crate::is_full())
        .for_each(|number| drop(LAB.case(&format!("again{number}"), 0)));
    let resources = LAB.case("resources", 0).output;
    assert!(
        resources.contains("GSI") && resources.lines().all(|line| line.contains("[ib_core]")),
        "{resources}"
    );
}
