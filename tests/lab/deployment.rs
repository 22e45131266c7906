use crate::{Boot, support};

static LAB: Boot = Boot::new("deployment", "n1 n2 n3", &[]);

#[test]
fn ssh_needs_nothing_installed_and_leaves_nothing() {
    LAB.case("ssh", 0).assert_all_pass(6);
    assert_eq!(
        LAB.case("sent", 0).output.trim(),
        "3",
        "each host was sent the binary"
    );
    assert_eq!(LAB.case("left", 0).output, "");
}

#[test]
fn an_unreachable_host_and_a_refused_key_have_their_own_messages() {
    let case = LAB.case("ssh-trouble", 3);
    case.assert_says(
        "closed: the agent did not start: ssh: connect to host closed port 22: Connection refused",
    );
    case.assert_details("Permission denied (publickey");
    assert_eq!(case.with("status", "pass").len(), 2);
}

#[test]
fn the_sbatch_example_passes_and_the_drain_example_drains_the_bad_node() {
    LAB.case("sbatch", 0).assert_all_pass(6);
    LAB.case("drain", 1);
    assert_eq!(
        LAB.case("drained", 0).output,
        "n2 rdmatrix: to repair: n2/n2_0:1: RDMA MTU 1024, where its rail has 4096\n"
    );
}

#[test]
fn the_health_check_drains_a_node_with_its_fault() {
    assert_eq!(
        LAB.case("health-check", 0).output,
        "n3 rdmatrix: n3/n3_0:1: the link is down, and sees nothing at the other end\n"
    );
}

#[test]
fn the_jobs_own_shape_hides_no_gpu_from_the_agents() {
    let case = LAB.case("gpus-per-task", 0);
    case.assert_all_pass(6);
    assert_eq!(
        crate::support::text(LAB.file("visible-gpus")),
        "0,1\n".repeat(3)
    );
    let id = case.summary()["settings"]["slurm_job"]
        .as_str()
        .unwrap()
        .to_owned();
    case.assert_says(&format!("Granted job allocation {id}"));
}

#[test]
fn a_dead_task_does_not_end_the_step() {
    let case = LAB.case("slurm-loss-end", 0).of_folder("slurm-loss");
    assert_eq!(
        (case.findings(), case.with("status", "pass").len()),
        (vec!["agent-lost host both n2".to_owned()], 6)
    );
}

#[test]
fn grpcurl_submits_a_run_that_survives_a_restart() {
    LAB.case("submit", 0).assert_says("RUN_STATE_RUNNING");
    LAB.case("watch", 0).assert_says("RUN_STATE_ENDED");
    let status: serde_json::Value = serde_json::from_str(&LAB.case("get", 0).output).unwrap();
    let summary: serde_json::Value =
        serde_json::from_str(status["summaryJson"].as_str().unwrap()).unwrap();
    assert_eq!(
        (
            &status["verdict"],
            &summary["counts"]["pass"],
            &summary["fabric"]
        ),
        (&"pass".into(), &6.into(), &"verbs".into())
    );
    assert!(
        !support::text(LAB.file("stored-before-restart")).contains("summary.json"),
        "the restart came in mid-run"
    );
}

#[test]
fn run_is_a_client_of_serve_and_idle_agents_hold_no_memory_open() {
    LAB.case("client", 0).assert_all_pass(6);
    assert_eq!(LAB.case("idle-regions", 0).output, "");
}

#[test]
fn an_agent_that_is_process_1_ends_on_sigterm() {
    LAB.case("process-one", 143);
}

#[test]
fn inventory_plan_and_pair_are_clients_of_serve() {
    LAB.case("served-inventory", 0).assert_says("n3_0:1");
    LAB.case("served-plan", 0)
        .assert_says("3 hosts, 1 rail, 3 ports");
    LAB.case("served-pair", 0)
        .assert_says("The fabric delivers");
}
