//! OpenGL's buffers and images. The runtime's resources and flags are the driver's.

pub(crate) use super::device::cudaSetDevice as cudaGLSetGLDevice;
use super::prelude::*;
pub(crate) use crate::driver::in_context::{
    cuGLRegisterBufferObject as cudaGLRegisterBufferObject,
    cuGLSetBufferObjectMapFlags as cudaGLSetBufferObjectMapFlags, cuGLUnmapBufferObject as cudaGLUnmapBufferObject,
    cuGLUnmapBufferObjectAsync as cudaGLUnmapBufferObjectAsync,
    cuGLUnregisterBufferObject as cudaGLUnregisterBufferObject,
    cuGraphicsGLRegisterBuffer as cudaGraphicsGLRegisterBuffer,
    cuGraphicsGLRegisterImage as cudaGraphicsGLRegisterImage,
    cuGraphicsResourceGetMappedMipmappedArray as cudaGraphicsResourceGetMappedMipmappedArray,
    cuGraphicsResourceGetMappedPointer_v2 as cudaGraphicsResourceGetMappedPointer,
    cuGraphicsResourceSetMapFlags_v2 as cudaGraphicsResourceSetMapFlags,
    cuGraphicsSubResourceGetMappedArray as cudaGraphicsSubResourceGetMappedArray,
    cuGraphicsUnregisterResource as cudaGraphicsUnregisterResource,
};
pub(crate) use crate::driver::without_context::cuGLGetDevices_v2 as cudaGLGetDevices;

pub(crate) unsafe fn cudaGraphicsMapResources(
    cu: &Driver,
    count: i32,
    resources: *mut CUgraphicsResource,
    stream: CUstream,
) -> Result {
    cu.cuGraphicsMapResources(count.max(0) as u32, resources, stream)
}

pub(crate) unsafe fn cudaGraphicsUnmapResources(
    cu: &Driver,
    count: i32,
    resources: *mut CUgraphicsResource,
    stream: CUstream,
) -> Result {
    cu.cuGraphicsUnmapResources(count.max(0) as u32, resources, stream)
}

pub(crate) unsafe fn cudaGLMapBufferObject(cu: &Driver, address: *mut CUdeviceptr, buffer: u32) -> Result {
    cu.cuGLMapBufferObject_v2(address, &mut 0, buffer)
}

pub(crate) unsafe fn cudaGLMapBufferObjectAsync(
    cu: &Driver,
    address: *mut CUdeviceptr,
    buffer: u32,
    stream: CUstream,
) -> Result {
    cu.cuGLMapBufferObjectAsync_v2(address, &mut 0, buffer, stream)
}
