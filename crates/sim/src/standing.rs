//! The receiving side of a watch's count. It costs nothing while no fault begins or ends, so months can be simulated.

use crate::datagrams::{Inbox, SMALL_BYTES, Schedule, tally};
use crate::effect::{Effect, Packets};
use crate::scenario::{Kind, Place};
use crate::world::World;
use parking_lot::Mutex;
use rdmatrix_agent::Alarm;
use rdmatrix_proto::{Flow, Interim, Listen, Tally};
use std::sync::Arc;
use std::time::Duration;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

/// What a port carries while a user's job congests it.
const PACKETS_OF_A_JOB: u64 = 5_000_000;
/// By then the senders have begun.
const SETTING_UP: Duration = Duration::from_secs(3);
/// Rarer alarms would never come, since the count is read more often than this anyway.
const RAREST_ALARM: Duration = Duration::from_secs(60);

/// A flow, and how far it has been tallied.
pub struct Sending {
    from: Place,
    label: u32,
    packets: Packets,
    schedule: Schedule,
    next: u32,
}

impl Sending {
    pub fn new(from: Place, flow: &Flow, schedule: Schedule) -> Self {
        let route = flow.route.unwrap_or_default();
        Self {
            from,
            label: route.flow_label,
            packets: Packets::new(&route, flow.traffic_class),
            schedule,
            next: 0,
        }
    }
}

/// The flows to one port.
struct Flows {
    world: Arc<World>,
    to: Place,
    each: Mutex<Vec<Option<Sending>>>,
}

impl Flows {
    fn effect(&self, flow: &Sending, time: Duration) -> Effect {
        self.world.effect_at(flow.from, self.to, flow.label, time)
    }

    /// Which are silent now, and how many datagrams the others lose in a second.
    fn state(&self) -> (Vec<bool>, f64) {
        let (mut silent, mut per_second, now) = (Vec::new(), 0.0, self.world.now());
        for flow in self.each.lock().iter().flatten() {
            let effect = self.effect(flow, now);
            silent.push(effect.drop_datagrams || !flow.packets.pass(&effect, SMALL_BYTES));
            per_second += effect.loss.max(effect.congestion) / flow.schedule.interval.as_secs_f64();
        }
        (silent, per_second)
    }

    async fn raise_alarms(self: Arc<Self>, alarm: Alarm, alarming_silence: Duration) {
        let mut seen = self.world.now();
        sleep(SETTING_UP).await;
        let mut were_silent = self.state().0;
        loop {
            let (silent, per_second) = self.state();
            let has_changed = !self.world.changes(seen..self.world.now()).is_empty();
            seen = self.world.now() + Duration::from_nanos(1);
            if std::mem::replace(&mut were_silent, silent) != were_silent
                || (has_changed && were_silent.contains(&true))
            {
                sleep(alarming_silence).await;
                alarm.raise();
            }
            let between = Duration::try_from_secs_f64(f64::from(Tally::ALARMING_LOSS) / per_second)
                .unwrap_or(Duration::MAX);
            let for_losses = async {
                if between >= RAREST_ALARM {
                    return std::future::pending::<()>().await;
                }
                loop {
                    sleep(between.max(Tally::BETWEEN_ALARMS_OF_LOSS)).await;
                    alarm.raise();
                }
            };
            let next = self.world.changes(seen..Duration::MAX).first();
            let until = next.map_or(Duration::MAX, |next| next.saturating_sub(self.world.now()));
            let _ = timeout(until, for_losses).await;
        }
    }
}

pub struct Standing {
    flows: Arc<Flows>,
    random: Mutex<fastrand::Rng>,
    peeked: Mutex<Duration>,
    alarms: JoinHandle<()>,
}

impl Drop for Standing {
    fn drop(&mut self) {
        self.alarms.abort();
    }
}

impl Standing {
    pub fn new(world: &Arc<World>, to: Place, order: &Listen, alarm: Alarm) -> Self {
        let flows = Arc::new(Flows {
            world: Arc::clone(world),
            to,
            each: Mutex::new((0..order.flows).map(|_| None).collect()),
        });
        let alarming_silence = Duration::from_millis(order.alarming_silence_ms.into());
        let seed = world.seed ^ world.now().as_secs() ^ (to.0 as u64) << 40 ^ (to.1 as u64) << 32;
        Self {
            alarms: tokio::spawn(Arc::clone(&flows).raise_alarms(alarm, alarming_silence)),
            random: Mutex::new(fastrand::Rng::with_seed(seed)),
            peeked: Mutex::new(world.now()),
            flows,
        }
    }

    pub fn expect(&self, slot: u32, sending: Sending) {
        if let Some(own) = self.flows.each.lock().get_mut(slot as usize) {
            *own = Some(sending);
        }
    }

    /// Whether a job has run on the port's host since the last call. A scenario has jobs only as its `congestion`.
    fn has_had_job(&self) -> bool {
        let (world, now) = (&self.flows.world, self.flows.world.now());
        let since = std::mem::replace(&mut *self.peeked.lock(), now);
        let mut faults = world
            .faults_of(self.flows.to.0)
            .map(|planted| &planted.fault);
        faults.any(|fault| {
            let begun = fault.at.unwrap_or_default().clamp(since, now);
            fault.kind == Kind::Congestion && world.is_in_force(fault, Some(begun))
        })
    }

    pub fn peek(&self, inbox: &Inbox, sent: &[u32]) -> Interim {
        let (flows, mut random) = (&self.flows, self.random.lock());
        let mut interim = Interim::default();
        for (flow, sent) in flows.each.lock().iter_mut().zip(sent) {
            let Some(flow) = flow.as_mut().filter(|flow| *sent > flow.next) else {
                interim.each.push(Tally::default());
                continue;
            };
            let schedule = Schedule {
                began: flow.schedule.time_of(flow.next),
                sent: sent - flow.next,
                was_loaded: true,
                ..flow.schedule
            };
            let stretches = schedule.stretches(&flows.world, |time| flows.effect(flow, time));
            let mut own = tally(&mut random, inbox, schedule, flow.packets, &stretches);
            if let Some((first, before)) = own.silences.first_mut().zip(flow.next.checked_sub(1)) {
                let arrived = flow.schedule.time_of(before).saturating_sub(inbox.began);
                first.began_ms.get_or_insert(arrived.as_millis() as u32);
            }
            let open = own.silences.last().filter(|last| last.ended_ms.is_none());
            flow.next = sent - open.map_or(0, |open| open.missing);
            interim.each.push(own);
        }
        if self.has_had_job() {
            interim.packets_per_second = PACKETS_OF_A_JOB;
        }
        interim
    }
}
