//! One count of datagrams, as replies in and orders out. A port that does not answer in time is left out of it.

mod standing;

use crate::fleet::Fleet;
use rdmatrix_plan::flows::{self, Purpose, Sending};
use rdmatrix_proto::count_order::Step as Order;
use rdmatrix_proto::count_reply::Result as Answer;
use rdmatrix_proto::{
    Collect, CountOrder, CountReply, Failure, Listen, Probe, Route, SendFlows, Sent, Tally, limits,
};
use rdmatrix_run::counts::{self, Flow, Row};
use rdmatrix_run::path::RouteOptions;
use rdmatrix_run::time::Moment;
use rdmatrix_run::{HostId, PortId, RailId, Run};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// For a step that has nothing to wait for. A sender may need a second for a peer's address.
const PATIENCE: Duration = Duration::from_secs(2);
const PATIENCE_IN_ONE_KERNEL: Duration = Duration::from_secs(20);
/// A flow of a standing count raises an alarm when it has missed so many datagrams, and this much longer.
const MISSING_FOR_ALARM: u32 = 4;
const SLACK_FOR_ALARM: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Listening,
    Sending,
    Collecting,
}

/// A flow, and what is known of it so far.
struct Entry {
    flow: Flow,
    slot: u32,
    due: u32,
    /// How many datagrams were sent, and with which label.
    sent: Option<(u32, u32)>,
    tally: Option<Tally>,
}

struct Source {
    interval: Duration,
    datagrams: u32,
    entries: Vec<usize>,
}

struct Destination {
    pkey_index: u32,
    per_second: f64,
    longest_interval: Duration,
    /// In the order of their slots.
    entries: Vec<usize>,
    queue_pair: Option<u32>,
}

pub struct Count {
    /// It is also the Q_Key, so that no other count's datagram is taken for one of these.
    id: u32,
    pub purpose: Purpose,
    step: Step,
    began: Moment,
    /// On the fleet's clock.
    deadline: Duration,
    patience: Duration,
    /// A port has answered since the last look at the deadline.
    has_heard: bool,
    is_stopped: bool,
    entries: Vec<Entry>,
    sources: BTreeMap<PortId, Source>,
    destinations: BTreeMap<PortId, Destination>,
    /// The ports that owe a reply, by their hosts and their places there.
    awaited: BTreeMap<(HostId, u32), PortId>,
    failures: BTreeMap<PortId, Failure>,
    standing: standing::Standing,
}

/// Gives the host and the place that the reply will come from, with the port. `None` if the port has no agent.
fn give_order(
    run: &Run,
    fleet: &mut Fleet,
    (count, port): (u32, PortId),
    step: Order,
) -> Option<((HostId, u32), PortId)> {
    let host = run.port(port).host;
    let place = run.port(port).place.filter(|_| fleet.is_ready(host))?;
    fleet.order_count(
        host,
        CountOrder {
            count,
            port: place,
            step: Some(step),
        },
    );
    Some(((host, place), port))
}

/// The source's route and the destination's. A large count has millions, so they are not kept.
fn routes(run: &Run, flow: Flow) -> Option<[Route; 2]> {
    let own = run.route_options(flow.source, flow.destination);
    let flow_label = own.flow_label + flow.lane;
    let options = RouteOptions { flow_label, ..own };
    let [near, far] = run.route(flow.source, flow.destination, &options).ok()?;
    Some([Route { flow_label, ..near }, far])
}

impl Count {
    pub fn begin(
        run: &Run,
        fleet: &mut Fleet,
        flows: Vec<Flow>,
        purpose: Purpose,
        (id, now): (u32, Moment),
    ) -> Self {
        let patience = if run.shares_a_kernel() && purpose != Purpose::Watch {
            PATIENCE_IN_ONE_KERNEL
        } else {
            PATIENCE
        };
        let mut count = Self {
            id,
            purpose,
            step: Step::Listening,
            began: now,
            deadline: fleet.now + patience,
            patience,
            has_heard: false,
            is_stopped: false,
            entries: Vec::with_capacity(flows.len()),
            sources: BTreeMap::new(),
            destinations: BTreeMap::new(),
            awaited: BTreeMap::new(),
            failures: BTreeMap::new(),
            standing: standing::Standing::default(),
        };
        for (port, sending) in flows::pace(run, flows, purpose) {
            count.add_source(run, port, sending);
        }
        let listen = |(port, own): (&PortId, &Destination)| {
            let alarming = MISSING_FOR_ALARM * own.longest_interval + SLACK_FOR_ALARM;
            let order = Listen {
                alarming_silence_ms: if purpose == Purpose::Watch {
                    alarming.as_millis() as u32
                } else {
                    0
                },
                pkey_index: own.pkey_index,
                qkey: id,
                flows: own.entries.len() as u32,
                per_second: own.per_second.ceil() as u32,
            };
            (*port, Order::Listen(order))
        };
        let orders = count.destinations.iter().map(listen).collect();
        count.order(run, fleet, orders);
        count
    }

