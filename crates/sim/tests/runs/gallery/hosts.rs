//! Made-up hosts, after their vendors' guides and their drivers' source.

use super::tree::{Card, Tree};

/// The cable of a port that reaches no other host.
pub const NOWHERE: usize = 11;

const MELLANOX: u32 = 0x15b3;
const CX7: Card = Card {
    board: "CX7-SINGLE",
    driver: "mlx5_core",
    ids: (MELLANOX, 0x1021),
    pcie: (32, 16),
};
const CX7_DUAL: Card = Card {
    board: "CX7-DUAL",
    ..CX7
};
const CX6_DX: Card = Card {
    board: "CX6DX-DUAL",
    ids: (MELLANOX, 0x101d),
    pcie: (16, 16),
    ..CX7
};
const NDR: &str = "400 Gb/sec (4X NDR)";
const GPU_BUSES: [u32; 8] = [0x18, 0x40, 0x4f, 0x5e, 0x9a, 0xc0, 0xce, 0xdc];

fn slot(bus: u32, function: u32) -> String {
    format!("0000:{bus:02x}:00.{function}")
}

/// Eight compute ports, and two cards that each have a storage port and a member of the management bond.
pub fn dgx_h100(tree: &mut Tree) {
    for (rail, number) in [0, 3, 4, 5, 6, 9, 10, 11].into_iter().enumerate() {
        tree.card(CX7, &slot(GPU_BUSES[rail], 0))
            .device(&format!("mlx5_{number}"))
            .infiniband(NDR, rail);
    }
    let host = tree.host;
    for (at, (bus, number)) in [(0x29, 1), (0xaa, 7)].into_iter().enumerate() {
        let (ipoib, ethernet) = (format!("ib{at}"), format!("eth{at}"));
        tree.card(CX7_DUAL, &slot(bus, 0))
            .device(&format!("mlx5_{number}"))
            .infiniband(NDR, 8 + at);
        tree.interface(&ipoib)
            .address(&ipoib, &format!("10.20.{at}.{host}/16"));
        tree.card(CX7_DUAL, &slot(bus, 1))
            .device(&format!("mlx5_{}", number + 1))
            .ethernet(100, &ethernet, NOWHERE);
        tree.roce(0, "bond0", &[format!("10.30.0.{host}/24")]);
    }
    tree.bond("bond0", ["eth0", "eth1"])
        .sysctl("all/arp_ignore", 1);
}

/// A bond of one card's two ports, which the card shows as one device.
pub fn roce_bond(tree: &mut Tree) {
    let address = format!("10.30.0.{}/24", tree.host);
    tree.card(CX6_DX, &slot(0x29, 0))
        .device("mlx5_bond_0")
        .ethernet(100, "eth0", 8)
        .roce(0, "bond0", &[address]);
    tree.card(CX6_DX, &slot(0x29, 1))
        .interface("eth1")
        .bond("bond0", ["eth0", "eth1"]);
}

fn routed_address(tree: &Tree, rail: usize) -> String {
    format!("10.{}.0.{}/31", 100 + rail, 2 * tree.host + 1)
}

/// Each port has a /31 and an IPv6 address, and the site's class and PFC.
pub fn h100_routed_roce(tree: &mut Tree) {
    for (rail, bus) in GPU_BUSES.into_iter().enumerate() {
        let (device, interface) = (format!("mlx5_{rail}"), format!("rail{rail}"));
        let addresses = [
            routed_address(tree, rail),
            format!("fd00:{rail}:0:{}::1/64", tree.host),
        ];
        tree.card(CX7, &slot(bus, 0))
            .device(&device)
            .ethernet(400, &interface, rail)
            .roce(0, &interface, &addresses);
        tree.set(&device, "tc/1/traffic_class", "Global tclass=106");
        tree.write(
            &format!("sys/class/net/{interface}/qos/trust"),
            "Priority trust state: dscp",
        );
        tree.write(
            &format!("sys/class/net/{interface}/qos/pfc"),
            "priority 0 1 2 3\nenabled 0 0 0 1",
        );
        tree.write(
            &format!("sys/class/net/{interface}/ecn/roce_np/enable/3"),
            1,
        );
    }
    roce_bond(tree);
}

/// Without root, so the NVSwitch's card does not show its mark.
pub fn hgx_b200(tree: &mut Tree) {
    let bridge = Card {
        board: "CX7-MEZZANINE",
        pcie: (8, 2),
        ..CX7
    };
    for function in 0..4 {
        tree.card(bridge, &slot(5, function))
            .device(&format!("mlx5_{function}"));
        tree.infiniband("100 Gb/sec (2X HDR)", NOWHERE)
            .port_file("lid", format!("{:#x}", 1 + function % 2));
    }
    for (rail, bus) in GPU_BUSES.into_iter().enumerate() {
        tree.card(CX7, &slot(bus, 0))
            .device(&format!("mlx5_{}", 4 + rail))
            .infiniband(NDR, rail);
    }
}

