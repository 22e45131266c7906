//! Starts agents, drives a run and keeps its journal.
//!
//! One task owns a run's state. `phases` says what is measured next, `engine` turns that into jobs,
//! and `fleet` talks to the agents, which a `Launcher` provides.

mod engine;
mod fleet;
pub mod forecast;
pub mod journal;
pub mod launch;
pub mod log;
mod memory;
pub mod merge;
mod phases;
mod recorder;
pub mod tls;

pub use engine::Progress;
pub use memory::memory;
pub use phases::{RunContext, conduct, pair, survey, watch};
pub use recorder::Recorder;

use rdmatrix_text::InputError;
use std::io;
use std::path::PathBuf;

/// With any but the first, the tool itself cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user can mend it.
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("cannot write {}: {source}. {advice}", .path.display())]
    WriteJournal {
        path: PathBuf,
        source: io::Error,
        advice: &'static str,
    },
    #[error("cannot read {}: {source}", .path.display())]
    ReadJournal { path: PathBuf, source: io::Error },
    #[error("recorded {0}")]
    Inconsistent(#[from] rdmatrix_run::Inconsistent),
    #[error("cannot make certificates: {0}")]
    Certificates(#[from] rcgen::Error),
    #[error("cannot listen for agents: {0}")]
    Listen(#[source] io::Error),
    #[error("cannot find this binary: {0}")]
    FindBinary(#[source] io::Error),
    #[error("cannot run srun: {0}")]
    Srun(#[source] io::Error),
    #[error("interrupted")]
    Interrupted,
}

/// Milliseconds since 1970.
pub fn now_ms() -> u64 {
    std::time::UNIX_EPOCH
        .elapsed()
        .map_or(0, |time| time.as_millis() as u64)
}
