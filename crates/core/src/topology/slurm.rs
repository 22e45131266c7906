//! topology.conf(5), for the tree and block plugins.

use super::{Format, Switch, Topology};
use crate::input::{self, InputError, quoted, slurm_value};
use crate::{hosts, limits};
use rustc_hash::FxHashMap;

/// Names in all the lists together.
const MENTIONS: usize = 16 * limits::HOSTS;

pub fn parse(text: &str) -> Result<Topology, InputError> {
    let mut topology = Topology::new(Format::SlurmTree);
    let (mut places, mut below, mut mentions) = (FxHashMap::default(), Vec::new(), 0);
    for (number, line) in input::joined_lines(text) {
        let error = |message: String| InputError::new(message).on_line(number);
        let list = |key| {
            hosts::expand(slurm_value(&line, key).unwrap_or_default()).map_err(|error| error.on_line(number))
        };
        let block = slurm_value(&line, "BlockName");
        let Some(name) = slurm_value(&line, "SwitchName").or(block).filter(|name| !name.is_empty()) else {
            if slurm_value(&line, "BlockSizes").is_some() {
                continue;
            }
            return Err(error(format!("{} has no SwitchName or BlockName", quoted(&line))));
        };
        let (hosts, switches) = (list("Nodes")?, list("Switches")?);
        mentions += hosts.len() + switches.len();
        if mentions > MENTIONS {
            return Err(error(format!("the file holds more than the limit of {MENTIONS} names")));
        }
        if block.is_some() {
            topology.format = Format::SlurmBlock;
        } else if hosts.is_empty() && switches.is_empty() {
            return Err(error(format!("the switch {} has neither Nodes nor Switches", quoted(name))));
        }
        let index = topology.switches.len();
        if places.insert(name.to_ascii_lowercase(), index).is_some() {
            return Err(error(format!("{} is defined twice", quoted(name))));
        }
        hosts.iter().for_each(|host| topology.name_leaf(host, index));
        topology.switches.push(Switch { name: crate::words::printable(name), hosts, ..Default::default() });
        below.push((number, switches));
    }
    if topology.switches.is_empty() {
        return Err(InputError::new("the file defines no switch or block").on_line(text.lines().count()));
    }
    for (switch, (number, names)) in topology.switches.iter_mut().zip(&below) {
        let undefined = |name: &String| {
            InputError::new(format!("the switch {} is never defined", quoted(name))).on_line(*number)
        };
        let place =
            |name: &String| places.get(&name.to_ascii_lowercase()).copied().ok_or_else(|| undefined(name));
        switch.children = names.iter().map(place).collect::<Result<_, _>>()?;
    }
    set_levels(&mut topology.switches).map_err(|index| {
        InputError::new("the switches below this one form a loop, or are more than 16 deep")
            .on_line(below[index].0)
    })?;
    Ok(topology)
}

fn set_levels(switches: &mut [Switch]) -> Result<(), usize> {
    let mut raised = None;
    for _ in 0..=16 {
        raised = None;
        for index in 0..switches.len() {
            let level =
                switches[index].children.iter().map(|child| switches[*child].level + 1).max().unwrap_or(0);
            if std::mem::replace(&mut switches[index].level, level) != level {
                raised = raised.or(Some(index));
            }
        }
        if raised.is_none() {
            break;
        }
    }
    raised.map_or(Ok(()), Err)
}
