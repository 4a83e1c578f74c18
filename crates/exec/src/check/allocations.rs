//! The checker's table of allocations: their exact sizes, their history, and which of their bytes were written.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::origin::Origin;
use crate::memory::ByteSet;

/// An access to an allocation freed longer ago than this is reported as out of bounds.
const REMEMBERED_FREES: usize = 65_536;

/// What an allocation holds at first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// Nothing that a kernel may rely on.
    Unwritten,
    /// Zeros, or an initialiser.
    Written,
    /// Whatever the host or another process puts there, unseen by the checker. Always counts as written.
    HostVisible,
}

/// Memory that kernels may touch.
#[derive(Clone, Debug)]
pub struct Allocation {
    /// The device address.
    pub start: u64,
    /// Exactly what the program asked for.
    pub size: u64,
    /// Who made it.
    pub origin: Origin,
    /// What it holds at first.
    pub contents: Contents,
}

impl Allocation {
    #[inline]
    pub(super) fn range(&self) -> Range<u64> {
        self.start..self.start + self.size
    }
}

impl fmt::Display for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} bytes at {:#x} from {}", self.size, self.start, self.origin)
    }
}

pub(super) struct History {
    pub(super) allocation: Allocation,
    /// Never used twice, unlike an address.
    pub(super) serial: u64,
    pub(super) freed_by: OnceLock<Origin>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) history: Arc<History>,
    /// `None` where every byte counts as written.
    pub(super) written: Option<Arc<ByteSet>>,
}

impl Entry {
    #[inline]
    pub(super) fn range(&self) -> Range<u64> {
        self.history.allocation.range()
    }

    #[inline]
    pub(super) fn is_freed(&self) -> bool {
        self.history.freed_by.get().is_some()
    }

    /// The part of `range` in this allocation, as offsets.
    fn offsets(&self, range: &Range<u64>) -> Range<u64> {
        let own = self.range();
        range.start.max(own.start) - own.start..range.end.min(own.end) - own.start
    }
}

/// No two entries overlap.
#[derive(Default)]
pub(super) struct Table {
    by_start: BTreeMap<u64, Entry>,
    freed: VecDeque<Arc<History>>,
    allocations_made: u64,
}

impl Table {
    pub(super) fn insert(&mut self, allocation: Allocation) {
        let replaced: Vec<_> = self.overlapping(allocation.range()).map(|entry| entry.range().start).collect();
        replaced.iter().for_each(|start| _ = self.by_start.remove(start));
        let written = (allocation.contents != Contents::HostVisible).then(|| ByteSet::none_of(allocation.size));
        if let (Some(written), Contents::Written) = (&written, allocation.contents) {
            written.mark(0..allocation.size, true);
        }
        self.allocations_made += 1;
        let history = Arc::new(History { allocation, serial: self.allocations_made, freed_by: OnceLock::new() });
        self.by_start.insert(history.allocation.start, Entry { history, written: written.map(Arc::new) });
    }

    pub(super) fn free(&mut self, start: u64, by: Origin) {
        let Some(entry) = self.by_start.get_mut(&start).filter(|entry| !entry.is_freed()) else { return };
        _ = entry.history.freed_by.set(by);
        entry.written = None;
        self.freed.push_back(Arc::clone(&entry.history));
        if self.freed.len() > REMEMBERED_FREES
            && let Some(oldest) = self.freed.pop_front()
            && self.by_start.get(&oldest.allocation.start).is_some_and(|entry| entry.history.serial == oldest.serial)
        {
            self.by_start.remove(&oldest.allocation.start);
        }
    }

    pub(super) fn stop_tracking_writes(&mut self, start: u64) {
        if let Some(entry) = self.by_start.get_mut(&start) {
            entry.written = None;
        }
    }

    /// Live or freed.
    pub(super) fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = &Entry> {
        self.by_start
            .range(..range.end)
            .rev()
            .map(|(_, entry)| entry)
            .take_while(move |entry| entry.range().end > range.start)
    }

    /// The allocation that an access at `address` most likely meant.
    pub(super) fn nearest(&self, address: u64) -> Option<&Entry> {
        let neighbours = [self.by_start.range(..=address).next_back(), self.by_start.range(address..).next()];
        let neighbours = neighbours.into_iter().flatten().map(|(_, entry)| entry);
        neighbours.min_by_key(|entry| distance(&entry.range(), address))
    }

    pub(super) fn live(&self) -> impl Iterator<Item = &Allocation> {
        self.by_start.values().filter(|entry| !entry.is_freed()).map(|entry| &entry.history.allocation)
    }

    pub(super) fn mark(&self, range: Range<u64>, written: bool) {
        for entry in self.overlapping(range.clone()) {
            entry.written.iter().for_each(|bits| bits.mark(entry.offsets(&range), written));
        }
    }

    /// The addresses in `range` that nothing wrote.
    pub(super) fn holes(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let mut holes = Vec::new();
        for entry in self.overlapping(range.clone()) {
            let offsets = entry.written.iter().flat_map(|bits| bits.holes(entry.offsets(&range)));
            holes.extend(offsets.map(|hole| entry.range().start + hole.start..entry.range().start + hole.end));
        }
        holes
    }
}

/// 0 inside the range, and 1 for the byte on either side of it.
pub(super) fn distance(range: &Range<u64>, address: u64) -> u64 {
    range.start.saturating_sub(address).max(address.saturating_add(1).saturating_sub(range.end))
}
