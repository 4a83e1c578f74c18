// Written by tools/abi/generate.py. Do not edit.

#[doc(hidden)]
#[macro_export]
macro_rules! __pool_functions {
    ($($rows:tt)*) => { $crate::__stream_functions! { $($rows)*
        cuDeviceGetDefaultMemPool(pool_out: *mut CUmemoryPool, dev: CUdevice) = cuDeviceGetDefaultMemPool in pool since 11020;
        cuDeviceGetMemPool(pool: *mut CUmemoryPool, dev: CUdevice) = cuDeviceGetMemPool in pool since 11020;
        cuDeviceSetMemPool(dev: CUdevice, pool: CUmemoryPool) = cuDeviceSetMemPool in pool since 11020;
        cuMemAllocAsync(dptr: *mut CUdeviceptr, bytesize: usize, hStream: CUstream) = cuMemAllocAsync in pool since 11020;
        cuMemAllocAsync_ptsz(dptr: *mut CUdeviceptr, bytesize: usize, hStream: CUstream) = cuMemAllocAsync in pool since 11020 per_thread_of cuMemAllocAsync;
        cuMemAllocFromPoolAsync(dptr: *mut CUdeviceptr, bytesize: usize, pool: CUmemoryPool, hStream: CUstream) = cuMemAllocFromPoolAsync in pool since 11020;
        cuMemAllocFromPoolAsync_ptsz(dptr: *mut CUdeviceptr, bytesize: usize, pool: CUmemoryPool, hStream: CUstream) = cuMemAllocFromPoolAsync in pool since 11020 per_thread_of cuMemAllocFromPoolAsync;
        cuMemFreeAsync(dptr: CUdeviceptr, hStream: CUstream) = cuMemFreeAsync in pool since 11020;
        cuMemFreeAsync_ptsz(dptr: CUdeviceptr, hStream: CUstream) = cuMemFreeAsync in pool since 11020 per_thread_of cuMemFreeAsync;
        cuMemGetDefaultMemPool(pool_out: *mut CUmemoryPool, location: *mut CUmemLocation, r#type: CUmemAllocationType) = cuMemGetDefaultMemPool in pool since 13000;
        cuMemGetMemPool(pool: *mut CUmemoryPool, location: *mut CUmemLocation, r#type: CUmemAllocationType) = cuMemGetMemPool in pool since 13000;
        cuMemPoolCreate(pool: *mut CUmemoryPool, poolProps: *const CUmemPoolProps) = cuMemPoolCreate in pool since 11020;
        cuMemPoolDestroy(pool: CUmemoryPool) = cuMemPoolDestroy in pool since 11020;
        cuMemPoolExportPointer(shareData_out: *mut CUmemPoolPtrExportData, ptr: CUdeviceptr) = cuMemPoolExportPointer in pool since 11020;
        cuMemPoolExportToShareableHandle(handle_out: *mut c_void, pool: CUmemoryPool, handleType: CUmemAllocationHandleType, flags: u64) = cuMemPoolExportToShareableHandle in pool since 11020;
        cuMemPoolGetAccess(flags: *mut CUmemAccess_flags, memPool: CUmemoryPool, location: *mut CUmemLocation) = cuMemPoolGetAccess in pool since 11020;
        cuMemPoolGetAttribute(pool: CUmemoryPool, attr: CUmemPool_attribute, value: *mut c_void) = cuMemPoolGetAttribute in pool since 11020;
        cuMemPoolImportFromShareableHandle(pool_out: *mut CUmemoryPool, handle: *mut c_void, handleType: CUmemAllocationHandleType, flags: u64) = cuMemPoolImportFromShareableHandle in pool since 11020;
        cuMemPoolImportPointer(ptr_out: *mut CUdeviceptr, pool: CUmemoryPool, shareData: *mut CUmemPoolPtrExportData) = cuMemPoolImportPointer in pool since 11020;
        cuMemPoolSetAccess(pool: CUmemoryPool, map: *const CUmemAccessDesc, count: usize) = cuMemPoolSetAccess in pool since 11020;
        cuMemPoolSetAttribute(pool: CUmemoryPool, attr: CUmemPool_attribute, value: *mut c_void) = cuMemPoolSetAttribute in pool since 11020;
        cuMemPoolTrimTo(pool: CUmemoryPool, minBytesToKeep: usize) = cuMemPoolTrimTo in pool since 11020;
    } };
}
