//! What a simulated host would read from sysfs.

use crate::scenario::{Hardware, State, Transport};
use rdmatrix_proto::{
    Address, Gid, Gpu, GpuFacts, GpuPath, HostFacts, IpAddress, LinkLayer, PartitionKey,
    PciDistance, PcieHop, PcieLink, PortFacts, PortState, VERSION, pcie_gbps,
};
use std::net::IpAddr;

fn gpus(count: u8, has_peer_memory: bool) -> GpuFacts {
    let gpu = |index: u8| Gpu {
        pci_address: format!("0001:{index:02x}:00.0"),
        ..Gpu::default()
    };
    GpuFacts {
        gpus: (0..count).map(gpu).collect(),
        peer_memory: (count > 0 && has_peer_memory).then(|| "nvidia_peermem".to_owned()),
        ..GpuFacts::default()
    }
}

fn gpu_paths(rail: usize, gpus: u8, acs_redirects: Option<bool>) -> Vec<GpuPath> {
    let path = |gpu: usize| {
        if gpu == rail % usize::from(gpus) {
            GpuPath {
                distance: PciDistance::Switch.into(),
                bridges: 2,
                acs_redirects,
                is_direct: false,
            }
        } else {
            GpuPath {
                distance: PciDistance::Node.into(),
                ..GpuPath::default()
            }
        }
    };
    (0..gpus.into()).map(path).collect()
}

fn port(host: usize, rail: usize, network: usize, layers: &[&Hardware]) -> Option<PortFacts> {
    macro_rules! last {
        ($field:ident) => {
            layers
                .iter()
                .rev()
                .filter(|layer| layer.rail.is_none_or(|own| own == rail))
                .find_map(|layer| layer.$field.clone())
        };
    }
    let link = last!(link).unwrap_or(Transport::Roce);
    let (state, physical) = match last!(state).unwrap_or(State::Active) {
        State::Active => (PortState::Active, "LinkUp"),
        State::Init => (PortState::Init, "LinkUp"),
        State::Down => (PortState::Down, "Polling"),
        State::Missing => return None,
    };
    let is_infiniband = link == Transport::Infiniband;
    let ip = IpAddr::from([10, network as u8, (host >> 8) as u8, host as u8]);
    let has_ip = last!(ip).unwrap_or(link != Transport::Efa);
    let own = Address {
        high: 0xfe80 << 48,
        low: 0x0200_0000_0000_0000 | (host as u64) << 8 | rail as u64,
    };
    let mut gids = vec![Gid {
        index: 0,
        address: Some(own),
        roce_v2: link == Transport::Roce,
    }];
    gids.extend((has_ip && link == Transport::Roce).then_some(Gid {
        index: 1,
        address: Some(ip.into()),
        roce_v2: true,
    }));
    let (speed, width) = (
        last!(pcie_speed).unwrap_or(32.0),
        last!(pcie_width).unwrap_or(16),
    );
    let rate_gbps = last!(rate_gbps).unwrap_or(200.0);
    // What all hosts have is how the card is built, unless that could not carry its link.
    let of_all = layers.iter().find(|layer| layer.hosts.is_none());
    let built = of_all.map(|layer| {
        (
            layer.pcie_speed.unwrap_or(32.0),
            layer.pcie_width.unwrap_or(16),
        )
    });
    let built = built.filter(|(speed, width)| pcie_gbps(*speed, *width) >= rate_gbps);
    let (max_speed, max_width) = built.unwrap_or((32.0, 16));
    let (max_speed, max_width) = (max_speed.max(speed), max_width.max(width));
    let slot_speed = last!(slot_speed).unwrap_or(max_speed).min(max_speed);
    let slot_width = last!(slot_width).unwrap_or(max_width).min(max_width);
    let (speed, width) = (speed.min(slot_speed), width.min(slot_width));
    Some(PortFacts {
        device: last!(device).unwrap_or_else(|| format!("sim_{rail}")),
        port: 1,
        state: state.into(),
        physical_state: Some(physical.to_owned()),
        link_layer: match link {
            Transport::Infiniband => LinkLayer::Infiniband,
            Transport::Roce | Transport::Iwarp => LinkLayer::Ethernet,
            Transport::Efa => LinkLayer::Unknown,
        }
        .into(),
        iwarp: link == Transport::Iwarp,
        rate_gbps: Some(rate_gbps),
        width: Some(last!(width).unwrap_or(4)),
        speed: Some(last!(speed).unwrap_or_else(|| "HDR".to_owned())),
        mtu: Some(last!(mtu).unwrap_or(4096)),
        // Each port has a subnet of its own, as on a routed fabric.
        addresses: Vec::from_iter(has_ip.then(|| IpAddress::new(ip, 16))),
        gids,
        pkeys: vec![PartitionKey {
            index: 0,
            value: last!(pkey).unwrap_or(0xffff),
        }],
        lid: is_infiniband.then_some(1 + host as u32),
        lmc: is_infiniband.then_some(0),
        firmware: Some(last!(firmware).unwrap_or_else(|| "1.0".to_owned())),
        board: Some(last!(board).unwrap_or_else(|| "SIM-1".to_owned())),
        software: last!(software).unwrap_or(false),
        virtual_function: last!(virtual_function).unwrap_or(false),
        traffic_class: last!(traffic_class).map(u32::from),
        driver: Some(
            last!(driver).unwrap_or(
                if link == Transport::Efa {
                    "efa"
                } else {
                    "simulated"
                }
                .to_owned(),
            ),
        ),
        pcie_hops: Vec::from_iter(last!(slot).map(|slot| PcieHop {
            device: format!("0002:{slot:02x}:00"),
            gbps: pcie_gbps(speed, width),
        })),
        gpu_paths: gpu_paths(
            rail,
            layers
                .iter()
                .rev()
                .find_map(|layer| layer.gpus)
                .unwrap_or(0),
            last!(acs),
        ),
        iommu: last!(iommu),
        pci_address: Some(format!("0000:{:02x}:00.0", 16 + rail)),
        pcie: Some(PcieLink {
            speed: Some(speed),
            width: Some(width),
            max_speed: Some(max_speed),
            max_width: Some(max_width),
            bridge_gbps: None,
            possible_gbps: Some(pcie_gbps(slot_speed, slot_width)),
        }),
        pcie_is_as_designed: speed == slot_speed && width == max_width,
        ..PortFacts::default()
    })
}

