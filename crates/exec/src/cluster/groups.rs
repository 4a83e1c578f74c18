//! A thread's bulk copies that complete with their groups.

use std::collections::VecDeque;

use super::copy::Copy;

/// The card's queues are finite too. Past these, a thread's oldest copy completes, and its oldest groups merge.
const MOST_COPIES: usize = 1024;
const MOST_GROUPS: usize = 256;

/// Copies are numbered in the order of their issue.
#[derive(Default)]
pub(super) struct BulkCopies {
    pending: VecDeque<Copy>,
    completed: u64,
    /// The copies before this one have read their sources.
    read: u64,
    /// For each of the latest groups, the number of the first copy after it.
    ends: VecDeque<u64>,
}

impl BulkCopies {
    fn issued(&self) -> u64 {
        self.completed + self.pending.len() as u64
    }

    pub(super) fn push(&mut self, copy: Copy) {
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

    /// Completes all but the `latest` groups, or lets them read their sources.
    pub(super) fn wait(&mut self, latest: usize, sources_only: bool) {
        /// So many may hold their bytes aside, which bounds the memory of a kernel that never waits for its writes.
        const MOST_STAGED: u64 = 32;
        let end = self.ends.iter().rev().nth(latest.min(MOST_GROUPS - 1)).copied().unwrap_or(0);
        self.complete_before(if sources_only { end.saturating_sub(MOST_STAGED) } else { end });
        for number in self.read.max(self.completed)..end {
            self.pending[(number - self.completed) as usize].read_source();
        }
        self.read = self.read.max(end);
    }

    fn complete_before(&mut self, end: u64) {
        let count = end.saturating_sub(self.completed);
        self.pending.drain(..count as usize).for_each(|copy| copy.perform());
        self.completed += count;
    }

    /// Says whether anything was pending.
    pub(super) fn drain(&mut self) -> bool {
        let any = !self.pending.is_empty();
        self.complete_before(self.issued());
        any
    }

    pub(super) fn forget_groups(&mut self) {
        self.ends.clear();
    }
}
