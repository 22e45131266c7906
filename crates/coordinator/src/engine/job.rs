//! One job's five steps, as replies in and orders out.

use rdmatrix_proto::order::Step as Order;
use rdmatrix_proto::{
    Connect, ConnectionSet, Endpoint, Failure, Hops, Open, Probe, Proceed, Queue, Reading, Reply,
    Route, Side, Spec, Stage, limits,
};
use rdmatrix_run::HostId;
use rdmatrix_run::matrix::Fault;
use rdmatrix_run::time::Moment;
use std::time::Duration;

/// A step without traffic may block for an address that does not resolve, or wait for room in the neighbour table.
pub const CONTROL_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    OpenDestination,
    OpenSource,
    Connect,
    /// Waiting for its turn.
    Connected,
    /// The same at its source, which may send when a neighbour gives it the turn.
    Queued,
    Start,
    Inspect,
}

impl Step {
    /// The end that takes it.
    pub fn side(self) -> Option<Side> {
        match self {
            Self::OpenDestination | Self::Connect | Self::Inspect => Some(Side::Destination),
            Self::OpenSource | Self::Start => Some(Side::Source),
            Self::Connected | Self::Queued => None,
        }
    }
}

/// The agent's own waits end sooner, so a step that takes this long hangs in a call.
pub fn deadline(spec: &Spec, step: Step) -> Duration {
    let of_gpu = if spec.uses_gpu() {
        limits::GPU_START + limits::GPU_CALL
    } else {
        Duration::ZERO
    };
    match step {
        Step::Start => spec.transfer_time() + CONTROL_DEADLINE + of_gpu,
        _ => CONTROL_DEADLINE + of_gpu,
    }
}

pub fn words_of_hang(deadline: Duration) -> String {
    format!("a verbs call hung for over {} s", deadline.as_secs())
}

/// Whether the reply to a Start tells of a connection that kept the others waiting for their next transfer.
pub fn was_held_up(reply: &Reply) -> bool {
    let mut failures = reply.failed.iter().filter_map(|own| own.failure);
    failures.any(|failure| matches!(failure.stage(), Stage::SmallWrite | Stage::ReadBack))
}

pub enum Next {
    Send(Side, Order),
    Connected,
    /// Every connection has failed, and both ends have to be told.
    Abandoned,
    Finished,
}

struct FailedConnection {
    index: usize,
    fault: Fault,
    /// When the last step that it took part in, up to sending, began on the run's clock.
    began: Moment,
}

/// A large run has many open, so what only a failed connection needs is kept apart.
pub struct Job {
    pub spec: Spec,
    /// The source and the destination.
    pub hosts: [HostId; 2],
    pub step: Step,
    /// When the job, and its present step, began.
    pub opened: Duration,
    pub since: Duration,
    /// When it was opened, and later when it began to send, on the run's clock.
    began: Moment,
    size: usize,
    was_queued: bool,
    /// Its opening may have to wait for room in a neighbour table.
    is_paced: bool,
    failed: Vec<FailedConnection>,
    source_routes: Vec<u8>,
    readings: Vec<Reading>,
    /// For each connection of a trace, its routers. Empty for other probes.
    pub hops: Vec<Hops>,
}

