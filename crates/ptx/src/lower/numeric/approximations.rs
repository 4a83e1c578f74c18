//! The functions behind `.approx`, in few operations that every processor rounds alike.
//!
//! Each is about as accurate as the card's, though not equal to it in the last bit, and is exact at powers of two and
//! at zero. The polynomials are minimax fits, rounded to single precision.

use super::expand::formats::least_normal;
use super::formula::{Float, Like};
use crate::ir::rare::Format;
use crate::ir::{BinaryOp, Number, Rounding, UnaryOp};

/// `2^x` on `[0, 1]`.
const POWER: [f64; 7] = [1.0, 0.69314706, 0.24022909, 0.055486184, 0.009673775, 0.001248229, 0.00021565972];
/// `log2(1 + x) / x` where `1 + x` is within a factor of √2 of 1.
const LOGARITHM: [f64; 8] =
    [1.4426949, -0.721352, 0.48092547, -0.3602697, 0.28708357, -0.24857554, 0.23398416, -0.1465135];
/// `sin(2πx) / x` in `x²`, for a quarter of a turn. The sine reaches 1 and does not pass it.
const SINE: [f64; 5] = [6.2831855, -41.341763, 81.60829, -76.71898, 40.800655];
/// `tanh(x) / x` as a quotient in `x²`, which reaches 1 before `TANH_LIMIT`.
const TANH_NUMERATOR: [f64; 4] = [1.0, 0.12330139, 0.0022997023, 4.023193e-6];
const TANH_DENOMINATOR: [f64; 4] = [1.0, 0.45662948, 0.02118408, 0.00014465892];
const TANH_LIMIT: f64 = 7.5;

/// A power of two that lifts any subnormal single into the normal range.
const LIFT: f64 = 32.0;
const LIFT_FACTOR: f64 = (1u64 << 32) as f64;

