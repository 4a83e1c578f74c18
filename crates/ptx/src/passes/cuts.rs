//! Cuts long stretches of code into phases, since LLVM's time grows faster than a function does. Takes and leaves
//! structured SSA.

use super::divergence::Divergence;
use super::suspension;
use crate::ir::{BlockId, Function, Instruction, Op, PhaseOp, Space, Terminator};

const LONGEST_STRETCH: usize = 800;

/// A cut stands only where the lanes that have not exited are together, so that they stay in lockstep.
pub(super) fn add_cuts(function: &mut Function, divergence: &Divergence) {
    if function.instructions().count() < 2 * LONGEST_STRETCH {
        return;
    }
    let mut is_apart = vec![false; function.blocks.len()];
    for (&branch, fork) in &divergence.forks {
        if !function[branch].terminator.successors().into_iter().any(|side| only_exits(function, side)) {
            fork.region.iter().for_each(|block| is_apart[block.index()] = true);
        }
    }
    let mut length = 0;
    for (block, is_apart) in function.blocks.iter_mut().zip(is_apart) {
        for instruction in std::mem::take(&mut block.instructions) {
            if suspension::always_stops(&instruction) {
                length = 0;
            } else if length >= LONGEST_STRETCH && !is_apart {
                let (op, location) = (Op::Phase(PhaseOp::Cut), instruction.location);
                let (results, operands) = Default::default();
                block.instructions.push(Instruction { op, results, operands, location });
                length = 0;
            }
            // A global access brings a check, and a way round it.
            length +=
                if matches!(instruction.op, Op::Load(it) | Op::Store(it) if it.space == Space::Global) { 8 } else { 1 };
            block.instructions.push(instruction);
        }
    }
}

fn only_exits(function: &Function, block: BlockId) -> bool {
    let is_end = |block: BlockId| function[block].terminator == Terminator::Exit;
    let ends = matches!(function[block].terminator, Terminator::Jump(next) if is_end(next)) || is_end(block);
    ends && function[block].instructions.is_empty()
}
