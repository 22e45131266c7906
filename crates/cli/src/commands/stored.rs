//! The commands that work on stored runs.

use super::{run::conclude, tool_error};
use crate::{Outcome, options, terminal};
use clap::Args;
use rdmatrix_coordinator::{journal, now_ms};
use rdmatrix_core::{InputError, policy::Policy};
use rdmatrix_diagnose::{Verdict, assess};
use rdmatrix_report::summary::Summary;
use std::path::PathBuf;

#[derive(Args)]
pub struct ReportOptions {
    /// The run's folder
    dir: PathBuf,
    /// Write the files here instead
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// Waivers are taken as they stood when the run began, so the files come out as they were.
pub fn report(options: &ReportOptions) -> Outcome {
    let (run, folder) = (
        journal::read(&options.dir)?,
        options.out.as_ref().unwrap_or(&options.dir),
    );
    std::fs::create_dir_all(folder).map_err(|error| InputError::new(error).in_file(folder))?;
    conclude(&run, folder, run.started).map(|_| Verdict::Pass)
}

#[derive(Args)]
pub struct GateOptions {
    /// The run's folder
    dir: PathBuf,
    /// Rules in TOML [default: those that the run was made with]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Judge a simulated or imported run too
    #[arg(long)]
    allow_simulated: bool,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// Write all the run's files, as judged now, to this folder
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn gate(options: &GateOptions) -> Outcome {
    let given = options.policy.as_deref().map(options::policy).transpose()?;
    let run = journal::read(&options.dir)?;
    let policy = given.map_or_else(
        || Policy::parse(&run.settings.policy),
        |(_, policy)| Ok(policy),
    )?;
    if !run.is_measured() && !options.allow_simulated && !policy.allow_simulated {
        let what = if run.is_imported() {
            "imported, and rdmatrix measured none of it"
        } else {
            "simulated, and says nothing of a real fabric"
        };
        let refusal = format!("this run is {what}; --allow-simulated judges it anyway");
        return Err(InputError::new(refusal).in_file(&options.dir).into());
    }
    let assessment = assess(&run, &policy, now_ms() / 1000);
    if let Some(folder) = &options.out {
        std::fs::create_dir_all(folder).map_err(|error| InputError::new(error).in_file(folder))?;
        rdmatrix_report::write_all(&assessment, folder).map_err(tool_error)?;
    }
    if options.json {
        terminal::print_json(&Summary::of(&assessment));
    } else {
        terminal::print(&terminal::conclusion(&assessment));
    }
    Ok(assessment.verdict)
}

#[derive(Args)]
pub struct DiffOptions {
    /// The earlier run's folder
    before: PathBuf,
    /// The later run's folder
    after: PathBuf,
    /// Print JSON, with every cell
    #[arg(long)]
    json: bool,
}

pub fn diff(options: &DiffOptions) -> Outcome {
    let (before, after) = (
        journal::read(&options.before)?,
        journal::read(&options.after)?,
    );
    if before.fabric() != after.fabric() {
        let mut kinds = [&before, &after].map(|run| {
            if run.is_measured() {
                "real"
            } else {
                run.fabric()
            }
        });
        kinds.sort_by_key(|kind| *kind == "real");
        let [one, other] = kinds;
        return Err(InputError::new(format!(
            "one run is {one} and the other is {other}, so they cannot be compared"
        ))
        .into());
    }
    let policies = (
        Policy::parse(&before.settings.policy)?,
        Policy::parse(&after.settings.policy)?,
    );
    let diff = rdmatrix_report::diff::compare(
        &assess(&before, &policies.0, before.started),
        &assess(&after, &policies.1, after.started),
    );
    if options.json {
        terminal::print_json(&diff);
    } else {
        terminal::print(&format!(
            "{}{}",
            if after.is_measured() {
                String::new()
            } else {
                format!("Both runs are {}.\n", after.fabric())
            },
            terminal::diff(&diff)
        ));
    }
    Ok(Verdict::Pass)
}
