//! The service's runs: a numbered folder each, and a queue in which runs that share a host take turns.

use crate::{Error, log};
use parking_lot::{Mutex, MutexGuard};
use rdmatrix_coordinator::launch::registry::{Registry, RegistryLauncher};
use rdmatrix_coordinator::log::Log;
use rdmatrix_coordinator::{
    Progress, Recorder, RunContext, conduct, journal, launch, memory, now_ms,
};
use rdmatrix_diagnose::{Verdict, assess};
use rdmatrix_policy::Policy;
use rdmatrix_proto::{RunState, RunStatus, Settings};
use rdmatrix_text::InputError;
use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::sync::{Notify, watch};

pub const SUMMARY: &str = "summary.json";
/// In a run's folder, its verdict. A summary would not do, since `rdmatrix report` can make one in mid-run.
const ENDED: &str = "ended";
/// The last number that was given, so that none is given again once its folder is removed.
const LAST: &str = "last";

struct Entry {
    status: watch::Sender<RunStatus>,
    /// In lower case. Empty once the run is over.
    hosts: HashSet<String>,
    cancel: Arc<Notify>,
}

pub struct Store {
    folder: PathBuf,
    registry: Registry,
    runs: Mutex<BTreeMap<u64, Entry>>,
    /// The hosts that surveys have, in lower case. Locked after `runs`.
    surveyed: Mutex<HashSet<String>>,
    _lock: File,
}

/// Keeps runs off a survey's hosts until it is dropped.
pub struct Turn {
    store: Arc<Store>,
    hosts: HashSet<String>,
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.store
            .surveyed
            .lock()
            .retain(|host| !self.hosts.contains(host));
        self.store.start_due();
    }
}

fn hosts_of(settings: &Settings) -> HashSet<String> {
    let hosts = settings.hosts.iter().chain(&settings.reference_hosts);
    hosts.map(|host| host.to_ascii_lowercase()).collect()
}

fn entry(status: RunStatus, settings: Option<&Settings>) -> Entry {
    Entry {
        status: watch::Sender::new(status),
        hosts: settings.map(hosts_of).unwrap_or_default(),
        cancel: Arc::default(),
    }
}

fn status(id: u64, state: RunState) -> RunStatus {
    RunStatus {
        id,
        state: state.into(),
        ..RunStatus::default()
    }
}

fn ending(id: u64, outcome: Result<String, String>) -> RunStatus {
    match outcome {
        Ok(verdict) => RunStatus {
            verdict,
            ..status(id, RunState::Ended)
        },
        Err(error) => RunStatus {
            error,
            ..status(id, RunState::Broken)
        },
    }
}

fn stored(id: u64, folder: &Path) -> Entry {
    if let Ok(verdict) = fs::read_to_string(folder.join(ENDED)) {
        return entry(ending(id, Ok(verdict)), None);
    }
    match journal::read(folder) {
        Ok(run) => entry(status(id, RunState::Waiting), Some(&run.settings)),
        Err(error) => entry(ending(id, Err(error.to_string())), None),
    }
}

