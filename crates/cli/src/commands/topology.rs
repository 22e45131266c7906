use crate::{Outcome, terminal};
use clap::Args;
use rdmatrix_core::topology::{Switch, Topology};
use rdmatrix_core::{hosts, input, words};
use rdmatrix_diagnose::Verdict;
use serde_json::json;
use std::path::PathBuf;

#[derive(Args)]
pub struct Options {
    /// The output of ibnetdiscover or iblinkinfo, ibdiagnet2.net_dump, or Slurm's topology.conf or topology.yaml
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn topology(options: &Options) -> Outcome {
    let (_, topology) = input::load(&options.file, Topology::parse)?;
    let below = |switch: &Switch| {
        switch
            .children
            .iter()
            .map(|child| topology.switches[*child].name.clone())
            .collect::<Vec<_>>()
    };
    if options.json {
        let entry = |switch: &Switch| {
            let guid = switch.guid.map(|guid| format!("{guid:#018x}"));
            json!({"name": switch.name, "guid": guid, "level": switch.level, "switches": below(switch), "hosts": switch.hosts})
        };
        terminal::print_json(
            &json!({"format": topology.format, "warnings": topology.warnings, "switches": topology.switches.iter().map(entry).collect::<Vec<_>>()}),
        );
        return Ok(Verdict::Pass);
    }
    let mut text = format!(
        "{}, read as {}\n",
        words::count(topology.switches.len(), "switch"),
        json!(topology.format).as_str().unwrap_or_default()
    );
    let mut switches: Vec<_> = topology.switches.iter().collect();
    switches.sort_by_key(|switch| std::cmp::Reverse(switch.level));
    for switch in switches {
        let members = [
            hosts::fold(&switch.hosts),
            words::some_of(&below(switch), 4),
        ]
        .join(" ");
        text += &terminal::wrapped(
            &format!("level {} {}: {}", switch.level, switch.name, members.trim()),
            "",
            "    ",
        );
    }
    for warning in &topology.warnings {
        text += &terminal::wrapped(warning, "Warning: ", "    ");
    }
    terminal::print(&text);
    Ok(Verdict::Pass)
}
