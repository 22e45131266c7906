use super::{launcher, remote, runtime};
use crate::error::Error;
use crate::options::{self, FabricFiles, Hosts, Launch, Paths, Ports};
use crate::{Outcome, signals, terminal};
use clap::Args;
use rdmatrix_coordinator::log::Log;
use rdmatrix_coordinator::{Progress, Recorder, RunContext, memory};
use rdmatrix_diagnose::watch::{Incidents, Look};
use rdmatrix_diagnose::{HostStatus, Severity, Verdict};
use rdmatrix_plan::settings;
use rdmatrix_proto::{Memory, Probe, Settings};
use rdmatrix_report::watch::{Board, View};
use rdmatrix_run::Run;
use rdmatrix_service::http::{self, Pages};
use rdmatrix_text::InputError;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;

#[derive(Args)]
pub struct Options {
    /// The folder for incidents.jsonl and the lists of hosts. A new watch takes up the incidents that are open there
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    /// Stop after this long [default: only on a signal]
    #[arg(long = "for", value_name = "TIME", value_parser = crate::values::duration)]
    length: Option<Duration>,
    /// Serve a page, /metrics and /healthz at IP:PORT. A port alone means loopback
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Waivers, and limits for loss and bit errors, in TOML
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// A shell command that prints the switches' counters, such as ibqueryerrors. It runs here, once a minute
    #[arg(long, value_name = "COMMAND")]
    switch_counters: Option<String>,
    #[command(flatten)]
    hosts: Hosts,
    #[command(flatten)]
    ports: Ports,
    #[command(flatten)]
    fabric: FabricFiles,
    #[command(flatten)]
    paths: Paths,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    server: remote::Server,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = text
        .parse()
        .map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback
        .or_else(|_| text.parse())
        .map_err(|_| "expected a port such as 9469, or IP:PORT such as 0.0.0.0:9469")
}

impl Options {
    fn settings(&self) -> Result<Settings, InputError> {
        let mut base = Settings {
            probes: vec![Probe::Loss.into()],
            memory: Some(Memory::Host.into()),
            ..Settings::default()
        };
        self.ports.apply(&mut base);
        self.paths.apply(&mut base);
        self.fabric.read(&mut base)?;
        if let Some(path) = &self.policy {
            base.policy = options::policy(path)?.0;
        }
        let settings = self.hosts.choose(&[], &self.launch, base)?;
        // A watch has no matrix that would have to fit in memory.
        settings::check(
            &Settings {
                sample: 2,
                ..settings.clone()
            },
            memory(),
        )?;
        Ok(settings)
    }
}

async fn listen(address: SocketAddr, pages: Pages) -> Result<Pages, Error> {
    let listener = TcpListener::bind(address).await;
    let listener = listener
        .map_err(|error| InputError::new(format!("cannot listen on {address}: {error}")))?;
    terminal::log(&format!("listening on http://{}/", listener.local_addr()?));
    tokio::spawn(http::serve(listener, pages.clone()));
    Ok(pages)
}

fn tell_trouble(progress: Progress<'_>) {
    match progress {
        Progress::Lost { host, message } => terminal::log(&format!(
            "{host} is not watched until its agent is back: {message}"
        )),
        Progress::Trouble(words) => terminal::log(words),
        Progress::Step { .. } | Progress::Soak(..) => {}
    }
}

/// An error counts even if it has closed since.
fn verdict_after(before: Verdict, incidents: &Incidents, look: &Look) -> Verdict {
    if before == Verdict::Fail
        || incidents
            .open
            .iter()
            .any(|own| own.severity == Severity::Error)
    {
        Verdict::Fail
    } else if look.status.hosts.iter().all(|own| *own == HostStatus::Good) {
        Verdict::Pass
    } else {
        Verdict::Incomplete
    }
}

async fn keep_watch(options: &Options, mut recorder: Recorder) -> Outcome {
    let (service, stop) = (options.server.service()?, signals::stop(options.length)?);
    let (mut board, incidents) = Board::open(&options.out)?;
    let mut pages = None;
    if let Some(address) = options.listen {
        let (page, metrics) = board.pages(recorder.run(), &incidents, None);
        pages = Some(listen(address, Pages::new(page, metrics)).await?);
    }
    let settings = &recorder.run().settings;
    let simulated = if recorder.run().is_simulated() {
        " (simulated)"
    } else {
        ""
    };
    let launcher = match service {
        Some(service) => Arc::new(service.lender(settings)?),
        None => launcher(settings, options.launch.fanout).await?,
    };
    let mut verdict = Verdict::Incomplete;
    let mut tally = "It was too short for a diagnosis.".to_owned();
    let mut display = |run: &Run, incidents: &Incidents, look: &Look| {
        let view = View {
            run,
            incidents,
            look,
        };
        tally = view.tally();
        for line in board.take(view) {
            terminal::print(&format!("{line}\n"));
        }
        if let Some(pages) = &pages {
            let (page, metrics) = board.pages(run, incidents, Some(look));
            pages.replace(page, metrics);
        }
        verdict = verdict_after(verdict, incidents, look);
    };
    let context = RunContext {
        recorder: &mut recorder,
        launcher,
        observer: &mut tell_trouble,
        memory: memory(),
    };
    rdmatrix_coordinator::watch::keep(
        context,
        options.switch_counters.as_deref(),
        (incidents, &mut display),
        stop,
    )
    .await?;
    // A service that is stopped has not failed.
    if options.length.is_none() {
        terminal::print(&format!("Stopped. {tally}\n"));
        return Ok(Verdict::Pass);
    }
    terminal::print(&format!(
        "{}{simulated}. {tally}\n",
        verdict.name().to_uppercase()
    ));
    Ok(verdict)
}

pub fn watch(options: &Options) -> Outcome {
    let (recorder, runtime) = (Recorder::create(None, options.settings()?)?, runtime()?);
    let log = Log {
        folder: None,
        to_stderr: options.launch.verbose,
    };
    log.during(|| runtime.block_on(keep_watch(options, recorder)))
}
