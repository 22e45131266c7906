//! What the error counters did during the run.

use crate::issue::{
    Cause, Claim, Detail, Direction, Evidence, Issue, Problem, Scope, Severity, Suspect, Text,
    Topic, statement,
};
use rdmatrix_proto::{Change, CounterKind, SoakEvent};
use rdmatrix_run::statistics::percentile;
use rdmatrix_run::{CellId, PortId, Run};
use rdmatrix_text::words;

/// A port is lossy if it counts at least this many sequence errors, and this many times its rail's median.
const LEAST_ERRORS: u64 = 8;
const TIMES_MEDIAN: f64 = 5.0;
/// A port that stands out one way needs less to do so the other way too. Its peers count a share of its losses.
const TIMES_MEDIAN_THE_OTHER_WAY: f64 = 3.0;

/// InfiniBand's counters stop at their largest value, where no change means nothing.
pub fn is_stuck(value: u64) -> bool {
    [15, 255, 65_535, u32::MAX.into()].contains(&value)
}

fn rise(run: &Run, port: PortId, kind: CounterKind) -> u64 {
    let of_kind = run
        .counter_rises(port)
        .into_iter()
        .filter(|(name, _)| CounterKind::of(name) == Some(kind));
    of_kind.fold(0, |sum, (_, rise)| sum.saturating_add(rise))
}

/// Every counter of this port that rose.
pub struct Rises(pub PortId);

impl Evidence for Rises {
    fn describe(&self, run: &Run) -> String {
        let rises = run.counter_rises(self.0).into_iter();
        let rises = rises.filter(|(name, _)| CounterKind::of(name) != Some(CounterKind::Bits));
        let each: Vec<_> = rises
            .map(|(name, rise)| format!("{name} +{rise}"))
            .collect();
        let list = if each.is_empty() {
            "no rise".to_owned()
        } else {
            each.join(", ")
        };
        format!(
            "Counters of {} during {}: {list}.",
            run.full_name(self.0),
            run.period()
        )
    }
}

#[derive(PartialEq, PartialOrd)]
enum Counted {
    Loss,
    Retraining,
    Damage,
}

impl Problem for Counted {
    fn describe(&self, run: &Run, suspect: &Suspect) -> Text {
        let port = suspect.ports[0];
        let counters = Rises(port).describe(run);
        let headline = match self {
            Self::Loss => return Text::new(
                "packets are lost and sent again, far more than at other ports",
            )
            .because(counters)
            .then("Clean or replace the cable, and read the discard counters of its switch port."),
            Self::Retraining if run.soak_time().is_zero() => {
                format!(
                    "the link went down or trained again during {}",
                    run.period()
                )
            }
            Self::Retraining => "the link went down or trained again during the soak".to_owned(),
            Self::Damage => format!("damaged packets arrived during {}", run.period()),
        };
        let in_soak = run
            .soak
            .iter()
            .filter(|event| event.port == port.0 && event.change() == Change::CounterRose);
        let line = |event: &SoakEvent| {
            format!(
                "{} +{} at {}.",
                event.counter,
                event.amount,
                words::timestamp(event.time_ms / 1000)
            )
        };
        Text::new(headline)
            .because(counters)
            .because_of_each(in_soak.take(10).map(line))
            .then("Clean, reseat or replace the cable and its modules.")
    }
}

/// A port that loses what it sends is told of gaps by all its peers, and one that loses what it receives sees gaps from all.
pub fn lossy_ports(run: &Run) -> Vec<(PortId, Direction)> {
    let mut lossy = Vec::new();
    for rail in run.rails() {
        let ports: Vec<_> = run.ports_on(rail).collect();
        // Each port's rise as a multiple of the median, or 0 if it is too small to mean anything.
        let multiples = |kind| {
            let rises: Vec<_> = ports.iter().map(|port| rise(run, *port, kind)).collect();
            let median = percentile(&mut rises.clone(), 49).unwrap_or_default();
            let multiple = move |rise: u64| {
                if rise < LEAST_ERRORS {
                    0.0
                } else {
                    rise as f64 / median as f64
                }
            };
            rises.into_iter().map(multiple)
        };
        let both_ways = multiples(CounterKind::Nak).zip(multiples(CounterKind::Gap));
        for (port, (out, inward)) in ports.iter().zip(both_ways) {
            if out.max(inward) <= TIMES_MEDIAN {
                continue;
            }
            let direction = match (
                out > TIMES_MEDIAN_THE_OTHER_WAY,
                inward > TIMES_MEDIAN_THE_OTHER_WAY,
            ) {
                (true, true) => Direction::Both,
                (true, false) => Direction::Out,
                (false, _) => Direction::In,
            };
            lossy.push((*port, direction));
        }
    }
    lossy
}

/// The ports that have counted lost packets, whether or not others have too.
pub fn resending_ports(run: &Run) -> Vec<PortId> {
    let has_resent = |port: &PortId| {
        rise(run, *port, CounterKind::Nak).max(rise(run, *port, CounterKind::Gap)) >= LEAST_ERRORS
    };
    run.port_ids().filter(has_resent).collect()
}

