//! Finds where datagrams are lost, by likelihood.
//!
//! It takes, again and again, the place whose flows are least likely at the rate of all others, provided that they lose
//! alike. What is left at the end is the background. A place is a fault if it stands far above that.

use super::figures::{Figures, is_spared, lose_alike};
use super::places::{Places, Spot};
use super::unplaced;
use crate::hypothesis::{Hop, Place};
use crate::issue::Direction;
use crate::routes::{Meeting, SwitchLink};
use crate::trials::Pair;

use rdmatrix_run::time::Moment;
use rustc_hash::{FxHashMap, FxHashSet};

/// A fault loses at least this many times as much as the background.
pub const TIMES_BACKGROUND: f64 = 4.0;
/// A link that meets its standard's bit error rate of 10^-12 loses a hundredth of this share of full packets.
const LEAST_SHARE: f64 = 3e-6;
/// Fewer may be one mishap.
const FEWEST_LOST: u64 = 8;
/// Real losses come in bursts. So fewer than this have to show again in a second count.
const FEWEST_LOST_AT_ONCE: u64 = 30;
/// Chance then gives a fault on about one rail in a thousand that has any background loss.
const SURPRISE_OF_FAULT: f64 = 7.0;
/// A place is set aside on much less, so that many faults together do not pass for the background.
const SURPRISE_TO_SET_ASIDE: f64 = 3.0;
const TIMES_TO_SET_ASIDE: f64 = 1.3;
const FEWEST_TO_SET_ASIDE: u64 = 3;
/// Another place that has this share of a fault's losses, and is nearly as likely, is tied with it.
const SHARE_OF_TIE: f64 = 0.9;
/// Traces may take other ways than their flows. Then one cable is given only lossy flows with at most this chance.
const CHANCE_OF_STRAY_TRACES: f64 = 0.005;
/// A flow that lost less than this share of what it should have, and should have lost a few, is clean.
const SHARE_OF_CLEAN: f64 = 0.25;
const FEW: f64 = 3.0;

/// One flow.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    /// Its place among the rail's flows.
    pub flow: usize,
    pub pair: Pair,
    pub label: u32,
    pub figures: Figures,
    /// As in `History`, as is the next.
    pub first: Figures,
    pub lost_in: Option<(Moment, Moment)>,
}

/// A place that loses datagrams.
#[derive(Clone)]
pub(crate) struct Spotted {
    pub place: Place,
    pub direction: Direction,
    /// Others that explain the same as well.
    pub ties: Vec<Place>,
    /// All the flows through it lose alike. Otherwise only `flows` do, and the place is what they have in common.
    pub is_whole: bool,
    /// The flows that show it, and their figures.
    pub flows: Vec<usize>,
    pub figures: Figures,
    /// The flows that have not been traced, and may pass it.
    pub possible: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Located {
    pub faults: Vec<Spotted>,
    /// Places that stand out, but not yet enough.
    pub doubtful: Vec<Spotted>,
    /// The flows that no fault touches, and their figures.
    pub rest: Vec<usize>,
    pub background: Figures,
    /// The share that those lose, if none has more weight for having been counted longer.
    pub rate: f64,
}

/// The flows that nothing explains yet.
struct Pool<'a> {
    samples: &'a [Sample],
    /// A flow is counted again because it lost something, or may have. So the background goes by each flow's first
    /// count, and none weighs more than this many datagrams.
    most_weight: f64,
    has: Vec<bool>,
}

impl<'a> Pool<'a> {
    fn new(samples: &'a [Sample]) -> Self {
        let mut sent: Vec<_> = samples.iter().map(|sample| sample.first.sent).collect();
        sent.sort_unstable();
        // By datagrams and not by flows, since the search for cables adds very many that are counted briefly.
        let (quarter, mut sum) = (sent.iter().sum::<u64>() / 4, 0);
        let usual = sent.into_iter().find(|own| {
            sum += own;
            sum >= quarter
        });
        Self {
            samples,
            most_weight: usual.unwrap_or(0).max(1) as f64,
            has: vec![true; samples.len()],
        }
    }

