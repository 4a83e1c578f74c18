//! `cvt` to and from pairs of floats of at most eight bits.

use super::conversion::take_relu;
use super::expand::formats::{clamp, load, store};
use super::formula::{Bits, Float, formula};
use super::modifiers::FloatType;
use crate::error::Result;
use crate::ir::Operand;
use crate::ir::rare::Format;
use crate::lower::Context;
use crate::syntax::Type;

const BLACKWELL: &[u32] = &[100, 110, 120];

fn check_availability(cx: &Context<'_, '_>, narrow: Format, other: Type) -> Result<()> {
    match other {
        Type::Bf16x2 => cx.needs_family(BLACKWELL, (9, 1)),
        _ if narrow.bits() == 8 => cx.needs(89, (7, 8)),
        _ => cx.needs_family(BLACKWELL, (8, 6)),
    }
}

/// Converts two singles, or the halves of a pair, into the upper and the lower part of a `target`.
fn convert_pair(
    cx: &mut Context<'_, '_>,
    target: Type,
    from: FloatType,
    convert: impl for<'a> Fn(Float<'a>) -> Bits<'a>,
) -> Result<Operand> {
    let sources = if from.packed { [cx.source(1, from.ty)?; 2] } else { cx.sources(from.ty)? };
    Ok(formula(cx, sources, |[first, second]| {
        let parts = if from.packed { [first >> 16, second & 0xffff] } else { [first, second] };
        let [upper, lower] = parts.map(|part| convert(load(from.format, part, false)));
        upper << (target.bits() / 2) | lower
    }))
}

pub(super) fn to_narrow(cx: &mut Context<'_, '_>, to: FloatType, from: FloatType) -> Result<Operand> {
    check_availability(cx, to.format, from.ty)?;
    cx.require("rn")?;
    cx.require("satfinite")?;
    let limits = take_relu(cx);
    convert_pair(cx, to.ty, from, |value| round(to.format, clamp(value, limits)))
}

/// In a format without NaNs, a NaN becomes the largest number.
fn round(format: Format, value: Float<'_>) -> Bits<'_> {
    let dropped = Format::F32.fraction_bits() - format.fraction_bits();
    let magnitude = value.abs().at_most(format.decode(format.largest()));
    let bits = magnitude.bits();
    let normal = ((bits + (bits >> dropped & 1) + ((1 << (dropped - 1)) - 1)) >> dropped) + format.one()
        - (Format::F32.one() >> dropped);
    // Beside this number, the lowest bit of a single is worth the least subnormal.
    let aligner = format.decode(1) * f64::from(1 << Format::F32.fraction_bits());
    let subnormal = (magnitude + aligner).bits() & 0xff;
    let rounded = normal.replaced_if(magnitude.less(format.decode(format.least_normal())), subnormal);
    (rounded | value.bits() >> (32 - format.bits()) & format.sign()).replaced_if(value.is_nan(), format.nan())
}

pub(super) fn from_narrow(cx: &mut Context<'_, '_>, to: FloatType, from: FloatType) -> Result<Operand> {
    let FloatType { ty, format, .. } = from;
    check_availability(cx, format, to.ty)?;
    cx.require("rn")?;
    let (limits, source) = (take_relu(cx), cx.source(1, ty)?);
    Ok(formula(cx, [source], |[pair]| {
        // With the two formats' fractions aligned, a half differs from the value only by the formats' biases.
        let [upper, lower] = [pair >> (ty.bits() / 2), pair].map(|part| {
            let magnitude = part & format.nan();
            let aligned = (part & format.sign()) << (16 - format.bits()) | magnitude << (10 - format.fraction_bits());
            let value =
                load(Format::F16, aligned, false) * 2f64.powi(format.least_exponent() - Format::F16.least_exponent());
            let bits = store(to.format, clamp(value, limits));
            if format == Format::E4M3 {
                bits.replaced_if(magnitude.equals(format.nan()), to.format.nan())
            } else {
                bits
            }
        });
        upper << 16 | lower
    }))
}

/// `ue8m0` is a single's exponent alone. All ones is a NaN, and zero is 2⁻¹²⁷.
pub(super) fn to_exponents(cx: &mut Context<'_, '_>, from: FloatType) -> Result<Operand> {
    cx.needs_family(BLACKWELL, (8, 6))?;
    let (rounds_up, finite) = (cx.require_one(&[("rz", false), ("rp", true)])?, cx.take("satfinite"));
    convert_pair(cx, Type::Ue8m0x2, from, |value| {
        let (magnitude, unit) = (value.bits() & Format::F32.nan(), Format::F32.least_normal());
        let raised =
            if rounds_up { (magnitude + (unit - 1)).replaced_if(magnitude.below(unit / 2 + 1), 0) } else { magnitude };
        let exponent = raised >> Format::F32.fraction_bits();
        (if finite { exponent.replaced_if(exponent.equals(0xff), 0xfe) } else { exponent })
            .replaced_if(value.is_nan(), 0xff)
    })
}

pub(super) fn from_exponents(cx: &mut Context<'_, '_>) -> Result<Operand> {
    cx.needs_family(BLACKWELL, (8, 6))?;
    cx.require("rn")?;
    let (source, format) = (cx.source(1, Type::Ue8m0x2)?, Format::BF16);
    Ok(formula(cx, [source], |[pair]| {
        let [upper, lower] = [pair >> 8, pair & 0xff].map(|exponent| {
            let power = (exponent << format.fraction_bits()).replaced_if(exponent.equals(0), format.least_normal() / 2);
            power.replaced_if(exponent.equals(0xff), format.nan())
        });
        upper << 16 | lower
    }))
}
