//! Which arrays can exist, and where their levels lie.

use cardless_abi::*;
use cardless_exec::texture::{Format, Level, Shape};

use super::error::check_limit;
use super::{ChannelFormat, TextureError};
use crate::device::Device;
use crate::{Result, require};

const KNOWN_FLAGS: u32 = CUDA_ARRAY3D_LAYERED
    | CUDA_ARRAY3D_SURFACE_LDST
    | CUDA_ARRAY3D_CUBEMAP
    | CUDA_ARRAY3D_TEXTURE_GATHER
    | CUDA_ARRAY3D_SPARSE
    | CUDA_ARRAY3D_DEFERRED_MAPPING;
/// Of each level, so that the widest surface access is aligned on the host too.
pub(super) const LEVEL_ALIGNMENT: u64 = 64;

/// A descriptor that has been checked.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub descriptor: CUDA_ARRAY3D_DESCRIPTOR,
    pub shape: Shape,
    pub format: Format,
}

impl Layout {
    pub fn new(descriptor: &CUDA_ARRAY3D_DESCRIPTOR, device: &Device, is_mipmapped: bool) -> Result<Self> {
        let format = ChannelFormat { format: descriptor.Format, channels: descriptor.NumChannels }.resolve()?;
        if descriptor.Flags & CUDA_ARRAY3D_VIDEO_ENCODE_DECODE != 0 {
            return Err(TextureError::Unsupported("CUDA_ARRAY3D_VIDEO_ENCODE_DECODE").into());
        }
        let unknown = descriptor.Flags & !KNOWN_FLAGS;
        require!(unknown == 0, "an array cannot be created with the flags {unknown:#x}");
        let layout = Self { descriptor: *descriptor, shape: shape_of(descriptor)?, format };
        layout.check_limits(device, is_mipmapped)?;
        let is_sparse = layout.has_flag(CUDA_ARRAY3D_SPARSE);
        require!(
            descriptor.Height > 0 || !is_sparse && format.codec.is_none(),
            "a 1D array cannot be sparse or compressed"
        );
        let not_for_sparse = CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_DEFERRED_MAPPING;
        require!(
            !is_sparse || !layout.has_flag(not_for_sparse),
            "a sparse array cannot be a cube, a surface or deferred"
        );
        if format.codec.is_some() && layout.has_flag(CUDA_ARRAY3D_SURFACE_LDST) {
            return Err(TextureError::Unsupported("as on the card, a compressed surface").into());
        }
        Ok(layout)
    }

    pub fn has_flag(&self, flag: u32) -> bool {
        self.descriptor.Flags & flag != 0
    }

    /// The levels down to one texel.
    pub fn most_levels(&self) -> u32 {
        let [width, height, depth] = dimensions(&self.descriptor);
        width.max(height).max(if self.shape == Shape::Volume { depth } else { 0 }).ilog2() + 1
    }

    /// The layout of one level as an array of its own.
    pub fn level(&self, level: u32) -> Self {
        let shrink = |extent: usize| (extent >> level).max(extent.min(1));
        let [width, height, depth] = dimensions(&self.descriptor);
        let depth = if self.shape == Shape::Volume { shrink(depth) } else { depth };
        let descriptor =
            CUDA_ARRAY3D_DESCRIPTOR { Width: shrink(width), Height: shrink(height), Depth: depth, ..self.descriptor };
        Self { descriptor, ..*self }
    }

    /// Of a level, in texels, with no side of 0.
    pub fn extent(&self, level: u32) -> [u32; 3] {
        dimensions(&self.level(level).descriptor).map(|extent| extent.max(1) as u32)
    }

    /// The first `count` levels one after another, and the size of them all.
    pub fn pack(&self, count: u32) -> (Vec<Level>, usize) {
        let mut end: u64 = 0;
        let levels = (0..count).map(|index| {
            let level = Level::packed(end.next_multiple_of(LEVEL_ALIGNMENT), self.extent(index), self.format);
            end = level.row(0, level.extent[2]);
            level
        });
        (levels.collect(), end as usize)
    }

