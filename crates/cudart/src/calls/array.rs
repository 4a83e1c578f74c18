//! Arrays and mipmapped arrays. The runtime's handles and flags are the driver's.

use super::prelude::*;
pub(crate) use crate::driver::in_context::{
    cuArrayGetMemoryRequirements as cudaArrayGetMemoryRequirements, cuArrayGetPlane as cudaArrayGetPlane,
    cuArrayGetSparseProperties as cudaArrayGetSparseProperties, cuMipmappedArrayGetLevel as cudaGetMipmappedArrayLevel,
    cuMipmappedArrayGetMemoryRequirements as cudaMipmappedArrayGetMemoryRequirements,
    cuMipmappedArrayGetSparseProperties as cudaMipmappedArrayGetSparseProperties,
};

pub(crate) fn cudaCreateChannelDesc(_: &Runtime, x: i32, y: i32, z: i32, w: i32, kind: u32) -> Result<ChannelFormat> {
    Ok(ChannelFormat { bits: [x, y, z, w], kind })
}

pub(crate) unsafe fn cudaMalloc3DArray(
    cu: &Driver,
    array: *mut CUarray,
    format: *const ChannelFormat,
    extent: Extent,
    flags: u32,
) -> Result {
    cu.cuArray3DCreate_v2(array, &read(format)?.array(extent, flags)?)
}

pub(crate) unsafe fn cudaMallocArray(
    cu: &Driver,
    array: *mut CUarray,
    format: *const ChannelFormat,
    width: usize,
    height: usize,
    flags: u32,
) -> Result {
    cudaMalloc3DArray(cu, array, format, Extent { width, height, depth: 0 }, flags)
}

pub(crate) unsafe fn cudaMallocMipmappedArray(
    cu: &Driver,
    array: *mut CUmipmappedArray,
    format: *const ChannelFormat,
    extent: Extent,
    levels: u32,
    flags: u32,
) -> Result {
    cu.cuMipmappedArrayCreate(array, &read(format)?.array(extent, flags)?, levels)
}

pub(crate) unsafe fn cudaFreeArray(cu: &Driver, array: CUarray) -> Result {
    if array.is_null() { Ok(()) } else { cu.cuArrayDestroy(array) }
}

pub(crate) unsafe fn cudaFreeMipmappedArray(cu: &Driver, array: CUmipmappedArray) -> Result {
    if array.is_null() { Ok(()) } else { cu.cuMipmappedArrayDestroy(array) }
}

pub(crate) unsafe fn cudaGetChannelDesc(cu: &Driver, format: *mut ChannelFormat, array: CUarray) -> Result {
    write(format, describe_array(cu, array)?.0)
}

pub(crate) unsafe fn cudaArrayGetInfo(
    cu: &Driver,
    format: *mut ChannelFormat,
    extent: *mut Extent,
    flags: *mut u32,
    array: CUarray,
) -> Result {
    let (channels, found) = describe_array(cu, array)?;
    let size = Extent { width: found.Width, height: found.Height, depth: found.Depth };
    // Any of the three may be left out.
    let _ = (write(format, channels), write(extent, size), write(flags, found.Flags));
    Ok(())
}
