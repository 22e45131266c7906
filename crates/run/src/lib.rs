//! What a run has measured, built from its journal's records: hosts, ports, cells and results. No sockets, and no clock.

pub mod cells;
pub mod counts;
pub mod fills;
pub mod gpus;
pub mod matrix;
pub mod network;
pub mod path;
pub mod recall;
pub mod routing;
mod run;
pub mod specs;
pub mod statistics;
pub mod study;
pub mod time;
pub mod turns;

pub use rdmatrix_proto::{CellId, HostId, PortId, RailId};
pub use run::{Host, Inconsistent, Port, Run};
