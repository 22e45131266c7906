//! What faults do to packets.

use crate::scenario::{Fault, Kind};
use rdmatrix_proto::Route;

/// All that the faults do to packets from one port to another.
#[derive(Clone, Copy)]
pub(crate) struct Effect {
    pub cut: bool,
    pub drop: bool,
    pub drop_cm: bool,
    pub drop_ipv4: bool,
    pub cut_ipv4: bool,
    /// A bit for each DSCP that is dropped.
    pub dropped_dscps: u64,
    pub bad_flows: f64,
    /// The share of the flows that are slow, and their rate.
    pub slow_flows: (f64, f64),
    pub largest: u32,
    pub gbps: f64,
    pub loss: f64,
    /// What is lost of datagrams while transfers load the fabric.
    pub congestion: f64,
    pub drop_datagrams: bool,
}

/// A packet's headers, in bytes.
pub(crate) const HEADERS: u32 = 60;

/// All about a flow that a fault may go by.
#[derive(Clone, Copy)]
pub(crate) struct Packets {
    pub is_ipv4: bool,
    pub traffic_class: u32,
    /// `None` without a global route header.
    pub flow_label: Option<u32>,
    pub mtu: u32,
}

impl Packets {
    pub fn new(route: &Route, traffic_class: u32) -> Self {
        Self {
            is_ipv4: route.remote.is_some_and(|address| address.is_ipv4()),
            traffic_class,
            flow_label: route.global.then_some(route.flow_label),
            mtu: route.mtu,
        }
    }

    pub fn is_cut(self, effect: &Effect) -> bool {
        effect.cut || (effect.cut_ipv4 && self.is_ipv4)
    }

    pub fn is_among_flows(self, share: f64) -> bool {
        self.flow_label
            .is_some_and(|label| f64::from(label % 16) < share * 16.0)
    }

    pub fn pass(self, effect: &Effect, bytes: u32) -> bool {
        !(self.is_cut(effect)
            || effect.drop
            || (effect.drop_ipv4 && self.is_ipv4)
            || effect.dropped_dscps >> (self.traffic_class / 4) & 1 == 1
            || self.is_among_flows(effect.bad_flows)
            || bytes.min(self.mtu) + HEADERS > effect.largest)
    }
}

impl Effect {
    pub const NONE: Self = Self {
        cut: false,
        drop: false,
        drop_cm: false,
        drop_ipv4: false,
        cut_ipv4: false,
        dropped_dscps: 0,
        bad_flows: 0.0,
        slow_flows: (0.0, f64::INFINITY),
        largest: u32::MAX,
        gbps: f64::INFINITY,
        loss: 0.0,
        congestion: 0.0,
        drop_datagrams: false,
    };

    /// Each lost packet has a window's worth sent again.
    pub fn after_loss(&self, gbps: f64) -> f64 {
        gbps / (1.0 + 100.0 * self.loss)
    }

    pub fn add(&mut self, fault: &Fault) {
        match fault.kind {
            Kind::Drop => self.drop = true,
            Kind::Cut | Kind::Down => self.cut = true,
            Kind::DropCm => self.drop_cm = true,
            Kind::DropIpv4 => self.drop_ipv4 = true,
            Kind::CutIpv4 => self.cut_ipv4 = true,
            Kind::DropClass => self.dropped_dscps |= 1 << (fault.class.unwrap_or_default() / 4),
            Kind::OnlyClass => self.dropped_dscps |= !(1 << (fault.class.unwrap_or_default() / 4)),
            Kind::SlowFlows => {
                self.slow_flows = (
                    fault.share.unwrap_or_default(),
                    fault.gbps.unwrap_or(f64::INFINITY),
                );
            }
            Kind::DropFlows => self.bad_flows = fault.share.unwrap_or_default(),
            Kind::SwitchMtu => self.largest = self.largest.min(fault.bytes.unwrap_or(u32::MAX)),
            Kind::Rate => self.gbps = self.gbps.min(fault.gbps.unwrap_or(f64::INFINITY)),
            Kind::Loss => self.loss = self.loss.max(fault.share.unwrap_or_default()),
            Kind::Congestion => self.congestion = fault.share.unwrap_or_default(),
            Kind::DropDatagrams => self.drop_datagrams = true,
            Kind::Starved
            | Kind::GpuRate
            | Kind::GpuDrop
            | Kind::GpuFull
            | Kind::GpuBusy
            | Kind::GpuHang
            | Kind::GpuCrash
            | Kind::Swap
            | Kind::NoStart
            | Kind::SilentShell
            | Kind::Crash
            | Kind::Freeze
            | Kind::Hang => {}
        }
    }
}
