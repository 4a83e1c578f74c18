//! Values whose operators append IR, so that an expansion reads as its formula.

use std::cell::RefCell;
use std::ops;

use crate::ir::{BinaryOp, Builder, Comparison, Number, Op, Operand, Relation, Rounding, Type, UnaryOp};

/// Appends the operations that `body` applies to `operands`, and returns its result.
pub(super) fn formula<const N: usize>(
    builder: &mut Builder<'_>,
    operands: [Operand; N],
    body: impl for<'a> FnOnce([Bits<'a>; N]) -> Bits<'a>,
) -> Operand {
    let builder = RefCell::new(builder);
    body(operands.map(|operand| Bits { code: &builder, operand })).operand
}

/// A builder that many values can share.
trait Code {
    fn append(&self, op: Op, operands: &[Operand]) -> Operand;
    fn type_of(&self, operand: Operand) -> Type;
}

impl Code for RefCell<&mut Builder<'_>> {
    fn append(&self, op: Op, operands: &[Operand]) -> Operand {
        self.borrow_mut().arithmetic(op, operands)
    }

    fn type_of(&self, operand: Operand) -> Type {
        self.borrow().type_of(operand)
    }
}

/// An integer or a predicate. `>>` fills with zeros.
#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    code: &'a dyn Code,
    operand: Operand,
}

/// A float of single or double precision. Comparisons are false for a NaN.
#[derive(Clone, Copy)]
pub(super) struct Float<'a>(Bits<'a>);

/// A value of the kind `V`, or a literal that takes the width of the value beside it.
pub(super) trait Like<V> {
    fn beside(self, other: V) -> V;
}

impl<'a> Like<Bits<'a>> for Bits<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> Like<Bits<'a>> for u64 {
    fn beside(self, other: Bits<'a>) -> Bits<'a> {
        other.with(Operand::constant(other.ty(), self))
    }
}

impl<'a> Like<Float<'a>> for Float<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> Like<Float<'a>> for f64 {
    fn beside(self, other: Float<'a>) -> Float<'a> {
        Float(other.0.with(if other.0.ty() == Type::B64 { Operand::f64(self) } else { Operand::f32(self as f32) }))
    }
}

impl<'a> Bits<'a> {
    /// Another value in the same formula.
    pub(super) fn with(self, operand: Operand) -> Self {
        Self { operand, ..self }
    }

    /// A constant of this value's type.
    pub(super) fn constant(self, bits: u64) -> Self {
        bits.beside(self)
    }

    pub(super) fn ty(self) -> Type {
        self.code.type_of(self.operand)
    }

    pub(super) fn as_constant(self) -> Option<u64> {
        self.operand.as_constant()
    }

    pub(super) fn float(self) -> Float<'a> {
        Float(self)
    }

    pub(super) fn apply(op: Op, operands: &[Self]) -> Self {
        let plain: smallvec::SmallVec<[Operand; 3]> = operands.iter().map(|value| value.operand).collect();
        operands[0].with(operands[0].code.append(op, &plain))
    }

    pub(super) fn unary(self, op: UnaryOp) -> Self {
        Self::apply(Op::Unary(op), &[self])
    }

    pub(super) fn binary(self, op: BinaryOp, other: impl Like<Self>) -> Self {
        Self::apply(Op::Binary(op), &[self, other.beside(self)])
    }

    pub(super) fn compare(self, comparison: Comparison, other: impl Like<Self>) -> Self {
        Self::apply(Op::Compare(comparison), &[self, other.beside(self)])
    }

    pub(super) fn convert(self, from: Number, to: Number) -> Self {
        Self::apply(Op::Convert { from, to }, &[self])
    }

    pub(super) fn replaced_if(self, condition: Self, other: impl Like<Self>) -> Self {
        Self::apply(Op::Select, &[condition, other.beside(self), self])
    }

    /// As [`Self::replaced_if`] the other way round, for a condition that nearly always holds.
    pub(super) fn usually(self, condition: Self, otherwise: Self) -> Self {
        otherwise.replaced_if(condition.unary(UnaryOp::Usually), self)
    }

    /// One word if this predicate holds, and another if it does not.
    pub(super) fn choose(self, then: u32, otherwise: u32) -> Self {
        self.with(Operand::b32(otherwise)).replaced_if(self, u64::from(then))
    }

    pub(super) fn equals(self, other: impl Like<Self>) -> Self {
        self.compare(Comparison::Unsigned(Relation::Equal), other)
    }

    pub(super) fn below(self, other: impl Like<Self>) -> Self {
        self.compare(Comparison::Unsigned(Relation::Less), other)
    }

    pub(super) fn is_negative(self) -> Self {
        self.compare(Comparison::Signed(Relation::Less), 0)
    }

    pub(super) fn shift_signed(self, amount: u32) -> Self {
        self.shift(BinaryOp::ShiftRightSigned, amount)
    }

    fn shift(self, op: BinaryOp, amount: u32) -> Self {
        if amount == 0 { self } else { self.binary(op, self.with(Operand::b32(amount))) }
    }

    /// The `width` bits from `start` on, extended to the value's own type.
    pub(super) fn field(self, start: u32, width: u32, signed: bool) -> Self {
        let bits = self.ty().bits();
        if signed {
            (self << (bits - start - width)).shift_signed(bits - width)
        } else if start + width == bits {
            self >> start
        } else {
            (self >> start) & ((1 << width) - 1)
        }
    }

    /// From `B32` to `B64`.
    pub(super) fn extend(self, signed: bool) -> Self {
        self.unary(if signed { UnaryOp::SignExtend } else { UnaryOp::ZeroExtend })
    }

    /// This signed value, brought into the range of a narrower integer.
    pub(super) fn saturate(self, width: u32, signed: bool) -> Self {
        let greatest = u64::MAX >> (64 - width + u32::from(signed));
        self.binary(BinaryOp::MaxSigned, if signed { !greatest } else { 0 }).binary(BinaryOp::MinSigned, greatest)
    }
}

