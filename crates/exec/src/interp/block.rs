//! One block: its shared memory, and its warps, which take turns.
//!
//! A warp starts only when those before it have exited or wait, so a kernel without barriers reuses one set of
//! registers.

use cardless_ptx::ir::WARP_SIZE;

use super::barrier::{BARRIERS, Barrier};
use super::machine::{Context, FUEL, run_warp};
use super::program::Pc;
use super::stall::Stall;
use super::warp::{State, Warp};
use crate::cluster::Seat;
use crate::kernel::STALE_BYTE;
use crate::lanes::LaneMask;
use crate::launch::Turn;
use crate::memory::{NoRoom, lengthen};
use crate::observe::{At, Event};
use crate::{Fault, FaultKind};

/// Moving a warp between lists should not copy it.
pub(super) type Warps = Vec<Box<Warp>>;

#[derive(Default)]
pub(super) struct Block {
    pub(super) state: BlockState,
    /// Those that have started and not exited, in order.
    pub(super) warps: Warps,
    pub(super) started_warps: u32,
    pub(super) live_warps: u32,
    pub(super) barriers: [Barrier; BARRIERS],
    pub(super) stall: Stall,
}

/// The part of a block that its running warp uses.
#[derive(Default)]
pub(super) struct BlockState {
    /// Linear, in the grid.
    pub(super) index: u64,
    pub(super) shared: Vec<u128>,
    pub(super) seat: Option<Seat>,
    /// Whether, in this turn, some lane did more than wait.
    pub(super) progressed: bool,
    /// Whether some lane touched global memory.
    pub(super) looked_outside: bool,
    /// It has done so with a volatile or atomic read.
    pub(super) polled_outside: bool,
    pub(super) read_clock: bool,
}

impl BlockState {
    pub(super) fn fault(&self, context: &Context<'_>, kind: FaultKind, pc: Pc, thread: u32) -> Fault {
        let launch = context.launch;
        Fault::new(kind, launch.kernel)
            .at_line(launch.kernel, context.program.instructions[pc as usize].location)
            .in_block(launch.block_position(self.index))
            .in_thread(launch.thread_position(thread))
    }
}

impl Block {
    pub(super) fn start(&mut self, context: &mut Context<'_>, index: u64) -> Result<(), NoRoom> {
        let launch = context.launch;
        (self.state.index, self.state.seat) = (index, None);
        self.state.shared.clear();
        let shared_bytes = launch.kernel.shared_limit(launch.dynamic_shared_bytes) as usize;
        lengthen(&mut self.state.shared, shared_bytes / size_of::<u128>(), u128::from_ne_bytes([STALE_BYTE; 16]))?;
        self.warps.clear();
        (self.started_warps, self.live_warps) = (0, launch.warps_per_block());
        self.barriers = Default::default();
        self.stall = Stall::default();
        context.notify(At::block(index), Event::BlockStarted);
        Ok(())
    }

    /// Runs until the block ends, or until some warp has yielded and every other has had its chance.
    pub(super) fn take_turn(&mut self, context: &mut Context<'_>, spare_warps: &mut Warps) -> Result<Turn, Fault> {
        (self.state.progressed, context.fuel) = (false, FUEL);
        loop {
            let (mut ran, mut paused, mut position) = (false, false, 0);
            while position < self.warps.len() || self.start_warp(context, spare_warps)? {
                let warp = &mut *self.warps[position];
                if warp.paths.iter().any(|path| path.state == State::Ready) {
                    ran = true;
                    if !run_warp(context, &mut self.state, warp)? || warp.revive_yielded() {
                        paused = true;
                    } else if warp.live.is_empty() {
                        spare_warps.push(self.warps.remove(position));
                        self.count_exit(context);
                        continue;
                    } else {
                        self.arrive(context, position);
                    }
                } else {
                    paused |= warp.revive_yielded();
                }
                position += 1;
            }
            if self.warps.is_empty() {
                context.notify(At::block(self.state.index), Event::BlockEnded);
                return Ok(Turn::Finished);
            } else if paused {
                return self.judge_pause(context);
            } else if !ran {
                return Err(self.deadlock(context));
            }
        }
    }

    fn start_warp(&mut self, context: &Context<'_>, spare_warps: &mut Warps) -> Result<bool, Fault> {
        let threads_left = context.launch.threads_per_block().saturating_sub(self.started_warps * WARP_SIZE as u32);
        if threads_left > 0 {
            let mut warp = spare_warps.pop().unwrap_or_default();
            let started = warp.start(context, self.started_warps, LaneMask::first_few(threads_left));
            started.map_err(|cause| context.worker.run.fault(cause.into()))?;
            self.warps.push(warp);
            self.started_warps += 1;
        }
        Ok(threads_left > 0)
    }

    fn count_exit(&mut self, context: &mut Context<'_>) {
        self.live_warps -= 1;
        self.state.progressed = true;
        if !self.warps.is_empty() {
            (0..BARRIERS).for_each(|id| self.complete_if_full(context, id));
        }
    }
}
