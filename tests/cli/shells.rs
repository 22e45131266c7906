//! Remote shells that are scripts on this machine. The agents are real, and are kept from any real device.

use crate::Desk;

const RUN: &str = "rdmatrix run --hosts a,b --devices none --out run --rsh 'bash rsh'";

fn with_shell(script: &str) -> Desk {
    let desk = Desk::new();
    desk.write("rsh", script);
    desk
}

/// Whether both agents came up and gave their facts.
fn have_started(desk: &Desk) -> bool {
    let findings = crate::support::json(desk.path("run/summary.json"))["findings"].clone();
    findings
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["cause"] == "no-verbs")
        .count()
        == 2
}

#[test]
fn a_banner_is_skipped_and_a_host_without_devices_is_untested() {
    let desk = with_shell("printf 'Welcome\\n\\xff no newline'; echo noise >&2; exec sh -c \"$2\"");
    desk.expect(3, RUN);
    assert!(have_started(&desk));
}

#[test]
fn the_binary_is_sent_through_csh_and_leaves_nothing() {
    let desk = with_shell(
        "[[ $2 == *mktemp* ]] || exit 127; echo Welcome; TMPDIR=$PWD/private exec tcsh -f -c \"$2\"",
    );
    desk.expect(3, &format!("mkdir private && {RUN}"));
    assert!(have_started(&desk));
    assert_eq!(std::fs::read_dir(desk.path("private")).unwrap().count(), 0);
}

#[test]
fn each_way_of_not_starting_has_its_own_message() {
    for (script, words) in [
        (
            "echo 'Permission denied (publickey).' >&2; exit 255",
            "Permission denied (publickey). (exit status: 255)",
        ),
        ("exec sleep 600", "gave no answer in 2 s"),
        (
            "[[ $2 == *mktemp* ]] || exit 126; uname() { echo vax; }; export -f uname; exec bash -c \"${2/exec sh/exec bash}\"",
            "this host is vax",
        ),
        (
            "[[ $2 == *mktemp* ]] || exit 127; exec sh -c \"$2\" < <(stdbuf -o0 tr a b)",
            "did not arrive whole",
        ),
    ] {
        let desk = with_shell(script);
        desk.expect_words(3, &format!("TMPDIR=$PWD {RUN} --start-timeout 2s"), words);
        assert!(
            desk.expect(0, "ls")
                .lines()
                .all(|name| !name.starts_with("rdmatrix.")),
            "{script}"
        );
    }
    Desk::new().expect_words(
        3,
        "rdmatrix run --hosts a,b --rsh ./absent",
        "cannot run ./absent",
    );
}

#[test]
fn no_command_leaves_a_shell_behind_when_it_is_interrupted() {
    for command in [
        "plan --hosts a,b",
        "inventory --hosts a,b",
        "pair a b",
        "run --hosts a,b",
    ] {
        let desk = with_shell("echo $$ >$1.pid; exec sleep 600");
        let mut started = desk.start(
            &format!("rdmatrix {command} --rsh 'bash rsh' --start-timeout 10m"),
            "log",
        );
        let shell = ["a.pid", "b.pid"].map(|file| desk.await_words(file, "\n"))[0]
            .trim()
            .to_owned();
        desk.expect(0, &format!("kill -TERM {}", started.0.id()));
        assert!(
            matches!(started.0.wait().unwrap().code(), Some(3 | 4)),
            "{command}"
        );
        desk.expect(
            0,
            &format!(
                "while grep -qs '^State:.[RS]' /proc/{shell}/status; do ((SECONDS < 20)) || exit 1; done"
            ),
        );
    }
}
