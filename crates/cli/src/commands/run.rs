use super::{conclude, default_folder, remote, with_agents};
use crate::error::Error;
use crate::options::{self, Launch, Measurement};
use crate::terminal::{self, Output};
use crate::{Outcome, signals};
use clap::Args;
use rdmatrix_coordinator::{Recorder, conduct, journal, log, memory, merge, now_ms};
use rdmatrix_diagnose::{Status, Verdict, assess, follow_up};
use rdmatrix_hostlist::HostList;
use rdmatrix_plan::settings;
use rdmatrix_policy::Policy;
use rdmatrix_proto::Settings;
use rdmatrix_run::Run;
use rdmatrix_text::{InputError, words};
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

/// A repair may change the fabric's files, and a host may be given up.
fn settled_for_retest() -> Vec<clap::Id> {
    let mut settled = measurement_options();
    settled.retain(|id| !["exclude", "topology", "routes", "cabling"].contains(&id.as_str()));
    settled
}

#[derive(Args)]
pub struct Options {
    /// The folder for the run's files [default: rdmatrix-DATE-TIME]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Finish an interrupted run, with the hosts and options stored in it
    #[arg(long, value_name = "DIR", conflicts_with_all = measurement_options(), conflicts_with_all = ["out", "retest", "policy", "simulate", "server"])]
    resume: Option<PathBuf>,
    /// Test again what did not pass in DIR, with its options. Only the policy, --exclude and the files of the fabric may change
    #[arg(long, value_name = "DIR", conflicts_with_all = settled_for_retest())]
    retest: Option<PathBuf>,
    /// Rules for the verdict, in TOML
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// A shell command that prints the switches' counters, such as ibqueryerrors. It runs here, before and after the traffic
    #[arg(long, value_name = "COMMAND", conflicts_with = "server")]
    switch_counters: Option<String>,
    /// Stop after this long, as on Ctrl-C
    #[arg(long, value_name = "TIME", value_parser = crate::values::duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    output: Output,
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

/// What a retest has to do.
enum Retest {
    Measure(Box<Settings>),
    /// All passed in the stored run.
    Nothing,
    /// All that did not pass is of these hosts, which are now excluded.
    OnlyLeaveOut(HostList),
}

fn retest(folder: &Path, options: &Options) -> Result<Retest, Error> {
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
        return Ok(Retest::Nothing);
    };
    if assessment.needs_switch_counters() && options.switch_counters.is_none() {
        let message = "this run did not pass for the switches' counters, so its retest needs --switch-counters too";
        return Err(InputError::new(message).in_file(folder).into());
    }
    let mut settings = Settings {
        retest: Some(retest),
        ..run.settings.clone()
    };
    let excluded = options::exclude(&mut settings, &options.measurement.hosts.exclude)?;
    let has_left_out = settings.excluded_hosts != run.settings.excluded_hosts;
    let plan = settings
        .retest
        .as_mut()
        .and_then(|retest| retest.plan.as_mut());
    if let Some(plan) = plan.filter(|plan| has_left_out && plan.sources.is_empty()) {
        if run.settings.retest.is_none() {
            return Ok(Retest::OnlyLeaveOut(excluded));
        }
        // An earlier retest lacks the cells that would show that the rest pass.
        *plan = follow_up::with_neighbours(plan.clone());
    }
    options.measurement.scope.fabric.read(&mut settings)?;
    settings.slurm &= options::is_allocated(&settings)?;
    options.launch.apply(&mut settings)?;
    options::read_environment(&mut settings);
    Ok(Retest::Measure(settings.into()))
}

impl Options {
    fn remark(&self, words: &str) {
        if !self.output.json && !self.output.quiet {
            terminal::print(&format!("{words}\n"));
        }
    }

    fn announce_watch(&self, settings: &Settings) {
        let watch_us = settings.retest.as_ref().map_or(0, |retest| retest.watch_us);
        if watch_us > 0 && !self.output.quiet {
            let time = words::time(Duration::from_micros(watch_us.max(settings.soak_us)));
            terminal::complain(&format!(
                "a fault came and went in that run, so this one repeats its cells for {time}"
            ));
        }
    }

    /// For a run that is not measured now, and so does not hold the --policy.
    fn conclude_copy(&self, folder: &Path) -> Outcome {
        let mut run = journal::read(folder)?;
        if let Some(path) = &self.policy {
            run.settings.policy = options::policy(path)?.0;
        }
        conclude(&run, folder, now_ms() / 1000, self.output)
    }
}

