//! What a run from cron needs: a file of options, short output, trends and metrics.

use crate::Desk;
use crate::support::{json, root, text};
use serde_json::Value;

#[test]
fn a_file_gives_options_and_the_command_line_wins() {
    let desk = Desk::new();
    desk.write("site/s.toml", "hosts = 'n[1-6]'");
    desk.write("site/hosts", "n1\nn2\nn3");
    let clean = "simulate = 's.toml'\nhostfile = 'hosts'\nprobes = ['reach', 'write-bw']\nduration = '5ms'\ntclass = 106\nhalf_duplex = true\ncross-rail = false\nallow-simulated = true\n";
    desk.write("site/weekly.toml", clean);
    desk.write(
        "site/windows.toml",
        format!(
            "\u{feff}# weekly\r\n\r\n{}",
            clean.replace('\n', "\r\n").replace("duration", "Duration")
        ),
    );
    let settings = |options: &str| {
        let printed = desk.expect(0, &format!("rdmatrix run --json -q {options}"));
        serde_json::from_str::<Value>(&printed).unwrap()["settings"].clone()
    };
    let own = settings("--config site/weekly.toml --out first");
    assert_eq!(
        [
            "hosts",
            "probes",
            "duration_s",
            "traffic_class",
            "half_duplex",
            "cross_rail"
        ]
        .map(|key| own[key].to_string()),
        [
            "\"n[1-3]\"",
            "[\"reach\",\"write-bw\"]",
            "0.005",
            "106",
            "true",
            "false"
        ]
    );
    assert_eq!(settings("--config site/windows.toml"), own);
    let typed = settings("--config site/weekly.toml --hosts n5,n6 --probes write-bw --bytes 1M");
    assert_eq!(
        ["hosts", "probes", "duration_s", "bytes"].map(|key| typed[key].to_string()),
        ["\"n[5-6]\"", "[\"write-bw\"]", "null", "1048576"]
    );
    desk.expect(0, "rdmatrix --config site/weekly.toml gate first");
    desk.expect_words(0, "rdmatrix plan --config site/weekly.toml", "3 hosts");
    desk.expect_words(
        0,
        "rdmatrix run --config site/weekly.toml --retest first",
        "nothing to retest",
    );
    for (line, words) in [
        (
            "durtion = '5ms'",
            "line 2: 'durtion' is not an option (did you mean `duration`?)",
        ),
        ("duration = 'long'", "line 2: invalid value 'long'"),
        (
            "half-duplex = 'yes'",
            "line 2: half-duplex is true or false",
        ),
        ("size = [1, 2]", "line 2: size takes one value"),
        ("config = 'bad.toml'", "line 2: 'config' is not an option"),
    ] {
        desk.write("bad.toml", format!("hosts = 'a,b'\n{line}"));
        desk.expect_words(2, "rdmatrix run --config bad.toml", words);
    }
}

#[test]
fn a_quiet_run_prints_only_findings_and_the_verdict() {
    let desk = Desk::new();
    desk.write("s.toml", "hosts = 'n[1-4]'");
    let run = "rdmatrix run --duration 5ms --simulate";
    assert_eq!(
        desk.expect(0, &format!("{run} s.toml -q")),
        "PASS (simulated). 12 cells: 12 pass.\n"
    );
    let printed = desk.expect(1, &format!("{run} examples/nine-servers.toml -q"));
    assert!(
        printed.starts_with("Findings\n 1. [error") && printed.ends_with("65 pass, 7 fail.\n"),
        "{printed}"
    );
    let printed = desk.expect(0, &format!("{run} s.toml --json --out run 2>/dev/null"));
    assert_eq!(printed, text(desk.path("run/summary.json")));
}

#[test]
fn rails_without_a_fault_share_a_line() {
    let desk = Desk::new();
    desk.write("s.toml", "hosts = 'n[1-20]'\nrails = 6\nfaults = [{ kind = 'drop-cm', hosts = 'n7', rail = 4 }, { kind = 'no-start', hosts = 'n9' }]");
    let printed = desk.expect(
        1,
        "rdmatrix run --simulate s.toml --probes reach,rping -v 2>/dev/null",
    );
    assert_eq!(printed.matches("Rows send").count(), 1, "{printed}");
    assert!(
        printed.contains("Rail 4: 20 ports\n")
            && printed
                .contains("Rails 0, 1, 2, 3, 5: no bad cell. Cells: 1,710 pass, 190 untested."),
        "{printed}"
    );
}

fn week(desk: &Desk, name: &str, more: &str, status: i32) {
    desk.write("s.toml", format!("hosts = 'n[1-8]'\nnoise = 0.005\n{more}"));
    desk.expect(
        status,
        &format!("rdmatrix run --simulate s.toml --duration 5ms --out {name}"),
    );
}

