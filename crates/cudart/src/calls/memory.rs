//! Allocating memory and asking about it. Unlike the driver, the runtime takes a size of zero.

use super::prelude::*;

/// The widest element for which a pitch is to suit.
const PITCHED_ELEMENT_BYTES: u32 = 16;

/// Leaves the caller with null unless an allocation is made, which for no bytes it is not.
unsafe fn allocate<T>(pointer: *mut T, bytes: usize, make: impl FnOnce() -> Result) -> Result {
    write(pointer.cast::<usize>(), 0)?;
    if bytes == 0 { Ok(()) } else { make() }
}

unsafe extern "C" fn cudaMalloc(pointer: *mut CUdeviceptr, bytes: usize) -> Status {
    InContext::run(|cu| allocate(pointer, bytes, || cu.cuMemAlloc_v2(pointer, bytes)))
}

unsafe extern "C" fn cudaMallocManaged(pointer: *mut CUdeviceptr, bytes: usize, flags: u32) -> Status {
    InContext::run(|cu| allocate(pointer, bytes, || cu.cuMemAllocManaged(pointer, bytes, flags)))
}

unsafe extern "C" fn cudaHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: u32) -> Status {
    InContext::run(|cu| allocate(pointer, bytes, || cu.cuMemHostAlloc(pointer, bytes, flags)))
}

unsafe extern "C" fn cudaMallocHost(pointer: *mut *mut c_void, bytes: usize) -> Status {
    cudaHostAlloc(pointer, bytes, 0)
}

unsafe fn allocate_rows(cu: &Driver, width: usize, rows: usize) -> Result<(CUdeviceptr, usize)> {
    if width == 0 || rows == 0 {
        return Ok((0, 0));
    }
    output(|(address, pitch)| cu.cuMemAllocPitch_v2(address, pitch, width, rows, PITCHED_ELEMENT_BYTES))
}

unsafe extern "C" fn cudaMallocPitch(
    pointer: *mut CUdeviceptr,
    pitch: *mut usize,
    width: usize,
    height: usize,
) -> Status {
    InContext::run(|cu| {
        write(pointer, 0).and(write(pitch, 0))?;
        let rows = allocate_rows(cu, width, height)?;
        write(pointer, rows.0).and(write(pitch, rows.1))
    })
}

unsafe extern "C" fn cudaMalloc3D(pointer: *mut PitchedPointer, extent: Extent) -> Status {
    InContext::run(|cu| {
        write(pointer, PitchedPointer::default())?;
        let Extent { width, height, depth } = extent;
        let (address, pitch) = allocate_rows(cu, width, height.checked_mul(depth).ok_or(Error::MemoryAllocation)?)?;
        write(pointer, PitchedPointer { address, pitch, width, height })
    })
}

unsafe extern "C" fn cudaFreeHost(pointer: *mut c_void) -> Status {
    InContext::run(|cu| if pointer.is_null() { Ok(()) } else { cu.cuMemFreeHost(pointer) })
}

unsafe extern "C" fn cudaMemGetInfo(free: *mut usize, total: *mut usize) -> Status {
    InContext::run(|cu| {
        let sizes = output(|(free, total)| cu.cuMemGetInfo_v2(free, total))?;
        // Either may be left out.
        let _ = (write(free, sizes.0), write(total, sizes.1));
        Ok(())
    })
}

unsafe extern "C" fn cudaGetSymbolAddress(pointer: *mut CUdeviceptr, symbol: HostAddress) -> Status {
    InContext::run(|cu| write(pointer, registry::variable(cu, symbol)?.0))
}

unsafe extern "C" fn cudaGetSymbolSize(bytes: *mut usize, symbol: HostAddress) -> Status {
    InContext::run(|cu| write(bytes, registry::variable(cu, symbol)?.1))
}

/// `cudaPointerAttributes`.
#[repr(C)]
#[derive(Default)]
struct PointerAttributes {
    memory: u32,
    device: i32,
    device_pointer: CUdeviceptr,
    host_pointer: usize,
}

unsafe extern "C" fn cudaPointerGetAttributes<const MAJOR: u32>(
    attributes: *mut PointerAttributes,
    pointer: CUdeviceptr,
) -> Status {
    const UNREGISTERED: u32 = 0;
    const MANAGED: u32 = 3;
    const INVALID_DEVICE: i32 = -2;
    InContext::run(|cu| {
        let (mut found, mut managed) = (PointerAttributes::default(), 0_u32);
        let mut questions = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
            CU_POINTER_ATTRIBUTE_HOST_POINTER,
            CU_POINTER_ATTRIBUTE_IS_MANAGED,
        ];
        let mut answers = [
            (&raw mut found.memory).cast(),
            (&raw mut found.device).cast(),
            (&raw mut found.device_pointer).cast(),
            (&raw mut found.host_pointer).cast(),
            (&raw mut managed).cast(),
        ];
        cu.cuPointerGetAttributes(questions.len() as u32, questions.as_mut_ptr(), answers.as_mut_ptr(), pointer)?;
        if managed != 0 {
            found.memory = MANAGED;
        } else if found.memory == UNREGISTERED {
            found = PointerAttributes { device: INVALID_DEVICE, host_pointer: pointer as usize, ..Default::default() };
        }
        write_padded(attributes, found, if MAJOR == 12 { 0 } else { 88 })
    })
}

