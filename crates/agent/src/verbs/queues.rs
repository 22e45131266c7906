//! The queue pairs and the buffer of one end of a link.

use super::payload::{self, CREDIT, PROOF, SMALL};
use super::{gpus::ChosenGpu, pool::Lease, pool::Pool, port::Port};
use crate::{Arrival, Outcome};
use rdmatrix_proto::{Endpoint, Failure, Probe, Reason, Route, Side, Spec, Stage};
use rdmatrix_verbs::{
    Cancel, CmId, CompletionQueue, Local, Memory, Operation, PeerAttributes, QueuePair, QueueShape,
    Wait,
};
use std::{ops::Range, sync::Arc, time::Duration};

pub struct Queues {
    pub pairs: Vec<QueuePair>,
    completions: Arc<CompletionQueue>,
    pub buffer: Lease,
    /// Takes the body in place of `buffer`, at the same offset. The other parts stay in host memory, since a
    /// provider may have the processor copy small messages.
    in_gpu: Option<Lease>,
    pub body: Range<usize>,
    /// With the depth that the device allows.
    pub spec: Spec,
    pub reads: u8,
    side: Side,
    shape: QueueShape,
    psn: u32,
}

impl Drop for Queues {
    /// The buffer goes back to its pool, still registered, for another link. No peer may be able to write to it by then.
    fn drop(&mut self) {
        self.pairs.clear();
    }
}

impl Queues {
    /// All but the queue pairs.
    pub fn new(
        pool: &Arc<Pool>,
        port: &Port,
        mut spec: Spec,
        side: Side,
        route: &Route,
        gpu: Option<&ChosenGpu>,
    ) -> Outcome<Self> {
        let (probe, limits) = (spec.probe(), pool.domain.limits);
        spec.depth = spec.depth.min(limits.depth);
        let body = payload::body(if probe == Probe::Latency {
            0
        } else {
            spec.large_write(route.mtu.min(4096))
        });
        let mut in_gpu = gpu
            .map(|gpu| pool.lease_in_gpu(body.end, gpu))
            .transpose()?;
        let size = if gpu.is_some() { body.start } else { body.end };
        let mut buffer = pool.lease_in_host(size, probe.is_bandwidth())?;
        let (sends, fetches) = (
            side == Side::Source,
            (side == Side::Source) == probe.fetches(),
        );
        let prepare = |is_filled| {
            if is_filled {
                payload::fill
            } else {
                payload::spoil
            }
        };
        prepare(sends)(&mut *buffer, SMALL, spec.nonce)?;
        prepare(!sends)(&mut *buffer, PROOF, spec.nonce)?;
        prepare(!fetches)(
            &mut **in_gpu.as_mut().unwrap_or(&mut buffer),
            body.clone(),
            spec.nonce,
        )?;
        let shape = match (side, probe) {
            (Side::Source, _) => QueueShape {
                sends: spec.depth,
                receives: 1,
            },
            (Side::Destination, _) if spec.carries_turns => QueueShape {
                sends: 1,
                receives: payload::TURNS,
            },
            (Side::Destination, Probe::SendBw) => QueueShape {
                sends: 1,
                receives: (4 * spec.depth).max(512).min(limits.depth),
            },
            (Side::Destination, _) => QueueShape {
                sends: 1,
                receives: 1,
            },
        };
        buffer.write(CREDIT.start, &u64::from(shape.receives).to_be_bytes())?;
        let spin = if port.software {
            Duration::ZERO
        } else {
            Duration::from_millis(2)
        };
        let completions = CompletionQueue::new(
            &pool.domain,
            (shape.sends + shape.receives) * spec.queue_pairs,
            spin,
        )?;
        let psn = fastrand::u32(..1 << 24);
        Ok(Self {
            pairs: Vec::new(),
            completions,
            buffer,
            in_gpu,
            body,
            spec,
            reads: limits.reads,
            side,
            shape,
            psn,
        })
    }

    /// The memory that has the body.
    pub fn messages(&self) -> &dyn Memory {
        &**self.in_gpu.as_ref().unwrap_or(&self.buffer)
    }

    fn add(&mut self, pair: QueuePair) -> Outcome<&QueuePair> {
        let lane = self.pairs.len();
        if self.side == Side::Destination && self.spec.probe().is_bandwidth() {
            for _ in 0..self.shape.receives {
                pair.post_receive(self.inbox(), lane as u64, Stage::CreateQueue)?;
            }
        }
        if self.side == Side::Destination && self.spec.carries_turns {
            for slot in 0..payload::TURNS.into() {
                pair.post_receive(
                    self.buffer.local(payload::turn(slot)),
                    slot,
                    Stage::CreateQueue,
                )?;
            }
        }
        self.pairs.push(pair);
        Ok(&self.pairs[lane])
    }

