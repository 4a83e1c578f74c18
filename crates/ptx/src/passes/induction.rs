//! Rewrites a pointer that every lane advances alike as its first value plus one uniform distance. The loop then
//! carries a scalar, and the address keeps whatever pattern it had before the loop. Takes structured SSA.

use super::divergence::Divergence;
use super::ssa::Definitions;
use super::structure::Structure;
use crate::ir::{BinaryOp, BlockId, Builder, Function, Op, Operand, Phi, Type};

const LONGEST_CHAIN: usize = 16;

/// Returns whether it changed anything.
pub(super) fn split_pointers(function: &mut Function, structure: &Structure, divergence: &Divergence) -> bool {
    let definitions = Definitions::of(function);
    let mut found: Vec<(BlockId, Phi, Vec<Operand>)> = Vec::new();
    for header in function.block_ids().filter(|&block| structure.latch(block).is_some()) {
        for phi in &function[header].phis {
            if function.type_of(phi.result) == Type::B64
                && !divergence.facts(phi.result).is_uniform()
                && let Some(steps) = uniform_steps(phi, &definitions, divergence)
            {
                found.push((header, phi.clone(), steps));
            }
        }
    }
    for (header, phi, steps) in &found {
        let [(preheader, start), (latch, _)] = phi.incoming[..] else { continue };
        let distance = function.new_register(Type::B64);
        let mut builder = Builder::new(function, latch);
        let further = steps.iter().fold(distance.into(), |sum, &step| builder.binary(BinaryOp::Add, sum, step));
        builder.block = *header;
        builder.push(Op::Binary(BinaryOp::Add), &[phi.result], &[start, distance.into()]);
        let header = &mut function[*header];
        header.instructions.rotate_right(1);
        header.phis.retain(|other| other.result != phi.result);
        header.phis.push(Phi { result: distance, incoming: vec![(preheader, Operand::b64(0)), (latch, further)] });
    }
    !found.is_empty()
}

/// The uniform values whose sum one round of the loop adds to the phi, if that is all that it does to it.
fn uniform_steps(phi: &Phi, definitions: &Definitions<'_>, divergence: &Divergence) -> Option<Vec<Operand>> {
    let mut steps = Vec::new();
    let mut value = phi.incoming[1].1;
    while value != phi.result.into() {
        let addition = definitions.instruction(value).filter(|each| each.op == Op::Binary(BinaryOp::Add))?;
        let uniform = addition.operands.iter().position(|&operand| divergence.facts(operand).is_uniform())?;
        steps.push(addition.operands[uniform]);
        value = addition.operands[1 - uniform];
        if steps.len() > LONGEST_CHAIN {
            return None;
        }
    }
    Some(steps)
}
