//! Integer arithmetic.

use super::{INTEGERS, WORD_INTEGERS};
use crate::error::Result;
use crate::ir::BinaryOp::{self, *};
use crate::ir::{self, Comparison, Operand, Relation, UnaryOp};
use crate::lower::Context;
use crate::syntax::Type::{self, S16, S16x2, S32, S64, U16, U16x2, U32, U64};

const WITH_PAIRS: &[Type] = &[U16, U32, U64, S16, S32, S64, U16x2, S16x2];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Half {
    Low,
    High,
    Both,
}

fn by_sign(ty: Type, signed: BinaryOp, unsigned: BinaryOp) -> BinaryOp {
    if ty.is_signed() { signed } else { unsigned }
}

/// Applies `operation` to operands 1 and 2, or to each half of them for a packed pair.
fn elementwise(
    cx: &mut Context,
    ty: Type,
    operation: impl Fn(&mut Context, Type, [Operand; 2]) -> Operand,
) -> Result<()> {
    let result = if let U16x2 | S16x2 = ty {
        cx.needs(90, (8, 0))?;
        let pairs = cx.sources::<2>(ty)?;
        let halves = [0, 16].map(|start| {
            let elements = pairs.map(|pair| cx.field(pair, start, 16));
            let half = operation(cx, if ty == S16x2 { S16 } else { U16 }, elements);
            cx.truncate(half, 16)
        });
        cx.pack(&halves, 16)
    } else {
        let sources = cx.sources(ty)?;
        let result = operation(cx, ty, sources);
        cx.truncate(result, ty.bits())
    };
    cx.write(0, ty, result)
}

/// `a op b` on signed words, limited to what a word holds.
fn saturating(cx: &mut Context, op: BinaryOp, a: Operand, b: Operand) -> Operand {
    let [a, b] = [a, b].map(|word| cx.unary(UnaryOp::SignExtend, word));
    let exact = cx.binary(op, a, b);
    let raised = cx.binary_with(MaxSigned, exact, i32::MIN as u64);
    let limited = cx.binary_with(MinSigned, raised, i32::MAX as u64);
    cx.unary(UnaryOp::Low, limited)
}

/// `a + b`, or `a - b`, reading and writing the carry flag as asked. As on the card, a subtraction adds the complement,
/// so the flag is set when it does not borrow.
fn with_carry(cx: &mut Context, op: BinaryOp, [a, b]: [Operand; 2], reads: bool, writes: bool) -> Operand {
    let (state, function) = cx.parts();
    let flag = state.carry(function);
    let (generates, propagates) = (Comparison::Unsigned(Relation::Less), Comparison::Unsigned(Relation::Equal));
    let b = if op == Sub { cx.unary(UnaryOp::Not, b) } else { b };
    let carry_in = if reads { flag.into() } else { Operand::pred(op == Sub) };
    let mut sum = cx.binary(Add, a, b);
    if carry_in != Operand::pred(false) {
        let ty = cx.type_of(a);
        let one = cx.number_from(carry_in, ty);
        sum = cx.binary(Add, sum, one);
    }
    if writes {
        let mut carry_out = cx.compare(generates, sum, a);
        if carry_in != Operand::pred(false) {
            let unchanged = cx.compare(propagates, sum, a);
            let wrapped = cx.binary(And, unchanged, carry_in);
            carry_out = cx.binary(Or, carry_out, wrapped);
        }
        cx.assign_at_end(flag, carry_out);
    }
    sum
}

pub(super) fn add(cx: &mut Context) -> Result<()> {
    let op = if cx.opcode().starts_with("add") { Add } else { Sub };
    let (reads_carry, writes_carry) = (cx.opcode().ends_with('c'), cx.take("cc"));
    if reads_carry || writes_carry {
        let ty = cx.take_type(WORD_INTEGERS)?;
        elementwise(cx, ty, |cx, _, sources| with_carry(cx, op, sources, reads_carry, writes_carry))
    } else if cx.take("sat") {
        let ty = cx.take_type(&[S32])?;
        elementwise(cx, ty, |cx, _, [a, b]| saturating(cx, op, a, b))
    } else {
        let ty = cx.take_type(if op == Add { WITH_PAIRS } else { INTEGERS })?;
        elementwise(cx, ty, |cx, _, [a, b]| cx.binary(op, a, b))
    }
}

/// The product and its type. Bits above that type may be set.
fn product(cx: &mut Context, ty: Type, half: Half) -> Result<(Operand, Type)> {
    let [a, b] = cx.sources(ty)?;
    Ok(match (half, ty) {
        (Half::Low, _) => (cx.binary(Mul, a, b), ty),
        (_, U16 | S16) => {
            let [a, b] = [a, b].map(|value| cx.extend(value, ty));
            let whole = cx.binary(Mul, a, b);
            if half == Half::High { (cx.field(whole, 16, 16), ty) } else { (whole, if ty == S16 { S32 } else { U32 }) }
        }
        (Half::High, _) => (cx.binary(by_sign(ty, MulHighSigned, MulHighUnsigned), a, b), ty),
        (Half::Both, _) => {
            let [a, b] = [a, b].map(|value| cx.widen(value, ty));
            (cx.binary(Mul, a, b), if ty == S32 { S64 } else { U64 })
        }
    })
}

