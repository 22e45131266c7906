//! The transfers that a source makes on connected queue pairs.

use super::payload::{self, CREDIT, PROOF, SMALL};
use super::{port::Port, queues::Queues};
use crate::Outcome;
use rdmatrix_proto::{Failure, Probe, Reading, Reason, Stage, StreamOperation};
use rdmatrix_verbs::pump::{Lanes, Load, pump};
use rdmatrix_verbs::{Cancel, Local, Memory, Operation, QueuePair, Remote};
use std::ops::Range;
use std::time::{Duration, Instant};

pub struct Sender<'a> {
    pub queues: &'a Queues,
    pub port: &'a Port,
    pub peer: Remote,
    /// The peer's buffer that has the body.
    pub peer_messages: Remote,
    pub cancel: &'a Cancel,
    /// A link that crawls fails here, before the coordinator would take the agent for hung.
    pub until: Instant,
}

pub fn microseconds(time: Duration) -> f32 {
    time.as_secs_f32() * 1e6
}

impl Sender<'_> {
    fn perform(
        &self,
        pair: &QueuePair,
        operation: Operation,
        part: Local,
        stage: Stage,
    ) -> Outcome<()> {
        pair.post(operation, part, stage)?;
        pair.next(
            self.cancel
                .within(self.queues.spec.patience(), stage)
                .until(self.until),
        )
        .map(drop)
    }

    fn read_proof(&self, pair: &QueuePair, stage: Stage) -> Outcome<()> {
        self.perform(
            pair,
            Operation::Read(self.peer.plus(PROOF.start)),
            self.queues.buffer.local(PROOF),
            stage,
        )
    }

    /// iWARP completes a request when TCP has taken it. A read behind it completes when it has arrived.
    fn fence(&self, pair: &QueuePair, stage: Stage) -> Outcome<()> {
        if self.port.iwarp {
            self.read_proof(pair, stage)
        } else {
            Ok(())
        }
    }

    fn write(&self, part: Range<usize>, stage: Stage) -> Outcome<Duration> {
        let (pair, started) = (&self.queues.pairs[0], Instant::now());
        self.perform(
            pair,
            Operation::Write(self.peer.plus(part.start)),
            self.queues.buffer.local(part),
            stage,
        )?;
        self.fence(pair, stage)?;
        Ok(started.elapsed())
    }

    fn verify(&self, memory: &dyn Memory, part: Range<usize>, stage: Stage) -> Outcome<()> {
        let holds = payload::holds(memory, part, self.queues.spec.nonce)?;
        holds
            .then_some(())
            .ok_or(Failure::new(stage, Reason::WrongData))
    }

    pub fn small_writes(&self) -> Outcome<Reading> {
        let (spec, started) = (&self.queues.spec, Instant::now());
        let mut times = vec![self.write(SMALL, Stage::SmallWrite)?];
        while times.len() < spec.round_trips as usize && started.elapsed() < spec.posting_time() {
            times.push(self.write(SMALL, Stage::SmallWrite)?);
        }
        times.sort_unstable();
        let at = |percent: usize| microseconds(times[(times.len() * percent).div_ceil(100) - 1]);
        Ok(Reading {
            value: at(50),
            p99_us: at(99),
            max_us: at(100),
        })
    }

    pub fn read_back(&self) -> Outcome<Reading> {
        self.read_proof(&self.queues.pairs[0], Stage::ReadBack)?;
        self.verify(&*self.queues.buffer, PROOF, Stage::ReadBack)
            .map(|()| Reading::default())
    }

    pub fn large_write(&self) -> Outcome<Reading> {
        self.write(self.queues.body.clone(), Stage::LargeWrite)
            .map(|_| Reading::default())
    }

    /// Waits until the destination has room for more than `sent` sends, and gives for how many more.
    fn await_credit(&self, sent: u64) -> Outcome<u64> {
        let Queues { pairs, buffer, .. } = self.queues;
        loop {
            self.perform(
                &pairs[0],
                Operation::Read(self.peer.plus(CREDIT.start)),
                buffer.local(CREDIT),
                Stage::Stream,
            )?;
            let credit = buffer
                .read(CREDIT)?
                .try_into()
                .map_or(0, u64::from_be_bytes);
            if credit > sent {
                return Ok(credit - sent);
            }
            self.cancel
                .within(Duration::from_secs(1), Stage::Stream)
                .until(self.until)
                .check()?;
        }
    }

    /// Gives the number of messages. `before` were sent on these queue pairs already. iWARP ends a
    /// connection on a send that finds no receive, where the others retry, so there sends go by credit.
    fn post(&self, load: Load, before: u64) -> Outcome<u64> {
        let Queues { pairs, spec, .. } = self.queues;
        let mut lanes = Lanes {
            pairs,
            cancel: self.cancel,
            patience: spec.patience(),
            until: self.until,
        };
        if !(self.port.iwarp && spec.probe() == Probe::SendBw) {
            return pump(&mut lanes, &load);
        }
        let (started, mut sent) = (Instant::now(), 0);
        while sent == 0 || (sent < load.messages && started.elapsed() < load.time) {
            let messages = self.await_credit(before + sent)?.min(load.messages - sent);
            sent += pump(
                &mut lanes,
                &Load {
                    messages,
                    time: load.time.saturating_sub(started.elapsed()),
                    ..load
                },
            )?;
        }
        Ok(sent)
    }

    /// Completed payload over the time from the first post to the last completion, as perftest counts it.
    pub fn stream(&self) -> Outcome<Reading> {
        let Queues {
            pairs,
            buffer,
            body,
            spec,
            ..
        } = self.queues;
        let started = Instant::now();
        self.read_proof(&pairs[0], Stage::Stream)?;
        let round_trip = started.elapsed();
        self.verify(&**buffer, PROOF, Stage::Stream)?;
        // On iWARP, this shows that the peer listens on each connection before the clock starts.
        for pair in &pairs[1..] {
            self.fence(pair, Stage::Stream)?;
        }
        let (own, peers) = (self.queues.messages(), self.peer_messages.plus(body.start));

        let operation = match spec.probe().operation() {
            Some(StreamOperation::Read) => Operation::Read(peers),
            Some(StreamOperation::Send) => Operation::Send,
            Some(StreamOperation::Write) | None => Operation::Write(peers),
        };
        let load = Load::new(spec, operation, own.local(body.clone()), round_trip);
        // Fills a card's caches of queue and address state.
        let warm_up = Load {
            time: Duration::from_millis(1),
            ..load
        };
        let before = if self.port.software {
            0
        } else {
            self.post(warm_up, 0)?
        };
        let started = Instant::now();
        let messages = self.post(load, before)?;
        for pair in pairs {
            self.fence(pair, Stage::Stream)?;
        }
        let seconds = started.elapsed().as_secs_f64();

        match operation {
            Operation::Read(_) => self.verify(own, body.clone(), Stage::Verify)?,
            Operation::Write(_) => {
                self.perform(
                    &pairs[0],
                    Operation::Send,
                    buffer.local(SMALL),
                    Stage::Stream,
                )?;
                self.fence(&pairs[0], Stage::Stream)?;
            }
            Operation::Send => {}
        }
        Ok(Reading {
            value: (messages as f64 * f64::from(spec.size) * 8.0 / seconds / 1e9) as f32,
            ..Default::default()
        })
    }
}
