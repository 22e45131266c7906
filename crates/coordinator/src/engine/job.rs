//! One job's five steps, as replies in and orders out.

use rdmatrix_core::matrix::Fault;
use rdmatrix_core::time::Moment;
use rdmatrix_proto::order::Step as Order;
use rdmatrix_proto::{
    Address, Connect, Failure, LinkReport, Open, Probe, Proceed, Reading, Route, Side, Spec, Stage,
    limits,
};
use std::time::Duration;

/// A step without traffic may block for an address that does not resolve, or wait for room in the neighbour table.
const CONTROL_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    OpenDestination,
    OpenSource,
    Connect,
    /// Waiting for its turn.
    Connected,
    Start,
    Inspect,
}

pub enum Next {
    Send(Side, Order),
    Connected,
    /// Every link has failed, and both ends have to be told.
    Abandoned,
    Finished,
}

pub struct Job {
    pub spec: Spec,
    pub step: Step,
    /// When the job, and its present step, began.
    pub opened: Duration,
    pub since: Duration,
    /// For each link, when the last step that it took part in, up to sending, began on the run's clock.
    pub began: Vec<Moment>,
    source_routes: Vec<Route>,
    pub results: Vec<Result<Reading, Fault>>,
    /// For each link of a trace, its routers. Empty for other probes.
    pub hops: Vec<Vec<Address>>,
}

impl Job {
    /// Gives the first order too, unless no link has a path.
    pub fn open(
        spec: Spec,
        paths: impl Iterator<Item = Result<[Route; 2], Failure>>,
        now: Duration,
        moment: Moment,
    ) -> (Self, Option<Order>) {
        let size = paths.size_hint().0;
        let (mut source_routes, mut routes, mut results) = (
            Vec::with_capacity(size),
            Vec::with_capacity(size),
            Vec::with_capacity(size),
        );
        for path in paths {
            let [from, to] = path.unwrap_or_default();
            source_routes.push(from);
            routes.push(to);
            results.push(path.map(|_| Reading::default()).map_err(Fault::from));
        }
        let began = vec![moment; results.len()];
        let job = Self {
            spec,
            step: Step::OpenDestination,
            opened: now,
            since: now,
            began,
            source_routes,
            results,
            hops: Vec::new(),
        };
        let order = Open {
            spec: Some(spec),
            side: Side::Destination.into(),
            routes,
            peers: Vec::new(),
            skip: job.failed(),
        };
        let order = job.is_alive().then_some(Order::Open(order));
        (job, order)
    }

    fn failed(&self) -> u64 {
        self.mask(|_| true)
    }

    /// A bit for each failed link that `is_wanted` picks.
    fn mask(&self, is_wanted: impl Fn(&Fault) -> bool) -> u64 {
        self.results
            .iter()
            .enumerate()
            .fold(0, |mask, (index, result)| {
                mask | u64::from(result.as_ref().is_err_and(&is_wanted)) << index
            })
    }

    fn is_alive(&self) -> bool {
        self.results.iter().any(Result::is_ok)
    }

    /// Some link failed on the fabric.
    pub fn has_failure(&self) -> bool {
        self.results
            .iter()
            .any(|result| result.is_err_and(|fault| !fault.failure.is_untested()))
    }

    /// The links make each of `reach`'s transfers together. After one has waited in vain, the others' last comes late.
    pub fn has_waited_between_transfers(&self) -> bool {
        let failed_early =
            |fault: Fault| matches!(fault.failure.stage(), Stage::SmallWrite | Stage::ReadBack);
        self.results
            .iter()
            .any(|result| result.is_err_and(failed_early))
    }

    /// The end that owes a reply.
    pub fn awaited(&self) -> Option<Side> {
        match self.step {
            Step::OpenDestination | Step::Connect | Step::Inspect => Some(Side::Destination),
            Step::OpenSource | Step::Start => Some(Side::Source),
            Step::Connected => None,
        }
    }

