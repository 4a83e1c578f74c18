//! From a coordinate to texel indices, along one axis.

use super::AddressMode;

/// Positions count 512ths of a texel: eight bits of weight, and one to round them by.
pub(super) const POSITION_BITS: u32 = 9;
pub(super) const HALF_TEXEL: i32 = 1 << (POSITION_BITS - 1);

/// Beyond this many times its extent, or texels, no offset brings a coordinate back into a texture.
pub(super) const FAR_NORMALIZED: f32 = 64.0;
pub(super) const FAR_TEXELS: f32 = (1 << 18) as f32;

/// The fraction bits that the card keeps of a normalized coordinate, by the longest side of the level.
pub(super) fn coordinate_bits(longest: u32) -> u32 {
    21 + u32::from(longest > 1 << 13) + u32::from(longest > 1 << 16)
}

/// A NaN or subnormal coordinate is 0.
pub(super) fn flush(coordinate: f32) -> f32 {
    if coordinate.abs() >= f32::MIN_POSITIVE { coordinate } else { 0.0 }
}

/// `value * 2^bits`, rounded down.
pub(super) fn fixed(value: f32, bits: u32) -> i64 {
    let scaled = f64::from(value) * (1u64 << bits) as f64;
    let whole = scaled as i64;
    whole - i64::from(whole as f64 > scaled)
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub(super) extent: u32,
    pub(super) mode: AddressMode,
}

impl Axis {
    /// The position of a coordinate that counts texels.
    pub(super) fn position_in_texels(coordinate: f32) -> i64 {
        fixed(flush(coordinate).clamp(-FAR_TEXELS, FAR_TEXELS), POSITION_BITS)
    }

    /// The position of a normalized coordinate, which is first cut to `bits` fraction bits.
    pub(super) fn position(self, coordinate: f32, bits: u32) -> i64 {
        // From 2^24 on every float is even, so it wraps and mirrors to the same place.
        const EVEN: f32 = (1 << 24) as f32;
        let coordinate = flush(coordinate);
        let cut = match self.mode {
            AddressMode::Wrap | AddressMode::Mirror => fixed(coordinate.clamp(-EVEN, EVEN), bits) & ((2 << bits) - 1),
            _ => fixed(coordinate.clamp(-FAR_NORMALIZED, FAR_NORMALIZED), bits),
        };
        (cut * i64::from(self.extent)) >> (bits - POSITION_BITS)
    }

    /// In clamp mode a linear filter stays between the centres of the outer texels.
    pub(super) fn limit(self, position: i64) -> i64 {
        let half = i64::from(HALF_TEXEL);
        match self.mode {
            AddressMode::Clamp => position.clamp(half, (i64::from(self.extent) << POSITION_BITS) - half),
            _ => position,
        }
    }

    /// The texel that an index reads, or `None` for the border.
    pub(super) fn texel(self, index: i32) -> Option<u32> {
        let extent = self.extent as i32;
        Some(match self.mode {
            _ if (0..extent).contains(&index) => index,
            AddressMode::Border => return None,
            AddressMode::Clamp => index.clamp(0, extent - 1),
            AddressMode::Wrap => index.rem_euclid(extent),
            AddressMode::Mirror => {
                let index = index.rem_euclid(2 * extent);
                index.min(2 * extent - 1 - index)
            }
        } as u32)
    }
}

/// The index of the texel that holds a position.
pub(super) fn nearest(position: i64) -> i32 {
    (position >> POSITION_BITS) as i32
}

/// The lower of the two texels around a position, and how far toward the upper it is, in 256ths.
pub(super) fn between(position: i64) -> (i32, u32) {
    let steps = (position - i64::from(HALF_TEXEL) + 1) >> 1;
    ((steps >> 8) as i32, (steps & 255) as u32)
}
