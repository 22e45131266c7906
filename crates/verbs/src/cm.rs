//! Connections made by rdma_cm.

use crate::library::{cm, done, made};
use crate::{Cancel, CompletionQueue, Context, QueuePair, QueueShape, Wait};
use rdmatrix_proto::{Failure, Reason, Stage};
use rdmatrix_sys as sys;
use rustix::io::ioctl_fionbio;
use socket2::{SockAddr, SockAddrStorage};
use std::{io, net::SocketAddr, os::fd::BorrowedFd, ptr, ptr::NonNull, sync::Arc, time::Duration};

/// The kernel's `net.rdma_ucm.max_backlog` by default. A request beyond it is refused.
const BACKLOG: i32 = 1024;

struct Channel {
    api: &'static sys::Cm,
    raw: NonNull<sys::rdma_event_channel>,
}

impl Channel {
    fn new() -> Result<Self, Failure> {
        let api = cm()?;
        // SAFETY: the call takes nothing.
        let raw = unsafe { api.rdma_create_event_channel() };
        let channel = Self {
            api,
            raw: made(
                raw,
                Stage::OpenDevice,
                format_args!("rdma_create_event_channel()"),
            )?,
        };
        // The library swallows some events and reads again, which would wait without a deadline.
        ioctl_fionbio(channel.events(), true)
            .map_err(|error| Failure::errno(Stage::OpenDevice, error.raw_os_error()))?;
        Ok(channel)
    }

    fn events(&self) -> BorrowedFd<'_> {
        // SAFETY: the descriptor is open while the channel lives.
        unsafe { BorrowedFd::borrow_raw(self.raw.as_ref().fd) }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // SAFETY: its one id is gone.
        unsafe { self.api.rdma_destroy_event_channel(self.raw.as_ptr()) };
    }
}

/// An id with an event channel of its own, so that one peer's events never wait behind another's.
/// Dropping it ends a connection attempt that would otherwise retry for over a minute.
pub struct CmId {
    raw: NonNull<sys::rdma_cm_id>,
    channel: Channel,
    /// For an id that a peer's request made: the reads that the peer will have in flight, and answer.
    asked_reads: (u8, u8),
    /// A peer's request made it.
    pub(crate) is_callee: bool,
}

// SAFETY: librdmacm locks its own state, and an id belongs to no thread.
unsafe impl Send for CmId {}

fn unwanted(event: &sys::rdma_cm_event, stage: Stage) -> Failure {
    Failure {
        code: event.event as i32,
        detail: event.status,
        ..Failure::new(stage, Reason::CmEvent)
    }
}

impl CmId {
    fn new() -> Result<Self, Failure> {
        let channel = Channel::new()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the channel is live, and is dropped after the id.
        let result = unsafe {
            channel.api.rdma_create_id(
                channel.raw.as_ptr(),
                &raw mut raw,
                ptr::null_mut(),
                sys::RDMA_PS_TCP,
            )
        };
        let call = format_args!("rdma_create_id(RDMA_PS_TCP)");
        done(result, Stage::OpenDevice, call)?;
        Ok(Self {
            raw: made(raw, Stage::OpenDevice, call)?,
            channel,
            asked_reads: (0, 0),
            is_callee: false,
        })
    }

    /// Finds the device and the route to a peer.
    pub fn resolve(
        from: Option<SocketAddr>,
        to: SocketAddr,
        traffic_class: u8,
        cancel: &Cancel,
        time: Duration,
    ) -> Result<Self, Failure> {
        let id = Self::new()?;
        if traffic_class != 0 {
            id.set_option(sys::RDMA_OPTION_ID_TOS, traffic_class)?;
        }
        let (api, raw, ms) = (id.channel.api, id.raw.as_ptr(), time.as_millis() as i32 / 2);
        let (own, peer) = (from.map(SockAddr::from), SockAddr::from(to));
        let source = own.as_ref().map_or(ptr::null(), SockAddr::as_ptr);
        // SAFETY: the id is live, and the call only reads the addresses.
        let result = unsafe {
            api.rdma_resolve_addr(
                raw,
                source.cast_mut().cast(),
                peer.as_ptr().cast_mut().cast(),
                ms,
            )
        };
        done(
            result,
            Stage::ResolveAddress,
            format_args!("rdma_resolve_addr(src={from:?}, dst={to}, timeout_ms={ms})"),
        )?;
        id.expect(
            sys::RDMA_CM_EVENT_ADDR_RESOLVED,
            cancel.within(time, Stage::ResolveAddress),
        )?;
        // SAFETY: the id is live.
        let result = unsafe { api.rdma_resolve_route(raw, ms) };
        done(
            result,
            Stage::ResolveRoute,
            format_args!("rdma_resolve_route(dst={to}, timeout_ms={ms})"),
        )?;
        id.expect(
            sys::RDMA_CM_EVENT_ROUTE_RESOLVED,
            cancel.within(time, Stage::ResolveRoute),
        )?;
        Ok(id)
    }

