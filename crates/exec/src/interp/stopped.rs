//! Shows another engine where the resident blocks stand, so that it can go on with them.

use cardless_ptx::ir::{self, Op, Register, WARP_SIZE};
use cardless_ptx::passes::{Position, Stopped};

use super::block::Block;
use super::program::Program;
use super::registers::{Registers, Slot};
use super::warp::Warp;

/// Each word of a frame costs the other engine a load and a store to compile.
const LARGEST_FRAME: u32 = 1024;

/// The engine that takes over from the interpreter. It is asked after each turn in which a block was busy.
pub(crate) trait Successor {
    /// Whether it runs the blocks from their start. They have left no trace.
    fn restarts(&mut self) -> bool;

    /// Whether to call [`Self::adopts`], if the blocks allow.
    fn is_interested(&mut self) -> bool;

    /// Whether it goes on with these blocks.
    fn adopts(&mut self, blocks: &[StoppedBlock<'_>]) -> bool;
}

/// The kernel's own function, as it was translated.
pub(super) struct Map {
    /// By step.
    pub(super) positions: Vec<Position>,
    /// By register.
    pub(super) slots: Vec<Slot>,
}

pub(crate) struct StoppedBlock<'a> {
    pub(crate) index: u64,
    pub(crate) shared: &'a [u8],
    map: &'a Map,
    /// By index. Some have exited.
    warps: Vec<Option<(&'a Warp, Registers)>>,
}

/// Whether a thread's state is all in its registers and its frame, while it is in the kernel's own function.
pub(super) fn can_move(kernel: &ir::Kernel) -> bool {
    let keeps_state =
        |op: Op| op.effects().is_deferred || matches!(op, Op::Mbarrier(..) | Op::Cluster(_) | Op::SetStackPointer);
    kernel.functions[0].frame_bytes <= LARGEST_FRAME
        && !kernel.functions.iter().flat_map(ir::Function::instructions).any(|each| keeps_state(each.op))
}

impl Block {
    /// A warp that waits at a barrier can arrive again, but one that has arrived and gone on cannot.
    pub(super) fn can_stop(&self) -> bool {
        let arrived: u32 = self.barriers.iter().map(|barrier| barrier.arrived).sum();
        arrived as usize == self.warps.iter().filter(|warp| warp.barrier.is_some()).count()
            && self.warps.iter().flat_map(|warp| &warp.paths).all(|path| path.calls.is_empty())
    }

    pub(super) fn stopped<'a>(&'a mut self, program: &Program, map: &'a Map) -> StoppedBlock<'a> {
        let mut warps = vec![None; self.warps.last().map_or(0, |last| last.index as usize + 1)];
        for warp in &mut self.warps {
            let (index, registers) = (warp.index as usize, Warp::registers_at(&mut warp.file, &[], program));
            warps[index] = Some((&**warp, registers));
        }
        StoppedBlock { index: self.state.index, shared: bytemuck::cast_slice(&self.state.shared), map, warps }
    }
}

impl StoppedBlock<'_> {
    fn warp_of(&self, thread: usize) -> Option<(&Warp, Registers)> {
        *self.warps.get(thread / WARP_SIZE)?
    }
}

impl Stopped for StoppedBlock<'_> {
    fn position(&self, thread: usize) -> Option<Position> {
        let path = self.warp_of(thread)?.0.paths.iter().find(|path| path.lanes.contains(thread % WARP_SIZE))?;
        Some(self.map.positions[path.pc as usize])
    }

    fn register(&self, thread: usize, register: Register) -> u64 {
        let slot = self.map.slots[register.index()];
        self.warp_of(thread).map_or(0, |(_, registers)| registers.lane(slot, thread % WARP_SIZE))
    }

    fn local_word(&self, thread: usize, address: u32) -> u32 {
        self.warp_of(thread).map_or(0, |(warp, _)| warp.local.word(address, thread % WARP_SIZE))
    }
}
