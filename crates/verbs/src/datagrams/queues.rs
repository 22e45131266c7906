//! Unreliable datagram queue pairs.
//!
//! Only calls that EFA has too are made: a completion queue has no channel, and every send is signalled.

use super::counting::{Arrivals, BATCH};
use super::sending::Departures;
use crate::attributes::{self, Described};
use crate::library::{done, made};
use crate::{Buffer, Domain};
use rdmatrix_proto::{Failure, Flow, Sent, Stage};
use rdmatrix_sys as sys;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::{Duration, Instant};

const LARGEST_MTU: usize = 4096;
const SMALL_BYTES: usize = 64;
/// A receive begins with room for a global route header.
const HEADER_BYTES: usize = 40;
const SENDS_PER_LANE: u32 = 64;
/// On a card the label chooses a flow's way, so flows can share this many queue pairs.
const LANES_ON_CARDS: u32 = 8;
const LAST_COMPLETIONS: Duration = Duration::from_secs(1);

/// Queue pairs with their one completion queue.
struct Queues {
    pairs: Vec<NonNull<sys::ibv_qp>>,
    completions: NonNull<sys::ibv_cq>,
    port: u8,
    pkey_index: u16,
    domain: Arc<Domain>,
}

// SAFETY: providers lock their queues.
unsafe impl Send for Queues {}

impl Queues {
    fn new(domain: &Arc<Domain>, port: u8, pkey_index: u16, entries: u32) -> Result<Self, Failure> {
        let (api, context) = (domain.context.api, domain.context.raw.as_ptr());
        // SAFETY: the context is live.
        let raw = unsafe {
            api.ibv_create_cq(context, entries as i32, ptr::null_mut(), ptr::null_mut(), 0)
        };
        Ok(Self {
            pairs: Vec::new(),
            completions: made(
                raw,
                Stage::CreateQueue,
                format_args!("ibv_create_cq(cqe={entries})"),
            )?,
            port,
            pkey_index,
            domain: Arc::clone(domain),
        })
    }

    fn add_pair(&mut self, sends: u32, receives: u32, qkey: u32) -> Result<(), Failure> {
        let api = self.domain.context.api;
        let mut wanted = sys::ibv_qp_init_attr {
            send_cq: self.completions.as_ptr(),
            recv_cq: self.completions.as_ptr(),
            cap: sys::ibv_qp_cap {
                max_send_wr: sends,
                max_recv_wr: receives,
                max_send_sge: 1,
                max_recv_sge: 1,
                max_inline_data: 0,
            },
            qp_type: sys::IBV_QPT_UD,
            ..Default::default()
        };
        // SAFETY: the domain and the completion queue are live, and outlive the queue pair.
        let raw = unsafe { api.ibv_create_qp(self.domain.raw.as_ptr(), &raw mut wanted) };
        let call =
            format_args!("ibv_create_qp(IBV_QPT_UD, max_send_wr={sends}, max_recv_wr={receives})");
        self.pairs.push(made(raw, Stage::CreateQueue, call)?);
        for transition in attributes::of_datagrams(self.port, self.pkey_index, qkey) {
            let (mut attributes, mask) = transition;
            // SAFETY: the queue pair is live.
            let result = unsafe { api.ibv_modify_qp(raw, &raw mut attributes, mask as i32) };
            done(
                result,
                Stage::CreateQueue,
                format_args!("ibv_modify_qp({})", Described(&transition)),
            )?;
        }
        Ok(())
    }

    fn number(&self, lane: usize) -> u32 {
        // SAFETY: the queue pair is live.
        unsafe { self.pairs[lane].as_ref() }.qp_num
    }

