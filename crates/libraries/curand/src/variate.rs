//! From random bits to uniform, normal and Poisson variates, by the arithmetic that the card uses.

use std::f64::consts::{PI, SQRT_2};

use crate::maths;

/// Where variates get their randomness.
pub(crate) trait Source {
    fn bits(&mut self) -> u32;

    /// In (0, 1].
    fn single(&mut self) -> f32 {
        single(self.bits())
    }

    /// In (0, 1).
    fn double(&mut self) -> f64 {
        double(u64::from(self.bits()) ^ u64::from(self.bits()) << 21)
    }

    /// A uniform fraction of a full turn, in radians.
    fn angle(&mut self) -> f32 {
        const UNIT: f32 = std::f32::consts::TAU / 4_294_967_296.0;
        (self.bits() as f32).mul_add(UNIT, UNIT / 2.0)
    }
}

pub(crate) fn single(bits: u32) -> f32 {
    bits as f32 * 2f32.powi(-32) + 2f32.powi(-33)
}

/// From 53 bits.
pub(crate) fn double(bits: u64) -> f64 {
    bits as f64 * 2f64.powi(-53) + 2f64.powi(-54)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Distribution {
    Bits,
    Uniform,
    Normal { mean: f64, deviation: f64, is_logarithmic: bool },
    Poisson(f64),
}

/// What one call asks for.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub distribution: Distribution,
    /// Whether an output has eight bytes rather than four.
    pub is_wide: bool,
}

impl Request {
    /// How many outputs one draw gives. Box and Muller's method gives a pair.
    pub fn outputs(self) -> usize {
        if matches!(self.distribution, Distribution::Normal { .. }) { 2 } else { 1 }
    }

    /// The bits of the outputs of one draw.
    pub fn draw(self, source: &mut impl Source) -> [u64; 2] {
        match (self.distribution, self.is_wide) {
            (Distribution::Bits, _) => [source.bits().into(), 0],
            (Distribution::Uniform, false) => [source.single().to_bits().into(), 0],
            (Distribution::Uniform, true) => [source.double().to_bits(), 0],
            (Distribution::Poisson(mean), _) => [poisson(mean, source.single().into()), 0],
            (Distribution::Normal { .. }, false) => {
                let radius = (-2.0 * maths::ln(source.single())).sqrt();
                maths::sin_cos(source.angle()).map(|part| self.shifted((radius * part).into()))
            }
            (Distribution::Normal { .. }, true) => {
                let (radius, (sine, cosine)) =
                    ((-2.0 * source.double().ln()).sqrt(), (2.0 * PI * source.double()).sin_cos());
                [sine, cosine].map(|part| self.shifted(radius * part))
            }
        }
    }

    /// The bits of the output for a standard normal variate.
    pub fn shifted(self, standard: f64) -> u64 {
        let Distribution::Normal { mean, deviation, is_logarithmic } = self.distribution else { return 0 };
        if self.is_wide {
            let value = standard.mul_add(deviation, mean);
            return if is_logarithmic { value.exp() } else { value }.to_bits();
        }
        let value = (standard as f32).mul_add(deviation as f32, mean as f32);
        if is_logarithmic { maths::exp(value) } else { value }.to_bits().into()
    }
}

unsafe extern "C" {
    safe fn erfc(x: f64) -> f64;
    safe fn lgamma_r(x: f64, sign: &mut i32) -> f64;
}

/// The standard normal variate that a fraction `p`, of a half at most, lies below. Newton's method on the logarithm.
pub(crate) fn lower_quantile(p: f64) -> f64 {
    let mut x = -(-2.0 * (2.0 * p).ln()).sqrt();
    for _ in 0..7 {
        let below = erfc(-x / SQRT_2) / 2.0;
        x -= (below / p).ln() * below * (2.0 * PI).sqrt() * (x * x / 2.0).exp();
    }
    x
}

/// The Poisson variate for a uniform one. The search goes outwards from the mode, so it takes about one deviation.
pub(crate) fn poisson(mean: f64, uniform: f64) -> u64 {
    let mode = mean.floor();
    let peak = (mode * mean.ln() - mean - lgamma_r(mode + 1.0, &mut 0)).exp();
    let (mut left, mut above, mut below, mut distance) = (uniform - peak, peak, peak, 0.0);
    while left > 0.0 && above + below > 1e-12 {
        distance += 1.0;
        below *= (mode - distance + 1.0).max(0.0) / mean;
        if left <= below {
            return (mode - distance) as u64;
        }
        above *= mean / (mode + distance);
        left -= below + above;
    }
    (if left > 0.0 { mode } else { mode + distance }) as u64
}
