//! The commands.

use crate::commands::{
    agent, certs, check, diff, generate, import, inventory, merge, pair, plan, rping, run, serve,
    stored, topology, watch,
};
use clap::{Parser, Subcommand};

const EXIT_STATUS: &str = "Exit status of run, check, import, merge and gate: 0 pass, 1 fail, 2 bad usage or input, 3 incomplete, \
    4 a failure of the tool itself.";

const MORE_OPTIONS: &str = "--help has all the options. Exit status: 0 pass, 1 fail, 2 bad input, 3 incomplete, 4 the tool failed.";
const EXIT_STATUS_OF_WATCH: &str = "Exit status with --for: 0 all hosts were good at the end and no error was open, 1 an error was open, \
    3 some host is untested. Without --for it is 0. Always: 2 bad usage or input, 4 a failure of the tool itself.";

/// The options that most runs need.
const IN_SHORT_HELP: [&str; 14] = [
    "out", "resume", "retest", "policy", "json", "quiet", "hosts", "hostfile", "exclude",
    "devices", "topology", "rsh", "simulate", "verbose",
];

fn keep_help_short(option: clap::Arg) -> clap::Arg {
    let is_rare = !IN_SHORT_HELP.contains(&option.get_id().as_str());
    option.hide_short_help(is_rare)
}

/// Finds out which RDMA ports reach which, in which direction, how fast, and what to repair
#[derive(Parser)]
#[command(name = "rdmatrix", version, after_help = EXIT_STATUS, max_term_width = 110)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Take options from this TOML file, under their long names. The command line wins
    #[arg(long, global = true, value_name = "FILE", help_heading = None::<&str>)]
    config: Option<std::path::PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Test every ordered pair of ports, and write the matrix and the findings
    #[command(after_help = MORE_OPTIONS, after_long_help = EXIT_STATUS, mut_args = keep_help_short)]
    Run(Box<run::Options>),
    /// Keep probing at a low rate beside production, and report incidents
    #[command(after_help = EXIT_STATUS_OF_WATCH)]
    Watch(Box<watch::Options>),
    /// Show a run's cells, rounds, time and memory, without traffic
    Plan(Box<plan::Options>),
    /// Judge this host alone, by its facts and by RDMA through each of its ports
    #[command(after_help = EXIT_STATUS)]
    Check(check::Options),
    /// Show the ports and settings of this host, or of many. For a verdict on one host, use `check`
    Inventory(Box<inventory::Options>),
    /// Show how a topology file is read
    Topology(topology::Options),
    /// Study one pair of ports in depth
    Pair(Box<pair::Options>),
    /// Be one end of an rping, for a peer that has only the stock tool
    Rping(rping::Options),
    /// Make a run of a matrix that another tool measured, with findings and reports
    #[command(after_help = EXIT_STATUS)]
    Import(import::Options),
    /// Make a stored run's files again from its journal
    Report(stored::ReportOptions),
    /// Judge a stored run again, without traffic
    #[command(after_help = EXIT_STATUS)]
    Gate(stored::GateOptions),
    /// Make one whole run of a run and its retests, with each cell's latest result
    #[command(after_help = EXIT_STATUS)]
    Merge(merge::Options),
    /// List what was fixed, what broke and what changed between stored runs
    Diff(diff::Options),
    /// Be a standing coordinator, which agents join and clients submit runs to
    Serve(serve::Options),
    /// Make the certificates for serve, its agents and its clients
    Certs(certs::Options),
    /// Be the per-host side. `run` starts it by itself; for serve, give --server
    Agent(agent::Options),
    /// Print a JSON Schema or shell completions, or write the man pages
    #[command(subcommand)]
    Generate(generate::What),
}
