//! Keeps the kernel's neighbour table from overflowing.
//!
//! A full table frees only entries that are five seconds old, and refuses new ones meanwhile. So no
//! more than three quarters of it are taken in any six seconds.

use parking_lot::Mutex;
use rdmatrix_proto::Route;
use std::{collections::VecDeque, time::Duration};
use tokio::time::{Instant, sleep_until};

const LIFE: Duration = Duration::from_secs(6);

#[derive(Default)]
pub struct Neighbours(Mutex<Recent>);

#[derive(Default)]
struct Recent {
    room: Option<usize>,
    /// When each address was, or will be, admitted, in order of time.
    admitted: VecDeque<(Instant, u128)>,
}

impl Recent {
    fn turn(&mut self, address: u128, now: Instant) -> Instant {
        let Some(room) = self.room else { return now };
        while self
            .admitted
            .pop_front_if(|(time, _)| *time + LIFE <= now)
            .is_some()
        {}
        if let Some((time, _)) = self.admitted.iter().find(|(_, known)| *known == address) {
            return *time;
        }
        let turn = self
            .admitted
            .len()
            .checked_sub(room)
            .map_or(now, |index| self.admitted[index].0 + LIFE);
        self.admitted.push_back((turn, address));
        turn
    }
}

impl Neighbours {
    pub fn set_limit(&self, limit: Option<u32>) {
        self.0.lock().room = limit.map(|limit| (limit as usize * 3 / 4).max(1));
    }

    pub async fn admit(&self, route: &Route) {
        if route.on_link {
            let now = Instant::now();
            let turn = self
                .0
                .lock()
                .turn(route.remote.unwrap_or_default().bits(), now);
            if turn > now {
                sleep_until(turn).await;
            }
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
