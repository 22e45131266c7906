//! `serve` on loopback. tests/lab has it with a fabric.

use crate::{Background, Desk};

fn service(desk: &Desk) -> (Background, String) {
    desk.expect(0, "rdmatrix certs --out pki --hosts a,b");
    let server = desk.start(
        "rdmatrix serve --listen 127.0.0.1:0 --credentials pki/coordinator.pem --store store",
        "serve.log",
    );
    let log = desk.await_words("serve.log", "\n");
    (
        server,
        log.lines()
            .next()
            .unwrap()
            .split_whitespace()
            .last()
            .unwrap()
            .to_owned(),
    )
}

fn grpcurl(file: &str, address: &str, call: &str) -> String {
    let identity = if file.is_empty() {
        String::new()
    } else {
        format!("-cert {file} -key {file}")
    };
    let (method, data) = call.split_once(' ').unwrap_or((call, "{}"));
    format!(
        "grpcurl -connect-timeout 3 -cacert pki/ca.pem -authority rdmatrix-coordinator {identity} -d '{data}' {address} {method}"
    )
}

#[test]
fn only_the_right_certificate_is_served() {
    let desk = Desk::new();
    let (_server, address) = service(&desk);
    desk.expect(
        0,
        "rdmatrix certs --out foreign && rdmatrix certs --out pki --client old --lifetime 0s && sleep 1.1",
    );
    let list = "rdmatrix.v1.Runs/ListAgents";
    desk.expect(0, &grpcurl("pki/client-admin.pem", &address, list));
    desk.expect_words(
        0,
        &grpcurl("pki/agent-a.pem", &address, "grpc.health.v1.Health/Check"),
        "SERVING",
    );
    for file in ["", "foreign/client-admin.pem", "pki/client-old.pem"] {
        desk.expect(1, &grpcurl(file, &address, list));
    }
    desk.expect_words(
        2,
        &format!(
            "rdmatrix run --server {address} --credentials foreign/client-admin.pem --hosts a,b"
        ),
        "not of one authority",
    );
    desk.expect_words(
        71,
        &grpcurl("pki/agent-a.pem", &address, "rdmatrix.v1.Runs/SubmitRun"),
        "needs the role client",
    );
    for (options, words) in [
        ("pki/client-admin.pem", "needs the role agent"),
        ("pki/agent-a.pem --name b", "cannot speak for b"),
    ] {
        let _agent = desk.start(
            &format!("rdmatrix agent --server {address} --credentials {options}"),
            "agent.log",
        );
        desk.await_words("agent.log", words);
    }
    assert_eq!(desk.expect(0, "stat -c %a pki/* | sort -u"), "600\n");
}

