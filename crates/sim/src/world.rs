//! A checked scenario: the hosts, their cables, and what happens to a packet between two ports.

use crate::cables::{CableDirection, Cables};
use crate::datagrams::Inbox;
use crate::effect::Effect;
use crate::facts;
use crate::mailboxes::{Mailboxes, TurnBox};
use crate::scenario::Place;
use crate::scenario::{Direction, Fault, Kind, Scenario};
use parking_lot::Mutex;
use rdmatrix_proto::IpAddress;
use rdmatrix_proto::{ForwardingTables, HostFacts, LldpNeighbour, PcieHop, Probe, Settings};
use rdmatrix_text::input::{self, quoted};
use rdmatrix_text::{InputError, limits};
use rdmatrix_topology::{Forwarding, Topology};
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{OnceLock, Weak};
use std::{ops::Range, time::Duration};
use tokio::time::Instant;
use toml::Spanned;

#[derive(Default)]
pub(crate) struct Port {
    /// The rail whose switches its cable leads to.
    pub network: usize,
    pub gbps: f64,
    pub flows_in: AtomicU32,
    /// How many those were when the latest had begun.
    pub flows_in_at_last_start: AtomicU32,
    pub has_registered_gpu: AtomicBool,
    pub naks: AtomicU64,
    pub gaps: AtomicU64,
    /// In how many counts it has sent datagrams.
    pub sendings: AtomicU64,
    /// What it has counted of the datagrams that are sent to it.
    pub inbox: Mutex<Weak<Inbox>>,
}

/// A PCIe link that several ports may have.
#[derive(Default)]
pub(crate) struct Slot {
    pub gbps: f64,
    /// Those that leave, and those that enter.
    pub flows: [AtomicU32; 2],
}

pub(crate) struct Host {
    pub facts: HostFacts,
    /// The rail of each port in the facts.
    pub rails: Vec<usize>,
    pub ports: Vec<Port>,
    /// By their addresses.
    pub slots: FxHashMap<String, Slot>,
    /// The flows that it sends, each of which needs a processor.
    pub senders: AtomicU32,
    pub switch: Option<usize>,
    /// The faults that have this host on their near side.
    pub faults: Vec<usize>,
    pub mailboxes: Mutex<Mailboxes>,
    pub turns: TurnBox,
    /// Until when the host cannot be logged in to.
    pub away_until: Mutex<Option<Instant>>,
}

pub(crate) struct Switch {
    name: String,
    pub uplink_gbps: f64,
    /// For each rail, the flows that leave and those that enter.
    pub flows: Vec<[AtomicU32; 2]>,
}

pub(crate) struct Planted {
    pub fault: Fault,
    far: Vec<bool>,
    pub probe: Option<Probe>,
}

pub struct World {
    pub(crate) names: Vec<String>,
    pub(crate) hosts: Vec<Host>,
    pub(crate) switches: Vec<Switch>,
    pub(crate) cables: Option<Cables>,
    follows_routes: bool,
    is_adaptive: bool,
    /// Flows share no slot, processor or limited uplink.
    pub(crate) has_no_bottleneck: bool,
    pub(crate) faults: Vec<Planted>,
    /// When faults begin and end, in order.
    changes: Vec<Duration>,
    pub(crate) seed: u64,
    pub(crate) noise: f64,
    pub(crate) shortfalls: Vec<f64>,
    pub(crate) failure_time: Duration,
    pub(crate) queue_pair_time: Duration,
    /// Each host's number, by its name in lower case.
    pub(crate) places: FxHashMap<String, usize>,
    pub(crate) began: OnceLock<Instant>,
    /// How many timed transfers have begun.
    pub(crate) streams: AtomicU64,
}

struct Reader<'a> {
    text: &'a str,
    places: FxHashMap<String, usize>,
}

