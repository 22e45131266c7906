//! The flows of a watch. Most are the same in every shift, so that their evidence adds up. A few move on to other peers.

use super::{MOST_LANES, has_many_ways, offsets};
use rdmatrix_run::counts::Flow;
use rdmatrix_run::{PortId, Run};

/// For each port, its lasting flows and those that move on. Software ports have half as many.
const LASTING: usize = 12;
const MOVING: usize = 4;

/// Distances around a ring of ports, each with a lane.
fn distances(
    ports: usize,
    is_software: bool,
    has_lanes: bool,
    shift: usize,
) -> Vec<(usize, usize)> {
    let [lasting, moving] =
        [LASTING, MOVING].map(|flows| if is_software { flows / 2 } else { flows });
    let (farthest, most_lanes) = (ports / 2, if has_lanes { MOST_LANES } else { 1 });
    let lanes = (lasting / (ports - 1)).clamp(1, most_lanes);
    let mut all = Vec::new();
    for offset in offsets(ports, lasting) {
        all.extend((0..lanes).map(|lane| (offset, lane)));
    }
    for turn in shift * moving / 2..(shift + 1) * moving / 2 {
        all.push((1 + turn % farthest, turn / farthest % most_lanes));
    }
    all
}

/// Between all planned ports, whether they work or not, so that one that comes or goes changes no other's flows.
pub fn of_watch(run: &Run, shift: usize) -> Vec<Flow> {
    let mut flows = Vec::new();
    for rail in run.rails() {
        let ring: Vec<PortId> = run.ports_on(rail).collect();
        let Some(first) = ring
            .iter()
            .find_map(|port| run.facts(*port))
            .filter(|_| ring.len() > 1)
        else {
            continue;
        };
        for (offset, lane) in
            distances(ring.len(), first.software, has_many_ways(run, first), shift)
        {
            for (&a, &b) in ring.iter().zip(ring.iter().cycle().skip(offset)) {
                let lane = lane as u32;
                flows.extend([(a, b), (b, a)].map(|(source, destination)| Flow {
                    source,
                    destination,
                    lane,
                }));
            }
        }
    }
    flows
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn every_pair_gets_its_turn_on_every_lane() {
        for ports in [2, 3, 9, 64] {
            let shifts = 0..ports / 2 * MOST_LANES;
            let each: Vec<_> = shifts
                .map(|shift| distances(ports, false, true, shift))
                .collect();
            let seen: BTreeSet<_> = each.iter().flatten().collect();
            assert_eq!(seen.len(), ports / 2 * MOST_LANES);
            assert!(each.iter().all(|own| own.len() <= LASTING));
        }
    }
}
