//! Copies. Each has a form that waits and one that is queued: the helpers take `None` or the stream.

use super::prelude::*;
pub(crate) use crate::driver::in_context::{
    cuMemcpy3DBatchAsync as cudaMemcpy3DBatchAsync, cuMemcpy3DBatchAsync_v2 as cudaMemcpy3DBatchAsync_v13,
    cuMemcpyBatchAsync as cudaMemcpyBatchAsync, cuMemcpyBatchAsync_v2 as cudaMemcpyBatchAsync_v13,
};

unsafe fn linear(
    cu: &Driver,
    to: CUdeviceptr,
    from: CUdeviceptr,
    bytes: usize,
    kind: CopyKind,
    stream: Option<CUstream>,
) -> Result {
    match (kind, stream) {
        _ if bytes == 0 => Ok(()),
        (CopyKind::HOST_TO_DEVICE, None) => cu.cuMemcpyHtoD_v2(to, from as _, bytes),
        (CopyKind::HOST_TO_DEVICE, Some(stream)) => cu.cuMemcpyHtoDAsync_v2(to, from as _, bytes, stream),
        (CopyKind::DEVICE_TO_HOST, None) => cu.cuMemcpyDtoH_v2(to as _, from, bytes),
        (CopyKind::DEVICE_TO_HOST, Some(stream)) => cu.cuMemcpyDtoHAsync_v2(to as _, from, bytes, stream),
        (CopyKind::DEVICE_TO_DEVICE, None) => cu.cuMemcpyDtoD_v2(to, from, bytes),
        (CopyKind::DEVICE_TO_DEVICE, Some(stream)) => cu.cuMemcpyDtoDAsync_v2(to, from, bytes, stream),
        (CopyKind::HOST_TO_HOST | CopyKind::DEFAULT, None) => cu.cuMemcpy(to, from, bytes),
        (CopyKind::HOST_TO_HOST | CopyKind::DEFAULT, Some(stream)) => cu.cuMemcpyAsync(to, from, bytes, stream),
        _ => Err(Error::InvalidMemcpyDirection),
    }
}

unsafe fn peer(
    cu: &Driver,
    to: (CUdeviceptr, i32),
    from: (CUdeviceptr, i32),
    bytes: usize,
    stream: Option<CUstream>,
) -> Result {
    let (to_context, from_context) = (context::primary(cu, to.1)?, context::primary(cu, from.1)?);
    match stream {
        _ if bytes == 0 => Ok(()),
        None => cu.cuMemcpyPeer(to.0, to_context, from.0, from_context, bytes),
        Some(stream) => cu.cuMemcpyPeerAsync(to.0, to_context, from.0, from_context, bytes, stream),
    }
}

/// Makes a copy that counts in bytes.
unsafe fn strided(cu: &Driver, copy: Copy3D, stream: Option<CUstream>) -> Result {
    match stream {
        _ if copy.extent.is_empty() => Ok(()),
        None => cu.cuMemcpy3D_v2(&copy.to_driver()?),
        Some(stream) => cu.cuMemcpy3DAsync_v2(&copy.to_driver()?, stream),
    }
}

unsafe fn strided_peer(cu: &Driver, copy: PeerCopy3D, stream: Option<CUstream>) -> Result {
    match (copy.to_driver(cu)?, stream) {
        (None, _) => Ok(()),
        (Some(copy), None) => cu.cuMemcpy3DPeer(&copy),
        (Some(copy), Some(stream)) => cu.cuMemcpy3DPeerAsync(&copy, stream),
    }
}

/// The address of `bytes` bytes at `offset` in a variable, which the copy takes for `memory`.
fn within_symbol(
    cu: &Driver,
    symbol: HostAddress,
    offset: usize,
    bytes: usize,
    memory: CUmemorytype,
) -> Result<CUdeviceptr> {
    if bytes == 0 {
        return Ok(0);
    }
    let (start, size) = registry::variable(cu, symbol)?;
    if offset.checked_add(bytes).is_none_or(|end| end > size) {
        Err(Error::InvalidValue)
    } else if memory == CU_MEMORYTYPE_HOST {
        Err(Error::InvalidMemcpyDirection)
    } else {
        Ok(start + offset as CUdeviceptr)
    }
}

