//! Textures over arrays whose elements are compressed blocks of 4 × 4 texels.

use super::object::{describe_array, describe_levels};
use crate::sys::*;
use crate::{Array, ArrayShape, ErrorKind, Format, MipmappedArray, Result, Sampler, Texel, TextureObject};

/// How a block holds its texels. Those of BC1 and BC4 are `[u32; 2]`, and the others `[u32; 4]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Compression {
    Bc1,
    Bc2,
    Bc3,
    Bc4,
    Bc4Signed,
    Bc5,
    Bc5Signed,
    Bc6h,
    Bc6hSigned,
    Bc7,
}

impl Compression {
    fn view(self, blocks: Format, shape: ArrayShape, levels: usize) -> Result<CUDA_RESOURCE_VIEW_DESC> {
        let (format, block) = match self {
            Self::Bc1 => (CU_RES_VIEW_FORMAT_UNSIGNED_BC1, <[u32; 2]>::FORMAT),
            Self::Bc2 => (CU_RES_VIEW_FORMAT_UNSIGNED_BC2, <[u32; 4]>::FORMAT),
            Self::Bc3 => (CU_RES_VIEW_FORMAT_UNSIGNED_BC3, <[u32; 4]>::FORMAT),
            Self::Bc4 => (CU_RES_VIEW_FORMAT_UNSIGNED_BC4, <[u32; 2]>::FORMAT),
            Self::Bc4Signed => (CU_RES_VIEW_FORMAT_SIGNED_BC4, <[u32; 2]>::FORMAT),
            Self::Bc5 => (CU_RES_VIEW_FORMAT_UNSIGNED_BC5, <[u32; 4]>::FORMAT),
            Self::Bc5Signed => (CU_RES_VIEW_FORMAT_SIGNED_BC5, <[u32; 4]>::FORMAT),
            Self::Bc6h => (CU_RES_VIEW_FORMAT_UNSIGNED_BC6H, <[u32; 4]>::FORMAT),
            Self::Bc6hSigned => (CU_RES_VIEW_FORMAT_SIGNED_BC6H, <[u32; 4]>::FORMAT),
            Self::Bc7 => (CU_RES_VIEW_FORMAT_UNSIGNED_BC7, <[u32; 4]>::FORMAT),
        };
        if blocks != block {
            return ErrorKind::Invalid("a block is `[u32; 2]` in BC1 and BC4, and otherwise `[u32; 4]`")
                .fail("texture object");
        }
        let array = shape.descriptor::<u32>()?;
        let layers = if array.Flags & CUDA_ARRAY3D_LAYERED == 0 { 1 } else { array.Depth as u32 };
        let view = CUDA_RESOURCE_VIEW_DESC::default().format(format).width(4 * array.Width).height(4 * array.Height);
        Ok(view.depth(array.Depth).lastMipmapLevel(levels as u32 - 1).lastLayer(layers - 1))
    }
}

impl TextureObject {
    /// A texture of floats, four times as wide and as high as the array of its `blocks`.
    pub fn of_blocks<T: Texel>(blocks: &Array<T>, compression: Compression, sampler: Sampler) -> Result<Self> {
        let view = compression.view(T::FORMAT, blocks.shape(), 1)?;
        Self::new(&blocks.resource, describe_array(blocks.as_raw()), Some(&view), <[f32; 4]>::FORMAT, sampler)
    }

    /// The same, with mipmaps.
    pub fn of_mipmapped_blocks<T: Texel>(
        blocks: &MipmappedArray<T>,
        compression: Compression,
        sampler: Sampler,
    ) -> Result<Self> {
        let view = compression.view(T::FORMAT, blocks.shape(), blocks.levels())?;
        Self::new(&blocks.resource, describe_levels(blocks.as_raw()), Some(&view), <[f32; 4]>::FORMAT, sampler)
    }
}
