//! The jobs that an agent has in hand, and the replies that it owes.

use crate::Fabric;
use crate::job::JobEnd;
use crate::turns::Turns;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use rdmatrix_proto::order::Step;
use rdmatrix_proto::{
    Connect, ConnectionSet, Failure, FromAgent, HostFacts, Open, Order, Proceed, Reason, Reply,
    Route, Side, Stage, limits,
};
use rustc_hash::FxHashMap;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use tokio::sync::mpsc;
use tokio::time::Instant;

enum Done<L> {
    /// The job waits for its next step.
    Midway(JobEnd<L>, Reply),
    Last(Reply),
    /// The next timed flow waits for this one's report.
    TimedFlow(Reply),
    /// With the time at which it began.
    QueuedFlow(Reply, Instant),
    /// The neighbour has said over this link that a job's flow has ended.
    Turn(L, u64),
    BrokenLink(Failure),
    Facts(Box<HostFacts>),
}

/// A step that is under way.
struct Running<'a, L> {
    /// `None` for the reading of facts.
    job: Option<u64>,
    connections: usize,
    work: BoxFuture<'a, Done<L>>,
}

impl<L> Future for Running<'_, L> {
    type Output = (Option<u64>, usize, Done<L>);

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let polled = self.work.poll_unpin(context);
        polled.map(|done| (self.job, self.connections, done))
    }
}

pub struct Jobs<'a, F: Fabric> {
    fabric: &'a F,
    idle: FxHashMap<u64, JobEnd<F::Connection>>,
    running: FuturesUnordered<Running<'a, F::Connection>>,
    open_connections: usize,
    replies: Vec<Reply>,
    facts: Option<Box<HostFacts>>,
    has_urgent_reply: bool,
    turns: Turns,
    /// The jobs that carry turns. They run for as long as they are open.
    links: Vec<u64>,
    /// Takes the queued flows that end here, for the neighbour.
    handing_on: Option<mpsc::UnboundedSender<u64>>,
    /// The places in `replies` of those of queued flows, each with the time at which it began.
    flows: Vec<(usize, Instant)>,
    /// The coordinator has to hear at once that a queued flow has ended, unless this is set.
    is_relayed: bool,
}

impl<'a, F: Fabric> Jobs<'a, F> {
    pub fn new(fabric: &'a F) -> Self {
        Self {
            fabric,
            idle: FxHashMap::default(),
            running: FuturesUnordered::new(),
            open_connections: 0,
            replies: Vec::new(),
            facts: None,
            has_urgent_reply: false,
            turns: Turns::new(Instant::now()),
            links: Vec::new(),
            handing_on: None,
            flows: Vec::new(),
            is_relayed: false,
        }
    }

    /// Begins at once, while what the step needs is still in the processor's cache.
    fn run(
        &mut self,
        job: Option<u64>,
        connections: usize,
        mut work: BoxFuture<'a, Done<F::Connection>>,
    ) {
        self.open_connections += connections;
        match work.poll_unpin(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(done) => self.finish(job, connections, done),
            // This polls it again, with a waker that works.
            Poll::Pending => self.running.push(Running {
                job,
                connections,
                work,
            }),
        }
    }

    pub fn read_facts(&mut self) {
        let facts = self.fabric.facts();
        self.run(
            None,
            0,
            facts.map(|facts| Done::Facts(Box::new(facts))).boxed(),
        );
    }

    fn refuse(&mut self, job: u64, connections: usize) {
        let failure = Failure::new(Stage::Path, Reason::BeyondLimits);
        let mut reply = Reply {
            job,
            ..Reply::of_size(connections)
        };
        for index in 0..connections {
            reply.add_failure(index, failure);
        }
        self.replies.push(reply);
    }

    fn open(&mut self, id: u64, order: Open) {
        let connections = order.routes.len() / Route::BYTES;
        let has_room = connections <= limits::CONNECTIONS_PER_JOB
            && self.open_connections + connections <= limits::OPEN_CONNECTIONS;
        if !has_room || !order.spec.is_some_and(|spec| spec.is_within_limits()) {
            return self.refuse(id, connections);
        }
        let work = JobEnd::open(self.fabric, order).map(|(job, reply)| Done::Midway(job, reply));
        self.run(Some(id), connections, Box::pin(work));
    }

    /// Ends the step that a job is in, if it is in one.
    fn abort(&mut self, id: u64) {
        if self.running.iter().all(|step| step.job != Some(id)) {
            return;
        }
        for step in std::mem::take(&mut self.running) {
            if step.job == Some(id) {
                self.open_connections -= step.connections;
            } else {
                self.running.push(step);
            }
        }
    }

    fn await_turn(&mut self, id: u64, mut link: F::Connection) {
        let fabric = self.fabric;
        let work = async move {
            match fabric.next_turn(&mut link).await {
                Ok(job) => Done::Turn(link, job),
                Err(failure) => Done::BrokenLink(failure),
            }
        };
        self.run(Some(id), 1, Box::pin(work));
    }

    fn hand_turns_on(&mut self, id: u64, mut link: F::Connection) {
        let (fabric, (sender, mut ended)) = (self.fabric, mpsc::unbounded_channel());
        self.handing_on = Some(sender);
        let work = async move {
            while let Some(job) = ended.recv().await {
                if let Err(failure) = fabric.hand_on(&mut link, job).await {
                    return Done::BrokenLink(failure);
                }
            }
            Done::BrokenLink(Failure::new(Stage::Unknown, Reason::Cancelled))
        };
        self.run(Some(id), 1, Box::pin(work));
    }

    fn drop_link(&mut self, id: u64) {
        self.links.retain(|link| *link != id);
        if self.links.is_empty() {
            self.turns.leave_ring();
        }
    }

