//! How many blocks a multiprocessor would hold. Programs size their grids by it, and it bounds a cooperative
//! launch.

use cardless_exec::profile::Occupancy;

use super::{Resources, Shape};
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
        self.tightest_limit(threads, dynamic_shared as u32).0
    }

    /// How many blocks a multiprocessor holds, and what keeps it from holding more.
    fn tightest_limit(&self, threads: u32, dynamic_shared: u32) -> (u32, &'static str) {
        let card = Multiprocessor::get();
        let shared = self.static_shared + card.reserved_shared + dynamic_shared;
        let by_shared = card.shared.checked_div(shared.next_multiple_of(card.shared_granule)).unwrap_or(u32::MAX);
        let [by_threads, by_registers] =
            [card.threads, threads_with(self.registers)].map(|most| most / threads.next_multiple_of(WARP_SIZE));
        let others = [(card.blocks, "blocks"), (by_shared, "shared memory"), (by_registers, "registers")];
        others.into_iter().fold((by_threads, "threads"), |least, next| if next.0 < least.0 { next } else { least })
    }

    pub(crate) fn occupancy(&self, shape: &Shape) -> Occupancy {
        let threads = shape.block.iter().product();
        let (resident_blocks, limit) = self.tightest_limit(threads, shape.shared_bytes);
        Occupancy {
            threads: shape.grid.iter().fold(threads.into(), |all: u64, &extent| all.saturating_mul(extent.into())),
            grid: shape.grid,
            block: shape.block,
            registers: self.registers,
            shared_bytes: self.static_shared + shape.shared_bytes,
            resident_blocks,
            resident_warps: resident_blocks * threads.div_ceil(WARP_SIZE),
            most_warps: Multiprocessor::get().threads / WARP_SIZE,
            limited_by: limit.to_owned(),
            multiprocessors: MULTIPROCESSORS,
        }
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
