//! A slice of the benchmark of regimes.

use crate::marking::mark;
use crate::regimes::Regime;

const SEEDS: u64 = 6;

#[test]
fn no_regime_gives_a_false_finding_or_misses_a_fault() {
    for regime in Regime::ALL {
        let mut faults = 0;
        for seed in 0..SEEDS {
            let marks = mark(regime, seed, None);
            let wrong = [marks.false_findings, marks.healthy_to_repair, marks.missed].concat();
            assert!(wrong.is_empty(), "{wrong:#?}");
            assert!(
                marks.tied <= marks.found && marks.right_cause == marks.found,
                "{regime:?} {seed}"
            );
            faults += marks.faults;
        }
        assert!(faults > 0, "{regime:?} planted nothing");
    }
}
