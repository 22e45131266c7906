//! Reads what a host knows about itself. A file that cannot be read or understood is an absent fact.

mod cpus;
mod device;
mod ethtool;
mod gpu;
mod host;
mod interfaces;
mod link_health;
mod lldp;
pub mod nccl;
mod neighbours;
mod pci_tree;
mod pcie;
mod port;
mod purpose;
mod qos;

pub(crate) use gpu::Gpus;
pub(crate) use lldp::Lldp;
pub(crate) use port::{gid_at, gids};

use nix::sys::socket::SockaddrStorage;
use rdmatrix_proto::{HostFacts, IpAddress, VERSION};
use std::{fs, net::IpAddr, path::Path, str::FromStr};

fn text(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
}

/// The first word of a file.
fn number<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    text(path)?.split_whitespace().next()?.parse().ok()
}

fn hexadecimal(path: impl AsRef<Path>) -> Option<u32> {
    u32::from_str_radix(text(path)?.strip_prefix("0x")?, 16).ok()
}

/// The names in a folder, in natural order.
fn names(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort_by(|a, b| natord::compare(a, b));
    names
}

/// `function` is a device's real folder.
fn pci_address(function: &Path) -> Option<String> {
    last_part(function).filter(|name| name.matches(':').count() == 2)
}

fn last_part(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_str()?.to_owned())
}

/// The name of what a symbolic link points to.
fn link_name(path: impl AsRef<Path>) -> Option<String> {
    last_part(&fs::read_link(path).ok()?)
}

/// One address of a network interface.
pub struct InterfaceAddress {
    pub interface: String,
    pub address: IpAddress,
}

/// Where a host's facts are read. A copy of sysfs has only the first.
pub struct Sources<'a> {
    pub sysfs: &'a Path,
    pub procfs: Option<&'a Path>,
    /// The folder of the verbs devices' files, normally /dev/infiniband.
    pub device_files: Option<&'a Path>,
    pub addresses: &'a [InterfaceAddress],
    /// Gives the id of an interface that is a VLAN.
    pub vlan_id: fn(&str) -> Option<u32>,
    /// Gives what ethtool shows of an interface.
    pub statistics: fn(&str) -> Vec<(String, u64)>,
}

/// All that files show of a host.
pub fn read(sources: &Sources<'_>) -> HostFacts {
    whole(host::from_sysfs(sources.sysfs), sources)
}

fn whole(host: HostFacts, sources: &Sources<'_>) -> HostFacts {
    let gpus = Gpus::find(sources.sysfs);
    let mut ports = port::read_all(sources, &gpus);
    purpose::mark(sources.sysfs, &mut ports);
    if let Some(table) = sources
        .procfs
        .and_then(|procfs| text(procfs.join("net/arp")))
    {
        neighbours::add_to(&mut ports, &table);
    }
    // A hypervisor's bridges are made up, and some claim one slow lane.
    for port in ports.iter_mut().filter(|_| host.hypervisor.is_some()) {
        port.pcie_hops.truncate(1);
        if let Some(pcie) = &mut port.pcie {
            pcie.bridge_gbps = None;
        }
    }
    HostFacts {
        version: VERSION.to_owned(),
        gpu: Some(gpus.facts(sources.sysfs)),
        ports,
        ..host
    }
}

/// The facts in a sysfs tree, which may be a copy from another host.
pub fn from_sysfs(root: &Path) -> HostFacts {
    read(&Sources {
        sysfs: root,
        procfs: None,
        device_files: None,
        addresses: &[],
        vlan_id: |_| None,
        statistics: |_| Vec::new(),
    })
}

fn ip_of(address: SockaddrStorage) -> Option<IpAddr> {
    let v4 = address.as_sockaddr_in().map(|own| own.ip().into());
    v4.or(address.as_sockaddr_in6().map(|own| own.ip().into()))
}

/// This host's facts, but for those that only an open device gives.
pub(crate) fn of_this_host() -> HostFacts {
    let mut addresses = Vec::new();
    for own in nix::ifaddrs::getifaddrs().into_iter().flatten() {
        let (Some(address), Some(mask)) =
            (own.address.and_then(ip_of), own.netmask.and_then(ip_of))
        else {
            continue;
        };
        let prefix = match mask {
            IpAddr::V4(mask) => mask.to_bits().count_ones(),
            IpAddr::V6(mask) => mask.to_bits().count_ones(),
        };
        let address = IpAddress::new(address, prefix as u8);
        // An alias such as eth0:1 is an address of eth0.
        let interface = own
            .interface_name
            .split(':')
            .next()
            .unwrap_or_default()
            .to_owned();
        addresses.push(InterfaceAddress { interface, address });
    }
    let sources = Sources {
        sysfs: Path::new("/sys"),
        procfs: Some(Path::new("/proc")),
        device_files: Some(Path::new("/dev/infiniband")),
        addresses: &addresses,
        vlan_id: rdmatrix_verbs::vlan_id,
        statistics: ethtool::statistics,
    };
    whole(
        host::with_running_kernel(host::from_sysfs(sources.sysfs)),
        &sources,
    )
}
