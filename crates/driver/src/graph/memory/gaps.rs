//! The address ranges that a graph's free nodes give back, and which of them a new allocation node may have.
//!
//! A node may reuse a range only if the free is sure to run before it. As on the card, it takes the start of the
//! smallest such gap that fits, the least recently changed among equals, and a new gap absorbs the neighbours that
//! were freed before it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::free_set::FreeSet;

#[derive(Default)]
pub(super) struct Gaps {
    /// By the number of the free node. Each leaves at most one.
    gaps: FxHashMap<usize, Gap>,
    owners: FreeSet,
    by_start: BTreeMap<u64, usize>,
    by_rank: BTreeSet<Rank>,
    changes: u64,
}

struct Gap {
    range: Range<u64>,
    rank: Rank,
}

/// Gaps in order of preference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    size: u64,
    changed: u64,
    free: usize,
}

impl Gaps {
    /// Notes that free node number `free`, which comes after the frees in `earlier`, gives back `range`.
    pub(super) fn give(&mut self, mut range: Range<u64>, free: usize, earlier: &FreeSet) {
        if let Some((_, &below)) = self.by_start.range(..range.start).next_back()
            && self.gaps[&below].range.end == range.start
            && earlier.contains(below)
        {
            range.start = self.remove(below).start;
        }
        if let Some(&above) = self.by_start.get(&range.end)
            && earlier.contains(above)
        {
            range.end = self.remove(above).end;
        }
        self.insert(range, free);
    }

    /// The start of `size` bytes for a node that comes after the frees in `earlier`.
    pub(super) fn take(&mut self, size: u64, earlier: &FreeSet) -> Option<u64> {
        let free = self.choose(size, earlier)?.free;
        let range = self.remove(free);
        if range.start + size < range.end {
            self.insert(range.start + size..range.end, free);
        }
        Some(range.start)
    }

    /// Either search alone is slow for some shape of graph: the first where many branches each free memory that the
    /// others cannot have, the second where one chain leaves many gaps. They take turns until one has the answer.
    fn choose(&self, size: u64, earlier: &FreeSet) -> Option<Rank> {
        let mut large_enough = self.by_rank.range(Rank { size, changed: 0, free: 0 }..);
        let mut permitted = self.owners.common(earlier);
        let mut best: Option<Rank> = None;
        loop {
            let rank = large_enough.next()?;
            if earlier.contains(rank.free) {
                return Some(*rank);
            }
            let Some(free) = permitted.next() else { return best };
            let rank = self.gaps[&free].rank;
            if rank.size >= size && best.is_none_or(|best| rank < best) {
                best = Some(rank);
            }
        }
    }

    fn insert(&mut self, range: Range<u64>, free: usize) {
        self.changes += 1;
        let rank = Rank { size: range.end - range.start, changed: self.changes, free };
        self.owners.set(free, true);
        self.by_start.insert(range.start, free);
        self.by_rank.insert(rank);
        self.gaps.insert(free, Gap { range, rank });
    }

    fn remove(&mut self, free: usize) -> Range<u64> {
        let Gap { range, rank } = self.gaps.remove(&free).expect("the indexes hold only gaps that exist");
        self.owners.set(free, false);
        self.by_start.remove(&range.start);
        self.by_rank.remove(&rank);
        range
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(frees: &[usize]) -> FreeSet {
        let mut set = FreeSet::default();
        frees.iter().for_each(|&free| set.set(free, true));
        set
    }

    #[test]
    fn takes_the_smallest_gap_that_is_sure_to_be_free() {
        let mut gaps = Gaps::default();
        for (free, range) in [0..8, 10..12, 20..24, 30..33].into_iter().enumerate() {
            gaps.give(range, free, &after(&[]));
        }
        assert_eq!(gaps.take(2, &after(&[])), None);
        assert_eq!(gaps.take(2, &after(&[0, 2])), Some(20));
        assert_eq!(gaps.take(2, &after(&[0, 1, 2])), Some(10));
        assert_eq!(gaps.take(3, &after(&[0, 2])), Some(0));
    }

    #[test]
    fn neighbours_merge_only_if_one_free_follows_the_other() {
        let mut gaps = Gaps::default();
        gaps.give(0..4, 0, &after(&[]));
        gaps.give(8..12, 1, &after(&[]));
        gaps.give(4..8, 2, &after(&[1]));
        assert_eq!(gaps.take(12, &after(&[0, 1, 2])), None);
        assert_eq!(gaps.take(8, &after(&[0, 1, 2])), Some(4));
    }
}
