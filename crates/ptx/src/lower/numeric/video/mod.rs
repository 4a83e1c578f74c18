//! The video instructions, which work on the bytes and halves of words.

mod scalar;
mod simd;

use super::formula::Bits;
use crate::error::Result;
use crate::ir::{BinaryOp, Comparison, Relation};
use crate::lower::Context;
use crate::lower::instructions::RELATIONS;
use crate::syntax::Type;

const WORDS: &[Type] = &[Type::U32, Type::S32];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Add,
    Sub,
    Average,
    Distance,
    Min,
    Max,
    Compare(Relation),
}

impl Operation {
    /// `name` is the opcode without its `v` and its count of parts.
    fn take(cx: &mut Context<'_, '_>, name: &str) -> Result<Self> {
        Ok(match name {
            "add" => Self::Add,
            "sub" => Self::Sub,
            "avrg" => Self::Average,
            "absdiff" => Self::Distance,
            "min" => Self::Min,
            "max" => Self::Max,
            "set" => Self::Compare(cx.require_one(&RELATIONS)?),
            _ => return Err(cx.unknown_opcode()),
        })
    }

    /// The operands are signed numbers in a type with room for the result.
    fn apply<'a>(self, a: Bits<'a>, b: Bits<'a>) -> Bits<'a> {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Average => {
                let sum = a + b;
                (sum + 1).replaced_if(sum.is_negative(), sum).shift_signed(1)
            }
            Self::Distance => Self::Max.apply(a, b) - Self::Min.apply(a, b),
            Self::Min => a.binary(BinaryOp::MinSigned, b),
            Self::Max => a.binary(BinaryOp::MaxSigned, b),
            Self::Compare(relation) => a.constant(0).replaced_if(a.compare(Comparison::Signed(relation), b), 1),
        }
    }
}

/// Whether the result and each of the two sources is signed. A comparison names no type for its result.
fn take_signs(cx: &mut Context<'_, '_>, has_result_type: bool) -> Result<[bool; 3]> {
    let first = cx.take_type(WORDS)?;
    let a = if has_result_type { cx.take_type(WORDS)? } else { first };
    Ok([first, a, cx.take_type(WORDS)?].map(Type::is_signed))
}

pub(super) fn lower(cx: &mut Context<'_, '_>) -> Result<()> {
    let name = cx.opcode().strip_prefix('v').ok_or_else(|| cx.unknown_opcode())?;
    match name.split_at_checked(name.len().wrapping_sub(1)) {
        Some((name, "2")) => simd::lower(cx, name, 2),
        Some((name, "4")) => simd::lower(cx, name, 4),
        _ => match name {
            "shl" => scalar::shift(cx, BinaryOp::ShiftLeft),
            "shr" => scalar::shift(cx, BinaryOp::ShiftRightSigned),
            "mad" => scalar::multiply_add(cx),
            "avrg" => Err(cx.unknown_opcode()),
            _ => scalar::arithmetic(cx, name),
        },
    }
}
