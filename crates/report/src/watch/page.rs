//! The page at `/`. Its script only fetches it again.

use super::lanes::{self, Lanes};
use super::{Board, View};
use crate::html::picture::{self, Fabric, Marked, Picture};
use crate::text::{Piece, pieces};
use askama::Template;
use rdmatrix_diagnose::watch::{CableStatus, Incident, Incidents};
use rdmatrix_diagnose::{HostStatus, Severity, Status};
use rdmatrix_run::Run;
use rdmatrix_text::words;

const SCRIPT: &str = include_str!("../../page/watch.js");
const MOST_OPEN: usize = 200;
const MOST_CLOSED: usize = 50;

#[derive(Template)]
#[template(path = "watch.html")]
struct Page<'a> {
    is_simulated: bool,
    trouble: Option<&'a str>,
    /// As a verdict's name.
    tone: &'static str,
    headline: String,
    /// When the evidence was last diagnosed, and what it covers.
    looked: Option<(String, String)>,
    hosts: Vec<(HostStatus, usize, String)>,
    open: Vec<&'a Incident>,
    closed: Vec<&'a Incident>,
    closed_count: usize,
    picture: Option<Picture>,
    lanes: Option<Lanes>,
}

fn date(date_ms: &u64) -> String {
    words::timestamp(date_ms / 1000)
}

fn picture(View { run, look, .. }: View<'_>, open: &[&Incident]) -> Option<Picture> {
    // A cable's share of lost datagrams may be another part's doing, so only an incident makes it red.
    let status = |own: &CableStatus| {
        if own.datagrams.lost < own.datagrams.sent {
            Status::Pass
        } else {
            Status::Untested
        }
    };
    let mut marked = Vec::new();
    for (number, own) in (1..).zip(open.iter().take(MOST_OPEN)) {
        marked.push(Marked {
            number,
            tone: own.severity.name(),
            scope: own.scope,
            direction: own.direction,
            switches: &own.switches,
            links: &own.links,
        });
    }
    picture::of(&Fabric {
        run,
        traced: look
            .status
            .traced
            .iter()
            .map(|(cable, levels)| (cable, *levels))
            .collect(),
        results: look
            .status
            .cables
            .iter()
            .map(|own| (&own.link, status(own)))
            .collect(),
        marked,
    })
}

pub(super) fn render(
    board: &Board,
    run: &Run,
    incidents: &Incidents,
    view: Option<View<'_>>,
) -> String {
    let mut open: Vec<_> = incidents.open.iter().rev().collect();
    open.sort_by_key(|own| own.severity);
    let mut hosts = Vec::new();
    for (view, status) in view
        .iter()
        .flat_map(|view| HostStatus::ALL.iter().map(move |status| (view, *status)))
    {
        let names = view.hosts(status);
        hosts.push((status, names.len(), rdmatrix_hostlist::fold(names)));
    }
    let is_all_good = view.is_some_and(|view| {
        view.look
            .status
            .hosts
            .iter()
            .all(|own| *own == HostStatus::Good)
    });
    let (tone, headline) = match open.first() {
        Some(first) => (
            if first.severity == Severity::Error {
                "fail"
            } else {
                "incomplete"
            },
            words::count(open.len(), "open incident"),
        ),
        None if is_all_good => ("pass", "No open incident".to_owned()),
        None if view.is_some() => (
            "incomplete",
            "No open incident, but some hosts are untested".to_owned(),
        ),
        None => ("incomplete", "Starting".to_owned()),
    };
    let page = Page {
        is_simulated: run.is_simulated(),
        trouble: board.trouble.as_deref(),
        tone,
        headline,
        looked: view.map(|view| (date(&view.look.date_ms), view.coverage())),
        hosts,
        picture: view.and_then(|view| picture(view, &open)),
        lanes: view.map(|view| lanes::of(board, view)),
        closed: incidents.closed.iter().rev().take(MOST_CLOSED).collect(),
        closed_count: incidents.closed.len(),
        open,
    };
    page.render().expect("memory takes any text")
}
