//! How the threads of a block are dealt into *groups*, each of which runs as the lanes of one vector.

use super::inline::rewrite;
use crate::ir::{BinaryOp, Builder, Function, Op, Operand, Order, Space, Special, Type, WARP_SIZE, Waits};

/// A row shorter than this leaves too many lanes idle to have groups of its own.
const SHORTEST_ROW: u32 = 6;
pub(super) const MOST_THREADS: u32 = 1024;

/// The blocks that a plan can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BlockShape {
    Exactly([u32; 3]),
    /// Any number of threads along x.
    Row,
    Any,
}

impl BlockShape {
    /// A plan for many shapes is laid out for the longest row, and runs only the groups that a launch has.
    fn largest(self) -> [u32; 3] {
        if let Self::Exactly(block) = self { block } else { [MOST_THREADS, 1, 1] }
    }

    pub fn is_exact(self) -> bool {
        matches!(self, Self::Exactly(_))
    }
}

/// After [`Layout::specialise`], `ThreadIndex(0)` counts up across the lanes of a group from a multiple of the width,
/// and the other two axes are the same in all of its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub shape: BlockShape,
    /// Lanes in a group: 8, 16 or 32.
    pub width: u32,
    /// The block's shape with the lanes' axis swapped for the first, or all of its threads in one row.
    pub rows: [u32; 3],
    order: LaneOrder,
}

/// Which threads are neighbours in a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum LaneOrder {
    Along(usize),
    OneRow,
}

impl LaneOrder {
    /// In the order of the threads' numbers.
    pub(super) fn natural(function: &Function, shape: BlockShape) -> Self {
        let block = shape.largest();
        let has_own_groups = match lanes_observe_each_other(function) {
            true => block[0].is_multiple_of(WARP_SIZE as u32),
            false => block[0] >= SHORTEST_ROW,
        };
        if shape != BlockShape::Any && (has_own_groups || block[1..] == [1, 1]) { Self::Along(0) } else { Self::OneRow }
    }

    /// The others that give the same results, and may suit the kernel's addresses better.
    pub(super) fn alternatives(function: &Function, shape: BlockShape) -> Vec<Self> {
        let BlockShape::Exactly(block) = shape else { return Vec::new() };
        let axes = match () {
            _ if lanes_observe_each_other(function) => 0,
            _ if order_of_threads_shows(function) => 1,
            _ => 3,
        };
        let natural = Self::natural(function, shape);
        (0..axes).filter(|&axis| block[axis] > 1).map(Self::Along).filter(|&order| order != natural).collect()
    }
}

impl Layout {
    pub(super) fn new(function: &Function, shape: BlockShape, order: LaneOrder, preferred_width: u32) -> Self {
        let block = shape.largest();
        let rows = match order {
            LaneOrder::Along(axis) => swapped(block, axis),
            LaneOrder::OneRow => [block.iter().product(), 1, 1],
        };
        if lanes_observe_each_other(function) {
            return Self { shape, width: WARP_SIZE as u32, rows, order };
        }
        // Narrower groups are worth it when they leave clearly fewer lanes idle.
        let mut width = preferred_width;
        while width > 8 && 5 * rows[0].next_multiple_of(width / 2) <= 4 * rows[0].next_multiple_of(width) {
            width /= 2;
        }
        Self { shape, width, rows, order }
    }

    pub fn groups_per_row(&self) -> u32 {
        self.rows[0].div_ceil(self.width)
    }

    pub fn groups(&self) -> u32 {
        self.groups_per_row() * self.rows[1] * self.rows[2]
    }

    /// Whether every lane of every group is a thread.
    pub fn is_full(&self) -> bool {
        self.shape.is_exact() && self.rows[0].is_multiple_of(self.width)
    }

    /// For each group of a block of `threads`, the lanes that are threads.
    pub fn lanes(&self, threads: u32) -> impl Iterator<Item = u32> + use<> {
        let (row, rows) =
            if self.shape.is_exact() { (self.rows[0], self.rows[1] * self.rows[2]) } else { (threads, 1) };
        let width = self.width;
        let of_row =
            move |_| (0..row).step_by(width as usize).map(move |first| u32::MAX >> (32 - width.min(row - first)));
        (0..rows).flat_map(of_row)
    }

