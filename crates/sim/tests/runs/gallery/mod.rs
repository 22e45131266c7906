//! Fleets of hosts as vendors build them. Their files go through the real reader, planner and diagnosis.

mod hosts;
mod tree;

use crate::harness::{HOURS, drive, settings};
use crate::{judged, told};
use rdmatrix_coordinator::Recorder;
use rdmatrix_diagnose::{Severity, Verdict, left_out, nccl_settings};
use rdmatrix_proto::{Probe, Settings};
use rdmatrix_run::Run;
use rdmatrix_sim::{Simulator, World};
use std::sync::Arc;
use tree::Tree;

type Build = fn(&mut Tree);

struct Exhibit {
    name: &'static str,
    build: Build,
    /// The ports that should be tested.
    tested: &'static str,
    /// What is wrong with n3, and the one finding that it should give.
    fault: Build,
    finding: &'static str,
}

const GALLERY: [Exhibit; 11] = [
    Exhibit {
        name: "DGX H100",
        build: hosts::dgx_h100,
        tested: "mlx5_0,mlx5_1,mlx5_3,mlx5_4,mlx5_5,mlx5_6,mlx5_7,mlx5_9,mlx5_10,mlx5_11",
        fault: |tree| tree.sysctl("all/arp_ignore", 0),
        finding: "neighbour host both n3",
    },
    Exhibit {
        name: "H100 on routed RoCE",
        build: hosts::h100_routed_roce,
        tested: "mlx5_0,mlx5_1,mlx5_2,mlx5_3,mlx5_4,mlx5_5,mlx5_6,mlx5_7,mlx5_bond_0",
        fault: |tree| {
            tree.write(
                "sys/class/net/rail5/qos/pfc",
                "priority 0 1 2 3\nenabled 0 0 0 0",
            )
        },
        finding: "traffic-class port both n3",
    },
    Exhibit {
        name: "HGX B200",
        build: hosts::hgx_b200,
        tested: "mlx5_4,mlx5_5,mlx5_6,mlx5_7,mlx5_8,mlx5_9,mlx5_10,mlx5_11",
        fault: |tree| tree.set("mlx5_6", "ports/1/rate", "200 Gb/sec (2X NDR)"),
        finding: "slow port both n3",
    },
    Exhibit {
        name: "ConnectX-8 XDR",
        build: hosts::connectx8_xdr,
        tested: "mlx5_0,mlx5_1,mlx5_2,mlx5_3,mlx5_4,mlx5_5,mlx5_6,mlx5_7",
        fault: |tree| tree.set("mlx5_2", "device/../../current_link_width", 8),
        finding: "slow port both n3",
    },
    Exhibit {
        name: "MI300X with Thor2",
        build: hosts::mi300x_thor2,
        tested: "bnxt_re0,bnxt_re1,bnxt_re2,bnxt_re3,bnxt_re4,bnxt_re5,bnxt_re6,bnxt_re7,mlx5_bond_0",
        fault: |tree| tree.unclaimed = (0..8).map(|rail| format!("bnxt_re{rail}")).collect(),
        finding: "no-verbs host both n3",
    },
    Exhibit {
        name: "MI300X with Pollara",
        build: hosts::mi300x_pollara,
        tested: "ionic_0,ionic_1,ionic_2,ionic_3,ionic_4,ionic_5,ionic_6,ionic_7,mlx5_bond_0",
        fault: |tree| {
            (2..4).for_each(|slot| {
                tree.remove(&format!("sys/class/infiniband/ionic_4/ports/1/gids/{slot}"))
            })
        },
        finding: "gid port both n3",
    },
    Exhibit {
        name: "Azure ND v5",
        build: hosts::azure_nd_v5,
        tested: "mlx5_ib0,mlx5_ib1,mlx5_ib2,mlx5_ib3,mlx5_ib4,mlx5_ib5,mlx5_ib6,mlx5_ib7",
        fault: |tree| tree.remove("sys/class/infiniband/mlx5_ib5"),
        finding: "missing-port port both n3",
    },
    Exhibit {
        name: "a pod",
        build: hosts::pod,
        tested: "mlx5_2,mlx5_3",
        fault: |tree| tree.remove("dev/infiniband/uverbs-mlx5_3"),
        finding: "no-verbs port both n3",
    },
    Exhibit {
        name: "a RoCE bond",
        build: hosts::roce_bond,
        tested: "mlx5_bond_0",
        fault: |tree| tree.write("sys/class/net/eth1/bonding_slave/mii_status", "down"),
        finding: "link-down port both n3",
    },
    Exhibit {
        name: "ConnectX-3",
        build: hosts::connectx3,
        tested: "mlx4_0:1",
        fault: |tree| tree.set("mlx4_0", "ports/1/counters/symbol_error", 65_535),
        finding: "counters port both n3",
    },
    Exhibit {
        name: "E810",
        build: hosts::e810,
        tested: "irdma0,irdma1",
        fault: |tree| tree.set("irdma1", "ports/1/state", "1: DOWN"),
        finding: "link-down port both n3",
    },
];

