//! The output of ibnetdiscover(8), in full and with `-p`. Records are joined on GUIDs.

use super::{Format, Switch, Topology};
use crate::input::{InputError, quoted};
use crate::words::printable;
use rustc_hash::{FxHashMap, FxHashSet};

struct Fabric {
    topology: Topology,
    places: FxHashMap<u64, usize>,
    /// Cables between switches: an index, and a GUID.
    cables: Vec<(usize, u64)>,
}

fn guid(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16).ok()
}

fn between(text: &str, open: char, close: char) -> Option<&str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

fn unreadable(number: usize, line: &str) -> InputError {
    InputError::new(format!("{} is cut short, or is not from ibnetdiscover", quoted(line))).on_line(number)
}

impl Fabric {
    fn new(format: Format) -> Self {
        Self { topology: Topology::new(format), places: FxHashMap::default(), cables: Vec::new() }
    }

    fn switch(&mut self, guid: u64, description: &str) -> usize {
        let switches = &mut self.topology.switches;
        *self.places.entry(guid).or_insert_with(|| {
            // Managed switches describe themselves as MF0;name:model/U1.
            let name = printable(between(description, ';', ':').unwrap_or(description).trim());
            switches.push(Switch { name, guid: Some(guid), ..Default::default() });
            switches.len() - 1
        })
    }

    fn adapter(&mut self, switch: usize, guid: u64, description: &str) {
        // A switch's own adapter, for collectives.
        if description.contains("Aggregation Node") {
            return;
        }
        self.topology.by_guid.insert(guid, switch);
        let mut words = description.split_whitespace();
        let host = words.next().unwrap_or("unnamed");
        self.topology.name_leaf(host, switch);
        self.topology.name_leaf(&format!("{host} {}", words.next().unwrap_or_default()), switch);
        self.topology.switches[switch].hosts.push(printable(host));
    }

    fn finish(mut self, last_line: usize) -> Result<Topology, InputError> {
        let switches = &mut self.topology.switches;
        if switches.is_empty() {
            return Err(InputError::new("the file ends before any switch").on_line(last_line));
        }
        let cables: Vec<_> =
            self.cables.iter().filter_map(|(from, to)| Some((*from, *self.places.get(to)?))).collect();
        let mut reached: Vec<_> = switches.iter().map(|switch| !switch.hosts.is_empty()).collect();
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
        switches.iter().for_each(|switch| *uses.entry(switch.name.clone()).or_default() += 1);
        for switch in switches {
            if uses[&switch.name] > 1 || switch.name.is_empty() {
                switch.name =
                    format!("{} {:#018x}", switch.name, switch.guid.unwrap_or_default()).trim().to_owned();
            }
            switch.children.sort_unstable();
            switch.children.dedup();
            switch.hosts.sort_by(|a, b| natord::compare(a, b));
            switch.hosts.dedup();
        }
        Ok(self.topology)
    }
}

/// A node's kind and GUID, from `"S-2c5eab0300b87b40"`, and the description in the comment after it.
fn node(line: &str) -> Option<(&str, u64, &str)> {
    let (kind, digits) = between(line, '"', '"')?.split_once('-')?;
    let description = line.split_once('#')?.1.split_once('"')?.1.rsplit_once('"')?.0;
    Some((kind, guid(digits)?, description))
}

pub fn parse_full(text: &str) -> Result<Topology, InputError> {
    let mut fabric = Fabric::new(Format::Ibnetdiscover);
    let (mut current, mut unfinished) = (None, None);
    let (mut described, mut named) = (FxHashSet::default(), Vec::new());
    for (number, line) in
        (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
    {
        let word = line.split([' ', '\t', '=']).next().unwrap_or_default().to_ascii_lowercase();
        match word.as_str() {
            "vendid" | "devid" | "sysimgguid" | "switchguid" | "caguid" | "rtguid" => {
                unfinished = Some(number)
            }
            "non-chassis" | "chassis" | "hostname:" | "ibwarn:" => {}
            "switch" | "ca" | "rt" => {
                let (_, guid, description) = node(line).ok_or_else(|| unreadable(number, line))?;
                current = (word == "switch").then(|| fabric.switch(guid, description));
                described.insert(guid);
                unfinished = Some(number);
            }
            _ => {
                let (kind, far, description) =
                    node(line).filter(|_| line.starts_with('[')).ok_or_else(|| unreadable(number, line))?;
                named.push((far, number));
                unfinished = None;
                match (current, kind) {
                    (Some(switch), "S") => fabric.cables.push((switch, far)),
                    (Some(switch), "H") => fabric.adapter(
                        switch,
                        between(line, '(', ')').and_then(guid).unwrap_or(far),
                        description,
                    ),
                    _ => {}
                }
            }
        }
    }
    if let Some(number) = unfinished {
        return Err(InputError::new("the file ends in the middle of a record").on_line(number));
    }
    // Every node that a cable leads to has a record of its own further on.
    if let Some((far, number)) = named.iter().find(|(far, _)| !described.contains(far)) {
        return Err(InputError::new(format!("{far:#018x} has no record of its own: the file is cut short"))
            .on_line(*number));
    }
    fabric.finish(text.lines().count())
}

/// Lines such as `CA 134 1 0x7cfe 4x EDR - SW 1719 10 0x7cff ( 'o1 HCA-1' - 'leaf' )`.
pub fn parse_ports(text: &str) -> Result<Topology, InputError> {
    let mut fabric = Fabric::new(Format::IbnetdiscoverPorts);
    for (number, line) in
        (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
    {
        read_port_line(&mut fabric, line).ok_or_else(|| unreadable(number, line))?;
    }
    fabric.finish(text.lines().count())
}

fn read_port_line(fabric: &mut Fabric, line: &str) -> Option<()> {
    let (ends, descriptions) = line.split_once('\'')?;
    let descriptions = descriptions.rsplit_once('\'')?.0;
    let end = |text: &str| {
        let words: Vec<_> = text.split_whitespace().collect();
        let kind = ["SW", "CA", "RT"]
            .into_iter()
            .find(|kind| words.first().is_some_and(|word| word.eq_ignore_ascii_case(kind)));
        Some((kind?, guid(words.get(3)?)?))
    };
    let Some((near, far)) = ends.split_once(" - ") else {
        // A port without a cable.
        if let ("SW", guid) = end(ends)? {
            fabric.switch(guid, descriptions);
        }
        return Some(());
    };
    let (near_name, far_name) = descriptions.split_once("' - '")?;
    match [(end(near)?, near_name), (end(far)?, far_name)] {
        [(("SW", near), near_name), (("SW", far), far_name)] => {
            let near = fabric.switch(near, near_name);
            fabric.switch(far, far_name);
            fabric.cables.push((near, far));
        }
        [(("SW", switch), name), (("CA", port), description)]
        | [(("CA", port), description), (("SW", switch), name)] => {
            let switch = fabric.switch(switch, name);
            fabric.adapter(switch, port, description);
        }
        _ => {}
    }
    Some(())
}
