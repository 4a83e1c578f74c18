//! Texture objects: textures that are passed to kernels as arguments.

use std::sync::Arc;

use super::linear::Limits;
use crate::memory::Region;
use crate::resource::{Kind, Resource};
use crate::sys::*;
use crate::usage::Access;
use crate::{Array, Format, MipmappedArray, Result, Sampler, Texel, View};

/// Memory with a fixed way of reading it: a `cudaTextureObject_t`. It keeps the memory allocated.
#[derive(Debug)]
pub struct TextureObject {
    pub(crate) resource: Arc<Resource>,
    raw: CUtexObject,
    sampler: Sampler,
    format: Format,
}

const CALL: &str = "texture object";

impl TextureObject {
    /// A texture over a buffer or an aligned part of one, which kernels fetch from by integer index.
    pub fn of_buffer<'a, T: Texel>(texels: impl Into<View<'a, T>>, sampler: Sampler) -> Result<Self> {
        let region = texels.into().region?;
        let limits = limits_for(&region)?;
        let line = limits.line(&region, CALL)?;
        limits.check_address(line.address, CALL)?;
        let linear = CUDA_RESOURCE_DESC_v1_res_linear::default()
            .devPtr(line.address)
            .format(T::FORMAT.channel)
            .numChannels(T::FORMAT.channels)
            .sizeInBytes(region.row_bytes());
        let memory = CUDA_RESOURCE_DESC_v1_res::default().linear(linear);
        Self::new(line.owner, describe(CU_RESOURCE_TYPE_LINEAR, memory), None, T::FORMAT, sampler)
    }

    /// A 2D texture over one slice of a [`Volume`](crate::Volume), or of a shaped buffer.
    pub fn of_rows<'a, T: Texel>(texels: impl Into<View<'a, T>>, sampler: Sampler) -> Result<Self> {
        let region = texels.into().region?;
        let rows = limits_for(&region)?.rows(&region, CALL)?;
        let pitched = CUDA_RESOURCE_DESC_v1_res_pitch2D::default()
            .devPtr(rows.address)
            .format(T::FORMAT.channel)
            .numChannels(T::FORMAT.channels)
            .width(rows.width)
            .height(rows.height)
            .pitchInBytes(rows.pitch);
        let memory = CUDA_RESOURCE_DESC_v1_res::default().pitch2D(pitched);
        Self::new(rows.owner, describe(CU_RESOURCE_TYPE_PITCH2D, memory), None, T::FORMAT, sampler)
    }

    /// A texture over an array.
    pub fn of_array<T: Texel>(array: &Array<T>, sampler: Sampler) -> Result<Self> {
        Self::new(&array.resource, describe_array(array.as_raw()), None, T::FORMAT, sampler)
    }

    /// A texture over a mipmapped array. [`Sampler::mipmaps`] says which levels are read.
    pub fn of_mipmapped_array<T: Texel>(array: &MipmappedArray<T>, sampler: Sampler) -> Result<Self> {
        Self::new(&array.resource, describe_levels(array.as_raw()), None, T::FORMAT, sampler)
    }

    pub(super) fn new(
        owner: &Arc<Resource>,
        memory: CUDA_RESOURCE_DESC,
        view: Option<&CUDA_RESOURCE_VIEW_DESC>,
        format: Format,
        sampler: Sampler,
    ) -> Result<Self> {
        sampler.check(format, CALL)?;
        let raw = query!(
            owner.context.enter()?,
            cuTexObjectCreate(_, &memory, &sampler.descriptor(), view.map_or(std::ptr::null(), std::ptr::from_ref)),
            "{format} with {sampler:?}"
        )?;
        Ok(Self { resource: Resource::over(owner, Access::Read, Kind::Texture(raw)), raw, sampler, format })
    }

    /// How it is read.
    pub fn sampler(&self) -> Sampler {
        self.sampler
    }

    /// The format of its texels.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The driver's handle.
    #[inline]
    pub fn as_raw(&self) -> CUtexObject {
        self.raw
    }
}

fn limits_for(region: &Region<'_>) -> Result<Limits> {
    Limits::of(region.on_device(CALL)?.0.context.device())
}

fn describe(kind: CUresourcetype, memory: CUDA_RESOURCE_DESC_v1_res) -> CUDA_RESOURCE_DESC {
    CUDA_RESOURCE_DESC::default().resType(kind).res(memory)
}

pub(super) fn describe_array(array: CUarray) -> CUDA_RESOURCE_DESC {
    let array = CUDA_RESOURCE_DESC_v1_res_array { hArray: array };
    describe(CU_RESOURCE_TYPE_ARRAY, CUDA_RESOURCE_DESC_v1_res::default().array(array))
}

pub(super) fn describe_levels(array: CUmipmappedArray) -> CUDA_RESOURCE_DESC {
    let levels = CUDA_RESOURCE_DESC_v1_res_mipmap { hMipmappedArray: array };
    describe(CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, CUDA_RESOURCE_DESC_v1_res::default().mipmap(levels))
}
