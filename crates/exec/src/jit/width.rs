//! How many lanes to run together. More lanes share the scalar work and hide latency; fewer stay in registers, compile
//! faster, and waste less where they diverge.

use cardless_ptx::ir::{Op, Space, UnaryOp, WARP_SIZE};
use cardless_ptx::passes::{Routine, Shape};

use super::llvm::Target;

/// With more instructions, four registers for each value take too long to compile, and mostly spill.
const MOST_FOR_FOUR_REGISTERS: usize = 220;
/// Lanes a multiple of this apart all use one set of the first-level cache, which holds eight lines or a few more.
const CACHE_WAY_BYTES: i64 = 2048;
const LANES_IN_ONE_CACHE_SET: u32 = 8;

pub(super) fn preferred(Routine { function, structure, divergence, .. }: &Routine, target: Target) -> u32 {
    let in_loops = || function.block_ids().filter(|&block| structure.loops_around(block).next().is_some());
    let loads_in_loops = || {
        let instructions = in_loops().flat_map(|block| &function[block].instructions);
        instructions.filter_map(|instruction| {
            match (instruction.op, divergence.facts(*instruction.operands.first()?).shape) {
                (Op::Load(access), Shape::Affine { stride }) if access.space == Space::Global => {
                    Some((access.bytes, stride))
                }
                _ => None,
            }
        })
    };
    if loads_in_loops().any(|(_, stride)| stride % CACHE_WAY_BYTES == 0) {
        return LANES_IN_ONE_CACHE_SET;
    }
    // A loop that strides through memory gains most from taking more of it at each step.
    let strides_through_memory = loads_in_loops().any(|(bytes, stride)| stride == i64::from(bytes));
    // A loop that lanes leave one by one also carries their masks and last values.
    let is_crowded = |block| divergence.arrival(block).loop_diverges && function[block].phis.len() > 3;
    let count = function.instructions().count();
    // The special function unit's sum is one long chain, which only other lanes' can overlap.
    let is_small = if function.instructions().any(|each| matches!(each.op, Op::Unary(UnaryOp::Interpolate(..)))) {
        count <= 5 * MOST_FOR_FOUR_REGISTERS
    } else if strides_through_memory {
        count <= 2 * MOST_FOR_FOUR_REGISTERS
    } else {
        count <= MOST_FOR_FOUR_REGISTERS && !in_loops().any(is_crowded)
    };
    let is_light = is_small
        && !function.instructions().any(|each| matches!(each.op, Op::Texture(_) | Op::LoadTexel { .. } | Op::Call(_)));
    (target.vector_bits() / 32 * if is_light { 4 } else { 2 }).min(WARP_SIZE as u32)
}
