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
mod stopped;
mod taint;
mod translate;
mod warp;
mod wgmma;

use std::ops::Range;
use std::ptr::NonNull;

use self::block::{Block, Warps};
use self::machine::Context;
pub(crate) use self::program::Program;
use self::stopped::Map;
pub(crate) use self::stopped::{StoppedBlock, Successor};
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
    /// Runs `blocks` to their end, and any later ones that they wait for. If `successor` takes over, gives the blocks
    /// that are now its to run, in order.
    pub(crate) fn run_blocks(
        &mut self,
        worker: &Worker<'_>,
        blocks: Range<u64>,
        successor: Option<&mut dyn Successor>,
    ) -> Result<Vec<u64>, Fault> {
        let kernel = worker.run.observer.and_then(|observer| observer.unprobed()).unwrap_or(worker.run.launch.kernel);
        let context = &mut Context::new(worker, kernel.interpreted());
        let (own, successor) = (blocks.clone(), successor.map(|successor| successor as _));
        let mut residents = ResidentBlocks { interpreter: self, context, own, started: 0, successor, left: Vec::new() };
        let outcome = run_in_order(&mut residents, worker, blocks);
        let left = residents.left;
        // After a fault, a block may be left half done.
        self.blocks.truncate(usize::from(outcome.is_ok()));
        self.spare_warps.truncate(MAX_SPARE_WARPS);
        if left.is_empty() { outcome.map(|()| left) } else { Ok(left) }
    }
}

struct ResidentBlocks<'a, 'b> {
    interpreter: &'a mut Interpreter,
    context: &'a mut Context<'b>,
    /// What it was given to run.
    own: Range<u64>,
    started: u64,
    successor: Option<&'a mut dyn Successor>,
    /// What the successor has taken over.
    left: Vec<u64>,
}

impl ResidentBlocks<'_, '_> {
    fn hand_over(&mut self) -> Option<Vec<u64>> {
        let (successor, launch) = (self.successor.as_mut()?, self.context.launch);
        if self.started == u64::from(launch.blocks_per_cluster()) && !self.context.has_effects {
            return successor.restarts().then(|| self.own.clone().collect());
        } else if !successor.is_interested() {
            return None;
        } else if launch.blocks_per_cluster() > 1 || !stopped::can_move(launch.kernel.ir()) {
            self.successor = None;
            return None;
        }
        let blocks = &mut self.interpreter.blocks;
        blocks.iter().all(Block::can_stop).then_some(())?;
        let mut left: Vec<u64> = blocks.iter().filter(|it| it.live_warps > 0).map(|it| it.state.index).collect();
        // Its own blocks start first, in order.
        left.extend(self.own.start + self.started..self.own.end);
        left.sort_unstable();
        let map = Map::of(launch.kernel.ir());
        let begun = blocks.iter_mut().filter(|block| !block.warps.is_empty());
        let stopped: Vec<_> = begun.map(|block| block.stopped(self.context.program, &map)).collect();
        if !successor.adopts(&stopped) {
            self.successor = None;
            return None;
        }
        Some(left)
    }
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
        if turn == Turn::Progressed
            && let Some(left) = self.hand_over()
        {
            self.left = left;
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
