//! Decides when each batch of cells is connected, and when it may send. Events in, actions out.
//!
//! A batch is some cells between two hosts, with no port twice. There is no barrier between rounds:
//! a batch sends once it is connected and both its hosts have finished the batches before it.

mod batches;
mod front;
mod ring;

pub use batches::{Batch, Batches, round};
pub use front::{MOST_LEAD, MOST_ROUNDS_AHEAD};
pub use ring::{Link, Ring};

use front::Front;
use rdmatrix_run::HostId;
use std::collections::VecDeque;

/// An index into the batches.
pub type BatchId = u32;

/// A batch's place in the order of the rounds.
type Place = (u32, BatchId);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pacing {
    /// Each batch sends as soon as it is connected, within the limit on flows.
    Free,
    /// A host sends one batch and receives one at a time.
    Exclusive,
    /// The same, in the order of the rounds. A batch that would hold others up is given up, for a later pass.
    Rounds,
    /// All send at once, when all are connected.
    Together,
}

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub pacing: Pacing,
    /// A host does not send and receive at once.
    pub half_duplex: bool,
    /// The batches that a host has open as a source. As a destination it takes twice as many.
    pub window: usize,
    /// The most batches that send at once, in the whole fleet.
    pub max_flows: usize,
    /// The most that are open.
    pub max_open: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Open(BatchId),
    Start(BatchId),
    /// An open batch is given up. The schedule has already forgotten it.
    Cancel(BatchId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Present,
    /// Slow to answer. In rounds, nothing new is begun with it.
    Late,
    Absent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Closed,
    Connecting,
    Ready,
    Flowing,
    Draining,
}

/// A host's open batches in one direction.
#[derive(Default)]
struct Lane {
    open: Vec<BatchId>,
    /// In rounds, those that have yet to end their sending, in order.
    line: VecDeque<Place>,
    flowing: usize,
}

impl Lane {
    fn lets_start(&self, place: Place) -> bool {
        self.flowing == 0 && self.line.front().is_none_or(|first| *first >= place)
    }

    fn join_line(&mut self, place: Place) {
        let earlier = self.line.iter().rposition(|other| *other < place);
        self.line
            .insert(earlier.map_or(0, |index| index + 1), place);
    }

    fn leave_line(&mut self, place: Place) {
        if let Some(index) = self.line.iter().position(|other| *other == place) {
            self.line.remove(index);
        }
    }

    fn close(&mut self, id: BatchId) {
        if let Some(index) = self.open.iter().position(|other| *other == id) {
            self.open.remove(index);
        }
    }
}

struct Seat {
    presence: Presence,
    window: usize,
    queue: VecDeque<BatchId>,
    /// Batches of other hosts that found this one full.
    parked: VecDeque<BatchId>,
    outbound: Lane,
    inbound: Lane,
    /// The latest batch that it has received.
    latest: Place,
    dirty: bool,
    starved: bool,
}

pub struct Schedule<'a> {
    batches: &'a [Batch],
    rules: Rules,
    states: Vec<State>,
    seats: Vec<Seat>,
    /// Hosts at which something may have become possible.
    dirty: VecDeque<HostId>,
    /// Hosts that a fleet-wide limit has held back.
    starved: VecDeque<HostId>,
    /// Empty but in rounds.
    front: Front,
    actions: VecDeque<Action>,
    open: usize,
    connecting: usize,
    flowing: usize,
    /// How many starved hosts are due another look.
    retries: usize,
}

impl<'a> Schedule<'a> {
    pub fn new(hosts: usize, batches: &'a [Batch], rules: Rules) -> Self {
        let seat = |_| Seat {
            presence: Presence::Present,
            window: rules.window,
            queue: VecDeque::new(),
            parked: VecDeque::new(),
            outbound: Lane::default(),
            inbound: Lane::default(),
            latest: (0, 0),
            dirty: true,
            starved: false,
        };
        let mut seats: Vec<_> = (0..hosts).map(seat).collect();
        (0..)
            .zip(batches)
            .for_each(|(id, batch)| seats[batch.source.index()].queue.push_back(id));
        let order = |id: &BatchId| {
            let batch = &batches[*id as usize];
            if rules.pacing != Pacing::Free {
                return batch.round;
            }
            // Two hosts then meet in both directions at about the same time, and need each other's address once.
            let apart = batch.source.0.abs_diff(batch.destination.0);
            apart.min(hosts as u32 - apart)
        };
        for seat in &mut seats {
            seat.queue.make_contiguous().sort_by_key(order);
        }
        let (states, dirty) = (
            vec![State::Closed; batches.len()],
            HostId::all(hosts).collect(),
        );
        let (starved, actions) = (VecDeque::new(), VecDeque::new());
        Self {
            batches,
            rules,
            states,
            seats,
            dirty,
            starved,
            front: Front::default(),
            actions,
            open: 0,
            connecting: 0,
            flowing: 0,
            retries: 0,
        }
    }

