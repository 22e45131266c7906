//! The thread that counts the datagrams which arrive at one port.

use super::port::Port;
use crate::{Alarm, Outcome};
use rdmatrix_proto::{Failure, Interim, Listen, Reason, Stage, Tally, limits};
use rdmatrix_verbs::datagrams::{Counter, Inbox};
use std::fs;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

/// The receives last this long, if the counting thread does not get to run.
const RECEIVES_FOR: Duration = Duration::from_millis(250);
const FEWEST_RECEIVES: u32 = 256;
/// These and their completions lock 640 KiB on mlx5, so eight ports fit in the usual limit of 8 MiB.
const MOST_RECEIVES: u32 = 8192;
/// Arrivals are dated to this.
const LONGEST_SLEEP: Duration = Duration::from_millis(20);
/// A standing count wakes less often.
const SLEEP_WHILE_STANDING: Duration = Duration::from_millis(50);
/// What has not arrived after so long a silence is lost. A software port's packets may wait for a processor.
const QUIET_ON_CARDS: Duration = Duration::from_millis(100);
const QUIET_IN_SOFTWARE: Duration = Duration::from_millis(600);

/// The packets that this host has dropped for want of a receive, or in software for want of a processor.
fn host_drops(port: &Port, is_rxe: bool) -> u64 {
    let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
    if is_rxe {
        let dropped = |line: &str| u64::from_str_radix(line.split(' ').nth(1)?, 16).ok();
        return read("/proc/net/softnet_stat")
            .lines()
            .filter_map(dropped)
            .sum();
    }
    counter(port, "hw_counters/out_of_buffer").unwrap_or(0)
}

fn counter(port: &Port, name: &str) -> Option<u64> {
    let (device, number) = (&port.device, port.number);
    let text = fs::read_to_string(format!(
        "/sys/class/infiniband/{device}/ports/{number}/{name}"
    ));
    text.ok()?.trim().parse().ok()
}

/// The packets that the port has received, and those that it has sent, for all programs.
fn packets(port: &Port) -> [u64; 2] {
    // InfiniBand's names, which mlx5 has on RoCE too, then Soft-RoCE's, and then those of bnxt_re and EFA.
    [
        [
            "counters/port_rcv_packets",
            "hw_counters/rcvd_pkts",
            "hw_counters/rx_pkts",
        ],
        [
            "counters/port_xmit_packets",
            "hw_counters/sent_pkts",
            "hw_counters/tx_pkts",
        ],
    ]
    .map(|names| {
        names
            .iter()
            .find_map(|name| counter(port, name))
            .unwrap_or(0)
    })
}

/// Each has how many datagrams of each flow were sent.
pub enum Request {
    Peek(Vec<u32>, oneshot::Sender<Interim>),
    Collect(Vec<u32>),
}

/// What a standing count keeps from one peek to the next.
struct Standing {
    alarm: Alarm,
    alarming_silence_ms: u32,
    has_alarmed: bool,
    peeked: Instant,
    packets: [u64; 2],
}

pub struct Receiver {
    pub port: Arc<Port>,
    pub inbox: Inbox,
    standing: Option<Standing>,
    counter: Counter,
    began: Instant,
    sleep: Duration,
    is_rxe: bool,
    drops_before: u64,
}

impl Receiver {
    pub fn open(port: Arc<Port>, order: &Listen, alarm: Alarm, began: Instant) -> Outcome<Self> {
        let domain = &Arc::clone(&port.pool()?.domain);
        let wanted = (f64::from(order.per_second) * RECEIVES_FOR.as_secs_f64()) as u32;
        let mut receives = wanted
            .clamp(FEWEST_RECEIVES, MOST_RECEIVES)
            .min(domain.limits.depth);
        let inbox = loop {
            match Inbox::new(
                domain,
                port.number,
                order.pkey_index as u16,
                order.qkey,
                receives,
            ) {
                // The memlock limit may allow fewer.
                Err(_) if receives > FEWEST_RECEIVES => {
                    receives = FEWEST_RECEIVES.max(receives / 4)
                }
                outcome => break outcome?,
            }
        };
        let receives_last = f64::from(receives) / f64::from(order.per_second.max(1));
        let standing = (order.alarming_silence_ms > 0).then(|| Standing {
            alarm,
            alarming_silence_ms: order.alarming_silence_ms,
            has_alarmed: false,
            peeked: Instant::now(),
            packets: packets(&port),
        });
        let longest_sleep = if standing.is_some() {
            SLEEP_WHILE_STANDING
        } else {
            LONGEST_SLEEP
        };
        Ok(Self {
            inbox,
            standing,
            counter: Counter::new(order.flows as usize, receives),
            began,
            sleep: Duration::from_secs_f64(receives_last / 16.0).min(longest_sleep),
            is_rxe: domain.limits.is_rxe,
            drops_before: host_drops(&port, domain.limits.is_rxe),
            port,
        })
    }

