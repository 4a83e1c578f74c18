//! Texel formats, and the conversions into and out of them.
//!
//! A *code* is one channel as stored, widened to 32 bits: with its sign for signed integers, with zeros otherwise.

use cardless_ptx::ir::{Number, evaluate_convert};

use super::{Codec, Sampler, srgb};

/// The type of one channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Element {
    U8,
    S8,
    U16,
    S16,
    U32,
    S32,
    F16,
    F32,
}

impl Element {
    /// Its size.
    pub const fn bytes(self) -> u32 {
        match self {
            Self::U8 | Self::S8 => 1,
            Self::U16 | Self::S16 | Self::F16 => 2,
            Self::U32 | Self::S32 | Self::F32 => 4,
        }
    }

    pub(super) const fn is_signed_integer(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32)
    }

    /// The bits of an integer without its sign.
    pub(super) const fn magnitude_bits(self) -> u32 {
        8 * self.bytes() - self.is_signed_integer() as u32
    }

    /// The greatest integer.
    pub(super) const fn largest(self) -> u32 {
        u32::MAX >> (32 - self.magnitude_bits())
    }

    /// The code in the low bits of `bits`.
    pub(super) const fn widen(self, bits: u32) -> u32 {
        let spare = 32 - 8 * self.bytes();
        if self.is_signed_integer() { ((bits << spare) as i32 >> spare) as u32 } else { bits << spare >> spare }
    }

    /// The value of an integer's code.
    pub(super) fn integer(self, code: u32) -> i64 {
        if self.is_signed_integer() { (code as i32).into() } else { code.into() }
    }

    /// The code for a float in a normalized format. The card keeps four more bits than the format, then rounds.
    fn normalize(self, value: f32) -> u32 {
        let bits = self.magnitude_bits() + 4;
        let value = value.clamp(if self.is_signed_integer() { -1.0 } else { 0.0 }, 1.0);
        let fixed = (f64::from(value.abs()) * f64::from(1 << bits)) as u64;
        let magnitude = ((fixed * u64::from(self.largest()) + (1 << (bits - 1)) - 1) >> bits) as u32;
        if value < 0.0 { magnitude.wrapping_neg() } else { magnitude }
    }
}

/// What a texel holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    /// The type of every channel.
    pub element: Element,
    /// 1, 2 or 4, or the 3 of BC6H.
    pub channels: u8,
    /// One of the `UNORM` and `SNORM` formats, which are floats whatever the sampler says.
    pub normalized: bool,
    /// Texels are stored in compressed blocks, and are as the other fields say once they are decoded.
    pub codec: Option<Codec>,
    /// A missing alpha reads 1, and not 0.
    pub opaque: bool,
}

impl Format {
    /// Texels as they are stored.
    pub const fn new(element: Element, channels: u8) -> Self {
        Self { element, channels, normalized: false, codec: None, opaque: false }
    }

    /// The size of a texel, or of a compressed block.
    pub const fn bytes(self) -> u32 {
        match self.codec {
            Some(codec) => codec.block_bytes(),
            None => self.element.bytes() * self.channels as u32,
        }
    }

    /// The stored elements that an extent in texels needs.
    pub fn elements(self, [width, height, depth]: [u32; 3]) -> [u32; 3] {
        let side = if self.codec.is_some() { Codec::SIDE } else { 1 };
        [width.div_ceil(side), height.div_ceil(side), depth]
    }

    /// What the codes of one channel mean under a sampler.
    pub(super) fn reading(self, sampler: &Sampler, channel: usize) -> Reading {
        let is_alpha = self.channels > 1 && channel + 1 == usize::from(self.channels);
        match self.element {
            Element::F32 => Reading::Single,
            Element::F16 => Reading::Half,
            Element::U32 | Element::S32 => Reading::Integer(self.element),
            _ if sampler.read_as_integer && !self.normalized => Reading::Integer(self.element),
            Element::U8 if sampler.srgb && !is_alpha => Reading::Srgb,
            _ => Reading::Normalized(self.element),
        }
    }

    /// The code that a formatted surface store writes for a 32-bit value.
    pub(super) fn stored(self, value: u32) -> u32 {
        let sampler = Sampler { read_as_integer: true, ..Sampler::default() };
        match self.reading(&sampler, 0) {
            Reading::Integer(element) if element.is_signed_integer() => {
                let largest = element.largest() as i32;
                (value as i32).clamp(-largest - 1, largest) as u32
            }
            Reading::Integer(element) => value.min(element.largest()),
            reading => reading.encode(value),
        }
    }
}

/// How a channel's codes become results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reading {
    Single,
    Half,
    Integer(Element),
    Normalized(Element),
    Srgb,
}

impl Reading {
    /// The result for one unfiltered code.
    pub(super) fn decode(self, code: u32) -> u32 {
        match self {
            Self::Single | Self::Integer(_) => code,
            Self::Half => widen_half(code),
            Self::Normalized(element) => fraction(element.integer(code), element.largest()),
            Self::Srgb => srgb::decode(code as u8).to_bits(),
        }
    }

    /// The code that stands for a channel of the border colour.
    pub(super) fn encode(self, bits: u32) -> u32 {
        match self {
            Self::Single => bits,
            Self::Half => narrow_toward_zero(bits),
            Self::Integer(element) => element.widen(bits),
            Self::Normalized(element) => element.normalize(f32::from_bits(bits)),
            Self::Srgb => srgb::encode(f32::from_bits(bits)).into(),
        }
    }
}

/// The bits of `numerator / denominator`, which stops at -1.
pub(super) fn fraction(numerator: i64, denominator: u32) -> u32 {
    (numerator as f32 / denominator as f32).max(-1.0).to_bits()
}

/// A NaN keeps its sign and payload.
pub(super) fn widen_half(code: u32) -> u32 {
    if code & 0x7fff > 0x7c00 {
        return (code & 0x8000) << 16 | 0x7f80_0000 | (code & 0x3ff) << 13;
    }
    evaluate_convert(Number::F16, Number::F32, code.into()) as u32
}

fn narrow_toward_zero(bits: u32) -> u32 {
    let value = f32::from_bits(bits);
    let nearest = half::f16::from_f32(value);
    u32::from(nearest.to_bits()) - u32::from(nearest.to_f32().abs() > value.abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_stored_as_the_card_stores_them() {
        let store =
            |element, normalized, value: f32| Format { normalized, ..Format::new(element, 1) }.stored(value.to_bits());
        assert_eq!([1e6, 1e-6, f32::INFINITY].map(|value| store(Element::F16, false, value)), [31743, 16, 31744]);
        assert_eq!([0.5, f32::NAN, 7.0].map(|value| store(Element::U8, true, value)), [127, 0, 255]);
        assert_eq!([0.5, -9.0].map(|value| store(Element::S16, true, value) as i32), [16383, -32767]);
    }

    #[test]
    fn stored_integers_saturate() {
        let store = |element, value: i32| Format::new(element, 1).stored(value as u32) as i32;
        assert_eq!([-1, 300, 7].map(|value| store(Element::U8, value)), [255, 255, 7]);
        assert_eq!([-300, 300, -7].map(|value| store(Element::S8, value)), [-128, 127, -7]);
    }
}
