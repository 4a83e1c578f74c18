//! The internal formats of OpenGL that the card takes, and the arrays that they become.

use cardless_abi::*;

/// How the pixels of an internal format pass to and from an array.
#[derive(Clone, Copy)]
pub(super) struct PixelFormat {
    pub array_format: CUarray_format,
    pub channels: u32,
    /// OpenGL's `format` and `type`.
    pub format: u32,
    pub kind: u32,
    /// Three channels are padded to four, and the fourth reads 0.
    pub is_padded: bool,
}

/// An array's format and OpenGL's type for each column of [`FAMILIES`]. From the fifth on, they are read as integers.
const ELEMENTS: [(CUarray_format, u32); 10] = [
    (CU_AD_FORMAT_UNSIGNED_INT8, 0x1401),
    (CU_AD_FORMAT_UNSIGNED_INT16, 0x1403),
    (CU_AD_FORMAT_HALF, 0x140B),
    (CU_AD_FORMAT_FLOAT, 0x1406),
    (CU_AD_FORMAT_SIGNED_INT8, 0x1400),
    (CU_AD_FORMAT_UNSIGNED_INT8, 0x1401),
    (CU_AD_FORMAT_SIGNED_INT16, 0x1402),
    (CU_AD_FORMAT_UNSIGNED_INT16, 0x1403),
    (CU_AD_FORMAT_SIGNED_INT32, 0x1404),
    (CU_AD_FORMAT_UNSIGNED_INT32, 0x1405),
];

struct Family {
    channels: u32,
    /// OpenGL's `format` for pixels, and for pixels of integers.
    formats: [u32; 2],
    /// The internal formats that end in 8, 16, 16F, 32F, 8I, 8UI, 16I, 16UI, 32I and 32UI. The card refuses those left 0.
    sized: [u32; 10],
    /// Further ones that become bytes: those without a size, sRGB, and those with fewer bits.
    bytes: &'static [u32],
}

const RED: [u32; 2] = [0x1903, 0x8D94];
const RGBA: [u32; 2] = [0x1908, 0x8D99];

#[rustfmt::skip]
const FAMILIES: [Family; 8] = [
    // R, RG, RGB and RGBA
    Family { channels: 1, formats: RED, sized: [0x8229, 0x822A, 0x822D, 0x822E, 0x8231, 0x8232, 0x8233, 0x8234, 0x8235, 0x8236], bytes: &[0x1903] },
    Family { channels: 2, formats: [0x8227, 0x8228], sized: [0x822B, 0x822C, 0x822F, 0x8230, 0x8237, 0x8238, 0x8239, 0x823A, 0x823B, 0x823C], bytes: &[0x8227] },
    Family { channels: 3, formats: RGBA, sized: [0x8051, 0, 0, 0x8815, 0, 0, 0, 0, 0, 0], bytes: &[3, 0x1907] },
    Family { channels: 4, formats: RGBA, sized: [0x8058, 0x805B, 0x881A, 0x8814, 0x8D8E, 0x8D7C, 0x8D88, 0x8D76, 0x8D82, 0x8D70], bytes: &[4, 0x1908, 0x8056, 0x8C43] },
    // ALPHA, INTENSITY, LUMINANCE and LUMINANCE_ALPHA
    Family { channels: 1, formats: [0x1906, 0x8D97], sized: [0x803C, 0x803E, 0x881C, 0x8816, 0x8D90, 0x8D7E, 0x8D8A, 0x8D78, 0x8D84, 0x8D72], bytes: &[0x1906] },
    Family { channels: 1, formats: RED, sized: [0x804B, 0x804D, 0x881D, 0x8817, 0x8D91, 0x8D7F, 0x8D8B, 0x8D79, 0x8D85, 0x8D73], bytes: &[0x8049] },
    Family { channels: 1, formats: [0x1909, 0x8D9C], sized: [0x8040, 0x8042, 0x881E, 0x8818, 0x8D92, 0x8D80, 0x8D8C, 0x8D7A, 0x8D86, 0x8D74], bytes: &[1, 0x1909] },
    Family { channels: 2, formats: [0x190A, 0x8D9D], sized: [0x8045, 0x8048, 0x881F, 0x8819, 0x8D93, 0x8D81, 0x8D8D, 0x8D7B, 0x8D87, 0x8D75], bytes: &[2, 0x190A] },
];

impl PixelFormat {
    pub fn of(internal: u32) -> Option<Self> {
        FAMILIES.iter().find_map(|family| {
            let sized = family.sized.iter().position(|&sized| sized == internal && sized != 0);
            let column = sized.or(family.bytes.contains(&internal).then_some(0))?;
            let ((array_format, kind), format) = (ELEMENTS[column], family.formats[usize::from(column >= 4)]);
            let (channels, is_padded) = (family.channels.next_power_of_two(), family.channels == 3);
            Some(Self { array_format, channels, format, kind, is_padded })
        })
    }
}
