//! Both ends of the stock rping's exchange.
//!
//! The client sends its source's descriptor, and the server reads it and says so. The client sends its
//! sink's descriptor, and the server writes the text back and says so.

use crate::Outcome;
use rdmatrix_proto::{Failure, Reason, Stage, limits};
use rdmatrix_verbs::{
    Buffer, Cancel, CmId, CompletionQueue, Domain, Operation, QueuePair, QueueShape, Remote,
};
use std::{ops::Range, sync::Arc, time::Duration};

pub const LARGEST: usize = 65_535;
pub const PATIENCE: Duration = Duration::from_secs(5);

/// The kernel's own ACK timeout is seconds long, so a broken path would give no status in time.
const ACK_TIMEOUT: u8 = 16;
/// Covers all of a card's retries at that timeout.
const COMPLETION: Duration = Duration::from_secs(10);

const INBOX: Range<usize> = 0..16;
const OUTBOX: Range<usize> = 16..32;
const DATA: usize = 64;

/// The text of a ping: printable, with one NUL at its end.
pub fn text(number: u64, tag: &str, size: usize) -> Vec<u8> {
    let letters = (b'A'..=b'z').cycle().skip((number % 58) as usize);
    let mut text: Vec<_> = format!("rdma-ping-{number}: {tag}")
        .bytes()
        .chain(letters)
        .take(size - 1)
        .collect();
    text.push(0);
    text
}

/// One end of a connection.
pub struct Talk<'a> {
    pair: QueuePair,
    buffer: Buffer,
    cancel: &'a Cancel,
    size: usize,
    /// The length of a message that came while a send was awaited.
    early: Option<u32>,
    /// The client has disconnected. That is told only once, so a later wait would be in vain.
    has_left: bool,
}

impl<'a> Talk<'a> {
    fn new(
        id: CmId,
        domain: Option<Arc<Domain>>,
        size: usize,
        cancel: &'a Cancel,
    ) -> Outcome<Self> {
        let domain = domain.map_or_else(|| Domain::new(id.context()?), Ok)?;
        let buffer = Buffer::register(&domain, DATA + 2 * size, false)?;
        let completions = CompletionQueue::new(&domain, 8, Duration::ZERO)?;
        id.prefer_ack_timeout(ACK_TIMEOUT);
        let pair = id.into_queue_pair(
            &completions,
            QueueShape {
                sends: 4,
                receives: 2,
            },
        )?;
        pair.post_receive(buffer.local(INBOX), 0, Stage::CreateQueue)?;
        Ok(Self {
            pair,
            buffer,
            cancel,
            size,
            early: None,
            has_left: false,
        })
    }

    /// Connects as the client, for pings of `size` bytes. `domain` is one to share, on the id's context.
    pub fn dial(
        id: CmId,
        domain: Option<Arc<Domain>>,
        size: usize,
        cancel: &'a Cancel,
        patience: Duration,
    ) -> Outcome<Self> {
        let talk = Self::new(id, domain, size, cancel)?;
        talk.pair.dial(
            1,
            limits::RETRIES,
            cancel.within(patience, Stage::CmConnect),
        )?;
        Ok(talk)
    }

    /// Accepts a client, whose pings may have up to `size` bytes.
    pub fn answer(
        id: CmId,
        domain: Option<Arc<Domain>>,
        size: usize,
        cancel: &'a Cancel,
    ) -> Outcome<Self> {
        let talk = Self::new(id, domain, size, cancel)?;
        talk.pair
            .answer(cancel.within(3 * PATIENCE, Stage::CmConnect))?;
        Ok(talk)
    }

    fn next(&self) -> Outcome<Option<u32>> {
        Ok(self
            .pair
            .next(self.cancel.within(COMPLETION, Stage::Ping))?
            .received)
    }

    fn perform(&mut self, operation: Operation, part: Range<usize>) -> Outcome<()> {
        self.pair
            .post(operation, self.buffer.local(part), Stage::Ping)?;
        while let Some(length) = self.next()? {
            self.early = Some(length);
        }
        Ok(())
    }

    /// Gives its length. The completion of one of this end's own requests is no message.
    fn await_message(&mut self) -> Outcome<u32> {
        loop {
            match self.early.take() {
                Some(length) => return Ok(length),
                None => self.early = self.next()?,
            }
        }
    }

    /// The peer's next message, read as a descriptor: address, key and length, big-endian.
    fn receive(&mut self) -> Outcome<(Remote, usize)> {
        let length = self.await_message()?;
        let bytes = self
            .buffer
            .read(INBOX.start..(length as usize).min(INBOX.end))
            .try_into();
        let malformed = Failure {
            code: length as i32,
            ..Failure::new(Stage::Ping, Reason::MalformedMessage)
        };
        let message = u128::from_be_bytes(bytes.map_err(|_| malformed)?);
        self.pair
            .post_receive(self.buffer.local(INBOX), 0, Stage::Ping)?;
        Ok((
            Remote {
                address: (message >> 64) as u64,
                key: (message >> 32) as u32,
            },
            message as u32 as usize,
        ))
    }

    fn offer(&mut self, offset: usize) -> Outcome<()> {
        let Remote { address, key } = self.buffer.remote().plus(offset);
        let message = u128::from(address) << 64 | u128::from(key) << 32 | self.size as u128;
        self.buffer.write(OUTBOX.start, &message.to_be_bytes());
        self.perform(Operation::Send, OUTBOX)?;
        self.receive().map(drop)
    }

    /// As the client, sends a text and gives what came back.
    pub fn ping(&mut self, text: &[u8]) -> Outcome<Vec<u8>> {
        let sink = DATA + self.size;
        self.buffer.write(DATA, text);
        self.buffer.write(sink, &vec![0; self.size]);
        self.offer(DATA)?;
        self.offer(sink)?;
        Ok(self.buffer.read(sink..sink + self.size))
    }

    /// As the server, shows one ping's text to `heard` and echoes it. False if the client has left between pings.
    pub fn echo(&mut self, heard: impl FnOnce(&[u8])) -> Outcome<bool> {
        if self.has_left {
            return Ok(false);
        }
        let (source, length) = match self.receive() {
            Err(failure) if is_departure(&failure) => return Ok(false),
            other => other?,
        };
        if length > self.size {
            return Err(Failure::new(Stage::Ping, Reason::BeyondLimits));
        }
        self.perform(Operation::Read(source), DATA..DATA + length)?;
        let mut text = self.buffer.read(DATA..DATA + length);
        text.truncate(
            text.iter()
                .position(|byte| *byte == 0)
                .map_or(length, |end| end + 1),
        );
        heard(&text);
        self.perform(Operation::Send, OUTBOX)?;
        let (sink, room) = self.receive()?;
        self.perform(Operation::Write(sink), DATA..DATA + text.len().min(room))?;
        match self.perform(Operation::Send, OUTBOX) {
            // The client may leave on this message, before its acknowledgement is seen.
            Err(failure) if is_departure(&failure) => self.has_left = true,
            other => other?,
        }
        Ok(true)
    }
}

/// A disconnection shows as its event (10), or as a flushed request (status 5), whichever is seen first.
fn is_departure(failure: &Failure) -> bool {
    matches!(
        (failure.reason(), failure.code),
        (Reason::CmEvent, 10) | (Reason::Completion, 5)
    )
}
