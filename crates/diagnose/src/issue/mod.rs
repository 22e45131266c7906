//! One thing to repair, as data. Checks and the search make issues, and only `words` turns them into sentences.

mod key;
mod names;
mod problem;
mod suspect;

pub use key::Key;
pub(crate) use names::named;
pub use names::{Cause, Direction, Scope, Severity};
pub(crate) use problem::{
    AnyProblem, Detail, Evidence, Problem, Sentences, Statement, Text, statement,
};
pub use suspect::Suspect;
pub(crate) use suspect::{Part, host_words, ports_words};

use rdmatrix_run::time::Moment;
use rdmatrix_run::{CellId, PortId, Run};
use std::fmt;
use std::time::Duration;

/// What an issue is about, where several checks may notice the same fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    PortCount,
    LinkRate,
    Mtu,
    Firmware,
    Counters,
    /// A counter of packets that had to be sent again. It rises at both ends of a path, wherever they were lost.
    Resends,
    /// What the datagrams show of a time in which nothing arrived.
    Outage,
    /// What the topology or the cabling plan shows of a cable, without any traffic.
    Cable,
    /// What a cable between switches carries when it is filled.
    CableRate,
    /// An error counter of a switch's port.
    SwitchCounters,
    /// Readings below those of similar cells.
    Readings,
    /// What a leaf's uplinks carry while all its ports send.
    LeafLoad,
    /// Nothing gets through, from the start of the run to its end.
    Silence,
}

/// Which observations of its ports an issue explains. One that took more would hide a second fault, and its
/// waiver would excuse that too.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Claim {
    Nothing,
    /// Those that failed or have no result.
    Broken,
    /// Those that went wrong, unless they did so again when they were repeated.
    BrokenOnce,
    /// Timed transfers that broke off, or whose data was wrong.
    BrokenTransfers,
    /// Readings that reach this share of their floor.
    SlowByShare(f64),
    /// Readings that reach this many Gb/s.
    SlowToRate(f64),
    /// Those that lose packets of more than this MTU.
    LargerThan(u32),
    /// Those that could not be set up, or have no result.
    Unmeasured,
    /// Those that could not be set up.
    Unprepared,
}

/// A next step that follows from the run as a whole, and not from the problem.
#[derive(Clone)]
pub(crate) enum Advice {
    LookAtSwitches,
    /// These ports may be no part of the fabric.
    Exclude(Vec<PortId>),
    /// The ports of each rail as they are cabled, unless a host would then have two on one.
    GiveRails(Option<Vec<Vec<PortId>>>),
    WatchFor(Duration),
}

#[derive(Clone, PartialEq, PartialOrd)]
pub(crate) struct Waiver {
    pub reason: String,
    /// Its last day, such as 2027-03-31.
    pub expires: String,
}

/// A time in which nothing got through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outage {
    /// `None` if it was there from the start.
    pub began: Option<Moment>,
    /// `None` if it was still there at the end.
    pub ended: Option<Moment>,
}

/// What the datagrams show of a steady loss.
#[derive(Clone)]
pub(crate) struct Counted {
    pub share: f64,
    pub lost: u64,
    /// The ports of its rail.
    pub rail: Vec<PortId>,
    /// It is the loss of the whole rail. A cell that it made fail once, by chance, counts against no host.
    pub is_background: bool,
}

#[derive(Clone)]
pub struct Issue {
    pub suspect: Suspect,
    pub direction: Direction,
    pub cause: Cause,
    pub severity: Severity,
    /// The cells that it explains.
    pub cells: Vec<CellId>,
    /// `None` if it was there from the start, or that is not known.
    pub began: Option<Moment>,
    /// `None` if it was still there at the end, or that is not known.
    pub ended: Option<Moment>,
    /// Each time that it was there, in order. Empty unless datagrams dated it.
    pub outages: Vec<Outage>,
    /// It showed only at times, so one pass does not show that it is repaired.
    pub comes_and_goes: bool,
    /// Datagrams have shown it, so the connections of its cells may have passed.
    pub is_of_datagrams: bool,
    /// Something that the verdict needs was not measured on the suspects.
    pub is_unmeasured: bool,
    pub(crate) problem: AnyProblem,
    pub(crate) counted: Option<Counted>,
    /// The ends of each flow whose datagrams show it.
    pub(crate) flows: Vec<(PortId, PortId)>,
    /// Tells apart the issues that one suspect can have with one cause. It is part of the key, so keep it as it is.
    pub(crate) name: String,
    pub(crate) topic: Option<Topic>,
    pub(crate) claim: Claim,
    /// The waiver that keeps it out of the verdict.
    pub(crate) waiver: Option<Waiver>,
    pub(crate) expired_waivers: Vec<Waiver>,
    /// What other checks noticed of the same fault.
    pub(crate) symptoms: Vec<Issue>,
    /// The issues of single suspects that it stands for, if it was merged from them.
    pub(crate) members: Vec<Issue>,
    pub(crate) advice: Vec<Advice>,
}

