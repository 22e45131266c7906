//! Agents as the tasks of one Slurm step. They dial back over TLS, with certificates that are made
//! for this run, exist only in memory, and reach the tasks on their standard input.

use super::registry::{Registry, User};
use super::{AgentStream, Launcher, Process, slurm_job};
use crate::Error;
use crate::tls::{self, ANY_HOST, Authority, Credentials, Role};
use futures_util::future::join_all;
use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use rdmatrix_proto::{Settings, coordinator_server::CoordinatorServer};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::{collections::HashMap, io, time::Duration};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// Every CPU of each node, beside any other step; no task's end, nor a node's, ends the others.
const SRUN: [&str; 9] = [
    "--ntasks-per-node=1",
    "--whole",
    "--overlap",
    "--cpu-bind=none",
    "--mpi=none",
    "--no-kill",
    "--kill-on-bad-exit=0",
    "--wait=0",
    "--input=all",
];
const LIFETIME: Duration = Duration::from_secs(366 * 86_400);

type Step = Arc<Process>;

struct Shared {
    registry: Registry,
    credentials: Credentials,
    port: u16,
    program: String,
    patience: Duration,
    /// For each host, the step that starts its next agent, if that has been begun.
    starting: Mutex<HashMap<String, Step>>,
    steps: Mutex<Vec<Step>>,
}

pub struct Slurm(Arc<Shared>);

impl Shared {
    fn srun(&self, hosts: &[String]) -> io::Result<Step> {
        let mut command = Command::new("srun");
        command.args(SRUN).args([
            format!("--nodes={}", hosts.len()),
            format!("--ntasks={}", hosts.len()),
        ]);
        command
            .arg(format!("--nodelist={}", rdmatrix_hostlist::fold(hosts)))
            .args(["--job-name=rdmatrix"]);
        slurm_job::free_of_its_shape(&mut command);
        command.args([
            &self.program,
            "agent",
            "--slurm-port",
            &self.port.to_string(),
        ]);
        let (process, mut input, _) = Process::spawn(&mut command)?;
        let (credentials, step) = (self.credentials.0.clone(), Arc::new(process));
        tokio::spawn(async move { input.write_all(credentials.as_bytes()).await });
        self.steps.lock().push(Arc::clone(&step));
        Ok(step)
    }

    /// A host's first agent comes from the common step, and each later one from a step of its own.
    async fn launch(&self, host: String) -> Result<AgentStream, String> {
        let begun = self.starting.lock().remove(&host);
        let step = begun
            .map_or_else(|| self.srun(std::slice::from_ref(&host)), Ok)
            .map_err(|error| format!("cannot run srun: {error}"))?;
        tokio::select! {
            biased;
            agent_stream = self.registry.claim(&host, User::Run) => Ok(agent_stream),
            () = step.ending() => Err(format!("srun ended: {}", step.last_words())),
            () = tokio::time::sleep(self.patience) => {
                let (seconds, last_words) = (self.patience.as_secs(), step.last_words());
                Err(format!("its task did not dial back within {seconds} s {last_words}"))
            }
        }
    }
}

impl Slurm {
    pub async fn start(settings: &Settings) -> Result<Self, Error> {
        let issued = Authority::new().and_then(|authority| {
            Ok((
                authority.issue(Role::Coordinator, "slurm", &[], LIFETIME)?,
                authority.issue(Role::Agent, ANY_HOST, &[], LIFETIME)?,
            ))
        });
        let (own, credentials) = issued?;
        let anywhere: [SocketAddr; 2] = [
            (Ipv6Addr::UNSPECIFIED, 0).into(),
            (Ipv4Addr::UNSPECIFIED, 0).into(),
        ];
        let incoming = tls::listen(anywhere.as_slice())
            .await
            .map_err(Error::Listen)?;
        let port = incoming.local_addr().map_err(Error::Listen)?.port();
        let registry = Registry::default();
        tokio::spawn(
            own.server()?
                .serve_with_incoming(CoordinatorServer::new(registry.clone()), incoming),
        );

        let program = match settings.agent_path.as_str() {
            "" => std::env::current_exe()
                .map_err(Error::FindBinary)?
                .display()
                .to_string(),
            path => path.to_owned(),
        };
        let (starting, steps) = Default::default();
        let shared = Shared {
            registry,
            credentials,
            port,
            program,
            patience: super::patience(settings),
            starting,
            steps,
        };
        let hosts = [settings.hosts.as_slice(), &settings.reference_hosts].concat();
        let step = shared.srun(&hosts).map_err(Error::Srun)?;
        shared
            .starting
            .lock()
            .extend(hosts.into_iter().map(|host| (host, Arc::clone(&step))));
        Ok(Self(Arc::new(shared)))
    }
}

impl Launcher for Slurm {
    fn launch(&self, host: &str) -> BoxFuture<'static, Result<AgentStream, String>> {
        let (shared, host) = (Arc::clone(&self.0), host.to_owned());
        async move { shared.launch(host).await }.boxed()
    }

    /// An srun that is killed cannot tell Slurm that its step is over, so each gets a moment to end.
    fn close(&self) -> BoxFuture<'static, ()> {
        let steps = self.0.steps.lock();
        let endings = join_all(steps.iter().map(|step| step.ending()));
        tokio::time::timeout(Duration::from_secs(5), endings)
            .map(drop)
            .boxed()
    }
}
