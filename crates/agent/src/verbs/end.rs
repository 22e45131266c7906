//! One end of one link, through the steps of its job.

use super::sending::{Sender, microseconds};
use super::{datagram, log_failure, port::Port, queues::Queues};
use crate::rping::{self, PATIENCE, Talk};
use crate::{Arrival, Outcome, Transfer};
use rdmatrix_proto::{Endpoint, Failure, Probe, Reading, Reason, Route, Side, Spec, Stage};
use rdmatrix_verbs::{Cancel, CmId, Listener, Remote};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{net::UdpSocket, sync::Arc};

const PING_BYTES: usize = 64;
/// A listener is ended by its job's last step, or by the end of the stream, long before this.
const LISTENING: Duration = Duration::from_secs(3600);

pub struct End {
    queues: Option<Queues>,
    listener: Option<Listener>,
    socket: Option<UdpSocket>,
    /// The text that an rping server was sent.
    heard: Option<Vec<u8>>,
    /// Why the destination could not take a connection.
    trouble: Option<Failure>,
    /// Set while rdma_cm is asked to connect.
    pub dialling: Arc<AtomicBool>,
    pub port: Arc<Port>,
    spec: Spec,
    side: Side,
    route: Route,
    peer: Endpoint,
}

impl End {
    pub fn open(port: Arc<Port>, spec: Spec, side: Side, route: Route) -> Outcome<(Self, Endpoint)> {
        let peer = Endpoint::default();
        let mut end = Self {
            queues: None,
            listener: None,
            socket: None,
            heard: None,
            trouble: None,
            dialling: Arc::default(),
            port,
            spec,
            side,
            route,
            peer,
        };
        if route.global && route.remote_lid == 0 && spec.probe() != Probe::Ip {
            datagram::prime(&end.port, &route);
        }
        let endpoint = end.make_resources()?;
        Ok((end, endpoint))
    }

    fn by_cm(&self) -> bool {
        self.spec.by_cm || self.spec.probe() == Probe::Rping
    }

    fn make_resources(&mut self) -> Outcome<Endpoint> {
        if self.spec.probe() == Probe::Ip {
            let (socket, port) = datagram::bind(&self.port, &self.route)?;
            self.socket = Some(socket);
            return Ok(Endpoint { number: port.into(), ..Default::default() });
        }
        if !self.by_cm() {
            let mut queues = Queues::new(&self.port.pool()?, &self.port, self.spec, self.side, &self.route)?;
            (0..self.spec.queue_pairs).try_for_each(|_| queues.add_own(&self.port, &self.route))?;
            return Ok(self.queues.insert(queues).endpoint());
        }
        if self.side == Side::Source {
            return Ok(Endpoint::default());
        }
        let listener = Listener::bind(datagram::local(&self.route), self.spec.traffic_class as u8)?;
        let (pool, number) = (self.port.pool_for(listener.id())?, listener.port().into());
        self.listener = Some(listener);
        if self.spec.probe() != Probe::Rping {
            self.queues = Some(Queues::new(&pool, &self.port, self.spec, self.side, &self.route)?);
        }
        Ok(Endpoint { number, ..self.queues.as_ref().map(Queues::endpoint).unwrap_or_default() })
    }

    /// rdma_cm connects later, in the source's first transfer.
    pub fn connect(&mut self, peer: Endpoint) -> Outcome<()> {
        self.peer = peer;
        match &self.queues {
            Some(queues) if !self.by_cm() => queues.connect(&self.port, &self.route, &self.peer),
            _ => Ok(()),
        }
    }

    /// Whether this end has work to do while its peer sends.
    pub fn listens(&self) -> bool {
        self.side == Side::Destination && (self.listener.is_some() || self.spec.probe() == Probe::SendBw)
    }

    pub fn listen(&mut self, cancel: &Cancel) -> Outcome<()> {
        // The source sees and reports a failure of the fabric. One of this host's own, only this end can tell.
        let is_own = |failure: &Failure| failure.is_untested() && failure.reason() != Reason::Cancelled;
        self.trouble = self.serve(cancel).err().filter(is_own);
        self.trouble.inspect(log_failure);
        Ok(())
    }

