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

unsafe extern "C" fn cudaMemset<M: Mode>(start: CUdeviceptr, value: i32, bytes: usize) -> Status {
    M::run(|cu| fill_rows(cu, start, bytes, value, bytes, 1, None))
}

unsafe extern "C" fn cudaMemsetAsync<M: Mode>(
    start: CUdeviceptr,
    value: i32,
    bytes: usize,
    stream: CUstream,
) -> Status {
    M::run(|cu| fill_rows(cu, start, bytes, value, bytes, 1, Some(stream)))
}

unsafe extern "C" fn cudaMemset2D<M: Mode>(
    start: CUdeviceptr,
    pitch: usize,
    value: i32,
    width: usize,
    height: usize,
) -> Status {
    M::run(|cu| fill_rows(cu, start, pitch, value, width, height, None))
}

unsafe extern "C" fn cudaMemset2DAsync<M: Mode>(
    start: CUdeviceptr,
    pitch: usize,
    value: i32,
    width: usize,
    height: usize,
    stream: CUstream,
) -> Status {
    M::run(|cu| fill_rows(cu, start, pitch, value, width, height, Some(stream)))
}

unsafe extern "C" fn cudaMemset3D<M: Mode>(memory: PitchedPointer, value: i32, extent: Extent) -> Status {
    M::run(|cu| fill_box(cu, memory, value, extent, None))
}

unsafe extern "C" fn cudaMemset3DAsync<M: Mode>(
    memory: PitchedPointer,
    value: i32,
    extent: Extent,
    stream: CUstream,
) -> Status {
    M::run(|cu| fill_box(cu, memory, value, extent, Some(stream)))
}

exports! {
    cudaMemset<M>,
    cudaMemsetAsync<M>,
    cudaMemset2D<M>,
    cudaMemset2DAsync<M>,
    cudaMemset3D<M>,
    cudaMemset3DAsync<M>,
}
