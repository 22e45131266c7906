//! What a rail loses everywhere: on a quiet fabric, and under load.

use super::steady::{lost_words, when_counted};
use crate::hypothesis::Place;
use crate::issue::{Cause, Counted, Detail, Direction, Issue, Problem, Severity, Suspect, Text};
use crate::loss::{Figures, RailLoss, TIMES_BACKGROUND};
use crate::observe::{History, Observation, Outcome, Symptom};
use crate::search::{Ledger, claim_at};
use crate::suspects::places;
use crate::trials::Pair;
use rdmatrix_policy::Policy;
use rdmatrix_proto::{Change, Probe};
use rdmatrix_run::{CellId, PortId, Run};
use rdmatrix_text::words;
use rustc_hash::{FxHashMap, FxHashSet};

const SHARE_OF_WARNING: f64 = 1e-4;
/// A whole rail that loses this much fails.
pub const SHARE_OF_LOSSY_RAIL: f64 = 1e-3;
/// A rail that loses just one of those shares is counted as a little less in every second run.
const TOLERANCE: f64 = 0.9;
/// Fewer give no share worth the name.
const FEWEST_LOST: u64 = 8;
/// Of three ports that lose alike, each is an end of two thirds of the losses.
const SHARE_OF_ONE_PORT: f64 = 0.8;
/// About how many packets an `rping` cannot lose without a wait of seconds.
pub(crate) const PACKETS_OF_RPING: f64 = 10.0;
/// If chance would fail an `rping` in fewer runs than this, a failure has another cause.
const LEAST_CHANCE_OF_FAILURE: f64 = 0.01;

#[derive(PartialEq, PartialOrd)]
struct Everywhere(Detail<(Figures, Option<f64>)>);

impl Problem for Everywhere {
    fn describe(&self, run: &Run, _: &Suspect) -> Text {
        let (figures, allowed) = self.0.0;
        Text::new(format!("{} of the packets are lost, at no port or cable more than at others", words::percent(figures.share())))
            .because(format!("{}, {} were lost.", when_counted(run), lost_words(figures)))
            .because_of_each(allowed.map(|most| format!("The policy's loss.max_share allows {}.", words::percent(most))))
            .then("Look at what all ports share: the error correction (FEC) of the links, the kind of cable, and other traffic in the same class.")
    }
}

#[derive(PartialEq, PartialOrd)]
struct UnderLoad(Detail<[Figures; 2]>);

impl Problem for UnderLoad {
    fn describe(&self, _: &Run, _: &Suspect) -> Text {
        let [loaded, quiet] = self.0.0;
        Text::new(format!("{} of the packets are lost under load, which is congestion and no bad part", words::percent(loaded.share())))
            .because(format!("While transfers ran, {} were lost. On a quiet fabric, {} were.", lost_words(loaded), lost_words(quiet)))
            .then("If this traffic class is meant to be lossless, check its flow control (PFC) on the hosts and the switches.")
    }
}

/// The most failures that chance gives any of so many ports, in all but one run in a thousand. It is at least one pair's.
fn most_by_chance(mean: f64, ports: usize) -> f64 {
    // The logarithm of the chance of `count`, by Poisson's distribution.
    let (mut count, mut log_chance) = (0.0, -mean);
    while count < mean.max(2.0) || log_chance + (ports as f64).ln() > 1e-3_f64.ln() {
        count += 1.0;
        log_chance += (mean / count).ln();
    }
    count
}

/// Whether the pair's `rping` has a failure to explain, and passed at another time or failed then for a known fault.
fn was_unlucky(ledger: &Ledger<'_>, pair: Pair) -> bool {
    let trials = ledger.all.trials;
    if trials.passed_again(pair, Probe::Rping).is_none() && trials.soak_failures(pair).is_empty() {
        return false;
    }
    let history = ledger.all.history(pair);
    let tries = || {
        history
            .observations
            .iter()
            .filter(|seen| seen.probe == Probe::Rping)
    };
    match tries().filter(|seen| ledger.is_open(seen)).count() {
        0 => false,
        1 => tries().count() > 1,
        _ => history.ever_got_through(Probe::Rping),
    }
}

