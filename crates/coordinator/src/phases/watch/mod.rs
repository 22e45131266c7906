//! A soak without an end. One slow count stands for a shift of some minutes, and is looked at while it runs: once a
//! minute, and at once when an agent raises an alarm.

mod tracing;
mod window;

use super::RunContext;
use super::switch_counters::CounterReader;
use crate::Error;
use crate::engine::count::Count;
use crate::engine::{Concurrency, Engine};
use rdmatrix_diagnose::watch::{self, Incidents, Look};
use rdmatrix_plan::flows::{self, Purpose};
use rdmatrix_plan::rails::may_lack_a_switch;
use rdmatrix_policy::Policy;
use rdmatrix_proto::Probe;
use rdmatrix_run::time::Moment;
use rdmatrix_run::{HostId, Run};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;
use window::Window;

const SHIFT: Duration = Duration::from_secs(300);
/// A shift is not ended while something may become an incident, unless it has lasted this long.
const LONGEST_SHIFT: Duration = Duration::from_secs(600);
/// A shift ends early for a host or a port that has come, and for one that could not take part.
const SHORTEST_SHIFT: Duration = Duration::from_secs(10);
const SHIFT_WITH_FAILURE: Duration = Duration::from_secs(30);
const BETWEEN_LOOKS: Duration = Duration::from_secs(60);
/// A look costs in proportion to the ports, so the least pause between two does too.
const LEAST_PAUSE: Duration = Duration::from_secs(2);
const PAUSE_PER_PORT: Duration = Duration::from_micros(500);
/// The alarms of one fault come within this time.
const GATHERING_ALARMS: Duration = Duration::from_millis(200);
/// With more hosts than this, none is tried for a cable without a switch.
const MOST_HOSTS_WITHOUT_SWITCH: usize = 8;

/// Gets each look, with the incidents as they are after it.
pub type Display<'a> = &'a mut (dyn FnMut(&Run, &Incidents, &Look) + Send);

/// Times are on the fleet's clock.
struct Watch<'a> {
    policy: Arc<Policy>,
    incidents: Incidents,
    display: Display<'a>,
    counters: CounterReader,
    window: Window,
    tracing: tracing::Tracing,
    shift_began: Duration,
    /// For each port, whether it could take part when the shift began.
    in_shift: Vec<bool>,
    arrivals_before_shift: usize,
    looked: Duration,
    next_look: Duration,
    /// How many agents had arrived at the last look, and how many were there.
    agents_at_look: (usize, usize),
    suspect_hosts: Vec<HostId>,
}

