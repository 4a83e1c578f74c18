//! Texture and surface objects.

use super::prelude::*;

unsafe extern "C" fn cudaCreateTextureObject(
    texture: *mut CUtexObject,
    resource: *const Resource,
    sampler: *const Sampler,
    view: *const ResourceView,
) -> Status {
    InContext::run(|cu| {
        let (resource, sampler, view) = (read(resource)?, read(sampler)?, read(view).ok());
        let driver_resource = resource.to_driver()?;
        let format = view.and_then(ResourceView::format).map_or_else(|| resource.format(cu), Ok)?;
        sampler.check(format)?;
        let view = view.map(ResourceView::to_driver);
        cu.cuTexObjectCreate(
            texture,
            &driver_resource,
            &sampler.to_driver(format),
            view.as_ref().map_or(null(), |view| view),
        )
    })
}

unsafe fn resource_of(cu: &Driver, texture: CUtexObject) -> Result<Resource> {
    Resource::from_driver(output(|resource| cu.cuTexObjectGetResourceDesc(resource, texture))?)
}

/// The size of a description in a runtime whose version ends it in reserved space.
const fn padded(major: u32, bytes: usize) -> usize {
    if major == 12 { 0 } else { bytes }
}

unsafe extern "C" fn cudaGetTextureObjectResourceDesc<const MAJOR: u32>(
    resource: *mut Resource,
    texture: CUtexObject,
) -> Status {
    InContext::run(|cu| {
        write_padded(resource, resource_of(cu, texture)?, padded(MAJOR, size_of::<CUDA_RESOURCE_DESC>()))
    })
}

unsafe extern "C" fn cudaGetTextureObjectTextureDesc(sampler: *mut Sampler, texture: CUtexObject) -> Status {
    InContext::run(|cu| {
        let found = output(|sampler| cu.cuTexObjectGetTextureDesc(sampler, texture))?;
        write(sampler, Sampler::from_driver(found, resource_of(cu, texture)?.format(cu)?))
    })
}

unsafe extern "C" fn cudaGetTextureObjectResourceViewDesc<const MAJOR: u32>(
    view: *mut ResourceView,
    texture: CUtexObject,
) -> Status {
    InContext::run(|cu| {
        let found = output(|view| cu.cuTexObjectGetResourceViewDesc(view, texture))?;
        write_padded(view, ResourceView::from_driver(found), padded(MAJOR, size_of_val(&found)))
    })
}

unsafe extern "C" fn cudaCreateSurfaceObject(surface: *mut CUsurfObject, resource: *const Resource) -> Status {
    InContext::run(|cu| cu.cuSurfObjectCreate(surface, &read(resource)?.to_driver()?))
}

unsafe extern "C" fn cudaGetSurfaceObjectResourceDesc<const MAJOR: u32>(
    resource: *mut Resource,
    surface: CUsurfObject,
) -> Status {
    InContext::run(|cu| {
        let found = output(|resource| cu.cuSurfObjectGetResourceDesc(resource, surface))?;
        write_padded(resource, Resource::from_driver(found)?, padded(MAJOR, size_of_val(&found)))
    })
}

exports! {
    cudaCreateTextureObject,
    cudaDestroyTextureObject = cuTexObjectDestroy<M>,
    cudaGetTextureObjectTextureDesc,
    cudaGetTextureObjectResourceDesc @ 12 <12>,
    cudaGetTextureObjectResourceDesc @ 13 <13>,
    cudaGetTextureObjectResourceViewDesc @ 12 <12>,
    cudaGetTextureObjectResourceViewDesc @ 13 <13>,

    cudaCreateSurfaceObject,
    cudaDestroySurfaceObject = cuSurfObjectDestroy<M>,
    cudaGetSurfaceObjectResourceDesc @ 12 <12>,
    cudaGetSurfaceObjectResourceDesc @ 13 <13>,
}