impl Reader<'_> {
    fn error(&self, span: Range<usize>, message: impl std::fmt::Display) -> InputError {
        InputError::new(message).on_line(input::line_at(self.text, span.start))
    }

    fn within<T: PartialOrd + Copy + std::fmt::Display>(
        &self,
        value: &Option<Spanned<T>>,
        least: T,
        most: T,
    ) -> Result<Option<T>, InputError> {
        match value {
            Some(value) if !(least..=most).contains(value.get_ref()) => Err(self.error(
                value.span(),
                format!("expected a number from {least} to {most}"),
            )),
            _ => Ok(value.as_ref().map(|value| *value.get_ref())),
        }
    }

    /// For each host, whether the expression names it. No expression names all.
    fn members(&self, expression: Option<&Spanned<String>>) -> Result<Vec<bool>, InputError> {
        let mut members = vec![expression.is_none(); self.places.len()];
        if let Some(expression) = expression {
            for name in rdmatrix_hostlist::expand(expression.get_ref())
                .map_err(|error| self.error(expression.span(), error))?
            {
                let unknown = || {
                    self.error(
                        expression.span(),
                        format!("{} is not among the scenario's hosts", quoted(&name)),
                    )
                };
                members[*self
                    .places
                    .get(&name.to_ascii_lowercase())
                    .ok_or_else(unknown)?] = true;
            }
        }
        Ok(members)
    }

    fn switches(
        &self,
        scenario: &Scenario,
        rails: usize,
    ) -> Result<(Vec<Switch>, Vec<Option<usize>>), InputError> {
        let switch = |name, gbps: Option<f64>| Switch {
            name,
            uplink_gbps: gbps.unwrap_or(f64::INFINITY),
            flows: (0..rails).map(|_| Default::default()).collect(),
        };
        let (mut switches, mut of_host) = (Vec::new(), vec![None; self.places.len()]);
        if let Some(size) = self.within(&scenario.hosts_per_switch, 1, limits::HOSTS)? {
            let gbps = self.within(&scenario.uplink_gbps, 0.001, 1e9)?;
            switches.extend(
                (1..=of_host.len().div_ceil(size))
                    .map(|number| switch(format!("leaf{number}"), gbps)),
            );
            of_host = (0..of_host.len()).map(|host| Some(host / size)).collect();
        }
        for own in &scenario.switches {
            let members = self.members(Some(&own.hosts))?;
            of_host
                .iter_mut()
                .zip(members)
                .filter(|(_, is_member)| *is_member)
                .for_each(|(slot, _)| *slot = Some(switches.len()));
            switches.push(switch(
                own.name.clone(),
                self.within(&own.uplink_gbps, 0.001, 1e9)?,
            ));
        }
        Ok((switches, of_host))
    }

    fn clos(
        &self,
        scenario: &Scenario,
        rails: usize,
        hosts: &mut [Host],
    ) -> Result<Option<Cables>, InputError> {
        let Some(spanned) = &scenario.clos else {
            return Ok(None);
        };
        let (clos, size) = (
            spanned.get_ref(),
            scenario
                .hosts_per_switch
                .as_ref()
                .map(|size| *size.get_ref()),
        );
        let fits = |size: &usize| {
            hosts.len().div_ceil(*size) <= 250
                && (1..=120).contains(&clos.spines)
                && clos.cable_gbps.is_none_or(|gbps| gbps >= 1e-3)
        };
        let Some(size) = size.filter(fits) else {
            return Err(self.error(spanned.span(), "`clos` needs `hosts_per_switch`, up to 250 leaves, 1 to 120 spines, and `cable_gbps` above 0"));
        };
        for (index, host) in hosts.iter_mut().enumerate() {
            // The fabric is routed, so no peer is in a port's own subnet.
            for own in host
                .facts
                .ports
                .iter_mut()
                .flat_map(|port| &mut port.addresses)
            {
                *own = IpAddress {
                    prefix: own.prefix + 16,
                    ..*own
                };
            }
            for (port, rail) in host
                .facts
                .ports
                .iter_mut()
                .zip(&host.rails)
                .filter(|_| clos.lldp)
            {
                let (leaf, network) = (index / size + 1, host.ports[*rail].network);
                port.lldp.push(LldpNeighbour {
                    interface: format!("eth{rail}"),
                    switch: if rails == 1 {
                        format!("leaf{leaf}")
                    } else {
                        format!("rail{network}-leaf{leaf}")
                    },
                    port: format!("swp{}", index % size + 1),
                    chassis: format!("02:00:00:00:{network:02x}:{leaf:02x}"),
                });
            }
        }
        Ok(Some(Cables::hashed(
            clos.clone(),
            hosts.len().div_ceil(size),
            size,
            rails,
        )))
    }

    /// Gives the fault's near side too.
    fn plant(
        &self,
        spanned: &Spanned<Fault>,
        rails: usize,
        switches: &[Switch],
        of_host: &[Option<usize>],
    ) -> Result<(Planted, Vec<bool>), InputError> {
        let fault = spanned.get_ref();
        let wrong = |message: &str| self.error(spanned.span(), message);
        let (near, far) = match (&fault.switch, &fault.hosts) {
            (Some(name), None) => {
                let switch = switches
                    .iter()
                    .position(|switch| switch.name == *name)
                    .ok_or_else(|| wrong("there is no such switch"))?;
                of_host
                    .iter()
                    .map(|own| (*own == Some(switch), *own != Some(switch)))
                    .unzip()
            }
            (None, None) if fault.cable.is_some() => (vec![false; of_host.len()], Vec::new()),
            (None, Some(hosts)) => (
                self.members(Some(hosts))?,
                self.members(fault.peers.as_ref())?,
            ),
            _ => return Err(wrong("a fault has one of `hosts`, `switch` and `cable`")),
        };
        let probe = fault.probe.as_ref().map(|name| {
            Probe::OF_CELLS
                .into_iter()
                .find(|probe| probe.name() == name)
                .ok_or_else(|| wrong("there is no such probe"))
        });
        let lack = match fault.kind {
            _ if fault.rail.is_some_and(|rail| rail >= rails) => {
                Some("there is no such rail; they count from 0")
            }
            _ if fault.cable.is_some() && (fault.hosts.is_some() || fault.switch.is_some()) => {
                Some("a fault has one of `hosts`, `switch` and `cable`")
            }
            Kind::Rate | Kind::GpuRate | Kind::SlowFlows
                if !fault.gbps.is_some_and(|gbps| gbps >= 1e-4) =>
            {
                Some("this fault needs `gbps`, above 0")
            }
            Kind::SwitchMtu if fault.bytes.is_none() => Some("this fault needs `bytes`"),
            Kind::Loss | Kind::Congestion | Kind::Starved | Kind::DropFlows | Kind::SlowFlows
                if !fault.share.is_some_and(|share| (0.0..1.0).contains(&share)) =>
            {
                Some("this fault needs `share`, from 0 to below 1")
            }
            Kind::DropClass | Kind::OnlyClass if fault.class.is_none() => {
                Some("this fault needs `class`")
            }
            Kind::Down
                if fault.hosts.is_none()
                    || fault.peers.is_some()
                    || fault.direction != Direction::Both =>
            {
                Some("a link goes down at `hosts`, for all peers and both ways")
            }
            Kind::Swap if rails < 2 => Some("swapping cables needs two rails"),
            Kind::Crash | Kind::Freeze | Kind::Hang
                if fault.probe.is_some() == fault.at.is_some() =>
            {
                Some("this fault needs either `probe` or `at`")
            }
            _ => None,
        };
        lack.map_or(Ok(()), |lack| Err(wrong(lack)))?;
        Ok((
            Planted {
                fault: fault.clone(),
                far,
                probe: probe.transpose()?,
            },
            near,
        ))
    }
}

