//! Sends this binary to a host that lacks it.

use sha2::{Digest, Sha256};
use std::{fs, io};

/// The line with which the script asks for the bytes.
pub const MARKER: &str = "rdmatrix-send-binary";

pub struct Upload {
    pub bytes: Vec<u8>,
    /// For the remote shell.
    pub command: String,
}

/// The script has no newline, `!` or single quote, so that it survives a csh login shell. It removes
/// the file before the bytes come, and runs it through a descriptor, so nothing is left even if the host crashes.
fn script(size: usize, digest: &str) -> String {
    let architecture = rustix::system::uname()
        .machine()
        .to_string_lossy()
        .into_owned();
    let steps = [
        "fail() { echo \"rdmatrix: $1\" >&2; exit 1; }".to_owned(),
        format!(
            "test \"$(uname -m)\" = {architecture} || fail \"this host is $(uname -m), and the binary is for \
             {architecture}. Install rdmatrix there, and give --agent-path\""
        ),
        "umask 077; d=; trap \"rm -rf \\\"\\$d\\\"\" EXIT; trap \"exit 1\" HUP INT TERM PIPE".to_owned(),
        "for base in \"$TMPDIR\" /tmp \"$XDG_RUNTIME_DIR\" /var/tmp /dev/shm \"$HOME\"".to_owned(),
        "do test -n \"$base\" && d=$(mktemp -d \"$base/rdmatrix.XXXXXXXX\" 2>/dev/null) || continue".to_owned(),
        "f=$d/rdmatrix; echo exit >\"$f\" && chmod 700 \"$f\"".to_owned()
            + &format!(" && (\"$f\" && head -c {size} /dev/zero >\"$f\") 2>/dev/null && break; rm -rf \"$d\"; d=; done"),
        "test -n \"$d\" || fail \"no folder here has room for a program and allows running it. Install rdmatrix, and give --agent-path\"".to_owned(),
        "exec 3<\"$f\" 4>\"$f\"; rm -rf \"$d\"".to_owned(),
        format!("echo; echo {MARKER}; head -c {size} >&4; exec 4>&-"),
        format!("test \"$(sha256sum <&3)\" = \"{digest}  -\" || fail \"the binary did not arrive whole\""),
        "exec /proc/self/fd/3 agent".to_owned(),
    ];
    format!("exec sh -c '{}'", steps.join("; "))
}

impl Upload {
    pub fn of_this_binary() -> io::Result<Self> {
        let bytes = fs::read("/proc/self/exe")?;
        let digest: String = Sha256::digest(&bytes)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        Ok(Self {
            command: script(bytes.len(), &digest),
            bytes,
        })
    }
}
