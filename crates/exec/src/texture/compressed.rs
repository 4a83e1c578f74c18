//! The block-compressed formats, in which 4 x 4 texels share 8 or 16 bytes.
//!
//! BC6H and BC7 are defined to the bit. The others leave the blend of a block's two end points to the hardware, and the
//! weights here are the H100's, for every pair of end points.

use super::texels::Texel;
use super::{Element, Format};

/// How a block is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Codec {
    Bc1,
    Bc2,
    Bc3,
    Bc4 { signed: bool },
    Bc5 { signed: bool },
    Bc6 { signed: bool },
    Bc7,
}

impl Codec {
    /// The texels along each side of a block.
    pub const SIDE: u32 = 4;

    /// The format whose texels are decoded from such blocks.
    pub const fn format(self) -> Format {
        let (element, channels) = match self {
            Self::Bc1 | Self::Bc2 | Self::Bc3 | Self::Bc7 => (Element::U8, 4),
            Self::Bc4 { signed } => (if signed { Element::S16 } else { Element::U16 }, 1),
            Self::Bc5 { signed } => (if signed { Element::S16 } else { Element::U16 }, 2),
            Self::Bc6 { .. } => (Element::F16, 3),
        };
        Format { normalized: true, codec: Some(self), ..Format::new(element, channels) }
    }

    pub(super) const fn block_bytes(self) -> u32 {
        if matches!(self, Self::Bc1 | Self::Bc4 { .. }) { 8 } else { 16 }
    }

    /// Texel `index` of a block, counted along its rows.
    pub(super) fn decode(self, block: [u8; 16], index: usize) -> Texel {
        let (low, high) = (u128::from_le_bytes(block) as u64, (u128::from_le_bytes(block) >> 64) as u64);
        let with_alpha = |alpha: u32| {
            let [red, green, blue, _] = colour(high, index, false);
            [red, green, blue, alpha]
        };
        match self {
            Self::Bc1 => colour(low, index, true),
            Self::Bc2 => with_alpha((low >> (4 * index) & 15) as u32 * 17),
            Self::Bc3 => with_alpha(narrow_channel(low, index)),
            Self::Bc4 { signed } => [wide_channel(low, index, signed), 0, 0, 0],
            Self::Bc5 { signed } => [wide_channel(low, index, signed), wide_channel(high, index, signed), 0, 0],
            Self::Bc6 { signed } => {
                let mut halves = [0; 48];
                bcdec_rs::bc6h_half(&block, &mut halves, 12, signed);
                [0, 1, 2, 2].map(|channel| halves[3 * index + channel].into())
            }
            Self::Bc7 => {
                let mut bytes = [0; 64];
                bcdec_rs::bc7(&block, &mut bytes, 16);
                [0, 1, 2, 3].map(|channel| bytes[4 * index + channel].into())
            }
        }
    }
}

/// Two colours of 5, 6 and 5 bits, and a choice of 2 bits for each texel. In BC1 their order can ask for transparency.
fn colour(block: u64, index: usize, may_be_transparent: bool) -> Texel {
    let (first, second, choice) =
        (i32::from(block as u16), i32::from((block >> 16) as u16), block >> (32 + 2 * index) & 3);
    let has_thirds = first > second || !may_be_transparent;
    let (near, far) = if choice % 2 == 0 { (first, second) } else { (second, first) };
    let red_or_blue = |shift: u32| {
        let (near, far) = (near >> shift & 31, far >> shift & 31);
        match choice {
            0 | 1 => near * 33 / 4,
            _ if has_thirds => (2 * near + far) * 22 / 8,
            _ => (near + far) * 33 / 8,
        }
    };
    let [near, far] = [near, far].map(|colour| (colour >> 5 & 63) * 65 / 16);
    let green = match choice {
        0 | 1 => near,
        3 if !has_thirds => return [0; 4],
        _ => near + (((far - near) * if has_thirds { 80 } else { 128 } + (far - near) / 4 + 128) >> 8),
    };
    [red_or_blue(11), green, red_or_blue(0), 255].map(|code| code as u32)
}

/// What a texel's choice of 3 bits means, in a block of one channel.
enum Choice {
    /// From one end point toward the other, by so many 256ths.
    Between {
        from: usize,
        weight: i32,
    },
    Least,
    Greatest,
}

impl Choice {
    fn of(block: u64, index: usize, has_sevenths: bool) -> Self {
        const SEVENTHS: [(usize, i32); 8] = [(0, 0), (1, 0), (0, 36), (0, 72), (1, 144), (0, 144), (1, 72), (1, 36)];
        const FIFTHS: [(usize, i32); 6] = [(0, 0), (1, 0), (0, 48), (0, 96), (1, 96), (1, 48)];
        let (from, weight) = match (block >> (16 + 3 * index) & 7) as usize {
            choice if has_sevenths => SEVENTHS[choice],
            6 => return Self::Least,
            7 => return Self::Greatest,
            choice => FIFTHS[choice],
        };
        Self::Between { from, weight }
    }
}

/// The alpha of BC3, which stays a byte.
fn narrow_channel(block: u64, index: usize) -> u32 {
    let ends = [block as u8, (block >> 8) as u8].map(i32::from);
    match Choice::of(block, index, ends[0] > ends[1]) {
        Choice::Least => 0,
        Choice::Greatest => 255,
        Choice::Between { from, weight } => {
            // In 2048ths of the way from the first end point.
            let fine = weight * 289 / 36;
            let fine = if from == 0 { fine } else { 2048 - fine };
            (ends[0] + (((ends[1] - ends[0]) * fine + 1024) >> 11)) as u32
        }
    }
}

/// A channel of BC4 or BC5, which has 16 bits.
fn wide_channel(block: u64, index: usize, signed: bool) -> u32 {
    let stored = [block as u8, (block >> 8) as u8].map(|end| if signed { i32::from(end as i8) } else { end.into() });
    let ends = stored.map(|end| end.max(-127));
    let widen = |end: i32| if signed { end * 258 + end / 64 } else { end * 257 };
    (match Choice::of(block, index, stored[0] > stored[1]) {
        Choice::Least => widen(if signed { -127 } else { 0 }),
        Choice::Greatest => widen(if signed { 127 } else { 255 }),
        Choice::Between { from, weight } => widen(ends[from]) + weight * (ends[1 - from] - ends[from]),
    }) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Texel `n` has the choice `n`.
    fn palette(codec: Codec, ends: [u8; 2], channel: usize) -> [i32; 8] {
        let block = u128::from(u16::from_le_bytes(ends)) | 0o7654_3210 << 16;
        std::array::from_fn(|index| codec.decode(block.to_le_bytes(), index)[channel] as i32)
    }

    #[test]
    fn single_channels_blend_as_on_the_card() {
        assert_eq!(palette(Codec::Bc3, [255, 0], 3), [255, 0, 219, 183, 144, 111, 72, 36]);
        assert_eq!(palette(Codec::Bc3, [0, 100], 3), [0, 100, 19, 38, 62, 81, 0, 255]);
        assert_eq!(palette(Codec::Bc4 { signed: false }, [1, 0], 0), [257, 0, 221, 185, 144, 113, 72, 36]);
        let signed = palette(Codec::Bc4 { signed: true }, [128, 127], 0);
        assert_eq!(signed, [-32767, 32767, -20575, -8383, 8383, 20575, -32767, 32767]);
    }
}
