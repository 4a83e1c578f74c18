//! How many blocks a multiprocessor would hold. Programs size their grids by it, and it bounds a cooperative
//! launch.

use super::Resources;
use crate::device::Multiprocessor;
use crate::device::limits::*;

/// A warp's registers come in pieces of this many for each thread, from one of the multiprocessor's quarters.
const REGISTER_GRANULE: u32 = 8;
const QUARTERS: u32 = 4;

/// How many threads a multiprocessor has registers for.
fn threads_with(registers: u32) -> u32 {
    let per_warp = registers.max(1).next_multiple_of(REGISTER_GRANULE) * WARP_SIZE;
    REGISTERS_PER_MULTIPROCESSOR / QUARTERS / per_warp * QUARTERS * WARP_SIZE
}

/// The most registers with which a multiprocessor holds so many threads.
pub fn registers_for(threads: u32) -> u32 {
    let per_quarter = threads.div_ceil(WARP_SIZE * QUARTERS).max(1) * WARP_SIZE;
    REGISTERS_PER_MULTIPROCESSOR / QUARTERS / per_quarter / REGISTER_GRANULE * REGISTER_GRANULE
}

impl Resources {
    /// The most threads that the kernel's bounds and its registers allow.
    pub fn largest_block(&self) -> u32 {
        self.max_threads.min(threads_with(self.registers))
    }

    pub fn resident_blocks(&self, threads: u32, dynamic_shared: usize) -> u32 {
        if !(1..=self.max_threads).contains(&threads) || dynamic_shared > self.max_dynamic_shared as usize {
            return 0;
        }
        let card = Multiprocessor::get();
        let shared = self.static_shared + card.reserved_shared + dynamic_shared as u32;
        let by_shared = card.shared.checked_div(shared.next_multiple_of(card.shared_granule)).unwrap_or(u32::MAX);
        let by_threads = card.threads.min(threads_with(self.registers)) / threads.next_multiple_of(WARP_SIZE);
        card.blocks.min(by_shared).min(by_threads)
    }

    /// The largest of the block sizes that keep most threads resident, after the grid that fills the device with it.
    pub fn best_shape(&self, limit: Option<u32>, dynamic_shared: impl Fn(u32) -> usize) -> (u32, u32) {
        let limit = self.largest_block().min(limit.unwrap_or(u32::MAX));
        let sizes = (1..=limit.div_ceil(WARP_SIZE)).map(|warps| limit.min(warps * WARP_SIZE));
        let shapes = sizes.map(|threads| (self.resident_blocks(threads, dynamic_shared(threads)), threads));
        let best = shapes.filter(|&(blocks, _)| blocks > 0).max_by_key(|&(blocks, threads)| blocks * threads);
        best.map_or((0, 0), |(blocks, threads)| (blocks * MULTIPROCESSORS, threads))
    }

    /// The most dynamic shared memory with which `blocks` blocks stay resident, if they can at all.
    pub fn available_shared(&self, blocks: u32, threads: u32) -> Option<usize> {
        (1..=self.resident_blocks(threads, 0)).contains(&blocks).then(|| {
            let card = Multiprocessor::get();
            let each = (card.shared / blocks / card.shared_granule * card.shared_granule) as usize;
            // The card's driver leaves each block's reserved bytes out of this sum.
            each.saturating_sub(self.static_shared as usize).min(self.max_dynamic_shared as usize)
        })
    }
}