impl Engine<'_> {
    /// Makes a plan that has only ports.
    async fn prepare_watch(&mut self) -> Result<(), Error> {
        self.become_watch();
        self.begin("start", self.run().hosts.len());
        self.idle_until(|engine| engine.fleet.ready_count() >= 2)
            .await?;
        let is_small = self.run().hosts.len() <= MOST_HOSTS_WITHOUT_SWITCH;
        self.recorder.window().settings.sample = if is_small { 0 } else { 2 };
        self.gather(u64::MAX, false).await?;
        self.find_rails().await?;
        if is_small && may_lack_a_switch(&self.run().settings, self.run().ports.len()) {
            self.sweep(Probe::Reach, true, false).await?;
            self.find_direct_cables(u64::MAX).await?;
        }
        self.recorder.window().become_watch();
        Ok(())
    }

    fn ports_that_can_count(&self) -> Vec<bool> {
        let run = self.run();
        let can_count = |port| self.is_watched(run.port(port).host) && flows::can_count(run, port);
        run.port_ids().map(can_count).collect()
    }

    async fn begin_shift(&mut self, watch: &mut Watch<'_>) -> Result<(), Error> {
        self.end_slice(&mut watch.window);
        watch.window.peeked = Moment(0);
        self.end_count().await?;
        self.recorder.set_clock_back(LONGEST_SHIFT);
        let (run, can_count) = (self.run(), self.ports_that_can_count());
        // It goes by the date, so that a watch which is often started anew gets round all pairs too.
        let shift = run.date_ms(self.recorder.now()) / SHIFT.as_millis() as u64;
        let mut all = flows::of_watch(run, shift as usize);
        all.extend(&watch.tracing.pinned);
        all.retain(|flow| can_count[flow.source.index()] && can_count[flow.destination.index()]);
        self.begin_count(all, Purpose::Watch);
        self.idle_until(|engine| engine.count.as_ref().is_none_or(Count::is_sending))
            .await?;
        (watch.shift_began, watch.in_shift) = (self.fleet.now, can_count);
        (watch.arrivals_before_shift, watch.next_look) =
            (self.arrivals, self.fleet.now + LEAST_PAUSE);
        Ok(())
    }

    fn is_shift_over(&self, watch: &Watch<'_>, is_unsettled: bool) -> bool {
        let lasted = self.fleet.now - watch.shift_began;
        let can_count = self.ports_that_can_count();
        let has_more = self.arrivals > watch.arrivals_before_shift
            || can_count
                .iter()
                .zip(&watch.in_shift)
                .any(|(now, before)| now > before);
        let length = match &self.count {
            _ if is_unsettled => LONGEST_SHIFT,
            _ if has_more => SHORTEST_SHIFT,
            Some(count) if !count.has_failure() => SHIFT,
            _ => SHIFT_WITH_FAILURE,
        };
        lasted >= length
    }

    /// Traces meanwhile.
    async fn await_next_look(&mut self, watch: &mut Watch<'_>) -> Result<(), Error> {
        let earliest = watch.looked + LEAST_PAUSE + PAUSE_PER_PORT * self.run().ports.len() as u32;
        loop {
            self.watch_switch_counters(&mut watch.counters)?;
            let now = self.fleet.now;
            let is_alarmed = self.count.as_ref().is_some_and(Count::is_alarmed);
            if is_alarmed || (self.arrivals, self.fleet.ready_count()) != watch.agents_at_look {
                watch.next_look = watch.next_look.min(now + GATHERING_ALARMS);
            }
            if now >= watch.next_look.max(earliest) {
                return Ok(());
            }
            if watch.tracing.has_work() && Instant::now() >= self.next_traces {
                self.trace_next_slice(&mut watch.tracing).await?;
            } else {
                self.idle_until(|engine| engine.fleet.now > now).await?;
            }
        }
    }

    /// Says whether a new shift is due.
    async fn look(&mut self, watch: &mut Watch<'_>) -> Result<bool, Error> {
        watch.agents_at_look = (self.arrivals, self.fleet.ready_count());
        self.fill_window(&mut watch.window, &watch.suspect_hosts)
            .await?;
        watch.looked = self.fleet.now;
        if self.has_new_addresses() {
            // The flows to the old ones have fallen silent, through no fault.
            self.recorder
                .window()
                .hosts
                .iter_mut()
                .for_each(window::take_addresses);
            return Ok(true);
        }
        let (circumstances, mut incidents) = (
            self.circumstances(&watch.window),
            std::mem::take(&mut watch.incidents),
        );
        let diagnose = move |run: &Run, policy: &Policy| {
            let look = watch::look(run, policy, &circumstances, &mut incidents);
            (look, incidents)
        };
        let (look, incidents) = self
            .consult_and(&watch.policy, diagnose, |recorder| {
                recorder.window().forget_rises()
            })
            .await?;
        (watch.display)(self.run(), &incidents, &look);
        watch.incidents = incidents;
        self.try_out(&look.trials, Concurrency::Any).await?;
        let has_more = self.arrivals > watch.arrivals_before_shift;
        let within = look
            .again_within
            .into_iter()
            .chain(has_more.then_some(SHORTEST_SHIFT));
        watch.next_look = watch.looked + within.min().unwrap_or(BETWEEN_LOOKS);
        watch.suspect_hosts = look.suspect_hosts;
        Ok(self.is_shift_over(watch, look.is_unsettled))
    }

    async fn keep_watch(&mut self, watch: &mut Watch<'_>) -> Result<(), Error> {
        self.prepare_watch().await?;
        watch.counters.start(self.run().ports.len());
        self.begin("cables", 0);
        self.begin_shift(watch).await?;
        self.find_cables_to_watch(watch).await?;
        loop {
            self.begin("watch", 0);
            self.await_next_look(watch).await?;
            if self.look(watch).await? {
                self.renew_traces(watch).await?;
                self.begin_shift(watch).await?;
            }
        }
    }
}

/// Goes on until `stop`. The recorder has no folder, and `incidents` are those that an earlier watch has left.
pub async fn keep(
    RunContext {
        recorder,
        launcher,
        observer,
        ..
    }: RunContext<'_>,
    switch_counters: Option<&str>,
    (incidents, display): (Incidents, Display<'_>),
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let mut watch = Watch {
        policy: Arc::new(Policy::parse(&recorder.run().settings.policy)?),
        incidents,
        display,
        counters: CounterReader::new(switch_counters),
        window: Window::default(),
        tracing: tracing::Tracing::default(),
        shift_began: Duration::ZERO,
        in_shift: Vec::new(),
        arrivals_before_shift: 0,
        looked: Duration::ZERO,
        next_look: Duration::ZERO,
        agents_at_look: (0, 0),
        suspect_hosts: Vec::new(),
    };
    watch.counters.never_gives_up = true;
    let mut engine = Engine::start(recorder, launcher, observer);
    let result = tokio::select! {
        biased;
        () = stop => Ok(()),
        result = engine.keep_watch(&mut watch) => result,
    };
    engine.stop().await;
    result
}
