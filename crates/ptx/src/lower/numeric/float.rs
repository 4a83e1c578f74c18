//! Float arithmetic, exact and approximate.

use super::approximations;
use super::expand::formats::{for_each_part, load, store};
use super::formula::{Float, formula};
use super::modifiers::{FLOATS, FloatType, ROUNDINGS, WIDE_FLOATS};
use crate::error::Result;
use crate::ir::rare::{Arithmetic, Clamp, Format, Operation};
use crate::ir::{BinaryOp, Comparison, Op, Operand, RareOp};
use crate::lower::Context;
use crate::syntax::Type;

fn apply(cx: &mut Context<'_, '_>, ty: FloatType, op: Arithmetic, operands: &[Operand]) -> Result<()> {
    let result = cx.arithmetic(Op::Rare(RareOp::Arithmetic(op)), operands);
    cx.write(0, ty.ty, result)
}

fn apply_to_sources<const N: usize>(cx: &mut Context<'_, '_>, ty: FloatType, op: Arithmetic) -> Result<()> {
    let operands = cx.sources::<N>(ty.ty)?;
    apply(cx, ty, op, &operands)
}

/// Applies `function` to the sources, each half of a packed one in turn, and flushes what goes in and out.
fn apply_formula<const N: usize>(
    cx: &mut Context<'_, '_>,
    ty: FloatType,
    flush: [bool; 2],
    function: impl for<'a> Fn([Float<'a>; N]) -> Float<'a>,
) -> Result<()> {
    let ([flush_operands, flush_result], operands) = (flush, cx.sources(ty.ty)?);
    let result = formula(cx, operands, |operands| {
        for_each_part(ty.packed, operands, |parts| {
            store(ty.format, function(parts.map(|part| load(ty.format, part, flush_operands))).flush_if(flush_result))
        })
    });
    cx.write(0, ty.ty, result)
}

/// `add`, `sub` and `mul`.
pub(super) fn arithmetic(cx: &mut Context<'_, '_>, operation: Operation) -> Result<()> {
    let ty = FloatType::take(cx, FLOATS)?;
    if ty.format == Format::BF16 {
        cx.needs(90, (7, 8))?;
    }
    let rounding = cx.take_one(if ty.format.bits() == 16 { &ROUNDINGS[..1] } else { ROUNDINGS });
    let plain = ty.operation(cx, operation);
    let (clamp, fusable) = (ty.take_saturation(cx), rounding.is_none());
    apply_to_sources::<2>(cx, ty, Arithmetic { rounding: rounding.unwrap_or(plain.rounding), clamp, fusable, ..plain })
}

pub(super) fn multiply_add(cx: &mut Context<'_, '_>) -> Result<()> {
    let ty = FloatType::take(cx, if cx.opcode() == "mad" { WIDE_FLOATS } else { FLOATS })?;
    let mut op = ty.operation(cx, Operation::Fma);
    op.rounding = cx.require_one(if ty.format.bits() == 16 { &ROUNDINGS[..1] } else { ROUNDINGS })?;
    op.clamp = ty.take_saturation(cx);
    if ty.format.bits() > 16 {
        return apply_to_sources::<3>(cx, ty, op);
    }
    if op.clamp == Clamp::None && cx.take("relu") {
        cx.needs(80, (7, 0))?;
        op.clamp = Clamp::Positive;
    }
    if op.flush || !cx.take("oob") {
        return apply_to_sources::<3>(cx, ty, op);
    }
    // `.oob` gives zero for the NaN that stands for an element outside a tensor.
    const OUT_OF_BOUNDS: u64 = 0x7ff7;
    cx.needs(90, (8, 1))?;
    let [a, b, c] = cx.sources(ty.ty)?;
    let sum = cx.arithmetic(Op::Rare(RareOp::Arithmetic(op)), &[a, b, c]);
    let result = formula(cx, [a, b, sum], |operands| {
        for_each_part(ty.packed, operands, |[a, b, sum]| {
            sum.replaced_if((a & 0x7fff).equals(OUT_OF_BOUNDS) | (b & 0x7fff).equals(OUT_OF_BOUNDS), 0)
        })
    });
    cx.write(0, ty.ty, result)
}

pub(super) fn divide(cx: &mut Context<'_, '_>) -> Result<()> {
    let ty = FloatType::take(cx, WIDE_FLOATS)?;
    let op = ty.operation(cx, Operation::Div);
    if ty.format == Format::F32 && cx.take("approx") {
        apply_formula(cx, ty, [op.flush; 2], |[a, b]| approximations::quotient(a, b))
    } else if ty.format == Format::F32 && cx.take("full") {
        apply_formula(cx, ty, [op.flush; 2], |[a, b]| a / b)
    } else {
        let rounding = cx.require_one(ROUNDINGS)?;
        apply_to_sources::<2>(cx, ty, Arithmetic { rounding, ..op })
    }
}

