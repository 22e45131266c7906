//! What ends a run early.

use rdmatrix_coordinator::Error;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};

/// Ends on Ctrl-C, SIGTERM, SIGHUP or the timeout. From this call on, those signals no longer end the
/// process, so the run's files are written whole.
pub fn stop(timeout: Option<Duration>) -> Result<impl Future<Output = ()> + use<>, Error> {
    let listen =
        |kind| signal(kind).map_err(|error| Error::Tool(format!("cannot listen for signals: {error}")));
    let (mut interrupt, mut terminate, mut hangup) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?, listen(SignalKind::hangup())?);
    // Past a file size limit, a write should fail as it does on a full disk, not end the process.
    drop(listen(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    let expired = tokio::time::sleep(timeout.unwrap_or(Duration::MAX));
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
            () = expired => {}
        }
    })
}
