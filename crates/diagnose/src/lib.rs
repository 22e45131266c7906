//! Evidence in, findings and a verdict out. It has no clock and no I/O. docs/architecture.md explains the steps.
//!
//! A module uses only those before it in this order, which a test checks:
//! issue, trials, routes, networks, thresholds, grade, observe, hypothesis, loss, cables, search, checks, causes, suspects,
//! merge, verdict, advice, words, cable_table, tested, assessment, follow_up, pair, watch.

mod advice;
mod assessment;
mod cable_table;
mod cables;
mod causes;
mod checks;
pub mod follow_up;
mod grade;
mod hypothesis;
mod issue;
mod loss;
mod merge;
mod networks;
mod observe;
mod pair;
mod routes;
mod search;
mod suspects;
mod tested;
mod thresholds;
mod trials;
mod verdict;
pub mod watch;
mod words;

pub use assessment::{
    Assessment, HostAssessment, assess, assess_host, check_inventory, check_topology,
};
pub use cable_table::CableRow;
pub use checks::coverage::left_out::{LeftOut, left_out};
pub use checks::gpus::spot_test::{gpu_end, measured_gpu_paths};
pub use checks::link_health::link_health;
pub use checks::one_host::{is_cabled, own_trials};
pub use checks::port_facts::nccl::{NcclSetting, nccl_settings};
pub use checks::traffic::incast::{Incast, incasts};
pub use checks::traffic::load::{Carried, LeafLoad, Load};
pub use grade::{Grades, Status};
pub use issue::{Cause, Direction, Issue, Key, Outage, Scope, Severity, Suspect};
pub use loss::{Figures, TIMES_BACKGROUND, least_loss_seen};
pub use networks::{Network, networks};
pub use pair::{StudyAssessment, Way, assess_study};
pub use routes::TracedCable;
pub use suspects::counted::SHARE_OF_LOSSY_RAIL;
pub use tested::{Count, Gap, Tested};
pub use thresholds::{Floor, SHARE_OF_CEILING, Thresholds};
pub use trials::Coverage;
pub use verdict::watch::watched;
pub use verdict::{HostStatus, Verdict};
pub use words::{Finding, TimeSpan};
