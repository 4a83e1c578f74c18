//! Gives a generic access its space, where its address proves it. Takes SSA, and leaves register form.
//!
//! A sum proves nothing: a pointer into one space plus a distance may lie in any other. Compiled code finds such an
//! address's space as it runs, which is slow only for local memory. So a sum that may be local gets a test.

use super::inline::rewrite;
use crate::ir::{BinaryOp, Comparison, Function, Op, Operand, Relation, Space, Terminator, UnaryOp};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Unvisited,
    Window(Space),
    /// Computed from a local address.
    LikelyLocal,
    Other,
}

impl Origin {
    fn of_address(address: u64) -> Self {
        match Space::of_generic(address).0 {
            Space::Global => Self::Other,
            space => Self::Window(space),
        }
    }

    fn may_be_local(self) -> bool {
        matches!(self, Self::Window(Space::Local) | Self::LikelyLocal)
    }

    fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unvisited, known) | (known, Self::Unvisited) => known,
            _ if self == other => self,
            _ if self.may_be_local() || other.may_be_local() => Self::LikelyLocal,
            _ => Self::Other,
        }
    }
}

fn origin(origins: &[Origin], operand: Operand) -> Origin {
    match operand {
        Operand::Register(register) => origins[register.index()],
        Operand::Constant(_, bits) => Origin::of_address(bits),
    }
}

fn trace(function: &Function) -> Vec<Origin> {
    use BinaryOp::{Add, And, Join, Or, Sub};
    let (mut origins, mut changed) = (vec![Origin::Unvisited; function.registers.len()], true);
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
                    (Op::Binary(Join), &[_, Operand::Constant(_, high)]) => Origin::of_address(high << 32),
                    (Op::Binary(Add | Sub | And | Or), _) if of(0).may_be_local() || of(1).may_be_local() => {
                        Origin::LikelyLocal
                    }
                    (Op::Select, _) => of(1).merge(of(2)),
                    _ => Origin::Other,
                };
                instruction.results.iter().for_each(|result| origins[result.index()] = found);
            }
        }
    }
    origins
}

pub(super) fn infer_spaces(function: &mut Function) {
    let origins = trace(function);
    rewrite(function, |builder, generic| {
        let mut placed = generic.clone();
        let (Op::Load(access) | Op::Store(access) | Op::Atomic(access, _)) = &mut placed.op else {
            return Some(generic);
        };
        let address = generic.operands[0];
        let (space, is_proved) = match origin(&origins, address) {
            _ if access.space != Space::Generic => return Some(generic),
            Origin::Window(space) => (space, true),
            Origin::LikelyLocal => (Space::Local, false),
            Origin::Unvisited | Origin::Other => return Some(generic),
        };
        access.space = space;
        placed.operands[0] = builder.unary(UnaryOp::Low, address);
        let Some(window) = space.window().filter(|_| !is_proved) else { return Some(placed) };
        let high = builder.unary(UnaryOp::High, address);
        let condition = builder.compare(Comparison::Unsigned(Relation::Equal), high, window);
        let [then, otherwise, after] = [(); 3].map(|()| builder.function.new_block());
        builder.finish_block(Terminator::Branch { condition, then, otherwise }, after);
        for (block, access) in [(then, placed), (otherwise, generic)] {
            builder.function[block].instructions.push(access);
            builder.function[block].terminator = Terminator::Jump(after);
        }
        None
    });
}
