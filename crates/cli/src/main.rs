//! Arguments and terminal output.

mod arguments;
mod commands;
mod config;
mod error;
mod options;
mod signals;
mod terminal;
mod values;

use crate::error::Error;
use arguments::{Arguments, Command};
use clap::CommandFactory;
use rdmatrix_diagnose::Verdict;
use rdmatrix_text::InputError;
use std::process::ExitCode;

/// A command that did its work still has a verdict, since the exit status carries it.
type Outcome = Result<Verdict, Error>;

const BAD_INPUT: u8 = 2;
const TOOL_FAILED: u8 = 4;

fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Run(options) => commands::run::run(*options),
        Command::Watch(options) => commands::watch::watch(&options),
        Command::Plan(options) => commands::plan::plan(&options),
        Command::Check(options) => commands::check::check(&options),
        Command::Inventory(options) => commands::inventory::inventory(&options),
        Command::Topology(options) => commands::topology::topology(&options),
        Command::Pair(options) => commands::pair::pair(&options),
        Command::Rping(options) => commands::rping::rping(&options),
        Command::Import(options) => commands::import::import(options),
        Command::Report(options) => commands::stored::report(&options),
        Command::Gate(options) => commands::stored::gate(&options),
        Command::Merge(options) => commands::merge::merge(&options),
        Command::Diff(options) => commands::diff::diff(&options),
        Command::Serve(options) => commands::serve::serve(&options),
        Command::Certs(options) => commands::certs::certs(&options),
        Command::Agent(options) => commands::agent::agent(&options),
        Command::Generate(what) => commands::generate::generate(what, Arguments::command()),
    }
}

fn command() -> Result<Command, InputError> {
    // Building the parser of all commands is a good part of an agent's start, and a remote shell gives it no options.
    if std::env::args_os().skip(1).eq(["agent"]) {
        return Ok(Command::Agent(Default::default()));
    }
    Ok(config::arguments()?.command)
}

/// A script must not act on a verdict whose output it never got.
fn exit_status(status: u8) -> u8 {
    let Some(error) = terminal::lost_output() else {
        return status;
    };
    terminal::complain(&format!("cannot write to standard output: {error}"));
    TOOL_FAILED
}

fn main() -> ExitCode {
    let command = command();
    signals::survive_size_limit();
    // A thousand remote shells, or a few thousand links, need more descriptors than the usual soft limit.
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let _ = rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit {
            current: limit.maximum,
            ..limit
        },
    );
    let status = match std::panic::catch_unwind(|| dispatch(command?)) {
        Ok(Ok(Verdict::Pass)) => 0,
        Ok(Ok(Verdict::Fail)) => 1,
        Ok(Ok(Verdict::Incomplete)) => 3,
        Ok(Err(error)) => {
            terminal::complain(&error.to_string());
            if matches!(error, Error::Input(_)) {
                BAD_INPUT
            } else {
                TOOL_FAILED
            }
        }
        Err(_) => TOOL_FAILED,
    };
    rdmatrix_verbs::wait_for_gpus_to_close();
    exit_status(status).into()
}
