//! How much memory the host can give.

use std::path::Path;
use std::sync::LazyLock;

/// The machine's memory and swap, or the container's limit if that is lower.
pub fn host_memory() -> usize {
    let info = rustix::system::sysinfo();
    let machine = ((info.totalram + info.totalswap) as usize).saturating_mul(info.mem_unit as usize);
    container_limit().map_or(machine, |limit| limit.min(machine))
}

/// The memory above which the system kills this process rather than refuse it, if there is such a limit.
pub(crate) fn container_limit() -> Option<usize> {
    static LIMIT: LazyLock<Option<usize>> = LazyLock::new(|| {
        lowest_limit(&std::fs::read_to_string("/proc/self/cgroup").ok()?, Path::new("/sys/fs/cgroup"))
    });
    *LIMIT
}

/// Of the control groups in `membership` and those above them, in either version of the hierarchy.
fn lowest_limit(membership: &str, root: &Path) -> Option<usize> {
    let groups = membership.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", group] => Some(("", group, "memory.max")),
        [_, "memory", group] => Some(("memory", group, "memory.limit_in_bytes")),
        _ => None,
    });
    let files = groups.flat_map(|(hierarchy, group, file)| {
        Path::new(group.trim_start_matches('/'))
            .ancestors()
            .map(move |group| root.join(hierarchy).join(group).join(file))
    });
    files.filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_any_group_above_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in
            [("a/b/memory.max", "max\n"), ("a/memory.max", "700\n"), ("memory/memory.limit_in_bytes", "500\n")]
        {
            let file = root.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, limit).unwrap();
        }
        let limits = ["0::/a/b\n", "4:memory:/hidden/from/here\n0::/\n", "0::/\n"]
            .map(|groups| lowest_limit(groups, root.path()));
        assert_eq!(limits, [Some(700), Some(500), None]);
    }
}
