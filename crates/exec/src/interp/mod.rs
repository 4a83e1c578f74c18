//! The interpreter: the reference engine, which runs every kernel a warp at a time.
//!
//! Lanes, warps and blocks all make progress independently. Each runs until it ends or waits; one that polls memory
//! in vain stands back for the others of its level. When all of a thread's blocks wait, the thread takes on more,
//! which is how the blocks of a cooperative launch come to be resident together.

mod arithmetic;
mod barrier;
mod block;
mod calls;
mod checked;
mod collective;
mod local;
mod machine;
mod memory;
mod program;
mod registers;
mod taint;
mod translate;
mod warp;

use std::ops::Range;
use std::time::{Duration, Instant};

use self::block::{Block, Turn, Warps};
use self::machine::Context;
pub(crate) use self::program::Program;
use crate::Fault;
use crate::engine::Engine;
use crate::launch::Shift;

/// What an H100 holds at once. No correct kernel needs more resident.
const MAX_RESIDENT_WARPS: usize = 132 * 64;
/// How long blocks wait for those of other threads, before this thread takes on later ones.
const PATIENCE: Duration = Duration::from_millis(2);
/// How long busy blocks run, before this thread suspects a wait that it cannot recognise.
const PATIENCE_WHEN_BUSY: Duration = Duration::from_millis(500);
/// What is kept for the next launch.
const MAX_SPARE_WARPS: usize = 32;

#[derive(Default)]
pub(crate) struct Interpreter {
    /// The first `resident` are running, and the rest are spare.
    blocks: Vec<Block>,
    resident: usize,
    spare_warps: Warps,
}

impl Engine for Interpreter {
    fn run_blocks(&mut self, shift: &Shift<'_>, blocks: Range<u64>) -> Result<(), Fault> {
        let mut context = Context::new(shift);
        // After a fault, the blocks of another launch may be left.
        if std::mem::take(&mut self.resident) > 0 {
            self.blocks.clear();
        }
        let outcome = self.run_in_order(&mut context, blocks);
        if let Some(monitor) = context.monitor {
            self.blocks
                .iter_mut()
                .filter_map(|block| block.state.monitor.take())
                .for_each(|block| block.finish(monitor));
        }
        self.blocks.truncate(1);
        self.spare_warps.truncate(MAX_SPARE_WARPS);
        outcome
    }
}

impl Interpreter {
    fn run_in_order(&mut self, context: &mut Context<'_>, mut blocks: Range<u64>) -> Result<(), Fault> {
        while let Some(index) = blocks.next() {
            self.admit(context, index);
            if self.take_turns(context)? != Turn::Finished {
                self.run_together(context, &mut blocks)?;
            }
        }
        Ok(())
    }

    fn admit(&mut self, context: &Context<'_>, index: u64) {
        if self.resident == self.blocks.len() {
            self.blocks.push(Block::default());
        }
        self.blocks[self.resident].start(context, index);
        self.resident += 1;
    }

    /// Gives each resident block a turn, and says the best that any of them did.
    fn take_turns(&mut self, context: &mut Context<'_>) -> Result<Turn, Fault> {
        let (mut best, mut kept) = (Turn::Fruitless, 0);
        for position in 0..self.resident {
            let turn = self.blocks[position].take_turn(context, &mut self.spare_warps)?;
            best = best.min(turn);
            if turn != Turn::Finished {
                if kept != position {
                    self.blocks.swap(kept, position);
                }
                kept += 1;
            }
        }
        self.resident = kept;
        Ok(best)
    }

    /// Runs until no block is resident, taking on more while none ends: first from `own`, then from the launch.
    fn run_together(&mut self, context: &mut Context<'_>, own: &mut Range<u64>) -> Result<(), Fault> {
        let (run, launch) = (context.shift.run, context.launch);
        let capacity = MAX_RESIDENT_WARPS / launch.warps_per_block() as usize;
        let fair_share = match launch.cooperative_workspace {
            Some(_) => (launch.block_count() / run.executor.threads() as u64) as usize,
            None => 0,
        };
        let (mut last_change, mut last_progress) = (Instant::now(), Instant::now());
        while self.resident > 0 {
            let turn = self.take_turns(context)?;
            context.shift.heartbeat().map_err(|kind| run.fault(kind))?;
            let now = Instant::now();
            let stuck = turn == Turn::Fruitless;
            if !stuck {
                last_progress = now;
            }
            let waited_long = now - last_progress > PATIENCE;
            let overdue = now - last_change > if waited_long { PATIENCE } else { PATIENCE_WHEN_BUSY };
            let before = self.resident;
            let may_claim = overdue || before < fair_share;
            if turn != Turn::Finished && (stuck || overdue) {
                let claimed = std::iter::from_fn(|| if may_claim { run.claim(1) } else { None }).flatten();
                let room = before.min(capacity.saturating_sub(before));
                own.chain(claimed).take(room).for_each(|index| self.admit(context, index));
            }
            if turn == Turn::Finished || self.resident > before {
                last_change = now;
            } else if stuck {
                std::thread::yield_now();
            }
        }
        Ok(())
    }
}
