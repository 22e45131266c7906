//! Registered memory.

use crate::{Domain, library::made};
use rdmatrix_proto::{Failure, Stage};
use rdmatrix_sys as sys;
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use std::sync::atomic::{Ordering, fence};
use std::{ffi::c_void, ops::Range, ptr, ptr::NonNull, sync::Arc};

/// A part of a local buffer, for a work request. The card checks its key, so one that outlives
/// its buffer gives a failed completion, not a stray access.
#[derive(Clone, Copy)]
pub struct Local(pub(crate) sys::ibv_sge);

impl Local {
    /// No bytes, and no buffer.
    pub fn none() -> Self {
        Self(sys::ibv_sge::default())
    }
}

/// A place in a peer's buffer.
#[derive(Clone, Copy, Default)]
pub struct Remote {
    pub address: u64,
    pub key: u32,
}

impl Remote {
    #[must_use]
    pub fn plus(self, offset: usize) -> Self {
        Self {
            address: self.address.wrapping_add(offset as u64),
            ..self
        }
    }
}

/// Registered bytes that a peer may read and write, wherever they lie. Copies to and from a GPU can fail.
pub trait Memory: Send {
    fn size(&self) -> usize;
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<(), Failure>;
    fn read(&self, range: Range<usize>) -> Result<Vec<u8>, Failure>;
    fn local(&self, range: Range<usize>) -> Local;
    fn remote(&self) -> Remote;
}

pub(crate) const ACCESS: u32 =
    sys::IBV_ACCESS_LOCAL_WRITE | sys::IBV_ACCESS_REMOTE_WRITE | sys::IBV_ACCESS_REMOTE_READ;

/// A registered range, which begins at `start` for both the card and its peers.
pub(crate) struct Region {
    raw: NonNull<sys::ibv_mr>,
    start: u64,
    len: usize,
    domain: Arc<Domain>,
}

// SAFETY: a region belongs to no thread.
unsafe impl Send for Region {}

impl Region {
    /// # Safety
    /// `raw` is a new region of the domain, for this range.
    pub unsafe fn own(
        domain: &Arc<Domain>,
        raw: NonNull<sys::ibv_mr>,
        start: u64,
        len: usize,
    ) -> Self {
        Self {
            raw,
            start,
            len,
            domain: Arc::clone(domain),
        }
    }

    /// # Safety
    /// The range is the caller's, and stays allocated until the region is gone.
    pub unsafe fn register(
        domain: &Arc<Domain>,
        start: u64,
        len: usize,
        relaxed: bool,
        stage: Stage,
    ) -> Result<Self, Failure> {
        let (api, pd, pointer) = (
            domain.context.api,
            domain.raw.as_ptr(),
            start as *mut c_void,
        );
        // SAFETY: the caller's promise. Only the newer call takes optional flags, and it drops those that the
        // kernel does not know.
        unsafe {
            let raw = if relaxed && api.ibv_reg_mr_iova2.is_ok() {
                api.ibv_reg_mr_iova2(
                    pd,
                    pointer,
                    len,
                    start,
                    ACCESS | sys::IBV_ACCESS_RELAXED_ORDERING,
                )
            } else {
                api.ibv_reg_mr(pd, pointer, len, ACCESS as i32)
            };
            let call = format_args!(
                "ibv_reg_mr(length={len}, access={ACCESS:#x}, relaxed_ordering={relaxed})"
            );
            Ok(Self::own(domain, made(raw, stage, call)?, start, len))
        }
    }

    pub fn local(&self, range: Range<usize>) -> Local {
        assert!(
            range.start <= range.end && range.end <= self.len,
            "a range outside the buffer"
        );
        // SAFETY: the region is live.
        let lkey = unsafe { self.raw.as_ref() }.lkey;
        Local(sys::ibv_sge {
            addr: self.start + range.start as u64,
            length: range.len() as u32,
            lkey,
        })
    }

    pub fn remote(&self) -> Remote {
        // SAFETY: the region is live.
        let key = unsafe { self.raw.as_ref() }.rkey;
        Remote {
            address: self.start,
            key,
        }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: the region is live.
        unsafe { self.domain.context.api.ibv_dereg_mr(self.raw.as_ptr()) };
    }
}

