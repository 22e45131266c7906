//! What follows from a port's facts.

use crate::{LinkLayer, PcieLink, PortFacts, PortState};

impl PortState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Down => "down",
            Self::Init => "init",
            Self::Armed => "armed",
            Self::Active => "active",
        }
    }
}

impl LinkLayer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Infiniband => "InfiniBand",
            Self::Ethernet => "Ethernet",
        }
    }
}

impl PortFacts {
    /// Such as `mlx5_0:1`.
    pub fn name(&self) -> String {
        format!("{}:{}", self.device, self.port)
    }

    pub fn is_active(&self) -> bool {
        self.state() == PortState::Active
    }

    /// The link's nominal rate. Before Linux 6.6, most Ethernet drivers give verbs 100 Gb/s for any speed above 40.
    pub fn nominal_gbps(&self) -> Option<f64> {
        self.netdev_gbps.or(self.rate_gbps)
    }

    /// The link's rate less its line coding. Software providers have none.
    pub fn link_gbps(&self) -> Option<f64> {
        let coding = match (self.link_layer(), self.speed.as_deref()) {
            _ if self.software => return None,
            (LinkLayer::Infiniband, None | Some("SDR" | "DDR" | "QDR")) => 0.8,
            (LinkLayer::Infiniband, Some("FDR10" | "FDR")) => 64.0 / 66.0,
            _ => 1.0,
        };
        self.nominal_gbps().filter(|rate| *rate > 0.0).map(|rate| rate * coding)
    }

    /// The most that the link and the slot both carry.
    pub fn ceiling_gbps(&self) -> Option<f64> {
        let link = self.link_gbps()?;
        Some(self.pcie.and_then(|pcie| pcie.gbps()).map_or(link, |slot| slot.min(link)))
    }
}

/// A PCIe link's rate less its line coding, which is 8b/10b below 8 GT/s.
pub fn pcie_gbps(speed: f64, width: u32) -> f64 {
    speed * f64::from(width) * if speed < 8.0 { 0.8 } else { 128.0 / 130.0 }
}

impl PcieLink {
    /// The rate of the narrowest link between the card and the processor.
    pub fn gbps(&self) -> Option<f64> {
        let own = pcie_gbps(self.speed?, self.width?);
        Some(self.bridge_gbps.map_or(own, |bridge| bridge.min(own)))
    }
}

/// What a rise in a counter means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterKind {
    /// The link went down or trained again.
    Flap,
    /// Packets arrived damaged.
    Damage,
    /// This port saw a gap in the packets that it received.
    Gap,
    /// A peer told this port of a gap in what it had sent.
    Nak,
    /// This port sent again after a timeout.
    Retry,
    /// Packets were held back, marked or discarded.
    Congestion,
}

impl CounterKind {
    /// `None` for counters of ordinary traffic, and for files that are no counters.
    pub fn of(name: &str) -> Option<Self> {
        Some(match name {
            "link_downed" | "link_error_recovery" => Self::Flap,
            "symbol_error"
            | "port_rcv_errors"
            | "local_link_integrity_errors"
            | "rx_icrc_encapsulated"
            | "port_rcv_remote_physical_errors"
            | "excessive_buffer_overrun_errors" => Self::Damage,
            "out_of_sequence" | "out_of_seq_request" | "oos_drop_count" => Self::Gap,
            "packet_seq_err" | "rcvd_seq_err" | "seq_err_naks_rcvd" | "implied_nak_seq_err" => Self::Nak,
            "local_ack_timeout_err"
            | "to_retransmits"
            | "RetransSegs"
            | "completer_retry_err"
            | "roce_adp_retrans"
            | "retry_exceeded_err" => Self::Retry,
            "port_xmit_wait"
            | "port_xmit_discards"
            | "np_cnp_sent"
            | "rp_cnp_handled"
            | "out_of_buffer"
            | "np_ecn_marked_roce_packets"
            | "cnpSent"
            | "cnpHandled"
            | "rx_cnp_pkts"
            | "tx_cnp_pkts"
            | "VL15_dropped" => Self::Congestion,
            _ if name.contains("pause") => Self::Congestion,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link(layer: LinkLayer, rate: f64, speed: &str) -> Option<f64> {
        let speed = Some(speed.to_owned());
        PortFacts { link_layer: layer.into(), rate_gbps: Some(rate), speed, ..Default::default() }.link_gbps()
    }

    #[test]
    fn line_coding_counts_on_infiniband_only() {
        assert_eq!(link(LinkLayer::Infiniband, 40.0, "QDR"), Some(32.0));
        assert_eq!(link(LinkLayer::Infiniband, 56.0, "FDR").map(f64::round), Some(54.0));
        assert_eq!(link(LinkLayer::Infiniband, 400.0, "NDR"), Some(400.0));
        assert_eq!(link(LinkLayer::Ethernet, 40.0, "QDR"), Some(40.0));
    }
}
