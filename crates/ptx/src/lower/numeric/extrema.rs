//! The least and the greatest of floats: `min`, `max`, and `redux` over a warp.

use super::expand::formats::{canonical, for_each_part, load, store};
use super::formula::{Bits, formula};
use super::modifiers::{FLOATS, FloatType};
use crate::error::Result;
use crate::ir::rare::{Format, Operation};
use crate::ir::{self, BinaryOp, Comparison, Op, RareOp, WarpOp};
use crate::lower::Context;
use crate::syntax::Type;

pub(super) fn extremum(cx: &mut Context<'_, '_>, operation: Operation) -> Result<()> {
    let ty = FloatType::take(cx, FLOATS)?;
    let (op, format) = (ty.operation(cx, operation), ty.format);
    let keeps_nan = format != Format::F64 && cx.take("NaN");
    let choose = if operation == Operation::Min { BinaryOp::FloatMin } else { BinaryOp::FloatMax };
    if format == Format::F32 && cx.operand_count() > 3 {
        return of_three(cx, choose, op.flush, keeps_nan);
    }
    let by_magnitude = format != Format::F64 && cx.take("xorsign");
    if by_magnitude {
        cx.require("abs")?;
        cx.needs(86, (7, 2))?;
    } else if keeps_nan || format == Format::F16 {
        cx.needs(80, (7, 0))?;
    }
    let operands = cx.sources::<2>(ty.ty)?;
    if !keeps_nan && !by_magnitude {
        let result = cx.arithmetic(Op::Rare(RareOp::Arithmetic(op)), &operands);
        return cx.write(0, ty.ty, result);
    }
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

fn of_three(cx: &mut Context<'_, '_>, choose: BinaryOp, flush: bool, keeps_nan: bool) -> Result<()> {
    cx.needs(100, (8, 8))?;
    let (by_magnitude, operands) = (cx.take("abs"), cx.sources::<3>(Type::F32)?);
    let result = formula(cx, operands, |operands| {
        let [a, b, c] = operands.map(|bits| magnitude_if(by_magnitude, bits).float().flush_if(flush).bits());
        let chosen = a.binary(choose, b).binary(choose, c);
        let any_nan = || a.compare(Comparison::EitherNan, b) | c.float().is_nan();
        if keeps_nan { chosen.replaced_if(any_nan(), Format::F32.nan()) } else { chosen }
    });
    cx.write(0, Type::F32, result)
}

fn magnitude_if(by_magnitude: bool, single: Bits<'_>) -> Bits<'_> {
    if by_magnitude { single & Format::F32.nan() } else { single }
}

/// Turns a single into a signed integer of the same order, and back.
fn ordered(bits: Bits<'_>) -> Bits<'_> {
    bits ^ bits.shift_signed(31) >> 1
}

pub(super) fn reduce(cx: &mut Context<'_, '_>) -> Result<()> {
    cx.needs_family(&[100], (8, 6))?;
    cx.require("sync")?;
    cx.take_type(&[Type::F32])?;
    let choose = cx.require_one(&[("min", BinaryOp::MinSigned), ("max", BinaryOp::MaxSigned)])?;
    let (by_magnitude, keeps_nan) = (cx.take("abs"), cx.take("NaN"));
    let (value, members) = (cx.source(1, Type::F32)?, cx.source(2, Type::U32)?);
    // A NaN stands at the end that wins, or at the one that loses.
    let nan = if keeps_nan == (choose == BinaryOp::MaxSigned) { i32::MAX } else { i32::MIN };
    let key = formula(cx, [value], |[value]| {
        ordered(magnitude_if(by_magnitude, value)).replaced_if(value.float().is_nan(), nan as u64)
    });
    let chosen = cx.value(Op::Warp(WarpOp::Reduce(choose)), ir::Type::B32, &[members, key]);
    let result = formula(cx, [chosen], |[chosen]| canonical(ordered(chosen).float()).bits());
    cx.write(0, Type::F32, result)
}
