//! `watch` on real verbs, and Prometheus beside it.

use crate::{Boot, support};
use serde_json::{Value, json};

const HOSTS: &str = "n1 n2 n3 n4 n5 n6 n7 n8";
static LAB: Boot = Boot::new("watch", HOSTS, &[]).with(&["PARTS=faults"]);
static LONG: Boot = Boot::new("watch.long", HOSTS, &[]).with(&["PARTS=shared,beside_a_job"]);

fn changes(lab: &Boot, folder: &str) -> Vec<Value> {
    let text = support::text(lab.file(folder).join("incidents.jsonl"));
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn each_fault_opens_one_incident_which_closes_after_its_repair() {
    let (all, planted) = (changes(&LAB, "faults"), support::text(LAB.file("planted")));
    let output = support::text(LAB.file("faults.out"));
    let expected = [
        json!(["loss", "n7/n7_0:1", "in"]),
        json!(["link-down", "n2/n2_0:1", "both"]),
        json!([
            "partial-path",
            "the cable from 198.19.3.5 to 198.19.3.4",
            "out"
        ]),
    ];
    let opened: Vec<_> = all.iter().filter(|own| own["state"] == "open").collect();
    assert_eq!((opened.len(), all.len()), (3, 6), "{output}");
    for ((open, line), told) in opened.iter().zip(planted.lines()).zip(expected) {
        assert_eq!(
            json!([open["cause"], open["suspect"], open["direction"]]),
            told,
            "{output}"
        );
        let began: f64 = line.split_once(' ').unwrap().1.parse().unwrap();
        let took = open["tracking"]["opened_ms"].as_f64().unwrap() / 1e3 - began;
        println!("{told}: open after {took:.1} s");
        assert!(
            all.iter()
                .any(|own| own["state"] == "closed" && own["id"] == open["id"]),
            "{output}"
        );
    }
    let lists =
        ["good-before", "bad-during", "good-after"].map(|name| support::text(LAB.file(name)));
    assert_eq!(lists, ["n[1-8]\n", "n[2,7]\n", "n[1-8]\n"]);
}

#[test]
fn prometheus_fires_an_alert_for_each_incident_and_resolves_it() {
    let ids = |name| {
        let answer = support::json(LAB.file(name));
        let alerts = answer["data"]["result"].as_array().unwrap().iter();
        alerts
            .map(|own| own["metric"]["id"].to_string())
            .collect::<std::collections::BTreeSet<_>>()
    };
    let incidents = changes(&LAB, "faults")
        .iter()
        .map(|own| own["id"].to_string())
        .collect();
    assert_eq!(
        (ids("alerts-during"), ids("alerts-after").len()),
        (incidents, 0)
    );
}

#[test]
#[ignore = "too long for CI: run by scripts/test --full"]
fn ten_minutes_beside_a_job_at_full_rate_open_nothing() {
    assert!(LONG.case("job", 0).perftest(3) > 0.0);
    assert!(
        support::text(LONG.file("metrics-beside-job"))
            .contains("rdmatrix_watch_port_busy{fabric=\"verbs\",host=\"n8\",port=\"n8_0:1\"} 1")
    );
    let case = LONG.case("healthy", 0);
    assert!(changes(&LONG, "healthy").is_empty(), "{}", case.output);
}

#[test]
#[ignore = "too long for CI: run by scripts/test --full"]
fn a_run_and_a_watch_share_the_standing_agents() {
    LONG.case("run", 0).assert_all_pass(12);
    let case = LONG.case("shared", 0);
    assert!(changes(&LONG, "shared").is_empty(), "{}", case.output);
}
