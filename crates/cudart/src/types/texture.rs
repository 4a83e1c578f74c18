//! The runtime's descriptions of what a texture reads, and how.

use cardless_abi::*;

use super::{ChannelFormat, describe_array};
use crate::driver::Driver;
use crate::entry::output;
use crate::error::{Error, Result};

/// `cudaResourceDesc`. Its union is declared as its largest member, whose first word is the handle or the address.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Resource {
    kind: CUresourcetype,
    handle: usize,
    format: ChannelFormat,
    /// In bytes for linear memory, in texels for pitched memory.
    width: usize,
    height: usize,
    pitch: usize,
}

impl Resource {
    pub fn to_driver(self) -> Result<CUDA_RESOURCE_DESC> {
        let Self { kind, handle, width, height, .. } = self;
        let mut resource = CUDA_RESOURCE_DESC::default().resType(kind);
        match kind {
            CU_RESOURCE_TYPE_ARRAY => resource.res.array.hArray = CUarray(handle),
            CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => resource.res.mipmap.hMipmappedArray = CUmipmappedArray(handle),
            CU_RESOURCE_TYPE_LINEAR => {
                let (format, numChannels) = self.format.to_driver()?;
                resource.res.linear =
                    CUDA_RESOURCE_DESC_v1_res_linear { devPtr: handle as _, format, numChannels, sizeInBytes: width };
            }
            CU_RESOURCE_TYPE_PITCH2D => {
                let (format, numChannels) = self.format.to_driver()?;
                let (devPtr, pitchInBytes) = (handle as _, self.pitch);
                resource.res.pitch2D =
                    CUDA_RESOURCE_DESC_v1_res_pitch2D { devPtr, format, numChannels, width, height, pitchInBytes };
            }
            _ => return Err(Error::InvalidValue),
        }
        Ok(resource)
    }

    pub fn from_driver(resource: CUDA_RESOURCE_DESC) -> Result<Self> {
        // SAFETY: the union is plain data, and its other members are prefixes of this one.
        let rows = unsafe { resource.res.pitch2D };
        let handle = Self { kind: resource.resType, handle: rows.devPtr as usize, ..Self::default() };
        let format = ChannelFormat::from_driver(rows.format, rows.numChannels);
        Ok(match resource.resType {
            CU_RESOURCE_TYPE_LINEAR => Self { format: format?, width: rows.width, ..handle },
            CU_RESOURCE_TYPE_PITCH2D => {
                Self { format: format?, width: rows.width, height: rows.height, pitch: rows.pitchInBytes, ..handle }
            }
            _ => handle,
        })
    }

    /// The format of the texels.
    pub fn format(self, cu: &Driver) -> Result<ChannelFormat> {
        let array = match self.kind {
            CU_RESOURCE_TYPE_ARRAY => CUarray(self.handle),
            CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => {
                // SAFETY: the pointer is to a local.
                output(|level| unsafe { cu.cuMipmappedArrayGetLevel(level, CUmipmappedArray(self.handle), 0) })?
            }
            _ => return Ok(self.format),
        };
        Ok(describe_array(cu, array)?.0)
    }
}

/// `cudaResourceViewDesc`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct ResourceView {
    format: CUresourceViewFormat,
    size: [usize; 3],
    levels: [u32; 2],
    layers: [u32; 2],
}

impl ResourceView {
    pub fn to_driver(self) -> CUDA_RESOURCE_VIEW_DESC {
        let Self { format, size, levels, layers } = self;
        let view = CUDA_RESOURCE_VIEW_DESC::default().format(format).width(size[0]).height(size[1]).depth(size[2]);
        view.firstMipmapLevel(levels[0]).lastMipmapLevel(levels[1]).firstLayer(layers[0]).lastLayer(layers[1])
    }

    pub fn from_driver(view: CUDA_RESOURCE_VIEW_DESC) -> Self {
        Self {
            format: view.format,
            size: [view.width, view.height, view.depth],
            levels: [view.firstMipmapLevel, view.lastMipmapLevel],
            layers: [view.firstLayer, view.lastLayer],
        }
    }
}

/// `cudaTextureDesc`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Sampler {
    address_modes: [CUaddress_mode; 3],
    filter: CUfilter_mode,
    read_as_normalised_float: u32,
    srgb: u32,
    border: [f32; 4],
    normalised_coordinates: u32,
    max_anisotropy: u32,
    mipmap_filter: CUfilter_mode,
    level_bias: f32,
    min_level: f32,
    max_level: f32,
    disable_trilinear_optimisation: u32,
    seamless_cubemap: u32,
}

/// `cudaTextureDesc_v2`, under which name CUDA 11.8 has the last field.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(crate) struct SamplerV2(pub Sampler);

impl Sampler {
    /// Refuses a way of reading that `format` does not allow.
    pub fn check(self, format: ChannelFormat) -> Result {
        let normalised = self.read_as_normalised_float != 0;
        let wide_integer = format.is_integer() && format.bits[0] == 32;
        if (wide_integer || format.is_integer() && !normalised) && self.filter == CU_TR_FILTER_MODE_LINEAR {
            Err(Error::InvalidFilterSetting)
        } else if normalised && (wide_integer || format.is_float()) || !normalised && format.is_normalised() {
            Err(Error::InvalidNormSetting)
        } else {
            Ok(())
        }
    }

    pub fn to_driver(self, format: ChannelFormat) -> CUDA_TEXTURE_DESC {
        let flags = super::flags([
            (self.read_as_normalised_float == 0 && format.is_integer(), CU_TRSF_READ_AS_INTEGER),
            (self.srgb != 0, CU_TRSF_SRGB),
            (self.normalised_coordinates != 0, CU_TRSF_NORMALIZED_COORDINATES),
            (self.disable_trilinear_optimisation != 0, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
            (self.seamless_cubemap != 0, CU_TRSF_SEAMLESS_CUBEMAP),
        ]);
        CUDA_TEXTURE_DESC {
            addressMode: self.address_modes,
            filterMode: self.filter,
            flags,
            maxAnisotropy: self.max_anisotropy,
            mipmapFilterMode: self.mipmap_filter,
            mipmapLevelBias: self.level_bias,
            minMipmapLevelClamp: self.min_level,
            maxMipmapLevelClamp: self.max_level,
            borderColor: self.border,
            ..CUDA_TEXTURE_DESC::default()
        }
    }

    pub fn from_driver(sampler: CUDA_TEXTURE_DESC, format: ChannelFormat) -> Self {
        let has = |flag| u32::from(sampler.flags & flag != 0);
        Self {
            address_modes: sampler.addressMode,
            filter: sampler.filterMode,
            read_as_normalised_float: u32::from(has(CU_TRSF_READ_AS_INTEGER) == 0 && !format.is_float()),
            srgb: has(CU_TRSF_SRGB),
            border: sampler.borderColor,
            normalised_coordinates: has(CU_TRSF_NORMALIZED_COORDINATES),
            max_anisotropy: sampler.maxAnisotropy,
            mipmap_filter: sampler.mipmapFilterMode,
            level_bias: sampler.mipmapLevelBias,
            min_level: sampler.minMipmapLevelClamp,
            max_level: sampler.maxMipmapLevelClamp,
            disable_trilinear_optimisation: has(CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
            seamless_cubemap: has(CU_TRSF_SEAMLESS_CUBEMAP),
        }
    }
}
