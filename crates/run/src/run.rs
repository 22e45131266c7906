//! The evidence of a run, built record by record. A live run and a stored one go through the same code.

mod apply;
mod direct;
mod gpus;
mod loading;
mod merged;
mod resumed;
mod window;

use crate::cells::Cells;
use crate::matrix::{Column, Measured};
use crate::network::Choice;
use crate::path::{self, FixedEnd, RouteOptions};
use crate::recall::Recall;
use crate::specs::{Flavour, Tuning};
use crate::time::{Clock, Moment};
use crate::{CellId, HostId, PortId, RailId};
use rdmatrix_proto::{
    Count, Crowding, DirectCable, EarlierCounters, Failure, Fill, HostFacts, Loss, PerProbe, Phase,
    PortFacts, Probe, Reason, Route, Settings, Side, SoakEvent, Spec, Stage, SwitchCounters, Trace,
    Trial,
};
use rdmatrix_topology::cabling::Planned;
use rdmatrix_topology::{End, Forwarding, Link, NodeId, Topology};

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use apply::Inconsistent;

pub struct Host {
    pub name: String,
    /// It is there to test others against, and does not count in the verdict.
    pub reference: bool,
    /// As last read.
    pub facts: Option<HostFacts>,
    /// As read before the traffic.
    pub opening: Option<HostFacts>,
    /// `facts` were read after the traffic.
    pub closed: bool,
    pub losses: Vec<Loss>,
    pub ports: Vec<PortId>,
    /// By the port's name, what it counted in the run's earlier sittings.
    earlier: BTreeMap<String, EarlierCounters>,
}

impl Host {
    /// Whether its agent was lost twice while it used GPU memory. Once may be chance.
    pub fn crashes_with_gpus(&self) -> bool {
        self.losses.iter().filter(|loss| loss.in_gpu).count() >= 2
    }
}

pub struct Port {
    pub host: HostId,
    pub rail: RailId,
    /// Such as `mlx5_0:1`. For a port that should exist and was never seen, such as `rail0`.
    pub name: String,
    /// Its index in the host's latest facts.
    pub place: Option<u32>,
    /// The switch that it is plugged into.
    pub leaf: Option<usize>,
    /// Its adapter in the topology's wiring.
    pub adapter: Option<NodeId>,
    /// Its GPU's index in the host's latest facts.
    pub gpu: Option<usize>,
    /// The path to its GPU had an error in an earlier run.
    pub had_gpu_fault: bool,
    /// What shows that its rail is one cable, with no switch on it.
    pub direct: DirectCable,
    /// Its flow labels follow from this.
    first_index: u32,
    tuning: Tuning,
    /// Its facts with only the addresses that --network chooses, if that applies to its rail.
    narrowed: Option<Box<PortFacts>>,
}

pub struct Run {
    pub version: String,
    /// Seconds since 1970.
    pub started: u64,
    /// When it began, and when each later sitting did, in milliseconds since 1970.
    pub sittings: Vec<u64>,
    pub settings: Settings,
    /// Set if it was put together from a run and its retests.
    pub merge: Option<rdmatrix_proto::Merge>,
    /// Of the journal's file, in hexadecimal. `None` while it is being written, or if there is none.
    pub journal_sha256: Option<String>,
    pub topology: Option<Topology>,
    pub forwarding: Option<Forwarding>,
    pub cabling: Vec<Planned>,
    pub hosts: Vec<Host>,
    /// The plan as recorded, without its list of cells.
    pub plan: Option<rdmatrix_proto::Plan>,
    pub ports: Vec<Port>,
    pub cells: Cells,
    pub trials: Vec<Trial>,
    pub traces: Vec<Trace>,
    /// The counts of datagrams, each of one rail, in the order in which they ended.
    pub counts: Vec<Count>,
    /// The rounds of flows that filled cables, in order.
    pub fills: Vec<Fill>,
    pub crowdings: Vec<Crowding>,
    /// Each reading of the switches' counters, in order.
    pub switch_counters: Vec<SwitchCounters>,
    pub soak: Vec<SoakEvent>,
    pub phases: Vec<Phase>,
    /// It went through all its phases.
    pub finished: bool,
    /// The rails on which a retest has gone on to measure all cells.
    pub widened_rails: BTreeSet<RailId>,
    pub recall: Recall,
    /// Set for a watch, which keeps only its latest evidence: how long it had lasted when its clock showed zero.
    slid: Option<Duration>,
    columns: PerProbe<Column>,
    /// For each port, its end of the paths that the run's own options give: by GID or LID, and by IP address.
    fixed_ends: [Vec<Option<FixedEnd>>; 2],
    clock: Clock,
    /// For each rail, whether rping is left out since no port has an IP address.
    without_ip: Vec<bool>,
    first_direct_rail: Option<RailId>,
    networks: Vec<Choice>,
    /// For each rail, whether some port has an address that --network chooses.
    on_network: Vec<bool>,
    /// Hosts whose next facts open a new stretch of traffic.
    reopened: Vec<bool>,
}

