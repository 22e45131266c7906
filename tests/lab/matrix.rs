use crate::{Boot, repeats, support};

static LAB: Boot = Boot::new("matrix", "C1 C2 C3 MA W1 W2 W3 W4 W5", &[]);
static LARGE: Boot = Boot::new(
    "large",
    "n1 n2 n3 n4 n5 n6 n7 n8 n9 n10 n11 n12 n13 n14 n15 n16 n17 n18 n19 n20 n21 n22 n23 n24 n25 n26 n27 n28 n29 n30 n31 n32",
    &[],
);
static IWARP: Boot = Boot::new("iwarp", "n1 n2 n3", &["--provider", "siw"]);

#[test]
fn eight_healthy_hosts_pass_every_time() {
    repeats().for_each(|number| LAB.case(&format!("healthy{number}"), 0).assert_all_pass(56));
}

#[test]
fn hosts_give_each_other_their_turns() {
    let log = support::text(LAB.file("healthy1/run.log"));
    let (before, _) = log
        .split_once(" flows got their turn from a neighbour")
        .expect(&log);
    let flows: u32 = before.rsplit(' ').next().unwrap().parse().unwrap();
    assert!(flows > 0, "{log}");
}

#[test]
#[ignore = "too long for CI: run by scripts/test --full"]
fn thirty_two_hosts_pass() {
    LARGE.case("large", 0).assert_all_pass(992);
}

#[test]
fn the_stock_rping_works_with_ours_both_ways() {
    for size in [64, 65_535] {
        LAB.case(&format!("our-server-{size}"), 0);
        let [stock, ours] =
            ["stock", "our"].map(|client| LAB.case(&format!("{client}-client-{size}"), 0).output);
        // The stock client exits 0 even if its peer vanishes, so its pings are counted.
        for output in [
            stock,
            ours,
            support::text(LAB.file(&format!("stock-server-{size}.out"))),
        ] {
            let pings = output
                .lines()
                .filter_map(|line| line.split_once("ping data: "))
                .filter(|(_, text)| text.len() == size - 1);
            assert_eq!(pings.count(), 3, "{size}: {output:.300}");
        }
    }
}

#[test]
fn a_shaped_link_reads_as_it_does_in_perftest() {
    let shaped = LAB.case("shaped", 1);
    for (tool, from, to, column) in [
        ("write", "W1", "W2", "gbps"),
        ("read", "W2", "W1", "read_gbps"),
        ("send", "W1", "W2", "send_gbps"),
    ] {
        let theirs = LAB.case(&format!("perftest-{tool}"), 0).perftest(3) * 1_048_576.0 * 8e-9;
        let ratio = shaped.number(from, to, column) / theirs;
        assert!((0.95..=1.05).contains(&ratio), "{tool}: {ratio}");
        assert!(
            shaped.number(to, from, column) > 3.0 * theirs,
            "{tool}: the other direction stays fast"
        );
    }
    assert_eq!(shaped.findings(), ["slow path out W1,W2"]);
}

#[test]
fn a_slow_or_lossy_port_is_named_with_its_direction() {
    assert_eq!(LAB.case("rate-in", 1).findings(), ["slow port in C2"]);
    assert_eq!(LAB.case("rate-out", 1).findings(), ["slow port out C2"]);
    let loss = LAB.any_case("loss").findings();
    assert!(
        !loss.is_empty()
            && loss
                .iter()
                .all(|finding| finding.starts_with("loss port") && finding.ends_with(" C2")),
        "{loss:?}"
    );
}

