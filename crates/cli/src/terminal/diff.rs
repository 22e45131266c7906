use super::section;
use rdmatrix_core::words;
use rdmatrix_report::diff::{CellChange, Diff};

pub fn diff(diff: &Diff) -> String {
    let cells = |heading: &str, changes: &[CellChange]| {
        let line = |change: &CellChange| {
            format!(
                "{} -> {}: was {}, now {}",
                change.source, change.destination, change.before, change.after
            )
        };
        section(heading, &changes.iter().map(line).collect::<Vec<_>>())
    };
    let counts = [
        diff.fixed.len(),
        diff.broke.len(),
        diff.slower.len(),
        diff.still_bad,
        diff.not_retested,
    ]
    .map(words::grouped);
    let [fixed, broke, slower, still, unknown] = counts;
    [
        format!("Cells: {fixed} fixed, {broke} broke, {slower} slower, {still} still bad, {unknown} not tested again.\n"),
        section("Repaired", &diff.repaired_findings),
        section("New findings", &diff.new_findings),
        cells("Fixed", &diff.fixed),
        cells("Broke", &diff.broke),
        cells("Slower", &diff.slower),
        section("Inventory", &diff.inventory),
    ]
    .concat()
}
