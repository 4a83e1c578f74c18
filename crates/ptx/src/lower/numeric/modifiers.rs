//! The float types and modifiers that many instructions share.

use crate::error::Result;
use crate::ir::Rounding;
use crate::ir::rare::{Arithmetic, Clamp, Format, Operation};
use crate::lower::Context;
use crate::syntax::Type;

pub(super) const WIDE_FLOATS: &[Type] = &[Type::F32, Type::F64];
/// Those of `add`, `sub`, `mul` and `fma`.
pub(super) const SUMMABLE: &[Type] =
    &[Type::F16, Type::F16x2, Type::Bf16, Type::Bf16x2, Type::F32, Type::F64, Type::F32x2];
pub(super) const FLOATS: &[Type] = SUMMABLE.split_at(6).0;

pub(super) const ROUNDINGS: &[(&str, Rounding)] =
    &[("rn", Rounding::Nearest), ("rz", Rounding::Zero), ("rm", Rounding::Down), ("rp", Rounding::Up)];

#[derive(Clone, Copy)]
pub(super) struct FloatType {
    pub(super) ty: Type,
    pub(super) format: Format,
    /// Two values side by side.
    pub(super) packed: bool,
}

impl FloatType {
    pub(super) fn of(ty: Type) -> Option<Self> {
        let format = match ty {
            Type::E2m1x2 => Format::E2M1,
            Type::E2m3x2 => Format::E2M3,
            Type::E3m2x2 => Format::E3M2,
            Type::E4m3 | Type::E4m3x2 => Format::E4M3,
            Type::E5m2 | Type::E5m2x2 => Format::E5M2,
            Type::F16 | Type::F16x2 => Format::F16,
            Type::Bf16 | Type::Bf16x2 => Format::BF16,
            Type::F32 | Type::F32x2 => Format::F32,
            Type::F64 => Format::F64,
            _ => return None,
        };
        Some(Self { ty, format, packed: ty.bits() > format.bits() })
    }

    /// Takes the type of an arithmetic instruction.
    pub(super) fn take(cx: &mut Context<'_, '_>, allowed: &[Type]) -> Result<Self> {
        let ty = Self::of(cx.take_type(allowed)?).ok_or_else(|| cx.error("it needs a float type"))?;
        match ty.format {
            Format::F16 => cx.needs(53, (4, 2))?,
            Format::BF16 => cx.needs(80, (7, 0))?,
            Format::F32 if ty.packed => cx.needs(100, (8, 6))?,
            _ => {}
        }
        Ok(ty)
    }

    /// Only halves and singles have `.ftz` and `.sat`.
    fn has_modifiers(self) -> bool {
        matches!(self.format, Format::F16 | Format::F32)
    }

    pub(super) fn take_flush(self, cx: &mut Context<'_, '_>) -> bool {
        self.has_modifiers() && cx.take("ftz")
    }

    pub(super) fn take_saturation(self, cx: &mut Context<'_, '_>) -> Clamp {
        if self.has_modifiers() && self.ty != Type::F32x2 && cx.take("sat") { Clamp::Unit } else { Clamp::None }
    }

    /// `operation` on this type, with the instruction's `.ftz`.
    pub(super) fn operation(self, cx: &mut Context<'_, '_>, operation: Operation) -> Arithmetic {
        Arithmetic { packed: self.packed, flush: self.take_flush(cx), ..Arithmetic::new(operation, self.format) }
    }
}
