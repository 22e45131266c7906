//! `run`, `watch`, `inventory`, `plan` and `pair` as clients of `serve`.

use super::{conclude, credentials_of, runtime};
use crate::error::Error;
use crate::terminal::{self, Output, ProgressBar};
use crate::{Outcome, signals};
use clap::Args;
use rdmatrix_coordinator::tls::{Credentials, Role};
use rdmatrix_coordinator::{Progress, journal, launch, now_ms};
use rdmatrix_plan::plan;
use rdmatrix_proto::Settings;
use rdmatrix_proto::record::Entry;
use rdmatrix_run::Run;
use rdmatrix_run::study::Study;
use rdmatrix_service::client::{self, Client};
use rdmatrix_service::lending::Borrower;
use rdmatrix_text::InputError;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Args)]
#[command(next_help_heading = "Using a standing coordinator")]
pub struct Server {
    /// Have `rdmatrix serve` at HOST[:PORT] do it, with the agents that have joined it
    #[arg(long, value_name = "ADDRESS", requires = "credentials", conflicts_with_all = ["rsh", "agent_path", "simulate"])]
    server: Option<String>,
    /// A client's file from `rdmatrix certs`
    #[arg(long, value_name = "FILE", requires = "server")]
    credentials: Option<PathBuf>,
}

pub struct Service<'a> {
    address: &'a str,
    credentials: Credentials,
}

impl Server {
    pub fn is_given(&self) -> bool {
        self.server.is_some()
    }

    /// `None` without --server.
    pub fn service(&self) -> Result<Option<Service<'_>>, InputError> {
        let Some((address, path)) = self.server.as_deref().zip(self.credentials.as_deref()) else {
            return Ok(None);
        };
        let credentials = credentials_of(Role::Client, path)?;
        Ok(Some(Service {
            address,
            credentials,
        }))
    }
}

impl Service<'_> {
    /// The agents that have joined, for a watch.
    pub fn lender(&self, settings: &Settings) -> Result<Borrower, InputError> {
        Ok(Borrower {
            channel: self.credentials.channel(self.address)?,
            patience: launch::patience(settings),
        })
    }

    /// Does the work, and names the service in whatever goes wrong.
    fn talk<T>(&self, work: impl Future<Output = Result<T, client::Error>>) -> Result<T, Error> {
        runtime()?.block_on(work).map_err(|error| self.blame(error))
    }

    fn blame(&self, error: client::Error) -> Error {
        let address = self.address.to_owned();
        match error {
            client::Error::Input(error) => InputError::new(format!("{address}: {error}")).into(),
            source => Error::Client { address, source },
        }
    }

    fn ask(&self, settings: Settings, pair: Vec<String>) -> Result<(Run, Option<Study>), Error> {
        let rsh = settings.rsh.clone();
        let (mut run, study) = self.talk(async {
            client::survey(self.credentials.channel(self.address)?, settings, pair).await
        })?;
        // The commands that `pair` prints are for the user's own remote shell.
        if study.is_some() {
            run.settings.rsh = rsh;
        }
        Ok((run, study))
    }

    /// The hosts' facts, and a plan.
    pub fn survey(&self, settings: Settings) -> Result<Run, Error> {
        let (mut run, _) = self.ask(settings, Vec::new())?;
        let plan = plan::make(&run, u64::MAX)?;
        run.apply(Entry::Plan(plan))?;
        Ok(run)
    }

    pub fn study(&self, settings: Settings, ports: [&str; 2]) -> Result<(Run, Study), Error> {
        let (run, study) = self.ask(settings, ports.map(str::to_owned).to_vec())?;
        Ok((
            run,
            study.ok_or_else(|| self.blame(client::Error::Unreadable))?,
        ))
    }

    async fn fetch_run(
        &self,
        settings: Settings,
        folder: &Path,
        timeout: Option<Duration>,
        is_quiet: bool,
    ) -> Result<(), client::Error> {
        let (stop, mut bar) = (signals::stop(timeout)?, ProgressBar::unless(is_quiet));
        let mut client = Client::submit(self.credentials.channel(self.address)?, settings).await?;
        let id = client.id;
        if !is_quiet {
            terminal::complain(&format!("submitted as run {id}"));
        }
        let mut observer = |progress: Progress<'_>| bar.show(&progress);
        let is_cancelled = tokio::select! {
            ended = client.follow(&mut observer) => ended.map(|()| false)?,
            () = stop => true,
        };
        let finish = async {
            if is_cancelled {
                client.cancel().await?;
                client.follow(&mut observer).await?;
            }
            client.fetch_journal(folder).await?;
            client.fetch_log(folder).await
        };
        tokio::select! {
            finished = finish => finished,
            () = signals::stop(None)? => Err(client::Error::Abandoned { id }),
        }
    }

    pub fn run(
        &self,
        settings: Settings,
        folder: &Path,
        timeout: Option<Duration>,
        output: Output,
    ) -> Outcome {
        journal::refuse_folder_of_watch(folder)?;
        if folder.join(journal::FILE).exists() {
            let refusal = InputError::new("this folder already holds a run; give another --out");
            return Err(refusal.in_file(folder).into());
        }
        std::fs::create_dir_all(folder).map_err(|error| InputError::new(error).in_file(folder))?;
        rdmatrix_report::withdraw(folder);
        self.talk(self.fetch_run(settings, folder, timeout, output.quiet))?;
        let run = journal::read(folder)?;
        conclude(&run, folder, now_ms() / 1000, output)
    }
}
