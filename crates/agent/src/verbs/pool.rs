//! Buffers stay registered from link to link.

use super::gpus::ChosenGpu;
use crate::Outcome;
use parking_lot::Mutex;
use rdmatrix_proto::GpuRegistration;
use rdmatrix_verbs::{Buffer, Context, Domain, GpuBuffer, Memory};
use std::sync::Arc;

#[derive(Clone, PartialEq, Eq)]
enum Kind {
    Host { relaxed: bool },
    Gpu { pci_address: String },
}

/// A protection domain, and the buffers in it that no link is using.
pub struct Pool {
    pub domain: Arc<Domain>,
    idle: Mutex<Vec<(Kind, Box<dyn Memory>)>>,
    gpu_registration: Mutex<GpuRegistration>,
}

/// A buffer that goes back to its pool.
pub struct Lease {
    buffer: Option<Box<dyn Memory>>,
    kind: Kind,
    pool: Arc<Pool>,
}

impl Pool {
    pub fn new(context: Context) -> Outcome<Arc<Self>> {
        Ok(Arc::new(Self {
            domain: Domain::new(context)?,
            idle: Mutex::default(),
            gpu_registration: Mutex::default(),
        }))
    }

    fn lease(
        self: &Arc<Self>,
        kind: Kind,
        size: usize,
        register: impl FnOnce() -> Outcome<Box<dyn Memory>>,
    ) -> Outcome<Lease> {
        let is_in_other_memory =
            |other: &Kind| std::mem::discriminant(other) != std::mem::discriminant(&kind);
        let mut idle = self.idle.lock();
        // Buffers of another kind are an earlier probe's, and would only use up the memlock limit.
        idle.retain(|(other, buffer)| {
            is_in_other_memory(other) || (*other == kind && buffer.size() == size)
        });
        let spare = idle
            .iter()
            .rposition(|(other, _)| *other == kind)
            .map(|place| idle.swap_remove(place).1);
        drop(idle);
        let buffer = spare.map_or_else(register, Ok)?;
        Ok(Lease {
            buffer: Some(buffer),
            kind,
            pool: Arc::clone(self),
        })
    }

    pub fn lease_in_host(self: &Arc<Self>, size: usize, relaxed: bool) -> Outcome<Lease> {
        self.lease(Kind::Host { relaxed }, size, || {
            Ok(Box::new(Buffer::register(&self.domain, size, relaxed)?))
        })
    }

    pub fn lease_in_gpu(self: &Arc<Self>, size: usize, chosen: &ChosenGpu) -> Outcome<Lease> {
        self.lease(
            Kind::Gpu {
                pci_address: chosen.pci_address.clone(),
            },
            size,
            || {
                let buffer =
                    GpuBuffer::register(&self.domain, &chosen.gpu, size, chosen.has_direct_path)?;
                *self.gpu_registration.lock() = buffer.registration;
                Ok(Box::new(buffer))
            },
        )
    }

    pub fn gpu_registration(&self) -> GpuRegistration {
        *self.gpu_registration.lock()
    }
}

impl std::ops::Deref for Lease {
    type Target = dyn Memory;

    fn deref(&self) -> &Self::Target {
        self.buffer
            .as_deref()
            .expect("a lease has its buffer until it is dropped")
    }
}

impl std::ops::DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.buffer
            .as_deref_mut()
            .expect("a lease has its buffer until it is dropped")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.pool
            .idle
            .lock()
            .extend(self.buffer.take().map(|buffer| (self.kind.clone(), buffer)));
    }
}
