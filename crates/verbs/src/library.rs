//! Loads the libraries, once, and turns their ways of failing into one.

use rdmatrix_proto::{Failure, Reason, Stage};
use rdmatrix_sys::{Cm, Verbs};
use std::{ffi::c_int, io, ptr::NonNull, sync::LazyLock};

// SAFETY: rdma-core's libraries run nothing unsound on loading, and the bindings are made from their headers.
static VERBS: LazyLock<Option<Verbs>> = LazyLock::new(|| unsafe { Verbs::new("libibverbs.so.1") }.ok());
// SAFETY: as above.
static CM: LazyLock<Option<Cm>> = LazyLock::new(|| unsafe { Cm::new("librdmacm.so.1") }.ok());

pub(crate) fn verbs() -> Result<&'static Verbs, Failure> {
    VERBS.as_ref().ok_or(Failure::new(Stage::OpenDevice, Reason::NoLibrary))
}

pub(crate) fn cm() -> Result<&'static Cm, Failure> {
    CM.as_ref().ok_or(Failure::new(Stage::OpenDevice, Reason::NoLibrary))
}

/// What to install, if libibverbs cannot be loaded.
pub fn missing_library() -> Option<&'static str> {
    VERBS.is_none().then_some(
        "libibverbs.so.1 cannot be loaded: install libibverbs1, ibverbs-providers and librdmacm1 \
         (Debian, Ubuntu) or libibverbs and librdmacm (RHEL, SUSE)",
    )
}

/// For calls that return null and set errno.
pub(crate) fn made<T>(pointer: *mut T, stage: Stage) -> Result<NonNull<T>, Failure> {
    NonNull::new(pointer).ok_or_else(|| Failure::io(stage, &io::Error::last_os_error()))
}

/// For calls that return an errno, as verbs does, or -1 with errno set, as rdma_cm does.
pub(crate) fn done(result: c_int, stage: Stage) -> Result<(), Failure> {
    match result {
        0 => Ok(()),
        -1 => Err(Failure::io(stage, &io::Error::last_os_error())),
        code => Err(Failure::errno(stage, code.saturating_abs())),
    }
}
