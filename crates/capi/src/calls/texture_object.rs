//! Texture and surface objects.

use cardless_driver::texture::{ChannelFormat, PitchedRows, Resource, SurfaceObject, TextureObject, widest_buffer};

use super::prelude::*;

pub(crate) fn cuTexObjectCreate(
    out: Out<CUtexObject>,
    resource: &CUDA_RESOURCE_DESC,
    sampler: &CUDA_TEXTURE_DESC,
    view: Option<&CUDA_RESOURCE_VIEW_DESC>,
) -> Result<()> {
    out.give(TextureObject::create(&Context::current()?, read_resource(resource)?, sampler, view)?.0)
}

pub(crate) fn cuTexObjectDestroy(object: CUtexObject) -> Result<()> {
    TextureObject::destroy(Handle(object))
}

pub(crate) fn cuTexObjectGetResourceDesc(out: Out<CUDA_RESOURCE_DESC>, object: CUtexObject) -> Result<()> {
    out.give(describe_resource(TextureObject::get(Handle(object))?.resource))
}

pub(crate) fn cuTexObjectGetTextureDesc(out: Out<CUDA_TEXTURE_DESC>, object: CUtexObject) -> Result<()> {
    out.give(TextureObject::get(Handle(object))?.sampler)
}

pub(crate) fn cuTexObjectGetResourceViewDesc(out: Out<CUDA_RESOURCE_VIEW_DESC>, object: CUtexObject) -> Result<()> {
    out.give(TextureObject::get(Handle(object))?.view.unwrap_or_default())
}

pub(crate) fn cuSurfObjectCreate(out: Out<CUsurfObject>, resource: &CUDA_RESOURCE_DESC) -> Result<()> {
    out.give(SurfaceObject::create(&Context::current()?, read_resource(resource)?)?.0)
}

pub(crate) fn cuSurfObjectDestroy(object: CUsurfObject) -> Result<()> {
    SurfaceObject::destroy(Handle(object))
}

pub(crate) fn cuSurfObjectGetResourceDesc(out: Out<CUDA_RESOURCE_DESC>, object: CUsurfObject) -> Result<()> {
    out.give(describe_resource(SurfaceObject::get(Handle(object))?.resource))
}

pub(crate) fn cuDeviceGetTexture1DLinearMaxWidth(
    out: Out<usize>,
    format: CUarray_format,
    channels: u32,
    device: &Device,
) -> Result<()> {
    out.give(widest_buffer(device, ChannelFormat { format, channels })?)
}

fn read_resource(description: &CUDA_RESOURCE_DESC) -> Result<Resource> {
    let members = &description.res;
    // SAFETY: the type says which member the program wrote, and any bits are valid in each.
    Ok(unsafe {
        match description.resType {
            CU_RESOURCE_TYPE_ARRAY => Resource::Array(Handle(members.array.hArray.0 as u64)),
            CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => Resource::Mipmapped(Handle(members.mipmap.hMipmappedArray.0 as u64)),
            CU_RESOURCE_TYPE_LINEAR => Resource::Buffer {
                address: DeviceAddress(members.linear.devPtr),
                bytes: members.linear.sizeInBytes,
                format: ChannelFormat { format: members.linear.format, channels: members.linear.numChannels },
            },
            CU_RESOURCE_TYPE_PITCH2D => Resource::Rows(PitchedRows {
                address: DeviceAddress(members.pitch2D.devPtr),
                format: ChannelFormat { format: members.pitch2D.format, channels: members.pitch2D.numChannels },
                width: members.pitch2D.width,
                height: members.pitch2D.height,
                pitch: members.pitch2D.pitchInBytes,
            }),
            other => return Err(Error::invalid_value(format!("{} is not a type of resource", other.0))),
        }
    })
}

fn describe_resource(resource: Resource) -> CUDA_RESOURCE_DESC {
    let mut description = CUDA_RESOURCE_DESC::default();
    let members = &mut description.res;
    description.resType = match resource {
        Resource::Array(handle) => {
            members.array.hArray = handle.into_c();
            CU_RESOURCE_TYPE_ARRAY
        }
        Resource::Mipmapped(handle) => {
            members.mipmap.hMipmappedArray = handle.into_c();
            CU_RESOURCE_TYPE_MIPMAPPED_ARRAY
        }
        Resource::Buffer { address, bytes, format: ChannelFormat { format, channels } } => {
            members.linear = CUDA_RESOURCE_DESC_v1_res_linear {
                devPtr: address.0,
                format,
                numChannels: channels,
                sizeInBytes: bytes,
            };
            CU_RESOURCE_TYPE_LINEAR
        }
        Resource::Rows(PitchedRows { address, format: ChannelFormat { format, channels }, width, height, pitch }) => {
            members.pitch2D = CUDA_RESOURCE_DESC_v1_res_pitch2D {
                devPtr: address.0,
                format,
                numChannels: channels,
                width,
                height,
                pitchInBytes: pitch,
            };
            CU_RESOURCE_TYPE_PITCH2D
        }
    };
    description
}
