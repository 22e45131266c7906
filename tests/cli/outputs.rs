use crate::Desk;
use crate::support::{json, root, rows, text, unwrapped};

#[test]
fn the_files_have_the_fields_that_scripts_rely_on() {
    let desk = Desk::new();
    let printed = desk.expect(
        1,
        "rdmatrix run --simulate examples/nine-servers.toml --out run",
    );
    assert!(
        printed
            .lines()
            .all(|line| line.chars().count() <= 80 && !line.contains('\x1b')),
        "{printed}"
    );
    let header = "src_host,src_port,dst_host,dst_port,status,reach,rping,write_bw,gbps,latency_us,delivered,error,gbps_loaded,";
    assert!(text(desk.path("run/cells.csv")).starts_with(header));
    let cells = rows(desk.path("run/cells.csv"));
    let cell = |from: &str, to: &str| {
        let row = cells
            .iter()
            .find(|row| row["src_host"] == from && row["dst_host"] == to)
            .unwrap();
        [
            "src_port",
            "status",
            "reach",
            "rping",
            "write_bw",
            "delivered",
            "read_bw",
        ]
        .map(|column| row[column].as_str())
        .join(",")
    };
    assert_eq!(cell("C1", "W2"), "sim_0:1,fail,fail,fail,untested,false,");
    assert_eq!(cell("W2", "C1"), "sim_0:1,fail,fail,fail,untested,true,");
    assert_eq!(cell("C3", "C1"), "sim_0:1,fail,pass,fail,pass,true,");
    assert_eq!(cell("C1", "C3"), "sim_0:1,pass,pass,pass,pass,true,");

    let (statuses, rates) = (
        rows(desk.path("run/matrix-status-rail0.csv")),
        rows(desk.path("run/matrix-gbps-rail0.csv")),
    );
    for row in &cells {
        let at = statuses
            .iter()
            .position(|line| line["source (simulated)"] == row["src_host"])
            .unwrap();
        assert_eq!(
            (
                &statuses[at][&row["dst_host"]],
                &rates[at][&row["dst_host"]]
            ),
            (&row["status"], &row["gbps"])
        );
    }
    let summary = json(desk.path("run/summary.json"));
    assert_eq!(
        summary["counts"],
        serde_json::json!({"pass": 65, "fail": 7, "flaky": 0, "slow": 0, "untested": 0})
    );
    assert_eq!(
        [
            &summary["verdict"],
            &summary["fabric"],
            &summary["findings"][1]["ports"][0]
        ],
        ["fail", "simulated", "C3/sim_0:1"]
    );
    assert_eq!(
        [
            text(desk.path("run/good-hosts.txt")),
            text(desk.path("run/bad-hosts.txt"))
        ],
        ["C[2-3],MA,W[1,3-5]\n", "C1,W2\n"]
    );
    for name in [
        "cells.csv",
        "report.html",
        "junit.xml",
        "summary.md",
        "metrics.prom",
    ] {
        assert!(
            text(desk.path("run").join(name)).contains("simulated"),
            "{name}"
        );
    }
}

#[test]
fn large_matrices_fit_the_terminal_and_keep_their_bad_cell() {
    let desk = Desk::new();
    for hosts in [20, 34, 150] {
        desk.write("s.toml", format!("hosts = 'node[1-{hosts}]'\nfaults = [{{ kind = 'drop-cm', hosts = 'node7', peers = 'node19', direction = 'out' }}]"));
        let printed = desk.expect(
            1,
            &format!("rdmatrix run --simulate s.toml --probes reach,rping --out run{hosts} -v 2>/dev/null"),
        );
        assert!(printed.lines().all(|line| line.len() <= 80), "{printed}");
        assert_eq!(
            printed.split(". pass").next().unwrap().matches('X').count(),
            1,
            "{printed}"
        );
    }
}

