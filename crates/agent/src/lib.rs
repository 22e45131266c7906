//! The per-host side: facts, probes and the job loop, over a narrow fabric trait.

mod counts;
mod fabric;
pub mod facts;
mod job;
mod jobs;
pub mod local;
pub mod log;
mod neighbours;
pub mod rping;
mod session;
pub mod transport;
mod turns;
mod verbs;

pub use counts::Alarm;
pub use fabric::{Arrival, Asks, Datagrams, Fabric, Outcome, Transfer};
pub use neighbours::Neighbours;
pub use session::{Ended, serve};
pub use verbs::VerbsFabric;