    fn set_option(&self, name: u32, mut value: u8) -> Result<(), Failure> {
        let (level, pointer) = (sys::RDMA_OPTION_ID as i32, (&raw mut value).cast());
        // SAFETY: the id is live, and both options that are used take one byte.
        let result = unsafe {
            self.channel
                .api
                .rdma_set_option(self.raw.as_ptr(), level, name as i32, pointer, 1)
        };
        done(
            result,
            Stage::Listen,
            format_args!("rdma_set_option(optname={name}, value={value})"),
        )
    }

    /// Kernels before 5.1 lack the option, and keep the timeout that they derive from the path.
    pub fn prefer_ack_timeout(&self, exponent: u8) {
        let _ = self.set_option(sys::RDMA_OPTION_ID_ACK_TIMEOUT, exponent);
    }

    fn bind(&self, address: SocketAddr) -> Result<(), Failure> {
        let raw = SockAddr::from(address);
        // SAFETY: the id is live, and the call only reads the address.
        let result = unsafe {
            self.channel
                .api
                .rdma_bind_addr(self.raw.as_ptr(), raw.as_ptr().cast_mut().cast())
        };
        done(
            result,
            Stage::Listen,
            format_args!("rdma_bind_addr({address})"),
        )
    }

    fn local_address(&self) -> Option<SocketAddr> {
        // SAFETY: the id is live, and its source address lies in a whole sockaddr_storage, as does the copy.
        let address = unsafe {
            let source = (&raw const self.raw.as_ref().route.addr.__bindgen_anon_1)
                .cast::<SockAddrStorage>();
            SockAddr::new(source.read(), size_of::<SockAddrStorage>() as u32)
        };
        address.as_socket()
    }

    fn device(&self) -> *mut sys::ibv_context {
        // SAFETY: the id is live.
        unsafe { self.raw.as_ref() }.verbs
    }

    /// librdmacm's own context for the device that the id is bound to.
    pub fn context(&self) -> Result<Context, Failure> {
        let mut address = self
            .local_address()
            .ok_or(Failure::errno(Stage::Listen, libc::ENODEV))?;
        address.set_port(0);
        let anchor = Self::new()?;
        anchor.bind(address)?;
        // A loopback address binds no device. Only a lone rping has one, and it opens no other id.
        if anchor.device() != self.device() && !address.ip().is_loopback() {
            return Err(Failure::new(Stage::Listen, Reason::WrongDevice));
        }
        // SAFETY: the context is librdmacm's, and the anchor is bound to it.
        unsafe { Context::of_cm(self.device(), anchor) }
    }

    /// False too once the context's device has been removed and has come back.
    pub fn is_on(&self, context: &Context) -> bool {
        self.device() == context.raw.as_ptr()
    }

    pub fn port_number(&self) -> u8 {
        // SAFETY: the id is live.
        unsafe { self.raw.as_ref() }.port_num
    }

    pub(crate) fn events(&self) -> BorrowedFd<'_> {
        self.channel.events()
    }

    /// A copy of the next event, whose private data is no longer valid.
    fn next_event(&self, wait: Wait<'_>) -> Result<sys::rdma_cm_event, Failure> {
        let (api, channel, mut event) =
            (self.channel.api, self.channel.raw.as_ptr(), ptr::null_mut());
        loop {
            wait.any_readable(&[self.events()])?;
            // SAFETY: the channel is live.
            let result = unsafe { api.rdma_get_cm_event(channel, &raw mut event) };
            if result == 0 || io::Error::last_os_error().kind() != io::ErrorKind::WouldBlock {
                break done(result, wait.stage, format_args!("rdma_get_cm_event()"))?;
            }
        }
        // SAFETY: the event is copied before it is given back.
        unsafe {
            let copy = event.read();
            api.rdma_ack_cm_event(event);
            Ok(copy)
        }
    }

    fn expect(
        &self,
        wanted: sys::rdma_cm_event_type,
        wait: Wait<'_>,
    ) -> Result<sys::rdma_cm_event, Failure> {
        let event = self.next_event(wait)?;
        if event.event == wanted {
            Ok(event)
        } else {
            Err(unwanted(&event, wait.stage))
        }
    }

    /// The event that came while a completion was awaited.
    pub(crate) fn interruption(&self, wait: Wait<'_>) -> Failure {
        self.next_event(wait)
            .map_or_else(|failure| failure, |event| unwanted(&event, wait.stage))
    }

    /// `completions` must come from this id's `context`.
    pub fn into_queue_pair(
        self,
        completions: &Arc<CompletionQueue>,
        shape: QueueShape,
    ) -> Result<QueuePair, Failure> {
        let mut wanted = shape.attributes(completions);
        let (id, domain) = (self.raw.as_ptr(), completions.domain().raw.as_ptr());
        let call = format_args!("rdma_create_qp({shape})");
        // SAFETY: the id and the domain are live, and the library checks that they share a context.
        let raw = unsafe {
            done(
                self.channel.api.rdma_create_qp(id, domain, &raw mut wanted),
                Stage::CreateQueue,
                call,
            )?;
            (*id).qp
        };
        Ok(QueuePair {
            raw: made(raw, Stage::CreateQueue, call)?,
            id: Some(self),
            completions: Arc::clone(completions),
        })
    }

    pub(crate) fn hang_up(&self) {
        // SAFETY: the id is live and has a queue pair. Disconnecting an unconnected id only gives an error.
        unsafe {
            self.channel.api.rdma_disconnect(self.raw.as_ptr());
            self.channel.api.rdma_destroy_qp(self.raw.as_ptr());
        }
    }
}

