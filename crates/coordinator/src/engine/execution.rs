//! Runs a set of batches to the end, under a schedule.

use super::job::{self, Job, Next, Step};
use super::pacing::{self, Pace};
use super::relay::Relay;
use super::{Engine, Happening};
use crate::{Error, Recorder};
use rdmatrix_plan::schedule::{Action, BatchId, Batches, Pacing, Presence, Ring, Rules, Schedule};
use rdmatrix_proto::order::Step as Order;
use rdmatrix_proto::{Address, FromAgent, Probe, Proceed, Reading, Reply, Side, Spec, limits};
use rdmatrix_run::matrix::Fault;
use rdmatrix_run::path::RouteOptions;
use rdmatrix_run::time::{Moment, Timing};
use rdmatrix_run::{HostId, PortId, Run};
use rustc_hash::FxHashMap;
use std::time::Duration;

/// What the items of some batches stand for, and what becomes of their results.
pub trait Work {
    type Item;

    /// The same for all items of a batch.
    fn spec(&self, run: &Run, item: &Self::Item) -> Spec;

    fn path(&self, run: &Run, item: &Self::Item) -> (PortId, PortId, RouteOptions);

    fn deliver(
        &mut self,
        recorder: &mut Recorder,
        item: &Self::Item,
        result: Result<Reading, Fault>,
        timing: Timing,
    ) -> Result<(), Error>;

    /// The routers that a trace found.
    fn deliver_hops(&mut self, _: &Self::Item, _: &[Address]) {}
}

struct Execution<'a, 'e, W: Work> {
    engine: &'a mut Engine<'e>,
    work: &'a mut W,
    batches: &'a Batches<W::Item>,
    schedule: Schedule<'a>,
    pace: Pace,
    probe: Probe,
    jobs: FxHashMap<BatchId, Job>,
    /// When the event in hand was taken up, on the run's clock.
    moment: Moment,
    late: Vec<bool>,
    /// The window that each host's memlock limit allows.
    widest: Vec<usize>,
    /// For each host, how many of its jobs had a failure.
    failures: Vec<usize>,
    /// The hosts whose neighbour tables may be too small for all their peers.
    is_paced: Vec<bool>,
    /// Set in rounds whose hosts give each other their turns.
    relay: Option<Relay>,
}

impl<W: Work> Execution<'_, '_, W> {
    fn hosts(&self, id: BatchId) -> [HostId; 2] {
        let batch = &self.batches.batches[id as usize];
        [batch.source, batch.destination]
    }

    fn linger(&self, busy_hosts: usize) -> Duration {
        pacing::linger(self.pace.rules.pacing, busy_hosts).min(self.pace.longest_linger)
    }

    fn send(&mut self, id: BatchId, host: HostId, step: Order) {
        let Rules { pacing, window, .. } = self.pace.rules;
        let mut linger = self.linger((self.jobs.len() / window).min(self.late.len()));
        self.engine.fleet.reply_linger = linger;
        let is_urgent = match step {
            Order::Start(_) => pacing != Pacing::Free,
            Order::Release(_) => !self.engine.fleet.is_relayed(host),
            Order::Close(_) => self.relay.is_some(),
            _ => false,
        };
        if is_urgent {
            linger = Duration::ZERO;
        }
        let job = self.engine.epoch << 32 | u64::from(id);
        self.engine.fleet.order(
            host,
            rdmatrix_proto::Order {
                job,
                step: Some(step),
            },
            linger,
        );
    }

    fn close_ends(&mut self, id: BatchId) {
        for host in self.hosts(id) {
            self.send(id, host, Order::Close(Proceed::default()));
        }
    }

    fn new_job(&self, hosts: [HostId; 2], spec: Spec, items: &[W::Item]) -> (Job, Option<Order>) {
        let run = self.engine.run();
        let spec = Spec {
            nonce: fastrand::u64(..),
            ..spec
        };
        let (by_ip, is_paced) = (
            spec.goes_by_ip(),
            hosts.map(|host| self.is_paced[host.index()]),
        );
        let paths = items.iter().map(|item| {
            let (source, destination, route_options) = self.work.path(run, item);
            let mut routes = run.route(
                source,
                destination,
                &RouteOptions {
                    by_ip,
                    ..route_options
                },
            )?;
            for (route, is_paced) in routes.iter_mut().zip(is_paced) {
                route.on_link &= is_paced;
            }
            run.check_processor(&spec, source)?;
            run.add_gpus(&spec, [source, destination], routes)
        });
        Job::open(spec, hosts, paths, self.engine.fleet.now, self.moment)
    }