impl Job {
    /// Gives the first order too, unless no connection has a path.
    pub fn open(
        spec: Spec,
        hosts: [HostId; 2],
        paths: impl ExactSizeIterator<Item = Result<[Route; 2], Failure>>,
        now: Duration,
        began: Moment,
    ) -> (Self, Option<Order>) {
        let size = paths.len();
        let mut routes = Vec::with_capacity(size * Route::BYTES);
        let mut job = Self {
            spec,
            hosts,
            step: Step::OpenDestination,
            opened: now,
            since: now,
            began,
            size,
            was_queued: false,
            is_paced: false,
            failed: Vec::new(),
            source_routes: Vec::with_capacity(size * Route::BYTES),
            readings: Vec::new(),
            hops: Vec::new(),
        };
        for (index, path) in paths.enumerate() {
            let [from, to] = path.unwrap_or_else(|failure| {
                job.fail(index, Fault::from(failure));
                Default::default()
            });
            job.is_paced |= from.on_link || to.on_link;
            let nonce = spec.nonce.wrapping_add(index as u64);
            from.pack(nonce, &mut job.source_routes);
            to.pack(nonce, &mut routes);
        }
        let order = Open {
            spec: Some(spec),
            side: Side::Destination.into(),
            routes,
            peers: Vec::new(),
            skip: job.failed_set(|_| true).0,
        };
        let order = (!job.has_all_failed()).then_some(Order::Open(order));
        (job, order)
    }

    pub fn size(&self) -> usize {
        self.size
    }

    fn has_all_failed(&self) -> bool {
        self.failed.len() == self.size
    }

    pub fn host(&self, side: Side) -> HostId {
        self.hosts[usize::from(side == Side::Destination)]
    }

    fn fail(&mut self, index: usize, fault: Fault) {
        let began = self.began;
        self.failed.push(FailedConnection {
            index,
            fault,
            began,
        });
    }

    fn failed_set(&self, is_wanted: impl Fn(Failure) -> bool) -> ConnectionSet {
        let mut set = ConnectionSet::default();
        for failed in &self.failed {
            if is_wanted(failed.fault.failure) {
                set.add(failed.index);
            }
        }
        set
    }

    /// For each connection of a job that has ended, its result and when that began.
    pub fn results(&self) -> impl Iterator<Item = (Result<Reading, Fault>, Moment)> {
        (0..self.size).map(move |index| {
            let reading = self.readings.get(index).copied().unwrap_or_default();
            match self.failed.iter().find(|failed| failed.index == index) {
                Some(failed) => (Err(failed.fault), failed.began),
                None => (Ok(reading), self.began),
            }
        })
    }

    /// Some connection failed on the fabric.
    pub fn has_failure(&self) -> bool {
        self.failed
            .iter()
            .any(|own| !own.fault.failure.is_untested())
    }

    /// For a job that has sent. The connections of a source make each of `reach`'s transfers together, so after one
    /// has waited in vain, the others' last comes late.
    pub fn note_hold_up(&mut self, ended: Moment) {
        self.began = ended;
    }

    /// The end that owes a reply.
    pub fn awaited(&self) -> Option<Side> {
        self.step.side()
    }

    pub fn deadline(&self) -> Duration {
        deadline(&self.spec, self.step)
    }

    pub fn may_wait_for_neighbours(&self) -> bool {
        self.is_paced && matches!(self.step, Step::OpenDestination | Step::OpenSource)
    }

    pub fn queue(
        &mut self,
        round: u32,
        after: Option<u64>,
        lease: Duration,
        began: Moment,
    ) -> Order {
        (self.step, self.was_queued, self.began) = (Step::Queued, true, began);
        Order::Queue(Queue {
            skip: self.failed_set(|_| true).0,
            after,
            round,
            lease_ms: lease.as_millis() as u32,
        })
    }

    /// `None` if it is not waiting for that.
    pub fn start(&mut self, now: Duration, began: Moment) -> Option<Order> {
        let order = match self.step {
            Step::Queued => Order::Release(Proceed::default()),
            Step::Connected => {
                self.began = began;
                Order::Start(Proceed {
                    skip: self.failed_set(|_| true).0,
                })
            }
            _ => return None,
        };
        (self.step, self.since) = (Step::Start, now);
        Some(order)
    }

    pub fn takes_reply_from(&self, host: HostId) -> bool {
        let side = self
            .awaited()
            .or((self.step == Step::Queued).then_some(Side::Source));
        side.is_some_and(|side| self.host(side) == host)
    }

