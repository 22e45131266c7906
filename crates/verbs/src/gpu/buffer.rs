//! GPU memory that is registered with a card.

use super::driver::{DmaBuf, Driver};
use super::{Allocation, Gpu};
use crate::library::{made, mlx5};
use crate::memory::{ACCESS, Region};
use crate::{Domain, Local, Memory, Remote};
use rdmatrix_proto::{Failure, GpuRegistration, Stage};
use rdmatrix_sys as sys;
use std::{ops::Range, os::fd::AsRawFd, sync::Arc};

/// Written bytes are in place only once a later send has arrived.
pub struct GpuBuffer {
    /// It goes before its pages.
    region: Region,
    allocation: Allocation,
    size: usize,
    pub registration: GpuRegistration,
}

/// The kernel holds the dma-buf for as long as the region lasts, so its file is closed on return.
fn by_dma_buf(
    driver: &dyn Driver,
    domain: &Arc<Domain>,
    (start, len): (u64, usize),
    is_direct: bool,
) -> Option<Region> {
    let (pd, access) = (
        domain.raw.as_ptr(),
        (ACCESS | sys::IBV_ACCESS_RELAXED_ORDERING) as i32,
    );
    let DmaBuf { file, offset } = driver.export(start, len, is_direct)?;
    // SAFETY: the domain and the file are live, and the kernel checks the range against the dma-buf.
    unsafe {
        let (raw, call) = if is_direct {
            let register = mlx5().ok()?.mlx5dv_reg_dmabuf_mr?;
            let flags = sys::MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT;
            (
                register(pd, offset, len, start, file.as_raw_fd(), access, flags),
                "mlx5dv_reg_dmabuf_mr",
            )
        } else {
            let register = domain.context.api.ibv_reg_dmabuf_mr.as_ref().ok()?;
            (
                register(pd, offset, len, start, file.as_raw_fd(), access),
                "ibv_reg_dmabuf_mr",
            )
        };
        let raw = made(
            raw,
            Stage::RegisterGpuMemory,
            format_args!("{call}(length={len}, access={access:#x})"),
        );
        Some(Region::own(domain, raw.ok()?, start, len))
    }
}

impl GpuBuffer {
    /// Tries the card's direct path, if it has one to this GPU, then a plain dma-buf, and then peer memory.
    pub fn register(
        domain: &Arc<Domain>,
        gpu: &Arc<Gpu>,
        size: usize,
        has_direct_path: bool,
    ) -> Result<Self, Failure> {
        let (allocation, domain) = (Allocation::new(gpu, size)?, Arc::clone(domain));
        let range @ (start, len) = (allocation.start, allocation.len);
        // Registering calls into the GPU's kernel driver, and so may hang with it.
        let (region, registration) = gpu.call(move |driver| {
            if has_direct_path && let Some(region) = by_dma_buf(driver, &domain, range, true) {
                return Ok((region, GpuRegistration::DataDirect));
            }
            if let Some(region) = by_dma_buf(driver, &domain, range, false) {
                return Ok((region, GpuRegistration::DmaBuf));
            }
            // SAFETY: the pages are freed on this thread, and only after their region is gone.
            let region =
                unsafe { Region::register(&domain, start, len, true, Stage::RegisterGpuMemory) }?;
            Ok((region, GpuRegistration::PeerMemory))
        })?;
        Ok(Self {
            region,
            allocation,
            size,
            registration,
        })
    }
}

impl Memory for GpuBuffer {
    fn size(&self) -> usize {
        self.size
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<(), Failure> {
        self.allocation.write(offset, bytes)
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<u8>, Failure> {
        self.allocation.read(range)
    }

    fn local(&self, range: Range<usize>) -> Local {
        self.region.local(range)
    }

    fn remote(&self) -> Remote {
        self.region.remote()
    }
}