#[test]
fn runs_that_share_a_host_take_turns_and_no_call_names_a_command_or_a_path() {
    let desk = Desk::new();
    let (_server, address) = service(&desk);
    let call = |call: &str| {
        grpcurl(
            "pki/client-admin.pem",
            &address,
            &format!("rdmatrix.v1.Runs/{call}"),
        )
    };
    let submit = |hosts: &str| {
        desk.expect(
            0,
            &call(&format!(
                r#"SubmitRun {{"settings": {{"hosts": [{hosts}]}}}}"#
            )),
        )
    };
    assert!(
        submit(r#""a", "b""#).contains("RUNNING")
            && submit(r#""b", "c""#).contains("WAITING")
            && submit(r#""x", "y""#).contains("RUNNING")
    );
    desk.expect(0, &call(r#"CancelRun {"id": 1}"#));
    desk.expect_words(
        0,
        &call(r#"WatchRun {"id": 1}"#),
        r#""verdict": "incomplete""#,
    );
    for line in [
        "run 2: submitted by admin, for 2 hosts",
        "run 1: cancelled by admin",
        "run 1: ended, incomplete",
    ] {
        desk.await_words("serve.log", line);
    }
    desk.expect(
        0,
        &format!(
            "until {} | grep -q RUNNING; do ((SECONDS < 30)) || exit 1; done",
            call(r#"GetRun {"id": 2}"#)
        ),
    );
    desk.expect_words(
        67,
        &call(r#"SubmitRun {"settings": {"hosts": ["a", "b"], "rsh": ["sh"]}}"#),
        "leave rsh",
    );
    desk.expect_words(
        67,
        &call(r#"SubmitRun {"settings": {"hosts": ["a", "b"], "depth": 99999}}"#),
        "beyond its limit",
    );
    desk.expect(67, &call(r#"FetchFile {"id": 1, "name": "../lock"}"#));
    desk.expect_words(
        2,
        "rdmatrix serve --listen 127.0.0.1:0 --credentials pki/coordinator.pem --store store",
        "another rdmatrix",
    );
}

#[test]
fn credentials_that_cannot_work_are_refused_at_the_start() {
    let desk = Desk::new();
    desk.expect(
        0,
        "rdmatrix certs --out pki --hosts a --lifetime 0s && sleep 1.1",
    );
    let serve = "rdmatrix serve --listen 127.0.0.1:0 --store store --credentials";
    desk.expect_words(
        2,
        &format!("{serve} pki/coordinator.pem"),
        "the certificate expired",
    );
    desk.expect_words(
        2,
        &format!("{serve} pki/agent-a.pem"),
        "needs the role coordinator",
    );
}

#[test]
fn two_agents_of_one_name_are_told() {
    let desk = Desk::new();
    let (_server, address) = service(&desk);
    let agent = format!("rdmatrix agent --server {address} --credentials pki/agent-a.pem");
    let _agents = ["first.log", "second.log"].map(|log| desk.start(&agent, log));
    desk.await_words("first.log", "another agent has joined under this name");
}

#[test]
fn a_report_made_in_mid_run_does_not_end_a_stored_run() {
    let desk = Desk::new();
    let call = |address: &str, call: &str| {
        grpcurl(
            "pki/client-admin.pem",
            address,
            &format!("rdmatrix.v1.Runs/{call}"),
        )
    };
    let (server, address) = service(&desk);
    desk.expect(
        0,
        &call(&address, r#"SubmitRun {"settings": {"hosts": ["a", "b"]}}"#),
    );
    drop(server);
    desk.expect(0, "rdmatrix report store/1 && rm serve.log");
    let (_server, address) = service(&desk);
    desk.expect_words(0, &call(&address, r#"GetRun {"id": 1}"#), "RUNNING");
}

#[test]
fn inventory_plan_and_pair_reach_the_agents_through_the_service() {
    let desk = Desk::new();
    let (server, address) = service(&desk);
    let client = format!("--server {address} --credentials pki/client-admin.pem");
    let _agents = ["a", "b"].map(|host| {
        let agent = format!("rdmatrix agent --server {address} --credentials pki/agent-{host}.pem");
        desk.start(&agent, &format!("{host}.log"))
    });
    desk.expect_words(0, &format!("rdmatrix plan --hosts a,b {client}"), "2 hosts");
    let printed = desk.expect(0, &format!("rdmatrix inventory --hosts b --json {client}"));
    let inventory: serde_json::Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(inventory["hosts"][0]["host"], "b");
    assert!(inventory["hosts"][0]["kernel"].is_string());
    desk.expect_words(
        2,
        &format!("rdmatrix pair ghost a --start-timeout 200ms {client}"),
        "ghost: a pair needs an agent on both hosts: no agent of this name joined",
    );
    let printed = desk.expect(
        3,
        &format!("rdmatrix run --hosts ghost,phantom --start-timeout 200ms {client}"),
    );
    assert!(
        printed.contains("`rdmatrix agent --server`") && !printed.contains("remote shell"),
        "{printed}"
    );

    let _run = desk.start(&format!("rdmatrix run --hosts a,ghost {client}"), "run.log");
    desk.await_words("serve.log", "run 2: started");
    desk.expect_words(
        2,
        &format!("rdmatrix inventory --hosts a,b {client}"),
        "run 2 needs a",
    );
    drop(server);
    for command in ["run", "plan", "inventory"] {
        desk.expect_words(
            4,
            &format!("rdmatrix {command} --hosts a,b {client}"),
            &format!("{address}: cannot use the service"),
        );
    }
}
