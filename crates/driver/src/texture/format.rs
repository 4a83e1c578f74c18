//! The API's names for texel formats.

use cardless_abi::*;
use cardless_exec::texture::{Element, Format};

use super::TextureError;
use crate::Result;
use crate::device::Device;

/// A format as a program gave it, which need not make sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChannelFormat {
    pub format: CUarray_format,
    pub channels: u32,
}

impl ChannelFormat {
    pub(super) fn resolve(self) -> Result<Format, TextureError> {
        let Self { format, channels } = self;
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
        Ok(Format { element, channels: channels as u8, normalized: implied_channels.is_some() })
    }
}

pub(super) fn view_format(format: CUresourceViewFormat) -> Result<Format, TextureError> {
    use Element::{F16, F32, S8, S16, S32, U8, U16, U32};
    if (CU_RES_VIEW_FORMAT_UINT_1X8.0..=CU_RES_VIEW_FORMAT_FLOAT_4X32.0).contains(&format.0) {
        let (element, channels) =
            by_threes(&[U8, S8, U16, S16, U32, S32, F16, F32], format.0 - CU_RES_VIEW_FORMAT_UINT_1X8.0);
        return Ok(Format { element, channels, normalized: false });
    }
    Err(match format.name() {
        Some(name) if format != CU_RES_VIEW_FORMAT_NONE => TextureError::Unsupported(name),
        _ => TextureError::View(format!("{format:?} is not a format of texels")),
    })
}

/// Formats are numbered by element, each with 1, 2 and 4 channels.
fn by_threes(elements: &[Element], number: u32) -> (Element, u8) {
    (elements[number as usize / 3], 1 << (number % 3))
}

/// The most texels of a format that linear memory can be bound as.
pub fn widest_buffer(device: &Device, format: ChannelFormat) -> Result<usize> {
    format.resolve()?;
    Ok(super::layout::limit(device, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH))
}
