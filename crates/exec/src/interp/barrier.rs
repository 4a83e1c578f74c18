//! A block's barriers. They count whole warps: a warp arrives once all of its live lanes have.

use cardless_ptx::ir::{BarrierOp, Op, WARP_SIZE};

use super::block::Block;
use super::collective::instruction_of;
use super::machine::Context;
use super::program::Program;
use super::warp::{State, Warp};
use crate::observe::{At, Event};

pub(super) const BARRIERS: usize = BarrierOp::ALL;

#[derive(Clone, Copy, Default, Hash)]
pub(super) struct Barrier {
    pub(super) arrived: u32,
    /// In warps. `None` is every warp that has not exited.
    pub(super) expected: Option<u32>,
    /// Threads that arrived with a true predicate.
    count: u32,
}

impl Block {
    /// Counts the warp at `position` if all of its lanes are at one barrier.
    pub(super) fn arrive(&mut self, context: &mut Context<'_>, position: usize) {
        let (program, warp) = (context.program, &mut *self.warps[position]);
        let (mut wanted, mut waits, mut count) = (None, false, 0);
        for path in &warp.paths {
            let instruction = instruction_of(program, path);
            let (State::AtBarrier, Op::Barrier(op)) = (path.state, instruction.op) else { return };
            let registers = Warp::registers(&mut warp.file, path, program);
            let [id, threads] = [0, 1].map(|index| registers.lane(instruction.operands[index], path.lanes.first()));
            let id = match op {
                BarrierOp::Warpgroup => BarrierOp::of_warpgroup(warp.index),
                _ => id as usize % BarrierOp::NAMED,
            };
            if wanted.get_or_insert((id, threads as u32)).0 != id {
                return;
            }
            waits |= op != BarrierOp::Arrive;
            if op == BarrierOp::Count {
                count += (registers.true_lanes(instruction.operands[2]) & path.lanes).0.count_ones();
            }
        }
        let Some((id, threads)) = wanted else { return };
        context.notify(At { warp: warp.index as usize, ..At::block(self.state.index) }, Event::Arrived(id));
        let barrier = &mut self.barriers[id];
        barrier.arrived += 1;
        barrier.count += count;
        barrier.expected = (threads != 0).then(|| threads.div_ceil(WARP_SIZE as u32));
        if waits {
            warp.barrier = Some(id);
        } else {
            release(program, warp, 0);
        }
        self.complete_if_full(context, id);
    }

    /// In warps.
    fn expected_at(&self, id: usize) -> u32 {
        if id < BarrierOp::NAMED {
            return self.barriers[id].expected.unwrap_or(self.live_warps);
        }
        let unstarted = (self.started_warps..).take(self.live_warps as usize - self.warps.len());
        let live = self.warps.iter().map(|warp| warp.index).chain(unstarted);
        live.filter(|&warp| BarrierOp::of_warpgroup(warp) == id).count() as u32
    }

    pub(super) fn complete_if_full(&mut self, context: &mut Context<'_>, id: usize) {
        let barrier = self.barriers[id];
        if barrier.arrived > 0 && barrier.arrived >= self.expected_at(id) {
            self.barriers[id] = Barrier::default();
            let (mut waiters, whole_block) = (0, barrier.expected.is_none());
            for warp in self.warps.iter_mut().filter(|warp| warp.barrier == Some(id)) {
                waiters |= 1 << warp.index;
                release(context.program, warp, barrier.count);
            }
            context.notify(At::block(self.state.index), Event::BarrierCompleted { barrier: id, waiters, whole_block });
        }
    }
}

fn release(program: &Program, warp: &mut Warp, count: u32) {
    warp.barrier = None;
    for path in &mut warp.paths {
        if let Some(&result) = instruction_of(program, path).results.first() {
            Warp::registers(&mut warp.file, path, program).fill(result, path.lanes, count.into());
        }
        path.release();
    }
}
