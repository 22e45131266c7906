//! The agents of a run: starting them, batching what is sent to them, and noticing their loss.

use crate::launch::{AgentStream, Launcher, Outbound};

use prost::Message;
use rdmatrix_proto::order::Step;
use rdmatrix_proto::{CountOrder, FromAgent, Order, ToAgent, limits};
use rdmatrix_run::HostId;
use std::collections::VecDeque;
use std::{sync::Arc, time::Duration};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

const PING: Duration = Duration::from_secs(2);
/// A watch asks its agents anyway before it believes a fault. An agent waits 30 s for a word.
const PING_IN_A_WATCH: Duration = Duration::from_secs(20);
/// A ping that takes this long means that the agent, or its host, stood still.
const STALL: Duration = Duration::from_secs(2);
/// An agent is lost if a ping stays unanswered for this long.
const SILENCE: Duration = Duration::from_secs(8);
/// Reading sysfs blocks if a card's firmware hangs.
const FACTS: Duration = Duration::from_secs(30);
/// The pauses before each new try at a lost agent. The later ones give a host time to reboot.
const RELAUNCHES: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_secs(15),
    Duration::from_secs(120),
];

/// A watch never gives up. Its pauses begin as the first of those, and double up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A stream's buffers stay as large as its largest message, so one with this many bytes of routes, peers and flows is full.
const FULL_MESSAGE_BYTES: usize = 4 << 10;

pub enum News {
    Attached(Outbound),
    Message(FromAgent),
    Gone(String),
}

/// News of an earlier incarnation of an agent is dropped.
pub struct Event {
    host: HostId,
    incarnation: usize,
    news: News,
}

#[derive(Default)]
struct Agent {
    incarnation: usize,
    task: Option<JoinHandle<()>>,
    to: Option<Outbound>,
    /// It has given its facts, and so takes jobs.
    ready: bool,
    /// When it did.
    admitted: Duration,
    /// How long its launch was put off.
    pause: Duration,
    /// The next message.
    orders: Vec<Order>,
    order_bytes: usize,
    counts: Vec<CountOrder>,
    wants_ping: bool,
    wants_facts: bool,
    /// Its neighbours in the ring give and take all its turns.
    is_relayed: bool,
    /// Those before it, which were full.
    backlog: VecDeque<ToAgent>,
    /// The times below are on the fleet's clock.
    flush_at: Option<Duration>,
    heard: Duration,
    spoken_to: Duration,
    pinged: Duration,
    awaits_pong: bool,
    facts_asked: Option<Duration>,
    stalled: Option<Duration>,
}

impl Agent {
    fn take_message(&mut self, linger: Duration) -> ToAgent {
        self.order_bytes = 0;
        ToAgent {
            orders: std::mem::take(&mut self.orders),
            counts: std::mem::take(&mut self.counts),
            ping: std::mem::take(&mut self.wants_ping),
            want_facts: std::mem::take(&mut self.wants_facts),
            linger_us: linger.as_micros() as u32,
            is_relayed: self.is_relayed,
        }
    }
}

pub struct Fleet {
    launcher: Arc<dyn Launcher>,
    names: Vec<String>,
    agents: Vec<Agent>,
    events: mpsc::Sender<Event>,
    urgent: Vec<HostId>,
    /// How long agents may keep replies back, as the next messages will tell them.
    pub reply_linger: Duration,
    /// While it is set, each agent gets a message at least this often.
    pub heartbeat: Option<Duration>,
    pub is_of_watch: bool,
    /// Time during which the coordinator was running. If it is suspended or busy, no agent is blamed for the gap.
    pub now: Duration,
}

/// A status from the connection has its cause as a source. One from the decoder has none.
fn is_of_decoder(status: &tonic::Status) -> bool {
    matches!(
        status.code(),
        tonic::Code::Internal | tonic::Code::OutOfRange
    ) && std::error::Error::source(status).is_none()
}

async fn relay(mut agent_stream: AgentStream, report: impl AsyncFn(News)) {
    report(News::Attached(agent_stream.to)).await;
    let problem = loop {
        match agent_stream.from.message().await {
            Ok(Some(message)) => report(News::Message(message)).await,
            Ok(None) => break "it ended its stream".to_owned(),
            Err(status) if is_of_decoder(&status) => {
                return report(News::Gone(format!(
                    "it sent a malformed message: {}",
                    status.message()
                )))
                .await;
            }
            Err(status) => break format!("its connection broke: {}", status.message()),
        }
    };
    let problem = match &mut agent_stream.process {
        Some(process) => process.obituary().await,
        None => problem,
    };
    report(News::Gone(problem)).await;
}

