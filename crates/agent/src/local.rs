//! A job with both its ends on this host, and no coordinator.

use crate::job::{JobEnd, Reports};
use crate::{Fabric, Outcome};
use rdmatrix_proto::{Endpoint, LinkReport, Open, Reading, Route, Side, Spec};

/// What a step says of the job's one link.
fn only(reports: Reports) -> Outcome<LinkReport> {
    let report = reports.into_iter().next().unwrap_or_default();
    report.failure.map_or(Ok(report), Err)
}

/// Tests one path. A call that hangs hangs this too, so the caller needs a deadline.
pub async fn perform<F: Fabric>(
    fabric: &F,
    spec: Spec,
    [from, to]: [Route; 2],
) -> Outcome<Reading> {
    let spec = Some(Spec {
        nonce: fastrand::u64(..),
        ..spec
    });
    let open = |side: Side, route: Route, peers: Vec<Endpoint>| {
        JobEnd::open(
            fabric,
            Open {
                spec,
                side: side.into(),
                routes: vec![route],
                peers,
                skip: 0,
            },
        )
    };
    let (mut destination, opened) = open(Side::Destination, to, Vec::new()).await;
    let (source, opened) = open(Side::Source, from, Vec::from_iter(only(opened)?.endpoint)).await;
    only(
        destination
            .connect(fabric, Vec::from_iter(only(opened)?.endpoint))
            .await,
    )?;
    let sent = only(source.start(fabric).await)?;
    only(destination.inspect(fabric).await)?;
    Ok(sent.reading.unwrap_or_default())
}
