//! The bounds of a reading depend only on the kinds of its two ports, so a scan of the matrix works them out once.

use super::Thresholds;
use rdmatrix_proto::Probe;
use rdmatrix_run::CellId;

const SLOTS: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    /// The least that passes.
    pub floor: f64,
    /// The least that passes where collisions explain it.
    pub in_a_crowd: f64,
    /// The least that does not stand out from like cells.
    pub usual: f64,
}

pub(crate) struct BoundsCache<'a> {
    thresholds: &'a Thresholds<'a>,
    probe: Probe,
    /// A rule on asymmetry gives each cell a floor of its own.
    is_by_cell: bool,
    slots: [Option<([u32; 2], Bounds)>; SLOTS],
}

impl<'a> BoundsCache<'a> {
    pub fn new(thresholds: &'a Thresholds<'a>, probe: Probe) -> Self {
        let policy = thresholds.rules.policy;
        let of_groups = policy.groups.iter().map(|group| group.tables());
        let is_by_cell = of_groups.chain([policy.tables()]).any(|tables| {
            let rules = tables.bandwidth_of(probe);
            rules.is_some_and(|(_, rules)| rules.max_asymmetry.is_some())
        });
        Self {
            thresholds,
            probe,
            is_by_cell,
            slots: [None; SLOTS],
        }
    }

    pub fn of(&mut self, cell: CellId) -> Bounds {
        let (thresholds, probe) = (self.thresholds, self.probe);
        let (source, destination) = thresholds.run.cells.ports(cell);
        let kinds = [source, destination].map(|port| thresholds.kinds[port.index()]);
        let slot = &mut self.slots[(kinds[0] as usize + 8 * kinds[1] as usize) % SLOTS];
        if let Some((known, bounds)) = *slot
            && known == kinds
            && !self.is_by_cell
        {
            return bounds;
        }
        let like = thresholds.like(probe, cell);
        let bounds = Bounds {
            floor: thresholds.floor(probe, cell).gbps,
            in_a_crowd: thresholds.floor_in_a_crowd(probe, (source, destination)),
            usual: like.map_or(0.0, |(like, margin)| like * (1.0 - margin)),
        };
        *slot = Some((kinds, bounds));
        bounds
    }
}
