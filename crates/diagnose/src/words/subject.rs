//! The line that sums up an issue: its suspect, its headline and its time.

use crate::issue::{Claim, Direction, Issue, Part, Suspect, host_words, ports_words};
use crate::networks::rail_words;
use rdmatrix_run::{PortId, Run};
use rdmatrix_text::words;
use rdmatrix_topology::Link;

const MOST_NAMED_PORTS: usize = 4;

fn each_port(run: &Run, ports: &[PortId]) -> String {
    let names: Vec<_> = ports.iter().map(|port| run.full_name(*port)).collect();
    if names.len() == 2 {
        return names.join(" and ");
    }
    words::some_of(&names, MOST_NAMED_PORTS)
}

/// Such as "128 ports of gpu[01-64] (mlx5_8:1, mlx5_9:1)".
fn many_ports(run: &Run, Suspect { hosts, ports, .. }: &Suspect) -> String {
    let mut names: Vec<_> = ports
        .iter()
        .map(|port| run.port(*port).name.clone())
        .collect();
    names.sort_by(|a, b| natord::compare(a, b));
    names.dedup();
    let (count, hosts) = (
        words::count(ports.len(), "port"),
        host_words(run, hosts.iter().copied()),
    );
    format!("{count} of {hosts} ({})", words::some_of(&names, 3))
}

fn with_gpus(run: &Run, ports: &[PortId]) -> String {
    let with_gpu = |port: &PortId| match run.gpu_of(*port) {
        Some(gpu) => format!("{} with {gpu}", run.full_name(*port)),
        None => run.full_name(*port),
    };
    words::some_of(&ports.iter().map(with_gpu).collect::<Vec<_>>(), 2)
}

fn some_cables(links: &[Link], most: usize) -> String {
    words::some_of(
        &links
            .iter()
            .map(|link| format!("{link:#}"))
            .collect::<Vec<_>>(),
        most,
    )
}

pub(crate) fn subject(run: &Run, suspect: &Suspect, direction: Direction) -> String {
    let (ports, group) = (&suspect.ports[..], |ports: &[PortId]| {
        ports_words(run, ports)
    });
    let joint = if direction == Direction::Both {
        "<->"
    } else {
        "->"
    };
    match &suspect.part {
        Part::PortsOfManyHosts if ports.len() > MOST_NAMED_PORTS => many_ports(run, suspect),
        Part::Ports | Part::PortsOfManyHosts => each_port(run, ports),
        Part::GpuPaths => with_gpus(run, ports),
        Part::AllPortsOfHost => {
            let host = run.host(suspect.hosts[0]);
            format!("{}, on all {} ports", host.name, host.ports.len())
        }
        Part::Hosts => host_words(run, suspect.hosts.iter().copied()),
        Part::Path => format!("{} {joint} {}", group(&ports[..1]), group(&ports[1..])),
        Part::Between(from, to) if from == to => format!("among {}", group(from)),
        Part::Between(from, to) => format!("{} {joint} {}", group(from), group(to)),
        Part::Island => format!("{}, against the rest of the rail", group(ports)),
        Part::Islands(islands) => {
            let names: Vec<_> = islands.iter().map(|ports| group(ports)).collect();
            format!("between the groups {}", words::some_of(&names, 8))
        }
        Part::ScatteredPaths => "many paths, without a pattern".to_owned(),
        Part::Rails(rails) => format!("all of {}", rail_words(rails.iter().map(|rail| rail.0))),
        Part::Fabric(rails) => format!(
            "the fabric of {}",
            rail_words(rails.iter().map(|rail| rail.0))
        ),
        Part::Switch(name) => format!("switch {name}"),
        Part::Uplinks(name) => format!("the uplinks of switch {name}"),
        Part::SomeUplink(name) => format!("one of the uplinks of switch {name}"),
        Part::UplinksOfUnnamedLeaf => format!("the uplinks of the switch of {}", group(ports)),
        Part::Cables(links) | Part::SomeOfCables(links) if links.len() == 1 => {
            format!("the cable from {:#}", links[0])
        }
        Part::Cables(links) if links.len() == 2 => {
            format!("the cables from {:#} and from {:#}", links[0], links[1])
        }
        Part::Cables(links) => format!("the cables from {}", some_cables(links, 2)),
        Part::SomeOfCables(links) => {
            format!("one or more of the cables from {}", some_cables(links, 3))
        }
        Part::CablingPlan => "the cabling plan".to_owned(),
    }
}

fn time_words(run: &Run, issue: &Issue) -> String {
    match issue.outages.len() {
        // An incident outlasts the window, and has times of its own.
        _ if run.is_watch() => String::new(),
        count @ 2.. => format!(", {count} times{}", span_words(run, issue)),
        _ => span_words(run, issue),
    }
}

fn span_words(run: &Run, issue: &Issue) -> String {
    match [issue.began, issue.ended].map(|moment| Some(run.in_own_run(moment?))) {
        [Some((began, name)), Some((ended, other))] if name == other => {
            format!(", from about {began} to {ended} into {name}")
        }
        [Some((began, name)), Some((ended, other))] => {
            format!(", from about {began} into {name} until {ended} into {other}")
        }
        [Some((began, name)), None] => format!(", from about {began} into {name}"),
        [None, Some((ended, name))] => format!(", until about {ended} into {name}"),
        [None, None] => String::new(),
    }
}

pub(super) fn summary(run: &Run, issue: &Issue, headline: &str) -> String {
    let mut subject = subject(run, &issue.suspect, issue.direction);
    if !issue.members.is_empty() || issue.claim == Claim::BrokenOnce {
        return format!("{subject}: {headline}");
    }
    let ties = issue.suspect.ties.iter();
    let ties: Vec<_> = ties
        .map(|tie| self::subject(run, tie, issue.direction))
        .collect();
    if !ties.is_empty() {
        subject += &format!(" (or, as likely, {})", words::some_of(&ties, 3));
    }
    format!("{subject}: {headline}{}", time_words(run, issue))
}