    /// The agent's own waits end sooner, so a step that takes this long hangs in a call.
    pub fn deadline(&self) -> Duration {
        let of_gpu = if self.spec.uses_gpu() {
            limits::GPU_START + limits::GPU_CALL
        } else {
            Duration::ZERO
        };
        match self.step {
            Step::Start => self.spec.transfer_time() + CONTROL_DEADLINE + of_gpu,
            _ => CONTROL_DEADLINE + of_gpu,
        }
    }

    pub fn start(&mut self, now: Duration, moment: Moment) -> Order {
        for (began, result) in self.began.iter_mut().zip(&self.results) {
            if result.is_ok() {
                *began = moment;
            }
        }
        (self.step, self.since) = (Step::Start, now);
        Order::Start(Proceed {
            skip: self.failed(),
        })
    }

    fn note(&mut self, links: &[LinkReport]) -> Result<(), &'static str> {
        if links.len() != self.results.len() {
            return Err("a reply with the wrong number of links");
        }
        for (result, report) in self.results.iter_mut().zip(links) {
            match (&mut *result, report.failure) {
                // The source timed out because the destination could not set up. That says nothing of the fabric.
                (Err(fault), Some(failure))
                    if self.step == Step::Inspect && failure.is_untested() =>
                {
                    *fault = failure.into();
                }
                (Err(fault), _) if !fault.failure.is_untested() => {
                    fault.delivered = report.delivered.filter(|_| fault.failure.was_posted())
                }
                (Err(_), _) => {}
                (Ok(_), Some(failure)) => {
                    *result = Err(Fault {
                        failure,
                        delivered: report.delivered,
                    })
                }
                (Ok(reading), None) => match self.step {
                    Step::Start => {
                        *reading = report
                            .reading
                            .filter(Reading::is_sound)
                            .ok_or("a reply without a sound reading")?
                    }
                    Step::OpenDestination | Step::OpenSource if report.endpoint.is_none() => {
                        return Err("a reply without an endpoint");
                    }
                    _ => {}
                },
            }
        }
        Ok(())
    }

    /// A failure at the source is believed only once the destination has answered after it.
    /// So a job whose destination has died never gives a result.
    pub fn advance(&mut self, links: Vec<LinkReport>, now: Duration) -> Result<Next, &'static str> {
        self.note(&links)?;
        if self.step == Step::Start && self.spec.probe() == Probe::Trace {
            if links.iter().any(|link| link.hops.len() > limits::HOPS) {
                return Err("a trace with too many hops");
            }
            self.hops = links.iter().map(|link| link.hops.clone()).collect();
        }
        self.since = now;
        let skip = self.failed();
        let peers = || {
            links
                .into_iter()
                .map(|link| link.endpoint.unwrap_or_default())
                .collect()
        };
        let (step, next) = match self.step {
            Step::OpenDestination | Step::Connect if !self.is_alive() => {
                return Ok(Next::Abandoned);
            }
            Step::OpenDestination => {
                let routes = std::mem::take(&mut self.source_routes);
                let order = Open {
                    spec: Some(self.spec),
                    side: Side::Source.into(),
                    routes,
                    peers: peers(),
                    skip,
                };
                (
                    Step::OpenSource,
                    Next::Send(Side::Source, Order::Open(order)),
                )
            }
            Step::OpenSource => (
                Step::Connect,
                Next::Send(
                    Side::Destination,
                    Order::Connect(Connect {
                        peers: peers(),
                        skip,
                    }),
                ),
            ),
            Step::Connect => (Step::Connected, Next::Connected),
            Step::Start => {
                // A stream that failed has nothing to check, and its destination would wait for its end.
                let skip = self
                    .mask(|fault| self.spec.probe().is_bandwidth() && fault.failure.was_posted());
                (
                    Step::Inspect,
                    Next::Send(Side::Destination, Order::Inspect(Proceed { skip })),
                )
            }
            Step::Inspect | Step::Connected => return Ok(Next::Finished),
        };
        self.step = step;
        Ok(next)
    }
}
