//! What is printed by default has to fit on a screen.

use crate::Desk;
use crate::support::{text, unwrapped};

const FIVE_FAULTS: &str =
    "hosts = 'gpu[001-064]'\nrails = 4\nhosts_per_switch = 16\nfailure_time = '20ms'
clos = { spines = 4, cable_gbps = 800, lldp = true }
hardware = [{ hosts = 'gpu040', rail = 2, state = 'down' }]
faults = [
  { kind = 'rate', cable = 'leaf2:spine3', rail = 1, gbps = 20 },
  { kind = 'loss', cable = 'leaf4:spine1', rail = 2, share = 0.02 },
  { kind = 'drop', hosts = 'gpu007', rail = 3 },
  { kind = 'rate', hosts = 'gpu011', rail = 0, gbps = 80 },
]";

#[test]
fn five_faults_fit_in_sixty_lines_and_the_evidence_is_for_v() {
    let desk = Desk::new();
    desk.write("s.toml", FIVE_FAULTS);
    let printed = desk.expect(
        1,
        "rdmatrix run --simulate s.toml --duration 10ms --out run 2>/dev/null",
    );
    assert_eq!(printed.matches("[error, ").count(), 5, "{printed}");
    assert!(
        printed.lines().count() <= 60 && !printed.contains("\n    - "),
        "{printed}"
    );
    for (hosts, cause) in [("gpu[017-032]", "slow"), ("gpu[049-064]", "loss")] {
        let title = printed
            .lines()
            .find(|line| line.contains(&format!("[error, {cause}] the cable")));
        let number = title.unwrap().trim().split('.').next().unwrap();
        assert!(
            printed.contains(&format!("  {hosts}: held back by finding {number}\n")),
            "{printed}"
        );
    }
    let in_full = unwrapped(&desk.expect(0, "rdmatrix report run -v"));
    for words in [
        "Rows send to columns",
        "Cells that did not pass",
        "- To find gpu007/sim_3:1: on ",
    ] {
        assert!(
            in_full.contains(words) && !printed.contains(words),
            "{words}\n{in_full}"
        );
    }
    assert!(desk.expect(0, "rdmatrix run -h").lines().count() <= 40);
}

#[test]
fn an_inventory_folds_the_ports_that_are_alike() {
    let desk = Desk::new();
    desk.write(
        "s.toml",
        "hosts = 'n[01-32]'\nrails = 8\nhardware = [{ hosts = 'n07', rail = 2, mtu = 1024 }]",
    );
    let rows = |options: &str| {
        let printed = desk.expect(
            0,
            &format!("rdmatrix inventory --simulate s.toml {options} 2>/dev/null"),
        );
        let rows = printed.lines().filter(|line| line.starts_with("sim_"));
        Vec::from_iter(rows.map(|row| Vec::from_iter(row.split_whitespace()).join(" ")))
    };
    let folded = rows("");
    assert_eq!((folded.len(), rows("-v").len()), (9, 256));
    assert!(
        folded[2].ends_with(" 4096 10.2.0.0/16 ... n[01-06,08-32]"),
        "{folded:#?}"
    );
    assert!(folded[3].ends_with(" 1024 10.2.0.6/16 n07"), "{folded:#?}");
}

#[test]
fn a_pair_says_how_many_queue_pairs_fill_the_link() {
    let desk = Desk::new();
    desk.write(
        "s.toml",
        "hosts = 'a,b'\nnoise = 0\nhardware = [{ rate_gbps = 400 }]",
    );
    let printed = unwrapped(&desk.expect(
        0,
        "rdmatrix pair a b --simulate s.toml --probes write-bw --duration 5ms",
    ));
    let (_, conclusion) = printed.split_once("The fabric delivers").unwrap();
    assert!(
        conclusion.contains("One queue pair carries at most 29")
            && conclusion.contains(", and 2 carry 39"),
        "{conclusion}"
    );
    assert!(!conclusion.contains("depth"), "{conclusion}");
}

#[test]
fn a_merged_timeline_keeps_the_outage_that_a_retest_has_cleared() {
    let desk = Desk::new();
    desk.write(
        "s.toml",
        "hosts = 'n[1-4]'\nfaults = [{ kind = 'cut', hosts = 'n3', at = '8s' }]",
    );
    desk.write("mended.toml", "hosts = 'n[1-4]'");
    desk.expect(
        1,
        "rdmatrix run --simulate s.toml --duration 5ms --soak 8s --out first",
    );
    desk.expect(0, "rdmatrix run --simulate mended.toml --retest first --out second && rdmatrix merge first second --out record");
    let page = text(desk.path("record/report.html"));
    let lanes = Vec::from_iter(
        page.split("<code>")
            .filter(|lane| lane.contains("\"told\">in first: out for ")),
    );
    assert!(
        lanes.len() == 1 && lanes[0].starts_with("n3/sim_0:1<"),
        "{lanes:?}"
    );
}