pub(super) fn reciprocal(cx: &mut Context<'_, '_>) -> Result<()> {
    let (ty, flush) = (FloatType::take(cx, WIDE_FLOATS)?, cx.take("ftz"));
    match ty.format {
        Format::F32 if cx.take("approx") => apply_formula(cx, ty, [flush; 2], |[x]| x.reciprocal()),
        Format::F64 if flush && cx.take("approx") => {
            apply_formula(cx, ty, [false; 2], |[x]| approximations::on_upper_word(x, Float::reciprocal))
        }
        format => {
            let (rounding, flush) = (cx.require_one(ROUNDINGS)?, flush && format == Format::F32);
            let operands = [Operand::constant(format.storage(), format.one()), cx.source(1, ty.ty)?];
            apply(cx, ty, Arithmetic { rounding, flush, ..Arithmetic::new(Operation::Div, format) }, &operands)
        }
    }
}

pub(super) fn square_root(cx: &mut Context<'_, '_>) -> Result<()> {
    let ty = FloatType::take(cx, WIDE_FLOATS)?;
    let mut op = ty.operation(cx, Operation::Sqrt);
    if !(ty.format == Format::F32 && cx.take("approx")) {
        op.rounding = cx.require_one(ROUNDINGS)?;
    }
    apply_to_sources::<1>(cx, ty, op)
}

pub(super) fn reciprocal_square_root(cx: &mut Context<'_, '_>) -> Result<()> {
    cx.require("approx")?;
    let (ty, flush) = (FloatType::take(cx, WIDE_FLOATS)?, cx.take("ftz"));
    if flush && ty.format == Format::F64 {
        apply_formula(cx, ty, [false; 2], |[x]| approximations::on_upper_word(x, |x| x.sqrt().reciprocal()))
    } else {
        apply_formula(cx, ty, [flush, false], |[x]| x.sqrt().reciprocal())
    }
}

/// `sin`, `cos`, `lg2`, `ex2` and `tanh`. None of their formulas needs its operand flushed.
pub(super) fn transcendental(cx: &mut Context<'_, '_>) -> Result<()> {
    cx.require("approx")?;
    let opcode = cx.opcode();
    let ty = FloatType::take(cx, if matches!(opcode, "ex2" | "tanh") { &FLOATS[..5] } else { &[Type::F32] })?;
    if ty.format == Format::BF16 {
        cx.needs(90, (7, 8))?;
    } else if ty.format == Format::F16 || opcode == "tanh" {
        cx.needs(75, (7, 0))?;
    }
    let flush = match (opcode, ty.format) {
        ("tanh", _) => false,
        (_, Format::BF16) => cx.require("ftz").map(|()| true)?,
        // What is subnormal in single precision is zero as a half.
        (_, Format::F16) => true,
        _ => cx.take("ftz"),
    };
    apply_formula(cx, ty, [false; 2], |[x]| match opcode {
        "sin" => approximations::sine(x),
        "cos" => approximations::cosine(x),
        "lg2" => approximations::log2(x, flush),
        "ex2" => approximations::exp2(x, flush),
        _ => approximations::tanh(x),
    })
}

/// `abs` and `neg`.
pub(super) fn change_sign(cx: &mut Context<'_, '_>, operation: Operation) -> Result<()> {
    let ty = FloatType::take(cx, FLOATS)?;
    let op = ty.operation(cx, operation);
    apply_to_sources::<1>(cx, ty, op)
}

/// `min` and `max`.
pub(super) fn extremum(cx: &mut Context<'_, '_>, operation: Operation) -> Result<()> {
    let ty = FloatType::take(cx, FLOATS)?;
    let (op, format) = (ty.operation(cx, operation), ty.format);
    let keeps_nan = format != Format::F64 && cx.take("NaN");
    let by_magnitude = format != Format::F64 && cx.take("xorsign");
    if by_magnitude {
        cx.require("abs")?;
        cx.needs(86, (7, 2))?;
    } else if keeps_nan || format == Format::F16 {
        cx.needs(80, (7, 0))?;
    }
    if !keeps_nan && !by_magnitude {
        return apply_to_sources::<2>(cx, ty, op);
    }
    let choose = if operation == Operation::Min { BinaryOp::FloatMin } else { BinaryOp::FloatMax };
    let operands = cx.sources(ty.ty)?;
    let result = formula(cx, operands, |operands| {
        for_each_part(ty.packed, operands, |[a, b]| {
            let [x, y] =
                [a, b].map(|bits| load(format, if by_magnitude { bits & format.nan() } else { bits }, op.flush).bits());
            let chosen = x.binary(choose, y).float();
            let bits =
                if by_magnitude { store(format, chosen) | (a ^ b) & format.sign() } else { store(format, chosen) };
            bits.replaced_if(
                if keeps_nan { x.compare(Comparison::EitherNan, y) } else { chosen.is_nan() },
                format.nan(),
            )
        })
    });
    cx.write(0, ty.ty, result)
}

pub(super) fn copy_sign(cx: &mut Context<'_, '_>) -> Result<()> {
    let FloatType { ty, format, .. } = FloatType::take(cx, WIDE_FLOATS)?;
    let operands = cx.sources(ty)?;
    let result = formula(cx, operands, |[sign, magnitude]| sign & format.sign() | magnitude & !format.sign());
    cx.write(0, ty, result)
}
