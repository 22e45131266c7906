//! What a merged run knows of the runs that it was put together from.

use super::Run;
use crate::CellId;
use crate::time::Moment;
use rdmatrix_proto::{Merge, MergedPart};
use rdmatrix_text::words::printable;

pub(super) fn cleaned(mut merge: Merge) -> Merge {
    for part in &mut merge.parts {
        let texts = [
            &mut part.origin,
            &mut part.sha256,
            &mut part.version,
            &mut part.verdict,
        ];
        for text in texts.into_iter().chain(&mut part.findings) {
            *text = printable(text);
        }
    }
    for counters in merge.counters.values_mut() {
        counters.rises.retain(|name, _| printable(name) == *name);
    }
    merge
}

impl Run {
    /// Empty unless the run is merged.
    pub fn parts(&self) -> &[MergedPart] {
        self.merge.as_ref().map_or(&[], |merge| &merge.parts)
    }

    /// When the run came to be, in seconds since 1970. Its files are made again with the waivers of that day.
    pub fn made(&self) -> u64 {
        self.merge.as_ref().map_or(self.started, |merge| merge.date)
    }

    pub(super) fn part_at(&self, moment: Moment) -> Option<(usize, &MergedPart)> {
        let mut parts = self.parts().iter().enumerate();
        parts.rfind(|(_, part)| part.offset_ms <= moment.0)
    }

    /// When the first of a cell's probes began.
    fn began(&self, cell: CellId) -> Option<Moment> {
        let mut columns = self.probes().filter_map(|probe| self.column(probe));
        let column = columns.find(|column| column.first(cell).is_some())?;
        Some(column.began(cell))
    }

    /// The place among `parts` of the run that a cell's results are from.
    #[inline]
    pub fn part_of(&self, cell: CellId) -> Option<usize> {
        self.merge.as_ref()?;
        Some(self.part_at(self.began(cell)?)?.0)
    }

    /// When a cell of a merged run was measured. If its part cannot tell, when that part began.
    #[inline]
    pub fn measured_on(&self, cell: CellId) -> Option<u64> {
        let part = &self.parts()[self.part_of(cell)?];
        Some(self.date_of(self.began(cell)?).unwrap_or(part.started))
    }

    /// Whether the cell's first pass was made in a retest that left the fabric mostly idle.
    #[inline]
    pub fn is_from_partial_retest(&self, cell: CellId) -> bool {
        self.part_of(cell)
            .is_some_and(|part| !self.parts()[part].all_pairs)
    }

    /// A moment's seconds since the run began. The runs of a merge were made at different times.
    pub fn seconds_since_start(&self, moment: Moment) -> f64 {
        let Some((_, part)) = self.part_at(moment) else {
            return self.slid.unwrap_or_default().as_secs_f64() + moment.seconds();
        };
        part.started.saturating_sub(self.started) as f64
            + Moment(moment.0 - part.offset_ms).seconds()
    }

    /// A moment on the clock of the run that it is from, and what to call that run.
    pub fn in_own_run(&self, moment: Moment) -> (Moment, &str) {
        match self.part_at(moment) {
            Some((_, part)) => (Moment(moment.0 - part.offset_ms), &part.origin),
            None => (moment, "the run"),
        }
    }

    pub fn are_in_one_part(&self, a: Moment, b: Moment) -> bool {
        let [a, b] = [a, b].map(|moment| self.part_at(moment).map(|(place, _)| place));
        a == b
    }
}