impl World {
    pub fn parse(text: &str) -> Result<Self, InputError> {
        let scenario: Scenario = input::toml(text)?;
        let mut reader = Reader {
            text,
            places: FxHashMap::default(),
        };
        let names = rdmatrix_hostlist::expand(scenario.hosts.get_ref())
            .map_err(|error| reader.error(scenario.hosts.span(), error))?;
        reader.places = names
            .iter()
            .map(|name| name.to_ascii_lowercase())
            .zip(0..)
            .collect();
        let rails = reader
            .within(&scenario.rails, 1, limits::PORTS_PER_HOST)?
            .unwrap_or(1);
        let (switches, of_host) = reader.switches(&scenario, rails)?;
        let planted = scenario
            .faults
            .iter()
            .map(|fault| reader.plant(fault, rails, &switches, &of_host));
        let (faults, near): (Vec<_>, Vec<_>) =
            planted.collect::<Result<Vec<_>, _>>()?.into_iter().unzip();
        let mut layers = Vec::new();
        for spanned in &scenario.hardware {
            let layer = spanned.get_ref();
            let is_sound = [
                layer.rate_gbps,
                layer.pcie_speed,
                layer.pcie_width.map(f64::from),
                layer.slot_speed,
                layer.cpus,
                layer.slot_width.map(f64::from),
            ]
            .iter()
            .flatten()
            .all(|value| (0.1..1e6).contains(value));
            if !is_sound || layer.rail.is_some_and(|rail| rail >= rails) {
                return Err(reader.error(
                    spanned.span(),
                    "a rate, width, rail or number of CPUs is out of range",
                ));
            }
            let has_switches =
                !switches.is_empty() || scenario.follow_routes || scenario.adaptive_routing;
            if layer.network.is_some() && (layer.rail.is_none() || has_switches) {
                return Err(reader.error(
                    spanned.span(),
                    "`network` needs `rail`, and a fabric without switches",
                ));
            }
            layers.push((layer, reader.members(layer.hosts.as_ref())?));
        }
        let host = |(index, name): (usize, &String)| {
            let own: Vec<_> = (0..faults.len())
                .filter(|fault| near[*fault][index])
                .collect();
            let mut networks: Vec<_> = (0..rails).collect();
            own.iter()
                .filter(|fault| faults[**fault].fault.kind == Kind::Swap)
                .for_each(|_| networks.swap(0, 1));
            let layers: Vec<_> = layers
                .iter()
                .filter(|(_, members)| members[index])
                .map(|(layer, _)| *layer)
                .collect();
            for layer in &layers {
                if let Some((rail, network)) = layer.rail.zip(layer.network) {
                    networks[rail] = network.into();
                }
            }
            let (facts, rails) = facts::host(name, index, &networks, &layers);
            let mut ports: Vec<_> = networks
                .iter()
                .map(|network| Port {
                    network: *network,
                    ..Port::default()
                })
                .collect();
            for (seen, rail) in facts.ports.iter().zip(&rails) {
                ports[*rail].gbps = seen.ceiling_gbps().or(seen.rate_gbps).unwrap_or_default();
            }
            let slot = |hop: &PcieHop| {
                (
                    hop.device.clone(),
                    Slot {
                        gbps: hop.gbps,
                        ..Slot::default()
                    },
                )
            };
            Host {
                slots: facts
                    .ports
                    .iter()
                    .flat_map(|port| &port.pcie_hops)
                    .map(slot)
                    .collect(),
                senders: AtomicU32::new(0),
                facts,
                rails,
                ports,
                switch: of_host[index],
                faults: own,
                mailboxes: Mutex::default(),
                turns: TurnBox::default(),
                away_until: Mutex::default(),
            }
        };
        let mut shortfalls = Vec::new();
        for share in &scenario.shortfalls {
            shortfalls.extend(reader.within(&Some(share.clone()), 0.0, 0.9)?);
        }
        let mut hosts: Vec<_> = names.iter().enumerate().map(host).collect();
        let mut cables = reader.clos(&scenario, rails, &mut hosts)?;
        for (index, fault) in scenario.faults.iter().enumerate() {
            if scenario.adaptive_routing
                && fault.get_ref().cable.is_some()
                && fault.get_ref().kind != Kind::Loss
            {
                return Err(reader.error(
                    fault.span(),
                    "under `adaptive_routing`, a cable can only have `loss`",
                ));
            }
            let is_due = fault.get_ref().cable.is_some()
                && !scenario.follow_routes
                && !scenario.adaptive_routing;
            if is_due
                && !cables
                    .as_mut()
                    .is_some_and(|cables| cables.plant(index, fault.get_ref()))
            {
                return Err(reader.error(
                    fault.span(),
                    "there is no such cable; it needs `clos` or `follow_routes`",
                ));
            }
        }
        let mut changes = Vec::new();
        for Planted { fault, .. } in &faults {
            changes.extend(fault.at);
            changes.extend(fault.end());
        }
        changes.sort_unstable();
        let is_roomy = |host: &Host| host.slots.is_empty() && host.facts.usable_cpus.is_none();
        Ok(Self {
            has_no_bottleneck: hosts.iter().all(is_roomy)
                && switches.iter().all(|own| own.uplink_gbps.is_infinite()),
            changes,
            shortfalls,
            hosts,
            cables,
            follows_routes: scenario.follow_routes,
            is_adaptive: scenario.adaptive_routing,
            seed: scenario.seed,
            noise: reader.within(&scenario.noise, 0.0, 0.9)?.unwrap_or(0.02),
            failure_time: scenario.failure_time.unwrap_or(Duration::from_millis(300)),
            queue_pair_time: scenario.queue_pair_time.unwrap_or_default(),
            places: reader.places,
            began: OnceLock::new(),
            streams: AtomicU64::new(0),
            names,
            switches,
            faults,
        })
    }

