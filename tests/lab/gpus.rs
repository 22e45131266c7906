//! GPU memory, with stand-ins for the GPUs' libraries and real verbs underneath.

use crate::{Boot, support};
use serde_json::json;
use std::collections::BTreeSet;

static LAB: Boot = Boot::new("gpus", "n1 n2 n3 n4 n5 n6 n7 n8", &[]);

#[test]
fn the_matrix_passes_by_peer_memory_once_the_dma_buf_is_refused() {
    let case = LAB.case("healthy", 0);
    case.assert_all_pass(6);
    case.assert_says("in GPU memory, registered by peer memory on 3 ports");
    assert_eq!(case.summary()["memory"], "gpu");
    let log = support::text(case.path.join("run.log"));
    let refusals = log
        .lines()
        .filter(|line| line.contains("ibv_reg_dmabuf_mr") && line.contains("not supported"));
    assert!(refusals.count() >= 3, "{log}");
}

#[test]
fn an_agent_makes_one_context_and_takes_little_memory() {
    for host in ["n1.log", "n2.log"] {
        let log = support::text(LAB.file(host));
        let sizes = log
            .lines()
            .filter_map(|line| line.strip_prefix("allocation ")?.parse::<u64>().ok());
        assert_eq!(log.matches("context").count(), 1, "{log}");
        assert!(
            (1..4 << 20).contains(&sizes.sum::<u64>()) && log.contains("export"),
            "{log}"
        );
    }
}

#[test]
fn a_run_in_host_memory_makes_no_context_and_says_what_it_left_out() {
    LAB.case("host-memory", 0)
        .assert_says("Not tested: the path to GPU memory");
    LAB.case("unasked", 1).assert_says("No such file");
}

#[test]
fn each_fault_of_a_gpu_has_its_finding_and_no_peer_is_blamed() {
    let case = LAB.case("faults", 1);
    assert_eq!(
        case.findings(),
        ["n4", "n5", "n6", "n7", "n8"].map(|host| format!("gpu-direct port both {host}")),
        "{}",
        case.output
    );
    for words in [
        "n4/n4_0:1 with GPU 0 (0000:19:00.0): cannot register GPU memory",
        "n5/n5_0:1: not tested: cannot use GPU memory: libcuda.so.1 or libamdhip64.so cannot be loaded",
        "n6/n6_0:1: not tested: cannot use GPU memory: error 2 (the GPU is out of memory)",
        "n7/n7_0:1 with GPU 0 (0000:19:00.0): transfers fail in GPU memory, and pass in host memory",
        "n8/n8_0:1 with GPU 0 (0000:19:00.0): a call to the GPU hangs",
    ] {
        case.assert_says(words);
    }
    let summary = case.summary();
    assert_eq!(
        ["good_hosts", "repair_hosts", "untested_hosts"].map(|key| &summary[key]),
        [
            &json!(["n1", "n2", "n3"]),
            &json!(["n4", "n7", "n8"]),
            &json!(["n5", "n6"])
        ]
    );
    LAB.case("ended", 0);
}

#[test]
fn a_run_without_options_finds_each_fault_of_a_gpu_and_keeps_the_hosts_other_results() {
    let case = LAB.case("default", 1);
    case.assert_says("56 cells: 56 pass");
    assert_eq!(case.summary()["bad_hosts"], json!(["n4", "n5", "n7", "n8"]));
    for words in [
        "n4/n4_0:1 with GPU 0 (0000:19:00.0): cannot register GPU memory",
        "n5/n5_0:1 with GPU 0 (0000:19:00.0): the agent is lost each time that it uses GPU memory",
        "n7/n7_0:1 with GPU 0 (0000:19:00.0): transfers fail in GPU memory",
        "n8/n8_0:1 with GPU 0 (0000:19:00.0): a call to the GPU hangs",
    ] {
        case.assert_says(words);
    }
    let gaps = case.summary()["tested"]["gaps"].to_string();
    assert!(gaps.contains("n[3,6]") && gaps.contains("in use"), "{gaps}");
}

#[test]
fn a_busy_gpu_gets_no_context_and_the_others_give_theirs_back() {
    let calls = LAB.case("default-contexts", 0).output;
    assert_eq!(
        calls.lines().collect::<BTreeSet<_>>(),
        [
            "n1.log:context 0",
            "n1.log:release 0",
            "n2.log:context 0",
            "n2.log:release 0"
        ]
        .into()
    );
}

#[test]
fn pair_tries_each_end_in_each_memory() {
    let pair = LAB.case("pair", 0);
    pair.assert_says("That is with GPU memory at both ends. From host to host memory: ");
    let rows = support::rows(pair.path.join("pair.csv"));
    let ends = rows
        .iter()
        .filter(|row| row["series"] == "memory" && row["src"].starts_with("n1"))
        .map(|row| format!("{}>{}", row["src_memory"], row["dst_memory"]));
    assert_eq!(
        ends.collect::<Vec<_>>(),
        ["host>host", "gpu>host", "host>gpu"]
    );
}

#[test]
fn check_tests_gpu_memory_too() {
    LAB.case("check", 0)
        .assert_says("registered by peer memory on 1 port");
    LAB.case("check-corrupt", 1)
        .assert_says("n7/n7_0:1 with GPU 0 (0000:19:00.0): write-bw fails in loopback");
    LAB.case("check-no-gpu", 3)
        .assert_says("the agent finds no GPU for the port");
}
