use super::{conclude, default_folder};
use crate::terminal::Output;
use crate::{Outcome, options};
use clap::Args;
use rdmatrix_coordinator::merge;
use std::path::PathBuf;

#[derive(Args)]
pub struct Options {
    /// The folders of a run and of its retests
    #[arg(value_name = "DIR", required = true)]
    runs: Vec<PathBuf>,
    /// The folder for the merged run [default: rdmatrix-DATE-TIME]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Hosts to leave out. The record names them
    #[arg(long, value_name = "EXPR")]
    exclude: Vec<String>,
    #[command(flatten)]
    output: Output,
    /// Print the evidence too, and the matrix of a large cluster
    #[arg(long, short, help_heading = "Output")]
    verbose: bool,
}

pub fn merge(options: &Options) -> Outcome {
    let folder = options.out.clone().unwrap_or_else(default_folder);
    let excluded = options::list("--exclude", &options.exclude)?;
    let recorder = merge::merge(&options.runs, &excluded, &folder)?;
    let run = recorder.run();
    options::remark_on_strangers(excluded, &run.settings);
    conclude(
        run,
        &folder,
        run.made(),
        options.output.verbose_if(options.verbose),
    )
}
