//! The steps of a job at one end, and the sequence of transfers that makes each probe.

use crate::{Fabric, Transfer};
use rdmatrix_proto::{Endpoint, Failure, LinkReport, Open, Probe, Reading, Side};

/// A link that has failed is `None`, and takes no part in later steps.
pub struct JobEnd<L> {
    probe: Probe,
    side: Side,
    links: Vec<Option<L>>,
}

pub type Reports = Vec<LinkReport>;

fn sequence(probe: Probe) -> &'static [Transfer] {
    match probe {
        Probe::Reach => &[
            Transfer::SmallWrites,
            Transfer::ReadBack,
            Transfer::LargeWrite,
        ],
        Probe::Latency => &[Transfer::SmallWrites, Transfer::ReadBack],
        Probe::Rping => &[Transfer::Ping],
        Probe::WriteBw | Probe::ReadBw | Probe::SendBw => &[Transfer::Stream],
        Probe::Ip => &[Transfer::Datagram],
        Probe::Trace => &[],
    }
}

impl<L> JobEnd<L> {
    pub async fn open<F: Fabric<Link = L>>(fabric: &F, order: Open) -> (Self, Reports) {
        let (spec, side) = (order.spec.unwrap_or_default(), order.side());
        let wanted = || (0..order.routes.len()).filter(|index| order.skip >> index & 1 == 0);
        let own_spec = |index| rdmatrix_proto::Spec {
            nonce: spec.nonce.wrapping_add(index as u64),
            ..spec
        };
        let opened = fabric
            .open(
                side,
                wanted()
                    .map(|index| (own_spec(index), order.routes[index]))
                    .collect(),
            )
            .await;
        let mut job = Self {
            probe: spec.probe(),
            side,
            links: order.routes.iter().map(|_| None).collect(),
        };
        let mut reports = job.blank_reports();
        for (index, outcome) in wanted().zip(opened) {
            match outcome {
                Ok((link, endpoint)) => {
                    (job.links[index], reports[index].endpoint) = (Some(link), Some(endpoint))
                }
                Err(failure) => reports[index].failure = Some(failure.at(side)),
            }
        }
        if side == Side::Source {
            job.connect_into(fabric, order.peers, &mut reports).await;
        }
        (job, reports)
    }

    pub fn size(&self) -> usize {
        self.links.len()
    }

    fn blank_reports(&self) -> Reports {
        vec![LinkReport::default(); self.links.len()]
    }

    /// Frees the links that have failed elsewhere.
    pub fn skip(&mut self, mask: u64) {
        for (index, link) in self.links.iter_mut().enumerate() {
            link.take_if(|_| mask >> index & 1 == 1);
        }
    }

    fn live(&mut self) -> Vec<&mut L> {
        self.links.iter_mut().flatten().collect()
    }

    /// Gives each live link its outcome, and frees those for which `note` returns a failure.
    fn settle<T>(
        &mut self,
        outcomes: Vec<T>,
        reports: &mut Reports,
        note: impl Fn(T, &mut LinkReport) -> Result<(), Failure>,
    ) {
        let live = self
            .links
            .iter_mut()
            .zip(reports)
            .filter(|(link, _)| link.is_some());
        for ((link, report), outcome) in live.zip(outcomes) {
            if let Err(failure) = note(outcome, report) {
                (*link, report.failure) = (None, Some(failure.at(self.side)));
            }
        }
    }

    async fn connect_into<F: Fabric<Link = L>>(
        &mut self,
        fabric: &F,
        mut peers: Vec<Endpoint>,
        reports: &mut Reports,
    ) {
        peers.resize_with(self.links.len(), Endpoint::default);
        let pairs = self
            .links
            .iter_mut()
            .zip(peers)
            .filter_map(|(link, peer)| Some((link.as_mut()?, peer)));
        let outcomes = fabric.connect(pairs.collect()).await;
        self.settle(outcomes, reports, |outcome, _| outcome);
    }

    pub async fn connect<F: Fabric<Link = L>>(
        &mut self,
        fabric: &F,
        peers: Vec<Endpoint>,
    ) -> Reports {
        let mut reports = self.blank_reports();
        self.connect_into(fabric, peers, &mut reports).await;
        reports
    }

    /// A link's reading is that of the probe's first transfer.
    pub async fn start<F: Fabric<Link = L>>(mut self, fabric: &F) -> Reports {
        let mut reports = self.blank_reports();
        if self.probe == Probe::Trace {
            let outcomes = fabric.trace(self.live()).await;
            self.settle(outcomes, &mut reports, |hops, report| {
                (report.hops, report.reading) = (hops?, Some(Reading::default()));
                Ok(())
            });
        }
        for transfer in sequence(self.probe) {
            let outcomes = fabric.transfer(self.live(), *transfer).await;
            self.settle(outcomes, &mut reports, |outcome, report| {
                report.reading.get_or_insert(outcome?);
                Ok(())
            });
        }
        reports
    }

    pub async fn inspect<F: Fabric<Link = L>>(mut self, fabric: &F) -> Reports {
        let mut reports = self.blank_reports();
        let tells_delivery = matches!(self.probe, Probe::Reach | Probe::Ip);
        let arrivals = fabric.inspect(self.live()).await;
        self.settle(arrivals, &mut reports, |arrival, report| {
            report.delivered = tells_delivery.then_some(arrival.small);
            arrival.whole
        });
        reports
    }
}