struct Mapping {
    start: *mut u8,
    len: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is this owner's, and no reference into it exists.
        let _ = unsafe { munmap(self.start.cast(), self.len) };
    }
}

/// A plain copy may assume that its source does not change meanwhile, which a card does not promise.
///
/// # Safety
/// `into.len()` bytes from `from` are mapped.
unsafe fn copy_volatile(from: *const u8, into: &mut [u8]) {
    let (head, rest) = into.split_at_mut(from.align_offset(size_of::<u64>()).min(into.len()));
    let (words, tail) = rest.as_chunks_mut::<{ size_of::<u64>() }>();
    let mut next = from;
    // SAFETY: the three parts make up the caller's range, and the words begin at an aligned address.
    unsafe {
        for byte in head {
            *byte = next.read_volatile();
            next = next.add(1);
        }
        for word in words {
            *word = next.cast::<u64>().read_volatile().to_ne_bytes();
            next = next.add(word.len());
        }
        for byte in tail {
            *byte = next.read_volatile();
            next = next.add(1);
        }
    }
}

/// Pages of their own that a peer may read and write. A card may change them at any time, so they
/// are only ever copied, never borrowed.
pub struct Buffer {
    /// It goes before its pages.
    region: Region,
    mapping: Mapping,
}

// SAFETY: the pages belong to no thread.
unsafe impl Send for Buffer {}

impl Buffer {
    /// Registering touches the pages, so they come from the calling thread's NUMA node.
    /// With `relaxed`, written bytes are in place only once a later send has arrived.
    pub fn register(domain: &Arc<Domain>, len: usize, relaxed: bool) -> Result<Self, Failure> {
        // SAFETY: a new private mapping at an address of the kernel's choice.
        let start = unsafe {
            mmap_anonymous(
                ptr::null_mut(),
                len,
                ProtFlags::READ | ProtFlags::WRITE,
                MapFlags::PRIVATE,
            )
        }
        .map_err(|error| Failure::errno(Stage::RegisterMemory, error.raw_os_error()))?;
        let mapping = Mapping {
            start: start.cast(),
            len,
        };
        // SAFETY: the range is mapped, and stays so until the region is gone.
        let region =
            unsafe { Region::register(domain, start as u64, len, relaxed, Stage::RegisterMemory) }?;
        Ok(Self { region, mapping })
    }

    pub fn size(&self) -> usize {
        self.mapping.len
    }

    fn at(&self, range: &Range<usize>) -> *mut u8 {
        assert!(
            range.start <= range.end && range.end <= self.size(),
            "a range outside the buffer"
        );
        self.mapping.start.wrapping_add(range.start)
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        // SAFETY: `at` has checked the range, and `bytes` cannot lie in the mapping.
        unsafe {
            self.at(&(offset..offset + bytes.len()))
                .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        }
    }

    pub fn read(&self, range: Range<usize>) -> Vec<u8> {
        let mut bytes = vec![0; range.len()];
        // What a card wrote before a completion is read after it.
        fence(Ordering::Acquire);
        // SAFETY: `at` has checked the range.
        unsafe { copy_volatile(self.at(&range), &mut bytes) };
        bytes
    }

    pub fn local(&self, range: Range<usize>) -> Local {
        self.region.local(range)
    }

    pub fn remote(&self) -> Remote {
        self.region.remote()
    }
}

impl Memory for Buffer {
    fn size(&self) -> usize {
        Buffer::size(self)
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<(), Failure> {
        Buffer::write(self, offset, bytes);
        Ok(())
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<u8>, Failure> {
        Ok(Buffer::read(self, range))
    }

    fn local(&self, range: Range<usize>) -> Local {
        self.region.local(range)
    }

    fn remote(&self) -> Remote {
        self.region.remote()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_whole_at_any_offset_and_length() {
        let source: Vec<u8> = (1..=40).collect();
        for start in 0..=9 {
            for length in 0..=30 {
                let mut copy = vec![0; length];
                // SAFETY: the range lies within the source.
                unsafe { copy_volatile(source[start..].as_ptr(), &mut copy) };
                assert_eq!(copy, source[start..start + length]);
            }
        }
    }
}
