//! `cudaMemset` and its kin. Each has a form that waits and one that is queued: the helpers take `None` or the stream.

use super::prelude::*;

unsafe fn fill_rows(
    cu: &Driver,
    start: CUdeviceptr,
    pitch: usize,
    value: i32,
    width: usize,
    rows: usize,
    stream: Option<CUstream>,
) -> Result {
    let byte = value as u8;
    match (rows, stream) {
        _ if width == 0 || rows == 0 => Ok(()),
        (1, None) => cu.cuMemsetD8_v2(start, byte, width),
        (1, Some(stream)) => cu.cuMemsetD8Async(start, byte, width, stream),
        (_, None) => cu.cuMemsetD2D8_v2(start, pitch, byte, width, rows),
        (_, Some(stream)) => cu.cuMemsetD2D8Async(start, pitch, byte, width, rows, stream),
    }
}

unsafe fn fill_box(
    cu: &Driver,
    memory: PitchedPointer,
    value: i32,
    extent: Extent,
    stream: Option<CUstream>,
) -> Result {
    let Extent { width, height, depth } = extent;
    let product = |a: usize, b| a.checked_mul(b).ok_or(Error::InvalidValue);
    if !extent.is_empty() && height > memory.height {
        return Err(Error::InvalidValue);
    }
    if extent.is_empty() || depth == 1 || height == memory.height {
        return fill_rows(cu, memory.address, memory.pitch, value, width, product(height, depth)?, stream);
    }
    // From the last slice back, so that a box which overruns its allocation fails before anything is written.
    (0..depth).rev().try_for_each(|slice| {
        let offset = product(product(memory.pitch, memory.height)?, slice)? as CUdeviceptr;
        let start = memory.address.checked_add(offset).ok_or(Error::InvalidValue)?;
        fill_rows(cu, start, memory.pitch, value, width, height, stream)
    })
}

pub(crate) unsafe fn cudaMemset(cu: &Driver, start: CUdeviceptr, value: i32, bytes: usize) -> Result {
    fill_rows(cu, start, bytes, value, bytes, 1, None)
}

pub(crate) unsafe fn cudaMemsetAsync(
    cu: &Driver,
    start: CUdeviceptr,
    value: i32,
    bytes: usize,
    stream: CUstream,
) -> Result {
    fill_rows(cu, start, bytes, value, bytes, 1, Some(stream))
}

pub(crate) unsafe fn cudaMemset2D(
    cu: &Driver,
    start: CUdeviceptr,
    pitch: usize,
    value: i32,
    width: usize,
    height: usize,
) -> Result {
    fill_rows(cu, start, pitch, value, width, height, None)
}

pub(crate) unsafe fn cudaMemset2DAsync(
    cu: &Driver,
    start: CUdeviceptr,
    pitch: usize,
    value: i32,
    width: usize,
    height: usize,
    stream: CUstream,
) -> Result {
    fill_rows(cu, start, pitch, value, width, height, Some(stream))
}

pub(crate) unsafe fn cudaMemset3D(cu: &Driver, memory: PitchedPointer, value: i32, extent: Extent) -> Result {
    fill_box(cu, memory, value, extent, None)
}

pub(crate) unsafe fn cudaMemset3DAsync(
    cu: &Driver,
    memory: PitchedPointer,
    value: i32,
    extent: Extent,
    stream: CUstream,
) -> Result {
    fill_box(cu, memory, value, extent, Some(stream))
}
