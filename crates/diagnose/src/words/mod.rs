//! Words. They come last, and nothing reads them back.

mod finding;
pub mod notes;
pub mod reasons;
mod subject;
mod text;

pub(crate) use finding::findings;
pub use finding::{Finding, TimeSpan};
pub(crate) use subject::subject;
