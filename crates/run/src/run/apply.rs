//! Checks each record, and adds it to the run.

use super::{Host, Port, Run};
use crate::cells::{self, Cells};
use crate::matrix::{Column, Fault};
use crate::network::{self, Choice};
use crate::path::{self, FixedEnd, RouteOptions};
use crate::specs::Tuning;
use crate::{CellId, HostId, PortId, RailId, gpus};
use crate::{counts, fills, turns};
use rdmatrix_proto::record::Entry;
use rdmatrix_proto::{
    Change, DirectCable, Header, HostFacts, Inventory, Milestone, MoreCells, Pass, Plan,
    PlannedPort, Probe, Reading, Results,
};
use rdmatrix_text::limits;
use rdmatrix_text::words::printable;
use rdmatrix_topology::{Forwarding, Topology, cabling};
use std::collections::BTreeSet;
use std::time::Duration;

/// A record that cannot belong to this run.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Inconsistent(pub String);

fn ensure(holds: bool, otherwise: &str) -> Result<(), Inconsistent> {
    if holds {
        Ok(())
    } else {
        Err(Inconsistent(otherwise.to_owned()))
    }
}

/// Text from a host is made harmless once, here, so that no output has to remember to.
fn clean(facts: &mut HostFacts) {
    let HostFacts {
        hostname,
        version,
        problem,
        model,
        kernel,
        hypervisor,
        cpu_governor,
        gpu,
        ..
    } = facts;
    let mut texts = vec![hostname, version, problem];
    texts.extend(
        [model, kernel, hypervisor, cpu_governor]
            .into_iter()
            .flatten(),
    );
    if let Some(gpu) = gpu {
        texts.extend(gpu.driver_version.iter_mut().chain(&mut gpu.peer_memory));
        texts.extend(gpu.gpus.iter_mut().map(|gpu| &mut gpu.pci_address));
    }
    for port in &mut facts.ports {
        port.counters.retain(|name, _| printable(name) == *name);
        port.qos.retain(|name, _| printable(name) == *name);
        texts.extend(port.qos.values_mut().chain([&mut port.device]));
        for interface in &mut port.interfaces {
            texts.extend(interface.master.iter_mut().chain([&mut interface.name]));
        }
        texts.extend(port.pcie_hops.iter_mut().map(|hop| &mut hop.device));
        texts.extend(port.fixed_neighbours.iter_mut().map(|entry| &mut entry.mac));
        for far in &mut port.lldp {
            texts.extend([
                &mut far.interface,
                &mut far.switch,
                &mut far.port,
                &mut far.chassis,
            ]);
        }
        if let Some(bond) = &mut port.bond {
            texts.extend(
                bond.members
                    .iter_mut()
                    .map(|member| &mut member.name)
                    .chain([&mut bond.name]),
            );
        }
        let (a, b) = (
            [&mut port.physical_state, &mut port.speed, &mut port.netdev],
            [&mut port.firmware, &mut port.board],
        );
        texts.extend(
            a.into_iter()
                .chain(b)
                .chain([
                    &mut port.driver,
                    &mut port.pci_address,
                    &mut port.mac,
                    &mut port.iommu,
                    &mut port.physical_function,
                ])
                .flatten(),
        );
    }
    facts
        .module_parameters
        .retain(|name, _| printable(name) == *name);
    texts
        .into_iter()
        .chain(facts.module_parameters.values_mut())
        .for_each(|text| *text = printable(text));
}

fn port_name(port: &PlannedPort) -> String {
    if port.device.is_empty() {
        format!("rail{}", port.rail)
    } else {
        format!("{}:{}", printable(&port.device), port.port)
    }
}

fn check_cells(plan: &Plan) -> Result<(), Inconsistent> {
    let host = |port: &u32| plan.ports.get(*port as usize).map(|port| port.host);
    let is_cell = |(a, b)| host(a).zip(host(b)).is_some_and(|(a, b)| a != b);
    ensure(
        plan.sources.len() == plan.destinations.len(),
        "a plan with half a cell",
    )?;
    ensure(
        plan.sources.iter().zip(&plan.destinations).all(is_cell),
        "a plan with an impossible cell",
    )?;
    ensure(
        cells::count(plan) <= limits::CELLS,
        "a plan with too many cells",
    )
}