pub(super) fn symbol_source(
    cu: &Driver,
    symbol: HostAddress,
    offset: usize,
    bytes: usize,
    kind: CopyKind,
) -> Result<CUdeviceptr> {
    within_symbol(cu, symbol, offset, bytes, kind.ends()?.0)
}

pub(super) fn symbol_destination(
    cu: &Driver,
    symbol: HostAddress,
    offset: usize,
    bytes: usize,
    kind: CopyKind,
) -> Result<CUdeviceptr> {
    within_symbol(cu, symbol, offset, bytes, kind.ends()?.1)
}

/// Consecutive bytes, which in an array go on from the end of one row to the start of the next.
#[derive(Clone, Copy)]
enum Run {
    Linear(CUdeviceptr),
    Array { array: CUarray, start: usize, row_bytes: usize },
}

impl Run {
    fn in_array(cu: &Driver, array: CUarray, x: usize, y: usize, bytes: usize) -> Result<Self> {
        let (format, descriptor) = describe_array(cu, array)?;
        let (side, element_bytes) = format.element();
        let (row_bytes, rows) =
            (descriptor.Width.div_ceil(side) * element_bytes, descriptor.Height.max(1).div_ceil(side));
        if x >= row_bytes || y >= rows || bytes > (rows - y) * row_bytes - x {
            return Err(Error::InvalidValue);
        }
        Ok(Self::Array { array, start: y * row_bytes + x, row_bytes })
    }

    /// The bytes from `offset` to the end of their row, and the length of a row.
    fn row(self, offset: usize) -> Option<(usize, usize)> {
        let Self::Array { start, row_bytes, .. } = self else { return None };
        Some((row_bytes - (start + offset) % row_bytes, row_bytes))
    }

    fn side(self, offset: usize, pitch: usize) -> Result<Side> {
        match self {
            Self::Linear(address) => Ok(Side::rows(address.wrapping_add(offset as CUdeviceptr), pitch)),
            Self::Array { array, start, row_bytes } => {
                Side::array(array, (start + offset) % row_bytes, (start + offset) / row_bytes)
            }
        }
    }
}

/// Copies one run to another as rectangles: the parts of rows one by one, and whole rows together.
unsafe fn wrapping(cu: &Driver, to: Run, from: Run, bytes: usize, kind: CopyKind, stream: Option<CUstream>) -> Result {
    let mut done = 0;
    while done < bytes {
        let rows = || [to.row(done), from.row(done)].into_iter().flatten();
        let width = rows().map(|(rest, _)| rest).fold(bytes - done, usize::min);
        let height = if rows().all(|(_, whole)| whole == width) { (bytes - done) / width } else { 1 };
        strided(cu, Copy3D::planar(to.side(done, width)?, from.side(done, width)?, width, height, kind)?, stream)?;
        done += width * height;
    }
    Ok(())
}

pub(crate) unsafe fn cudaMemcpy(
    cu: &Driver,
    to: CUdeviceptr,
    from: CUdeviceptr,
    bytes: usize,
    kind: CopyKind,
) -> Result {
    linear(cu, to, from, bytes, kind, None)
}

pub(crate) unsafe fn cudaMemcpyAsync(
    cu: &Driver,
    to: CUdeviceptr,
    from: CUdeviceptr,
    bytes: usize,
    kind: CopyKind,
    stream: CUstream,
) -> Result {
    linear(cu, to, from, bytes, kind, Some(stream))
}

pub(crate) unsafe fn cudaMemcpyToSymbol(
    cu: &Driver,
    symbol: HostAddress,
    from: CUdeviceptr,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
) -> Result {
    linear(cu, symbol_destination(cu, symbol, offset, bytes, kind)?, from, bytes, kind, None)
}

pub(crate) unsafe fn cudaMemcpyToSymbolAsync(
    cu: &Driver,
    symbol: HostAddress,
    from: CUdeviceptr,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
    stream: CUstream,
) -> Result {
    linear(cu, symbol_destination(cu, symbol, offset, bytes, kind)?, from, bytes, kind, Some(stream))
}

