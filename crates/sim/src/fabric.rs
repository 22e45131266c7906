//! One simulated host's side of the fabric trait.

use crate::connection::{Connection, Terms};
use crate::effect::{Effect, HEADERS};
use crate::firmware::{self, Firmware};
use crate::mailboxes::Mailbox;
use crate::scenario::{Direction, Fault, Kind, Place};
use crate::shares::Shares;
use crate::world::World;
use parking_lot::Mutex;
use rdmatrix_agent::{Arrival, Fabric, Neighbours, Outcome, Transfer};
use rdmatrix_proto::{
    Address, Endpoint, Failure, GpuRegistration, HostFacts, PortState, Probe, Reading, Reason,
    Route, Side, Spec, Stage,
};
use rdmatrix_run::specs;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio::sync::mpsc;

const RETRIES_EXCEEDED: u32 = 12;
const ETIMEDOUT: i32 = 110;
const ENOMEM: i32 = 12;
const EFAULT: i32 = 14;
const EOPNOTSUPP: i32 = 95;
const GPU_OUT_OF_MEMORY: i32 = 2;
/// What rdma_cm takes for a connection at its source, beside the queue pair.
const CM_CONNECTION: Duration = Duration::from_millis(1);
const ROUND_TRIP_US: f64 = 4.0;
/// The most that one queue pair moves on a card.
const QUEUE_PAIR_GBPS: f64 = 300.0;

pub struct SimFabric {
    pub world: Arc<World>,
    pub host: usize,
    pub random: Mutex<fastrand::Rng>,
    pub firmware: Firmware,
    pub neighbours: Neighbours,
    /// Takes the index of a fault that a probe has set off.
    pub mishaps: mpsc::Sender<usize>,
}

impl SimFabric {
    /// All that happens to any of the link's flows.
    #[inline]
    fn effect(&self, connection: &Connection, from: Place, to: Place) -> Effect {
        if connection.is_clear {
            return Effect::NONE;
        }
        let mut effect = self.world.effect(from, to);
        for cable in connection
            .labels()
            .flat_map(|label| self.world.way(from, to, label))
        {
            self.world.add_effect_of(cable, &mut effect);
        }
        effect
    }

    /// It can meet nothing but other flows to its destination. Its agent then wakes less often.
    fn has_free_way(&self, connection: &Connection) -> bool {
        connection.is_clear && self.world.has_no_bottleneck
    }

    /// Those of the GPUs that a stream's payload leaves and enters.
    fn gpu_faults(&self, connection: &Connection) -> impl Iterator<Item = &Fault> {
        let (out, into) = if connection.spec().probe().fetches() {
            (Direction::In, Direction::Out)
        } else {
            (Direction::Out, Direction::In)
        };
        let ends = [
            (connection.spec().source_in_gpu, connection.own, out),
            (connection.spec().destination_in_gpu, connection.peer, into),
        ];
        ends.into_iter()
            .filter(|(is_in_gpu, ..)| *is_in_gpu)
            .flat_map(|(_, port, direction)| self.world.gpu_faults(port, direction))
    }

    fn register_gpu_memory(&self, port: Place, spec: &Spec) -> Outcome<()> {
        let has = |kind| {
            self.world
                .gpu_faults(port, Direction::Both)
                .any(|fault| fault.kind == kind)
        };
        if has(Kind::GpuBusy) && spec.spares_busy_gpus {
            return Err(Failure::new(Stage::GpuMemory, Reason::GpuInUse));
        }
        if has(Kind::GpuHang) {
            return Err(Failure::new(Stage::GpuMemory, Reason::Timeout));
        }
        if has(Kind::GpuFull) {
            return Err(Failure {
                code: GPU_OUT_OF_MEMORY,
                ..Failure::new(Stage::GpuMemory, Reason::GpuCall)
            });
        }
        if self.world.hosts[self.host]
            .facts
            .gpu
            .as_ref()
            .is_none_or(|facts| facts.peer_memory.is_none() && !facts.offers_dma_buf)
        {
            return Err(Failure::errno(Stage::RegisterGpuMemory, EFAULT));
        }
        self.world
            .port(port)
            .has_registered_gpu
            .store(true, Relaxed);
        Ok(())
    }

