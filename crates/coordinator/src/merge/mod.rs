//! Folds a run and its retests into one run, of each cell's latest result.
//!
//! `compatibility` decides whether runs belong together, `choice` which evidence still holds, and `copy` writes that.

mod changes;
mod choice;
mod compatibility;
mod copy;
mod counts;
mod fills;
mod gpus;
mod part;
mod switch_counters;

use crate::{Error, Recorder, journal, now_ms};
use choice::Choice;
use part::Part;
use rdmatrix_hostlist::HostList;
use rdmatrix_plan::settings;
use rdmatrix_proto::record::Entry;
use rdmatrix_proto::{Header, Memory, Merge, Milestone, Settings, VERSION};
use rdmatrix_run::Run;
use rdmatrix_text::InputError;
use std::path::{Path, PathBuf};

/// A stored run, and its folder.
struct Source<'a> {
    folder: &'a Path,
    run: Run,
    /// The run that it retests, if that was not given.
    missing_origin: Option<String>,
}

/// The first run's hosts, with the latest policy and the latest files of the fabric that any run was given.
fn merged_settings(sources: &[Source<'_>], excluded: &HostList) -> Settings {
    let mut settings = sources[0].run.settings.clone();
    for later in sources[1..].iter().map(|source| &source.run.settings) {
        if settings.memory() == Memory::Host {
            settings.memory = later.memory;
        }
        if later.policy_named || !later.policy.is_empty() {
            settings.policy.clone_from(&later.policy);
        }
        if !later.topology.is_empty() {
            settings.topology.clone_from(&later.topology);
            settings.routes.clone_from(&later.routes);
        }
        if !later.cabling.is_empty() {
            settings.cabling.clone_from(&later.cabling);
        }
    }
    settings::exclude(&mut settings, excluded);
    settings
}

/// Writes the merged run's journal to `out`, without the `excluded` hosts. The folders may come in any order.
pub fn merge(folders: &[PathBuf], excluded: &HostList, out: &Path) -> Result<Recorder, Error> {
    let mut sources = Vec::new();
    for folder in folders {
        let run = journal::read(folder)?;
        sources.push(Source {
            folder,
            run,
            missing_origin: None,
        });
    }
    let mut sources = compatibility::in_order(sources)?;
    for index in 0..sources.len() {
        sources[index].missing_origin =
            compatibility::missing_origin(&sources[index].run, &sources);
    }
    let (first, last) = (&sources[0].run, &sources[sources.len() - 1].run);
    let settings = merged_settings(&sources, excluded);
    if settings.hosts.is_empty() || settings.hosts.len() + settings.reference_hosts.len() < 2 {
        return Err(InputError::new("--exclude leaves fewer than two hosts").into());
    }
    let plan = compatibility::plan(&sources, &settings)?;
    let parts = Part::of_all(&sources, &settings, &plan)?;
    let plan = gpus::marked(choice::with_cells(plan, &parts), &parts);
    let choice = Choice::new(parts, &plan, &settings);
    let header = Header {
        version: VERSION.to_owned(),
        started: first.started,
        millisecond: (first.sittings[0] % 1000) as u32,
        settings: Some(settings),
        merge: Some(Merge {
            parts: choice.parts.iter().flat_map(Part::records).collect(),
            date: now_ms() / 1000,
            counters: copy::earlier_counters(&choice),
            baselines: choice.parts[choice.parts.len() - 1].baselines.clone(),
            best_readings: choice.parts[choice.parts.len() - 1].best_readings.clone(),
        }),
    };
    Recorder::with_header(Some(out), header)?.fill(|recorder| {
        copy::hosts(&choice, recorder)?;
        recorder.record(Entry::Plan(plan))?;
        copy::measurements(&choice, recorder)?;
        recorder.end(if last.finished {
            Milestone::Finished
        } else {
            Milestone::Interrupted
        })
    })
}