    fn all(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.samples.len()).filter(|index| self.has[*index])
    }

    fn of<'s>(&'s self, members: &'s [usize]) -> impl Iterator<Item = usize> + Clone + 's {
        members.iter().copied().filter(|index| self.has[*index])
    }

    fn figures(&self, members: impl Iterator<Item = usize>) -> Figures {
        members.map(|index| self.samples[index].figures).sum()
    }

    /// Sent and lost.
    fn weighted(&self, members: impl Iterator<Item = usize>) -> (f64, f64) {
        let (mut sent, mut lost) = (0.0, 0.0);
        for index in members {
            let figures = self.samples[index].first;
            let weight = self.most_weight.min(figures.sent as f64);
            (sent, lost) = (sent + weight, lost + weight * figures.share());
        }
        (sent, lost)
    }

    fn rate(&self) -> f64 {
        rate_of(self.weighted(self.all()))
    }

    fn set(&mut self, members: &[usize], has: bool) {
        for index in members {
            self.has[*index] = has;
        }
    }

    /// Takes out the flows that stand out by themselves, and gives them.
    fn trim(&mut self) -> Vec<usize> {
        let (mut taken, least) = (
            Vec::new(),
            (self.samples.len() as f64).ln() + SURPRISE_TO_SET_ASIDE,
        );
        loop {
            let rate = self.rate();
            let outliers: Vec<_> = self
                .all()
                .filter(|index| stands_out(self.samples[*index].figures, rate, least))
                .collect();
            if outliers.is_empty() {
                return taken;
            }
            self.set(&outliers, false);
            taken.extend(outliers);
        }
    }
}

/// Half a datagram is added, since seeing no loss does not show that there is none.
fn rate_of((sent, lost): (f64, f64)) -> f64 {
    (lost.max(0.0) + 0.5) / sent.max(1.0)
}

fn stands_out(figures: Figures, rate: f64, least_surprise: f64) -> bool {
    figures.lost >= FEWEST_TO_SET_ASIDE
        && figures.share() >= TIMES_TO_SET_ASIDE * rate
        && figures.surprise(rate) >= least_surprise
}

fn is_far_above(figures: Figures, rate: f64) -> bool {
    figures.share() >= (TIMES_BACKGROUND * rate).max(LEAST_SHARE)
}

/// Among so many places, the one that looks worst by chance has about the logarithm of their number.
fn is_fault(samples: &[Sample], own: &Spotted, rate: f64, places: usize) -> bool {
    let (figures, mut counts) = (
        own.figures,
        own.flows.iter().filter_map(|index| samples[*index].lost_in),
    );
    let is_repeated = counts
        .next()
        .is_some_and(|(first, last)| first != last || counts.any(|other| other != (first, last)));
    figures.lost
        >= if is_repeated {
            FEWEST_LOST
        } else {
            FEWEST_LOST_AT_ONCE
        }
        && is_far_above(figures, rate)
        && figures.surprise(rate) >= (places as f64).ln() + SURPRISE_OF_FAULT
}

struct Candidate {
    spot: Spot,
    members: Vec<usize>,
}

fn candidates(places: &Places<'_>, samples: &[Sample]) -> Vec<Candidate> {
    let mut members: FxHashMap<Spot, Vec<usize>> = FxHashMap::default();
    for (index, sample) in samples.iter().enumerate() {
        for spot in places.spots(sample.pair, sample.label) {
            members.entry(spot).or_default().push(index);
        }
    }
    let mut all: Vec<_> = members
        .into_iter()
        .map(|(spot, members)| Candidate { spot, members })
        .collect();
    all.sort_unstable_by_key(|candidate| candidate.spot);
    all
}

fn is_port(spot: Spot) -> bool {
    matches!(spot, Spot::Hop(Hop::From(_) | Hop::To(_)))
}

