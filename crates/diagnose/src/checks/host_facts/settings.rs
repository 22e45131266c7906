//! Settings that differ between similar hosts, or that are known to cost speed.

use crate::issue::{Cause, Detail, Issue, Problem, Severity, Suspect, Text, Topic};
use rdmatrix_proto::HostFacts;
use rdmatrix_run::{HostId, Run};
use rdmatrix_text::words;
use std::collections::{BTreeMap, BTreeSet};

/// Beyond this many values, a setting is the host's own, like an address.
const MOST_VALUES: usize = 4;
const SET_GOVERNOR: &str =
    "Set one governor on all of them: `cpupower frequency-set -g performance`.";

/// A value that is not the most common of its kind.
#[derive(PartialEq, PartialOrd)]
pub struct Odd<V> {
    pub value: V,
    pub usual: V,
    /// How many have the usual value.
    pub count: Detail<usize>,
}

/// Each item comes with its kind and its value. Those with the same odd value are given together.
pub fn odd_ones<K: Ord, T, V: Ord + Clone>(
    items: impl Iterator<Item = (K, T, V)>,
) -> Vec<(Vec<T>, Odd<V>)> {
    let mut kinds: BTreeMap<K, BTreeMap<V, Vec<T>>> = BTreeMap::new();
    for (kind, item, value) in items {
        kinds
            .entry(kind)
            .or_default()
            .entry(value)
            .or_default()
            .push(item);
    }
    let mut odd = Vec::new();
    for mut values in kinds.into_values().filter(|own| own.len() <= MOST_VALUES) {
        let most = values.iter().max_by_key(|(_, items)| items.len());
        let Some((usual, count)) = most.map(|(value, items)| (value.clone(), Detail(items.len())))
        else {
            continue;
        };
        values.remove(&usual);
        for (value, items) in values {
            odd.push((
                items,
                Odd {
                    value,
                    usual: usual.clone(),
                    count,
                },
            ));
        }
    }
    odd
}

pub fn known(run: &Run) -> impl Iterator<Item = (HostId, &HostFacts)> {
    run.host_ids()
        .filter_map(|id| Some((id, run.host(id).facts.as_ref()?)))
}

#[derive(Clone, PartialEq, PartialOrd)]
pub enum Setting {
    Kernel,
    Governor,
    ModuleParameter(String),
    GpuDriver,
    PeerMemoryModule,
    Iommu,
}

#[derive(PartialEq, PartialOrd)]
struct Differs(Setting, Odd<String>);

impl Problem for Differs {
    fn describe(&self, _: &Run, _: &Suspect) -> Text {
        let Self(
            setting,
            Odd {
                value,
                usual,
                count,
            },
        ) = self;
        let (what, step) = match setting {
            Setting::Kernel => ("the kernel", "Boot the hosts into one kernel."),
            Setting::Governor => ("the CPU governor", SET_GOVERNOR),
            Setting::ModuleParameter(name) => (
                &*format!("the module parameter {name}"),
                "Check /etc/modprobe.d and the initramfs, and reload the module: its options apply only when it is loaded.",
            ),
            Setting::GpuDriver => (
                "the GPUs' driver",
                "Install one release of the driver on all of them.",
            ),
            Setting::PeerMemoryModule => (
                "the peer memory module",
                "Load the same modules on all of them.",
            ),
            Setting::Iommu => (
                "the IOMMU's translation",
                "Compare the kernel's command line and the BIOS with those of a similar host.",
            ),
        };
        Text::new(format!(
            "{what} is {value}, where similar hosts have {usual}"
        ))
        .because(format!(
            "It is {usual} on {}.",
            words::count(count.0, "host")
        ))
        .then(step)
    }
}

pub fn differing(
    run: &Run,
    setting: &Setting,
    value: impl Fn(&HostFacts) -> Option<String>,
) -> Vec<Issue> {
    let name = match setting {
        Setting::Kernel => "kernel",
        Setting::Governor => "governor",
        Setting::ModuleParameter(name) => name,
        Setting::GpuDriver => "gpu-driver",
        Setting::PeerMemoryModule => "peer-memory",
        Setting::Iommu => "iommu",
    };
    let severity = Severity::warning_if(*setting != Setting::Kernel);
    let values = known(run).filter_map(|(id, facts)| Some((&facts.model, id, value(facts)?)));
    let issue = |(hosts, odd)| {
        Issue::new(
            severity,
            Cause::Configuration,
            Suspect::hosts(hosts),
            Differs(setting.clone(), odd),
        )
        .named(name)
    };
    odd_ones(values).into_iter().map(issue).collect()
}

#[derive(PartialEq, PartialOrd)]
struct OtherFirmware(Odd<String>);