    /// The world of a run's scenario, over the run's topology and routes if it follows them.
    pub fn of(settings: &Settings) -> Result<Self, InputError> {
        let mut world = Self::parse(&settings.scenario)?;
        if world.follows_routes {
            let routes = settings
                .routes
                .as_ref()
                .ok_or_else(|| InputError::new("this scenario needs --topology and --routes"))?;
            world.follow(Topology::parse(&settings.topology)?, Some(routes))?;
        } else if world.is_adaptive {
            if settings.topology.is_empty() {
                return Err(InputError::new("this scenario needs --topology"));
            }
            world.follow(Topology::parse(&settings.topology)?, None)?;
        }
        Ok(world)
    }

    pub(crate) fn slot(&self, (host, rail): Place) -> Option<&Slot> {
        let host = Some(&self.hosts[host]).filter(|host| !host.slots.is_empty())?;
        let port = &host.facts.ports[host.rails.iter().position(|own| *own == rail)?];
        host.slots.get(&port.pcie_hops.first()?.device)
    }

    /// Makes each port one of its host's adapters, in the order of their names.
    fn follow(
        &mut self,
        topology: Topology,
        routes: Option<&ForwardingTables>,
    ) -> Result<(), InputError> {
        let (forwarding, wiring) = (
            routes.map(|routes| Forwarding::new(&topology, routes)),
            &topology.wiring,
        );
        let mut adapters = Vec::new();
        for (name, host) in self.names.iter().zip(&mut self.hosts) {
            let mut own = wiring.of_host(name).to_vec();
            own.sort_by_key(|adapter| wiring.node(*adapter).device());
            if own.len() < host.ports.len() {
                return Err(InputError::new(format!(
                    "the topology has no adapter of {name} for each of the scenario's rails"
                )));
            }
            for (port, rail) in host.facts.ports.iter_mut().zip(&host.rails) {
                facts::make_infiniband(
                    port,
                    wiring.node(own[*rail]).guid.unwrap_or_default(),
                    forwarding
                        .as_ref()
                        .map_or(wiring.node(own[*rail]).lid, |tables| tables.lid(own[*rail])),
                );
            }
            adapters.push(own);
        }
        let mut cables = Cables::routed(topology, forwarding, adapters);
        for (index, Planted { fault, .. }) in self.faults.iter().enumerate() {
            if let Some(cable) = &fault.cable
                && !cables.plant(index, fault)
            {
                return Err(InputError::new(format!(
                    "the topology has no cable {} between switches",
                    quoted(cable)
                )));
            }
        }
        self.cables = Some(cables);
        Ok(())
    }

