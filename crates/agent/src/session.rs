//! The agent's loop over one stream: orders in, replies out.

use crate::Fabric;
use crate::job::{JobEnd, Reports};
use futures_util::future::{AbortHandle, Abortable, BoxFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use rdmatrix_proto::coordinator_client::CoordinatorClient;
use rdmatrix_proto::order::Step;
use rdmatrix_proto::{
    Failure, FromAgent, Hello, HostFacts, LinkReport, Order, Reason, Reply, Stage, limits,
};
use rustc_hash::FxHashMap;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::Channel;

/// The coordinator pings far more often than this.
const SILENCE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum Ended {
    #[error("the coordinator refused this agent: {}", .0.message())]
    Refused(tonic::Status),
    #[error("the connection to the coordinator broke: {}", .0.message())]
    Broken(tonic::Status),
    #[error("the coordinator has been silent for {} s", SILENCE.as_secs())]
    Silent,
}

enum State<L> {
    Idle(JobEnd<L>),
    Busy(AbortHandle),
}

enum Done<L> {
    Step {
        id: u64,
        job: Option<JobEnd<L>>,
        reports: Reports,
    },
    Facts(Box<HostFacts>),
}

struct Jobs<'a, F: Fabric> {
    fabric: &'a F,
    states: FxHashMap<u64, (usize, State<F::Link>)>,
    open_links: usize,
    running: FuturesUnordered<Abortable<BoxFuture<'a, Done<F::Link>>>>,
    out: FromAgent,
}

impl<'a, F: Fabric> Jobs<'a, F> {
    fn run(&mut self, work: BoxFuture<'a, Done<F::Link>>) -> AbortHandle {
        let (handle, registration) = AbortHandle::new_pair();
        self.running.push(Abortable::new(work, registration));
        handle
    }

    fn take(&mut self, id: u64) -> Option<JobEnd<F::Link>> {
        let (size, state) = self.states.remove(&id)?;
        self.open_links -= size;
        match state {
            State::Idle(job) => Some(job),
            State::Busy(handle) => {
                handle.abort();
                None
            }
        }
    }

    fn keep(&mut self, id: u64, size: usize, state: State<F::Link>) {
        self.open_links += size;
        self.states.insert(id, (size, state));
    }

    fn refuse(&mut self, job: u64, size: usize) {
        let report = LinkReport {
            failure: Some(Failure::new(Stage::Path, Reason::BeyondLimits)),
            ..Default::default()
        };
        self.out.replies.push(Reply {
            job,
            links: vec![report; size],
        });
    }

    fn obey(&mut self, Order { job: id, step }: Order) {
        let fabric = self.fabric;
        let last = move |reports| Done::Step {
            id,
            job: None,
            reports,
        };
        let (size, work) = match (step, self.take(id)) {
            (Some(Step::Open(open)), _) => {
                let size = open.routes.len();
                let fits =
                    size <= limits::LINKS_PER_JOB && self.open_links + size <= limits::OPEN_LINKS;
                if !fits || !open.spec.is_some_and(|spec| spec.is_within_limits()) {
                    return self.refuse(id, size);
                }
                (
                    size,
                    JobEnd::open(fabric, open)
                        .map(move |(job, reports)| Done::Step {
                            id,
                            job: Some(job),
                            reports,
                        })
                        .boxed(),
                )
            }
            (Some(Step::Connect(connect)), Some(mut job)) => {
                job.skip(connect.skip);
                let size = job.size();
                let work = async move {
                    let reports = job.connect(fabric, connect.peers).await;
                    Done::Step {
                        id,
                        job: Some(job),
                        reports,
                    }
                };
                (size, work.boxed())
            }
            (Some(Step::Start(order)), Some(mut job)) => {
                job.skip(order.skip);
                (job.size(), job.start(fabric).map(last).boxed())
            }
            (Some(Step::Inspect(order)), Some(mut job)) => {
                job.skip(order.skip);
                (job.size(), job.inspect(fabric).map(last).boxed())
            }
            (Some(Step::Close(_)), _) => return,
            _ => return self.refuse(id, 0),
        };
        let handle = self.run(work);
        self.keep(id, size, State::Busy(handle));
    }

    fn finish(&mut self, done: Done<F::Link>) {
        match done {
            Done::Facts(facts) => self.out.facts = Some(facts),
            Done::Step { id, job, reports } => {
                self.take(id);
                if let Some(job) = job {
                    self.keep(id, job.size(), State::Idle(job));
                }
                self.out.replies.push(Reply {
                    job: id,
                    links: reports,
                });
            }
        }
    }
}

/// Serves one coordinator until it ends the stream. All that was opened is freed on return.
pub async fn serve<F: Fabric>(fabric: &F, channel: Channel, host: &str) -> Result<(), Ended> {
    // Unbounded, so that this loop never waits on the coordinator. Each message answers one of its own.
    let (up, outbound) = mpsc::unbounded_channel();
    let (protocol, version) = (rdmatrix_proto::PROTOCOL, rdmatrix_proto::VERSION.to_owned());
    let hello = Hello {
        protocol,
        oldest_protocol: 1,
        version,
        host: host.to_owned(),
    };
    let _ = up.send(FromAgent {
        hello: Some(hello),
        ..Default::default()
    });
    let mut client = CoordinatorClient::new(channel);
    let attached = timeout(
        SILENCE,
        client.attach(UnboundedReceiverStream::new(outbound)),
    )
    .await;
    let mut inbound = attached
        .map_err(|_| Ended::Silent)?
        .map_err(Ended::Refused)?
        .into_inner();

    let (states, running) = (FxHashMap::default(), FuturesUnordered::new());
    let mut jobs = Jobs {
        fabric,
        states,
        open_links: 0,
        running,
        out: FromAgent::default(),
    };
    let mut watch = interval_at(Instant::now() + SILENCE / 3, SILENCE / 3);
    watch.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut silent_ticks = 0;
    loop {
        let mut must_answer = false;
        tokio::select! {
            biased;
            Some(done) = jobs.running.next() => done.into_iter().for_each(|done| jobs.finish(done)),
            message = inbound.message() => {
                let Some(message) = message.map_err(Ended::Broken)? else { return Ok(()) };
                (silent_ticks, must_answer) = (0, message.ping);
                if message.want_facts {
                    jobs.run(fabric.facts().map(|facts| Done::Facts(Box::new(facts))).boxed());
                }
                message.orders.into_iter().for_each(|order| jobs.obey(order));
            }
            _ = watch.tick() => {
                silent_ticks += 1;
                if silent_ticks > 3 {
                    return Err(Ended::Silent);
                }
            }
        }
        while let Some(Some(done)) = jobs.running.next().now_or_never() {
            done.into_iter().for_each(|done| jobs.finish(done));
        }
        if must_answer || !jobs.out.replies.is_empty() || jobs.out.facts.is_some() {
            jobs.out.log = crate::log::take();
            // If the stream is gone, the next read says why.
            let _ = up.send(std::mem::take(&mut jobs.out));
        }
    }
}