/// A run of five such hosts, of which `change` has altered n3. `faults` are further ones of the scenario.
fn fleet(
    build: Build,
    change: Build,
    faults: &[&str],
    adjust: impl FnOnce(&mut Settings),
) -> Recorder {
    let nowhere = format!("kind = 'cut', hosts = 'n[1-5]', rail = {}", hosts::NOWHERE);
    let scenario = crate::scenario(
        "hosts = 'n[1-5]'\nrails = 12",
        &[faults, &[nowhere.as_str()]].concat(),
    );
    let mut world = World::parse(&scenario).unwrap();
    for host in 1..=5 {
        let mut tree = Tree::new(host, "gallery");
        build(&mut tree);
        if host == 3 {
            change(&mut tree);
        }
        let (facts, cables) = tree.read();
        world.set_facts(host as usize - 1, facts, cables);
    }
    let mut settings = settings(&scenario);
    adjust(&mut settings);
    let mut recorder = Recorder::create(None, settings).unwrap();
    drive(&mut recorder, HOURS, |_| {
        Arc::new(Simulator::new(
            world,
            vec![tokio::runtime::Handle::current()],
        ))
    });
    recorder
}

fn healthy(build: Build) -> Recorder {
    fleet(build, |_| (), &[], |_| ())
}

#[test]
fn healthy_fleets_pass_on_the_right_ports_without_an_option_or_a_warning() {
    for Exhibit {
        name,
        build,
        tested,
        ..
    } in GALLERY
    {
        let recorder = healthy(build);
        let (run, assessment) = (recorder.run(), judged(recorder.run()));
        assert_eq!(
            (assessment.verdict, told(&assessment)),
            (Verdict::Pass, vec![]),
            "{name}"
        );
        assert_eq!(
            rdmatrix_plan::rails::patterns_for(run, run.port_ids()),
            tested,
            "{name}"
        );
        assert!(
            assessment.findings.len() <= 3,
            "{name} has a long list of notes"
        );
        let all: usize = run
            .hosts
            .iter()
            .map(|host| host.facts.as_ref().unwrap().ports.len())
            .sum();
        assert_eq!(left_out(run).len(), all - run.ports.len(), "{name}");
    }
}

#[test]
fn one_fault_gives_one_finding() {
    for Exhibit {
        name,
        build,
        fault,
        finding,
        ..
    } in GALLERY
    {
        assert_eq!(
            told(&judged(fleet(build, fault, &[], |_| ()).run())),
            [finding],
            "{name}"
        );
    }
}

#[test]
fn the_note_of_a_port_that_was_left_out_says_how_to_put_it_back() {
    for build in [
        hosts::dgx_h100,
        hosts::hgx_b200,
        hosts::connectx8_xdr,
        hosts::azure_nd_v5,
    ] {
        let recorder = healthy(build);
        let findings = judged(recorder.run()).findings;
        let mut steps = findings
            .iter()
            .filter(|finding| finding.severity == Severity::Note)
            .flat_map(|note| &note.next_steps);
        let value = steps
            .find_map(|step| step.split_once("--include-devices "))
            .unwrap()
            .1
            .trim_matches('\'');
        let again = fleet(
            build,
            |_| (),
            &[],
            |settings| settings.included_devices = vec![value.to_owned()],
        );
        assert_eq!(
            (left_out(again.run()).len(), judged(again.run()).verdict),
            (0, Verdict::Fail),
            "{value}"
        );
    }
}

