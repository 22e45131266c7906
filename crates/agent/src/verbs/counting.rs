//! A count of datagrams on real verbs. Each port has one thread that sends, and one that counts.

use super::port::Port;
use super::receiver::{Receiver, Request};
use super::{VerbsFabric, blocking};
use crate::{Alarm, Asks, Datagrams, Outcome};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use rdmatrix_proto::{Failure, Interim, Listen, Reason, SendFlows, Sent, Stage, Tally};
use rdmatrix_verbs::datagrams::{self, Departures, Destination, Outbox, Pace};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, spawn_blocking};

/// An outbox that says what it has sent, each time that it has taken its completions.
struct Answering<'a> {
    outbox: &'a mut Outbox,
    asks: mpsc::Receiver<oneshot::Sender<Sent>>,
}

impl Departures for Answering<'_> {
    fn post(&mut self, flow: usize, sequence: u32, is_large: bool) -> bool {
        self.outbox.post(flow, sequence, is_large)
    }

    fn reap(&mut self) {
        self.outbox.reap();
        for ask in self.asks.try_iter() {
            let _ = ask.send(self.outbox.sent().clone());
        }
    }
}

pub struct Listener {
    requests: mpsc::Sender<Request>,
    thread: JoinHandle<Outcome<Vec<Tally>>>,
}

/// Ends the sending thread when it is dropped.
#[derive(Default)]
struct Stop(Arc<AtomicBool>);

impl Drop for Stop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl VerbsFabric {
    /// Peers are resolved side by side, so that those which do not answer cost one wait.
    async fn destinations(&self, port: &Arc<Port>, order: &SendFlows) -> Vec<Outcome<Destination>> {
        let same_peer = |a: &rdmatrix_proto::Flow, b: &rdmatrix_proto::Flow| {
            a.route.map(|route| route.remote) == b.route.map(|route| route.remote)
        };
        let of_peers = order.flows.chunk_by(same_peer).map(|flows| async move {
            self.neighbours.admit(flows[0].route.iter()).await;
            let (port, mut own, level) = (Arc::clone(port), flows.to_vec(), order.service_level);
            let made = blocking(move || {
                let pool = port.pool()?;
                for route in own.iter_mut().flat_map(|flow| &mut flow.route) {
                    port.follow_gid(route);
                }
                let each = own
                    .iter()
                    .map(|flow| Destination::new(&pool.domain, port.number, level, flow));
                each.collect::<Outcome<Vec<_>>>()
            });
            match made.await {
                Ok(all) => all.into_iter().map(Ok).collect::<Vec<_>>(),
                Err(failure) => flows.iter().map(|_| Err(failure)).collect(),
            }
        });
        join_all(of_peers).await.into_iter().flatten().collect()
    }
}

fn span(port: &Port) -> tracing::Span {
    tracing::warn_span!("loss", port = %format_args!("{}:{}", port.device, port.number))
}

impl Datagrams for VerbsFabric {
    type Inbox = Listener;
    type Outbox = Option<Outbox>;

    async fn listen(&self, port: u32, order: Listen, alarm: Alarm) -> Outcome<(Listener, u32)> {
        let (port, began) = (self.port(port)?, Instant::now());
        let receiver = blocking(move || {
            port.move_near();
            span(&port).in_scope(|| Receiver::open(port, &order, alarm, began))
        })
        .await?;
        let (number, (requests, told)) = (receiver.inbox.number(), mpsc::channel());
        let thread = spawn_blocking(move || span(&receiver.port).in_scope(|| receiver.run(&told)));
        Ok((Listener { requests, thread }, number))
    }

    async fn send_flows(
        &self,
        port: u32,
        kept: &mut Option<Outbox>,
        order: SendFlows,
        mut asks: Asks,
    ) -> Outcome<Sent> {
        let port = self.port(port)?;
        let destinations = self.destinations(&port, &order).await;
        let (stopper, old) = (Stop::default(), kept.take());
        let (is_stopped, (to_thread, asked)) = (Arc::clone(&stopper.0), mpsc::channel());
        let mut sending = std::pin::pin!(blocking(move || {
            let _span = span(&port).entered();
            port.move_near();
            let (pool, pkey_index) = (
                port.pool()?,
                order.flows[0].route.unwrap_or_default().pkey_index as u16,
            );
            let mut outbox = match old.filter(|old| old.is_good_for(&pool.domain, pkey_index)) {
                Some(old) => old,
                None => Outbox::new(&pool.domain, port.number, pkey_index)?,
            };
            let pace = Pace {
                flows: order.flows.len(),
                datagrams: order.datagrams,
                interval: Duration::from_micros(order.interval_us.into()),
                has_large: order.has_large,
                in_bursts: order.in_bursts,
                longest: order.longest_time(),
            };
            outbox.load(
                order.qkey,
                order.flows.into_iter().zip(destinations).collect(),
            )?;
            let mut answering = Answering {
                outbox: &mut outbox,
                asks: asked,
            };
            datagrams::send(&mut answering, pace, &is_stopped);
            Ok((outbox.finish(), outbox))
        }));
        let hand_on_asks = async {
            while let Some(ask) = asks.recv().await {
                let _ = to_thread.send(ask);
            }
        };
        let (sent, outbox) = tokio::select! {
            outcome = &mut sending => outcome,
            () = hand_on_asks => {
                drop(stopper);
                sending.await
            }
        }?;
        *kept = Some(outbox);
        Ok(sent)
    }

    fn peek(&self, inbox: &Listener, sent: Vec<u32>) -> BoxFuture<'static, Interim> {
        let (answer, interim) = oneshot::channel();
        // A thread that has ended has counted nothing.
        let _ = inbox.requests.send(Request::Peek(sent, answer));
        interim.map(Result::unwrap_or_default).boxed()
    }

    async fn collect(
        &self,
        Listener { requests, thread }: Listener,
        sent: Vec<u32>,
    ) -> Outcome<Vec<Tally>> {
        // If the thread has ended, it says why.
        let _ = requests.send(Request::Collect(sent));
        thread
            .await
            .unwrap_or(Err(Failure::new(Stage::Unknown, Reason::Unknown)))
    }
}
