//! The modules import each other in one direction only.

use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| sources(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// What follows each `crate::`: one name, or those in braces.
fn used_modules(source: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for rest in source.split("crate::").skip(1) {
        match rest.strip_prefix('{') {
            Some(list) => names.extend(list.split('}').next().unwrap().split(',').map(str::trim)),
            None => names.push(rest),
        }
    }
    names
        .into_iter()
        .filter_map(|name| {
            name.split(|c: char| !c.is_alphanumeric() && c != '_')
                .next()
        })
        .filter(|name| !name.is_empty())
        .collect()
}

#[test]
fn a_module_uses_only_those_before_it() {
    let root = fs::read_to_string("src/lib.rs").unwrap();
    let listed = root
        .split("which a test checks:")
        .nth(1)
        .unwrap()
        .split('.')
        .next()
        .unwrap()
        .replace("//!", "");
    let order: Vec<_> = listed.split(',').map(str::trim).collect();
    for file in sources(Path::new("src"))
        .into_iter()
        .filter(|file| !file.ends_with("src/lib.rs"))
    {
        let own = Path::new(file.iter().nth(1).unwrap()).file_stem().unwrap();
        let place = order
            .iter()
            .position(|name| own == *name)
            .unwrap_or_else(|| panic!("{own:?} is not listed"));
        for used in used_modules(&fs::read_to_string(&file).unwrap()) {
            assert!(
                order[..=place].contains(&used),
                "{} uses {used}",
                file.display()
            );
        }
    }
}
