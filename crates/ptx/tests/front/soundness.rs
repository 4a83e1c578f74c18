//! What the engines take for granted in a function in register form.

use cardless_ptx::ir::{BinaryOp, Function, Instruction, Op, Operand, Terminator, Type, UnaryOp};

pub fn check(function: &Function) -> Result<(), String> {
    for block in &function.blocks {
        if let Some(instruction) = block.instructions.iter().find(|instruction| !is_well_typed(function, instruction)) {
            return Err(format!("`{instruction}` has the wrong types"));
        }
        let wanted = if let Terminator::Branch { .. } = block.terminator { Type::Pred } else { Type::B32 };
        let typed = block.terminator.operands().iter().all(|&operand| function.type_of(operand) == wanted);
        if !typed
            || block.terminator.successors().iter().any(|next| !(1..function.blocks.len()).contains(&next.index()))
        {
            return Err(format!("`{}` is unsound", block.terminator));
        }
    }
    Ok(())
}

fn is_well_typed(function: &Function, instruction: &Instruction) -> bool {
    use BinaryOp::{And, Join, Or, ShiftLeft, ShiftRightSigned, ShiftRightUnsigned, Xor};
    let operands: Vec<_> = instruction.operands.iter().map(|&operand| function.type_of(operand)).collect();
    let results: Vec<_> = instruction.results.iter().map(|&result| function.type_of(result)).collect();
    let all = |types: &[Type], ty| types.iter().all(|&each| each == ty);
    let operands_fit = match instruction.op {
        Op::Select => operands[0] == Type::Pred && operands[1] == operands[2],
        Op::Binary(ShiftLeft | ShiftRightSigned | ShiftRightUnsigned) => operands[1] == Type::B32,
        Op::Binary(And | Or | Xor) => operands[0] == operands[1],
        Op::Binary(Join) | Op::FunnelLeft | Op::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend) => {
            all(&operands, Type::B32)
        }
        Op::Unary(UnaryOp::Low | UnaryOp::High) => operands == [Type::B64],
        Op::Binary(_) | Op::Compare(_) | Op::Fma => operands[0] != Type::Pred && all(&operands, operands[0]),
        Op::Convert { from, .. } => operands == [from.storage()],
        Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) => {
            let element = access.element_type();
            operands[0] == access.space.address_type() && all(&operands[1..], element) && all(&results, element)
        }
        Op::Call(_) => all(&operands, Type::B32) && all(&results, Type::B32),
        _ => true,
    };
    let decides_result = usize::from(instruction.op == Op::Select);
    let result_fits =
        !instruction.op.is_arithmetic() || results == [instruction.op.result_type(operands[decides_result])];
    let is_clean = |operand: &Operand| !matches!(*operand, Operand::Constant(ty, bits) if bits > ty.mask());
    operands_fit && result_fits && instruction.operands.iter().all(is_clean)
}
