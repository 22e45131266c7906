//! Starts real agents on simulated hosts, over in-memory pipes, and does to them what the scenario says.

use crate::fabric::SimFabric;
use crate::scenario::Kind;
use crate::world::World;
use futures_util::future::{BoxFuture, FusedFuture, FutureExt};
use parking_lot::Mutex;
use rdmatrix_coordinator::launch::{AgentStream, Launcher, START_TIMEOUT, accept};
use std::sync::Arc;
use std::{pin::pin, time::Duration};
use tokio::io::{DuplexStream, copy_bidirectional, duplex};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

/// A real pipe's buffer is the kernel's, so a large one would only add to the run's memory.
const PIPE_BYTES: usize = 8 << 10;
const FOR_EVER: Duration = Duration::from_secs(100 * 86_400);

pub struct Simulator {
    world: Arc<World>,
    runtimes: Vec<Handle>,
}

impl Simulator {
    /// The agents are spread over the runtimes, of which there must be one at least.
    pub fn new(world: World, runtimes: Vec<Handle>) -> Self {
        Self {
            world: Arc::new(world),
            runtimes,
        }
    }
}

/// The scenario's first host, for probes that need no coordinator. It neither crashes nor freezes.
pub fn first_host(world: World) -> impl rdmatrix_agent::Fabric {
    world.began.get_or_init(Instant::now);
    let random = Mutex::new(fastrand::Rng::with_seed(world.seed));
    SimFabric {
        world: Arc::new(world),
        host: 0,
        random,
        firmware: Default::default(),
        neighbours: Default::default(),
        mishaps: mpsc::channel(1).0,
    }
}

/// The next crash or freeze of a host that is set for a time.
async fn timed_mishap(world: &World, host: usize, after: Instant) -> usize {
    let began = *world.began.get_or_init(Instant::now);
    let timed = world.hosts[host]
        .faults
        .iter()
        .filter(|index| matches!(world.faults[**index].fault.kind, Kind::Crash | Kind::Freeze));
    match timed
        .filter_map(|index| Some((began + world.faults[*index].fault.at?, *index)))
        .filter(|(time, _)| *time > after)
        .min()
    {
        Some((time, index)) => sleep_until(time).map(|()| index).await,
        None => std::future::pending().await,
    }
}

/// A frozen host's card finishes what it was sending, so the agent runs on and only its pipe stands still.
async fn live(world: Arc<World>, host: usize, mut pipe: DuplexStream) {
    let (mishaps, mut set_off) = mpsc::channel(1);
    let random = Mutex::new(fastrand::Rng::with_seed(world.seed ^ (host as u64) << 32));
    let fabric = SimFabric {
        world: Arc::clone(&world),
        host,
        random,
        firmware: Default::default(),
        neighbours: Default::default(),
        mishaps,
    };
    let mut relay = std::future::pending().boxed();
    if world
        .faults_of(host)
        .any(|planted| planted.fault.kind == Kind::Freeze)
    {
        let (mut inner, own) = duplex(PIPE_BYTES);
        let mut outer = std::mem::replace(&mut pipe, own);
        relay = async move { drop(copy_bidirectional(&mut outer, &mut inner).await) }.boxed();
    }
    let mut serving = pin!(
        rdmatrix_agent::serve(
            &fabric,
            rdmatrix_agent::transport::over(pipe),
            rdmatrix_proto::Hello::of(&world.names[host])
        )
        .fuse()
    );
    if world.hosts[host].faults.is_empty() {
        let _ = (&mut serving).await;
    }
    while !serving.is_terminated() {
        let fault = tokio::select! {
            biased;
            Some(index) = set_off.recv() => &world.faults[index].fault,
            index = timed_mishap(&world, host, Instant::now()) => &world.faults[index].fault,
            _ = &mut serving => return,
            () = &mut relay => return,
        };
        // Only the agent ends. Its host is still there.
        if fault.kind == Kind::GpuCrash {
            return;
        }
        let until = Instant::now() + fault.lasts.unwrap_or(FOR_EVER);
        *world.hosts[host].away_until.lock() = Some(until);
        if fault.kind == Kind::Crash {
            return;
        }
        let _ = timeout_at(until, &mut serving).await;
        sleep_until(until).await;
    }
}

impl Launcher for Simulator {
    fn launch(&self, name: &str) -> BoxFuture<'static, Result<AgentStream, String>> {
        let (world, runtimes) = (Arc::clone(&self.world), self.runtimes.clone());
        let host = world.places.get(&name.to_ascii_lowercase()).copied();
        world.began.get_or_init(Instant::now);
        async move {
            let host = host.ok_or("the scenario has no such host")?;
            let has = |kind| {
                world
                    .faults_of(host)
                    .any(|planted| planted.fault.kind == kind)
            };
            let away_until = *world.hosts[host].away_until.lock();
            // A login to a frozen host goes through when it thaws, unless it has timed out by then.
            if let Some(thaw) = away_until.filter(|until| *until < Instant::now() + START_TIMEOUT)
                && has(Kind::Freeze)
            {
                sleep_until(thaw).await;
            }
            let is_away = away_until.is_some_and(|until| Instant::now() < until);
            if has(Kind::SilentShell) || (is_away && has(Kind::Freeze)) {
                sleep(START_TIMEOUT).await;
                return Err(format!(
                    "the remote shell gave no answer in {} s",
                    START_TIMEOUT.as_secs()
                ));
            }
            if has(Kind::NoStart) || is_away {
                return Err("no route to the simulated host".to_owned());
            }
            let (near, far) = duplex(PIPE_BYTES);
            let runtime = &runtimes[host * runtimes.len() / world.hosts.len()];
            runtime.spawn(live(world, host, far));
            accept(near).await
        }
        .boxed()
    }
}
