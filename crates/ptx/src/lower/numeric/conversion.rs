//! `cvt`: between any two integer or float types.

use super::expand::formats::{canonical, clamp, load, narrow, store, widen};
use super::formula::{Bits, formula};
use super::modifiers::{FloatType, ROUNDINGS};
use super::narrow;
use crate::error::Result;
use crate::ir::rare::{Arithmetic, Clamp, Conversion, Format, Operation, Source};
use crate::ir::{self, BinaryOp, Number, Op, Operand, RareOp, Rounding};
use crate::lower::Context;
use crate::syntax::Type;

const WHOLE_ROUNDINGS: &[(&str, Rounding)] =
    &[("rni", Rounding::Nearest), ("rzi", Rounding::Zero), ("rmi", Rounding::Down), ("rpi", Rounding::Up)];

const TYPES: &[Type] = {
    use Type::*;
    &[
        U8, U16, U32, U64, S8, S16, S32, S64, F16, F16x2, Bf16, Bf16x2, Tf32, F32, F64, E4m3x2, E5m2x2, E2m1x2, E2m3x2,
        E3m2x2, Ue8m0x2,
    ]
};

pub(super) fn lower(cx: &mut Context<'_, '_>) -> Result<()> {
    if cx.take("pack") {
        return pack_integers(cx);
    }
    let (target, source) = (cx.take_type(TYPES)?, cx.take_type(TYPES)?);
    if [target, source].contains(&Type::Bf16) {
        if [target, source].contains(&Type::F32) { cx.needs(80, (7, 0))? } else { cx.needs(90, (7, 8))? }
    }
    let has_conversion = |float: FloatType, integer: Type| !float.packed && integer.is_integer();
    let result = match (FloatType::of(target), FloatType::of(source)) {
        _ if target.is_integer() && source.is_integer() => between_integers(cx, target, source),
        _ if (target, source) == (Type::Tf32, Type::F32) => to_tf32(cx),
        _ if (target, source) == (Type::Bf16x2, Type::Ue8m0x2) => narrow::from_exponents(cx),
        (_, Some(from)) if target == Type::Ue8m0x2 && matches!(source, Type::F32 | Type::Bf16x2) => {
            narrow::to_exponents(cx, from)
        }
        (None, Some(from)) if has_conversion(from, target) => to_integer(cx, target, from),
        (Some(to), None) if has_conversion(to, source) => from_integer(cx, to.format, source),
        (Some(to), Some(from)) if to.format.bits() <= 8 && matches!(source, Type::F32 | Type::F16x2 | Type::Bf16x2) => {
            narrow::to_narrow(cx, to, from)
        }
        (Some(to), Some(from)) if from.format.bits() <= 8 && matches!(target, Type::F16x2 | Type::Bf16x2) => {
            narrow::from_narrow(cx, to, from)
        }
        (Some(to), _) if to.format.bits() == 16 && source == Type::F32 => single_to_16_bits(cx, to),
        (Some(to), Some(_)) if target == source && !to.packed => within_format(cx, to),
        (Some(to), Some(from)) if !to.packed && !from.packed => between_floats(cx, to.format, from),
        _ => Err(cx.error(format!("there is no conversion from {source} to {target}"))),
    }?;
    if exact_registers(cx) { cx.write(0, target, result) } else { cx.write_wide(0, target, result) }
}

/// Registers may be wider than their types only if all of the types are the fundamental ones.
fn exact_registers(cx: &Context<'_, '_>) -> bool {
    cx.instruction.modifiers.iter().filter_map(|modifier| Type::named(modifier)).any(|ty| !ty.is_fundamental())
}

fn read(cx: &mut Context<'_, '_>, ty: Type) -> Result<Operand> {
    if exact_registers(cx) { cx.source(1, ty) } else { cx.source_wide(1, ty) }
}

fn take_saturation(cx: &mut Context<'_, '_>, formats: &[Format]) -> Clamp {
    if !formats.contains(&Format::BF16) && cx.take("sat") { Clamp::Unit } else { Clamp::None }
}

pub(super) fn take_relu(cx: &mut Context<'_, '_>) -> Clamp {
    if cx.take("relu") { Clamp::Positive } else { Clamp::None }
}

