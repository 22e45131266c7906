use super::{credentials, runtime};
use crate::error::Error;
use crate::error::explained;
use crate::{Outcome, signals, terminal};
use clap::Args;
use futures_util::future::try_join;
use rdmatrix_agent::{VerbsFabric, serve, transport};
use rdmatrix_coordinator::tls::Credentials;
use rdmatrix_diagnose::Verdict;
use rdmatrix_proto::Hello;
use rdmatrix_text::InputError;
use std::io::{self, IsTerminal};
use std::net::{IpAddr, SocketAddr};
use std::{env, path::PathBuf, time::Duration};

/// The longest pause between tries to reach the coordinator.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Args, Default)]
pub struct Options {
    /// Join `rdmatrix serve` at HOST[:PORT], and join again whenever the connection ends
    #[arg(long, value_name = "ADDRESS", requires = "credentials")]
    server: Option<String>,
    /// This host's file from `rdmatrix certs`
    #[arg(long, value_name = "FILE", requires = "server")]
    credentials: Option<PathBuf>,
    /// The name to join under [default: the one in the certificate]
    #[arg(long, requires = "server")]
    name: Option<String>,
    /// As a task of srun: dial this port where srun runs, with credentials from standard input
    #[arg(long, hide = true, conflicts_with = "server")]
    slurm_port: Option<u16>,
}

async fn of_remote_shell() -> Result<(), Error> {
    if io::stdin().is_terminal() {
        return Err(InputError::new(
            "`rdmatrix run` starts its own agents. To join `rdmatrix serve`, give --server",
        )
        .into());
    }
    let channel = transport::over_stdio()?;
    serve(&VerbsFabric::default(), channel, Hello::of(""))
        .await
        .map_err(Error::Agent)
}

async fn of_slurm(port: u16) -> Result<(), Error> {
    let variable = |name| {
        env::var(name)
            .map_err(|_| InputError::new(format!("{name} is not set, so this is no task of srun")))
    };
    let address: IpAddr = variable("SLURM_LAUNCH_NODE_IPADDR")?
        .parse()
        .map_err(InputError::new)?;
    let credentials = Credentials(io::read_to_string(io::stdin())?);
    let channel = credentials.channel(&SocketAddr::new(address, port).to_string())?;
    serve(
        &VerbsFabric::default(),
        channel,
        Hello::of(&variable("SLURMD_NODENAME")?),
    )
    .await
    .map_err(Error::Agent)
}

/// The file is read for each connection, so a renewed certificate needs no restart.
async fn standing(
    address: &str,
    file: &std::path::Path,
    name: Option<&String>,
    is_for_watch: bool,
) -> Result<(), Error> {
    let (mut pause, mut last_trouble) = (Duration::ZERO, String::new());
    loop {
        let credentials = credentials(file)?;
        let name = name
            .cloned()
            .or_else(|| credentials.holder())
            .unwrap_or_default();
        let began = tokio::time::Instant::now();
        // Each connection has a fabric of its own, so that no buffer outlives the run that it was for.
        let ended = serve(
            &VerbsFabric::default(),
            credentials.channel(address)?,
            Hello {
                is_for_watch,
                ..Hello::of(&name)
            },
        )
        .await;
        let trouble = ended.as_ref().err().map(explained).unwrap_or_default();
        if std::mem::replace(&mut last_trouble, trouble.clone()) != trouble
            && !trouble.is_empty()
            && !is_for_watch
        {
            terminal::log(&format!("{trouble}; trying again"));
        }
        let has_worked = ended.is_ok() || began.elapsed() > LONGEST_PAUSE;
        pause = if has_worked {
            Duration::from_millis(100)
        } else {
            (2 * pause).clamp(LONGEST_PAUSE / 20, LONGEST_PAUSE)
        };
        tokio::time::sleep(pause).await;
    }
}

pub fn agent(options: &Options) -> Outcome {
    // A binary that was sent here runs under its descriptor's number.
    let _ = rustix::thread::set_name(c"rdmatrix");
    signals::end_as_any_process();
    rdmatrix_agent::log::keep_for_coordinator();
    let runtime = runtime()?;
    let ended = match (
        options.server.as_ref().zip(options.credentials.as_ref()),
        options.slurm_port,
    ) {
        (Some((address, file)), _) => {
            let stream =
                |is_for_watch| standing(address, file, options.name.as_ref(), is_for_watch);
            runtime
                .block_on(try_join(stream(false), stream(true)))
                .map(drop)
        }
        (None, Some(port)) => runtime.block_on(of_slurm(port)),
        (None, None) => runtime.block_on(of_remote_shell()),
    };
    // A thread may hang in a verbs call. The kernel frees all that it holds.
    runtime.shutdown_background();
    ended.map(|()| Verdict::Pass)
}