    fn poll<'a>(&self, into: &'a mut [sys::ibv_wc]) -> Result<&'a [sys::ibv_wc], Failure> {
        // SAFETY: the queue is live.
        let count = unsafe { sys::ibv_poll_cq(self.completions.as_ptr(), into) };
        let code = if count < 0 { libc::EIO } else { 0 };
        done(code, Stage::Listen, format_args!("ibv_poll_cq() = {count}"))?;
        Ok(&into[..count as usize])
    }
}

impl Drop for Queues {
    fn drop(&mut self) {
        let api = self.domain.context.api;
        // SAFETY: all are live, and the queue pairs go before their completion queue.
        unsafe {
            for pair in &self.pairs {
                api.ibv_destroy_qp(pair.as_ptr());
            }
            api.ibv_destroy_cq(self.completions.as_ptr());
        }
    }
}

#[cold]
fn failed(completion: &sys::ibv_wc) -> Failure {
    let sys::ibv_wc {
        status,
        vendor_err,
        qp_num,
        ..
    } = *completion;
    tracing::warn!(
        "ibv_poll_cq() gave status={status}, vendor_err={vendor_err:#x}, qp_num={qp_num}"
    );
    Failure::completion(Stage::Datagram, status, vendor_err)
}

/// A queue pair that never sends, since an error in sending would flush its receives.
pub struct Inbox {
    /// It goes before the buffer.
    queues: Queues,
    buffer: Buffer,
    completed: [sys::ibv_wc; BATCH],
}

impl Inbox {
    pub fn new(
        domain: &Arc<Domain>,
        port: u8,
        pkey_index: u16,
        qkey: u32,
        receives: u32,
    ) -> Result<Self, Failure> {
        let mut inbox = Self {
            buffer: Buffer::register(domain, HEADER_BYTES + LARGEST_MTU, false)?,
            queues: Queues::new(domain, port, pkey_index, receives + 1)?,
            completed: [sys::ibv_wc::default(); BATCH],
        };
        inbox.queues.add_pair(1, receives, qkey)?;
        for first in (0..receives as usize).step_by(BATCH) {
            inbox.post(BATCH.min(receives as usize - first))?;
        }
        Ok(inbox)
    }

    pub fn number(&self) -> u32 {
        self.queues.number(0)
    }

    fn post(&self, count: usize) -> Result<(), Failure> {
        let mut part = self.buffer.local(0..self.buffer.size());
        let mut requests = [sys::ibv_recv_wr::default(); BATCH];
        let mut first = ptr::null_mut();
        for request in &mut requests[..count] {
            (request.sg_list, request.num_sge, request.next) = (&raw mut part.0, 1, first);
            first = request;
        }
        // SAFETY: the queue pair is live, and the provider copies the chain.
        let result = unsafe { sys::ibv_post_recv(self.queues.pairs[0].as_ptr(), first) };
        done(
            result,
            Stage::Listen,
            format_args!("ibv_post_recv({count} requests)"),
        )
    }
}

impl Arrivals for Inbox {
    fn take(&mut self, tags: &mut [u32; BATCH]) -> Result<usize, Failure> {
        let completed = self.queues.poll(&mut self.completed)?;
        for (tag, completion) in tags.iter_mut().zip(completed) {
            if completion.status != sys::IBV_WC_SUCCESS {
                return Err(failed(completion));
            }
            // SAFETY: every view of the union is plain bytes.
            *tag = u32::from_be(unsafe { completion.__bindgen_anon_1.imm_data });
        }
        let count = completed.len();
        if count > 0 {
            self.post(count)?;
        }
        Ok(count)
    }
}

/// An address handle.
pub struct Destination {
    raw: NonNull<sys::ibv_ah>,
    domain: Arc<Domain>,
}

// SAFETY: an address handle belongs to no thread.
unsafe impl Send for Destination {}

