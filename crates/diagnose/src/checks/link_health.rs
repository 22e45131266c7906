//! A host's link that is wearing out: it flaps, has bit errors, runs hot, or pauses its switch.

use super::counters::{Rises, allowed_damage};
use crate::issue::{Cause, Detail, Evidence, Issue, Problem, Severity, Suspect, Text, Topic};
use rdmatrix_plan::rails::is_same_kind_of_port;
use rdmatrix_policy::Policy;
use rdmatrix_proto::{CounterKind, PortFacts};
use rdmatrix_run::statistics::percentile_of;
use rdmatrix_run::{PortId, Run};
use rdmatrix_text::words;
use std::collections::BTreeMap;
use std::time::Duration;

/// NVIDIA suspects a link that has gone down twice in a day. The counters do not say when it did, so it takes this many
/// times more than similar links, and no fewer than one in this long.
const FLAPS_BEYOND_USUAL: u64 = 2;
const SECONDS_PER_FLAP: f64 = 14.0 * 86_400.0;
/// InfiniBand's counter stops here, which has a warning of its own.
const FULL_FLAPS: u64 = 255;
/// The usual error correction fails from about 2.4e-4. Healthy links differ a thousandfold, far below that.
const WORN_BIT_ERROR_RATE: f64 = 1e-5;
/// How far a link has to stand out from similar ones, in corrected bits or in pause frames.
const TIMES_SIMILAR: f64 = 100.0;
const LEAST_PAUSE_FRAMES: f64 = 10_000.0;
/// The top of the range that commercial modules are made for.
const HOT_CELSIUS: f64 = 70.0;