    #[inline]
    fn open_link(
        &self,
        terms: &Arc<Terms>,
        nonce: u64,
        route: &Route,
    ) -> Outcome<(Connection, Endpoint)> {
        let (host, spec) = (&self.world.hosts[self.host], &terms.spec);
        let rail = *host
            .rails
            .get(route.port as usize)
            .ok_or(Failure::new(Stage::Path, Reason::PortMissing))?;
        if !host.facts.ports[route.port as usize].has_connections() {
            return Err(Failure::errno(Stage::CreateQueue, EOPNOTSUPP));
        }
        let memlock = host.facts.memlock_bytes;
        if memlock.is_some_and(|limit| specs::locked_bytes(spec, None) > limit) {
            return Err(Failure::errno(Stage::RegisterMemory, ENOMEM));
        }
        if spec.is_in_gpu(terms.side) {
            self.register_gpu_memory((self.host, rail), spec)?;
        }
        let mailbox = match terms.side {
            Side::Destination => host.mailboxes.lock().open(nonce),
            Side::Source => 0,
        };
        let endpoint = Endpoint {
            number: self.host as u32,
            more_numbers: (1..spec.queue_pairs).collect(),
            psn: 0x80_0000,
            address: 1 << 46 | u64::from(mailbox),
            rkey: rail as u32,
            reads: 16,
            ..Endpoint::default()
        };
        let connection = Connection::new(terms, nonce, route, (self.host, rail), mailbox);
        Ok((connection, endpoint))
    }

    fn connect_link(&self, connection: &mut Connection, peer: &Endpoint) -> Outcome<()> {
        connection.peer = (peer.number as usize, peer.rkey as usize);
        connection.is_clear = self.world.is_clear(connection.own, connection.peer);
        if connection.terms.side == Side::Source {
            connection.mailbox = peer.address as u32;
        }
        // RoCE resolves the peer's address, which takes a packet each way.
        let ways = [
            (connection.own, connection.peer),
            (connection.peer, connection.own),
        ];
        let is_cut = |(from, to)| connection.packets().is_cut(&self.world.effect(from, to));
        if connection.global && !connection.is_clear && ways.into_iter().any(is_cut) {
            return Err(Failure::errno(Stage::ConnectQueue, ETIMEDOUT));
        }
        Ok(())
    }

    fn chance(&self) -> f64 {
        self.random.lock().f64()
    }

    fn shortfall(&self) -> f64 {
        let drawn = self.random.lock().choice(&self.world.shortfalls).copied();
        drawn.unwrap_or_else(|| self.world.noise * self.chance())
    }

    /// Whether a stream that is under way still gets its packets and their acknowledgements through.
    fn still_flows(&self, connection: &Connection) -> bool {
        if connection.is_clear {
            return true;
        }
        let (from, to) = connection.payload_ends();
        connection.passes(&self.effect(connection, from, to), connection.spec().size)
            && connection.passes(&self.effect(connection, to, from), 0)
            && !self
                .gpu_faults(connection)
                .any(|fault| fault.kind == Kind::GpuDrop)
    }

    /// Says whether the destination is still there to receive.
    fn deliver(&self, connection: &Connection, small: bool, whole: bool) -> bool {
        let mut mailboxes = self.world.hosts[connection.peer.0].mailboxes.lock();
        let Some(mailbox) = mailboxes.get(connection.mailbox, connection.nonce) else {
            return false;
        };
        (mailbox.small, mailbox.whole) = (mailbox.small || small, whole);
        true
    }

    /// What the cables between switches let through of all the link's flows together, which would otherwise
    /// move `carried`.
    fn through_cables(&self, connection: &Connection, shares: &Shares<'_>, carried: f64) -> f64 {
        let (from, to) = connection.payload_ends();
        let mut of_flows = Vec::new();
        for (label, shares) in connection.labels().zip(&shares.of_flows) {
            let mut gbps = carried;
            for (cable, share) in self.world.way(from, to, label).zip(shares) {
                let mut effect = Effect::NONE;
                self.world.add_effect_of(cable, &mut effect);
                gbps = effect.after_loss(
                    gbps.min(share.gbps())
                        .min(effect.gbps / f64::from(share.most)),
                );
            }
            of_flows.push(gbps);
        }
        let slowest = of_flows.iter().copied().fold(carried, f64::min);
        let most = slowest * f64::from(Spec::lead_among(connection.spec().queue_pairs));
        of_flows
            .iter()
            .map(|gbps| gbps.min(most))
            .reduce(|a, b| a + b)
            .map_or(carried, |sum| sum.min(carried))
    }