impl Destination {
    /// On RoCE this resolves the peer's address, which blocks for a second if it is not known.
    pub fn new(
        domain: &Arc<Domain>,
        port: u8,
        service_level: u32,
        flow: &Flow,
    ) -> Result<Self, Failure> {
        let route = flow.route.unwrap_or_default();
        let mut address = attributes::address(&route, port, service_level, flow.traffic_class);
        // SAFETY: the domain is live, and is held from here on.
        let raw = unsafe {
            domain
                .context
                .api
                .ibv_create_ah(domain.raw.as_ptr(), &raw mut address)
        };
        let (dgid, dlid) = (route.remote.unwrap_or_default(), route.remote_lid);
        let call = format_args!(
            "ibv_create_ah(dgid={dgid}, sgid_index={}, dlid={dlid})",
            route.gid_index
        );
        Ok(Self {
            raw: made(raw, Stage::ResolveAddress, call)?,
            domain: Arc::clone(domain),
        })
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        // SAFETY: the handle is live. `Outbox` drops it only after its sends, or their queue pairs, are gone.
        unsafe { self.domain.context.api.ibv_destroy_ah(self.raw.as_ptr()) };
    }
}

/// Soft-RoCE ignores a datagram's flow label, and takes its UDP source port from the queue pair's number, as
/// `rxe_qp_init_req` has it. This label gives a connection, or a trace, the same port.
fn label_on_rxe(queue_pair: u32) -> u32 {
    const GOLDEN_RATIO: u32 = 0x61c8_8647;
    // The two bits cancel out in the port, and keep the label from being 0, which would mean that there is none.
    (queue_pair.wrapping_mul(GOLDEN_RATIO) >> 18) ^ (1 << 14 | 1)
}

fn most_lanes(domain: &Domain) -> u32 {
    if domain.limits.is_rxe {
        rdmatrix_proto::limits::LANES
    } else {
        LANES_ON_CARDS
    }
}

#[derive(Clone, Copy, Default)]
struct Lane {
    in_flight: u32,
    has_failed: bool,
}

/// A port's sending queue pairs, and the flows of the count in hand.
pub struct Outbox {
    /// It goes before all that its sends refer to.
    queues: Queues,
    buffer: Buffer,
    lanes: Vec<Lane>,
    /// `None` for a flow that cannot be sent.
    flows: Vec<(Flow, Option<Destination>)>,
    qkey: u32,
    sent: Sent,
    completed: [sys::ibv_wc; BATCH],
}

impl Outbox {
    pub fn new(domain: &Arc<Domain>, port: u8, pkey_index: u16) -> Result<Self, Failure> {
        let entries = most_lanes(domain) * SENDS_PER_LANE;
        Ok(Self {
            buffer: Buffer::register(domain, LARGEST_MTU, false)?,
            queues: Queues::new(domain, port, pkey_index, entries)?,
            lanes: Vec::new(),
            flows: Vec::new(),
            qkey: 0,
            sent: Sent::default(),
            completed: [sys::ibv_wc::default(); BATCH],
        })
    }

    /// Whether it can serve another count, in this domain and partition.
    pub fn is_good_for(&self, domain: &Arc<Domain>, pkey_index: u16) -> bool {
        let is_idle = |lane: &Lane| lane.in_flight == 0 && !lane.has_failed;
        Arc::ptr_eq(&self.queues.domain, domain)
            && self.queues.pkey_index == pkey_index
            && self.lanes.iter().all(is_idle)
    }

    /// Begins a count.
    pub fn load(
        &mut self,
        qkey: u32,
        flows: Vec<(Flow, Result<Destination, Failure>)>,
    ) -> Result<(), Failure> {
        (self.qkey, self.sent) = (qkey, Sent::default());
        self.flows.clear();
        for (mut flow, destination) in flows {
            flow.lane %= most_lanes(&self.queues.domain);
            while self.lanes.len() <= flow.lane as usize {
                self.queues.add_pair(SENDS_PER_LANE, 1, 0)?;
                self.lanes.push(Lane::default());
            }
            self.sent.datagrams.push(0);
            self.sent
                .flow_labels
                .push(if self.queues.domain.limits.is_rxe {
                    label_on_rxe(self.queues.number(flow.lane as usize))
                } else {
                    flow.route.unwrap_or_default().flow_label
                });
            self.sent.failure = self.sent.failure.or(destination.as_ref().err().copied());
            self.flows.push((flow, destination.ok()));
        }
        Ok(())
    }