#[test]
fn foreign_text_stays_text_and_other_readers_accept_the_files() {
    let desk = Desk::new();
    let scenario = root().join("tests/fixtures/hostile.toml");
    let printed = desk.expect(
        1,
        &format!("rdmatrix run --simulate {} --out run", scenario.display()),
    );
    let inventory = desk.expect(
        0,
        &format!("rdmatrix inventory --simulate {}", scenario.display()),
    );
    assert!(
        unwrapped(&printed).contains("</script>"),
        "the text is shown, not dropped"
    );
    let files = [
        "cells.csv",
        "junit.xml",
        "summary.md",
        "summary.json",
        "metrics.prom",
        "report.html",
    ]
    .map(|name| text(desk.path("run").join(name)));
    assert!(
        files
            .iter()
            .chain([&printed, &inventory])
            .all(|text| !text.contains(['\x1b', '\x07']))
    );
    assert!(
        rows(desk.path("run/cells.csv"))
            .iter()
            .flat_map(|row| row.values())
            .all(|value| !value.starts_with(['=', '+', '-', '@']))
    );
    assert!(!text(desk.path("run/summary.md")).contains('<'));
    desk.expect(0, "promtool check metrics <run/metrics.prom");
    let count = "import junitparser as j; cases = [c for s in j.JUnitXml.fromfile('run/junit.xml') for c in s]; \
        print(sum(not c.is_passed for c in cases), any('</script>' in c.name for c in cases))";
    assert_eq!(
        desk.expect(0, &format!("python3 -c \"{count}\"")),
        "3 True\n",
        "the verdict, a host and a finding fail"
    );
    desk.expect(0, "rdmatrix generate summary-schema >schema.json && check-jsonschema --schemafile schema.json run/summary.json");
    desk.expect(0, "rdmatrix generate policy-schema >schema.json && check-jsonschema --schemafile schema.json examples/policy.toml");
}

#[test]
fn pair_clears_or_convicts_the_fabric() {
    let desk = Desk::new();
    desk.write(
        "s.toml",
        "hosts = 'a,b,c'\nfaults = [{ kind = 'rate', hosts = 'c', direction = 'in', gbps = 60 }]",
    );
    let printed = unwrapped(&desk.expect(0, "rdmatrix pair client1 oss1 --simulate examples/slow-storage.toml --probes write-bw --out ok 2>/dev/null"));
    assert!(
        printed.contains("The fabric delivers 31.") && printed.contains("Depth 1 falls short"),
        "{printed}"
    );
    assert!(
        printed.contains("ssh oss1 'ib_write_bw -d sim_0 -i 1 -s 65536 -t 128"),
        "{printed}"
    );
    let sizes: Vec<_> = rows(desk.path("ok/pair.csv"))
        .into_iter()
        .filter(|row| row["series"] == "size")
        .map(|row| row["size"].clone())
        .collect();
    assert_eq!(
        (sizes[0].as_str(), sizes[sizes.len() - 1].as_str()),
        ("2", "8388608")
    );
    assert_eq!(
        text(desk.path("ok/pair.html")).matches("<polyline").count(),
        3
    );
    desk.expect_words(
        1,
        "rdmatrix pair a/sim_0 c --simulate s.toml --probes send-bw --out short",
        "falls short from a/sim_0:1 to c/sim_0:1",
    );
    desk.expect_words(
        2,
        "rdmatrix pair a/other c --simulate s.toml --out none",
        "no such ports",
    );
    let conclusion = printed.split("Simulated. ").last().unwrap();
    assert!(conclusion.starts_with("The fabric delivers"), "{printed}");
    desk.write(
        "dead.toml",
        "hosts = 'a,b'\nhardware = [{ hosts = 'b', state = 'down' }]",
    );
    let printed = desk.expect(3, "rdmatrix pair a b --simulate dead.toml --out dead");
    assert!(!(printed + &text(desk.path("dead/pair.html"))).contains("stock tools"));
    desk.write(
        "gone.toml",
        "hosts = 'a,b'\nfaults = [{ kind = 'no-start', hosts = 'b' }]",
    );
    let printed = unwrapped(&desk.expect(2, "rdmatrix pair a b --simulate gone.toml --out none"));
    assert_eq!(
        printed.matches("no route to the simulated host").count(),
        1,
        "{printed}"
    );
}
