//! One module for each command, and what they share.

pub mod agent;
pub mod certs;
pub mod check;
pub mod diff;
pub mod generate;
pub mod import;
pub mod inventory;
pub mod merge;
pub mod pair;
pub mod plan;
pub mod remote;
pub mod rping;
pub mod run;
pub mod serve;
pub mod stored;
pub mod topology;
pub mod watch;

use crate::error::Error;
use crate::options::Launch;
use crate::terminal::{self, Output, ProgressBar};
use rdmatrix_coordinator::launch::slurm::Slurm;
use rdmatrix_coordinator::launch::{Launcher, shell};
use rdmatrix_coordinator::log::Log;
use rdmatrix_coordinator::tls::{Credentials, Role};
use rdmatrix_coordinator::{Progress, Recorder, RunContext, memory, now_ms};
use rdmatrix_diagnose::assess;
use rdmatrix_policy::Policy;
use rdmatrix_proto::Settings;
use rdmatrix_run::Run;
use rdmatrix_sim::{Simulator, World};
use rdmatrix_text::{InputError, input, words};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::runtime::{Builder, Runtime};

/// One thread keeps up with this many simulated hosts.
const HOSTS_PER_THREAD: usize = 512;

fn runtime() -> Result<Runtime, Error> {
    // An agent has a thread for each link that is waiting on the fabric.
    Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(8192)
        .build()
        .map_err(Error::Io)
}

async fn launcher(settings: &Settings, fanout: u16) -> Result<Arc<dyn Launcher>, Error> {
    if settings.slurm {
        return Ok(Arc::new(Slurm::start(settings).await?));
    }
    if settings.scenario.is_empty() {
        if let Some(warning) = shell::too_many_logins(settings) {
            terminal::complain(&warning);
        }
        return Ok(Arc::new(shell::Shell::new(settings, fanout.into())));
    }
    let world = World::of(settings)?;
    // The simulated hosts get threads of their own, as real ones have processors of their own.
    let cores = std::thread::available_parallelism()?.get();
    let threads = settings.hosts.len().div_ceil(HOSTS_PER_THREAD);
    let mut runtimes = Vec::new();
    for _ in 0..threads.clamp(1, cores) {
        let hosts = runtime()?;
        runtimes.push(hosts.handle().clone());
        let thread = std::thread::Builder::new().name("simulator".to_owned());
        thread.spawn(move || hosts.block_on(std::future::pending::<()>()))?;
    }
    Ok(Arc::new(Simulator::new(world, runtimes)))
}

/// Starts the run's agents, and gives them to `work` under a progress bar. The log goes to `folder`.
fn with_agents<T>(
    recorder: &mut Recorder,
    launch: &Launch,
    folder: Option<&Path>,
    mut bar: ProgressBar,
    work: impl AsyncFnOnce(RunContext<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    let (runtime, log) = (
        runtime()?,
        Log {
            folder,
            to_stderr: launch.verbose,
        },
    );
    // The log has all that the bar would show, and would tear it.
    let mut observer = |progress: Progress<'_>| {
        if !launch.verbose {
            bar.show(&progress);
        }
    };
    log.during(|| {
        runtime.block_on(async {
            let launcher = launcher(&recorder.run().settings, launch.fanout).await?;
            work(RunContext {
                recorder,
                launcher,
                observer: &mut observer,
                memory: memory(),
            })
            .await
        })
    })
}

/// Reads the hosts' facts and makes a plan, without any traffic.
fn survey(settings: Settings, launch: &Launch, server: &remote::Server) -> Result<Run, Error> {
    if let Some(service) = server.service()? {
        return service.survey(settings);
    }
    let mut recorder = Recorder::create(None, settings)?;
    with_agents(
        &mut recorder,
        launch,
        None,
        ProgressBar::new(),
        async |context| {
            Ok(rdmatrix_coordinator::survey(context, crate::signals::stop(None)?).await?)
        },
    )?;
    Ok(recorder.into_run())
}

/// Judges the run, writes its files and shows it.
fn conclude(run: &Run, folder: &Path, now: u64, output: Output) -> crate::Outcome {
    let policy = Policy::parse(&run.settings.policy)?;
    let assessment = assess(run, &policy, now);
    let written = rdmatrix_report::write_all(&assessment, folder);
    terminal::show(&assessment, output, terminal::run);
    written.map_err(Error::WriteReports)?;
    if !output.json && !output.quiet {
        terminal::print(&terminal::files(folder, "report.html"));
    }
    Ok(assessment.verdict)
}

fn default_folder() -> PathBuf {
    let stem = format!(
        "rdmatrix-{}",
        words::timestamp(now_ms() / 1000)
            .replace([':', '-', 'Z'], "")
            .replace('T', "-")
    );
    let names = (1..).map(|number| {
        PathBuf::from(if number == 1 {
            stem.clone()
        } else {
            format!("{stem}-{number}")
        })
    });
    names
        .into_iter()
        .find(|folder| !folder.exists())
        .unwrap_or_default()
}

fn credentials(path: &Path) -> Result<Credentials, InputError> {
    let credentials = Credentials(input::read(path)?);
    credentials.holder().map(|_| credentials).ok_or_else(|| {
        InputError::new("these are not credentials from `rdmatrix certs`").in_file(path)
    })
}

/// Credentials that the other side will take. It would refuse others with no more than a closed connection.
fn credentials_of(role: Role, path: &Path) -> Result<Credentials, InputError> {
    let credentials = credentials(path)?;
    credentials
        .check(role)
        .map(|()| credentials)
        .map_err(|error| error.in_file(path))
}
