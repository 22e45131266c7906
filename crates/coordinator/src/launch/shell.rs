//! Agents over a remote shell's standard input and output.

use super::upload::{self, Upload};
use super::{AgentStream, Launcher, Process, accept};
use futures_util::{FutureExt, future::BoxFuture};
use rdmatrix_proto::{AGENT_MARKER, Settings, VERSION};
use std::sync::{Arc, LazyLock};
use std::{io, os::unix::fs::PermissionsExt, path::Path, time::Duration};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::{sync::Semaphore, time::timeout};

/// What a login may print before the agent starts.
const LONGEST_BANNER: u64 = 1 << 20;
/// ssh's own failures, as against those of the command.
const SSH_FAILED: i32 = 255;

static UPLOAD: LazyLock<io::Result<Upload>> = LazyLock::new(Upload::of_this_binary);

/// Each host takes one process on this node for the whole run, and ssh needs some 5 MiB.
const MOST_LOGINS: usize = 2000;

/// A warning, if the run would start more remote shells than a login node is likely to hold.
pub fn too_many_logins(settings: &Settings) -> Option<String> {
    let hosts = settings.hosts.len() + settings.reference_hosts.len();
    let has_shells = !settings.rsh.is_empty() && !settings.slurm && settings.scenario.is_empty();
    (has_shells && hosts > MOST_LOGINS).then(|| {
        format!(
            "{} would each need a remote shell on this node for the whole run, and it may not hold more than about {}. \
             Run inside a Slurm allocation, or use `rdmatrix serve`.",
            rdmatrix_text::words::count(hosts, "host"),
            rdmatrix_text::words::grouped(MOST_LOGINS)
        )
    })
}

#[derive(Clone)]
pub struct Shell {
    words: Vec<String>,
    agent_path: String,
    /// Made once, since it looks at folders that may be on a slow file system.
    own_path_command: Option<String>,
    patience: Duration,
    connecting: Arc<Semaphore>,
}

enum Setback {
    /// The host answers, and may only lack this release.
    NoAgent(String),
    /// A server or jump host that has too many logins under way drops some.
    Dropped(String),
    Final(String),
}

