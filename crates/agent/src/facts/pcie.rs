use super::number;
use rdmatrix_proto::{PcieLink, pcie_gbps};
use std::path::Path;

/// A virtual function reads `Unknown` and 0, or 255 lanes.
fn trained(function: &Path, which: &str) -> (Option<f64>, Option<u32>) {
    let speed = number(function.join(format!("{which}_link_speed")))
        .filter(|speed: &f64| speed.is_normal() && *speed > 0.0);
    (
        speed,
        number(function.join(format!("{which}_link_width")))
            .filter(|width| (1..=32).contains(width)),
    )
}

/// `function` is a device's real folder, whose parents are the bridges above it.
pub fn link(function: &Path) -> Option<PcieLink> {
    let ((speed, width), (max_speed, max_width)) =
        (trained(function, "current"), trained(function, "max"));
    let bridges = function.ancestors().skip(1).filter_map(|bridge| {
        let (speed, width) = trained(bridge, "current");
        Some(pcie_gbps(speed?, width?))
    });
    let link = PcieLink {
        speed,
        width,
        max_speed,
        max_width,
        bridge_gbps: bridges.reduce(f64::min),
    };
    (speed.is_some() || width.is_some()).then_some(link)
}

/// Whether every link from the card up to the processor has all the lanes of its lower end, at the best
/// speed that both its ends have. A PCIe 6 card on a PCIe 5 processor is so, and has nothing to repair.
pub fn is_as_designed(function: &Path) -> bool {
    let is_pcie = |folder: &&Path| trained(folder, "max").0.is_some();
    let path: Vec<_> = function.ancestors().take_while(is_pcie).collect();
    // A link joins a card, or a switch's upper port, to the port above it.
    let is_at_its_best = |link: &[&Path]| {
        let [lower, upper] = link else { return None };
        let ((speed, width), (most_speed, most_width)) =
            (trained(lower, "current"), trained(lower, "max"));
        Some(speed? >= most_speed?.min(trained(upper, "max").0?) && width? >= most_width?)
    };
    !path.is_empty()
        && path
            .chunks(2)
            .all(|link| is_at_its_best(link) == Some(true))
}
