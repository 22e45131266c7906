//! Words. They come last, and nothing reads them back.

pub mod advice;
pub mod cables;
pub mod cells;
mod evidence;
pub mod faults;
pub mod merge;
pub mod notes;
mod places;
pub mod reasons;
