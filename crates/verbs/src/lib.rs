//! Safe owners for verbs and rdma_cm resources, and the posting loop.
//!
//! Each owner holds what it was made from, so ownership fixes the order of teardown.
#![allow(unsafe_code)]

mod attributes;
mod cm;
mod completion;
mod context;
pub mod datagrams;
mod driver_statistics;
mod gpu;
mod library;
mod memory;
pub mod pump;
mod queue_pair;
mod vlan;
mod wait;

pub use attributes::PeerAttributes;
pub use cm::{CmId, Listener};
pub use completion::{Completion, CompletionQueue};
pub use context::{Context, DeviceLimits, Domain, PortAttributes, device_names};
pub use driver_statistics::driver_statistics;
pub use gpu::{Allocation, Gpu, GpuBuffer, wait_for_gpus_to_close};
pub use library::missing_library;
pub use memory::{Buffer, Local, Memory, Remote};
pub use queue_pair::{Operation, QueuePair, QueueShape};
pub use vlan::vlan_id;
pub use wait::{Cancel, Wait};
