//! Float arithmetic in any format, with any of PTX's modifiers.

use super::{Exact, Format};
use crate::ir::{BinaryOp, Op, Rounding, Type, UnaryOp, evaluate};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// Only applies the modifiers.
    Identity,
    Negate,
    Abs,
    Sqrt,
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Fma,
}

impl Operation {
    pub(crate) const fn operand_count(self) -> usize {
        match self {
            Self::Identity | Self::Negate | Self::Abs | Self::Sqrt => 1,
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Min | Self::Max => 2,
            Self::Fma => 3,
        }
    }

    /// The IR's own operation, which rounds to nearest.
    pub(crate) const fn native(self) -> Op {
        match self {
            Self::Identity => Op::Move,
            Self::Negate => Op::Unary(UnaryOp::FloatNegate),
            Self::Abs => Op::Unary(UnaryOp::FloatAbs),
            Self::Sqrt => Op::Unary(UnaryOp::FloatSqrt),
            Self::Add => Op::Binary(BinaryOp::FloatAdd),
            Self::Sub => Op::Binary(BinaryOp::FloatSub),
            Self::Mul => Op::Binary(BinaryOp::FloatMul),
            Self::Div => Op::Binary(BinaryOp::FloatDiv),
            Self::Min => Op::Binary(BinaryOp::FloatMin),
            Self::Max => Op::Binary(BinaryOp::FloatMax),
            Self::Fma => Op::Fma,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Clamp {
    None,
    /// `.sat`: between 0 and 1, and 0 for a NaN.
    Unit,
    /// `.relu`: not below 0.
    Positive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arithmetic {
    pub operation: Operation,
    pub format: Format,
    /// Two 16-bit values in each operand.
    pub packed: bool,
    pub rounding: Rounding,
    /// `.ftz`: subnormal operands and results are zero.
    pub flush: bool,
    pub clamp: Clamp,
    /// The instruction named no rounding mode, so a product and a sum may become one operation.
    pub fusable: bool,
}

impl Arithmetic {
    pub const fn new(operation: Operation, format: Format) -> Self {
        let (rounding, clamp) = (Rounding::Nearest, Clamp::None);
        Self { operation, format, packed: false, rounding, flush: false, clamp, fusable: false }
    }

    pub(super) fn evaluate(self, operands: &[u64]) -> u64 {
        let part = |shift: u32| {
            let mut values = [0.0; 3];
            for (value, &bits) in values.iter_mut().zip(operands) {
                *value = self.format.decode(if self.flush { self.format.flush(bits >> shift) } else { bits >> shift });
            }
            self.clamped(self.rounded(values))
        };
        if self.packed { part(16) << 16 | part(0) } else { part(0) }
    }

    fn rounded(self, values: [f64; 3]) -> u64 {
        if let Some(exact) = self.exact(values) {
            return self.format.round(exact, self.rounding, self.flush);
        }
        let [a, b, c] = values.map(f64::to_bits);
        let double = evaluate(self.operation.native(), Type::B64, &[a, b, c]);
        if self.format == Format::F64 { double } else { self.format.encode(f64::from_bits(double), self.rounding) }
    }

    /// The result, unless it needs no rounding: then double precision gives it.
    fn exact(self, values: [f64; 3]) -> Option<Exact> {
        if !values[..self.operation.operand_count()].iter().all(|value| value.is_finite()) {
            return None;
        }
        let [a, b, c] = values.map(Exact::from);
        match self.operation {
            Operation::Add => Some(a.plus(b, self.rounding)),
            Operation::Sub => Some(a.plus(Exact::from(-values[1]), self.rounding)),
            Operation::Mul => Some(a.times(b)),
            Operation::Fma => Some(a.times(b).plus(c, self.rounding)),
            Operation::Div if values[1] != 0.0 => Some(a.over(b)),
            Operation::Sqrt if values[0] > 0.0 => Some(a.square_root()),
            _ => None,
        }
    }

    fn clamped(self, bits: u64) -> u64 {
        match self.clamp {
            Clamp::Unit if self.format.decode(bits) > 0.0 => bits.min(self.format.one()),
            Clamp::Unit => 0,
            Clamp::Positive if self.format.decode(bits) <= 0.0 => 0,
            Clamp::Positive | Clamp::None => bits,
        }
    }
}
