//! In a watch, a place through which nothing gets now. It has the cause that a run would give it.

use super::interrupted::moment_words;
use super::{direction_words, identity, joined};
use crate::hypothesis::Place;
use crate::issue::{Cause, Detail, Direction, Issue, Outage, Problem, Suspect, Text, Topic};
use crate::loss::{RailLoss, Spotted};
use crate::routes::SwitchLink;
use crate::search::Ledger;
use crate::suspects::description::{arrow, next_step};
use crate::trials::Pair;
use rdmatrix_proto::Question;
use rdmatrix_run::Run;
use rdmatrix_run::time::Moment;
use rdmatrix_text::words;
use std::collections::BTreeMap;

struct Seen {
    place: Place,
    flows: usize,
    example: Pair,
    began: Option<Moment>,
}

#[derive(PartialEq, PartialOrd)]
struct Silent(Cause, Direction, Detail<Seen>);

impl Problem for Silent {
    fn describe(&self, run: &Run, suspect: &Suspect) -> Text {
        let Self(cause, direction, Detail(seen)) = self;
        let what = match cause {
            Cause::RdmaDropped => "RDMA is dropped while IP passes",
            _ => "no datagram gets through",
        };
        let (flows, example) = (words::count(seen.flows, "flow"), arrow(run, seen.example));
        Text::new(format!("{what}{}", direction_words(suspect, *direction)))
            .because(format!("Nothing arrives in {flows}, such as {example}."))
            .because_of_each(seen.began.map(|began| format!("It began at {}.", moment_words(run, began))))
            .then("Read the drop counters on its way, and look for a change of an ACL, a route or a queue at that time.")
            .then(next_step(run, &seen.place))
    }
}

pub(super) fn issues(ledger: &Ledger<'_>, rail: &RailLoss, untried: &mut Vec<Pair>) -> Vec<Issue> {
    let mut groups: BTreeMap<_, Vec<&Spotted>> = BTreeMap::new();
    for own in &rail.silent {
        groups
            .entry(identity(ledger.hops, own))
            .or_default()
            .push(own);
    }
    let mut issues = Vec::new();
    for group in groups.into_values() {
        let (suspect, direction) = joined(ledger.hops, rail, &group);
        let flows = || {
            group
                .iter()
                .flat_map(|own| &own.flows)
                .map(|flow| &rail.flows[*flow])
        };
        let example = rail.flows[group[0].flows[0]].pair();
        let mut trials = flows().map(|own| ledger.all.trials.passed(own.pair(), Question::Ip));
        let cause = match group[0].place {
            Place::Link(SwitchLink::Traced(_), _) => Cause::PartialPath,
            _ if trials.any(|passed| passed == Some(true)) => Cause::RdmaDropped,
            _ => Cause::Unreachable,
        };
        if cause == Cause::Unreachable
            && ledger
                .all
                .trials
                .attempts(example, Question::Ip)
                .next()
                .is_none()
        {
            untried.push(example);
        }
        let began = flows().filter_map(|own| own.open_outage()?.began).min();
        let seen = Seen {
            place: group[0].place.clone(),
            flows: flows().count(),
            example,
            began,
        };
        let issue = Issue {
            direction,
            began,
            outages: vec![Outage { began, ended: None }],
            is_of_datagrams: true,
            flows: flows().map(|own| own.pair()).collect(),
            ..Issue::error(cause, suspect, Silent(cause, direction, Detail(seen)))
        };
        issues.push(issue.about(Topic::Outage));
    }
    issues
}
