use crate::Desk;
use crate::support::{json, root, text};

const HEALTHY: &str = "hosts = 'n[1-6]'";

#[test]
fn report_makes_every_file_again_from_the_journal() {
    let desk = Desk::new();
    desk.expect(
        1,
        "rdmatrix run --simulate examples/slow-link.toml --out run",
    );
    desk.expect(
        0,
        "mkdir again && cp run/journal again && rdmatrix report again && diff -r -x run.log run again",
    );
}

/// Each folder holds the journal of a run in the lab, and the cells.csv that its release wrote.
#[test]
fn runs_of_every_format_open_whole() {
    for format in 1..=rdmatrix_coordinator::journal::FORMAT {
        let (desk, stored) = (
            Desk::new(),
            root().join(format!("tests/fixtures/format-{format}")),
        );
        desk.expect(
            0,
            &format!("rdmatrix report {} --out run", stored.display()),
        );
        let (then, now) = (
            crate::support::rows(stored.join("cells.csv")),
            crate::support::rows(desk.path("run/cells.csv")),
        );
        assert!(
            then.len() == now.len()
                && then
                    .iter()
                    .zip(&now)
                    .all(|(then, now)| then.iter().all(|(column, value)| now[column] == *value))
        );
        desk.expect_words(
            1,
            &format!("rdmatrix gate {}", stored.display()),
            "C[1-3] -> W2/W2_0:1: RDMA is dropped while IP passes",
        );
    }
}

/// It is simulated, and has the records that only format 2 knows: traces, and trials in other memory.
#[test]
fn a_run_with_traces_and_gpu_memory_opens_whole() {
    let desk = Desk::new();
    let journal = std::fs::read(root().join("tests/fixtures/format-2/traced-journal")).unwrap();
    desk.write("run/journal", journal);
    let printed = crate::support::unwrapped(&desk.expect(1, "rdmatrix gate run --allow-simulated"));
    for words in [
        "the cable from leaf1 (100.64.1.5) to 100.64.1.4",
        "n7/sim_0:1 with GPU 0 (0001:00:00.0): slow in GPU memory",
    ] {
        assert!(printed.contains(words), "{printed}");
    }
}

/// The release that wrote format 1 was stopped in the middle of this simulated run. Its results have no times.
#[test]
fn a_run_of_format_one_is_resumed_and_retested() {
    let desk = Desk::new();
    desk.write(
        "run/journal",
        std::fs::read(root().join("tests/fixtures/format-1/interrupted-journal")).unwrap(),
    );
    desk.expect_words(
        1,
        "rdmatrix gate run --allow-simulated",
        "The run was interrupted",
    );
    for command in [
        "rdmatrix run --resume run",
        "rdmatrix run --retest run --out again",
    ] {
        let printed = crate::support::unwrapped(&desk.expect(1, command));
        for finding in [
            "1. [error, rdma-dropped] C[1-3] -> W2/sim_0:1: RDMA is dropped while IP passes Next:",
            "2. [error, cm-blocked] C3/sim_0:1 -> C1/sim_0:1",
        ] {
            assert!(printed.contains(finding), "{command}: {printed}");
        }
        assert!(
            !printed.contains("3. [") && !printed.contains("untested."),
            "{command}: {printed}"
        );
    }
}

#[test]
fn the_gate_passes_only_what_was_measured() {
    let desk = Desk::new();
    desk.write("s.toml", HEALTHY);
    desk.expect(0, "rdmatrix run --simulate s.toml --out run");
    desk.expect_words(2, "rdmatrix gate run", "simulated");
    desk.expect(0, "rdmatrix gate run --allow-simulated");
    for (policy, status) in [("min_gbps = 100", 0), ("min_gbps = 300", 1)] {
        let clean = format!("allow_simulated = true\n\n[bandwidth]\n{policy}\n");
        desk.write("clean.toml", &clean);
        desk.write(
            "windows.toml",
            format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        );
        assert_eq!(
            desk.expect(status, "rdmatrix gate run --policy clean.toml"),
            desk.expect(status, "rdmatrix gate run --policy windows.toml")
        );
    }
    desk.write("p99.toml", "latency.max_p99_us = 50");
    desk.expect_words(
        3,
        "rdmatrix gate run --allow-simulated --policy p99.toml",
        "needs the probe latency",
    );
    desk.expect(
        3,
        "cp -r run torn && truncate -s -5 torn/journal && rdmatrix gate torn --allow-simulated",
    );
    desk.expect_words(2, "cp -r run bad && printf xx | dd of=bad/journal bs=1 seek=900 conv=notrunc && rdmatrix gate bad --allow-simulated", "damaged at byte");
    desk.expect(2, "mkdir empty && rdmatrix gate empty");
    desk.expect(2, "touch empty/journal && rdmatrix gate empty");
}