impl Run {
    /// For what is checked without any host.
    pub fn without_hosts() -> Self {
        let settings = Some(rdmatrix_proto::Settings {
            probes: vec![Probe::Reach.into()],
            ..Default::default()
        });
        Self::new(Header {
            settings,
            ..Header::default()
        })
        .expect("a header with one probe is valid")
    }
    pub fn new(header: Header) -> Result<Self, Inconsistent> {
        let mut settings = header.settings.unwrap_or_default();
        if let Some(import) = &mut settings.import {
            (import.file, import.unit) = (printable(&import.file), printable(&import.unit));
        }
        settings.slurm_job = printable(&settings.slurm_job);
        for name in &mut settings.excluded_hosts {
            *name = printable(name);
        }
        let names = settings.hosts.iter().chain(&settings.reference_hosts);
        ensure(names.clone().count() <= limits::HOSTS, "too many hosts")?;
        names
            .clone()
            .try_for_each(|name| rdmatrix_hostlist::check_name(name))
            .map_err(|error| Inconsistent(error.to_string()))?;
        let is_known = |probe: &i32| Probe::of_runs().any(|known| known as i32 == *probe);
        ensure(
            !settings.probes.is_empty() && settings.probes.iter().all(is_known),
            "no probe, or an unknown one",
        )?;
        let host = |(index, name): (usize, &String)| Host {
            name: name.clone(),
            reference: index >= settings.hosts.len(),
            facts: None,
            opening: None,
            closed: false,
            losses: Vec::new(),
            ports: Vec::new(),
            earlier: Default::default(),
        };
        let hosts: Vec<_> = names.enumerate().map(host).collect();
        let topology = (!settings.topology.is_empty()).then(|| Topology::parse(&settings.topology));
        let topology = topology
            .transpose()
            .map_err(|error| Inconsistent(format!("its topology: {error}")))?;
        for warning in settings
            .routes
            .iter_mut()
            .flat_map(|routes| &mut routes.warnings)
        {
            *warning = printable(warning);
        }
        let routed = topology.as_ref().zip(settings.routes.as_ref());
        let networks: Result<_, _> = settings
            .networks
            .iter()
            .map(|text| Choice::parse(text))
            .collect();
        Ok(Self {
            networks: networks.map_err(|error| Inconsistent(error.to_string()))?,
            on_network: Vec::new(),
            version: printable(&header.version),
            started: header.started,
            sittings: vec![
                header
                    .started
                    .saturating_mul(1000)
                    .saturating_add(header.millisecond.into()),
            ],
            widened_rails: BTreeSet::new(),
            merge: header.merge.map(super::merged::cleaned),
            journal_sha256: None,
            forwarding: routed.map(|(topology, routes)| Forwarding::new(topology, routes)),
            topology,
            cabling: cabling::parse_all(&settings.cabling)
                .map_err(|error| Inconsistent(format!("its cabling plan: {error}")))?,
            reopened: vec![true; hosts.len()],
            hosts,
            settings,
            plan: None,
            ports: Vec::new(),
            cells: Cells::default(),
            trials: Vec::new(),
            traces: Vec::new(),
            counts: Vec::new(),
            fills: Vec::new(),
            crowdings: Vec::new(),
            switch_counters: Vec::new(),
            soak: Vec::new(),
            phases: Vec::new(),
            finished: false,
            recall: Default::default(),
            slid: None,
            columns: Default::default(),
            fixed_ends: Default::default(),
            clock: Default::default(),
            without_ip: Vec::new(),
            first_direct_rail: None,
        })
    }