    fn check_limits(&self, device: &Device, is_mipmapped: bool) -> Result<(), TextureError> {
        let size = dimensions(&self.descriptor);
        let check = |attributes: &[CUdevice_attribute]| {
            let mut limits = ["width", "height", "depth"].into_iter().zip(size).zip(attributes);
            limits.try_for_each(|((what, value), &attribute)| check_limit(what, value, limit(device, attribute)))
        };
        let is_line = size[1] == 0;
        match self.shape {
            Shape::Volume => check(&VOLUME).or_else(|error| check(&DEEP_VOLUME).map_err(|_| error)),
            Shape::LayeredLine => check(&LAYERED_LINE),
            Shape::LayeredPlane => check(&LAYERED_PLANE),
            Shape::Cube => check(&[CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH]),
            Shape::LayeredCube => check(&LAYERED_CUBE),
            _ if is_line && is_mipmapped => check(&[CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH]),
            _ if is_line && self.has_flag(CUDA_ARRAY3D_SURFACE_LDST) => {
                check(&[CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH])
            }
            _ if is_line => check(&[CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH]),
            _ if is_mipmapped => check(&MIPMAPPED_PLANE),
            _ if self.has_flag(CUDA_ARRAY3D_TEXTURE_GATHER) => check(&GATHERED_PLANE),
            _ => check(&PLANE),
        }
    }
}

pub(super) fn limit(device: &Device, attribute: CUdevice_attribute) -> usize {
    device.attribute(attribute).map_or(0, |limit| limit as usize)
}

fn dimensions(descriptor: &CUDA_ARRAY3D_DESCRIPTOR) -> [usize; 3] {
    [descriptor.Width, descriptor.Height, descriptor.Depth]
}

fn shape_of(descriptor: &CUDA_ARRAY3D_DESCRIPTOR) -> Result<Shape, TextureError> {
    let size @ [width, height, depth] = dimensions(descriptor);
    let has = |flag| descriptor.Flags & flag != 0;
    let refuse = |kind, rule| Err(TextureError::Shape { kind, size, rule });
    match (has(CUDA_ARRAY3D_CUBEMAP), has(CUDA_ARRAY3D_LAYERED)) {
        _ if width == 0 => refuse("an array", "it needs a width"),
        _ if has(CUDA_ARRAY3D_TEXTURE_GATHER) && (height == 0 || depth > 0) => {
            refuse("an array for gathers", "it must be 2D")
        }
        (true, _) if width != height => refuse("a cube map", "its faces must be square"),
        (true, false) if depth != 6 => refuse("a cube map", "its depth must be 6"),
        (true, false) => Ok(Shape::Cube),
        (_, true) if depth == 0 => refuse("a layered array", "its depth counts its layers"),
        (true, true) if depth % 6 != 0 => refuse("a layered cube map", "its depth must be a multiple of 6"),
        (true, true) => Ok(Shape::LayeredCube),
        (false, true) => Ok(if height == 0 { Shape::LayeredLine } else { Shape::LayeredPlane }),
        (false, false) if depth == 0 => Ok(Shape::Plane),
        (false, false) if height == 0 => refuse("a 3D array", "it needs a height"),
        (false, false) => Ok(Shape::Volume),
    }
}

// The attributes that limit the width, the height and the depth.
const PLANE: [CUdevice_attribute; 2] =
    [CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT];
const MIPMAPPED_PLANE: [CUdevice_attribute; 2] =
    [CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT];
const GATHERED_PLANE: [CUdevice_attribute; 2] =
    [CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_HEIGHT];
const VOLUME: [CUdevice_attribute; 3] = [
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH,
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT,
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH,
];
const DEEP_VOLUME: [CUdevice_attribute; 3] = [
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE,
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE,
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE,
];
const LAYERED_LINE: [CUdevice_attribute; 3] = [
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH,
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH,
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_LAYERS,
];
const LAYERED_PLANE: [CUdevice_attribute; 3] = [
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH,
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT,
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS,
];
const LAYERED_CUBE: [CUdevice_attribute; 3] = [
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH,
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH,
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS,
];