    /// A lane's thread, counting along x, then y, then z.
    pub fn thread(&self, group: u32, lane: u32) -> u32 {
        let (row, column) = (group / self.groups_per_row(), group % self.groups_per_row() * self.width + lane);
        let LaneOrder::Along(axis) = self.order else { return column };
        let [x, y, z] = swapped([column, row % self.rows[1], row / self.rows[1]], axis);
        let block = self.shape.largest();
        (z * block[1] + y) * block[0] + x
    }

    /// Puts the block's shape into the function.
    pub(super) fn specialise(&self, function: &mut Function) {
        rewrite(function, |builder, instruction| {
            let value = match instruction.op {
                Op::Special(Special::BlockSize(axis)) => self.extent(builder, axis),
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
        self.order == LaneOrder::OneRow
            || self.order == LaneOrder::Along(0) && (self.is_full() || self.rows[1..] == [1, 1])
    }

    fn extent(&self, builder: &mut Builder<'_>, axis: u8) -> Operand {
        match (self.shape, axis) {
            (BlockShape::Any, _) | (BlockShape::Row, 0) => {
                builder.value(Op::Special(Special::BlockSize(axis)), Type::B32, &[])
            }
            (shape, _) => Operand::b32(shape.largest()[usize::from(axis)]),
        }
    }

    fn position(&self, builder: &mut Builder<'_>, axis: u8) -> Operand {
        match self.rows[usize::from(axis)] {
            1 => Operand::b32(0),
            _ => builder.value(Op::Special(Special::ThreadIndex(axis)), Type::B32, &[]),
        }
    }

    fn thread_index(&self, builder: &mut Builder<'_>, axis: u8) -> Operand {
        if let LaneOrder::Along(lanes) = self.order {
            return self.position(builder, swapped([0, 1, 2], lanes)[usize::from(axis)]);
        }
        let thread = self.position(builder, 0);
        let below = (0..axis).fold(Operand::b32(1), |below, axis| {
            let extent = self.extent(builder, axis);
            builder.binary(BinaryOp::Mul, below, extent)
        });
        let (above, extent) = (builder.binary(BinaryOp::DivUnsigned, thread, below), self.extent(builder, axis));
        builder.binary(BinaryOp::RemUnsigned, above, extent)
    }

    fn thread_number(&self, builder: &mut Builder<'_>) -> Operand {
        if self.order == LaneOrder::OneRow {
            return self.position(builder, 0);
        }
        (0..3).rev().fold(Operand::b32(0), |above, axis| {
            let extent = self.extent(builder, axis);
            let scaled = builder.binary(BinaryOp::Mul, above, extent);
            let position = self.thread_index(builder, axis);
            builder.binary(BinaryOp::Add, scaled, position)
        })
    }
}

fn swapped<T>(mut axes: [T; 3], axis: usize) -> [T; 3] {
    axes.swap(0, axis);
    axes
}

/// Atomics and `printf` take their turns in the order of the threads, on both engines.
fn order_of_threads_shows(function: &Function) -> bool {
    function.instructions().any(|instruction| match instruction.op {
        Op::Atomic(..) => true,
        Op::Call(_) => false,
        op => op.effects().has_state && op.effects().waits == Waits::Never,
    })
}

/// Whether a group has to be a whole warp. Older code exchanges values within a warp through volatile memory, and a
/// named barrier counts warps.
fn lanes_observe_each_other(function: &Function) -> bool {
    function.instructions().any(|instruction| match instruction.op {
        // What calls are left are those of textures, and those that fault.
        Op::Call(_) | Op::CallIndirect => false,
        Op::Barrier(_) => instruction.operands[..2] != [Operand::b32(0); 2],
        Op::Store(access) => access.order == Order::Volatile && access.space != Space::Local,
        op => op.effects().sees_lanes,
    })
}
