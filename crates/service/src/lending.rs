//! A watch runs in the client, with the agents' second streams, which the service lends it.

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use rdmatrix_coordinator::launch::registry::{Registry, User};
use rdmatrix_coordinator::launch::{AgentStream, Launcher, read_hello};
use rdmatrix_coordinator::tls;
use rdmatrix_proto::runs_client::RunsClient;
use rdmatrix_proto::{FromAgent, ToAgent};
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tonic::transport::Channel;
use tonic::{Request, Status, Streaming};

const HOST_HEADER: &str = "rdmatrix-host";

pub(crate) type Replies = BoxStream<'static, Result<FromAgent, Status>>;

/// Waits for the agent for as long as the client does. Its stream ends when the client's does.
pub(crate) async fn lend(
    registry: &Registry,
    request: Request<Streaming<ToAgent>>,
) -> Result<Replies, Status> {
    let host = request
        .metadata()
        .get(HOST_HEADER)
        .and_then(|value| value.to_str().ok());
    let host = host
        .ok_or_else(|| Status::invalid_argument("the header rdmatrix-host is missing"))?
        .to_owned();
    let (
        AgentStream {
            hello, to, from, ..
        },
        mut orders,
    ) = (
        registry.claim(&host, User::Watch).await,
        request.into_inner(),
    );
    tokio::spawn(async move {
        while let Ok(Some(message)) = orders.message().await
            && to.send(Ok(message)).await.is_ok()
        {}
    });
    let first = FromAgent {
        hello: Some(hello),
        ..FromAgent::default()
    };
    Ok(stream::iter([Ok(first)]).chain(from).boxed())
}

/// Gives a watch the agents that have joined a service.
pub struct Borrower {
    pub channel: Channel,
    pub patience: Duration,
}

async fn borrow(channel: Channel, host: String) -> Result<AgentStream, Status> {
    let (to, mut orders) = mpsc::channel(16);
    let orders = stream::poll_fn(move |context| {
        orders
            .poll_recv(context)
            .map(|order| order.and_then(Result::ok))
    });
    let mut request = Request::new(orders);
    let name = host
        .parse()
        .map_err(|_| Status::invalid_argument("the host's name does not fit in a header"))?;
    request.metadata_mut().insert(HOST_HEADER, name);
    let mut from = RunsClient::new(channel)
        .borrow_agent(request)
        .await?
        .into_inner();
    let hello = read_hello(&mut from).await?;
    Ok(AgentStream {
        hello,
        to,
        from,
        process: None,
    })
}

impl Launcher for Borrower {
    fn launch(&self, host: &str) -> BoxFuture<'static, Result<AgentStream, String>> {
        let (borrowing, patience) = (borrow(self.channel.clone(), host.to_owned()), self.patience);
        async move {
            match timeout(patience, borrowing).await {
                Ok(Ok(agent_stream)) => Ok(agent_stream),
                Ok(Err(status)) => Err(match std::error::Error::source(&status) {
                    Some(cause) => {
                        format!("no connection to the service: {}", tls::with_causes(cause))
                    }
                    None => format!("the service refused: {}", status.message()),
                }),
                Err(_) => Err(format!(
                    "no agent of this name joined within {} s, or another watch has it",
                    patience.as_secs()
                )),
            }
        }
        .boxed()
    }
}