    /// Apart from send-bw, only the message that ends a stream is received. It is not empty, since siw refuses an empty receive.
    fn inbox(&self) -> Local {
        if self.spec.probe() == Probe::SendBw {
            self.messages().local(self.body.clone())
        } else {
            self.buffer.local(SMALL)
        }
    }

    pub fn add_own(&mut self, port: &Port, route: &Route) -> Outcome<()> {
        let create = if self.spec.out_of_order {
            QueuePair::out_of_order
        } else {
            QueuePair::new
        };
        self.add(create(
            &self.completions,
            self.shape,
            port.number,
            route.pkey_index as u16,
        )?)
        .map(drop)
    }

    pub fn add_of_cm(&mut self, id: CmId) -> Outcome<&QueuePair> {
        id.prefer_ack_timeout(self.spec.ack_timeout as u8);
        self.add(id.into_queue_pair(&self.completions, self.shape)?)
    }

    pub fn endpoint(&self) -> Endpoint {
        let mut numbers = self.pairs.iter().map(QueuePair::number);
        let remote = self.buffer.remote();
        let in_gpu = self
            .in_gpu
            .as_ref()
            .map(|buffer| buffer.remote())
            .unwrap_or_default();
        Endpoint {
            number: numbers.next().unwrap_or_default(),
            more_numbers: numbers.collect(),
            psn: self.psn,
            address: remote.address,
            rkey: remote.key,
            gpu_address: in_gpu.address,
            gpu_rkey: in_gpu.key,
            reads: self.reads.into(),
        }
    }

    pub fn connect(&self, port: &Port, route: &Route, peer: &Endpoint) -> Outcome<()> {
        let reads = u32::from(self.reads).min(peer.reads) as u8;
        let numbers = [&peer.number].into_iter().chain(&peer.more_numbers);
        for (lane, (pair, &remote_number)) in (0..).zip(self.pairs.iter().zip(numbers)) {
            let (spec, port, psn) = (&self.spec, port.number, self.psn);
            pair.connect(PeerAttributes {
                spec,
                route,
                port,
                psn,
                remote_psn: peer.psn,
                remote_number,
                reads,
                lane,
            })?;
        }
        Ok(())
    }

    /// Keeps the receive queues full until cancelled.
    pub fn absorb_sends(&mut self, cancel: &Cancel) -> Outcome<()> {
        let wait = cancel.within(
            self.spec.posting_time() + Duration::from_secs(3600),
            Stage::Stream,
        );
        let (inbox, mut credit) = (self.inbox(), u64::from(self.shape.receives));
        loop {
            let lane = self.completions.next(wait)?.id;
            self.pairs[lane as usize].post_receive(inbox, lane, Stage::Stream)?;
            credit += 1;
            self.buffer.write(CREDIT.start, &credit.to_be_bytes())?;
        }
    }

    pub fn send_turn(&mut self, job: u64, cancel: &Cancel) -> Outcome<()> {
        let (part, pair) = (payload::turn(0), &self.pairs[0]);
        self.buffer.write(part.start, &job.to_be_bytes())?;
        pair.post(Operation::Send, self.buffer.local(part), Stage::Stream)?;
        pair.next(cancel.within(self.spec.patience(), Stage::Stream))
            .map(drop)
    }

    pub fn receive_turn(&self, wait: Wait<'_>) -> Outcome<u64> {
        let pair = &self.pairs[0];
        let slot = pair.next(wait)?.id;
        let bytes = self.buffer.read(payload::turn(slot))?;
        pair.post_receive(self.buffer.local(payload::turn(slot)), slot, Stage::Stream)?;
        Ok(u64::from_be_bytes(bytes.try_into().unwrap_or_default()))
    }

    pub fn inspect(&self) -> Outcome<Arrival> {
        let (probe, nonce) = (self.spec.probe(), self.spec.nonce);
        if probe == Probe::WriteBw && !self.pairs.is_empty() {
            // With relaxed ordering, only the closing send proves that the writes are in memory.
            self.completions
                .next(Cancel::new()?.within(Duration::from_secs(5), Stage::Verify))?;
        }
        let small = payload::holds(&*self.buffer, SMALL, nonce)?;
        let whole = (small || probe.is_bandwidth())
            && payload::holds(self.messages(), self.body.clone(), nonce)?;
        Ok(Arrival {
            small,
            whole: whole
                .then_some(())
                .ok_or(Failure::new(Stage::Verify, Reason::WrongData)),
        })
    }
}
