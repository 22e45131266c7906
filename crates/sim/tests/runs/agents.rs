//! Agents and coordinators that do not keep to the protocol.

use crate::harness::{HOURS, drive, settings, simulator};
use crate::{judged, told};
use futures_util::{FutureExt, future::BoxFuture};
use rdmatrix_coordinator::Recorder;
use rdmatrix_coordinator::launch::{AgentStream, Launcher, accept};
use rdmatrix_diagnose::HostStatus;
use rdmatrix_proto::coordinator_client::CoordinatorClient;
use rdmatrix_proto::order::Step;
use rdmatrix_proto::*;
use rdmatrix_run::specs::{self, Flavour};
use std::sync::Arc;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

type Answer = fn() -> Reply;

/// Gives the host `rogue` an agent that has a real one's facts, and answers each step as `answer` says.
#[derive(Clone)]
struct Rogue {
    honest: Arc<dyn Launcher>,
    hello: Hello,
    answer: Answer,
}

impl Rogue {
    async fn act(self, pipe: tokio::io::DuplexStream) -> Option<()> {
        let mut real = self.honest.launch("rogue").await.ok()?;
        real.to
            .send(Ok(ToAgent {
                want_facts: true,
                ..ToAgent::default()
            }))
            .await
            .ok()?;
        let facts = real.from.message().await.ok()??.facts;
        let (up, outbound) = mpsc::unbounded_channel();
        up.send(FromAgent {
            hello: Some(self.hello.clone()),
            ..FromAgent::default()
        })
        .ok()?;
        let mut client = CoordinatorClient::new(rdmatrix_agent::transport::over(pipe));
        let mut orders = client
            .attach(UnboundedReceiverStream::new(outbound))
            .await
            .ok()?
            .into_inner();
        loop {
            let message = orders.message().await.ok()??;
            let replies = message
                .orders
                .iter()
                .map(|order| Reply {
                    job: order.job,
                    ..(self.answer)()
                })
                .collect();
            up.send(FromAgent {
                replies,
                facts: facts.clone().filter(|_| message.want_facts),
                hello: None,
                ..Default::default()
            })
            .ok()?;
        }
    }
}

impl Launcher for Rogue {
    fn launch(&self, host: &str) -> BoxFuture<'static, Result<AgentStream, String>> {
        if host != "rogue" {
            return self.honest.launch(host);
        }
        let (near, far) = tokio::io::duplex(1 << 16);
        tokio::spawn(self.clone().act(far));
        accept(near).boxed()
    }
}

#[test]
fn a_malformed_message_ends_only_its_agent() {
    fn with_endpoints(count: usize) -> Reply {
        Reply {
            endpoints: vec![0; count],
            ..Reply::of_size(1)
        }
    }
    fn not_a_number() -> Reply {
        let readings = vec![Reading {
            value: f32::NAN,
            ..Reading::default()
        }];
        Reply {
            readings,
            ..with_endpoints(1)
        }
    }
    let own = || Hello::of("rogue");
    let other_release = Hello {
        version: "0.1.0".to_owned(),
        ..own()
    };
    let other_build = Hello { schema: 0, ..own() };
    let cases: [(Hello, Answer, &str); 6] = [
        (own(), Reply::default, "the wrong number of connections"),
        (own(), || with_endpoints(0), "without an endpoint"),
        (own(), not_a_number, "without a sound reading"),
        (own(), || with_endpoints(5 << 20), "too large"),
        (
            other_release,
            Reply::default,
            "the agent is rdmatrix 0.1.0, and",
        ),
        (
            other_build,
            Reply::default,
            "install the coordinator's release",
        ),
    ];
    for (hello, answer, why) in cases {
        let mut recorder = Recorder::create(None, settings("hosts = 'n[1-3],rogue'")).unwrap();
        drive(&mut recorder, HOURS, |settings| {
            Arc::new(Rogue {
                honest: simulator(settings),
                hello: hello.clone(),
                answer,
            })
        });
        let assessment = judged(recorder.run());
        assert!(
            recorder.run().hosts[3].losses[0].message.contains(why),
            "{:?}",
            recorder.run().hosts[3].losses
        );
        assert_eq!(
            assessment.hosts(HostStatus::Good),
            ["n1", "n2", "n3"],
            "{why}: {:?}",
            told(&assessment)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_refuses_a_job_beyond_its_limits() {
    let mut link = simulator(&settings("hosts = 'a'"))
        .launch("a")
        .await
        .unwrap();
    let usual = specs::spec(&Settings::default(), Probe::WriteBw, Flavour::Plain);
    let refusal = Some(Failure::new(Stage::Path, Reason::BeyondLimits));
    for (spec, links, failure) in [
        (usual, 1, None),
        (usual, limits::CONNECTIONS_PER_JOB + 1, refusal),
        (
            Spec {
                size: u32::MAX,
                ..usual
            },
            1,
            refusal,
        ),
        (
            Spec {
                queue_pairs: 1 << 20,
                ..usual
            },
            1,
            refusal,
        ),
        (
            Spec {
                duration_us: u64::MAX,
                ..usual
            },
            1,
            refusal,
        ),
        (Spec { probe: 77, ..usual }, 1, refusal),
    ] {
        let open = Open {
            spec: Some(spec),
            side: Side::Destination.into(),
            routes: vec![0; links * Route::BYTES],
            ..Open::default()
        };
        link.to
            .send(Ok(ToAgent {
                orders: vec![Order {
                    job: 1,
                    step: Some(Step::Open(open)),
                }],
                ..ToAgent::default()
            }))
            .await
            .unwrap();
        assert_eq!(
            link.from.message().await.unwrap().unwrap().replies[0].failure(0),
            failure,
            "{spec:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_ends_when_its_coordinator_falls_silent() {
    let (mut link, began) = (
        simulator(&settings("hosts = 'a'"))
            .launch("a")
            .await
            .unwrap(),
        tokio::time::Instant::now(),
    );
    assert!(!matches!(link.from.message().await, Ok(Some(_))));
    assert!((30..=40).contains(&began.elapsed().as_secs()));
}
