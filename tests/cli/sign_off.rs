//! From a delivery to a record that can be signed.

use crate::Desk;
use crate::support::{json, rows, text, unwrapped};
use std::collections::BTreeSet;

/// Each fault's table, its keys, and its rows of the punch list as "cause node port". The first six are repaired first.
const FAULTS: [(&str, &str, &[&str]); 11] = [
    (
        "hardware",
        "hosts = 'gpu07', rail = 3, state = 'down'",
        &["link-down gpu07 mlx5_3:1"],
    ),
    (
        "hardware",
        "hosts = 'gpu12', rail = 5, rate_gbps = 200, width = 2",
        &["slow gpu12 mlx5_5:1"],
    ),
    (
        "hardware",
        "hosts = 'gpu[40-41]', rail = 2, firmware = '28.36.1010'",
        &["policy gpu40 mlx5_2:1", "policy gpu41 mlx5_2:1"],
    ),
    (
        "hardware",
        "hosts = 'gpu50', rail = 8, mtu = 1024",
        &["mtu-mismatch gpu50 mlx5_8:1"],
    ),
    (
        "faults",
        "kind = 'swap', hosts = 'gpu18'",
        &["miscabled gpu18 mlx5_0:1", "miscabled gpu18 mlx5_1:1"],
    ),
    (
        "faults",
        "kind = 'rate', switch = 'leaf2', rail = 7, gbps = 150",
        &["slow leaf1 ", "slow leaf2 "],
    ),
    (
        "hardware",
        "hosts = 'gpu21', rail = 1, pcie_width = 8",
        &["slow gpu21 mlx5_1:1"],
    ),
    (
        "hardware",
        "hosts = 'gpu33', rail = 6, state = 'missing'",
        &["missing-port gpu33 rail6"],
    ),
    (
        "faults",
        "kind = 'loss', hosts = 'gpu45', rail = 4, direction = 'out', share = 0.01",
        &["loss gpu45 mlx5_4:1"],
    ),
    (
        "faults",
        "kind = 'no-start', hosts = 'gpu60'",
        &["agent-lost gpu60 "],
    ),
    (
        "faults",
        "kind = 'drop-cm', hosts = 'gpu55', rail = 9",
        &["cm-blocked gpu55 mlx5_9:1"],
    ),
];

type Fault = (&'static str, &'static str, &'static [&'static str]);

/// 64 hosts, each with eight InfiniBand ports for compute and two RoCE ports for storage.
fn delivery(faults: &[Fault]) -> String {
    let mut hardware = Vec::new();
    for rail in 0..10 {
        let card = if rail < 8 {
            "link = 'infiniband', rate_gbps = 400, speed = 'NDR', board = 'CX7', firmware = '28.39.2048'"
        } else {
            "link = 'roce', rate_gbps = 200, speed = 'HDR', board = 'CX6', firmware = '22.39.2048'"
        };
        hardware.push(format!(
            "{{ rail = {rail}, device = 'mlx5_{rail}', pcie_speed = 32, pcie_width = 16, {card} }}"
        ));
    }
    let of = |table: &str| -> Vec<_> {
        let own = faults.iter().filter(|fault| fault.0 == table);
        own.map(|fault| format!("{{ {} }}", fault.1)).collect()
    };
    hardware.extend(of("hardware"));
    format!(
        "hosts = 'gpu[01-64]'\nrails = 10\nhosts_per_switch = 32\nfailure_time = '50ms'\nhardware = [{}]\nfaults = [{}]",
        hardware.join(","),
        of("faults").join(",")
    )
}

#[track_caller]
fn assert_punch_list(desk: &Desk, run: &str, faults: &[Fault]) {
    let rows = rows(desk.path(&format!("{run}/findings.csv")));
    let mut listed: Vec<_> = rows
        .iter()
        .map(|row| format!("{} {} {}", row["cause"], row["node"], row["port"]))
        .collect();
    let mut planted: Vec<_> = faults.iter().flat_map(|fault| fault.2).copied().collect();
    listed.sort();
    planted.sort_unstable();
    assert_eq!(listed, planted, "{run}");
    let findings: BTreeSet<_> = rows.iter().map(|row| &row["finding"]).collect();
    assert_eq!(findings.len(), faults.len(), "{run}");
}

