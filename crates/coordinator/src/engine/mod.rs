//! The event loop under every phase: it keeps the agents, records their facts and losses, and runs jobs.

mod assessing;
mod block;
mod blocks;
pub(crate) mod count;
mod counting;
mod execution;
mod job;
mod lag;
pub(crate) mod logging;
mod pacing;
mod relay;
mod soak_events;
mod tasks;
mod workload;

pub use pacing::{Concurrency, may_lack_neighbours, rules, widest_window};
pub use soak_events::SoakEvents;
pub use tasks::Task;
pub use workload::Work;

use crate::fleet::{Event, Fleet};
use crate::launch::Launcher;
use crate::{Error, Recorder};
use rdmatrix_plan::plan;
use rdmatrix_proto::record::Entry;
use rdmatrix_proto::{FromAgent, HostFacts, Inventory, Loss, Probe, SoakEvent};
use rdmatrix_run::{HostId, Run};
use std::{sync::Arc, time::Duration};
use tokio::sync::mpsc;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, timeout};

const TICK: Duration = Duration::from_millis(25);
const TICK_IN_A_WATCH: Duration = Duration::from_millis(200);
const LAST_FACTS: Duration = Duration::from_secs(1);
/// With more, the first agents of a turn would wait idle for the last ones' orders.
const EVENTS_PER_TURN: usize = 64;
/// A probe in which a host is lost this often is not run on it again.
const MOST_LOSSES: usize = 2;

/// For a display. `total` is 0 where it is not known.
pub enum Progress<'a> {
    Step {
        phase: &'a str,
        done: usize,
        total: usize,
    },
    Lost {
        host: &'a str,
        message: &'a str,
    },
    /// An event of a soak, as it happens.
    Soak(&'a Run, &'a SoakEvent),
    /// Something has gone wrong that does not end the work.
    Trouble(&'a str),
}

/// What the event loop hands to the jobs in hand.
pub(crate) enum Happening {
    Replies(HostId, FromAgent),
    /// An agent came or went.
    Presence(HostId),
    /// About a tenth of a second has passed.
    Beat,
}

/// Work that takes a set time. Its steps count as done as that passes.
struct Timed {
    began: Instant,
    time: Duration,
    done_before: usize,
    steps: usize,
}

pub struct Engine<'a> {
    pub recorder: &'a mut Recorder,
    pub fleet: Fleet,
    events: mpsc::Receiver<Event>,
    inbox: Vec<Event>,
    happenings: Vec<Happening>,
    ticks: Interval,
    ticked: Instant,
    beaten: Duration,
    pub observer: &'a mut (dyn FnMut(Progress<'_>) + Send),
    /// How many events of the soak the observer has had.
    told_events: usize,
    pub phase: &'static str,
    pub done: usize,
    pub total: usize,
    timed: Option<Timed>,
    /// The probe that jobs are running.
    probe: Option<Probe>,
    /// For each host, the probes that it was lost in.
    lost_in: Vec<Vec<Probe>>,
    /// Tells the jobs of one execution from those of the last.
    epoch: u64,
    /// How many agents have become ready.
    pub arrivals: usize,
    /// Facts that come now were read after the traffic.
    pub closing: bool,
    /// The jobs in hand test the paths to the GPUs.
    pub tests_gpus: bool,
    /// The signal that stops the run may end the agents too, which is no fault of their hosts.
    is_stopping: bool,
    /// Set during a soak.
    pub soak_events: Option<SoakEvents>,
    log_allowance: logging::Allowance,
    /// The count of datagrams that is under way, and the id of the latest.
    pub count: Option<count::Count>,
    count_id: u32,
    /// When the switches may be asked for more traces.
    pub next_traces: Instant,
}

