//! Ports that are down or missing.

use super::devices;
use crate::issue::{Cause, Claim, Detail, Issue, Problem, Suspect, Text, statement};
use rdmatrix_plan::rails::{SignOfUse, sign_of_use_in};
use rdmatrix_proto::{Change, HostFacts, LinkLayer, PortFacts, PortState};
use rdmatrix_run::{PortId, Run};
use rdmatrix_text::words;

pub const LOOK_FOR_CARD: &str =
    "See whether `lspci` shows the card, and what the kernel's log says of its driver.";

pub const SET_GUIDS: &str = "On the card's host, give it GUIDs with `ip link set CARD vf N node_guid GUID`, and the same with port_guid. Then bind its driver again.";

pub fn card(port: &PortFacts) -> String {
    let or_unknown = |text: &Option<String>| text.clone().unwrap_or_else(|| "unknown".to_owned());
    let (state, physical) = (port.state().name(), or_unknown(&port.physical_state));
    format!(
        "State {state}, physical state {physical}, link layer {}, board {}.",
        port.link_layer().name(),
        or_unknown(&port.board)
    )
}

/// What a port's not being active usually means.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WhyDown {
    NoSubnetManager,
    Unreadable,
    EthernetOnInfiniband,
    InfinibandOnEthernet,
    NoGuid,
    VirtualFunction,
    Polling,
    NoLink,
}

impl WhyDown {
    pub fn of(host: Option<&HostFacts>, port: &PortFacts, usual_layer: Option<LinkLayer>) -> Self {
        let is_of_its_card = |other: &&PortFacts| {
            port.physical_function.is_some() && other.pci_address == port.physical_function
        };
        let of_card = host.and_then(|host| host.ports.iter().find(is_of_its_card));
        let is_own_state = port.virtual_function && of_card.is_none_or(PortFacts::is_active);
        match (port.state(), port.link_layer(), usual_layer) {
            (PortState::Init | PortState::Armed, ..) => Self::NoSubnetManager,
            (PortState::Unknown, ..) => Self::Unreadable,
            (_, LinkLayer::Infiniband, _) if is_own_state && port.lacks_guid => Self::NoGuid,
            _ if is_own_state => Self::VirtualFunction,
            (_, LinkLayer::Ethernet, Some(LinkLayer::Infiniband)) => Self::EthernetOnInfiniband,
            (_, LinkLayer::Infiniband, Some(LinkLayer::Ethernet)) => Self::InfinibandOnEthernet,
            (_, LinkLayer::Ethernet, None) if !port.software => Self::NoLink,
            _ if port.physical_state.as_deref() == Some("Polling") => Self::Polling,
            _ => Self::NoLink,
        }
    }

    /// The meaning, and what to do.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::NoSubnetManager => (
                "the link is up, but no subnet manager has configured it",
                "Start a subnet manager on this fabric (opensm, or the switch's), and check with `sminfo`.",
            ),
            Self::Unreadable => (
                "its state cannot be read",
                "Read the kernel's log for the card's driver.",
            ),
            Self::EthernetOnInfiniband => (
                "down, and set to Ethernet while its rail is InfiniBand",
                "Look up the board id. A VPI card can be switched (mlxconfig LINK_TYPE_P1=1); an Ethernet-only model has to be replaced.",
            ),
            Self::InfinibandOnEthernet => (
                "down, and set to InfiniBand while its rail is Ethernet",
                "Switch the port to Ethernet (mlxconfig LINK_TYPE_P1=2), if the board allows it.",
            ),
            Self::NoGuid => ("the virtual function is down, and has no GUID", SET_GUIDS),
            Self::VirtualFunction => (
                "the virtual function's link is down",
                "Check that its interface is up. On the card's host, see that the card's own port is active, and set the function's link state with `ip link set CARD vf N state auto`.",
            ),
            Self::Polling => (
                "the link is down, and sees nothing at the other end",
                "Check the cable, and that the switch port is enabled.",
            ),
            Self::NoLink => (
                "the link is down",
                "Check the cable, and that the interface and the switch port are up.",
            ),
        }
    }
}

#[derive(PartialEq, PartialOrd)]
struct Down {
    why: WhyDown,
    facts: Detail<PortFacts>,
    was_active: Detail<bool>,
    /// Whether no port of its rail is up, and what then shows that it is in use.
    is_rail_down: Detail<bool>,
    sign_of_use: Detail<Option<SignOfUse>>,
}

impl Problem for Down {
    fn describe(&self, run: &Run, _: &Suspect) -> Text {
        let (port, (headline, mut step)) = (&self.facts.0, self.why.words());
        let is_ethernet_card = port.link_layer() == LinkLayer::Ethernet && !port.software;
        if self.why == WhyDown::NoLink && self.is_rail_down.0 && is_ethernet_card {
            step = "Check the cable, and that the interface and the switch port are up. If the switch is InfiniBand, \
        this port can never link: it is set to Ethernet, and the board id tells whether it is an \
        Ethernet-only model.";
        }
        let text = Text::new(headline).because(card(port)).then(step);
        match self.sign_of_use.0 {
            _ if self.was_active.0 => {
                text.because(format!("It was active for part of {}.", run.period()))
            }
            Some(sign) => text
                .because(format!(
                    "No port of its rail is up. It is meant to be, since {}.",
                    sign.words()
                ))
                .then(format!(
                    "If it is not in use, give --exclude-devices {}",
                    shell_words::quote(&port.name())
                )),
            None => text,
        }
    }
}

