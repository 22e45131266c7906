//! Assessing a large run takes seconds, so it has a thread of its own while this one keeps the agents alive.

use super::Engine;
use crate::{Error, Recorder};
use rdmatrix_diagnose::{Assessment, assess};
use rdmatrix_policy::Policy;
use rdmatrix_proto::FromAgent;
use rdmatrix_run::{HostId, Run};
use std::collections::BTreeMap;
use std::sync::Arc;
use tokio::time::Instant;

impl Engine<'_> {
    /// What `read` makes of the assessment of the run so far.
    pub async fn assessed<T: Send + 'static>(
        &mut self,
        policy: &Arc<Policy>,
        read: impl FnOnce(&Assessment<'_>) -> T + Send + 'static,
    ) -> Result<T, Error> {
        self.consult(policy, |run, policy| read(&assess(run, policy, 0)))
            .await
    }

    /// What `read` makes of the run so far.
    pub async fn consult<T: Send + 'static>(
        &mut self,
        policy: &Arc<Policy>,
        read: impl FnOnce(&Run, &Policy) -> T + Send + 'static,
    ) -> Result<T, Error> {
        self.consult_and(policy, read, |_| ()).await
    }

    /// The same, and `then` comes before anything that the agents have said meanwhile is recorded.
    pub async fn consult_and<T: Send + 'static>(
        &mut self,
        policy: &Arc<Policy>,
        read: impl FnOnce(&Run, &Policy) -> T + Send + 'static,
        then: fn(&mut Recorder),
    ) -> Result<T, Error> {
        let (loan, policy) = (self.recorder.lend(), Arc::clone(policy));
        let mut assessment = tokio::task::spawn_blocking(move || read(loan.run(), &policy));
        // Nothing can be recorded while the run is being read, so what the agents say has to wait.
        let mut messages: Vec<(HostId, FromAgent)> = Vec::new();
        let mut losses: BTreeMap<HostId, String> = BTreeMap::new();
        let outcome = loop {
            self.fleet.flush_urgent();
            tokio::select! {
                biased;
                outcome = &mut assessment => break outcome,
                _ = self.ticks.tick() => {
                    let elapsed = std::mem::replace(&mut self.ticked, Instant::now()).elapsed();
                    for (host, problem) in self.fleet.tick(elapsed) {
                        losses.entry(host).or_insert(problem);
                    }
                }
                Some(event) = self.events.recv() => match self.fleet.receive(event) {
                    Some((host, Ok(message))) => messages.push((host, message)),
                    Some((host, Err(problem))) => drop(losses.insert(host, problem)),
                    None => {}
                },
            }
        };
        let answer = outcome.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        then(self.recorder);
        for (host, message) in messages {
            self.take_news(host, Ok(message))?;
        }
        for (host, problem) in losses {
            self.take_news(host, Err(problem))?;
        }
        Ok(answer)
    }
}
