//! One block: its shared memory, and its warps, which take turns.
//!
//! A warp starts only when those before it have exited or wait, so a kernel without barriers reuses one set of
//! registers.

use std::hash::{Hash, Hasher};

use cardless_ptx::ir::WARP_SIZE;

use super::barrier::{BARRIERS, Barrier};
use super::collective::instruction_of;
use super::machine::{Context, FUEL, run_warp};
use super::program::Pc;
use super::taint::TaintedBytes;
use super::warp::{State, Warp};
use crate::check::BlockMonitor;
use crate::fault::SourceLine;
use crate::lanes::LaneMask;
use crate::launch::Turn;
use crate::{Fault, FaultKind};

/// How many fruitless turns pass between looks at whether a block can ever change.
const TURNS_BETWEEN_FINGERPRINTS: u32 = 64;
/// How many waits a deadlock's message lists.
const WAITS_SHOWN: usize = 4;

/// Moving a warp between lists should not copy it.
pub(super) type Warps = Vec<Box<Warp>>;

#[derive(Default)]
pub(super) struct Block {
    pub(super) state: BlockState,
    /// Those that have started and not exited, in order.
    pub(super) warps: Warps,
    started_warps: u32,
    pub(super) live_warps: u32,
    pub(super) barriers: [Barrier; BARRIERS],
    fruitless_turns: u32,
    fingerprint: Option<u64>,
}

/// The part of a block that its running warp uses.
#[derive(Default)]
pub(super) struct BlockState {
    /// Linear, in the grid.
    pub(super) index: u64,
    pub(super) shared: Vec<u128>,
    /// Whether, in this turn, some lane did more than wait.
    pub(super) progressed: bool,
    /// Whether some lane touched global memory or read a clock.
    pub(super) looked_outside: bool,
    pub(super) monitor: Option<Box<BlockMonitor>>,
    pub(super) tainted_bytes: TaintedBytes,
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
    pub(super) fn start(&mut self, context: &Context<'_>, index: u64) {
        let launch = context.launch;
        self.state.index = index;
        self.state.shared.clear();
        self.state
            .shared
            .resize(launch.kernel.shared_limit(launch.dynamic_shared_bytes) as usize / size_of::<u128>(), 0);
        self.warps.clear();
        (self.started_warps, self.live_warps) = (0, launch.warps_per_block());
        self.barriers = Default::default();
        self.fruitless_turns = 0;
        if let Some(monitor) = context.monitor {
            self.state.monitor.get_or_insert_with(|| Box::new(BlockMonitor::new(monitor))).start(index);
            self.state.tainted_bytes.clear();
        }
    }

    /// Runs until the block ends, or until some warp has yielded and every other has had its chance.
    pub(super) fn take_turn(&mut self, context: &mut Context<'_>, spare_warps: &mut Warps) -> Result<Turn, Fault> {
        (self.state.progressed, context.fuel) = (false, FUEL);
        loop {
            let (mut ran, mut paused, mut position) = (false, false, 0);
            while position < self.warps.len() || self.start_warp(context, spare_warps) {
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
                        self.arrive(context.program, position);
                    }
                } else {
                    paused |= warp.revive_yielded();
                }
                position += 1;
            }
            if self.warps.is_empty() {
                return Ok(Turn::Finished);
            } else if paused {
                return self.judge_pause(context);
            } else if !ran {
                return Err(self.deadlock(context));
            }
        }
    }

    fn start_warp(&mut self, context: &Context<'_>, spare_warps: &mut Warps) -> bool {
        let threads_left = context.launch.threads_per_block().saturating_sub(self.started_warps * WARP_SIZE as u32);
        if threads_left > 0 {
            let mut warp = spare_warps.pop().unwrap_or_default();
            warp.start(context, self.started_warps, LaneMask::first_few(threads_left));
            self.warps.push(warp);
            self.started_warps += 1;
        }
        threads_left > 0
    }

    fn count_exit(&mut self, context: &Context<'_>) {
        self.live_warps -= 1;
        self.state.progressed = true;
        if !self.warps.is_empty() {
            (0..BARRIERS).for_each(|id| self.complete_if_full(context.program, id));
        }
    }

    /// A block that looked at nothing outside itself, and is exactly as it was a turn ago, will stay so.
    fn judge_pause(&mut self, context: &Context<'_>) -> Result<Turn, Fault> {
        let (earlier, looked_outside) = (self.fingerprint.take(), std::mem::take(&mut self.state.looked_outside));
        if self.state.progressed {
            self.fruitless_turns = 0;
            return Ok(Turn::Progressed);
        }
        self.fruitless_turns = if looked_outside { 0 } else { self.fruitless_turns + 1 };
        if self.fruitless_turns >= TURNS_BETWEEN_FINGERPRINTS {
            let mut hasher = xxhash_rust::xxh3::Xxh3::new();
            (&self.state.shared, self.barriers).hash(&mut hasher);
            self.warps.iter().for_each(|warp| warp.fingerprint(&mut hasher));
            match earlier {
                None => self.fingerprint = Some(hasher.finish()),
                Some(earlier) if earlier == hasher.finish() => return Err(self.deadlock(context)),
                Some(_) => self.fruitless_turns = 0,
            }
        }
        Ok(Turn::Fruitless)
    }

    fn deadlock(&mut self, context: &Context<'_>) -> Fault {
        let (program, mut waits) = (context.program, Vec::<(String, u32)>::new());
        for warp in &mut self.warps {
            for path in &warp.paths {
                let instruction = instruction_of(program, path);
                let registers = Warp::registers(&mut warp.file, path, program);
                let operand = || registers.lane(instruction.operands[0], path.lanes.first());
                let what = match (path.state, warp.barrier) {
                    (State::AtBarrier, Some(id)) => {
                        let threads = self.barriers[id].expected.unwrap_or(self.live_warps) * WARP_SIZE as u32;
                        format!("at barrier {id} for {threads} threads")
                    }
                    (State::AtBarrier, None) => format!("at barrier {} for the rest of their warp", operand()),
                    (State::AtWarpOperation, _) => format!("for the lanes of mask {:#010x}", operand()),
                    (State::Ready | State::Yielded, _) => "for shared memory that nothing will change".to_owned(),
                };
                let wait = format!("{what} ({})", SourceLine::of(context.launch.kernel.ir(), instruction.location));
                match waits.iter_mut().find(|(other, _)| *other == wait) {
                    Some((_, threads)) => *threads += path.lanes.0.count_ones(),
                    None => waits.push((wait, path.lanes.0.count_ones())),
                }
            }
        }
        let describe = |(wait, threads): &(String, u32)| match threads {
            1 => format!("1 thread waits {wait}"),
            _ => format!("{threads} threads wait {wait}"),
        };
        let waits = waits.iter().take(WAITS_SHOWN).map(describe).collect::<Vec<_>>().join("; ");
        let (warp, path) = (&self.warps[0], &self.warps[0].paths[0]);
        self.state.fault(context, FaultKind::Deadlock { waits }, path.pc, warp.thread(path.lanes.first()))
    }
}
