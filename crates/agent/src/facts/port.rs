use super::{hexadecimal, names, number, pcie, text};
use rdmatrix_proto::{Address, CounterKind, Gid, LinkLayer, PartitionKey, PortFacts, PortState};
use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};
use std::{fs, path::Path};

/// Every port, with the interfaces that carry it.
pub fn read_all(root: &Path) -> Vec<(PortFacts, Vec<String>)> {
    let class = root.join("class/infiniband");
    let mut ports = Vec::new();
    for device in names(&class) {
        let folder = class.join(&device);
        for number in names(folder.join("ports")).iter().filter_map(|name| name.parse().ok()) {
            ports.push(read_port(root, &folder, PortFacts { port: number, ..read_device(&folder, &device) }));
        }
    }
    ports
}

fn last_part(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_str()?.to_owned())
}

fn read_device(folder: &Path, device: &str) -> PortFacts {
    let function = fs::canonicalize(folder.join("device")).ok();
    let described = text(folder.join("node_desc")).unwrap_or_default();
    let iwarp = text(folder.join("node_type")).is_some_and(|kind| kind.ends_with("RNIC"));
    // rxe names its interface in `parent`. siw may borrow the interface's PCI device, but describes itself.
    let software = folder.join("parent").exists() || described.starts_with("Software iWARP");
    let function = function.filter(|_| !software);
    let driver = match (software, iwarp) {
        (true, true) => Some("siw".to_owned()),
        (true, false) => Some("rxe".to_owned()),
        (false, _) => fs::read_link(folder.join("device/driver")).ok().as_deref().and_then(last_part),
    };
    PortFacts {
        device: device.to_owned(),
        iwarp,
        software,
        driver,
        firmware: text(folder.join("fw_ver")),
        board: text(folder.join("board_id")),
        pci_address: function.as_deref().and_then(last_part).filter(|name| name.matches(':').count() == 2),
        pcie: function.as_deref().and_then(pcie::link),
        numa_node: function.as_ref().and_then(|function| number(function.join("numa_node"))),
        local_cpus: function.as_ref().and_then(|function| text(function.join("local_cpulist"))),
        ..Default::default()
    }
}

/// The word in `4: ACTIVE`.
fn after_colon(path: impl AsRef<Path>) -> Option<String> {
    Some(text(path)?.split_once(':')?.1.trim().to_owned())
}

fn read_port(root: &Path, device: &Path, mut port: PortFacts) -> (PortFacts, Vec<String>) {
    let folder = device.join("ports").join(port.port.to_string());
    port.set_state(match after_colon(folder.join("state")).as_deref() {
        Some("DOWN") => PortState::Down,
        Some("INIT") => PortState::Init,
        Some("ARMED") => PortState::Armed,
        Some("ACTIVE" | "ACTIVE_DEFER") => PortState::Active,
        _ => PortState::Unknown,
    });
    port.set_link_layer(match text(folder.join("link_layer")).as_deref() {
        Some("InfiniBand") => LinkLayer::Infiniband,
        Some("Ethernet") => LinkLayer::Ethernet,
        _ => LinkLayer::Unknown,
    });
    port.physical_state = after_colon(folder.join("phys_state"));
    port.rate_gbps = number(folder.join("rate")).filter(|rate: &f64| rate.is_finite());
    // Such as `200 Gb/sec (2X NDR)`.
    let rate = text(folder.join("rate")).unwrap_or_default();
    let mut lanes = rate.split(['(', ')']).nth(1).unwrap_or_default().split_whitespace();
    port.width = lanes.next().and_then(|width| width.strip_suffix('X')?.parse().ok());
    port.speed = lanes.next().map(str::to_owned);
    if port.link_layer() == LinkLayer::Infiniband {
        port.lid = hexadecimal(folder.join("lid"));
        port.lmc = number(folder.join("lid_mask_count"));
    }
    port.pkeys = pkeys(&folder);
    port.counters = counters(&folder);
    port.gids = gids(&folder, port.software);

    let is_ours = |name: &String| {
        number(device.join("device/net").join(name).join("dev_port")) == port.port.checked_sub(1)
    };
    let own: Vec<_> = names(device.join("device/net")).into_iter().filter(is_ours).collect();
    if port.link_layer() == LinkLayer::Ethernet && !port.software {
        // Not the interface in the GID table, since a bond gives the sum of its members.
        let megabits =
            own.first().and_then(|name| number::<i32>(device.join("device/net").join(name).join("speed")));
        port.netdev_gbps =
            megabits.filter(|megabits| *megabits > 0).map(|megabits| f64::from(megabits) / 1e3);
    }
    let of_gid = |gid: &Gid| text(folder.join(format!("gid_attrs/ndevs/{}", gid.index)));
    let mut netdevs: Vec<_> =
        port.gids.iter().filter_map(of_gid).chain(text(device.join("parent"))).collect();
    if netdevs.is_empty() {
        netdevs = own;
    }
    // Only RoCE has a GID for each interface on top of its own.
    if port.iwarp || port.link_layer() == LinkLayer::Infiniband {
        netdevs = with_uppers(&root.join("class/net"), netdevs);
    }
    port.netdev = netdevs.first().cloned();
    port.netdev_mtu = netdevs.first().and_then(|name| number(root.join("class/net").join(name).join("mtu")));
    (port, netdevs)
}

