//! What is opened once for a port, and shared by its links.

use super::{ping_server::PingServer, pool::Pool};
use crate::{Outcome, facts, rping::PATIENCE};
use parking_lot::Mutex;
use rdmatrix_proto::{
    Address, Failure, Gid, GpuRegistration, PortFacts, Reason, Route, Stage, limits,
};
use rdmatrix_verbs::{CmId, CompletionQueue, Context, PortAttributes, QueuePair, QueueShape};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, OnceLock, Weak};
use std::time::{Duration, Instant};

/// The processors that the agent was given. Read on first use, before any thread has moved.
static ALLOWED: LazyLock<Option<CpuSet>> = LazyLock::new(|| sched_getaffinity(None).ok());

pub struct Port {
    pub device: String,
    pub number: u8,
    pub software: bool,
    pub iwarp: bool,
    near: Option<CpuSet>,
    own: Mutex<Option<Arc<Pool>>>,
    /// librdmacm has a context of its own.
    of_cm: Mutex<Option<Arc<Pool>>>,
    /// Each address with its interface, as last read.
    interfaces: Mutex<Vec<(String, Address)>>,
    /// On RoCE, the GID table as the coordinator knows it.
    gids: Mutex<Vec<Gid>>,
    places_out_of_order: OnceLock<bool>,
    /// For each distance, when a router last answered a trace.
    pub answers_to_traces: Mutex<[Option<Instant>; limits::HOPS]>,
    /// What the first router has answered to a trace from this address. Asking again would use up its allowance.
    pub first_router: Mutex<Option<(IpAddr, Address)>>,
    pub ping_servers: Mutex<Vec<Weak<PingServer>>>,
}

/// The allowed processors in a list such as `0-15,32-47`, or all the allowed if it has none of them.
fn near(list: &str) -> Option<CpuSet> {
    let allowed = (*ALLOWED)?;
    let mut set = CpuSet::new();
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        if let (Ok(first), Ok(last)) = (first.parse(), last.parse::<usize>()) {
            (first..=last.min(CpuSet::MAX_CPU - 1))
                .filter(|cpu| allowed.is_set(*cpu))
                .for_each(|cpu| set.set(cpu));
        }
    }
    Some(if set.count() == 0 { allowed } else { set })
}

/// The slot's pool if it is still good, or else a new one.
fn cached(
    slot: &Mutex<Option<Arc<Pool>>>,
    is_good: impl FnOnce(&Context) -> bool,
    open: impl FnOnce() -> Outcome<Context>,
) -> Outcome<Arc<Pool>> {
    let mut slot = slot.lock();
    match slot.as_ref().filter(|pool| is_good(pool.domain.context())) {
        Some(pool) => Ok(Arc::clone(pool)),
        None => Ok(Arc::clone(slot.insert(Pool::new(open()?)?))),
    }
}

impl Port {
    pub fn new(facts: &PortFacts) -> Arc<Self> {
        Arc::new(Self {
            device: facts.device.clone(),
            number: facts.port as u8,
            software: facts.software,
            iwarp: facts.iwarp,
            near: facts.local_cpus.as_deref().and_then(near),
            own: Mutex::default(),
            of_cm: Mutex::default(),
            interfaces: Mutex::default(),
            gids: Mutex::default(),
            places_out_of_order: OnceLock::new(),
            answers_to_traces: Mutex::default(),
            first_router: Mutex::default(),
            ping_servers: Mutex::default(),
        })
    }

    pub fn is(&self, facts: &PortFacts) -> bool {
        self.device == facts.device && u32::from(self.number) == facts.port
    }

    pub fn note_addresses(&self, facts: &PortFacts) {
        let named = |known: &rdmatrix_proto::IpAddress| {
            Some((facts.interface_of(known)?.name.clone(), known.address?))
        };
        *self.interfaces.lock() = facts.addresses.iter().filter_map(named).collect();
        if facts.is_roce() {
            self.gids.lock().clone_from(&facts.gids);
        }
    }

    /// An address that is taken away and given back, as by a network manager, may get another slot of the GID table.
    pub fn follow_gid(&self, route: &mut Route) {
        let known = self
            .gids
            .lock()
            .iter()
            .find(|gid| gid.index == route.gid_index)
            .copied();
        let Some(known) = known else { return };
        let folder = PathBuf::from(format!(
            "/sys/class/infiniband/{}/ports/{}",
            self.device, self.number
        ));
        if facts::gid_at(&folder, known.index, self.iwarp) == Some(known) {
            return;
        }
        let is_same = |gid: &Gid| (gid.address, gid.roce_v2) == (known.address, known.roce_v2);
        if let Some(moved) = facts::gids(&folder, self.software, self.iwarp)
            .into_iter()
            .find(is_same)
        {
            route.gid_index = moved.index;
        }
    }

    pub fn interface_with(&self, address: Address) -> Option<String> {
        self.interfaces
            .lock()
            .iter()
            .find(|(_, own)| *own == address)
            .map(|(name, _)| name.clone())
    }

    /// For a device of mlx5. A library or a card that cannot do it refuses such a queue pair.
    pub fn places_out_of_order(&self) -> bool {
        let try_one = || {
            let _span =
                tracing::warn_span!("asking whether data may be placed out of order").entered();
            let completions = CompletionQueue::new(&self.pool()?.domain, 2, Duration::ZERO)?;
            QueuePair::out_of_order(
                &completions,
                QueueShape {
                    sends: 1,
                    receives: 1,
                },
                self.number,
                0,
            )
        };
        *self.places_out_of_order.get_or_init(|| try_one().is_ok())
    }

    /// Moves the calling thread to the card's NUMA node. Where that is refused, it only costs speed.
    pub fn move_near(&self) {
        if let Some(near) = &self.near {
            let _ = sched_setaffinity(None, near);
        }
    }

    pub fn pool(&self) -> Outcome<Arc<Pool>> {
        cached(&self.own, |_| true, || Context::open(&self.device))
    }

    /// Fails if the kernel bound the id to another port, since that would test the wrong one.
    pub fn pool_for(&self, id: &CmId) -> Outcome<Arc<Pool>> {
        let pool = cached(&self.of_cm, |context| id.is_on(context), || id.context())?;
        let is_ours =
            pool.domain.context().name() == self.device && id.port_number() == self.number;
        is_ours
            .then_some(pool)
            .ok_or(Failure::new(Stage::Listen, Reason::WrongDevice))
    }

    pub fn gpu_registration(&self) -> GpuRegistration {
        let of_pool =
            |slot: &Mutex<Option<Arc<Pool>>>| Some(slot.lock().as_ref()?.gpu_registration());
        of_pool(&self.own)
            .max(of_pool(&self.of_cm))
            .unwrap_or_default()
    }

    /// A card's connection manager sends a lost request again after about 6 s, which has to be waited for.
    pub fn connect_patience(&self) -> Duration {
        if self.software {
            PATIENCE
        } else {
            3 * PATIENCE
        }
    }

    /// A context that no longer answers is that of a device that was reset, and is opened again.
    pub fn attributes(&self) -> Outcome<PortAttributes> {
        let read = || self.pool()?.domain.context().port(self.number);
        read().or_else(|_| {
            self.own.lock().take();
            read()
        })
    }
}
