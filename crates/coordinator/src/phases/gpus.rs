//! A GPU's context takes seconds to make. A host that did so in the first timed round would fall behind the others.

use crate::Error;
use crate::engine::{Concurrency, Engine, Task};
use rdmatrix_proto::{Probe, Spec};

impl Engine<'_> {
    /// Has each port send a moment from its GPU to the next on its rail. The matrix will show whatever fails.
    pub(super) async fn start_gpus(&mut self) -> Result<(), Error> {
        let run = self.run();
        if !run.is_in_gpu_memory() {
            return Ok(());
        }
        let mut tasks = Vec::new();
        for rail in run.rails() {
            let is_active = |port: &_| run.facts(*port).is_some_and(|facts| facts.is_active());
            let ring: Vec<_> = run.ports_on(rail).filter(is_active).collect();
            for (source, destination) in ring
                .iter()
                .zip(ring.iter().cycle().skip(1))
                .filter(|(a, b)| a != b)
            {
                let task = Task::new(run, *source, *destination, Probe::WriteBw);
                let spec = Spec {
                    destination_in_gpu: false,
                    bytes: task.spec.size.into(),
                    ack_timeout: 14,
                    ..task.spec
                };
                tasks.push(Task { spec, ..task });
            }
        }
        let began = self.begin("gpus", tasks.len());
        self.perform(&tasks, Concurrency::Any).await?;
        self.end(began)
    }
}
