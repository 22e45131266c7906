//! What a timed flow has in common with others while it lasts: its destination, slots, processors, uplinks and cables.

use crate::connection::Connection;
use crate::world::{Port, World};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A flow's share of something that it counts against while it lasts.
pub(crate) struct Share<'a> {
    flows: &'a AtomicU32,
    gbps: f64,
    /// The most flows that it has been seen to share with, counting its own.
    pub most: u32,
}

impl<'a> Share<'a> {
    fn take(flows: &'a AtomicU32, gbps: f64) -> Self {
        Self {
            flows,
            gbps,
            most: flows.fetch_add(1, Relaxed) + 1,
        }
    }

    fn look(&mut self) {
        self.most = self.most.max(self.flows.load(Relaxed));
    }

    pub fn gbps(&self) -> f64 {
        self.gbps / f64::from(self.most)
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.flows.fetch_sub(1, Relaxed);
    }
}

pub(crate) struct Shares<'a> {
    destination: &'a Port,
    of_destination: Share<'a>,
    /// The others that all of a connection's traffic has.
    of_bottlenecks: Vec<Share<'a>>,
    /// For each of its flows, those of the cables on its way.
    pub of_flows: Vec<Vec<Share<'a>>>,
}

fn of_bottlenecks<'a>(world: &'a World, connection: &Connection) -> Vec<Share<'a>> {
    let ((from, to), mut shares) = (connection.payload_ends(), Vec::new());
    if world.has_no_bottleneck {
        return shares;
    }
    for (way, port) in [from, to].into_iter().enumerate() {
        let slot = world.slot(port);
        shares.extend(slot.map(|slot| Share::take(&slot.flows[way], slot.gbps)));
    }
    let (source, sender) = (world.port(from), &world.hosts[from.0]);
    if let Some(cpus) = sender.facts.usable_cpus {
        shares.push(Share::take(&sender.senders, cpus * source.gbps));
    }
    let switches = [sender.switch, world.hosts[to.0].switch];
    if switches[0] == switches[1] {
        return shares;
    }
    for (way, switch) in switches.into_iter().enumerate() {
        if let Some(switch) = switch.map(|switch| &world.switches[switch])
            && switch.uplink_gbps.is_finite()
        {
            shares.push(Share::take(
                &switch.flows[source.network][way],
                switch.uplink_gbps,
            ));
        }
    }
    shares
}

impl<'a> Shares<'a> {
    pub fn take(world: &'a World, connection: &Connection) -> Self {
        let (from, to) = connection.payload_ends();
        let destination = world.port(to);
        let of_destination = Share::take(&destination.flows_in, destination.gbps);
        (destination.flows_in_at_last_start).store(of_destination.most, Relaxed);
        let mut of_flows = Vec::new();
        if world.cables.is_some() {
            for label in connection.labels() {
                let way = world.way(from, to, label);
                of_flows.push(
                    way.map(|cable| Share::take(&cable.flows, cable.gbps))
                        .collect(),
                );
            }
        }
        Self {
            destination,
            of_destination,
            of_bottlenecks: of_bottlenecks(world, connection),
            of_flows,
        }
    }

    /// Notes the company that there is now. At the destination, that includes flows that have just ended.
    pub fn look(&mut self) {
        let at_last_start = self.destination.flows_in_at_last_start.load(Relaxed);
        self.of_destination.most = self.of_destination.most.max(at_last_start);
        let of_cables = self.of_flows.iter_mut().flatten();
        for share in self.of_bottlenecks.iter_mut().chain(of_cables) {
            share.look();
        }
    }

    /// The most that all of the connection's traffic gets, but for the cables.
    pub fn gbps(&self) -> f64 {
        let of_bottlenecks = self.of_bottlenecks.iter().map(Share::gbps);
        of_bottlenecks.fold(self.of_destination.gbps(), f64::min)
    }
}
