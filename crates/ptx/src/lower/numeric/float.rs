//! Float arithmetic, exact and approximate.

use super::approximations;
use super::expand::formats::{for_each_part, load, narrow};
use super::formula::{Float, formula};
use super::modifiers::{FLOATS, FloatType, ROUNDINGS, SUMMABLE, WIDE_FLOATS};
use crate::error::Result;
use crate::ir::rare::{Approximated, Approximation, Arithmetic, Clamp, Format, Operation};
use crate::ir::{self, BinaryOp, Op, Operand, RareOp, Rounding, UnaryOp};
use crate::lower::Context;
use crate::syntax::Type;

fn apply(cx: &mut Context<'_, '_>, ty: FloatType, op: Arithmetic, operands: &[Operand]) -> Result<()> {
    let result = if ty.ty == Type::F32x2 {
        let [lower, upper] = [UnaryOp::Low, UnaryOp::High].map(|half| {
            let singles: Vec<_> = operands.iter().map(|&pair| cx.unary(half, pair)).collect();
            cx.arithmetic(Op::Rare(RareOp::Arithmetic(Arithmetic { packed: false, ..op })), &singles)
        });
        cx.binary(BinaryOp::Join, lower, upper)
    } else {
        cx.arithmetic(Op::Rare(RareOp::Arithmetic(op)), operands)
    };
    cx.write(0, ty.ty, result)
}

fn apply_to_sources<const N: usize>(cx: &mut Context<'_, '_>, ty: FloatType, op: Arithmetic) -> Result<()> {
    let is_sum = matches!(op.operation, Operation::Add | Operation::Sub | Operation::Fma);
    if !is_sum || ty.ty != Type::F32 || op.flush || cx.opcode() == "mad" || cx.types().is_empty() {
        let operands = cx.sources::<N>(ty.ty)?;
        return apply(cx, ty, op, &operands);
    }
    // With a second type, all but the last source have that one.
    cx.needs(100, (8, 6))?;
    let narrow = FloatType::take(cx, &[Type::F16, Type::Bf16])?;
    let mut operands = [cx.source(N, ty.ty)?; N];
    for (index, operand) in (1..N).zip(&mut operands) {
        let source = cx.source(index, narrow.ty)?;
        *operand = formula(cx, [source], |[bits]| load(narrow.format, bits, false).bits());
    }
    apply(cx, ty, op, &operands)
}

/// Applies an approximation to the source, or to each of its halves. A 16-bit result is cut, not rounded.
fn approximate(
    cx: &mut Context<'_, '_>,
    ty: FloatType,
    function: impl for<'a> Fn(Float<'a>) -> Float<'a>,
) -> Result<()> {
    let operands = cx.sources(ty.ty)?;
    let result = formula(cx, operands, |operands| {
        for_each_part(ty.packed, operands, |[part]| {
            let value = function(load(ty.format, part, false));
            match ty.format {
                Format::F16 => narrow(Format::F16, value, Rounding::Zero)
                    .replaced_if(value.greater(f64::from(65536f32.next_down())), Format::F16.infinity()),
                Format::BF16 => value.bits() >> 16,
                _ => value.bits(),
            }
        })
    });
    cx.write(0, ty.ty, result)
}

/// Left for later, when it is known whether `x` is a constant.
fn approximation(cx: &mut Context<'_, '_>, function: Approximated, flush: bool, x: Operand) -> Operand {
    cx.value(Op::Rare(RareOp::Approximate(Approximation { function, flush })), ir::Type::B32, &[x])
}

fn approximate_single(cx: &mut Context<'_, '_>, function: Approximated, flush: bool) -> Result<()> {
    let source = cx.source(1, Type::F32)?;
    let result = approximation(cx, function, flush, source);
    cx.write(0, Type::F32, result)
}

/// `div.approx`, and with `is_full` `div.full`, which can also divide by more than 2¹²⁶.
fn multiply_by_reciprocal(cx: &mut Context<'_, '_>, [a, b]: [Operand; 2], flush: bool, is_full: bool) -> Result<()> {
    let product = Arithmetic { flush, ..Arithmetic::new(Operation::Mul, Format::F32) };
    let [a, b] = if flush && !is_full {
        [a, b]
    } else {
        let scale = formula(cx, [b], |[b]| approximations::scale_of_divisor(b.float(), !flush, is_full).bits());
        [a, b].map(|each| cx.arithmetic(Op::Rare(RareOp::Arithmetic(product)), &[each, scale]))
    };
    let reciprocal = approximation(cx, Approximated::Reciprocal, true, b);
    let quotient =
        cx.arithmetic(Op::Rare(RareOp::Arithmetic(Arithmetic { fusable: true, ..product })), &[a, reciprocal]);
    cx.write(0, Type::F32, quotient)
}

