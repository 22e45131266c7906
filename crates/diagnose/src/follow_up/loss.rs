//! Which flows to count again, to trace, or to confirm with a connection.

use super::pacing::{Tracing, paced};
use super::spread::spread;
use super::survey::TRACES_PER_LINK;
use crate::assessment::Assessment;
use crate::causes::Questions;
use crate::hypothesis::{Effect, Hops, Hypothesis, Place};
use crate::loss::{self, Figures, History, Losses, RailLoss, Spotted};
use crate::routes::{Meeting, Routes, SwitchLink};
use crate::search::Fault;
use crate::trials::{Pair, Trials};
use rdmatrix_plan::flows::{self, Purpose};
use rdmatrix_proto::{Question, Variation};
use rdmatrix_run::Run;
use rdmatrix_run::counts::Flow;
use rdmatrix_run::statistics::most_common;
use std::collections::BTreeSet;

/// A flow speaks for or against a place once it would have lost this many there.
const TELLING: f64 = 4.0;
/// A place is settled when this many of its flows are telling.
const TELLING_FLOWS: usize = 8;
/// How many flows are counted again for one place, and for all of a rail. Fewer flows get more datagrams each.
const FLOWS_OF_PLACE: usize = 12;
const FLOWS_OF_RAIL: usize = 48;
/// A rail that has lost fewer than this may have a fault that few flows meet, or a slight background.
const LOST_TO_KNOW_BACKGROUND: u64 = 30;
/// Follow-up counts of a rail that has no fault yet, which keeps a healthy run's count within 10 s. And of any rail.
const COUNTS_ON_SUSPICION: usize = 3;
const MOST_COUNTS: usize = 7;
/// In each round: lossy flows, those of them whose way back is traced too, and clean flows beside them.
const LOSSY_TRACES: usize = 24;
const TRACES_BACK: usize = 8;
const CLEAN_TRACES: usize = 12;
/// For a rail, beyond those that finding its links may have taken.
const MOST_TRACES: usize = 256;
/// If none of this many traces has found two routers, the rest would not.
const TRACES_IN_VAIN: usize = 16;
const CONFIRMATIONS: usize = 16;
const CONFIRMATIONS_OF_LINK: usize = 8;

/// The survey's flows of the ports that have not been counted.
pub fn flows_of_uncounted(run: &Run) -> Vec<Flow> {
    let least_seen = loss::least_loss_seen(run);
    let mut flows = flows::of_run(run, Purpose::Survey);
    flows.retain(|flow| {
        least_seen[flow.source.index()]
            .and(least_seen[flow.destination.index()])
            .is_none()
    });
    flows
}

#[derive(Default)]
pub struct AfterCounts {
    pub traces: Tracing,
    pub flows: Vec<Flow>,
}

struct Rail<'a> {
    run: &'a Run,
    routes: &'a Routes<'a>,
    loss: &'a RailLoss,
}

