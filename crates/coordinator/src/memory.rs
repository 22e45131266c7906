//! How much memory the matrix may take.

use rustix::process::{Resource, getrlimit};
use std::{fs, path::Path};

/// The least limit of a process's control groups and those above them. `groups` is its /proc/PID/cgroup.
fn of_groups(root: &Path, groups: &str) -> Option<u64> {
    let of_line = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            "memory" => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit = |group: &Path| {
            fs::read_to_string(mount.join(group).join(file))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        Path::new(group).ancestors().filter_map(limit).min()
    };
    groups.lines().filter_map(of_line).min()
}

/// The machine's memory, or a control group's or the address space's limit if that is less.
pub fn memory() -> u64 {
    let (system, groups) = (
        rustix::system::sysinfo(),
        fs::read_to_string("/proc/self/cgroup").unwrap_or_default(),
    );
    let limits = [
        of_groups(Path::new("/sys/fs/cgroup"), &groups),
        getrlimit(Resource::As).current,
    ];
    limits
        .into_iter()
        .flatten()
        .fold(system.totalram * u64::from(system.mem_unit), u64::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_above_the_own_group_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("job/memory.max", "900\n"),
            ("job/step/memory.max", "max\n"),
            ("memory/old/memory.limit_in_bytes", "700\n"),
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| fs::write(path, limit))
                .unwrap();
        }
        let limits = ["0::/job/step\n", "4:cpu:/job\n3:memory:/old\n", "0::/\n"]
            .map(|groups| of_groups(root.path(), groups));
        assert_eq!(limits, [Some(900), Some(700), None]);
    }
}
