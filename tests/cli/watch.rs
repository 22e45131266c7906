//! `watch` as a service: its folder, its pages, and what Prometheus makes of them.

use crate::support::{root, text};
use crate::{Background, Desk};
use serde_json::Value;

const DEAD_PORT: &str = "hosts = 'n[1-6]'\nhosts_per_switch = 2\nclos = { spines = 2 }
faults = [{ kind = 'drop', hosts = 'n3', direction = 'in' }]";
const WATCH: &str = "rdmatrix watch --simulate s.toml --out w";

/// Gives the address that it serves, once the dead port has its incident.
fn watch_a_dead_port(desk: &Desk) -> (Background, String) {
    desk.write("s.toml", DEAD_PORT);
    let watch = desk.start(&format!("{WATCH} --listen 0"), "log");
    let log = desk.await_words("log", " open ");
    let address = log
        .split_whitespace()
        .find(|word| word.starts_with("http://127.0.0.1:"));
    (watch, address.expect("a port alone is loopback").to_owned())
}

/// The pages are replaced just after the terminal's line.
fn fetch_with(desk: &Desk, address: &str, words: &str) -> String {
    desk.expect(0, &format!("for _ in $(seq 100); do curl -fs {address} >got && grep -q '{words}' got && exec cat got; sleep 0.1; done; exit 1"))
}

fn changes(desk: &Desk) -> Vec<Value> {
    let lines = text(desk.path("w/incidents.jsonl"));
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn a_watch_serves_what_its_rules_and_its_dashboard_ask_for() {
    let desk = Desk::new();
    let (_watch, address) = watch_a_dead_port(&desk);
    let metrics = fetch_with(&desk, &format!("{address}metrics"), "^rdmatrix_incident");
    desk.expect(0, "promtool check metrics <got");
    let id = changes(&desk)[0]["id"].to_string();
    let series = Vec::from_iter(
        metrics
            .lines()
            .filter(|line| line.starts_with("rdmatrix_incident")),
    );
    assert!(
        series.len() == 1 && series[0].contains(&format!("id={id}")),
        "{metrics}"
    );
    assert!(
        series[0].contains("suspect=\"n3/") && series[0].ends_with(" 1"),
        "{metrics}"
    );

    let deploy = root().join("deploy");
    desk.expect(
        0,
        &format!(
            "promtool test rules {}/prometheus/watch-alerts-test.yml",
            deploy.display()
        ),
    );
    for file in ["prometheus/watch-alerts.yml", "grafana/watch.json"] {
        let text = text(deploy.join(file));
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let names = Vec::from_iter(words.filter(|word| word.starts_with("rdmatrix_")));
        assert!(names.len() >= 5, "{file}");
        for name in names {
            assert!(
                metrics.contains(&format!("# TYPE {name} ")),
                "{file}: {name}\n{metrics}"
            );
        }
    }

    let status = |request: &str| {
        desk.expect(
            0,
            &format!("curl -so /dev/null -w '%{{http_code}}' {request}"),
        )
    };
    assert_eq!(status(&format!("{address}healthz")), "200");
    assert_eq!(status(&format!("-X POST {address}")), "405");
    assert_eq!(status(&format!("{address}incidents.jsonl")), "404");
}

#[test]
fn a_watch_takes_up_the_incidents_of_one_that_was_killed() {
    let desk = Desk::new();
    let (watch, _) = watch_a_dead_port(&desk);
    desk.expect_words(2, WATCH, "another watch");
    desk.expect(1, "rdmatrix run --simulate s.toml --probes reach --out run");
    for command in [
        "run --simulate s.toml --out w",
        "report run --out w",
        "merge run --out w",
        "report w",
    ] {
        desk.expect_words(2, &format!("rdmatrix {command}"), "the folder of a watch");
    }
    drop(watch);
    let before = changes(&desk);
    let printed = desk.expect(1, &format!("{WATCH} --for 20s"));
    assert!(
        printed.contains(&format!(
            "still open: {}",
            before[0]["id"].as_str().unwrap()
        )),
        "{printed}"
    );
    assert!(
        printed.contains("FAIL (simulated). Hosts: 5 good, 1 bad, 0 untested. 1 open incident."),
        "{printed}"
    );
    assert_eq!((before.len(), changes(&desk)), (1, before.clone()));
    assert_eq!(
        desk.expect(0, "cat w/bad-hosts.txt w/good-hosts.txt"),
        "n3\nn[1-2,4-6]\n"
    );
}

#[test]
fn a_watch_with_a_full_disk_goes_on_and_says_so() {
    let desk = Desk::new();
    desk.write("s.toml", DEAD_PORT.replace(" }]", ", at = '8s' }]"));
    let _watch = desk.start(&format!("{WATCH} --listen 0"), "log");
    let log = desk.await_words("log", " watching 6 hosts");
    let address = log
        .split_whitespace()
        .find(|word| word.starts_with("http:"))
        .unwrap();
    desk.expect(0, "ln -sf /dev/full w/incidents.jsonl");
    desk.await_words("log", "No space left on device");
    let metrics = fetch_with(
        &desk,
        &format!("{address}metrics"),
        "^rdmatrix_watch_folder_up_to_date.* 0$",
    );
    assert!(metrics.contains("\nrdmatrix_incident{"), "{metrics}");
    fetch_with(&desk, address, "The folder is out of date");
    desk.expect(0, "rm w/incidents.jsonl");
    desk.await_words("log", "the folder is up to date again");
    assert_eq!(changes(&desk).len(), 1);
}

#[test]
fn a_watch_that_could_not_reach_a_host_does_not_pass() {
    let desk = Desk::new();
    desk.write(
        "s.toml",
        "hosts = 'n[1-4]'\nfaults = [{ kind = 'no-start', hosts = 'n2' }]",
    );
    desk.expect_words(3, &format!("{WATCH} --for 8s"), "n2 is not watched");
    assert_eq!(
        desk.expect(0, "cat w/bad-hosts.txt w/good-hosts.txt"),
        "n[1,3-4]\n"
    );
}

#[test]
fn a_soak_tells_of_an_outage_while_it_still_runs() {
    let desk = Desk::new();
    desk.write(
        "s.toml",
        "hosts = 'n[1-4]'\nfaults = [{ kind = 'down', hosts = 'n2', at = '12s', lasts = '2s' }]",
    );
    let _soak = desk.start(
        "rdmatrix run --simulate s.toml --duration 5ms --soak 10min --out run",
        "log",
    );
    desk.await_words("log", "n2/sim_0:1: went down");
    assert!(!desk.path("run/summary.json").exists());
}