    /// What the card has taken so far.
    pub fn sent(&self) -> &Sent {
        &self.sent
    }

    /// Ends a count. A send that has not completed by then does not count as sent.
    pub fn finish(&mut self) -> Sent {
        let began = Instant::now();
        self.reap();
        while self.lanes.iter().any(|lane| lane.in_flight > 0) && began.elapsed() < LAST_COMPLETIONS
        {
            std::thread::sleep(Duration::from_millis(1));
            self.reap();
        }
        std::mem::take(&mut self.sent)
    }
}

impl Departures for Outbox {
    fn post(&mut self, index: usize, sequence: u32, is_large: bool) -> bool {
        let (flow, destination) = &self.flows[index];
        let lane = &mut self.lanes[flow.lane as usize];
        let Some(destination) = destination.as_ref().filter(|_| !lane.has_failed) else {
            return true;
        };
        if lane.in_flight == SENDS_PER_LANE {
            return false;
        }
        let mtu = flow.route.as_ref().map_or(0, |route| route.mtu as usize);
        let bytes = if is_large {
            mtu.min(LARGEST_MTU)
        } else {
            SMALL_BYTES
        };
        let mut part = self.buffer.local(0..bytes.max(SMALL_BYTES));
        let mut request = sys::ibv_send_wr {
            wr_id: index as u64,
            opcode: sys::IBV_WR_SEND_WITH_IMM,
            send_flags: sys::IBV_SEND_SIGNALED,
            sg_list: &raw mut part.0,
            num_sge: 1,
            ..Default::default()
        };
        request.__bindgen_anon_1.imm_data = super::tag(flow.slot, sequence).to_be();
        request.wr.ud = sys::ibv_send_wr__bindgen_ty_2__bindgen_ty_3 {
            ah: destination.raw.as_ptr(),
            remote_qpn: flow.queue_pair,
            remote_qkey: self.qkey,
        };
        // SAFETY: the queue pair and the address handle are live, and the provider copies the request.
        let result = unsafe {
            sys::ibv_post_send(
                self.queues.pairs[flow.lane as usize].as_ptr(),
                &raw mut request,
            )
        };
        match done(
            result,
            Stage::Datagram,
            format_args!("ibv_post_send(IBV_WR_SEND_WITH_IMM, length={bytes})"),
        ) {
            Ok(()) => lane.in_flight += 1,
            Err(failure) => {
                (lane.has_failed, self.sent.failure) = (true, self.sent.failure.or(Some(failure)))
            }
        }
        true
    }

    fn reap(&mut self) {
        while let Ok(completed @ [_, ..]) = self.queues.poll(&mut self.completed) {
            for completion in completed {
                let index = completion.wr_id as usize;
                let lane = &mut self.lanes[self.flows[index].0.lane as usize];
                lane.in_flight -= 1;
                // After an error, a later number must not make those before it look lost.
                if completion.status == sys::IBV_WC_SUCCESS && !lane.has_failed {
                    self.sent.datagrams[index] += 1;
                } else if !std::mem::replace(&mut lane.has_failed, true) {
                    self.sent.failure = self.sent.failure.or(Some(failed(completion)));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ports are 0xc000 plus the kernel's `hash_32` of the number, in 14 bits.
    #[test]
    fn a_label_on_rxe_folds_to_the_queue_pairs_own_port() {
        let port = |label: u32| 0xc000 | (label & 0x3fff) ^ label >> 14;
        assert_eq!([17, 18].map(label_on_rxe).map(port), [0xdf94, 0xf806]);
    }
}