#[test]
fn a_delivery_is_signed_off_after_two_rounds_of_repair() {
    let desk = Desk::new();
    desk.write("delivered.toml", delivery(&FAULTS));
    desk.write("half.toml", delivery(&FAULTS[6..]));
    desk.write("mended.toml", delivery(&[]));
    desk.write(
        "topology.conf",
        "SwitchName=leaf1 Nodes=gpu[01-32]\nSwitchName=leaf2 Nodes=gpu[33-64]",
    );
    let printed = desk.expect(1, "rdmatrix run --simulate delivered.toml --topology topology.conf --policy examples/mixed-policy.toml --duration 10ms --out first");
    assert!(printed.lines().count() <= 80, "{printed}");
    let in_full = desk.expect(0, "rdmatrix report first -v");
    let before_findings = in_full.split("Cells that did not pass").next().unwrap();
    assert!(before_findings.lines().count() <= 70, "{in_full}");
    assert_punch_list(&desk, "first", &FAULTS);

    desk.expect(
        1,
        "rdmatrix run --retest first --simulate half.toml --out second",
    );
    desk.expect(1, "rdmatrix merge first second --out so-far");
    assert_punch_list(&desk, "so-far", &FAULTS[6..]);
    desk.expect(
        0,
        "rdmatrix run --retest second --simulate mended.toml --out third",
    );
    desk.expect(0, "rdmatrix merge third first second --out record");
    desk.expect_words(
        0,
        "rdmatrix gate record --allow-simulated",
        "PASS (simulated, merged). 40,320 cells: 40,320 pass.",
    );
    assert_punch_list(&desk, "record", &[]);
    desk.expect_words(0, "rdmatrix merge so-far third --out again", "40,320 pass");

    let summary = json(desk.path("record/summary.json"));
    let sha256 = |run: &str| desk.expect(0, &format!("sha256sum {run}/journal"))[..64].to_owned();
    assert_eq!(summary["journal_sha256"], sha256("record"));
    assert_eq!(
        summary["settings"]["policy_text"],
        text(desk.path("examples/mixed-policy.toml"))
    );
    assert_eq!(summary["settings"]["duration_s"], 0.01);
    let (parts, cells) = (
        summary["merged_from"].as_array().unwrap(),
        rows(desk.path("record/cells.csv")),
    );
    for (part, name) in parts.iter().zip(["first", "second", "third"]) {
        assert_eq!(
            [&part["run"], &part["journal_sha256"]],
            [name, &sha256(name)]
        );
    }
    for cell in &cells {
        let number: usize = cell["run"].parse().unwrap();
        let began = |number: usize| {
            parts
                .get(number - 1)
                .map(|part| part["started"].as_str().unwrap())
        };
        let measured = cell["measured"].as_str();
        assert!(
            began(number).unwrap() <= measured
                && began(number + 1).is_none_or(|next| measured <= next),
            "{cell:?}"
        );
    }
    let from = |host: &str, port: &str| {
        let is_wanted = |cell: &&crate::support::Row| {
            cell["src_host"] == host && cell["src_port"] == port && cell["dst_host"] == "gpu02"
        };
        cells.iter().find(is_wanted).unwrap()["run"].clone()
    };
    assert_eq!(
        [
            from("gpu01", "mlx5_3:1"),
            from("gpu07", "mlx5_3:1"),
            from("gpu60", "mlx5_3:1")
        ],
        ["1", "2", "3"]
    );

    // What the second run cleared was never measured again in these two.
    desk.expect(1, "rdmatrix merge first third --out gap");
    desk.expect(1, "rdmatrix gate gap --allow-simulated");
}

fn slow_port_and_its_repair(desk: &Desk) {
    desk.write("mended.toml", "hosts = 'n[1-6]'");
    desk.write("s.toml", "hosts = 'n[1-6]'\nfaults = [{ kind = 'rate', hosts = 'n2', peers = 'n3', direction = 'in', gbps = 9 }]");
    desk.expect(
        1,
        "rdmatrix run --simulate s.toml --duration 5ms --out first",
    );
    desk.expect(
        0,
        "rdmatrix run --retest first --simulate mended.toml --out second",
    );
}

