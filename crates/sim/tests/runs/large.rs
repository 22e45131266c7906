//! Fleets that are large enough for orders and replies to share messages.

use crate::harness::{run, settings};
use crate::{judged, scenario, seconds, told};
use rdmatrix_diagnose::{HostStatus, Severity, Status, Verdict};
use rdmatrix_proto::Probe;

const FLEET: &str = "hosts = 'n[001-100]'\nrails = 2\nfailure_time = '2s'\nqueue_pair_time = '1ms'";
const FAULTS: [&str; 3] = [
    "kind = 'drop', hosts = 'n007', rail = 1, direction = 'out'",
    "kind = 'rate', hosts = 'n020', rail = 0, direction = 'in', gbps = 40",
    "kind = 'drop', hosts = 'n050', rail = 0, direction = 'in'",
];
const FOUND: [&str; 3] = [
    "rdma-dropped port in n050",
    "rdma-dropped port out n007",
    "slow port in n020",
];

#[test]
fn the_links_bound_the_rounds_and_one_slow_port_takes_few_retakes() {
    let recorder = run(settings(&scenario(FLEET, &FAULTS)));
    let run = recorder.run();
    assert_eq!(told(&judged(run)), FOUND);
    let least = 99.0 * 0.1;
    assert!(seconds(run, "write-bw") < 1.1 * least, "{:?}", run.phases);
    assert_eq!(
        run.column(Probe::WriteBw).unwrap().taken_alone().count(),
        21
    );
}

/// Each card makes one queue pair towards each peer, and one from it.
#[test]
fn the_simulator_charges_for_each_queue_pair() {
    let recorder = run(settings("hosts = 'n[01-21]'\nqueue_pair_time = '50ms'"));
    let taken = seconds(recorder.run(), "reach");
    assert!((2.0..2.5).contains(&taken), "{taken}");
}

#[test]
fn the_simulator_charges_for_each_connection_of_rdma_cm() {
    let recorder = run(settings("hosts = 'n[01-61]'"));
    let [reach, rping] = ["reach", "rping"].map(|phase| seconds(recorder.run(), phase));
    assert!(reach < 0.01 && rping >= 0.06, "{reach}, {rping}");
}

/// Each host has 198 neighbours, and admits 60 in 6 s.
#[test]
fn a_small_neighbour_table_slows_a_run_and_costs_it_nothing_else() {
    let recorder = run(settings(&format!(
        "{FLEET}\nhardware = [{{ neighbour_limit = 80 }}]"
    )));
    let run = recorder.run();
    assert_eq!(judged(run).verdict, Verdict::Pass);
    assert!(
        (17.0..30.0).contains(&seconds(run, "reach")),
        "{:?}",
        run.phases
    );
    assert!(
        (35.0..50.0).contains(&seconds(run, "write-bw")),
        "{:?}",
        run.phases
    );
}

#[test]
fn a_host_that_is_lost_in_a_block_costs_the_others_there_nothing() {
    for (kind, probe) in [("crash", "reach"), ("freeze", "rping"), ("hang", "reach")] {
        let fault = format!("kind = '{kind}', hosts = 'n013', probe = '{probe}'");
        let recorder = run(settings(&scenario(FLEET, &[&fault])));
        let (run, assessment) = (recorder.run(), judged(recorder.run()));
        assert_eq!(assessment.hosts(HostStatus::Good).len(), 99, "{kind}");
        for cell in assessment.grades.not_passed() {
            let (source, destination) = run.cells.hosts(*cell);
            assert!(source.0 == 12 || destination.0 == 12, "{kind}");
            assert_eq!(assessment.grades.of(*cell), Status::Untested, "{kind}");
        }
    }
}

#[test]
fn a_host_without_room_for_a_block_is_tested_by_itself() {
    let tight = "hardware = [{ hosts = 'n030', memlock_bytes = 1_000_000 }]";
    let recorder = run(settings(&format!("{FLEET}\n{tight}")));
    assert_eq!(judged(recorder.run()).grades.not_passed(), []);
}

#[test]
fn each_of_hundreds_of_dead_ports_gets_its_cause_and_so_does_a_lone_fault_beside_them() {
    let faults = [
        "kind = 'drop', hosts = 'n[067-100]'",
        "kind = 'switch-mtu', hosts = 'n012', rail = 6, bytes = 1500",
    ];
    let fleet = FLEET.replace("rails = 2", "rails = 8");
    let recorder = run(settings(&scenario(&fleet, &faults)));
    let (run, assessment) = (recorder.run(), judged(recorder.run()));
    let errors = assessment
        .findings
        .iter()
        .filter(|own| own.severity == Severity::Error);
    let causes: Vec<_> = errors
        .map(|own| (own.cause.name(), own.hosts.len()))
        .collect();
    assert_eq!(causes, [("rdma-dropped", 34), ("path-mtu", 1)]);
    assert!(seconds(run, "follow-up") < 20.0, "{:?}", run.phases);
}