fn convert_rarely(conversion: Conversion, bits: Bits<'_>) -> Bits<'_> {
    Bits::apply(Op::Rare(RareOp::Convert(conversion)), &[bits])
}

fn clamp_stored(format: Format, bits: Bits<'_>, limits: Clamp) -> Bits<'_> {
    if limits == Clamp::None { bits } else { store(format, clamp(load(format, bits, false), limits)) }
}

fn integer_range(ty: Type) -> (i128, i128) {
    let size = 1i128 << ty.bits();
    if ty.is_signed() { (-size / 2, size / 2 - 1) } else { (0, size - 1) }
}

/// The IR's name for an integer of this type once it fills its register.
fn integer_number(ty: Type) -> Number {
    match ty {
        Type::S64 => Number::S64,
        Type::U64 => Number::U64,
        Type::U32 => Number::U32,
        _ => Number::S32,
    }
}

/// Brings `value`, which fills its register and lies in `range`, into the range of `target`.
fn saturate(mut value: Bits<'_>, range: (i128, i128), target: Type) -> Bits<'_> {
    let (least, greatest) = integer_range(target);
    if range.0 < least {
        value = value.binary(BinaryOp::MaxSigned, least as u64);
    }
    if range.1 > greatest {
        value = value.binary(if range.0 < 0 { BinaryOp::MinSigned } else { BinaryOp::MinUnsigned }, greatest as u64);
    }
    value
}

fn between_integers(cx: &mut Context<'_, '_>, target: Type, source: Type) -> Result<Operand> {
    let (range, limits) = (integer_range(source), integer_range(target));
    let saturates = (range.0 < limits.0 || range.1 > limits.1) && cx.take("sat");
    let mut value = read(cx, source)?;
    if saturates || target.bits() > source.bits() {
        value = cx.extend(value, source);
    }
    if saturates {
        value = formula(cx, [value], |[value]| saturate(value, range, target));
    }
    Ok(match (source.bits(), target.bits()) {
        (..64, 64) => formula(cx, [value], |[value]| value.extend(source.is_signed())),
        (from, to) if from <= to && !source.is_signed() || from == 64 && to == 64 => value,
        (_, to) => {
            let word = cx.resize(value, ir::Type::B32);
            cx.truncate(word, to)
        }
    })
}

fn to_integer(cx: &mut Context<'_, '_>, target: Type, from: FloatType) -> Result<Operand> {
    let (rounding, flush) = (cx.require_one(WHOLE_ROUNDINGS)?, from.format == Format::F32 && cx.take("ftz"));
    take_saturation(cx, &[from.format]);
    let source = read(cx, from.ty)?;
    Ok(formula(cx, [source], |[bits]| {
        let is_double = from.format == Format::F64;
        let value = load(from.format, bits, flush && matches!(rounding, Rounding::Down | Rounding::Up));
        let whole = if rounding == Rounding::Zero { value } else { value.round(rounding) };
        let integer = whole.bits().convert(if is_double { Number::F64 } else { Number::F32 }, integer_number(target));
        if target.bits() >= 32 {
            return integer;
        }
        let narrow = saturate(integer, integer_range(Type::S32), target) & ((1 << target.bits()) - 1);
        if is_double { narrow.replaced_if(value.is_nan(), 1 << (target.bits() - 1)) } else { narrow }
    }))
}

fn from_integer(cx: &mut Context<'_, '_>, to: Format, source: Type) -> Result<Operand> {
    let (rounding, limits) = (cx.require_one(ROUNDINGS)?, take_saturation(cx, &[to]));
    if to == Format::F32 {
        cx.take("ftz");
    }
    let value = read(cx, source)?;
    let value = cx.extend(value, source);
    Ok(formula(cx, [value], |[value]| {
        let nearest = |number| value.convert(integer_number(source), number);
        let result = match (to, source.bits(), rounding) {
            (Format::F64, ..64, _) | (Format::F64, _, Rounding::Nearest) => nearest(Number::F64),
            (Format::F32, ..32, _) | (Format::F32, _, Rounding::Nearest) => nearest(Number::F32),
            (Format::F32, 32, _) => narrow(to, nearest(Number::F64).float(), rounding),
            // An integer that a single cannot hold is far past the largest half.
            (Format::F16, ..) | (Format::BF16, ..32, _) => narrow(to, nearest(Number::F32).float(), rounding),
            (_, bits, _) => {
                let from = if source.is_signed() { Source::S64 } else { Source::U64 };
                let wide = if bits == 64 { value } else { value.extend(source.is_signed()) };
                convert_rarely(Conversion::new(from, to, rounding), wide)
            }
        };
        clamp_stored(to, result, limits)
    }))
}

/// Rounds to a whole number, flushes or saturates.
fn within_format(cx: &mut Context<'_, '_>, FloatType { ty, format, .. }: FloatType) -> Result<Operand> {
    let (rounding, flush) = (cx.take_one(WHOLE_ROUNDINGS), format == Format::F32 && cx.take("ftz"));
    let (limits, source) = (take_saturation(cx, &[format]), read(cx, ty)?);
    Ok(match rounding {
        Some(rounding) => {
            formula(cx, [source], |[bits]| store(format, clamp(load(format, bits, flush).round(rounding), limits)))
        }
        None if !flush && limits == Clamp::None && format.bits() > 16 => source,
        None => {
            let op = Arithmetic { flush, clamp: limits, ..Arithmetic::new(Operation::Identity, format) };
            cx.arithmetic(Op::Rare(RareOp::Arithmetic(op)), &[source])
        }
    })
}

fn between_floats(
    cx: &mut Context<'_, '_>,
    to: Format,
    FloatType { ty, format: from, .. }: FloatType,
) -> Result<Operand> {
    let rounding = if to.bits() < from.bits() {
        cx.require_one(ROUNDINGS)?
    } else {
        let may_round = [from, to].contains(&Format::BF16);
        may_round.then(|| cx.take_one(ROUNDINGS)).flatten().unwrap_or(Rounding::Nearest)
    };
    let flush = [from, to].contains(&Format::F32) && cx.take("ftz");
    let (limits, source) = (take_saturation(cx, &[from, to]), read(cx, ty)?);
    Ok(formula(cx, [source], |[bits]| {
        let single = || match from {
            Format::F16 => load(from, bits, false),
            _ if flush => canonical(load(from, bits, true)),
            _ => load(from, bits, false),
        };
        let result = match (from, to) {
            (Format::F64, Format::F32) if !flush => narrow(to, bits.float(), rounding),
            (Format::F64, _) | (Format::F16, Format::F64) => {
                convert_rarely(Conversion { flush, ..Conversion::new(Source::Float(from), to, rounding) }, bits)
            }
            (_, Format::F64) => widen(single()).bits(),
            (_, Format::F32) => single().bits(),
            _ => narrow(to, single(), rounding),
        };
        clamp_stored(to, result, limits)
    }))
}

fn is_finite(single: Bits<'_>) -> Bits<'_> {
    single.float().abs().less(f64::INFINITY)
}

/// Converts one single, or two into the upper and the lower part of a pair.
fn convert_singles(
    cx: &mut Context<'_, '_>,
    pair_of: Option<Format>,
    convert: impl for<'a> Fn(Bits<'a>) -> Bits<'a>,
) -> Result<Operand> {
    let Some(format) = pair_of else {
        let source = read(cx, Type::F32)?;
        return Ok(formula(cx, [source], |[single]| convert(single)));
    };
    let sources = cx.sources(Type::F32)?;
    Ok(formula(cx, sources, |[upper, lower]| convert(upper) << format.bits() | convert(lower)))
}

fn single_to_16_bits(cx: &mut Context<'_, '_>, FloatType { format, packed, .. }: FloatType) -> Result<Operand> {
    let (mut limits, finite, mut flush) = (take_relu(cx), cx.take("satfinite"), false);
    let rounding = if packed || finite || limits != Clamp::None {
        cx.needs(80, if finite { (8, 1) } else { (7, 0) })?;
        cx.require_one(&ROUNDINGS[..2])?
    } else {
        // On the way to a half, `.ftz` does nothing.
        (limits, flush) = (take_saturation(cx, &[format]), cx.take("ftz") && format == Format::BF16);
        cx.require_one(ROUNDINGS)?
    };
    convert_singles(cx, packed.then_some(format), |single| {
        let (value, largest) = (clamp(single.float().flush_if(flush), limits), format.decode(format.largest()));
        narrow(format, if finite { value.at_least(-largest).at_most(largest) } else { value }, rounding)
    })
}

fn to_tf32(cx: &mut Context<'_, '_>) -> Result<Operand> {
    /// The value of the lowest bit that tf32 keeps.
    const UNIT: u64 = 1 << 13;
    let rounding = cx.require_one(&[("rna", None), ("rn", Some(Rounding::Nearest)), ("rz", Some(Rounding::Zero))])?;
    if rounding.is_some() {
        cx.needs(90, (7, 8))?
    } else {
        cx.needs(80, (7, 0))?
    }
    let finite = cx.take("satfinite");
    if finite && rounding.is_some() {
        cx.needs(100, (8, 6))?;
    }
    let limits = if rounding.is_some() { take_relu(cx) } else { Clamp::None };
    convert_singles(cx, None, |single| {
        let value = clamp(single.float(), limits);
        let bits = value.bits();
        let raised = match rounding {
            None => bits.replaced_if(is_finite(bits), bits + UNIT / 2),
            Some(Rounding::Zero) => canonical(value).bits(),
            Some(_) => {
                (bits + (bits >> UNIT.ilog2() & 1) + (UNIT / 2 - 1)).replaced_if(value.is_nan(), Format::F32.nan())
            }
        };
        let rounded = raised & !(UNIT - 1);
        let is_kept = || if rounding.is_some() { is_finite(rounded) | value.is_nan() } else { is_finite(rounded) };
        if finite { (rounded - UNIT).replaced_if(is_kept(), rounded) } else { rounded }
    })
}

/// `cvt.pack`: two saturated integers, below what is left of a third operand.
fn pack_integers(cx: &mut Context<'_, '_>) -> Result<()> {
    use Type::{S2, S4, S8, S16, U2, U4, U8, U16};
    cx.needs(72, (6, 5))?;
    cx.require("sat")?;
    let field = cx.take_type(&[U2, S2, U4, S4, U8, S8, U16, S16])?;
    cx.take_type(&[Type::S32])?;
    let ([upper, lower], width) = (cx.sources(Type::S32)?, field.bits());
    let rest =
        if width == 16 { Operand::b32(0) } else { cx.take_type(&[Type::B32]).and_then(|ty| cx.source(3, ty))? };
    let result = formula(cx, [upper, lower, rest], |[upper, lower, rest]| {
        let [upper, lower] =
            [upper, lower].map(|value| value.saturate(width, field.is_signed()).field(0, width, false));
        (rest << width | upper) << width | lower
    });
    cx.write(0, Type::U32, result)
}
