//! Options that several commands share, and the settings that they make.

use crate::values::{cell_duration, duration, message_size, network, number, probe, rate};
use clap::Args;
use rdmatrix_hostlist::HostList;
use rdmatrix_policy::Policy;
use rdmatrix_proto::{Probe, Settings, limits};
use rdmatrix_text::InputError;
use rdmatrix_text::input::{self, quoted};
use rdmatrix_topology::{Topology, cabling, tables};
use std::{collections::HashSet, path::PathBuf, time::Duration};

#[derive(Args)]
#[command(next_help_heading = "Hosts")]
pub struct Hosts {
    /// The hosts, such as 'gpu[01-08],login1'
    #[arg(long, value_name = "EXPR")]
    pub hosts: Vec<String>,
    /// A list of hosts, an MPI or LSF host file, an Ansible inventory, a genders file, ClusterShell's groups, or a slurm.conf
    #[arg(long, value_name = "FILE")]
    pub hostfile: Option<PathBuf>,
    /// Take only this group, genders attribute or Slurm partition of the host file
    #[arg(long, value_name = "NAME", requires = "hostfile")]
    pub group: Option<String>,
    /// Hosts to leave out
    #[arg(long, value_name = "EXPR")]
    pub exclude: Vec<String>,
}

pub fn list(option: &str, expressions: &[String]) -> Result<HostList, InputError> {
    let mut list = HostList::default();
    expressions
        .iter()
        .try_for_each(|text| list.add_expression(text))
        .map_err(|error| InputError::new(format!("{option}: {error}")))?;
    Ok(list)
}

impl Hosts {
    pub fn are_given(&self) -> bool {
        !self.hosts.is_empty() || self.hostfile.is_some()
    }

    /// Without those that are excluded. `otherwise` stands in if no host is given.
    pub fn names(&self, otherwise: &[String]) -> Result<Vec<String>, InputError> {
        let mut settings = Settings {
            hosts: self.listed(otherwise)?,
            ..Settings::default()
        };
        exclude(&mut settings, &self.exclude)?;
        Ok(settings.hosts)
    }

    fn listed(&self, otherwise: &[String]) -> Result<Vec<String>, InputError> {
        let mut listed = list("--hosts", &self.hosts)?;
        let of_file = self
            .hostfile
            .as_ref()
            .map(|path| rdmatrix_hostlist::read_file(path, self.group.as_deref()))
            .transpose()?;
        let others = of_file
            .as_deref()
            .unwrap_or(if self.are_given() { &[] } else { otherwise });
        others.iter().try_for_each(|name| listed.add(name))?;
        Ok(listed.into_names())
    }
}

/// Applies --exclude, and gives its hosts.
pub fn exclude(settings: &mut Settings, expressions: &[String]) -> Result<HostList, InputError> {
    let excluded = list("--exclude", expressions)?;
    rdmatrix_plan::settings::exclude(settings, &excluded);
    remark_on_strangers(list("--exclude", expressions)?, settings);
    Ok(excluded)
}

/// One list often serves many runs, so a host that was not there to be excluded is no error.
pub fn remark_on_strangers(excluded: HostList, settings: &Settings) {
    let known: HashSet<_> = (settings.excluded_hosts.iter())
        .map(|name| name.to_ascii_lowercase())
        .collect();
    let mut strangers = excluded.into_names();
    strangers.retain(|name| !known.contains(&name.to_ascii_lowercase()));
    if !strangers.is_empty() {
        let strangers = quoted(&rdmatrix_hostlist::fold(strangers));
        crate::terminal::complain(&format!(
            "--exclude names {strangers}, which the hosts do not include"
        ));
    }
}

#[derive(Args)]
#[command(next_help_heading = "Starting the agents")]
pub struct Launch {
    /// The remote shell, called as CMD HOST COMMAND [default: ssh]
    #[arg(long, value_name = "CMD")]
    pub rsh: Option<String>,
    /// Where rdmatrix is installed on the hosts. Without this, it is sent to those that lack it
    #[arg(long, value_name = "PATH")]
    pub agent_path: Option<String>,
    /// How long an agent may take to start [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub start_timeout: Option<Duration>,
    /// The most logins that are under way at once
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..))]
    pub fanout: u16,
    /// Use a simulated fabric, described in this file
    #[arg(long, value_name = "SCENARIO", conflicts_with_all = ["rsh", "agent_path"])]
    pub simulate: Option<PathBuf>,
    /// Print all details, and log each step to standard error
    #[arg(long, short)]
    pub verbose: bool,
}

