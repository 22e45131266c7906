use crate::Boot;

static LAB: Boot = Boot::new(
    "faults",
    "a1 a2 a3 a4 b1 b2 b3 b4 c1 c2 c3 c4 d1 d2 d3 d4 e1 e2 e3 e4 f1 f2",
    &[],
);

#[test]
fn each_fault_gives_one_finding() {
    for (name, finding) in [
        ("drop", "rdma-dropped path out a1,a2"),
        ("drop-all", "rdma-dropped port out b1"),
        ("cut", "unreachable path both c1,c2"),
        ("drop-cm", "cm-blocked path out d1,d2"),
        ("drop-large", "path-mtu path out e1,e2"),
        ("switch-mtu", "path-mtu port both a1"),
        ("host-mtu", "mtu-mismatch port both b1"),
        ("down", "link-down port both c1"),
        ("no-address", "gid port both d1"),
        ("memlock", "memlock host both e1"),
    ] {
        assert_eq!(LAB.case(name, 1).findings(), [finding], "{name}");
    }
}

#[test]
fn three_faults_give_three_findings() {
    assert_eq!(
        LAB.case("three", 1).findings(),
        [
            "cm-blocked path out a3,a4",
            "path-mtu port both b1",
            "rdma-dropped path out a1,a2"
        ]
    );
}

#[test]
fn a_lost_payload_is_told_from_a_lost_acknowledgement() {
    let case = LAB.case("drop", 1);
    assert_eq!(
        (
            case.with("status", "fail"),
            case.with("status", "pass").len()
        ),
        (vec!["a1>a2".to_owned(), "a2>a1".to_owned()], 10)
    );
    assert_eq!(case.with("delivered", "false"), ["a1>a2"]);
    assert!(case.cell("a1", "a2")["error"].contains("status 12 (retries exceeded"));
}

#[test]
fn a_blocked_rdma_cm_fails_rping_alone() {
    let case = LAB.case("drop-cm", 1);
    assert_eq!(
        (case.with("rping", "fail"), case.with("reach", "pass").len()),
        (vec!["d1>d2".to_owned()], 12)
    );
}

#[test]
fn large_packets_fail_one_way_and_small_ones_are_said_to_pass() {
    let case = LAB.case("drop-large", 1);
    assert_eq!(
        (
            case.with("status", "fail"),
            case.with("status", "pass").len()
        ),
        (vec!["e1>e2".to_owned()], 11)
    );
    assert!(case.cell("e1", "e2")["error"].contains("small writes passed"));
}

#[test]
fn a_shifted_gid_needs_no_option() {
    LAB.case("shift-gid", 0).assert_all_pass(6);
}

#[test]
fn unequal_mtus_fail_the_run_although_its_cells_pass() {
    assert_eq!(LAB.case("host-mtu", 1).with("reach", "pass").len(), 12);
}

#[test]
fn admission_refuses_the_bad_new_host_only() {
    assert_eq!(
        LAB.case("admission", 1).summary()["hosts"],
        serde_json::json!({"c1": "fail", "c2": "pass"})
    );
    let bad_reference = LAB.case("bad-reference", 0);
    assert_eq!(
        (
            bad_reference.findings(),
            &bad_reference.summary()["reference_hosts"]["d1"]
        ),
        (vec!["rdma-dropped port out d1".to_owned()], &"bad".into())
    );
}