#[test]
fn one_cell_that_was_never_measured_again_keeps_the_record_from_passing() {
    let desk = Desk::new();
    slow_port_and_its_repair(&desk);
    desk.write(
        "away.toml",
        "hosts = 'n[1-6]'\nfaults = [{ kind = 'no-start', hosts = 'n3' }]",
    );
    desk.expect(
        3,
        "rdmatrix run --retest first --simulate away.toml --out away",
    );
    desk.expect_words(
        1,
        "rdmatrix merge first away --out open",
        "28 pass, 1 untested, 1 slow",
    );
    desk.expect_words(
        0,
        "rdmatrix merge first second --out closed",
        "30 cells: 30 pass",
    );
    desk.expect_words(
        0,
        "rdmatrix merge first --exclude n3 --out fewer",
        "Left out with --exclude: n3.",
    );
    desk.expect_words(2, "rdmatrix run --resume open", "cannot be resumed");
    desk.expect(
        0,
        "rdmatrix run --retest open --simulate mended.toml --out last",
    );
    desk.expect_words(
        0,
        "rdmatrix merge open last --out closed-too",
        "30 cells: 30 pass",
    );
    desk.expect(
        0,
        "mkdir again && cp closed/journal again && rdmatrix report again && diff -r closed again",
    );
}