/// A pipeline still finds the files that it asked for: those of the run that passed.
fn nothing_to_retest(earlier: &Path, options: &Options) -> Outcome {
    options.remark("That run passed, so there is nothing to retest.");
    let Some(folder) = &options.out else {
        let run = journal::read(earlier)?;
        let given = options.policy.as_deref().map(options::policy).transpose()?;
        let policy = Policy::parse(
            given
                .as_ref()
                .map_or(&run.settings.policy, |(text, _)| text),
        )?;
        terminal::show(
            &assess(&run, &policy, now_ms() / 1000),
            options.output,
            |_, _| String::new(),
        );
        return Ok(Verdict::Pass);
    };
    journal::refuse_folder_of_watch(folder)?;
    let copy =
        std::fs::create_dir_all(folder).and_then(|()| File::create_new(folder.join(journal::FILE)));
    let copied = copy.and_then(|mut copy| {
        std::io::copy(&mut File::open(earlier.join(journal::FILE))?, &mut copy)
    });
    copied.map_err(|error| {
        InputError::new(format!("cannot be the run's folder: {error}")).in_file(folder)
    })?;
    options.conclude_copy(folder)
}

/// Then nothing is left to measure, and starting its agents again could only spoil it.
fn has_passed(run: &Run) -> Result<bool, Error> {
    let policy = Policy::parse(&run.settings.policy)?;
    Ok(run.finished && {
        let assessment = assess(run, &policy, now_ms() / 1000);
        assessment.verdict == Verdict::Pass && assessment.grades.count(Status::Untested) == 0
    })
}

pub fn run(mut options: Options) -> Outcome {
    options.output = options.output.verbose_if(options.launch.verbose);
    let (folder, mut recorder) = if let Some(folder) = &options.resume {
        let mut recorder = Recorder::resume(folder)?;
        refuse_imported(recorder.run(), folder)?;
        if recorder.run().merge.is_some() {
            let message =
                "a merged run is a record, and cannot be resumed; use --retest, and merge again";
            return Err(InputError::new(message).in_file(folder).into());
        }
        if has_passed(recorder.run())? {
            return conclude(recorder.run(), folder, now_ms() / 1000, options.output);
        }
        let mut settings = recorder.run().settings.clone();
        settings.slurm &= options::is_allocated(&settings)?;
        options.launch.apply(&mut settings)?;
        recorder.launch_as(&settings);
        (folder.clone(), recorder)
    } else {
        let folder = options.out.clone().unwrap_or_else(default_folder);
        let mut settings = match &options.retest {
            None => options.measurement.settings(&options.launch)?,
            Some(earlier) => match retest(earlier, &options)? {
                Retest::Measure(settings) => *settings,
                Retest::Nothing => return nothing_to_retest(earlier, &options),
                Retest::OnlyLeaveOut(excluded) => {
                    options.remark("Without those hosts, there is nothing to retest.");
                    merge::merge(std::slice::from_ref(earlier), &excluded, &folder)?;
                    return options.conclude_copy(&folder);
                }
            },
        };
        if let Some(path) = &options.policy {
            (settings.policy, settings.policy_named) = (options::policy(path)?.0, true);
        }
        options.announce_watch(&settings);
        settings::check(&settings, memory())?;
        if let Some(service) = options.server.service()? {
            return service.run(settings, &folder, options.timeout, options.output);
        }
        let recorder = Recorder::create(Some(&folder), settings)?;
        (folder, recorder)
    };
    rdmatrix_report::withdraw(&folder);
    let outcome = with_agents(
        &mut recorder,
        &options.launch,
        Some(&folder),
        terminal::ProgressBar::unless(options.output.quiet),
        async |context| {
            Ok(conduct(
                context,
                options.switch_counters.as_deref(),
                signals::stop(options.timeout)?,
            )
            .await?)
        },
    );
    if matches!(outcome, Err(Error::Input(_))) && options.resume.is_none() {
        // The plan was refused. Nothing was measured, and the journal would only block the folder.
        let _ = std::fs::remove_file(folder.join(journal::FILE));
        let _ = std::fs::remove_file(folder.join(log::FILE));
    }
    outcome?;
    conclude(recorder.run(), &folder, now_ms() / 1000, options.output)
}
