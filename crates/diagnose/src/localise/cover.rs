//! Chooses among the candidates.

use super::{Evidence, Lead, Mark, Suspect, candidates};
use rdmatrix_core::CellId;
use std::cmp::Reverse;

/// A candidate, whose lead keeps only the cells that nothing else has explained.
struct Choice {
    lead: Lead,
    /// All that it could explain, in order.
    whole: Vec<CellId>,
}

/// Takes the best candidates until none explains two confirmed cells.
fn greedy(evidence: &Evidence<'_>, mut open: Vec<Choice>, explained: &mut [bool]) -> Vec<Choice> {
    let rank = |Choice { lead, .. }: &Choice| {
        (lead.cells.len(), Reverse(candidates::complexity(evidence.run, &lead.suspect)))
    };
    let mut chosen = Vec::<Choice>::new();
    loop {
        open.retain_mut(|Choice { lead, .. }| {
            lead.cells.retain(|cell| !explained[cell.index()]);
            candidates::is_supported(evidence, lead)
        });
        let Some(best) = open.iter().map(rank).max() else { return chosen };
        let mut tied: Vec<_> = open.extract_if(.., |choice| rank(choice) == best).collect();
        tied.sort_by(|a, b| (&a.lead.cells, &a.lead.suspect).cmp(&(&b.lead.cells, &b.lead.suspect)));
        tied.dedup_by(|next, kept| {
            let is_same = next.lead.cells == kept.lead.cells;
            kept.lead.ties.extend(is_same.then(|| next.lead.suspect.clone()));
            is_same
        });
        tied.iter().flat_map(|choice| &choice.lead.cells).for_each(|cell| explained[cell.index()] = true);
        chosen.append(&mut tied);
    }
}

/// Drops the ports whose every cell another choice holds too, such as a healthy one whose peers all have
/// faults. Where two make each other needless, the cell between them is open again, and becomes a tie.
/// If more than such single cells would be, they all stay.
fn drop_needless(chosen: &mut Vec<Choice>, explained: &mut [bool]) {
    let mut holders = vec![0u32; explained.len()];
    chosen.iter().flat_map(|choice| &choice.whole).for_each(|cell| holders[cell.index()] += 1);
    let is_needless = |choice: &mut Choice| {
        matches!(choice.lead.suspect, Suspect::Port(_))
            && choice.whole.iter().all(|cell| holders[cell.index()] > 1)
    };
    let mut needless: Vec<_> = chosen.extract_if(.., is_needless).collect();
    let heir = |cell: &CellId| chosen.iter().position(|other| other.whole.binary_search(cell).is_ok());
    let heirs: Vec<_> =
        needless.iter().flat_map(|choice| &choice.lead.cells).map(|cell| (*cell, heir(cell))).collect();
    if heirs.iter().filter(|(_, heir)| heir.is_none()).count() > needless.len() {
        return chosen.append(&mut needless);
    }
    for (cell, heir) in heirs {
        match heir {
            Some(at) => chosen[at].lead.cells.push(cell),
            None => explained[cell.index()] = false,
        }
    }
}

/// The leads, and the bad cells that are left.
pub fn cover(evidence: &Evidence<'_>, candidates: Vec<Lead>) -> (Vec<Lead>, Vec<CellId>) {
    let mut explained = vec![false; evidence.marks.len()];
    let open = candidates.into_iter().map(|lead| Choice { whole: lead.cells.clone(), lead }).collect();
    let mut chosen = greedy(evidence, open, &mut explained);
    drop_needless(&mut chosen, &mut explained);
    let is_left = |cell: &CellId| evidence.mark(*cell) == Mark::Bad && !explained[cell.index()];
    (
        chosen.into_iter().map(|choice| choice.lead).collect(),
        evidence.run.cells.ids().filter(is_left).collect(),
    )
}
