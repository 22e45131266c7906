//! The wire and journal messages, with the few methods that give them meaning.

mod address;
mod codec;
mod count;
mod failure;
mod gpu;
mod ids;
mod packed;
mod port;
mod probe;
mod reply;
mod trial;

#[allow(clippy::large_enum_variant)]
mod generated {
    tonic::include_proto!("rdmatrix.v1");
}

pub use generated::*;
pub use ids::{CellId, HostId, PortId, RailId};
pub use packed::Endpoint;
pub use port::{CounterKind, pcie_gbps};
pub use probe::{Description, PerProbe, SetUpBy, Stream, StreamOperation, limits};
pub use reply::ConnectionSet;
pub use trial::Variation;

/// The encoded descriptors of every message and service, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// This release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

impl Hello {
    /// That of an agent of this build.
    pub fn of(host: &str) -> Self {
        Self {
            version: VERSION.to_owned(),
            host: host.to_owned(),
            schema: crc32fast::hash(DESCRIPTORS),
            is_for_watch: false,
        }
    }
}

impl RunStatus {
    pub fn is_over(&self) -> bool {
        matches!(self.state(), RunState::Ended | RunState::Broken)
    }
}

/// The line that an agent prints before it speaks gRPC, so that login banners can be skipped.
pub const AGENT_MARKER: &str = "rdmatrix-agent-ready";
