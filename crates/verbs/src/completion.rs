//! Completion queues.

use crate::library::{done, made};
use crate::{Domain, Wait};
use rdmatrix_proto::{Failure, Stage};
use rdmatrix_sys as sys;
use std::sync::{Mutex, TryLockError};
use std::time::{Duration, Instant};
use std::{os::fd::BorrowedFd, ptr, ptr::NonNull, sync::Arc};

/// A work request that succeeded.
#[derive(Clone, Copy)]
pub struct Completion {
    /// For a receive, the bytes that came.
    pub received: Option<u32>,
    /// The id that it was posted with.
    pub id: u64,
}

struct Channel {
    raw: NonNull<sys::ibv_comp_channel>,
    domain: Arc<Domain>,
}

impl Drop for Channel {
    fn drop(&mut self) {
        // SAFETY: its one queue is gone.
        unsafe {
            self.domain
                .context
                .api
                .ibv_destroy_comp_channel(self.raw.as_ptr())
        };
    }
}

pub struct CompletionQueue {
    pub(crate) raw: NonNull<sys::ibv_cq>,
    channel: Channel,
    spin: Duration,
    /// Held by whoever waits. Of two that saw one event, the second would block in reading it, past any deadline.
    waiter: Mutex<()>,
}

// SAFETY: providers lock their queues.
unsafe impl Send for CompletionQueue {}
// SAFETY: as above.
unsafe impl Sync for CompletionQueue {}

impl CompletionQueue {
    /// A wait polls for `spin` before it sleeps. That suits timing on hardware, and starves a software provider.
    pub fn new(domain: &Arc<Domain>, entries: u32, spin: Duration) -> Result<Arc<Self>, Failure> {
        let (api, context) = (domain.context.api, domain.context.raw.as_ptr());
        // SAFETY: the context is live.
        let raw = made(
            unsafe { api.ibv_create_comp_channel(context) },
            Stage::CreateQueue,
            format_args!("ibv_create_comp_channel()"),
        )?;
        let channel = Channel {
            raw,
            domain: Arc::clone(domain),
        };
        // SAFETY: the context and the channel are live, and the channel is dropped after the queue.
        let raw =
            unsafe { api.ibv_create_cq(context, entries as i32, ptr::null_mut(), raw.as_ptr(), 0) };
        let raw = made(
            raw,
            Stage::CreateQueue,
            format_args!("ibv_create_cq(cqe={entries})"),
        )?;
        Ok(Arc::new(Self {
            raw,
            channel,
            spin,
            waiter: Mutex::new(()),
        }))
    }

    pub(crate) fn domain(&self) -> &Arc<Domain> {
        &self.channel.domain
    }

    fn poll(&self, into: &mut [sys::ibv_wc], stage: Stage) -> Result<usize, Failure> {
        // SAFETY: the queue is live.
        let count = unsafe { sys::ibv_poll_cq(self.raw.as_ptr(), into) };
        done(
            if count < 0 { libc::EIO } else { 0 },
            stage,
            format_args!("ibv_poll_cq() = {count}"),
        )?;
        let count = count as usize;
        match into[..count]
            .iter()
            .find(|entry| entry.status != sys::IBV_WC_SUCCESS)
        {
            Some(&sys::ibv_wc {
                status,
                vendor_err,
                qp_num,
                ..
            }) => {
                // Every connection's end flushes its receives.
                if status != sys::IBV_WC_WR_FLUSH_ERR {
                    tracing::warn!(
                        "ibv_poll_cq() gave status={status}, vendor_err={vendor_err:#x}, qp_num={qp_num}"
                    );
                }
                Err(Failure::completion(stage, status, vendor_err))
            }
            None => Ok(count),
        }
    }

    /// Waits for completions. Gives 0 if `other` can be read first. A second waiter is refused.
    pub(crate) fn reap(
        &self,
        into: &mut [sys::ibv_wc],
        wait: Wait<'_>,
        other: Option<BorrowedFd<'_>>,
    ) -> Result<usize, Failure> {
        let _waiter = match self.waiter.try_lock() {
            Ok(guard) => guard,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return Err(Failure::errno(wait.stage, libc::EBUSY)),
        };
        let (mut armed, mut idle) = (false, None);
        loop {
            match self.poll(into, wait.stage)? {
                0 if !self.spin.is_zero()
                    && idle.get_or_insert_with(Instant::now).elapsed() < self.spin => {}
                // A completion that came before the request for an event raises none, so poll once more.
                0 if !armed => {
                    // SAFETY: the queue is live.
                    let result = unsafe { sys::ibv_req_notify_cq(self.raw.as_ptr()) };
                    done(result, wait.stage, format_args!("ibv_req_notify_cq()"))?;
                    armed = true;
                }
                0 if self.sleep(wait, other)? => armed = false,
                count => return Ok(count),
            }
        }
    }

    /// Whether it was this queue that ended the sleep.
    fn sleep(&self, wait: Wait<'_>, other: Option<BorrowedFd<'_>>) -> Result<bool, Failure> {
        // SAFETY: the descriptor is open while the channel lives.
        let own = unsafe { BorrowedFd::borrow_raw(self.channel.raw.as_ref().fd) };
        if wait.any_readable(&[own, other.unwrap_or(own)])? != 0 {
            return Ok(false);
        }
        let api = self.domain().context.api;
        let (mut queue, mut tag) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the channel has an event to read, which can only be this queue's.
        unsafe {
            let result =
                api.ibv_get_cq_event(self.channel.raw.as_ptr(), &raw mut queue, &raw mut tag);
            done(result, wait.stage, format_args!("ibv_get_cq_event()"))?;
            api.ibv_ack_cq_events(queue, 1);
        }
        Ok(true)
    }

    /// The next completion, or `None` if `other` can be read first.
    pub(crate) fn next_unless(
        &self,
        wait: Wait<'_>,
        other: Option<BorrowedFd<'_>>,
    ) -> Result<Option<Completion>, Failure> {
        let mut entry = [sys::ibv_wc::default()];
        let count = self.reap(&mut entry, wait, other)?;
        let [
            sys::ibv_wc {
                opcode,
                byte_len,
                wr_id,
                ..
            },
        ] = entry;
        Ok((count > 0).then(|| Completion {
            received: (opcode & sys::IBV_WC_RECV != 0).then_some(byte_len),
            id: wr_id,
        }))
    }

    pub fn next(&self, wait: Wait<'_>) -> Result<Completion, Failure> {
        loop {
            if let Some(completion) = self.next_unless(wait, None)? {
                return Ok(completion);
            }
        }
    }
}

impl Drop for CompletionQueue {
    fn drop(&mut self) {
        // SAFETY: queue pairs hold the queue, and so are gone; every event was acknowledged when it was read.
        unsafe { self.domain().context.api.ibv_destroy_cq(self.raw.as_ptr()) };
    }
}
