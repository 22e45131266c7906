//! Hosts give each other their turns in the rounds.

use crate::harness::{HOURS, drive, run, settings, simulator};
use crate::{scenario, seconds};
use futures_util::{FutureExt, future::BoxFuture};
use rdmatrix_coordinator::Recorder;
use rdmatrix_coordinator::launch::{AgentStream, Launcher};
use rdmatrix_plan::schedule;
use rdmatrix_proto::Probe;
use rdmatrix_run::{CellId, HostId, Run};
use std::{sync::Arc, time::Duration};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

/// Holds each order back. `delay` is given the host's number, and the time since its launch.
struct Distant {
    launcher: Arc<dyn Launcher>,
    delay: fn(u32, Duration) -> Duration,
}

fn run_at_a_distance(fleet: &str, delay: fn(u32, Duration) -> Duration) -> Recorder {
    let mut recorder = Recorder::create(None, settings(fleet)).unwrap();
    drive(&mut recorder, HOURS, |settings| {
        let launcher = simulator(settings);
        Arc::new(Distant { launcher, delay })
    });
    recorder
}

impl Launcher for Distant {
    fn launch(&self, host: &str) -> BoxFuture<'static, Result<AgentStream, String>> {
        let (launching, delay) = (self.launcher.launch(host), self.delay);
        let (number, began) = (host[1..].parse().unwrap(), Instant::now());
        async move {
            let mut stream = launching.await?;
            let ((to, mut orders), (wire, mut arrivals)) =
                (mpsc::channel(16), mpsc::unbounded_channel());
            let agent = std::mem::replace(&mut stream.to, to);
            tokio::spawn(async move {
                while let Some(message) = orders.recv().await {
                    let _ = wire.send((Instant::now() + delay(number, began.elapsed()), message));
                }
            });
            tokio::spawn(async move {
                while let Some((due, message)) = arrivals.recv().await {
                    sleep_until(due).await;
                    let _ = agent.send(message).await;
                }
            });
            Ok(stream)
        }
        .boxed()
    }
}

/// Two flows that meet at a simulated port get half of it each.
fn count_halved(run: &Run) -> usize {
    let first = |cell| run.column(Probe::WriteBw).unwrap().first(cell)?.ok();
    let readings: Vec<f32> = run.cells.ids().filter_map(first).collect();
    let best = readings.iter().copied().fold(0.0, f32::max);
    assert!(readings.len() > run.cells.len() / 2);
    readings.iter().filter(|gbps| **gbps < 0.6 * best).count()
}

#[test]
fn a_distant_coordinator_adds_nothing_to_a_round() {
    let recorder = run_at_a_distance("hosts = 'n[01-41]'\nrails = 2", |_, _| {
        Duration::from_millis(40)
    });
    let taken = seconds(recorder.run(), "write-bw");
    assert!((4.0..4.6).contains(&taken), "40 rounds took {taken} s");
    assert_eq!(count_halved(recorder.run()), 0);
}

#[test]
fn a_backlog_that_holds_up_all_hosts_makes_none_of_them_late() {
    // From the third second, no order moves. From the sixth, one host after another gets its own.
    let recorder = run_at_a_distance("hosts = 'n[001-100]'", |host, time| {
        let served = Duration::from_millis(6000 + 20 * u64::from(host));
        if time.as_secs() < 3 {
            return Duration::ZERO;
        }
        served.saturating_sub(time)
    });
    let run = recorder.run();
    let column = run.column(Probe::WriteBw).unwrap();
    for source in run.host_ids() {
        let mut flows = Vec::new();
        for cell in run
            .cells
            .ids()
            .filter(|cell| run.cells.hosts(*cell).0 == source)
        {
            let round = schedule::round(100, source, run.cells.hosts(cell).1, false);
            flows.push((round, column.began(cell)));
        }
        flows.sort();
        assert!(
            flows.is_sorted_by_key(|(_, began)| *began),
            "host {} made up a cell",
            source.0
        );
    }
    assert_eq!(count_halved(run), 0);
}

#[test]
fn no_two_flows_meet_at_a_port_whatever_becomes_of_hosts_and_paths() {
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let hosts = if seed % 6 == 0 { 70 } else { 20 };
        let mut fault = |kind: &str| {
            let (host, at, lasts) = (
                random.u32(1..=hosts),
                random.u32(..hosts * 100),
                random.u32(200..4000),
            );
            format!("kind = '{kind}', hosts = 'n{host:02}', at = '{at}ms', lasts = '{lasts}ms'")
        };
        let mut faults = ["freeze", "freeze", "crash", "drop"]
            .map(&mut fault)
            .to_vec();
        faults.push("kind = 'drop', hosts = 'n03', peers = 'n09', direction = 'out'".to_owned());
        let top =
            format!("hosts = 'n[01-{hosts}]'\nqueue_pair_time = '1ms'\nfailure_time = '300ms'");
        let faults: Vec<_> = faults.iter().map(String::as_str).collect();
        let recorder = run(settings(&scenario(&top, &faults)));
        assert_eq!(count_halved(recorder.run()), 0, "{faults:?}");
    }
}

#[test]
fn a_host_that_stands_still_holds_up_none_that_it_had_turns_at() {
    let fleet = "hosts = 'n[001-150]'";
    let recorder = run(settings(&scenario(
        fleet,
        &["kind = 'freeze', hosts = 'n050', at = '3s', lasts = '60s'"],
    )));
    let run = recorder.run();
    let column = run.column(Probe::WriteBw).unwrap();
    let is_of_others = |cell: &CellId| {
        <[HostId; 2]>::from(run.cells.hosts(*cell))
            .iter()
            .all(|host| host.0 != 49)
    };
    let made_up = run
        .cells
        .ids()
        .filter(is_of_others)
        .filter(|cell| column.began(*cell).seconds() > 18.0);
    // One flow of the host may still be going on, so that one destination is left alone.
    assert!(made_up.count() <= 2 * 150);
}