    fn now_ms(&self) -> u32 {
        u32::try_from(self.began.elapsed().as_millis()).unwrap_or(u32::MAX)
    }

    /// Counts all that has arrived. Says whether there was anything.
    fn count(&mut self) -> Outcome<bool> {
        let (mut has_counted, mut now_ms) = (false, self.now_ms());
        while self.counter.count(&mut self.inbox, now_ms)? > 0 {
            (has_counted, now_ms) = (true, self.now_ms());
        }
        Ok(has_counted)
    }

    /// Since the last call.
    fn take_drops(&mut self) -> u64 {
        let now = host_drops(&self.port, self.is_rxe);
        now.saturating_sub(std::mem::replace(&mut self.drops_before, now))
    }

    fn raise_alarm_if_due(&mut self) {
        let now_ms = self.now_ms();
        let Some(standing) = self.standing.as_mut().filter(|own| !own.has_alarmed) else {
            return;
        };
        let loses = self.counter.missing() >= Tally::ALARMING_LOSS
            && standing.peeked.elapsed() >= Tally::BETWEEN_ALARMS_OF_LOSS;
        if self
            .counter
            .has_new_silence(standing.alarming_silence_ms, now_ms)
            || loses
        {
            standing.has_alarmed = true;
            standing.alarm.raise();
        }
    }

    fn peek(&mut self, sent: &[u32]) -> Interim {
        // A card's counter has the users' jobs in it. These receives last a second, and the count knows when they ran out.
        let drops = if self.is_rxe { self.take_drops() } else { 0 };
        let each = self.counter.take_interim(sent, drops, self.now_ms());
        let Some(standing) = &mut self.standing else {
            return Interim::default();
        };
        let [received, transmitted] = packets(&self.port);
        let most = received
            .saturating_sub(standing.packets[0])
            .max(transmitted.saturating_sub(standing.packets[1]));
        let seconds = std::mem::replace(&mut standing.peeked, Instant::now())
            .elapsed()
            .as_secs_f64();
        (standing.packets, standing.has_alarmed) = ([received, transmitted], false);
        Interim {
            each,
            packets_per_second: (most as f64 / seconds) as u64,
        }
    }

    pub fn run(mut self, requests: &mpsc::Receiver<Request>) -> Outcome<Vec<Tally>> {
        self.port.move_near();
        loop {
            let request = requests.recv_timeout(self.sleep);
            self.count()?;
            match request {
                Ok(Request::Collect(sent)) => return self.collect(&sent),
                Ok(Request::Peek(sent, answer)) => drop(answer.send(self.peek(&sent))),
                Err(mpsc::RecvTimeoutError::Timeout) => self.raise_alarm_if_due(),
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    return Err(Failure::new(Stage::Listen, Reason::Cancelled));
                }
            }
        }
    }

    fn collect(mut self, sent: &[u32]) -> Outcome<Vec<Tally>> {
        let patience = if self.is_rxe {
            QUIET_IN_SOFTWARE
        } else {
            QUIET_ON_CARDS
        };
        // It adds up sleeps, so that a time in which the whole host stood still does not count.
        let (mut quiet, began) = (Duration::ZERO, Instant::now());
        while !self.counter.has_seen_the_end(sent) && quiet < patience {
            if began.elapsed() > limits::DRAINING {
                self.counter.stop_early();
                break;
            }
            std::thread::sleep(self.sleep);
            quiet = if self.count()? {
                Duration::ZERO
            } else {
                quiet + self.sleep
            };
        }
        let (drops, now_ms) = (self.take_drops(), self.now_ms());
        Ok(self.counter.into_tallies(sent, drops, now_ms))
    }
}