#[test]
fn a_retest_fails_until_the_repair() {
    assert_eq!(LAB.case("retest-before", 1).findings(), ["slow port in C2"]);
    assert_eq!(
        LAB.case("retest-after", 0).summary()["good_hosts"]
            .as_array()
            .unwrap()
            .len(),
        5
    );
    LAB.case("merged", 0).assert_all_pass(20);
    let diff: serde_json::Value = serde_json::from_str(&LAB.case("diff", 0).output).unwrap();
    let host =
        |port: &serde_json::Value| port.as_str().unwrap().split('/').next().unwrap().to_owned();
    let fixed_from = |status: &str| {
        let cells = diff["fixed"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|cell| cell["before"].as_str().unwrap().starts_with(status));
        cells
            .map(|cell| format!("{}>{}", host(&cell["source"]), host(&cell["destination"])))
            .collect::<Vec<_>>()
    };
    assert_eq!(fixed_from("slow"), ["C1>C2", "C3>C2", "W1>C2", "W2>C2"]);
    // A transfer from the slow port may break off once, since its acknowledgements queue.
    let flaky = LAB.case("rate-in", 1).with("status", "flaky");
    assert!(
        flaky.iter().all(|cell| cell.starts_with("C2>")),
        "{flaky:?}"
    );
    assert_eq!(
        (
            fixed_from("").len(),
            fixed_from("flaky"),
            &diff["still_bad"]
        ),
        (4 + flaky.len(), flaky, &0.into())
    );
    assert_eq!(
        diff["repaired_findings"],
        serde_json::json!(["C2/C2_0:1: slow, inbound"])
    );
    for empty in ["broke", "new_findings"] {
        assert_eq!(diff[empty], serde_json::json!([]), "{empty}");
    }
}

#[test]
fn the_nine_servers_get_their_two_findings() {
    let nine = LAB.case("nine", 1);
    println!("the nine servers took {} s", nine.seconds);
    assert_eq!(
        nine.findings(),
        [
            "cm-blocked path out C3,C1",
            "rdma-dropped group out C1,C2,C3,W2"
        ]
    );
    assert_eq!(
        nine.with("status", "fail"),
        [
            "C1>W2", "C2>W2", "C3>C1", "C3>W2", "W2>C1", "W2>C2", "W2>C3"
        ]
    );
    nine.assert_details("Plain IP (UDP) passes");
}

#[test]
#[ignore = "too long for CI: run by scripts/test --full"]
fn a_slow_port_is_found_beside_two_other_faults() {
    assert_eq!(
        LAB.case("three", 1).findings(),
        [
            "path-mtu port both W1",
            "rdma-dropped path out C1,C2",
            "slow port out W3"
        ]
    );
}

#[test]
fn iwarp_passes_with_bandwidth_and_a_cut_is_found() {
    let healthy = IWARP.case("healthy", 0);
    healthy.assert_all_pass(6);
    assert!(
        ["gbps", "read_gbps", "send_gbps"]
            .iter()
            .all(|column| healthy.number("n1", "n2", column) > 0.0)
    );
    assert_eq!(
        IWARP.case("cut", 1).findings(),
        ["unreachable path both n1,n2"]
    );
}

#[test]
fn sends_on_iwarp_wait_for_a_receiver_that_stands_still() {
    IWARP.case("pause", 0);
    IWARP.case("pausing", 0).assert_all_pass(2);
}

#[test]
fn a_first_message_that_overtakes_the_accept_on_iwarp_is_not_lost() {
    for number in 1..=3 {
        IWARP
            .case(&format!("overtaken{number}"), 0)
            .assert_all_pass(6);
    }
}

/// The figures are those that netdevsim's source gives.
#[test]
fn a_user_without_root_gets_the_statistics_of_pause_frames_and_error_correction() {
    let output = IWARP.any_case("statistics").output;
    let inventory: serde_json::Value = serde_json::from_str(&output).expect(&output);
    let mut ports = inventory["ports"].as_array().unwrap().iter();
    let counters = &ports.find(|port| port["device"] == "simulated").unwrap()["counters"];
    let names = [
        "rx_pause_frames",
        "tx_pause_frames",
        "fec_corrected_blocks",
        "fec_uncorrectable_blocks",
    ];
    assert_eq!(
        names.map(|name| counters[name].as_u64()),
        [1, 2, 123, 4].map(Some)
    );
    assert!(counters["carrier_down_count"].is_u64());
}
