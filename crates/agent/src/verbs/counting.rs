//! A count of datagrams on real verbs. Each port has one thread that sends, and one that counts.

use super::port::Port;
use super::{VerbsFabric, blocking};
use crate::{Datagrams, Outcome};
use futures_util::future::join_all;
use rdmatrix_proto::{Failure, Listen, Reason, SendFlows, Sent, Stage, Tally, limits};
use rdmatrix_verbs::datagrams::{self, Counter, Destination, Inbox, Outbox, Pace};
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use tokio::task::{JoinHandle, spawn_blocking};

/// The receives last this long, if the counting thread does not get to run.
const RECEIVES_FOR: Duration = Duration::from_millis(250);
const FEWEST_RECEIVES: u32 = 256;
/// These and their completions lock 640 KiB on mlx5, so eight ports fit in the usual limit of 8 MiB.
const MOST_RECEIVES: u32 = 8192;
/// Arrivals are dated to this.
const LONGEST_SLEEP: Duration = Duration::from_millis(20);
/// What has not arrived after so long a silence is lost. A software port's packets may wait for a processor.
const QUIET_ON_CARDS: Duration = Duration::from_millis(100);
const QUIET_IN_SOFTWARE: Duration = Duration::from_millis(600);

/// The packets that this host has dropped for want of a receive, or in software for want of a processor.
fn host_drops(port: &Port, is_rxe: bool) -> u64 {
    let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
    if is_rxe {
        let dropped = |line: &str| u64::from_str_radix(line.split(' ').nth(1)?, 16).ok();
        return read("/proc/net/softnet_stat")
            .lines()
            .filter_map(dropped)
            .sum();
    }
    let (device, number) = (&port.device, port.number);
    let counter = read(&format!(
        "/sys/class/infiniband/{device}/ports/{number}/hw_counters/out_of_buffer"
    ));
    counter.trim().parse().unwrap_or(0)
}

struct Receiver {
    port: Arc<Port>,
    inbox: Inbox,
    counter: Counter,
    began: Instant,
    sleep: Duration,
    is_rxe: bool,
    drops_before: u64,
}

impl Receiver {
    fn open(port: Arc<Port>, order: &Listen, began: Instant) -> Outcome<Self> {
        let domain = &Arc::clone(&port.pool()?.domain);
        let wanted = (f64::from(order.per_second) * RECEIVES_FOR.as_secs_f64()) as u32;
        let mut receives = wanted
            .clamp(FEWEST_RECEIVES, MOST_RECEIVES)
            .min(domain.limits.depth);
        let inbox = loop {
            match Inbox::new(
                domain,
                port.number,
                order.pkey_index as u16,
                order.qkey,
                receives,
            ) {
                // The memlock limit may allow fewer.
                Err(_) if receives > FEWEST_RECEIVES => {
                    receives = FEWEST_RECEIVES.max(receives / 4)
                }
                outcome => break outcome?,
            }
        };
        let receives_last = f64::from(receives) / f64::from(order.per_second.max(1));
        Ok(Self {
            inbox,
            counter: Counter::new(order.flows as usize, receives),
            began,
            sleep: Duration::from_secs_f64(receives_last / 16.0).min(LONGEST_SLEEP),
            is_rxe: domain.limits.is_rxe,
            drops_before: host_drops(&port, domain.limits.is_rxe),
            port,
        })
    }

    fn now_ms(&self) -> u32 {
        u32::try_from(self.began.elapsed().as_millis()).unwrap_or(u32::MAX)
    }

    /// Counts all that has arrived, and sleeps. Says whether there was anything.
    fn count(&mut self) -> Outcome<bool> {
        let (mut has_counted, mut now_ms) = (false, self.now_ms());
        while self.counter.count(&mut self.inbox, now_ms)? > 0 {
            (has_counted, now_ms) = (true, self.now_ms());
        }
        std::thread::sleep(self.sleep);
        Ok(has_counted)
    }

    fn run(mut self, totals: &mpsc::Receiver<Vec<u32>>) -> Outcome<Vec<Tally>> {
        self.port.move_near();
        let sent = loop {
            match totals.try_recv() {
                Ok(sent) => break sent,
                Err(mpsc::TryRecvError::Empty) => self.count()?,
                Err(mpsc::TryRecvError::Disconnected) => {
                    return Err(Failure::new(Stage::Listen, Reason::Cancelled));
                }
            };
        };
        let patience = if self.is_rxe {
            QUIET_IN_SOFTWARE
        } else {
            QUIET_ON_CARDS
        };
        // It adds up sleeps, so that a time in which the whole host stood still does not count.
        let (mut quiet, began) = (Duration::ZERO, Instant::now());
        while !self.counter.has_seen_the_end(&sent) && quiet < patience {
            if began.elapsed() > limits::DRAINING {
                self.counter.stop_early();
                break;
            }
            quiet = if self.count()? {
                Duration::ZERO
            } else {
                quiet + self.sleep
            };
        }
        let drops = host_drops(&self.port, self.is_rxe).saturating_sub(self.drops_before);
        let now_ms = self.now_ms();
        Ok(self.counter.into_tallies(&sent, drops, now_ms))
    }
}

pub struct Listener {
    totals: mpsc::Sender<Vec<u32>>,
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

    async fn listen(&self, port: u32, order: Listen) -> Outcome<(Listener, u32)> {
        let (port, began) = (self.port(port)?, Instant::now());
        let receiver = blocking(move || {
            port.move_near();
            span(&port).in_scope(|| Receiver::open(port, &order, began))
        })
        .await?;
        let (number, (totals, told)) = (receiver.inbox.number(), mpsc::channel());
        let thread = spawn_blocking(move || span(&receiver.port).in_scope(|| receiver.run(&told)));
        Ok((Listener { totals, thread }, number))
    }

    async fn send_flows(
        &self,
        port: u32,
        kept: &mut Option<Outbox>,
        order: SendFlows,
        stop: impl Future<Output = ()> + Send,
    ) -> Outcome<Sent> {
        let port = self.port(port)?;
        let destinations = self.destinations(&port, &order).await;
        let (stopper, old) = (Stop::default(), kept.take());
        let is_stopped = Arc::clone(&stopper.0);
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
                longest: order.longest_time(),
            };
            outbox.load(
                order.qkey,
                order.flows.into_iter().zip(destinations).collect(),
            )?;
            datagrams::send(&mut outbox, pace, &is_stopped);
            Ok((outbox.finish(), outbox))
        }));
        let (sent, outbox) = tokio::select! {
            outcome = &mut sending => outcome,
            () = stop => {
                drop(stopper);
                sending.await
            }
        }?;
        *kept = Some(outbox);
        Ok(sent)
    }

    async fn collect(
        &self,
        Listener { totals, thread }: Listener,
        sent: Vec<u32>,
    ) -> Outcome<Vec<Tally>> {
        // If the thread has ended, it says why.
        let _ = totals.send(sent);
        thread
            .await
            .unwrap_or(Err(Failure::new(Stage::Unknown, Reason::Unknown)))
    }
}
