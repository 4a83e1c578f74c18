//! Blends one channel of a footprint's texels, in the fixed-point arithmetic of the card's filter.

use cardless_ptx::ir::CANONICAL_NAN;

use super::footprint::Group;
use super::format::{Reading, fraction, widen_half};
use super::{Element, Format, srgb};

/// Sums count 1024ths.
const WEIGHT_BITS: i32 = 10;

/// A group, whose weights count 256ths over `2^extra_bits`. Only anisotropic filtering has extra bits: 1 or 2.
pub(super) struct Term {
    pub(super) group: Group,
    pub(super) extra_bits: u32,
    /// The filter takes it at once with the term before.
    pub(super) joins: bool,
}

/// How many of a level's anisotropic samples the filter takes at once.
pub(super) fn samples_at_once(format: Format) -> usize {
    (16 / (format.element.bytes() * u32::from(format.channels))).min(4) as usize
}

impl Term {
    /// The codes of a channel that have weight, with that weight.
    fn weighted(&self, channel: usize) -> impl Iterator<Item = (u32, i64)> {
        self.group.iter().filter(|tap| tap.weight > 0).map(move |tap| (tap.texel[channel], tap.weight.into()))
    }

    fn in_1024ths(&self, sum: i64) -> i64 {
        sum << (2 - self.extra_bits)
    }
}

/// The weighted sum of values that each group holds as integers with one exponent, and the exponent of that sum.
///
/// Groups are added in turn, on a grid whose exponent is a multiple of 4 and grows with the largest value so far,
/// those that are taken at once included. Whatever is finer rounds down to it.
fn sum_on_grid(
    terms: &[Term],
    channel: usize,
    exponent: impl Fn(u32) -> u32,
    value: impl Fn(u32, u32) -> i64,
) -> (i64, i32) {
    let (mut total, mut grid) = (0, 0);
    let top = |term: &Term| term.weighted(channel).map(|(code, _)| exponent(code)).max().unwrap_or(0);
    for batch in terms.chunk_by(|_, next| next.joins) {
        let growth = (batch.iter().map(top).max().unwrap_or(0) & !3).saturating_sub(grid);
        grid += growth;
        total >>= growth.min(63);
        for (term, top) in batch.iter().map(|term| (term, top(term))) {
            let sum: i64 = term.weighted(channel).map(|(code, weight)| value(code, top) * weight).sum();
            total += (sum << 3) >> (grid + 3 - top + term.extra_bits).min(63);
        }
    }
    (total << 2, grid as i32 - WEIGHT_BITS)
}

pub(super) fn blend(terms: &[Term], channel: usize, reading: Reading) -> u32 {
    let weighted = |element: Element| -> i64 {
        let sum = |term: &Term| term.weighted(channel).map(|(code, weight)| element.integer(code) * weight).sum();
        terms.iter().map(|term| term.in_1024ths(sum(term))).sum()
    };
    match reading {
        Reading::Single => SINGLE.blend(terms, channel),
        Reading::Half => match HALF.blend(terms, channel) {
            0x7fff => HALF_NAN,
            code => widen_half(code),
        },
        Reading::Srgb => widen_half(blend_srgb(terms, channel)),
        Reading::Integer(element @ (Element::U32 | Element::S32)) => (weighted(element) >> WEIGHT_BITS) as u32,
        Reading::Integer(element) => rounded(weighted(element)) as u32,
        Reading::Normalized(element) => {
            // Every normalized result has 16 bits.
            let sum = weighted(element);
            match element {
                Element::U8 => fraction(rounded(257 * sum), 0xffff),
                Element::U16 => fraction(rounded(sum), 0xffff),
                Element::S8 => fraction(((sum << 9) + 257 * (sum >> 6) + 1024) >> 11, 0x7fff),
                _ => fraction(rounded(sum), 0x7fff),
            }
        }
    }
}

fn rounded(sum: i64) -> i64 {
    (sum + (1 << (WEIGHT_BITS - 1))) >> WEIGHT_BITS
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

    fn blend(self, terms: &[Term], channel: usize) -> u32 {
        let touched =
            || terms.iter().flat_map(|term| &term.group).filter(|tap| tap.touched).map(|tap| tap.texel[channel]);
        let mut unbounded = touched().filter(|code| code & self.infinity() == self.infinity());
        if let Some(first) = unbounded.next() {
            let is_infinity = first & !self.sign() == self.infinity() && unbounded.all(|code| code == first);
            return if is_infinity { first } else { CANONICAL_NAN & (self.sign() - 1) };
        }

        // Each value is cut toward zero, a few bits below the last of the largest in its group.
        let value = |code: u32, top: u32| {
            let (exponent, significand) = self.unpack(code);
            let magnitude = (significand << GUARD_BITS) >> (top - exponent).min(63);
            if code & self.sign() == 0 { magnitude } else { -magnitude }
        };
        match sum_on_grid(terms, channel, |code| self.unpack(code).0, value) {
            (0, _) if touched().all(|code| code & self.sign() != 0 && self.unpack(code).1 == 0) => self.sign(),
            (sum, exponent) => self.round(sum, exponent - GUARD_BITS as i32),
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
fn blend_srgb(terms: &[Term], channel: usize) -> u32 {
    // The exponent at which a half's significand counts ones.
    const UNIT: i32 = 25;
    let value = |code: u32, dropped: u32| i64::from(srgb::linear(code as u8) >> dropped);
    let (sum, exponent) = sum_on_grid(terms, channel, |code| srgb::dropped_bits(code as u8), value);
    HALF.round(sum, exponent + UNIT + srgb::UNIT_EXPONENT)
}