pub(crate) unsafe fn cudaMemcpyFromSymbol(
    cu: &Driver,
    to: CUdeviceptr,
    symbol: HostAddress,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
) -> Result {
    linear(cu, to, symbol_source(cu, symbol, offset, bytes, kind)?, bytes, kind, None)
}

pub(crate) unsafe fn cudaMemcpyFromSymbolAsync(
    cu: &Driver,
    to: CUdeviceptr,
    symbol: HostAddress,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
    stream: CUstream,
) -> Result {
    linear(cu, to, symbol_source(cu, symbol, offset, bytes, kind)?, bytes, kind, Some(stream))
}

pub(crate) unsafe fn cudaMemcpyPeer(
    cu: &Driver,
    to: CUdeviceptr,
    to_device: i32,
    from: CUdeviceptr,
    from_device: i32,
    bytes: usize,
) -> Result {
    peer(cu, (to, to_device), (from, from_device), bytes, None)
}

pub(crate) unsafe fn cudaMemcpyPeerAsync(
    cu: &Driver,
    to: CUdeviceptr,
    to_device: i32,
    from: CUdeviceptr,
    from_device: i32,
    bytes: usize,
    stream: CUstream,
) -> Result {
    peer(cu, (to, to_device), (from, from_device), bytes, Some(stream))
}

pub(crate) unsafe fn cudaMemcpy2D(
    cu: &Driver,
    to: CUdeviceptr,
    to_pitch: usize,
    from: CUdeviceptr,
    from_pitch: usize,
    width: usize,
    height: usize,
    kind: CopyKind,
) -> Result {
    strided(cu, Copy3D::planar(Side::rows(to, to_pitch), Side::rows(from, from_pitch), width, height, kind)?, None)
}

pub(crate) unsafe fn cudaMemcpy2DAsync(
    cu: &Driver,
    to: CUdeviceptr,
    to_pitch: usize,
    from: CUdeviceptr,
    from_pitch: usize,
    width: usize,
    height: usize,
    kind: CopyKind,
    stream: CUstream,
) -> Result {
    strided(
        cu,
        Copy3D::planar(Side::rows(to, to_pitch), Side::rows(from, from_pitch), width, height, kind)?,
        Some(stream),
    )
}

pub(crate) unsafe fn cudaMemcpy2DToArray(
    cu: &Driver,
    to: CUarray,
    x: usize,
    y: usize,
    from: CUdeviceptr,
    pitch: usize,
    width: usize,
    height: usize,
    kind: CopyKind,
) -> Result {
    strided(cu, Copy3D::planar(Side::array(to, x, y)?, Side::rows(from, pitch), width, height, kind)?, None)
}

pub(crate) unsafe fn cudaMemcpy2DToArrayAsync(
    cu: &Driver,
    to: CUarray,
    x: usize,
    y: usize,
    from: CUdeviceptr,
    pitch: usize,
    width: usize,
    height: usize,
    kind: CopyKind,
    stream: CUstream,
) -> Result {
    strided(cu, Copy3D::planar(Side::array(to, x, y)?, Side::rows(from, pitch), width, height, kind)?, Some(stream))
}

pub(crate) unsafe fn cudaMemcpy2DFromArray(
    cu: &Driver,
    to: CUdeviceptr,
    pitch: usize,
    from: CUarray,
    x: usize,
    y: usize,
    width: usize,
    height: usize,
    kind: CopyKind,
) -> Result {
    strided(cu, Copy3D::planar(Side::rows(to, pitch), Side::array(from, x, y)?, width, height, kind)?, None)
}

pub(crate) unsafe fn cudaMemcpy2DFromArrayAsync(
    cu: &Driver,
    to: CUdeviceptr,
    pitch: usize,
    from: CUarray,
    x: usize,
    y: usize,
    width: usize,
    height: usize,
    kind: CopyKind,
    stream: CUstream,
) -> Result {
    strided(cu, Copy3D::planar(Side::rows(to, pitch), Side::array(from, x, y)?, width, height, kind)?, Some(stream))
}

