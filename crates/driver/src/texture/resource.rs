//! What a reference or an object is bound to, and the texels that this comes to.

use std::sync::Arc;

use cardless_abi::*;
use cardless_exec::texture::{Codec, Element, Image, Level, Shape};

use super::error::check_limit;
use super::format::view_format;
use super::layout::limit;
use super::{Array, ChannelFormat, MipmappedArray, TextureError};
use crate::device::{Device, limits};
use crate::memory::DeviceAddress;
use crate::{Handle, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Array(Handle),
    Mipmapped(Handle),
    /// Linear memory.
    Buffer {
        address: DeviceAddress,
        bytes: usize,
        format: ChannelFormat,
    },
    Rows(PitchedRows),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PitchedRows {
    pub address: DeviceAddress,
    pub format: ChannelFormat,
    /// In texels.
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
}

impl PitchedRows {
    pub(super) fn check(&self, device: &Device) -> Result<(), TextureError> {
        check_alignment(self.address)?;
        if !self.pitch.is_multiple_of(limits::TEXTURE_PITCH_ALIGNMENT) {
            return Err(TextureError::UnalignedPitch { pitch: self.pitch, alignment: limits::TEXTURE_PITCH_ALIGNMENT });
        }
        check_limit("width", self.width, limit(device, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH))?;
        check_limit("height", self.height, limit(device, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT))?;
        check_limit("pitch", self.pitch, limit(device, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH))
    }
}

pub(super) fn check_alignment(address: DeviceAddress) -> Result<(), TextureError> {
    if address.is_aligned_to(limits::ALIGNMENT) {
        Ok(())
    } else {
        Err(TextureError::UnalignedAddress { address: address.0, alignment: limits::ALIGNMENT })
    }
}

impl Resource {
    /// The array, or the largest level of a mipmapped one.
    pub(super) fn array(&self) -> Result<Option<Arc<Array>>> {
        Ok(match *self {
            Self::Array(handle) => Some(Array::get(handle)?),
            Self::Mipmapped(handle) => Some(MipmappedArray::get(handle)?.level(0)?.clone()),
            Self::Buffer { .. } | Self::Rows(_) => None,
        })
    }

    pub(super) fn image(&self) -> Result<Image> {
        let (address, shape, format, extent, row_pitch) = match *self {
            Self::Array(handle) => return Ok(Array::get(handle)?.image().clone()),
            Self::Mipmapped(handle) => return Ok(MipmappedArray::get(handle)?.image().clone()),
            Self::Buffer { address, bytes, format } => {
                let format = format.resolve()?;
                let width = (bytes / format.bytes() as usize).min(i32::MAX as usize);
                (address, Shape::Buffer, format, [width as u32, 1, 1], 0)
            }
            Self::Rows(PitchedRows { address, format, width, height, pitch }) => {
                (address, Shape::Plane, format.resolve()?, [width as u32, height as u32, 1], pitch as u32)
            }
        };
        Ok(Image::new(address.0, shape, format, vec![Level::pitched(0, extent, row_pitch, extent[1])]))
    }

    /// The texels as a view presents them. Linear memory has no views, and ignores one.
    pub(super) fn viewed(&self, view: &CUDA_RESOURCE_VIEW_DESC) -> Result<Image> {
        let Some(descriptor) = self.array()?.map(|array| array.descriptor()) else { return self.image() };
        let (mut image, format) = (self.image()?, view_format(view.format)?);
        // A compressed view takes each element for a block.
        let side = if format.codec.is_some() { Codec::SIDE } else { 1 };
        let size = [descriptor.Width * side as usize, descriptor.Height * side as usize, descriptor.Depth];
        let view_size = [view.width, view.height, view.depth];
        let slices_per_layer = if image.shape == Shape::LayeredCube { 6 } else { 1 };
        let is_layered = descriptor.Flags & CUDA_ARRAY3D_LAYERED != 0;
        let layers = if is_layered { descriptor.Depth as u32 / slices_per_layer } else { 1 };
        let (first_level, last_level) = (view.firstMipmapLevel as usize, view.lastMipmapLevel as usize);
        let (levels, is_mipmapped) = (image.levels.len(), matches!(self, Self::Mipmapped(_)));

        let refuse = |reason| Err(TextureError::View(reason).into());
        if image.format.codec.is_some() {
            return refuse("a compressed array has no views".into());
        } else if format.codec.is_some() && image.format.element != Element::U32 {
            return refuse("compressed blocks must be stored as unsigned integers of 32 bits".into());
        } else if format.bytes() != image.format.bytes() {
            return refuse(format!("its texels have {} bytes, not {}", format.bytes(), image.format.bytes()));
        } else if view_size != size {
            return refuse(format!("its size is {view_size:?}, not {size:?}"));
        } else if first_level > last_level || first_level >= levels || (last_level > 0 && !is_mipmapped) {
            return refuse(format!("it has levels {first_level} to {last_level} of {levels}"));
        } else if view.firstLayer > view.lastLayer || view.lastLayer >= layers {
            return refuse(format!("it has layers {} to {} of {layers}", view.firstLayer, view.lastLayer));
        }

        image.format = format;
        for (index, level) in image.levels.iter_mut().enumerate().filter(|_| side > 1) {
            for (extent, whole) in level.extent.iter_mut().zip(&size[..2]) {
                *extent = ((whole >> index) as u32).clamp(1, side * *extent);
            }
        }
        image.levels = image.levels[first_level..=last_level.min(levels - 1)].to_vec();
        for level in image.levels.iter_mut().filter(|_| is_layered) {
            level.offset += u64::from(view.firstLayer * slices_per_layer) * level.slice_pitch;
            level.extent[2] = (view.lastLayer - view.firstLayer + 1) * slices_per_layer;
        }
        Ok(image)
    }
}
