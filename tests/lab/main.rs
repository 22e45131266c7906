//! Real verbs, in the lab. Each file of cases/ is one boot, made when a test first needs its results.
//! Those stay in target/tmp/lab, to be read after a failure.

mod cards;
mod check;
mod clos;
mod deployment;
mod depth;
mod desk;
mod faults;
mod flap;
mod gpus;
mod loss;
mod matrix;
mod proof;
mod sites;
mod standin;
#[path = "../support.rs"]
mod support;
mod survival;
mod watch;

use serde_json::Value;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock, PoisonError};
use support::{RDMATRIX, Row, root};

/// Ten repeats where CI makes two, and every fault with all three probes.
fn is_full() -> bool {
    std::env::var("LAB_FULL").is_ok_and(|value| value == "1")
}

fn repeats() -> std::ops::RangeInclusive<u32> {
    1..=if is_full() { 10 } else { 2 }
}

/// Of one script, when QEMU keeps crashing its guest.
const MOST_BOOTS: u32 = 3;

/// Linux patches its running code by way of a breakpoint. Without KVM, another emulated processor can keep
/// the breakpoint after it is gone, and the kernel dies of it. Any other crash may be of our making.
fn is_emulator_crash(kernel_log: &str) -> bool {
    let first_oops = kernel_log.lines().find(|line| line.contains("Oops: "));
    first_oops.is_some_and(|line| line.contains("Oops: int3:"))
}

#[test]
fn only_a_stale_breakpoint_is_blamed_on_the_emulator() {
    let breakpoint = "[   11.626027] Oops: int3: 0000 [#1] PREEMPT SMP NOPTI\n";
    let bad_pointer = "[    9.100000] Oops: Oops: 0000 [#1] PREEMPT SMP NOPTI\n";
    assert!(is_emulator_crash(breakpoint));
    assert!(!is_emulator_crash(bad_pointer));
    assert!(!is_emulator_crash(&format!("{bad_pointer}{breakpoint}")));
    assert!(!is_emulator_crash(""));
}

struct Boot {
    name: &'static str,
    hosts: &'static str,
    options: &'static [&'static str],
    /// For the case's script, as NAME=VALUE.
    variables: &'static [&'static str],
    results: OnceLock<Option<PathBuf>>,
}

/// What one `try` of a case recorded.
struct Case {
    path: PathBuf,
    status: i32,
    seconds: f64,
    output: String,
}

impl Boot {
    const fn new(
        name: &'static str,
        hosts: &'static str,
        options: &'static [&'static str],
    ) -> Self {
        Self {
            name,
            hosts,
            options,
            variables: &[],
            results: OnceLock::new(),
        }
    }

    /// One of several boots of a script. Its name is the script's, a dot, and its own.
    const fn with(mut self, variables: &'static [&'static str]) -> Self {
        self.variables = variables;
        self
    }

    fn run(&self) -> Option<PathBuf> {
        // A guest takes every processor.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let out = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join("lab")
            .join(self.name);
        for _ in 0..MOST_BOOTS {
            if self.boot(&out) {
                return Some(out);
            }
            if !is_emulator_crash(&support::text(out.join("kernel.log"))) {
                break;
            }
            // Not eprintln, which the test harness hides when the test passes.
            let notice = format!("QEMU CRASHED THE GUEST: {}\n", self.name);
            std::io::stderr().write_all(notice.as_bytes()).unwrap();
        }
        None
    }

    /// Whether the guest ran the script to its end.
    fn boot(&self, out: &Path) -> bool {
        let _ = std::fs::remove_dir_all(out);
        let mut lab = Command::new(root().join("tests/lab/softlab"));
        lab.args([
            "--hosts",
            self.hosts,
            "--timeout",
            if is_full() { "1500" } else { "420" },
        ])
        .args(self.options)
        .arg("--out")
        .arg(out);
        lab.args([
            "--",
            "env",
            &format!("RDMATRIX={RDMATRIX}"),
            &format!("LAB_FULL={}", u8::from(is_full())),
        ]);
        let standin = match self.name {
            "infiniband" => Some(standin::build()),
            "gpus" => Some(standin::build_for_gpus()),
            _ => None,
        };
        lab.args(standin.map(|folder| format!("STANDIN={}", folder.display())));
        lab.arg(format!(
            "PATH={}:/usr/sbin:/sbin",
            [
                root().join("tests/lab/guest").display().to_string(),
                std::env::var("PATH").unwrap()
            ]
            .join(":")
        ));
        let script = self.name.split('.').next().unwrap();
        lab.args(self.variables)
            .arg("bash")
            .arg(root().join(format!("tests/lab/cases/{script}.sh")));
        // 125 is the lab's own failure. Any other status is only that of the last case.
        lab.status().unwrap().code().is_some_and(|code| code != 125)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.results
            .get_or_init(|| self.run())
            .as_ref()
            .expect("the guest crashed, or passed its time limit")
            .join(name)
    }

    #[track_caller]
    fn case(&self, name: &str, wanted: i32) -> Case {
        let case = self.any_case(name);
        assert_eq!(case.status, wanted, "{name}:\n{}", case.output);
        case
    }

    fn any_case(&self, name: &str) -> Case {
        let recorded = support::text(self.file(&format!("{name}.status")));
        let (status, ms) = recorded.trim().split_once(' ').unwrap();
        let output = support::text(self.file(&format!("{name}.out")));
        Case {
            path: self.file(name),
            status: status.parse().unwrap(),
            seconds: ms.parse::<f64>().unwrap() / 1e3,
            output,
        }
    }
}