pub(super) fn exp2(x: Float<'_>, flush: bool) -> Float<'_> {
    if !flush {
        let subnormal = x.less(-126.0);
        let power = exp2(x.replaced_if(subnormal, x + LIFT), true);
        return power.replaced_if(subnormal, power * LIFT_FACTOR.recip());
    }
    let x = x.at_least(-127.0).at_most(128.0);
    let whole = x.round(Rounding::Down);
    // The sum has the biased exponent in its lowest bits. At the two bounds the scale is zero and infinity.
    let scale = (whole + f64::from((1 << 23) + 127)).bits() << 23;
    (x - whole).polynomial(&POWER) * scale.float()
}

pub(super) fn log2(x: Float<'_>, flush: bool) -> Float<'_> {
    let least = least_normal(Format::F32);
    if !flush {
        let subnormal = x.less(least);
        let logarithm = log2(x.replaced_if(subnormal, x * LIFT_FACTOR), true);
        return logarithm.replaced_if(subnormal, logarithm - LIFT);
    }
    let exponent = (x.bits() - u64::from(std::f32::consts::FRAC_1_SQRT_2.to_bits())).shift_signed(23);
    let excess = (x.bits() - (exponent << 23)).float() - 1.0;
    let ordinary = excess.mul_add(excess.polynomial(&LOGARITHM), exponent.convert(Number::S32, Number::F32).float());
    let nan = x.bits().constant(Format::F32.nan()).float();
    let extreme = nan.replaced_if(x.greater(-least), f64::NEG_INFINITY).replaced_if(x.greater(1.0), f64::INFINITY);
    extreme.replaced_if(x.greater(least * (1.0 - f64::from(f32::EPSILON))) & x.less(f64::INFINITY), ordinary)
}

/// An angle in turns, between -½ and ½. Like the card, this multiplies in single precision and rounds toward zero, so
/// large angles lose the same bits.
fn turns(radians: Float<'_>) -> Float<'_> {
    let per_radian = std::f64::consts::TAU.recip();
    let nearest = radians * per_radian;
    let overshot = (radians.mul_add(per_radian, -nearest) * nearest).less(0.0);
    let turns = nearest.replaced_if(overshot, nearest * (1.0 - f64::from(f32::EPSILON) / 2.0));
    turns - turns.round(Rounding::Nearest)
}

fn sine_of_quarter_turn(turns: Float<'_>) -> Float<'_> {
    (turns * turns).polynomial(&SINE) * turns
}

pub(super) fn sine(radians: Float<'_>) -> Float<'_> {
    let turns = turns(radians);
    sine_of_quarter_turn(turns.at_most(0.5.beside(turns) - turns).at_least((-0.5).beside(turns) - turns)).flush_if(true)
}

pub(super) fn cosine(radians: Float<'_>) -> Float<'_> {
    sine_of_quarter_turn(0.25.beside(radians) - turns(radians).abs())
}

pub(super) fn tanh(x: Float<'_>) -> Float<'_> {
    let x = x.at_least(-TANH_LIMIT).at_most(TANH_LIMIT);
    let square = x * x;
    (x * square.polynomial(&TANH_NUMERATOR) / square.polynomial(&TANH_DENOMINATOR)).at_least(-1.0).at_most(1.0)
}

/// `div.approx` multiplies by a reciprocal, which is zero where it would be subnormal.
pub(super) fn quotient<'a>(dividend: Float<'a>, divisor: Float<'a>) -> Float<'a> {
    let huge = divisor.abs().greater(least_normal(Format::F32).recip());
    dividend / divisor.replaced_if(huge, divisor * f64::INFINITY)
}

/// The card approximates in double precision on upper words only.
pub(super) fn on_upper_word<'a>(x: Float<'a>, function: impl Fn(Float<'a>) -> Float<'a>) -> Float<'a> {
    let result = function((x.bits() & u64::MAX << 32).float().flush_if(true)).flush_if(true);
    let upper = result.bits().unary(UnaryOp::High).replaced_if(result.is_nan(), Format::F32.nan());
    upper.constant(0).binary(BinaryOp::Join, upper).float()
}

#[cfg(test)]
mod tests {
    use super::super::formula::{Float, formula};
    use crate::ir::{Builder, Function, Operand};

    type Approximation = for<'a> fn(Float<'a>) -> Float<'a>;

    /// A formula of a constant folds to its value.
    fn value(function: Approximation, x: f32) -> f64 {
        let mut code = Function::default();
        let block = code.new_block();
        let result = formula(&mut Builder::new(&mut code, block), [Operand::f32(x)], |[x]| function(x.float()).bits());
        f32::from_bits(result.as_constant().expect("it folds") as u32).into()
    }

    fn largest_error(function: Approximation, exact: fn(f64) -> f64, [low, high]: [f32; 2], floor: f64) -> f64 {
        let mut rng = fastrand::Rng::with_seed(1);
        let error = |x: f32| (value(function, x) - exact(x.into())).abs() / exact(x.into()).abs().max(floor);
        (0..5000).map(|_| error(low + (high - low) * rng.f32())).fold(0.0, f64::max)
    }

    #[test]
    fn errors_are_within_the_documented_bounds() {
        let turn = [-std::f32::consts::PI, std::f32::consts::PI];
        assert!(largest_error(|x| super::exp2(x, false), f64::exp2, [-20.0, 20.0], 0.0) < 2f64.powi(-23));
        assert!(largest_error(|x| super::log2(x, false), f64::log2, [0.01, 4.0], 1.0) < 2f64.powi(-22));
        assert!(largest_error(super::sine, f64::sin, turn, 1.0) < 2f64.powi(-21));
        assert!(largest_error(super::cosine, f64::cos, turn, 1.0) < 2f64.powi(-21));
        assert!(largest_error(super::tanh, f64::tanh, [-10.0, 10.0], 0.0) < 2f64.powi(-19));
    }

    #[test]
    fn easy_points_are_exact() {
        for exponent in -149..128 {
            let power = 2f64.powi(exponent);
            assert_eq!(value(|x| super::exp2(x, false), exponent as f32), power);
            assert_eq!(value(|x| super::log2(x, false), power as f32), f64::from(exponent));
        }
        assert_eq!([value(super::sine, 0.0), value(super::cosine, 0.0), value(super::tanh, 20.0)], [0.0, 1.0, 1.0]);
    }
}