    /// Once `next_action` has given `None`: whether nothing is left that can be done now.
    pub fn is_over(&self) -> bool {
        self.open == 0
    }

    pub fn next_action(&mut self) -> Option<Action> {
        while self.actions.is_empty() {
            let host = match self.dirty.pop_front() {
                Some(host) => host,
                None => self.next_starved()?,
            };
            self.seats[host.index()].dirty = false;
            self.open_from(host);
            self.start_at(host);
        }
        self.actions.pop_front()
    }

    fn next_starved(&mut self) -> Option<HostId> {
        let has_room = self.open < self.rules.max_open && self.flowing < self.rules.max_flows;
        let can_flow =
            self.flowing < self.rules.max_flows && self.open > self.flowing + self.connecting;
        self.retries = self
            .retries
            .checked_sub(1)
            .filter(|_| has_room || can_flow)?;
        let host = self.starved.pop_front()?;
        self.seats[host.index()].starved = false;
        Some(host)
    }

    fn starve(&mut self, host: HostId) {
        if !std::mem::replace(&mut self.seats[host.index()].starved, true) {
            self.starved.push_back(host);
        }
    }

    fn touch(&mut self, host: HostId) {
        if !std::mem::replace(&mut self.seats[host.index()].dirty, true) {
            self.dirty.push_back(host);
        }
    }

    fn place(&self, id: BatchId) -> Place {
        (self.batches[id as usize].round, id)
    }

    fn set_state(&mut self, id: BatchId, state: State) {
        let before = std::mem::replace(&mut self.states[id as usize], state);
        let change = |count: &mut usize, of: State| {
            *count = *count + usize::from(state == of) - usize::from(before == of)
        };
        change(&mut self.connecting, State::Connecting);
        change(&mut self.flowing, State::Flowing);
        if before == State::Flowing || state == State::Closed {
            self.retries = self.starved.len();
        }
        let (batch, place) = (&self.batches[id as usize], self.place(id));
        let is_in_line = |state| {
            self.rules.pacing == Pacing::Rounds
                && matches!(state, State::Connecting | State::Ready | State::Flowing)
        };
        let update = |lane: &mut Lane| {
            change(&mut lane.flowing, State::Flowing);
            match (is_in_line(before), is_in_line(state)) {
                (false, true) => lane.join_line(place),
                (true, false) => lane.leave_line(place),
                _ => {}
            }
        };
        update(&mut self.seats[batch.source.index()].outbound);
        update(&mut self.seats[batch.destination.index()].inbound);
        self.touch(batch.source);
        self.touch(batch.destination);
        let is_waiting = |state| matches!(state, State::Connecting | State::Ready);
        match (is_waiting(before), is_waiting(state)) {
            _ if self.rules.pacing != Pacing::Rounds => {}
            (false, true) => self.front.add(batch.round),
            (true, false) => {
                for host in self.front.remove(batch.round) {
                    self.touch(host);
                }
            }
            _ => {}
        }
        if self.rules.pacing == Pacing::Together && self.connecting == 0 {
            HostId::all(self.seats.len()).for_each(|host| self.touch(host));
        }
    }

    fn is_usable(&self, host: HostId) -> bool {
        match self.seats[host.index()].presence {
            Presence::Present => true,
            Presence::Late => self.rules.pacing != Pacing::Rounds,
            Presence::Absent => false,
        }
    }

    fn open_from(&mut self, host: HostId) {
        let seat = host.index();
        // A batch that was parked here has its turn once there is room.
        while self.seats[seat].inbound.open.len() < 2 * self.seats[seat].window
            && let Some(id) = self.seats[seat].parked.pop_front()
        {
            let source = self.batches[id as usize].source;
            self.seats[source.index()].queue.push_front(id);
            self.fill_window(source);
        }
        self.fill_window(host);
    }

    fn fill_window(&mut self, host: HostId) {
        let seat = host.index();
        while self.is_usable(host) && self.seats[seat].outbound.open.len() < self.seats[seat].window
        {
            if self.open >= self.rules.max_open && !self.seats[seat].queue.is_empty() {
                return self.starve(host);
            }
            let Some(id) = self.seats[seat].queue.pop_front() else {
                return;
            };
            let batch = &self.batches[id as usize];
            if self.front.is_too_far(batch.round) {
                self.seats[seat].queue.push_front(id);
                return self.front.hold(host);
            }
            let usable = self.is_usable(batch.destination);
            let far = &mut self.seats[batch.destination.index()];
            if !usable || (self.rules.pacing == Pacing::Rounds && (batch.round, id) < far.latest) {
                continue;
            }
            if far.inbound.open.len() >= 2 * far.window {
                far.parked.push_back(id);
                continue;
            }
            far.inbound.open.push(id);
            self.seats[seat].outbound.open.push(id);
            self.open += 1;
            self.set_state(id, State::Connecting);
            self.actions.push_back(Action::Open(id));
        }
    }

