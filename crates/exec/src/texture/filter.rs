//! Blends one channel of a footprint's texels, in the fixed-point arithmetic of the card's filter.

use cardless_ptx::ir::CANONICAL_NAN;

use super::footprint::Group;
use super::format::{Reading, fraction, widen_half};
use super::{Element, srgb};

/// Weights sum to 2^8.
const WEIGHT_BITS: i32 = 8;

pub(super) fn blend(groups: &[Group], channel: usize, reading: Reading) -> u32 {
    let weighted = |element: Element| -> i64 {
        groups.iter().flatten().map(|tap| element.integer(tap.texel[channel]) * i64::from(tap.weight)).sum()
    };
    match reading {
        Reading::Single => SINGLE.blend(groups, channel),
        Reading::Half => match HALF.blend(groups, channel) {
            0x7fff => HALF_NAN,
            code => widen_half(code),
        },
        Reading::Srgb => widen_half(blend_srgb(groups, channel)),
        Reading::Integer(element @ (Element::U32 | Element::S32)) => (weighted(element) >> WEIGHT_BITS) as u32,
        Reading::Integer(element) => rounded(weighted(element)) as u32,
        Reading::Normalized(element) => {
            // Every normalized result has 16 bits.
            let sum = weighted(element);
            match element {
                Element::U8 => fraction(rounded(257 * sum), 0xffff),
                Element::U16 => fraction(rounded(sum), 0xffff),
                Element::S8 => fraction(sum + ((257 * (sum >> 4) + 1024) >> 11), 0x7fff),
                _ => fraction(rounded(sum), 0x7fff),
            }
        }
    }
}

fn rounded(sum: i64) -> i64 {
    (sum + 128) >> WEIGHT_BITS
}

/// The NaN that filtering halves returns.
pub(super) const HALF_NAN: u32 = 0x7fff_e000;

/// A float format, and how the filter treats it.
#[derive(Clone, Copy)]
struct Float {
    fraction_bits: u32,
    exponent_bits: u32,
    has_subnormals: bool,
}

const SINGLE: Float = Float { fraction_bits: 23, exponent_bits: 8, has_subnormals: false };
const HALF: Float = Float { fraction_bits: 10, exponent_bits: 5, has_subnormals: true };

/// The bits that the filter keeps below the last one of a group's largest value.
pub(super) const GUARD_BITS: u32 = 4;

impl Float {
    fn sign(self) -> u32 {
        1 << (self.fraction_bits + self.exponent_bits)
    }

    fn infinity(self) -> u32 {
        self.sign() - (1 << self.fraction_bits)
    }

    /// The biased exponent and the significand of a code.
    fn unpack(self, code: u32) -> (u32, i64) {
        let (exponent, fraction) = ((code & !self.sign()) >> self.fraction_bits, code % (1 << self.fraction_bits));
        match exponent {
            0 => (1, if self.has_subnormals { fraction.into() } else { 0 }),
            _ => (exponent, (fraction | 1 << self.fraction_bits).into()),
        }
    }

    fn blend(self, groups: &[Group], channel: usize) -> u32 {
        let touched = || groups.iter().flatten().filter(|tap| tap.touched).map(|tap| tap.texel[channel]);
        let mut unbounded = touched().filter(|code| code & self.infinity() == self.infinity());
        if let Some(first) = unbounded.next() {
            let is_infinity = first & !self.sign() == self.infinity() && unbounded.all(|code| code == first);
            return if is_infinity { first } else { CANONICAL_NAN & (self.sign() - 1) };
        }

        // Groups meet on a grid whose exponent is a multiple of 4, and those that are finer round down to it.
        let top = |group: &Group| {
            group.iter().filter(|tap| tap.weight > 0).map(|tap| self.unpack(tap.texel[channel]).0).max().unwrap_or(1)
        };
        let grid = groups.iter().map(top).max().unwrap_or(1) & !3;
        let on_grid = |group: &Group| {
            let top = top(group);
            let terms = group.iter().filter(|tap| tap.weight > 0).map(|tap| {
                let (exponent, significand) = self.unpack(tap.texel[channel]);
                let term = ((significand << GUARD_BITS) >> (top - exponent).min(63)) * i64::from(tap.weight);
                if tap.texel[channel] & self.sign() == 0 { term } else { -term }
            });
            (terms.sum::<i64>() << 3) >> (grid + 3 - top).min(63)
        };
        match groups.iter().map(on_grid).sum() {
            0 if touched().all(|code| code & self.sign() != 0 && self.unpack(code).1 == 0) => self.sign(),
            sum => self.round(sum, grid as i32 - GUARD_BITS as i32 - WEIGHT_BITS),
        }
    }

    /// The code nearest to a significand with a biased exponent, ties going away from zero.
    fn round(self, significand: i64, exponent: i32) -> u32 {
        let Some(top) = significand.unsigned_abs().checked_ilog2() else { return 0 };
        let mut excess = top as i32 - self.fraction_bits as i32;
        if self.has_subnormals {
            excess = excess.max(1 - exponent);
        }
        let halves = (significand.abs() << 1 << (-excess).max(0)) >> excess.clamp(0, 63);
        let magnitude = (i64::from(exponent + excess - 1) << self.fraction_bits) + ((halves + 1) >> 1);
        let is_flushed = !self.has_subnormals && magnitude < 1 << self.fraction_bits;
        let sign = if significand < 0 { self.sign() } else { 0 };
        sign | if is_flushed { 0 } else { (magnitude as u32).min(self.infinity()) }
    }
}

/// The result is a half.
fn blend_srgb(groups: &[Group], channel: usize) -> u32 {
    let sum = |group: &Group| -> i64 {
        let codes = group.iter().filter(|tap| tap.weight > 0).map(|tap| (tap.texel[channel] as u8, tap.weight));
        let dropped = srgb::dropped_bits(codes.clone().map(|(code, _)| code).max().unwrap_or(0));
        codes.map(|(code, weight)| i64::from(srgb::linear(code) >> dropped << dropped) * i64::from(weight)).sum()
    };
    // The exponent at which a half's significand counts ones.
    const UNIT: i32 = 25;
    HALF.round(groups.iter().map(sum).sum(), UNIT + srgb::UNIT_EXPONENT - WEIGHT_BITS)
}
