//! A warp's state between turns: its lanes, split into paths by where they are.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use cardless_ptx::ir::WARP_SIZE;

use super::local::LocalMemory;
use super::program::{Pc, Program};
use super::registers::{RegisterFile, Registers, Rows};
use super::taint::TaintedRegisters;
use crate::lanes::LaneMask;
use crate::tensor::Queue;

#[derive(Default)]
pub(super) struct Warp {
    /// Within its block.
    pub(super) index: u32,
    /// Lanes that have not exited. Each is on one path.
    pub(super) live: LaneMask,
    /// All but the one that is running.
    pub(super) paths: Vec<Path>,
    pub(super) file: RegisterFile,
    pub(super) local: LocalMemory,
    /// The barrier at which the whole warp waits.
    pub(super) barrier: Option<usize>,
    /// Grows while one path keeps the others from running.
    pub(super) unfairness: u32,
    /// A hash of its registers when it last ran out of fuel while other paths waited.
    pub(super) last_registers: u64,
    pub(super) tainted: TaintedRegisters,
    pub(super) products: Queue,
}

/// Lanes that are at the same step of the same chain of calls.
#[derive(Clone, Default)]
pub(super) struct Path {
    pub(super) lanes: LaneMask,
    pub(super) pc: Pc,
    pub(super) calls: Vec<Call>,
    pub(super) state: State,
    pub(super) polls: Polls,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Call {
    pub(super) from: Pc,
    pub(super) function: u32,
    /// Where the callee's rows start.
    pub(super) base: Rows,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum State {
    #[default]
    Ready,
    /// Yields until the warp's next turn.
    Yielded,
    AtWarpOperation,
    AtBarrier,
}

/// Recognises a loop that waits for another thread: its atomic and volatile reads see the same in every iteration.
#[derive(Clone, Copy, Default)]
pub(super) struct Polls {
    this_iteration: u64,
    last_iteration: u64,
    /// Iterations in a row that saw the same.
    repeats: u32,
    /// Whether this iteration and the last read memory, and not only a clock.
    reads_memory: [bool; 2],
    /// Whether an iteration has repeated since the path last ran out of fuel.
    pub(super) has_repeated: bool,
}

pub(super) enum Iteration {
    Plain,
    SawNews,
    Waiting,
}

impl Polls {
    const FIRST_YIELD: u32 = 4;
    /// Yields grow rarer, up to this many steps apart, since the loop may be doing useful work besides.
    const MAX_STEPS_BETWEEN_YIELDS: u32 = 4096;

    pub(super) fn note(&mut self, seen: u64) {
        self.this_iteration = (self.this_iteration ^ seen.rotate_left(1)).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    }

    pub(super) fn note_read(&mut self, seen: u64) {
        self.note(seen);
        self.reads_memory[0] = true;
    }

    #[inline(always)]
    pub(super) fn end_iteration(&mut self, steps: u32) -> Iteration {
        if self.this_iteration == 0 {
            return Iteration::Plain;
        }
        self.reads_memory = [false, self.reads_memory[0]];
        let seen = std::mem::take(&mut self.this_iteration);
        if std::mem::replace(&mut self.last_iteration, seen) != seen {
            self.repeats = 0;
            return Iteration::SawNews;
        }
        (self.repeats, self.has_repeated) = (self.repeats + 1, true);
        if self.repeats < Self::FIRST_YIELD || !self.repeats.is_power_of_two() {
            return Iteration::Plain;
        }
        if self.repeats.saturating_mul(steps + 1) > Self::MAX_STEPS_BETWEEN_YIELDS {
            self.repeats /= 2;
        }
        Iteration::Waiting
    }

    pub(super) fn is_repeating(&self) -> bool {
        self.repeats > 0
    }

    pub(super) fn waits_for_memory(&self) -> bool {
        self.reads_memory[1]
    }

    pub(super) fn has_polled(&self) -> bool {
        self.last_iteration != 0
    }
}

impl Path {
    pub(super) fn base(&self) -> Rows {
        self.calls.last().map_or(Rows::default(), |call| call.base)
    }

    pub(super) fn function(&self) -> usize {
        self.calls.last().map_or(0, |call| call.function as usize)
    }

    /// Moves `lanes` to a path of their own, at the same place.
    pub(super) fn split_off(&mut self, lanes: LaneMask) -> Self {
        self.lanes -= lanes;
        Self { lanes, ..self.clone() }
    }

    /// Goes on after the step at which it waited.
    pub(super) fn release(&mut self) {
        self.pc += 1;
        self.state = State::Ready;
    }

    /// Where it is in each function of its chain, outermost first.
    fn positions(&self) -> impl Iterator<Item = Pc> {
        self.calls.iter().map(|call| call.from).chain([self.pc])
    }

    fn compare(&self, other: &Self) -> Ordering {
        if self.calls.is_empty() && other.calls.is_empty() {
            return self.pc.cmp(&other.pc);
        }
        self.positions().cmp(other.positions())
    }
}

impl Warp {
    /// The linear index in the block of a lane's thread.
    pub(super) fn thread(&self, lane: usize) -> u32 {
        self.index * WARP_SIZE as u32 + lane as u32
    }

    /// The registers of the function that a path is in.
    ///
    /// They are good until the warp's next call, for the slots of that function.
    pub(super) fn registers(file: &mut RegisterFile, path: &Path, program: &Program) -> Registers {
        Self::registers_at(file, &path.calls, program)
    }

    /// The registers of the function that `calls` lead to.
    pub(super) fn registers_at(file: &mut RegisterFile, calls: &[Call], program: &Program) -> Registers {
        let (base, function) = calls.last().map_or((Rows::default(), 0), |call| (call.base, call.function as usize));
        assert!(file.holds(base + program.functions[function].rows), "a start or a call makes room for its registers");
        // SAFETY: the file holds the activation. Only a call can make it grow again, and a call takes new views.
        unsafe { file.view(base, &program.constants) }
    }

    /// Takes the ready path that is furthest behind, merged with any at the same place. Also gives its horizon: the
    /// step of its function from which another path should run first.
    pub(super) fn take_next(&mut self) -> Option<(Path, Pc)> {
        let ready = self.paths.iter().enumerate().filter(|(_, path)| path.state == State::Ready);
        let (index, _) = ready.min_by(|(_, a), (_, b)| a.compare(b))?;
        let (mut next, mut horizon) = (self.paths.swap_remove(index), Pc::MAX);
        self.paths.retain(|other| {
            if other.state != State::Ready || !other.calls.starts_with(&next.calls) {
                return true;
            }
            if other.pc == next.pc && other.calls.len() == next.calls.len() {
                next.lanes |= other.lanes;
                return false;
            }
            horizon = horizon.min(other.calls.get(next.calls.len()).map_or(other.pc, |call| call.from));
            true
        });
        Some((next, horizon))
    }

    /// Whether any path had yielded.
    pub(super) fn revive_yielded(&mut self) -> bool {
        let yielded = self.paths.iter_mut().filter(|path| path.state == State::Yielded);
        yielded.map(|path| path.state = State::Ready).count() > 0
    }

    /// After a turn that used all of its fuel: whether the last such turn left the same registers.
    pub(super) fn spins_ahead_of_other_paths(&mut self) -> bool {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        !self.paths.is_empty() && {
            self.file.fingerprint(&mut hasher);
            std::mem::replace(&mut self.last_registers, hasher.finish()) == hasher.finish()
        }
    }

    pub(super) fn fingerprint(&self, hasher: &mut impl Hasher) {
        self.file.fingerprint(hasher);
        self.local.hash(hasher);
        for path in &self.paths {
            (path.lanes, path.state).hash(hasher);
            path.positions().for_each(|pc| hasher.write_u32(pc));
        }
    }
}
