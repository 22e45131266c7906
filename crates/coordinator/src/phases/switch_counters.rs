//! Runs the user's command for the switches' counters, and records how they change. No message can give that command.

use crate::Error;
use crate::engine::{Engine, Progress};
use crate::launch::Process;
use rdmatrix_proto::SwitchCounters;
use rdmatrix_proto::record::Entry;
use rdmatrix_text::{input, limits, words};
use rdmatrix_topology::counters::{self, Reading};
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

/// `ibqueryerrors` asks each port in turn, so a larger fabric gets longer.
const DEADLINE: Duration = Duration::from_secs(30);
const DEADLINE_PER_PORT: Duration = Duration::from_millis(30);
/// In a soak. A counter that is cleared, or fills up, then hides no more than this.
const INTERVAL: Duration = Duration::from_secs(60);

enum Unread {
    Failed(String),
    Hung(Duration),
}

async fn output_of(command: &str) -> Result<Reading, String> {
    let (mut process, _, output) =
        Process::spawn(Command::new("/bin/sh").arg("-c").arg(command))
            .map_err(|error| format!("The command could not be started: {error}"))?;
    let mut bytes = Vec::new();
    let read = output
        .take(limits::INPUT_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .await;
    read.map_err(|error| format!("The command's output could not be read: {error}"))?;
    if bytes.len() as u64 > limits::INPUT_FILE_BYTES {
        return Err(format!(
            "The command printed more than the limit of {}",
            words::bytes(limits::INPUT_FILE_BYTES)
        ));
    }
    let (status, reading) = (
        process.finish().await,
        input::of_output(&bytes).and_then(|text| counters::parse(&text)),
    );
    match (status.and_then(|status| status.code()), reading) {
        (Some(0), Ok(reading)) => Ok(reading),
        // ibqueryerrors exits 1 whenever a counter is above zero.
        (Some(1), Ok(reading)) if reading.omits_zeros => Ok(reading),
        (Some(0), Err(error)) => Err(format!("The command's output was refused, {error}")),
        _ => {
            let how = status.map_or("it did not end".to_owned(), |status| status.to_string());
            Err(
                format!("The command failed ({how}) {}", process.last_words())
                    .trim_end()
                    .to_owned(),
            )
        }
    }
}

async fn read(command: String, deadline: Duration) -> Result<Reading, Unread> {
    timeout(deadline, output_of(&command))
        .await
        .map_err(|_| Unread::Hung(deadline))?
        .map_err(Unread::Failed)
}

/// Dropping it ends a command that is under way.
pub(super) struct CounterReader {
    /// `None` if there is none, or once it has been given up.
    command: Option<String>,
    /// A watch tries again, whatever has gone wrong.
    pub never_gives_up: bool,
    /// That of the last reading.
    problem: String,
    latest: Option<Reading>,
    began: Instant,
    under_way: JoinSet<Result<Reading, Unread>>,
}

impl CounterReader {
    pub fn new(command: Option<&str>) -> Self {
        Self {
            command: command.map(str::to_owned),
            never_gives_up: false,
            problem: String::new(),
            latest: None,
            began: Instant::now(),
            under_way: JoinSet::new(),
        }
    }

    pub fn start(&mut self, ports: usize) {
        if let Some(command) = &self.command {
            self.began = Instant::now();
            self.under_way.spawn(read(
                command.clone(),
                DEADLINE + DEADLINE_PER_PORT * ports as u32,
            ));
        }
    }

    /// What the command has shown, once it has ended.
    fn ended(&mut self) -> Option<SwitchCounters> {
        let problem = match self
            .under_way
            .try_join_next()?
            .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
        {
            Ok(reading) => {
                let changes = match &self.latest {
                    Some(latest) => counters::compare(latest, &reading),
                    None => SwitchCounters {
                        baseline: Some(reading.baseline()),
                        ..SwitchCounters::default()
                    },
                };
                self.latest = Some(reading);
                return Some(changes);
            }
            Err(Unread::Failed(problem)) => problem,
            Err(Unread::Hung(deadline)) => {
                self.command.take_if(|_| !self.never_gives_up);
                format!("The command did not end within {}", words::time(deadline))
            }
        };
        // Without a reading from before the traffic, no later one can say what rose.
        if self.latest.is_none() && !self.never_gives_up {
            self.command = None;
        }
        Some(SwitchCounters {
            problem,
            ..SwitchCounters::default()
        })
    }
}

impl Engine<'_> {
    fn record_counters(&mut self, reading: Option<SwitchCounters>) -> Result<(), Error> {
        let Some(reading) = reading else {
            return Ok(());
        };
        if !reading.problem.is_empty() {
            tracing::warn!(
                "the switches' counters: {}",
                words::printable(&reading.problem)
            );
        }
        self.recorder.record(Entry::SwitchCounters(SwitchCounters {
            read_ms: self.recorder.now().0,
            ..reading
        }))
    }

    async fn await_counters(
        &mut self,
        reader: &mut CounterReader,
    ) -> Result<Option<SwitchCounters>, Error> {
        let mut reading = None;
        self.idle_until(|_| {
            reading = reader.ended();
            reader.under_way.is_empty()
        })
        .await?;
        Ok(reading)
    }

    async fn read_counters(
        &mut self,
        reader: &mut CounterReader,
        is_closing: bool,
    ) -> Result<(), Error> {
        if reader.command.is_none() {
            return Ok(());
        }
        let began = self.begin("switch counters", 0);
        let of_soak = self.await_counters(reader).await?;
        self.record_counters(of_soak)?;
        reader.start(self.run().ports.len());
        let reading = self.await_counters(reader).await?;
        self.record_counters(reading.map(|reading| SwitchCounters {
            is_closing,
            ..reading
        }))?;
        self.end(began)
    }

    /// Before the traffic. A resumed run goes on from its own first reading.
    pub(super) async fn open_switch_counters(
        &mut self,
        reader: &mut CounterReader,
    ) -> Result<(), Error> {
        let run = self.run();
        reader.latest = Reading::latest_of(&run.switch_counters);
        let has_sent = || {
            run.cells
                .ids()
                .any(|cell| run.probes().any(|probe| run.result(probe, cell).is_some()))
        };
        if reader.latest.is_none() && reader.command.take_if(|_| has_sent()).is_some() {
            let problem =
                "They were not read before the run's first traffic, so it takes a --retest"
                    .to_owned();
            return self.record_counters(Some(SwitchCounters {
                problem,
                ..SwitchCounters::default()
            }));
        }
        self.read_counters(reader, false).await
    }

    pub(super) async fn close_switch_counters(
        &mut self,
        reader: &mut CounterReader,
    ) -> Result<(), Error> {
        self.read_counters(reader, true).await
    }

    /// Reads them at intervals, and never waits.
    pub(super) fn watch_switch_counters(
        &mut self,
        reader: &mut CounterReader,
    ) -> Result<(), Error> {
        let reading = reader.ended();
        if let Some(SwitchCounters { problem, .. }) = &reading
            && std::mem::replace(&mut reader.problem, problem.clone()) != *problem
            && !problem.is_empty()
        {
            (self.observer)(Progress::Trouble(&format!(
                "the switches' counters were not read. {problem}"
            )));
        }
        self.record_counters(reading)?;
        if reader.under_way.is_empty() && reader.began.elapsed() >= INTERVAL {
            reader.start(self.run().ports.len());
        }
        Ok(())
    }
}
