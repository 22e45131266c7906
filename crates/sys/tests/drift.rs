//! The bindings against the installed headers of rdma-core, which a C compiler reads. Every size, offset
//! and constant that the bindings declare is compared, so a new one needs no entry here.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

/// What to print in each language, for one thing that both know.
struct Figure {
    in_c: String,
    in_rust: String,
}

/// Types and fields that bindgen made up have no name in C. The offsets of their neighbours pin them.
fn has_c_name(name: &str) -> bool {
    !name.contains("bindgen") && !name.starts_with('_')
}

fn figures(bindings: &str) -> Vec<Figure> {
    let mut figures = Vec::new();
    let (mut lines, mut previous) = (bindings.lines(), "");
    while let Some(line) = lines.next() {
        let words: Vec<_> = line.split([' ', ':']).collect();
        match words[..] {
            ["pub", "const", name, ..] => figures.push(Figure {
                in_c: name.to_owned(),
                in_rust: format!("sys::{name}"),
            }),
            ["pub", kind @ ("struct" | "union"), name, "{"]
                if has_c_name(name) && name.contains('_') && previous.starts_with("#[") =>
            {
                let declarations = lines.by_ref().take_while(|line| *line != "}");
                let fields: Vec<_> = declarations
                    .filter_map(|line| line.strip_prefix("    pub ")?.split(':').next())
                    .collect();
                // A type without fields is opaque.
                if fields.iter().any(|field| has_c_name(field)) {
                    figures.push(Figure {
                        in_c: format!("sizeof({kind} {name})"),
                        in_rust: format!("size_of::<sys::{name}>()"),
                    });
                }
                for field in fields.into_iter().filter(|field| has_c_name(field)) {
                    figures.push(Figure {
                        in_c: format!(
                            "offsetof({kind} {name}, {})",
                            field.strip_suffix('_').unwrap_or(field)
                        ),
                        in_rust: format!("std::mem::offset_of!(sys::{name}, {field})"),
                    });
                }
            }
            _ => {}
        }
        previous = line;
    }
    figures
}

fn output(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?} cannot be run: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The newest build of a library that this test was linked with.
fn library(folder: &Path, name: &str) -> String {
    let builds = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| {
            let file = path.file_name().unwrap().to_string_lossy();
            file.starts_with(&format!("lib{name}-")) && file.ends_with(".rlib")
        });
    builds
        .max_by_key(|path| path.metadata().unwrap().modified().unwrap())
        .unwrap()
        .display()
        .to_string()
}

#[test]
fn the_bindings_agree_with_the_headers() {
    let figures = [
        include_str!("../src/verbs.rs"),
        include_str!("../src/cm.rs"),
    ]
    .map(figures)
    .into_iter()
    .flatten()
    .collect::<Vec<_>>();
    assert!(
        figures.len() > 400,
        "only {} figures were found in the bindings",
        figures.len()
    );
    let mut c =
        "#include <stddef.h>\n#include <stdio.h>\n#include <rdma/rdma_cma.h>\nint main(void) {\n"
            .to_owned();
    let mut rust = "fn main() {\n".to_owned();
    for Figure { in_c, in_rust } in &figures {
        writeln!(c, "printf(\"{in_c} %u\\n\", (unsigned)({in_c}));").unwrap();
        writeln!(rust, "println!(\"{in_c} {{}}\", {in_rust} as u32);").unwrap();
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("drift");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("headers.c"), c + "}\n").unwrap();
    std::fs::write(folder.join("bindings.rs"), rust + "}\n").unwrap();

    let libraries = std::env::current_exe().unwrap().with_file_name("");
    output(
        Command::new("cc")
            .current_dir(&folder)
            .args(["headers.c", "-o", "headers"]),
    );
    let sys = format!("sys={}", library(&libraries, "rdmatrix_sys"));
    output(
        Command::new("rustc")
            .args(["--edition", "2024", "--extern", &sys, "-L"])
            .arg(&libraries)
            .arg(folder.join("bindings.rs"))
            .arg("--out-dir")
            .arg(&folder),
    );
    let [headers, bindings] =
        ["headers", "bindings"].map(|program| output(&mut Command::new(folder.join(program))));
    let drifted: Vec<_> = headers
        .lines()
        .zip(bindings.lines())
        .filter(|(theirs, ours)| theirs != ours)
        .collect();
    assert!(
        drifted.is_empty(),
        "run crates/sys/regenerate. The headers, and the bindings: {drifted:#?}"
    );
    assert_eq!(
        [headers.lines().count(), bindings.lines().count()],
        [figures.len(); 2]
    );
}