#[derive(PartialEq, PartialOrd)]
enum Wear {
    Flaps {
        times: u64,
        usual: Detail<Option<u64>>,
        uptime: Detail<Option<Duration>>,
        limit: Option<u64>,
    },
    Uncorrected,
    Corrected(Detail<[f64; 2]>),
    AboveLimit {
        rate: Detail<f64>,
        limit: f64,
    },
    Hot {
        celsius: i32,
    },
    PauseStorm,
    ManyPauses,
    /// With the policy's key.
    NoCounter(&'static str),
}

impl Problem for Wear {
    fn describe(&self, run: &Run, suspect: &Suspect) -> Text {
        const CLEAN: &str = "Clean, reseat or replace the cable and its modules.";
        const DRAIN: &str = "Its host takes packets in too slowly. Check the card's PCIe link, and the host's memory and power settings.";
        let rises = || Rises(suspect.ports[0]).describe(run);
        match self {
            Self::Flaps { times, usual, uptime, limit } => Text::new(format!("the link had gone down {} before the run", words::count(*times as usize, "time")))
                .because_of_each(usual.0.map(|usual| format!("Similar links had gone down {}.", words::count(usual as usize, "time"))))
                .because_of_each(uptime.0.map(|uptime| format!("Its host has been up for {}.", words::time(uptime))))
                .because_of_each(limit.map(|limit| format!("The policy's links.max_flaps allows {limit}.")))
                .then("Unless someone has had the cable out that often, clean, reseat or replace it and its modules."),
            Self::Uncorrected => Text::new("bits arrived with errors that could not be corrected").because(rises()).then(CLEAN),
            Self::Corrected(Detail([own, usual])) => Text::new("error correction is near its limit")
                .because(format!("It mends {own:.1e} of the bits, and on similar links {usual:.1e}. It fails from about 2.4e-4."))
                .then(CLEAN),
            Self::AboveLimit { rate, limit } => Text::new(format!("its bit error rate is above the policy's links.max_bit_error_rate of {limit:e}"))
                .because(format!("It was {:.1e} during the run.", rate.0))
                .because(rises())
                .then(CLEAN),
            Self::Hot { celsius } => Text::new(format!("its module is at {celsius} °C")).then("Check the air that reaches the card. If the other modules are cool, replace this one."),
            Self::PauseStorm => Text::new("it paused its switch for so long that the card reported a storm").because(rises()).then(DRAIN),
            Self::ManyPauses => Text::new("it pauses its switch far more than similar ports do").because(rises()).then(DRAIN),
            Self::NoCounter(key) => Text::new(format!("the policy's {key} needs a counter that the port does not have")).then("Take the key out of the policy, or leave these ports out."),
        }
    }
}

/// The greatest of the counters that `is_wanted` picks. Several of them may count the same events.
fn greatest<'a>(
    counters: impl IntoIterator<Item = (&'a str, u64)>,
    is_wanted: impl Fn(&str) -> bool,
) -> Option<u64> {
    counters
        .into_iter()
        .filter(|(name, _)| is_wanted(name))
        .map(|(_, value)| value)
        .max()
}

fn totals(facts: &PortFacts) -> impl Iterator<Item = (&str, u64)> {
    facts
        .counters
        .iter()
        .map(|(name, value)| (name.as_str(), *value))
}

fn is_uncorrected(name: &str) -> bool {
    matches!(
        CounterKind::of(name),
        Some(CounterKind::Uncorrected | CounterKind::Damage)
    )
}

/// What one port's counters show. A figure is `None` without its counter.
struct Health<'a> {
    port: PortId,
    facts: &'a PortFacts,
    rises: Vec<(&'a str, u64)>,
    /// Before the run.
    flaps: Option<u64>,
    uptime: Option<f64>,
    /// Of the bits since boot.
    corrected_share: Option<f64>,
    /// Of the bits during the run.
    uncorrected_share: Option<f64>,
    pauses_sent: Option<f64>,
}

impl<'a> Health<'a> {
    fn of(run: &'a Run, (port, facts): (PortId, &'a PortFacts)) -> Self {
        let (host, rises) = (run.host_of(port), run.counter_rises(port));
        let [opened, uptime] =
            [&host.opening, &host.facts].map(|own| own.as_ref().and_then(|facts| facts.uptime_s));
        let bits_in = |seconds: f64| Some(facts.link_gbps()? * 1e9 * seconds.max(1.0));
        let of_kind = |kind| move |name: &str| CounterKind::of(name) == Some(kind);
        let bits = greatest(totals(facts), of_kind(CounterKind::Bits))
            .filter(|bits| *bits > 0)
            .map(|bits| bits as f64)
            .or(uptime.and_then(bits_in));
        let corrected = greatest(totals(facts), |name| {
            of_kind(CounterKind::Corrected)(name) && name.contains("bits")
        });
        let seconds = opened
            .zip(uptime)
            .map_or(0.0, |(opened, now)| now - opened)
            .max(run.latest_moment().seconds());
        let uncorrected = greatest(totals(facts), is_uncorrected)
            .map(|_| greatest(rises.iter().copied(), is_uncorrected).unwrap_or(0));
        let is_pause_sent = |name: &str| {
            name.starts_with("tx_")
                && (name.ends_with("_pause")
                    || ["tx_pause_frames", "tx_pause_ctrl_phy"].contains(&name))
        };
        Self {
            port,
            facts,
            flaps: greatest(totals(run.opening_facts(port).unwrap_or(facts)), |name| {
                of_kind(CounterKind::Flap)(name) && name != "link_error_recovery"
            }),
            uptime,
            corrected_share: corrected
                .zip(bits)
                .map(|(corrected, bits)| corrected as f64 / bits),
            uncorrected_share: uncorrected
                .zip(bits_in(seconds))
                .map(|(errors, bits)| errors as f64 / bits),
            pauses_sent: greatest(totals(facts), is_pause_sent)
                .map(|_| greatest(rises.iter().copied(), is_pause_sent).unwrap_or(0) as f64),
            rises,
        }
    }

    fn rise(&self, is_wanted: impl Fn(&str) -> bool) -> u64 {
        greatest(self.rises.iter().copied(), is_wanted).unwrap_or(0)
    }
}