impl Problem for OtherFirmware {
    fn describe(&self, _: &Run, _: &Suspect) -> Text {
        let Odd {
            value,
            usual,
            count,
        } = &self.0;
        Text::new(format!(
            "firmware {value}, where similar cards have {usual}"
        ))
        .because(format!(
            "{} with the same board id have {usual}.",
            words::count(count.0, "port")
        ))
        .then("Bring the cards to one firmware release.")
    }
}

fn firmware(run: &Run) -> Vec<Issue> {
    let of_port = |id| {
        Some((
            run.facts(id)?.board.as_ref()?,
            id,
            run.facts(id)?.firmware.clone()?,
        ))
    };
    let mut issues = Vec::new();
    for (ports, odd) in odd_ones(run.port_ids().filter_map(of_port)) {
        let hosts: BTreeSet<_> = ports.iter().map(|port| run.port(*port).host).collect();
        let suspect = Suspect::hosts(hosts).with_ports(run, ports);
        issues.push(
            Issue::warning(Cause::Firmware, suspect, OtherFirmware(odd)).about(Topic::Firmware),
        );
    }
    issues
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum MayCostSpeed {
    Governor(String),
    Hypervisor(String),
}

impl Problem for MayCostSpeed {
    fn describe(&self, _: &Run, _: &Suspect) -> Text {
        match self {
            Self::Governor(name) => Text::new(format!(
                "the CPU governor is {name}, so processors may not run at full frequency"
            ))
            .then(SET_GOVERNOR),
            Self::Hypervisor(name) => Text::new(format!("running under a hypervisor ({name})"))
                .then("If links are slow, compare with a host that runs on bare metal."),
        }
    }
}

fn may_cost_speed(run: &Run) -> Vec<Issue> {
    let governors: BTreeSet<_> = known(run).map(|(_, facts)| &facts.cpu_governor).collect();
    let mut groups: BTreeMap<_, Vec<HostId>> = BTreeMap::new();
    for (id, facts) in known(run) {
        // Where the governors differ, that is the issue.
        let governor = facts
            .cpu_governor
            .clone()
            .filter(|own| governors.len() == 1 && own != "performance");
        let kinds = [
            ("governor", governor.map(MayCostSpeed::Governor)),
            (
                "hypervisor",
                facts.hypervisor.clone().map(MayCostSpeed::Hypervisor),
            ),
        ];
        for (name, problem) in kinds {
            if let Some(problem) = problem {
                groups.entry((name, problem)).or_default().push(id);
            }
        }
    }
    let issue = |((name, problem), hosts): ((&str, _), _)| {
        Issue::note(Cause::Configuration, Suspect::hosts(hosts), problem).named(name)
    };
    groups.into_iter().map(issue).collect()
}

#[derive(PartialEq, PartialOrd)]
struct SmallNeighbourTable {
    peers: usize,
    limit: usize,
}

impl Problem for SmallNeighbourTable {
    fn describe(&self, _: &Run, _: &Suspect) -> Text {
        let (peers, limit) = (words::count(self.peers, "peer"), self.limit);
        Text::new(format!("{peers} on their subnets, and a neighbour table of {limit}"))
    .because("The run paces itself to fit. A job that connects to all its peers at once fails at random.")
    .then(format!("Raise net.ipv4.neigh.default.gc_thresh3 to {} or more, and gc_thresh2 with it.", 2 * self.peers))
    }
}

fn neighbour_limits(run: &Run) -> Option<Issue> {
    let limits = known(run).filter_map(|(id, facts)| Some((id, facts.neighbour_limit? as usize)));
    let crowded: Vec<_> = limits
        .filter(|(id, limit)| run.cells.from(*id).nth(*limit).is_some())
        .collect();
    // Hosts are alike in this, and counting takes a route for each cell, so one host stands for all.
    let (first, limit) = *crowded.first()?;
    let (peers, suspect) = (
        run.count_neighbours(first),
        Suspect::hosts(crowded.iter().map(|(id, _)| *id)),
    );
    let issue = Issue::warning(
        Cause::Configuration,
        suspect,
        SmallNeighbourTable { peers, limit },
    );
    (peers > limit).then(|| issue.named("neighbour-table"))
}

pub fn check(run: &Run) -> Vec<Issue> {
    let mut issues = firmware(run);
    issues.extend(neighbour_limits(run));
    issues.extend(differing(run, &Setting::Kernel, |own| own.kernel.clone()));
    issues.extend(differing(run, &Setting::Governor, |own| {
        own.cpu_governor.clone()
    }));
    let parameters = known(run).flat_map(|(_, facts)| facts.module_parameters.keys());
    for name in BTreeSet::from_iter(parameters) {
        let value = |facts: &HostFacts| facts.module_parameters.get(name).cloned();
        issues.extend(differing(
            run,
            &Setting::ModuleParameter(name.clone()),
            value,
        ));
    }
    issues.extend(may_cost_speed(run));
    issues
}
