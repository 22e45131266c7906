use rdmatrix_proto::{
    Address, Endpoint, Failure, HostFacts, Reading, Reason, Route, Side, Spec, Stage,
};

pub type Outcome<T> = Result<T, Failure>;

/// One piece of traffic from a link's source.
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

/// What a link's destination found.
pub struct Arrival {
    /// The small write or the datagram is there.
    pub small: bool,
    /// All that the probe sends is there.
    pub whole: Outcome<()>,
}

/// What probes need from a host. Each call works on its links side by side, and answers in their order.
/// Dropping a link frees it and ends its traffic.
pub trait Fabric: Send + Sync + 'static {
    type Link: Send + 'static;

    fn facts(&self) -> impl Future<Output = HostFacts> + Send;

    /// Each link has a spec of its own, which differs in the nonce.
    fn open(
        &self,
        side: Side,
        links: Vec<(Spec, Route)>,
    ) -> impl Future<Output = Vec<Outcome<(Self::Link, Endpoint)>>> + Send;

    fn connect(
        &self,
        links: Vec<(&mut Self::Link, Endpoint)>,
    ) -> impl Future<Output = Vec<Outcome<()>>> + Send;

    fn transfer(
        &self,
        links: Vec<&mut Self::Link>,
        what: Transfer,
    ) -> impl Future<Output = Vec<Outcome<Reading>>> + Send;

    /// The routers that each link's flow passes. Only a fabric whose facts say `can_trace` is asked.
    fn trace(
        &self,
        links: Vec<&mut Self::Link>,
    ) -> impl Future<Output = Vec<Outcome<Vec<Address>>>> + Send {
        std::future::ready(vec![
            Err(Failure::new(Stage::Path, Reason::BeyondLimits));
            links.len()
        ])
    }

    fn inspect(&self, links: Vec<&mut Self::Link>) -> impl Future<Output = Vec<Arrival>> + Send;
}
