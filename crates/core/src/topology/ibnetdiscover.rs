//! The output of ibnetdiscover(8), in full and with `-p`.

use super::capture::Capture;
use super::fabric::{self, Fabric, between, guid};
use super::{Format, Topology};
use crate::input::InputError;
use rustc_hash::FxHashSet;

fn unreadable(number: usize, line: &str) -> InputError {
    fabric::unreadable("ibnetdiscover", number, line)
}

/// The letters that start a line, in lower case. A terminal may have dropped the tab after them.
pub fn keyword(line: &str) -> String {
    line.chars()
        .take_while(|c| c.is_ascii_alphabetic() || *c == '-')
        .collect::<String>()
        .to_ascii_lowercase()
}

/// A node's kind and GUID, from `"S-2c5eab0300b87b40"`, and the description in the comment after it.
fn node(line: &str) -> Option<(&str, u64, &str)> {
    let (kind, digits) = between(line, '"', '"')?.split_once('-')?;
    let description = line
        .split_once('#')?
        .1
        .split_once('"')?
        .1
        .rsplit_once('"')?
        .0;
    Some((kind, guid(digits)?, description))
}

pub fn parse_full(capture: &Capture<'_>) -> Result<Topology, InputError> {
    let mut fabric = Fabric::new(Format::Ibnetdiscover);
    let (mut current, mut unfinished) = (None, None);
    let (mut described, mut named) = (FxHashSet::default(), Vec::new());
    for &(number, line) in &capture.lines {
        let word = keyword(line);
        match word.as_str() {
            "vendid" | "devid" | "sysimgguid" | "switchguid" | "caguid" | "rtguid" => {
                unfinished = Some(number)
            }
            "non-chassis" | "chassis" | "hostname" => {}
            "switch" | "ca" | "rt" => {
                let (_, guid, description) = node(line).ok_or_else(|| unreadable(number, line))?;
                current = (word == "switch").then(|| fabric.switch(guid, description));
                described.insert(guid);
                unfinished = Some(number);
            }
            _ => {
                let (kind, far, description) = node(line)
                    .filter(|_| line.starts_with('['))
                    .ok_or_else(|| unreadable(number, line))?;
                named.push((far, number));
                unfinished = None;
                match (current, kind) {
                    (Some(switch), "S") => fabric.cables.push((switch, far)),
                    (Some(switch), "H") => fabric.adapter(
                        switch,
                        between(line, '(', ')').and_then(guid).or(Some(far)),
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
        return Err(InputError::new(format!(
            "{far:#018x} has no record of its own: the file is cut short"
        ))
        .on_line(*number));
    }
    fabric.finish(capture.last_line)
}

/// Lines such as `CA 134 1 0x7cfe 4x EDR - SW 1719 10 0x7cff ( 'o1 HCA-1' - 'leaf' )`.
pub fn parse_ports(capture: &Capture<'_>) -> Result<Topology, InputError> {
    let mut fabric = Fabric::new(Format::IbnetdiscoverPorts);
    for &(number, line) in &capture.lines {
        read_port_line(&mut fabric, line).ok_or_else(|| unreadable(number, line))?;
    }
    fabric.finish(capture.last_line)
}

fn read_port_line(fabric: &mut Fabric, line: &str) -> Option<()> {
    let (ends, descriptions) = line.split_once('\'')?;
    let descriptions = descriptions.rsplit_once('\'')?.0;
    let end = |text: &str| {
        let words: Vec<_> = text.split_whitespace().collect();
        let kind = ["SW", "CA", "RT"].into_iter().find(|kind| {
            words
                .first()
                .is_some_and(|word| word.eq_ignore_ascii_case(kind))
        });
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
            fabric.adapter(switch, Some(port), description);
        }
        _ => {}
    }
    Some(())
}
