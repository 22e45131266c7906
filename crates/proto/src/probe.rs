//! Probes, and the times and sizes that follow from a job's spec.

use crate::{Probe, Reading, Side, Spec};
use std::time::Duration;

/// What an agent accepts.
pub mod limits {
    /// The orders or replies in one message. The largest take 30 KiB each, and gRPC's limit is 4 MiB.
    pub const STEPS_PER_MESSAGE: usize = 128;
    use std::time::Duration;

    pub const CONNECTIONS_PER_JOB: usize = 64;
    pub const OPEN_CONNECTIONS: usize = 16_384;
    pub const MESSAGE_BYTES: u32 = 64 << 20;
    pub const DEPTH: u32 = 4096;
    pub const QUEUE_PAIRS: u32 = 64;
    /// More routers than lie between any two ports of a cluster.
    pub const HOPS: usize = 9;
    /// The flows that leave or reach one port in a count. A datagram names its flow in 12 bits.
    pub const FLOWS_PER_PORT: usize = 1 << 12;
    /// The flows of datagrams from one port to another. Two small leaves need this many to meet every spine.
    pub const LANES: u32 = 256;
    /// The longest that a receiver waits for datagrams that are still arriving.
    pub const DRAINING: Duration = Duration::from_secs(20);
    pub const ROUND_TRIPS: u32 = 100_000;
    pub const DURATION: Duration = Duration::from_secs(600);
    /// With 7, Soft-RoCE retries for ever.
    pub const RETRIES: u8 = 6;
    /// Without the persistence daemon, the first program on a host has to wake all its GPUs.
    pub const GPU_START: Duration = Duration::from_secs(60);
    pub const GPU_CALL: Duration = Duration::from_secs(20);
    /// mlx5 has the processor copy a message of up to 64 bytes into its buffer, which it cannot do in a GPU.
    pub const LEAST_GPU_MESSAGE_BYTES: u32 = 65;
    /// A full neighbour table frees only entries that are five seconds old, and refuses new ones meanwhile.
    pub const NEIGHBOUR_LIFE: Duration = Duration::from_secs(6);

    /// How many new neighbours an agent admits within that time, given the size of its table.
    pub fn neighbour_room(table: u32) -> usize {
        (table as usize * 3 / 4).max(1)
    }
}

impl Probe {
    /// The probes that give a cell a result.
    pub const OF_CELLS: [Self; 6] = [
        Self::Reach,
        Self::Rping,
        Self::WriteBw,
        Self::ReadBw,
        Self::SendBw,
        Self::Latency,
    ];

    /// The probes that a run can be asked for.
    pub fn of_runs() -> impl Iterator<Item = Self> + Clone {
        Self::OF_CELLS.into_iter().chain([Self::Loss])
    }

    /// All that other crates need to tell probes apart. A new probe does not compile until it is described here.
    #[inline]
    pub fn description(self) -> Description {
        let small = |name, set_up_by| Description {
            name,
            set_up_by,
            stream: None,
            is_timed: false,
        };
        let stream = |name, operation, grid, perftest| Description {
            name,
            set_up_by: SetUpBy::Either,
            stream: Some(Stream {
                operation,
                grid,
                perftest,
            }),
            is_timed: true,
        };
        match self {
            Self::Reach => small("reach", SetUpBy::Either),
            Self::Rping => small("rping", SetUpBy::Cm),
            Self::WriteBw => stream("write-bw", StreamOperation::Write, "gbps", "ib_write_bw"),
            Self::ReadBw => stream("read-bw", StreamOperation::Read, "read-gbps", "ib_read_bw"),
            Self::SendBw => stream("send-bw", StreamOperation::Send, "send-gbps", "ib_send_bw"),
            Self::Latency => Description {
                is_timed: true,
                ..small("latency", SetUpBy::Either)
            },
            Self::Loss => small("loss", SetUpBy::Either),
            Self::Ip => small("ip", SetUpBy::Udp),
            Self::Trace => small("trace", SetUpBy::Udp),
        }
    }

    pub fn name(self) -> &'static str {
        self.description().name
    }

    #[inline]
    pub fn is_bandwidth(self) -> bool {
        self.description().stream.is_some()
    }

    #[inline]
    pub fn operation(self) -> Option<StreamOperation> {
        self.description().stream.map(|stream| stream.operation)
    }

    /// Whether its payload goes from the destination to the source.
    #[inline]
    pub fn fetches(self) -> bool {
        self.operation() == Some(StreamOperation::Read)
    }
}

#[derive(Clone, Copy)]
pub struct Description {
    pub name: &'static str,
    pub set_up_by: SetUpBy,
    /// Set for a bandwidth probe.
    pub stream: Option<Stream>,
    /// Other traffic would spoil its reading.
    pub is_timed: bool,
}

/// How a probe's two ends find each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SetUpBy {
    /// Out of band, unless its spec says through rdma_cm.
    Either,
    Cm,
    Udp,
}

