//! One end of one link, through the steps of its job.

use super::ping_server::{ExpectedPing, PING_BYTES};
use super::sending::{Sender, microseconds};
use super::{
    datagram, gpus::ChosenGpu, is_own_trouble, log_failure, pool::Pool, port::Port, queues::Queues,
    trace,
};
use crate::rping::{self, PATIENCE, Talk};
use crate::{Arrival, Outcome, Transfer};
use rdmatrix_proto::{
    Address, Endpoint, Failure, Probe, Reading, Reason, Route, Side, Spec, Stage,
};
use rdmatrix_verbs::{Cancel, CmId, Listener, Remote};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{net::UdpSocket, sync::Arc};

/// A listener is ended by its job's last step, or by the end of the stream, long before this.
const LISTENING: Duration = Duration::from_secs(3600);

/// What an end can be. A connection ends before the listener that took it, so its queues come first.
enum Role {
    /// Either end of the UDP probe.
    Datagrams(UdpSocket),
    /// Either end of a trace.
    Tracing(UdpSocket),
    /// Either end of queue pairs that are connected out of band.
    Direct(Queues),
    /// The source of a transfer through rdma_cm, which connects in its first one.
    Caller(Option<Queues>),
    Callee(Queues, Listener),
    PingClient,
    PingServer(ExpectedPing),
}

/// What is the same in every role.
struct Terms {
    port: Arc<Port>,
    spec: Spec,
    side: Side,
    route: Route,
    gpu: Option<ChosenGpu>,
    peer: Endpoint,
    /// Set while rdma_cm is asked to connect.
    dialling: Arc<AtomicBool>,
}

pub struct End {
    role: Role,
    terms: Terms,
    /// Why the destination could not take a connection.
    trouble: Option<Failure>,
}

impl Terms {
    fn queues(&self, pool: &Arc<Pool>) -> Outcome<Queues> {
        Queues::new(
            pool,
            &self.port,
            self.spec,
            self.side,
            &self.route,
            self.gpu.as_ref(),
        )
    }

    fn take_role(&self) -> Outcome<(Role, Endpoint)> {
        let Self {
            port,
            spec,
            side,
            route,
            ..
        } = self;
        let is_ping = spec.probe() == Probe::Rping;
        if spec.probe() == Probe::Ip {
            let (socket, number) = datagram::bind(port, route)?;
            return Ok((
                Role::Datagrams(socket),
                Endpoint {
                    number: number.into(),
                    ..Endpoint::default()
                },
            ));
        }
        if spec.probe() == Probe::Trace {
            let (socket, number) = trace::bind(port, route)?;
            return Ok((
                Role::Tracing(socket),
                Endpoint {
                    number: number.into(),
                    ..Endpoint::default()
                },
            ));
        }
        if !spec.goes_by_ip() {
            let mut queues = self.queues(&port.pool()?)?;
            for _ in 0..spec.queue_pairs {
                queues.add_own(port, route)?;
            }
            let endpoint = queues.endpoint();
            return Ok((Role::Direct(queues), endpoint));
        }
        if *side == Side::Source {
            return Ok((
                if is_ping {
                    Role::PingClient
                } else {
                    Role::Caller(None)
                },
                Endpoint::default(),
            ));
        }
        let (address, class) = (datagram::local(route), spec.traffic_class as u8);
        if is_ping {
            let expected = ExpectedPing::new(port, address, class, self.ping_text())?;
            let endpoint = Endpoint {
                number: expected.number().into(),
                ..Endpoint::default()
            };
            return Ok((Role::PingServer(expected), endpoint));
        }
        let listener = Listener::bind(address, class)?;
        let (pool, number) = (port.pool_for(listener.id())?, listener.port().into());
        let queues = self.queues(&pool)?;
        let endpoint = Endpoint {
            number,
            ..queues.endpoint()
        };
        Ok((Role::Callee(queues, listener), endpoint))
    }

    fn resolve(&self, cancel: &Cancel) -> Outcome<CmId> {
        let (from, to) = (
            datagram::local(&self.route),
            datagram::remote(&self.route, self.peer.number),
        );
        CmId::resolve(
            Some(from),
            to,
            self.spec.traffic_class as u8,
            cancel,
            PATIENCE,
        )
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
        let mut queues = self.queues(&pool)?;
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
            Talk::dial(
                id,
                Some(domain),
                PING_BYTES,
                cancel,
                self.port.connect_patience(),
            )
        })?;
        let (text, started) = (self.ping_text(), Instant::now());
        let echoed = talk.ping(&text)? == text;
        let reading = Reading {
            value: microseconds(started.elapsed()),
            ..Default::default()
        };
        echoed
            .then_some(reading)
            .ok_or(Failure::new(Stage::Ping, Reason::WrongData))
    }

    fn send(&self, queues: &Queues, what: Transfer, cancel: &Cancel) -> Outcome<Reading> {
        let peer = Remote {
            address: self.peer.address,
            key: self.peer.rkey,
        };
        let peer_messages = match self.peer.gpu_address {
            0 => peer,
            address => Remote {
                address,
                key: self.peer.gpu_rkey,
            },
        };
        let until = Instant::now() + self.spec.transfer_time();
        let sender = Sender {
            queues,
            port: &self.port,
            peer,
            peer_messages,
            cancel,
            until,
        };
        match what {
            Transfer::SmallWrites => sender.small_writes(),
            Transfer::ReadBack => sender.read_back(),
            Transfer::LargeWrite => sender.large_write(),
            Transfer::Stream => sender.stream(),
            Transfer::Ping | Transfer::Datagram => Err(not_its_part()),
        }
    }
}

