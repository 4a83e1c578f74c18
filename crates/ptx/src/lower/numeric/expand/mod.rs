//! Spells out float arithmetic in operations that vectorise.
//!
//! An instruction is first lowered to one [`RareOp::Arithmetic`], which keeps its modifiers in sight. Once its function
//! is whole, constants are folded and products fused with sums, and then each operation is replaced by ordinary ones.

mod arithmetic;
mod constants;
pub(super) mod formats;
mod fusion;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;

use super::approximations;
use super::formula::formula;
use crate::ir::rare::{Arithmetic, Clamp, Format};
use crate::ir::{Builder, Function, Instruction, Op, Operand, RareOp, Register};
use arithmetic::Promise;

pub(crate) fn finish(function: &mut Function, optimise: bool) {
    if !function.instructions().any(|instruction| matches!(instruction.op, Op::Rare(_))) {
        return;
    }
    if optimise {
        constants::fold(function);
        fusion::fuse(function);
    }
    for block in function.block_ids() {
        if function[block].instructions.iter().any(|instruction| matches!(instruction.op, Op::Rare(_))) {
            expand_block(&mut Builder::new(function, block));
        }
    }
}

fn as_arithmetic(instruction: &Instruction) -> Option<Arithmetic> {
    match instruction.op {
        Op::Rare(RareOp::Arithmetic(op)) => Some(op),
        _ => None,
    }
}

fn expand_block(builder: &mut Builder<'_>) {
    let mut promises = FxHashMap::<Register, Promise>::default();
    for instruction in std::mem::take(&mut builder.function[builder.block].instructions) {
        let promise_of = |operand: Operand| operand.as_register().and_then(|register| promises.get(&register).copied());
        let op = as_arithmetic(&instruction);
        let promise = match op {
            Some(op) if op.format == Format::F32 => {
                Some(Promise { flushed: op.flush, saturated: op.clamp == Clamp::Unit })
            }
            None if matches!(instruction.op, Op::Rare(RareOp::Approximate(op)) if op.flush) => {
                Some(Promise { flushed: true, saturated: false })
            }
            None if instruction.op == Op::Move => promise_of(instruction.operands[0]),
            _ => None,
        };
        let results = instruction.results.clone();
        if let Some(op) = op {
            let operands =
                std::array::from_fn(|index| *instruction.operands.get(index).unwrap_or(&instruction.operands[0]));
            let known =
                operands.map(|operand| promise_of(operand).filter(|_| op.format == Format::F32).unwrap_or_default());
            builder.location = instruction.location;
            assign_formula(builder, results[0], |builder| {
                formula(builder, operands, |operands| arithmetic::expand(op, operands, known))
            });
        } else if let Op::Rare(RareOp::Approximate(op)) = instruction.op {
            builder.location = instruction.location;
            assign_formula(builder, results[0], |builder| {
                formula(builder, [instruction.operands[0]], |[x]| approximations::expand(op, x.float()).bits())
            });
        } else {
            builder.function[builder.block].instructions.push(instruction);
        }
        for result in results {
            match promise {
                Some(promise) => promises.insert(result, promise),
                None => promises.remove(&result),
            };
        }
    }
}

/// Spares the interpreter a move where the formula's last operation can write the register itself.
fn assign_formula(builder: &mut Builder<'_>, register: Register, formula: impl FnOnce(&mut Builder<'_>) -> Operand) {
    let first_new = builder.function.registers.len();
    let value = formula(builder);
    let last = builder.function[builder.block].instructions.last_mut().map(|last| &mut last.results[..]);
    match (last, value) {
        (Some([result]), Operand::Register(value)) if *result == value && value.index() >= first_new => {
            *result = register;
            builder.function.registers.truncate(value.index());
        }
        _ => builder.assign(register, value),
    }
}