/// Each card is PCIe 6, behind a switch of its own whose way to the processor is PCIe 5.
pub fn connectx8_xdr(tree: &mut Tree) {
    let card = Card {
        board: "CX8",
        ids: (MELLANOX, 0x1023),
        pcie: (64, 16),
        ..CX7
    };
    for (rail, bus) in GPU_BUSES.into_iter().enumerate() {
        let root_port = format!("sys/devices/pci0000:{bus:02x}/0000:{bus:02x}:01.0");
        let upper = format!("{root_port}/{}", slot(bus + 1, 0));
        let lower = format!("{upper}/{}", slot(bus + 2, 0));
        tree.pcie(&root_port, (32, 16), (32, 16));
        tree.pcie(&upper, (32, 16), (64, 16));
        tree.pcie(&lower, (64, 16), (64, 16));
        tree.card_under(card, &lower, &slot(bus + 3, 0))
            .device(&format!("mlx5_{rail}"));
        tree.infiniband("800 Gb/sec (4X XDR)", rail)
            .device(&format!("smi{rail}"));
        for _plane in 0..4 {
            tree.infiniband("200 Gb/sec (1X XDR)", NOWHERE);
        }
    }
}

fn mi300x(tree: &mut Tree, card: Card, stem: &str, counter: &str) {
    for (rail, bus) in GPU_BUSES.into_iter().enumerate() {
        let (interface, address) = (
            format!("gpu{rail}"),
            format!("10.{}.0.{}/24", 100 + rail, tree.host),
        );
        tree.card(card, &slot(bus, 0))
            .device(&format!("{stem}{rail}"))
            .ethernet(400, &interface, rail);
        tree.roce(0, &interface, &[address])
            .port_file(&format!("hw_counters/{counter}"), 3);
    }
    roce_bond(tree);
}

pub fn mi300x_thor2(tree: &mut Tree) {
    let card = Card {
        board: "BCM957608",
        driver: "bnxt_en",
        ids: (0x14e4, 0x1760),
        pcie: (32, 16),
    };
    mi300x(tree, card, "bnxt_re", "to_retransmits");
}

pub fn mi300x_pollara(tree: &mut Tree) {
    let card = Card {
        board: "POLLARA-400",
        driver: "ionic",
        ids: (0x1dd8, 0x1002),
        pcie: (32, 16),
    };
    mi300x(tree, card, "ionic_", "resp_rx_outouf_seq");
}

/// Virtual functions, each in a PCI domain of its own, whose order differs from host to host.
pub fn azure_nd_v5(tree: &mut Tree) {
    let function = Card {
        ids: (MELLANOX, 0x101e),
        ..CX7
    };
    tree.write("sys/hypervisor/type", "Microsoft");
    for rail in 0..8 {
        let domain = 0x101 + (rail * 3 + tree.host as usize) % 8;
        tree.card(function, &format!("{domain:04x}:00:00.0"))
            .device(&format!("mlx5_ib{rail}"))
            .infiniband(NDR, rail);
        tree.port_file("pkeys/0", "0x8013")
            .port_file("pkeys/1", "0x7fff");
    }
    let accelerated = Card {
        board: "CX5-VF",
        ids: (MELLANOX, 0x101a),
        ..CX6_DX
    };
    tree.card(accelerated, "7c3a:00:02.0")
        .device("mlx5_an0")
        .ethernet(100, "enP1s1", NOWHERE)
        .roce(0, "enP1s1", &[]);
    tree.link(
        "sys/class/net/eth0/device/driver",
        "sys/bus/vmbus/drivers/hv_netvsc",
    );
    tree.link("sys/class/net/enP1s1/master", "sys/class/net/eth0");
}

/// sysfs shows all the node's devices. The pod was given two, and sees only the GIDs of its own macvlans.
pub fn pod(tree: &mut Tree) {
    for (rail, bus) in GPU_BUSES.into_iter().enumerate() {
        let device = format!("mlx5_{rail}");
        tree.card(CX7, &slot(bus, 0))
            .device(&device)
            .ethernet(400, &format!("node{rail}"), rail);
        if let 2 | 3 = rail {
            let (interface, address) = (
                format!("net{}", rail - 1),
                format!("10.{rail}.0.{}/24", tree.host),
            );
            tree.virtual_interface(&interface)
                .roce(4, &interface, &[address]);
        } else {
            tree.remove(&format!("dev/infiniband/uverbs-{device}"));
        }
    }
}

/// One device of two ports, of which the second has no cable.
pub fn connectx3(tree: &mut Tree) {
    let card = Card {
        board: "CX3-VPI",
        driver: "mlx4_core",
        ids: (MELLANOX, 0x1003),
        pcie: (8, 8),
    };
    let address = format!("10.20.0.{}/24", tree.host);
    tree.card(card, &slot(3, 0))
        .device("mlx4_0")
        .infiniband("56 Gb/sec (4X FDR)", 0);
    tree.interface("ib0").address("ib0", &address);
    tree.infiniband("10 Gb/sec (4X)", NOWHERE)
        .interface("ib1")
        .port_file("lid", "0x0");
    tree.port_file("state", "1: DOWN")
        .port_file("phys_state", "2: Polling");
}

/// In iWARP mode, with one subnet for each port.
pub fn e810(tree: &mut Tree) {
    let card = Card {
        board: "E810-CQDA2",
        driver: "ice",
        ids: (0x8086, 0x1592),
        pcie: (16, 16),
    };
    for port in 0..2 {
        let (device, interface) = (format!("irdma{port}"), format!("ens1f{port}"));
        let address = format!("10.{port}.0.{}/24", tree.host);
        tree.card(card, &slot(0x31, port))
            .device(&device)
            .ethernet(100, &interface, port as usize);
        tree.address(&interface, &address);
        tree.set(&device, "node_type", "4: RNIC");
    }
}