/// The cells whose `rping` failed by chance. A port with more of them than chance gives is left to the search.
pub(super) fn unlucky_cells(ledger: &mut Ledger<'_>, rail: &RailLoss) -> Vec<CellId> {
    let (run, share) = (ledger.all.run, rail.steady.background.share());
    // A soak tries each pair once in every sweep.
    let ends = run
        .soak
        .iter()
        .filter(|event| event.change() == Change::SoakEnded);
    let tries = 1 + ends.map(|event| event.amount).sum::<u64>();
    let (chance, ports) = (
        (PACKETS_OF_RPING * share * tries as f64).min(1.0),
        ledger.hops.ports_on(rail.rail).len() as f64,
    );
    if chance * ports * ports < LEAST_CHANCE_OF_FAILURE {
        return Vec::new();
    }
    let (mut pairs, mut failures) = (FxHashSet::default(), FxHashMap::<PortId, f64>::default());
    for &pair in ledger
        .bad_pairs
        .iter()
        .filter(|(source, _)| run.port(*source).rail == rail.rail)
    {
        if was_unlucky(ledger, pair) {
            pairs.insert(pair);
            for port in <[PortId; 2]>::from(pair) {
                *failures.entry(port).or_default() += 1.0;
            }
        }
    }
    let most = most_by_chance(2.0 * chance * ports, run.ports.len());
    let is_usual = |port| failures[&port] <= most;
    pairs.retain(|(a, b)| is_usual(*a) && is_usual(*b));
    let covers = |history: &History, _, seen: &Observation| {
        seen.outcome == Outcome::Failed(Symptom::RpingFailed) && pairs.contains(&history.pair)
    };
    claim_at(ledger, (&Place::Rail(rail.rail), Direction::Both), covers)
}

fn severity(figures: Figures, policy: &Policy) -> Severity {
    match (policy.loss.max_share, figures.share() / TOLERANCE) {
        (Some(most), _) if figures.share() > most => Severity::Error,
        (None, SHARE_OF_LOSSY_RAIL..) => Severity::Error,
        (None, SHARE_OF_WARNING..) => Severity::Warning,
        _ => Severity::Note,
    }
}

/// Congestion drops at many ports. What one port alone lost under load was more likely a break too short to date.
fn is_widespread(rail: &RailLoss, ports: &[PortId]) -> bool {
    let mut lost: FxHashMap<PortId, u64> = FxHashMap::default();
    for history in rail.steady.rest.iter().map(|flow| &rail.flows[*flow]) {
        for port in <[PortId; 2]>::from(history.pair()) {
            *lost.entry(port).or_default() += history.loaded.lost;
        }
    }
    ports.len() == 2
        || lost
            .values()
            .all(|own| (*own as f64) < SHARE_OF_ONE_PORT * rail.under_load.lost as f64)
}

pub(super) fn issues(ledger: &mut Ledger<'_>, rail: &RailLoss, policy: &Policy) -> Vec<Issue> {
    let (hops, quiet, loaded) = (ledger.hops, rail.steady.background, rail.under_load);
    let ports = hops.ports_on(rail.rail);
    let suspect = places::suspect(hops, &Place::Rail(rail.rail), ports);
    let mut issues = Vec::new();
    let is_above_quiet = loaded.share() >= (TIMES_BACKGROUND * quiet.share()).max(SHARE_OF_WARNING);
    if loaded.lost >= FEWEST_LOST && is_above_quiet && is_widespread(rail, ports) {
        issues.push(
            Issue::note(
                Cause::Loss,
                suspect.clone(),
                UnderLoad(Detail([loaded, quiet])),
            )
            .named("under load"),
        );
    }
    if quiet.lost >= FEWEST_LOST {
        let problem = Everywhere(Detail((quiet, policy.loss.max_share)));
        issues.push(Issue {
            is_of_datagrams: true,
            cells: unlucky_cells(ledger, rail),
            counted: Some(Counted {
                share: quiet.share(),
                rail: ports.to_vec(),
                lost: quiet.lost,
                is_background: true,
            }),
            ..Issue::new(severity(quiet, policy), Cause::Loss, suspect, problem)
        });
    }
    issues
}
