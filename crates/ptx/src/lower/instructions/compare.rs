//! Comparisons and selections, of integers and floats.

use smallvec::SmallVec;

use crate::error::Result;
use crate::ir::Relation::{self, *};
use crate::ir::{BinaryOp, Comparison, Number, Operand, UnaryOp};
use crate::lower::Context;
use crate::syntax::Class;
use crate::syntax::Type::{self, *};

const COMPARABLE: &[Type] = &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64, F16, Bf16, F16x2, Bf16x2];
const SELECTABLE: &[Type] = COMPARABLE.split_at(11).0;

pub(crate) const RELATIONS: [(&str, Relation); 6] =
    [("eq", Equal), ("ne", NotEqual), ("lt", Less), ("le", LessOrEqual), ("gt", Greater), ("ge", GreaterOrEqual)];
const UNSIGNED_RELATIONS: [(&str, Relation); 4] =
    [("lo", Less), ("ls", LessOrEqual), ("hi", Greater), ("hs", GreaterOrEqual)];
const UNORDERED_RELATIONS: [(&str, Relation); 6] =
    [("equ", Equal), ("neu", NotEqual), ("ltu", Less), ("leu", LessOrEqual), ("gtu", Greater), ("geu", GreaterOrEqual)];

/// The comparison, and whether its result is to be inverted.
fn comparison(cx: &mut Context, ty: Type) -> Result<(Comparison, bool)> {
    let comparison = match ty.class() {
        Class::Signed => Comparison::Signed(cx.require_one(&RELATIONS)?),
        Class::Unsigned => {
            Comparison::Unsigned(cx.take_one(&UNSIGNED_RELATIONS).map_or_else(|| cx.require_one(&RELATIONS), Ok)?)
        }
        Class::Float if cx.take("num") => return Ok((Comparison::EitherNan, true)),
        Class::Float if cx.take("nan") => Comparison::EitherNan,
        Class::Float => match cx.take_one(&UNORDERED_RELATIONS) {
            Some(relation) => Comparison::Unordered(relation),
            None => Comparison::Ordered(cx.require_one(&RELATIONS)?),
        },
        Class::Bits | Class::Predicate => Comparison::Unsigned(cx.require_one(&RELATIONS[..2])?),
    };
    Ok((comparison, false))
}

/// Element `index` of `value`, in a form that the IR compares.
fn comparable(cx: &mut Context, value: Operand, ty: Type, index: u32, flushes: bool) -> Operand {
    match ty {
        F16 | F16x2 => {
            let mut half = cx.field(value, 16 * index, 16);
            if flushes {
                let exponent = cx.binary_with(BinaryOp::And, half, 0x7c00);
                let is_subnormal = cx.compare_with(Equal, exponent, 0);
                half = cx.select(is_subnormal, Operand::b32(0), half);
            }
            cx.convert(Number::F16, Number::F32, half)
        }
        Bf16 | Bf16x2 if index == 0 => cx.binary_with(BinaryOp::ShiftLeft, value, 16),
        Bf16x2 => cx.binary_with(BinaryOp::And, value, 0xffff_0000),
        F32 if flushes => cx.unary(UnaryOp::FloatFlush, value),
        _ => cx.extend(value, ty),
    }
}

/// Compares operands 1 and 2: one predicate, or two for a packed pair.
fn outcomes(cx: &mut Context, ty: Type, flushes: bool) -> Result<SmallVec<[Operand; 2]>> {
    needs_support(cx, ty)?;
    let ((comparison, inverted), sources) = (comparison(cx, ty)?, cx.sources::<2>(ty)?);
    let outcome = |index| {
        let [a, b] = sources.map(|value| comparable(cx, value, ty, index, flushes));
        let holds = cx.compare(comparison, a, b);
        if inverted { cx.unary(UnaryOp::Not, holds) } else { holds }
    };
    Ok((0..if matches!(ty, F16x2 | Bf16x2) { 2 } else { 1 }).map(outcome).collect())
}

