//! Runs the untimed probes of a large matrix in blocks.
//!
//! Hosts that follow each other form a group, and a block has the batches from one group to another. The schedule
//! treats each group as one host, and each block as one batch.

use super::Happening;
use super::block::Block;
use super::job::{self, Step};
use super::pacing::{self, Pace};
use super::workload::{Work, Workload};
use crate::Error;
use rdmatrix_plan::schedule::{Action, BatchId, Batches, Pacing, Rules, Schedule};
use rdmatrix_proto::{Reply, Side, Spec, limits};
use rdmatrix_run::{Host, HostId};
use rustc_hash::FxHashMap;

/// More would save little, and one slow host would hold up more others.
const MOST_HOSTS_IN_GROUP: usize = 8;

pub struct Blocks {
    /// Each has the ids of its batches, and names groups in place of hosts.
    all: Batches<BatchId>,
    group_size: usize,
    /// For each host, how many blocks its window holds.
    room: Vec<usize>,
}

impl Blocks {
    /// Also gives the batches that have to go by themselves, in order. `None` if blocks would gain nothing.
    pub fn of<W: Work>(load: &Workload<'_, '_, W>, pace: &Pace) -> Option<(Self, Vec<BatchId>)> {
        let (batches, hosts) = (load.batches, load.widest.len());
        // In a sample, each host of a block would have one peer there.
        if !pace.allows_blocks || 4 * batches.batches.len() < hosts * hosts {
            return None;
        }
        let of_pairs = batches
            .batches
            .chunk_by(|a, b| (a.source, a.destination) == (b.source, b.destination));
        let most_items = of_pairs
            .map(|own| own.iter().map(|batch| batches.items_of(batch).len()).sum())
            .max()?;
        let group_size = usize::min(
            limits::CONNECTIONS_PER_JOB.checked_div(most_items)?,
            MOST_HOSTS_IN_GROUP,
        );
        if group_size < 2 {
            return None;
        }

        let group = |host: HostId| HostId(host.0 / group_size as u32);
        // A window counts jobs with one connection at each port.
        let room_of =
            |(widest, host): (&usize, &Host)| widest * host.ports.len() / (group_size * most_items);
        let room: Vec<_> = load
            .widest
            .iter()
            .zip(&load.engine.run().hosts)
            .map(room_of)
            .collect();
        let has_room = |host: &HostId| room[host.index()] > 0;
        let (mut all, mut single) = (Batches::new(hosts.div_ceil(group_size), false), Vec::new());
        let mut ids = 0..;
        for of_group in batches
            .batches
            .chunk_by(|a, b| group(a.source) == group(b.source))
        {
            let (mut specs, mut sorted) = (Vec::<Spec>::new(), Vec::new());
            for (batch, id) in of_group.iter().zip(&mut ids) {
                if !load.hosts(id).iter().all(has_room) {
                    single.push(id);
                    continue;
                }
                let spec = load.spec(id);
                let kind = specs
                    .iter()
                    .position(|known| *known == spec)
                    .unwrap_or_else(|| {
                        specs.push(spec);
                        specs.len() - 1
                    });
                sorted.push((group(batch.destination), kind, id));
            }
            sorted.sort();
            for block in sorted.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
                all.push_whole(
                    block.iter().map(|(.., id)| *id),
                    group(of_group[0].source),
                    block[0].0,
                );
            }
        }
        Some((
            Self {
                all,
                group_size,
                room,
            },
            single,
        ))
    }

    pub async fn run<W: Work>(
        &self,
        load: &mut Workload<'_, '_, W>,
        pace: Pace,
    ) -> Result<(), Error> {
        let size = self.group_size;
        let narrowest = |room: &[usize]| room.iter().copied().filter(|blocks| *blocks > 0).min();
        let widest: Vec<_> = self
            .room
            .chunks(size)
            .map(|room| narrowest(room).unwrap_or(1))
            .collect();
        let in_blocks = |jobs: usize| {
            if jobs == usize::MAX {
                jobs
            } else {
                (jobs / (size * size)).max(1)
            }
        };
        let rules = Rules {
            window: (pace.rules.window / size).max(1),
            max_flows: in_blocks(pace.rules.max_flows),
            max_open: in_blocks(pace.rules.max_open),
            ..pace.rules
        };
        let mut schedule = Schedule::new(widest.len(), &self.all.batches, rules);
        for (group, widest) in HostId::all(widest.len()).zip(&widest) {
            schedule.set_window(group, rules.window.min(*widest));
        }
        let mut running = Running {
            load,
            blocks: self,
            schedule,
            window: rules.window,
            open: FxHashMap::default(),
            failures: vec![0; widest.len()],
            widest,
        };
        running.drive(pace).await
    }
}

struct Running<'r, 'a, 'e, W: Work> {
    load: &'r mut Workload<'a, 'e, W>,
    blocks: &'r Blocks,
    schedule: Schedule<'r>,
    /// That of a group without failures.
    window: usize,
    open: FxHashMap<BatchId, Block>,
    /// For each group, the window that its hosts allow, and how many of its blocks had a failure.
    widest: Vec<usize>,
    failures: Vec<usize>,
}

