//! One look at the window of a watch: its issues, what they do to the incidents, and how each port and cable stands.

mod incident;
mod incidents;
mod sightings;
mod status;

pub use incident::{Change, Incident, State, Tracking};
pub use incidents::{Incidents, QUIET, QUIET_IF_RECURRING};
pub use status::{CableStatus, Status};

use crate::routes::Routes;
use crate::trials::Trials;
use rdmatrix_policy::Policy;
use rdmatrix_proto::{Probe, Question, Trial};
use rdmatrix_run::time::Moment;
use rdmatrix_run::{HostId, Run};
use std::time::Duration;

/// A watch's changes, in its folder.
pub const FILE: &str = "incidents.jsonl";

/// Each waits for a second if it fails.
const MOST_TRIALS: usize = 32;

/// What the coordinator knows beside the evidence.
pub struct Circumstances {
    pub now: Moment,
    /// For each host: it has an agent, and has not only just booted.
    pub is_watched: Vec<bool>,
    /// For each port: other programs have loaded it during the window.
    pub is_busy: Vec<bool>,
}

pub struct Look {
    /// Milliseconds since 1970.
    pub date_ms: u64,
    pub changes: Vec<Change>,
    pub status: Status,
    /// They tell the cause of what may become an incident.
    pub trials: Vec<Trial>,
    /// Those whose facts the next look needs.
    pub suspect_hosts: Vec<HostId>,
    /// Something has shown that is not yet an incident.
    pub is_unsettled: bool,
    /// When an incident may open or close next, if that is known.
    pub again_within: Option<Duration>,
}

pub fn look(
    run: &Run,
    policy: &Policy,
    circumstances: &Circumstances,
    incidents: &mut Incidents,
) -> Look {
    let (trials, date_ms) = (Trials::new(run), run.date_ms(circumstances.now));
    let routes = Routes::new(run, &trials);
    let (sightings, mut untried) = sightings::of(
        run,
        policy,
        (&trials, &routes),
        circumstances,
        incidents.ports_that_are_down(run),
    );
    let mut status = Status::new(run, &routes, circumstances);
    let changes = incidents.update(run, sightings, &status.unwatched_parts(run), date_ms);
    status.mark_bad_hosts(run, incidents);
    let is_unsettled = incidents.is_unsettled();
    untried.truncate(if is_unsettled { MOST_TRIALS } else { 0 });
    let of_udp = |(source, destination): crate::trials::Pair| Trial {
        question: Question::Ip.into(),
        probe: Probe::Ip.into(),
        source: source.0,
        destination: destination.0,
        ..Trial::default()
    };
    Look {
        date_ms,
        changes,
        status,
        trials: untried.into_iter().map(of_udp).collect(),
        suspect_hosts: incidents.suspect_hosts(run),
        is_unsettled,
        again_within: incidents.again_within(date_ms),
    }
}
