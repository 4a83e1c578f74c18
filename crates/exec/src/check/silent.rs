//! Silent stores: those that repeat the value of a write that they are not ordered with.
//!
//! The shadow keeps the first write of the value. A reader is safe if it follows that, or any repeat of it.

use cardless_ptx::ir::WARP_SIZE;
use rustc_hash::FxHashMap;

use super::order::Moment;
use super::stamp::Stamp;

/// One block's, by the write that they repeat.
#[derive(Default)]
pub(super) struct SilentStores(FxHashMap<Stamp, Repeats>);

struct Repeats {
    /// A bit for each thread of the block that stored the value.
    threads: [u32; 32],
    earliest: Moment,
    latest: Moment,
}

impl SilentStores {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn add(&mut self, first: Stamp, now: Moment) {
        let repeats = self.0.entry(first).or_insert(Repeats { threads: [0; 32], earliest: now, latest: now });
        repeats.threads[now.thread as usize / WARP_SIZE] |= 1 << (now.thread as usize % WARP_SIZE);
        repeats.latest = now;
    }

    /// Whether `thread` repeated `first`, or `knows` a store that did.
    pub(super) fn precede(&self, first: Stamp, thread: u32, knows: impl Fn(Moment) -> bool) -> bool {
        self.0.get(&first).is_some_and(|repeats| {
            let is_own = repeats.threads[thread as usize / WARP_SIZE] >> (thread as usize % WARP_SIZE) & 1 != 0;
            is_own || knows(repeats.earliest) || knows(repeats.latest)
        })
    }
}
