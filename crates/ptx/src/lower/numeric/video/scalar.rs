//! Video instructions on one byte, half or word, computed in 64 bits.
//!
//! Hopper has none of them. Its compiler puts sequences in their place that differ from the PTX manual in the corners,
//! and the comments here say where.

use super::{Operation, take_signs};
use crate::error::Result;
use crate::ir::{BinaryOp, Operand, UnaryOp};
use crate::lower::Context;
use crate::lower::numeric::formula::{Bits, formula};
use crate::syntax::Type;

/// The bits that a selector such as `.b2` or `.h1` names.
#[derive(Clone, Copy)]
struct Part {
    start: u32,
    width: u32,
}

impl Part {
    fn take(cx: &mut Context<'_, '_>, operand: usize) -> Result<Self> {
        let (width, index) = match cx.take_selector(operand).map(str::as_bytes) {
            None => (32, b'0'),
            Some(&[b'b', index @ b'0'..=b'3']) => (8, index),
            Some(&[b'h', index @ b'0'..=b'1']) => (16, index),
            Some(_) => return Err(cx.error("a selector is one of .b0 .b1 .b2 .b3 .h0 .h1")),
        };
        Ok(Self { start: width * u32::from(index - b'0'), width })
    }

    fn of(self, word: Bits<'_>, signed: bool) -> Bits<'_> {
        word.field(self.start, self.width, signed)
    }
}

pub(super) fn arithmetic(cx: &mut Context<'_, '_>, name: &str) -> Result<()> {
    let operation = Operation::take(cx, name)?;
    let compares = matches!(operation, Operation::Compare(_));
    let (signs, saturates) = (take_signs(cx, !compares)?, !compares && cx.take("sat"));
    with_second_step(cx, signs, |[a, b], width| {
        let exact = operation.apply(a, b);
        let value = match (saturates, width) {
            (false, _) => exact,
            // An unsigned word is not limited from above.
            (true, 32) if !signs[0] => exact.binary(BinaryOp::MaxSigned, 0),
            (true, _) => saturate(exact, width, signs[0]),
        };
        // A sum or a difference wraps to a signed word before the second step.
        if matches!(operation, Operation::Add | Operation::Sub) { value.field(0, 32, true) } else { value }
    })
}

pub(super) fn shift(cx: &mut Context<'_, '_>, direction: BinaryOp) -> Result<()> {
    let (signs, saturates) = (take_signs(cx, true)?, cx.take("sat"));
    if signs[2] {
        return Err(cx.error("the amount of a shift is .u32"));
    }
    let (limit, bound) = cx.require_one(&[("clamp", (BinaryOp::MinUnsigned, 32)), ("wrap", (BinaryOp::And, 31))])?;
    with_second_step(cx, signs, |[a, b], width| {
        let value = a.binary(direction, b.unary(UnaryOp::Low).binary(limit, bound));
        // Saturation sees only 34 bits.
        if saturates { saturate(value.field(0, 34, true), width, signs[0]) } else { value }
    })
}

/// In a byte or a half, a negative value saturates to the greatest one.
fn saturate(value: Bits<'_>, width: u32, signed: bool) -> Bits<'_> {
    match width {
        32 => value.saturate(width, signed),
        _ => value.binary(BinaryOp::MinUnsigned, (1 << (width - u32::from(signed))) - 1),
    }
}

/// Applies `first_step` to two sources and the width of its result, and then combines that with any third source.
fn with_second_step(
    cx: &mut Context<'_, '_>,
    [signed, a_signed, b_signed]: [bool; 3],
    first_step: impl for<'a> Fn([Bits<'a>; 2], u32) -> Bits<'a>,
) -> Result<()> {
    let (least, greatest) = if signed {
        (BinaryOp::MinSigned, BinaryOp::MaxSigned)
    } else {
        (BinaryOp::MinUnsigned, BinaryOp::MaxUnsigned)
    };
    let (target, a_part, b_part) = (Part::take(cx, 0)?, Part::take(cx, 1)?, Part::take(cx, 2)?);
    let merges = target.width < 32;
    let second = if merges { None } else { cx.take_one(&[("add", BinaryOp::Add), ("min", least), ("max", greatest)]) };
    let [a, b] = cx.sources(Type::U32)?;
    let c = if merges || second.is_some() { cx.source(3, Type::U32)? } else { Operand::b32(0) };
    let result = formula(cx, [a, b, c], |[a, b, c]| {
        let sources = [a_part.of(a, a_signed).extend(a_signed), b_part.of(b, b_signed).extend(b_signed)];
        let value = first_step(sources, target.width);
        let word = second.map_or(value, |op| value.binary(op, c.extend(signed))).unary(UnaryOp::Low);
        if !merges {
            return word;
        }
        // The upper half is taken from where it stands in the result, and is not moved there.
        let placed = if target.width == 8 { word << target.start } else { word };
        let mask = ((1 << target.width) - 1) << target.start;
        placed & mask | c & !mask
    });
    cx.write(0, Type::U32, result)
}

pub(super) fn multiply_add(cx: &mut Context<'_, '_>) -> Result<()> {
    let [_, a_signed, b_signed] = take_signs(cx, true)?;
    let (plus_one, saturates) = (cx.take("po"), cx.take("sat"));
    let scale = cx.take_one(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0);
    let [a_negated, b_negated, c_negated] = [1, 2, 3].map(|operand| !plus_one && cx.take_minus(operand));
    let product_negated = a_negated != b_negated;
    if product_negated && c_negated {
        return Err(cx.error("the product and the addend cannot both be negated"));
    }
    let signed = a_signed || b_signed || product_negated || c_negated;
    let (a_part, b_part, operands) = (Part::take(cx, 1)?, Part::take(cx, 2)?, cx.sources(Type::U32)?);
    let result = formula(cx, operands, |[a, b, c]| {
        // Whole words count as signed, whatever their type.
        let (product, c) = (a_part.of(a, a_signed).extend(true) * b_part.of(b, b_signed).extend(true), c.extend(true));
        let sum = if product_negated {
            c - product
        } else if c_negated {
            product - c
        } else {
            product + c
        };
        let sum = sum + u64::from(plus_one);
        let scaled = if signed { sum.shift_signed(scale) } else { sum >> scale };
        (if saturates { scaled.saturate(32, signed) } else { scaled }).unary(UnaryOp::Low)
    });
    cx.write(0, Type::U32, result)
}
