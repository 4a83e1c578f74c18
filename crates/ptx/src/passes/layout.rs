//! How the threads of a block are dealt into *groups*, each of which runs as the lanes of one vector.

use super::inline::rewrite;
use crate::ir::{BinaryOp, Builder, Function, Op, Operand, Order, Space, Special, Type, WARP_SIZE};

/// A row shorter than this leaves too many lanes idle to have groups of its own.
const SHORTEST_ROW: u32 = 6;

/// After [`Layout::specialise`], `ThreadIndex(0)` counts up across the lanes of a group from a multiple of the width,
/// and the other two axes are the same in all of its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub block: [u32; 3],
    /// Lanes in a group: 8, 16 or 32.
    pub width: u32,
    /// The block's shape, or all of its threads in one row.
    pub rows: [u32; 3],
}

impl Layout {
    pub(super) fn choose(function: &Function, block: [u32; 3], preferred_width: u32) -> Self {
        let one_row = [block.iter().product(), 1, 1];
        if lanes_observe_each_other(function) {
            let width = WARP_SIZE as u32;
            return Self { block, width, rows: if block[0].is_multiple_of(width) { block } else { one_row } };
        }
        let rows = if block[0] < SHORTEST_ROW { one_row } else { block };
        // Narrower groups are worth it when they leave clearly fewer lanes idle.
        let mut width = preferred_width;
        while width > 8 && 5 * rows[0].next_multiple_of(width / 2) <= 4 * rows[0].next_multiple_of(width) {
            width /= 2;
        }
        Self { block, width, rows }
    }

    pub fn groups_per_row(&self) -> u32 {
        self.rows[0].div_ceil(self.width)
    }

    pub fn groups(&self) -> u32 {
        self.groups_per_row() * self.rows[1] * self.rows[2]
    }

    /// Whether every lane of every group is a thread.
    pub fn is_full(&self) -> bool {
        self.rows[0].is_multiple_of(self.width)
    }

    /// The lanes of a group that are threads.
    pub fn lanes(&self, group: u32) -> u32 {
        let threads = (self.rows[0] - group % self.groups_per_row() * self.width).min(self.width);
        u32::MAX >> (32 - threads)
    }

    /// A lane's thread, counting along x, then y, then z.
    pub fn thread(&self, group: u32, lane: u32) -> u32 {
        group / self.groups_per_row() * self.rows[0] + group % self.groups_per_row() * self.width + lane
    }

    /// Puts the block's shape into the function.
    pub(super) fn specialise(&self, function: &mut Function) {
        rewrite(function, |builder, instruction| {
            let value = match instruction.op {
                Op::Special(Special::BlockSize(axis)) => Operand::b32(self.block[usize::from(axis)]),
                Op::Special(Special::ThreadIndex(axis)) => self.thread_index(builder, axis),
                Op::Special(Special::Lane) if self.width != WARP_SIZE as u32 || !self.groups_are_warps() => {
                    let thread = self.thread_number(builder);
                    builder.binary_with(BinaryOp::RemUnsigned, thread, WARP_SIZE as u64)
                }
                Op::Special(Special::Warp) => {
                    let thread = self.thread_number(builder);
                    builder.binary_with(BinaryOp::DivUnsigned, thread, WARP_SIZE as u64)
                }
                _ => return Some(instruction),
            };
            builder.assign(instruction.results[0], value);
            None
        });
    }

    fn groups_are_warps(&self) -> bool {
        self.is_full() || self.rows[1..] == [1, 1]
    }

    fn position(&self, builder: &mut Builder<'_>, axis: u8) -> Operand {
        match self.rows[usize::from(axis)] {
            1 => Operand::b32(0),
            _ => builder.value(Op::Special(Special::ThreadIndex(axis)), Type::B32, &[]),
        }
    }

    fn thread_index(&self, builder: &mut Builder<'_>, axis: u8) -> Operand {
        if self.rows == self.block {
            return self.position(builder, axis);
        }
        let thread = self.position(builder, 0);
        let below: u32 = self.block[..usize::from(axis)].iter().product();
        let above = builder.binary_with(BinaryOp::DivUnsigned, thread, u64::from(below));
        builder.binary_with(BinaryOp::RemUnsigned, above, u64::from(self.block[usize::from(axis)]))
    }

    fn thread_number(&self, builder: &mut Builder<'_>) -> Operand {
        (0..3).rev().fold(Operand::b32(0), |above, axis| {
            let scaled = builder.binary_with(BinaryOp::Mul, above, u64::from(self.rows[usize::from(axis)]));
            let position = self.position(builder, axis);
            builder.binary(BinaryOp::Add, scaled, position)
        })
    }
}

/// Whether a group has to be a whole warp. Older code exchanges values within a warp through volatile memory, and a
/// named barrier counts warps.
fn lanes_observe_each_other(function: &Function) -> bool {
    function.instructions().any(|instruction| match instruction.op {
        Op::Warp(_) => true,
        Op::Barrier(_) => instruction.operands[..2] != [Operand::b32(0); 2],
        Op::Store(access) => access.order == Order::Volatile && access.space != Space::Local,
        _ => false,
    })
}
