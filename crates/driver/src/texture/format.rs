//! The API's names for texel formats.

use cardless_abi::*;
use cardless_exec::texture::{Codec, Element, Format};

use super::TextureError;
use crate::Result;
use crate::device::Device;

/// An array's format, its sRGB form, and their codec, in the order of the views' formats.
const COMPRESSED: [(CUarray_format, Option<CUarray_format>, Codec); 10] = [
    (CU_AD_FORMAT_BC1_UNORM, Some(CU_AD_FORMAT_BC1_UNORM_SRGB), Codec::Bc1),
    (CU_AD_FORMAT_BC2_UNORM, Some(CU_AD_FORMAT_BC2_UNORM_SRGB), Codec::Bc2),
    (CU_AD_FORMAT_BC3_UNORM, Some(CU_AD_FORMAT_BC3_UNORM_SRGB), Codec::Bc3),
    (CU_AD_FORMAT_BC4_UNORM, None, Codec::Bc4 { signed: false }),
    (CU_AD_FORMAT_BC4_SNORM, None, Codec::Bc4 { signed: true }),
    (CU_AD_FORMAT_BC5_UNORM, None, Codec::Bc5 { signed: false }),
    (CU_AD_FORMAT_BC5_SNORM, None, Codec::Bc5 { signed: true }),
    (CU_AD_FORMAT_BC6H_UF16, None, Codec::Bc6 { signed: false }),
    (CU_AD_FORMAT_BC6H_SF16, None, Codec::Bc6 { signed: true }),
    (CU_AD_FORMAT_BC7_UNORM, Some(CU_AD_FORMAT_BC7_UNORM_SRGB), Codec::Bc7),
];

/// A format as a program gave it, which need not make sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChannelFormat {
    pub format: CUarray_format,
    pub channels: u32,
}

impl ChannelFormat {
    pub(super) fn resolve(self) -> Result<Format, TextureError> {
        let Self { format, channels } = self;
        if let Some(&(.., codec)) =
            COMPRESSED.iter().find(|(plain, srgb, _)| [Some(*plain), *srgb].contains(&Some(format)))
        {
            let decoded = Format { opaque: true, ..codec.format() };
            return if channels == u32::from(decoded.channels) {
                Ok(decoded)
            } else {
                Err(TextureError::Channels { format, channels })
            };
        }
        let (element, implied_channels) = match format {
            CU_AD_FORMAT_UNSIGNED_INT8 => (Element::U8, None),
            CU_AD_FORMAT_UNSIGNED_INT16 => (Element::U16, None),
            CU_AD_FORMAT_UNSIGNED_INT32 => (Element::U32, None),
            CU_AD_FORMAT_SIGNED_INT8 => (Element::S8, None),
            CU_AD_FORMAT_SIGNED_INT16 => (Element::S16, None),
            CU_AD_FORMAT_SIGNED_INT32 => (Element::S32, None),
            CU_AD_FORMAT_HALF => (Element::F16, None),
            CU_AD_FORMAT_FLOAT => (Element::F32, None),
            _ if (CU_AD_FORMAT_UNORM_INT8X1.0..=CU_AD_FORMAT_SNORM_INT16X4.0).contains(&format.0) => {
                let elements = [Element::U8, Element::U16, Element::S8, Element::S16];
                let (element, channels) = by_threes(&elements, format.0 - CU_AD_FORMAT_UNORM_INT8X1.0);
                (element, Some(channels))
            }
            _ => return Err(format.name().map_or(TextureError::UnknownFormat(format), TextureError::Unsupported)),
        };
        if !matches!(channels, 1 | 2 | 4) || implied_channels.is_some_and(|implied| u32::from(implied) != channels) {
            return Err(TextureError::Channels { format, channels });
        }
        Ok(Format { normalized: implied_channels.is_some(), ..Format::new(element, channels as u8) })
    }

    /// Whether the format can only be read with `CU_TRSF_SRGB`.
    pub(super) fn is_srgb(self) -> bool {
        COMPRESSED.iter().any(|(_, srgb, _)| *srgb == Some(self.format))
    }
}

pub(super) fn view_format(format: CUresourceViewFormat) -> Result<Format, TextureError> {
    use Element::{F16, F32, S8, S16, S32, U8, U16, U32};
    if (CU_RES_VIEW_FORMAT_UINT_1X8.0..=CU_RES_VIEW_FORMAT_FLOAT_4X32.0).contains(&format.0) {
        let (element, channels) =
            by_threes(&[U8, S8, U16, S16, U32, S32, F16, F32], format.0 - CU_RES_VIEW_FORMAT_UINT_1X8.0);
        return Ok(Format::new(element, channels));
    }
    let compressed = COMPRESSED.get(format.0.wrapping_sub(CU_RES_VIEW_FORMAT_UNSIGNED_BC1.0) as usize);
    compressed
        .map(|(.., codec)| codec.format())
        .ok_or_else(|| TextureError::View(format!("{format:?} is not a format of texels")))
}

/// Formats are numbered by element, each with 1, 2 and 4 channels.
fn by_threes(elements: &[Element], number: u32) -> (Element, u8) {
    (elements[number as usize / 3], 1 << (number % 3))
}

/// The most texels of a format that linear memory can be bound as.
pub fn widest_buffer(device: &Device, format: ChannelFormat) -> Result<usize> {
    let widest = super::layout::limit(device, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
    Ok(if format.resolve()?.codec.is_some() { 2 * widest } else { widest })
}
