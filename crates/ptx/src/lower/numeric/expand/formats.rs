//! Moving values between the formats that PTX stores and the two that the IR computes in.

use crate::ir::rare::{Clamp, Format};
use crate::ir::{Comparison, Number, Relation, Rounding};
use crate::lower::numeric::formula::{Bits, Float, Like};

/// The value of `bits` as a float that the IR computes in: double precision for `F64`, and else single.
pub(crate) fn load<'a>(format: Format, bits: Bits<'a>, flush: bool) -> Float<'a> {
    match format {
        Format::F16 => {
            let value = bits.convert(Number::F16, Number::F32).float();
            if flush { zero_if(value, value.abs().less(least_normal(format))) } else { value }
        }
        Format::BF16 => (bits << 16).float().flush_if(flush),
        _ => bits.float().flush_if(flush),
    }
}

/// The inverse of [`load`], to nearest.
pub(crate) fn store(format: Format, value: Float<'_>) -> Bits<'_> {
    let bits = value.bits();
    match format {
        Format::F16 => bits.convert(Number::F32, Number::F16),
        Format::BF16 => ((bits + (bits >> 16 & 1) + 0x7fff) >> 16).replaced_if(value.is_nan(), format.nan()),
        _ => bits,
    }
}

/// Applies `each` to the operands, or to their lower and their upper halves.
pub(crate) fn for_each_part<'a, const N: usize>(
    packed: bool,
    operands: [Bits<'a>; N],
    each: impl Fn([Bits<'a>; N]) -> Bits<'a>,
) -> Bits<'a> {
    if packed {
        each(operands.map(|pair| pair & 0xffff)) | each(operands.map(|pair| pair >> 16)) << 16
    } else {
        each(operands)
    }
}

/// Replaces any NaN by the one that arithmetic gives.
pub(crate) fn canonical(single: Float<'_>) -> Float<'_> {
    single.bits().replaced_if(single.is_nan(), Format::F32.nan()).float()
}

pub(crate) fn widen(single: Float<'_>) -> Float<'_> {
    single.bits().convert(Number::F32, Number::F64).float()
}

/// Rounds a double into `F32`, or a single into a 16-bit format.
pub(crate) fn narrow(format: Format, value: Float<'_>, rounding: Rounding) -> Bits<'_> {
    let from_double = format == Format::F32;
    let nearest = if from_double { value.bits().convert(Number::F64, Number::F32) } else { store(format, value) };
    if rounding == Rounding::Nearest {
        return nearest;
    }
    let restored = if from_double { widen(nearest.float()) } else { load(format, nearest, false) };
    let overshot = match rounding {
        Rounding::Down => restored.greater(value),
        Rounding::Up => restored.less(value),
        _ => restored.abs().greater(value.abs()),
    };
    nearest.replaced_if(overshot, neighbour(format, nearest, rounding))
}

/// The next number in the direction of `rounding`.
pub(super) fn neighbour(format: Format, bits: Bits<'_>, rounding: Rounding) -> Bits<'_> {
    let upward = || bits.field(format.bits() - 1, 1, true) | 1;
    match rounding {
        Rounding::Down => bits - upward(),
        Rounding::Up => bits + upward(),
        _ => bits - 1,
    }
}

pub(crate) fn least_normal(format: Format) -> f64 {
    format.decode(format.least_normal())
}

/// A finite `value` becomes a zero of its sign.
pub(crate) fn zero_if<'a>(value: Float<'a>, condition: Bits<'a>) -> Float<'a> {
    value.replaced_if(condition, value * 0.0)
}

pub(crate) fn clamp(value: Float<'_>, clamp: Clamp) -> Float<'_> {
    let zero = 0.0.beside(value);
    match clamp {
        Clamp::None => value,
        Clamp::Unit => zero.replaced_if(value.greater(zero), value).at_most(1.0),
        Clamp::Positive => {
            value.replaced_if(value.bits().compare(Comparison::Ordered(Relation::LessOrEqual), zero.bits()), zero)
        }
    }
}