fn needs_support(cx: &Context, ty: Type) -> Result<()> {
    match ty {
        F16 | F16x2 => cx.needs(53, (4, 2)),
        Bf16 | Bf16x2 => cx.needs(90, (7, 8)),
        _ => Ok(()),
    }
}

/// Applies `.and`, `.or` or `.xor` with operand 3.
fn combine(cx: &mut Context, outcomes: &mut [Operand]) -> Result<()> {
    if let Some(op) = cx.take_one(&[("and", BinaryOp::And), ("or", BinaryOp::Or), ("xor", BinaryOp::Xor)]) {
        let other = cx.source(3, Pred)?;
        outcomes.iter_mut().for_each(|outcome| *outcome = cx.binary(op, *outcome, other));
    }
    Ok(())
}

pub(super) fn set_predicate(cx: &mut Context) -> Result<()> {
    let ty = cx.take_type(COMPARABLE)?;
    let flushes = matches!(ty, F32 | F16 | F16x2) && cx.take("ftz");
    let mut outcomes = outcomes(cx, ty, flushes)?;
    let (first, second) = cx.destinations()?;
    if second.is_some() && matches!(ty, F16 | Bf16) {
        return Err(cx.error("a comparison of single halves writes one predicate"));
    }
    if second.is_some() && outcomes.len() == 1 {
        outcomes.push(cx.unary(UnaryOp::Not, outcomes[0]));
    }
    combine(cx, &mut outcomes)?;
    [first].into_iter().chain(second).zip(outcomes).try_for_each(|(to, outcome)| cx.write_or_discard(to, Pred, outcome))
}

pub(super) fn set(cx: &mut Context) -> Result<()> {
    let to = cx.take_type(&[U16, S16, U32, S32, F32, F16, F16x2, Bf16, Bf16x2])?;
    needs_support(cx, to)?;
    let from = cx.take_type(match to {
        U16 | S16 => &[F16, Bf16],
        F32 => SELECTABLE,
        F16 => &COMPARABLE[..12],
        Bf16 => &COMPARABLE[..13],
        F16x2 => &[F16x2],
        Bf16x2 => &[Bf16x2],
        _ => COMPARABLE,
    })?;
    let flushes = (to == F16 || (to != Bf16 && matches!(from, F32 | F16 | F16x2))) && cx.take("ftz");
    let mut outcomes = outcomes(cx, from, flushes)?;
    combine(cx, &mut outcomes)?;
    let truth = Operand::b32(match to {
        F32 => 1f32.to_bits(),
        F16 | F16x2 => 0x3c00,
        Bf16 | Bf16x2 => 0x3f80,
        U32 | S32 if outcomes.len() == 1 => u32::MAX,
        _ => 0xffff,
    });
    outcomes.iter_mut().for_each(|outcome| *outcome = cx.select(*outcome, truth, Operand::b32(0)));
    let result = cx.pack(&outcomes, 16);
    cx.write(0, to, result)
}

pub(super) fn select(cx: &mut Context) -> Result<()> {
    let ty = cx.take_type(SELECTABLE)?;
    let ([then, otherwise], condition) = (cx.sources(ty)?, cx.source(3, Pred)?);
    let result = cx.select(condition, then, otherwise);
    cx.write(0, ty, result)
}

pub(super) fn select_by_sign(cx: &mut Context) -> Result<()> {
    let (ty, tested_type) = (cx.take_type(SELECTABLE)?, cx.take_type(&[S32, F32])?);
    let flushes = tested_type == F32 && cx.take("ftz");
    let ([then, otherwise], tested) = (cx.sources(ty)?, cx.source(3, tested_type)?);
    let tested = comparable(cx, tested, tested_type, 0, flushes);
    let comparison = if tested_type == F32 { Comparison::Ordered } else { Comparison::Signed };
    let condition = cx.compare(comparison(GreaterOrEqual), tested, Operand::b32(0));
    let result = cx.select(condition, then, otherwise);
    cx.write(0, ty, result)
}