/// Only a coordinator that breaks the protocol asks an end for what its role cannot do.
fn not_its_part() -> Failure {
    Failure::new(Stage::Path, Reason::BeyondLimits)
}

impl End {
    pub fn open(
        port: Arc<Port>,
        spec: Spec,
        side: Side,
        route: Route,
        gpu: Option<ChosenGpu>,
    ) -> Outcome<(Self, Endpoint)> {
        if route.global && route.remote_lid == 0 && spec.probe() != Probe::Ip {
            datagram::prime(&port, &route);
        }
        let terms = Terms {
            port,
            spec,
            side,
            route,
            gpu,
            peer: Endpoint::default(),
            dialling: Arc::default(),
        };
        let (role, endpoint) = terms.take_role()?;
        Ok((
            Self {
                role,
                terms,
                trouble: None,
            },
            endpoint,
        ))
    }

    pub fn port(&self) -> &Port {
        &self.terms.port
    }

    /// Set while rdma_cm is asked to connect.
    pub fn dialling(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.terms.dialling)
    }

    pub fn connect(&mut self, peer: Endpoint) -> Outcome<()> {
        self.terms.peer = peer;
        match &self.role {
            Role::Direct(queues) => {
                queues.connect(&self.terms.port, &self.terms.route, &self.terms.peer)
            }
            Role::Tracing(_) if self.terms.side == Side::Destination => {
                let Terms {
                    port,
                    route,
                    spec,
                    peer,
                    ..
                } = &self.terms;
                trace::greet(
                    port,
                    route,
                    datagram::remote(route, peer.number),
                    spec.nonce,
                )
            }
            _ => Ok(()),
        }
    }

    pub fn trace(&self, cancel: &Cancel) -> Outcome<Vec<Address>> {
        let Role::Tracing(greeted) = &self.role else {
            return Err(not_its_part());
        };
        let Terms {
            port, route, spec, ..
        } = &self.terms;
        trace::run(greeted, port, route, spec, cancel)
    }

    /// Whether this end has work to do while its peer sends.
    pub fn listens(&self) -> bool {
        match self.role {
            Role::Callee(..) => !self.terms.spec.carries_turns,
            Role::Direct(_) => {
                self.terms.side == Side::Destination && self.terms.spec.probe() == Probe::SendBw
            }
            Role::Datagrams(_)
            | Role::Tracing(_)
            | Role::Caller(_)
            | Role::PingClient
            | Role::PingServer(_) => false,
        }
    }

    pub fn listen(&mut self, cancel: &Cancel) -> Outcome<()> {
        self.trouble = self.serve(cancel).err().filter(is_own_trouble);
        self.trouble.inspect(log_failure);
        Ok(())
    }

    fn serve(&mut self, cancel: &Cancel) -> Outcome<()> {
        let Terms { port, spec, .. } = &self.terms;
        let queues = match &mut self.role {
            Role::Direct(queues) => queues,
            Role::Callee(queues, listener) => {
                while queues.pairs.len() < spec.queue_pairs as usize {
                    let id = listener.request(cancel.within(LISTENING, Stage::CmConnect))?;
                    port.pool_for(&id)?;
                    queues
                        .add_of_cm(id)?
                        .answer(cancel.within(port.connect_patience(), Stage::CmConnect))?;
                }
                queues
            }
            _ => return Ok(()),
        };
        if spec.probe() == Probe::SendBw {
            queues.absorb_sends(cancel)
        } else {
            Ok(())
        }
    }

    pub fn transfer(&mut self, what: Transfer, cancel: &Cancel) -> Outcome<Reading> {
        let terms = &self.terms;
        match &mut self.role {
            Role::Datagrams(socket) => {
                let to = datagram::remote(&terms.route, terms.peer.number);
                datagram::send(socket, to, terms.spec.nonce, cancel).map(|()| Reading::default())
            }
            Role::PingClient => terms.ping(cancel),
            Role::Direct(queues) | Role::Caller(Some(queues)) => terms.send(queues, what, cancel),
            Role::Caller(unconnected) => {
                terms.send(unconnected.insert(terms.dial(cancel)?), what, cancel)
            }
            Role::Callee(..) | Role::PingServer(..) | Role::Tracing(_) => Err(not_its_part()),
        }
    }

    pub fn hand_on(&mut self, job: u64, cancel: &Cancel) -> Outcome<()> {
        match &mut self.role {
            Role::Direct(queues) | Role::Caller(Some(queues)) => queues.send_turn(job, cancel),
            Role::Caller(unconnected) => unconnected
                .insert(self.terms.dial(cancel)?)
                .send_turn(job, cancel),
            _ => Err(not_its_part()),
        }
    }

    pub fn next_turn(&mut self, cancel: &Cancel) -> Outcome<u64> {
        self.serve(cancel)?;
        match &self.role {
            Role::Direct(queues) | Role::Callee(queues, _) => {
                queues.receive_turn(cancel.within(LISTENING, Stage::Stream))
            }
            _ => Err(not_its_part()),
        }
    }

    pub fn inspect(&mut self) -> Outcome<Arrival> {
        let whole = match (self.trouble, &self.role) {
            (Some(trouble), _) => Err(trouble),
            (None, Role::Direct(queues) | Role::Callee(queues, _)) => return queues.inspect(),
            (None, Role::Datagrams(socket)) => datagram::receive(socket, self.terms.spec.nonce),
            (None, Role::PingServer(expected)) => expected.inspect(),
            (None, Role::Tracing(_)) => Ok(()),
            (None, Role::Caller(_) | Role::PingClient) => Err(not_its_part()),
        };
        Ok(Arrival {
            small: whole.is_ok(),
            whole,
        })
    }
}
