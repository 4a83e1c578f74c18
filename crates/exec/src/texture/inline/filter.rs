//! The filter's arithmetic in 32-bit lanes.
//!
//! A sum of single-precision texels has up to 40 bits. Its upper bits come from the same sum in floats, which is a
//! little off, and its lower bits from the sum in integers that wrap, which is exact. They overlap enough to agree.

use cardless_ptx::ir::{CANONICAL_NAN, Comparison, Number, Relation, Rounding, UnaryOp};

use super::code::{Flag, Value};
use crate::texture::Element;
use crate::texture::filter::{GUARD_BITS, HALF_NAN};
use crate::texture::format::Reading;

const SIGN: u32 = 1 << 31;
const EXPONENT: u32 = 0x7f80_0000;
const FRACTION_BITS: u32 = 23;
const HALF_FRACTION_BITS: u32 = 10;
const BIAS: u32 = 127;
const WEIGHT_BITS: u32 = 8;

/// Below this float, 2^-91, the scales leave the range of floats.
const LEAST_SINGLE: u32 = exponent(36);
/// The least normal half, as a float.
const LEAST_HALF: u32 = exponent(BIAS - 14);
/// A slice may be this many exponents below the top of the grid before its wrapped sum has too few bits left.
const DEEPEST_SLICE: u32 = 12;

/// In its place in a float. Differences and sums of these may wrap on the way to one that fits.
const fn exponent(biased: u32) -> u32 {
    biased << FRACTION_BITS
}

#[derive(Clone, Copy)]
pub(super) struct Weighted<'a> {
    pub(super) code: Value<'a>,
    pub(super) weight: Value<'a>,
}

/// The result for one unfiltered code.
pub(super) fn decode(code: Value<'_>, reading: Reading) -> Value<'_> {
    match reading {
        Reading::Half => {
            let payload = ((code & 0x8000) << 16) | EXPONENT | (code << (FRACTION_BITS - HALF_FRACTION_BITS));
            is_half_nan(code).select(payload, code.convert(Number::F16, Number::F32))
        }
        Reading::Normalized(element) => fraction(code, element.largest(), element),
        _ => code,
    }
}

/// What the filter makes of one code with all the weight.
pub(super) fn pass_through(code: Value<'_>, reading: Reading) -> Value<'_> {
    match reading {
        Reading::Single => {
            (code & !SIGN).signed(Relation::Greater, EXPONENT).select(CANONICAL_NAN, code.unary(UnaryOp::FloatFlush))
        }
        Reading::Half => is_half_nan(code).select(HALF_NAN, code.convert(Number::F16, Number::F32)),
        Reading::Normalized(element) => normalized(code << WEIGHT_BITS, element),
        _ => code,
    }
}

/// The blend of one or two groups, and the lanes in which it is not to be trusted.
pub(super) fn blend<'a>(groups: &[Vec<Weighted<'a>>], reading: Reading) -> (Value<'a>, Option<Flag<'a>>) {
    let sum = || total(groups.iter().flatten().map(|tap| tap.code * tap.weight));
    let (value, unsure) = match reading {
        Reading::Single => blend_singles(groups),
        Reading::Half => blend_halves(groups),
        Reading::Normalized(element) => return (normalized(sum(), element), None),
        _ => return (rounded(sum()), None),
    };
    (value, Some(unsure))
}

fn total<'a>(terms: impl Iterator<Item = Value<'a>>) -> Value<'a> {
    terms.reduce(|sum, term| sum + term).expect("a footprint has texels")
}

fn greatest<'a>(values: impl Iterator<Item = Value<'a>>) -> Value<'a> {
    values.reduce(Value::max_signed).expect("a footprint has texels")
}

