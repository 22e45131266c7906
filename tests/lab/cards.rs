use crate::{Boot, is_full, support};

static LAB: Boot = Boot::new("cards", "n1 n2 n3 n4 c1 c2", &[]);
static INFINIBAND: Boot = Boot::new("infiniband", "unused", &[]);

#[test]
fn the_code_for_cards_reads_a_shaped_link_as_perftest_does() {
    let facts: serde_json::Value = serde_json::from_str(&LAB.case("card-facts", 0).output).unwrap();
    assert_eq!(facts["ports"][0]["software"], false);
    let card = LAB.case("card", 0);
    let theirs = LAB.case("perftest-card", 0).perftest(3) * 1_048_576.0 * 8e-9;
    let ratio = card.number("c1", "c2", "gbps") / theirs;
    println!("as a card, Soft-RoCE reads {ratio:.3} of ib_write_bw");
    assert!((0.95..=1.05).contains(&ratio), "{ratio}");
    assert_eq!(
        LAB.case("card-pairs", 0)
            .output
            .matches("type RC state RTS")
            .count(),
        4
    );
    assert!(
        support::text(LAB.file("card.processors"))
            .lines()
            .any(|list| list == "0"),
        "no thread is near the card"
    );
    // The lab names each device after its host.
    assert_eq!(card.findings().len(), 1);
    card.assert_says("no one NCCL_IB_HCA fits all");
}

#[test]
fn a_routed_leaf_and_spine_fabric_passes() {
    let case = LAB.case("clos", 0);
    case.assert_all_pass(12);
    case.assert_says("no VLAN, traffic class 0, in 198.18.100.0/22.");
}

#[test]
fn a_client_that_leaves_at_once_is_no_failure_of_our_rping_server() {
    assert_eq!(
        support::text(LAB.file("rpings.out")),
        "0\n".repeat(if is_full() { 200 } else { 10 })
    );
}

/// What the stand-in saw of a run, which would include any use that the man pages forbid.
fn events(name: &str) -> String {
    support::text(INFINIBAND.file(&format!("{name}.events")))
}

#[test]
fn infiniband_passes_by_the_rules_of_the_man_pages() {
    for (name, cells, seen) in [
        ("healthy", 6, "out of order\nrelaxed ordering\n"),
        ("probes", 2, "out of order\nrelaxed ordering\n"),
        ("routed", 2, "out of order\nrelaxed ordering\n"),
        ("mixed", 2, "relaxed ordering\n"),
    ] {
        let case = INFINIBAND.case(name, 0);
        case.assert_all_pass(cells);
        case.assert_says("InfiniBand, partition 0x0013");
        assert_eq!(events(name), seen, "{name}");
    }
    let log = support::text(INFINIBAND.case("mixed", 0).path.join("run.log"));
    let call = "mlx5dv_create_qp(IBV_QPT_RC, max_send_wr=1, max_recv_wr=1, MLX5DV_QP_CREATE_OOO_DP) failed: Operation not supported";
    assert!(
        log.lines()
            .any(|line| line.contains(" old: ") && line.contains(call)),
        "{log}"
    );
}

#[test]
fn the_stand_in_delivers_only_by_the_right_lid_and_partition() {
    assert_eq!(
        INFINIBAND.case("wrong-lid", 1).findings(),
        ["unreachable port in i4"]
    );
    assert_eq!(
        INFINIBAND.case("wrong-pkey", 1).findings(),
        ["unreachable port both i4"]
    );
    assert_eq!(
        INFINIBAND.case("limited", 1).findings(),
        ["pkey path both i1,i2"]
    );
    INFINIBAND.case("misuse", 0);
}