impl Fleet {
    pub fn start(launcher: Arc<dyn Launcher>, names: Vec<String>) -> (Self, mpsc::Receiver<Event>) {
        let (events, receiver) = mpsc::channel(4096);
        let agents = names.iter().map(|_| Agent::default()).collect();
        let mut fleet = Self {
            launcher,
            names,
            agents,
            events,
            urgent: Vec::new(),
            reply_linger: Duration::ZERO,
            heartbeat: None,
            is_of_watch: false,
            now: Duration::ZERO,
        };
        HostId::all(fleet.names.len()).for_each(|host| fleet.launch(host, Duration::ZERO));
        (fleet, receiver)
    }

    fn launch(&mut self, host: HostId, pause: Duration) {
        let (launcher, name, events) = (
            Arc::clone(&self.launcher),
            self.names[host.index()].clone(),
            self.events.clone(),
        );
        let agent = &mut self.agents[host.index()];
        let incarnation = agent.incarnation;
        agent.pause = pause;
        agent.task = Some(tokio::spawn(async move {
            if !pause.is_zero() {
                sleep(pause).await;
            }
            let report = async move |news| {
                drop(
                    events
                        .send(Event {
                            host,
                            incarnation,
                            news,
                        })
                        .await,
                )
            };
            match launcher.launch(&name).await {
                Ok(agent_stream) => relay(agent_stream, report).await,
                Err(problem) => report(News::Gone(problem)).await,
            }
        }));
    }

    /// Ends an agent. In a run, one that had worked is tried again, a few times.
    pub fn dismiss(&mut self, host: HostId) {
        let agent = &mut self.agents[host.index()];
        let pause = if !self.is_of_watch {
            let pause = RELAUNCHES.get(agent.incarnation).copied();
            pause.filter(|_| agent.ready || agent.incarnation > 0)
        } else if agent.ready && self.now - agent.admitted > LONGEST_PAUSE {
            Some(RELAUNCHES[0])
        } else {
            Some((2 * agent.pause).clamp(RELAUNCHES[0], LONGEST_PAUSE))
        };
        agent.task.take().inspect(|task| task.abort());
        *agent = Agent {
            incarnation: agent.incarnation + 1,
            stalled: Some(self.now),
            ..Agent::default()
        };
        if let Some(pause) = pause {
            self.launch(host, pause);
        }
    }

    /// Takes note of an event, and gives it back unless it is stale or needs nothing more.
    pub fn receive(
        &mut self,
        Event {
            host,
            incarnation,
            news,
        }: Event,
    ) -> Option<(HostId, Result<FromAgent, String>)> {
        let agent = self
            .agents
            .get_mut(host.index())
            .filter(|agent| agent.incarnation == incarnation)?;
        (agent.heard, agent.awaits_pong) = (self.now, false);
        match news {
            News::Attached(to) => {
                agent.to = Some(to);
                self.ask_facts(host);
                None
            }
            News::Message(message) => {
                agent.facts_asked.take_if(|_| message.facts.is_some());
                Some((host, Ok(message)))
            }
            News::Gone(problem) => Some((host, Err(problem))),
        }
    }

    pub fn admit(&mut self, host: HostId) {
        let agent = &mut self.agents[host.index()];
        (agent.ready, agent.admitted) = (true, self.now);
    }

    pub fn is_ready(&self, host: HostId) -> bool {
        self.agents[host.index()].ready
    }

    pub fn is_first_try(&self, host: HostId) -> bool {
        self.agents[host.index()].incarnation == 0
    }

    pub fn ready_count(&self) -> usize {
        self.agents.iter().filter(|agent| agent.ready).count()
    }

    /// Agents that are being started, or started again for the first time. Later tries are not waited
    /// for: among many dead hosts, one of those is always under way.
    pub fn starting_count(&self) -> usize {
        self.agents
            .iter()
            .filter(|agent| !agent.ready && agent.task.is_some() && agent.incarnation <= 1)
            .count()
    }

    pub fn awaits_facts(&self) -> bool {
        self.agents.iter().any(|agent| agent.facts_asked.is_some())
    }

    pub fn is_stalled(&self, host: HostId) -> bool {
        self.agents[host.index()].stalled == Some(self.now)
    }

    pub fn has_stalled_since(&self, host: HostId, time: Duration) -> bool {
        self.agents[host.index()]
            .stalled
            .is_some_and(|stalled| stalled > time)
    }

    fn flush_within(&mut self, host: HostId, linger: Duration) {
        let (agent, due) = (&mut self.agents[host.index()], self.now + linger);
        if agent.flush_at.is_none_or(|known| due < known) {
            agent.flush_at = Some(due);
            self.urgent.extend(linger.is_zero().then_some(host));
        }
    }

    pub fn ask_facts(&mut self, host: HostId) {
        let agent = &mut self.agents[host.index()];
        if agent.to.is_some() && agent.facts_asked.is_none() {
            (agent.facts_asked, agent.wants_facts) = (Some(self.now), true);
            self.flush_within(host, Duration::ZERO);
        }
    }

