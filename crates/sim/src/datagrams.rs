//! Simulated datagrams. None is sent by itself: when a flow ends, its losses are drawn for each stretch of time in
//! which the faults stayed the same.

use crate::effect::{Effect, Packets};
use crate::fabric::SimFabric;
use crate::scenario::{Kind, Place};
use crate::standing::{Sending, Standing};
use crate::world::World;
use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use rdmatrix_agent::{Alarm, Asks, Datagrams, Outcome};
use rdmatrix_proto::{
    Failure, Flow, Interim, Listen, Reason, SendFlows, Sent, Silence, Stage, Tally,
};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub const SMALL_BYTES: u32 = 64;
/// A queue pair's number is its port's place.
const RAIL_BITS: u32 = 8;

pub struct Inbox {
    pub(crate) began: Duration,
    qkey: u32,
    /// The share of the datagrams that its host has no receive for.
    starved: f64,
    tallies: Mutex<Vec<Tally>>,
    pub(crate) standing: Option<Standing>,
}

/// How many of `trials` fail, if each does with this chance. It leaps from failure to failure.
fn failures(random: &mut fastrand::Rng, trials: u32, chance: f64) -> u32 {
    if chance <= 0.0 {
        return 0;
    }
    let (mut count, mut passed, per_trial) = (0, 0.0, (-chance).ln_1p());
    loop {
        passed += ((1.0 - random.f64()).ln() / per_trial).floor() + 1.0;
        if passed > f64::from(trials) {
            return count;
        }
        count += 1;
    }
}

/// When the datagrams of a flow left.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub began: Duration,
    pub interval: Duration,
    pub sent: u32,
    pub has_large: bool,
    pub was_loaded: bool,
}

impl Schedule {
    pub fn time_of(self, sequence: u32) -> Duration {
        self.began + self.interval * sequence
    }

    fn first_from(self, time: Duration) -> u32 {
        let first = time
            .saturating_sub(self.began)
            .as_nanos()
            .div_ceil(self.interval.as_nanos());
        first.min(self.sent.into()) as u32
    }

    /// The first datagram of each stretch in which the faults stay the same, and what happens from then on.
    pub fn stretches(
        self,
        world: &World,
        effect_at: impl Fn(Duration) -> Effect,
    ) -> Vec<(u32, Effect)> {
        let changes = world.changes(self.began..self.time_of(self.sent));
        let mut firsts = vec![0];
        firsts.extend(
            changes
                .iter()
                .map(|time| self.first_from(*time))
                .filter(|first| *first < self.sent),
        );
        firsts.dedup();
        firsts
            .into_iter()
            .map(|first| (first, effect_at(self.time_of(first))))
            .collect()
    }
}

pub fn tally(
    random: &mut fastrand::Rng,
    inbox: &Inbox,
    schedule: Schedule,
    packets: Packets,
    stretches: &[(u32, Effect)],
) -> Tally {
    let ms = |sequence| {
        schedule
            .time_of(sequence)
            .saturating_sub(inbox.began)
            .as_millis() as u32
    };
    let mut tally = Tally::default();
    let mut silences: Vec<std::ops::Range<u32>> = Vec::new();
    for (index, (first, effect)) in stretches.iter().enumerate() {
        let end = stretches
            .get(index + 1)
            .map_or(schedule.sent, |next| next.0);
        let counted = (f64::from(end - first) * (1.0 - inbox.starved)) as u32;
        tally.counted += counted;
        if effect.drop_datagrams || !packets.pass(effect, SMALL_BYTES) {
            tally.lost += counted;
            match silences.last_mut() {
                Some(last) if last.end == *first => last.end = end,
                _ => silences.push(*first..end),
            }
            continue;
        }
        let chance = effect.loss.max(if schedule.was_loaded {
            effect.congestion
        } else {
            0.0
        });
        let large = if schedule.has_large {
            counted.div_ceil(2)
        } else {
            0
        };
        let large_lost = if packets.pass(effect, packets.mtu) {
            failures(random, large, chance)
        } else {
            large
        };
        tally.large_arrived += large - large_lost;
        tally.lost += large_lost + failures(random, counted - large, chance);
    }
    for silence in silences.into_iter().filter(|_| inbox.starved == 0.0) {
        let missing = silence.len() as u32;
        if missing >= Silence::FEWEST_MISSING
            && schedule.interval * (missing + 1) >= Silence::SHORTEST
        {
            tally.silences.push(Silence {
                began_ms: silence.start.checked_sub(1).map(ms),
                ended_ms: (silence.end < schedule.sent).then(|| ms(silence.end)),
                missing,
            });
        }
    }
    tally
}

impl SimFabric {
    fn place_of(&self, port: u32) -> Outcome<Place> {
        let rail = self.world.hosts[self.host].rails.get(port as usize);
        Ok((
            self.host,
            *rail.ok_or(Failure::new(Stage::Path, Reason::PortMissing))?,
        ))
    }

    /// The port that a flow goes to, and its inbox, if that is of the flow's count.
    fn inbox_of(&self, qkey: u32, flow: &Flow) -> Option<(Place, Arc<Inbox>)> {
        let to = (
            (flow.queue_pair >> RAIL_BITS) as usize,
            (flow.queue_pair % (1 << RAIL_BITS)) as usize,
        );
        let inbox = self.world.port(to).inbox.lock().upgrade()?;
        (inbox.qkey == qkey).then_some((to, inbox))
    }

