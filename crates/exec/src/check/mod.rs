//! The checker: finds the memory errors and races that a card hides.
//!
//! The driver tells the [`Checker`] about allocations and copies, and reports through it what it finds itself. During
//! a launch, a `Monitor` on each host thread observes every access and every synchronisation.

mod access;
mod allocations;
mod asynchronous;
mod clock;
mod cluster;
mod compiled;
mod discarded;
mod footprint;
mod knowledge;
mod launch;
mod model;
mod monitor;
mod order;
mod origin;
mod polls;
mod probes;
mod problem;
mod products;
mod provenance;
mod proxy;
mod races;
mod release;
mod repeat;
mod shadow;
mod shadowed;
mod silent;
mod site;
mod stamp;
mod stretch;
mod texture;
mod undefined;

use std::hash::Hash;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use cardless_report::{Finding, Kind, Note, Place, Record};
use cardless_report::{Journal, key_of};
use parking_lot::RwLock;

use self::allocations::Table;
pub use self::allocations::{Allocation, Contents};
pub use self::clock::Clock;
pub use self::footprint::Footprint;
pub(crate) use self::launch::CheckedLaunch;
pub use self::origin::Origin;
pub(crate) use self::site::Sites;

/// What the checker knows about a process. Addresses are device addresses.
pub struct Checker {
    allocations: RwLock<Table>,
    journal: Journal,
    /// Grows whenever any block or copy may have changed memory.
    activity: AtomicU64,
}

impl Checker {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { allocations: RwLock::default(), journal: Journal::new(folder), activity: AtomicU64::new(0) }
    }

    fn note_activity(&self) {
        self.activity.fetch_add(1, Relaxed);
    }

    fn activity(&self) -> u64 {
        self.activity.load(Relaxed)
    }

    /// Kernels may now touch these bytes. Whatever was known about them is forgotten.
    ///
    /// In a mapped region that holds any allocation, the bytes outside allocations are out of bounds. A region that
    /// holds none counts as one allocation of [`Contents::HostVisible`].
    pub fn allocated(&self, allocation: Allocation) {
        if allocation.size > 0 {
            self.allocations.write().insert(allocation);
        }
    }

    /// The allocation at `start` is gone.
    pub fn freed(&self, start: u64, by: Origin) {
        self.allocations.write().free(start, by);
    }

    /// From now on, the allocation at `start` can be written unseen, as by another process.
    pub fn exported(&self, start: u64) {
        self.allocations.write().stop_tracking_writes(start);
    }

    /// A fill, or a copy from the host or an array, has written these bytes.
    pub fn written(&self, address: u64, bytes: u64) {
        self.note_activity();
        self.allocations.read().mark(address..address.saturating_add(bytes), true);
    }

    /// A copy has moved these bytes, and with them the knowledge of which were never written.
    pub fn copied(&self, destination: u64, source: u64, bytes: u64) {
        self.note_activity();
        let table = self.allocations.read();
        let holes = table.holes(source..source.saturating_add(bytes));
        table.mark(destination..destination.saturating_add(bytes), true);
        for hole in holes {
            table.mark(destination + (hole.start - source)..destination + (hole.end - source), false);
        }
    }

    /// The first bytes in `range` that nothing wrote.
    pub fn first_unwritten(&self, range: std::ops::Range<u64>) -> Option<std::ops::Range<u64>> {
        self.allocations.read().holes(range).into_iter().min_by_key(|hole| hole.start)
    }

    /// The allocation, live or freed, that holds `address`.
    pub fn allocation_at(&self, address: u64) -> Option<Allocation> {
        let table = self.allocations.read();
        table.overlapping(address..address.saturating_add(1)).next().map(|entry| entry.history.allocation.clone())
    }

    /// What freed the allocation that holds `address`, if it has been freed.
    pub fn freed_by(&self, address: u64) -> Option<Origin> {
        let table = self.allocations.read();
        table.overlapping(address..address.saturating_add(1)).next()?.history.freed_by.get().cloned()
    }

    /// Those not yet freed, in order of address.
    pub fn live_allocations(&self) -> Vec<Allocation> {
        self.allocations.read().live().cloned().collect()
    }

    /// Reports a finding or a warning. Those with the same kind, kernel and message are counted as one.
    pub fn report(&self, finding: Finding) {
        self.journal.add(key_of((finding.kind, &finding.kernel, &finding.message)), finding.count, || finding);
    }

    /// Counts one more of the bug that `identity` names, and calls `describe` only for the first.
    pub fn report_as(&self, identity: impl Hash, describe: impl FnOnce() -> Finding) {
        self.journal.add(key_of(identity), 1, describe);
    }
}