pub(crate) unsafe fn cudaMemcpyToArray(
    cu: &Driver,
    to: CUarray,
    x: usize,
    y: usize,
    from: CUdeviceptr,
    bytes: usize,
    kind: CopyKind,
) -> Result {
    wrapping(cu, Run::in_array(cu, to, x, y, bytes)?, Run::Linear(from), bytes, kind, None)
}

pub(crate) unsafe fn cudaMemcpyToArrayAsync(
    cu: &Driver,
    to: CUarray,
    x: usize,
    y: usize,
    from: CUdeviceptr,
    bytes: usize,
    kind: CopyKind,
    stream: CUstream,
) -> Result {
    wrapping(cu, Run::in_array(cu, to, x, y, bytes)?, Run::Linear(from), bytes, kind, Some(stream))
}

pub(crate) unsafe fn cudaMemcpyFromArray(
    cu: &Driver,
    to: CUdeviceptr,
    from: CUarray,
    x: usize,
    y: usize,
    bytes: usize,
    kind: CopyKind,
) -> Result {
    wrapping(cu, Run::Linear(to), Run::in_array(cu, from, x, y, bytes)?, bytes, kind, None)
}

pub(crate) unsafe fn cudaMemcpyFromArrayAsync(
    cu: &Driver,
    to: CUdeviceptr,
    from: CUarray,
    x: usize,
    y: usize,
    bytes: usize,
    kind: CopyKind,
    stream: CUstream,
) -> Result {
    wrapping(cu, Run::Linear(to), Run::in_array(cu, from, x, y, bytes)?, bytes, kind, Some(stream))
}

pub(crate) unsafe fn cudaMemcpy3D(cu: &Driver, copy: *const Copy3D) -> Result {
    strided(cu, read(copy)?.in_bytes(cu)?, None)
}

pub(crate) unsafe fn cudaMemcpy3DAsync(cu: &Driver, copy: *const Copy3D, stream: CUstream) -> Result {
    strided(cu, read(copy)?.in_bytes(cu)?, Some(stream))
}

pub(crate) unsafe fn cudaMemcpy3DPeer(cu: &Driver, copy: *const PeerCopy3D) -> Result {
    strided_peer(cu, read(copy)?, None)
}

pub(crate) unsafe fn cudaMemcpy3DPeerAsync(cu: &Driver, copy: *const PeerCopy3D, stream: CUstream) -> Result {
    strided_peer(cu, read(copy)?, Some(stream))
}

pub(crate) unsafe fn cudaMemcpy2DArrayToArray(
    cu: &Driver,
    to: CUarray,
    to_x: usize,
    to_y: usize,
    from: CUarray,
    from_x: usize,
    from_y: usize,
    width: usize,
    height: usize,
    kind: CopyKind,
) -> Result {
    let (to, from) = (Side::array(to, to_x, to_y)?, Side::array(from, from_x, from_y)?);
    strided(cu, Copy3D::planar(to, from, width, height, kind)?, None)
}

pub(crate) unsafe fn cudaMemcpyArrayToArray(
    cu: &Driver,
    to: CUarray,
    to_x: usize,
    to_y: usize,
    from: CUarray,
    from_x: usize,
    from_y: usize,
    bytes: usize,
    kind: CopyKind,
) -> Result {
    let (to, from) = (Run::in_array(cu, to, to_x, to_y, bytes)?, Run::in_array(cu, from, from_x, from_y, bytes)?);
    wrapping(cu, to, from, bytes, kind, None)
}

pub(crate) unsafe fn cudaMemcpyWithAttributesAsync(
    cu: &Driver,
    mut to: CUdeviceptr,
    mut from: CUdeviceptr,
    mut bytes: usize,
    attributes: *mut CUmemcpyAttributes,
    stream: CUstream,
) -> Result {
    cu.cuMemcpyBatchAsync_v2(&mut to, &mut from, &mut bytes, 1, attributes, &mut 0, 1, stream)
}

pub(crate) unsafe fn cudaMemcpy3DWithAttributesAsync(
    cu: &Driver,
    copy: *mut CUDA_MEMCPY3D_BATCH_OP,
    flags: u64,
    stream: CUstream,
) -> Result {
    cu.cuMemcpy3DBatchAsync_v2(1, copy, flags, stream)
}
