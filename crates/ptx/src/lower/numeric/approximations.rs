//! The functions behind `.approx`, with the card's bits.
//!
//! Each brings its operand to a fixed-point position in a table of [segments](crate::ir::segments), evaluates that
//! segment's quadratic exactly, and cuts the sum to 24 bits. Unless it says otherwise, a subnormal operand counts as
//! zero and a subnormal result becomes one.

use std::ops::Range;

use super::expand::formats::least_normal;
use super::formula::{Bits, Float, Like};
use crate::ir::rare::{Approximated, Approximation, Format};
use crate::ir::segments::{Curve, Part};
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

    fn is_positive_normal(self, x: Bits<'_>) -> Bits<'_> {
        is_within(x, self.least_normal()..self.infinity())
    }

    /// The result of a root of `x`, where zero and infinity give `at_ends`.
    fn root<'a>(self, x: Bits<'a>, ordinary: Bits<'a>, [at_zero, at_infinity]: [u64; 2]) -> Bits<'a> {
        let extreme = x.constant(NAN).replaced_if(x.equals(self.infinity()), at_infinity);
        let extreme = extreme.replaced_if((x & self.infinity()).equals(0), x & SIGN | at_zero);
        extreme.replaced_if(self.is_positive_normal(x), ordinary)
    }
}

