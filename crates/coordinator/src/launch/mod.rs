//! Ways to get an agent's stream.

mod process;
pub mod registry;
pub mod shell;
pub mod slurm;
mod slurm_job;
mod upload;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use rdmatrix_proto::coordinator_server::{Coordinator, CoordinatorServer};
use rdmatrix_proto::{FromAgent, Hello, ToAgent, VERSION};
use std::{io, pin::Pin, task::Context, task::Poll, time::Duration};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::{Server, server::Connected};
use tonic::{Request, Response, Status, Streaming};

pub use process::Process;

pub const START_TIMEOUT: Duration = Duration::from_secs(30);

/// How long an agent may take to start.
pub fn patience(settings: &rdmatrix_proto::Settings) -> Duration {
    Some(Duration::from_micros(settings.start_timeout_us))
        .filter(|time| !time.is_zero())
        .unwrap_or(START_TIMEOUT)
}

pub type Outbound = mpsc::Sender<Result<ToAgent, Status>>;

/// An agent that has said hello. Dropping `to` ends its stream.
pub struct AgentStream {
    pub hello: Hello,
    pub to: Outbound,
    pub from: Streaming<FromAgent>,
    /// The local process that carries the stream, if there is one.
    pub process: Option<Process>,
}

pub trait Launcher: Send + Sync {
    /// Gives an agent on the host, or why there is none, within a deadline of its own.
    fn launch(&self, host: &str) -> BoxFuture<'static, Result<AgentStream, String>>;

    /// Called once the agents' streams have been ended.
    fn close(&self) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }
}

/// Reads an agent's hello, and refuses an agent of another release.
pub async fn read_hello(from: &mut Streaming<FromAgent>) -> Result<Hello, Status> {
    let first = tokio::time::timeout(START_TIMEOUT, from.message())
        .await
        .map_err(|_| Status::deadline_exceeded("no hello"))??;
    let hello = first
        .and_then(|message| message.hello)
        .ok_or_else(|| Status::invalid_argument("the first message has no hello"))?;
    let own = Hello::of("");
    if (&hello.version, hello.schema) != (&own.version, own.schema) {
        let version = rdmatrix_text::words::printable(&hello.version);
        let which = if version == VERSION {
            "another build of "
        } else {
            ""
        };
        return Err(Status::failed_precondition(format!(
            "the agent is {which}rdmatrix {version}, and the coordinator is {VERSION}: install the coordinator's \
             release on the host, and start its agent again"
        )));
    }
    Ok(hello)
}

pub(crate) async fn greet(
    mut from: Streaming<FromAgent>,
) -> Result<(AgentStream, ReceiverStream<Result<ToAgent, Status>>), Status> {
    let hello = read_hello(&mut from).await?;
    let (to, orders) = mpsc::channel(16);
    Ok((
        AgentStream {
            hello,
            to,
            from,
            process: None,
        },
        ReceiverStream::new(orders),
    ))
}

/// It lasts as long as the connection, and a channel keeps room for 32 items, so the link is boxed.
struct Handover(mpsc::Sender<Result<Box<AgentStream>, String>>);

#[tonic::async_trait]
impl Coordinator for Handover {
    type AttachStream = ReceiverStream<Result<ToAgent, Status>>;

    async fn attach(
        &self,
        request: Request<Streaming<FromAgent>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let (agent_stream, orders) = greet(request.into_inner())
            .await
            .inspect_err(|status| drop(self.0.try_send(Err(status.message().to_owned()))))?;
        self.0
            .try_send(Ok(Box::new(agent_stream)))
            .map_err(|_| Status::already_exists("this connection has its stream"))?;
        Ok(Response::new(orders))
    }
}

/// Any byte stream, as a connection that tonic can serve.
struct Plain<T>(T);

impl<T> Connected for Plain<T> {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl<T: AsyncRead + Unpin> AsyncRead for Plain<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, into)
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Plain<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}

/// Serves gRPC on one open byte stream, and gives the agent that attaches over it.
pub async fn accept(
    bytes: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<AgentStream, String> {
    let (sender, mut agent_streams) = mpsc::channel(1);
    let incoming = stream::iter([bytes]).map(|bytes| Ok::<_, io::Error>(Plain(bytes)));
    // This returns once the connection has a task of its own.
    let served = Server::builder()
        .serve_with_incoming(CoordinatorServer::new(Handover(sender)), incoming)
        .await;
    served.map_err(|error| error.to_string())?;
    agent_streams
        .recv()
        .await
        .unwrap_or_else(|| Err("the agent ended before it said hello".to_owned()))
        .map(|agent_stream| *agent_stream)
}
