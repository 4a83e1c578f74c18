//! OpenGL's buffers and images.

use cardless_driver::graphics::{self, Resource};

use super::cuCtxCreate_v2;
use super::prelude::*;

objects::handles! { CUgraphicsResource => Resource }

pub(crate) fn cuGraphicsGLRegisterBuffer(out: Out<CUgraphicsResource>, buffer: u32, flags: u32) -> Result<()> {
    out.give(Resource::register_buffer(&Context::current()?, buffer, flags)?)
}

pub(crate) fn cuGraphicsGLRegisterImage(
    out: Out<CUgraphicsResource>,
    image: u32,
    target: u32,
    flags: u32,
) -> Result<()> {
    out.give(Resource::register_image(&Context::current()?, image, target, flags)?)
}

pub(crate) fn cuGraphicsUnregisterResource(resource: Arc<Resource>) -> Result<()> {
    resource.unregister()
}

pub(crate) fn cuGraphicsResourceSetMapFlags_v2(resource: Arc<Resource>, flags: u32) -> Result<()> {
    resource.set_map_flags(flags)
}

/// # Safety
/// The list has `count` elements.
unsafe fn resources(list: List<CUgraphicsResource>, count: u32) -> Result<Vec<Arc<Resource>>> {
    // SAFETY: the caller's promise.
    unsafe { list.get(count as usize) }?.iter().map(|handle| Resource::get(Handle(handle.0 as u64))).collect()
}

pub(crate) unsafe fn cuGraphicsMapResources(
    count: u32,
    list: List<CUgraphicsResource>,
    stream: Arc<Stream>,
) -> Result<()> {
    // SAFETY: the program's promise.
    graphics::map(&unsafe { resources(list, count) }?, &stream)
}

pub(crate) unsafe fn cuGraphicsUnmapResources(
    count: u32,
    list: List<CUgraphicsResource>,
    stream: Arc<Stream>,
) -> Result<()> {
    // SAFETY: the program's promise.
    graphics::unmap(&unsafe { resources(list, count) }?, &stream)
}

pub(crate) fn cuGraphicsResourceGetMappedPointer_v2(
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    resource: Arc<Resource>,
) -> Result<()> {
    let memory = resource.memory()?;
    set_optional(address, memory.0);
    set_optional(size, memory.1);
    Ok(())
}

pub(crate) fn cuGraphicsSubResourceGetMappedArray(
    out: Out<CUarray>,
    resource: Arc<Resource>,
    index: u32,
    level: u32,
) -> Result<()> {
    out.give(resource.array(index, level)?.handle())
}

pub(crate) fn cuGraphicsResourceGetMappedMipmappedArray(
    out: Out<CUmipmappedArray>,
    resource: Arc<Resource>,
) -> Result<()> {
    out.give(resource.mipmapped_array()?.handle())
}

/// Any device can use OpenGL's objects, and the first stands for the one that draws.
pub(crate) fn cuGLGetDevices_v2(
    count: Out<u32>,
    first: Option<Out<CUdevice>>,
    room: u32,
    list: CUGLDeviceList,
) -> Result<()> {
    count.set(0_u32);
    graphics::check_opengl()?;
    require!(list.name().is_some(), "{list:?} is no list of devices");
    set_optional(first.filter(|_| room > 0), 0);
    count.give(room.min(1))
}

pub(crate) use {
    cuGLGetDevices_v2 as cuGLGetDevices, cuGraphicsResourceSetMapFlags_v2 as cuGraphicsResourceSetMapFlags,
};

// The calls from before CUDA 3.0, which know a buffer by its name in OpenGL.

pub(crate) fn cuGLInit() -> Result<()> {
    graphics::check_opengl()
}

pub(crate) fn cuGLCtxCreate_v2(out: Out<CUcontext>, flags: u32, device: &'static Device) -> Result<()> {
    graphics::check_opengl().and_then(|()| cuCtxCreate_v2(out, flags, device))
}

pub(crate) fn cuGLRegisterBufferObject(buffer: u32) -> Result<()> {
    Resource::register_by_name(&Context::current()?, buffer)
}

pub(crate) fn cuGLUnregisterBufferObject(buffer: u32) -> Result<()> {
    Resource::by_name(&Context::current()?, buffer)?.unregister()
}

pub(crate) fn cuGLSetBufferObjectMapFlags(buffer: u32, flags: u32) -> Result<()> {
    Resource::by_name(&Context::current()?, buffer)?.set_map_flags(flags)
}

pub(crate) fn cuGLMapBufferObjectAsync_v2(
    address: Out<CUdeviceptr>,
    size: Option<Out<usize>>,
    buffer: u32,
    stream: Arc<Stream>,
) -> Result<()> {
    address.set(DeviceAddress::NULL);
    let resource = Resource::by_name(&Context::current()?, buffer)?;
    graphics::map(std::slice::from_ref(&resource), &stream)?;
    cuGraphicsResourceGetMappedPointer_v2(Some(address), size, resource)
}

pub(crate) fn cuGLMapBufferObject_v2(address: Out<CUdeviceptr>, size: Option<Out<usize>>, buffer: u32) -> Result<()> {
    cuGLMapBufferObjectAsync_v2(address, size, buffer, objects::default_stream()?)
}

pub(crate) fn cuGLUnmapBufferObjectAsync(buffer: u32, stream: Arc<Stream>) -> Result<()> {
    graphics::unmap(&[Resource::by_name(&Context::current()?, buffer)?], &stream)
}

pub(crate) fn cuGLUnmapBufferObject(buffer: u32) -> Result<()> {
    cuGLUnmapBufferObjectAsync(buffer, objects::default_stream()?)
}
