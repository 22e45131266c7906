//! Which switch each port is plugged into, and how the switches are stacked.

mod ibnetdiscover;
mod slurm;

use crate::input::{self, InputError, quoted};
use rdmatrix_proto::PortFacts;
use rustc_hash::FxHashMap;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Ibnetdiscover,
    IbnetdiscoverPorts,
    SlurmTree,
    SlurmBlock,
}

#[derive(Debug, Default)]
pub struct Switch {
    pub name: String,
    pub guid: Option<u64>,
    /// 0 for a switch with hosts on it, and one more for each step away from those.
    pub level: u32,
    /// The switches below it, as indexes.
    pub children: Vec<usize>,
    /// The hosts on it, as the file names them.
    pub hosts: Vec<String>,
}

#[derive(Debug)]
pub struct Topology {
    pub format: Format,
    pub switches: Vec<Switch>,
    by_guid: FxHashMap<u64, usize>,
    /// Keyed by `host` or `host device`, in lower case. `None` where the file gives several switches.
    by_name: FxHashMap<String, Option<usize>>,
}

impl Topology {
    fn new(format: Format) -> Self {
        Self { format, switches: Vec::new(), by_guid: FxHashMap::default(), by_name: FxHashMap::default() }
    }

    pub fn parse(text: &str) -> Result<Self, InputError> {
        let (number, line) =
            input::lines(text).next().ok_or_else(|| InputError::new("the file is empty").on_line(1))?;
        let word = line
            .split(|c: char| c.is_whitespace() || c == '=')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        match word.as_str() {
            "switchname" | "blockname" | "blocksizes" => slurm::parse(text),
            "ca" | "sw" | "rt" if !line.contains('"') => ibnetdiscover::parse_ports(text),
            "vendid" | "switch" | "ca" | "non-chassis" | "chassis" | "ibwarn:" => {
                ibnetdiscover::parse_full(text)
            }
            _ => {
                let message =
                    format!("{} is neither ibnetdiscover's output nor Slurm's topology.conf", quoted(line));
                Err(InputError::new(message).on_line(number))
            }
        }
    }

    fn name_leaf(&mut self, key: &str, switch: usize) {
        let entry = self.by_name.entry(key.to_ascii_lowercase()).or_insert(Some(switch));
        entry.take_if(|known| *known != switch);
    }

    /// The switch that a port is plugged into. A GUID is believed before a name, since descriptions are often wrong.
    pub fn leaf_of(&self, host: &str, port: Option<&PortFacts>) -> Option<usize> {
        let guid = port.and_then(|port| port.gids.first()?.address).map(|gid| gid.low);
        let host = host.rsplit('@').next().unwrap_or(host).to_ascii_lowercase();
        let short = host.split('.').next().unwrap_or(&host);
        let named = |host: &str| {
            let with_device = port
                .and_then(|port| self.by_name.get(&format!("{host} {}", port.device.to_ascii_lowercase())));
            // An InfiniBand listing says nothing about a host's Ethernet ports.
            let applies = self.by_guid.is_empty() || port.is_none_or(|port| port.lid.is_some());
            *with_device.or_else(|| self.by_name.get(host).filter(|_| applies))?
        };
        guid.and_then(|guid| self.by_guid.get(&guid).copied())
            .or_else(|| named(&host))
            .or_else(|| named(short))
    }

    /// A switch and all below it.
    pub fn under(&self, switch: usize) -> Vec<usize> {
        let (mut found, mut seen, mut next) = (vec![switch], vec![false; self.switches.len()], 0);
        while let Some(&at) = found.get(next) {
            found.extend(
                self.switches[at]
                    .children
                    .iter()
                    .filter(|child| !std::mem::replace(&mut seen[**child], true)),
            );
            next += 1;
        }
        found
    }
}
