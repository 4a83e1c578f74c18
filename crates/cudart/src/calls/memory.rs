//! Allocating memory and asking about it. Unlike the driver, the runtime takes a size of zero.

use super::prelude::*;
pub(crate) use crate::driver::in_context::{
    cuDeviceGetDefaultMemPool as cudaDeviceGetDefaultMemPool, cuDeviceGetMemPool as cudaDeviceGetMemPool,
    cuDeviceSetMemPool as cudaDeviceSetMemPool, cuIpcCloseMemHandle as cudaIpcCloseMemHandle,
    cuIpcGetMemHandle as cudaIpcGetMemHandle, cuIpcOpenMemHandle_v2 as cudaIpcOpenMemHandle,
    cuMemAdvise as cudaMemAdvise, cuMemAdvise_v2 as cudaMemAdvise_v2, cuMemAllocAsync as cudaMallocAsync,
    cuMemAllocFromPoolAsync as cudaMallocFromPoolAsync,
    cuMemDiscardAndPrefetchBatchAsync as cudaMemDiscardAndPrefetchBatchAsync,
    cuMemDiscardBatchAsync as cudaMemDiscardBatchAsync, cuMemFreeAsync as cudaFreeAsync,
    cuMemGetDefaultMemPool as cudaMemGetDefaultMemPool, cuMemGetMemPool as cudaMemGetMemPool,
    cuMemHostGetDevicePointer_v2 as cudaHostGetDevicePointer, cuMemHostGetFlags as cudaHostGetFlags,
    cuMemHostRegister_v2 as cudaHostRegister, cuMemHostUnregister as cudaHostUnregister,
    cuMemPoolCreate as cudaMemPoolCreate, cuMemPoolDestroy as cudaMemPoolDestroy,
    cuMemPoolExportPointer as cudaMemPoolExportPointer,
    cuMemPoolExportToShareableHandle as cudaMemPoolExportToShareableHandle, cuMemPoolGetAccess as cudaMemPoolGetAccess,
    cuMemPoolGetAttribute as cudaMemPoolGetAttribute,
    cuMemPoolImportFromShareableHandle as cudaMemPoolImportFromShareableHandle,
    cuMemPoolImportPointer as cudaMemPoolImportPointer, cuMemPoolSetAccess as cudaMemPoolSetAccess,
    cuMemPoolSetAttribute as cudaMemPoolSetAttribute, cuMemPoolTrimTo as cudaMemPoolTrimTo,
    cuMemPrefetchAsync as cudaMemPrefetchAsync, cuMemPrefetchAsync_v2 as cudaMemPrefetchAsync_v2,
    cuMemPrefetchBatchAsync as cudaMemPrefetchBatchAsync, cuMemRangeGetAttribute as cudaMemRangeGetAttribute,
    cuMemRangeGetAttributes as cudaMemRangeGetAttributes, cuMemSetMemPool as cudaMemSetMemPool,
};

/// The widest element for which a pitch is to suit.
const PITCHED_ELEMENT_BYTES: u32 = 16;

/// Leaves the caller with null unless an allocation is made, which for no bytes it is not.
unsafe fn allocate<T>(pointer: *mut T, bytes: usize, make: impl FnOnce() -> Result) -> Result {
    write(pointer.cast::<usize>(), 0)?;
    if bytes == 0 { Ok(()) } else { make() }
}

pub(crate) unsafe fn cudaMalloc(cu: &Driver, pointer: *mut CUdeviceptr, bytes: usize) -> Result {
    allocate(pointer, bytes, || cu.cuMemAlloc_v2(pointer, bytes))
}

pub(crate) unsafe fn cudaMallocManaged(cu: &Driver, pointer: *mut CUdeviceptr, bytes: usize, flags: u32) -> Result {
    allocate(pointer, bytes, || cu.cuMemAllocManaged(pointer, bytes, flags))
}

pub(crate) unsafe fn cudaHostAlloc(cu: &Driver, pointer: *mut *mut c_void, bytes: usize, flags: u32) -> Result {
    allocate(pointer, bytes, || cu.cuMemHostAlloc(pointer, bytes, flags))
}

pub(crate) unsafe fn cudaMallocHost(cu: &Driver, pointer: *mut *mut c_void, bytes: usize) -> Result {
    cudaHostAlloc(cu, pointer, bytes, 0)
}

unsafe fn allocate_rows(cu: &Driver, width: usize, rows: usize) -> Result<(CUdeviceptr, usize)> {
    if width == 0 || rows == 0 {
        return Ok((0, 0));
    }
    output(|(address, pitch)| cu.cuMemAllocPitch_v2(address, pitch, width, rows, PITCHED_ELEMENT_BYTES))
}

pub(crate) unsafe fn cudaMallocPitch(
    cu: &Driver,
    pointer: *mut CUdeviceptr,
    pitch: *mut usize,
    width: usize,
    height: usize,
) -> Result {
    write(pointer, 0).and(write(pitch, 0))?;
    let rows = allocate_rows(cu, width, height)?;
    write(pointer, rows.0).and(write(pitch, rows.1))
}

pub(crate) unsafe fn cudaMalloc3D(cu: &Driver, pointer: *mut PitchedPointer, extent: Extent) -> Result {
    write(pointer, PitchedPointer::default())?;
    let Extent { width, height, depth } = extent;
    let (address, pitch) = allocate_rows(cu, width, height.checked_mul(depth).ok_or(Error::MemoryAllocation)?)?;
    write(pointer, PitchedPointer { address, pitch, width, height })
}

pub(crate) unsafe fn cudaFree(cu: &Driver, pointer: CUdeviceptr) -> Result {
    let stray = if cu.runtime.releases.newest <= 10000 { Error::InvalidDevicePointer } else { Error::InvalidValue };
    cu.cuMemFree_v2(pointer).map_err(|error| error.replacing(Error::InvalidValue, stray))
}

pub(crate) unsafe fn cudaFreeHost(cu: &Driver, pointer: *mut c_void) -> Result {
    if pointer.is_null() { Ok(()) } else { cu.cuMemFreeHost(pointer) }
}

pub(crate) unsafe fn cudaMemGetInfo(cu: &Driver, free: *mut usize, total: *mut usize) -> Result {
    let sizes = output(|(free, total)| cu.cuMemGetInfo_v2(free, total))?;
    // Either may be left out.
    let _ = (write(free, sizes.0), write(total, sizes.1));
    Ok(())
}

pub(crate) unsafe fn cudaGetSymbolAddress(cu: &Driver, pointer: *mut CUdeviceptr, symbol: HostAddress) -> Result {
    write(pointer, registry::variable(cu, symbol)?.0)
}

pub(crate) unsafe fn cudaGetSymbolSize(cu: &Driver, bytes: *mut usize, symbol: HostAddress) -> Result {
    write(bytes, registry::variable(cu, symbol)?.1)
}

pub(crate) unsafe fn cudaPointerGetAttributes(
    cu: &Driver,
    attributes: *mut PointerAttributes,
    pointer: CUdeviceptr,
) -> Result {
    let (found, outcome) = PointerAttributes::of(cu, pointer)?;
    cu.runtime.write(attributes, found).and(outcome)
}