/// Whether the traces sort the flows that could take the cable into lossy and clean too well for chance.
fn traces_agree(places: &Places<'_>, pool: &Pool<'_>, link: usize, members: &[usize]) -> bool {
    let (routes, share) = (places.hops.routes, pool.figures(pool.of(members)).share());
    let is_lossy = |own: &Sample| own.figures.share() > SHARE_OF_CLEAN * share;
    let (mut lossy, mut all) = (0.0, 0.0);
    for own in pool.all().map(|index| &pool.samples[index]) {
        if routes.traced.way(own.pair, own.label).is_some()
            && routes.traced.may_cross(link, own.pair)
        {
            lossy += f64::from(u8::from(is_lossy(own)));
            all += f64::from(u8::from(
                is_lossy(own) || own.figures.expected(share) >= FEW,
            ));
        }
    }
    let on_cable = pool
        .of(members)
        .filter(|index| is_lossy(&pool.samples[*index]))
        .count();
    let chance: f64 = (0..on_cable)
        .map(|drawn| (lossy - drawn as f64) / (all - drawn as f64))
        .product();
    chance <= CHANCE_OF_STRAY_TRACES
}

/// Whether nothing smaller would do: a port needs two peers, and a switch or a traced cable more than one port.
fn is_warranted(places: &Places<'_>, pool: &Pool<'_>, candidate: &Candidate) -> bool {
    let lossy = pool
        .of(&candidate.members)
        .map(|index| &pool.samples[index])
        .filter(|own| own.figures.lost > 0);
    let pairs: FxHashSet<Pair> = lossy.map(|own| own.pair).collect();
    let has_several =
        |end: fn(&Pair) -> _| pairs.iter().map(end).collect::<FxHashSet<_>>().len() > 1;
    let has_no_common_port = || has_several(|pair| pair.0) && has_several(|pair| pair.1);
    match candidate.spot {
        Spot::Link(SwitchLink::Traced(link)) => {
            has_no_common_port() && traces_agree(places, pool, link, &candidate.members)
        }
        Spot::Link(SwitchLink::Routed(_)) | Spot::Hop(Hop::From(_) | Hop::To(_)) => {
            pairs.len() >= 2
        }
        Spot::Hop(_) | Spot::Leaf(..) => has_no_common_port(),
    }
}

/// Whether the flows of a wider place lose only where they cross one cable. Each flow may have too few datagrams to
/// show that by itself.
fn is_parted_by_cable(places: &Places<'_>, pool: &Pool<'_>, candidate: &Candidate) -> bool {
    if matches!(candidate.spot, Spot::Link(_)) {
        return false;
    }
    let mut all = Figures::default();
    let mut on_links: FxHashMap<SwitchLink, Figures> = FxHashMap::default();
    for own in pool
        .of(&candidate.members)
        .map(|index| &pool.samples[index])
    {
        let Some(links) = places.hops.routes.links(own.pair, own.label) else {
            continue;
        };
        all += own.figures;
        for link in links {
            *on_links.entry(link).or_default() += own.figures;
        }
    }
    on_links.into_values().any(|on_link| {
        let others = Figures {
            sent: all.sent - on_link.sent,
            lost: all.lost - on_link.lost,
        };
        others.share() < SHARE_OF_CLEAN * on_link.share() && is_spared(others, on_link)
    })
}

/// The best place, and those that are tied with it.
fn best<'c>(
    places: &Places<'_>,
    pool: &Pool<'_>,
    candidates: &[&'c Candidate],
) -> Vec<&'c Candidate> {
    let all = pool.weighted(pool.all());
    let mut ranked = Vec::new();
    for &candidate in candidates {
        let (figures, own) = (
            pool.figures(pool.of(&candidate.members)),
            pool.weighted(pool.of(&candidate.members)),
        );
        let rate = rate_of((all.0 - own.0, all.1 - own.1));
        if all.0 - own.0 >= 1.0 && stands_out(figures, rate, SURPRISE_TO_SET_ASIDE) {
            ranked.push((figures.surprise(rate), rate, candidate));
        }
    }
    // The sort is stable, and of two places with the same flows a port is the likelier.
    ranked.sort_by_key(|(.., candidate)| !is_port(candidate.spot));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut fitting = ranked.into_iter().filter(|(_, rate, candidate)| {
        let flows = pool
            .of(&candidate.members)
            .map(|index| pool.samples[index].figures);
        lose_alike(flows, *rate)
            && is_warranted(places, pool, candidate)
            && !is_parted_by_cable(places, pool, candidate)
    });
    let Some((surprise, _, first)) = fitting.next() else {
        return Vec::new();
    };
    let lost = pool.figures(pool.of(&first.members)).lost as f64;
    let is_tied = |other: &&Candidate| {
        let shared = pool
            .of(&first.members)
            .filter(|index| other.members.binary_search(index).is_ok());
        !is_port(first.spot)
            && std::mem::discriminant(&first.spot) == std::mem::discriminant(&other.spot)
            && !is_port(other.spot)
            && pool.figures(shared).lost as f64 >= SHARE_OF_TIE * lost
    };
    let near = fitting.take_while(|(own, ..)| *own >= surprise - SURPRISE_TO_SET_ASIDE);
    [first]
        .into_iter()
        .chain(near.map(|(.., other)| other).filter(is_tied))
        .collect()
}

