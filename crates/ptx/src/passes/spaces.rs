//! Gives a generic access the space that its address was made in, where that can be traced. Takes and leaves SSA.

use super::inline::rewrite;
use crate::ir::{BinaryOp, Function, Op, Operand, Space, Type, UnaryOp};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Unvisited,
    Window(Space),
    /// An offset, a global address, or an address of unknown or mixed origin.
    Other,
}

impl Origin {
    fn of_address(address: u64) -> Self {
        match Space::of_generic(address).0 {
            Space::Global => Self::Other,
            space => Self::Window(space),
        }
    }

    fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unvisited, known) | (known, Self::Unvisited) => known,
            _ if self == other => self,
            _ => Self::Other,
        }
    }
}

pub(super) fn infer_spaces(function: &mut Function) {
    let mut origins = vec![Origin::Unvisited; function.registers.len()];
    let origin = |origins: &[Origin], operand: Operand| match operand {
        Operand::Register(register) => origins[register.index()],
        Operand::Constant(_, bits) => Origin::of_address(bits),
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in &function.blocks {
            for phi in &block.phis {
                let before = origins[phi.result.index()];
                let merged =
                    phi.incoming.iter().fold(before, |merged, &(_, value)| merged.merge(origin(&origins, value)));
                changed |= std::mem::replace(&mut origins[phi.result.index()], merged) != merged;
            }
            for instruction in &block.instructions {
                let of = |position: usize| origin(&origins, instruction.operands[position]);
                let found = match (instruction.op, &instruction.operands[..]) {
                    (Op::Binary(BinaryOp::Join), &[_, Operand::Constant(_, high)]) => Origin::of_address(high << 32),
                    (Op::Binary(BinaryOp::Add), _) if of(0) == Origin::Other => of(1),
                    (Op::Binary(BinaryOp::Add | BinaryOp::Sub), _) if of(1) == Origin::Other => of(0),
                    (Op::Binary(BinaryOp::Or), &[_, Operand::Constant(_, bits)]) if bits <= Type::B32.mask() => of(0),
                    (Op::Binary(BinaryOp::And), &[_, Operand::Constant(_, bits)]) if !bits <= Type::B32.mask() => of(0),
                    (Op::Select, _) => of(1).merge(of(2)),
                    _ => Origin::Other,
                };
                instruction.results.iter().for_each(|result| origins[result.index()] = found);
            }
        }
    }
    rewrite(function, |builder, mut instruction| {
        if let Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) = &mut instruction.op
            && access.space == Space::Generic
            && let Origin::Window(space) = origin(&origins, instruction.operands[0])
        {
            access.space = space;
            instruction.operands[0] = builder.unary(UnaryOp::Low, instruction.operands[0]);
        }
        Some(instruction)
    });
}
