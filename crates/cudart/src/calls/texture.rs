//! Texture and surface objects.

use super::prelude::*;
pub(crate) use crate::driver::in_context::{
    cuSurfObjectDestroy as cudaDestroySurfaceObject, cuTexObjectDestroy as cudaDestroyTextureObject,
};

unsafe fn create_texture(
    cu: &Driver,
    texture: *mut CUtexObject,
    resource: *const Resource,
    sampler: Sampler,
    view: *const ResourceView,
) -> Result {
    let (resource, view) = (read(resource)?, read(view).ok());
    let driver_resource = resource.to_driver()?;
    let format = resource.format(cu)?;
    sampler.check(format)?;
    let view = view.map(ResourceView::to_driver);
    cu.cuTexObjectCreate(
        texture,
        &driver_resource,
        &sampler.to_driver(format),
        view.as_ref().map_or(null(), |view| view),
    )
}

pub(crate) unsafe fn cudaCreateTextureObject(
    cu: &Driver,
    texture: *mut CUtexObject,
    resource: *const Resource,
    sampler: *const Sampler,
    view: *const ResourceView,
) -> Result {
    create_texture(cu, texture, resource, cu.runtime.read(sampler)?, view)
}

pub(crate) unsafe fn cudaCreateTextureObject_v2(
    cu: &Driver,
    texture: *mut CUtexObject,
    resource: *const Resource,
    sampler: *const SamplerV2,
    view: *const ResourceView,
) -> Result {
    create_texture(cu, texture, resource, read(sampler)?.0, view)
}

unsafe fn resource_of(cu: &Driver, texture: CUtexObject) -> Result<Resource> {
    Resource::from_driver(output(|resource| cu.cuTexObjectGetResourceDesc(resource, texture))?)
}

unsafe fn sampler_of(cu: &Driver, texture: CUtexObject) -> Result<Sampler> {
    let sampler = output(|sampler| cu.cuTexObjectGetTextureDesc(sampler, texture))?;
    Ok(Sampler::from_driver(sampler, resource_of(cu, texture)?.format(cu)?))
}

pub(crate) unsafe fn cudaGetTextureObjectResourceDesc(
    cu: &Driver,
    resource: *mut Resource,
    texture: CUtexObject,
) -> Result {
    cu.runtime.write(resource, resource_of(cu, texture)?)
}

pub(crate) unsafe fn cudaGetTextureObjectTextureDesc(
    cu: &Driver,
    sampler: *mut Sampler,
    texture: CUtexObject,
) -> Result {
    cu.runtime.write(sampler, sampler_of(cu, texture)?)
}

pub(crate) unsafe fn cudaGetTextureObjectTextureDesc_v2(
    cu: &Driver,
    sampler: *mut SamplerV2,
    texture: CUtexObject,
) -> Result {
    write(sampler, SamplerV2(sampler_of(cu, texture)?))
}

pub(crate) unsafe fn cudaGetTextureObjectResourceViewDesc(
    cu: &Driver,
    view: *mut ResourceView,
    texture: CUtexObject,
) -> Result {
    let found = output(|view| cu.cuTexObjectGetResourceViewDesc(view, texture))?;
    cu.runtime.write(view, ResourceView::from_driver(found))
}

pub(crate) unsafe fn cudaCreateSurfaceObject(
    cu: &Driver,
    surface: *mut CUsurfObject,
    resource: *const Resource,
) -> Result {
    cu.cuSurfObjectCreate(surface, &read(resource)?.to_driver()?)
}

pub(crate) unsafe fn cudaGetSurfaceObjectResourceDesc(
    cu: &Driver,
    resource: *mut Resource,
    surface: CUsurfObject,
) -> Result {
    let found = output(|resource| cu.cuSurfObjectGetResourceDesc(resource, surface))?;
    cu.runtime.write(resource, Resource::from_driver(found)?)
}
