//! A simulated fabric behind the agents' trait. The real agents, protocol and coordinator run on top of it.

mod cables;
mod connection;
mod datagrams;
mod effect;
mod fabric;
mod facts;
mod firmware;
mod launcher;
mod mailboxes;
mod scenario;
mod shares;
mod standing;
mod world;

pub use launcher::{Simulator, first_host};
pub use world::World;