/// Until `locate` ends, the flows of what it finds are indices into the samples.
fn set_aside(places: &Places<'_>, pool: &mut Pool<'_>, candidates: &[Candidate]) -> Vec<Spotted> {
    let is_lossy =
        |own: &&Candidate| pool.figures(own.members.iter().copied()).lost >= FEWEST_TO_SET_ASIDE;
    let (lossy, mut found): (Vec<_>, _) =
        (candidates.iter().filter(is_lossy).collect(), Vec::new());
    while let [first, ties @ ..] = &best(places, pool, &lossy)[..] {
        let ((place, direction), flows) = (
            places.place(first.spot),
            Vec::from_iter(pool.of(&first.members)),
        );
        pool.set(&flows, false);
        found.push(Spotted {
            place,
            direction,
            ties: ties.iter().map(|tie| places.place(tie.spot).0).collect(),
            is_whole: true,
            figures: pool.figures(flows.iter().copied()),
            flows,
            possible: Vec::new(),
        });
    }
    found
}

/// A flow that has not been traced, and may cross one of the cables, is no evidence of anything else.
fn set_aside_possible(places: &Places<'_>, pool: &mut Pool<'_>, faults: &mut [Spotted]) {
    for own in faults {
        let Place::Link(link, _) = own.place else {
            continue;
        };
        let may_pass = |index: &usize| {
            let Sample { pair, label, .. } = pool.samples[*index];
            places.hops.routes.meeting(link, pair, label..label + 1) == Meeting::Maybe
        };
        own.possible.extend(pool.all().filter(may_pass));
        pool.set(&own.possible, false);
    }
}

pub(super) fn locate(places: &Places<'_>, samples: &[Sample]) -> Located {
    let (mut pool, candidates) = (Pool::new(samples), candidates(places, samples));
    let mut faults = set_aside(places, &mut pool, &candidates);
    // All that was set aside has lowered the rate of the rest. So what stays is judged again, once the others are back.
    let mut doubtful = Vec::new();
    let rate = loop {
        set_aside_possible(places, &mut pool, &mut faults);
        let outliers = pool.trim();
        let (rate, known) = (pool.rate(), doubtful.len());
        pool.set(&outliers, true);
        doubtful
            .extend(faults.extract_if(.., |own| !is_fault(samples, own, rate, candidates.len())));
        for own in &doubtful[known..] {
            pool.set(&own.flows, true);
            pool.set(&own.possible, true);
        }
        if doubtful.len() == known {
            break rate;
        }
    };
    doubtful.retain(|own| {
        is_far_above(own.figures, rate)
            && own.figures.surprise(rate) >= (candidates.len() as f64).ln()
    });

    let mut outliers = pool.trim();
    let rate = pool.rate();
    pool.set(&outliers, true);
    outliers.retain(|index| is_far_above(samples[*index].figures, rate));
    outliers.sort_unstable();
    for own in unplaced::group(places, samples, outliers) {
        if is_fault(samples, &own, rate, samples.len()) {
            let touched: Vec<_> = pool
                .all()
                .filter(|index| unplaced::may_touch(places, &own, samples[*index].pair))
                .collect();
            pool.set(&touched, false);
            faults.push(own);
        } else {
            doubtful.push(own);
        }
    }
    for own in faults.iter_mut().chain(&mut doubtful) {
        for index in own.flows.iter_mut().chain(&mut own.possible) {
            *index = samples[*index].flow;
        }
    }
    Located {
        faults,
        doubtful,
        rest: pool.all().map(|index| samples[index].flow).collect(),
        background: pool.figures(pool.all()),
        rate: pool.rate(),
    }
}
