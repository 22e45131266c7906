//! A run from start to end. Each phase works out what is left from the evidence, so a resumed run is no special case.

mod cables;
mod confirm;
mod direct;
mod gpus;
mod incast;
mod loss;
pub mod pair;
mod rails;
mod retest;
mod soak;
mod sweep;
mod switch_counters;
mod trials;
pub mod watch;

pub(crate) use sweep::{SmallRails, is_timed};

use crate::engine::{Engine, Progress, logging};
use crate::launch::Launcher;
use crate::{Error, Recorder};
use confirm::Depth;
use rdmatrix_policy::Policy;
use rdmatrix_proto::record::Entry;
use rdmatrix_proto::{Milestone, Phase};
use std::{sync::Arc, time::Duration};
use switch_counters::CounterReader;
use tokio::time::Instant;

/// What a run needs from its caller.
pub struct RunContext<'a> {
    pub recorder: &'a mut Recorder,
    pub launcher: Arc<dyn Launcher>,
    pub observer: &'a mut (dyn FnMut(Progress<'_>) + Send),
    /// The bytes that the matrix may take.
    pub memory: u64,
}

impl Engine<'_> {
    fn begin(&mut self, phase: &'static str, total: usize) -> Instant {
        (self.phase, self.done, self.total) = (phase, 0, total);
        tracing::info!("{phase} begins");
        Instant::now()
    }

    fn end(&mut self, began: Instant) -> Result<(), Error> {
        let seconds = began.elapsed().as_secs_f64();
        tracing::info!(
            "{} ends after {seconds:.2} s, with {} done",
            self.phase,
            self.done
        );
        self.recorder.record(Entry::Phase(Phase {
            name: self.phase.to_owned(),
            seconds,
        }))
    }

    /// Starts the agents and makes the plan. Unless `waits_for_all`, hosts that are far slower than most join later.
    async fn gather(&mut self, memory: u64, waits_for_all: bool) -> Result<(), Error> {
        let hosts = self.run().hosts.len();
        let (began, mut quorum) = (self.begin("start", hosts), None);
        self.idle_until(|engine| {
            let (fleet, now) = (&engine.fleet, engine.fleet.now);
            engine.done = fleet.ready_count();
            if engine.done >= 2 && 2 * engine.done > hosts && !waits_for_all {
                quorum.get_or_insert(now);
            }
            let is_late =
                quorum.is_some_and(|quorum| now > (3 * quorum).max(Duration::from_secs(5)));
            fleet.starting_count() == 0 || (is_late && !rails::need_every_host(engine.run()))
        })
        .await?;
        self.recorder.plan(memory)?;
        logging::plan(self.run());
        self.end(began)
    }

    async fn measure(&mut self, memory: u64, mut counters: CounterReader) -> Result<(), Error> {
        let policy = Arc::new(Policy::parse(&self.run().settings.policy)?);
        if self
            .run()
            .hosts
            .iter()
            .any(|host| host.facts.is_some() || !host.losses.is_empty())
        {
            self.recorder.take_up()?;
        }
        self.gather(memory, false).await?;
        self.find_rails().await?;
        self.open_switch_counters(&mut counters).await?;
        self.start_gpus().await?;
        self.sweep_all(memory).await?;
        // A retest decides from its low cells what more to measure.
        let is_retest = self.run().settings.retest.is_some();
        let depth = if is_retest {
            Depth::Whole
        } else {
            Depth::Sample
        };
        let unconfirmed = self.confirm(&policy, depth).await?;
        self.widen_retest(&policy, memory).await?;
        self.cover_paths().await?;
        self.incast().await?;
        self.soak(&mut counters).await?;
        self.end_count().await?;
        self.survey_loss().await?;
        self.find_cables(&policy).await?;
        self.place_loss(&policy).await?;
        self.fill_cables(&policy).await?;
        self.finish_confirming(&policy, unconfirmed).await?;
        self.close_switch_counters(&mut counters).await?;
        self.closing = true;
        let began = self.begin("follow-up", 0);
        self.read_facts().await?;
        self.follow_up(&policy).await?;
        self.end(began)?;
        self.test_gpus().await
    }
}

/// Measures all that the recorder's run still lacks, unless `stop` comes first. No agent is left on return.
/// `switch_counters` is a command for the shell.
pub async fn conduct(
    RunContext {
        recorder,
        launcher,
        observer,
        memory,
    }: RunContext<'_>,
    switch_counters: Option<&str>,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let mut engine = Engine::start(recorder, launcher, observer);
    let mut ending = tokio::select! {
        biased;
        () = stop => Ok(Milestone::Interrupted),
        result = engine.measure(memory, CounterReader::new(switch_counters)) => result.map(|()| Milestone::Finished),
    };
    match &ending {
        Ok(milestone) => tracing::info!("the run ends: {milestone:?}"),
        Err(error) => tracing::warn!("the run breaks off: {error}"),
    }
    if matches!(ending, Ok(Milestone::Interrupted)) {
        ending = engine.read_last_facts().await.and(ending);
    }
    let result = ending.and_then(|milestone| engine.recorder.end(milestone));
    engine.stop().await;
    result
}

/// Only reads the hosts' facts, and makes the plan.
pub async fn survey(
    RunContext {
        recorder,
        launcher,
        observer,
        memory,
    }: RunContext<'_>,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let mut engine = Engine::start(recorder, launcher, observer);
    let result = tokio::select! {
        () = stop => Err(Error::Interrupted),
        result = engine.gather(memory, true) => result,
    };
    engine.stop().await;
    result
}