#[test]
fn a_port_that_sinks_a_little_each_week_shows_in_its_trend() {
    let desk = Desk::new();
    for (name, gbps) in [("a", 195), ("b", 183), ("c", 172)] {
        week(
            &desk,
            name,
            &format!(
                "faults = [{{ kind = 'rate', hosts = 'n3', direction = 'out', gbps = {gbps} }}, {{ kind = 'rate', hosts = 'n[1-2,4-8]', direction = 'out', gbps = 185 }}]"
            ),
            0,
        );
    }
    desk.expect_words(
        0,
        "rdmatrix diff b c --fail-on-regression",
        "0 broke, 0 slower",
    );
    desk.expect_words(0, "rdmatrix diff a b c", "n3/sim_0:1 out: 19");
    let diff: Value =
        serde_json::from_str(&desk.expect(1, "rdmatrix diff a b c --fail-on-regression --json"))
            .unwrap();
    let trends = diff["trends"].as_array().unwrap();
    let fallen: Vec<_> = trends
        .iter()
        .filter(|trend| trend["has_fallen"] == true)
        .map(|trend| [&trend["port"], &trend["direction"]])
        .collect();
    assert_eq!(
        (trends.len(), fallen),
        (16, vec![[&"n3/sim_0:1".into(), &"out".into()]])
    );
}

#[test]
fn a_diff_compares_like_readings_only() {
    let desk = Desk::new();
    let diff = |status, runs: &str| -> Value {
        serde_json::from_str(&desk.expect(
            status,
            &format!("rdmatrix diff {runs} --json --fail-on-regression"),
        ))
        .unwrap()
    };
    let count = |diff: &Value, key: &str| diff[key].as_array().unwrap().len();
    week(&desk, "plain", "", 0);
    week(&desk, "thin", "hosts_per_switch = 4\nuplink_gbps = 200", 0);
    let thinned = diff(1, "plain thin");
    assert_eq!(count(&thinned, "slower"), 0);
    let change = &thinned["slower_under_load"][0];
    let gbps = |key: &str| {
        change[key]
            .as_str()
            .unwrap()
            .split(' ')
            .nth(2)
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    assert!(gbps("after") < 0.6 * gbps("before"), "{change}");

    week(
        &desk,
        "absent",
        "faults = [{ kind = 'no-start', hosts = 'n2' }]",
        3,
    );
    week(
        &desk,
        "slow",
        "faults = [{ kind = 'rate', hosts = 'n2', direction = 'out', gbps = 20 }]",
        1,
    );
    let found = diff(1, "absent slow");
    assert_eq!(
        ["broke", "found_bad", "fixed"].map(|key| count(&found, key)),
        [0, 7, 7]
    );
    assert_eq!(count(&diff(1, "plain slow"), "broke"), 7);
    diff(0, "slow plain");

    desk.write("s.toml", "hosts = 'n[1-8]'");
    desk.expect(
        0,
        "rdmatrix run --simulate s.toml --duration 5ms --max-gbps 20 --out capped",
    );
    desk.expect(
        0,
        "rdmatrix run --simulate s.toml --duration 5ms --probes reach --out fewer",
    );
    assert_eq!(count(&diff(3, "plain fewer"), "unlike_options"), 3);
    let capped = diff(3, "plain capped");
    assert_eq!(
        (count(&capped, "slower"), count(&capped, "unlike_options")),
        (0, 1)
    );
}

#[test]
fn a_port_has_its_own_bandwidth_in_the_metrics_and_the_alerts_fire() {
    let desk = Desk::new();
    week(
        &desk,
        "run",
        "faults = [{ kind = 'loss', hosts = 'n2', direction = 'in', share = 0.05 }]",
        1,
    );
    let metrics = text(desk.path("run/metrics.prom"));
    let value = |name: &str, labels: &str| -> f64 {
        let start = format!("rdmatrix_{name}{{fabric=\"simulated\",host=\"{labels}");
        let line = metrics
            .lines()
            .find(|line| line.starts_with(&start))
            .expect(&start);
        line.rsplit(' ').next().unwrap().parse().unwrap()
    };
    let share = |host: &str, way: &str| {
        value(
            "port_bandwidth_bytes_per_second",
            &format!("{host}\",port=\"sim_0:1\",direction=\"{way}"),
        ) / value("port_link_bytes_per_second", host)
    };
    assert!(share("n1", "out") > 0.9 && share("n2", "out") > 0.9 && share("n2", "in") < 0.3);
    assert!((1e-6..1e-4).contains(&value("port_latency_seconds", "n1")));
    assert!(value("port_error_rise", "n2") > 0.0 && value("port_active", "n2") == 1.0);
    assert_eq!(json(desk.path("run/summary.json"))["repair_hosts"][0], "n2");

    let folder = root().join("deploy/prometheus");
    desk.expect(
        0,
        &format!(
            "promtool test rules {}",
            folder.join("alerts-test.yml").display()
        ),
    );
    let rules = text(folder.join("alerts.yml"));
    let words = rules.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    for name in words.filter(|word| word.starts_with("rdmatrix_")) {
        assert!(metrics.contains(&format!("# TYPE {name} ")), "{name}");
    }
}