    fn serve(&mut self, cancel: &Cancel) -> Outcome<()> {
        if let Some(listener) = &self.listener {
            for _ in 0..self.spec.queue_pairs {
                let id = listener.request(cancel.within(LISTENING, Stage::CmConnect))?;
                let domain = Arc::clone(&self.port.pool_for(&id)?.domain);
                match &mut self.queues {
                    Some(queues) => queues
                        .add_of_cm(id)?
                        .answer(cancel.within(self.port.connect_patience(), Stage::CmConnect))?,
                    None => {
                        let mut talk = Talk::answer(id, Some(domain), PING_BYTES, cancel)?;
                        while talk.echo(|text| self.heard = Some(text.to_vec()))? {}
                    }
                }
            }
        }
        match &mut self.queues {
            Some(queues) if self.spec.probe() == Probe::SendBw => queues.absorb_sends(cancel),
            _ => Ok(()),
        }
    }

    fn resolve(&self, cancel: &Cancel) -> Outcome<CmId> {
        let (from, to) = (datagram::local(&self.route), datagram::remote(&self.route, self.peer.number));
        CmId::resolve(Some(from), to, self.spec.traffic_class as u8, cancel, PATIENCE)
    }

    fn while_dialling<T>(&self, dial: impl FnOnce() -> T) -> T {
        self.dialling.store(true, Ordering::Relaxed);
        let outcome = dial();
        self.dialling.store(false, Ordering::Relaxed);
        outcome
    }

    fn dial(&self, cancel: &Cancel) -> Outcome<Queues> {
        let first = self.resolve(cancel)?;
        let pool = self.port.pool_for(&first)?;
        let mut id = Some(first);
        let mut queues = Queues::new(&pool, &self.port, self.spec, self.side, &self.route)?;
        let reads = u32::from(queues.reads).min(self.peer.reads) as u8;
        for _ in 0..self.spec.queue_pairs {
            let id = id.take().map_or_else(|| self.resolve(cancel), Ok)?;
            self.while_dialling(|| {
                queues.add_of_cm(id)?.dial(
                    reads,
                    self.spec.retries(),
                    cancel.within(self.port.connect_patience(), Stage::CmConnect),
                )
            })?;
        }
        Ok(queues)
    }

    fn ping_text(&self) -> Vec<u8> {
        rping::text(0, &format!("{:016x} ", self.spec.nonce), PING_BYTES)
    }

    fn ping(&self, cancel: &Cancel) -> Outcome<Reading> {
        let id = self.resolve(cancel)?;
        let domain = Arc::clone(&self.port.pool_for(&id)?.domain);
        let mut talk = self.while_dialling(|| {
            Talk::dial(id, Some(domain), PING_BYTES, cancel, self.port.connect_patience())
        })?;
        let (text, started) = (self.ping_text(), Instant::now());
        let echoed = talk.ping(&text)? == text;
        let reading = Reading { value: microseconds(started.elapsed()), ..Default::default() };
        echoed.then_some(reading).ok_or(Failure::new(Stage::Ping, Reason::WrongData))
    }

    fn sender<'a>(&'a mut self, cancel: &'a Cancel) -> Outcome<Sender<'a>> {
        let queues = self.queues.take().map_or_else(|| self.dial(cancel), Ok)?;
        let peer = Remote { address: self.peer.address, key: self.peer.rkey };
        Ok(Sender {
            queues: self.queues.insert(queues),
            port: &self.port,
            peer,
            cancel,
            until: Instant::now() + self.spec.transfer_time(),
        })
    }

    pub fn transfer(&mut self, what: Transfer, cancel: &Cancel) -> Outcome<Reading> {
        match (what, &self.socket) {
            (_, Some(socket)) => {
                let to = datagram::remote(&self.route, self.peer.number);
                datagram::send(socket, to, self.spec.nonce, cancel).map(|()| Reading::default())
            }
            (Transfer::Datagram, None) => Err(Failure::new(Stage::Path, Reason::NoAddress)),
            (Transfer::Ping, _) => self.ping(cancel),
            (Transfer::SmallWrites, _) => self.sender(cancel)?.small_writes(),
            (Transfer::ReadBack, _) => self.sender(cancel)?.read_back(),
            (Transfer::LargeWrite, _) => self.sender(cancel)?.large_write(),
            (Transfer::Stream, _) => self.sender(cancel)?.stream(),
        }
    }

    pub fn inspect(&mut self) -> Outcome<Arrival> {
        let whole = match (self.trouble, &self.queues, &self.socket) {
            (Some(trouble), ..) => Err(trouble),
            (_, Some(queues), _) => return queues.inspect(),
            (_, _, Some(socket)) => datagram::receive(socket, self.spec.nonce),
            _ => match &self.heard {
                Some(text) if *text == self.ping_text() => Ok(()),
                Some(_) => Err(Failure::new(Stage::Verify, Reason::WrongData)),
                None => Err(Failure::new(Stage::Verify, Reason::NothingArrived)),
            },
        };
        Ok(Arrival { small: whole.is_ok(), whole })
    }
}
