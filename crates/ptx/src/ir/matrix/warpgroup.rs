//! `wgmma`: products that a warp queues, and that read shared memory and change registers only when they complete.
//!
//! Each of a warpgroup's four warps computes 16 rows on its own. An *accumulator* is one list of registers that a
//! function's products add to. Lowering completes its products before anything else touches one of those registers.

use super::{MatrixOp, Role};

/// The warps of a warpgroup.
pub const WARPGROUP_SIZE: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WgmmaOp {
    /// `[B64 descriptor of B, Pred add, A, B32 metadata if sparse] -> []`, by the whole warp. A is a `B64` descriptor or
    /// four registers. Without `add`, the product replaces the sums.
    Issue(Product),
    /// `[] -> []`, by the whole warp: closes a group of products.
    Commit,
    /// `[sums...] -> sums`: applies the accumulator's products. With `keep`, only those that a wait for all but so
    /// many groups covers.
    Complete { accumulator: u16, keep: Option<u8> },
    /// `[] -> []`: where the program waits. It follows the completions that it stands for, and does nothing itself.
    Wait { keep: u8 },
    /// `[] -> []`. It does nothing.
    Fence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    /// What one warp does for eight columns.
    pub op: MatrixOp,
    /// The columns, in eights.
    pub groups: u8,
    pub accumulator: u16,
    pub a_in_registers: bool,
    pub negated: bool,
    /// For A and B: neighbours in memory are neighbours along M or N, not along K.
    pub transposed: [bool; 2],
}

impl Product {
    /// The registers of the accumulator.
    pub fn sum_count(self) -> usize {
        usize::from(self.groups) * self.op.register_count(Role::D)
    }

    /// The *core matrices* of A or B that the warp with this rank in its warpgroup reads, in the order of a fragment's
    /// registers. Each is the shared addresses of eight lines of 16 bytes.
    #[inline]
    pub fn core_matrices(self, role: Role, descriptor: u64, rank: u32) -> impl DoubleEndedIterator<Item = [u32; 8]> {
        let (layout, steps) = (Layout::of(descriptor), self.op.fragment(role).steps() as u32);
        let transposed = self.transposed[usize::from(role == Role::B)];
        let groups = if role == Role::A { 2 } else { self.groups.into() };
        (0..groups * steps).map(move |at| match role {
            Role::A => layout.lines(2 * rank + at % 2, at / 2, transposed),
            _ => layout.lines(at >> steps.trailing_zeros(), at & (steps - 1), transposed),
        })
    }
}

/// The fields of a matrix descriptor, in bytes. The card ignores its other bits.
#[derive(Clone, Copy)]
struct Layout {
    start: u32,
    leading: u32,
    stride: u32,
    /// Which 128 bytes the swizzle's pattern starts with.
    base: u32,
    /// A line of the pattern has `1 << swizzle` pieces of 16 bytes.
    swizzle: u32,
}

impl Layout {
    #[inline]
    fn of(descriptor: u64) -> Self {
        let [start, leading, stride] = [0, 16, 32].map(|shift| (descriptor >> shift & 0x3fff) as u32 * 16);
        let swizzle = [0, 3, 2, 1][(descriptor >> 62) as usize];
        Self { start, leading, stride, base: (descriptor >> 49 & 7) as u32, swizzle }
    }

    /// The core matrix that is number `group` along M or N, and `step` along K.
    #[inline]
    fn lines(self, group: u32, step: u32, transposed: bool) -> [u32; 8] {
        let (along, across) = if transposed && self.swizzle > 0 { (group, step) } else { (step, group) };
        let last_piece = (1 << self.swizzle) - 1;
        let first =
            self.start + (along & last_piece) * 16 + (along >> self.swizzle) * self.leading + across * self.stride;
        std::array::from_fn(|line| {
            let address = first + ((line as u32 * 16) << self.swizzle);
            address ^ ((address >> 7).wrapping_sub(self.base) & last_piece) << 4
        })
    }
}