/// What a port's counters say of its link, with a title for each figure that they give.
pub fn link_health(run: &Run, port: PortId) -> Vec<(&'static str, String)> {
    let Some(facts) = run.facts(port) else {
        return Vec::new();
    };
    let own = Health::of(run, (port, facts));
    let share = |share: f64| {
        if share > 0.0 {
            format!("{share:.1e}")
        } else {
            "0".to_owned()
        }
    };
    let figures = [
        (
            "Link went down",
            own.flaps
                .map(|times| format!("{} before the run", words::count(times as usize, "time"))),
        ),
        (
            "Corrected bits",
            own.corrected_share
                .map(|own| format!("{} of all since boot", share(own))),
        ),
        (
            "Bit error rate",
            own.uncorrected_share
                .map(|own| format!("{} during the run", share(own))),
        ),
        (
            "Pause frames",
            own.pauses_sent
                .map(|count| format!("{} sent during the run", words::grouped(count as usize))),
        ),
        (
            "Module",
            facts.module_celsius.map(|celsius| format!("{celsius} °C")),
        ),
    ];
    figures
        .into_iter()
        .filter_map(|(title, value)| Some((title, value?)))
        .collect()
}

/// The medians of similar ports.
#[derive(Clone, Copy, Default)]
struct Usual {
    flaps: Option<u64>,
    corrected_share: Option<f64>,
    pauses_sent: Option<f64>,
}

impl Usual {
    fn of<'a>(similar: impl Iterator<Item = &'a Health<'a>> + Clone) -> Self {
        if similar.clone().count() < 2 {
            return Self::default();
        }
        Self {
            flaps: percentile_of(similar.clone().filter_map(|own| own.flaps), 49),
            corrected_share: percentile_of(
                similar.clone().filter_map(|own| own.corrected_share),
                49,
            ),
            pauses_sent: percentile_of(similar.filter_map(|own| own.pauses_sent), 49),
        }
    }
}

/// A cable that was pulled on purpose counts too, and the count stays until a reboot. So only a policy makes it an error.
fn flapping(own: &Health<'_>, usual: Usual, limit: Option<u64>) -> Option<(Severity, Wear)> {
    let times = own.flaps?;
    // A switch that reboots takes all its links down, and every link may go down once at boot.
    let beyond = times.saturating_sub(usual.flaps.unwrap_or(0).max(1));
    let can_be_weighed = usual.flaps.is_some() || own.uptime.is_some();
    let stands_out = can_be_weighed
        && beyond >= FLAPS_BEYOND_USUAL
        && times != FULL_FLAPS
        && own
            .uptime
            .is_none_or(|uptime| beyond as f64 >= uptime / SECONDS_PER_FLAP);
    let uptime = Detail(
        own.uptime
            .and_then(|seconds| Duration::try_from_secs_f64(seconds.round()).ok()),
    );
    let wear = Wear::Flaps {
        times,
        usual: Detail(usual.flaps),
        uptime,
        limit,
    };
    limit
        .map_or(stands_out, |limit| times > limit)
        .then_some((Severity::error_if(limit.is_some()), wear))
}

fn bit_errors(
    run: &Run,
    own: &Health<'_>,
    usual: Usual,
    limit: Option<f64>,
) -> Option<(Severity, Wear)> {
    if let Some((rate, limit)) = own
        .uncorrected_share
        .zip(limit)
        .filter(|(rate, limit)| rate > limit)
    {
        return Some((
            Severity::Error,
            Wear::AboveLimit {
                rate: Detail(rate),
                limit,
            },
        ));
    }
    if let errors @ 1.. = own.rise(|name| CounterKind::of(name) == Some(CounterKind::Uncorrected)) {
        return Some((
            Severity::error_if(errors > allowed_damage(run)),
            Wear::Uncorrected,
        ));
    }
    let (share, usual) = own.corrected_share.zip(usual.corrected_share)?;
    (share >= WORN_BIT_ERROR_RATE && share >= TIMES_SIMILAR * usual)
        .then_some((Severity::Warning, Wear::Corrected(Detail([share, usual]))))
}

