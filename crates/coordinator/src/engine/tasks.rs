//! Single measurements, each with a spec and a path of its own.

use super::{Concurrency, Engine, Work, rules};
use crate::{Error, Recorder};
use rdmatrix_plan::schedule::Batches;
use rdmatrix_proto::{Address, Probe, Reading, Spec};
use rdmatrix_run::matrix::Fault;
use rdmatrix_run::path::RouteOptions;
use rdmatrix_run::time::Timing;
use rdmatrix_run::{PortId, Run};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub struct Task {
    pub source: PortId,
    pub destination: PortId,
    pub spec: Spec,
    pub route_options: RouteOptions,
}

impl Task {
    /// The probe as the run makes it.
    pub fn new(run: &Run, source: PortId, destination: PortId, probe: Probe) -> Self {
        let spec = run.spec(probe, source, destination);
        Self {
            source,
            destination,
            spec,
            route_options: run.route_options(source, destination),
        }
    }
}

struct Tasks<'a> {
    tasks: &'a [Task],
    results: Vec<Option<Result<Reading, Fault>>>,
    hops: FxHashMap<usize, Vec<Address>>,
}

impl Work for Tasks<'_> {
    type Item = usize;

    fn spec(&self, _: &Run, item: &usize) -> Spec {
        self.tasks[*item].spec
    }

    fn path(&self, _: &Run, item: &usize) -> (PortId, PortId, RouteOptions) {
        let task = &self.tasks[*item];
        (task.source, task.destination, task.route_options)
    }

    fn deliver(
        &mut self,
        _: &mut Recorder,
        item: &usize,
        result: Result<Reading, Fault>,
        _: Timing,
    ) -> Result<(), Error> {
        self.results[*item] = Some(result);
        Ok(())
    }

    fn deliver_hops(&mut self, item: &usize, hops: &[Address]) {
        self.hops.insert(*item, hops.to_vec());
    }
}

impl Engine<'_> {
    /// Gives each task's result, or `None` where a host was away.
    pub async fn perform(
        &mut self,
        tasks: &[Task],
        concurrency: Concurrency,
    ) -> Result<Vec<Option<Result<Reading, Fault>>>, Error> {
        Ok(self.work_through(tasks, concurrency).await?.results)
    }

    /// Gives the routers on the way of each task's flow. There are none where the trace could not be made.
    pub async fn trace(&mut self, tasks: &[Task]) -> Result<Vec<Vec<Address>>, Error> {
        let mut hops = self.work_through(tasks, Concurrency::Any).await?.hops;
        Ok((0..tasks.len())
            .map(|task| hops.remove(&task).unwrap_or_default())
            .collect())
    }

    async fn work_through<'t>(
        &mut self,
        tasks: &'t [Task],
        concurrency: Concurrency,
    ) -> Result<Tasks<'t>, Error> {
        let mut work = Tasks {
            tasks,
            results: vec![None; tasks.len()],
            hops: FxHashMap::default(),
        };
        let mut batches = Batches::new(self.run().hosts.len(), false);
        let shares_jobs = tasks.iter().all(|task| task.spec.probe() == Probe::Trace);
        for (index, task) in tasks.iter().enumerate() {
            let [from, to] =
                [task.source, task.destination].map(|port| (self.run().port(port).host, port));
            if self.can_run(from.0, task.spec.probe()) && self.can_run(to.0, task.spec.probe()) {
                let is_alike = |last: &usize| shares_jobs && tasks[*last].spec == task.spec;
                batches.push(index, from, to, is_alike);
            }
        }
        if let Some(first) = tasks.first() {
            let mut pace = rules(self.run(), concurrency, &first.spec);
            pace.rules.window = pace.rules.window.max(if concurrency == Concurrency::Any {
                64
            } else {
                1
            });
            pace.allows_blocks = false;
            self.execute(&mut work, &batches, pace).await?;
        }
        Ok(work)
    }
}
