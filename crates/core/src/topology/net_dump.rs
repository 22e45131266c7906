//! ibdiagnet2.net_dump: a heading for each node, and under it a table with a row for each port.

use super::capture::Capture;
use super::fabric::{Fabric, guid, unreadable};
use super::{Format, Topology};
use crate::input::InputError;
use rustc_hash::FxHashSet;

struct Node<'a> {
    guid: u64,
    description: &'a str,
    ports: usize,
    /// The GUID and the description at the far end of each cable.
    neighbours: Vec<(u64, &'a str)>,
}

impl Node<'_> {
    /// Newer releases list the adapters too, which have one or two ports.
    fn is_switch(&self) -> bool {
        self.ports > 2 || self.description.starts_with("MF0;")
    }
}

/// Such as `"leaf1", Mellanox, 0x1070fd03001adeb4, LID 12`.
fn heading(line: &str) -> Option<Node<'_>> {
    let (description, rest) = line.strip_prefix('"')?.rsplit_once('"')?;
    let digits = rest
        .split(',')
        .map(str::trim)
        .find(|field| field.starts_with("0x"))?;
    Some(Node {
        guid: guid(digits)?,
        description,
        ports: 0,
        neighbours: Vec::new(),
    })
}

/// The columns differ between releases, but only one holds a GUID, and the description is last.
fn neighbour(row: &str) -> Option<Option<(u64, &str)>> {
    let (columns, description) = row.split_once('"').unwrap_or((row, ""));
    let columns: Vec<_> = columns.split(':').map(str::trim).collect();
    let digits = columns
        .get(4..)?
        .iter()
        .find(|column| column.starts_with("0x"));
    match digits {
        Some(digits) => Some(Some((guid(digits)?, description.strip_suffix('"')?))),
        None => Some(None),
    }
}

pub fn parse(capture: &Capture<'_>) -> Result<Topology, InputError> {
    let mut nodes = Vec::<Node<'_>>::new();
    for &(number, line) in &capture.lines {
        let cut_short = || unreadable("ibdiagnet", number, line);
        match nodes.last_mut() {
            Some(node) if !line.starts_with('"') => {
                node.ports += 1;
                node.neighbours
                    .extend(neighbour(line).ok_or_else(cut_short)?);
            }
            _ => nodes.push(heading(line).ok_or_else(cut_short)?),
        }
    }
    nodes.retain(Node::is_switch);
    let switches: FxHashSet<_> = nodes.iter().map(|node| node.guid).collect();
    let mut fabric = Fabric::new(Format::IbdiagnetNetDump);
    for node in &nodes {
        let switch = fabric.switch(node.guid, node.description);
        for &(guid, description) in &node.neighbours {
            if switches.contains(&guid) {
                fabric.cables.push((switch, guid));
            } else {
                fabric.adapter(switch, Some(guid), description);
            }
        }
    }
    fabric.finish(capture.last_line)
}