    fn items(&self, id: BatchId) -> &[W::Item] {
        self.batches.items_of(&self.batches.batches[id as usize])
    }

    /// A link takes the path of a cell, which has passed `reach` if the run has that.
    fn open_links(&mut self) {
        let lease = self.pace.lease(self.linger(self.late.len()));
        let ring = Ring::new(self.late.len(), &self.batches.batches);
        let mut relay = Relay::new(ring, self.late.len(), self.engine.epoch, lease);
        for taker in HostId::all(self.late.len()) {
            let Some(link) = relay.ring().link_to(taker) else {
                continue;
            };
            let has_room = |host: &HostId| {
                self.engine.can_run(*host, self.probe)
                    && self.widest[host.index()] > self.pace.rules.window
            };
            if !self.hosts(link.like).iter().all(has_room) {
                continue;
            }
            let (run, items) = (self.engine.run(), self.items(link.like));
            // Spread over the rails, so that one rail's trouble takes only some of the links.
            let item = &items[taker.index() % items.len()];
            let (source, destination, _) = self.work.path(run, item);
            let spec = Spec {
                carries_turns: true,
                ..run.spec(Probe::Reach, source, destination)
            };
            if let (job, Some(first)) =
                self.new_job(self.hosts(link.like), spec, std::slice::from_ref(item))
            {
                relay.open(&mut self.engine.fleet, job, first);
            }
        }
        self.engine.fleet.heartbeat = Some(lease / 2);
        self.relay = Some(relay);
    }

    fn bypass(&mut self, host: HostId) {
        if let Some(relay) = &mut self.relay {
            relay.bypass(&mut self.engine.fleet, host);
        }
    }

    fn queue(&mut self, id: BatchId) {
        if let (Some(relay), Some(job)) = (&self.relay, self.jobs.get_mut(&id)) {
            let order = job.queue(relay.job_before(id), relay.lease, self.moment);
            let source = job.host(Side::Source);
            self.send(id, source, order);
        }
    }