    fn stream_gbps(&self, connection: &Connection, shares: &Shares<'_>) -> f64 {
        let ((from, to), spec) = (connection.payload_ends(), connection.spec());
        let (effect, size) = (self.world.effect(from, to), f64::from(spec.size));
        let packet = f64::from(spec.size.min(connection.mtu));
        let of_flow = if connection.packets().is_among_flows(effect.slow_flows.0) {
            effect.slow_flows.1
        } else {
            f64::INFINITY
        };
        let of_gpus = self
            .gpu_faults(connection)
            .filter(|fault| fault.kind == Kind::GpuRate)
            .filter_map(|fault| fault.gbps);
        let carried = of_gpus.chain([shares.gbps()]).fold(
            self.world.port(from).gbps.min(effect.gbps).min(of_flow),
            f64::min,
        );
        let carried = self.through_cables(
            connection,
            shares,
            carried.min(QUEUE_PAIR_GBPS * f64::from(spec.queue_pairs)),
        );
        let in_flight = size * 8e-3 * f64::from(spec.depth * spec.queue_pairs)
            / (ROUND_TRIP_US + size * 8e-3 / carried);
        let gbps =
            effect.after_loss((carried * packet / (packet + f64::from(HEADERS))).min(in_flight));
        let lost = (1e4 * self.effect(connection, from, to).loss).ceil() as u64;
        if lost > 0 {
            self.world.port(from).naks.fetch_add(lost, Relaxed);
            self.world.port(to).gaps.fetch_add(lost, Relaxed);
        }
        gbps.min(if spec.cap_gbps > 0.0 {
            spec.cap_gbps
        } else {
            f64::INFINITY
        }) * (1.0 - self.shortfall())
    }

    fn send(&self, connection: &Connection, what: Transfer) -> Outcome<Reading> {
        let (out, back) = (
            self.effect(connection, connection.own, connection.peer),
            self.effect(connection, connection.peer, connection.own),
        );
        let is_first = !matches!(
            what,
            Transfer::ReadBack | Transfer::LargeWrite | Transfer::Datagram
        );
        if is_first && (what == Transfer::Ping || connection.spec().by_cm) {
            let is_unlucky =
                out.loss + back.loss > 0.0 && self.chance() < 2.0 * (out.loss + back.loss);
            if out.drop_cm
                || is_unlucky
                || !connection.passes(&out, 256)
                || !connection.passes(&back, 256)
            {
                return Err(Failure::new(Stage::CmConnect, Reason::Timeout));
            }
        }
        let (stage, bytes, answer) = match what {
            Transfer::Datagram => {
                self.deliver(
                    connection,
                    !connection.packets().is_cut(&out),
                    !connection.packets().is_cut(&out),
                );
                return Ok(Reading::default());
            }
            Transfer::SmallWrites => (Stage::SmallWrite, 64, 0),
            Transfer::ReadBack => (Stage::ReadBack, 0, 64),
            Transfer::LargeWrite => (
                Stage::LargeWrite,
                connection.spec().large_write(connection.mtu),
                0,
            ),
            Transfer::Ping => (Stage::Ping, 64, 64),
            Transfer::Stream if connection.spec().probe().fetches() => {
                (Stage::Stream, 0, connection.spec().size)
            }
            Transfer::Stream => (Stage::Stream, connection.spec().size, 0),
        };
        let is_last = !matches!(what, Transfer::SmallWrites | Transfer::ReadBack)
            || connection.spec().probe() == Probe::Latency;
        if !(connection.passes(&out, bytes)
            && self.deliver(connection, true, is_last)
            && connection.passes(&back, answer))
        {
            return Err(Failure::completion(stage, RETRIES_EXCEEDED, 0x81));
        }
        let value = (ROUND_TRIP_US * (1.0 + self.world.noise * self.chance())) as f32;
        Ok(Reading {
            value,
            p99_us: 1.5 * value,
            max_us: 2.0 * value,
        })
    }

