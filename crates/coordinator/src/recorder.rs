//! The only way into a run's evidence: every record goes to the journal first.

use crate::journal::Journal;
use crate::{Error, now_ms};
use parking_lot::Mutex;
use rdmatrix_plan::plan;
use rdmatrix_proto::record::Entry;
use rdmatrix_proto::{
    FailedCell, Header, HostFacts, Inventory, Milestone, Pass, Probe, Reading, Record, Results,
    Settings, VERSION,
};
use rdmatrix_run::matrix::Fault;
use rdmatrix_run::time::{Moment, Timing};
use rdmatrix_run::{CellId, Run};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use tokio::time::Instant;

const ROWS_PER_RECORD: usize = 8192;

/// The run, for another thread to read. Nothing is recorded until this is dropped.
pub(crate) struct Loan {
    run: Arc<Run>,
    /// Fields are dropped in their order, so the run is free before the recorder is told.
    _end: mpsc::Sender<()>,
}

impl Loan {
    pub fn run(&self) -> &Run {
        &self.run
    }
}

pub struct Recorder {
    /// Shared only with an assessment that is under way.
    run: Arc<Run>,
    /// Closes when that assessment ends.
    loan_ends: Option<Mutex<mpsc::Receiver<()>>>,
    journal: Option<Journal>,
    pending: Results,
    /// When the last of the pending results began.
    pending_began: Moment,
    /// A moment on the run's clock, and when it was.
    epoch: (Moment, Instant),
}

impl Recorder {
    /// A new run. Without a folder, nothing is stored.
    pub fn create(folder: Option<&Path>, settings: Settings) -> Result<Self, Error> {
        let now_ms = now_ms();
        let header = Header {
            version: VERSION.to_owned(),
            started: now_ms / 1000,
            millisecond: (now_ms % 1000) as u32,
            settings: Some(settings),
            merge: None,
        };
        Self::with_header(folder, header)
    }

    pub(crate) fn with_header(folder: Option<&Path>, header: Header) -> Result<Self, Error> {
        let run = Run::new(header.clone()).map_err(rdmatrix_text::InputError::new)?;
        let journal = folder
            .map(|folder| Journal::create(folder, &header))
            .transpose()?;
        Ok(Self::new(run, journal))
    }

    /// A whole run that another tool measured.
    pub fn import(
        folder: Option<&Path>,
        readings: &rdmatrix_import::Readings,
        file: &str,
    ) -> Result<Self, Error> {
        let (settings, entries) = rdmatrix_import::records(readings, file);
        Self::create(folder, settings)?.fill(|recorder| {
            for entry in entries {
                recorder.record(entry)?;
            }
            recorder.seal()
        })
    }

    /// Writes a run that cannot be resumed. If that fails, its half would only block the folder, and is removed.
    pub(crate) fn fill(
        mut self,
        write: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let written = write(&mut self);
        if let Some(journal) = self.journal.take_if(|_| written.is_err()) {
            journal.remove();
        }
        written.map(|()| self)
    }

    pub fn resume(folder: &Path) -> Result<Self, Error> {
        let (journal, run) = Journal::reopen(folder)?;
        let mut recorder = Self::new(run, Some(journal));
        recorder.seal()?;
        Ok(recorder)
    }

    /// Puts the journal on the disk, and notes its SHA-256.
    fn seal(&mut self) -> Result<(), Error> {
        let Some(journal) = &self.journal else {
            return Ok(());
        };
        journal.sync()?;
        let sha256 = journal.sha256()?;
        self.run_mut().journal_sha256 = Some(sha256);
        Ok(())
    }

    fn new(run: Run, journal: Option<Journal>) -> Self {
        let epoch = (run.latest_moment(), Instant::now());
        Self {
            run: Arc::new(run),
            loan_ends: None,
            journal,
            pending: Results::default(),
            pending_began: Moment(0),
            epoch,
        }
    }

    /// Lets the run's clock go on from the last measurement.
    pub(crate) fn start_clock(&mut self) {
        self.epoch = (
            self.run.latest_moment().plus(Duration::from_millis(1)),
            Instant::now(),
        );
    }

    pub(crate) fn now(&self) -> Moment {
        self.epoch.0.plus(self.epoch.1.elapsed())
    }

    pub(crate) fn lend(&mut self) -> Loan {
        self.run_mut();
        let (end, ends) = mpsc::channel();
        self.loan_ends = Some(Mutex::new(ends));
        Loan {
            run: Arc::clone(&self.run),
            _end: end,
        }
    }

    /// If the run is interrupted during an assessment, this ends that.
    fn run_mut(&mut self) -> &mut Run {
        if let Some(ends) = self.loan_ends.take() {
            self.run
                .recall
                .during(|| ends.into_inner().recv().unwrap_or_default());
        }
        Arc::get_mut(&mut self.run).expect("nothing else holds the run")
    }