#[test]
fn a_signal_or_a_timeout_ends_a_run_with_its_files() {
    let desk = Desk::new();
    desk.write("s.toml", HEALTHY);
    for signal in ["INT", "TERM", "HUP"] {
        let mut run = desk.start(
            &format!("rdmatrix run --simulate s.toml --duration 1min --out {signal}"),
            signal.to_lowercase().as_str(),
        );
        desk.await_words(&signal.to_lowercase(), "write-bw...");
        desk.expect(0, &format!("kill -{signal} {}", run.0.id()));
        assert_eq!(run.0.wait().unwrap().code(), Some(3));
        assert!(
            text(desk.path(&format!("{signal}/cells.csv"))).contains("untested,pass,pass,untested")
        );
    }
    desk.expect_words(
        3,
        "rdmatrix run --simulate s.toml --duration 400ms --timeout 500ms --out timed",
        "interrupted",
    );
    desk.expect(0, "rdmatrix run --resume timed");
    assert_eq!(json(desk.path("timed/summary.json"))["counts"]["pass"], 30);
}

#[test]
fn a_full_disk_is_the_tools_failure_and_the_run_resumes() {
    let desk = Desk::new();
    desk.write("s.toml", "hosts = 'n[1-30]'");
    desk.expect_words(
        4,
        "ulimit -f 16; rdmatrix run --simulate s.toml --duration 5ms --out run",
        "--resume",
    );
    desk.expect_words(0, "rdmatrix run --resume run", "870 cells: 870 pass");
}

#[test]
fn the_repair_loop_runs_from_the_command_line() {
    let desk = Desk::new();
    desk.write("mended.toml", HEALTHY);
    desk.write(
        "broken.toml",
        format!(
            "{HEALTHY}\nfaults = [{{ kind = 'rate', hosts = 'n2', direction = 'in', gbps = 9 }}]"
        ),
    );
    desk.expect(1, "rdmatrix run --simulate broken.toml --out first");
    desk.expect_words(
        0,
        "rdmatrix run --retest first --simulate mended.toml --out second",
        "covers only the cells that did not pass in first",
    );
    assert_eq!(text(desk.path("second/good-hosts.txt")), "n[1-6]\n");
    desk.expect_words(
        0,
        "rdmatrix diff first second",
        "5 fixed, 0 broke, 0 slower, 0 still bad, 0 not tested again. Repaired n2/sim_0:1: slow, inbound",
    );
    desk.expect_words(
        0,
        "rdmatrix run --retest second --out third",
        "nothing to retest",
    );
    assert_eq!(text(desk.path("third/good-hosts.txt")), "n[1-6]\n");
}

#[test]
fn a_run_under_nohup_outlives_a_hangup_and_resuming_it_changes_nothing() {
    let desk = Desk::new();
    desk.write("s.toml", HEALTHY);
    let mut run = desk.start(
        "nohup rdmatrix run --simulate s.toml --duration 400ms --out run",
        "log",
    );
    desk.await_words("log", "write-bw");
    desk.expect(0, &format!("kill -HUP {}", run.0.id()));
    assert_eq!(run.0.wait().unwrap().code(), Some(0));
    desk.expect(
        0,
        "cp run/journal before && rdmatrix run --resume run --timeout 1ms && cmp run/journal before",
    );
}

#[test]
fn a_run_in_which_no_agent_started_is_planned_again() {
    let desk = Desk::new();
    desk.write("s.toml", "hosts = 'n[1-5]'\nrails = 3");
    desk.write(
        "down.toml",
        "hosts = 'n[1-5]'\nrails = 3\nfaults = [{ kind = 'no-start', hosts = 'n[1-5]' }]",
    );
    desk.expect(3, "rdmatrix run --simulate down.toml --out run");
    desk.expect_words(
        0,
        "rdmatrix run --retest run --simulate s.toml --out again",
        "60 cells: 60 pass",
    );
}

