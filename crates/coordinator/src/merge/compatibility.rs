//! Whether runs belong together.

use super::Source;
use rdmatrix_plan::options::{Options, Traffic, differences};
use rdmatrix_plan::plan;
use rdmatrix_proto::{Plan, PlannedPort, Settings};
use rdmatrix_run::Run;
use rdmatrix_text::{InputError, words};
use std::collections::{BTreeSet, HashMap};

fn refusal(source: &Source<'_>, message: impl std::fmt::Display) -> InputError {
    InputError::new(message).in_file(source.folder)
}

fn names(list: &[String]) -> BTreeSet<String> {
    list.iter().map(|name| name.to_ascii_lowercase()).collect()
}

/// A retest may have left some out.
fn check_hosts(first: &Source<'_>, later: &Source<'_>) -> Result<(), InputError> {
    let (own, other) = (&first.run.settings, &later.run.settings);
    for (own, theirs) in [
        (&own.hosts, &other.hosts),
        (&own.reference_hosts, &other.reference_hosts),
    ] {
        let (own, theirs, excluded) = (names(own), names(theirs), names(&other.excluded_hosts));
        let lacking = own
            .difference(&theirs)
            .filter(|name| !excluded.contains(*name));
        let left_out_since = names(&first.run.settings.excluded_hosts);
        let added = theirs
            .difference(&own)
            .filter(|name| !left_out_since.contains(*name));
        let strangers: Vec<_> = lacking.chain(added).collect();
        if !strangers.is_empty() {
            return Err(refusal(
                later,
                format!(
                    "this is a run of other hosts than {}: only one of them has {}",
                    first.folder.display(),
                    rdmatrix_hostlist::fold(strangers)
                ),
            ));
        }
    }
    Ok(())
}

fn check_settings(first: &Source<'_>, later: &Source<'_>) -> Result<(), InputError> {
    let [own, mut other] = [first, later].map(|source| Options::of(&source.run.settings));
    other.scope.reference.clone_from(&own.scope.reference);
    let [own_traffic, other_traffic] =
        [first, later].map(|source| Traffic::of_cells(&source.run.settings));
    let mut found = differences(&own_traffic, &other_traffic);
    found.extend(differences(&own.scope, &other.scope));
    if first.run.fabric() != later.run.fabric() {
        found.push("one is simulated and the other is real".to_owned());
    }
    if found.is_empty() {
        return Ok(());
    }
    Err(InputError::new(format!(
        "{} and {} do not compare: {}",
        first.folder.display(),
        later.folder.display(),
        found.join("; ")
    )))
}

