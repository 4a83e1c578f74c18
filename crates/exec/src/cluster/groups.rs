//! A thread's copies that complete with their groups.

use std::collections::VecDeque;

use super::copy::{Copy, Piece, Treatment};

/// The card's queues are finite too. Past these, a thread's oldest copy completes, and its oldest groups merge.
const MOST_COPIES: usize = 1024;
const MOST_GROUPS: usize = 256;

pub(super) trait Deferred {
    fn complete(&self);
}

impl Deferred for Piece {
    fn complete(&self) {
        self.perform(Treatment::None, &[]);
    }
}

impl Deferred for Copy {
    fn complete(&self) {
        self.perform();
    }
}

/// Copies are numbered in the order of their issue.
pub(super) struct Queue<T> {
    pending: VecDeque<T>,
    completed: u64,
    /// For each of the latest groups, the number of the first copy after it.
    ends: VecDeque<u64>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { pending: VecDeque::new(), completed: 0, ends: VecDeque::new() }
    }
}

impl<T: Deferred> Queue<T> {
    pub(super) fn issued(&self) -> u64 {
        self.completed + self.pending.len() as u64
    }

    #[inline]
    pub(super) fn push(&mut self, copy: T) {
        if self.pending.len() == MOST_COPIES {
            self.complete_before(self.completed + 1);
        }
        self.pending.push_back(copy);
    }

    pub(super) fn commit(&mut self) {
        if self.ends.len() == MOST_GROUPS {
            self.ends.pop_front();
        }
        self.ends.push_back(self.issued());
    }

    /// The number of the first copy that a wait for all but the `latest` groups leaves pending.
    pub(super) fn end_before(&self, latest: usize) -> u64 {
        self.ends.iter().rev().nth(latest.min(MOST_GROUPS - 1)).copied().unwrap_or(0)
    }

    pub(super) fn complete_before(&mut self, end: u64) {
        let count = end.saturating_sub(self.completed);
        self.pending.drain(..count as usize).for_each(|copy| copy.complete());
        self.completed += count;
    }

    /// Says whether anything was pending.
    fn drain(&mut self) -> bool {
        let any = !self.pending.is_empty();
        self.complete_before(self.issued());
        any
    }
}

#[derive(Default)]
pub(super) struct Queues {
    pub(super) copies: Queue<Piece>,
    pub(super) bulk: Queue<Copy>,
    /// The bulk copies before this one have read their sources.
    read: u64,
}

impl Queues {
    pub(super) fn read_bulk_sources_before(&mut self, end: u64) {
        /// So many may hold their bytes aside, which bounds the memory of a kernel that never waits for its writes.
        const MOST_STAGED: u64 = 32;
        let bulk = &mut self.bulk;
        bulk.complete_before(end.saturating_sub(MOST_STAGED));
        for number in self.read.max(bulk.completed)..end {
            bulk.pending[(number - bulk.completed) as usize].read_source();
        }
        self.read = self.read.max(end);
    }

    pub(super) fn drain(&mut self) -> bool {
        self.copies.drain() | self.bulk.drain()
    }

    /// Forgets the groups of a thread that has nothing pending, and keeps the buffers.
    pub(super) fn reset(&mut self) {
        self.copies.ends.clear();
        self.bulk.ends.clear();
    }
}
