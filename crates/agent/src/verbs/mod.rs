//! The real fabric. Every verbs call may block, so each connection's calls run on a thread of their own.

mod counting;
mod datagram;
mod end;
mod gpus;
mod payload;
mod ping_server;
mod pool;
mod port;
mod queues;
mod receiver;
mod sending;
mod survey;
mod trace;

use crate::{Arrival, Fabric, Neighbours, Outcome, Transfer, facts};
use end::End;
use futures_util::future::join_all;
use gpus::Gpus;
use parking_lot::Mutex;
use port::Port;
use rdmatrix_proto::{
    Address, Endpoint, Failure, HostFacts, Reading, Reason, Route, Side, Spec, Stage,
};
use rdmatrix_verbs::Cancel;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::task::spawn_blocking;
use tracing::Span;

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> Outcome<T> {
    spawn_blocking(work)
        .await
        .unwrap_or(Err(Failure::new(Stage::Unknown, Reason::Unknown)))
}

pub struct VerbsFabric {
    /// In the order of the facts last given.
    ports: Arc<Mutex<Vec<Arc<Port>>>>,
    neighbours: Arc<Neighbours>,
    lldp: Arc<facts::Lldp>,
    gpus: Arc<Gpus>,
}

impl Default for VerbsFabric {
    fn default() -> Self {
        Self {
            ports: Arc::default(),
            neighbours: Arc::default(),
            gpus: Arc::default(),
            lldp: Arc::new(facts::Lldp::ask()),
        }
    }
}

impl VerbsFabric {
    fn port(&self, index: u32) -> Outcome<Arc<Port>> {
        let port = self.ports.lock().get(index as usize).cloned();
        port.ok_or(Failure::new(Stage::Path, Reason::PortMissing))
    }
}

pub struct Connection {
    /// `None` only while it is dropped.
    end: Option<Arc<Mutex<End>>>,
    cancel: Arc<Cancel>,
    listens: bool,
    connect_patience: Duration,
    dialling: Arc<AtomicBool>,
    span: Span,
}

impl Connection {
    /// Soft-iWARP connects its TCP socket inside `rdma_connect`, which then blocks for minutes if the
    /// peer does not answer. That is the path's failure, not a hung agent, so the thread is left to it.
    async fn transfer(&self, what: Transfer) -> Outcome<Reading> {
        let mut work = std::pin::pin!(self.run(move |end, cancel| end.transfer(what, cancel)));
        let (look, mut dialled) = (Duration::from_millis(500), Duration::ZERO);
        while dialled <= self.connect_patience + look {
            if let Ok(outcome) = tokio::time::timeout(look, &mut work).await {
                return outcome;
            }
            dialled = if self.dialling.load(Ordering::Relaxed) {
                dialled + look
            } else {
                Duration::ZERO
            };
        }
        Err(Failure::new(Stage::CmConnect, Reason::Timeout))
    }

