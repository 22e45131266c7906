//! A job with both its ends on this host, and no coordinator.

use crate::job::JobEnd;
use crate::{Fabric, Outcome};
use rdmatrix_proto::{Open, Reading, Reply, Route, Side, Spec};

/// The reply to a step that the job's one connection has passed.
fn passed(reply: Reply) -> Outcome<Reply> {
    reply.failure(0).map_or(Ok(reply), Err)
}

/// Tests one path. A call that hangs hangs this too, so the caller needs a deadline.
pub async fn perform<F: Fabric>(
    fabric: &F,
    spec: Spec,
    [from, to]: [Route; 2],
) -> Outcome<Reading> {
    let spec = Spec {
        nonce: fastrand::u64(..),
        ..spec
    };
    let order = |side: Side, route: Route, peers| {
        let mut routes = Vec::new();
        route.pack(spec.nonce, &mut routes);
        Open {
            spec: Some(spec),
            side: side.into(),
            routes,
            peers,
            skip: 0,
        }
    };
    let (mut destination, opened) =
        JobEnd::open(fabric, order(Side::Destination, to, Vec::new())).await;
    let (source, opened) =
        JobEnd::open(fabric, order(Side::Source, from, passed(opened)?.endpoints)).await;
    let mut connected = Reply::of_size(1);
    destination
        .connect(fabric, passed(opened)?.endpoints, &mut connected)
        .await;
    passed(connected)?;
    let sent = passed(source.start(fabric).await)?;
    passed(destination.inspect(fabric).await)?;
    Ok(sent.readings[0])
}
