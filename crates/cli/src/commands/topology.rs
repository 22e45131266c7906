use crate::{Outcome, options, terminal};
use clap::Args;
use rdmatrix_diagnose::{Finding, Verdict, check_topology};
use rdmatrix_text::input::{self, quoted};
use rdmatrix_text::{InputError, words};
use rdmatrix_topology::{Forwarding, Link, LinkId, NodeId, Switch, Topology, cabling, tables};
use serde_json::{Value, json};
use std::path::PathBuf;

#[derive(Args)]
pub struct Options {
    /// The output of ibnetdiscover or iblinkinfo, ibdiagnet2.net_dump, opensm-subnet.lst, or Slurm's topology.conf or topology.yaml
    file: PathBuf,
    /// The forwarding tables: dump_fts's output, opensm-lfts.dump, or a folder of ibroute's
    #[arg(long, value_name = "PATH")]
    routes: Option<PathBuf>,
    /// Show the links from one host, or HOST/DEVICE, to another
    #[arg(long, num_args = 2, value_names = ["A", "B"], requires = "routes")]
    trace: Vec<String>,
    /// The cabling plan to compare with: a CSV, UFM's NDT file, or topology.dot. Exit 1 if a cable is missing or misplaced
    #[arg(long, value_name = "FILE")]
    cabling: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Without a device, a host stands for the first of its adapters by name.
fn adapter(topology: &Topology, name: &str) -> Result<NodeId, InputError> {
    let (wiring, (host, device)) = (&topology.wiring, name.split_once('/').unwrap_or((name, "")));
    let port = |adapter: &NodeId| {
        wiring
            .own_link(*adapter)
            .and_then(|link| wiring.end(link).port)
            .unwrap_or_default()
            .to_ascii_lowercase()
    };
    let device = device.to_ascii_lowercase();
    let is_named = |adapter: &NodeId| {
        device.is_empty()
            || port(adapter) == device
            || port(adapter).starts_with(&format!("{device}:"))
    };
    let found = wiring
        .of_host(host)
        .iter()
        .copied()
        .filter(is_named)
        .min_by_key(port);
    found
        .ok_or_else(|| InputError::new(format!("--trace: {} is not in the topology", quoted(name))))
}

/// The links as far as the tables go, and why they end early if they do.
fn route(
    topology: &Topology,
    forwarding: &Forwarding,
    ends: &[String],
) -> Result<(Vec<Link>, Option<String>), InputError> {
    let wiring = &topology.wiring;
    let (from, to) = (adapter(topology, &ends[0])?, adapter(topology, &ends[1])?);
    let (Some(first), Some(last), true) = (wiring.own_link(from), wiring.own_link(to), from != to)
    else {
        return Err(InputError::new("--trace needs two different ports"));
    };
    let way = forwarding.way(wiring, wiring.target(first), to, 0);
    let links = [first]
        .into_iter()
        .chain(way.links)
        .chain(way.gap.is_none().then_some(last.opposite()));
    let gap = way.gap.map(|(gap, at)| {
        format!(
            "The route ends at {}, where {}.",
            wiring.node(at).name,
            gap.words()
        )
    });
    Ok((links.map(|link| wiring.link(link)).collect(), gap))
}

fn below(topology: &Topology, switch: &Switch) -> Vec<String> {
    switch
        .children
        .iter()
        .map(|child| topology.switches[*child].name.clone())
        .collect()
}

fn as_json(topology: &Topology, warnings: &[String], findings: &[Finding]) -> Value {
    let wiring = &topology.wiring;
    let switch = |switch: &Switch| {
        let guid = switch.guid.map(|guid| format!("{guid:#018x}"));
        json!({"name": switch.name, "guid": guid, "level": switch.level, "switches": below(topology, switch), "hosts": switch.hosts})
    };
    let cable = |id: LinkId| {
        let (Link { from, to }, rate) = (wiring.link(id), wiring.rate(id));
        json!({"from": from, "to": to, "width": rate.map(|rate| rate.width), "speed": rate.map(|rate| rate.speed.name)})
    };
    json!({
        "format": topology.format,
        "warnings": warnings,
        "switches": topology.switches.iter().map(switch).collect::<Vec<_>>(),
        "links": wiring.cables().map(cable).collect::<Vec<_>>(),
        "findings": findings,
    })
}

fn unnamed_cards(topology: &Topology, switch: usize) -> String {
    let wiring = &topology.wiring;
    let links = wiring
        .of_switch(switch)
        .into_iter()
        .flat_map(|node| wiring.links_from(node));
    match links
        .filter(|link| wiring.node(wiring.target(*link)).is_unnamed_card())
        .count()
    {
        0 => String::new(),
        count => format!("({} without a host's name)", words::count(count, "card")),
    }
}

fn switches_text(topology: &Topology) -> String {
    let format = json!(topology.format);
    let mut text = format!(
        "{}, read as {}\n",
        words::count(topology.switches.len(), "switch"),
        format.as_str().unwrap_or_default()
    );
    let mut switches: Vec<_> = topology.switches.iter().enumerate().collect();
    switches.sort_by_key(|(_, switch)| std::cmp::Reverse(switch.level));
    for (index, switch) in switches {
        let members = [
            rdmatrix_hostlist::fold(&switch.hosts),
            unnamed_cards(topology, index),
            words::some_of(&below(topology, switch), 4),
        ];
        let members = Vec::from_iter(members.into_iter().filter(|own| !own.is_empty())).join(" ");
        text += &terminal::wrapped(
            &format!("level {} {}: {}", switch.level, switch.name, members),
            "",
            "    ",
        );
    }
    text
}

pub fn topology(options: &Options) -> Outcome {
    let (_, topology) = input::load(&options.file, Topology::parse)?;
    let plan = cabling::parse_all(&options::cabling(&options.cabling)?)?;
    let (mut warnings, mut links) = (topology.warnings.clone(), None);
    if let Some(path) = &options.routes {
        let tables = tables::read(path, &topology)?;
        warnings.extend(tables.warnings.iter().cloned());
        if !options.trace.is_empty() {
            let (found, gap) = route(
                &topology,
                &Forwarding::new(&topology, &tables),
                &options.trace,
            )?;
            warnings.extend(gap);
            links = Some(found);
        }
    }
    let findings = check_topology(&topology, &plan);
    if options.json {
        let mut all = as_json(&topology, &warnings, &findings);
        if let Some(links) = &links {
            all["route"] = json!(links);
        }
        terminal::print_json(&all);
    } else {
        let mut text = match &links {
            Some(links) => links.iter().map(|link| format!("{link}\n")).collect(),
            None => {
                switches_text(&topology)
                    + &terminal::findings(&findings, terminal::Detail::Evidence)
            }
        };
        for warning in &warnings {
            text += &terminal::wrapped(warning, "Warning: ", "    ");
        }
        terminal::print(&text);
    }
    Ok(Verdict::without_cells(
        findings.iter().map(|own| &own.issue),
    ))
}
