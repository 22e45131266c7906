//! Bindings to rdma-core and to the GPUs' libraries, loaded at run time. `regenerate` writes those of
//! libibverbs and librdmacm.
#![allow(unsafe_code)]

#[allow(nonstandard_style, clippy::all, clippy::undocumented_unsafe_blocks)]
mod cm;
pub mod gpu;
mod inline;
mod mlx5;
#[allow(nonstandard_style, clippy::all, clippy::undocumented_unsafe_blocks)]
mod verbs;

pub use cm::*;
pub use inline::*;
pub use mlx5::*;
pub use verbs::*;
