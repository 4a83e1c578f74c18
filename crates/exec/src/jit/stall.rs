//! Decides when a block whose threads poll shared memory will do so for ever.
//!
//! A block that senses nothing outside itself follows from its own state. If that is the same after some turns, it
//! goes round in a circle.

use std::hash::{Hash, Hasher};
use std::mem::offset_of;
use std::ops::Range;
use std::time::Instant;

use cardless_ptx::ir::{Instruction, Memories, Op};

use super::arena::{Arena, Header};
use crate::launch::PATIENCE_BEFORE_DEADLOCK;

const TURNS_BETWEEN_FINGERPRINTS: u32 = 16;

/// What a block can learn that does not follow from its own state.
#[derive(Clone, Copy)]
pub(super) enum Sense {
    Outside,
    /// The same by a plain load, which under `-G` may only fetch a constant.
    PlainLoad,
    Clock,
    Mbarrier,
}

impl Sense {
    pub(super) fn of(instruction: &Instruction) -> Option<Self> {
        let effects = instruction.op.effects();
        match instruction.op {
            _ if instruction.results.is_empty() => None,
            Op::Service(_) => Some(Self::Outside),
            Op::Mbarrier(..) => Some(Self::Mbarrier),
            Op::Load(access)
                if effects.reads.overlaps(Memories::OUTSIDE_BLOCK)
                    && !access.order.is_strong()
                    && !access.skips_cache =>
            {
                Some(Self::PlainLoad)
            }
            _ if effects.reads.overlaps(Memories::OUTSIDE_BLOCK) => Some(Self::Outside),
            _ => effects.reads_clock.then_some(Self::Clock),
        }
    }

    /// The byte of the arena that a polling phase sets.
    pub(super) fn flag(self) -> usize {
        offset_of!(Header, sensed) + self as usize
    }

    fn take(self, arena: &Arena) -> bool {
        let was_used = arena.read::<u8>(self.flag()) != 0;
        arena.write(self.flag(), 0u8);
        was_used
    }
}

/// What a block has done since any of its threads last passed a barrier or a warp operation.
#[derive(Default)]
pub(super) struct Stall {
    turns: u32,
    /// The latest fingerprint, and since when it has been the same.
    frozen: Option<(u64, Instant)>,
}

impl Stall {
    /// After a turn that ended in polling. `state` is the part of the arena that outlasts a phase, and ends in `shared`.
    pub(super) fn is_hopeless(&mut self, arena: &Arena, state: Range<usize>, shared: usize, masks: &[u32]) -> bool {
        self.turns = self.turns.wrapping_add(1);
        if !self.turns.is_multiple_of(TURNS_BETWEEN_FINGERPRINTS) {
            return false;
        }
        let [looked_outside, loaded, read_clock, tested] =
            [Sense::Outside, Sense::PlainLoad, Sense::Clock, Sense::Mbarrier].map(|sense| sense.take(arena));
        if looked_outside || loaded && !(read_clock && tested) {
            self.frozen = None;
            return false;
        }
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        // `cuda::barrier` reads a clock while it waits, to choose how long to sleep. Under `-G` it keeps the readings.
        match read_clock {
            true => arena.fingerprint(shared..state.end).hash(&mut hasher),
            false => (arena.fingerprint(state), masks).hash(&mut hasher),
        }
        match self.frozen {
            Some((earlier, since)) if earlier == hasher.finish() => {
                !read_clock || since.elapsed() > PATIENCE_BEFORE_DEADLOCK
            }
            _ => {
                self.frozen = Some((hasher.finish(), Instant::now()));
                false
            }
        }
    }
}
