//! Bindings to libibverbs and librdmacm, loaded at run time. `regenerate` writes them.
#![allow(unsafe_code)]

#[allow(nonstandard_style, clippy::all, clippy::undocumented_unsafe_blocks)]
mod cm;
mod inline;
mod mlx5;
#[allow(nonstandard_style, clippy::all, clippy::undocumented_unsafe_blocks)]
mod verbs;

pub use cm::*;
pub use inline::*;
pub use mlx5::*;
pub use verbs::*;