#[test]
fn a_run_keeps_a_log_and_shows_it_on_request() {
    let desk = Desk::new();
    desk.write(
        "s.toml",
        "hosts = 'n[1-3]'\nfaults = [{ kind = 'no-start', hosts = 'n3' }]",
    );
    let quiet = desk.expect(3, "rdmatrix run --simulate s.toml --out run");
    let log = text(desk.path("run/run.log"));
    for words in [
        "n3: the agent is lost",
        "rail 0: sim_0",
        "write-bw ends after",
        "the run ends: Finished",
    ] {
        assert!(
            log.contains(words) && !quiet.contains(words),
            "{words}:\n{log}"
        );
    }
    assert!(
        log.lines()
            .all(|line| humantime::parse_rfc3339(line.split(' ').next().unwrap()).is_ok()),
        "{log}"
    );
    desk.expect_words(3, "rdmatrix run --resume run -v", "n1: the agent is ready");
    assert!(
        text(desk.path("run/run.log"))
            .strip_prefix(&log)
            .is_some_and(|added| added.contains("start begins"))
    );
}

/// It is merged from a run in the lab with a slow port, and its two retests.
#[test]
fn a_merged_run_opens_whole() {
    let desk = Desk::new();
    let journal = std::fs::read(root().join("tests/fixtures/format-2/merged-journal")).unwrap();
    desk.write("run/journal", journal);
    desk.expect_words(
        0,
        "rdmatrix gate run --out run",
        "PASS (merged). 20 cells: 20 pass.",
    );
    let parts = json(desk.path("run/summary.json"))["merged_from"].clone();
    assert_eq!(
        [0, 1, 2].map(|part| parts[part]["verdict"].to_string()),
        ["\"fail\"", "\"fail\"", "\"pass\""]
    );
    let cells = crate::support::rows(desk.path("run/cells.csv"));
    let mut into_slow_port = cells.iter().filter(|cell| cell["dst_host"] == "C2");
    assert!(
        into_slow_port
            .all(|cell| cell["run"] == "3" && cell["measured"].starts_with("2026-12-29T"))
    );
}

/// It is from the lab, and has what format 3 added: the test of the GPUs, with one that is busy and one that crashes.
#[test]
fn a_run_with_a_test_of_its_gpus_opens_whole() {
    let desk = Desk::new();
    let journal = std::fs::read(root().join("tests/fixtures/format-3/gpu-journal")).unwrap();
    desk.write("run/journal", journal);
    desk.expect_words(1, "rdmatrix gate run --out run", "56 cells: 56 pass");
    let summary = json(desk.path("run/summary.json"));
    assert_eq!(
        summary["bad_hosts"],
        serde_json::json!(["n4", "n5", "n7", "n8"])
    );
    assert!(summary["tested"]["gaps"].to_string().contains("in use"));
}

/// It is simulated, and has counts of datagrams, filled cables, and readings of the switches' counters.
#[test]
fn a_run_with_datagrams_and_filled_cables_opens_whole() {
    let desk = Desk::new();
    desk.write(
        "run/journal",
        std::fs::read(root().join("tests/fixtures/format-3/cables-journal")).unwrap(),
    );
    let printed =
        crate::support::unwrapped(&desk.expect(1, "rdmatrix gate run --allow-simulated -v"));
    for words in [
        "the cable from leaf1 (100.64.1.5) to 100.64.1.4: slow",
        "n5/sim_0:1: 0.0100% of the packets are lost, inbound",
        "leaf2 port swp49: errors +70",
        "6 of 6 cables between switches",
    ] {
        assert!(printed.contains(words), "{printed}");
    }
}

/// It is from Soft-RoCE, where the cells over a cable of 3 Mb/s read far less than its fills, and the search finds it too.
#[test]
fn a_slow_cable_that_shows_in_two_ways_is_one_finding() {
    let desk = Desk::new();
    desk.write(
        "run/journal",
        std::fs::read(root().join("tests/fixtures/format-3/slow-cable-journal")).unwrap(),
    );
    let printed = crate::support::unwrapped(&desk.expect(1, "rdmatrix gate run"));
    assert_eq!(printed.matches("[error").count(), 1, "{printed}");
    assert!(
        printed.contains("the cable from 198.19.2.3 to 198.19.2.2: slow, at 4.92 Mb/s"),
        "{printed}"
    );
}