    /// Gives a host these facts in place of the scenario's. `rails` has, for each of its ports, the
    /// scenario's rail that its cable leads to, and so its faults.
    pub fn set_facts(&mut self, host: usize, facts: HostFacts, rails: Vec<usize>) {
        let host = &mut self.hosts[host];
        for (seen, rail) in facts.ports.iter().zip(&rails) {
            host.ports[*rail].gbps = seen.ceiling_gbps().unwrap_or_default();
        }
        (host.facts, host.rails) = (facts, rails);
    }

    pub fn host_names(&self) -> &[String] {
        &self.names
    }

    pub(crate) fn port(&self, (host, rail): Place) -> &Port {
        &self.hosts[host].ports[rail]
    }

    pub(crate) fn faults_of(&self, host: usize) -> impl Iterator<Item = &Planted> + Clone {
        self.hosts[host]
            .faults
            .iter()
            .map(|fault| &self.faults[*fault])
    }

    /// The time since the first agent was started.
    pub(crate) fn now(&self) -> Duration {
        self.began.get().map(Instant::elapsed).unwrap_or_default()
    }

    /// `None` stands for now.
    pub(crate) fn is_in_force(&self, fault: &Fault, time: Option<Duration>) -> bool {
        if fault.at.is_none() && fault.lasts.is_none() {
            return true;
        }
        let time = time.unwrap_or_else(|| self.now());
        time >= fault.at.unwrap_or_default() && fault.end().is_none_or(|end| time < end)
    }

