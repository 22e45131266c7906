use super::{default_folder, remote, tool_error, with_agents};
use crate::options::{self, Launch, Measurement};
use crate::{Outcome, signals, terminal};
use clap::Args;
use rdmatrix_coordinator::{Error, Recorder, conduct, journal, log, memory, now_ms};
use rdmatrix_core::{InputError, Run, policy::Policy, settings};
use rdmatrix_diagnose::{Status, Verdict, assess, follow_up};
use rdmatrix_proto::Settings;
use std::path::{Path, PathBuf};
use std::{fs::File, time::Duration};

/// The options that a stored run has settled.
fn measurement_options() -> Vec<clap::Id> {
    let command = Measurement::augment_args(clap::Command::new("run"));
    command
        .get_arguments()
        .map(|argument| argument.get_id().clone())
        .collect()
}

#[derive(Args)]
pub struct Options {
    /// The folder for the run's files [default: rdmatrix-DATE-TIME]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Finish an interrupted run, with the hosts and options stored in it
    #[arg(long, value_name = "DIR", conflicts_with_all = measurement_options(), conflicts_with_all = ["out", "retest", "policy", "simulate"])]
    resume: Option<PathBuf>,
    /// Make a new run of what did not pass in DIR, by its options and thresholds
    #[arg(long, value_name = "DIR", conflicts_with_all = measurement_options())]
    retest: Option<PathBuf>,
    /// Rules for the verdict, in TOML
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Stop after this long, as on Ctrl-C
    #[arg(long, value_name = "TIME", value_parser = crate::values::duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    measurement: Measurement,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    server: remote::Server,
}

fn refuse_imported(run: &Run, folder: &Path) -> Result<(), InputError> {
    if run.is_imported() {
        let message =
            "this run is imported, so its ports are not known; measure its hosts with --hosts";
        return Err(InputError::new(message).in_file(folder));
    }
    Ok(())
}

/// `None` if all passed in the stored run.
fn retest_settings(folder: &Path, options: &Options) -> Result<Option<Settings>, Error> {
    let run = journal::read(folder)?;
    refuse_imported(&run, folder)?;
    let policy = match &options.policy {
        Some(path) => options::policy(path)?.1,
        None => Policy::parse(&run.settings.policy)?,
    };
    let assessment = assess(&run, &policy, now_ms() / 1000);
    if run.plan.is_none() {
        return Err(InputError::new(
            "this run ended before it had a plan; finish it with --resume",
        )
        .in_file(folder)
        .into());
    }
    if options.launch.simulate.is_some() && !run.is_simulated() {
        return Err(InputError::new("a real run cannot be retested in the simulator").into());
    }
    let Some(retest) = follow_up::retest(&assessment, folder.display().to_string()) else {
        return Ok(None);
    };
    let mut settings = Settings {
        retest: Some(retest),
        ..run.settings.clone()
    };
    settings.slurm &= options::is_allocated(&settings)?;
    options.launch.apply(&mut settings)?;
    Ok(Some(settings))
}

/// Judges the run, writes its files and shows it.
pub fn conclude(run: &Run, folder: &Path, now: u64) -> Outcome {
    let policy = Policy::parse(&run.settings.policy)?;
    let assessment = assess(run, &policy, now);
    let written = rdmatrix_report::write_all(&assessment, folder);
    terminal::print(&terminal::run(&assessment));
    written.map_err(|error| {
        tool_error(format!(
            "{error}. The journal is kept; `rdmatrix report` makes the files again"
        ))
    })?;
    terminal::print(&terminal::files(folder, "report.html"));
    Ok(assessment.verdict)
}

/// A pipeline still finds the files that it asked for: those of the run that passed.
fn nothing_to_retest(options: &Options) -> Outcome {
    terminal::print("That run passed, so there is nothing to retest.\n");
    let Some((earlier, folder)) = options.retest.as_ref().zip(options.out.as_ref()) else {
        return Ok(Verdict::Pass);
    };
    let copy =
        std::fs::create_dir_all(folder).and_then(|()| File::create_new(folder.join(journal::FILE)));
    let copied = copy.and_then(|mut copy| {
        std::io::copy(&mut File::open(earlier.join(journal::FILE))?, &mut copy)
    });
    copied.map_err(|error| {
        InputError::new(format!("cannot be the run's folder: {error}")).in_file(folder)
    })?;
    let mut run = journal::read(folder)?;
    if let Some(path) = &options.policy {
        run.settings.policy = options::policy(path)?.0;
    }
    conclude(&run, folder, now_ms() / 1000)
}

/// Then nothing is left to measure, and starting its agents again could only spoil it.
fn has_passed(run: &Run) -> Result<bool, Error> {
    let policy = Policy::parse(&run.settings.policy)?;
    Ok(run.finished && {
        let assessment = assess(run, &policy, now_ms() / 1000);
        assessment.verdict == Verdict::Pass && assessment.grades.count(Status::Untested) == 0
    })
}

pub fn run(options: Options) -> Outcome {
    let (folder, mut recorder) = if let Some(folder) = &options.resume {
        let mut recorder = Recorder::resume(folder)?;
        refuse_imported(recorder.run(), folder)?;
        if has_passed(recorder.run())? {
            return conclude(recorder.run(), folder, now_ms() / 1000);
        }
        let mut settings = recorder.run().settings.clone();
        settings.slurm &= options::is_allocated(&settings)?;
        options.launch.apply(&mut settings)?;
        recorder.launch_as(&settings);
        (folder.clone(), recorder)
    } else {
        let settings = match &options.retest {
            Some(earlier) => retest_settings(earlier, &options)?,
            None => Some(options.measurement.settings(&options.launch)?),
        };
        let Some(mut settings) = settings else {
            return nothing_to_retest(&options);
        };
        if let Some(path) = &options.policy {
            settings.policy = options::policy(path)?.0;
        }
        settings::check(&settings, memory())?;
        let folder = options.out.clone().unwrap_or_else(default_folder);
        if let Some(server) = &options.server.server {
            return remote::run(server, &options.server, settings, &folder, options.timeout);
        }
        let recorder = Recorder::create(Some(&folder), settings)?;
        (folder, recorder)
    };
    rdmatrix_report::withdraw(&folder);
    let outcome = with_agents(
        &mut recorder,
        &options.launch,
        Some(&folder),
        async |context| conduct(context, signals::stop(options.timeout)?).await,
    );
    if matches!(outcome, Err(Error::Input(_))) && options.resume.is_none() {
        // The plan was refused. Nothing was measured, and the journal would only block the folder.
        let _ = std::fs::remove_file(folder.join(journal::FILE));
        let _ = std::fs::remove_file(folder.join(log::FILE));
    }
    outcome?;
    conclude(recorder.run(), &folder, now_ms() / 1000)
}
