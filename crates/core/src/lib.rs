//! Ports, cells, the matrix, the schedule and the input files. No sockets, and no clock.

pub mod cells;
mod cover;
pub mod gpus;
pub mod hosts;
mod ids;
pub mod import;
pub mod input;
pub mod limits;
pub mod matrix;
pub mod network;
pub mod options;
pub mod path;
pub mod plan;
pub mod policy;
pub mod rails;
pub mod routing;
pub mod run;
pub mod schedule;
pub mod settings;
pub mod specs;
pub mod study;
pub mod time;
pub mod topology;
pub mod words;

pub use ids::{CellId, HostId, PortId, RailId};
pub use input::InputError;
pub use run::Run;