    fn add_source(
        &mut self,
        run: &Run,
        port: PortId,
        Sending {
            flows,
            interval,
            datagrams,
        }: Sending,
    ) {
        let (mut entries, mut pkey_index) = (Vec::new(), None);
        for flow in flows.into_iter().take(limits::FLOWS_PER_PORT) {
            let Some([route, far]) = routes(run, flow) else {
                continue;
            };
            let destination = self
                .destinations
                .entry(flow.destination)
                .or_insert(Destination {
                    pkey_index: far.pkey_index,
                    per_second: 0.0,
                    longest_interval: Duration::ZERO,
                    entries: Vec::new(),
                    queue_pair: None,
                });
            // A queue pair is in one partition.
            let fits = destination.pkey_index == far.pkey_index
                && pkey_index.is_none_or(|first| first == route.pkey_index);
            if !fits || destination.entries.len() == limits::FLOWS_PER_PORT {
                continue;
            }
            pkey_index = Some(route.pkey_index);
            entries.push(self.entries.len());
            self.entries.push(Entry {
                flow,
                slot: destination.entries.len() as u32,
                due: if self.purpose.is_stopped_early() {
                    0
                } else {
                    datagrams
                },
                sent: None,
                tally: None,
            });
            destination.entries.push(self.entries.len() - 1);
            destination.longest_interval = destination.longest_interval.max(interval);
            destination.per_second += 1.0 / interval.as_secs_f64();
        }
        self.sources.insert(
            port,
            Source {
                interval,
                datagrams,
                entries,
            },
        );
    }

    fn order(&mut self, run: &Run, fleet: &mut Fleet, orders: Vec<(PortId, Order)>) {
        self.awaited.clear();
        for (port, step) in orders {
            self.awaited
                .extend(give_order(run, fleet, (self.id, port), step));
        }
    }

    /// Orders the flows whose destinations listen, and gives how long they may take.
    fn send(&mut self, run: &Run, fleet: &mut Fleet) -> Duration {
        let (mut orders, mut longest) = (Vec::new(), Duration::ZERO);
        for (port, source) in &mut self.sources {
            let mut flows = Vec::with_capacity(source.entries.len());
            source.entries.retain(|index| {
                let Entry { flow, slot, .. } = self.entries[*index];
                let queue_pair = self.destinations[&flow.destination].queue_pair;
                let Some((queue_pair, [route, _])) = queue_pair.zip(routes(run, flow)) else {
                    return false;
                };
                flows.push(rdmatrix_proto::Flow {
                    route: Some(route),
                    traffic_class: run.spec(Probe::Loss, *port, flow.destination).traffic_class,
                    lane: flow.lane,
                    queue_pair,
                    slot,
                });
                true
            });
            let order = SendFlows {
                qkey: self.id,
                service_level: run.settings.service_level,
                interval_us: source.interval.as_micros() as u32,
                datagrams: source.datagrams,
                has_large: !self.purpose.is_stopped_early(),
                in_bursts: self.purpose == Purpose::Watch,
                flows,
            };
            if !order.flows.is_empty() && !self.is_stopped {
                longest = longest.max(order.longest_time());
                orders.push((*port, Order::Send(order)));
            }
        }
        self.order(run, fleet, orders);
        longest
    }

    fn collect(&mut self, run: &Run, fleet: &mut Fleet) {
        self.order_stop(fleet);
        let mut orders = Vec::new();
        for (port, own) in self
            .destinations
            .iter()
            .filter(|(_, own)| own.queue_pair.is_some())
        {
            let sent = own
                .entries
                .iter()
                .map(|index| self.entries[*index].sent.map_or(0, |(sent, _)| sent));
            orders.push((
                *port,
                Order::Collect(Collect {
                    sent: sent.collect(),
                }),
            ));
        }
        self.order(run, fleet, orders);
    }

    fn order_stop(&self, fleet: &mut Fleet) {
        for (host, port) in self.awaited.keys() {
            fleet.order_count(
                *host,
                CountOrder {
                    count: self.id,
                    port: *port,
                    step: Some(Order::Stop(true)),
                },
            );
        }
    }

