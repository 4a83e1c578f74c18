//! How Hopper's tensor cores add floats.
//!
//! The products are exact, and are not normalised. They and the addend are aligned to the largest exponent among them,
//! cut off 25 bits below it, and added as integers. The sum is cut to single precision, or rounded to a half. For
//! the 8-bit floats of `wgmma`, both cuts leave 13 bits. A sum of zero is never negative.

use half::f16;

use super::{Element, MatrixOp, Method};
use crate::ir::rare::Format;

/// Every block's size is a multiple of this.
const SIDE_BY_SIDE: usize = 4;
const TF32_BITS: u64 = 0xffff_e000;
/// Exponents that keep a product with zero below, and one with an infinity or a NaN above, every other.
const ZERO_EXPONENT: i16 = -2000;
const NOT_FINITE_EXPONENT: i16 = 8000;
/// Products of tiny numbers are aligned to this exponent.
const LEAST_ALIGNMENT: i16 = -133;
const FINITE_EXPONENTS: std::ops::Range<i16> = -1000..1000;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Term {
    value: f32,
    /// As stored: a subnormal has that of the least normal number.
    exponent: i16,
}

impl Term {
    #[inline]
    fn new(value: f32, least_exponent: i32) -> Self {
        let exponent = match value {
            0.0 => ZERO_EXPONENT,
            _ if !value.is_finite() => NOT_FINITE_EXPONENT,
            _ => ((value.abs().to_bits() >> 23) as i32 - 127).max(least_exponent) as i16,
        };
        Self { value, exponent }
    }

    #[inline]
    pub(super) fn of(element: Element, bits: u64, method: Method) -> Self {
        let bits = if element == Element::Tf32 { bits & TF32_BITS } else { bits };
        Self::new(widen(element.format(), bits), method.least_exponent(element))
    }
}

#[inline(always)]
pub(super) fn widen(format: Format, bits: u64) -> f32 {
    match format {
        Format::F32 => f32::from_bits(bits as u32),
        Format::BF16 => f32::from_bits((bits as u32) << 16),
        Format::F16 => f16::from_bits(bits as u16).to_f32_const(),
        _ => format.decode(bits) as f32,
    }
}

#[inline]
pub(super) fn narrow(format: Format, value: f32) -> u64 {
    match format {
        _ if value.is_nan() => format.nan(),
        Format::F16 => f16::from_f32_const(value).to_bits().into(),
        _ => value.to_bits().into(),
    }
}

/// Unless both C and D are halves, the sum is kept in single precision.
pub(super) fn sum_in_blocks(op: MatrixOp, a: &[Term], b: &[Term], c: u64, size: usize) -> u64 {
    let (from, to) = (op.c.format(), op.d.format());
    let format = if from == to { to } else { Format::F32 };
    let add = |sum, (a, b)| add_block(a, b, sum, format, op.method.kept_bits());
    narrow(to, a.chunks(size).zip(b.chunks(size)).fold(widen(from, c), add))
}

pub(super) fn sum_interleaved(op: MatrixOp, a: &[Term], b: &[Term], c: u64) -> u64 {
    let format = op.d.format();
    let sum = (0..2).fold(0.0, |sum, half| {
        let pairs = |terms: &[Term]| terms.chunks(2).skip(half).step_by(2).flatten().copied().collect::<Vec<_>>();
        add_block(&pairs(a), &pairs(b), sum, format, op.method.kept_bits())
    });
    narrow(format, sum + widen(format, c))
}

#[inline]
fn add_block(a: &[Term], b: &[Term], addend: f32, format: Format, kept_bits: i32) -> f32 {
    let products = || a.iter().zip(b).map(|(a, b)| f64::from(a.value) * f64::from(b.value));
    let exponents = a.iter().zip(b).map(|(a, b)| a.exponent + b.exponent);
    let largest = exponents.fold(Term::new(addend, format.least_exponent()).exponent, i16::max);
    if !FINITE_EXPONENTS.contains(&largest) {
        return (products().sum::<f64>() + f64::from(addend) + 0.0) as f32;
    }
    let largest = largest.max(LEAST_ALIGNMENT);
    let power_of_two = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
    let to_units = power_of_two(kept_bits - i32::from(largest));
    // Sums of whole numbers are exact, so several can be kept side by side in a vector.
    let mut totals = [0.0; SIDE_BY_SIDE];
    for (a, b) in a.as_chunks::<SIDE_BY_SIDE>().0.iter().zip(b.as_chunks::<SIDE_BY_SIDE>().0) {
        for ((total, a), b) in totals.iter_mut().zip(a).zip(b) {
            *total += truncate(f64::from(a.value) * f64::from(b.value) * to_units);
        }
    }
    let total = totals.iter().sum::<f64>() + truncate(f64::from(addend) * to_units);
    let sum = total * power_of_two(i32::from(largest) - kept_bits);

    let nearest = sum as f32;
    let overflows = sum.abs() >= power_of_two(f32::MAX_EXP);
    let cut = nearest.to_bits() - u32::from(f64::from(nearest).abs() > sum.abs() && !overflows);
    if format == Format::F32 {
        return f32::from_bits(cut & u32::MAX << (23 - kept_bits).max(0)) + 0.0;
    }
    // The lowest bit stands for what was cut off, so that the half is rounded only once.
    widen(format, narrow(format, f32::from_bits(cut | u32::from(f64::from(nearest) != sum)))) + 0.0
}

/// `f64::trunc` for small numbers, in instructions that every x86-64 processor has for vectors.
#[inline(always)]
fn truncate(value: f64) -> f64 {
    const NO_FRACTION: f64 = (1u64 << 52) as f64;
    let nearest = value.abs() + NO_FRACTION - NO_FRACTION;
    (nearest - if nearest > value.abs() { 1.0 } else { 0.0 }).copysign(value)
}
