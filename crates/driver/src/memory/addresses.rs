//! Device addresses, and the ranges of them that are in use.
//!
//! They come from a part of the address space that the host cannot touch. Ranges are handed out in rising order and
//! wrap round at the end, so a freed address stays invalid for a long time and a stale pointer gives an error.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Add, Range, Sub};
use std::sync::LazyLock;

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

use super::MemoryError;
use super::pages::Pages;
use crate::device::Device;

/// An address as kernels see it. For pinned and managed memory it is also the host's.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceAddress(pub u64);

impl DeviceAddress {
    pub const NULL: Self = Self(0);

    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    pub fn checked_add(self, bytes: usize) -> Option<Self> {
        self.0.checked_add(bytes as u64).map(Self)
    }

    pub fn is_aligned_to(self, alignment: usize) -> bool {
        self.0.is_multiple_of(alignment as u64)
    }
}

impl Add<usize> for DeviceAddress {
    type Output = Self;

    fn add(self, bytes: usize) -> Self {
        Self(self.0 + bytes as u64)
    }
}

impl Sub for DeviceAddress {
    type Output = usize;

    fn sub(self, earlier: Self) -> usize {
        (self.0 - earlier.0) as usize
    }
}

impl fmt::Display for DeviceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Debug for DeviceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Device addresses that nothing else is given while this lives.
#[derive(Debug)]
pub struct AddressRange {
    start: DeviceAddress,
    size: usize,
}

impl AddressRange {
    /// `alignment` is a power of two.
    pub fn reserve(size: usize, alignment: usize) -> Result<Self, MemoryError> {
        let start = ARENA.used.lock().claim(size as u64, alignment as u64, &ARENA.bounds);
        start.map(|start| Self { start: DeviceAddress(start), size }).ok_or(MemoryError::NoAddresses { bytes: size })
    }

    /// Like [`Self::reserve`], but leaves the addresses after the range free for a long time, so that it can be extended.
    pub fn reserve_with_room(size: usize, alignment: usize) -> Result<Self, MemoryError> {
        const ROOM: usize = 1 << 30;
        let range = Self::reserve(size, alignment)?;
        ARENA.used.lock().cursor += ROOM as u64;
        Ok(range)
    }

    /// The range at `start`, if all of it is free.
    pub fn reserve_at(start: DeviceAddress, size: usize) -> Option<Self> {
        let end = start.checked_add(size)?.0;
        let mut used = ARENA.used.lock();
        let inside = ARENA.bounds.start <= start.0 && end <= ARENA.bounds.end;
        (inside && size > 0 && used.obstacle(start.0..end).is_none()).then(|| {
            used.ranges.insert(start.0, end);
            Self { start, size }
        })
    }

    pub fn start(&self) -> DeviceAddress {
        self.start
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for AddressRange {
    fn drop(&mut self) {
        ARENA.used.lock().ranges.remove(&self.start.0);
    }
}

pub(super) static ARENA: LazyLock<Arena> = LazyLock::new(Arena::new);

pub(super) struct Arena {
    bounds: Range<u64>,
    used: Mutex<UsedRanges>,
    _reserved: Option<Pages>,
}

impl Arena {
    /// Where device addresses lie if none can be reserved: above anything that Linux maps unasked.
    const UNRESERVED_START: u64 = 1 << 48;

    fn new() -> Self {
        let device_memory: usize = Device::all().iter().map(Device::total_memory).sum();
        let size = device_memory.saturating_mul(2).max(16 << 40);
        // A reservation costs nothing, except under a cap on address space, which is better left to real memory.
        let is_capped = getrlimit(Resource::As).current.is_some();
        let reserved = if is_capped { None } else { Pages::untouchable(size) };
        let start = reserved.as_ref().map_or(Self::UNRESERVED_START, |pages| pages.start().addr() as u64);
        let first = (start + 1).next_multiple_of(1 << 30);
        Self {
            bounds: start..start + size as u64,
            used: Mutex::new(UsedRanges::starting_at(first)),
            _reserved: reserved,
        }
    }

    pub(super) fn contains(&self, address: DeviceAddress) -> bool {
        self.bounds.contains(&address.0)
    }
}

struct UsedRanges {
    /// The end of each, by its start.
    ranges: BTreeMap<u64, u64>,
    /// Where the search for the next range begins.
    cursor: u64,
}

impl UsedRanges {
    fn starting_at(cursor: u64) -> Self {
        Self { ranges: BTreeMap::new(), cursor }
    }

    fn claim(&mut self, size: u64, alignment: u64, bounds: &Range<u64>) -> Option<u64> {
        let size = size.max(1);
        let find = |from| self.first_gap(from..bounds.end, size, alignment);
        let start = find(self.cursor).or_else(|| find(bounds.start))?;
        self.cursor = start + size;
        self.ranges.insert(start, self.cursor);
        Some(start)
    }

    fn first_gap(&self, within: Range<u64>, size: u64, alignment: u64) -> Option<u64> {
        let mut from = within.start;
        loop {
            let start = from.checked_next_multiple_of(alignment)?;
            let end = start.checked_add(size).filter(|&end| end <= within.end)?;
            match self.obstacle(start..end) {
                Some(obstacle_end) => from = obstacle_end,
                None => return Some(start),
            }
        }
    }

    /// The end of the last range in use that overlaps `wanted`.
    fn obstacle(&self, wanted: Range<u64>) -> Option<u64> {
        self.ranges.range(..wanted.end).next_back().map(|(_, &end)| end).filter(|&end| end > wanted.start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_addresses_return_only_after_the_end_is_reached() {
        let (bounds, mut used) = (1024..4096, UsedRanges::starting_at(1024));
        assert_eq!(used.claim(1000, 512, &bounds), Some(1024));
        assert_eq!(used.claim(1000, 512, &bounds), Some(2048));
        used.ranges.remove(&1024);
        assert_eq!(used.claim(1000, 512, &bounds), Some(3072));
        assert_eq!(used.claim(1000, 512, &bounds), Some(1024));
        assert_eq!(used.claim(1000, 512, &bounds), None);
        assert_eq!(used.claim(u64::MAX, 512, &bounds), None);
    }
}
