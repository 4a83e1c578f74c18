//! The free ranges of a pool, and the stream work that each must wait for before another stream may have it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The place in a stream at which memory is freed.
pub(super) struct Release<P> {
    pub stream: u64,
    pub point: P,
}

/// `P` is a point in a stream. A block without a [`Release`] is *settled*: anyone may have it.
pub(super) struct Blocks<P> {
    by_start: BTreeMap<u64, Block<P>>,
    /// Size and start.
    by_size: BTreeSet<(u64, u64)>,
    unsettled: BTreeSet<u64>,
}

struct Block<P> {
    end: u64,
    release: Option<Release<P>>,
}

impl<P> Default for Blocks<P> {
    fn default() -> Self {
        Self { by_start: BTreeMap::new(), by_size: BTreeSet::new(), unsettled: BTreeSet::new() }
    }
}

impl<P> Blocks<P> {
    /// Adds a range, joined to those neighbours that can be used whenever it can. `release` is its stream's latest.
    pub(super) fn give(&mut self, mut range: Range<u64>, release: Option<Release<P>>) {
        let joins = |block: &Block<P>| match (&block.release, &release) {
            (None, _) => true,
            (Some(theirs), ours) => ours.as_ref().is_some_and(|ours| ours.stream == theirs.stream),
        };
        if let Some((&start, below)) = self.by_start.range(..range.start).next_back()
            && below.end == range.start
            && joins(below)
        {
            self.remove(start);
            range.start = start;
        }
        if self.by_start.get(&range.end).is_some_and(joins) {
            range.end = self.remove(range.end).end;
        }
        self.insert(range.start, Block { end: range.end, release });
    }

    /// The start of the smallest block of at least `size` bytes that is settled or `usable`.
    pub(super) fn find(&self, size: u64, usable: impl Fn(&Release<P>) -> bool) -> Option<u64> {
        let mut fitting = self.by_size.range((size, 0)..).map(|&(_, start)| start);
        fitting.find(|start| self.by_start[start].release.as_ref().is_none_or(&usable))
    }

    /// Takes `size` bytes off the block that begins at `start`.
    pub(super) fn take(&mut self, start: u64, size: u64) {
        let block = self.remove(start);
        if start + size < block.end {
            self.insert(start + size, block);
        }
    }

    pub(super) fn settle(&mut self, is_reached: impl Fn(&P) -> bool) {
        let is_due =
            |start: &u64| self.by_start[start].release.as_ref().is_some_and(|release| is_reached(&release.point));
        for start in self.unsettled.iter().copied().filter(is_due).collect::<Vec<_>>() {
            let end = self.remove(start).end;
            self.give(start..end, None);
        }
    }

    pub(super) fn has_unsettled(&self) -> bool {
        !self.unsettled.is_empty()
    }

    /// The blocks of at least `size` bytes that are settled, or those that are not.
    pub(super) fn large(&self, size: u64, is_settled: bool) -> impl Iterator<Item = Range<u64>> {
        let large = self.by_size.range((size, 0)..).map(|&(size, start)| start..start + size);
        large.filter(move |block| self.by_start[&block.start].release.is_none() == is_settled)
    }

    fn insert(&mut self, start: u64, block: Block<P>) {
        self.by_size.insert((block.end - start, start));
        if block.release.is_some() {
            self.unsettled.insert(start);
        }
        self.by_start.insert(start, block);
    }

    fn remove(&mut self, start: u64) -> Block<P> {
        let block = self.by_start.remove(&start).expect("a block begins there");
        self.by_size.remove(&(block.end - start, start));
        self.unsettled.remove(&start);
        block
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frees_of_different_streams_join_only_once_they_are_reached() {
        let mut blocks = Blocks::default();
        blocks.give(0..4, Some(Release { stream: 1, point: 10 }));
        blocks.give(4..8, Some(Release { stream: 1, point: 11 }));
        blocks.give(8..12, Some(Release { stream: 2, point: 20 }));
        let find = |blocks: &Blocks<i32>, size, stream| blocks.find(size, |by| by.stream == stream);
        assert_eq!([find(&blocks, 8, 1), find(&blocks, 8, 2), find(&blocks, 4, 2)], [Some(0), None, Some(8)]);
        blocks.settle(|&point| point == 10);
        assert_eq!(blocks.large(1, true).count(), 0);
        blocks.settle(|_| true);
        assert_eq!(find(&blocks, 12, 3), Some(0));
    }
}
