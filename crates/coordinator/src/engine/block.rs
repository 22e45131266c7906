//! The jobs between some sources and some destinations, which take each step together. A host then has one order and
//! one reply for all its peers in the block.

use super::job::{self, Job, Next, Step};
use rdmatrix_plan::schedule::BatchId;
use rdmatrix_proto::order::Step as Order;
use rdmatrix_proto::{Connect, Endpoint, FailedConnection, Open, Proceed, Reply, Side, Spec};
use rdmatrix_run::HostId;
use rdmatrix_run::time::Moment;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Live,
    /// It has its results.
    Ended,
    /// One of its hosts was lost.
    Void,
}

struct Pair {
    id: BatchId,
    job: Job,
    standing: Standing,
    /// Its part of the next order.
    next: Option<Order>,
}

/// What one host has in hand, as a source or as a destination.
struct End {
    host: HostId,
    side: Side,
    /// Places in `Block::pairs`, in the order of its connections.
    pairs: Vec<usize>,
    is_open: bool,
    owes_reply: bool,
}

pub struct Block {
    spec: Spec,
    pairs: Vec<Pair>,
    ends: Vec<End>,
    pub step: Step,
    /// When that step began.
    since: Duration,
}

/// The first `count` bits.
fn bits(count: usize) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

/// Cuts one pair's part from a reply. `endpoints` is what is left of those.
fn part_of(reply: &Reply, first: usize, size: usize, endpoints: &mut &[u8]) -> Reply {
    let whole = *endpoints;
    let has_endpoints = (0..size).all(|_| Endpoint::unpack(endpoints).is_some());
    let length = if has_endpoints {
        whole.len() - endpoints.len()
    } else {
        0
    };
    let of_pair = |failed: &FailedConnection| {
        let index = (failed.index as usize)
            .checked_sub(first)
            .filter(|index| *index < size)?;
        Some(FailedConnection {
            index: index as u32,
            ..*failed
        })
    };
    Reply {
        failed: reply.failed.iter().filter_map(of_pair).collect(),
        endpoints: whole[..length].to_vec(),
        readings: reply
            .readings
            .get(first..first + size)
            .unwrap_or_default()
            .to_vec(),
        inspected: reply.inspected >> first & bits(size),
        delivered: reply.delivered >> first & bits(size),
        ..Reply::of_size(size)
    }
}

impl Block {
    /// Each job comes with its first order, unless it has ended already.
    pub fn new(spec: Spec, jobs: impl Iterator<Item = (BatchId, Job, Option<Order>)>) -> Self {
        let (mut pairs, mut ends) = (
            Vec::with_capacity(jobs.size_hint().1.unwrap_or(0)),
            Vec::<End>::new(),
        );
        for (id, job, next) in jobs {
            for side in [Side::Source, Side::Destination] {
                let host = job.host(side);
                match ends
                    .iter_mut()
                    .find(|end| (end.host, end.side) == (host, side))
                {
                    Some(end) => end.pairs.push(pairs.len()),
                    None => ends.push(End {
                        host,
                        side,
                        pairs: vec![pairs.len()],
                        is_open: false,
                        owes_reply: false,
                    }),
                }
            }
            let standing = if next.is_some() {
                Standing::Live
            } else {
                Standing::Ended
            };
            pairs.push(Pair {
                id,
                job,
                standing,
                next,
            });
        }
        Self {
            spec,
            pairs,
            ends,
            step: Step::OpenDestination,
            since: Duration::ZERO,
        }
    }

    /// Joins the parts of an end's order. The connections of a pair that is over are skipped.
    fn joined_order(&mut self, end: usize) -> Order {
        let (mut routes, mut peers, mut skip, mut first) = (Vec::new(), Vec::new(), 0, 0);
        let End { pairs, side, .. } = &self.ends[end];
        let append = |all: &mut Vec<u8>, part: &[u8]| {
            all.reserve((part.len() * pairs.len()).saturating_sub(all.len()));
            all.extend_from_slice(part);
        };
        for place in pairs {
            let pair = &mut self.pairs[*place];
            let size = pair.job.size();
            let skipped = match pair.next.take() {
                Some(Order::Open(part)) => {
                    append(&mut routes, &part.routes);
                    append(&mut peers, &part.peers);
                    part.skip
                }
                // A source that has refused its order has sent no endpoints.
                Some(Order::Connect(part)) if !part.peers.is_empty() => {
                    append(&mut peers, &part.peers);
                    part.skip
                }
                Some(Order::Start(part) | Order::Inspect(part)) => part.skip,
                _ => {
                    peers.resize(peers.len() + size * Endpoint::BYTES, 0);
                    bits(size)
                }
            };
            skip |= skipped << first;
            first += size;
        }
        match self.step {
            Step::OpenDestination | Step::OpenSource => Order::Open(Open {
                spec: Some(self.spec),
                side: (*side).into(),
                routes,
                peers,
                skip,
            }),
            Step::Connect => Order::Connect(Connect { peers, skip }),
            Step::Connected | Step::Queued | Step::Start => Order::Start(Proceed { skip }),
            Step::Inspect => Order::Inspect(Proceed { skip }),
        }
    }