/// The host's facts, and the rail of each of its ports. `networks` gives the network that each rail's cable is in.
pub fn host(
    name: &str,
    index: usize,
    networks: &[usize],
    layers: &[&Hardware],
) -> (HostFacts, Vec<usize>) {
    macro_rules! last {
        ($field:ident) => {
            layers.iter().rev().find_map(|layer| layer.$field.clone())
        };
    }
    let of_rail =
        |(rail, network): (usize, &usize)| Some((port(index, rail, *network, layers)?, rail));
    let (ports, rails) = networks.iter().enumerate().filter_map(of_rail).unzip();
    let facts = HostFacts {
        hostname: name.to_owned(),
        version: VERSION.to_owned(),
        ports,
        model: Some(last!(model).unwrap_or_else(|| "Simulated".to_owned())),
        boot_id: (last!(software) == Some(true)).then(|| "shared".to_owned()),
        hypervisor: last!(hypervisor),
        gpu: Some(gpus(
            last!(gpus).unwrap_or(0),
            last!(gpu_direct).unwrap_or(true),
        )),
        cpu_governor: Some(last!(governor).unwrap_or_else(|| "performance".to_owned())),
        memlock_bytes: Some(last!(memlock_bytes).unwrap_or(u64::MAX)),
        neighbour_limit: last!(neighbour_limit),
        usable_cpus: last!(cpus),
        module_parameters: layers
            .iter()
            .flat_map(|layer| layer.module_parameters.clone())
            .collect(),
        ..HostFacts::default()
    };
    (facts, rails)
}

/// Makes a port an InfiniBand adapter of a topology.
pub fn make_infiniband(port: &mut PortFacts, guid: u64, lid: Option<u32>) {
    let address = Some(Address {
        high: 0xfe80 << 48,
        low: guid,
    });
    port.gids = vec![Gid {
        index: 0,
        address,
        roce_v2: false,
    }];
    (port.link_layer, port.lid, port.lmc) = (LinkLayer::Infiniband.into(), lid, Some(0));
}
