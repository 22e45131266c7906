//! Single measurements, each with a spec and a path of its own.

use super::{Crowd, Engine, Work, rules};
use crate::{Error, Recorder};
use rdmatrix_core::matrix::Fault;
use rdmatrix_core::path::Wishes;
use rdmatrix_core::time::Timing;
use rdmatrix_core::schedule::Batches;
use rdmatrix_core::{PortId, Run};
use rdmatrix_proto::{Probe, Reading, Spec};

#[derive(Clone, Copy)]
pub struct Task {
    pub source: PortId,
    pub destination: PortId,
    pub spec: Spec,
    pub wishes: Wishes,
}

impl Task {
    /// The probe as the run makes it.
    pub fn new(run: &Run, source: PortId, destination: PortId, probe: Probe) -> Self {
        let spec = run.spec(probe, source, destination);
        Self { source, destination, spec, wishes: run.wishes(source, destination) }
    }
}

struct Tasks<'a> {
    tasks: &'a [Task],
    results: Vec<Option<Result<Reading, Fault>>>,
}

impl Work for Tasks<'_> {
    type Item = usize;

    fn spec(&self, _: &Run, item: &usize) -> Spec {
        self.tasks[*item].spec
    }

    fn path(&self, _: &Run, item: &usize) -> (PortId, PortId, Wishes) {
        let task = &self.tasks[*item];
        (task.source, task.destination, task.wishes)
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
}

impl Engine<'_> {
    /// Gives each task's result, or `None` where a host was away.
    pub async fn perform(
        &mut self,
        tasks: &[Task],
        crowd: Crowd,
    ) -> Result<Vec<Option<Result<Reading, Fault>>>, Error> {
        let mut work = Tasks { tasks, results: vec![None; tasks.len()] };
        let mut batches = Batches::new(self.run().hosts.len(), false);
        for (index, task) in tasks.iter().enumerate() {
            let [from, to] = [task.source, task.destination].map(|port| (self.run().port(port).host, port));
            if self.can_run(from.0, task.spec.probe()) && self.can_run(to.0, task.spec.probe()) {
                batches.push(index, from, to, |_| false);
            }
        }
        if let Some(first) = tasks.first() {
            let mut pace = rules(self.run(), crowd, &first.spec);
            pace.rules.window = pace.rules.window.max(if crowd == Crowd::Any { 64 } else { 1 });
            self.execute(&mut work, &batches, pace).await?;
        }
        Ok(work.results)
    }
}
