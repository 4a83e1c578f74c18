//! The functions behind `.approx`, with the card's bits.
//!
//! Each brings its operand to a fixed-point position in a table of [segments](crate::ir::segments), evaluates that
//! segment's quadratic exactly, and cuts the sum to 24 bits. Unless it says otherwise, a subnormal operand counts as
//! zero and a subnormal result becomes one.

use super::expand::formats::least_normal;
use super::formula::{Bits, Float, Like};
use crate::ir::rare::{Approximated, Approximation, Format};
use crate::ir::segments::{self, Coefficient, Curve};
use crate::ir::{BinaryOp, Comparison, Number, Relation, Rounding, UnaryOp};

const FRACTION: u64 = (1 << 23) - 1;
const SIGN: u64 = 1 << 31;
const NAN: u64 = Format::F32.nan();
/// Lifts any subnormal single into the normal range.
const LIFT: i32 = 24;

/// A word with a sign, an exponent and this many bits of fraction: a single, or the upper half of a double.
#[derive(Clone, Copy)]
pub(super) struct Word(u32);

impl Word {
    const SINGLE: Self = Self(23);
    const UPPER: Self = Self(20);

    fn least_normal(self) -> u64 {
        1 << self.0
    }

    fn infinity(self) -> u64 {
        SIGN - self.least_normal()
    }

    fn one(self) -> u64 {
        SIGN / 2 - self.least_normal()
    }

    /// The result of a root of `x`, where zero and infinity give `at_ends`.
    fn root<'a>(self, x: Bits<'a>, ordinary: Bits<'a>, [at_zero, at_infinity]: [u64; 2]) -> Bits<'a> {
        let extreme = x.constant(NAN).replaced_if(x.equals(self.infinity()), at_infinity);
        let extreme = extreme.replaced_if((x & self.infinity()).equals(0), x & SIGN | at_zero);
        extreme.replaced_if((x - self.least_normal()).below(self.infinity() - self.least_normal()), ordinary)
    }
}

