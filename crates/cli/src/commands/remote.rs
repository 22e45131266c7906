//! `run` as a client of `serve`.

use super::{credentials_of, run::conclude, runtime};
use crate::terminal::{self, ProgressBar};
use crate::{Outcome, signals};
use clap::Args;
use rdmatrix_coordinator::{Error, journal, now_ms, tls::Role};
use rdmatrix_core::InputError;
use rdmatrix_proto::Settings;
use rdmatrix_service::client::Client;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Args)]
#[command(next_help_heading = "Using a standing coordinator")]
pub struct Server {
    /// Have `rdmatrix serve` at HOST[:PORT] make the run, with the agents that have joined it
    #[arg(long, value_name = "ADDRESS", requires = "credentials", conflicts_with_all = ["resume", "rsh", "agent_path", "simulate"])]
    pub server: Option<String>,
    /// A client's file from `rdmatrix certs`
    #[arg(long, value_name = "FILE", requires = "server")]
    credentials: Option<PathBuf>,
}

pub fn run(
    address: &str,
    options: &Server,
    settings: Settings,
    folder: &Path,
    timeout: Option<Duration>,
) -> Outcome {
    let memory = settings.memory;
    let credentials = credentials_of(
        Role::Client,
        options.credentials.as_deref().unwrap_or(Path::new("")),
    )?;
    if folder.join(journal::FILE).exists() {
        return Err(
            InputError::new("this folder already holds a run; give another --out")
                .in_file(folder)
                .into(),
        );
    }
    std::fs::create_dir_all(folder).map_err(|error| InputError::new(error).in_file(folder))?;
    rdmatrix_report::withdraw(folder);
    runtime()?.block_on(async {
        let (stop, mut bar) = (signals::stop(timeout)?, ProgressBar::new());
        let mut client =
            Client::submit(credentials.channel(address)?, Settings { agent_path: String::new(), ..settings })
                .await?;
        terminal::complain(&format!("submitted as run {}", client.id));
        let mut observer = |progress: rdmatrix_coordinator::Progress<'_>| bar.show(&progress);
        let is_cancelled = tokio::select! {
            ended = client.follow(&mut observer) => ended.map(|()| false)?,
            () = stop => true,
        };
        let id = client.id;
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
            () = signals::stop(None)? => Err(Error::Tool(format!("interrupted again; the service keeps run {id}, which may go on"))),
        }
    })?;
    let run = journal::read(folder)?;
    if run.settings.memory != memory {
        return Err(Error::Tool("the service is of a release without --memory, and has measured host memory; upgrade it".to_owned()));
    }
    conclude(&run, folder, now_ms() / 1000)
}
