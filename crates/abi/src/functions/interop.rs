// Written by tools/abi/generate.py. Do not edit.

#[doc(hidden)]
#[macro_export]
macro_rules! __interop_functions {
    ($($rows:tt)*) => { $crate::__launch_functions! { $($rows)*
        cuDestroyExternalMemory(extMem: CUexternalMemory) = cuDestroyExternalMemory in interop since 10000;
        cuDestroyExternalSemaphore(extSem: CUexternalSemaphore) = cuDestroyExternalSemaphore in interop since 10000;
        cuDeviceGetNvSciSyncAttributes(nvSciSyncAttrList: *mut c_void, dev: CUdevice, flags: i32) = cuDeviceGetNvSciSyncAttributes in interop since 10020;
        cuEGLStreamConsumerAcquireFrame(conn: *mut CUeglStreamConnection, pCudaResource: *mut CUgraphicsResource, pStream: *mut CUstream, timeout: u32) = cuEGLStreamConsumerAcquireFrame in interop since 7000;
        cuEGLStreamConsumerConnect(conn: *mut CUeglStreamConnection, stream: *mut c_void) = cuEGLStreamConsumerConnect in interop since 7000;
        cuEGLStreamConsumerConnectWithFlags(conn: *mut CUeglStreamConnection, stream: *mut c_void, flags: u32) = cuEGLStreamConsumerConnectWithFlags in interop since 8000;
        cuEGLStreamConsumerDisconnect(conn: *mut CUeglStreamConnection) = cuEGLStreamConsumerDisconnect in interop since 7000;
        cuEGLStreamConsumerReleaseFrame(conn: *mut CUeglStreamConnection, pCudaResource: CUgraphicsResource, pStream: *mut CUstream) = cuEGLStreamConsumerReleaseFrame in interop since 7000;
        cuEGLStreamProducerConnect(conn: *mut CUeglStreamConnection, stream: *mut c_void, width: i32, height: i32) = cuEGLStreamProducerConnect in interop since 7000;
        cuEGLStreamProducerDisconnect(conn: *mut CUeglStreamConnection) = cuEGLStreamProducerDisconnect in interop since 7000;
        cuEGLStreamProducerPresentFrame(conn: *mut CUeglStreamConnection, eglframe: CUeglFrame, pStream: *mut CUstream) = cuEGLStreamProducerPresentFrame in interop since 7000;
        cuEGLStreamProducerReturnFrame(conn: *mut CUeglStreamConnection, eglframe: *mut CUeglFrame, pStream: *mut CUstream) = cuEGLStreamProducerReturnFrame in interop since 7000;
        cuEventCreateFromEGLSync(phEvent: *mut CUevent, eglSync: *mut c_void, flags: u32) = cuEventCreateFromEGLSync in interop since 9000;
        cuExternalMemoryGetMappedBuffer(devPtr: *mut CUdeviceptr, extMem: CUexternalMemory, bufferDesc: *const CUDA_EXTERNAL_MEMORY_BUFFER_DESC) = cuExternalMemoryGetMappedBuffer in interop since 10000;
        cuExternalMemoryGetMappedMipmappedArray(mipmap: *mut CUmipmappedArray, extMem: CUexternalMemory, mipmapDesc: *const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC) = cuExternalMemoryGetMappedMipmappedArray in interop since 10000;
        cuGLCtxCreate(pCtx: *mut CUcontext, Flags: u32, device: CUdevice) = cuGLCtxCreate in interop since 2000;
        cuGLCtxCreate_v2(pCtx: *mut CUcontext, Flags: u32, device: CUdevice) = cuGLCtxCreate in interop since 3020;
        cuGLGetDevices(pCudaDeviceCount: *mut u32, pCudaDevices: *mut CUdevice, cudaDeviceCount: u32, deviceList: CUGLDeviceList) = cuGLGetDevices in interop since 4010;
        cuGLGetDevices_v2(pCudaDeviceCount: *mut u32, pCudaDevices: *mut CUdevice, cudaDeviceCount: u32, deviceList: CUGLDeviceList) = cuGLGetDevices in interop since 6050;
        cuGLInit() = cuGLInit in interop since 2000;
        cuGLMapBufferObject(dptr: *mut CUdeviceptr_v1, size: *mut u32, buffer: u32) = cuGLMapBufferObject in interop since 2000;
        cuGLMapBufferObjectAsync(dptr: *mut CUdeviceptr_v1, size: *mut u32, buffer: u32, hStream: CUstream) = cuGLMapBufferObjectAsync in interop since 2030;
        cuGLMapBufferObjectAsync_v2(dptr: *mut CUdeviceptr, size: *mut usize, buffer: u32, hStream: CUstream) = cuGLMapBufferObjectAsync in interop since 3020;
        cuGLMapBufferObjectAsync_v2_ptsz(dptr: *mut CUdeviceptr, size: *mut usize, buffer: u32, hStream: CUstream) = cuGLMapBufferObjectAsync in interop since 7000 per_thread_of cuGLMapBufferObjectAsync_v2;
        cuGLMapBufferObject_v2(dptr: *mut CUdeviceptr, size: *mut usize, buffer: u32) = cuGLMapBufferObject in interop since 3020;
        cuGLMapBufferObject_v2_ptds(dptr: *mut CUdeviceptr, size: *mut usize, buffer: u32) = cuGLMapBufferObject in interop since 7000 per_thread_of cuGLMapBufferObject_v2;
        cuGLRegisterBufferObject(buffer: u32) = cuGLRegisterBufferObject in interop since 2000;
        cuGLSetBufferObjectMapFlags(buffer: u32, Flags: u32) = cuGLSetBufferObjectMapFlags in interop since 2030;
        cuGLUnmapBufferObject(buffer: u32) = cuGLUnmapBufferObject in interop since 2000;
        cuGLUnmapBufferObjectAsync(buffer: u32, hStream: CUstream) = cuGLUnmapBufferObjectAsync in interop since 2030;
        cuGLUnregisterBufferObject(buffer: u32) = cuGLUnregisterBufferObject in interop since 2000;
        cuGraphAddExternalSemaphoresSignalNode(phGraphNode: *mut CUgraphNode, hGraph: CUgraph, dependencies: *const CUgraphNode, numDependencies: usize, nodeParams: *const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS<'_>) = cuGraphAddExternalSemaphoresSignalNode in interop since 11020;
        cuGraphAddExternalSemaphoresWaitNode(phGraphNode: *mut CUgraphNode, hGraph: CUgraph, dependencies: *const CUgraphNode, numDependencies: usize, nodeParams: *const CUDA_EXT_SEM_WAIT_NODE_PARAMS<'_>) = cuGraphAddExternalSemaphoresWaitNode in interop since 11020;
        cuGraphExecExternalSemaphoresSignalNodeSetParams(hGraphExec: CUgraphExec, hNode: CUgraphNode, nodeParams: *const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS<'_>) = cuGraphExecExternalSemaphoresSignalNodeSetParams in interop since 11020;
        cuGraphExecExternalSemaphoresWaitNodeSetParams(hGraphExec: CUgraphExec, hNode: CUgraphNode, nodeParams: *const CUDA_EXT_SEM_WAIT_NODE_PARAMS<'_>) = cuGraphExecExternalSemaphoresWaitNodeSetParams in interop since 11020;
        cuGraphExternalSemaphoresSignalNodeGetParams(hNode: CUgraphNode, params_out: *mut CUDA_EXT_SEM_SIGNAL_NODE_PARAMS<'_>) = cuGraphExternalSemaphoresSignalNodeGetParams in interop since 11020;
        cuGraphExternalSemaphoresSignalNodeSetParams(hNode: CUgraphNode, nodeParams: *const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS<'_>) = cuGraphExternalSemaphoresSignalNodeSetParams in interop since 11020;
        cuGraphExternalSemaphoresWaitNodeGetParams(hNode: CUgraphNode, params_out: *mut CUDA_EXT_SEM_WAIT_NODE_PARAMS<'_>) = cuGraphExternalSemaphoresWaitNodeGetParams in interop since 11020;
        cuGraphExternalSemaphoresWaitNodeSetParams(hNode: CUgraphNode, nodeParams: *const CUDA_EXT_SEM_WAIT_NODE_PARAMS<'_>) = cuGraphExternalSemaphoresWaitNodeSetParams in interop since 11020;
        cuGraphicsEGLRegisterImage(pCudaResource: *mut CUgraphicsResource, image: *mut c_void, flags: u32) = cuGraphicsEGLRegisterImage in interop since 7000;
        cuGraphicsGLRegisterBuffer(pCudaResource: *mut CUgraphicsResource, buffer: u32, Flags: u32) = cuGraphicsGLRegisterBuffer in interop since 3000;
        cuGraphicsGLRegisterImage(pCudaResource: *mut CUgraphicsResource, image: u32, target: u32, Flags: u32) = cuGraphicsGLRegisterImage in interop since 3000;
        cuGraphicsMapResources(count: u32, resources: *mut CUgraphicsResource, hStream: CUstream) = cuGraphicsMapResources in interop since 3000;
        cuGraphicsMapResources_ptsz(count: u32, resources: *mut CUgraphicsResource, hStream: CUstream) = cuGraphicsMapResources in interop since 7000 per_thread_of cuGraphicsMapResources;
        cuGraphicsResourceGetMappedEglFrame(eglFrame: *mut CUeglFrame, resource: CUgraphicsResource, index: u32, mipLevel: u32) = cuGraphicsResourceGetMappedEglFrame in interop since 7000;
        cuGraphicsResourceGetMappedMipmappedArray(pMipmappedArray: *mut CUmipmappedArray, resource: CUgraphicsResource) = cuGraphicsResourceGetMappedMipmappedArray in interop since 5000;
        cuGraphicsResourceGetMappedPointer(pDevPtr: *mut CUdeviceptr_v1, pSize: *mut u32, resource: CUgraphicsResource) = cuGraphicsResourceGetMappedPointer in interop since 3000;
        cuGraphicsResourceGetMappedPointer_v2(pDevPtr: *mut CUdeviceptr, pSize: *mut usize, resource: CUgraphicsResource) = cuGraphicsResourceGetMappedPointer in interop since 3020;
        cuGraphicsResourceSetMapFlags(resource: CUgraphicsResource, flags: u32) = cuGraphicsResourceSetMapFlags in interop since 3000;
        cuGraphicsResourceSetMapFlags_v2(resource: CUgraphicsResource, flags: u32) = cuGraphicsResourceSetMapFlags in interop since 6050;
        cuGraphicsSubResourceGetMappedArray(pArray: *mut CUarray, resource: CUgraphicsResource, arrayIndex: u32, mipLevel: u32) = cuGraphicsSubResourceGetMappedArray in interop since 3000;
        cuGraphicsUnmapResources(count: u32, resources: *mut CUgraphicsResource, hStream: CUstream) = cuGraphicsUnmapResources in interop since 3000;
        cuGraphicsUnmapResources_ptsz(count: u32, resources: *mut CUgraphicsResource, hStream: CUstream) = cuGraphicsUnmapResources in interop since 7000 per_thread_of cuGraphicsUnmapResources;
        cuGraphicsUnregisterResource(resource: CUgraphicsResource) = cuGraphicsUnregisterResource in interop since 3000;
        cuGraphicsVDPAURegisterOutputSurface(pCudaResource: *mut CUgraphicsResource, vdpSurface: u32, flags: u32) = cuGraphicsVDPAURegisterOutputSurface in interop since 3010;
        cuGraphicsVDPAURegisterVideoSurface(pCudaResource: *mut CUgraphicsResource, vdpSurface: u32, flags: u32) = cuGraphicsVDPAURegisterVideoSurface in interop since 3010;
        cuImportExternalMemory(extMem_out: *mut CUexternalMemory, memHandleDesc: *const CUDA_EXTERNAL_MEMORY_HANDLE_DESC) = cuImportExternalMemory in interop since 10000;
        cuImportExternalSemaphore(extSem_out: *mut CUexternalSemaphore, semHandleDesc: *const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC) = cuImportExternalSemaphore in interop since 10000;
        cuSignalExternalSemaphoresAsync(extSemArray: *const CUexternalSemaphore, paramsArray: *const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS, numExtSems: u32, stream: CUstream) = cuSignalExternalSemaphoresAsync in interop since 10000;
        cuSignalExternalSemaphoresAsync_ptsz(extSemArray: *const CUexternalSemaphore, paramsArray: *const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS, numExtSems: u32, stream: CUstream) = cuSignalExternalSemaphoresAsync in interop since 10000 per_thread_of cuSignalExternalSemaphoresAsync;
        cuVDPAUCtxCreate(pCtx: *mut CUcontext, flags: u32, device: CUdevice, vdpDevice: u32, vdpGetProcAddress: *mut c_void) = cuVDPAUCtxCreate in interop since 3010;
        cuVDPAUCtxCreate_v2(pCtx: *mut CUcontext, flags: u32, device: CUdevice, vdpDevice: u32, vdpGetProcAddress: *mut c_void) = cuVDPAUCtxCreate in interop since 3020;
        cuVDPAUGetDevice(pDevice: *mut CUdevice, vdpDevice: u32, vdpGetProcAddress: *mut c_void) = cuVDPAUGetDevice in interop since 3010;
        cuWaitExternalSemaphoresAsync(extSemArray: *const CUexternalSemaphore, paramsArray: *const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS, numExtSems: u32, stream: CUstream) = cuWaitExternalSemaphoresAsync in interop since 10000;
        cuWaitExternalSemaphoresAsync_ptsz(extSemArray: *const CUexternalSemaphore, paramsArray: *const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS, numExtSems: u32, stream: CUstream) = cuWaitExternalSemaphoresAsync in interop since 10000 per_thread_of cuWaitExternalSemaphoresAsync;
    } };
}