    /// Ends the sending now. What has been sent is still collected.
    pub fn stop(&mut self, fleet: &mut Fleet) {
        if !std::mem::replace(&mut self.is_stopped, true) && self.step == Step::Sending {
            self.order_stop(fleet);
            self.deadline = self.deadline.min(fleet.now + self.patience);
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    pub fn has_sent(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.sent.is_some_and(|(datagrams, _)| datagrams > 0))
    }

    /// Its agent is gone.
    pub fn forget(&mut self, host: HostId) {
        self.awaited.retain(|(own, _), _| *own != host);
        self.standing.forget(host);
    }

    fn take_sent(&mut self, port: PortId, sent: Sent) {
        let each = sent.datagrams.into_iter().zip(sent.flow_labels);
        for (index, (datagrams, label)) in self.sources[&port].entries.iter().zip(each) {
            self.entries[*index].sent = Some((datagrams, label % (1 << 20)));
        }
        self.failures
            .extend(sent.failure.map(|failure| (port, failure)));
    }

    pub fn take_reply(&mut self, host: HostId, reply: CountReply) {
        let key = (host, reply.port);
        if reply.count != self.id {
            return;
        }
        let result = self.take_standing_reply(key, reply.result);
        let Some(&port) = self.awaited.get(&key) else {
            return;
        };
        match (self.step, result) {
            (Step::Listening, Some(Answer::Listening(listening))) => match listening.failure {
                Some(failure) => drop(self.failures.insert(port, failure)),
                None => drop(
                    self.destinations
                        .entry(port)
                        .and_modify(|own| own.queue_pair = Some(listening.queue_pair)),
                ),
            },
            (Step::Sending, Some(Answer::Sent(sent))) => self.take_sent(port, sent),
            (Step::Collecting, Some(Answer::Tallies(tallies))) => {
                let most_silences = rdmatrix_proto::Silence::most_of_each(tallies.each.len());
                for (index, tally) in self.destinations[&port].entries.iter().zip(tallies.each) {
                    let entry = &mut self.entries[*index];
                    let is_sound = entry.sent.is_some_and(|(sent, _)| tally.is_sound(sent));
                    entry.tally =
                        (is_sound && tally.silences.len() <= most_silences).then_some(tally);
                }
            }
            // The late answer to a step that is over.
            _ => return,
        }
        self.awaited.remove(&key);
        self.has_heard = true;
    }

    /// Takes the next step if it is time. Says whether the count is over.
    pub fn advance(&mut self, run: &Run, fleet: &mut Fleet) -> bool {
        // While answers keep coming, the others may only be waiting behind them.
        if std::mem::take(&mut self.has_heard) {
            self.deadline = self.deadline.max(fleet.now + self.patience);
        }
        if self.step == Step::Collecting && fleet.now + limits::DRAINING > self.deadline {
            // A receiver may be draining a slow link, but not one whose agent no longer answers.
            self.awaited.retain(|(host, _), _| !fleet.is_stalled(*host));
        }
        if !self.awaited.is_empty() && fleet.now < self.deadline {
            return false;
        }
        let time = match self.step {
            Step::Listening => {
                self.step = Step::Sending;
                self.send(run, fleet)
            }
            // It has been read all along, and the next count takes the place of its receivers.
            Step::Sending if self.purpose == Purpose::Watch => return true,
            Step::Sending => {
                self.step = Step::Collecting;
                self.collect(run, fleet);
                limits::DRAINING
            }
            Step::Collecting => return true,
        };
        self.deadline = fleet.now + time + self.patience;
        false
    }

    /// One record for each rail.
    pub fn records(&self, run: &Run, now: Moment) -> Vec<rdmatrix_proto::Count> {
        let rails: BTreeSet<RailId> = self
            .sources
            .keys()
            .map(|port| run.port(*port).rail)
            .collect();
        let blank = rdmatrix_proto::Count {
            loaded: self.purpose == Purpose::UnderLoad,
            began_ms: self.standing.slice_began.unwrap_or(self.began).0,
            ended_ms: now.0,
            ..Default::default()
        };
        let mut records: BTreeMap<_, _> = rails
            .into_iter()
            .map(|rail| (rail, blank.clone()))
            .collect();
        let on_clock = |ms: u32| self.began.0.saturating_add(ms).min(now.0);
        for Entry {
            flow,
            due,
            sent,
            tally,
            ..
        } in &self.entries
        {
            let (Some((_, label)), Some(mut tally)) = (*sent, tally.clone()) else {
                continue;
            };
            for silence in &mut tally.silences {
                (silence.began_ms, silence.ended_ms) = (
                    silence.began_ms.map(on_clock),
                    silence.ended_ms.map(on_clock),
                );
            }
            if let Some(record) = records.get_mut(&run.port(flow.source).rail) {
                counts::push(
                    record,
                    Row {
                        flow: *flow,
                        label,
                        due: *due,
                        tally,
                    },
                );
            }
        }
        for (&port, &failure) in &self.failures {
            records
                .entry(run.port(port).rail)
                .or_insert_with(|| blank.clone())
                .failures
                .insert(port.0, failure);
        }
        records
            .into_values()
            .filter(|record| *record != blank)
            .collect()
    }
}