    pub fn apply(&mut self, entry: Entry) -> Result<(), Inconsistent> {
        let is_port = |port: u32| (port as usize) < self.ports.len();
        match entry {
            Entry::Header(_) => ensure(false, "a second header")?,
            Entry::Inventory(inventory) => self.add_facts(inventory)?,
            Entry::Plan(plan) => self.add_plan(plan)?,
            Entry::MoreCells(more) => self.add_cells(more)?,
            Entry::ResumedMs(date) => self.sittings.push(date),
            Entry::ChangedPort(port) => {
                ensure(is_port(port), "a change of an unknown port")?;
                self.forget_readings_of(PortId(port));
            }
            Entry::Results(results) => self.add_results(&results)?,
            Entry::Trial(mut trial) => {
                ensure(
                    is_port(trial.source) && is_port(trial.destination),
                    "a trial of an unknown port",
                )?;
                trial.began_ms = Some(self.clock.note(trial.began_ms).0);
                self.trials.push(trial);
            }
            Entry::Trace(trace) => {
                ensure(
                    is_port(trace.source) && is_port(trace.destination),
                    "a trace of an unknown port",
                )?;
                ensure(
                    trace.hops.len() <= rdmatrix_proto::limits::HOPS,
                    "a trace with too many hops",
                )?;
                self.traces.push(trace);
            }
            Entry::Count(count) => {
                let rail_of = |port: u32| Some(self.ports.get(port as usize)?.rail);
                ensure(
                    counts::is_sound(&count, rail_of),
                    "a count of datagrams that cannot be",
                )?;
                self.clock.note(Some(count.ended_ms));
                self.counts.push(count);
            }
            Entry::SwitchCounters(mut reading) => {
                reading.problem = printable(&reading.problem);
                for port in reading.rises.iter_mut().chain(&mut reading.full) {
                    (port.node, port.port) = (printable(&port.node), printable(&port.port));
                    port.counters.retain(|name, _| printable(name) == *name);
                    ensure(
                        !port.counters.is_empty(),
                        "a switch's port without counters",
                    )?;
                }
                self.clock.note(Some(reading.read_ms));
                self.switch_counters.push(reading);
            }
            Entry::Fill(fill) => {
                ensure(
                    fills::is_sound(&fill, is_port),
                    "flows over cables that cannot be",
                )?;
                self.clock.note(Some(fill.began_ms));
                self.fills.push(fill);
            }
            Entry::Crowding(crowding) => {
                ensure(
                    crowding
                        .sources
                        .iter()
                        .chain(&crowding.destinations)
                        .copied()
                        .all(is_port),
                    "a crowd at an unknown port",
                )?;
                self.clock.note(Some(crowding.until_ms));
                self.crowdings.push(crowding);
            }
            Entry::Soak(mut event) => {
                ensure(
                    is_port(event.port) && is_port(event.destination),
                    "an event of an unknown port",
                )?;
                event.counter = printable(&event.counter);
                event.began_ms = Some(self.clock.note_dated(event.began_ms, event.time_ms).0);
                self.soak.push(event);
            }
            Entry::Loss(mut loss) => {
                ensure(
                    (loss.host as usize) < self.hosts.len(),
                    "the loss of an unknown host",
                )?;
                loss.message = printable(&loss.message);
                self.hosts[loss.host as usize].losses.push(loss);
            }
            Entry::Phase(phase) => {
                self.clock.end_phase();
                match self
                    .phases
                    .iter_mut()
                    .find(|known| known.name == phase.name)
                {
                    Some(known) => known.seconds += phase.seconds,
                    None => self.phases.push(rdmatrix_proto::Phase {
                        name: printable(&phase.name),
                        ..phase
                    }),
                }
            }
            Entry::Milestone(milestone) => {
                self.journal_sha256 = None;
                self.finished = milestone == Milestone::Finished as i32;
                if milestone == Milestone::Resumed as i32 {
                    self.columns.values_mut().for_each(Column::forget_untried);
                    self.reopened.fill(true);
                    self.clock.end_phase();
                    self.clock.has_stood_still = true;
                    if self.has_blank_plan() {
                        self.forget_plan();
                    }
                    // A soak that was cut short starts again.
                    if !self
                        .soak
                        .iter()
                        .any(|event| event.change() == Change::SoakEnded)
                    {
                        self.soak.retain(|event| event.change() != Change::HostAway);
                    }
                    self.hosts
                        .iter_mut()
                        .for_each(|host| host.losses.retain(|loss| !loss.at_start));
                }
            }
        }
        Ok(())
    }

    fn forget_plan(&mut self) {
        self.hosts.iter_mut().for_each(|host| host.ports.clear());
        (self.plan, self.cells, self.columns, self.first_direct_rail) = Default::default();
        (
            self.ports,
            self.without_ip,
            self.on_network,
            self.trials,
            self.traces,
            self.counts,
            self.fills,
            self.crowdings,
            self.soak,
        ) = Default::default();
    }

    fn add_facts(
        &mut self,
        Inventory {
            host,
            facts,
            closing,
        }: Inventory,
    ) -> Result<(), Inconsistent> {
        let (id, mut facts) = (HostId(host), facts.unwrap_or_default());
        ensure(
            id.index() < self.hosts.len(),
            "the facts of an unknown host",
        )?;
        clean(&mut facts);
        let host = &mut self.hosts[id.index()];
        if self.slid.is_some() && !closing {
            // A new agent may be on a host that has booted, which its counters have not survived.
            host.opening = Some(facts.clone());
        } else if std::mem::take(&mut self.reopened[id.index()]) && self.slid.is_none() {
            host.reopen(&facts);
        }
        (host.facts, host.closed) = (Some(facts), closing);
        self.place_ports(id);
        Ok(())
    }

