//! GPUs, and their memory.
//!
//! A call to a sick GPU may never return, and a context belongs to a thread. So each GPU has a thread that makes
//! all its calls, and that the others wait for only so long.

mod allocation;
mod buffer;
mod cuda;
mod driver;
mod rocm;

pub use allocation::Allocation;
pub use buffer::GpuBuffer;

use driver::Driver;
use parking_lot::RwLock;
use rdmatrix_proto::{Failure, GpuVendor, Reason, Stage, limits};
use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// Less than the coordinator waits for an agent to leave.
const TIME_TO_CLOSE: Duration = Duration::from_secs(2);

/// Each GPU's thread has a share in it, until its context is given back.
static IN_USE: RwLock<()> = RwLock::new(());

/// For the end of the process, which would otherwise unload a library under a thread that is calling it.
/// A GPU that hangs is left to the kernel.
pub fn wait_for_gpus_to_close() {
    drop(IN_USE.try_write_for(TIME_TO_CLOSE));
}

type Call = Box<dyn FnOnce(Result<&dyn Driver, Failure>) + Send>;

pub struct Gpu {
    calls: mpsc::Sender<Call>,
    /// Calls that come while the context is being made wait until then, and then for their own time.
    started_by: Instant,
    has_started: AtomicBool,
    has_hung: AtomicBool,
}

fn load(
    vendor: GpuVendor,
    pci_address: &str,
    only_if_idle: bool,
) -> Result<Box<dyn Driver>, Failure> {
    let address =
        CString::new(pci_address).map_err(|_| Failure::new(Stage::GpuMemory, Reason::NoGpu))?;
    let is_in_use = || match vendor {
        GpuVendor::Nvidia => cuda::is_in_use(&address),
        GpuVendor::Amd => rocm::is_in_use(pci_address),
    };
    if only_if_idle && is_in_use() {
        return Err(Failure::new(Stage::GpuMemory, Reason::GpuInUse));
    }
    Ok(match vendor {
        GpuVendor::Nvidia => Box::new(cuda::Context::open(&address)?),
        GpuVendor::Amd => Box::new(rocm::Context::open(&address)?),
    })
}

impl Gpu {
    /// Loads the vendor's library and makes a context, in the background. If that fails, so does every call.
    /// A context takes hundreds of MiB, which a job that has the GPU may need: see `only_if_idle`.
    pub fn open(
        vendor: GpuVendor,
        pci_address: &str,
        only_if_idle: bool,
    ) -> Result<Arc<Self>, Failure> {
        let (calls, waiting) = mpsc::channel::<Call>();
        let pci_address = pci_address.to_owned();
        let serve = move || {
            let _span = tracing::warn_span!("gpu", address = %pci_address).entered();
            let _in_use = IN_USE.read();
            let driver = load(vendor, &pci_address, only_if_idle);
            for call in waiting {
                call(driver.as_deref().map_err(|failure| *failure));
            }
        };
        let thread = std::thread::Builder::new().name("gpu".to_owned());
        thread
            .spawn(serve)
            .map_err(|error| Failure::io(Stage::GpuMemory, &error))?;
        Ok(Arc::new(Self {
            calls,
            started_by: Instant::now() + limits::GPU_START,
            has_started: AtomicBool::new(false),
            has_hung: AtomicBool::new(false),
        }))
    }

    /// For work whose end nobody needs to wait for.
    fn call_later(&self, work: impl FnOnce(Result<&dyn Driver, Failure>) + Send + 'static) {
        // The thread ends only once this sender is gone.
        let _ = self.calls.send(Box::new(work));
    }

    fn call_until<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl FnOnce(&dyn Driver) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let hung = Failure::new(Stage::GpuMemory, Reason::Timeout);
        if self.has_hung.load(Ordering::Relaxed) {
            return Err(hung);
        }
        let (answer, answered) = mpsc::channel();
        self.call_later(move |driver| drop(answer.send(driver.and_then(work))));
        answered
            .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            .unwrap_or_else(|_| {
                self.has_hung.store(true, Ordering::Relaxed);
                Err(hung)
            })
    }

    /// Once a call has hung, all later ones fail at once.
    fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Driver) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        if !self.has_started.load(Ordering::Relaxed) {
            self.call_until(
                self.started_by.max(Instant::now() + limits::GPU_CALL),
                |_| Ok(()),
            )?;
            self.has_started.store(true, Ordering::Relaxed);
        }
        self.call_until(Instant::now() + limits::GPU_CALL, work)
    }
}
