//! The binary, as a user runs it, on a machine without RDMA.

mod cables;
mod cards;
mod check;
mod docs;
mod import;
mod inputs;
mod inventory;
mod large;
mod outputs;
mod service;
mod shells;
mod sign_off;
mod stored;
#[path = "../support.rs"]
mod support;
mod switch_counters;
mod terminal;
mod verdicts;
mod watch;
mod weekly;

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// An empty folder to work in, from which `examples/` can be reached.
struct Desk(tempfile::TempDir);

/// Ended with the test, even one that fails.
struct Background(Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(support::root().join("examples"), desk.path("examples"))
            .unwrap();
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new("bash");
        let path = format!(
            "{}:{}",
            Path::new(support::RDMATRIX).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        command
            .args(["-c", line])
            .current_dir(self.0.path())
            .env("PATH", path)
            .env_remove("SLURM_JOB_NODELIST")
            .stdin(Stdio::null());
        command
    }

    /// Runs a shell command, checks its exit status, and gives what it printed, standard error last.
    #[track_caller]
    fn expect(&self, status: i32, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}\n{printed}");
        printed
    }

    #[track_caller]
    fn expect_words(&self, status: i32, line: &str, words: &str) {
        let printed = self.expect(status, line);
        assert!(
            support::unwrapped(&printed).contains(words),
            "{line}: no '{words}' in\n{printed}"
        );
    }

    /// Its output goes to the file `log`. It ignores no signal, even if the tests run under `nohup`.
    fn start(&self, line: &str, log: &str) -> Background {
        Background(
            self.command(&format!("exec env --default-signal {line} >{log} 2>&1"))
                .spawn()
                .unwrap(),
        )
    }

    /// Waits until the file holds the words, and gives its text.
    #[track_caller]
    fn await_words(&self, name: &str, words: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let text = std::fs::read_to_string(self.path(name)).unwrap_or_default();
            if text.contains(words) {
                return text;
            }
            assert!(Instant::now() < deadline, "no '{words}' in {name}:\n{text}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}