/// Processors compare vectors of signed numbers more easily.
fn is_within(x: Bits<'_>, range: Range<u64>) -> Bits<'_> {
    (x + (SIGN - range.start)).compare(Comparison::Signed(Relation::Less), SIGN + (range.end - range.start))
}

fn upper_word(curve: Curve, position: Bits<'_>) -> Bits<'_> {
    position.unary(UnaryOp::Interpolate(curve, Part::UpperWord))
}

fn whole_sum(curve: Curve, position: Bits<'_>) -> (Bits<'_>, Bits<'_>) {
    (upper_word(curve, position), position.unary(UnaryOp::Interpolate(curve, Part::LastByte)))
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
    let (unit, exponent, bias) = (word.least_normal(), x & word.infinity(), 2 * (word.one() - word.least_normal()));
    // The sum for 1 is 2⁴⁰, which has wrapped around.
    let sum = upper_word(Curve::Reciprocal, x << (24 - word.0));
    let biased = ((((sum - 256) >> 8) + 1) >> (23 - word.0)) + bias;
    let extreme = flushed(word, biased - exponent).replaced_if(exponent.equals(0), word.infinity()) | x & SIGN;
    let extreme = extreme.replaced_if(x.constant(word.infinity()).below(x & NAN), NAN);
    (biased - (x & (SIGN | word.infinity()))).usually(is_within(x << 1, 2 * unit..2 * (bias + unit)), extreme)
}

/// A function that is defined for positive numbers.
#[derive(Clone, Copy)]
enum Partial {
    ReciprocalRoot,
    Root,
    Log2,
}

impl Partial {
    fn of_normal(self, word: Word, x: Bits<'_>) -> Bits<'_> {
        let (unit, above_one) = (word.least_normal(), x - word.one());
        let position = above_one & (2 * unit - 1);
        let half_exponent = || (above_one - position).shift_signed(1);
        match self {
            Self::ReciprocalRoot => {
                let significand = upper_word(Curve::ReciprocalRoot, position << (23 - word.0)) >> (31 - word.0);
                // Powers of four have exact roots, which the sum falls short of.
                significand - position.equals(0).choose(u32::MAX, 0) + (word.one() - 2 * unit) - half_exponent()
            }
            // The sum's leading one is bit 40.
            Self::Root => (upper_word(Curve::Root, position) >> 9) + word.one() + half_exponent(),
            Self::Log2 => {
                let (sum, last_byte) = whole_sum(Curve::Logarithm, x);
                let (upper, lower) = (above_one.shift_signed(23) << 16 | sum >> 14, sum << 6 | last_byte >> 2);
                let negative = above_one.shift_signed(31);
                let ordinary = truncated(upper ^ negative, (lower ^ negative) & 0xf_ffff, 20, 36) | above_one & SIGN;
                ordinary.replaced_if(above_one.equals(0), 0)
            }
        }
    }

    /// Without `flush`, a subnormal single is lifted, and its result lowered again.
    fn of(self, word: Word, x: Bits<'_>, flush: bool) -> Bits<'_> {
        let (is_usual, is_lifted) = (word.is_positive_normal(x), (!flush).then(|| is_subnormal(x.float())));
        let lift = |is_lifted| x.usually(is_usual, x.replaced_if(is_lifted, (x.float() * 2f64.powi(LIFT)).bits()));
        let lifted = is_lifted.map_or(x, lift);
        let ordinary = self.of_normal(word, lifted);
        let at_ends = match self {
            Self::ReciprocalRoot => [word.infinity(), 0],
            Self::Root => [0, word.infinity()],
            Self::Log2 => [SIGN | word.infinity(), word.infinity()],
        };
        let result = word.root(lifted, ordinary, at_ends).float();
        let lowered = || match self {
            Self::ReciprocalRoot => result * 2f64.powi(LIFT / 2),
            Self::Root => result * 2f64.powi(-LIFT / 2),
            Self::Log2 => result - f64::from(LIFT),
        };
        ordinary
            .usually(is_usual, is_lifted.map_or(result, |is_lifted| result.replaced_if(is_lifted, lowered())).bits())
    }
}

pub(super) fn reciprocal_root(word: Word, x: Bits<'_>) -> Bits<'_> {
    Partial::ReciprocalRoot.of(word, x, true)
}

pub(super) fn exp2(x: Float<'_>) -> Float<'_> {
    power_of_two(x, true)
}

/// Without `flush`, a subnormal result is the square of a normal one.
fn power_of_two(x: Float<'_>, flush: bool) -> Float<'_> {
    let (is_usual, is_tiny) = (x.abs().less(126.0), (!flush).then(|| x.less(-126.0)));
    let bounded = is_tiny.map_or(x, |is_tiny| x.replaced_if(is_tiny, x * 0.5)).at_least(-127.0).at_most(128.0);
    let fixed =
        (x.bits().usually(is_usual, bounded.bits()).float() * 2f64.powi(23)).bits().unary(UnaryOp::FloatTruncate);
    // The card negates a fraction by inverting its bits.
    let fixed = fixed + fixed.constant(SIGN).below(fixed & (SIGN | FRACTION)).choose(u32::MAX, 0);
    let ordinary = (upper_word(Curve::Power, fixed) >> 7) + (fixed & !FRACTION) + (126 << 23);
    let power = flushed(Word::SINGLE, ordinary).replaced_if(x.is_nan(), NAN).float();
    ordinary
        .usually(is_usual, is_tiny.map_or(power, |is_tiny| power.replaced_if(is_tiny, power * power)).bits())
        .float()
}

/// The sine of `|radians|` and so many quarter turns. Turns are rounded toward zero, so large angles lose bits.
fn sine_of_magnitude(radians: Float<'_>, quarters: u64) -> Bits<'_> {
    let (radians, per_radian) = (radians.abs(), std::f64::consts::TAU.recip());
    let nearest = radians * per_radian;
    let turns = (nearest.bits() - radians.mul_add(per_radian, -nearest).less(0.0).choose(1, 0)).float();
    let fixed = ((turns - turns.round(Rounding::Down)) * 2f64.powi(25)).bits().unary(UnaryOp::FloatTruncate);
    let fixed = fixed + (quarters << 23);
    let mirrored = fixed ^ fixed.field(23, 1, true);
    truncated_sum(whole_sum(Curve::Sine, mirrored), 37) | (fixed >> 24) << 31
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
    let sum = truncated_sum(whole_sum(Curve::Tanh, position), 38);
    let ordinary = (sum - (2 << 23)).replaced_if(magnitude.below(power(1)), sum);
    let result = magnitude.constant(power(0)).replaced_if(magnitude.below(power(3)), ordinary);
    (result.replaced_if(magnitude.below(power(-8)), magnitude) | x.bits() & SIGN).replaced_if(x.is_nan(), NAN).float()
}

fn is_subnormal(x: Float<'_>) -> Bits<'_> {
    x.abs().less(least_normal(Format::F32))
}

pub(super) fn expand(Approximation { function, flush }: Approximation, x: Float<'_>) -> Float<'_> {
    let x = x.bits().unary(UnaryOp::AnyNan).float();
    let partial = |function: Partial| function.of(Word::SINGLE, x.bits(), flush).float();
    match function {
        // Without `.ftz` it is lowered as a quotient.
        Approximated::Reciprocal => reciprocal(Word::SINGLE, x.bits()).float(),
        Approximated::ReciprocalRoot => partial(Partial::ReciprocalRoot),
        Approximated::Root => partial(Partial::Root),
        Approximated::Log2 => partial(Partial::Log2),
        Approximated::Exp2 => power_of_two(x, flush),
        Approximated::Sine => nan_unless_finite(x, sine_of_magnitude(x, 0) ^ x.bits() & SIGN),
        Approximated::Cosine => nan_unless_finite(x, sine_of_magnitude(x, 1)),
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
