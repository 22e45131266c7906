use crate::Alarm;
use futures_util::future::BoxFuture;
use rdmatrix_proto::{
    Address, Endpoint, Failure, HostFacts, Interim, Listen, Reading, Reason, Route, SendFlows,
    Sent, Side, Spec, Stage, Tally,
};
use tokio::sync::{mpsc, oneshot};

pub type Outcome<T> = Result<T, Failure>;

/// Each asks a sender what it has sent so far. When they end, so does the sending.
pub type Asks = mpsc::UnboundedReceiver<oneshot::Sender<Sent>>;

/// One piece of traffic from a connection's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// Timed writes of one packet each.
    SmallWrites,
    /// A small read of bytes that only the intended destination holds.
    ReadBack,
    /// A write of several full packets.
    LargeWrite,
    /// The rping exchange.
    Ping,
    /// Pipelined messages, timed.
    Stream,
    /// Plain UDP.
    Datagram,
}

/// What a connection's destination found.
pub struct Arrival {
    /// The small write or the datagram is there.
    pub small: bool,
    /// All that the probe sends is there.
    pub whole: Outcome<()>,
}

/// What a count of datagrams needs from a host. `port` is an index into its facts. Dropping a future ends its work.
pub trait Datagrams: Sync {
    /// It counts what arrives, until it is dropped.
    type Inbox: Send + 'static;
    /// What a port keeps from count to count, so that its flows keep their ways.
    type Outbox: Default + Send + 'static;

    /// Gives the queue pair's number too. Only a standing count raises the alarm.
    fn listen(
        &self,
        port: u32,
        order: Listen,
        alarm: Alarm,
    ) -> impl Future<Output = Outcome<(Self::Inbox, u32)>> + Send;

    fn send_flows(
        &self,
        port: u32,
        outbox: &mut Self::Outbox,
        order: SendFlows,
        asks: Asks,
    ) -> impl Future<Output = Outcome<Sent>> + Send;

    /// As `collect`, for what has come since the last call. The inbox goes on counting.
    fn peek(&self, inbox: &Self::Inbox, sent: Vec<u32>) -> BoxFuture<'static, Interim>;

    /// `sent` has a figure for each of the inbox's flows.
    fn collect(
        &self,
        inbox: Self::Inbox,
        sent: Vec<u32>,
    ) -> impl Future<Output = Outcome<Vec<Tally>>> + Send;
}

/// What probes need from a host. Each call works on its connections side by side, and answers in their order.
/// Dropping a connection frees it and ends its traffic.
pub trait Fabric: Datagrams + Send + 'static {
    type Connection: Send + 'static;

    fn facts(&self) -> impl Future<Output = HostFacts> + Send;

    /// Each connection has a nonce of its own, which takes the place of the spec's.
    fn open(
        &self,
        spec: &Spec,
        side: Side,
        connections: Vec<(u64, Route)>,
    ) -> impl Future<Output = Vec<Outcome<(Self::Connection, Endpoint)>>> + Send;

    fn connect(
        &self,
        connections: Vec<(&mut Self::Connection, Endpoint)>,
    ) -> impl Future<Output = Vec<Outcome<()>>> + Send;

    fn transfer(
        &self,
        connections: Vec<&mut Self::Connection>,
        what: Transfer,
    ) -> impl Future<Output = Vec<Outcome<Reading>>> + Send;

    /// The routers that each connection's flow passes.
    fn trace(
        &self,
        connections: Vec<&mut Self::Connection>,
    ) -> impl Future<Output = Vec<Outcome<Vec<Address>>>> + Send {
        std::future::ready(vec![
            Err(Failure::new(Stage::Path, Reason::BeyondLimits));
            connections.len()
        ])
    }

    fn inspect(
        &self,
        connections: Vec<&mut Self::Connection>,
    ) -> impl Future<Output = Vec<Arrival>> + Send;

    /// At the source of a connection that carries turns: says that a job's flow has ended.
    fn hand_on(
        &self,
        link: &mut Self::Connection,
        job: u64,
    ) -> impl Future<Output = Outcome<()>> + Send;

    /// At its destination: the next such job.
    fn next_turn(&self, link: &mut Self::Connection) -> impl Future<Output = Outcome<u64>> + Send;
}
