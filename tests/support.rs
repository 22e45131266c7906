//! Reading a run's folder, as a user's script would.

use serde_json::Value;
use std::collections::HashMap;
use std::path::Path;

pub type Row = HashMap<String, String>;

pub fn text(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(&path)
        .unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

pub fn json(path: impl AsRef<Path>) -> Value {
    serde_json::from_str(&text(path)).unwrap()
}

pub fn rows(path: impl AsRef<Path>) -> Vec<Row> {
    csv::Reader::from_reader(text(path).as_bytes())
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

/// Words that a terminal has wrapped, on one line.
pub fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The project's root.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap()
}

pub const RDMATRIX: &str = env!("CARGO_BIN_EXE_rdmatrix");