/// Adds the bonds and VLANs on top of the interfaces. A bond's standby member carries none of its traffic.
fn with_uppers(net: &Path, mut netdevs: Vec<String>) -> Vec<String> {
    let mut next = 0;
    while let Some(folder) = netdevs.get(next).map(|name| net.join(name)) {
        next += 1;
        if text(folder.join("bonding_slave/state")).as_deref() != Some("backup") {
            for upper in names(&folder).iter().filter_map(|name| name.strip_prefix("upper_")) {
                if !netdevs.iter().any(|known| known == upper) {
                    netdevs.push(upper.to_owned());
                }
            }
        }
    }
    netdevs
}

fn slots(table: &Path) -> impl Iterator<Item = u32> + use<> {
    names(table).into_iter().filter_map(|name| name.parse().ok())
}

fn pkeys(port: &Path) -> Vec<PartitionKey> {
    let read = |index| Some(PartitionKey { index, value: hexadecimal(port.join(format!("pkeys/{index}")))? });
    slots(&port.join("pkeys")).filter_map(read).filter(|key| key.value & 0x7fff != 0).collect()
}

fn gids(port: &Path, software: bool) -> Vec<Gid> {
    // Soft-RoCE has 1,024 slots and fills the lowest free one, so a long gap is the end of its table.
    let (slots, longest_gap): (Vec<u32>, u32) =
        if software { ((0..256).collect(), 16) } else { (slots(&port.join("gids")).collect(), u32::MAX) };
    let mut gids: Vec<Gid> = Vec::new();
    for index in slots {
        if index - gids.last().map_or(0, |gid| gid.index) > longest_gap {
            break;
        }
        let address = text(port.join(format!("gids/{index}"))).and_then(|gid| gid.parse::<Ipv6Addr>().ok());
        let address = address.map(|address| Address::from(IpAddr::V6(address)));
        if address.is_some_and(|address| address.low != 0 || (address.high != 0 && !address.is_link_local()))
        {
            let kind = text(port.join(format!("gid_attrs/types/{index}")));
            gids.push(Gid { index, address, roce_v2: kind.is_some_and(|kind| kind.ends_with("v2")) });
        }
    }
    gids
}

fn counters(port: &Path) -> BTreeMap<String, u64> {
    let mut counters = BTreeMap::new();
    for folder in [port.join("counters"), port.join("hw_counters")] {
        for name in names(&folder).into_iter().filter(|name| CounterKind::of(name).is_some()) {
            counters.extend(number(folder.join(&name)).map(|value| (name, value)));
        }
    }
    counters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bond_and_its_vlans_belong_to_the_active_member() {
        let net = tempfile::tempdir().unwrap();
        for folder in ["ib0/upper_bond0", "ib1/upper_bond0", "ib1/bonding_slave", "bond0/upper_bond0.5"] {
            fs::create_dir_all(net.path().join(folder)).unwrap();
        }
        fs::write(net.path().join("ib1/bonding_slave/state"), "backup\n").unwrap();
        assert_eq!(with_uppers(net.path(), vec!["ib0".to_owned()]), ["ib0", "bond0", "bond0.5"]);
        assert_eq!(with_uppers(net.path(), vec!["ib1".to_owned()]), ["ib1"]);
    }
}
