//! The IR as text, for dumps and tests.

use std::fmt::{self, Display, Formatter};

use super::{BlockId, Function, Instruction, Op, Operand, Register, Terminator, Type};

impl Display for Register {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "r{}", self.0)
    }
}

impl Display for BlockId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "block{}", self.0)
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(register) => register.fmt(f),
            Self::Constant(Type::Pred, bits) => (bits != 0).fmt(f),
            Self::Constant(_, bits) if bits < 1 << 16 => bits.fmt(f),
            Self::Constant(_, bits) => write!(f, "{bits:#x}"),
        }
    }
}

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.results.is_empty() {
            write!(f, "{} = ", list(&self.results))?;
        }
        match self.op {
            Op::Unary(op) => write!(f, "{op:?}"),
            Op::Binary(op) => write!(f, "{op:?}"),
            Op::Load(at) => write!(f, "Load.{:?}.{:?}.{}{:+}", at.space, at.order, at.bytes, at.offset),
            Op::Store(at) => write!(f, "Store.{:?}.{:?}.{}{:+}", at.space, at.order, at.bytes, at.offset),
            op => write!(f, "{op:?}"),
        }?;
        write!(f, " {}", list(&self.operands))
    }
}

impl Display for Terminator {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Jump(target) => write!(f, "jump {target}"),
            Self::Branch { condition, then, otherwise } => write!(f, "branch {condition}, {then}, {otherwise}"),
            Self::Switch { index, targets } => write!(f, "switch {index}, {}", list(targets)),
            Self::Return(values) => write!(f, "return {}", list(values)),
            Self::Exit => f.write_str("exit"),
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "function {}({}), frame {}", self.name, list(&self.parameters), self.frame_bytes)?;
        for id in self.block_ids() {
            writeln!(f, "{id}:")?;
            for phi in &self[id].phis {
                let incoming = phi.incoming.iter().map(|(block, value)| format!("{block}: {value}"));
                writeln!(f, "  {} = phi {}", phi.result, list(incoming))?;
            }
            for instruction in &self[id].instructions {
                writeln!(f, "  {instruction}")?;
            }
            writeln!(f, "  {}", self[id].terminator)?;
        }
        Ok(())
    }
}
