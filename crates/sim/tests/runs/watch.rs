//! When a watch opens an incident, and when it closes it.

use crate::harness::{run, settings};
use crate::watching::{Decay, Noted, watch_from};
use crate::{judged, scenario};
use rdmatrix_diagnose::HostStatus::{self, Bad, Good, Untested};
use rdmatrix_diagnose::watch::{Incidents, State};

const EIGHT: &str = "hosts = 'n[1-8]'";
const CLOS: &str = "hosts = 'n[01-16]'\nhosts_per_switch = 4\nclos = { spines = 3, lldp = true }";

fn watch(top: &str, faults: &[&str], seconds: u64) -> Vec<Noted> {
    watch_from(
        &scenario(top, faults),
        seconds,
        Incidents::default(),
        |_, _, _| (),
    )
}

/// Each host's status at the last look before each of the times.
fn statuses<const N: usize>(
    top: &str,
    faults: &[&str],
    times: [u64; N],
) -> ([Vec<HostStatus>; N], Vec<Noted>) {
    let mut seen = times.map(|_| Vec::new());
    let changes = watch_from(
        &scenario(top, faults),
        times[N - 1],
        Incidents::default(),
        |time, _, look| {
            for (own, _) in seen
                .iter_mut()
                .zip(times)
                .filter(|(_, until)| time < *until as f64)
            {
                own.clone_from(&look.status.hosts);
            }
        },
    );
    (seen, changes)
}

#[track_caller]
fn only_incident(changes: &[Noted]) -> (&Noted, f64) {
    let [open, closed] = changes else {
        panic!("{changes:#?}")
    };
    assert_eq!(
        (open.state, closed.state, &open.id),
        (State::Open, State::Closed, &closed.id)
    );
    (open, closed.time)
}

#[test]
fn each_fault_is_one_incident_with_the_id_that_a_run_gives_it() {
    for (fault, within) in [
        ("kind = 'down', hosts = 'n03'", 3.0),
        ("kind = 'drop', hosts = 'n03', direction = 'in'", 10.0),
        ("kind = 'cut', hosts = 'n03'", 10.0),
        (
            "kind = 'drop', cable = 'leaf2:spine1', direction = 'out'",
            10.0,
        ),
        (
            "kind = 'loss', hosts = 'n03', direction = 'out', share = 0.05",
            60.0,
        ),
        (
            "kind = 'loss', cable = 'leaf2:spine3', direction = 'in', share = 0.02",
            60.0,
        ),
    ] {
        // It outlasts a change of the flows.
        let changes = watch(
            CLOS,
            &[&format!("{fault}, at = '100s', lasts = '400s'")],
            900,
        );
        let (open, closed) = only_incident(&changes);
        assert!(
            (100.0..100.0 + within).contains(&open.time) && (560.0..680.0).contains(&closed),
            "{changes:#?}"
        );
        let recorder = run(settings(&scenario(CLOS, &[fault])));
        let finding = &judged(recorder.run()).findings[0];
        assert_eq!(
            (open.cause, &open.id),
            (finding.cause, &finding.id),
            "{fault}"
        );
    }
}

#[test]
fn a_second_without_a_link_is_seen_and_keeps_its_host_out_for_a_minute() {
    let ([before, during, after], changes) = statuses(
        EIGHT,
        &["kind = 'down', hosts = 'n2', at = '70s', lasts = '1s'"],
        [70, 120, 200],
    );
    let (open, closed) = only_incident(&changes);
    assert!(
        open.time < 73.0 && (131.0..160.0).contains(&closed),
        "{changes:#?}"
    );
    assert_eq!((before, after), (vec![Good; 8], vec![Good; 8]));
    assert_eq!(during, [Good, Bad, Good, Good, Good, Good, Good, Good]);
}

#[test]
fn a_link_that_keeps_flapping_is_one_incident_until_an_hour_is_quiet() {
    let flaps = [30, 60, 700, 2000]
        .map(|at| format!("kind = 'down', hosts = 'n2', at = '{at}s', lasts = '1s'"));
    let changes = watch(EIGHT, &flaps.each_ref().map(String::as_str), 6000);
    assert!(
        (5600.0..5700.0).contains(&only_incident(&changes).1),
        "{changes:#?}"
    );
}

#[test]
fn jobs_stalls_and_reboots_are_no_faults() {
    let faults = [
        "kind = 'congestion', hosts = 'n01', direction = 'in', share = 0.05, at = '20s', lasts = '200s'",
        "kind = 'congestion', switch = 'leaf3', share = 0.03, at = '300s', lasts = '200s'",
        "kind = 'freeze', hosts = 'n05', at = '50s', lasts = '15s'",
        "kind = 'starved', hosts = 'n06', share = 0.5",
        "kind = 'crash', hosts = 'n16', at = '100s', lasts = '2000s'",
        "kind = 'down', hosts = 'n16', at = '100s', lasts = '2100s'",
    ];
    let ([away, back], changes) = statuses(CLOS, &faults, [2200, 2500]);
    assert!(changes.is_empty(), "{changes:#?}");
    assert_eq!(
        (&away[..15], away[15], back),
        (&[Good; 15][..], Untested, vec![Good; 16])
    );
}

