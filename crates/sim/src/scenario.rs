//! The scenario file. docs/simulator.md describes it.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use std::{collections::BTreeMap, time::Duration};
use toml::Spanned;

/// A host and one of its rails.
pub(crate) type Place = (usize, usize);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub hosts: Spanned<String>,
    #[serde(default)]
    pub seed: u64,
    pub rails: Option<Spanned<usize>>,
    /// The greatest share by which a reading falls short.
    pub noise: Option<Spanned<f64>>,
    /// Instead of `noise`: the shares by which readings fall short, of which each reading gets one at random.
    #[serde(default)]
    pub shortfalls: Vec<Spanned<f64>>,
    /// How long a probe takes to fail.
    #[serde(default, deserialize_with = "duration")]
    pub failure_time: Option<Duration>,
    /// How long a card's firmware takes to make and connect one queue pair.
    #[serde(default, deserialize_with = "duration")]
    pub queue_pair_time: Option<Duration>,
    /// Puts this many hosts on each switch, in order.
    pub hosts_per_switch: Option<Spanned<usize>>,
    /// What each of those switches' uplinks carry together, on each rail and in each direction.
    pub uplink_gbps: Option<Spanned<f64>>,
    #[serde(default)]
    pub switches: Vec<Switch>,
    /// Joins those switches by single cables, as a routed fabric.
    pub clos: Option<Spanned<Clos>>,
    /// Send over the run's --topology, by its --routes.
    #[serde(default)]
    pub follow_routes: bool,
    /// Send over the run's --topology, with each flow's packets spread over all of its leaves' uplinks.
    #[serde(default)]
    pub adaptive_routing: bool,
    /// Applied in order.
    #[serde(default)]
    pub hardware: Vec<Spanned<Hardware>>,
    #[serde(default)]
    pub faults: Vec<Spanned<Fault>>,
}

/// Each leaf has one cable to each spine, on each rail, and a hash of the flow chooses among them.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clos {
    pub spines: usize,
    /// No limit, if absent.
    pub cable_gbps: Option<f64>,
    /// A switch answers traces from one address, and not from that of each cable.
    #[serde(default)]
    pub loopbacks: bool,
    /// All leaves answer their own hosts from one address.
    #[serde(default)]
    pub anycast: bool,
    /// The switches that answer no trace.
    #[serde(default)]
    pub silent: Vec<String>,
    /// The hash takes in the queue pair's number, so a trace takes another way than its flow.
    #[serde(default)]
    pub hashes_queue_pair: bool,
    /// The hosts run lldpd.
    #[serde(default)]
    pub lldp: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    pub name: String,
    pub hosts: Spanned<String>,
    pub uplink_gbps: Option<Spanned<f64>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    Roce,
    Infiniband,
    Iwarp,
    /// It has datagrams, and no connections.
    Efa,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Active,
    Down,
    /// Up, without a subnet manager.
    Init,
    Missing,
}

/// Facts of some hosts, or of their ports on one rail.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hardware {
    pub hosts: Option<Spanned<String>>,
    pub rail: Option<usize>,
    pub link: Option<Transport>,
    pub state: Option<State>,
    pub rate_gbps: Option<f64>,
    pub speed: Option<String>,
    pub width: Option<u32>,
    pub mtu: Option<u32>,
    /// Whether the port has an IP address.
    pub ip: Option<bool>,
    /// The network that the port's cable leads to, in the place of its rail's. One with two ports is a cable between them.
    pub network: Option<u8>,
    /// Ports of a host that have the same one share a PCIe link.
    pub slot: Option<u8>,
    pub driver: Option<String>,
    /// The port is software, in one kernel with all other such ports.
    pub software: Option<bool>,
    /// How many the agent may use. Each port that sends needs one.
    pub cpus: Option<f64>,
    pub pkey: Option<u32>,
    pub device: Option<String>,
    pub board: Option<String>,
    pub firmware: Option<String>,
    pub virtual_function: Option<bool>,
    /// The default that the site has set on the device.
    pub traffic_class: Option<u8>,
    pub pcie_speed: Option<f64>,
    pub pcie_width: Option<u32>,
    /// The most that the slot can do, if that is less than the card can.
    pub slot_speed: Option<f64>,
    pub slot_width: Option<u32>,
    /// How many GPUs a host has. Each rail's card shares a PCIe switch with one of them, in turn.
    pub gpus: Option<u8>,
    /// The type of the cards' IOMMU groups.
    pub iommu: Option<String>,
    pub acs: Option<bool>,
    /// Whether the GPUs' driver lets cards register their memory.
    pub gpu_direct: Option<bool>,
    pub model: Option<String>,
    pub hypervisor: Option<String>,
    pub governor: Option<String>,
    pub memlock_bytes: Option<u64>,
    pub neighbour_limit: Option<u32>,
    #[serde(default)]
    pub module_parameters: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Drop,
    Cut,
    Down,
    DropCm,
    DropFlows,
    DropIpv4,
    CutIpv4,
    DropClass,
    OnlyClass,
    SlowFlows,
    SwitchMtu,
    Rate,
    Loss,
    Congestion,
    DropDatagrams,
    Starved,
    GpuRate,
    GpuDrop,
    GpuFull,
    GpuBusy,
    GpuHang,
    GpuCrash,
    Swap,
    NoStart,
    SilentShell,
    Crash,
    Freeze,
    Hang,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    In,
    Out,
    #[default]
    Both,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub kind: Kind,
    pub hosts: Option<Spanned<String>>,
    /// Instead of `hosts`: that switch's uplinks.
    pub switch: Option<String>,
    /// Or one cable of a switch, by its port or its far end, such as `leaf1:17` or `leaf1:spine2`.
    pub cable: Option<String>,
    /// The far ends. All, if absent.
    pub peers: Option<Spanned<String>>,
    pub rail: Option<usize>,
    #[serde(default)]
    pub direction: Direction,
    pub gbps: Option<f64>,
    pub bytes: Option<u32>,
    pub share: Option<f64>,
    pub class: Option<u8>,
    /// The probe that brings a crash, freeze or hang about, each time that it runs.
    pub probe: Option<String>,
    /// Or when it happens, once. For the other kinds, when they begin.
    #[serde(default, deserialize_with = "duration")]
    pub at: Option<Duration>,
    /// How long it lasts, or a crashed host stays away. For ever, if absent.
    #[serde(default, deserialize_with = "duration")]
    pub lasts: Option<Duration>,
}

fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    let time = humantime::parse_duration(&String::deserialize(input)?).map_err(D::Error::custom)?;
    if time.as_secs() > 90 * 86_400 {
        Err(D::Error::custom("the time is beyond the limit of 90 days"))
    } else {
        Ok(Some(time))
    }
}

impl Fault {
    /// Without `at`, it is there from the start.
    pub(crate) fn end(&self) -> Option<Duration> {
        Some(self.at.unwrap_or_default() + self.lasts?)
    }
}
