//! The steps of a job at one end, and the sequence of transfers that makes each probe.

use crate::{Fabric, Transfer};
use rdmatrix_proto::{
    ConnectionSet, Endpoint, Failure, Hops, Open, Probe, Reading, Reply, Route, Side,
};

/// A connection that has failed is `None`, and takes no part in later steps.
pub struct JobEnd<C> {
    probe: Probe,
    side: Side,
    carries_turns: bool,
    connections: Vec<Option<C>>,
}

fn sequence(probe: Probe) -> &'static [Transfer] {
    match probe {
        Probe::Reach => &[
            Transfer::SmallWrites,
            Transfer::ReadBack,
            Transfer::LargeWrite,
        ],
        Probe::Latency => &[Transfer::SmallWrites, Transfer::ReadBack],
        Probe::Rping => &[Transfer::Ping],
        Probe::WriteBw | Probe::ReadBw | Probe::SendBw => &[Transfer::Stream],
        Probe::Ip => &[Transfer::Datagram],
        Probe::Trace | Probe::Loss => &[],
    }
}

impl<C> JobEnd<C> {
    pub async fn open<F: Fabric<Connection = C>>(fabric: &F, order: Open) -> (Self, Reply) {
        let (side, spec) = (order.side(), order.spec.unwrap_or_default());
        let (routes, skip) = (Route::unpack(&order.routes), ConnectionSet(order.skip));
        let size = routes.len();
        let mut wanted = Vec::with_capacity(size);
        for (index, connection) in routes.enumerate() {
            if !skip.has(index) {
                wanted.push(connection);
            }
        }

        let mut outcomes = fabric.open(&spec, side, wanted).await.into_iter();
        let (mut connections, mut reply) = (Vec::with_capacity(size), Reply::of_size(size));
        reply.endpoints.reserve_exact(size * Endpoint::BYTES);
        for index in 0..size {
            let outcome = if skip.has(index) {
                None
            } else {
                outcomes.next()
            };
            let (connection, endpoint) = match outcome {
                Some(Ok((connection, endpoint))) => (Some(connection), endpoint),
                Some(Err(failure)) => {
                    reply.add_failure(index, failure.at(side));
                    (None, Endpoint::default())
                }
                None => (None, Endpoint::default()),
            };
            connections.push(connection);
            endpoint.pack(&mut reply.endpoints);
        }
        let mut job = Self {
            probe: spec.probe(),
            side,
            carries_turns: spec.carries_turns,
            connections,
        };
        if side == Side::Source {
            job.connect(fabric, order.peers, &mut reply).await;
        }
        (job, reply)
    }

    pub fn size(&self) -> usize {
        self.connections.len()
    }

    pub fn is_timed(&self) -> bool {
        self.probe.description().is_timed
    }

    /// If the job carries turns, takes its one connection.
    pub fn take_link(&mut self) -> Option<(Side, C)> {
        let link = self
            .connections
            .first_mut()?
            .take_if(|_| self.carries_turns)?;
        Some((self.side, link))
    }

    /// Frees the connections that have failed at the other end.
    pub fn skip(&mut self, skipped: ConnectionSet) {
        for index in (0..self.size()).filter(|index| skipped.has(*index)) {
            self.connections[index] = None;
        }
    }

    fn live(&mut self) -> Vec<&mut C> {
        let mut live = Vec::with_capacity(self.size());
        live.extend(self.connections.iter_mut().flatten());
        live
    }

    /// Gives each live connection its outcome, and frees those for which `note` returns a failure.
    fn settle<T>(
        &mut self,
        outcomes: Vec<T>,
        reply: &mut Reply,
        note: impl Fn(usize, T, &mut Reply) -> Result<(), Failure>,
    ) {
        let all = self.connections.iter_mut().enumerate();
        let live = all.filter(|(_, connection)| connection.is_some());
        for ((index, connection), outcome) in live.zip(outcomes) {
            if let Err(failure) = note(index, outcome, reply) {
                *connection = None;
                reply.add_failure(index, failure.at(self.side));
            }
        }
    }

    pub async fn connect<F: Fabric<Connection = C>>(
        &mut self,
        fabric: &F,
        peers: Vec<u8>,
        reply: &mut Reply,
    ) {
        let (mut peers, mut pairs) = (peers.as_slice(), Vec::with_capacity(self.size()));
        for connection in &mut self.connections {
            // What cannot be read connects to nothing, and so fails.
            let peer = Endpoint::unpack(&mut peers).unwrap_or_default();
            pairs.extend(connection.as_mut().map(|connection| (connection, peer)));
        }
        let outcomes = fabric.connect(pairs).await;
        self.settle(outcomes, reply, |_, outcome, _| outcome);
    }

    /// A connection's reading is that of the probe's first transfer.
    pub async fn start<F: Fabric<Connection = C>>(mut self, fabric: &F) -> Reply {
        let mut reply = Reply::of_size(self.size());
        reply.readings.resize(self.size(), Reading::default());
        if self.probe == Probe::Trace {
            let outcomes = fabric.trace(self.live()).await;
            reply.traces.resize(self.size(), Hops::default());
            self.settle(outcomes, &mut reply, |index, routers, reply| {
                reply.traces[index].routers = routers?;
                Ok(())
            });
        }
        for (number, transfer) in sequence(self.probe).iter().enumerate() {
            let outcomes = fabric.transfer(self.live(), *transfer).await;
            self.settle(outcomes, &mut reply, |index, outcome, reply| {
                let reading = outcome?;
                if number == 0 {
                    reply.readings[index] = reading;
                }
                Ok(())
            });
        }
        reply
    }

    pub async fn inspect<F: Fabric<Connection = C>>(mut self, fabric: &F) -> Reply {
        let mut reply = Reply::of_size(self.size());
        let tells_delivery = matches!(self.probe, Probe::Reach | Probe::Ip);
        let arrivals = fabric.inspect(self.live()).await;
        self.settle(arrivals, &mut reply, |index, arrival, reply| {
            if tells_delivery {
                reply.set_delivery(index, arrival.small);
            }
            arrival.whole
        });
        reply
    }
}
