//! Runs a set of batches to the end, each as a job of its own, under a schedule.

use super::blocks::Blocks;
use super::job::{self, Job, Next, Step};
use super::lag::Lag;
use super::pacing::{self, Pace};
use super::relay::Relay;
use super::workload::{Work, Workload};
use super::{Engine, Happening};
use crate::Error;
use rdmatrix_plan::schedule::{Action, BatchId, Batches, Pacing, Presence, Ring, Rules, Schedule};
use rdmatrix_proto::order::Step as Order;
use rdmatrix_proto::{FromAgent, Probe, Proceed, Reply, Side, Spec, limits};
use rdmatrix_run::HostId;
use rustc_hash::FxHashMap;
use std::time::Duration;

struct Execution<'a, 'e, W: Work> {
    load: Workload<'a, 'e, W>,
    schedule: Schedule<'a>,
    pace: Pace,
    /// On the fleet's clock.
    began: Duration,
    jobs: FxHashMap<BatchId, Job>,
    late: Vec<bool>,
    lag: Lag,
    /// For each host, how many of its jobs had a failure.
    failures: Vec<usize>,
    /// Set in rounds whose hosts give each other their turns.
    relay: Option<Relay>,
}

impl<'a, 'e, W: Work> Execution<'a, 'e, W> {
    fn new(load: Workload<'a, 'e, W>, pace: Pace) -> Self {
        let hosts = load.widest.len();
        let mut execution = Self {
            schedule: Schedule::new(hosts, &load.batches.batches, pace.rules),
            began: load.engine.fleet.now,
            load,
            pace,
            jobs: FxHashMap::default(),
            late: vec![false; hosts],
            lag: Lag::default(),
            failures: vec![0; hosts],
            relay: None,
        };
        for host in HostId::all(hosts) {
            if pace.rules.pacing != Pacing::Together {
                let window = pace.rules.window.min(execution.load.widest[host.index()]);
                execution.schedule.set_window(host, window);
            }
            execution.update_presence(host);
        }
        execution
    }

    fn linger(&self, busy_hosts: usize) -> Duration {
        pacing::linger(self.pace.rules.pacing, busy_hosts).min(self.pace.longest_linger)
    }

    fn send(&mut self, id: BatchId, host: HostId, step: Order) {
        let Rules { pacing, window, .. } = self.pace.rules;
        let mut linger = self.linger((self.jobs.len() / window).min(self.late.len()));
        // The first jobs have no others to run while they wait.
        linger = linger.min((self.load.engine.fleet.now - self.began) / 4);
        self.load.engine.fleet.reply_linger = linger;
        let is_urgent = match step {
            Order::Start(_) => pacing != Pacing::Free,
            Order::Release(_) => !self.load.engine.fleet.is_relayed(host),
            Order::Close(_) => self.relay.is_some(),
            _ => false,
        };
        if is_urgent {
            linger = Duration::ZERO;
        }
        self.load.order(host, id, step, linger);
    }

    fn close_ends(&mut self, id: BatchId) {
        for host in self.load.hosts(id) {
            self.send(id, host, Order::Close(Proceed::default()));
        }
    }

    /// A link takes the path of a cell, which has passed `reach` if the run has that.
    fn open_links(&mut self) {
        let lease = self.pace.lease(self.linger(self.late.len()));
        let ring = Ring::new(self.late.len(), &self.load.batches.batches);
        let mut relay = Relay::new(ring, self.late.len(), self.load.engine.epoch, lease);
        for taker in HostId::all(self.late.len()) {
            let Some(link) = relay.ring().link_to(taker) else {
                continue;
            };
            let has_room = |host: &HostId| {
                self.load.can_run(*host) && self.load.widest[host.index()] > self.pace.rules.window
            };
            if !self.load.hosts(link.like).iter().all(has_room) {
                continue;
            }
            let (run, items) = (self.load.engine.run(), self.load.items(link.like));
            // Spread over the rails, so that one rail's trouble takes only some of the links.
            let item = &items[taker.index() % items.len()];
            let (source, destination, _) = self.load.work.path(run, item);
            let spec = Spec {
                carries_turns: true,
                ..run.spec(Probe::Reach, source, destination)
            };
            if let (job, Some(first)) =
                self.load
                    .new_job(self.load.hosts(link.like), spec, std::slice::from_ref(item))
            {
                relay.open(&mut self.load.engine.fleet, job, first);
            }
        }
        self.load.engine.fleet.heartbeat = Some(lease / 2);
        self.relay = Some(relay);
    }

