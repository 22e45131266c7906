//! No follow-up showed a cause, so only the effect is said.

use super::inquiry::{Conclusion, Inquiry};
use crate::finding::Cause;
use crate::hypothesis::Effect;
use crate::observe::{Outcome, Symptom};

pub(super) const STEP: &str =
    "Run `rdmatrix pair` on one of these cells, and read the kernel's log on both hosts.";

pub(super) fn conclude(inquiry: &Inquiry<'_>) -> Conclusion {
    let lost_only_acks = || {
        !inquiry.has_lost_payload()
            && inquiry.shows(|seen| seen.outcome == Outcome::Failed(Symptom::AckLost))
    };
    let predicate = match inquiry.fault.hypothesis.effect {
        Effect::DropsAll if lost_only_acks() => {
            "the payload arrives, but its acknowledgement does not"
        }
        Effect::DropsLarge => "large writes fail at every MTU",
        Effect::BreaksTransfers => "transfers fail although small writes pass",
        Effect::BlocksCm => "rping fails",
        _ => "RDMA fails",
    };
    Conclusion::of_hardware(Cause::Unknown, predicate, STEP)
}