#[test]
fn a_wildcard_puts_no_port_back_and_a_name_does() {
    let tested = |patterns: &str| {
        let recorder = fleet(
            hosts::hgx_b200,
            |_| (),
            &[],
            |settings| settings.devices = vec![patterns.to_owned()],
        );
        recorder.run().rail_count()
    };
    assert_eq!([tested("mlx5_*"), tested("mlx5_0,mlx5_4")], [8, 2]);
}

#[test]
fn with_root_one_host_knows_its_nvswitch_by_the_mark() {
    let mut tree = Tree::new(1, "gallery");
    hosts::hgx_b200(&mut tree);
    tree.set("mlx5_0", "device/vpd", "\u{1}PN\u{2}SMDL=SW_MNG");
    let facts = tree.read().0;
    let ports =
        rdmatrix_plan::rails::assign(&[("n1", Some(&facts))], &Settings::default(), &|_, port| {
            rdmatrix_plan::rails::sign_of_use(&facts, port).is_some()
        });
    assert_eq!((ports.len(), ports[0].device.as_str()), (8, "mlx5_4"));
}

#[test]
fn cards_that_no_provider_claims_are_never_left_out() {
    let unclaimed = |tree: &mut Tree| {
        hosts::mi300x_pollara(tree);
        tree.unclaimed = (0..8).map(|rail| format!("ionic_{rail}")).collect();
    };
    let recorder = healthy(unclaimed);
    let assessment = judged(recorder.run());
    assert_eq!(assessment.verdict, Verdict::Incomplete);
    assert_eq!(
        assessment.findings[0].summary,
        "n[1-5]: libibverbs has no provider for the driver ionic"
    );
}

fn first_spec(run: &Run) -> rdmatrix_proto::Spec {
    let (source, destination) = run.cells.ports(run.cells.ids().next().unwrap());
    run.spec(Probe::WriteBw, source, destination)
}

#[test]
fn the_traffic_fits_the_card() {
    for (build, queue_pairs, class) in [
        (hosts::connectx3 as Build, 1, 0),
        (hosts::hgx_b200, 4, 0),
        (hosts::connectx8_xdr, 4, 0),
        (hosts::h100_routed_roce, 4, 106),
        (hosts::roce_bond, 16, 0),
    ] {
        let spec = first_spec(healthy(build).run());
        assert_eq!((spec.queue_pairs, spec.traffic_class), (queue_pairs, class));
    }
    let lossless = "kind = 'only-class', hosts = 'n[1-5]', rail = 0, class = 106";
    assert_eq!(
        judged(fleet(hosts::h100_routed_roce, |_| (), &[lossless], |_| ()).run()).verdict,
        Verdict::Pass
    );
}

#[test]
fn a_run_says_what_it_tested() {
    let notes = |build| judged(healthy(build).run()).notes.join("\n");
    let routed = notes(hosts::h100_routed_roce);
    assert!(
        routed.contains(
            "Tested on rails 0,2-8: IPv4 RoCE v2, no VLAN, traffic class 106, in 10.100.0.0/28, 10.101.0.0/28"
        ),
        "{routed}"
    );
    assert!(
        routed
            .contains("Tested on rail 1: IPv4 RoCE v2, no VLAN, traffic class 0, in 10.30.0.0/24."),
        "{routed}"
    );
    assert!(notes(hosts::azure_nd_v5).contains("InfiniBand, partition 0x0013, service level 0."));
}

#[test]
fn nccl_gets_the_compute_ports_and_their_gid_slot() {
    let values = |build| {
        nccl_settings(healthy(build).run())
            .into_iter()
            .map(|own| own.value)
            .collect::<Vec<_>>()
    };
    let compute = "=mlx5_0:1,mlx5_3:1,mlx5_4:1,mlx5_5:1,mlx5_6:1,mlx5_9:1,mlx5_10:1,mlx5_11:1";
    assert_eq!(values(hosts::dgx_h100), [Some(compute.to_owned()), None]);
    assert_eq!(
        values(hosts::pod),
        [Some("=mlx5_2:1,mlx5_3:1".to_owned()), Some("7".to_owned())]
    );
}