fn heat(facts: &PortFacts) -> Option<(Severity, Wear)> {
    let celsius = facts.module_celsius?;
    let is_critical = facts
        .module_critical_celsius
        .is_some_and(|critical| celsius >= critical);
    (celsius >= HOT_CELSIUS || is_critical).then_some((
        Severity::error_if(is_critical),
        Wear::Hot {
            celsius: celsius as i32,
        },
    ))
}

/// A port that is paused shows congestion beyond it, and an incast makes every port pause. Neither is the port's fault.
fn pauses(run: &Run, own: &Health<'_>, usual: Usual) -> Option<(Severity, Wear)> {
    if own.rise(|name| name.starts_with("tx_pause_storm")) > 0 {
        return Some((
            Severity::error_if(own.rise(|name| name == "tx_pause_storm_error_events") > 0),
            Wear::PauseStorm,
        ));
    }
    let (sent, usual) = own.pauses_sent.zip(usual.pauses_sent)?;
    (sent >= LEAST_PAUSE_FRAMES && sent >= TIMES_SIMILAR * usual && run.settings.incast == 0)
        .then_some((Severity::Warning, Wear::ManyPauses))
}

fn issues_of(run: &Run, policy: &Policy, own: &Health<'_>, usual: Usual) -> Vec<Issue> {
    let issue = |cause, found: Option<(Severity, Wear)>| {
        found
            .map(|(severity, wear)| Issue::new(severity, cause, Suspect::port(run, own.port), wear))
    };
    let of_bits = issue(
        Cause::LinkErrors,
        bit_errors(run, own, usual, policy.links.max_bit_error_rate),
    );
    let all = [
        issue(
            Cause::Flapping,
            flapping(own, usual, policy.links.max_flaps),
        ),
        of_bits.map(|issue| {
            Issue {
                comes_and_goes: own.rise(is_uncorrected) > 0,
                ..issue
            }
            .about(Topic::Counters)
        }),
        issue(Cause::LinkErrors, heat(own.facts)).map(|issue| issue.named("temperature")),
        issue(Cause::Pause, pauses(run, own, usual)),
    ];
    all.into_iter().flatten().collect()
}

pub fn check(run: &Run, policy: &Policy) -> Vec<Issue> {
    let all: Vec<_> = run
        .active_ports()
        .map(|port| Health::of(run, port))
        .collect();
    let (mut issues, mut of_rails) = (Vec::new(), BTreeMap::new());
    for own in &all {
        let rail = run.port(own.port).rail;
        let usual = match run.hosts.len() {
            1 => Usual::of(
                all.iter()
                    .filter(|other| is_same_kind_of_port(own.facts, other.facts)),
            ),
            _ => *of_rails.entry(rail).or_insert_with(|| {
                Usual::of(all.iter().filter(|other| run.port(other.port).rail == rail))
            }),
        };
        issues.extend(issues_of(run, policy, own, usual));
    }
    let mut require = |key: &'static str, is_set: bool, lacks: fn(&Health<'_>) -> bool| {
        let lacking: Vec<_> = all
            .iter()
            .filter(|own| is_set && lacks(own))
            .map(|own| own.port)
            .collect();
        if !lacking.is_empty() {
            issues.push(
                Issue::unmeasured(
                    Cause::Policy,
                    Suspect::ports(run, lacking),
                    Wear::NoCounter(key),
                )
                .named(key),
            );
        }
    };
    require("links.max_flaps", policy.links.max_flaps.is_some(), |own| {
        own.flaps.is_none()
    });
    require(
        "links.max_bit_error_rate",
        policy.links.max_bit_error_rate.is_some(),
        |own| own.uncorrected_share.is_none(),
    );
    issues
}
