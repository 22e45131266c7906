//! Builds the stand-in for libibverbs. It is C on rdma-core's own headers, so it also checks the bindings' layout.

use crate::support::root;
use std::path::{Path, PathBuf};
use std::process::Command;

fn compile(folder: &Path, sources: &[&str], options: &[&str]) {
    let sources = sources
        .iter()
        .map(|name| root().join("tests/lab/standin").join(name));
    let mut compiler = Command::new("cc");
    compiler
        .current_dir(folder)
        .args(["-O2", "-Wall", "-Wextra", "-Werror"])
        .args(sources)
        .args(options);
    assert!(
        compiler.status().unwrap().success(),
        "this needs a C compiler and libibverbs-dev"
    );
}

/// Gives the folder that has the libraries.
pub fn build() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("standin");
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    let library = [
        "-shared",
        "-fPIC",
        "-Wl,-Bsymbolic,-soname,libibverbs.so.1",
        "-o",
        "libibverbs.so.1",
    ];
    compile(&folder, &["devices.c", "pairs.c", "traffic.c"], &library);
    std::os::unix::fs::symlink("libibverbs.so.1", folder.join("libmlx5.so.1")).unwrap();
    compile(&folder, &["misuse.c"], &["libibverbs.so.1", "-o", "misuse"]);
    folder
}
