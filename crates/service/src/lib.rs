//! What listens: the standing coordinator with its client, and the pages of a watch.

mod api;
pub mod client;
mod error;
pub mod http;
pub mod lending;
mod store;
mod survey;

pub use error::Error;
use rdmatrix_coordinator::launch::registry::Registry;

use rdmatrix_coordinator::tls;
use rdmatrix_proto::DESCRIPTORS;
use rdmatrix_proto::coordinator_server::CoordinatorServer;
use rdmatrix_proto::runs_server::RunsServer;
use rdmatrix_text::words;
use std::io::{self, Write};
use std::path::Path;
use tonic::transport::server::TcpIncoming;

/// A run's settings hold its host list, topology and policy.
const LARGEST_MESSAGE: usize = 128 << 20;

/// A line of the service's log. It is lost if standard error is closed, and the run goes on.
fn log(run: u64, event: &str) {
    let now = words::timestamp(rdmatrix_coordinator::now_ms() / 1000);
    let _ = writeln!(
        io::stderr(),
        "{now} rdmatrix: run {run}: {}",
        words::printable(event)
    );
}

/// Serves for as long as the process lives. Runs in `folder` that had not ended go on.
pub async fn serve(
    incoming: TcpIncoming,
    credentials: &tls::Credentials,
    folder: &Path,
) -> Result<(), Error> {
    let (mut server, registry) = (credentials.server()?, Registry::default());
    let store = store::Store::open(folder, registry.clone())?;
    let (health, health_service) = tonic_health::server::health_reporter();
    health.set_serving::<RunsServer<api::Api>>().await;
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS);
        builder.register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let router = server
        .add_service(health_service)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .add_service(CoordinatorServer::new(registry.clone()))
        .add_service(api::service(store, registry));
    Ok(router.serve_with_incoming(incoming).await?)
}
