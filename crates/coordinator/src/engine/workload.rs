//! Makes jobs of batches, and results of jobs, whatever runs them in between.

use super::job::Job;
use super::{Engine, pacing};
use crate::{Error, Recorder};
use rdmatrix_plan::schedule::{BatchId, Batches};
use rdmatrix_proto::order::Step as Order;
use rdmatrix_proto::{Address, Probe, Reading, Spec};
use rdmatrix_run::matrix::Fault;
use rdmatrix_run::path::RouteOptions;
use rdmatrix_run::time::{Moment, Timing};
use rdmatrix_run::{HostId, PortId, Run};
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

pub struct Workload<'a, 'e, W: Work> {
    pub engine: &'a mut Engine<'e>,
    pub work: &'a mut W,
    pub batches: &'a Batches<W::Item>,
    pub probe: Probe,
    /// When the event in hand was taken up, on the run's clock.
    pub moment: Moment,
    /// For each host, the window that its memlock limit allows.
    pub widest: Vec<usize>,
    /// The hosts whose neighbour tables may be too small for all their peers.
    is_paced: Vec<bool>,
    redoes_stalled: bool,
}

impl<'a, 'e, W: Work> Workload<'a, 'e, W> {
    /// `spec` is that of any batch.
    pub fn new(
        engine: &'a mut Engine<'e>,
        work: &'a mut W,
        batches: &'a Batches<W::Item>,
        spec: Spec,
        redoes_stalled: bool,
    ) -> Self {
        let run = engine.run();
        let largest = Spec {
            queue_pairs: spec
                .queue_pairs
                .max(run.largest_spec(spec.probe()).queue_pairs),
            ..spec
        };
        let hosts = run.hosts.iter();
        Self {
            widest: hosts
                .clone()
                .map(|host| pacing::widest_window(host, &largest))
                .collect(),
            is_paced: hosts
                .map(|host| pacing::may_lack_neighbours(run, host))
                .collect(),
            moment: engine.recorder.now(),
            probe: spec.probe(),
            engine,
            work,
            batches,
            redoes_stalled,
        }
    }

    pub fn hosts(&self, id: BatchId) -> [HostId; 2] {
        let batch = &self.batches.batches[id as usize];
        [batch.source, batch.destination]
    }

    pub fn spec(&self, id: BatchId) -> Spec {
        self.work.spec(self.engine.run(), &self.items(id)[0])
    }

    pub fn can_run(&self, host: HostId) -> bool {
        self.engine.can_run(host, self.probe)
    }

    pub fn new_job(
        &self,
        hosts: [HostId; 2],
        spec: Spec,
        items: &[W::Item],
    ) -> (Job, Option<Order>) {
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

    pub fn items(&self, id: BatchId) -> &[W::Item] {
        self.batches.items_of(&self.batches.batches[id as usize])
    }

    /// `job` is the lower half of its id at the agent.
    pub fn order(&mut self, host: HostId, job: u32, step: Order, linger: Duration) {
        let order = rdmatrix_proto::Order {
            job: self.engine.epoch << 32 | u64::from(job),
            step: Some(step),
        };
        self.engine.fleet.order(host, order, linger);
    }

    /// A host that stood still fails its peers' probes. Those are left for the next pass.
    pub fn is_void(&self, job: &Job) -> bool {
        let has_stalled = |host: &HostId| self.engine.fleet.has_stalled_since(*host, job.opened);
        job.has_failure() && self.redoes_stalled && job.hosts.iter().any(has_stalled)
    }

    /// A job that has waited for a failure, its own or another's, does not tell how long a pass takes.
    pub fn deliver(&mut self, id: BatchId, job: &Job, has_waited: bool) -> Result<(), Error> {
        let items = self.batches.items_of(&self.batches.batches[id as usize]);
        self.engine.done += items.len();
        for (item, hops) in items.iter().zip(&job.hops) {
            self.work.deliver_hops(item, &hops.routers);
        }
        for (item, (result, began)) in items.iter().zip(job.results()) {
            let took = if has_waited || result.is_err() {
                Duration::ZERO
            } else {
                self.moment.since(began)
            };
            self.work
                .deliver(self.engine.recorder, item, result, Timing { began, took })?;
        }
        Ok(())
    }
}
