//! Sets of lanes, and a value for each lane.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not, Sub, SubAssign};

use cardless_ptx::ir::WARP_SIZE;

use crate::InstructionSet;

/// One value in each lane of a warp, zero-extended.
pub(crate) type Lanes = [u64; WARP_SIZE];

/// Whether loops over lanes may use the wider vectors of this processor.
#[derive(Clone, Copy)]
pub(crate) struct Vectors(bool);

impl Vectors {
    pub(crate) fn up_to(cap: InstructionSet) -> Self {
        Self(cap.min(InstructionSet::of_host()) >= InstructionSet::Avx2)
    }

    /// `work`, and what it calls, must be `#[inline(always)]` to gain.
    #[inline(always)]
    pub(crate) fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.0 {
            #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,f16c")]
            fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
            // SAFETY: the processor has these features.
            return unsafe { with_avx2(work) };
        }
        work()
    }
}

/// Some of a warp's lanes. Iterating gives them in increasing order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct LaneMask(pub(crate) u32);

impl LaneMask {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const ALL: Self = Self(u32::MAX);

    #[inline(always)]
    pub(crate) fn only(lane: usize) -> Self {
        Self(1 << lane)
    }

    /// The first `count` lanes, or all of them.
    pub(crate) fn first_few(count: u32) -> Self {
        Self(1u32.unbounded_shl(count).wrapping_sub(1))
    }

    #[inline(always)]
    pub(crate) fn contains(self, lane: usize) -> bool {
        self.0 & (1 << lane) != 0
    }

    /// `inside` for a lane of the mask, else `outside`, in a form that vectorises.
    #[inline(always)]
    pub(crate) fn choose(self, lane: usize, inside: u64, outside: u64) -> u64 {
        outside ^ ((inside ^ outside) & u64::from(self.0 >> lane & 1).wrapping_neg())
    }

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The lowest lane of a mask that is not empty.
    #[inline(always)]
    pub(crate) fn first(self) -> usize {
        self.0.trailing_zeros() as usize % WARP_SIZE
    }

    /// The lanes, of all 32, that pass a test. Unlike `filter`, it vectorises.
    #[inline(always)]
    pub(crate) fn where_true(test: impl Fn(usize) -> bool) -> Self {
        let mut bits = 0;
        for lane in 0..WARP_SIZE {
            bits |= u32::from(test(lane)) << lane;
        }
        Self(bits)
    }

    #[inline(always)]
    pub(crate) fn filter(self, mut keep: impl FnMut(usize) -> bool) -> Self {
        self.into_iter().fold(Self::NONE, |kept, lane| Self(kept.0 | u32::from(keep(lane)) << lane))
    }
}

pub(crate) struct LaneIter(u32);

impl Iterator for LaneIter {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let remaining = LaneMask(self.0);
        self.0 &= self.0.wrapping_sub(1);
        if remaining.is_empty() { None } else { Some(remaining.first()) }
    }
}

impl IntoIterator for LaneMask {
    type Item = usize;
    type IntoIter = LaneIter;

    #[inline(always)]
    fn into_iter(self) -> LaneIter {
        LaneIter(self.0)
    }
}

impl BitAnd for LaneMask {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for LaneMask {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for LaneMask {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl Sub for LaneMask {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOrAssign for LaneMask {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl SubAssign for LaneMask {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