impl<W: Work> Running<'_, '_, '_, W> {
    /// A host may be at both ends of a block, so its job's id tells the side too.
    fn begin(&mut self, id: BatchId, step: Step) -> Result<(), Error> {
        let busy_hosts = self.open.len() / self.window * self.blocks.group_size;
        let linger = pacing::linger(Pacing::Free, busy_hosts.min(self.load.widest.len()));
        let Some(block) = self.open.get_mut(&id) else {
            return Ok(());
        };
        self.load.engine.fleet.reply_linger = linger;
        let now = self.load.engine.fleet.now;
        for (host, side, order) in block.begin(step, now, self.load.moment) {
            self.load.order(host, 2 * id + side as u32, order, linger);
        }
        self.advance(id)
    }

    fn open(&mut self, id: BatchId) -> Result<(), Error> {
        let (load, all) = (&*self.load, &self.blocks.all);
        let ids = all.items_of(&all.batches[id as usize]);
        let spec = load.spec(ids[0]);
        let present = ids
            .iter()
            .filter(|id| load.hosts(**id).iter().all(|host| load.can_run(*host)));
        let jobs = present.map(|id| {
            let (job, first) = load.new_job(load.hosts(*id), spec, load.items(*id));
            (*id, job, first)
        });
        self.open.insert(id, Block::new(spec, jobs));
        self.begin(id, Step::OpenDestination)
    }

    /// Goes on to the next step, if the one in hand has all its replies.
    fn advance(&mut self, id: BatchId) -> Result<(), Error> {
        let Some(block) = self
            .open
            .get_mut(&id)
            .filter(|block| block.awaited().next().is_none())
        else {
            return Ok(());
        };
        match block.step {
            Step::OpenDestination => self.begin(id, Step::OpenSource),
            Step::OpenSource => self.begin(id, Step::Connect),
            Step::Connect => {
                block.step = Step::Connected;
                self.schedule.connected(id);
                Ok(())
            }
            Step::Connected | Step::Queued => Ok(()),
            Step::Start => {
                self.schedule.sent(id);
                self.begin(id, Step::Inspect)
            }
            Step::Inspect => self.finish(id),
        }
    }

    fn finish(&mut self, id: BatchId) -> Result<(), Error> {
        let Some(block) = self.open.remove(&id) else {
            return Ok(());
        };
        self.schedule.closed(id);
        let (has_waited, batch) = (block.has_waited(), &self.blocks.all.batches[id as usize]);
        for group in [batch.source, batch.destination]
            .into_iter()
            .filter(|_| has_waited)
        {
            self.failures[group.index()] += 1;
            let wider = self.schedule.window(group)
                + pacing::widening(self.failures[group.index()]) / self.blocks.group_size;
            self.schedule
                .set_window(group, wider.min(self.widest[group.index()]));
        }
        for (id, job) in block.ended() {
            if !self.load.is_void(job) {
                self.load.deliver(id, job, has_waited)?;
            }
        }
        Ok(())
    }

    fn forget(&mut self, host: HostId) -> Result<(), Error> {
        let forget = |(id, block): (&BatchId, &mut Block)| block.forget(host).then_some(*id);
        let waiting: Vec<_> = self.open.iter_mut().filter_map(forget).collect();
        waiting.into_iter().try_for_each(|id| self.advance(id))
    }

    fn lose(&mut self, host: HostId, why: String) -> Result<(), Error> {
        if self.load.engine.fleet.is_ready(host) {
            self.load.engine.lose(host, why)?;
        }
        self.forget(host)
    }

    fn take_reply(&mut self, from: HostId, reply: &Reply) -> Result<(), Error> {
        let (id, is_of_source) = (reply.job as BatchId / 2, reply.job.is_multiple_of(2));
        let is_current =
            reply.job >> 32 == self.load.engine.epoch && self.load.engine.fleet.is_ready(from);
        let Some(block) = self.open.get_mut(&id).filter(|_| is_current) else {
            return Ok(());
        };
        let side = if is_of_source {
            Side::Source
        } else {
            Side::Destination
        };
        match block.take_reply(
            (from, side),
            reply,
            self.load.engine.fleet.now,
            self.load.moment,
        ) {
            Ok(()) => self.advance(id),
            Err(what) => self.lose(from, format!("it sent a malformed message: {what}")),
        }
    }

    fn check_times(&mut self) -> Result<(), Error> {
        let mut hung = Vec::new();
        for block in self.open.values() {
            if let Some(deadline) = block.missed_deadline(self.load.engine.fleet.now) {
                hung.extend(block.awaited().map(|host| (host, deadline)));
            }
        }
        hung.into_iter()
            .try_for_each(|(host, deadline)| self.lose(host, job::words_of_hang(deadline)))
    }

    fn act(&mut self) -> Result<(), Error> {
        while let Some(action) = self.schedule.next_action() {
            match action {
                Action::Open(id) => self.open(id)?,
                Action::Start(id) => self.begin(id, Step::Start)?,
                // No group is ever absent or late.
                Action::Cancel(_) => {}
            }
        }
        Ok(())
    }

    async fn drive(&mut self, mut pace: Pace) -> Result<(), Error> {
        self.act()?;
        while !self.schedule.is_over() {
            pace.wind_down_if_due(self.load.engine.fleet.now, &mut self.schedule);
            for happening in self.load.engine.turn().await? {
                self.load.moment = self.load.engine.recorder.now();
                match happening {
                    Happening::Replies(host, message) => {
                        message
                            .replies
                            .iter()
                            .try_for_each(|reply| self.take_reply(host, reply))?;
                    }
                    Happening::Presence(host) if !self.load.can_run(host) => self.forget(host)?,
                    Happening::Presence(_) => {}
                    Happening::Beat => self.check_times()?,
                }
                self.act()?;
            }
        }
        Ok(())
    }
}