impl Store {
    pub fn open(folder: &Path, registry: Registry) -> Result<Arc<Self>, InputError> {
        let unusable = |error| InputError::new(error).in_file(folder);
        let lock = fs::create_dir_all(folder)
            .and_then(|()| File::create(folder.join("lock")))
            .map_err(unusable)?;
        if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(InputError::new("another rdmatrix serves this folder").in_file(folder));
        }
        let numbered = |item: fs::DirEntry| {
            item.file_name()
                .to_str()?
                .parse()
                .ok()
                .map(|id| (id, stored(id, &item.path())))
        };
        let runs = fs::read_dir(folder)
            .map_err(unusable)?
            .flatten()
            .filter_map(numbered)
            .collect();
        let store = Arc::new(Self {
            folder: folder.to_owned(),
            registry,
            runs: Mutex::new(runs),
            surveyed: Mutex::default(),
            _lock: lock,
        });
        store.start_due();
        Ok(store)
    }

    fn runs(&self) -> MutexGuard<'_, BTreeMap<u64, Entry>> {
        self.runs.lock()
    }

    pub fn folder_of(&self, id: u64) -> PathBuf {
        self.folder.join(id.to_string())
    }

    pub fn submit(self: &Arc<Self>, settings: Settings, client: &str) -> Result<u64, Error> {
        let mut runs = self.runs();
        let counter = self.folder.join(LAST);
        let given = fs::read_to_string(&counter)
            .ok()
            .and_then(|text| text.parse().ok());
        let id = given
            .max(runs.keys().next_back().copied())
            .map_or(1, |last| last + 1);
        let waiting = entry(status(id, RunState::Waiting), Some(&settings));
        Recorder::create(Some(&self.folder_of(id)), settings)?;
        log(
            id,
            &format!("submitted by {client}, for {} hosts", waiting.hosts.len()),
        );
        runs.insert(id, waiting);
        let _ = fs::write(counter, id.to_string());
        drop(runs);
        self.start_due();
        Ok(id)
    }

    /// A survey does not wait for its turn, since a run may take hours. It is told who has the host.
    pub fn take_turn(self: &Arc<Self>, settings: &Settings) -> Result<Turn, String> {
        let (runs, hosts) = (self.runs(), hosts_of(settings));
        let mut surveyed = self.surveyed.lock();
        for (id, run) in runs.iter() {
            if let Some(host) = run.hosts.intersection(&hosts).min() {
                return Err(format!(
                    "run {id} needs {host}; try again when it has ended"
                ));
            }
        }
        if let Some(host) = surveyed.intersection(&hosts).min() {
            return Err(format!("another client is using {host}; try again shortly"));
        }
        surveyed.extend(hosts.iter().cloned());
        let store = Arc::clone(self);
        Ok(Turn { store, hosts })
    }

    pub fn list(&self) -> Vec<RunStatus> {
        self.runs()
            .values()
            .map(|run| run.status.borrow().clone())
            .collect()
    }

    pub fn watch(&self, id: u64) -> Option<watch::Receiver<RunStatus>> {
        Some(self.runs().get(&id)?.status.subscribe())
    }

    /// A run that still waits needs no host in order to end.
    pub fn cancel(self: &Arc<Self>, id: u64, client: &str) {
        if let Some(run) = self
            .runs()
            .get_mut(&id)
            .filter(|run| !run.status.borrow().is_over())
        {
            log(id, &format!("cancelled by {client}"));
            run.cancel.notify_one();
            if run.status.borrow().state() == RunState::Waiting {
                run.hosts.clear();
            }
        }
        self.start_due();
    }

    /// Starts each waiting run none of whose hosts an earlier run needs, so that no run is overtaken for ever.
    fn start_due(self: &Arc<Self>) {
        let runs = self.runs();
        let surveyed = self.surveyed.lock().clone();
        let mut needed: HashSet<_> = surveyed.iter().collect();
        for (&id, run) in runs.iter() {
            if run.status.borrow().state() == RunState::Waiting
                && !run.hosts.iter().any(|host| needed.contains(host))
            {
                log(id, "started");
                run.status.send_replace(status(id, RunState::Running));
                let (store, status, cancel) = (
                    Arc::clone(self),
                    run.status.clone(),
                    Arc::clone(&run.cancel),
                );
                // Diagnosis and reports take seconds of processor time, so each run has a thread of its own.
                std::thread::spawn(move || {
                    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                        store.carry_out(id, &status, &cancel)
                    }));
                    let outcome = outcome.unwrap_or(Err(Error::Panicked));
                    match &outcome {
                        Ok(verdict) => log(id, &format!("ended, {}", verdict.name())),
                        Err(error) => log(id, &format!("broke off: {error}")),
                    }
                    store.runs().entry(id).and_modify(|run| run.hosts.clear());
                    status.send_replace(ending(
                        id,
                        outcome
                            .map(|verdict| verdict.name().to_owned())
                            .map_err(|error| error.to_string()),
                    ));
                    store.start_due();
                });
            }
            needed.extend(&run.hosts);
        }
    }

    fn carry_out(
        &self,
        id: u64,
        status: &watch::Sender<RunStatus>,
        cancel: &Notify,
    ) -> Result<Verdict, Error> {
        let folder = self.folder_of(id);
        let mut recorder = Recorder::resume(&folder)?;
        let launcher = Arc::new(RegistryLauncher {
            registry: self.registry.clone(),
            patience: launch::patience(&recorder.run().settings),
        });
        let mut observer = |progress: Progress<'_>| match progress {
            Progress::Lost { host, message } => log(id, &format!("{host}: {message}")),
            Progress::Trouble(words) => log(id, words),
            Progress::Soak(..) => {}
            Progress::Step { phase, done, total } => {
                let now = RunStatus {
                    phase: phase.to_owned(),
                    done: done as u64,
                    total: total as u64,
                    ..self::status(id, RunState::Running)
                };
                status.send_if_modified(|known| std::mem::replace(known, now.clone()) != now);
            }
        };
        let job = RunContext {
            recorder: &mut recorder,
            launcher,
            observer: &mut observer,
            memory: memory(),
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        Log {
            folder: Some(&folder),
            to_stderr: false,
        }
        .during(|| runtime.block_on(conduct(job, None, cancel.notified())))?;
        let policy = Policy::parse(&recorder.run().settings.policy)?;
        let assessment = assess(recorder.run(), &policy, now_ms() / 1000);
        rdmatrix_report::write_all(&assessment, &folder)?;
        fs::write(folder.join(ENDED), assessment.verdict.name())?;
        Ok(assessment.verdict)
    }
}
