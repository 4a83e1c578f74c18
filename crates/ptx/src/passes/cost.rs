//! A rough count of the cycles that a block takes in one layout, which is good only for comparing it with another.

use super::{Layout, Routine, Shape};
use crate::ir::{Instruction, Op, Space};

const ROUNDS_OF_A_LOOP: u64 = 8;
const DEEPEST_LOOP: usize = 4;
const LANES_IN_A_REGISTER: u32 = 16;
/// An access costs this to check, and a scattered one this much more for each lane.
const CHECK: u64 = 6;
const SCATTERED_LANE: u64 = 4;

pub(super) fn of_block(routine: &Routine, layout: &Layout) -> u64 {
    let registers = u64::from(layout.width.div_ceil(LANES_IN_A_REGISTER));
    let of_instruction = |instruction: &Instruction| match (instruction.op, instruction.results.first()) {
        _ if is_scattered(routine, instruction) => CHECK + SCATTERED_LANE * u64::from(layout.width),
        (Op::Load(_) | Op::Store(_), _) => CHECK + registers,
        (_, Some(&result)) if routine.divergence.facts(result).shape == Shape::Varying => registers,
        _ => 0,
    };
    let of_group = routine.function.block_ids().map(|block| {
        let depth = routine.structure.loops_around(block).take(DEEPEST_LOOP).count();
        routine.function[block].instructions.iter().map(of_instruction).sum::<u64>()
            * ROUNDS_OF_A_LOOP.pow(depth as u32)
    });
    of_group.sum::<u64>() * u64::from(layout.groups())
}

/// Whether an access is not known to be one wide access, although its addresses do not come from data.
pub(super) fn is_scattered(routine: &Routine, instruction: &Instruction) -> bool {
    let (Op::Load(access) | Op::Store(access)) = instruction.op else { return false };
    let address = routine.divergence.facts(instruction.operands[0]);
    let is_near = |stride: i64| (0..=16.max(4 * i64::from(access.bytes))).contains(&stride);
    access.space != Space::Local && !address.is_data && !address.shape.stride().is_some_and(is_near)
}
