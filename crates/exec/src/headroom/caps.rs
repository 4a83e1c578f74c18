//! How far the process is from its caps.

use rustix::fs::{self, Mode, OFlags};
use rustix::process::{Resource, getrlimit};

/// Each cap, with the column of `/proc/self/statm` that counts its pages.
const CAPS: [(Resource, usize); 2] = [(Resource::As, 0), (Resource::Data, 5)];

/// Whether the system refuses this process memory beyond some size.
pub fn is_capped() -> bool {
    CAPS.into_iter().any(|(resource, _)| getrlimit(resource).current.is_some())
}

/// The bytes that are left under the nearer cap, if there is one and the system tells.
///
/// This allocates nothing. Trying a mapping instead would, for a moment, take what another thread needs.
pub(super) fn room() -> Option<usize> {
    let caps = CAPS.map(|(resource, column)| (getrlimit(resource).current, column));
    caps.iter().find_map(|&(cap, _)| cap)?;
    let mut text = [0; 160];
    let file = fs::open(c"/proc/self/statm", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let length = rustix::io::read(file, &mut text).ok()?;
    room_under(caps, str::from_utf8(&text[..length]).ok()?, rustix::param::page_size())
}

fn room_under(caps: [(Option<u64>, usize); 2], pages_used: &str, page_bytes: usize) -> Option<usize> {
    let room = |(cap, column): (Option<u64>, usize)| {
        let pages: usize = pages_used.split_whitespace().nth(column)?.parse().ok()?;
        Some((cap? as usize).saturating_sub(pages * page_bytes))
    };
    caps.into_iter().filter_map(room).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearer_cap_counts() {
        let room = |addresses, data| room_under([(addresses, 0), (data, 5)], "70 42 39 5 0 12 0\n", 10);
        assert_eq!(room(None, None), None);
        assert_eq!(room(Some(1000), None), Some(300));
        assert_eq!(room(Some(1000), Some(200)), Some(80));
        assert_eq!(room(Some(600), Some(200)), Some(0));
    }
}