impl<'a> Engine<'a> {
    pub fn start(
        recorder: &'a mut Recorder,
        launcher: Arc<dyn Launcher>,
        observer: &'a mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Self {
        let names: Vec<_> = recorder
            .run()
            .hosts
            .iter()
            .map(|host| host.name.clone())
            .collect();
        let lost_in = vec![Vec::new(); names.len()];
        recorder.start_clock();
        logging::beginning(recorder.run());
        let log_allowance = logging::Allowance::new(names.len());
        let (fleet, events) = Fleet::start(launcher, names);
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            told_events: recorder.run().soak.len(),
            recorder,
            fleet,
            events,
            inbox: Vec::new(),
            happenings: Vec::new(),
            ticks,
            ticked: Instant::now(),
            beaten: Duration::ZERO,
            observer,
            phase: "",
            done: 0,
            total: 0,
            timed: None,
            probe: None,
            lost_in,
            epoch: 0,
            arrivals: 0,
            closing: false,
            tests_gpus: false,
            is_stopping: false,
            soak_events: None,
            log_allowance,
            count: None,
            next_traces: Instant::now(),
            count_id: crate::now_ms() as u32,
        }
    }

    /// From now on it sends no timed flows, so it can wake seldom. It keeps its agents for as long as it takes.
    pub fn become_watch(&mut self) {
        self.ticks = interval(TICK_IN_A_WATCH);
        self.ticks
            .set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.fleet.is_of_watch = true;
    }

    pub async fn stop(self) {
        drop(self.events);
        self.fleet.close().await;
    }

    pub fn run(&self) -> &Run {
        self.recorder.run()
    }

    pub fn begin_timed(&mut self, steps: usize, time: Duration) {
        self.total += steps;
        self.timed = Some(Timed {
            began: Instant::now(),
            time,
            done_before: self.done,
            steps,
        });
    }

    pub fn end_timed(&mut self) {
        if let Some(timed) = self.timed.take() {
            self.done = timed.done_before + timed.steps;
        }
    }

    pub fn can_run(&self, host: HostId, probe: Probe) -> bool {
        self.fleet.is_ready(host)
            && self.lost_in[host.index()]
                .iter()
                .filter(|lost| **lost == probe)
                .count()
                < MOST_LOSSES
    }

    /// For each host, whether it can run the probe.
    pub fn present(&self, probe: Probe) -> Vec<bool> {
        self.run()
            .host_ids()
            .map(|host| self.can_run(host, probe))
            .collect()
    }

    fn lose(&mut self, host: HostId, message: String) -> Result<(), Error> {
        let at_start = !self.fleet.is_ready(host);
        // A new try that fails adds nothing to the loss that caused it.
        let is_news = !at_start || self.fleet.is_first_try(host);
        self.fleet.dismiss(host);
        if let Some(count) = &mut self.count {
            count.forget(host);
        }
        self.happenings.push(Happening::Presence(host));
        if !is_news || self.is_stopping {
            return Ok(());
        }
        self.soak_events
            .iter_mut()
            .try_for_each(|soak_events| soak_events.note_away(self.recorder, host))?;
        let probe = self.probe.filter(|_| !at_start);
        let has_gpus = self
            .run()
            .host(host)
            .facts
            .as_ref()
            .is_some_and(|facts| !facts.gpus().is_empty());
        let in_gpu = self.tests_gpus && has_gpus && !at_start;
        self.lost_in[host.index()].extend(probe.filter(|_| !self.fleet.is_of_watch));
        let message: String = rdmatrix_text::words::printable(&message)
            .chars()
            .take(600)
            .collect();
        tracing::warn!(
            "{}: the agent is lost: {message}",
            self.run().host(host).name
        );
        (self.observer)(Progress::Lost {
            host: &self.recorder.run().host(host).name,
            message: &message,
        });
        self.recorder.record(Entry::Loss(Loss {
            host: host.0,
            message,
            probe: probe.map(Into::into),
            at_start,
            in_gpu,
        }))
    }

    /// Names the ports of a host that came after the plan was made.
    fn fill_plan(&mut self) -> Result<(), Error> {
        let Some(known) = &self.run().plan else {
            return Ok(());
        };
        let filled = plan::filled(self.run(), known);
        if filled == *known {
            Ok(())
        } else {
            self.recorder.record(Entry::Plan(filled))
        }
    }

    fn take_facts(&mut self, host: HostId, facts: HostFacts) -> Result<(), Error> {
        let is_new = !self.fleet.is_ready(host);
        let is_worth_keeping = match &mut self.soak_events {
            Some(soak_events) => soak_events.compare(self.recorder, host, &facts)?,
            None => true,
        };
        if is_new {
            for port in self.run().changed_ports(host, &facts) {
                self.recorder.record(Entry::ChangedPort(port.0))?;
            }
        }
        if is_new || is_worth_keeping {
            self.recorder.record(Entry::Inventory(Inventory {
                host: host.0,
                facts: Some(facts),
                closing: self.closing || (self.fleet.is_of_watch && !is_new),
            }))?;
        }
        if is_new {
            let planned = self.run().plan.iter().flat_map(|plan| &plan.ports);
            if planned
                .filter(|port| port.host == host.0)
                .any(|port| port.device.is_empty())
            {
                self.fill_plan()?;
            }
            logging::arrival(self.run(), host);
            self.fleet.admit(host);
            self.arrivals += 1;
            self.happenings.push(Happening::Presence(host));
        }
        Ok(())
    }

    fn take_event(&mut self, event: Event) -> Result<(), Error> {
        match self.fleet.receive(event) {
            None => Ok(()),
            Some((host, news)) => self.take_news(host, news),
        }
    }

    fn take_news(&mut self, host: HostId, news: Result<FromAgent, String>) -> Result<(), Error> {
        match news {
            Err(problem) => self.lose(host, problem),
            Ok(mut message) => {
                self.log_allowance
                    .relay(self.recorder.run(), host, &message.log);
                if let Some(count) = &mut self.count {
                    for reply in message.counts.drain(..) {
                        count.take_reply(host, reply);
                    }
                }
                let facts = message.facts.take();
                self.happenings.push(Happening::Replies(host, message));
                facts.map_or(Ok(()), |facts| self.take_facts(host, *facts))
            }
        }
    }

    fn tick(&mut self) -> Result<(), Error> {
        let elapsed = std::mem::replace(&mut self.ticked, Instant::now()).elapsed();
        self.fleet
            .tick(elapsed)
            .into_iter()
            .try_for_each(|(host, problem)| self.lose(host, problem))?;
        if self.fleet.now - self.beaten < 4 * TICK {
            return Ok(());
        }
        self.beaten = self.fleet.now;
        self.happenings.push(Happening::Beat);
        if self
            .soak_events
            .as_mut()
            .is_some_and(|soak_events| soak_events.is_due(self.fleet.now))
        {
            self.run()
                .host_ids()
                .for_each(|host| self.fleet.ask_facts(host));
        }
        let run = self.recorder.run();
        for event in run
            .soak
            .iter()
            .skip(std::mem::replace(&mut self.told_events, run.soak.len()))
        {
            (self.observer)(Progress::Soak(run, event));
        }
        let done = self.timed.as_ref().map_or(self.done, |timed| {
            let share = timed.began.elapsed().div_duration_f64(timed.time).min(1.0);
            timed.done_before + (share * timed.steps as f64) as usize
        });
        (self.observer)(Progress::Step {
            phase: self.phase,
            done,
            total: self.total,
        });
        self.recorder.flush()
    }

    /// Sends what is urgent, then waits for anything to happen, which is never longer than a tick.
    async fn turn(&mut self) -> Result<Vec<Happening>, Error> {
        self.fleet.flush_urgent();
        // The streams run on this thread too.
        tokio::task::yield_now().await;
        let mut inbox = std::mem::take(&mut self.inbox);
        tokio::select! {
            biased;
            _ = self.ticks.tick() => self.tick()?,
            _ = self.events.recv_many(&mut inbox, EVENTS_PER_TURN) => inbox.drain(..).try_for_each(|event| self.take_event(event))?,
        }
        self.inbox = inbox;
        self.advance_count()?;
        Ok(std::mem::take(&mut self.happenings))
    }

    /// Keeps the agents, without jobs, until the condition holds.
    pub async fn idle_until(
        &mut self,
        mut is_over: impl FnMut(&mut Self) -> bool,
    ) -> Result<(), Error> {
        while !is_over(self) {
            self.turn().await?;
        }
        Ok(())
    }

    /// For a run that is interrupted, so that what the counters and the datagrams show so far is kept.
    pub async fn read_last_facts(&mut self) -> Result<(), Error> {
        if self.run().plan.is_none() || self.closing {
            return Ok(());
        }
        (self.closing, self.is_stopping, self.soak_events) = (true, true, None);
        let last = async {
            self.run()
                .host_ids()
                .for_each(|host| self.fleet.ask_facts(host));
            self.end_count().await?;
            self.idle_until(|engine| !engine.fleet.awaits_facts()).await
        };
        timeout(LAST_FACTS, last).await.unwrap_or(Ok(()))
    }

    pub async fn read_facts(&mut self) -> Result<(), Error> {
        self.run()
            .host_ids()
            .for_each(|host| self.fleet.ask_facts(host));
        self.idle_until(|engine| !engine.fleet.awaits_facts()).await
    }
}