impl Launch {
    /// Overrides what is given, and gives the hosts of the scenario, if there is one.
    pub fn apply(&self, settings: &mut Settings) -> Result<Vec<String>, InputError> {
        if let Some(rsh) = &self.rsh {
            let words = shell_words::split(rsh)
                .ok()
                .filter(|words| !words.is_empty());
            settings.rsh = words.ok_or_else(|| {
                InputError::new(format!("--rsh: {} is not a command", quoted(rsh)))
            })?;
            settings.slurm = false;
        } else if settings.rsh.is_empty() {
            settings.rsh = vec!["ssh".to_owned()];
        }
        settings.agent_path = self
            .agent_path
            .clone()
            .unwrap_or(std::mem::take(&mut settings.agent_path));
        settings.start_timeout_us = self
            .start_timeout
            .map_or(settings.start_timeout_us, |time| time.as_micros() as u64);
        let Some(path) = &self.simulate else {
            return Ok(Vec::new());
        };
        let (text, world) = input::load(path, rdmatrix_sim::World::parse)?;
        settings.scenario = text;
        Ok(world.host_names().to_vec())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Addresses and classes")]
pub struct Paths {
    /// Use the addresses in this subnet or on this interface, such as 10.1.0.0/16 or 'eth*.100'
    #[arg(long, value_name = "NETWORKS", value_delimiter = ',', value_parser = network)]
    pub network: Vec<String>,
    /// Use this GID slot on every port, instead of choosing by content
    #[arg(long, value_name = "N", value_parser = number::<255>)]
    pub gid_index: Option<u32>,
    /// The InfiniBand partition, by value, such as 0x8001 [default: the one in the first slot, as for NCCL]
    #[arg(long, value_name = "KEY", value_parser = number::<0xffff>)]
    pub pkey: Option<u32>,
    /// The IP traffic class: four times the DSCP, plus the ECN bits [default: the device's own, or 0]
    #[arg(long, visible_alias = "tclass", value_name = "N", value_parser = number::<255>)]
    pub traffic_class: Option<u32>,
    /// The service level
    #[arg(long, visible_alias = "sl", value_name = "N", value_parser = number::<15>)]
    pub service_level: Option<u32>,
}

impl Paths {
    pub fn apply(&self, settings: &mut Settings) {
        (settings.gid_index, settings.pkey) = (self.gid_index, self.pkey);
        settings.traffic_class = self.traffic_class.unwrap_or_default();
        settings.traffic_class_named = self.traffic_class.is_some();
        settings.networks.clone_from(&self.network);
        settings.service_level = self.service_level.unwrap_or_default();
    }
}

#[derive(Args)]
#[command(next_help_heading = "Traffic")]
pub struct Traffic {
    /// Send every cell by this one flow label, to repeat a failure of one way through the fabric [default: one for each pair]
    #[arg(long, value_name = "N", value_parser = number::<0xf_ffff>)]
    pub flow_label: Option<u32>,
    /// Bytes in a message [default: 64K]
    #[arg(long, value_name = "SIZE", value_parser = message_size)]
    pub size: Option<u32>,
    /// The most messages in flight on a queue pair [default: 128]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::DEPTH)))]
    pub depth: Option<u32>,
    /// Queue pairs for each bandwidth cell. Raise it if one cell does not fill its link [default: 16 on a bond, 4 on RoCE cards and from 400 Gb/s, else 1]
    #[arg(long, visible_alias = "queue-pairs", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::QUEUE_PAIRS)))]
    pub qps: Option<u32>,
    /// How long each bandwidth cell sends [default: 100ms]
    #[arg(long, value_name = "TIME", value_parser = cell_duration)]
    pub duration: Option<Duration>,
    #[command(flatten)]
    pub memory: Memory,
    #[command(flatten)]
    pub paths: Paths,
}

#[derive(Args)]
pub struct Memory {
    /// Where the bandwidth probes' messages are. With auto, a run's cells use host memory, and each port also gets a few trials in its nearest GPU's
    #[arg(long, value_name = "KIND", default_value = "auto", value_parser = ["auto", "host", "gpu"], ignore_case = true)]
    memory: String,
    /// Give these ports another GPU, by its index or PCI address, such as mlx5_0=3 or 'gpu07/mlx5_*=19:00.0'
    #[arg(long, value_name = "PORTS=GPU")]
    gpu: Vec<String>,
}

impl Memory {
    pub fn settings(&self) -> Settings {
        let memory = match self.memory.to_ascii_lowercase().as_str() {
            "gpu" => rdmatrix_proto::Memory::Gpu,
            "host" => rdmatrix_proto::Memory::Host,
            _ => rdmatrix_proto::Memory::Auto,
        };
        Settings {
            memory: Some(memory.into()),
            gpus: self.gpu.clone(),
            ..Settings::default()
        }
    }
}

impl Traffic {
    pub fn settings(&self) -> Settings {
        let mut settings = Settings {
            probes: rdmatrix_plan::settings::default_probes(),
            flow_label: self.flow_label,
            size: self.size.unwrap_or_default(),
            depth: self.depth.unwrap_or_default(),
            queue_pairs: self.qps.unwrap_or_default(),
            duration_us: self.duration.unwrap_or_default().as_micros() as u64,
            ..self.memory.settings()
        };
        self.paths.apply(&mut settings);
        settings
    }
}

#[derive(Args)]
#[command(next_help_heading = "Ports and rails")]
pub struct Ports {
    /// Test only these ports, such as 'mlx5_*,hfi1_0:1' or 'gpu07/mlx5_2'
    #[arg(long, value_name = "PATTERNS")]
    pub devices: Vec<String>,
    /// Leave these ports out
    #[arg(long, value_name = "PATTERNS")]
    pub exclude_devices: Vec<String>,
    /// Test these ports too, although their facts say that they are no part of the fabric
    #[arg(long, value_name = "PATTERNS")]
    pub include_devices: Vec<String>,
    /// The ports of one rail. Give it once for each rail [default: by kind of card, and place in the host]
    #[arg(long, value_name = "PATTERNS")]
    pub rail: Vec<String>,
}

impl Ports {
    pub fn apply(&self, settings: &mut Settings) {
        settings.devices.clone_from(&self.devices);
        settings.excluded_devices.clone_from(&self.exclude_devices);
        settings.included_devices.clone_from(&self.include_devices);
        settings.rails.clone_from(&self.rail);
    }
}

#[derive(Args)]
#[command(next_help_heading = "Switches and cables")]
pub struct FabricFiles {
    /// The fabric's switches, in a file that `rdmatrix topology` reads, so that a finding can name one
    #[arg(long, value_name = "FILE")]
    pub topology: Option<PathBuf>,
    /// InfiniBand forwarding tables, so that a finding can name a cable: dump_fts's output, opensm-lfts.dump, or a folder of ibroute's
    #[arg(long, value_name = "PATH", requires = "topology")]
    pub routes: Option<PathBuf>,
    /// The cabling plan to compare with: a CSV, UFM's NDT file, or topology.dot. Give it once for each file
    #[arg(long, value_name = "FILE")]
    pub cabling: Vec<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "What to test")]
pub struct Scope {
    /// Of reach, rping, write-bw, read-bw, send-bw, latency and loss [default: reach,rping,write-bw,loss]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = probe)]
    pub probes: Vec<Probe>,
    /// Move this much in each bandwidth cell, instead of sending for a time
    #[arg(long, value_name = "SIZE", value_parser = input::size, conflicts_with = "duration")]
    pub bytes: Option<u64>,
    /// Also test between rails
    #[arg(long)]
    pub cross_rail: bool,
    /// Test each port both ways with K peers, instead of all. For a fleet that is too large for all pairs
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..))]
    pub sample: Option<u32>,
    /// Hosts in production to admit the others against. Only the others count in the verdict
    #[arg(long, value_name = "EXPR")]
    pub reference: Vec<String>,
    /// A cell that reads less is slow
    #[arg(long, value_name = "X", value_parser = rate)]
    pub min_gbps: Option<f64>,
    /// Test only enough cells to cross every port and cable. On InfiniBand with --routes, use it instead of --sample
    #[arg(long, requires = "routes", conflicts_with_all = ["sample", "reference", "cross_rail"])]
    pub cover: bool,
    /// Connect each cell over N flow labels, to find a dead cable where neither traces nor --routes show the cables
    #[arg(help_heading = "Testing harder", long, value_name = "N", value_parser = clap::value_parser!(u32).range(2..=1024))]
    pub flows: Option<u32>,
    /// After the matrix, load each port from K senders at once
    #[arg(help_heading = "Testing harder", long, value_name = "K", value_parser = clap::value_parser!(u32).range(2..=256))]
    pub incast: Option<u32>,
    /// After the matrix, repeat the probes for this long, and note what comes and goes
    #[arg(help_heading = "Testing harder", long, value_name = "TIME", value_parser = duration)]
    pub soak: Option<Duration>,
    /// Let no host send and receive at once. It takes twice the rounds
    #[arg(help_heading = "Sparing a fabric that is in use", long)]
    pub half_duplex: bool,
    /// The most host pairs that measure bandwidth at once. Lower it to put less load on the spines
    #[arg(help_heading = "Sparing a fabric that is in use", long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_flows: Option<u32>,
    /// Cap each cell's traffic at this rate, and judge its reading against the cap
    #[arg(help_heading = "Sparing a fabric that is in use", long, value_name = "X", value_parser = rate)]
    pub max_gbps: Option<f64>,
    #[command(flatten)]
    pub ports: Ports,
    #[command(flatten)]
    pub fabric: FabricFiles,
}

