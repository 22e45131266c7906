use super::{remote, runtime, survey};
use crate::error::Error;
use crate::options::{Hosts, Launch};
use crate::{Outcome, terminal};
use clap::Args;
use rdmatrix_agent::{Fabric, VerbsFabric, facts};
use rdmatrix_coordinator::Recorder;
use rdmatrix_diagnose::{Verdict, check_inventory};
use rdmatrix_proto::{Probe, Settings};
use rdmatrix_text::InputError;
use std::path::PathBuf;

#[derive(Args)]
pub struct Options {
    /// Read a copy of sysfs, which holds class/infiniband, instead of this host
    #[arg(long, value_name = "ROOT", conflicts_with_all = ["hosts", "hostfile", "simulate", "server"])]
    sysfs: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    hosts: Hosts,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    server: remote::Server,
}

fn of_one_host(options: &Options, settings: Settings) -> Result<Recorder, Error> {
    let facts = match &options.sysfs {
        Some(root)
            if !root.is_dir()
                || (!root.join("class").is_dir()
                    && root.read_dir().is_ok_and(|mut all| all.next().is_some())) =>
        {
            return Err(InputError::new(
                "this is not a root of sysfs, which holds class/infiniband",
            )
            .in_file(root)
            .into());
        }
        Some(root) => facts::from_sysfs(root),
        None => {
            rdmatrix_agent::log::keep_for_coordinator();
            let facts = runtime()?.block_on(VerbsFabric::default().facts());
            for line in rdmatrix_agent::log::take()
                .iter()
                .filter(|_| options.launch.verbose)
            {
                terminal::log(line);
            }
            facts
        }
    };
    let name = Some(facts.hostname.clone())
        .filter(|name| rdmatrix_hostlist::check_name(name).is_ok())
        .unwrap_or_else(|| "host".to_owned());
    let mut recorder = Recorder::create(
        None,
        Settings {
            hosts: vec![name],
            ..settings
        },
    )?;
    recorder.add_facts(facts)?;
    recorder.plan(u64::MAX)?;
    Ok(recorder)
}

pub fn inventory(options: &Options) -> Outcome {
    // A sample keeps the plan small for any fleet. Only its rails are used.
    let mut settings = Settings {
        probes: vec![Probe::Reach.into()],
        sample: 2,
        ..Settings::default()
    };
    let simulated = options.launch.apply(&mut settings)?;
    let run = &if options.hosts.are_given() || !simulated.is_empty() || options.server.is_given() {
        // With no hosts, the service takes all that have joined.
        settings.hosts = options.hosts.names(&simulated)?;
        survey(settings, &options.launch, &options.server)?
    } else {
        of_one_host(options, settings)?.into_run()
    };
    let findings = check_inventory(run);
    if options.json {
        terminal::print_json(&rdmatrix_report::inventory::json(run, &findings));
    } else {
        terminal::print(&terminal::inventory(
            run,
            &findings,
            terminal::Detail::of(options.launch.verbose),
        ));
    }
    Ok(if run.hosts.iter().all(|host| host.facts.is_some()) {
        Verdict::Pass
    } else {
        Verdict::Incomplete
    })
}
