//! What each probe asks of the agents, from the user's settings and the defaults.

use rdmatrix_proto::{LinkLayer, PortFacts, Probe, Settings, Spec};

pub const SIZE: u32 = 65_536;
pub const DEPTH: u32 = 128;
pub const DURATION_US: u64 = 100_000;

/// What about a port changes how it is tested.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flavour {
    #[default]
    Plain,
    /// One queue pair is one flow, which takes one member of a bond and may not fill the card.
    HardwareRoce,
    /// Connects through rdma_cm only.
    Iwarp,
}

impl Flavour {
    pub fn of(port: &PortFacts) -> Self {
        match port.link_layer() {
            _ if port.iwarp => Self::Iwarp,
            LinkLayer::Ethernet if !port.software => Self::HardwareRoce,
            _ => Self::Plain,
        }
    }
}

fn or<T: Default + PartialEq>(given: T, default: T) -> T {
    if given == T::default() { default } else { given }
}

pub fn spec(settings: &Settings, probe: Probe, flavour: Flavour) -> Spec {
    let small = Spec {
        probe: probe.into(),
        depth: 4,
        queue_pairs: 1,
        // About a quarter of a second for each try.
        ack_timeout: 16,
        traffic_class: settings.traffic_class,
        service_level: settings.service_level,
        by_cm: flavour == Flavour::Iwarp,
        round_trips: 5,
        duration_us: 200_000,
        ..Spec::default()
    };
    match probe {
        Probe::Reach | Probe::Rping | Probe::Ip => small,
        Probe::Latency => Spec {
            round_trips: 1000,
            duration_us: or(settings.duration_us, DURATION_US).max(500_000),
            ..small
        },
        Probe::WriteBw | Probe::ReadBw | Probe::SendBw => Spec {
            size: or(settings.size, SIZE),
            depth: or(settings.depth, DEPTH),
            queue_pairs: or(settings.queue_pairs, if flavour == Flavour::HardwareRoce { 4 } else { 1 }),
            bytes: settings.bytes,
            duration_us: or(settings.duration_us, DURATION_US),
            cap_gbps: settings.cap_gbps,
            // About a second, so that a queue in a switch is not taken for loss.
            ack_timeout: 18,
            ..small
        },
    }
}

/// A low cell is taken again for a time, since a byte count may be over too soon to mean much.
pub fn retake(spec: Spec) -> Spec {
    Spec { bytes: 0, duration_us: spec.duration_us.max(DURATION_US), ..spec }
}

/// The memory that one end of a link locks, with its queues.
pub fn locked_bytes(spec: &Spec) -> u64 {
    let buffer = 4096 + u64::from(spec.large_write(4096)).next_multiple_of(4096);
    buffer + u64::from(spec.queue_pairs) * (u64::from(spec.depth) * 192 + 16_384)
}