    fn may_start(&self, id: BatchId) -> bool {
        let batch = &self.batches[id as usize];
        let (near, far) = (
            &self.seats[batch.source.index()],
            &self.seats[batch.destination.index()],
        );
        let place = self.place(id);
        let are_clear = |one: &Lane, other: &Lane| one.lets_start(place) && other.lets_start(place);
        match self.rules.pacing {
            Pacing::Free => true,
            Pacing::Together => self.connecting == 0,
            Pacing::Exclusive | Pacing::Rounds => {
                are_clear(&near.outbound, &far.inbound)
                    && (!self.rules.half_duplex || are_clear(&near.inbound, &far.outbound))
            }
        }
    }

    fn next_to_start(&self, host: HostId) -> Option<BatchId> {
        let seat = &self.seats[host.index()];
        let can_start =
            |id: &BatchId| self.states[*id as usize] == State::Ready && self.may_start(*id);
        let lanes = [&seat.outbound, &seat.inbound].into_iter();
        match self.rules.pacing {
            Pacing::Rounds => lanes
                .filter_map(|lane| Some(lane.line.front()?.1))
                .find(can_start),
            Pacing::Exclusive => {
                let idle = lanes.filter(|lane| lane.flowing == 0);
                idle.flat_map(|lane| &lane.open).copied().find(can_start)
            }
            Pacing::Free | Pacing::Together => {
                lanes.flat_map(|lane| &lane.open).copied().find(can_start)
            }
        }
    }

    fn starts_at_once(&self) -> bool {
        self.rules.pacing == Pacing::Free && self.rules.max_flows == usize::MAX
    }

    fn start_at(&mut self, host: HostId) {
        if self.starts_at_once() {
            return;
        }
        while let Some(id) = self.next_to_start(host) {
            if self.flowing >= self.rules.max_flows {
                return self.starve(host);
            }
            self.start(id);
        }
    }

    fn note_reception(&mut self, id: BatchId) {
        let place = self.place(id);
        let far = &mut self.seats[self.batches[id as usize].destination.index()];
        far.latest = far.latest.max(place);
    }

    fn start(&mut self, id: BatchId) {
        self.note_reception(id);
        self.set_state(id, State::Flowing);
        self.actions.push_back(Action::Start(id));
    }

    /// Both ends of the batch are connected.
    pub fn connected(&mut self, id: BatchId) {
        if self.starts_at_once() {
            self.start(id)
        } else {
            self.set_state(id, State::Ready)
        }
    }

    /// The batch has stopped sending. In a ring it may have done so without a start, and then so have those before
    /// it at its destination. They get their starts now, since their reports are due.
    pub fn sent(&mut self, id: BatchId) {
        let (destination, place) = (self.batches[id as usize].destination, self.place(id));
        while let Some(&earlier @ (_, other)) = self.seats[destination.index()].inbound.line.front()
            && earlier < place
        {
            if self.states[other as usize] == State::Ready {
                self.actions.push_back(Action::Start(other));
            }
            self.set_state(other, State::Draining);
        }
        self.note_reception(id);
        self.set_state(id, State::Draining);
    }

    /// The batch has been freed, at whatever step.
    pub fn closed(&mut self, id: BatchId) {
        let batch = &self.batches[id as usize];
        self.seats[batch.source.index()].outbound.close(id);
        self.seats[batch.destination.index()].inbound.close(id);
        self.open -= 1;
        self.set_state(id, State::Closed);
    }

    /// No other batches are opened. Those that are open go on.
    pub fn keep_only(&mut self, is_wanted: impl Fn(BatchId) -> bool) {
        for seat in &mut self.seats {
            seat.queue.retain(|id| is_wanted(*id));
            seat.parked.retain(|id| is_wanted(*id));
        }
    }

    /// Whether the batch holds its two hosts. One that a later flow has followed does not, even without its report.
    pub fn is_flowing(&self, id: BatchId) -> bool {
        self.states[id as usize] == State::Flowing
    }

    pub fn window(&self, host: HostId) -> usize {
        self.seats[host.index()].window
    }

    pub fn set_window(&mut self, host: HostId, window: usize) {
        self.seats[host.index()].window = window.max(1);
        self.touch(host);
    }

    /// Every open batch of an absent host is cancelled. In rounds, so are a late one's that have not begun.
    pub fn set_presence(&mut self, host: HostId, presence: Presence) {
        self.seats[host.index()].presence = presence;
        self.touch(host);
        if !self.is_usable(host) {
            let seat = &self.seats[host.index()];
            for id in [seat.outbound.open.as_slice(), &seat.inbound.open].concat() {
                if presence == Presence::Absent
                    || matches!(self.states[id as usize], State::Connecting | State::Ready)
                {
                    self.closed(id);
                    self.actions.push_back(Action::Cancel(id));
                }
            }
        }
    }
}
