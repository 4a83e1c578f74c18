// Written by tools/abi/generate.py. Do not edit.

#[doc(hidden)]
#[macro_export]
macro_rules! __memory_functions {
    ($($rows:tt)*) => { $crate::__module_functions! { $($rows)*
        cuIpcCloseMemHandle(dptr: CUdeviceptr) = cuIpcCloseMemHandle in memory since 4010;
        cuIpcGetMemHandle(pHandle: *mut CUipcMemHandle, dptr: CUdeviceptr) = cuIpcGetMemHandle in memory since 4010;
        cuIpcOpenMemHandle(pdptr: *mut CUdeviceptr, handle: CUipcMemHandle, Flags: u32) = cuIpcOpenMemHandle in memory since 4010;
        cuIpcOpenMemHandle_v2(pdptr: *mut CUdeviceptr, handle: CUipcMemHandle, Flags: u32) = cuIpcOpenMemHandle in memory since 11000;
        cuMemAddressFree(ptr: CUdeviceptr, size: usize) = cuMemAddressFree in memory since 10020;
        cuMemAddressReserve(ptr: *mut CUdeviceptr, size: usize, alignment: usize, addr: CUdeviceptr, flags: u64) = cuMemAddressReserve in memory since 10020;
        cuMemAdvise(devPtr: CUdeviceptr, count: usize, advice: CUmem_advise, device: CUdevice) = cuMemAdvise in memory since 8000;
        cuMemAdvise_v2(devPtr: CUdeviceptr, count: usize, advice: CUmem_advise, location: CUmemLocation) = cuMemAdvise in memory since 12020;
        cuMemAlloc(dptr: *mut CUdeviceptr_v1, bytesize: u32) = cuMemAlloc in memory since 2000;
        cuMemAllocHost(pp: *mut *mut c_void, bytesize: u32) = cuMemAllocHost in memory since 2000;
        cuMemAllocHost_v2(pp: *mut *mut c_void, bytesize: usize) = cuMemAllocHost in memory since 3020;
        cuMemAllocManaged(dptr: *mut CUdeviceptr, bytesize: usize, flags: u32) = cuMemAllocManaged in memory since 6000;
        cuMemAllocPitch(dptr: *mut CUdeviceptr_v1, pPitch: *mut u32, WidthInBytes: u32, Height: u32, ElementSizeBytes: u32) = cuMemAllocPitch in memory since 2000;
        cuMemAllocPitch_v2(dptr: *mut CUdeviceptr, pPitch: *mut usize, WidthInBytes: usize, Height: usize, ElementSizeBytes: u32) = cuMemAllocPitch in memory since 3020;
        cuMemAlloc_v2(dptr: *mut CUdeviceptr, bytesize: usize) = cuMemAlloc in memory since 3020;
        cuMemCreate(handle: *mut CUmemGenericAllocationHandle, size: usize, prop: *const CUmemAllocationProp, flags: u64) = cuMemCreate in memory since 10020;
        cuMemDiscardAndPrefetchBatchAsync(dptrs: *mut CUdeviceptr, sizes: *mut usize, count: usize, prefetchLocs: *mut CUmemLocation, prefetchLocIdxs: *mut usize, numPrefetchLocs: usize, flags: u64, hStream: CUstream) = cuMemDiscardAndPrefetchBatchAsync in memory since 13000;
        cuMemDiscardAndPrefetchBatchAsync_ptsz(dptrs: *mut CUdeviceptr, sizes: *mut usize, count: usize, prefetchLocs: *mut CUmemLocation, prefetchLocIdxs: *mut usize, numPrefetchLocs: usize, flags: u64, hStream: CUstream) = cuMemDiscardAndPrefetchBatchAsync in memory since 13000 per_thread_of cuMemDiscardAndPrefetchBatchAsync;
        cuMemDiscardBatchAsync(dptrs: *mut CUdeviceptr, sizes: *mut usize, count: usize, flags: u64, hStream: CUstream) = cuMemDiscardBatchAsync in memory since 13000;
        cuMemDiscardBatchAsync_ptsz(dptrs: *mut CUdeviceptr, sizes: *mut usize, count: usize, flags: u64, hStream: CUstream) = cuMemDiscardBatchAsync in memory since 13000 per_thread_of cuMemDiscardBatchAsync;
        cuMemExportToShareableHandle(shareableHandle: *mut c_void, handle: CUmemGenericAllocationHandle, handleType: CUmemAllocationHandleType, flags: u64) = cuMemExportToShareableHandle in memory since 10020;
        cuMemFree(dptr: CUdeviceptr_v1) = cuMemFree in memory since 2000;
        cuMemFreeHost(p: *mut c_void) = cuMemFreeHost in memory since 2000;
        cuMemFree_v2(dptr: CUdeviceptr) = cuMemFree in memory since 3020;
        cuMemGetAccess(flags: *mut u64, location: *const CUmemLocation, ptr: CUdeviceptr) = cuMemGetAccess in memory since 10020;
        cuMemGetAddressRange(pbase: *mut CUdeviceptr_v1, psize: *mut u32, dptr: CUdeviceptr_v1) = cuMemGetAddressRange in memory since 2000;
        cuMemGetAddressRange_v2(pbase: *mut CUdeviceptr, psize: *mut usize, dptr: CUdeviceptr) = cuMemGetAddressRange in memory since 3020;
        cuMemGetAllocationGranularity(granularity: *mut usize, prop: *const CUmemAllocationProp, option: CUmemAllocationGranularity_flags) = cuMemGetAllocationGranularity in memory since 10020;
        cuMemGetAllocationPropertiesFromHandle(prop: *mut CUmemAllocationProp, handle: CUmemGenericAllocationHandle) = cuMemGetAllocationPropertiesFromHandle in memory since 10020;
        cuMemGetHandleForAddressRange(handle: *mut c_void, dptr: CUdeviceptr, size: usize, handleType: CUmemRangeHandleType, flags: u64) = cuMemGetHandleForAddressRange in memory since 11070;
        cuMemGetInfo(free: *mut u32, total: *mut u32) = cuMemGetInfo in memory since 2000;
        cuMemGetInfo_v2(free: *mut usize, total: *mut usize) = cuMemGetInfo in memory since 3020;
        cuMemHostAlloc(pp: *mut *mut c_void, bytesize: usize, Flags: u32) = cuMemHostAlloc in memory since 2020;
        cuMemHostGetDevicePointer(pdptr: *mut CUdeviceptr_v1, p: *mut c_void, Flags: u32) = cuMemHostGetDevicePointer in memory since 2020;
        cuMemHostGetDevicePointer_v2(pdptr: *mut CUdeviceptr, p: *mut c_void, Flags: u32) = cuMemHostGetDevicePointer in memory since 3020;
        cuMemHostGetFlags(pFlags: *mut u32, p: *mut c_void) = cuMemHostGetFlags in memory since 2030;
        cuMemHostRegister(p: *mut c_void, bytesize: usize, Flags: u32) = cuMemHostRegister in memory since 4000;
        cuMemHostRegister_v2(p: *mut c_void, bytesize: usize, Flags: u32) = cuMemHostRegister in memory since 6050;
        cuMemHostUnregister(p: *mut c_void) = cuMemHostUnregister in memory since 4000;
        cuMemImportFromShareableHandle(handle: *mut CUmemGenericAllocationHandle, osHandle: *mut c_void, shHandleType: CUmemAllocationHandleType) = cuMemImportFromShareableHandle in memory since 10020;
        cuMemMap(ptr: CUdeviceptr, size: usize, offset: usize, handle: CUmemGenericAllocationHandle, flags: u64) = cuMemMap in memory since 10020;
        cuMemPrefetchAsync(devPtr: CUdeviceptr, count: usize, dstDevice: CUdevice, hStream: CUstream) = cuMemPrefetchAsync in memory since 8000;
        cuMemPrefetchAsync_ptsz(devPtr: CUdeviceptr, count: usize, dstDevice: CUdevice, hStream: CUstream) = cuMemPrefetchAsync in memory since 8000 per_thread_of cuMemPrefetchAsync;
        cuMemPrefetchAsync_v2(devPtr: CUdeviceptr, count: usize, location: CUmemLocation, flags: u32, hStream: CUstream) = cuMemPrefetchAsync in memory since 12020;
        cuMemPrefetchAsync_v2_ptsz(devPtr: CUdeviceptr, count: usize, location: CUmemLocation, flags: u32, hStream: CUstream) = cuMemPrefetchAsync in memory since 12020 per_thread_of cuMemPrefetchAsync_v2;
        cuMemPrefetchBatchAsync(dptrs: *mut CUdeviceptr, sizes: *mut usize, count: usize, prefetchLocs: *mut CUmemLocation, prefetchLocIdxs: *mut usize, numPrefetchLocs: usize, flags: u64, hStream: CUstream) = cuMemPrefetchBatchAsync in memory since 13000;
        cuMemPrefetchBatchAsync_ptsz(dptrs: *mut CUdeviceptr, sizes: *mut usize, count: usize, prefetchLocs: *mut CUmemLocation, prefetchLocIdxs: *mut usize, numPrefetchLocs: usize, flags: u64, hStream: CUstream) = cuMemPrefetchBatchAsync in memory since 13000 per_thread_of cuMemPrefetchBatchAsync;
        cuMemRangeGetAttribute(data: *mut c_void, dataSize: usize, attribute: CUmem_range_attribute, devPtr: CUdeviceptr, count: usize) = cuMemRangeGetAttribute in memory since 8000;
        cuMemRangeGetAttributes(data: *mut *mut c_void, dataSizes: *mut usize, attributes: *mut CUmem_range_attribute, numAttributes: usize, devPtr: CUdeviceptr, count: usize) = cuMemRangeGetAttributes in memory since 8000;
        cuMemRelease(handle: CUmemGenericAllocationHandle) = cuMemRelease in memory since 10020;
        cuMemRetainAllocationHandle(handle: *mut CUmemGenericAllocationHandle, addr: *mut c_void) = cuMemRetainAllocationHandle in memory since 11000;
        cuMemUnmap(ptr: CUdeviceptr, size: usize) = cuMemUnmap in memory since 10020;
        cuMulticastAddDevice(mcHandle: CUmemGenericAllocationHandle, dev: CUdevice) = cuMulticastAddDevice in memory since 12010;
        cuMulticastBindAddr(mcHandle: CUmemGenericAllocationHandle, mcOffset: usize, memptr: CUdeviceptr, size: usize, flags: u64) = cuMulticastBindAddr in memory since 12010;
        cuMulticastBindMem(mcHandle: CUmemGenericAllocationHandle, mcOffset: usize, memHandle: CUmemGenericAllocationHandle, memOffset: usize, size: usize, flags: u64) = cuMulticastBindMem in memory since 12010;
        cuMulticastCreate(mcHandle: *mut CUmemGenericAllocationHandle, prop: *const CUmulticastObjectProp) = cuMulticastCreate in memory since 12010;
        cuMulticastGetGranularity(granularity: *mut usize, prop: *const CUmulticastObjectProp, option: CUmulticastGranularity_flags) = cuMulticastGetGranularity in memory since 12010;
        cuMulticastUnbind(mcHandle: CUmemGenericAllocationHandle, dev: CUdevice, mcOffset: usize, size: usize) = cuMulticastUnbind in memory since 12010;
        cuPointerGetAttribute(data: *mut c_void, attribute: CUpointer_attribute, ptr: CUdeviceptr) = cuPointerGetAttribute in memory since 4000;
        cuPointerGetAttributes(numAttributes: u32, attributes: *mut CUpointer_attribute, data: *mut *mut c_void, ptr: CUdeviceptr) = cuPointerGetAttributes in memory since 7000;
        cuPointerSetAttribute(value: *const c_void, attribute: CUpointer_attribute, ptr: CUdeviceptr) = cuPointerSetAttribute in memory since 6000;
    } };
}