impl FabricFiles {
    /// Each file that is given takes the place of the one in the settings. Routes go with their topology.
    pub fn read(&self, settings: &mut Settings) -> Result<(), InputError> {
        if let Some(path) = &self.topology {
            let (text, topology) = input::load(path, Topology::parse)?;
            let routes = self
                .routes
                .as_ref()
                .map(|path| tables::read(path, &topology));
            (settings.topology, settings.routes) = (text, routes.transpose()?);
        }
        if !self.cabling.is_empty() {
            settings.cabling = cabling(&self.cabling)?;
        }
        Ok(())
    }
}

/// The text of each file.
pub fn cabling(paths: &[PathBuf]) -> Result<Vec<String>, InputError> {
    paths
        .iter()
        .map(|path| input::load(path, cabling::parse).map(|(text, _)| text))
        .collect()
}

pub fn policy(path: &std::path::Path) -> Result<(String, Policy), InputError> {
    input::load(path, |text| {
        let policy = Policy::parse_new(text)?;
        let causes = rdmatrix_diagnose::Cause::ALL
            .iter()
            .map(|cause| cause.name());
        let is_unknown = |cause: &&String| {
            !causes
                .clone()
                .any(|known| known.eq_ignore_ascii_case(cause))
        };
        match policy
            .waivers
            .iter()
            .filter_map(|waiver| waiver.cause.as_ref())
            .find(is_unknown)
        {
            Some(cause) => Err(InputError::new(format!(
                "{} is not a cause{}",
                quoted(cause),
                input::suggestion(cause, causes)
            ))
            .on_line(input::line_at(
                text,
                text.find(&format!("{cause}\"")).unwrap_or(0),
            ))),
            None => Ok(policy),
        }
    })
}

