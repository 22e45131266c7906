//! The calls that verbs.h defines inline, so that the library does not export them.
//! Each goes through the provider's table in the context.

use crate::{ibv_cq, ibv_qp, ibv_recv_wr, ibv_send_wr, ibv_wc};
use std::{ffi::c_int, ptr};

/// # Safety
/// `qp` is live, and `first` starts a valid chain.
pub unsafe fn ibv_post_send(qp: *mut ibv_qp, first: *mut ibv_send_wr) -> c_int {
    let mut bad = ptr::null_mut();
    // SAFETY: the caller's promise; a queue pair's context outlives it.
    unsafe {
        (*(*qp).context)
            .ops
            .post_send
            .map_or(libc::ENOSYS, |post| post(qp, first, &raw mut bad))
    }
}

/// # Safety
/// `qp` is live, and `first` starts a valid chain.
pub unsafe fn ibv_post_recv(qp: *mut ibv_qp, first: *mut ibv_recv_wr) -> c_int {
    let mut bad = ptr::null_mut();
    // SAFETY: the caller's promise; a queue pair's context outlives it.
    unsafe {
        (*(*qp).context)
            .ops
            .post_recv
            .map_or(libc::ENOSYS, |post| post(qp, first, &raw mut bad))
    }
}

/// # Safety
/// `cq` is live.
pub unsafe fn ibv_poll_cq(cq: *mut ibv_cq, into: &mut [ibv_wc]) -> c_int {
    let room = c_int::try_from(into.len()).unwrap_or(c_int::MAX);
    // SAFETY: the caller's promise; the provider writes at most `room` entries.
    unsafe {
        (*(*cq).context)
            .ops
            .poll_cq
            .map_or(-libc::ENOSYS, |poll| poll(cq, room, into.as_mut_ptr()))
    }
}

/// # Safety
/// `cq` is live.
pub unsafe fn ibv_req_notify_cq(cq: *mut ibv_cq) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        (*(*cq).context)
            .ops
            .req_notify_cq
            .map_or(libc::ENOSYS, |notify| notify(cq, 0))
    }
}