impl Rail<'_> {
    fn histories(&self, flows: &[usize]) -> Vec<&History> {
        flows.iter().map(|flow| &self.loss.flows[*flow]).collect()
    }

    fn unaffected(&self, fault: &Spotted) -> Vec<&History> {
        let mut others = Vec::new();
        for (flow, history) in self.loss.flows.iter().enumerate() {
            if fault.flows.binary_search(&flow).is_err() {
                others.push(history);
            }
        }
        others
    }

    /// The other flows that share a port with one of the fault's first few.
    fn beside(&self, fault: &Spotted) -> Vec<&History> {
        let lossy = spread(&self.histories(&fault.flows), FLOWS_OF_PLACE);
        let mut others = self.unaffected(fault);
        others.retain(|other| {
            lossy.iter().any(|own| {
                own.flow.source == other.flow.source
                    || own.flow.destination == other.flow.destination
            })
        });
        others
    }

    /// The other flows of the same pairs. Those that are clean show best that a cable is at fault, and which.
    fn alongside(&self, fault: &Spotted) -> Vec<&History> {
        let pairs: BTreeSet<_> = self
            .histories(&fault.flows)
            .iter()
            .map(|own| own.pair())
            .collect();
        let mut others = self.unaffected(fault);
        others.retain(|other| pairs.contains(&other.pair()));
        others
    }

    /// Flows that would tell whether a cable is the one: those that are known to cross it, planned or not.
    fn over_link(&self, link: SwitchLink, share: f64, is_tied: bool) -> Vec<Flow> {
        let crosses = |pair: Pair, label| {
            self.routes
                .links(pair, label)
                .is_some_and(|links| links.contains(&link))
        };
        let crossing = self
            .loss
            .flows
            .iter()
            .filter(|own| crosses(own.pair(), own.label));
        let (telling, lacking): (Vec<_>, Vec<_>) =
            crossing.partition(|own| own.quiet.expected(share) >= TELLING);
        if telling.len() >= TELLING_FLOWS && !is_tied {
            return Vec::new();
        }
        let mut flows: Vec<_> = lacking.iter().map(|own| own.flow).collect();
        if let SwitchLink::Routed(_) = link {
            self.routes
                .each_known(link, |pair @ (source, destination)| {
                    let is_new = telling.iter().all(|own| own.pair() != pair);
                    if is_new
                        && crosses(pair, self.routes.own_label(pair))
                        && flows::is_worth_counting(self.run, pair)
                    {
                        flows.push(Flow {
                            source,
                            destination,
                            lane: 0,
                        });
                    }
                });
        }
        spread(&flows, TELLING_FLOWS)
    }

    /// Flows are counted again for having lost, so those of a port or a leaf may all cross one cable. These are the
    /// ones that are known to avoid it, unless they have told already.
    fn around_lossiest_link(&self, fault: &Spotted) -> Vec<Flow> {
        let way = |own: &History| self.routes.links(own.pair(), own.label);
        let mut flows = self.histories(&fault.flows);
        let lossy = flows.iter().filter(|own| own.quiet.lost > 0);
        let Some((link, _)) = most_common(lossy.filter_map(|own| way(own)).flatten()) else {
            return Vec::new();
        };
        flows.retain(|own| way(own).is_some_and(|links| !links.contains(&link)));
        let counted: Figures = flows.iter().map(|own| own.quiet).sum();
        if counted.expected(fault.figures.share()) >= TELLING * TELLING_FLOWS as f64 / 2.0 {
            return Vec::new();
        }
        spread(
            &Vec::from_iter(flows.iter().map(|own| own.flow)),
            TELLING_FLOWS,
        )
    }

    fn to_settle(&self, fault: &Spotted, is_doubtful: bool) -> Vec<Flow> {
        let (share, own) = (fault.figures.share(), self.histories(&fault.flows));
        let lacking = |all: &[&History]| {
            let lacking = all
                .iter()
                .filter(|own| own.quiet.expected(share) < TELLING && own.open_outage().is_none());
            spread(
                &lacking.map(|own| own.flow).collect::<Vec<_>>(),
                FLOWS_OF_PLACE,
            )
        };
        let mut flows = Vec::new();
        if is_doubtful {
            flows.extend(spread(&own, FLOWS_OF_PLACE).iter().map(|own| own.flow));
        } else if own
            .iter()
            .filter(|own| own.quiet.expected(share) >= TELLING)
            .count()
            < TELLING_FLOWS
        {
            flows.extend(lacking(&own));
        }
        if fault.is_whole && !is_doubtful && !matches!(fault.place, Place::Link(..)) {
            flows.extend(self.around_lossiest_link(fault));
        }
        let mut links = BTreeSet::new();
        for place in [&fault.place].into_iter().chain(&fault.ties) {
            links.extend(if let Place::Link(link, _) = place {
                Some(*link)
            } else {
                None
            });
        }
        if !fault.is_whole {
            links.extend(
                spread(&own, 2)
                    .iter()
                    .filter_map(|own| self.routes.links(own.pair(), own.label))
                    .flatten(),
            );
            if own.len() < FLOWS_OF_PLACE {
                flows.extend(lacking(&self.beside(fault)));
            }
            let alongside = self.alongside(fault);
            if alongside
                .iter()
                .filter(|own| own.quiet.expected(share) >= TELLING)
                .count()
                < TELLING_FLOWS
            {
                flows.extend(spread(&lacking(&alongside), TELLING_FLOWS));
            }
        }
        for link in links {
            flows.extend(self.over_link(link, share, !fault.ties.is_empty()));
        }
        flows
    }

    /// Flows that lost too little to stand out, on a rail that has lost too little to have a background.
    fn suspicious(&self) -> Vec<Flow> {
        let steady = &self.loss.steady;
        let mut lossy = self.histories(&steady.rest);
        let least_surprise = (lossy.len() as f64).ln() - 1.0;
        lossy.retain(|own| {
            let is_worth_a_look =
                own.quiet.lost > 1 || own.watched.len() <= 2 * self.run.sittings.len();
            let is_surprising = steady.background.lost < LOST_TO_KNOW_BACKGROUND
                || own.quiet.surprise(steady.rate) >= least_surprise;
            own.quiet.lost > 0 && is_worth_a_look && is_surprising
        });
        lossy.sort_by_key(|own| std::cmp::Reverse(own.quiet.lost));
        lossy
            .iter()
            .take(FLOWS_OF_PLACE)
            .map(|own| own.flow)
            .collect()
    }

    fn flows(&self) -> Vec<Flow> {
        let steady = &self.loss.steady;
        let has_fault = !steady.faults.is_empty();
        if self.loss.quiet_counts
            > if has_fault {
                MOST_COUNTS
            } else {
                COUNTS_ON_SUSPICION
            }
        {
            return Vec::new();
        }
        let mut flows = Vec::new();
        for (faults, are_doubtful) in [(&steady.faults, false), (&steady.doubtful, true)] {
            for fault in faults {
                if flows.len() < FLOWS_OF_RAIL {
                    flows.extend(self.to_settle(fault, are_doubtful));
                }
            }
        }
        if flows.is_empty() && self.loss.quiet_counts <= COUNTS_ON_SUSPICION {
            flows = self.suspicious();
        }
        flows
    }

    fn traces(&self) -> Vec<(Pair, u32)> {
        let (run, traced) = (self.run, &self.routes.traced);
        let made = run
            .traces
            .iter()
            .filter(|own| run.ports[own.source as usize].rail == self.loss.rail)
            .count();
        let links = traced
            .links
            .iter()
            .filter(|link| link.rail == self.loss.rail)
            .count();
        if made >= MOST_TRACES + TRACES_PER_LINK * links || (made >= TRACES_IN_VAIN && links == 0) {
            return Vec::new();
        }
        let of_outages = self.loss.interruptions.iter().map(|own| &own.spotted);
        let all: Vec<_> = self.loss.steady.faults.iter().chain(of_outages).collect();
        let is_open = |own: &&&Spotted| match own.place {
            Place::Link(..) => !own.ties.is_empty(),
            _ => !own.is_whole,
        };
        let untraced = |all: Vec<&History>| {
            let flows = all.into_iter().map(|own| (own.pair(), own.label));
            Vec::from_iter(flows.filter(|(pair, label)| {
                !traced.was_asked(*pair, *label) && self.routes.can_trace(*pair)
            }))
        };
        let (mut lossy, mut clean) = (Vec::new(), Vec::new());
        for fault in all.iter().filter(is_open) {
            lossy.extend(untraced(self.histories(&fault.flows)));
            let is_telling = |own: &&History| own.quiet.expected(fault.figures.share()) >= TELLING;
            for others in [self.alongside(fault), self.beside(fault)] {
                clean.extend(spread(
                    &untraced(others.into_iter().filter(is_telling).collect()),
                    CLEAN_TRACES,
                ));
            }
        }
        // The lossy flows that a cable is taken to explain may cross another.
        if all.iter().any(|own| is_open(&own)) {
            for fault in &all {
                let mut possible = self.histories(&fault.possible);
                possible.retain(|own| {
                    own.quiet.share() >= fault.figures.share() / 2.0 || !own.breaks.is_empty()
                });
                lossy.extend(spread(&untraced(possible), LOSSY_TRACES / 2));
            }
        }
        let mut flows = spread(&lossy, LOSSY_TRACES);
        // A cable's near address shows only in a trace that comes the other way.
        let back = spread(&flows, TRACES_BACK)
            .into_iter()
            .map(|((a, b), label)| ((b, a), label));
        flows.extend(Vec::from_iter(
            back.filter(|(pair, label)| !traced.was_asked(*pair, *label)),
        ));
        flows.extend(spread(&clean, 2 * CLEAN_TRACES));
        flows
    }
}