#[test]
fn a_dead_member_explains_the_half_rate_of_its_bond() {
    let dead = |tree: &mut Tree| tree.write("sys/class/net/eth1/bonding_slave/state", "backup");
    let recorder = fleet(
        hosts::roce_bond,
        dead,
        &["kind = 'rate', hosts = 'n3', gbps = 50"],
        |_| (),
    );
    let assessment = judged(recorder.run());
    assert_eq!(
        (told(&assessment), assessment.findings[0].cell_count),
        (vec!["link-down port both n3".to_owned()], 8)
    );
}

#[test]
fn a_bond_is_taken_again_with_other_flows() {
    let unlucky = "kind = 'slow-flows', hosts = 'n[1-5]', share = 0.25, gbps = 50";
    let recorder = fleet(hosts::roce_bond, |_| (), &[unlucky], |_| ());
    let run = recorder.run();
    assert!(
        run.cells
            .ids()
            .any(|cell| run.result(Probe::WriteBw, cell).unwrap().unwrap() < 60.0)
    );
    assert_eq!(judged(run).verdict, Verdict::Pass);
}

fn with_vlan(tree: &mut Tree) {
    hosts::roce_bond(tree);
    let address = format!("10.9.0.{}/24", tree.host);
    tree.virtual_interface("bond0.100")
        .write("sys/class/net/bond0.100/uevent", "DEVTYPE=vlan");
    tree.roce(4, "bond0.100", &[address]);
}

#[test]
fn a_second_network_is_a_warning_with_the_option_that_tests_it() {
    let recorder = healthy(with_vlan);
    let warning = &judged(recorder.run()).findings[0];
    assert_eq!(
        warning.summary,
        "n[1-5]: a second network on VLAN 100 was not tested: 10.9.0.0/24"
    );
    assert!(
        warning.severity == Severity::Warning
            && warning.next_steps[0].ends_with("--network 10.9.0.0/24")
    );
    for network in ["10.9.0.0/24", "bond0.*"] {
        let chosen = fleet(
            with_vlan,
            |_| (),
            &[],
            |settings| settings.networks = vec![network.to_owned()],
        );
        let assessment = judged(chosen.run());
        assert_eq!(
            (assessment.verdict, told(&assessment)),
            (Verdict::Pass, vec![])
        );
        assert!(
            assessment.notes[1].ends_with("VLAN 100, traffic class 0, in 10.9.0.0/24."),
            "{:?}",
            assessment.notes
        );
    }
}

#[test]
fn a_network_that_is_absent_passes_nothing() {
    let choose = |network: &'static str| {
        move |settings: &mut Settings| settings.networks = vec![network.to_owned()]
    };
    assert_eq!(
        judged(fleet(with_vlan, |_| (), &[], choose("10.8.0.0/16")).run()).verdict,
        Verdict::Incomplete
    );
    let lacks = |tree: &mut Tree| {
        (4..8).for_each(|slot| {
            tree.remove(&format!(
                "sys/class/infiniband/mlx5_bond_0/ports/1/gids/{slot}"
            ))
        })
    };
    assert_eq!(
        told(&judged(
            fleet(with_vlan, lacks, &[], choose("10.9.0.0/24")).run()
        )),
        ["gid port both n3"]
    );
}

#[test]
fn settings_that_jobs_would_trip_on_are_one_finding_each() {
    let shifted: Build = |tree| {
        (2..4).for_each(|slot| {
            tree.remove(&format!(
                "sys/class/infiniband/mlx5_bond_0/ports/1/gids/{slot}"
            ))
        });
        tree.roce(4, "bond0", &["10.30.0.3/24".to_owned()]);
    };
    let taken: Build = |tree| {
        tree.address("bond0", "10.30.0.4/24");
    };
    let second_slot: Build = |tree| {
        tree.set("mlx4_0", "ports/1/pkeys/0", "0x8005");
        tree.set("mlx4_0", "ports/1/pkeys/1", "0xffff");
    };
    for (build, change, finding) in [
        (hosts::roce_bond as Build, shifted, "gid port both n3"),
        (hosts::roce_bond, taken, "duplicate-address port both n3,n4"),
        (hosts::connectx3, second_slot, "pkey port both n3"),
    ] {
        assert_eq!(
            told(&judged(fleet(build, change, &[], |_| ()).run())),
            [finding]
        );
    }
}