    fn bypass(&mut self, host: HostId) {
        if let Some(relay) = &mut self.relay {
            relay.bypass(&mut self.load.engine.fleet, host);
        }
    }

    fn queue(&mut self, id: BatchId) {
        if let (Some(relay), Some(job)) = (&self.relay, self.jobs.get_mut(&id)) {
            let round = self.load.batches.batches[id as usize].round;
            let order = job.queue(round, relay.job_before(id), relay.lease, self.load.moment);
            let source = job.host(Side::Source);
            self.send(id, source, order);
        }
    }

    fn open(&mut self, id: BatchId) -> Result<(), Error> {
        let (hosts @ [_, destination], items) = (self.load.hosts(id), self.load.items(id));
        match self.load.new_job(hosts, self.load.spec(id), items) {
            (job, None) => self.finish(id, &job)?,
            (job, Some(order)) => {
                self.jobs.insert(id, job);
                self.send(id, destination, order);
            }
        }
        Ok(())
    }

    fn finish(&mut self, id: BatchId, job: &Job) -> Result<(), Error> {
        self.schedule.closed(id);
        if job.step != Step::Inspect {
            self.bypass(job.host(Side::Source));
        }
        if self.load.is_void(job) {
            return Ok(());
        }
        // Each failure holds a place for seconds. With more places, a dead port costs a few deadlines, not one per peer.
        if job.has_failure() && self.pace.rules.pacing == Pacing::Free {
            for host in job.hosts {
                self.failures[host.index()] += 1;
                let wider =
                    self.schedule.window(host) + pacing::widening(self.failures[host.index()]);
                self.schedule
                    .set_window(host, wider.min(self.load.widest[host.index()]));
            }
        }
        self.load.deliver(id, job, job.has_failure())
    }

    fn take_reply(&mut self, from: HostId, reply: Reply) -> Result<(), Error> {
        if let Some(relay) = &mut self.relay {
            if relay.is_of_link(&reply) {
                relay.take_reply(&mut self.load.engine.fleet, from, reply);
                return Ok(());
            }
            relay.relayed_flows += usize::from(reply.was_relayed);
        }
        let id = reply.job as BatchId;
        // A cancelled job's reply may have crossed its cancellation.
        let Some(job) = self
            .jobs
            .get_mut(&id)
            .filter(|_| reply.job >> 32 == self.load.engine.epoch)
        else {
            return Ok(());
        };
        let was_sending = matches!(job.step, Step::Start | Step::Queued);
        let next = if job.takes_reply_from(from) {
            job.advance(reply, self.load.engine.fleet.now, self.load.moment)
        } else {
            Err("a reply that it did not owe")
        };
        match next {
            Ok(Next::Send(side, order)) => {
                let host = job.host(side);
                if was_sending {
                    self.schedule.sent(id);
                }
                self.send(id, host, order);
            }
            Ok(Next::Connected) => {
                self.queue(id);
                self.schedule.connected(id);
            }
            Ok(end @ (Next::Abandoned | Next::Finished)) => {
                if matches!(end, Next::Abandoned) {
                    self.close_ends(id);
                }
                if let Some(job) = self.jobs.remove(&id) {
                    self.finish(id, &job)?;
                }
            }
            Err(what) => self.lose(from, format!("it sent a malformed message: {what}"))?,
        }
        Ok(())
    }

    fn take_replies(&mut self, from: HostId, message: FromAgent) -> Result<(), Error> {
        for reply in message.replies {
            self.take_reply(from, reply)?;
            self.act()?;
        }
        Ok(())
    }

    fn lose(&mut self, host: HostId, why: String) -> Result<(), Error> {
        if self.load.engine.fleet.is_ready(host) {
            self.load.engine.lose(host, why)?;
            self.update_presence(host);
        }
        Ok(())
    }

    fn update_presence(&mut self, host: HostId) {
        let presence = match (self.load.can_run(host), self.late[host.index()]) {
            (false, _) => Presence::Absent,
            (true, true) => Presence::Late,
            (true, false) => Presence::Present,
        };
        if presence != Presence::Present {
            self.bypass(host);
        }
        self.schedule.set_presence(host, presence);
    }