/// `add`, `sub` and `mul`.
pub(super) fn arithmetic(cx: &mut Context<'_, '_>, operation: Operation) -> Result<()> {
    let ty = FloatType::take(cx, SUMMABLE)?;
    if ty.format == Format::BF16 {
        cx.needs(90, (7, 8))?;
    }
    let rounding = cx.take_one(if ty.format.bits() == 16 { &ROUNDINGS[..1] } else { ROUNDINGS });
    let plain = ty.operation(cx, operation);
    let (clamp, fusable) = (ty.take_saturation(cx), rounding.is_none());
    apply_to_sources::<2>(cx, ty, Arithmetic { rounding: rounding.unwrap_or(plain.rounding), clamp, fusable, ..plain })
}

pub(super) fn multiply_add(cx: &mut Context<'_, '_>) -> Result<()> {
    let ty = FloatType::take(cx, if cx.opcode() == "mad" { WIDE_FLOATS } else { SUMMABLE })?;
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
    if ty.format == Format::F32
        && let Some(is_full) = cx.take_one(&[("approx", false), ("full", true)])
    {
        let operands = cx.sources(ty.ty)?;
        multiply_by_reciprocal(cx, operands, op.flush, is_full)
    } else {
        let rounding = cx.require_one(ROUNDINGS)?;
        apply_to_sources::<2>(cx, ty, Arithmetic { rounding, ..op })
    }
}

pub(super) fn reciprocal(cx: &mut Context<'_, '_>) -> Result<()> {
    let (ty, flush) = (FloatType::take(cx, WIDE_FLOATS)?, cx.take("ftz"));
    match ty.format {
        Format::F32 if cx.take("approx") => {
            if flush {
                return approximate_single(cx, Approximated::Reciprocal, true);
            }
            let operands = [Operand::f32(1.0), cx.source(1, ty.ty)?];
            multiply_by_reciprocal(cx, operands, false, true)
        }
        Format::F64 if flush && cx.take("approx") => {
            approximate(cx, ty, |x| approximations::on_upper_word(x, approximations::reciprocal))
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
    if ty.format == Format::F32 && cx.take("approx") {
        return approximate_single(cx, Approximated::Root, op.flush);
    }
    op.rounding = cx.require_one(ROUNDINGS)?;
    apply_to_sources::<1>(cx, ty, op)
}

pub(super) fn reciprocal_square_root(cx: &mut Context<'_, '_>) -> Result<()> {
    cx.require("approx")?;
    let (ty, flush) = (FloatType::take(cx, WIDE_FLOATS)?, cx.take("ftz"));
    match (ty.format, flush) {
        (Format::F64, true) => {
            approximate(cx, ty, |x| approximations::on_upper_word(x, approximations::reciprocal_root))
        }
        (Format::F64, false) => approximate(cx, ty, approximations::refined_reciprocal_root),
        _ => approximate_single(cx, Approximated::ReciprocalRoot, flush),
    }
}

/// `sin`, `cos`, `lg2`, `ex2` and `tanh`.
pub(super) fn transcendental(cx: &mut Context<'_, '_>) -> Result<()> {
    cx.require("approx")?;
    let opcode = cx.opcode();
    let ty = FloatType::take(cx, if matches!(opcode, "ex2" | "tanh") { &FLOATS[..5] } else { &[Type::F32] })?;
    if ty.format == Format::BF16 {
        cx.needs(90, (7, 8))?;
    } else if ty.format == Format::F16 || opcode == "tanh" {
        cx.needs(75, (7, 0))?;
    }
    let function = match (opcode, ty.format) {
        ("tanh", _) => return approximate(cx, ty, approximations::tanh),
        (_, Format::BF16) => return cx.require("ftz").and_then(|()| approximate(cx, ty, approximations::exp2)),
        (_, Format::F16) => return approximate(cx, ty, approximations::exp2),
        ("sin", _) => Approximated::Sine,
        ("cos", _) => Approximated::Cosine,
        ("lg2", _) => Approximated::Log2,
        _ => Approximated::Exp2,
    };
    let flush = cx.take("ftz");
    approximate_single(cx, function, flush)
}

/// `abs` and `neg`.
pub(super) fn change_sign(cx: &mut Context<'_, '_>, operation: Operation) -> Result<()> {
    let ty = FloatType::take(cx, FLOATS)?;
    let op = ty.operation(cx, operation);
    apply_to_sources::<1>(cx, ty, op)
}

pub(super) fn copy_sign(cx: &mut Context<'_, '_>) -> Result<()> {
    let FloatType { ty, format, .. } = FloatType::take(cx, WIDE_FLOATS)?;
    let operands = cx.sources(ty)?;
    let result = formula(cx, operands, |[sign, magnitude]| sign & format.sign() | magnitude & !format.sign());
    cx.write(0, ty, result)
}
