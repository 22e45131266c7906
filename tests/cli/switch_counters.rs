//! `--switch-counters`.

use serde_json::{Value, json};

use crate::Desk;
use crate::support::{self, root, rows};

const RUN: &str = "rdmatrix run --simulate s.toml --duration 5ms";

fn findings(desk: &Desk, folder: &str, severity: &str) -> Vec<Value> {
    let mut all = support::json(desk.path(folder).join("summary.json"))["findings"]
        .as_array()
        .unwrap()
        .clone();
    all.retain(|finding| finding["severity"] == severity);
    all
}

/// Each finding's cause, and the switch and port at each end of its cables.
fn cables(findings: &[Value]) -> Vec<Value> {
    let ends = |link: &Value| {
        json!([
            link["from"]["node"],
            link["from"]["port"],
            link["to"]["node"],
            link["to"]["port"]
        ])
    };
    findings
        .iter()
        .map(|own| {
            json!([
                own["cause"],
                Vec::from_iter(own["links"].as_array().unwrap().iter().map(ends))
            ])
        })
        .collect()
}

/// A command that prints `before` the first time, and `after` from then on.
fn prints(desk: &Desk, before: &str, after: &str) -> &'static str {
    desk.write("now", before);
    desk.write("later", after);
    "--switch-counters 'cat now; cp later now'"
}

#[test]
fn under_adaptive_routing_ibqueryerrors_names_the_cable() {
    // One port has old errors, and the other's rise between the two readings.
    const COUNTERS: &str = r#"
        set_to() { echo "PerformanceSet \"$1\"[$2] PortCounters.PortRcvErrors=$3" >fabric/commands; sleep 1; }
        if [ -e read-before ]; then set_to spine2 3 1234; else set_to spine1 3 5000; fi
        : >read-before
        exec ibsim-run ibqueryerrors --skip-sl --report-port"#;
    let desk = Desk::new();
    desk.write("s.toml", "hosts = 'n[1-16]'\nadaptive_routing = true\nfaults = [{ kind = 'loss', share = 0.004, cable = 'leaf2:7', direction = 'out' }]");
    desk.write("counters", COUNTERS);
    let run = format!("{RUN} --topology fabric/ibnetdiscover.out");
    desk.expect(1, &format!("{}/tests/lab/ibfabric 4 2 4 2 fabric {run} --switch-counters 'sh counters' --out named", root().display()));
    assert_eq!(
        cables(&findings(&desk, "named", "error")),
        [json!(["loss", [["leaf2", "7", "spine2", "3"]]])]
    );
    assert_eq!(
        rows(desk.path("named/cables.csv"))
            .iter()
            .filter(|row| row["status"] == "flaky")
            .count(),
        1
    );

    desk.expect_words(
        1,
        &format!("{run} --out unnamed"),
        "only each leaf's uplinks together",
    );
    assert_eq!(
        findings(&desk, "unnamed", "error")[0]["links"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
}

#[test]
fn an_error_that_rose_fails_the_run_until_the_counters_are_read_again() {
    let desk = Desk::new();
    desk.write(
        "s.toml",
        "hosts = 'n[1-4]'\nhosts_per_switch = 2\nclos = { spines = 1, lldp = true }",
    );
    let table = |[host, uplink]: [u32; 2]| {
        format!(
            "Switch,Port,CRC errors,Discards\nleaf1,swp2,{host},{uplink}\nleaf1,swp49,{uplink},0\nleaf2,swp49,700,0\n"
        )
    };
    let counters = prints(&desk, &table([0, 0]), &table([90, 50]));
    desk.expect(1, &format!("{RUN} {counters} --out first"));
    let mut found = cables(&findings(&desk, "first", "error"));
    found.sort_by_key(Value::to_string);
    assert_eq!(
        found,
        [
            json!(["link-errors", [["n2", "sim_0:1", "leaf1", "swp2"]]]),
            json!(["link-errors", [[null, null, "leaf1", "swp49"]]])
        ]
    );
    assert_eq!(support::text(desk.path("first/repair-hosts.txt")), "n2\n");

    desk.expect(1, "rdmatrix run --resume first");
    desk.expect_words(
        2,
        "rdmatrix run --retest first --out blind",
        "its retest needs --switch-counters too",
    );
}

#[test]
fn a_command_that_fails_leaves_only_the_counters_untested() {
    let desk = Desk::new();
    desk.write("s.toml", "hosts = 'n[1-2]'");
    let commands = [
        (
            "echo no route >&2; exit 7",
            "The command failed (exit status: 7) no route",
        ),
        (
            "printf \"switch,port,errors\\na,1,x\"",
            "line 2: 'x' is no count",
        ),
        ("yes", "more than the limit of 64 MiB"),
        ("sleep 600", "did not end within 30"),
    ];
    for (index, (command, words)) in commands.into_iter().enumerate() {
        let printed = desk.expect(
            3,
            &format!("{RUN} --probes reach --switch-counters '{command}' --out {index}"),
        );
        let printed = support::unwrapped(&printed);
        assert!(
            printed.contains(words)
                && printed.contains("; the switches' counters")
                && printed.contains("Good hosts (2)"),
            "{printed}"
        );
    }
}

#[test]
fn the_service_is_given_no_command() {
    Desk::new().expect_words(
        2,
        "rdmatrix run --server localhost:1 --switch-counters true",
        "cannot be used with",
    );
}

#[test]
fn a_resumed_run_keeps_its_first_reading() {
    let desk = Desk::new();
    desk.write("s.toml", "hosts = 'n[1-2]'");
    let counters = prints(
        &desk,
        "switch,port,errors\na,1,5",
        "switch,port,errors\na,1,905",
    );
    desk.expect(3, &format!("{RUN} {counters} --timeout 2s --out run"));
    desk.expect_words(
        1,
        &format!("rdmatrix run --resume run {counters} -v"),
        "errors +900",
    );
}

/// The folder `first` gets a run in which port 1 of switch a counted errors.
fn with_errors() -> Desk {
    let desk = Desk::new();
    desk.write("s.toml", "hosts = 'n[1-2]'");
    let counters = prints(
        &desk,
        "switch,port,errors\na,1,5",
        "switch,port,errors\na,1,905",
    );
    desk.expect(1, &format!("{RUN} --probes reach {counters} --out first"));
    desk
}

#[test]
fn a_retest_that_does_not_read_the_port_clears_nothing() {
    let desk = with_errors();
    let counters = prints(
        &desk,
        "switch,port,errors\nb,1,0",
        "switch,port,errors\nb,1,0",
    );
    desk.expect_words(
        3,
        &format!("rdmatrix run --retest first {counters} --out again"),
        "a port 1 had errors in the run before",
    );
    desk.expect(1, "rdmatrix merge first again --out merged");
    assert!(
        !desk
            .expect(0, "rdmatrix diff first again")
            .contains("Repaired")
    );
}

#[test]
fn a_retest_in_which_the_port_counts_no_more_clears_its_error() {
    let desk = with_errors();
    desk.expect(
        0,
        "rdmatrix run --retest first --switch-counters 'cat now' --out again",
    );
    desk.expect(0, "rdmatrix merge first again --out merged");
    desk.expect_words(0, "rdmatrix diff first again", "Repaired");
}