    async fn set_off(&self, probe: Probe) {
        for index in self.world.hosts[self.host]
            .faults
            .iter()
            .filter(|index| self.world.faults[**index].probe == Some(probe))
        {
            match self.world.faults[*index].fault.kind {
                Kind::Hang => std::future::pending().await,
                Kind::Crash | Kind::Freeze => drop(self.mishaps.send(*index).await),
                _ => {}
            }
            tokio::task::yield_now().await;
        }
        let has_begun = |at: Duration| {
            self.world
                .began
                .get()
                .is_some_and(|began| began.elapsed() >= at)
        };
        if self.world.faults_of(self.host).any(|planted| {
            planted.fault.kind == Kind::Hang && planted.fault.at.is_some_and(has_begun)
        }) {
            std::future::pending().await
        }
    }
}

impl Fabric for SimFabric {
    type Connection = Connection;

    async fn facts(&self) -> HostFacts {
        let host = &self.world.hosts[self.host];
        let mut facts = host.facts.clone();
        self.neighbours.set_limit(facts.neighbour_limit);
        let back_since = *host.away_until.lock();
        let has_crashed = self
            .world
            .faults_of(self.host)
            .any(|planted| planted.fault.kind == Kind::Crash);
        if let Some(booted) = back_since.filter(|_| has_crashed) {
            facts.uptime_s = Some(booted.elapsed().as_secs_f64());
        }
        for (seen, rail) in facts.ports.iter_mut().zip(&host.rails) {
            let (port, (is_down, downs)) = (
                &host.ports[*rail],
                self.world.link_state((self.host, *rail)),
            );
            if is_down {
                seen.set_state(PortState::Down);
                seen.physical_state = Some("Polling".to_owned());
            }
            if self
                .world
                .faults_of(self.host)
                .any(|planted| planted.fault.kind == Kind::Down)
            {
                seen.counters.insert("link_downed".to_owned(), downs);
            }
            if port.has_registered_gpu.load(Relaxed) {
                seen.set_gpu_registration(GpuRegistration::PeerMemory);
            }
            let counters = [
                ("packet_seq_err", port.naks.load(Relaxed)),
                ("out_of_sequence", port.gaps.load(Relaxed)),
                ("symbol_error", 0),
            ];
            for (name, rise) in counters {
                *seen.counters.entry(name.to_owned()).or_default() += rise;
            }
        }
        facts
    }

    async fn open(
        &self,
        spec: &Spec,
        side: Side,
        connections: Vec<(u64, Route)>,
    ) -> Vec<Outcome<(Connection, Endpoint)>> {
        self.neighbours
            .admit(connections.iter().map(|(_, route)| route))
            .await;
        let faults = &self.world.hosts[self.host].faults;
        let crashes = |index: &&usize| self.world.faults[**index].fault.kind == Kind::GpuCrash;
        if let Some(index) = faults.iter().filter(|_| spec.is_in_gpu(side)).find(crashes) {
            let _ = self.mishaps.send(*index).await;
            return std::future::pending().await;
        }
        let terms = Arc::new(Terms {
            world: Arc::clone(&self.world),
            spec: Spec { nonce: 0, ..*spec },
            side,
        });
        let mut opened = Vec::with_capacity(connections.len());
        for (nonce, route) in &connections {
            opened.push(self.open_link(&terms, *nonce, route));
        }
        opened
    }

    /// The firmware's time for making the queue pairs is charged here too.
    async fn connect(&self, connections: Vec<(&mut Connection, Endpoint)>) -> Vec<Outcome<()>> {
        let ready = connections.first().and_then(|(first, _)| {
            let cards = connections.iter().map(|(connection, _)| connection.own.1);
            let (spec, mut time) = (first.spec(), self.world.queue_pair_time);
            if first.terms.side == Side::Source && (spec.by_cm || spec.probe() == Probe::Rping) {
                time += CM_CONNECTION;
            }
            self.firmware.queue(cards, time * spec.queue_pairs)
        });
        let mut outcomes = Vec::with_capacity(connections.len());
        for (connection, peer) in connections {
            outcomes.push(self.connect_link(connection, &peer));
        }
        firmware::wait(ready).await;
        outcomes
    }