    fn note_failures(&mut self, reply: &Reply) {
        for FailedConnection { index, fault, .. } in &mut self.failed {
            match reply.failure(*index) {
                // The source timed out because the destination could not set up. That says nothing of the fabric.
                Some(failure) if self.step == Step::Inspect && failure.is_untested() => {
                    *fault = failure.into();
                }
                _ if fault.failure.is_untested() => {}
                _ => {
                    fault.delivered = reply
                        .delivery(*index)
                        .filter(|_| fault.failure.was_posted())
                }
            }
        }
        for failed in &reply.failed {
            let index = failed.index as usize;
            if index < self.size && !self.failed_set(|_| true).has(index) {
                let (failure, delivered) =
                    (failed.failure.unwrap_or_default(), reply.delivery(index));
                self.fail(index, Fault { failure, delivered });
            }
        }
    }

    /// Whether the reply has all that its step gives.
    fn check(&self, reply: &Reply) -> Result<(), &'static str> {
        let failed = self.failed_set(|_| true);
        let mut alive = (0..self.size).filter(|index| !failed.has(*index));
        let is_sound = |index: usize| reply.readings.get(index).is_some_and(Reading::is_sound);
        match self.step {
            Step::OpenDestination | Step::OpenSource
                if reply.endpoints.is_empty() && !self.has_all_failed() =>
            {
                Err("a reply without an endpoint")
            }
            Step::Start if !alive.all(is_sound) => Err("a reply without a sound reading"),
            _ if reply.endpoints.len() > self.size * Endpoint::MOST_BYTES => {
                Err("an endpoint that is too long")
            }
            _ if reply
                .traces
                .iter()
                .any(|hops| hops.routers.len() > limits::HOPS) =>
            {
                Err("a trace with too many hops")
            }
            _ => Ok(()),
        }
    }

    /// A failure at the source is believed only once the destination has answered after it.
    /// So a job whose destination has died never gives a result.
    pub fn advance(
        &mut self,
        reply: Reply,
        now: Duration,
        moment: Moment,
    ) -> Result<Next, &'static str> {
        if reply.size as usize != self.size {
            return Err("a reply with the wrong number of connections");
        }
        if self.was_queued && matches!(self.step, Step::Queued | Step::Start) {
            let began = Moment(moment.0.saturating_sub(reply.began_ago_ms));
            (self.step, self.began) = (Step::Start, began.max(self.began));
        }
        self.note_failures(&reply);
        self.check(&reply)?;
        if self.step == Step::Start && was_held_up(&reply) {
            self.note_hold_up(moment);
        }
        self.since = now;
        let (skip, peers) = (self.failed_set(|_| true).0, reply.endpoints);
        let (step, next) = match self.step {
            Step::OpenDestination | Step::Connect if self.has_all_failed() => {
                return Ok(Next::Abandoned);
            }
            Step::OpenDestination => {
                let opening = Open {
                    spec: Some(self.spec),
                    side: Side::Source.into(),
                    routes: std::mem::take(&mut self.source_routes),
                    peers,
                    skip,
                };
                (
                    Step::OpenSource,
                    Next::Send(Side::Source, Order::Open(opening)),
                )
            }
            Step::OpenSource => {
                let order = Order::Connect(Connect { peers, skip });
                (Step::Connect, Next::Send(Side::Destination, order))
            }
            Step::Connect => (Step::Connected, Next::Connected),
            Step::Start => {
                self.readings = reply.readings;
                if self.spec.probe() == Probe::Trace {
                    self.hops = reply.traces;
                }
                // A stream that failed has nothing to check, and its destination would wait for its end.
                let is_stream = self.spec.probe().is_bandwidth();
                let skip = self
                    .failed_set(|failure| is_stream && failure.was_posted())
                    .0;
                (
                    Step::Inspect,
                    Next::Send(Side::Destination, Order::Inspect(Proceed { skip })),
                )
            }
            Step::Inspect | Step::Connected | Step::Queued => return Ok(Next::Finished),
        };
        self.step = step;
        Ok(next)
    }
}