impl Run {
    pub fn is_simulated(&self) -> bool {
        !self.settings.scenario.is_empty()
    }

    /// What was measured, as the output files name it.
    #[inline]
    pub fn fabric(&self) -> &'static str {
        if self.is_imported() {
            "imported"
        } else if self.is_simulated() {
            "simulated"
        } else {
            "verbs"
        }
    }

    /// Whether rdmatrix itself measured it, on a real fabric.
    pub fn is_measured(&self) -> bool {
        !self.is_simulated() && !self.is_imported()
    }

    /// Whether its agents had joined `rdmatrix serve`, so that nothing started them.
    pub fn is_served(&self) -> bool {
        self.is_measured() && self.settings.rsh.is_empty() && !self.settings.slurm
    }

    /// Whether `--resume` can take it up. Otherwise the rest is measured with `--retest`.
    pub fn can_be_resumed(&self) -> bool {
        self.merge.is_none() && !self.is_served()
    }

    /// Whether another tool measured it.
    pub fn is_imported(&self) -> bool {
        self.settings.import.is_some()
    }

    /// When the latest measurement began.
    pub fn latest_moment(&self) -> Moment {
        self.clock.latest
    }

    /// Whether its moments were measured. Otherwise they only give the order of the phases.
    pub fn is_timed(&self) -> bool {
        !self.clock.has_guessed && self.parts().iter().all(|part| part.timed)
    }

    /// Seconds since 1970, unless the run's clock has stood still.
    pub fn date_of(&self, moment: Moment) -> Option<u64> {
        if let Some((_, part)) = self.part_at(moment) {
            let since = moment.since(Moment(part.offset_ms));
            return (part.dated).then(|| part.started.saturating_add(since.as_secs()));
        }
        let is_known = self.is_timed() && !self.clock.has_stood_still;
        is_known.then(|| {
            self.started
                .saturating_add(self.seconds_since_start(moment).round() as u64)
        })
    }

    pub fn is_sampled(&self) -> bool {
        self.settings.sample > 0
            || self.settings.cover
            || self
                .settings
                .retest
                .as_ref()
                .is_some_and(|retest| retest.sampled)
    }

    /// Whether it has every pair of each rail, and no other. Such a run measures bandwidth in rounds.
    pub fn has_all_pairs(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| {
            let whole = || {
                crate::cells::count(&rdmatrix_proto::Plan {
                    listed: false,
                    ..plan.clone()
                })
            };
            !plan.cross_rail && (!plan.listed || whole() == self.cells.len() as u64)
        })
    }

    pub fn has_cells_between_rails(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| plan.cross_rail)
    }

    /// Whether its first pass had every port sending at once, round by round.
    pub fn was_loaded_in_rounds(&self) -> bool {
        self.has_all_pairs() && self.widened_rails.is_empty()
    }

    /// How long a retest has to repeat its cells, since a fault came and went.
    pub fn watch_time(&self) -> Duration {
        Duration::from_micros(
            self.settings
                .retest
                .as_ref()
                .map_or(0, |retest| retest.watch_us),
        )
    }

    /// How long the cells are repeated after the matrix, for --soak or for that watch.
    pub fn soak_time(&self) -> Duration {
        self.watch_time()
            .max(Duration::from_micros(self.settings.soak_us))
    }

    /// Whether it is a retest of all pairs, so that each pair that it does not list has passed before.
    pub fn leaves_out_passed_cells(&self) -> bool {
        self.settings.retest.is_some()
            && !self.is_sampled()
            && self.settings.reference_hosts.is_empty()
    }

    /// No port had been seen when the plan was made, so its rails are a guess.
    pub fn has_blank_plan(&self) -> bool {
        self.plan
            .as_ref()
            .is_some_and(|plan| plan.ports.iter().all(|port| port.device.is_empty()))
    }

    #[inline]
    pub fn host(&self, host: HostId) -> &Host {
        &self.hosts[host.index()]
    }

    pub fn host_ids(&self) -> impl Iterator<Item = HostId> + Clone + use<> {
        HostId::all(self.hosts.len())
    }

    #[inline]
    pub fn port(&self, port: PortId) -> &Port {
        &self.ports[port.index()]
    }

    pub fn port_ids(&self) -> impl Iterator<Item = PortId> + Clone + use<> {
        PortId::all(self.ports.len())
    }

    #[inline]
    pub fn host_of(&self, port: PortId) -> &Host {
        self.host(self.port(port).host)
    }

    /// For each port, its host's name and its own.
    pub fn port_names(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        let ports = self.ports.iter();
        ports.map(|port| (self.host(port.host).name.as_str(), port.name.as_str()))
    }

    /// Such as `gpu01/mlx5_0:1`.
    pub fn full_name(&self, port: PortId) -> String {
        format!("{}/{}", self.host_of(port).name, self.port(port).name)
    }

    #[inline]
    pub fn facts(&self, port: PortId) -> Option<&PortFacts> {
        self.host_of(port)
            .facts
            .as_ref()?
            .ports
            .get(self.port(port).place? as usize)
    }

    pub fn active_ports(&self) -> impl Iterator<Item = (PortId, &PortFacts)> + Clone {
        let known = self.port_ids().filter_map(|id| Some((id, self.facts(id)?)));
        known.filter(|(_, port)| port.is_active())
    }

    /// The facts that the port's paths are chosen from.
    pub fn path_facts(&self, port: PortId) -> Option<&PortFacts> {
        self.port(port)
            .narrowed
            .as_deref()
            .or_else(|| self.facts(port))
    }

    /// Whether --network has chosen the rail's addresses.
    pub fn is_on_chosen_network(&self, rail: RailId) -> bool {
        self.on_network[rail.index()]
    }

    #[inline]
    pub fn tuning(&self, source: PortId, destination: PortId) -> Tuning {
        self.port(source)
            .tuning
            .towards(self.port(destination).tuning)
    }

    /// What the probe asks of the agents between these ports.
    pub fn spec(&self, probe: Probe, source: PortId, destination: PortId) -> Spec {
        self.tuning(source, destination).spec(&self.settings, probe)
    }

    /// That of the ports with the most queue pairs, for bounds and for describing a run as a whole.
    pub fn largest_spec(&self, probe: Probe) -> Spec {
        let tuning = self
            .ports
            .iter()
            .map(|port| port.tuning)
            .reduce(Tuning::towards);
        tuning.unwrap_or_default().spec(&self.settings, probe)
    }

    pub fn flavour(&self, port: PortId) -> Flavour {
        self.facts(port).map(Flavour::of).unwrap_or_default()
    }

    /// That of the first port that was seen, for describing a run as a whole.
    pub fn first_flavour(&self) -> Flavour {
        self.port_ids()
            .find_map(|port| self.facts(port))
            .map(Flavour::of)
            .unwrap_or_default()
    }

    pub fn opening_facts(&self, port: PortId) -> Option<&PortFacts> {
        self.host_of(port)
            .opening
            .as_ref()?
            .ports
            .iter()
            .find(|facts| facts.is_named(&self.port(port).name))
    }

    pub fn rail_count(&self) -> usize {
        self.without_ip.len()
    }

    pub fn rails(&self) -> impl Iterator<Item = RailId> + use<> {
        RailId::all(self.rail_count())
    }

    pub fn ports_on(&self, rail: RailId) -> impl Iterator<Item = PortId> {
        self.port_ids()
            .filter(move |port| self.port(*port).rail == rail)
    }

    /// `None` for a cell between two rails.
    #[inline]
    pub fn rail_of(&self, cell: CellId) -> Option<RailId> {
        let (source, destination) = self.cells.ports(cell);
        Some(self.port(source).rail).filter(|rail| *rail == self.port(destination).rail)
    }

    /// The probes that give this run's cells their results, in their order. `loss` needs `reach`, which tells it the
    /// pairs that work and confirms what it finds.
    pub fn probes(&self) -> impl Iterator<Item = Probe> + Clone {
        let is_asked = |probe: Probe| self.settings.probes.contains(&(probe as i32));
        Probe::OF_CELLS.into_iter().filter(move |probe| {
            is_asked(*probe) || (*probe == Probe::Reach && is_asked(Probe::Loss))
        })
    }

    pub fn counts_loss(&self) -> bool {
        self.settings.probes.contains(&(Probe::Loss as i32))
    }

    /// Those of the cells, and `loss`.
    pub fn all_probes(&self) -> impl Iterator<Item = Probe> + Clone {
        self.probes()
            .chain(self.counts_loss().then_some(Probe::Loss))
    }

    /// Whether all its ports are software in one kernel, and so share that kernel's processors.
    pub fn shares_a_kernel(&self) -> bool {
        let known = self.hosts.iter().filter_map(|host| host.facts.as_ref());
        let mut kernels = known.map(|facts| &facts.boot_id);
        let first = kernels.next().filter(|first| first.is_some());
        self.port_ids()
            .filter_map(|port| self.facts(port))
            .all(|port| port.software)
            && first.is_some()
            && kernels.all(|other| Some(other) == first)
    }

    #[inline]
    pub fn column(&self, probe: Probe) -> Option<&Column> {
        self.columns.get(probe)
    }

    /// The result of the first pass.
    #[inline]
    pub fn result(&self, probe: Probe, cell: CellId) -> Option<Measured> {
        self.column(probe)?.first(cell)
    }

    /// Whether any probe passed in the first pass.
    #[inline]
    pub fn has_got_through(&self, cell: CellId) -> bool {
        self.probes()
            .any(|probe| matches!(self.result(probe, cell), Some(Ok(_))))
    }

    /// Whether the destination saw reach's small write, if that is known.
    #[inline]
    pub fn delivered(&self, cell: CellId) -> Option<bool> {
        self.result(Probe::Reach, cell)?
            .map_or_else(|fault| fault.delivered, |_| Some(true))
    }

    #[inline]
    pub fn leaves_out_rping(&self, rail: RailId) -> bool {
        self.without_ip[rail.index()]
    }

    #[inline]
    pub fn asks(&self, probe: Probe, cell: CellId) -> bool {
        let (source, destination) = self.cells.ports(cell);
        let left_out = |port| self.leaves_out_rping(self.port(port).rail);
        self.column(probe).is_some()
            && (probe != Probe::Rping || !(left_out(source) || left_out(destination)))
    }

    /// Whether the cell lies on a rail, and every probe of it got through. An incast does not need rping.
    pub fn can_carry_incast(&self, cell: CellId) -> bool {
        let works =
            |probe| !self.asks(probe, cell) || matches!(self.result(probe, cell), Some(Ok(_)));
        self.rail_of(cell).is_some()
            && self
                .probes()
                .filter(|probe| *probe != Probe::Rping)
                .all(works)
    }

    /// Whether probes were sent on the rail, and none got through.
    pub fn carries_nothing(&self, rail: RailId) -> bool {
        let mut has_failed = false;
        for cell in self
            .cells
            .ids()
            .filter(|cell| self.rail_of(*cell) == Some(rail))
        {
            for result in self.probes().filter_map(|probe| self.result(probe, cell)) {
                match result {
                    Ok(_) => return false,
                    Err(fault) => has_failed |= !fault.failure.is_untested(),
                }
            }
        }
        has_failed
    }

    /// Whether the cell counts in the verdict.
    #[inline]
    pub fn is_required(&self, cell: CellId) -> bool {
        let (source, destination) = self.cells.hosts(cell);
        !(self.host(source).reference && self.host(destination).reference)
    }

    /// The user's options for a pair. Unless a label is given, each pair gets its own, so that the
    /// cells together spread over the fabric's links. Both directions share it.
    #[inline]
    pub fn route_options(&self, source: PortId, destination: PortId) -> RouteOptions {
        // While the plan is being made, there are no ports yet.
        let first_index = |port: PortId| {
            self.ports
                .get(port.index())
                .map_or(port.0, |own| own.first_index)
        };
        let [a, b] = [source, destination].map(first_index);
        let (low, high) = (a.min(b), a.max(b));
        let spread =
            1 + fastrand::Rng::with_seed(u64::from(low) << 32 | u64::from(high)).u32(..0xf_0000);
        let Settings {
            gid_index,
            pkey,
            flow_label,
            ..
        } = self.settings;
        RouteOptions {
            gid_index,
            pkey,
            flow_label: flow_label.unwrap_or(spread),
            ..RouteOptions::default()
        }
    }

    /// The same with flow labels that the pair has not had, unless the user has given one. Each `draw`, from 1, has others.
    #[inline]
    pub fn fresh_route_options(
        &self,
        source: PortId,
        destination: PortId,
        draw: u32,
    ) -> RouteOptions {
        // More than a link's queue pairs take, and odd, so that the low bits change too.
        const STRIDE: u32 = 101;
        let route_options = self.route_options(source, destination);
        let step = if self.settings.flow_label.is_some() {
            0
        } else {
            draw * STRIDE
        };
        RouteOptions {
            flow_label: route_options.flow_label + step,
            ..route_options
        }
    }

    #[inline(always)]
    pub fn route(
        &self,
        source: PortId,
        destination: PortId,
        route_options: &RouteOptions,
    ) -> Result<[Route; 2], Failure> {
        let RouteOptions {
            gid_index,
            gid_class,
            pkey,
            mtu,
            flow_label,
            by_ip,
        } = *route_options;
        let fixed = |port: PortId| self.fixed_ends[usize::from(by_ip)][port.index()].as_ref();
        if (gid_index, pkey) == (self.settings.gid_index, self.settings.pkey)
            && (gid_class, mtu) == (None, None)
            && let (Some(from), Some(to)) = (fixed(source), fixed(destination))
            && let Some(routes) = from.path_to(to, flow_label)
        {
            return Ok(routes);
        }
        self.choose_route(source, destination, route_options)
    }

    /// How many ports of other hosts share a subnet with a host's Ethernet ports.
    pub fn count_neighbours(&self, host: HostId) -> usize {
        let is_on_link = |cell: &CellId| {
            let (source, destination) = self.cells.ports(*cell);
            self.route(source, destination, &RouteOptions::default())
                .is_ok_and(|[route, _]| route.on_link)
        };
        self.cells.from(host).filter(is_on_link).count()
    }

    fn choose_route(
        &self,
        source: PortId,
        destination: PortId,
        route_options: &RouteOptions,
    ) -> Result<[Route; 2], Failure> {
        let end = |port, side| {
            let missing = Failure::new(Stage::Path, Reason::PortMissing).at(side);
            self.port(port)
                .place
                .zip(self.path_facts(port))
                .ok_or(missing)
        };
        path::choose(
            end(source, Side::Source)?,
            end(destination, Side::Destination)?,
            route_options,
        )
    }

    /// How far each of a port's counters rose during the traffic.
    pub fn counter_rises(&self, port: PortId) -> Vec<(&str, u64)> {
        let latest = self.latest_counter_rises(port);
        let Some(earlier) = self.earlier_counters(port) else {
            return latest;
        };
        let mut rises: BTreeMap<_, _> = latest.into_iter().collect();
        for (name, rise) in &earlier.rises {
            let sum = rises.entry(name).or_default();
            *sum = sum.saturating_add(*rise);
        }
        rises.into_iter().collect()
    }

    fn latest_counter_rises(&self, port: PortId) -> Vec<(&str, u64)> {
        let ends = self
            .opening_facts(port)
            .zip(self.facts(port))
            .filter(|_| self.host_of(port).closed);
        let Some((before, after)) = ends else {
            return Vec::new();
        };
        let rise = |(name, now): (&'_ String, &u64)| {
            now.checked_sub(*before.counters.get(name)?)
                .filter(|rise| *rise > 0)
        };
        after
            .counters
            .iter()
            .filter_map(|entry| Some((entry.0.as_str(), rise(entry)?)))
            .collect()
    }

    pub fn end_of(&self, id: PortId) -> End {
        End {
            node: Some(self.host_of(id).name.clone()),
            port: Some(self.port(id).name.clone()),
            address: self
                .facts(id)
                .or(self.opening_facts(id))
                .and_then(PortFacts::hardware_address),
            ..End::default()
        }
    }

    /// The cables from a port to its switch, by the topology or by LLDP. A bond has several.
    pub fn cables_of(&self, id: PortId) -> Vec<Link> {
        let (port, facts, from) = (
            self.port(id),
            self.facts(id).or(self.opening_facts(id)),
            self.end_of(id),
        );
        let wiring = self.topology.as_ref().map(|topology| &topology.wiring);
        let listed =
            wiring.and_then(|wiring| Some(wiring.end(wiring.own_link(port.adapter?)?.opposite())));
        let heard = facts.iter().flat_map(|facts| &facts.lldp).map(|far| End {
            node: Some(far.switch.clone()),
            port: Some(far.port.clone()),
            address: Some(far.chassis.clone()),
            ..End::default()
        });
        listed
            .into_iter()
            .chain(heard)
            .map(|to| Link {
                from: from.clone(),
                to,
            })
            .collect()
    }

    /// The name of the switch that a port is plugged into, by the topology or by LLDP.
    pub fn switch_of(&self, id: PortId) -> Option<&str> {
        let listed = self
            .topology
            .as_ref()
            .zip(self.port(id).leaf)
            .map(|(topology, leaf)| &topology.switches[leaf].name);
        listed
            .or_else(|| Some(&self.facts(id)?.lldp.first()?.switch))
            .map(String::as_str)
    }
}
