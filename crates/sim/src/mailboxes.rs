//! What has reached the buffers of a host's open links.

use parking_lot::Mutex;
use std::collections::VecDeque;
use tokio::sync::Notify;

#[derive(Clone, Copy, Default)]
pub(crate) struct Mailbox {
    pub small: bool,
    pub whole: bool,
}

/// A link's place here stands for its buffer's address. As with real buffers, a place is used again, and
/// only the nonce tells one link's bytes from the next one's.
#[derive(Default)]
pub(crate) struct Mailboxes {
    places: Vec<Option<(u64, Mailbox)>>,
    free: Vec<u32>,
}

impl Mailboxes {
    pub fn open(&mut self, nonce: u64) -> u32 {
        let place = self.free.pop().unwrap_or_else(|| {
            self.places.push(None);
            self.places.len() as u32 - 1
        });
        self.places[place as usize] = Some((nonce, Mailbox::default()));
        place
    }

    pub fn close(&mut self, place: u32) {
        self.places[place as usize] = None;
        self.free.push(place);
    }

    pub fn get(&mut self, place: u32, nonce: u64) -> Option<&mut Mailbox> {
        let (own, mailbox) = self.places.get_mut(place as usize)?.as_mut()?;
        (*own == nonce).then_some(mailbox)
    }
}

/// The turns that a host's neighbour has handed on.
#[derive(Default)]
pub(crate) struct TurnBox {
    jobs: Mutex<VecDeque<u64>>,
    arrival: Notify,
}

impl TurnBox {
    pub fn give(&self, job: u64) {
        self.jobs.lock().push_back(job);
        self.arrival.notify_one();
    }

    pub async fn take(&self) -> u64 {
        loop {
            if let Some(job) = self.jobs.lock().pop_front() {
                return job;
            }
            self.arrival.notified().await;
        }
    }
}
