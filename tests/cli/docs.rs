//! The manual's commands.

use crate::Desk;
use crate::support::{root, text};

fn pages() -> Vec<String> {
    let guides = std::fs::read_dir(root().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    guides
        .filter(|path| path.extension().is_some_and(|kind| kind == "md"))
        .chain([root().join("README.md")])
        .map(text)
        .collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// In a `console` block, each line after `$ ` is run, and must print the lines below it. One that
/// fails says so in a comment, such as `# exits 1`.
#[test]
fn every_console_block_runs_and_prints_what_it_shows() {
    let mut commands = 0;
    for page in pages() {
        let desk = Desk::new();
        for step in blocks(&page, "console").flat_map(|block| block[2..].split("\n$ ")) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let printed = desk.expect(
                command
                    .split_once("# exits ")
                    .map_or(0, |(_, status)| status.parse().unwrap()),
                command,
            );
            let missing = shown
                .lines()
                .find(|line| line.trim() != "..." && !printed.contains(line));
            assert_eq!(missing, None, "{command}\n{printed}");
            commands += 1;
        }
    }
    assert!(commands >= 10);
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