impl fmt::Debug for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {:?}", self.cause, self.suspect.ports)
    }
}

impl Issue {
    pub(crate) fn new(
        severity: Severity,
        cause: Cause,
        suspect: Suspect,
        problem: impl Problem + PartialOrd,
    ) -> Self {
        Self {
            suspect,
            direction: Direction::Both,
            cause,
            severity,
            cells: Vec::new(),
            began: None,
            ended: None,
            outages: Vec::new(),
            counted: None,
            flows: Vec::new(),
            comes_and_goes: false,
            is_unmeasured: false,
            is_of_datagrams: false,
            problem: AnyProblem::new(problem),
            name: String::new(),
            topic: None,
            claim: Claim::Nothing,
            waiver: None,
            expired_waivers: Vec::new(),
            symptoms: Vec::new(),
            members: Vec::new(),
            advice: Vec::new(),
        }
    }

    pub(crate) fn error(
        cause: Cause,
        suspect: Suspect,
        problem: impl Problem + PartialOrd,
    ) -> Self {
        Self::new(Severity::Error, cause, suspect, problem)
    }

    pub(crate) fn warning(
        cause: Cause,
        suspect: Suspect,
        problem: impl Problem + PartialOrd,
    ) -> Self {
        Self::new(Severity::Warning, cause, suspect, problem)
    }

    pub(crate) fn note(cause: Cause, suspect: Suspect, problem: impl Problem + PartialOrd) -> Self {
        Self::new(Severity::Note, cause, suspect, problem)
    }

    /// A warning that makes the run incomplete.
    pub(crate) fn unmeasured(
        cause: Cause,
        suspect: Suspect,
        problem: impl Problem + PartialOrd,
    ) -> Self {
        Self {
            is_unmeasured: true,
            ..Self::warning(cause, suspect, problem)
        }
    }

    pub(crate) fn named(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    pub(crate) fn about(mut self, topic: Topic) -> Self {
        self.topic = Some(topic);
        self
    }

    pub(crate) fn claiming(self, claim: Claim) -> Self {
        Self { claim, ..self }
    }

    pub(crate) fn towards(self, direction: Direction) -> Self {
        Self { direction, ..self }
    }

    pub(crate) fn coming_and_going(mut self) -> Self {
        self.comes_and_goes = true;
        self
    }

    /// Its outages. Without any, the one span of time that the cells show, if they show one.
    pub fn times(&self) -> Vec<Outage> {
        let Self { began, ended, .. } = *self;
        if self.outages.is_empty() && began.or(ended).is_some() {
            return vec![Outage { began, ended }];
        }
        self.outages.clone()
    }

    /// For a steady loss that datagrams have counted, the share that is lost.
    pub fn loss_share(&self) -> Option<f64> {
        self.counted.as_ref().map(|own| own.share)
    }

    /// It fails a run, unless it is only about reference hosts.
    pub fn is_binding(&self) -> bool {
        self.severity == Severity::Error && self.waiver.is_none()
    }

    /// The ports that are themselves at fault. For a host, that is all of them.
    pub fn faulty_ports(&self, run: &Run) -> Vec<PortId> {
        let Suspect {
            scope,
            hosts,
            ports,
            ..
        } = &self.suspect;
        match scope {
            Scope::Port => ports.clone(),
            Scope::Link if ports.iter().any(|port| run.port(*port).is_direct()) => ports.clone(),
            Scope::Host => hosts
                .iter()
                .flat_map(|host| run.host(*host).ports.clone())
                .collect(),
            Scope::Switch | Scope::Group | Scope::Path | Scope::Link => Vec::new(),
        }
    }
}