    fn run<T: Send + 'static, W>(&self, work: W) -> impl Future<Output = Outcome<T>> + use<T, W>
    where
        W: FnOnce(&mut End, &Cancel) -> Outcome<T> + Send + 'static,
    {
        let (end, cancel, span) = (
            self.end.clone(),
            Arc::clone(&self.cancel),
            self.span.clone(),
        );
        blocking(move || {
            let _span = span.entered();
            let end = end.ok_or(Failure::new(Stage::Unknown, Reason::Cancelled))?;
            let mut end = end.lock();
            end.port().move_near();
            work(&mut end, &cancel).inspect_err(log_failure)
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.cancel.cancel();
        let end = self.end.take();
        spawn_blocking(move || drop(end));
    }
}

/// A source sees and reports a failure of the fabric. One of the destination's own, only that end can tell.
fn is_own_trouble(failure: &Failure) -> bool {
    failure.is_untested() && failure.reason() != Reason::Cancelled
}

fn log_failure(failure: &Failure) {
    if failure.reason() != Reason::Cancelled {
        tracing::warn!("{failure}");
    }
}

/// What each line of the log says of the connection that it is about.
fn link_span(port: &Port, spec: &Spec, side: Side, route: &Route) -> Span {
    tracing::warn_span!(
        "link",
        probe = %spec.probe().name(),
        ?side,
        port = %format_args!("{}:{}", port.device, port.number),
        local = %route.local.unwrap_or_default(),
        remote = %route.remote.unwrap_or_default(),
        gid_index = route.gid_index,
        pkey_index = route.pkey_index,
        dlid = route.remote_lid,
        mtu = route.mtu,
        class = spec.traffic_class,
        flow_label = route.flow_label,
        qps = spec.queue_pairs,
    )
}

impl Fabric for VerbsFabric {
    type Connection = Connection;

    async fn facts(&self) -> HostFacts {
        let (ports, neighbours) = (Arc::clone(&self.ports), Arc::clone(&self.neighbours));
        let (lldp, gpus) = (Arc::clone(&self.lldp), Arc::clone(&self.gpus));
        let read = blocking(move || {
            let mut facts = facts::of_this_host();

            lldp.add_to(&mut facts.ports);
            let listed = rdmatrix_verbs::device_names().unwrap_or_default();
            neighbours.set_limit(facts.neighbour_limit);
            let known = ports.lock().clone();
            let mut current = Vec::new();
            for seen in &mut facts.ports {
                let port = known
                    .iter()
                    .find(|port| port.is(seen))
                    .cloned()
                    .unwrap_or_else(|| Port::new(seen));
                survey::add_to_port(seen, &port, &listed);
                current.push(port);
            }
            *ports.lock() = current;
            facts.problem = survey::problem(&facts, &listed);
            gpus.note(&facts);
            Ok(facts)
        });
        read.await.unwrap_or_else(|failure| HostFacts {
            problem: failure.to_string(),
            ..Default::default()
        })
    }

    async fn open(
        &self,
        spec: &Spec,
        side: Side,
        connections: Vec<(u64, Route)>,
    ) -> Vec<Outcome<(Connection, Endpoint)>> {
        self.neighbours
            .admit(connections.iter().map(|(_, route)| route))
            .await;
        join_all(
            connections
                .into_iter()
                .map(|(nonce, mut route)| async move {
                    let spec = Spec { nonce, ..*spec };
                    let port = self.port(route.port)?;
                    let gpu = spec
                        .is_in_gpu(side)
                        .then(|| self.gpus.choose(&route, spec.spares_busy_gpus))
                        .transpose()?;
                    blocking(move || {
                        port.move_near();
                        port.follow_gid(&mut route);
                        let cancel = Arc::new(Cancel::new()?);
                        let span = link_span(&port, &spec, side, &route);
                        let (end, endpoint) = span.in_scope(|| {
                            End::open(port, spec, side, route, gpu).inspect_err(log_failure)
                        })?;
                        Ok((
                            Connection {
                                listens: end.listens(),
                                connect_patience: end.port().connect_patience(),
                                dialling: end.dialling(),
                                end: Some(Arc::new(Mutex::new(end))),
                                cancel,
                                span,
                            },
                            endpoint,
                        ))
                    })
                    .await
                }),
        )
        .await
    }

    async fn connect(&self, connections: Vec<(&mut Connection, Endpoint)>) -> Vec<Outcome<()>> {
        join_all(
            connections
                .into_iter()
                .map(|(connection, peer)| async move {
                    connection.run(|end, _| end.connect(peer)).await?;
                    if connection.listens {
                        // It goes on until the connection is inspected or dropped.
                        tokio::spawn(connection.run(End::listen));
                    }
                    Ok(())
                }),
        )
        .await
    }

    async fn transfer(
        &self,
        connections: Vec<&mut Connection>,
        what: Transfer,
    ) -> Vec<Outcome<Reading>> {
        join_all(
            connections
                .iter()
                .map(|connection| connection.transfer(what)),
        )
        .await
    }

    async fn trace(&self, connections: Vec<&mut Connection>) -> Vec<Outcome<Vec<Address>>> {
        join_all(
            connections
                .iter()
                .map(|connection| connection.run(|end, cancel| end.trace(cancel))),
        )
        .await
    }

    async fn inspect(&self, connections: Vec<&mut Connection>) -> Vec<Arrival> {
        let arrivals = join_all(connections.iter().map(|connection| {
            connection.cancel.cancel();
            connection.run(|end, _| end.inspect())
        }));
        let unseen = |failure| Arrival {
            small: false,
            whole: Err(failure),
        };
        arrivals
            .await
            .into_iter()
            .map(|arrival| arrival.unwrap_or_else(unseen))
            .collect()
    }

    async fn hand_on(&self, link: &mut Connection, job: u64) -> Outcome<()> {
        link.run(move |end, cancel| end.hand_on(job, cancel)).await
    }

    async fn next_turn(&self, link: &mut Connection) -> Outcome<u64> {
        // The source closes the link when the rounds are over, which is nothing for the log.
        let ended = |_| Failure::new(Stage::Stream, Reason::Cancelled);
        link.run(move |end, cancel| end.next_turn(cancel).map_err(ended))
            .await
    }
}
