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

/// In this fabric, n31 counts the packets that n12 loses, and the path from n10 to n31 is slow.
#[test]
fn in_a_sample_a_port_is_not_blamed_for_counting_its_peers_loss() {
    let marks = mark(Regime::Sample, 94, None);
    let wrong = [marks.false_findings, marks.healthy_to_repair, marks.missed].concat();
    assert!(wrong.is_empty(), "{wrong:#?}");
}
