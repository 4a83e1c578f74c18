//! Expressions that append IR, so that the arithmetic of a fetch reads as arithmetic.
//!
//! Operators are those of wrapping unsigned integers; methods named `float_*` treat the same bits as a float.

use std::cell::RefCell;
use std::ops;

use cardless_ptx::ir::{BinaryOp, Builder, Comparison, Number, Op, Operand, Relation, Rounding, Type, UnaryOp};

use super::binding::Field;

/// A builder that many values share.
pub(super) trait Sink {
    fn with(&self, build: &mut dyn FnMut(&mut Builder) -> Operand) -> Operand;
}

impl Sink for RefCell<&mut Builder<'_>> {
    fn with(&self, build: &mut dyn FnMut(&mut Builder) -> Operand) -> Operand {
        build(&mut self.borrow_mut())
    }
}

/// The code of one fetch.
#[derive(Clone, Copy)]
pub(super) struct Code<'a> {
    pub(super) sink: &'a dyn Sink,
    pub(super) handle: Operand,
}

impl<'a> Code<'a> {
    pub(super) fn value(self, input: impl Input) -> Value<'a> {
        Value { sink: self.sink, operand: input.operand() }
    }

    pub(super) fn field(self, field: Field) -> Value<'a> {
        let op = Op::TextureField(field.index());
        self.value(self.sink.with(&mut |builder| builder.value(op, Type::B32, &[self.handle])))
    }

    pub(super) fn load(self, offset: Value<'a>, bytes: u32) -> Value<'a> {
        let (op, ty) = (Op::LoadTexel { bytes: bytes as u8 }, if bytes == 8 { Type::B64 } else { Type::B32 });
        self.value(self.sink.with(&mut |builder| builder.value(op, ty, &[self.handle, offset.operand])))
    }
}

/// A value or a constant.
pub(super) trait Input: Copy {
    fn operand(self) -> Operand;
}

impl Input for Operand {
    fn operand(self) -> Operand {
        self
    }
}

impl Input for u32 {
    fn operand(self) -> Operand {
        Operand::b32(self)
    }
}

impl Input for f32 {
    fn operand(self) -> Operand {
        Operand::f32(self)
    }
}

impl Input for Value<'_> {
    fn operand(self) -> Operand {
        self.operand
    }
}

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    sink: &'a dyn Sink,
    operand: Operand,
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<T: Input> ops::$trait<T> for Value<'_> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(BinaryOp::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or);
operators!(Shl shl ShiftLeft, Shr shr ShiftRightUnsigned);

macro_rules! methods {
    ($($method:ident $op:ident),*) => {$(
        pub(super) fn $method(self, other: impl Input) -> Self {
            self.binary(BinaryOp::$op, other)
        }
    )*};
}

impl<'a> Value<'a> {
    methods!(shift_signed ShiftRightSigned, min_signed MinSigned, max_signed MaxSigned);
    methods!(min_unsigned MinUnsigned, float_mul FloatMul, float_div FloatDiv);

    fn apply(self, op: Op, operands: &[Operand]) -> Self {
        Self { sink: self.sink, operand: self.sink.with(&mut |builder| builder.arithmetic(op, operands)) }
    }

    fn binary(self, op: BinaryOp, other: impl Input) -> Self {
        self.apply(Op::Binary(op), &[self.operand, other.operand()])
    }

    pub(super) fn unary(self, op: UnaryOp) -> Self {
        self.apply(Op::Unary(op), &[self.operand])
    }

    pub(super) fn constant(self, input: impl Input) -> Self {
        Self { sink: self.sink, operand: input.operand() }
    }

    pub(super) fn negated(self) -> Self {
        self.constant(0) - self
    }

    pub(super) fn convert(self, from: Number, to: Number) -> Self {
        self.apply(Op::Convert { from, to }, &[self.operand])
    }

    pub(super) fn to_float(self) -> Self {
        self.convert(Number::S32, Number::F32)
    }

    /// Toward zero. The result is unspecified for a NaN, or if it does not fit.
    pub(super) fn to_integer(self) -> Self {
        self.unary(UnaryOp::FloatTruncate)
    }

    pub(super) fn float_abs(self) -> Self {
        self.unary(UnaryOp::FloatAbs)
    }

    pub(super) fn float_round(self, rounding: Rounding) -> Self {
        self.unary(UnaryOp::FloatRound(rounding))
    }

    pub(super) fn float_mul_add(self, factor: impl Input, addend: impl Input) -> Self {
        self.apply(Op::Fma, &[self.operand, factor.operand(), addend.operand()])
    }

    /// A NaN becomes `least`. This and the next are one instruction each, which the IR's minimum and maximum are not.
    pub(super) fn float_at_least(self, least: impl Input) -> Self {
        self.compare(Comparison::Ordered(Relation::Greater), least).select(self, least)
    }

    pub(super) fn float_at_most(self, greatest: impl Input) -> Self {
        self.compare(Comparison::Ordered(Relation::Less), greatest).select(self, greatest)
    }

    pub(super) fn compare(self, comparison: Comparison, other: impl Input) -> Flag<'a> {
        Flag(self.apply(Op::Compare(comparison), &[self.operand, other.operand()]))
    }

    pub(super) fn signed(self, relation: Relation, other: impl Input) -> Flag<'a> {
        self.compare(Comparison::Signed(relation), other)
    }

    pub(super) fn unsigned(self, relation: Relation, other: impl Input) -> Flag<'a> {
        self.compare(Comparison::Unsigned(relation), other)
    }
}

/// A predicate.
#[derive(Clone, Copy)]
pub(super) struct Flag<'a>(Value<'a>);

impl<'a> Flag<'a> {
    pub(super) fn operand(self) -> Operand {
        self.0.operand
    }

    pub(super) fn select(self, then: impl Input, otherwise: impl Input) -> Value<'a> {
        self.0.apply(Op::Select, &[self.0.operand, then.operand(), otherwise.operand()])
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Of two that may each be known to be false.
    pub(super) fn either(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        first.into_iter().chain(second).reduce(Self::or)
    }
}
