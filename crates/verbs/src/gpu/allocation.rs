//! Pages of a GPU's memory.

use super::Gpu;
use rdmatrix_proto::Failure;
use std::{ops::Range, sync::Arc};

/// A card maps a GPU's memory in pages of this size. No host has larger ones, so a dma-buf is content too.
const PAGE_BYTES: usize = 64 << 10;

pub struct Allocation {
    pub(super) gpu: Arc<Gpu>,
    /// As the library gave it.
    base: u64,
    pub(super) start: u64,
    /// Whole pages.
    pub(super) len: usize,
}

impl Allocation {
    pub fn new(gpu: &Arc<Gpu>, len: usize) -> Result<Self, Failure> {
        let len = len.next_multiple_of(PAGE_BYTES);
        let base = gpu.call(move |driver| driver.allocate(len + PAGE_BYTES))?;
        Ok(Self {
            gpu: Arc::clone(gpu),
            base,
            start: base.next_multiple_of(PAGE_BYTES as u64),
            len,
        })
    }

    fn at(&self, range: &Range<usize>) -> u64 {
        assert!(
            range.start <= range.end && range.end <= self.len,
            "a range outside the buffer"
        );
        self.start + range.start as u64
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<(), Failure> {
        // A call that hangs outlives its caller, so it gets bytes of its own.
        let (address, bytes) = (self.at(&(offset..offset + bytes.len())), bytes.to_vec());
        self.gpu.call(move |driver| driver.copy_in(address, &bytes))
    }

    pub fn read(&self, range: Range<usize>) -> Result<Vec<u8>, Failure> {
        let (address, mut bytes) = (self.at(&range), vec![0; range.len()]);
        self.gpu
            .call(move |driver| driver.copy_out(address, &mut bytes).map(|()| bytes))
    }

    /// Whether the driver exports it as a dma-buf.
    pub fn can_be_exported(&self) -> Result<bool, Failure> {
        let (start, len) = (self.start, self.len);
        self.gpu
            .call(move |driver| Ok(driver.export(start, len, false).is_some()))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let base = self.base;
        self.gpu.call_later(move |driver| {
            if let Ok(driver) = driver {
                driver.free(base);
            }
        });
    }
}