/// Reads up to the line that starts with `marker`, and gives the rest of that line.
async fn skip_to(output: &mut BufReader<ChildStdout>, marker: &str) -> io::Result<String> {
    let (mut banner, mut line) = (output.take(LONGEST_BANNER), Vec::new());
    while banner.read_until(b'\n', &mut line).await? > 0 {
        if let Some(rest) = line.strip_prefix(marker.as_bytes()) {
            return Ok(String::from_utf8_lossy(rest).trim().to_owned());
        }
        line.clear();
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

/// Gives the agent's release once it is ready to speak gRPC.
async fn handshake(
    input: &mut ChildStdin,
    output: &mut BufReader<ChildStdout>,
    binary: Option<&[u8]>,
) -> io::Result<String> {
    if let Some(binary) = binary {
        skip_to(output, upload::MARKER).await?;
        input.write_all(binary).await?;
    }
    skip_to(output, AGENT_MARKER).await
}

/// Runs this binary's own path on the host, which is right on a shared file system and after a package install.
fn own_path_command() -> Option<String> {
    let path = std::env::current_exe().ok()?;
    let quoted = shell_words::quote(path.to_str()?).into_owned();
    // In a folder like /tmp, another user of the host could have put something else there.
    let is_open = |folder: &Path| {
        folder
            .metadata()
            .is_ok_and(|about| about.permissions().mode() & 0o002 != 0)
    };
    Some(if path.ancestors().any(is_open) {
        format!("test -O {quoted} && exec {quoted} agent")
    } else {
        format!("exec {quoted} agent")
    })
}

impl Shell {
    /// At most `fanout` logins are under way at once.
    pub fn new(settings: &Settings, fanout: usize) -> Self {
        let mut words = settings.rsh.clone();
        if words
            .first()
            .is_some_and(|program| Path::new(program).ends_with("ssh"))
        {
            words.extend(["-T", "-o", "BatchMode=yes"].map(str::to_owned));
        }
        let patience = super::patience(settings);
        Self {
            words,
            agent_path: settings.agent_path.clone(),
            own_path_command: own_path_command(),
            patience,
            connecting: Arc::new(Semaphore::new(fanout)),
        }
    }

    async fn attempt(
        &self,
        host: &str,
        remote: &str,
        binary: Option<&[u8]>,
    ) -> Result<AgentStream, Setback> {
        let (program, options) = self
            .words
            .split_first()
            .ok_or(Setback::Final("--rsh is empty".to_owned()))?;
        let mut command = Command::new(program);
        // BatchMode does not reach the ssh of a jump host. This makes its prompts fail at once too.
        command
            .args(options)
            .args([host, remote])
            .env("SSH_ASKPASS", "false")
            .env("SSH_ASKPASS_REQUIRE", "force");
        let spawned = Process::spawn(&mut command)
            .map_err(|error| Setback::Final(format!("cannot run {program}: {error}")));
        let (mut process, mut input, output) = spawned?;
        let mut output = BufReader::new(output);
        let patience = if binary.is_some() {
            4 * self.patience
        } else {
            self.patience
        };
        let silent = |process: &Process| {
            let words = Some(process.last_words())
                .filter(|words| !words.is_empty())
                .map(|words| format!(": {words}"));
            Setback::Final(format!(
                "the remote shell gave no answer in {} s{}",
                patience.as_secs_f32(),
                words.unwrap_or_default()
            ))
        };
        match timeout(patience, handshake(&mut input, &mut output, binary))
            .await
            .map_err(|_| silent(&process))?
        {
            Ok(version) if version != VERSION && self.agent_path.is_empty() => {
                Err(Setback::NoAgent(format!("it has release {version}")))
            }
            Ok(_) => match timeout(patience, accept(tokio::io::join(output, input)))
                .await
                .map_err(|_| silent(&process))?
            {
                Ok(agent_stream) => Ok(AgentStream {
                    process: Some(process),
                    ..agent_stream
                }),
                Err(problem) => Err(Setback::Final(format!(
                    "{problem}: {}",
                    process.obituary().await
                ))),
            },
            Err(_) => {
                let (status, words) = (
                    process.finish().await.and_then(|status| status.code()),
                    process.obituary().await,
                );
                Err(match status {
                    Some(SSH_FAILED) if words.contains("exchange_identification") => {
                        Setback::Dropped(words)
                    }
                    Some(SSH_FAILED) | None => Setback::Final(words),
                    Some(_) => Setback::NoAgent(words),
                })
            }
        }
    }

    async fn persist(
        &self,
        host: &str,
        remote: &str,
        binary: Option<&[u8]>,
    ) -> Result<AgentStream, Setback> {
        for pause in [500, 2000, 4000] {
            match self.attempt(host, remote, binary).await {
                Err(Setback::Dropped(_)) => {
                    tokio::time::sleep(Duration::from_millis(fastrand::u64(pause / 4..pause))).await
                }
                other => return other,
            }
        }
        self.attempt(host, remote, binary).await
    }

    async fn start(&self, host: &str) -> Result<AgentStream, Setback> {
        let _turn = self.connecting.acquire().await;
        if !self.agent_path.is_empty() {
            return self
                .persist(
                    host,
                    &format!("exec {} agent", shell_words::quote(&self.agent_path)),
                    None,
                )
                .await;
        }
        if let Some(remote) = &self.own_path_command {
            match self.persist(host, remote, None).await {
                Err(Setback::NoAgent(_)) => {}
                other => return other,
            }
        }
        let upload = UPLOAD.as_ref().map_err(|error| {
            Setback::Final(format!("cannot read this binary to send it: {error}"))
        })?;
        self.persist(host, &upload.command, Some(&upload.bytes))
            .await
    }
}

impl Launcher for Shell {
    fn launch(&self, host: &str) -> BoxFuture<'static, Result<AgentStream, String>> {
        let (shell, host) = (self.clone(), host.to_owned());
        async move {
            shell.start(&host).await.map_err(
                |(Setback::NoAgent(why) | Setback::Dropped(why) | Setback::Final(why))| why,
            )
        }
        .boxed()
    }
}
