//! Reads what a host knows about itself. A file that cannot be read or understood is an absent fact.

mod host;
mod pcie;
mod port;

use rdmatrix_proto::{HostFacts, IpAddress, PortFacts, VERSION};
use std::{fs, path::Path, str::FromStr};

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
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort_by(|a, b| natord::compare(a, b));
    names
}

fn whole(host: HostFacts, mut ports: Vec<PortFacts>) -> HostFacts {
    // A hypervisor's bridges are made up, and some claim one slow lane.
    for pcie in ports.iter_mut().filter_map(|port| port.pcie.as_mut()).filter(|_| host.hypervisor.is_some()) {
        pcie.bridge_gbps = None;
    }
    HostFacts { version: VERSION.to_owned(), ports, ..host }
}

/// The facts in a sysfs tree, which may be a copy from another host.
pub fn from_sysfs(root: &Path) -> HostFacts {
    whole(host::from_sysfs(root), port::read_all(root).into_iter().map(|(port, _)| port).collect())
}

/// This host's facts, but for those that only an open device gives.
pub(crate) fn of_this_host() -> HostFacts {
    let root = Path::new("/sys");
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let with_addresses = |(mut port, netdevs): (PortFacts, Vec<String>)| {
        let address = |own: &if_addrs::Interface| {
            // An alias such as eth0:1 is an address of eth0.
            let name = netdevs.iter().find(|name| own.name.split(':').next() == Some(name))?;
            let address = match &own.addr {
                if_addrs::IfAddr::V4(v4) => IpAddress::new(v4.ip.into(), v4.prefixlen),
                if_addrs::IfAddr::V6(v6) => IpAddress::new(v6.ip.into(), v6.prefixlen),
            };
            Some(IpAddress { pkey: hexadecimal(root.join("class/net").join(name).join("pkey")), ..address })
        };
        port.addresses = interfaces.iter().filter_map(address).collect();
        port
    };
    let ports = port::read_all(root).into_iter().map(with_addresses).collect();
    whole(host::with_running_kernel(host::from_sysfs(root)), ports)
}
