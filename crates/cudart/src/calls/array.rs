//! Arrays and mipmapped arrays. The runtime's handles and flags are the driver's.

use super::prelude::*;

extern "C" fn cudaCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, kind: u32) -> ChannelFormat {
    ChannelFormat { bits: [x, y, z, w], kind }
}

unsafe fn descriptor(format: *const ChannelFormat, extent: Extent, flags: u32) -> Result<CUDA_ARRAY3D_DESCRIPTOR> {
    let (Format, NumChannels) = read(format)?.to_driver()?;
    let Extent { width: Width, height: Height, depth: Depth } = extent;
    Ok(CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Format, NumChannels, Flags: flags })
}

unsafe extern "C" fn cudaMalloc3DArray(
    array: *mut CUarray,
    format: *const ChannelFormat,
    extent: Extent,
    flags: u32,
) -> Status {
    InContext::run(|cu| cu.cuArray3DCreate_v2(array, &descriptor(format, extent, flags)?))
}

unsafe extern "C" fn cudaMallocArray(
    array: *mut CUarray,
    format: *const ChannelFormat,
    width: usize,
    height: usize,
    flags: u32,
) -> Status {
    cudaMalloc3DArray(array, format, Extent { width, height, depth: 0 }, flags)
}

unsafe extern "C" fn cudaMallocMipmappedArray(
    array: *mut CUmipmappedArray,
    format: *const ChannelFormat,
    extent: Extent,
    levels: u32,
    flags: u32,
) -> Status {
    InContext::run(|cu| cu.cuMipmappedArrayCreate(array, &descriptor(format, extent, flags)?, levels))
}

unsafe extern "C" fn cudaFreeArray(array: CUarray) -> Status {
    InContext::run(|cu| if array.is_null() { Ok(()) } else { cu.cuArrayDestroy(array) })
}

unsafe extern "C" fn cudaFreeMipmappedArray(array: CUmipmappedArray) -> Status {
    InContext::run(|cu| if array.is_null() { Ok(()) } else { cu.cuMipmappedArrayDestroy(array) })
}

unsafe extern "C" fn cudaGetChannelDesc(format: *mut ChannelFormat, array: CUarray) -> Status {
    InContext::run(|cu| write(format, describe_array(cu, array)?.0))
}

unsafe extern "C" fn cudaArrayGetInfo(
    format: *mut ChannelFormat,
    extent: *mut Extent,
    flags: *mut u32,
    array: CUarray,
) -> Status {
    InContext::run(|cu| {
        let (channels, found) = describe_array(cu, array)?;
        let size = Extent { width: found.Width, height: found.Height, depth: found.Depth };
        // Any of the three may be left out.
        let _ = (write(format, channels), write(extent, size), write(flags, found.Flags));
        Ok(())
    })
}

exports! {
    cudaCreateChannelDesc,
    cudaMallocArray,
    cudaMalloc3DArray,
    cudaMallocMipmappedArray,
    cudaFreeArray,
    cudaFreeMipmappedArray,
    cudaGetChannelDesc,
    cudaArrayGetInfo,
    cudaGetMipmappedArrayLevel = cuMipmappedArrayGetLevel<M>,
    cudaArrayGetPlane = cuArrayGetPlane<M>,
    cudaArrayGetMemoryRequirements = cuArrayGetMemoryRequirements<M>,
    cudaArrayGetSparseProperties = cuArrayGetSparseProperties<M>,
    cudaMipmappedArrayGetMemoryRequirements = cuMipmappedArrayGetMemoryRequirements<M>,
    cudaMipmappedArrayGetSparseProperties = cuMipmappedArrayGetSparseProperties<M>,
}