#[test]
fn a_busy_port_on_infiniband_has_no_excuse() {
    let faults = [
        "kind = 'congestion', hosts = 'n1', share = 0",
        "kind = 'loss', hosts = 'n1', share = 0.05, lasts = '100s', at = '10s'",
    ];
    only_incident(&watch(
        &format!("{EIGHT}\nhardware = [{{ link = 'infiniband' }}]"),
        &faults,
        400,
    ));
}

#[test]
fn an_incident_stays_open_while_its_host_is_away() {
    let faults = [
        "kind = 'drop', hosts = 'n2', at = '20s', lasts = '60s'",
        "kind = 'crash', hosts = 'n2', at = '50s', lasts = '600s'",
    ];
    let closed = only_incident(&watch(EIGHT, &faults, 1500)).1;
    assert!(closed > 650.0 + 180.0, "{closed}");
}

#[test]
fn ports_that_go_down_together_are_one_incident_and_each_host_is_freed_by_itself() {
    let faults = [
        "kind = 'down', hosts = 'n[01-05]', at = '20s', lasts = '30s'",
        "kind = 'down', hosts = 'n06', at = '20s', lasts = '500s'",
    ];
    let ([both, one], changes) = statuses(CLOS, &faults, [40, 300]);
    assert_eq!(
        (&both[3..7], &one[3..7], changes.len()),
        (&[Bad, Bad, Bad, Good][..], &[Good, Good, Bad, Good][..], 1),
        "{changes:#?}"
    );
}

#[test]
fn a_new_watch_goes_on_with_an_incident_and_does_not_open_it_again() {
    let (dead, mut left) = (
        "kind = 'drop', cable = 'leaf2:spine1', direction = 'out'",
        Incidents::default(),
    );
    let first = watch_from(
        &scenario(CLOS, &[&format!("{dead}, at = '30s'")]),
        60,
        Incidents::default(),
        |_, _, look| {
            look.changes
                .iter()
                .for_each(|change| left.replay(change.clone()));
        },
    );
    let later = watch_from(
        &scenario(CLOS, &[&format!("{dead}, at = '0s', lasts = '400s'")]),
        900,
        left,
        |_, _, _| (),
    );
    let changes: Vec<_> = first.into_iter().chain(later).collect();
    assert!(
        (460.0..560.0).contains(&only_incident(&changes).1),
        "{changes:#?}"
    );
}

#[test]
fn it_stays_within_its_rate_covers_every_cable_and_keeps_only_a_window() {
    let mut pairs = std::collections::BTreeSet::new();
    watch_from(CLOS, 2000, Incidents::default(), |_, run, look| {
        assert!(run.counts.len() <= 8 && run.latest_moment().seconds() < 1300.0);
        for count in &run.counts {
            let mut sent = [0; 16];
            for row in rdmatrix_run::counts::rows(count) {
                sent[row.flow.source.index()] += row.tally.counted;
                pairs.insert(row.flow.pair());
            }
            assert!(
                sent.iter()
                    .all(|own| *own <= (count.ended_ms - count.began_ms) / 5 + 64),
                "{sent:?}"
            );
        }
        assert!(
            look.status.cables.len() == 24
                && look.status.cables.iter().all(|own| own.datagrams.sent > 0)
        );
    });
    assert_eq!(pairs.len(), 16 * 15);
}

#[test]
fn hosts_without_datagrams_are_never_good_and_their_links_are_still_watched() {
    let top = format!("{EIGHT}\nhardware = [{{ link = 'iwarp' }}]");
    let ([at_end], changes) = statuses(
        &top,
        &["kind = 'down', hosts = 'n2', at = '70s', lasts = '1s'"],
        [400],
    );
    only_incident(&changes);
    assert_eq!(at_end, [Untested; 8]);
}

#[test]
fn half_a_day_of_decay_is_told_right() {
    let decay = Decay::new(1, 43_200);
    let marks = decay.mark(&watch_from(
        &decay.scenario,
        43_200,
        Incidents::default(),
        |_, _, _| (),
    ));
    assert!(
        marks.faults >= 8 && marks.harmless >= 2 && marks.delays.len() == marks.faults,
        "{:?}",
        marks.missed
    );
    assert_eq!(
        [marks.false_incidents, marks.never_closed].concat(),
        [""; 0]
    );
}