    /// For a watch, which has no journal and forgets.
    pub(crate) fn window(&mut self) -> &mut Run {
        assert!(
            self.journal.is_none(),
            "a stored run changes only by records"
        );
        self.run_mut()
    }

    /// Makes a watch's clock show this time now, or less.
    pub(crate) fn set_clock_back(&mut self, shown: Duration) {
        let zero = Moment(
            self.now()
                .0
                .saturating_sub(self.epoch.0.0 + shown.as_millis() as u32),
        );
        self.epoch.1 += zero.since(Moment(0));
        self.window().set_clock_back(zero);
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    /// For a run that is over.
    pub fn into_run(mut self) -> Run {
        self.run_mut();
        Arc::into_inner(self.run).expect("nothing else holds the run")
    }

    /// Takes over how the agents are started, for this sitting only. It has no bearing on the evidence.
    pub fn launch_as(&mut self, other: &Settings) {
        let own = &mut self.run_mut().settings;
        (own.rsh, own.agent_path) = (other.rsh.clone(), other.agent_path.clone());
        (own.start_timeout_us, own.slurm) = (other.start_timeout_us, other.slurm);
    }

    /// Plans the run from the facts that there are, unless it has a plan. The matrix may take `memory` bytes.
    pub fn plan(&mut self, memory: u64) -> Result<(), Error> {
        if self.run.plan.is_some() {
            Ok(())
        } else {
            self.record(Entry::Plan(plan::make(&self.run, memory)?))
        }
    }

    /// Adds facts of the first host that were read without an agent.
    pub fn add_facts(&mut self, facts: HostFacts) -> Result<(), Error> {
        self.record(Entry::Inventory(Inventory {
            host: 0,
            facts: Some(facts),
            closing: false,
        }))
    }

    fn write(&mut self, entry: Entry) -> Result<(), Error> {
        let record = Record { entry: Some(entry) };
        self.journal
            .iter_mut()
            .try_for_each(|journal| journal.append(&record))?;
        record
            .entry
            .map_or(Ok(()), |entry| self.run_mut().apply(entry))
            .map_err(Error::Inconsistent)
    }

    pub(crate) fn record(&mut self, entry: Entry) -> Result<(), Error> {
        self.flush()?;
        self.write(entry)
    }

    /// Begins a new sitting of a run that had stopped.
    pub(crate) fn take_up(&mut self) -> Result<(), Error> {
        self.journal
            .iter()
            .try_for_each(Journal::take_current_format)?;
        self.record(Entry::ResumedMs(now_ms()))?;
        self.record(Entry::Milestone(Milestone::Resumed.into()))?;
        self.journal.iter().try_for_each(Journal::sync)
    }

    pub(crate) fn end(&mut self, milestone: Milestone) -> Result<(), Error> {
        self.record(Entry::Milestone(milestone.into()))?;
        self.seal()
    }

    /// The result counts from the next flush.
    #[inline]
    pub(crate) fn result(
        &mut self,
        probe: Probe,
        pass: Pass,
        cell: CellId,
        result: Result<Reading, Fault>,
        timing: Timing,
    ) -> Result<(), Error> {
        if (self.pending.probe, self.pending.pass) != (probe.into(), pass.into())
            || self.pending.values.len() >= ROWS_PER_RECORD
        {
            self.flush()?;
            (self.pending.probe, self.pending.pass) = (probe.into(), pass.into());
        }
        let (rows, (source, destination), reading) = (
            &mut self.pending,
            self.run.cells.ports(cell),
            result.unwrap_or_default(),
        );
        if let Err(Fault { failure, delivered }) = result {
            rows.failed.push(FailedCell {
                row: rows.values.len() as u32,
                failure: Some(failure),
                delivered,
            });
        }
        rows.sources.push(source.0);
        rows.destinations.push(destination.0);
        rows.values.push(reading.value);
        rows.began_ms
            .push(i64::from(timing.began.0) - i64::from(self.pending_began.0));
        rows.longest_pass_ms = rows.longest_pass_ms.max(timing.took.as_millis() as u32);
        self.pending_began = timing.began;
        if probe == Probe::Latency {
            rows.p99_us.push(reading.p99_us);
            rows.max_us.push(reading.max_us);
        }
        Ok(())
    }

    pub(crate) fn flush(&mut self) -> Result<(), Error> {
        let rows = std::mem::take(&mut self.pending);
        self.pending_began = Moment(0);
        if rows.values.is_empty() {
            Ok(())
        } else {
            self.write(Entry::Results(rows))
        }
    }
}
