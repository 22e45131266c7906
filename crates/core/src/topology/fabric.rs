//! Builds a topology from a listing of an InfiniBand fabric. Records are joined on GUIDs.

use super::{Format, Switch, Topology};
use crate::input::{InputError, quoted};
use crate::words::printable;
use rustc_hash::FxHashMap;

pub struct Fabric {
    topology: Topology,
    places: FxHashMap<u64, usize>,
    /// Cables between switches: an index, and a GUID.
    pub cables: Vec<(usize, u64)>,
}

pub fn guid(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16).ok()
}

pub fn between(text: &str, open: char, close: char) -> Option<&str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

pub fn unreadable(tool: &str, number: usize, line: &str) -> InputError {
    InputError::new(format!(
        "{} is cut short, or is not from {tool}",
        quoted(line)
    ))
    .on_line(number)
}

impl Fabric {
    pub fn new(format: Format) -> Self {
        Self {
            topology: Topology::new(format),
            places: FxHashMap::default(),
            cables: Vec::new(),
        }
    }

    pub fn switch(&mut self, guid: u64, description: &str) -> usize {
        let switches = &mut self.topology.switches;
        *self.places.entry(guid).or_insert_with(|| {
            // Managed switches describe themselves as MF0;name:model/U1.
            let name = printable(between(description, ';', ':').unwrap_or(description).trim());
            switches.push(Switch {
                name,
                guid: Some(guid),
                ..Default::default()
            });
            switches.len() - 1
        })
    }

    pub fn adapter(&mut self, switch: usize, guid: Option<u64>, description: &str) {
        // A switch's own adapter, for collectives.
        if description.contains("Aggregation Node") {
            return;
        }
        self.topology
            .by_guid
            .extend(guid.map(|guid| (guid, switch)));
        let mut words = description.split_whitespace();
        let host = words.next().unwrap_or("unnamed");
        self.topology.name_leaf(host, switch);
        self.topology.name_leaf(
            &format!("{host} {}", words.next().unwrap_or_default()),
            switch,
        );
        self.topology.switches[switch].hosts.push(printable(host));
    }

    pub fn finish(mut self, last_line: usize) -> Result<Topology, InputError> {
        let switches = &mut self.topology.switches;
        if switches.is_empty() {
            return Err(InputError::new("the file ends before any switch").on_line(last_line));
        }
        let cables: Vec<_> = self
            .cables
            .iter()
            .filter_map(|(from, to)| Some((*from, *self.places.get(to)?)))
            .collect();
        let mut reached: Vec<_> = switches
            .iter()
            .map(|switch| !switch.hosts.is_empty())
            .collect();
        for level in 1..=16 {
            let upward = cables
                .iter()
                .flat_map(|&(a, b)| [(a, b), (b, a)])
                .filter(|&(low, high)| reached[low] && !reached[high]);
            for (low, high) in upward.collect::<Vec<_>>() {
                (reached[high], switches[high].level) = (true, level);
                switches[high].children.push(low);
            }
        }
        let mut uses: FxHashMap<String, usize> = FxHashMap::default();
        switches
            .iter()
            .for_each(|switch| *uses.entry(switch.name.clone()).or_default() += 1);
        for switch in switches {
            if uses[&switch.name] > 1 || switch.name.is_empty() {
                switch.name = format!("{} {:#018x}", switch.name, switch.guid.unwrap_or_default())
                    .trim()
                    .to_owned();
            }
            switch.children.sort_unstable();
            switch.children.dedup();
            switch.hosts.sort_by(|a, b| natord::compare(a, b));
            switch.hosts.dedup();
        }
        Ok(self.topology)
    }
}
