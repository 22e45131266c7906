//! No follow-up showed a cause, so only the effect is said.

use super::inquiry::{Conclusion, Inquiry};
use crate::hypothesis::Effect;
use crate::issue::Cause;
use crate::issue::statement;
use crate::observe::{Outcome, Symptom};

pub(super) const STEP: &str =
    "Run `rdmatrix pair` on two of the ports concerned, and read the kernel's log on both hosts.";

pub(super) fn conclude(inquiry: &Inquiry<'_>) -> Conclusion {
    let lost_only_acks = || {
        !inquiry.has_lost_payload()
            && inquiry.shows(|seen| seen.outcome == Outcome::Failed(Symptom::AckLost))
    };
    let statement = match inquiry.fault.hypothesis.effect {
        Effect::DropsAll if lost_only_acks() => {
            statement!("the payload arrives, but its acknowledgement does not"; STEP)
        }
        Effect::DropsLarge => statement!("large writes fail at every MTU"; STEP),
        Effect::BreaksTransfers => statement!("transfers fail although small writes pass"; STEP),
        Effect::BlocksCm => statement!("rping fails"; STEP),
        _ => statement!("RDMA fails"; STEP),
    };
    Conclusion::of_hardware(Cause::Unknown, statement)
}
