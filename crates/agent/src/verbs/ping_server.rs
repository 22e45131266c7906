//! One rping listener for a port, which serves all its peers. It ends with the last job that uses it.

use super::{is_own_trouble, log_failure, port::Port};
use crate::Outcome;
use crate::rping::Talk;
use parking_lot::Mutex;
use rdmatrix_proto::{Failure, Reason, Stage};
use rdmatrix_verbs::{Cancel, CmId, Listener};
use rustc_hash::FxHashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::task::spawn_blocking;

pub const PING_BYTES: usize = 64;
const LISTENING: Duration = Duration::from_secs(3600);

#[derive(Default)]
struct Heard {
    /// The texts that jobs expect, and whether each has come.
    texts: FxHashMap<Vec<u8>, bool>,
    /// How often this host could not serve a peer, and why not the last time.
    troubles: usize,
    trouble: Option<Failure>,
    is_deaf: bool,
}

/// What the threads of a server share.
struct Desk {
    port: Arc<Port>,
    cancel: Cancel,
    heard: Mutex<Heard>,
}

pub struct PingServer {
    address: SocketAddr,
    traffic_class: u8,
    number: u16,
    desk: Arc<Desk>,
}

/// One job's wait for its peer's text.
pub struct ExpectedPing {
    server: Arc<PingServer>,
    text: Vec<u8>,
    earlier_troubles: usize,
}

impl Desk {
    fn note_trouble(&self, failure: Failure) {
        log_failure(&failure);
        let mut heard = self.heard.lock();
        heard.troubles += 1;
        heard.trouble = Some(failure);
    }

    fn echo(&self, id: CmId) -> Outcome<()> {
        let domain = Arc::clone(&self.port.pool_for(&id)?.domain);
        let mut talk = Talk::answer(id, Some(domain), PING_BYTES, &self.cancel)?;
        let note = |text: &[u8]| {
            if let Some(has_come) = self.heard.lock().texts.get_mut(text) {
                *has_come = true;
            }
        };
        while talk.echo(note)? {}
        Ok(())
    }

    fn answer(&self, id: CmId) {
        self.port.move_near();

        if let Some(failure) = self.echo(id).err().filter(is_own_trouble) {
            self.note_trouble(failure);
        }
    }

    fn listen(self: Arc<Self>, listener: &Listener) {
        let failure = loop {
            match listener.request(self.cancel.within(LISTENING, Stage::Listen)) {
                Ok(id) => {
                    let desk = Arc::clone(&self);
                    spawn_blocking(move || desk.answer(id));
                }
                Err(failure) if failure.reason() == Reason::Timeout => {}
                Err(failure) => break failure,
            }
        };
        self.heard.lock().is_deaf = true;
        self.note_trouble(failure);
    }
}

impl PingServer {
    fn start(port: &Arc<Port>, address: SocketAddr, traffic_class: u8) -> Outcome<Arc<Self>> {
        let listener = Listener::bind(address, traffic_class)?;
        port.pool_for(listener.id())?;
        let desk = Arc::new(Desk {
            port: Arc::clone(port),
            cancel: Cancel::new()?,
            heard: Mutex::default(),
        });
        let server = Self {
            address,
            traffic_class,
            number: listener.port(),
            desk: Arc::clone(&desk),
        };
        spawn_blocking(move || desk.listen(&listener));
        Ok(Arc::new(server))
    }

    /// The port's server on this address, which is started if there is none.
    fn of(port: &Arc<Port>, address: SocketAddr, traffic_class: u8) -> Outcome<Arc<Self>> {
        let mut servers = port.ping_servers.lock();
        servers.retain(|server| server.strong_count() > 0);
        let serves = |server: &Arc<Self>| {
            (server.address, server.traffic_class) == (address, traffic_class)
                && !server.desk.heard.lock().is_deaf
        };
        if let Some(server) = servers.iter().filter_map(Weak::upgrade).find(serves) {
            return Ok(server);
        }
        let server = Self::start(port, address, traffic_class)?;
        servers.push(Arc::downgrade(&server));
        Ok(server)
    }
}

impl Drop for PingServer {
    fn drop(&mut self) {
        self.desk.cancel.cancel();
    }
}

impl ExpectedPing {
    pub fn new(
        port: &Arc<Port>,
        address: SocketAddr,
        traffic_class: u8,
        text: Vec<u8>,
    ) -> Outcome<Self> {
        let server = PingServer::of(port, address, traffic_class)?;
        let earlier_troubles = {
            let mut heard = server.desk.heard.lock();
            heard.texts.insert(text.clone(), false);
            heard.troubles
        };
        Ok(Self {
            server,
            text,
            earlier_troubles,
        })
    }

    /// The number that the peer has to dial.
    pub fn number(&self) -> u16 {
        self.server.number
    }

    /// A peer that could not be served never said who it was. So any such trouble leaves a missing text untested.
    pub fn inspect(&self) -> Outcome<()> {
        let heard = self.server.desk.heard.lock();
        if heard.texts.get(&self.text) == Some(&true) {
            return Ok(());
        }
        let trouble = heard
            .trouble
            .filter(|_| heard.is_deaf || heard.troubles > self.earlier_troubles);
        Err(trouble.unwrap_or(Failure::new(Stage::Verify, Reason::NothingArrived)))
    }
}

impl Drop for ExpectedPing {
    fn drop(&mut self) {
        self.server.desk.heard.lock().texts.remove(&self.text);
    }
}