/// A run's passes must not replace failures that were measured after them.
fn check_order(earlier: &[Source<'_>], later: &Source<'_>) -> Result<(), InputError> {
    let is_resumed_since =
        |source: &&Source<'_>| source.run.sittings.last() > later.run.sittings.first();
    let Some(resumed) = earlier.iter().find(is_resumed_since) else {
        return Ok(());
    };
    let [resumed_folder, later_folder] = [resumed, later].map(|source| source.folder.display());
    let message = format!(
        "this run was resumed after {later_folder} began, so neither is the later one. Retest {resumed_folder} again, and merge it with that retest"
    );
    Err(refusal(resumed, message))
}

/// Whether that journal is one of these, or was merged into one.
fn is_among(sha256: &str, sources: &[Source<'_>]) -> bool {
    sources.iter().any(|Source { run, .. }| {
        run.journal_sha256.as_deref() == Some(sha256)
            || run.parts().iter().any(|part| part.sha256 == sha256)
    })
}

/// Whether its evidence is that of an earlier one. A retest of a run that passed is a copy of it.
fn is_repeat(run: &Run, earlier: &[Source<'_>]) -> bool {
    run.journal_sha256
        .as_ref()
        .is_some_and(|sha256| is_among(sha256, earlier))
}

/// The folder of the run that this one retests, if that is not among the sources.
pub(super) fn missing_origin(run: &Run, sources: &[Source<'_>]) -> Option<String> {
    let retest = run.settings.retest.as_ref()?;
    let is_there = retest
        .origin_sha256
        .iter()
        .all(|sha256| is_among(sha256, sources));
    (!is_there).then(|| retest.origin.clone())
}

/// The earliest first, and each once.
pub(super) fn in_order(mut sources: Vec<Source<'_>>) -> Result<Vec<Source<'_>>, InputError> {
    sources.sort_by_key(|Source { run, .. }| {
        (
            run.merge.is_none(),
            run.sittings[0],
            run.settings.retest.is_some(),
        )
    });
    let mut ordered: Vec<Source<'_>> = Vec::new();
    for source in sources {
        if source.run.is_imported() {
            return Err(refusal(&source, "an imported run cannot be merged"));
        }
        if is_repeat(&source.run, &ordered) {
            continue;
        }
        let Some(first) = ordered.first() else {
            if source.run.settings.retest.is_some() {
                let message =
                    "the earliest of these runs is a retest; give the run that it retests too";
                return Err(refusal(&source, message));
            }
            ordered.push(source);
            continue;
        };
        check_order(&ordered, &source)?;
        check_hosts(first, &source)?;
        check_settings(first, &source)?;
        let is_overtaken = first
            .run
            .parts()
            .iter()
            .any(|part| part.started > source.run.started);
        if source.run.merge.is_some() || is_overtaken {
            let message = format!(
                "this does not follow all the runs that {} was merged from; merge the original runs instead",
                first.folder.display()
            );
            return Err(refusal(&source, message));
        }
        ordered.push(source);
    }
    if ordered.is_empty() {
        return Err(InputError::new("there is no run to merge"));
    }
    Ok(ordered)
}

/// For each of a run's hosts, its place among the merged run's.
pub(super) fn host_places(run: &Run, settings: &Settings) -> Vec<Option<u32>> {
    let merged = settings.hosts.iter().chain(&settings.reference_hosts);
    let places: HashMap<_, _> = merged
        .map(|name| name.to_ascii_lowercase())
        .zip(0..)
        .collect();
    let place = |name: &str| places.get(&name.to_ascii_lowercase()).copied();
    run.hosts.iter().map(|host| place(&host.name)).collect()
}

fn port_words(port: &PlannedPort) -> String {
    words::printable(&format!("{}:{}", port.device, port.port))
}

/// The ports of all the runs. A run in which no agent started knows nothing of them.
pub(super) fn plan(sources: &[Source<'_>], settings: &Settings) -> Result<Plan, InputError> {
    let mut ports: Vec<PlannedPort> = Vec::new();
    for source in sources.iter().filter(|source| !source.run.has_blank_plan()) {
        let Some(own) = &source.run.plan else {
            continue;
        };
        for port in plan::for_hosts(own, &host_places(&source.run, settings)).ports {
            match ports.binary_search_by_key(&(port.host, port.rail), |own| (own.host, own.rail)) {
                Err(at) => ports.insert(at, port),
                Ok(at) if ports[at].device.is_empty() => ports[at] = port,
                Ok(at) if port.device.is_empty() || port_words(&port) == port_words(&ports[at]) => {
                }
                Ok(at) => {
                    let mut hosts = settings.hosts.iter().chain(&settings.reference_hosts);
                    let message = format!(
                        "{} has {} on rail {}, where an earlier run has {}; make a new run of all cells",
                        hosts.nth(port.host as usize).map_or("", String::as_str),
                        port_words(&port),
                        port.rail,
                        port_words(&ports[at])
                    );
                    return Err(refusal(source, message));
                }
            }
        }
    }
    if ports.is_empty() {
        return Err(InputError::new("none of these runs has seen a port"));
    }
    Ok(Plan {
        ports,
        cross_rail: settings.cross_rail,
        ..Plan::default()
    })
}
