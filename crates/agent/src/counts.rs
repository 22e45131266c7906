//! The steps of a count of datagrams that an agent has in hand. Each port takes part in one count at a time.

use crate::{Asks, Datagrams};
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use rdmatrix_proto::count_order::Step;
use rdmatrix_proto::count_reply::Result as Answer;
use rdmatrix_proto::{
    Collect, CountOrder, CountReply, Failure, Interim, Listen, Listening, Reason, SendFlows, Sent,
    Stage, Tallies, limits,
};
use rustc_hash::FxHashMap;
use tokio::sync::{mpsc, oneshot};

/// Tells the coordinator that a standing count is worth reading.
#[derive(Clone)]
pub struct Alarm {
    count: u32,
    port: u32,
    raised: mpsc::UnboundedSender<(u32, u32)>,
}

impl Alarm {
    pub fn raise(&self) {
        // Nobody listens once the stream has ended.
        let _ = self.raised.send((self.count, self.port));
    }
}

struct PortState<F: Datagrams> {
    count: u32,
    inbox: Option<F::Inbox>,
    /// Absent while it is sending.
    outbox: Option<F::Outbox>,
    /// The sending ends when this is dropped.
    sending: Option<mpsc::UnboundedSender<oneshot::Sender<Sent>>>,
}

enum Done<F: Datagrams> {
    Listening(Result<(F::Inbox, u32), Failure>),
    Sent(F::Outbox, Sent),
    Collected(Tallies),
    Progress(Sent),
    Peeked(Interim),
    Alarm,
}

pub struct Counts<'a, F: Datagrams> {
    fabric: &'a F,
    ports: FxHashMap<u32, PortState<F>>,
    /// Each step gives its count and its port too.
    running: FuturesUnordered<BoxFuture<'a, (u32, u32, Done<F>)>>,
    alarms: mpsc::UnboundedReceiver<(u32, u32)>,
    raised: mpsc::UnboundedSender<(u32, u32)>,
    pub replies: Vec<CountReply>,
}

fn beyond_limits() -> Failure {
    Failure::new(Stage::Path, Reason::BeyondLimits)
}

async fn listen<F: Datagrams>(fabric: &F, order: Listen, alarm: Alarm) -> Done<F> {
    if order.flows as usize > limits::FLOWS_PER_PORT {
        return Done::Listening(Err(beyond_limits()));
    }
    Done::Listening(fabric.listen(alarm.port, order, alarm).await)
}

async fn send<F: Datagrams>(
    fabric: &F,
    port: u32,
    mut outbox: F::Outbox,
    order: SendFlows,
    asks: Asks,
) -> Done<F> {
    let sent = if order.is_within_limits() {
        fabric.send_flows(port, &mut outbox, order, asks).await
    } else {
        Err(beyond_limits())
    };
    let nothing = |failure| Sent {
        failure: Some(failure),
        ..Sent::default()
    };
    Done::Sent(outbox, sent.unwrap_or_else(nothing))
}

async fn collect<F: Datagrams>(
    fabric: &F,
    inbox: Option<F::Inbox>,
    Collect { sent }: Collect,
) -> Done<F> {
    let each = match inbox {
        Some(inbox) => fabric.collect(inbox, sent).await.unwrap_or_default(),
        None => Vec::new(),
    };
    Done::Collected(Tallies { each })
}

impl<'a, F: Datagrams> Counts<'a, F> {
    pub fn new(fabric: &'a F) -> Self {
        let (raised, alarms) = mpsc::unbounded_channel();
        Self {
            alarms,
            raised,
            fabric,
            ports: FxHashMap::default(),
            running: FuturesUnordered::new(),
            replies: Vec::new(),
        }
    }

    pub fn obey(&mut self, CountOrder { count, port, step }: CountOrder) {
        let state = self.ports.entry(port).or_insert_with(|| PortState {
            count,
            inbox: None,
            outbox: None,
            sending: None,
        });
        if std::mem::replace(&mut state.count, count) != count {
            (state.inbox, state.sending) = (None, None);
        }
        let work = match step {
            Some(Step::Listen(order)) => {
                let raised = self.raised.clone();
                listen(
                    self.fabric,
                    order,
                    Alarm {
                        count,
                        port,
                        raised,
                    },
                )
                .boxed()
            }
            Some(Step::Send(order)) => {
                let (sending, asks) = mpsc::unbounded_channel();
                state.sending = Some(sending);
                send(
                    self.fabric,
                    port,
                    state.outbox.take().unwrap_or_default(),
                    order,
                    asks,
                )
                .boxed()
            }
            Some(Step::Collect(order)) => collect(self.fabric, state.inbox.take(), order).boxed(),
            Some(Step::Progress(_)) => {
                let (ask, answer) = oneshot::channel();
                let _ = state.sending.as_ref().map(|sending| sending.send(ask));
                answer
                    .map(|sent| Done::Progress(sent.unwrap_or_default()))
                    .boxed()
            }
            Some(Step::Peek(Collect { sent })) => match &state.inbox {
                Some(inbox) => self.fabric.peek(inbox, sent).map(Done::Peeked).boxed(),
                None => std::future::ready(Done::Peeked(Interim::default())).boxed(),
            },
            Some(Step::Stop(_)) | None => return state.sending = None,
        };
        self.running
            .push(work.map(move |done| (count, port, done)).boxed());
    }

    /// Waits for a step to end, or for an alarm.
    pub async fn finish_next(&mut self) -> Option<()> {
        let (count, port, done) = tokio::select! {
            biased;
            Some(next) = self.running.next() => next,
            Some((count, port)) = self.alarms.recv() => (count, port, Done::Alarm),
        };
        let state = self.ports.get_mut(&port)?;
        let answer = match done {
            Done::Listening(outcome) => {
                let listening = Listening {
                    queue_pair: outcome.as_ref().map_or(0, |(_, number)| *number),
                    failure: outcome.as_ref().err().copied(),
                };
                if state.count == count {
                    state.inbox = outcome.ok().map(|(inbox, _)| inbox);
                }
                Answer::Listening(listening)
            }
            Done::Sent(outbox, sent) => {
                state.outbox = Some(outbox);
                Answer::Sent(sent)
            }
            Done::Collected(tallies) => Answer::Tallies(tallies),
            Done::Progress(sent) => Answer::Progress(sent),
            Done::Peeked(interim) => Answer::Interim(interim),
            Done::Alarm => Answer::Alarm(true),
        };
        self.replies.push(CountReply {
            count,
            port,
            result: Some(answer),
        });
        Some(())
    }
}
