//! How many blocks an H100's multiprocessor would hold. Programs size their grids by it, and it bounds a cooperative
//! launch.

use super::Resources;
use crate::device::limits::*;

/// Shared memory is given to blocks in pieces of this size.
const SHARED_GRANULE: usize = 128;

impl Resources {
    pub fn resident_blocks(&self, threads: u32, dynamic_shared: usize) -> u32 {
        if !(1..=self.max_threads).contains(&threads) || dynamic_shared > self.max_dynamic_shared as usize {
            return 0;
        }
        let shared = (self.static_shared + SHARED_RESERVED_PER_BLOCK) as usize + dynamic_shared;
        let by_shared = SHARED_PER_MULTIPROCESSOR / shared.next_multiple_of(SHARED_GRANULE) as u32;
        let by_threads = THREADS_PER_MULTIPROCESSOR / threads.next_multiple_of(WARP_SIZE);
        BLOCKS_PER_MULTIPROCESSOR.min(by_shared).min(by_threads)
    }

    /// The largest of the block sizes that keep most threads resident, after the grid that fills the device with it.
    pub fn best_shape(&self, limit: Option<u32>, dynamic_shared: impl Fn(u32) -> usize) -> (u32, u32) {
        let limit = self.max_threads.min(limit.unwrap_or(u32::MAX));
        let sizes = (1..=limit.div_ceil(WARP_SIZE)).map(|warps| limit.min(warps * WARP_SIZE));
        let shapes = sizes.map(|threads| (self.resident_blocks(threads, dynamic_shared(threads)), threads));
        let best = shapes.filter(|&(blocks, _)| blocks > 0).max_by_key(|&(blocks, threads)| blocks * threads);
        best.map_or((0, 0), |(blocks, threads)| (blocks * MULTIPROCESSORS, threads))
    }

    /// The most dynamic shared memory with which `blocks` blocks stay resident, if they can at all.
    pub fn available_shared(&self, blocks: u32, threads: u32) -> Option<usize> {
        (1..=self.resident_blocks(threads, 0)).contains(&blocks).then(|| {
            let each = (SHARED_PER_MULTIPROCESSOR / blocks) as usize / SHARED_GRANULE * SHARED_GRANULE;
            // The card's driver leaves each block's reserved bytes out of this sum.
            each.saturating_sub(self.static_shared as usize).min(self.max_dynamic_shared as usize)
        })
    }

    pub fn max_cluster_size(&self) -> u32 {
        if self.large_clusters { 16 } else { 8 }
    }
}