#[test]
fn runs_that_do_not_belong_together_are_refused() {
    let desk = Desk::new();
    slow_port_and_its_repair(&desk);
    for (number, (options, words)) in [
        ("--duration 5ms --hosts 'n[1-5]'", "only one of them has n6"),
        ("--duration 5ms --size 4K", "--size is 65536 and 4096"),
        (
            "--duration 5ms --traffic-class 106",
            "--traffic-class is not given and 106",
        ),
        (
            "--duration 5ms --probes reach",
            "--probes is reach rping write-bw loss and reach",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        desk.expect(
            0,
            &format!("rdmatrix run --simulate mended.toml {options} --out other{number}"),
        );
        desk.expect_words(
            2,
            &format!("rdmatrix merge first other{number} --out merged"),
            words,
        );
    }
    desk.expect_words(2, "rdmatrix merge second --out merged", "is a retest");
    assert!(!desk.path("merged").exists());
    desk.expect_words(
        2,
        "rdmatrix merge first second --out first",
        "already holds a run",
    );
    for command in ["gate --allow-simulated", "report"] {
        desk.expect_words(
            2,
            &format!("rdmatrix {command} second --out first"),
            "holds another run",
        );
    }
    assert_eq!(json(desk.path("first/summary.json"))["verdict"], "fail");
    desk.expect(1, "rdmatrix gate --allow-simulated first --out ./first");
}

#[test]
fn a_host_that_is_given_up_is_left_out_of_a_retest() {
    let desk = Desk::new();
    let absent = "{ kind = 'no-start', hosts = 'n1' }";
    desk.write(
        "s.toml",
        format!("hosts = 'n[1-6]'\nfaults = [{absent}, {{ kind = 'drop-cm', hosts = 'n4' }}]"),
    );
    desk.write(
        "absent.toml",
        format!("hosts = 'n[1-6]'\nfaults = [{absent}]"),
    );
    desk.expect_words(
        1,
        "rdmatrix run --simulate s.toml --probes reach,rping --out first",
        "with --retest and --exclude",
    );
    desk.expect_words(
        0,
        "rdmatrix run --retest first --exclude n1 --simulate absent.toml --out second",
        "8 cells: 8 pass",
    );
    desk.expect_words(
        3,
        "rdmatrix merge first second --out all",
        "20 pass, 10 untested",
    );
    desk.expect_words(
        0,
        "rdmatrix merge first second --exclude n1 --out five",
        "20 cells: 20 pass",
    );
    desk.expect_words(
        0,
        "rdmatrix run --retest all --exclude n1 --out same",
        "20 cells: 20 pass",
    );
    desk.expect_words(
        0,
        "rdmatrix plan --list-hosts --hosts 'gpu[01-02]' --exclude gpu1",
        "--exclude names 'gpu1'",
    );
}

#[test]
fn every_summary_states_what_the_verdict_rests_on() {
    let desk = Desk::new();
    desk.write(
        "s.toml",
        "hosts = 'n[1-6]'\nrails = 2\nfaults = [{ kind = 'drop-cm', hosts = 'n2', rail = 0 }]",
    );
    desk.expect(1, "rdmatrix run --simulate s.toml --exclude n6 --exclude-devices 'sim_[19]' --max-gbps 20 --traffic-class 106 --duration 5ms --out run");
    desk.write("p.toml", "allow_simulated = true\n[[waivers]]\nhosts = 'n*'\nport = 'sim_[0-1]'\nreason = 'a filter is known'\nexpires = 9999-01-01");
    let printed = desk.expect(0, "rdmatrix gate run --policy p.toml --out judged -v");
    let sha256 = desk.expect(0, "sha256sum run/journal")[..64].to_owned();
    assert!(
        printed.contains(&sha256) && printed.contains("Judged by a policy"),
        "{printed}"
    );
    for name in ["summary.md", "report.html"] {
        let page = unwrapped(&text(desk.path("judged").join(name))).replace('\\', "");
        for words in [
            &sha256,
            "allow_simulated = true",
            "--duration 0.005 s",
            "traffic class 106, service level 0 on rail 0",
            "n6: --exclude names them",
            "sim_1:1 of n[1-5]",
            "Reason: a filter is known (until 9999-01-01)",
            "each cell, at 20.0 Gb/s",
        ] {
            assert!(page.contains(words), "{name}: {words}");
        }
    }
    let [own, judged] = ["run", "judged"].map(|run| json(desk.path(run).join("summary.json")));
    assert_eq!(
        [&own["journal_sha256"], &judged["journal_sha256"]],
        [&sha256; 2]
    );
    assert!(own["settings"]["policy"].is_null());
    assert_eq!(judged["settings"]["policy"]["waivers"][0]["hosts"], "n*");
    desk.expect(0, "rdmatrix generate summary-schema >schema.json && check-jsonschema --schemafile schema.json judged/summary.json");
    desk.expect(0, "rdmatrix generate policy-schema >schema.json && check-jsonschema --schemafile schema.json examples/mixed-policy.toml");
}

/// Every option that shapes a run has its field, so one that is added later cannot be forgotten.
#[test]
fn the_settings_have_every_option() {
    let desk = Desk::new();
    desk.write("s.toml", "hosts = 'a,b'");
    let summary = desk.expect(0, "rdmatrix run --simulate s.toml --probes reach --json -q");
    let settings = &serde_json::from_str::<serde_json::Value>(&summary).unwrap()["settings"];
    let without_bearing = "out resume timeout json quiet hostfile group fanout simulate verbose server credentials config help";
    let help = desk.expect(0, "rdmatrix run --help");
    let lines = help
        .lines()
        .filter(|line| line.get(..8).is_some_and(|start| start.ends_with(" --")));
    let names: Vec<_> = lines
        .map(|line| line[8..].split(' ').next().unwrap().replace('-', "_"))
        .collect();
    assert!(names.len() > 40, "{help}");
    for name in names
        .iter()
        .filter(|name| !without_bearing.split(' ').any(|own| own == *name))
    {
        assert!(
            settings
                .get(name)
                .or(settings.get(format!("{name}_s")))
                .is_some(),
            "{name}"
        );
    }
}

#[test]
fn a_delivery_whose_flows_collide_is_repaired_in_two_steps() {
    let desk = Desk::new();
    let fabric = "hosts = 'n[01-48]'\nrails = 2\nhosts_per_switch = 16\nfailure_time = '20ms'\nclos = { spines = 4, cable_gbps = 400 }";
    let slow_port = "{ kind = 'rate', hosts = 'n01', rail = 0, gbps = 80 }";
    let slow_cable = "{ kind = 'rate', cable = 'leaf2:spine3', rail = 1, gbps = 20 }";
    desk.write(
        "delivered.toml",
        format!("{fabric}\nfaults = [{slow_port}, {slow_cable}]"),
    );
    desk.write("half.toml", format!("{fabric}\nfaults = [{slow_port}]"));
    desk.write("mended.toml", fabric);
    desk.expect_words(
        1,
        "rdmatrix run --simulate delivered.toml --duration 10ms --out first",
        "held back (16)",
    );

    // On rail 0, the hosts that were held back have no bad cell but those with n01.
    desk.expect_words(
        1,
        "rdmatrix run --simulate half.toml --retest first --out second",
        "Good hosts (47)",
    );
    desk.expect(0, "rdmatrix diff first second --fail-on-regression");

    // This one has no cell on rail 1, and must fill its cables all the same.
    let printed = desk.expect(
        0,
        "rdmatrix run --simulate mended.toml --retest second --out third",
    );
    assert!(
        !crate::support::unwrapped(&printed).contains("rates above"),
        "{printed}"
    );
    desk.expect_words(
        1,
        "rdmatrix merge first third --out gap",
        "third is a retest of second, which was not merged",
    );
    desk.expect_words(
        0,
        "rdmatrix merge first second third --out record",
        "24 of 24 cables",
    );
}