impl Drop for CmId {
    fn drop(&mut self) {
        // SAFETY: its queue pair is gone, and every event was acknowledged when it was read.
        unsafe { self.channel.api.rdma_destroy_id(self.raw.as_ptr()) };
    }
}

impl QueuePair {
    fn establish(
        &self,
        name: &str,
        wait: Wait<'_>,
        call: impl FnOnce(&CmId, &mut sys::rdma_conn_param) -> i32,
    ) -> Result<(), Failure> {
        let id = self
            .id
            .as_ref()
            .ok_or(Failure::errno(wait.stage, libc::EINVAL))?;
        let mut parameters = sys::rdma_conn_param {
            rnr_retry_count: 7,
            ..Default::default()
        };
        let result = call(id, &mut parameters);
        let sys::rdma_conn_param {
            responder_resources,
            initiator_depth,
            retry_count,
            ..
        } = parameters;
        done(
            result,
            wait.stage,
            format_args!(
                "{name}(responder_resources={responder_resources}, initiator_depth={initiator_depth}, retry_count={retry_count})"
            ),
        )?;
        id.expect(sys::RDMA_CM_EVENT_ESTABLISHED, wait).map(drop)
    }

    /// Connects a queue pair that came from `CmId::resolve`.
    pub fn dial(&self, reads: u8, retries: u8, wait: Wait<'_>) -> Result<(), Failure> {
        self.establish("rdma_connect", wait, |id, parameters| {
            (parameters.responder_resources, parameters.initiator_depth) = (reads, reads);
            parameters.retry_count = retries;
            // SAFETY: the id is live.
            unsafe { id.channel.api.rdma_connect(id.raw.as_ptr(), parameters) }
        })
    }

    /// Connects a queue pair that came from `Listener::request`.
    pub fn answer(&self, wait: Wait<'_>) -> Result<(), Failure> {
        let most = self.completions.domain().limits.reads;
        self.establish("rdma_accept", wait, |id, parameters| {
            parameters.responder_resources = id.asked_reads.0.min(most);
            parameters.initiator_depth = id.asked_reads.1.min(most);
            // SAFETY: the id is live.
            unsafe { id.channel.api.rdma_accept(id.raw.as_ptr(), parameters) }
        })
    }
}

pub struct Listener(CmId);

impl Listener {
    /// Port 0 takes a free one.
    pub fn bind(address: SocketAddr, traffic_class: u8) -> Result<Self, Failure> {
        let id = CmId::new()?;
        if traffic_class != 0 {
            id.set_option(sys::RDMA_OPTION_ID_TOS, traffic_class)?;
        }
        id.bind(address)?;
        // SAFETY: the id is live.
        let listening = unsafe { id.channel.api.rdma_listen(id.raw.as_ptr(), BACKLOG) };
        done(
            listening,
            Stage::Listen,
            format_args!("rdma_listen({address})"),
        )?;
        Ok(Self(id))
    }

    pub fn id(&self) -> &CmId {
        &self.0
    }

    pub fn port(&self) -> u16 {
        // SAFETY: the id is live.
        u16::from_be(unsafe { self.0.channel.api.rdma_get_src_port(self.0.raw.as_ptr()) })
    }

    /// The next peer that asks to connect.
    pub fn request(&self, wait: Wait<'_>) -> Result<CmId, Failure> {
        let channel = Channel::new()?;
        let event = self.0.expect(sys::RDMA_CM_EVENT_CONNECT_REQUEST, wait)?;
        // SAFETY: a connection request of RDMA_PS_TCP carries connection parameters.
        let asked = unsafe { event.param.conn.as_ref() };
        let asked_reads = (asked.responder_resources, asked.initiator_depth);
        let id = CmId {
            raw: made(event.id, wait.stage, format_args!("rdma_get_cm_event()"))?,
            channel,
            asked_reads,
            is_callee: true,
        };
        // SAFETY: the new id is ours, and its one event has been acknowledged.
        let moved = unsafe {
            id.channel
                .api
                .rdma_migrate_id(id.raw.as_ptr(), id.channel.raw.as_ptr())
        };
        done(moved, wait.stage, format_args!("rdma_migrate_id()"))?;
        Ok(id)
    }
}
