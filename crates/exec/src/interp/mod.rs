//! The interpreter: the reference engine, which runs every kernel a warp at a time.
//!
//! Lanes, warps and blocks all make progress independently. Each runs until it ends or waits; one that spins
//! on memory yields to the others of its level.

mod arithmetic;
mod barrier;
mod block;
mod calls;
mod cluster;
mod collective;
mod local;
mod machine;
mod memory;
mod observed;
mod program;
mod registers;
mod stall;
mod taint;
mod translate;
mod warp;
mod wgmma;

use std::ops::Range;
use std::ptr::NonNull;

use self::block::{Block, Warps};
use self::machine::Context;
pub(crate) use self::program::Program;
use crate::cluster::Seat;
use crate::launch::{Residents, Seats, Turn, Worker, run_in_order};
use crate::observe::{At, Event};
use crate::{Fault, FaultKind};

/// What is kept for the next launch.
const MAX_SPARE_WARPS: usize = 32;

#[derive(Default)]
pub(crate) struct Interpreter {
    blocks: Vec<Block>,
    spare_warps: Warps,
}

impl Interpreter {
    /// Runs `blocks` to their end, and any later ones that they wait for. While the first is busy and has left no trace,
    /// `gives_up` is asked after each turn. If it says so, the result is [`FaultKind::Cancelled`], and nothing has run.
    pub(crate) fn run_blocks(
        &mut self,
        worker: &Worker<'_>,
        blocks: Range<u64>,
        gives_up: &mut dyn FnMut() -> bool,
    ) -> Result<(), Fault> {
        let kernel = worker.run.observer.and_then(|observer| observer.unprobed()).unwrap_or(worker.run.launch.kernel);
        let mut context = Context::new(worker, kernel.interpreted());
        let outcome = run_in_order(
            &mut ResidentBlocks { interpreter: self, context: &mut context, started: 0, gives_up },
            worker,
            blocks,
        );
        // After a fault, a block may be left half done.
        self.blocks.truncate(usize::from(outcome.is_ok()));
        self.spare_warps.truncate(MAX_SPARE_WARPS);
        outcome
    }
}

struct ResidentBlocks<'a, 'b> {
    interpreter: &'a mut Interpreter,
    context: &'a mut Context<'b>,
    started: u64,
    gives_up: &'a mut dyn FnMut() -> bool,
}

impl Residents for ResidentBlocks<'_, '_> {
    fn start(&mut self, place: usize, index: u64) -> Result<(), Fault> {
        let blocks = &mut self.interpreter.blocks;
        blocks.resize_with(blocks.len().max(place + 1), Block::default);
        blocks[place].start(self.context, index).map_err(|cause| self.context.worker.run.fault(cause.into()))?;
        self.started += 1;
        Ok(())
    }

    fn take_turn(&mut self, place: usize) -> Result<Turn, Fault> {
        let turn = self.interpreter.blocks[place].take_turn(self.context, &mut self.interpreter.spare_warps)?;
        let is_first = self.started == u64::from(self.context.launch.blocks_per_cluster());
        if turn == Turn::Progressed && is_first && !self.context.has_effects && (self.gives_up)() {
            self.context.notify(At::block(self.interpreter.blocks[place].state.index), Event::Abandoned);
            return Err(self.context.worker.run.fault(FaultKind::Cancelled));
        }
        Ok(turn)
    }

    fn swap(&mut self, one: usize, other: usize) {
        self.interpreter.blocks.swap(one, other);
    }
}

impl Seats for ResidentBlocks<'_, '_> {
    fn seat(&mut self, place: usize, seat: Seat) -> NonNull<[u8]> {
        let block = &mut self.interpreter.blocks[place].state;
        block.seat = Some(seat);
        NonNull::from(bytemuck::cast_slice_mut(&mut block.shared))
    }
}
