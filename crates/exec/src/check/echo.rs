//! Stores that repeat the value of a write that they are not ordered with.
//!
//! The shadow keeps the first write of the value. A reader is safe if it follows that, or any echo of it.

use cardless_ptx::ir::WARP_SIZE;
use rustc_hash::FxHashMap;

use super::order::Moment;
use super::shadow::Stamp;

/// One block's echoes, by the write that they repeat.
#[derive(Default)]
pub(super) struct Echoes(FxHashMap<Stamp, Echo>);

struct Echo {
    /// A bit for each thread of the block that stored the value.
    threads: [u32; 32],
    earliest: Moment,
    latest: Moment,
}

impl Echoes {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn add(&mut self, first: Stamp, now: Moment) {
        let echo = self.0.entry(first).or_insert(Echo { threads: [0; 32], earliest: now, latest: now });
        echo.threads[now.thread as usize / WARP_SIZE] |= 1 << (now.thread as usize % WARP_SIZE);
        echo.latest = now;
    }

    /// Whether `thread` made an echo of `first`, or `knows` one.
    pub(super) fn precede(&self, first: Stamp, thread: u32, knows: impl Fn(Moment) -> bool) -> bool {
        self.0.get(&first).is_some_and(|echo| {
            let is_own = echo.threads[thread as usize / WARP_SIZE] >> (thread as usize % WARP_SIZE) & 1 != 0;
            is_own || knows(echo.earliest) || knows(echo.latest)
        })
    }
}
