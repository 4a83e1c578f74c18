//! Decides when a block whose threads all wait will wait for ever.

use std::hash::{Hash, Hasher};
use std::time::Instant;

use cardless_ptx::ir::WARP_SIZE;

use super::block::Block;
use super::collective::instruction_of;
use super::machine::Context;
use super::warp::{State, Warp};
use crate::fault::SourceLine;
use crate::launch::{PATIENCE_BEFORE_DEADLOCK, Turn};
use crate::observe::{At, Event};
use crate::{Fault, FaultKind};

/// How many turns of spinning pass between looks at whether a block can ever change.
const TURNS_BETWEEN_FINGERPRINTS: u32 = 64;
/// How many waits a deadlock's message lists.
const WAITS_SHOWN: usize = 4;

/// What a block has done since it last made progress.
#[derive(Default)]
pub(super) struct Stall {
    turns: u32,
    looked_outside: bool,
    read_clock: bool,
    fingerprint: Option<u64>,
    since: Option<Instant>,
    /// The checker's count of activity, and since when the block has been the same and so has that.
    frozen: Option<(u64, Instant)>,
}

impl Block {
    /// After a turn that ended with some lanes yielding.
    pub(super) fn judge_pause(&mut self, context: &mut Context<'_>) -> Result<Turn, Fault> {
        self.stall.read_clock |= std::mem::take(&mut self.state.read_clock);
        // Under `-G`, `cuda::barrier` loads the constants of its sleeps from global memory.
        let only_polls_count = self.stall.read_clock && self.state.seat.is_some();
        let [looked, polled] = [&mut self.state.looked_outside, &mut self.state.polled_outside].map(std::mem::take);
        self.stall.looked_outside |= looked && (polled || !only_polls_count);
        if self.state.progressed {
            self.stall = Stall::default();
        }
        if self.stall.frozen.is_none() {
            context.notify(At::block(self.state.index), Event::BlockRan);
        }
        if self.state.progressed {
            return Ok(Turn::Progressed);
        }
        self.stall.turns += 1;
        if self.stall.turns >= TURNS_BETWEEN_FINGERPRINTS && self.is_hopeless(context) {
            return Err(self.deadlock(context));
        }
        Ok(Turn::Spinning)
    }

    fn is_hopeless(&mut self, context: &mut Context<'_>) -> bool {
        if self.stall.looked_outside && !context.is_guarded {
            (self.stall.turns, self.stall.looked_outside, self.stall.since) = (0, false, None);
            self.stall.fingerprint = None;
            return false;
        }
        let fingerprint = self.fingerprint();
        let Some(earlier) = self.stall.fingerprint.take() else {
            self.stall.fingerprint = Some(fingerprint);
            return false;
        };
        let Stall { looked_outside, read_clock, since, frozen, .. } = std::mem::take(&mut self.stall);
        let is_unchanged = earlier == fingerprint && !read_clock;
        if !looked_outside {
            // `cuda::barrier` reads a clock while it waits, to choose how long to sleep.
            let paths = self.warps.iter().flat_map(|warp| &warp.paths);
            let all_poll = paths.filter(|path| path.state == State::Ready).all(|path| path.polls.waits_for_memory());
            self.stall.since = (read_clock && all_poll).then(|| since.unwrap_or_else(Instant::now));
            return is_unchanged || self.stall.since.is_some_and(|since| since.elapsed() > PATIENCE_BEFORE_DEADLOCK);
        }
        // Only the checker sees everything that could end a wait for global memory.
        let at = At::block(self.state.index);
        let Some(activity) = context.guard().and_then(|guard| guard.activity(at)) else { return false };
        let frozen = frozen.filter(|&(seen, _)| seen == activity).unwrap_or_else(|| (activity, Instant::now()));
        self.stall.frozen = is_unchanged.then_some(frozen);
        self.stall.frozen.is_some_and(|(_, since)| since.elapsed() > PATIENCE_BEFORE_DEADLOCK)
    }

    fn fingerprint(&self) -> u64 {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        (&self.state.shared, self.barriers).hash(&mut hasher);
        self.warps.iter().for_each(|warp| warp.fingerprint(&mut hasher));
        hasher.finish()
    }

    pub(super) fn deadlock(&mut self, context: &Context<'_>) -> Fault {
        let (program, mut waits) = (context.program, Vec::<(String, u32)>::new());
        for warp in &mut self.warps {
            for path in &warp.paths {
                let instruction = instruction_of(program, path);
                let registers = Warp::registers(&mut warp.file, path, program);
                let operand = || registers.lane(instruction.operands[0], path.lanes.first());
                let what = match (path.state, warp.barrier) {
                    (State::AtBarrier, Some(cardless_ptx::ir::BarrierOp::NAMED..)) => {
                        "in wgmma.wait_group for their warpgroup".to_owned()
                    }
                    (State::AtBarrier, Some(id)) => {
                        let threads = self.barriers[id].expected.unwrap_or(self.live_warps) * WARP_SIZE as u32;
                        format!("at barrier {id} for {threads} threads")
                    }
                    (State::AtBarrier, None) => format!("at barrier {} for the rest of their warp", operand()),
                    (State::AtWarpOperation, _) => format!("for the lanes of mask {:#010x}", operand()),
                    (State::Ready | State::Yielded, _) => "for memory that nothing will change".to_owned(),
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