fn is_half_nan(code: Value<'_>) -> Flag<'_> {
    (code & 0x7fff).signed(Relation::Greater, 0x7c00)
}

fn rounded(sum: Value<'_>) -> Value<'_> {
    (sum + 128).shift_signed(WEIGHT_BITS)
}

fn fraction(numerator: Value<'_>, denominator: u32, element: Element) -> Value<'_> {
    let numerator =
        if element.is_signed_integer() { numerator.max_signed(denominator.wrapping_neg()) } else { numerator };
    numerator.to_float().float_div(denominator as f32)
}

fn normalized(sum: Value<'_>, element: Element) -> Value<'_> {
    let numerator = match element {
        Element::U8 => rounded(sum * 257),
        Element::S8 => sum + (sum.shift_signed(4) * 257 + 1024).shift_signed(11),
        _ => rounded(sum),
    };
    fraction(numerator, if element.is_signed_integer() { 0x7fff } else { 0xffff }, element)
}

/// The fixed-point sum of groups of floats.
struct Sum<'a> {
    /// Its low 32 bits.
    wrapped: Value<'a>,
    /// The exponent of a value of which the sum keeps every bit and the guard bits.
    grid: Value<'a>,
    /// The magnitude of each group's largest value that has weight.
    tops: Vec<Value<'a>>,
    may_be_negative_zero: Flag<'a>,
}

impl<'a> Sum<'a> {
    /// Minus the power of two that takes values with this exponent to integers of `fraction_bits` and the guard bits.
    fn scale(top: Value<'a>, fraction_bits: u32) -> Value<'a> {
        top.constant(exponent(2 * BIAS + fraction_bits + GUARD_BITS).wrapping_add(SIGN)) - top
    }

    /// Weights are negated throughout: as unsigned numbers they are then 0, or above any magnitude.
    fn new(groups: &[Vec<Weighted<'a>>], fraction_bits: u32, least: u32) -> Self {
        let top = |group: &Vec<Weighted<'a>>| {
            greatest(group.iter().map(|tap| (tap.code & !SIGN).min_unsigned(tap.weight.negated())))
        };
        let tops: Vec<_> = groups.iter().map(top).collect();
        let exponents: Vec<_> = tops.iter().map(|top| top.max_signed(least) & EXPONENT).collect();
        let sums = groups.iter().zip(&exponents).map(|(group, &top)| {
            let scale = Self::scale(top, fraction_bits);
            total(group.iter().map(|tap| tap.code.float_mul(scale).to_integer() * tap.weight.negated()))
        });
        let (wrapped, grid) = if let [only] = exponents[..] {
            (total(sums), only)
        } else {
            let ceiling = greatest(exponents.iter().copied()) | exponent(3);
            let on_grid = |(sum, &top): (Value<'a>, _)| (sum << 3).shift_signed((ceiling - top) >> FRACTION_BITS);
            (total(sums.zip(&exponents).map(on_grid)), ceiling - exponent(3))
        };
        let all_zero = greatest(tops.iter().copied()).signed(Relation::Equal, 0);
        Self { wrapped, grid, tops, may_be_negative_zero: all_zero.and(groups[0][0].code.signed(Relation::Less, 0)) }
    }

    /// The float that `2^bits` in the sum stands for.
    fn unit(&self, fraction_bits: u32, bits: u32) -> Value<'a> {
        self.grid - exponent(fraction_bits + GUARD_BITS + WEIGHT_BITS - bits)
    }
}

fn blend_singles<'a>(groups: &[Vec<Weighted<'a>>]) -> (Value<'a>, Flag<'a>) {
    let sum = Sum::new(groups, FRACTION_BITS, LEAST_SINGLE);
    let is_volume = groups.len() > 1;
    let mut taps = groups.iter().flatten().map(|tap| (tap.code, tap.weight.negated().to_float()));
    let first = taps.next().map(|(value, weight)| value.float_mul(weight)).expect("a footprint has texels");
    let rough = taps.fold(first, |sum, (value, weight)| value.float_mul_add(weight, sum));

    // The sum is `upper * 2^split + lower`, and each part is exact as a float.
    let split = if is_volume { 15 } else { 12 };
    let estimate = rough.float_mul(Sum::scale(sum.grid, FRACTION_BITS) - exponent(split)).to_integer();
    let mut error = sum.wrapped - (estimate << split);
    if is_volume {
        error = (error << DEEPEST_SLICE).shift_signed(DEEPEST_SLICE);
    }
    let (upper, lower) = ((estimate + error.shift_signed(split)).to_float(), (error & ((1 << split) - 1)).to_float());

    // Adding the parts rounds ties to even. A nudge of less than 1, with the sign of the sum, sends them away from zero.
    let nudged = if is_volume {
        upper.float_at_least(-4096.0).float_at_most(4096.0).float_mul_add(1.0 / 8192.0, lower)
    } else {
        upper.float_mul_add(0.75 / (1 << 24) as f32, lower)
    };
    let value = nudged.float_mul_add(1.0 / (1 << split) as f32, upper).float_mul(sum.unit(FRACTION_BITS, split));

    let least = if is_volume {
        (sum.grid - exponent(DEEPEST_SLICE - 3)).max_signed(LEAST_SINGLE)
    } else {
        value.constant(LEAST_SINGLE)
    };
    let too_small = sum.tops.iter().map(|&top| (top - 1).unsigned(Relation::Less, least - 1));
    let unbounded = rough.float_abs().compare(Comparison::Unordered(Relation::Equal), f32::INFINITY);
    (value, too_small.fold(unbounded.or(sum.may_be_negative_zero), Flag::or))
}

fn blend_halves<'a>(groups: &[Vec<Weighted<'a>>]) -> (Value<'a>, Flag<'a>) {
    let widen = |tap: &Weighted<'a>| Weighted { code: tap.code.convert(Number::F16, Number::F32), ..*tap };
    let groups: Vec<Vec<_>> = groups.iter().map(|group| group.iter().map(widen).collect()).collect();
    let sum = Sum::new(&groups, HALF_FRACTION_BITS, LEAST_HALF);

    // Cut to what a float holds, so that only the rounding to a half rounds.
    let magnitude = sum.wrapped.max_signed(sum.wrapped.negated());
    let magnitude = magnitude.signed(Relation::Less, 1 << 24).select(magnitude, magnitude & !7);
    let exact = magnitude.to_float().float_mul(sum.unit(HALF_FRACTION_BITS, 0));
    let last_bit = 1 << (FRACTION_BITS - HALF_FRACTION_BITS);
    let normal = (exact + last_bit / 2) & !(last_bit - 1);
    let steps = (1 << 24) as f32;
    let subnormal = exact.float_mul_add(steps, 0.5).float_round(Rounding::Down).float_mul(1.0 / steps);
    let value = exact.signed(Relation::Less, LEAST_HALF).select(subnormal, normal) | (sum.wrapped & SIGN);

    let unbounded =
        greatest(groups.iter().flatten().map(|tap| tap.code & !SIGN)).signed(Relation::GreaterOrEqual, EXPONENT);
    (value, unbounded.or(sum.may_be_negative_zero))
}
