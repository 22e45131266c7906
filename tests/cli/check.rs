//! `check`, on a simulated host.

use crate::Desk;

/// What it prints for a host of four ports. They are on different networks.
fn check(status: i32, tables: &str, options: &str) -> String {
    let desk = Desk::new();
    desk.write(
        "host.toml",
        format!("hosts = 'n1'\nrails = 4\nfailure_time = '10ms'\n{tables}"),
    );
    desk.write("policy.toml", "[ports]\nrate_gbps = 200\n[bandwidth]\nmin_gbps = 900\n[[waivers]]\nhosts = 'n1'\ncause = 'link-down'\nreason = 'cable ordered'\nexpires = 2999-01-01\n");
    desk.expect(
        status,
        &format!("rdmatrix check --simulate host.toml {options}"),
    )
}

fn faults(printed: &str) -> Vec<&str> {
    let mut lines: Vec<_> = printed.lines().collect();
    lines.pop();
    lines
}

#[test]
fn a_healthy_host_is_one_line_that_says_what_was_not_tested() {
    let printed = check(0, "", "--policy policy.toml");
    assert!(
        printed.starts_with("PASS: n1, with 4 ports. Simulated")
            && printed.contains("no traffic crossed a cable"),
        "{printed}"
    );
    assert_eq!(printed.lines().count(), 1);
}

#[test]
fn a_port_that_is_down_is_an_error_unless_nothing_shows_a_cable() {
    let down = "[[hardware]]\nrail = 2\nstate = 'down'\n";
    assert_eq!(
        faults(&check(1, down, "")),
        ["error: n1/sim_2:1: the link is down"]
    );
    assert_eq!(
        faults(&check(0, down, "--policy policy.toml")),
        ["waived: n1/sim_2:1: the link is down"]
    );
    let spare = format!("{down}ip = false\nboard = 'OTHER'\n");
    assert!(check(0, &spare, "").starts_with("PASS: n1, with 3 ports"));
    check(1, &spare, "--devices 'sim_*'");
}

#[test]
fn a_slow_link_is_a_warning_until_the_policy_gives_a_rate() {
    let slow = "[[hardware]]\nrail = 1\nrate_gbps = 100\n";
    assert!(
        faults(&check(0, slow, ""))[0]
            .starts_with("warning: n1/sim_1:1: the link came up at 100 Gb/s")
    );
    assert!(faults(&check(1, slow, "--policy policy.toml"))[0].starts_with("error: n1/sim_1:1"));
}

#[test]
fn a_slow_gpu_path_is_named_with_its_gpu() {
    let tables = "[[hardware]]\ngpus = 4\n[[faults]]\nkind = 'gpu-rate'\nhosts = 'n1'\nrail = 3\ngbps = 60\n";
    let printed = check(1, tables, "--memory gpu");
    assert!(
        matches!(faults(&printed)[..], [line] if line.starts_with("error: n1/sim_3:1 with GPU 3 (0001:03:00.0): write-bw reads")),
        "{printed}"
    );
}

#[test]
fn a_call_that_hangs_ends_as_incomplete() {
    let printed = check(
        3,
        "[[faults]]\nkind = 'hang'\nhosts = 'n1'\nprobe = 'write-bw'\n",
        "--timeout 1s",
    );
    assert!(
        printed.starts_with(
            "warning: n1, on all 4 ports: not tested before the time ran out\nINCOMPLETE"
        ),
        "{printed}"
    );
}

#[test]
fn a_host_without_rdma_does_not_pass() {
    assert!(check(3, "[[hardware]]\nstate = 'missing'\n", "").contains("INCOMPLETE"));
}

#[test]
fn wrong_options_are_refused() {
    for options in [
        "--probes rping",
        "--gpu sim_0=1",
        "--memory gpu --gpu first",
        "--memory gpu --probes reach",
    ] {
        check(2, "", options);
    }
}
