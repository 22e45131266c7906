//! What the counts of datagrams show: places that lose more than their rail does, outages, and flows that stay silent.

mod figures;
mod history;
mod locate;
mod outages;
mod places;
mod unplaced;

pub use figures::Figures;
pub(crate) use history::History;
pub use locate::TIMES_BACKGROUND;
pub(crate) use locate::{Located, Spotted};
pub(crate) use outages::Interruption;

use crate::hypothesis::Hops;
use locate::Sample;
use places::Places;
use rdmatrix_proto::Count;
use rdmatrix_run::{PortId, RailId, Run, counts};

/// A port has been counted if it had this share of the datagrams that one count was to give it.
const SHARE_OF_DUE: f64 = 0.25;
/// A port that is expected to lose this many in its survey is followed up, and then found, 99 times in 100.
const LOST_TO_BE_FOUND: f64 = 7.0;

/// At this share, a flow loses four datagrams in a row about once in 10,000.
const LOSSY_ENOUGH_TO_FALL_SILENT: f64 = 0.1;

/// How many datagrams one direction of a port had on a quiet fabric.
#[derive(Clone, Copy, Default)]
pub(crate) struct Coverage {
    counted: u64,
    /// The most in one count.
    due: u64,
}

impl Coverage {
    fn is_enough(self) -> bool {
        self.counted > 0 && self.counted as f64 >= SHARE_OF_DUE * self.due as f64
    }
}

/// For each port, outbound and inbound.
fn coverage(run: &Run) -> Vec<[Coverage; 2]> {
    let mut all = vec![[Coverage::default(); 2]; run.ports.len()];
    for count in run.counts.iter().filter(|count| !count.loaded) {
        let mut due = vec![[0; 2]; run.ports.len()];
        for row in counts::rows(count) {
            for (way, port) in <[PortId; 2]>::from(row.flow.pair()).into_iter().enumerate() {
                let (own, due) = (&mut all[port.index()][way], &mut due[port.index()][way]);
                *due += u64::from(row.due);
                own.counted += history::by_chance(count, &row).sent;
                own.due = own.due.max(*due);
            }
        }
    }
    all
}

fn least_seen(ways: [Coverage; 2]) -> Option<f64> {
    let counted = ways[0].counted.min(ways[1].counted);
    ways.iter()
        .all(|own| own.is_enough())
        .then(|| (LOST_TO_BE_FOUND / counted as f64).min(1.0))
}

/// For each port, the smallest share that it could have lost in either direction and been found for, on a rail
/// without other loss. `None` if it was not counted.
pub fn least_loss_seen(run: &Run) -> Vec<Option<f64>> {
    coverage(run).into_iter().map(least_seen).collect()
}

/// A rail on which any datagram was lost.
pub(crate) struct RailLoss {
    pub rail: RailId,
    pub flows: Vec<History>,
    /// What is lost by chance, on a quiet fabric.
    pub steady: Located,
    pub interruptions: Vec<Interruption>,
    /// Where the flows meet that were silent, or lost all their large datagrams, when they were last counted.
    pub silent: Vec<Spotted>,
    /// Of the flows that meet no fault.
    pub under_load: Figures,
    /// How many times it was counted on a quiet fabric.
    pub quiet_counts: usize,
}

impl RailLoss {
    fn new(hops: &Hops<'_>, rail: RailId, counts: &[&Count]) -> Self {
        let (flows, places) = (
            history::of_flows(hops.run(), counts),
            Places::new(hops, rail),
        );
        let sample = |(flow, history): (usize, &History)| Sample {
            flow,
            pair: history.pair(),
            label: history.label,
            figures: history.quiet,
            first: history.first,
            lost_in: history.lost_in,
        };
        let samples: Vec<_> = flows
            .iter()
            .enumerate()
            .map(sample)
            .filter(|own| own.figures.sent > 0)
            .collect();
        let steady = locate::locate(&places, &samples);
        let mut is_lossy = vec![false; flows.len()];
        for fault in &steady.faults {
            for flow in fault.flows.iter().chain(&fault.possible) {
                is_lossy[*flow] = flows[*flow].quiet.share() >= LOSSY_ENOUGH_TO_FALL_SILENT;
            }
        }
        let is_silent =
            |flow: usize| flows[flow].loses_large || flows[flow].open_outage().is_some();
        let mut silent = Vec::new();
        if (0..flows.len()).any(|flow| is_silent(flow) && !is_lossy[flow]) {
            silent = outages::locate_silent(&places, rail, &flows, |flow| {
                (!is_lossy[flow]).then(|| is_silent(flow))
            });
        }
        Self {
            rail,
            interruptions: outages::find(&places, rail, &flows, &is_lossy),
            silent,
            under_load: steady.rest.iter().map(|flow| flows[*flow].loaded).sum(),
            quiet_counts: counts.iter().filter(|count| !count.loaded).count(),
            steady,
            flows,
        }
    }
}

pub(crate) struct Losses {
    pub rails: Vec<RailLoss>,
    least_seen: Vec<Option<f64>>,
}

impl Losses {
    pub fn new(hops: &Hops<'_>) -> Self {
        let (run, mut rails) = (hops.run(), Vec::new());
        for rail in run.rails() {
            let is_on_rail = |count: &&Count| {
                count
                    .sources
                    .first()
                    .is_some_and(|port| run.port(PortId(*port)).rail == rail)
            };
            let counts: Vec<_> = run.counts.iter().filter(is_on_rail).collect();
            if counts
                .iter()
                .flat_map(|count| &count.lost)
                .any(|lost| *lost > 0)
            {
                rails.push(RailLoss::new(hops, rail, &counts));
            }
        }
        Self {
            rails,
            least_seen: least_loss_seen(run),
        }
    }

    pub fn is_counted(&self, port: PortId) -> bool {
        self.least_seen[port.index()].is_some()
    }

    /// The smallest share that any of the counted ports would have been found for.
    pub fn least_seen(&self) -> Option<f64> {
        let of_ports = self.least_seen.iter().flatten().copied().reduce(f64::max)?;
        let of_rails = self
            .rails
            .iter()
            .map(|own| TIMES_BACKGROUND * own.steady.background.share());
        Some(of_rails.fold(of_ports, f64::max).min(1.0))
    }
}