/// What the unit's squarer makes of `x² / 2¹⁹`, for 17 bits. It leaves out the products of bits that weigh under 2¹⁸.
///
/// That leaves the square of the upper eight bits, and for each of the seven bits below them a shifted copy of those
/// eight. One multiplication lays copies side by side, another spreads the bits, and a third adds up their products.
fn square(x: Bits<'_>) -> Bits<'_> {
    let short_copies = ((x >> 13) * 0x0101_0101) & 0x0f0e_0c08;
    let low_bits = (((x >> 2) & 15) * 0x0101_0101) & 0x0102_0408;
    let long_copies = ((x >> 10) * 0x0004_0201) & 0x01fc_fc7c;
    let high_bits = (((x >> 2) & 0x70) * 0x0004_0201) & 0x0040_4040;
    (((x >> 9) * (x >> 9)) >> 1) + ((short_copies * low_bits) >> 27) + ((long_copies * high_bits) >> 24)
}

/// The sum at `position`, whose lowest 17 bits are the place in a segment: its bits 8 to 39, and its last byte.
fn interpolate(curve: Curve, position: Bits<'_>) -> (Bits<'_>, Bits<'_>) {
    /// Keeps the lower part of the sum from being negative.
    const OFFSET: u64 = 0xe000_0000;
    let (row, x) = ((position >> 17) + u64::from(curve.first_row), position & 0x1_ffff);
    let [c0, c1, c2] = Coefficient::ALL.map(|which| row.unary(UnaryOp::Coefficient(which)));
    let lower = c1 * (x & 0xff) + c2 * square(x) + (OFFSET + u64::from(curve.last_byte));
    (c0 + c1 * (x >> 8) + (lower >> 8) - (OFFSET >> 8), lower & 0xff)
}

/// `(upper * 2^shift + lower) / 2^unit`, cut to single precision. Both parts are below 2²⁴.
fn truncated<'a>(upper: Bits<'a>, lower: Bits<'a>, shift: i32, unit: i32) -> Bits<'a> {
    let [upper, lower] = [upper, lower].map(|part| part.convert(Number::S32, Number::F32).float());
    let (upper, lower) = (upper * 2f64.powi(shift - unit), lower * 2f64.powi(-unit));
    let nearest = upper + lower;
    nearest.bits() - (nearest - upper).greater(lower).choose(1, 0)
}

fn truncated_sum<'a>((upper, last_byte): (Bits<'a>, Bits<'a>), unit: i32) -> Bits<'a> {
    truncated(upper >> 8, (upper & 0xff) << 8 | last_byte, 16, unit)
}

fn flushed(word: Word, magnitude: Bits<'_>) -> Bits<'_> {
    magnitude.replaced_if(magnitude.compare(Comparison::Signed(Relation::Less), word.least_normal()), 0)
}

pub(super) fn reciprocal(word: Word, x: Bits<'_>) -> Bits<'_> {
    let (unit, exponent) = (word.least_normal(), x & word.infinity());
    let (sum, _) = interpolate(segments::RECIPROCAL, (x & (unit - 1)) << (24 - word.0));
    // The sum for 1 is 2⁴⁰, which has wrapped around.
    let significand = (((sum - 256) >> 8) + 1) >> (23 - word.0);
    let magnitude = flushed(word, significand + (2 * (word.one() - unit)) - exponent);
    let result = magnitude.replaced_if(exponent.equals(0), word.infinity()) | x & SIGN;
    result.replaced_if(x.constant(word.infinity()).below(x & NAN), NAN)
}

pub(super) fn reciprocal_root(word: Word, x: Bits<'_>) -> Bits<'_> {
    let (unit, above_one) = (word.least_normal(), x - word.one());
    let position = above_one & (2 * unit - 1);
    let (sum, _) = interpolate(segments::RECIPROCAL_ROOT, position << (23 - word.0));
    let significand = (sum >> (31 - word.0)).replaced_if(position.equals(0), 2 * unit);
    let ordinary = significand + (word.one() - 2 * unit) - (above_one - position).shift_signed(1);
    word.root(x, ordinary, [word.infinity(), 0])
}

fn root(x: Bits<'_>) -> Bits<'_> {
    let (word, above_one) = (Word::SINGLE, x - Word::SINGLE.one());
    let position = above_one & (2 * FRACTION + 1);
    // The sum's leading one is bit 40.
    let (fraction, _) = interpolate(segments::ROOT, position);
    word.root(x, (fraction >> 9) + word.one() + (above_one - position).shift_signed(1), [0, word.infinity()])
}

pub(super) fn exp2(x: Float<'_>) -> Float<'_> {
    let fixed = (x.at_least(-127.0).at_most(128.0) * 2f64.powi(23)).bits().unary(UnaryOp::FloatTruncate);
    // The card negates a fraction by inverting its bits.
    let fixed = fixed - fixed.constant(SIGN).below(fixed & (SIGN | FRACTION)).choose(1, 0);
    let (sum, _) = interpolate(segments::POWER, fixed & FRACTION);
    flushed(Word::SINGLE, (sum >> 7) + (fixed & !FRACTION) + (126 << 23)).replaced_if(x.is_nan(), NAN).float()
}

fn log2(x: Bits<'_>) -> Bits<'_> {
    let (word, above_one) = (Word::SINGLE, x - Word::SINGLE.one());
    let (sum, last_byte) = interpolate(segments::LOGARITHM, x & FRACTION);
    let (upper, lower) = (above_one.shift_signed(23) << 16 | sum >> 14, sum << 6 | last_byte >> 2);
    let negative = above_one.shift_signed(31);
    let ordinary = truncated(upper ^ negative, (lower ^ negative) & 0xf_ffff, 20, 36) | above_one & SIGN;
    word.root(x, ordinary.replaced_if(above_one.equals(0), 0), [SIGN | word.infinity(), word.infinity()])
}

/// The sine of `|radians|` and so many quarter turns. Turns are rounded toward zero, so large angles lose bits.
fn sine_of_magnitude(radians: Float<'_>, quarters: u64) -> Bits<'_> {
    let (radians, per_radian) = (radians.abs(), std::f64::consts::TAU.recip());
    let nearest = radians * per_radian;
    let turns = (nearest.bits() - radians.mul_add(per_radian, -nearest).less(0.0).choose(1, 0)).float();
    let fixed = ((turns - turns.round(Rounding::Down)) * 2f64.powi(25)).bits().unary(UnaryOp::FloatTruncate);
    let fixed = fixed + (quarters << 23);
    let mirrored = (fixed ^ fixed.field(23, 1, true)) & FRACTION;
    truncated_sum(interpolate(segments::SINE, mirrored), 37) | (fixed >> 24) << 31
}

fn nan_unless_finite<'a>(x: Float<'a>, result: Bits<'a>) -> Float<'a> {
    result.constant(NAN).replaced_if(x.abs().less(f64::INFINITY), result).float()
}

/// A subnormal stays as it is.
pub(super) fn tanh(x: Float<'_>) -> Float<'_> {
    /// From each of these exponents on, the position has this many fewer bits than the operand. The last is the end.
    const STRETCHES: [(i32, u32); 7] = [(-8, 6), (-5, 5), (-3, 4), (0, 3), (1, 2), (2, 3), (3, 0)];
    let power = |exponent: i32| ((127 + exponent) as u64) << 23;
    let (magnitude, mut first) = (x.bits() & NAN, 0);
    let mut position = magnitude.constant(0);
    for (&(from, shift), &(to, _)) in STRETCHES.iter().zip(&STRETCHES[1..]) {
        let within = magnitude - power(from);
        position = position.replaced_if(within.below(power(to) - power(from)), (within >> shift) + first);
        first += (power(to) - power(from)) >> shift;
    }
    let sum = truncated_sum(interpolate(segments::TANH, position), 38);
    let ordinary = (sum - (2 << 23)).replaced_if(magnitude.below(power(1)), sum);
    let result = magnitude.constant(power(0)).replaced_if(magnitude.below(power(3)), ordinary);
    (result.replaced_if(magnitude.below(power(-8)), magnitude) | x.bits() & SIGN).replaced_if(x.is_nan(), NAN).float()
}

fn is_subnormal(x: Float<'_>) -> Bits<'_> {
    x.abs().less(least_normal(Format::F32))
}

/// `function` without flushing: a subnormal operand is lifted, and its result goes through `lower`.
fn with_subnormals<'a>(
    x: Float<'a>,
    function: impl Fn(Bits<'a>) -> Bits<'a>,
    lower: impl Fn(Float<'a>) -> Float<'a>,
) -> Float<'a> {
    let result = function(x.replaced_if(is_subnormal(x), x * 2f64.powi(LIFT)).bits()).float();
    result.replaced_if(is_subnormal(x), lower(result))
}

pub(super) fn expand(Approximation { function, flush }: Approximation, x: Float<'_>) -> Float<'_> {
    match (function, flush) {
        // Without `.ftz` it is lowered as a quotient.
        (Approximated::Reciprocal, _) => reciprocal(Word::SINGLE, x.bits()).float(),
        (Approximated::ReciprocalRoot, true) => reciprocal_root(Word::SINGLE, x.bits()).float(),
        (Approximated::ReciprocalRoot, false) => {
            with_subnormals(x, |x| reciprocal_root(Word::SINGLE, x), |root| root * 2f64.powi(LIFT / 2))
        }
        (Approximated::Root, true) => root(x.bits()).float(),
        (Approximated::Root, false) => with_subnormals(x, root, |root| root * 2f64.powi(-LIFT / 2)),
        (Approximated::Log2, true) => log2(x.bits()).float(),
        (Approximated::Log2, false) => with_subnormals(x, log2, |logarithm| logarithm - f64::from(LIFT)),
        (Approximated::Exp2, true) => exp2(x),
        (Approximated::Exp2, false) => {
            let is_tiny = x.less(-126.0);
            let power = exp2(x.replaced_if(is_tiny, x * 0.5));
            power.replaced_if(is_tiny, power * power)
        }
        (Approximated::Sine, _) => nan_unless_finite(x, sine_of_magnitude(x, 0) ^ x.bits() & SIGN),
        (Approximated::Cosine, _) => nan_unless_finite(x, sine_of_magnitude(x, 1)),
    }
}

/// What both sides of a quotient are multiplied by, so that the divisor, or its reciprocal, is not subnormal.
pub(super) fn scale_of_divisor(divisor: Float<'_>, lifts: bool, lowers: bool) -> Float<'_> {
    let mut scale = 1.0.beside(divisor);
    if lifts {
        scale = scale.replaced_if(is_subnormal(divisor), 2f64.powi(LIFT));
    }
    if lowers {
        scale = scale.replaced_if(divisor.abs().greater(least_normal(Format::F32).recip()), 0.25);
    }
    scale
}

/// The card approximates in double precision on upper words only.
pub(super) fn on_upper_word<'a>(x: Float<'a>, function: impl Fn(Word, Bits<'a>) -> Bits<'a>) -> Float<'a> {
    let upper = function(Word::UPPER, x.bits().unary(UnaryOp::High));
    upper.constant(0).binary(BinaryOp::Join, upper).float()
}

/// `rsqrt.approx.f64`: one step of third order from the upper word's estimate.
pub(super) fn refined_reciprocal_root(x: Float<'_>) -> Float<'_> {
    let is_subnormal = x.abs().less(least_normal(Format::F64));
    let x = x.replaced_if(is_subnormal, x * 2f64.powi(54));
    let estimate = on_upper_word(x, reciprocal_root);
    let error = x.mul_add(-(estimate * estimate), 1.0);
    let refined = error.mul_add(0.375, 0.5).mul_add(error * estimate, estimate);
    let quiet = Format::F64.least_normal() / 2;
    let extreme = estimate.bits().replaced_if(x.less(0.0), Format::F64.sign() | Format::F64.infinity() | quiet);
    let extreme = extreme.replaced_if(x.is_nan(), x.bits() | quiet).float();
    extreme
        .replaced_if(x.greater(0.0) & x.less(f64::INFINITY), refined.replaced_if(is_subnormal, refined * 2f64.powi(27)))
}

#[cfg(test)]
mod tests {
    use super::super::formula::formula;
    use super::*;
    use crate::ir::{Builder, Function, Operand, RareOp};

    /// A formula of a constant folds to its value.
    fn value(function: impl for<'a> Fn(Bits<'a>) -> Bits<'a>, x: u32) -> u32 {
        let mut code = Function::default();
        let block = code.new_block();
        let result = formula(&mut Builder::new(&mut code, block), [Operand::b32(x)], |[x]| function(x));
        result.as_constant().expect("it folds") as u32
    }

    #[test]
    fn the_squarer_adds_the_heavy_products_of_bits() {
        for x in (0..1 << 17).step_by(7).chain([0x1_ffff]) {
            let sum: u32 = (0..17).map(|bit| (x >> bit & 1) * (x >> (18 - bit))).sum();
            assert_eq!(value(square, x), sum >> 1, "{x:#x}");
        }
    }

    #[test]
    fn results_are_near_the_correctly_rounded_ones() {
        use Approximated::*;
        let cases: [(Approximated, [f32; 2], f64, i32); 7] = [
            (Reciprocal, [-9.0, 9.0], 0.0, -22),
            (ReciprocalRoot, [0.0, 9.0], 0.0, -22),
            (Root, [0.0, 9.0], 0.0, -22),
            (Exp2, [-20.0, 20.0], 0.0, -21),
            (Log2, [0.01, 4.0], 1.0, -21),
            (Sine, [-3.1, 3.1], 1.0, -20),
            (Cosine, [-3.1, 3.1], 1.0, -20),
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for (function, [low, high], floor, bound) in cases {
            let op = Approximation { function, flush: false };
            for x in (0..1000).map(|_| (low + (high - low) * rng.f32()).to_bits()) {
                let found = Format::F32.decode(value(|x| expand(op, x.float()).bits(), x).into());
                let exact = Format::F32.decode(RareOp::Approximate(op).evaluate(&[x.into()]));
                assert!((found - exact).abs() <= exact.abs().max(floor) * 2f64.powi(bound), "{function:?} of {x:#x}");
            }
        }
    }
}