    /// Begins the next queued flow, if its turn has come.
    fn take_turn(&mut self) {
        while let Some((id, was_relayed)) = self.turns.begin_next(Instant::now) {
            let Some(job) = self.idle.remove(&id) else {
                self.turns.forget(id);
                continue;
            };
            let (connections, began) = (job.size(), Instant::now());
            self.open_connections -= connections;
            let work = job.start(self.fabric).map(move |reply| {
                Done::QueuedFlow(
                    Reply {
                        was_relayed,
                        ..reply
                    },
                    began,
                )
            });
            self.run(Some(id), connections, Box::pin(work));
        }
    }

    /// Takes the orders of one message.
    pub fn obey(&mut self, orders: Vec<Order>, is_relayed: bool) {
        self.is_relayed = is_relayed;
        self.turns.hear_coordinator(Instant::now());
        for order in orders {
            self.take_order(order);
        }
        self.take_turn();
    }

    fn take_order(&mut self, Order { job: id, step }: Order) {
        match step {
            Some(Step::Open(order)) => self.open(id, order),
            Some(Step::Queue(order)) => match self.idle.get_mut(&id) {
                Some(job) => {
                    job.skip(ConnectionSet(order.skip));
                    self.turns.queue(id, &order);
                }
                None => self.refuse(id, 0),
            },
            Some(Step::Release(_)) => self.turns.release(id),
            Some(Step::Close(_)) => {
                self.turns.forget(id);
                self.drop_link(id);
                match self.idle.remove(&id) {
                    Some(job) => self.open_connections -= job.size(),
                    None => self.abort(id),
                }
            }
            Some(step) => self.proceed(id, step),
            None => self.refuse(id, 0),
        }
    }

    fn proceed(&mut self, id: u64, step: Step) {
        let Some(mut job) = self.idle.remove(&id) else {
            self.abort(id);
            return self.refuse(id, 0);
        };
        let (fabric, connections) = (self.fabric, job.size());
        self.open_connections -= connections;
        let work: BoxFuture<'a, _> = match step {
            Step::Connect(Connect { peers, skip }) => Box::pin(async move {
                job.skip(ConnectionSet(skip));
                let mut reply = Reply::of_size(connections);
                job.connect(fabric, peers, &mut reply).await;
                Done::Midway(job, reply)
            }),
            Step::Start(Proceed { skip }) => {
                job.skip(ConnectionSet(skip));
                if let Some((side, link)) = job.take_link() {
                    self.links.push(id);
                    return match side {
                        Side::Source => self.hand_turns_on(id, link),
                        Side::Destination => self.await_turn(id, link),
                    };
                }
                let done = if job.is_timed() {
                    Done::TimedFlow
                } else {
                    Done::Last
                };
                Box::pin(job.start(fabric).map(done))
            }
            Step::Inspect(Proceed { skip }) => {
                job.skip(ConnectionSet(skip));
                Box::pin(job.inspect(fabric).map(Done::Last))
            }
            Step::Open(_) | Step::Close(_) | Step::Queue(_) | Step::Release(_) => return,
        };
        self.run(Some(id), connections, work);
    }

    fn finish(&mut self, id: Option<u64>, connections: usize, done: Done<F::Connection>) {
        let id = id.unwrap_or_default();
        self.open_connections -= connections;
        let mut reply = match done {
            Done::Facts(facts) => return self.facts = Some(facts),
            Done::Midway(job, reply) => {
                self.open_connections += connections;
                if let Some(namesake) = self.idle.insert(id, job) {
                    self.open_connections -= namesake.size();
                }
                reply
            }
            Done::Last(reply) => reply,
            Done::TimedFlow(reply) => {
                self.has_urgent_reply = true;
                reply
            }
            Done::QueuedFlow(reply, began) => {
                self.turns.note_end(id);
                if let Some(handing_on) = &self.handing_on {
                    // If the link is gone, the coordinator gives the turns.
                    let _ = handing_on.send(id);
                }
                self.flows.push((self.replies.len(), began));
                reply
            }
            Done::Turn(link, job) => {
                self.turns.receive(job);
                return self.await_turn(id, link);
            }
            Done::BrokenLink(failure) => {
                self.drop_link(id);
                self.has_urgent_reply = true;
                let mut reply = Reply::of_size(1);
                reply.add_failure(0, failure);
                reply
            }
        };
        reply.job = id;
        self.replies.push(reply);
    }

    /// Waits for a step to end. `None` if none is under way.
    pub async fn finish_next(&mut self) -> Option<()> {
        let (id, connections, done) = self.running.next().await?;
        self.finish(id, connections, done);
        self.take_turn();
        Some(())
    }

    pub fn has_replies(&self) -> bool {
        !self.replies.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.replies.len() >= limits::STEPS_PER_MESSAGE
    }

    /// Whether there is something to say that cannot wait, or that nothing is left to wait for.
    pub fn must_speak(&self) -> bool {
        let is_idle = self.running.len() <= self.links.len() && !self.turns.has_waiting();
        self.facts.is_some()
            || self.has_urgent_reply
            || (!self.flows.is_empty() && !self.is_relayed)
            || self.is_full()
            || (self.has_replies() && is_idle)
    }

    pub fn take_message(&mut self) -> FromAgent {
        self.has_urgent_reply = false;
        for (place, began) in self.flows.drain(..) {
            self.replies[place].began_ago_ms = began.elapsed().as_millis() as u32;
        }
        FromAgent {
            replies: std::mem::take(&mut self.replies),
            facts: self.facts.take(),
            ..FromAgent::default()
        }
    }
}