/// Nothing is left once each loss has its place, or the bounds are reached.
pub fn after_counts(run: &Run) -> AfterCounts {
    let routes = Routes::new(run, &Trials::new(run));
    let (mut next, mut traces) = (AfterCounts::default(), Vec::new());
    for loss in &Losses::new(&Hops::new(run, &routes)).rails {
        let rail = Rail {
            run,
            routes: &routes,
            loss,
        };
        next.flows.extend(rail.flows());
        traces.extend(BTreeSet::from_iter(rail.traces()));
    }
    next.traces = paced(run, &routes, traces);
    next.flows
        .retain(|flow| flows::is_worth_counting(run, flow.pair()));
    next
}

/// Whether datagrams have answered all that would be asked of a dead cable: that it was still dead after the matrix, and
/// that other flows of its pairs get through.
pub(super) fn has_settled(assessment: &Assessment<'_>, fault: &Fault) -> bool {
    let Hypothesis {
        place: Place::Link(link @ SwitchLink::Traced(_), _),
        effect: Effect::DropsAll,
        ..
    } = fault.hypothesis
    else {
        return false;
    };
    let may_cross = |own: &&History| {
        assessment
            .routes
            .meeting(link, own.pair(), own.label..own.label + 1)
            != Meeting::No
    };
    let has_both = |of_pair: &[History]| {
        let mut silent = of_pair.iter().filter(|own| own.open_outage().is_some());
        silent.any(|own| may_cross(&own)) && of_pair.iter().any(|own| own.open_outage().is_none())
    };
    let mut pairs = assessment
        .losses
        .rails
        .iter()
        .flat_map(|rail| rail.flows.chunk_by(|a, b| a.pair() == b.pair()));
    fault.ties.is_empty() && pairs.any(has_both)
}

