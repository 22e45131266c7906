use super::{Detail, findings, table, wrapped};
use rdmatrix_diagnose::{Finding, NcclSetting, nccl_settings};
use rdmatrix_proto::PortFacts;
use rdmatrix_report::inventory::{self, Named};
use rdmatrix_run::Run;
use rdmatrix_run::gpus::Pairing;
use std::cmp::Reverse;
use std::collections::HashMap;

fn joined(values: impl IntoIterator<Item = Named>) -> String {
    values
        .into_iter()
        .filter_map(|(title, value)| Some(format!("{title}: {}", value?)))
        .collect::<Vec<_>>()
        .join(", ")
}

fn gpu_words(pairing: Pairing<'_>) -> String {
    let place = pairing
        .path
        .map(|path| format!(" {}", path.distance().words()))
        .unwrap_or_default();
    format!("{} ({}){place}", pairing.index, pairing.gpu.pci_address)
}

fn details(port: &PortFacts, gpu: Option<Pairing<'_>>) -> String {
    let nonzero = port
        .counters
        .iter()
        .filter(|(_, value)| **value > 0)
        .map(|(name, value)| format!("{name}={value}"));
    let gids = port.gids.iter().map(|gid| {
        format!(
            "{}={}{}",
            gid.index,
            gid.address.unwrap_or_default(),
            if gid.roce_v2 { "(v2)" } else { "" }
        )
    });
    let spaced = |all: String, next: String| format!("{all} {next}");
    let more = [
        ("NUMA node", port.numa_node.map(|node| node.to_string())),
        ("GPU", gpu.map(gpu_words)),
        ("IOMMU", port.iommu.clone()),
        ("Interface", port.netdev.clone()),
        ("GIDs", gids.reduce(spaced)),
        (
            "P_Keys",
            port.pkeys
                .iter()
                .map(|key| format!("{:#06x}", key.value))
                .reduce(spaced),
        ),
        ("Counters", nonzero.reduce(spaced)),
    ];
    joined(inventory::port_values(port).into_iter().skip(4).chain(more))
}

/// The ports of one name that have the same main facts.
struct Alike<'a> {
    name: String,
    values: Vec<String>,
    /// That of the first host's port.
    address: Option<String>,
    hosts: Vec<&'a str>,
}

fn groups(run: &Run, detail: Detail) -> Vec<Alike<'_>> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for host in &run.hosts {
        for port in host.facts.iter().flat_map(|facts| &facts.ports) {
            let main = inventory::port_values(port).into_iter().take(4);
            let values =
                Vec::from_iter(main.map(|(_, value)| value.unwrap_or_else(|| "?".to_owned())));
            let (name, address) = (port.name(), inventory::address(port));
            let apart = (detail == Detail::Evidence).then_some(&host.name);
            let key = (name.clone(), values.clone(), address.is_some(), apart);
            let place = *places.entry(key).or_insert(groups.len());
            if place == groups.len() {
                groups.push(Alike {
                    name,
                    values,
                    address,
                    hosts: Vec::new(),
                });
            }
            groups[place].hosts.push(&host.name);
        }
    }
    groups
}

fn ports(run: &Run, detail: Detail) -> String {
    let mut groups = groups(run, detail);
    if groups.is_empty() {
        return "No RDMA ports.\n".to_owned();
    }
    // The ports that differ follow the usual ones of their name.
    let mut first_of_name = HashMap::new();
    for (place, group) in groups.iter().enumerate() {
        first_of_name.entry(group.name.clone()).or_insert(place);
    }
    groups.sort_by_key(|group| (first_of_name[&group.name], Reverse(group.hosts.len())));
    let has_many = run.hosts.len() > 1;
    let mut titles = vec!["Port", "State", "Link", "Rate", "MTU", "Address"];
    titles.extend(has_many.then_some("Hosts"));
    let mut rows = vec![Vec::from_iter(titles.into_iter().map(str::to_owned))];
    for group in groups {
        let address = match group.address {
            Some(first) if group.hosts.len() > 1 => first + " ...",
            Some(only) => only,
            None => "?".to_owned(),
        };
        let mut row = [vec![group.name], group.values, vec![address]].concat();
        row.extend(has_many.then(|| rdmatrix_hostlist::fold(group.hosts)));
        rows.push(row);
    }
    table(rows)
}

/// One host is shown in full. Of many, only the ports' main facts are, since the findings give what differs.
pub fn inventory(run: &Run, found: &[Finding], detail: Detail) -> String {
    let mut text = if run.is_simulated() {
        "Simulated hosts.\n"
    } else {
        ""
    }
    .to_owned();
    text += &ports(run, detail);
    if let [host] = &run.hosts[..] {
        text += "\n";
        let with_gpus = host
            .facts
            .iter()
            .flat_map(|facts| inventory::with_gpus(run, &host.name, facts));
        let described = with_gpus.map(|(port, gpu)| (port.name(), details(port, gpu)));
        let own = host.facts.iter().map(|facts| {
            (
                host.name.clone(),
                joined(
                    inventory::host_values(facts)
                        .into_iter()
                        .chain(inventory::gpu_values(facts)),
                ),
            )
        });
        text.extend(
            described
                .chain(own)
                .filter(|(_, about)| !about.is_empty())
                .map(|(name, about)| wrapped(&format!("{name}  {about}"), "", "    ")),
        );
    }
    let settings = nccl_settings(run);
    if !settings.is_empty() {
        text += "\nFor NCCL\n";
    }
    // Not wrapped, so that a line can be copied.
    for NcclSetting {
        name,
        value,
        remark,
    } in settings
    {
        text += &match value {
            Some(value) => format!("  {name}={}  # {remark}\n", shell_words::quote(&value)),
            None => wrapped(&format!("{name}: {remark}"), "  ", "    "),
        };
    }
    text + &findings::list(found, Detail::Evidence)
}
