use super::number;
use rdmatrix_proto::{PcieLink, pcie_gbps};
use std::path::Path;

/// A virtual function reads `Unknown` and 0, or 255 lanes.
fn trained(function: &Path, which: &str) -> (Option<f64>, Option<u32>) {
    let speed = number(function.join(format!("{which}_link_speed")))
        .filter(|speed: &f64| speed.is_normal() && *speed > 0.0);
    (speed, number(function.join(format!("{which}_link_width"))).filter(|width| (1..=32).contains(width)))
}

/// `function` is a device's real folder, whose parents are the bridges above it.
pub fn link(function: &Path) -> Option<PcieLink> {
    let ((speed, width), (max_speed, max_width)) = (trained(function, "current"), trained(function, "max"));
    let bridges = function.ancestors().skip(1).filter_map(|bridge| {
        let (speed, width) = trained(bridge, "current");
        Some(pcie_gbps(speed?, width?))
    });
    let link = PcieLink { speed, width, max_speed, max_width, bridge_gbps: bridges.reduce(f64::min) };
    (speed.is_some() || width.is_some()).then_some(link)
}