    fn place_ports(&mut self, host_id: HostId) {
        let host = &self.hosts[host_id.index()];
        let assigned = host
            .facts
            .iter()
            .flat_map(|facts| gpus::assign(&host.name, facts, &self.settings.gpus));
        let assigned: Vec<_> = assigned.collect();
        let of_host = host
            .facts
            .as_ref()
            .and_then(|facts| facts.nccl_traffic_class);
        let class_of_jobs = self.settings.nccl_traffic_class.or(of_host);
        for id in &host.ports {
            let port = &mut self.ports[id.index()];
            let seen = (0..)
                .zip(host.facts.iter().flat_map(|facts| &facts.ports))
                .find(|(_, seen)| seen.is_named(&port.name));
            port.place = seen.map(|(place, _)| place);
            port.tuning = seen
                .map(|(_, seen)| Tuning::of(seen, class_of_jobs))
                .unwrap_or_default();
            port.gpu = port.place.and_then(|place| assigned[place as usize]);
            let is_chosen = self.on_network.get(port.rail.index()) == Some(&true);
            port.narrowed = seen
                .filter(|_| is_chosen)
                .map(|(_, seen)| network::narrowed(&self.networks, seen).into());
            for (by_ip, ends) in [false, true].into_iter().zip(&mut self.fixed_ends) {
                let options = RouteOptions {
                    gid_index: self.settings.gid_index,
                    pkey: self.settings.pkey,
                    by_ip,
                    ..RouteOptions::default()
                };
                ends[id.index()] = seen.and_then(|(place, facts)| {
                    FixedEnd::of((place, port.narrowed.as_deref().unwrap_or(facts)), &options)
                });
            }
            port.adapter = self
                .topology
                .as_ref()
                .zip(seen)
                .and_then(|(topology, (_, seen))| topology.adapter_of(&host.name, seen));
            port.leaf = self
                .topology
                .as_ref()
                .and_then(|topology| topology.leaf_of(&host.name, seen.map(|(_, seen)| seen)));
        }
        let (ids, senders): (Vec<_>, Vec<_>) = self.senders(host_id).unzip();
        let usable_cpus = self.usable_cpus(host_id);
        for (id, turn) in ids.into_iter().zip(turns::assign(&senders, usable_cpus)) {
            self.ports[id.index()].tuning.turns = [turn; 2];
        }
    }

    fn add_plan(&mut self, mut plan: Plan) -> Result<(), Inconsistent> {
        let place = |port: &PlannedPort| (port.host, port.rail);
        let fits = |port: &PlannedPort| {
            (port.host as usize) < self.hosts.len() && (port.rail as usize) < limits::RAILS
        };
        ensure(
            plan.ports.iter().all(fits) && plan.ports.is_sorted_by(|a, b| place(a) < place(b)),
            "a plan with misplaced ports",
        )?;
        if plan
            .ports
            .iter()
            .any(|port| port.direct() == DirectCable::Trial)
            && self.first_direct_rail.is_none()
        {
            self.forget_plan();
        }
        if let Some(known) = &self.plan {
            ensure(
                known
                    .ports
                    .iter()
                    .map(place)
                    .eq(plan.ports.iter().map(place)),
                "a second plan with other ports",
            )?;
        } else {
            check_cells(&plan)?;
            self.cells = Cells::new(&plan, self.hosts.len());
            for probe in self.probes().collect::<Vec<_>>() {
                *self.columns.slot(probe) =
                    Some(Column::new(self.cells.len(), probe == Probe::Latency));
            }
            for (id, port) in PortId::all(plan.ports.len()).zip(&plan.ports) {
                self.hosts[port.host as usize].ports.push(id);
            }
        }
        let port = |(index, port): (u32, &PlannedPort)| Port {
            had_gpu_fault: port.had_gpu_fault,
            direct: port.direct(),
            first_index: port.first_index.unwrap_or(index),
            host: HostId(port.host),
            rail: RailId(port.rail),
            name: port_name(port),
            place: None,
            leaf: None,
            adapter: None,
            gpu: None,
            tuning: Tuning::default(),
            narrowed: None,
        };
        self.ports = (0..).zip(&plan.ports).map(port).collect();
        let direct = self.ports.iter().filter(|port| port.is_direct());
        self.first_direct_rail = direct.map(|port| port.rail).min();
        self.fixed_ends.fill(vec![None; self.ports.len()]);
        self.host_ids().for_each(|host| self.place_ports(host));
        let rails = plan
            .ports
            .iter()
            .map(|port| port.rail as usize + 1)
            .max()
            .unwrap_or(0);
        let is_on_network = |rail| {
            self.ports_on(rail)
                .filter_map(|port| self.facts(port))
                .any(|port| network::has_any(&self.networks, port))
        };
        self.on_network = RailId::all(rails).map(is_on_network).collect();
        if self.on_network.contains(&true) {
            self.host_ids().for_each(|host| self.place_ports(host));
        }
        let without_ip = |rail| {
            let mut seen = self
                .ports_on(rail)
                .filter_map(|port| self.facts(port))
                .peekable();
            !self.settings.probes_named
                && seen.peek().is_some()
                && seen.all(|port| path::ip_addresses(port).next().is_none())
        };
        self.without_ip = RailId::all(rails).map(without_ip).collect();
        (plan.sources, plan.destinations) = (Vec::new(), Vec::new());
        self.plan = Some(plan);
        Ok(())
    }