unsafe extern "C" fn cudaMemPoolExportToShareableHandle(
    handle: *mut c_void,
    pool: CUmemoryPool,
    kind: CUmemAllocationHandleType,
    flags: u32,
) -> Status {
    cuMemPoolExportToShareableHandle::<InContext>(handle, pool, kind, flags.into())
}

unsafe extern "C" fn cudaMemPoolImportFromShareableHandle(
    pool: *mut CUmemoryPool,
    handle: *mut c_void,
    kind: CUmemAllocationHandleType,
    flags: u32,
) -> Status {
    cuMemPoolImportFromShareableHandle::<InContext>(pool, handle, kind, flags.into())
}

exports! {
    cudaMalloc,
    cudaMallocManaged,
    cudaMallocPitch,
    cudaMalloc3D,
    cudaFree = cuMemFree_v2<M>,
    cudaMemGetInfo,
    cudaGetSymbolAddress,
    cudaGetSymbolSize,
    cudaPointerGetAttributes @ 12 <12>,
    cudaPointerGetAttributes @ 13 <13>,

    cudaMallocHost,
    cudaHostAlloc,
    cudaFreeHost,
    cudaHostRegister = cuMemHostRegister_v2<M>,
    cudaHostUnregister = cuMemHostUnregister<M>,
    cudaHostGetDevicePointer = cuMemHostGetDevicePointer_v2<M>,
    cudaHostGetFlags = cuMemHostGetFlags<M>,

    cudaMemAdvise @ 12 = cuMemAdvise<M>,
    cudaMemAdvise @ 13 = cuMemAdvise_v2<M>,
    cudaMemAdvise_v2 = cuMemAdvise_v2<M>,
    cudaMemPrefetchAsync @ 12 = cuMemPrefetchAsync<M>,
    cudaMemPrefetchAsync @ 13 = cuMemPrefetchAsync_v2<M>,
    cudaMemPrefetchAsync_v2 = cuMemPrefetchAsync_v2<M>,
    cudaMemPrefetchBatchAsync = cuMemPrefetchBatchAsync<M>,
    cudaMemDiscardBatchAsync = cuMemDiscardBatchAsync<M>,
    cudaMemDiscardAndPrefetchBatchAsync = cuMemDiscardAndPrefetchBatchAsync<M>,
    cudaMemRangeGetAttribute = cuMemRangeGetAttribute<M>,
    cudaMemRangeGetAttributes = cuMemRangeGetAttributes<M>,

    cudaMallocAsync = cuMemAllocAsync<M>,
    cudaMallocFromPoolAsync = cuMemAllocFromPoolAsync<M>,
    cudaFreeAsync = cuMemFreeAsync<M>,
    cudaDeviceGetDefaultMemPool = cuDeviceGetDefaultMemPool<M>,
    cudaDeviceGetMemPool = cuDeviceGetMemPool<M>,
    cudaDeviceSetMemPool = cuDeviceSetMemPool<M>,
    cudaMemGetDefaultMemPool = cuMemGetDefaultMemPool<M>,
    cudaMemGetMemPool = cuMemGetMemPool<M>,
    cudaMemSetMemPool = cuMemSetMemPool<M>,
    cudaMemPoolCreate = cuMemPoolCreate<M>,
    cudaMemPoolDestroy = cuMemPoolDestroy<M>,
    cudaMemPoolTrimTo = cuMemPoolTrimTo<M>,
    cudaMemPoolGetAttribute = cuMemPoolGetAttribute<M>,
    cudaMemPoolSetAttribute = cuMemPoolSetAttribute<M>,
    cudaMemPoolGetAccess = cuMemPoolGetAccess<M>,
    cudaMemPoolSetAccess = cuMemPoolSetAccess<M>,
    cudaMemPoolExportPointer = cuMemPoolExportPointer<M>,
    cudaMemPoolImportPointer = cuMemPoolImportPointer<M>,
    cudaMemPoolExportToShareableHandle,
    cudaMemPoolImportFromShareableHandle,

    cudaIpcGetMemHandle = cuIpcGetMemHandle<M>,
    cudaIpcOpenMemHandle = cuIpcOpenMemHandle_v2<M>,
    cudaIpcCloseMemHandle = cuIpcCloseMemHandle<M>,
}
