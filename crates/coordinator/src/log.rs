//! run.log: each step of a run, and each call that failed on a host.

use std::fs::OpenOptions;
use std::{io, path::Path};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{self, MakeWriter};
use tracing_subscriber::layer::{Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

pub const FILE: &str = "run.log";

/// Where a run's log goes.
#[derive(Clone, Copy, Default)]
pub struct Log<'a> {
    /// The run's folder. A run that is resumed adds to its log.
    pub folder: Option<&'a Path>,
    pub to_stderr: bool,
}

/// A log that cannot be written must not stop the run, nor fill the terminal.
fn lines_to<S>(writer: impl for<'w> MakeWriter<'w> + 'static) -> impl Layer<S>
where
    S: tracing::Subscriber + for<'a> LookupSpan<'a>,
{
    fmt::layer()
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(writer)
}

impl Log<'_> {
    /// Logs what `work` does on this thread. A service has several runs at once, each on a thread of its own.
    pub fn during<T>(self, work: impl FnOnce() -> T) -> T {
        let open = |folder: &Path| {
            OpenOptions::new()
                .append(true)
                .create(true)
                .open(folder.join(FILE))
                .ok()
        };
        let subscriber = tracing_subscriber::registry()
            .with(self.folder.and_then(open).map(lines_to))
            .with(self.to_stderr.then(|| lines_to(io::stderr)))
            .with(Targets::new().with_target("rdmatrix", Level::INFO));
        tracing::subscriber::with_default(subscriber, work)
    }
}