/// The pair's own flow shows whether the others pass.
fn confirm(questions: &mut Questions<'_>, silent: &History) {
    for label in [silent.label, questions.all.routes.own_label(silent.pair())] {
        questions.reach(silent.pair(), Variation::Flow { label });
    }
}

/// A filter may treat datagrams and connections differently, so a connection is tried on the way of a few silent flows.
pub(super) fn confirm_silence(questions: &mut Questions<'_>, assessment: &Assessment<'_>) {
    let all = questions.all;
    for (rail, open) in assessment
        .losses
        .rails
        .iter()
        .zip(&assessment.open_silences)
    {
        let was_tried = |flow: &usize| {
            let own = &rail.flows[*flow];
            all.trials
                .attempts(own.pair(), Question::Flow)
                .any(|trial| trial.parameter == own.label)
        };
        let is_of_link = |own: &&Spotted| matches!(own.place, Place::Link(..));
        for spotted in rail.silent.iter().filter(is_of_link) {
            // It takes several pairs to blame a cable, whatever else may explain each of them.
            let mut flows: Vec<_> = spotted
                .flows
                .iter()
                .map(|flow| &rail.flows[*flow])
                .collect();
            flows.dedup_by_key(|own| own.pair());
            for own in spread(&flows, CONFIRMATIONS_OF_LINK) {
                confirm(questions, own);
            }
        }
        for spotted in rail
            .silent
            .iter()
            .filter(|own| !is_of_link(own) && !own.flows.iter().any(was_tried))
        {
            let flows: Vec<_> = spotted
                .flows
                .iter()
                .filter(|flow| open.contains(flow))
                .map(|flow| &rail.flows[*flow])
                .collect();
            for own in spread(&flows, CONFIRMATIONS) {
                confirm(questions, own);
            }
        }
    }
}
