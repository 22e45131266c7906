//! The commands that judge a stored run again.

use super::conclude;
use crate::{Outcome, options, terminal};
use clap::Args;
use rdmatrix_coordinator::{journal, now_ms};
use rdmatrix_diagnose::{Verdict, assess};
use rdmatrix_policy::Policy;
use rdmatrix_run::Run;
use rdmatrix_text::InputError;
use std::path::{Path, PathBuf};

/// Makes the folder for a run's files. They must not come to lie beside another run's journal.
fn prepare(folder: &Path, run: &Run) -> Result<(), InputError> {
    let unusable = |error: std::io::Error| InputError::new(error).in_file(folder);
    journal::refuse_folder_of_watch(folder)?;
    let other = folder.join(journal::FILE);
    if other.exists() && Some(journal::sha256(&other).map_err(unusable)?) != run.journal_sha256 {
        let message =
            "this folder holds another run, whose files would be lost; give another --out";
        return Err(InputError::new(message).in_file(folder));
    }
    std::fs::create_dir_all(folder).map_err(unusable)
}

#[derive(Args)]
pub struct ReportOptions {
    /// The run's folder
    dir: PathBuf,
    /// Write the files here instead
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write only the cells that did not pass to cells.csv [default: as the run did]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    omit_passed: Option<bool>,
    /// Print the evidence too, and the matrix of a large cluster
    #[arg(long, short, help_heading = "Output")]
    verbose: bool,
}

/// Waivers are taken as they stood when the run was made, so the files come out as they were.
pub fn report(options: &ReportOptions) -> Outcome {
    let (mut run, folder) = (
        journal::read(&options.dir)?,
        options.out.as_ref().unwrap_or(&options.dir),
    );
    run.settings.omit_passed = options.omit_passed.unwrap_or(run.settings.omit_passed);
    if *folder != options.dir {
        prepare(folder, &run)?;
    }
    conclude(
        &run,
        folder,
        run.made(),
        terminal::Output::default().verbose_if(options.verbose),
    )
    .map(|_| Verdict::Pass)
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
    /// Write all the run's files, as judged now, to this folder
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    output: terminal::Output,
    /// Print the evidence too
    #[arg(long, short, help_heading = "Output")]
    verbose: bool,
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
        prepare(folder, &run)?;
        rdmatrix_report::write_all(&assessment, folder)?;
    }
    terminal::show(
        &assessment,
        options.output.verbose_if(options.verbose),
        terminal::conclusion,
    );
    Ok(assessment.verdict)
}