#[derive(Clone, Copy)]
pub struct Stream {
    pub operation: StreamOperation,
    /// What its grid's file is named after.
    pub grid: &'static str,
    /// The stock tool that measures the same.
    pub perftest: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StreamOperation {
    Write,
    Read,
    Send,
}

/// A value for some of the probes, found without a search.
pub struct PerProbe<T>([Option<T>; PROBES]);

const PROBES: usize = 9;

impl<T> Default for PerProbe<T> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| None))
    }
}

impl<T> PerProbe<T> {
    pub fn get(&self, probe: Probe) -> Option<&T> {
        self.0[Self::place(probe)].as_ref()
    }

    pub fn slot(&mut self, probe: Probe) -> &mut Option<T> {
        &mut self.0[Self::place(probe)]
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flatten()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().flatten()
    }

    /// A new probe does not compile until it has a place here.
    fn place(probe: Probe) -> usize {
        match probe {
            Probe::Reach => 0,
            Probe::Rping => 1,
            Probe::WriteBw => 2,
            Probe::ReadBw => 3,
            Probe::SendBw => 4,
            Probe::Latency => 5,
            Probe::Ip => 6,
            Probe::Trace => 7,
            Probe::Loss => 8,
        }
    }
}

impl Spec {
    /// Whether the ends are named by IP addresses, and not by GIDs or LIDs.
    #[inline]
    pub fn goes_by_ip(&self) -> bool {
        self.by_cm || self.probe().description().set_up_by != SetUpBy::Either
    }

    /// One of a stream's queue pairs moves at most this many times as much as the slowest. Without a bound, the
    /// others would make up for one whose flow takes a bad cable. With a tighter one, the luck of a hash would
    /// fail a healthy bond.
    pub fn lead_among(queue_pairs: u32) -> u32 {
        (queue_pairs / 2).max(2)
    }

    #[inline]
    pub fn is_in_gpu(&self, side: Side) -> bool {
        match side {
            Side::Source => self.source_in_gpu,
            Side::Destination => self.destination_in_gpu,
        }
    }

    pub fn uses_gpu(&self) -> bool {
        self.source_in_gpu || self.destination_in_gpu
    }

    pub fn retries(&self) -> u8 {
        limits::RETRIES + u8::from(self.persistent)
    }

    /// How long to wait for one completion. Hardware may take four times the ACK timeout for each try.
    pub fn patience(&self) -> Duration {
        let ack = Duration::from_nanos(4096 << self.ack_timeout.min(24));
        Duration::from_secs(5) + ack * 4 * (u32::from(self.retries()) + 1)
    }

    /// The longest that a stream keeps posting. One that counts bytes stops early on a link slower
    /// than about 1 Mb/s, or after the agent's limit, and reports what it has moved.
    pub fn posting_time(&self) -> Duration {
        match self.bytes {
            0 => Duration::from_micros(self.duration_us),
            bytes => Duration::from_micros(bytes.saturating_mul(8))
                .clamp(Duration::from_secs(1), limits::DURATION),
        }
    }

    /// The longest that one transfer takes: posting, then draining its least window at 1 Mb/s, and one wait in vain.
    pub fn transfer_time(&self) -> Duration {
        let draining =
            Duration::from_micros(16 * u64::from(self.size) * u64::from(self.queue_pairs));
        self.posting_time() + draining + self.patience()
    }

    /// The size of reach's large write on a path of this MTU.
    pub fn large_write(&self, mtu: u32) -> u32 {
        if self.size == 0 { 3 * mtu } else { self.size }
    }

    pub fn is_within_limits(&self) -> bool {
        let probe = Probe::try_from(self.probe);
        probe.is_ok_and(|probe| probe != Probe::Loss && (self.size > 0 || !probe.is_bandwidth()))
            && self.size <= limits::MESSAGE_BYTES
            && (1..=limits::DEPTH).contains(&self.depth)
            && (1..=limits::QUEUE_PAIRS).contains(&self.queue_pairs)
            && (1..=limits::ROUND_TRIPS).contains(&self.round_trips)
            && (1..=24).contains(&self.ack_timeout)
            && self.posting_time() <= limits::DURATION
            && self.traffic_class < 256
            && self.service_level < 16
            && (!self.uses_gpu()
                || (self.probe().is_bandwidth() && self.size >= limits::LEAST_GPU_MESSAGE_BYTES))
            && (self.cap_gbps == 0.0 || self.cap_gbps >= 1e-4)
    }
}

impl Reading {
    /// A value that is not a number would compare as neither too low nor too high, and so pass.
    #[inline]
    pub fn is_sound(&self) -> bool {
        [self.value, self.p99_us, self.max_us]
            .iter()
            .all(|value| (0.0..1e12).contains(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_probe_has_a_place_of_its_own() {
        let probes: Vec<_> = (0..100)
            .filter_map(|number| Probe::try_from(number).ok())
            .collect();
        let mut names = PerProbe::default();
        for probe in &probes {
            *names.slot(*probe) = Some(probe.name());
        }
        assert!(
            probes
                .iter()
                .all(|probe| names.get(*probe) == Some(&probe.name()))
        );
    }
}