/// The nodes of the Slurm allocation that this runs in.
fn allocation() -> Result<Option<Vec<String>>, InputError> {
    let nodes = std::env::var("SLURM_JOB_NODELIST")
        .ok()
        .filter(|nodes| !nodes.is_empty());
    nodes
        .map(|nodes| list("SLURM_JOB_NODELIST", &[nodes]).map(HostList::into_names))
        .transpose()
}

/// The Slurm job that the command runs in, and the class that a job started from here would use.
pub fn read_environment(settings: &mut Settings) {
    if !settings.scenario.is_empty() {
        return;
    }
    settings.slurm_job = std::env::var("SLURM_JOB_ID").unwrap_or_default();
    // A retest has to use the class of its run.
    if settings.retest.is_none() {
        settings.nccl_traffic_class =
            rdmatrix_agent::facts::nccl::class_in_environment().map(u32::from);
    }
}

/// Whether this process is in a Slurm allocation that has all the run's hosts.
pub fn is_allocated(settings: &Settings) -> Result<bool, InputError> {
    let nodes: HashSet<_> = allocation()?.into_iter().flatten().collect();
    Ok(settings
        .hosts
        .iter()
        .chain(&settings.reference_hosts)
        .all(|name| nodes.contains(name)))
}

/// All that decides what a run measures.
#[derive(Args)]
pub struct Measurement {
    #[command(flatten)]
    pub hosts: Hosts,
    #[command(flatten)]
    pub scope: Scope,
    #[command(flatten)]
    pub traffic: Traffic,
    /// Write only the cells that did not pass to cells.csv. The journal keeps all
    #[arg(long, help_heading = "Output")]
    pub omit_passed: bool,
}

