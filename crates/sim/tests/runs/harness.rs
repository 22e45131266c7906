//! Whole runs on simulated time.

use rdmatrix_coordinator::launch::Launcher;
use rdmatrix_coordinator::{Recorder, RunContext, conduct};
use rdmatrix_plan::settings::default_probes;
use rdmatrix_proto::{Memory, Settings};
use rdmatrix_sim::{Simulator, World};
use std::{sync::Arc, time::Duration};
use tokio::runtime::{Builder, Handle};

pub fn settings(scenario: &str) -> Settings {
    let hosts = World::parse(scenario).unwrap().host_names().to_vec();
    Settings {
        hosts,
        probes: default_probes(),
        memory: Some(Memory::Auto.into()),
        scenario: scenario.to_owned(),
        ..Settings::default()
    }
}

/// Then only the ports' counters can show slight loss, as on iWARP.
#[allow(dead_code, reason = "the benchmarks share this file")]
pub fn without_datagrams(scenario: &str) -> Settings {
    let mut settings = settings(scenario);
    settings
        .probes
        .retain(|probe| *probe != rdmatrix_proto::Probe::Loss as i32);
    settings
}

pub fn simulator(settings: &Settings) -> Arc<dyn Launcher> {
    Arc::new(Simulator::new(
        World::of(settings).unwrap(),
        vec![Handle::current()],
    ))
}

/// Gives the simulated time that the run took. After `limit` it is interrupted.
pub fn drive(
    recorder: &mut Recorder,
    limit: Duration,
    launcher: impl FnOnce(&Settings) -> Arc<dyn Launcher>,
) -> Duration {
    Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(async {
            let (launcher, began) = (
                launcher(&recorder.run().settings),
                tokio::time::Instant::now(),
            );
            conduct(
                RunContext {
                    recorder,
                    launcher,
                    observer: &mut |_| (),
                    memory: u64::MAX,
                },
                None,
                tokio::time::sleep(limit),
            )
            .await
            .unwrap();
            began.elapsed()
        })
}

pub const HOURS: Duration = Duration::from_secs(36_000);

pub fn run(settings: Settings) -> Recorder {
    run_in(None, settings)
}

pub fn run_in(folder: Option<&std::path::Path>, settings: Settings) -> Recorder {
    // The nonces decide which flow an rping takes.
    fastrand::seed(0);
    let mut recorder = Recorder::create(folder, settings).unwrap();
    drive(&mut recorder, HOURS, simulator);
    assert!(recorder.run().finished, "the run did not end");
    recorder
}

/// What `work` gives for each seed, in no order.
pub fn on_all_cores<T: Send>(
    seeds: std::ops::Range<u64>,
    work: impl Fn(u64) -> T + Sync,
) -> Vec<T> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let share = |thread: usize| {
        seeds
            .clone()
            .skip(thread)
            .step_by(threads)
            .map(&work)
            .collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads)
            .map(|thread| scope.spawn(move || share(thread)))
            .collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap())
            .collect()
    })
}
