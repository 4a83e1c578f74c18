//! `logf`, `expf` and `__sincosf` with the card's bits, for the operands that Box and Muller's method has.

use std::f32::consts::{LN_2, LOG2_E};

use cardless_ptx::ir::segments::{Curve, Part};

const FRACTION: u32 = (1 << 23) - 1;

/// Of a positive normal number.
pub(crate) fn ln(x: f32) -> f32 {
    /// Of `(ln(1 + t) - t) / t²`, from the highest power down.
    const COEFFICIENTS: [u32; 9] =
        [0xbe055027, 0x3e1039f6, 0xbdf8cdcc, 0x3e0f2955, 0xbe2ad8b9, 0x3e4ced0b, 0xbe7fff22, 0x3eaaaa78, 0xbf000000];
    let exponent = x.to_bits().wrapping_sub((2f32 / 3.0).to_bits()) as i32 >> 23;
    let t = f32::from_bits(x.to_bits().wrapping_add_signed(-exponent << 23)) - 1.0;
    let sum = COEFFICIENTS.iter().fold(0f32, |sum, &bits| sum.mul_add(t, f32::from_bits(bits)));
    (exponent as f32).mul_add(LN_2, (sum * t).mul_add(t, t))
}

pub(crate) fn exp(x: f32) -> f32 {
    const REST_OF_LOG2_E: f32 = (std::f64::consts::LOG2_E - LOG2_E as f64) as f32;
    let share = x.mul_add(LOG2_E / 252.0, 0.5).clamp(0.0, 1.0);
    let exponent = (f64::from(share) * 252.0).floor() as f32 - 126.0;
    let rest = x.mul_add(REST_OF_LOG2_E, x.mul_add(LOG2_E, -exponent));
    if rest.abs() > 100.0 || rest.is_nan() {
        return x.exp();
    }
    let fixed = (rest * 2f32.powi(23)) as i32;
    // The card negates a fraction by inverting its bits.
    let fixed = (fixed - i32::from(fixed < 0 && fixed as u32 & FRACTION != 0)) as u32;
    let significand = Curve::Power.interpolate(Part::UpperWord, fixed) >> 7;
    f32::from_bits((significand + (126 << 23)).wrapping_add(fixed & !FRACTION)) * exponent.exp2()
}

/// Of an angle from 0 to a full turn.
pub(crate) fn sin_cos(radians: f32) -> [f32; 2] {
    let turns = truncated(f64::from(radians) * f64::from(std::f64::consts::TAU.recip() as f32));
    [0, 1].map(|quarters| {
        let fixed = (turns.fract() * 2f32.powi(25)) as u32 + (quarters << 23);
        let mirrored = if fixed >> 23 & 1 == 1 { !fixed } else { fixed };
        let [upper, last] = [Part::UpperWord, Part::LastByte].map(|part| Curve::Sine.interpolate(part, mirrored));
        let magnitude = truncated((f64::from(upper) * 256.0 + f64::from(last)) * 2f64.powi(-37));
        if fixed >> 24 & 1 == 1 { -magnitude } else { magnitude }
    })
}

/// Rounds toward zero.
fn truncated(x: f64) -> f32 {
    f64::from_bits(x.to_bits() >> 29 << 29) as f32
}
