//! Keeps the kernel's neighbour table from overflowing, by admitting new addresses at a pace.

use parking_lot::Mutex;
use rdmatrix_proto::Route;
use rdmatrix_proto::limits::{NEIGHBOUR_LIFE, neighbour_room};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use tokio::time::{Instant, sleep_until};

#[derive(Default)]
pub struct Neighbours(Mutex<Recent>);

#[derive(Default)]
struct Recent {
    room: Option<usize>,
    /// When each address was, or will be, admitted, in order of time.
    admitted: VecDeque<(Instant, u128)>,
    /// The same by address.
    times: FxHashMap<u128, Instant>,
}

impl Recent {
    fn turn(&mut self, address: u128, now: Instant) -> Instant {
        let Some(room) = self.room else { return now };
        while let Some((_, old)) = self
            .admitted
            .pop_front_if(|(time, _)| *time + NEIGHBOUR_LIFE <= now)
        {
            self.times.remove(&old);
        }
        *self.times.entry(address).or_insert_with(|| {
            let makes_room = self.admitted.len().checked_sub(room);
            let turn = makes_room.map_or(now, |index| self.admitted[index].0 + NEIGHBOUR_LIFE);
            self.admitted.push_back((turn, address));
            turn
        })
    }
}

impl Neighbours {
    pub fn set_limit(&self, limit: Option<u32>) {
        self.0.lock().room = limit.map(neighbour_room);
    }

    /// Waits until the table has room for the far ends of all the routes.
    pub async fn admit(&self, routes: impl Iterator<Item = &Route>) {
        let mut last = None;
        for route in routes.filter(|route| route.on_link) {
            let (address, now) = (route.remote.unwrap_or_default().bits(), Instant::now());
            let turn = self.0.lock().turn(address, now);
            last = last.max((turn > now).then_some(turn));
        }
        if let Some(last) = last {
            Box::pin(sleep_until(last)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_addresses_beyond_the_room_wait() {
        let mut recent = Recent {
            room: Some(2),
            ..Default::default()
        };
        let now = Instant::now();
        let waits = [1, 2, 1, 3, 4, 5].map(|address| (recent.turn(address, now) - now).as_secs());
        assert_eq!(waits, [0, 0, 0, 6, 6, 12]);
    }
}
