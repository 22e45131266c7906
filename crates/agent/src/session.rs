//! The agent's loop over one stream: orders in, replies out.

use crate::Fabric;
use crate::counts::Counts;
use crate::jobs::Jobs;
use futures_util::FutureExt;
use rdmatrix_proto::coordinator_client::CoordinatorClient;

use rdmatrix_proto::{FromAgent, Hello, ToAgent};
use std::pin::pin;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, timeout};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::Channel;

/// The coordinator pings far more often than this.
const SILENCE: Duration = Duration::from_secs(30);
/// No reply waits longer for company, whatever the coordinator allows.
const LONGEST_LINGER: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Ended {
    #[error("the coordinator refused this agent: {}", .0.message())]
    Refused(tonic::Status),
    #[error("the connection to the coordinator broke: {}", .0.message())]
    Broken(tonic::Status),
    #[error("the coordinator has been silent for {} s", SILENCE.as_secs())]
    Silent,
}

fn obey<F: Fabric>(jobs: &mut Jobs<'_, F>, counts: &mut Counts<'_, F>, message: ToAgent) {
    for order in message.counts {
        counts.obey(order);
    }
    if message.want_facts {
        jobs.read_facts();
    }
    jobs.obey(message.orders, message.is_relayed);
}

/// Serves one coordinator until it ends the stream. All that was opened is freed on return.
pub async fn serve<F: Fabric>(fabric: &F, channel: Channel, hello: Hello) -> Result<(), Ended> {
    // Unbounded, so that this loop never waits on the coordinator. Each message answers one of its own.
    let (up, outbound) = mpsc::unbounded_channel();
    // The process has one log, and a run's folder has to get all of it.
    let takes_log = !hello.is_for_watch;
    let _ = up.send(FromAgent {
        hello: Some(hello),
        ..Default::default()
    });
    let mut client = CoordinatorClient::new(channel);
    let attached = timeout(
        SILENCE,
        client.attach(UnboundedReceiverStream::new(outbound)),
    )
    .await;
    let mut inbound = attached
        .map_err(|_| Ended::Silent)?
        .map_err(Ended::Refused)?
        .into_inner();

    let (mut jobs, mut counts) = (Jobs::new(fabric), Counts::new(fabric));
    let mut watch = interval_at(Instant::now() + SILENCE / 3, SILENCE / 3);
    watch.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut silent_ticks = 0;
    let (mut linger, mut is_lingering) = (Duration::ZERO, false);
    let mut lingered = pin!(sleep(linger));
    loop {
        let mut must_answer = false;
        tokio::select! {
            biased;
            Some(()) = jobs.finish_next() => {}
            Some(()) = counts.finish_next() => {
                while counts.finish_next().now_or_never().is_some() {}
                must_answer = true;
            }
            message = inbound.message() => {
                let Some(message) = message.map_err(Ended::Broken)? else { return Ok(()) };
                (silent_ticks, must_answer) = (0, message.ping);
                linger = Duration::from_micros(message.linger_us.into()).min(LONGEST_LINGER);
                obey(&mut jobs, &mut counts, message);
            }
            () = &mut lingered, if is_lingering => must_answer = true,
            _ = watch.tick() => {
                silent_ticks += 1;
                if silent_ticks > 3 {
                    return Err(Ended::Silent);
                }
            }
        }
        while !jobs.is_full() && jobs.finish_next().now_or_never().flatten().is_some() {}
        let has_replies = jobs.has_replies();
        if must_answer || jobs.must_speak() || (has_replies && linger.is_zero()) {
            is_lingering = false;
            // If the stream is gone, the next read says why.
            let _ = up.send(FromAgent {
                counts: std::mem::take(&mut counts.replies),
                log: if takes_log {
                    crate::log::take()
                } else {
                    Vec::new()
                },
                ..jobs.take_message()
            });
        } else if has_replies && !is_lingering {
            is_lingering = true;
            lingered.as_mut().reset(Instant::now() + linger);
        }
    }
}