impl Measurement {
    pub fn settings(&self, launch: &Launch) -> Result<Settings, InputError> {
        let (scope, base) = (&self.scope, self.traffic.settings());
        let mut settings = Settings {
            cover: scope.cover,
            omit_passed: self.omit_passed,
            probes_named: !scope.probes.is_empty(),
            probes: if scope.probes.is_empty() {
                base.probes.clone()
            } else {
                scope.probes.iter().map(|probe| (*probe).into()).collect()
            },
            bytes: scope.bytes.unwrap_or_default(),
            cross_rail: scope.cross_rail,
            half_duplex: scope.half_duplex,
            max_flows: scope.max_flows.unwrap_or_default(),
            sample: scope.sample.unwrap_or_default(),
            cap_gbps: scope.max_gbps.unwrap_or_default(),
            flows: scope.flows.unwrap_or_default(),
            incast: scope.incast.unwrap_or_default(),
            soak_us: scope.soak.unwrap_or_default().as_micros() as u64,
            min_gbps: scope.min_gbps,
            ..base
        };
        scope.ports.apply(&mut settings);
        scope.fabric.read(&mut settings)?;
        self.hosts.choose(&scope.reference, launch, settings)
    }
}

impl Hosts {
    /// Adds the hosts, those of --reference, and how their agents are started.
    pub fn choose(
        &self,
        references: &[String],
        launch: &Launch,
        mut settings: Settings,
    ) -> Result<Settings, InputError> {
        let mut implied = launch.apply(&mut settings)?;
        if launch.simulate.is_some() {
            rdmatrix_sim::World::of(&settings)?;
        }
        let allocated = if settings.scenario.is_empty() {
            allocation()?
        } else {
            None
        };
        implied.extend(allocated.iter().flatten().cloned());
        if !self.are_given() && implied.is_empty() {
            return Err(InputError::new("no hosts: give --hosts or --hostfile"));
        }
        let reference = list("--reference", references)?;
        settings.hosts = self.listed(&implied)?;
        let excluded = list("--exclude", &self.exclude)?;
        if let Some(both) = settings
            .hosts
            .iter()
            .find(|name| reference.contains(name) && !excluded.contains(name) && self.are_given())
        {
            return Err(InputError::new(format!(
                "{both} is both a host under test and a reference host"
            )));
        }
        settings.hosts.retain(|name| !reference.contains(name));
        settings.reference_hosts = reference.into_names();
        exclude(&mut settings, &self.exclude)?;
        if settings.reference_hosts.is_empty() && !references.is_empty() {
            return Err(InputError::new("--reference names no host"));
        }
        read_environment(&mut settings);
        settings.slurm = launch.rsh.is_none() && allocated.is_some() && is_allocated(&settings)?;
        Ok(settings)
    }
}