impl Case {
    /// For a command that waited for a run in another folder.
    fn of_folder(self, name: &str) -> Self {
        Self {
            path: self.path.with_file_name(name),
            ..self
        }
    }

    fn summary(&self) -> Value {
        support::json(self.path.join("summary.json"))
    }

    fn cells(&self) -> Vec<Row> {
        support::rows(self.path.join("cells.csv"))
    }

    fn cell(&self, from: &str, to: &str) -> Row {
        self.cells()
            .into_iter()
            .find(|row| row["src_host"] == from && row["dst_host"] == to)
            .unwrap()
    }

    fn number(&self, from: &str, to: &str, column: &str) -> f64 {
        self.cell(from, to)[column].parse().unwrap()
    }

    /// The cells that have a value in a column, as "from>to".
    fn with(&self, column: &str, value: &str) -> Vec<String> {
        self.cells()
            .iter()
            .filter(|row| row[column] == value)
            .map(|row| format!("{}>{}", row["src_host"], row["dst_host"]))
            .collect()
    }

    /// Each error and warning as "cause scope direction suspects", in order of text.
    fn findings(&self) -> Vec<String> {
        let word = |value: &Value| value.as_str().unwrap().to_owned();
        let told = |finding: &Value| {
            let hosts: Vec<_> = finding["hosts"]
                .as_array()
                .unwrap()
                .iter()
                .map(word)
                .collect();
            [
                word(&finding["cause"]),
                word(&finding["scope"]),
                word(&finding["direction"]),
                hosts.join(","),
            ]
            .join(" ")
        };
        let mut lines: Vec<_> = self.summary()["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["severity"] != "note")
            .map(told)
            .collect();
        lines.sort();
        lines
    }

    #[track_caller]
    fn assert_all_pass(&self, cells: usize) {
        assert_eq!(
            (
                self.with("status", "pass").len(),
                self.cells().len(),
                self.findings()
            ),
            (cells, cells, vec![]),
            "{}",
            self.output
        );
        assert_eq!(self.summary()["fabric"], "verbs");
    }

    /// For what a run prints only with `-v`.
    #[track_caller]
    fn assert_details(&self, words: &str) {
        let mut report = Command::new(support::RDMATRIX);
        report.args(["report", "-v"]).arg(&self.path);
        let printed = String::from_utf8(report.output().unwrap().stdout).unwrap();
        assert!(
            support::unwrapped(&printed).contains(words),
            "no '{words}' in\n{printed}"
        );
    }

    #[track_caller]
    fn assert_says(&self, words: &str) {
        assert!(
            support::unwrapped(&self.output).contains(words),
            "no '{words}' in\n{}",
            self.output
        );
    }

    /// A column of perftest's one row of figures.
    fn perftest(&self, column: usize) -> f64 {
        let row = self
            .output
            .lines()
            .skip_while(|line| !line.contains("#bytes"))
            .nth(1)
            .unwrap();
        row.split_whitespace().nth(column).unwrap().parse().unwrap()
    }
}