    /// Gives the orders that begin a step, and those that free the ends that have nothing left.
    pub fn begin(
        &mut self,
        step: Step,
        now: Duration,
        moment: Moment,
    ) -> Vec<(HostId, Side, Order)> {
        (self.step, self.since) = (step, now);
        if step == Step::Start {
            for pair in self
                .pairs
                .iter_mut()
                .filter(|pair| pair.standing == Standing::Live)
            {
                pair.next = pair.job.start(now, moment);
            }
        }
        let mut orders = Vec::new();
        for place in 0..self.ends.len() {
            let end = &mut self.ends[place];
            let (host, side) = (end.host, end.side);
            let is_live = |pair: &usize| self.pairs[*pair].standing == Standing::Live;
            if !end.pairs.iter().any(is_live) {
                if std::mem::take(&mut end.is_open) {
                    orders.push((host, side, Order::Close(Proceed::default())));
                }
            } else if step.side() == Some(side) {
                if !end.is_open {
                    end.pairs.retain(is_live);
                }
                // The last step of either side frees it.
                (end.is_open, end.owes_reply) =
                    (!matches!(step, Step::Start | Step::Inspect), true);
                orders.push((host, side, self.joined_order(place)));
            }
        }
        orders
    }

    pub fn take_reply(
        &mut self,
        (host, side): (HostId, Side),
        reply: &Reply,
        now: Duration,
        moment: Moment,
    ) -> Result<(), &'static str> {
        let is_owing = |end: &&mut End| (end.host, end.side) == (host, side) && end.owes_reply;
        let end = self
            .ends
            .iter_mut()
            .find(is_owing)
            .ok_or("a reply that it did not owe")?;
        let size: usize = end
            .pairs
            .iter()
            .map(|place| self.pairs[*place].job.size())
            .sum();
        if reply.size as usize != size {
            return Err("a reply with the wrong number of connections");
        }
        let was_held_up = self.step == Step::Start && job::was_held_up(reply);
        let (mut first, mut endpoints) = (0, reply.endpoints.as_slice());
        for place in &end.pairs {
            let pair = &mut self.pairs[*place];
            let part = part_of(reply, first, pair.job.size(), &mut endpoints);
            first += pair.job.size();
            if pair.standing != Standing::Live {
                continue;
            }
            match pair.job.advance(part, now, moment)? {
                Next::Send(_, order) => pair.next = Some(order),
                Next::Connected => {}
                Next::Abandoned | Next::Finished => pair.standing = Standing::Ended,
            }
            if was_held_up {
                pair.job.note_hold_up(moment);
            }
        }
        end.owes_reply = false;
        Ok(())
    }

    /// Its pairs get no result, and the others go on. Says whether the block was waiting for it.
    pub fn forget(&mut self, host: HostId) -> bool {
        let mut was_awaited = false;
        for end in self.ends.iter_mut().filter(|end| end.host == host) {
            was_awaited |= end.owes_reply;
            (end.is_open, end.owes_reply) = (false, false);
            for place in &end.pairs {
                let pair = &mut self.pairs[*place];
                if pair.standing == Standing::Live {
                    (pair.standing, pair.next) = (Standing::Void, None);
                }
            }
        }
        was_awaited
    }

    pub fn awaited(&self) -> impl Iterator<Item = HostId> {
        self.ends
            .iter()
            .filter(|end| end.owes_reply)
            .map(|end| end.host)
    }

    /// The deadline of the step in hand, if that has passed.
    pub fn missed_deadline(&self, now: Duration) -> Option<Duration> {
        Some(job::deadline(&self.spec, self.step)).filter(|deadline| now - self.since > *deadline)
    }

    /// The jobs that have results.
    pub fn ended(&self) -> impl Iterator<Item = (BatchId, &Job)> {
        let ended = self
            .pairs
            .iter()
            .filter(|pair| pair.standing == Standing::Ended);
        ended.map(|pair| (pair.id, &pair.job))
    }

    /// Whether some connection has failed, or may have waited for a lost host.
    pub fn has_waited(&self) -> bool {
        self.pairs
            .iter()
            .any(|pair| pair.standing == Standing::Void || pair.job.has_failure())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rdmatrix_proto::{Failure, Reason, Route, Stage};

    fn opened(numbers: &[u32]) -> Reply {
        let mut reply = Reply::of_size(numbers.len());
        for &number in numbers {
            Endpoint {
                number,
                ..Endpoint::default()
            }
            .pack(&mut reply.endpoints);
        }
        reply
    }

    #[test]
    fn a_source_that_refuses_shifts_no_other_sources_endpoint() {
        let (spec, now, moment) = (Spec::default(), Duration::ZERO, Moment(0));
        let jobs = [0, 1].into_iter().map(|source| {
            let path = [Ok([Route::default(); 2])].into_iter();
            let (job, first) = Job::open(spec, [HostId(source), HostId(2)], path, now, moment);
            (source, job, first)
        });
        let (mut block, mut refusal) = (Block::new(spec, jobs), Reply::of_size(1));
        refusal.add_failure(0, Failure::new(Stage::Path, Reason::BeyondLimits));
        block.begin(Step::OpenDestination, now, moment);
        block
            .take_reply(
                (HostId(2), Side::Destination),
                &opened(&[7, 8]),
                now,
                moment,
            )
            .unwrap();
        block.begin(Step::OpenSource, now, moment);
        for (source, reply) in [(0, refusal), (1, opened(&[9]))] {
            block
                .take_reply((HostId(source), Side::Source), &reply, now, moment)
                .unwrap();
        }
        let expected = Connect {
            peers: opened(&[0, 9]).endpoints,
            skip: 1,
        };
        assert_eq!(
            block.begin(Step::Connect, now, moment),
            [(HostId(2), Side::Destination, Order::Connect(expected))]
        );
    }
}