    async fn transfer(
        &self,
        connections: Vec<&mut Connection>,
        what: Transfer,
    ) -> Vec<Outcome<Reading>> {
        let Some(spec) = connections.first().map(|connection| connection.spec()) else {
            return Vec::new();
        };
        if !self.world.hosts[self.host].faults.is_empty() {
            self.set_off(spec.probe()).await;
        }
        let mut outcomes: Vec<_> = connections
            .iter()
            .map(|connection| self.send(connection, what))
            .collect();
        if what == Transfer::Stream {
            self.world.streams.fetch_add(1, Relaxed);
            let mut shares: Vec<_> = connections
                .iter()
                .map(|connection| Shares::take(&self.world, connection))
                .collect();
            let by_bytes = || {
                Duration::from_secs_f64(
                    spec.bytes as f64 * 8e-9 / self.world.port(connections[0].own).gbps,
                )
            };
            let time = if spec.bytes == 0 {
                spec.posting_time()
            } else {
                by_bytes().min(spec.posting_time())
            };
            // Flows that begin and end together see each other on the way only in between.
            let began = tokio::time::Instant::now();
            let has_free_way = connections.iter().all(|own| self.has_free_way(own));
            for moment in [time / 2, time].into_iter().skip(usize::from(has_free_way)) {
                tokio::time::sleep_until(began + moment).await;
                shares.iter_mut().for_each(Shares::look);
                for (connection, outcome) in connections.iter().zip(&mut outcomes) {
                    if outcome.is_ok() && !self.still_flows(connection) {
                        *outcome = Err(Failure::completion(Stage::Stream, RETRIES_EXCEEDED, 0x81));
                    }
                }
            }
            for ((connection, shares), reading) in
                connections.iter().zip(&shares).zip(&mut outcomes)
            {
                *reading = reading.map(|_| Reading {
                    value: self.stream_gbps(connection, shares) as f32,
                    ..Reading::default()
                });
            }
        }
        if outcomes.iter().any(Result::is_err) {
            tokio::time::sleep(self.world.failure_time).await;
        }
        outcomes
    }

    async fn trace(&self, connections: Vec<&mut Connection>) -> Vec<Outcome<Vec<Address>>> {
        let trace = |connection: &&mut Connection| {
            let Some(cables) = &self.world.cables else {
                return Vec::new();
            };
            let (mut answers, way) = cables.answers(
                connection.own,
                connection.peer,
                connection.flow_label,
                self.world.now(),
            );
            let mut effect = self.world.effect(connection.own, connection.peer);
            // A fault of either host is taken to lie at the first switch.
            for (answer, cable) in answers.iter_mut().skip(1).zip(way) {
                self.world.add_effect_of(&cables.links[cable], &mut effect);
                if !connection.passes(&effect, 0) {
                    *answer = Address::default();
                }
            }
            self.deliver(connection, true, true);
            answers
        };
        connections.iter().map(trace).map(Ok).collect()
    }

    async fn inspect(&self, connections: Vec<&mut Connection>) -> Vec<Arrival> {
        let mut mailboxes = self.world.hosts[self.host].mailboxes.lock();
        let arrival = |connection: &&mut Connection| {
            let mailbox = mailboxes.get(connection.mailbox, connection.nonce);
            let Mailbox { small, whole } = mailbox.copied().unwrap_or_default();
            let missing = if connection.spec().probe() == Probe::Ip {
                Failure::new(Stage::Datagram, Reason::Timeout)
            } else {
                Failure::new(Stage::Verify, Reason::WrongData)
            };
            Arrival {
                small,
                whole: whole.then_some(()).ok_or(missing),
            }
        };
        connections.iter().map(arrival).collect()
    }

    async fn hand_on(&self, link: &mut Connection, job: u64) -> Outcome<()> {
        if let Err(failure) = self.send(link, Transfer::SmallWrites) {
            tokio::time::sleep(self.world.failure_time).await;
            return Err(failure);
        }
        // Flows that end at this instant end first. The next would otherwise seem to share a link with them throughout.
        if !self.has_free_way(link) {
            tokio::task::yield_now().await;
        }
        self.world.hosts[link.peer.0].turns.give(job);
        Ok(())
    }

    async fn next_turn(&self, _: &mut Connection) -> Outcome<u64> {
        Ok(self.world.hosts[self.host].turns.take().await)
    }
}