impl<'a> Float<'a> {
    pub(super) fn bits(self) -> Bits<'a> {
        self.0
    }

    pub(super) fn abs(self) -> Self {
        Self(self.0.unary(UnaryOp::FloatAbs))
    }

    pub(super) fn round(self, rounding: Rounding) -> Self {
        Self(self.0.unary(UnaryOp::FloatRound(rounding)))
    }

    pub(super) fn flush_if(self, flush: bool) -> Self {
        if flush { Self(self.0.unary(UnaryOp::FloatFlush)) } else { self }
    }

    pub(super) fn mul_add(self, factor: impl Like<Self>, addend: impl Like<Self>) -> Self {
        Self(Bits::apply(Op::Fma, &[self.0, factor.beside(self).0, addend.beside(self).0]))
    }

    pub(super) fn less(self, other: impl Like<Self>) -> Bits<'a> {
        self.0.compare(Comparison::Ordered(Relation::Less), other.beside(self).0)
    }

    pub(super) fn greater(self, other: impl Like<Self>) -> Bits<'a> {
        other.beside(self).less(self)
    }

    pub(super) fn is_nan(self) -> Bits<'a> {
        self.0.compare(Comparison::EitherNan, self.0)
    }

    pub(super) fn replaced_if(self, condition: Bits<'a>, other: impl Like<Self>) -> Self {
        Self(self.0.replaced_if(condition, other.beside(self).0))
    }

    /// A NaN stays, which makes this and [`Self::at_most`] one instruction on most processors.
    pub(super) fn at_least(self, bound: impl Like<Self> + Copy) -> Self {
        self.replaced_if(self.less(bound), bound)
    }

    pub(super) fn at_most(self, bound: impl Like<Self> + Copy) -> Self {
        self.replaced_if(self.greater(bound), bound)
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident = $integer:ident $(or $float:ident)?;)*) => {$(
        impl<'a, R: Like<Bits<'a>>> ops::$operator<R> for Bits<'a> {
            type Output = Self;

            fn $method(self, other: R) -> Self {
                self.binary(BinaryOp::$integer, other)
            }
        }

        $(impl<'a, R: Like<Float<'a>>> ops::$operator<R> for Float<'a> {
            type Output = Self;

            fn $method(self, other: R) -> Self {
                Self(self.0.binary(BinaryOp::$float, other.beside(self).0))
            }
        })?
    )*};
}

operators! {
    Add::add = Add or FloatAdd;
    Sub::sub = Sub or FloatSub;
    Mul::mul = Mul or FloatMul;
    Div::div = DivUnsigned or FloatDiv;
    BitAnd::bitand = And;
    BitOr::bitor = Or;
    BitXor::bitxor = Xor;
}

impl ops::Shl<u32> for Bits<'_> {
    type Output = Self;

    fn shl(self, amount: u32) -> Self {
        self.shift(BinaryOp::ShiftLeft, amount)
    }
}

impl ops::Shr<u32> for Bits<'_> {
    type Output = Self;

    fn shr(self, amount: u32) -> Self {
        self.shift(BinaryOp::ShiftRightUnsigned, amount)
    }
}

impl ops::Not for Bits<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(UnaryOp::Not)
    }
}

impl ops::Neg for Float<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.unary(UnaryOp::FloatNegate))
    }
}