    fn add_cells(&mut self, more: MoreCells) -> Result<(), Inconsistent> {
        let known = self.plan.as_ref().filter(|plan| plan.listed);
        let known =
            known.ok_or_else(|| Inconsistent("more cells for a run that has all".to_owned()))?;
        let mut plan = Plan {
            sources: more.sources,
            destinations: more.destinations,
            ..known.clone()
        };
        check_cells(&plan)?;
        let rails = plan
            .sources
            .iter()
            .map(|port| self.ports[*port as usize].rail);
        let rails: BTreeSet<_> = rails.collect();
        self.widened_rails.extend(&rails);

        let old: Vec<_> = self
            .cells
            .ids()
            .map(|cell| self.cells.ports(cell))
            .collect();
        let mut pairs: Vec<_> = plan
            .sources
            .iter()
            .copied()
            .zip(plan.destinations.iter().copied())
            .collect();
        pairs.extend(
            old.iter()
                .map(|(source, destination)| (source.0, destination.0)),
        );
        pairs.sort_unstable();
        pairs.dedup();
        (plan.sources, plan.destinations) = pairs.into_iter().unzip();
        self.cells = Cells::new(&plan, self.hosts.len());
        let new_ids: Vec<_> = old
            .iter()
            .filter_map(|(a, b)| self.cells.find(*a, *b))
            .collect();
        for probe in Probe::OF_CELLS {
            if let Some(column) = self.columns.slot(probe) {
                *column = column.renumbered(self.cells.len(), &new_ids, probe == Probe::Latency);
                // The retest's own cells are no fair sample of the rail, so all its readings are taken together.
                for (cell, (source, _)) in new_ids.iter().zip(&old) {
                    if probe.is_bandwidth() && rails.contains(&self.ports[source.index()].rail) {
                        column.forget_reading(*cell);
                    }
                }
            }
        }
        Ok(())
    }

    fn add_results(&mut self, results: &Results) -> Result<(), Inconsistent> {
        let rows = results.sources.len();
        ensure(
            results.destinations.len() == rows
                && results.values.len() == rows
                && [0, rows].contains(&results.began_ms.len()),
            "results with uneven columns",
        )?;
        let pass = Pass::try_from(results.pass)
            .map_err(|_| Inconsistent("results of an unknown pass".to_owned()))?;
        let column = Probe::try_from(results.probe)
            .ok()
            .and_then(|probe| self.columns.slot(probe).as_mut());
        let column = column
            .ok_or_else(|| Inconsistent("results of a probe that was not planned".to_owned()))?;
        let (mut failed, mut cell) = (results.failed.iter().peekable(), CellId(0));
        let mut began_ms = 0i64;
        column.longest_pass = column
            .longest_pass
            .max(Duration::from_millis(results.longest_pass_ms.into()));
        for row in 0..rows {
            let found = self.cells.find_after(
                cell,
                PortId(results.sources[row]),
                PortId(results.destinations[row]),
            );
            cell = found.ok_or_else(|| {
                Inconsistent("a result of a cell that was not planned".to_owned())
            })?;
            let tail = |values: &[f32]| values.get(row).copied().unwrap_or_default();
            let reading = Reading {
                value: results.values[row],
                p99_us: tail(&results.p99_us),
                max_us: tail(&results.max_us),
            };
            ensure(reading.is_sound(), "a reading that is no measurement")?;
            let fault = failed.next_if(|failed| failed.row as usize == row);
            let fault = fault.map(|failed| Fault {
                failure: failed.failure.unwrap_or_default(),
                delivered: failed.delivered,
            });
            let step = results.began_ms.get(row);
            began_ms = began_ms.saturating_add(step.copied().unwrap_or_default());
            ensure(
                u32::try_from(began_ms).is_ok(),
                "a time that is not on the run's clock",
            )?;
            let began = self.clock.note(step.map(|_| began_ms as u32));
            column.set(cell, pass, fault.map_or(Ok(reading), Err), began);
        }
        ensure(failed.next().is_none(), "failures that are out of order")
    }
}