/// Loss that did not spoil a cell. Only a port with far more than every other on its rail is named,
/// since one lossy path, or a lossy peer, counts at two ports.
pub fn unexplained_loss(run: &Run, lossy: &[(PortId, Direction)], issues: &[Issue]) -> Vec<Issue> {
    let total =
        |port| rise(run, port, CounterKind::Nak).saturating_add(rise(run, port, CounterKind::Gap));
    let stands_out = |port: PortId| {
        run.ports_on(run.port(port).rail)
            .all(|other| other == port || total(other) < total(port) / 3 * 2)
    };
    let is_named = |port: PortId| {
        let says_more = |issue: &&Issue| {
            issue.severity == Severity::Error
                || matches!(issue.cause, Cause::Loss | Cause::LinkDown)
        };
        let is_end = |cell: &CellId| <[PortId; 2]>::from(run.cells.ports(*cell)).contains(&port);
        issues
            .iter()
            .filter(says_more)
            .any(|Issue { suspect, cells, .. }| {
                suspect.ports.contains(&port)
                    || (suspect.scope == Scope::Link && cells.iter().any(is_end))
            })
    };
    let issue = |&(port, direction): &(PortId, Direction)| {
        let issue = Issue::warning(Cause::Loss, Suspect::port(run, port), Counted::Loss);
        issue.towards(direction).about(Topic::Counters)
    };
    let unexplained = lossy
        .iter()
        .filter(|(port, _)| !is_named(*port) && stands_out(*port));
    unexplained.map(issue).collect()
}

/// InfiniBand's error counters of the port's own cable, and the value at which each stops.
const LARGEST_VALUES: [(&str, u64); 6] = [
    ("link_downed", 255),
    ("link_error_recovery", 255),
    ("symbol_error", 65_535),
    ("port_rcv_errors", 65_535),
    ("local_link_integrity_errors", 15),
    ("excessive_buffer_overrun_errors", 15),
];

#[derive(PartialEq, PartialOrd)]
struct Full(Detail<Vec<(&'static str, u64)>>);

impl Problem for Full {
    fn describe(&self, _: &Run, _: &Suspect) -> Text {
        let each: Vec<_> = self
            .0
            .0
            .iter()
            .map(|(name, value)| format!("{name} {value}"))
            .collect();
        Text::new("the link has gone down, or had errors, until its counters were full")
    .because(format!("These stand at their largest value, and count no more: {}.", each.join(", ")))
    .then("Clear them with `perfquery -R`, and run again. If they rise, clean, reseat or replace the cable.")
    }
}

/// Ports whose counters were full before the run, and so could show nothing during it.
pub fn full(run: &Run) -> Vec<Issue> {
    let of_port = |id: PortId| {
        let (counters, mut full) = (&run.opening_facts(id)?.counters, LARGEST_VALUES.to_vec());
        full.retain(|(name, largest)| counters.get(*name) == Some(largest));
        (!full.is_empty()).then(|| {
            Issue::warning(Cause::Counters, Suspect::port(run, id), Full(Detail(full)))
                .named("full")
        })
    };
    run.port_ids().filter_map(of_port).collect()
}

/// The most damaged packets that a healthy link counts in a run. NVSentinel, too, acts at 120 symbol
/// errors an hour. A few in a short run may be chance.
pub(super) fn allowed_damage(run: &Run) -> u64 {
    const AN_HOUR: f64 = 120.0;
    const BY_CHANCE: u64 = 10;
    let first_sitting = run.sittings[0] / 1000;
    let last_sitting = run.sittings[run.sittings.len() - 1] / 1000;
    let seconds = if run.is_watch() {
        60.0
    } else {
        run.latest_moment().seconds() + last_sitting.saturating_sub(first_sitting) as f64
    };
    BY_CHANCE + (AN_HOUR * seconds / 3600.0) as u64
}

/// Whether the port was seen to be down, which has an issue of its own.
fn was_seen_down(run: &Run, port: PortId) -> bool {
    let is_down = |event: &SoakEvent| event.port == port.0 && event.change() == Change::PortDown;
    run.facts(port).is_some_and(|facts| !facts.is_active())
        || run.earlier_counters(port).is_some_and(|own| own.went_down)
        || run.soak.iter().any(is_down)
}

fn damage_at(run: &Run, port: PortId) -> Option<Issue> {
    let suspect = || Suspect::port(run, port);
    let issue = match (
        rise(run, port, CounterKind::Flap),
        rise(run, port, CounterKind::Damage),
    ) {
        (1.., _) if was_seen_down(run, port) => return None,
        // Every transfer may have outlasted the gap by sending again, and the link is at fault all the same.
        (1.., _) => Issue::error(Cause::LinkDown, suspect(), Counted::Retraining)
            .claiming(Claim::BrokenOnce),
        (0, damaged @ 1..) => Issue::new(
            Severity::error_if(damaged > allowed_damage(run)),
            Cause::Counters,
            suspect(),
            Counted::Damage,
        ),
        (0, 0) if rise(run, port, CounterKind::DamageUpstream) > 0 => {
            let problem = statement!(
                "packets arrived that were damaged on another cable, not on its own";
                "Look for the switch port whose symbol_error or port_rcv_errors rises."
            );
            return Some(Issue::note(Cause::Counters, suspect(), problem).named("upstream"));
        }
        (0, 0) => return None,
    };
    Some(issue.about(Topic::Counters).coming_and_going())
}

/// Damaged packets and link flaps.
pub fn damage(run: &Run) -> Vec<Issue> {
    run.port_ids()
        .filter_map(|port| damage_at(run, port))
        .collect()
}
