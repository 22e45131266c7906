use crate::Boot;

static LAB: Boot = Boot::new(
    "sites",
    "a1 a2 b1 b2 c1 c2 d1 d2 d3 e1 e2 e3 f1 f2 f3 v1 v2",
    &[],
);

#[test]
fn a_vlan_ipv6_and_a_bond_pass_and_the_network_is_named() {
    for (name, network) in [
        (
            "vlan",
            "IPv4 RoCE v2, VLAN 100, traffic class 0, in 198.19.100.0/24.",
        ),
        (
            "ipv6",
            "IPv6 RoCE v2, no VLAN, traffic class 0, in 2001:db8::/64.",
        ),
        (
            "bond",
            "IPv4 RoCE v2, no VLAN, traffic class 0, in 198.18.0.0/24.",
        ),
    ] {
        let case = LAB.case(name, 0);
        case.assert_all_pass(2);
        case.assert_says(network);
    }
}

#[test]
fn a_dead_member_of_a_bond_is_an_error_although_the_cells_pass() {
    let case = LAB.case("bond-member", 1);
    assert_eq!(
        (case.findings(), case.with("status", "pass").len()),
        (vec!["link-down port both c2".to_owned()], 2)
    );
}

/// Soft-RoCE does not receive in a VRF. What is left to test is the facts, and the UDP probe.
#[test]
fn in_a_vrf_ip_is_seen_to_pass_where_the_stock_rping_fails_too() {
    assert!(
        !LAB.any_case("vrf-stock").output.contains("ping data"),
        "Soft-RoCE works in a VRF now: expect a pass"
    );
    let case = LAB.case("vrf", 1);
    assert_eq!(case.findings(), ["rdma-dropped path both v1,v2"]);
    case.assert_details("Plain IP (UDP) passes");
    let facts: serde_json::Value = serde_json::from_str(&LAB.case("vrf-facts", 0).output).unwrap();
    assert_eq!(facts["ports"][0]["interfaces"][0]["master"], "v1_vrf");
}

#[test]
fn a_broken_vlan_is_either_tested_or_said_to_be_untested() {
    let untagged = LAB.case("untagged", 0);
    assert_eq!(untagged.findings(), ["configuration group both d1,d2,d3"]);
    untagged.assert_details("a second network on VLAN 100 was not tested");
    untagged.assert_says("--network 198.19.100.0/24");
    untagged.assert_says("no VLAN, traffic class 0, in 198.18.0.0/24.");
    assert_eq!(LAB.case("tagged", 1).findings(), ["path-mtu port both d1"]);
}

#[test]
fn a_filter_is_not_taken_for_a_wrong_address() {
    assert_eq!(
        LAB.case("ipv4-dropped", 1).findings(),
        ["rdma-dropped group both e1,e2,e3"]
    );
    for (name, passing) in [("only-dscp", 106), ("dscp-dropped", 0)] {
        let case = LAB.case(name, 1);
        assert_eq!(case.findings(), ["traffic-class group both f1,f2,f3"]);
        case.assert_says(&format!("run with --traffic-class {passing}."));
    }
    LAB.case("with-dscp", 0).assert_all_pass(6);
}

#[test]
fn two_ports_with_one_address_are_one_finding() {
    assert_eq!(
        LAB.case("duplicate", 1).findings(),
        ["duplicate-address port both e1,e2"]
    );
}

#[test]
fn link_local_gids_alone_pass_with_a_warning() {
    assert_eq!(
        LAB.case("link-local", 0).findings(),
        ["gid group both e1,e2,e3"]
    );
}

#[test]
fn a_device_that_is_removed_fails_its_host() {
    let case = LAB.case("removed", 1);
    assert_eq!(case.findings(), ["missing-port port both f2"]);
    case.assert_details("the device disappeared");
    assert_eq!(case.summary()["repair_hosts"], serde_json::json!(["f2"]));
}

#[test]
fn the_log_has_each_failed_call_with_its_host_and_its_path() {
    let log = crate::support::text(LAB.case("only-dscp", 1).path.join("run.log"));
    let is_failure = |line: &&str| {
        line.contains("ibv_poll_cq() gave status=12") && line.contains("f1: link{probe=reach")
    };
    let line = log
        .lines()
        .find(is_failure)
        .unwrap_or_else(|| panic!("{log}"));
    assert!(
        ["port=f1_0:1", "local=198.18.0.", "gid_index=1", "class=0"]
            .iter()
            .all(|part| line.contains(part)),
        "{line}"
    );
}
