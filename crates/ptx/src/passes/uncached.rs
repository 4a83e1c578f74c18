//! Gives `.cg` and `.cv` the meaning that older code relies on.

use crate::ir::{Function, Op, Order, Space};

/// They pass the cache that may be stale, so CUB before 2.0 hands values over with them, as with `volatile`. In a kernel
/// with no fence and no such store, they are only hints.
pub(crate) fn make_uncached_volatile(functions: &mut [Function]) {
    let hands_over = functions.iter().flat_map(Function::instructions).any(|instruction| match instruction.op {
        Op::Store(access) => access.skips_cache,
        op => matches!(op, Op::Fence(..)),
    });
    if !hands_over {
        return;
    }
    for instruction in functions.iter_mut().flat_map(|it| &mut it.blocks).flat_map(|block| &mut block.instructions) {
        if let Op::Load(access) | Op::Store(access) = &mut instruction.op
            && access.skips_cache
            && access.order == Order::Weak
            && matches!(access.space, Space::Global | Space::Generic)
        {
            access.order = Order::Volatile;
        }
    }
}