    fn check_times(&mut self) -> Result<(), Error> {
        let (now, hosts) = (self.load.engine.fleet.now, self.late.len());
        let (usual, mut hung) = (self.pace.usual_wait(self.linger(hosts)), Vec::new());
        let mut overdue = vec![Duration::ZERO; hosts];
        for (id, job) in &self.jobs {
            let waited = now - job.since;
            if waited <= usual.min(job::CONTROL_DEADLINE) {
                continue;
            }
            let Some(host) = job.awaited().map(|side| job.host(side)) else {
                continue;
            };
            if waited > job.deadline() {
                hung.push((host, job::words_of_hang(job.deadline())));
                continue;
            }
            let mut beyond = waited.saturating_sub(usual);
            if job.may_wait_for_neighbours() {
                beyond = beyond.saturating_sub(2 * limits::NEIGHBOUR_LIFE);
            }
            // A flow that goes on and on holds its destination too.
            let held = self
                .schedule
                .is_flowing(*id)
                .then(|| job.host(Side::Destination));
            for host in held.into_iter().chain([host]) {
                overdue[host.index()] = overdue[host.index()].max(beyond);
            }
        }
        // In a ring, a host that has fallen silent has by then ended the last flow that its lease let it begin.
        let slack = self
            .relay
            .as_ref()
            .map_or(self.pace.slack, |relay| relay.lease);
        let patience = slack + self.lag.allowance(&overdue, now);
        for (host, overdue) in HostId::all(hosts).zip(overdue) {
            let is_late = overdue > patience;
            if std::mem::replace(&mut self.late[host.index()], is_late) != is_late {
                self.update_presence(host);
            }
        }
        hung.into_iter()
            .try_for_each(|(host, why)| self.lose(host, why))
    }

    fn act(&mut self) -> Result<(), Error> {
        while let Some(action) = self.schedule.next_action() {
            match action {
                Action::Open(id) => self.open(id)?,
                Action::Start(id) => {
                    if let Some(job) = self.jobs.get_mut(&id)
                        && let Some(order) = job.start(self.load.engine.fleet.now, self.load.moment)
                    {
                        let source = job.host(Side::Source);
                        self.send(id, source, order);
                    }
                }
                Action::Cancel(id) => {
                    self.jobs.remove(&id);
                    self.close_ends(id);
                }
            }
        }
        Ok(())
    }

    async fn drive(&mut self) -> Result<(), Error> {
        self.pace
            .wind_down_if_due(self.load.engine.fleet.now, &mut self.schedule);
        self.act()?;
        while !self.schedule.is_over() {
            self.pace
                .wind_down_if_due(self.load.engine.fleet.now, &mut self.schedule);
            // Acting after each event keeps the jobs in step with the schedule, which forgets a batch as it cancels it.
            for happening in self.load.engine.turn().await? {
                self.load.moment = self.load.engine.recorder.now();
                match happening {
                    Happening::Replies(host, message) => self.take_replies(host, message)?,
                    Happening::Presence(host) => self.update_presence(host),
                    Happening::Beat => self.check_times()?,
                }
                self.act()?;
            }
        }
        if let Some(relay) = &mut self.relay {
            relay.close_all(&mut self.load.engine.fleet);
        }
        self.load.engine.fleet.flush_urgent();
        Ok(())
    }
}

impl Engine<'_> {
    /// Items of hosts that are absent, or that fall behind in rounds, get no result.
    pub async fn execute<W: Work>(
        &mut self,
        work: &mut W,
        batches: &Batches<W::Item>,
        mut pace: Pace,
    ) -> Result<(), Error> {
        let Some(first) = batches.batches.first() else {
            return Ok(());
        };
        let spec = work.spec(self.run(), &batches.items_of(first)[0]);
        self.probe = Some(spec.probe());
        let mut load = Workload::new(self, work, batches, spec, pace.redoes_stalled);
        let mut single = None;
        if let Some((blocks, others)) = Blocks::of(&load, &pace) {
            load.engine.epoch += 1;
            blocks.run(&mut load, pace).await?;
            single = Some(others);
        }
        if single.as_ref().is_none_or(|ids| !ids.is_empty()) {
            load.engine.epoch += 1;
            let has_ring = pace.fit_ring(&load.widest);
            let mut execution = Execution::new(load, pace);
            if let Some(ids) = single {
                execution
                    .schedule
                    .keep_only(|id| ids.binary_search(&id).is_ok());
            }
            if has_ring {
                execution.open_links();
            }
            execution.drive().await?;
        }
        (self.probe, self.fleet.reply_linger, self.fleet.heartbeat) = (None, Duration::ZERO, None);
        self.recorder.flush()
    }
}