    fn open(&mut self, id: BatchId) -> Result<(), Error> {
        let (hosts @ [_, destination], items) = (self.hosts(id), self.items(id));
        match self.new_job(hosts, self.work.spec(self.engine.run(), &items[0]), items) {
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
        let hosts = job.hosts;
        if job.step != Step::Inspect {
            self.bypass(job.host(Side::Source));
        }
        if job.has_failure() {
            // A host that stood still fails its peers' probes. Those are left for the next pass.
            if self.pace.redoes_stalled
                && hosts
                    .iter()
                    .any(|host| self.engine.fleet.has_stalled_since(*host, job.opened))
            {
                return Ok(());
            }
            // Each failure holds a place for seconds. With more places, a dead port costs a few deadlines, not one per peer.
            for host in hosts
                .into_iter()
                .filter(|_| self.pace.rules.pacing == Pacing::Free)
            {
                self.failures[host.index()] += 1;
                let wider =
                    self.schedule.window(host) + pacing::widening(self.failures[host.index()]);
                self.schedule
                    .set_window(host, wider.min(self.widest[host.index()]));
            }
        }
        let items = self.batches.items_of(&self.batches.batches[id as usize]);
        self.engine.done += items.len();
        let (now, has_failure) = (self.moment, job.has_failure());
        for (item, hops) in items.iter().zip(&job.hops) {
            self.work.deliver_hops(item, &hops.routers);
        }
        let was_held_up = job.has_waited_between_transfers();
        for (item, (result, began)) in items.iter().zip(job.results()) {
            let took = if has_failure || result.is_err() {
                Duration::ZERO
            } else {
                now.since(began)
            };
            let began = if was_held_up && result.is_ok() {
                now
            } else {
                began
            };
            self.work
                .deliver(self.engine.recorder, item, result, Timing { began, took })?;
        }
        Ok(())
    }

    fn take_reply(&mut self, from: HostId, reply: Reply) -> Result<(), Error> {
        if let Some(relay) = self.relay.as_mut().filter(|relay| relay.is_of_link(&reply)) {
            relay.take_reply(&mut self.engine.fleet, from, reply);
            return Ok(());
        }
        let id = reply.job as BatchId;
        // A cancelled job's reply may have crossed its cancellation.
        let Some(job) = self
            .jobs
            .get_mut(&id)
            .filter(|_| reply.job >> 32 == self.engine.epoch)
        else {
            return Ok(());
        };
        let was_sending = matches!(job.step, Step::Start | Step::Queued);
        let next = if job.takes_reply_from(from) {
            job.advance(reply, self.engine.fleet.now, self.moment)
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
        if self.engine.fleet.is_ready(host) {
            self.engine.lose(host, why)?;
            self.update_presence(host);
        }
        Ok(())
    }

    fn update_presence(&mut self, host: HostId) {
        let presence = match (
            self.engine.can_run(host, self.probe),
            self.late[host.index()],
        ) {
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
        let (now, mut late, mut hung) = (
            self.engine.fleet.now,
            vec![false; self.late.len()],
            Vec::new(),
        );
        // Both the order and the reply may linger. A host's turns go to others only when it has stopped taking them.
        let lease = self
            .relay
            .as_ref()
            .map_or(Duration::ZERO, |relay| relay.lease);
        let lateness = self.pace.lateness + 2 * self.linger(late.len()) + lease;
        for job in self.jobs.values() {
            let waited = now - job.since;
            if waited <= lateness.min(job::CONTROL_DEADLINE) {
                continue;
            }
            let Some(host) = job.awaited().map(|side| job.host(side)) else {
                continue;
            };
            if waited > job.deadline() {
                hung.push((
                    host,
                    format!("a verbs call hung for over {} s", job.deadline().as_secs()),
                ));
            } else if job.may_wait_for_neighbours()
                && waited <= lateness + 2 * limits::NEIGHBOUR_LIFE
            {
                continue;
            } else if waited > lateness {
                late[host.index()] = true;
                // A flow that goes on and on holds its destination too.
                late[job.host(Side::Destination).index()] |= job.step == Step::Start;
            }
        }
        for host in HostId::all(late.len()) {
            if std::mem::replace(&mut self.late[host.index()], late[host.index()])
                != late[host.index()]
            {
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
                        && let Some(order) = job.start(self.engine.fleet.now, self.moment)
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
        self.act()?;
        while !self.schedule.is_over() {
            // Jobs in hand are seen to their end, since one of them may hang.
            if self
                .pace
                .until
                .take_if(|until| self.engine.fleet.now >= *until)
                .is_some()
            {
                self.schedule.wind_down();
            }
            // Acting after each event keeps the jobs in step with the schedule, which forgets a batch as it cancels it.
            for happening in self.engine.turn().await? {
                self.moment = self.engine.recorder.now();
                match happening {
                    Happening::Replies(host, message) => self.take_replies(host, message)?,
                    Happening::Presence(host) => self.update_presence(host),
                    Happening::Beat => self.check_times()?,
                }
                self.act()?;
            }
        }
        if let Some(relay) = &mut self.relay {
            relay.close_all(&mut self.engine.fleet);
        }
        self.engine.fleet.flush_urgent();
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
        let hosts = self.run().hosts.len();
        let queue_pairs = spec
            .queue_pairs
            .max(self.run().largest_spec(spec.probe()).queue_pairs);
        let largest = Spec {
            queue_pairs,
            ..spec
        };
        let widest: Vec<_> = self
            .run()
            .hosts
            .iter()
            .map(|host| pacing::widest_window(host, &largest))
            .collect();
        let is_paced = self
            .run()
            .hosts
            .iter()
            .map(|host| pacing::may_lack_neighbours(self.run(), host))
            .collect();
        let has_ring = pace.fit_ring(&widest);
        (self.epoch, self.probe) = (self.epoch + 1, Some(spec.probe()));
        let (schedule, jobs) = (
            Schedule::new(hosts, &batches.batches, pace.rules),
            FxHashMap::default(),
        );
        let mut execution = Execution {
            moment: self.recorder.now(),
            engine: self,
            work,
            batches,
            schedule,
            pace,
            probe: spec.probe(),
            jobs,
            late: vec![false; hosts],
            widest,
            failures: vec![0; hosts],
            is_paced,
            relay: None,
        };
        if has_ring {
            execution.open_links();
        }
        for host in HostId::all(hosts) {
            if pace.rules.pacing != Pacing::Together {
                execution
                    .schedule
                    .set_window(host, pace.rules.window.min(execution.widest[host.index()]));
            }
            execution.update_presence(host);
        }
        execution.drive().await?;
        (self.probe, self.fleet.reply_linger, self.fleet.heartbeat) = (None, Duration::ZERO, None);
        self.recorder.flush()
    }
}
