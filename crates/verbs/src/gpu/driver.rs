//! What is needed of a vendor's library.

use rdmatrix_proto::{Failure, Reason, Stage};
use rdmatrix_sys::gpu::{CUDA_ERROR_INVALID_DEVICE, CUDA_ERROR_NO_DEVICE};
use std::ffi::c_int;
use std::fmt::Display;
use std::os::fd::OwnedFd;

/// A range of GPU memory that the kernel can hand to a card.
pub struct DmaBuf {
    pub file: OwnedFd,
    pub offset: u64,
}

/// One GPU's context, on the thread that made it. The libraries check each address against their allocations.
pub trait Driver {
    fn allocate(&self, len: usize) -> Result<u64, Failure>;
    fn free(&self, address: u64);
    /// On return the bytes are in the GPU, where a card would read them.
    fn copy_in(&self, address: u64, bytes: &[u8]) -> Result<(), Failure>;
    fn copy_out(&self, address: u64, into: &mut [u8]) -> Result<(), Failure>;
    /// `None` if the driver cannot. The range is whole pages.
    fn export(&self, address: u64, len: usize, for_direct_path: bool) -> Option<DmaBuf>;
}

/// The first of these files that loads.
pub fn library<T, E: Display>(
    files: &[&str],
    load: impl Fn(&str) -> Result<T, E>,
) -> Result<T, Failure> {
    let mut errors = Vec::new();
    for file in files {
        match load(file) {
            Ok(library) => return Ok(library),
            Err(error) => errors.push(format!("{file}: {error}")),
        }
    }
    tracing::warn!("cannot load {}", errors.join("; "));
    Err(Failure::new(Stage::GpuMemory, Reason::NoGpuLibrary))
}

pub fn checked(result: c_int, call: &str) -> Result<(), Failure> {
    let reason = match result {
        0 => return Ok(()),
        CUDA_ERROR_NO_DEVICE | CUDA_ERROR_INVALID_DEVICE => Reason::NoGpu,
        _ => Reason::GpuCall,
    };
    tracing::warn!("{call} failed with error {result}");
    Err(Failure {
        code: result,
        ..Failure::new(Stage::GpuMemory, reason)
    })
}
