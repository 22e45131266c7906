//! Agents that have dialled in, and wait for a run. A run takes an agent's whole stream, and ends it
//! when it is done. So nothing that one run opened on a host is left for the next. A standing agent has a
//! second stream, which a watch takes in the same way.

use super::{AgentStream, Launcher, greet};
use crate::tls::{self, ANY_HOST, Role};
use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::{Mutex, MutexGuard};
use rdmatrix_proto::coordinator_server::Coordinator;
use rdmatrix_proto::{AgentStatus, FromAgent, ToAgent};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

const PING: Duration = Duration::from_secs(10);

type Claim = oneshot::Sender<AgentStream>;

struct Entry {
    status: AgentStatus,
    claims: Option<oneshot::Sender<Claim>>,
    stream: mpsc::WeakSender<Result<ToAgent, Status>>,
}

/// Who one of an agent's streams is for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum User {
    Run,
    Watch,
}

/// By the host's name in lower case.
type Entries = BTreeMap<(User, String), Entry>;

#[derive(Clone, Default)]
pub struct Registry {
    agents: Arc<Mutex<Entries>>,
    has_joined: Arc<Notify>,
}

/// Keeps an idle agent alive until it is claimed, replaced or silent.
async fn keep(mut agent_stream: AgentStream, mut claims: oneshot::Receiver<Claim>) {
    let mut unanswered = 0;
    while unanswered < 3 {
        tokio::select! {
            claim = &mut claims => return match claim {
                Ok(claim) => drop(claim.send(agent_stream)),
                Err(_) => drop(agent_stream.to.try_send(Err(Status::already_exists("another agent has joined under this name")))),
            },
            message = agent_stream.from.message() => match message {
                Ok(Some(_)) => unanswered = 0,
                _ => return,
            },
            () = sleep(PING) => {
                unanswered += 1;
                let _ = agent_stream.to.try_send(Ok(ToAgent { ping: true, ..ToAgent::default() }));
            }
        }
    }
}

impl Registry {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.agents.lock()
    }

    pub fn agents(&self) -> Vec<AgentStatus> {
        let mut entries = self.entries();
        entries.retain(|_, entry| {
            entry
                .stream
                .upgrade()
                .is_some_and(|stream| !stream.is_closed())
        });
        entries
            .iter()
            .filter(|((user, _), _)| *user == User::Run)
            .map(|(_, entry)| AgentStatus {
                busy: entry.claims.is_none(),
                ..entry.status.clone()
            })
            .collect()
    }

    /// Waits for the host's agent, without a deadline.
    pub async fn claim(&self, host: &str, user: User) -> AgentStream {
        loop {
            let next_to_join = self.has_joined.notified();
            let claims = self
                .entries()
                .get_mut(&(user, host.to_ascii_lowercase()))
                .and_then(|entry| entry.claims.take());
            let (claim, agent_stream) = oneshot::channel();
            claims
                .into_iter()
                .zip([claim])
                .for_each(|(claims, claim)| drop(claims.send(claim)));
            match agent_stream.await {
                Ok(agent_stream) => return agent_stream,
                Err(_) => next_to_join.await,
            }
        }
    }
}

#[tonic::async_trait]
impl Coordinator for Registry {
    type AttachStream = ReceiverStream<Result<ToAgent, Status>>;

    async fn attach(
        &self,
        request: Request<Streaming<FromAgent>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let holder = tls::caller(&request, Role::Agent)?;
        let (agent_stream, orders) = greet(request.into_inner()).await?;
        let host = agent_stream.hello.host.clone();
        rdmatrix_hostlist::check_name(&host)
            .map_err(|error| Status::invalid_argument(error.to_string()))?;
        if holder != ANY_HOST && !holder.eq_ignore_ascii_case(&host) {
            return Err(Status::permission_denied(format!(
                "the certificate is for {holder}, and cannot speak for {host}"
            )));
        }
        let (claims, claimed) = oneshot::channel();
        let status = AgentStatus {
            host: host.clone(),
            version: rdmatrix_text::words::printable(&agent_stream.hello.version),
            busy: false,
        };
        let user = if agent_stream.hello.is_for_watch {
            User::Watch
        } else {
            User::Run
        };
        self.entries().insert(
            (user, host.to_ascii_lowercase()),
            Entry {
                status,
                claims: Some(claims),
                stream: agent_stream.to.downgrade(),
            },
        );
        tokio::spawn(keep(agent_stream, claimed));
        self.has_joined.notify_waiters();
        Ok(Response::new(orders))
    }
}

/// Gives a run the agents that have dialled in.
pub struct RegistryLauncher {
    pub registry: Registry,
    pub patience: Duration,
}

impl Launcher for RegistryLauncher {
    fn launch(&self, host: &str) -> BoxFuture<'static, Result<AgentStream, String>> {
        let (registry, patience, host) = (self.registry.clone(), self.patience, host.to_owned());
        async move {
            timeout(patience, registry.claim(&host, User::Run))
                .await
                .map_err(|_| {
                    format!(
                        "no agent of this name joined within {} s",
                        patience.as_secs()
                    )
                })
        }
        .boxed()
    }
}