fn down(run: &Run, id: PortId, usual_layer: Option<LinkLayer>) -> Option<Issue> {
    let seen = || run.facts(id).into_iter().chain(run.opening_facts(id));
    let port = seen().find(|port| !port.is_active())?;
    let sign_of_use = sign_of_use_in(run, run.port(id).host, port);
    let problem = Down {
        why: WhyDown::of(run.host_of(id).facts.as_ref(), port, usual_layer),
        facts: Detail(port.clone()),
        was_active: Detail(seen().any(PortFacts::is_active)),
        is_rail_down: Detail(usual_layer.is_none()),
        sign_of_use: Detail(sign_of_use.filter(|_| usual_layer.is_none())),
    };
    let mut issue = Issue::error(Cause::LinkDown, Suspect::port(run, id), problem);
    issue.comes_and_goes = run.facts(id).is_some_and(PortFacts::is_active);
    Some(issue)
}

/// Times are in seconds since 1970.
#[derive(PartialEq, PartialOrd)]
struct DownInSoak {
    first: u64,
    /// Each time that it was seen to change, and whether it was then up.
    changes: Detail<Vec<(u64, bool)>>,
}

impl Problem for DownInSoak {
    fn describe(&self, _: &Run, _: &Suspect) -> Text {
        let line = |&(time, is_up): &(u64, bool)| {
            let state = if is_up { "up" } else { "down" };
            format!("Seen {state} at {}.", words::timestamp(time))
        };
        Text::new(format!(
            "the link went down at {}",
            words::timestamp(self.first)
        ))
        .because_of_each(self.changes.0.iter().take(20).map(line))
        .then(
            "Reseat or replace the cable and its modules, and read the switch's log for that time.",
        )
    }
}

fn down_in_soak(run: &Run, id: PortId) -> Option<Issue> {
    let mut changes = Vec::new();
    for event in run.soak.iter().filter(|event| event.port == id.0) {
        if let change @ (Change::PortDown | Change::PortUp) = event.change() {
            changes.push((event.time_ms / 1000, change == Change::PortUp));
        }
    }
    let problem = DownInSoak {
        first: changes.first()?.0,
        changes: Detail(changes),
    };
    Some(Issue::error(Cause::LinkDown, Suspect::port(run, id), problem).coming_and_going())
}

/// A port that was down or gone when the run stopped, and is back.
fn down_before_resume(run: &Run, id: PortId) -> Option<Issue> {
    let problem = statement!(
        "the link went down before the run was resumed";
        "Reseat or replace the cable and its modules, and read the switch's log."
    );
    let issue =
        || Issue::error(Cause::LinkDown, Suspect::port(run, id), problem).coming_and_going();
    run.earlier_counters(id)?.went_down.then(issue)
}

#[derive(PartialEq, PartialOrd)]
struct Missing;

impl Problem for Missing {
    fn describe(&self, run: &Run, suspect: &Suspect) -> Text {
        let count = run
            .host(suspect.hosts[0])
            .facts
            .as_ref()
            .map_or(0, |facts| facts.ports.len());
        Text::new("similar hosts have a port here, and this one has none")
            .because(format!("It has {}.", words::count(count, "RDMA port")))
            .then(LOOK_FOR_CARD)
    }
}

fn missing(run: &Run, id: PortId) -> Option<Issue> {
    let was_seen = |port: &PortId| run.facts(*port).or(run.opening_facts(*port)).is_some();
    let is_missing = run.facts(id).is_none() && run.host_of(id).ports.iter().any(was_seen);
    is_missing.then(|| Issue::error(Cause::MissingPort, Suspect::port(run, id), Missing))
}

pub(super) fn check(run: &Run, id: PortId, usual_layer: Option<LinkLayer>) -> Option<Issue> {
    let issue = devices::disappeared(run, id)
        .or_else(|| down_in_soak(run, id))
        .or_else(|| down(run, id, usual_layer))
        .or_else(|| missing(run, id))
        .or_else(|| down_before_resume(run, id))?;
    Some(issue.claiming(Claim::Broken))
}

#[derive(PartialEq, PartialOrd)]
struct DeadBondMembers {
    bond: String,
    dead: Vec<String>,
    members: Detail<usize>,
    shares_load: Detail<bool>,
}

impl Problem for DeadBondMembers {
    fn describe(&self, _: &Run, _: &Suspect) -> Text {
        let (all, working) = (self.members.0, self.members.0 - self.dead.len());
        let effect = if self.shares_load.0 {
            "carries less"
        } else {
            "has less in reserve"
        };
        Text::new(format!("a member of its bond {} is down: {}", self.bond, self.dead.join(", ")))
    .because(format!("The port is active with {working} of {all} members, so it {effect}."))
    .then("Check that member's cable and switch port, and that the switch has it in the same LACP group.")
    }
}

pub(super) fn bond_member(run: &Run, id: PortId, port: &PortFacts) -> Option<Issue> {
    let bond = port.bond.as_ref()?;
    let dead = bond.members.iter().filter(|member| member.is_down);
    let dead: Vec<_> = dead.map(|member| member.name.clone()).collect();
    if dead.is_empty() {
        return None;
    }
    let share = 1.0 - dead.len() as f64 / bond.members.len() as f64;
    let claim = if bond.shares_load {
        Claim::SlowByShare(share)
    } else {
        Claim::Nothing
    };
    let problem = DeadBondMembers {
        bond: bond.name.clone(),
        dead,
        members: Detail(bond.members.len()),
        shares_load: Detail(bond.shares_load),
    };
    let issue = Issue::error(Cause::LinkDown, Suspect::port(run, id), problem);
    Some(issue.named("bond").claiming(claim))
}
