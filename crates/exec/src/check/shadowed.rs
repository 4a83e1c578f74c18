//! An allocation, with its shadow for one launch.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use cardless_ptx::ir::SiteId;
use parking_lot::Mutex;

use super::allocations::Entry;
use super::launch::CheckedLaunch;
use super::shadow::{PAGE_BYTES, Page};
use super::stamp::{Stamp, StampLayout};
use crate::memory::{ByteSet, Sparse};

const MOST_RECENT: usize = 16;

pub(super) struct Shadowed {
    pub(super) entry: Entry,
    pages: Sparse<Mutex<Page>, 256>,
    /// No store of the launch derives from its address. Reads of what was written then need no stamps, and are only
    /// noted in `read`, with the site of the first.
    pub(super) is_read_only: AtomicBool,
    pub(super) read: ByteSet,
    pub(super) reader: OnceLock<SiteId>,
}

impl Shadowed {
    pub(super) fn new(entry: Entry, is_read_only: bool) -> Arc<Self> {
        let Range { start, end } = entry.range();
        let (pages, read) = (Sparse::new(end.div_ceil(PAGE_BYTES) - start / PAGE_BYTES), ByteSet::none_of(end - start));
        Arc::new(Self { entry, pages, is_read_only: is_read_only.into(), read, reader: OnceLock::new() })
    }

    #[inline]
    pub(super) fn page(&self, address: u64) -> &Mutex<Page> {
        self.pages.get_or_make(address / PAGE_BYTES - self.entry.range().start / PAGE_BYTES)
    }

    /// A pointer may stray into an allocation that it does not derive from.
    #[inline]
    pub(super) fn note_write(&self) {
        if self.is_read_only.load(Relaxed) {
            self.is_read_only.store(false, Relaxed);
        }
    }

    /// For a read-only allocation. Gives false, and does nothing, unless all of these bytes were written.
    #[inline(always)]
    pub(super) fn note_read(&self, offsets: Range<u64>) -> bool {
        let is_written = match &self.entry.written {
            Some(written) => written.has_all(offsets.clone()),
            None => true,
        };
        if is_written {
            self.read.insert(offsets);
        }
        is_written
    }

    pub(super) fn forget(&self, is_undone: impl Fn(Stamp) -> bool) {
        self.pages.iter().for_each(|(_, page)| page.lock().forget(&is_undone));
    }

    /// Calls `visit` with each run of addresses that one instruction touched, and the first of its stamps.
    pub(super) fn for_each_run(&self, layout: StampLayout, mut visit: impl FnMut(Range<u64>, Stamp)) {
        for (index, page) in self.pages.iter() {
            let start = (self.entry.range().start / PAGE_BYTES + index) * PAGE_BYTES;
            page.lock().for_each_run(layout, |offsets, stamp| visit(start + offsets.start..start + offsets.end, stamp));
        }
    }
}

/// The allocations that a host thread has used lately.
#[derive(Default)]
pub(super) struct Recent {
    entries: Vec<(Range<u64>, Arc<Shadowed>)>,
    misses: usize,
}

impl Recent {
    #[inline(always)]
    fn position(&self, address: u64) -> Option<usize> {
        self.entries.iter().position(|(range, shadowed)| range.contains(&address) && !shadowed.entry.is_freed())
    }

    pub(super) fn get(&self, address: u64) -> Option<&Shadowed> {
        self.position(address).map(|index| &*self.entries[index].1)
    }

    /// The live allocation that holds `address`.
    #[inline(always)]
    pub(super) fn holding(&mut self, launch: &CheckedLaunch<'_>, address: u64) -> Option<&Shadowed> {
        let index = self.position(address).or_else(|| self.admit(launch, address))?;
        Some(&self.entries[index].1)
    }

    #[cold]
    fn admit(&mut self, launch: &CheckedLaunch<'_>, address: u64) -> Option<usize> {
        let (shadowed, index) = (launch.shadow_of(address)?, self.misses % MOST_RECENT);
        self.entries.splice(index..self.entries.len().min(index + 1), [(shadowed.entry.range(), shadowed)]);
        self.misses += 1;
        Some(index)
    }
}