    /// Begins another message, unless the next one has room for an order of this size.
    fn make_room(&mut self, host: HostId, bytes: usize) -> &mut Agent {
        let agent = &mut self.agents[host.index()];
        if agent.orders.len() >= limits::STEPS_PER_MESSAGE
            || (agent.order_bytes > 0 && agent.order_bytes + bytes > FULL_MESSAGE_BYTES)
        {
            let message = agent.take_message(self.reply_linger);
            agent.backlog.push_back(message);
        }
        agent.order_bytes += bytes;
        agent
    }

    /// The order may wait for `linger`, to share a message with later ones.
    pub fn order(&mut self, host: HostId, order: Order, linger: Duration) {
        if !self.is_ready(host) {
            return;
        }
        let bytes = match &order.step {
            Some(Step::Open(open)) => open.routes.len() + open.peers.len(),
            Some(Step::Connect(connect)) => connect.peers.len(),
            _ => 0,
        };
        self.make_room(host, bytes).orders.push(order);
        self.flush_within(host, linger);
    }

    /// An agent that is no longer relayed is told at once, since a flow may be waiting for a reply that it holds back.
    pub fn set_relayed(&mut self, host: HostId, is_relayed: bool) {
        let was_relayed = std::mem::replace(&mut self.agents[host.index()].is_relayed, is_relayed);
        if was_relayed && !is_relayed {
            self.flush_within(host, Duration::ZERO);
        }
    }

    pub fn is_relayed(&self, host: HostId) -> bool {
        self.agents[host.index()].is_relayed
    }

    pub fn order_count(&mut self, host: HostId, order: CountOrder) {
        if self.is_ready(host) {
            self.make_room(host, order.encoded_len()).counts.push(order);
            self.flush_within(host, Duration::ZERO);
        }
    }

    /// Never waits. What finds no room stays, and goes with a later tick.
    fn flush(&mut self, host: HostId) {
        let agent = &mut self.agents[host.index()];
        while agent.flush_at.is_some() && agent.to.as_ref().is_some_and(|to| to.capacity() > 0) {
            let message = agent.backlog.pop_front().unwrap_or_else(|| {
                agent.flush_at = None;
                agent.take_message(self.reply_linger)
            });
            agent.spoken_to = self.now;
            if let Some(to) = &agent.to {
                // If the stream is gone, its relay says why.
                let _ = to.try_send(Ok(message));
            }
        }
    }

    pub fn flush_urgent(&mut self) {
        while let Some(host) = self.urgent.pop() {
            self.flush(host);
        }
    }

    /// Moves the clock on, sends what is due, and gives the agents that are past a deadline.
    pub fn tick(&mut self, elapsed: Duration) -> Vec<(HostId, String)> {
        self.now += elapsed.min(Duration::from_millis(250));
        let (now, mut overdue) = (self.now, Vec::new());
        let ping = if self.is_of_watch {
            PING_IN_A_WATCH
        } else {
            PING
        };
        for (host, agent) in HostId::all(self.agents.len())
            .zip(&mut self.agents)
            .filter(|(_, agent)| agent.to.is_some())
        {
            if agent.awaits_pong && now - agent.pinged > STALL {
                agent.stalled = Some(now);
            } else if !agent.awaits_pong && now - agent.heard >= ping {
                (
                    agent.awaits_pong,
                    agent.pinged,
                    agent.wants_ping,
                    agent.flush_at,
                ) = (true, now, true, Some(now));
            }
            if self
                .heartbeat
                .is_some_and(|most| now - agent.spoken_to >= most)
            {
                agent.flush_at = Some(now);
            }
            if now - agent.heard > ping + SILENCE {
                overdue.push((
                    host,
                    format!("it did not answer for {} s", (ping + SILENCE).as_secs()),
                ));
            } else if agent.facts_asked.is_some_and(|asked| now - asked > FACTS) {
                overdue.push((
                    host,
                    format!("it could not read its ports within {} s", FACTS.as_secs()),
                ));
            }
            self.urgent
                .extend(agent.flush_at.filter(|due| *due <= now).map(|_| host));
        }
        overdue
    }

    /// Ends every stream, gives the agents a moment to exit, and ends the processes of those that have not.
    pub async fn close(mut self) {
        let mut leaving = Vec::new();
        for agent in &mut self.agents {
            leaving.extend(agent.to.take().and(agent.task.as_mut()));
        }
        let _ = timeout(
            Duration::from_secs(3),
            futures_util::future::join_all(leaving),
        )
        .await;
        for task in self
            .agents
            .iter_mut()
            .filter_map(|agent| agent.task.take())
            .filter(|task| !task.is_finished())
        {
            task.abort();
            let _ = task.await;
        }
        self.launcher.close().await;
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.agents
            .iter()
            .filter_map(|agent| agent.task.as_ref())
            .for_each(JoinHandle::abort);
    }
}
