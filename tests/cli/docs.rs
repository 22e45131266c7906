//! The manual's commands and links. docs/contributing.md says how to write a page for these tests.

use crate::Desk;
use crate::support::{root, text};
use std::collections::BTreeMap;
use std::path::PathBuf;

const GUIDES: [&str; 7] = [
    "first-run",
    "acceptance",
    "check",
    "slow-job",
    "gating",
    "watch",
    "feedback",
];

/// Puts the scenario in fabric.toml in the place of a cluster.
const IN_THE_SIMULATOR: &str = r#"rdmatrix() {
  case "$* " in
    *' --simulate '* | *' --resume '*) command rdmatrix "$@" ;;
    'run '* | 'plan '* | 'inventory '* | 'pair '* | 'check '* | 'watch '*) command rdmatrix "$@" --simulate fabric.toml ;;
    'gate '*) command rdmatrix "$@" --allow-simulated ;;
    *) command rdmatrix "$@" ;;
  esac
}
"#;

fn paths() -> Vec<PathBuf> {
    std::fs::read_dir(root().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|kind| kind == "md"))
        .chain(["README.md", "CHANGELOG.md"].map(|name| root().join(name)))
        .collect()
}

fn pages() -> Vec<String> {
    paths().into_iter().map(text).collect()
}

/// The text between the blocks.
fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Runs a command, which must exit as its comment says, such as `# exits 1`, and print the lines shown.
fn follow(desk: &Desk, command: &str, shown: &str) {
    let status: i32 = match command.split_once("# exits ") {
        Some((_, status)) => status.parse().unwrap(),
        None => 0,
    };
    let printed = if desk.path("fabric.toml").exists() {
        desk.expect(status, &format!("{IN_THE_SIMULATOR}{command}"))
    } else {
        desk.expect(status, command)
    };
    let missing = shown
        .lines()
        .find(|line| line.trim() != "..." && !printed.contains(line));
    assert_eq!(missing, None, "{command}\n{printed}");
}

/// Returns how many commands the page has.
fn follow_page(page: &str) -> usize {
    let (desk, mut commands) = (Desk::new(), 0);
    for part in page.split("```") {
        if let Some(steps) = part.strip_prefix("console\n$ ") {
            for step in steps.split("\n$ ") {
                let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                follow(&desk, command, shown);
                commands += 1;
            }
        } else if let Some(named) = part.strip_prefix("toml\n# ") {
            let (name, content) = named.split_once('\n').unwrap();
            if name.ends_with(".toml") {
                desk.write(name, content);
            }
        } else {
            assert!(!part.starts_with("console\n"), "no command in {part}");
            for rest in part
                .lines()
                .filter_map(|line| line.strip_prefix("<!-- test: "))
            {
                follow(&desk, rest.strip_suffix(" -->").unwrap(), "");
            }
        }
    }
    commands
}

/// A simulated run mostly waits, so the pages go side by side.
#[test]
fn every_console_block_runs_and_prints_what_it_shows() {
    let start = |page: String| std::thread::spawn(move || follow_page(&page));
    let readers: Vec<_> = pages().into_iter().map(start).collect();
    let commands: usize = readers.into_iter().map(|own| own.join().unwrap()).sum();
    assert!(commands >= 30);
}

#[test]
fn the_guides_have_no_block_that_is_not_run() {
    for name in GUIDES {
        let page = text(root().join(format!("docs/{name}.md")));
        for block in page.split("```").skip(1).step_by(2) {
            assert!(
                block.starts_with("console\n") || block.starts_with("toml\n# "),
                "{name}: {block}"
            );
        }
    }
}

/// A folder that holds a run is refused, and a reader follows one page after another.
#[test]
fn no_two_pages_write_to_the_same_folder() {
    let mut writers = BTreeMap::new();
    for path in paths() {
        let page = text(&path);
        for block in blocks(&page, "console").chain(blocks(&page, "sh")) {
            for rest in block.split(" --out ").skip(1) {
                let folder = rest.split_whitespace().next().unwrap().to_owned();
                let writer = writers.entry(folder.clone()).or_insert(path.clone());
                assert_eq!(*writer, path, "both write to {folder}");
            }
        }
    }
    assert!(writers.len() >= 15);
}

/// As GitHub makes them from the headings.
fn anchors(page: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    for line in prose(page).lines() {
        if line.starts_with('#') {
            let mut anchor = line.trim_start_matches('#').trim().to_lowercase();
            anchor.retain(|c| c.is_alphanumeric() || " -_".contains(c));
            anchors.push(anchor.replace(' ', "-"));
        }
    }
    anchors
}

#[test]
fn every_link_leads_somewhere() {
    for path in paths() {
        for rest in prose(&text(&path)).split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            if link.contains("://") {
                continue;
            }
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                path.clone()
            } else {
                path.parent().unwrap().join(file)
            };
            let is_there = target.exists()
                && (anchor.is_empty() || anchors(&text(&target)).contains(&anchor.to_owned()));
            assert!(is_there, "{}: {link}", path.display());
        }
    }
}

/// `sh` blocks need a cluster. Their options must at least exist.
#[test]
fn every_option_in_the_manual_exists() {
    let desk = Desk::new();
    for page in pages() {
        for line in blocks(&page, "sh")
            .flat_map(str::lines)
            .filter_map(|line| line.strip_prefix("rdmatrix "))
        {
            let help = desk.expect(
                0,
                &format!("rdmatrix {} --help", line.split(' ').next().unwrap()),
            );
            let mut options = line.split(' ').filter(|word| word.starts_with("--"));
            assert!(
                options.all(|option| help.split([' ', '\n']).any(|word| word == option)),
                "{line}"
            );
        }
    }
}

#[test]
fn every_cause_has_its_section() {
    let page = text(root().join("docs/causes.md"));
    for cause in rdmatrix_diagnose::Cause::ALL {
        assert!(
            page.contains(&format!("\n## {}\n", cause.name())),
            "{}",
            cause.name()
        );
    }
}

#[test]
fn the_schemas_are_current() {
    for name in ["summary", "policy"] {
        let stored = text(root().join(format!("docs/schemas/{name}.json")));
        assert_eq!(
            Desk::new().expect(0, &format!("rdmatrix generate {name}-schema")),
            stored,
            "write it again with that command"
        );
    }
}