    fn deliver_flow(
        &self,
        random: &mut fastrand::Rng,
        from: Place,
        (qkey, flow): (u32, &Flow),
        schedule: Schedule,
    ) {
        let Some((to, inbox)) = self
            .inbox_of(qkey, flow)
            .filter(|(_, inbox)| inbox.standing.is_none())
        else {
            return;
        };
        let route = flow.route.unwrap_or_default();
        let stretches = schedule.stretches(&self.world, |time| {
            self.world.effect_at(from, to, route.flow_label, time)
        });
        let packets = Packets::new(&route, flow.traffic_class);
        if let Some(slot) = inbox.tallies.lock().get_mut(flow.slot as usize) {
            *slot = tally(random, &inbox, schedule, packets, &stretches);
        }
    }
}

impl Datagrams for SimFabric {
    type Inbox = Arc<Inbox>;
    type Outbox = ();

    async fn listen(&self, port: u32, order: Listen, alarm: Alarm) -> Outcome<(Arc<Inbox>, u32)> {
        let place @ (host, rail) = self.place_of(port)?;
        let faults = self.world.faults_of(host).map(|planted| &planted.fault);
        let starving = faults
            .filter(|fault| fault.kind == Kind::Starved)
            .find_map(|fault| fault.share);
        let inbox = Arc::new(Inbox {
            standing: (order.alarming_silence_ms > 0)
                .then(|| Standing::new(&self.world, place, &order, alarm)),
            began: self.world.now(),
            qkey: order.qkey,
            starved: starving.unwrap_or(0.0),
            tallies: Mutex::new(vec![Tally::default(); order.flows as usize]),
        });
        *self.world.port(place).inbox.lock() = Arc::downgrade(&inbox);
        Ok((inbox, (host as u32) << RAIL_BITS | rail as u32))
    }

    async fn send_flows(
        &self,
        port: u32,
        (): &mut (),
        order: SendFlows,
        mut asks: Asks,
    ) -> Outcome<Sent> {
        let (from, began) = (self.place_of(port)?, self.world.now());
        let streams = self.world.streams.load(Relaxed);
        let interval = Duration::from_micros(order.interval_us.into());
        // Of the datagrams that have left by then.
        let schedule = |turn: usize, until: Duration| {
            let whole = Schedule {
                began: began + interval * turn as u32 / order.flows.len() as u32,
                interval,
                sent: order.datagrams,
                has_large: order.has_large,
                was_loaded: self.world.streams.load(Relaxed) > streams,
            };
            Schedule {
                sent: whole.first_from(until),
                ..whole
            }
        };
        let label = |flow: &Flow| flow.route.unwrap_or_default().flow_label;
        let sent_so_far = || {
            let now = self.world.now();
            Sent {
                datagrams: (0..order.flows.len())
                    .map(|turn| schedule(turn, now).sent)
                    .collect(),
                flow_labels: order.flows.iter().map(label).collect(),
                failure: None,
            }
        };
        for (turn, flow) in order.flows.iter().enumerate().filter(|_| order.in_bursts) {
            if let Some((_, inbox)) = self.inbox_of(order.qkey, flow)
                && let Some(standing) = &inbox.standing
            {
                standing.expect(flow.slot, Sending::new(from, flow, schedule(turn, began)));
            }
        }
        let answering = async {
            while let Some(ask) = asks.recv().await {
                let _ = ask.send(sent_so_far());
            }
        };
        let _ = tokio::time::timeout(order.planned_time(), answering).await;
        // Its own generator, so that a count does not change the chances of the other probes.
        let seed = self.world.seed
            ^ self.world.port(from).sendings.fetch_add(1, Relaxed)
            ^ (from.0 as u64) << 40
            ^ (from.1 as u64) << 32;
        let (mut random, sent) = (fastrand::Rng::with_seed(seed), sent_so_far());
        for (turn, flow) in order.flows.iter().enumerate() {
            let schedule = Schedule {
                sent: sent.datagrams[turn],
                ..schedule(turn, began)
            };
            self.deliver_flow(&mut random, from, (order.qkey, flow), schedule);
        }
        Ok(sent)
    }

    fn peek(&self, inbox: &Arc<Inbox>, sent: Vec<u32>) -> BoxFuture<'static, Interim> {
        let interim = inbox
            .standing
            .as_ref()
            .map(|standing| standing.peek(inbox, &sent));
        std::future::ready(interim.unwrap_or_default()).boxed()
    }

    async fn collect(&self, inbox: Arc<Inbox>, sent: Vec<u32>) -> Outcome<Vec<Tally>> {
        let mut tallies = std::mem::take(&mut *inbox.tallies.lock());
        for (tally, sent) in tallies.iter_mut().zip(sent) {
            if sent == 0 {
                *tally = Tally::default();
            }
        }
        Ok(tallies)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn as_many_fail_as_their_chance_says() {
        let mut random = fastrand::Rng::with_seed(1);
        let counts = [0.0, 1e-4, 0.5].map(|chance| failures(&mut random, 1_000_000, chance));
        assert!(
            counts[0] == 0
                && (70..130).contains(&counts[1])
                && (498_000..502_000).contains(&counts[2]),
            "{counts:?}"
        );
    }
}
