//! Loads the libraries, once, and turns their ways of failing into one, which is logged.

use rdmatrix_proto::{Failure, Reason, Stage};
use rdmatrix_sys::{Cm, Mlx5, Verbs};
use std::{ffi::c_int, fmt::Arguments, io, ptr::NonNull, sync::LazyLock};

// SAFETY: rdma-core's libraries run nothing unsound on loading, and the bindings are made from their headers.
static VERBS: LazyLock<Option<Verbs>> =
    LazyLock::new(|| unsafe { Verbs::new("libibverbs.so.1") }.ok());
// SAFETY: as above.
static CM: LazyLock<Option<Cm>> = LazyLock::new(|| unsafe { Cm::new("librdmacm.so.1") }.ok());
// SAFETY: as above.
static MLX5: LazyLock<Option<Mlx5>> = LazyLock::new(|| unsafe { Mlx5::new("libmlx5.so.1") }.ok());

pub(crate) fn mlx5() -> Result<&'static Mlx5, Failure> {
    MLX5.as_ref()
        .ok_or(Failure::errno(Stage::CreateQueue, libc::EOPNOTSUPP))
}

pub(crate) fn verbs() -> Result<&'static Verbs, Failure> {
    VERBS
        .as_ref()
        .ok_or(Failure::new(Stage::OpenDevice, Reason::NoLibrary))
}

pub(crate) fn cm() -> Result<&'static Cm, Failure> {
    CM.as_ref()
        .ok_or(Failure::new(Stage::OpenDevice, Reason::NoLibrary))
}

/// What to install, if libibverbs cannot be loaded.
pub fn missing_library() -> Option<&'static str> {
    VERBS.is_none().then_some(
        "libibverbs.so.1 cannot be loaded: install libibverbs1, ibverbs-providers and librdmacm1 \
         (Debian, Ubuntu) or libibverbs and librdmacm (RHEL, SUSE)",
    )
}

/// `call` is the call's name with its arguments, for the log.
#[cold]
fn failed(call: Arguments<'_>, stage: Stage, error: &io::Error) -> Failure {
    tracing::warn!("{call} failed: {error}");
    Failure::io(stage, error)
}

/// For calls that return null and set errno.
pub(crate) fn made<T>(
    pointer: *mut T,
    stage: Stage,
    call: Arguments<'_>,
) -> Result<NonNull<T>, Failure> {
    NonNull::new(pointer).ok_or_else(|| failed(call, stage, &io::Error::last_os_error()))
}

/// For calls that return an errno, as verbs does, or -1 with errno set, as rdma_cm does.
pub(crate) fn done(result: c_int, stage: Stage, call: Arguments<'_>) -> Result<(), Failure> {
    match result {
        0 => Ok(()),
        -1 => Err(failed(call, stage, &io::Error::last_os_error())),
        code => Err(failed(
            call,
            stage,
            &io::Error::from_raw_os_error(code.saturating_abs()),
        )),
    }
}