pub(super) fn multiply(cx: &mut Context) -> Result<()> {
    let adds = cx.opcode() != "mul";
    let half = cx.require_one(&[("lo", Half::Low), ("hi", Half::High), ("wide", Half::Both)])?;
    let (reads_carry, writes_carry) = (cx.opcode() == "madc", adds && cx.take("cc"));
    let carries = reads_carry || writes_carry;
    let saturates = adds && !carries && half == Half::High && cx.take("sat");
    let ty = cx.take_type(match half {
        Half::Both if carries => return Err(cx.error("it needs .lo or .hi")),
        Half::Both => &[U16, U32, S16, S32],
        _ if carries => WORD_INTEGERS,
        _ if saturates => &[S32],
        _ => INTEGERS,
    })?;
    let (mut result, ty) = product(cx, ty, half)?;
    if adds {
        let addend = cx.source(3, ty)?;
        result = match (carries, saturates) {
            (true, _) => with_carry(cx, Add, [result, addend], reads_carry, writes_carry),
            (_, true) => saturating(cx, Add, result, addend),
            _ => cx.binary(Add, result, addend),
        };
    }
    let result = cx.truncate(result, ty.bits());
    cx.write(0, ty, result)
}

pub(super) fn multiply_24(cx: &mut Context) -> Result<()> {
    let (high, adds) = (cx.require_one(&[("lo", false), ("hi", true)])?, cx.opcode() == "mad24");
    let saturates = adds && high && cx.take("sat");
    let ty = cx.take_type(if saturates { &[S32] } else { &[U32, S32] })?;
    let [a, b] = cx.sources(ty)?.map(|word| if ty == S32 { cx.sign_extend(word, 24) } else { cx.truncate(word, 24) });
    let mut result = if high {
        let [a, b] = [a, b].map(|value| cx.binary_with(ShiftLeft, value, 8));
        cx.binary(by_sign(ty, MulHighSigned, MulHighUnsigned), a, b)
    } else {
        cx.binary(Mul, a, b)
    };
    if adds {
        let addend = cx.source(3, ty)?;
        result = if saturates { saturating(cx, Add, result, addend) } else { cx.binary(Add, result, addend) };
    }
    cx.write(0, ty, result)
}

pub(super) fn divide(cx: &mut Context) -> Result<()> {
    let ty = cx.take_type(INTEGERS)?;
    let op =
        if cx.opcode() == "div" { by_sign(ty, DivSigned, DivUnsigned) } else { by_sign(ty, RemSigned, RemUnsigned) };
    elementwise(cx, ty, |cx, ty, sources| {
        let [a, b] = sources.map(|value| cx.extend(value, ty));
        cx.binary(op, a, b)
    })
}

pub(super) fn extreme(cx: &mut Context) -> Result<()> {
    let rectifies = cx.take("relu");
    if rectifies {
        cx.needs(90, (8, 0))?;
    }
    let ty = cx.take_type(if rectifies { &[S32, S16x2] } else { WITH_PAIRS })?;
    let op =
        if cx.opcode() == "min" { by_sign(ty, MinSigned, MinUnsigned) } else { by_sign(ty, MaxSigned, MaxUnsigned) };
    elementwise(cx, ty, |cx, ty, sources| {
        let [a, b] = sources.map(|value| cx.extend(value, ty));
        let result = cx.binary(op, a, b);
        if rectifies { cx.binary_with(MaxSigned, result, 0) } else { result }
    })
}

pub(super) fn negate(cx: &mut Context) -> Result<()> {
    let ty = cx.take_type(&[S16, S32, S64])?;
    let value = cx.source(1, ty)?;
    let value = cx.extend(value, ty);
    let zero = Operand::constant(cx.type_of(value), 0);
    let negated = cx.binary(Sub, zero, value);
    let result = if cx.opcode() == "abs" { cx.binary(MaxSigned, value, negated) } else { negated };
    let result = cx.truncate(result, ty.bits());
    cx.write(0, ty, result)
}

pub(super) fn absolute_difference(cx: &mut Context) -> Result<()> {
    let ty = cx.take_type(INTEGERS)?;
    let addend = cx.source(3, ty)?;
    elementwise(cx, ty, |cx, ty, sources| {
        let [a, b] = sources.map(|value| cx.extend(value, ty));
        let greater = cx.binary(by_sign(ty, MaxSigned, MaxUnsigned), a, b);
        let lesser = cx.binary(by_sign(ty, MinSigned, MinUnsigned), a, b);
        let difference = cx.binary(Sub, greater, lesser);
        cx.binary(Add, difference, addend)
    })
}

pub(super) fn dot_product(cx: &mut Context) -> Result<()> {
    cx.needs(61, (5, 0))?;
    let (terms, first_byte) =
        if cx.opcode() == "dp4a" { (4, 0) } else { (2, cx.require_one(&[("lo", 0), ("hi", 2)])?) };
    let (a_type, b_type) = (cx.take_type(&[U32, S32])?, cx.take_type(&[U32, S32])?);
    let [a, b, mut sum] = cx.sources(U32)?;
    let element = |cx: &mut Context, word, ty: Type, index: u32, bits: u32| {
        if !ty.is_signed() {
            return cx.field(word, index * bits, bits);
        }
        let raised = cx.binary_with(ShiftLeft, word, (ir::Type::B32.bits() - bits - index * bits).into());
        cx.binary_with(ShiftRightSigned, raised, (32 - bits).into())
    };
    for index in 0..terms {
        let (a, b) = (element(cx, a, a_type, index, 32 / terms), element(cx, b, b_type, first_byte + index, 8));
        let term = cx.binary(Mul, a, b);
        sum = cx.binary(Add, sum, term);
    }
    cx.write(0, U32, sum)
}