    /// The times in this span at which faults begin or end, in order.
    pub(crate) fn changes(&self, span: Range<Duration>) -> &[Duration] {
        let [first, end] =
            [span.start, span.end].map(|time| self.changes.partition_point(|own| *own < time));
        &self.changes[first..end.max(first)]
    }

    /// Whether a port's link is down, and how often it has gone down.
    pub(crate) fn link_state(&self, (host, rail): Place) -> (bool, u64) {
        let (mut is_down, mut times) = (false, 0);
        for Planted { fault, .. } in self.faults_of(host) {
            if fault.kind == Kind::Down && fault.rail.is_none_or(|own| own == rail) {
                is_down |= self.is_in_force(fault, None);
                times += u64::from(fault.at.is_some_and(|at| at <= self.now()));
            }
        }
        (is_down, times)
    }

    /// Whether nothing can ever happen to a packet between two ports.
    pub(crate) fn is_clear(&self, a: Place, b: Place) -> bool {
        self.cables.is_none()
            && self.hosts[a.0].faults.is_empty()
            && self.hosts[b.0].faults.is_empty()
            && self.port(a).network == self.port(b).network
    }

    /// What the faults of hosts and whole switches do to packets from one port to another.
    pub(crate) fn effect(&self, from: Place, to: Place) -> Effect {
        self.effect_of_hosts(from, to, None)
    }

    /// All that happens to one flow at a time, on the cables between switches too.
    pub(crate) fn effect_at(&self, from: Place, to: Place, label: u32, time: Duration) -> Effect {
        let mut effect = self.effect_of_hosts(from, to, Some(time));
        for link in self.way(from, to, label) {
            self.add_effect_at(link, Some(time), &mut effect);
        }
        effect
    }

    fn effect_of_hosts(&self, from: Place, to: Place, time: Option<Duration>) -> Effect {
        // A loopback stays in the card.
        if from == to {
            return Effect::NONE;
        }
        let mut effect = Effect {
            cut: self.port(from).network != self.port(to).network,
            ..Effect::NONE
        };
        for (near, far, other_way) in [(from, to, Direction::In), (to, from, Direction::Out)] {
            for Planted {
                fault, far: peers, ..
            } in self.faults_of(near.0)
            {
                if self.is_in_force(fault, time)
                    && peers[far.0]
                    && fault.direction != other_way
                    && fault.rail.is_none_or(|rail| rail == near.1)
                {
                    effect.add(fault);
                }
            }
        }
        effect
    }

    /// The faults of the way between a port and its GPU, for a payload that goes in `direction`.
    pub(crate) fn gpu_faults(
        &self,
        (host, rail): Place,
        direction: Direction,
    ) -> impl Iterator<Item = &Fault> {
        let applies = move |fault: &&Fault| {
            [Direction::Both, direction].contains(&fault.direction)
                && fault.rail.is_none_or(|own| own == rail)
                && self.is_in_force(fault, None)
        };
        self.faults_of(host)
            .map(|planted| &planted.fault)
            .filter(applies)
    }

    /// Adds what the faults of one link between switches do.
    pub(crate) fn add_effect_of(&self, link: &CableDirection, effect: &mut Effect) {
        self.add_effect_at(link, None, effect);
    }

    fn add_effect_at(&self, link: &CableDirection, time: Option<Duration>, effect: &mut Effect) {
        for Planted { fault, .. } in link.faults.iter().map(|fault| &self.faults[*fault]) {
            if !self.is_in_force(fault, time) {
                continue;
            }
            match link.spread_over {
                1 => effect.add(fault),
                uplinks => effect.loss += fault.share.unwrap_or_default() / uplinks as f64,
            }
        }
    }

    /// The links between switches that a flow takes.
    pub(crate) fn way(
        &self,
        from: Place,
        to: Place,
        label: u32,
    ) -> impl Iterator<Item = &CableDirection> {
        self.cables.iter().flat_map(move |cables| {
            cables
                .way(from, to, label)
                .into_iter()
                .map(|link| &cables.links[link])
        })
    }
}
