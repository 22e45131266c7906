//! The links over which hosts give each other their turns in the rounds.
//!
//! The schedule still releases every flow. Where a link works, that comes long after the flow has begun, and so need
//! not hurry. Where one does not, the hosts at its ends report at once and are released at once.

use super::job::{Job, Next};
use crate::fleet::Fleet;
use rdmatrix_plan::schedule::{BatchId, Ring};
use rdmatrix_proto::order::Step as Order;
use rdmatrix_proto::{Proceed, Reply, Side};
use rdmatrix_run::HostId;
use rdmatrix_run::time::Moment;
use std::time::Duration;

/// Marks the job of a link. The bits below it name the host that takes turns from it.
const LINK: u64 = 1 << 31;

enum LinkState {
    Connecting(Box<Job>),
    Up,
    Down,
}

pub struct Relay {
    ring: Ring,
    /// For each host, that of the link to it.
    links: Vec<LinkState>,
    /// The upper half of the ids of this execution's jobs.
    epoch: u64,
    /// How long an agent takes turns without hearing from the coordinator.
    pub lease: Duration,
    /// How many flows began without the coordinator.
    pub relayed_flows: usize,
}

impl Relay {
    pub fn new(ring: Ring, hosts: usize, epoch: u64, lease: Duration) -> Self {
        Self {
            ring,
            links: (0..hosts).map(|_| LinkState::Down).collect(),
            epoch: epoch << 32,
            lease,
            relayed_flows: 0,
        }
    }

    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    /// The job whose end is the batch's turn.
    pub fn job_before(&self, id: BatchId) -> Option<u64> {
        Some(self.epoch | u64::from(self.ring.before(id)?))
    }

    pub fn is_of_link(&self, reply: &Reply) -> bool {
        reply.job & !(LINK - 1) == self.epoch | LINK
    }

    fn order(&self, fleet: &mut Fleet, taker: HostId, host: HostId, step: Order) {
        let order = rdmatrix_proto::Order {
            job: self.epoch | LINK | u64::from(taker.0),
            step: Some(step),
        };
        fleet.order(host, order, Duration::ZERO);
    }

    /// The giver and the taker.
    fn ends(&self, taker: HostId) -> impl Iterator<Item = HostId> + use<> {
        let link = self.ring.link_to(taker);
        link.into_iter().flat_map(move |link| [link.from, taker])
    }

    pub fn open(&mut self, fleet: &mut Fleet, job: Job, first: Order) {
        let taker = job.host(Side::Destination);
        self.order(fleet, taker, taker, first);
        self.links[taker.index()] = LinkState::Connecting(Box::new(job));
    }

    /// Gives both ends the same order.
    fn change(&mut self, fleet: &mut Fleet, taker: HostId, state: LinkState, order: &Order) {
        self.links[taker.index()] = state;
        let is_up = |taker: HostId| matches!(self.links[taker.index()], LinkState::Up);
        for host in self.ends(taker) {
            self.order(fleet, taker, host, order.clone());
            let has_links = is_up(host) && self.ring.taker(host).is_some_and(is_up);
            fleet.set_relayed(host, has_links && self.ring.is_regular(host));
        }
    }

    fn close(&mut self, fleet: &mut Fleet, taker: HostId) {
        if !matches!(self.links[taker.index()], LinkState::Down) {
            self.change(
                fleet,
                taker,
                LinkState::Down,
                &Order::Close(Proceed::default()),
            );
        }
    }

    pub fn take_reply(&mut self, fleet: &mut Fleet, from: HostId, reply: Reply) {
        let taker = HostId((reply.job & (LINK - 1)) as u32);
        if taker.index() >= self.links.len() || self.ends(taker).all(|host| host != from) {
            return;
        }
        let next = match &mut self.links[taker.index()] {
            LinkState::Connecting(job) if job.takes_reply_from(from) => job
                .advance(reply, fleet.now, Moment(0))
                .ok()
                .map(|next| (job.hosts, next)),
            _ => None,
        };
        match next {
            Some(([giver, _], Next::Send(Side::Source, order))) => {
                self.order(fleet, taker, giver, order)
            }
            Some((_, Next::Send(Side::Destination, order))) => {
                self.order(fleet, taker, taker, order)
            }
            Some((_, Next::Connected)) => {
                self.change(
                    fleet,
                    taker,
                    LinkState::Up,
                    &Order::Start(Proceed::default()),
                );
            }
            _ => {
                tracing::debug!("the link that gives host {} its turns is lost", taker.0);
                self.close(fleet, taker);
            }
        }
    }

    /// For a host that has left out a flow, whose turn it will never hand on.
    pub fn bypass(&mut self, fleet: &mut Fleet, host: HostId) {
        for taker in [host].into_iter().chain(self.ring.taker(host)) {
            self.close(fleet, taker);
        }
    }

    pub fn close_all(&mut self, fleet: &mut Fleet) {
        tracing::info!(
            "{} flows got their turn from a neighbour",
            self.relayed_flows
        );
        for taker in HostId::all(self.links.len()) {
            self.close(fleet, taker);
        }
    }
}
