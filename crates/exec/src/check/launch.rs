//! What the checker keeps for one launch, shared by the threads that run it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cardless_ptx::ir::{Location, Order, Scope};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::allocations::{Entry, History};
use super::footprint::Flags;
use super::order::Releases;
use super::shadow::{PAGE_BYTES, Page, Stamp, StampLayout};
use super::sparse::Sparse;
use super::{Allocation, Checker, Contents, Origin};
use crate::{Fault, Launch, Operation};

/// How long a launch goes on after an access that would have ended it on the card, to find and count more bugs.
const GRACE: Duration = Duration::from_secs(2);

/// An instruction. All but `location` is about memory accesses.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub(crate) location: Location,
    pub(crate) operation: Operation,
    /// 0 where it depends on a texture.
    pub(crate) bytes: u32,
    pub(crate) order: Order,
    pub(crate) scope: Scope,
    pub(crate) compares: bool,
    /// Whether it is a fence, or has one.
    pub(crate) fences: bool,
    /// Whether the thread gets, or the new value depends on, what was there.
    pub(crate) uses_old_value: bool,
}

impl Site {
    #[inline]
    pub(super) fn is_strong(&self) -> bool {
        self.operation == Operation::Atomic || self.order.is_strong()
    }
}

/// An allocation, with its shadow for this launch.
pub(super) struct Watched {
    pub(super) entry: Entry,
    pages: Sparse<Mutex<Page>>,
}

impl Watched {
    #[inline]
    pub(super) fn page(&self, address: u64) -> &Mutex<Page> {
        self.pages.get_or_make(address / PAGE_BYTES - self.entry.range().start / PAGE_BYTES)
    }

    /// Calls `visit` with each run of addresses that one instruction touched, and the first of its stamps.
    pub(super) fn for_each_run(&self, layout: StampLayout, mut visit: impl FnMut(Range<u64>, Stamp)) {
        for (index, page) in self.pages.iter() {
            let start = (self.entry.range().start / PAGE_BYTES + index) * PAGE_BYTES;
            page.lock().for_each_run(layout, |offsets, stamp| visit(start + offsets.start..start + offsets.end, stamp));
        }
    }
}

pub(crate) struct LaunchMonitor<'a> {
    pub(crate) checker: &'a Checker,
    pub(super) launch: &'a Launch<'a>,
    pub(super) sites: &'a [Site],
    pub(super) layout: StampLayout,
    pub(super) releases: Releases,
    /// By the allocation's start and serial number.
    pub(super) watched: Mutex<FxHashMap<(u64, u64), Arc<Watched>>>,
    /// Whole textures, each with a site that sampled it.
    pub(super) texture_reads: Mutex<FxHashMap<Range<u64>, u32>>,
    pub(super) flags: Mutex<Flags>,
    pub(super) has_fences: bool,
    /// How often each bug has happened, by its key in the journal.
    pub(super) counts: Mutex<FxHashMap<u64, u64>>,
    deferred: OnceLock<(Fault, Instant)>,
}

impl<'a> LaunchMonitor<'a> {
    pub(crate) fn new(checker: &'a Checker, launch: &'a Launch<'a>, sites: &'a [Site]) -> Self {
        Self {
            checker,
            launch,
            sites,
            layout: StampLayout::new(launch.block_count(), launch.threads_per_block(), sites.len()),
            releases: Releases::default(),
            watched: Mutex::default(),
            texture_reads: Mutex::default(),
            flags: Mutex::default(),
            has_fences: sites.iter().any(|site| site.fences),
            counts: Mutex::default(),
            deferred: OnceLock::new(),
        }
    }

    /// Whether `address` is that of the counter behind `grid.sync()`.
    pub(super) fn is_grid_barrier(&self, address: u64) -> bool {
        self.launch.grid_barrier() == Some(address)
    }

    /// The live allocation that holds `address`.
    pub(super) fn watch(&self, address: u64) -> Option<Arc<Watched>> {
        let entry = self.entry_at(address).filter(|entry| !entry.is_freed())?;
        let range = entry.range();
        let mut watched = self.watched.lock();
        let watched = watched.entry((range.start, entry.history.serial)).or_insert_with(|| {
            Arc::new(Watched { entry, pages: Sparse::new(range.end.div_ceil(PAGE_BYTES) - range.start / PAGE_BYTES) })
        });
        Some(Arc::clone(watched))
    }

    pub(super) fn entry_at(&self, address: u64) -> Option<Entry> {
        let table = self.checker.allocations.read();
        if let Some(entry) = table.overlapping(address..address.saturating_add(1)).next() {
            return Some(entry.clone());
        }
        let region = self.launch.memory.find(address)?;
        let (start, size) = (region.start(), region.size());
        (address - start < size && table.overlapping(start..start + size).next().is_none()).then(|| {
            let allocation =
                Allocation { start, size, origin: Origin::named("the driver"), contents: Contents::HostVisible };
            Entry { history: Arc::new(History { allocation, serial: 0, freed_by: OnceLock::new() }), written: None }
        })
    }

    /// The launch will end with this fault, unless an earlier one was deferred.
    pub(crate) fn defer(&self, fault: impl FnOnce() -> Fault) {
        self.deferred.get_or_init(|| (fault(), Instant::now()));
    }

    /// With its bad loads reading zero, a kernel may never end by itself.
    pub(crate) fn is_out_of_grace(&self) -> bool {
        self.deferred.get().is_some_and(|(_, since)| since.elapsed() > GRACE)
    }

    /// Writes the counts, reports the fault if there is one, and gives the launch's outcome.
    pub(crate) fn finish(&self, outcome: Result<(), Fault>) -> Result<(), Fault> {
        for (&key, &count) in self.counts.lock().iter() {
            self.checker.journal.add(key, count, || unreachable!("a bug is described before it is counted"));
        }
        if let Err(fault) = &outcome {
            self.report_fault(fault);
        }
        self.deferred.get().map_or(outcome, |(fault, _)| Err(fault.clone()))
    }
}
