//! Launching kernels, asking about them, and loading libraries of them. `entry` is a host stub or a driver's handle.

use super::prelude::*;
pub(crate) use crate::driver::in_context::{
    cuLibraryEnumerateKernels as cudaLibraryEnumerateKernels, cuLibraryGetGlobal as cudaLibraryGetGlobal,
    cuLibraryGetKernel as cudaLibraryGetKernel, cuLibraryGetKernelCount as cudaLibraryGetKernelCount,
    cuLibraryGetManaged as cudaLibraryGetManaged, cuLibraryGetUnifiedFunction as cudaLibraryGetUnifiedFunction,
    cuLibraryLoadData as cudaLibraryLoadData, cuLibraryLoadFromFile as cudaLibraryLoadFromFile,
    cuLibraryUnload as cudaLibraryUnload,
};
use crate::registry::Kind;

type Arguments = *mut *mut c_void;

/// Makes a launch, with the runtime's statuses.
unsafe fn launch(cu: &Driver, entry: HostAddress, shape: Shape, start: impl FnOnce(CUfunction) -> Result) -> Result {
    // A captured launch becomes a node, whose function the program may ask for.
    let function = registry::remembered_function(cu, entry)?;
    start(function).map_err(|error| {
        if error == Error::InvalidValue && cu.runtime.major() < 13 && !fits_device(cu, shape).unwrap_or(true) {
            Error::InvalidConfiguration
        } else {
            error
        }
    })
}

unsafe fn fits_device(cu: &Driver, Shape { grid, block, .. }: Shape) -> Result<bool> {
    let sizes = [
        (block.0.saturating_mul(block.1).saturating_mul(block.2), CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        (block.2, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z),
        (grid.0, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
        (grid.1, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
        (grid.2, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z),
    ];
    let device = context::device(cu)?;
    sizes.into_iter().try_fold(true, |fits, (size, limit)| {
        let limit = output(|value| cu.cuDeviceGetAttribute(value, limit, device))?;
        Ok(fits && (1..=limit as u32).contains(&size))
    })
}

pub(crate) unsafe fn cudaLaunchKernel(
    cu: &Driver,
    entry: HostAddress,
    grid: Dim3,
    block: Dim3,
    arguments: Arguments,
    shared_bytes: usize,
    stream: CUstream,
) -> Result {
    let shape = Shape { grid, block, shared_bytes, stream };
    let (Dim3(gx, gy, gz), Dim3(bx, by, bz)) = (grid, block);
    launch(cu, entry, shape, |function| {
        cu.cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shape.shared_bytes()?, stream, arguments, null_mut())
    })
}

pub(crate) unsafe fn cudaLaunchCooperativeKernel(
    cu: &Driver,
    entry: HostAddress,
    grid: Dim3,
    block: Dim3,
    arguments: Arguments,
    shared_bytes: usize,
    stream: CUstream,
) -> Result {
    let shape = Shape { grid, block, shared_bytes, stream };
    let (Dim3(gx, gy, gz), Dim3(bx, by, bz)) = (grid, block);
    launch(cu, entry, shape, |function| {
        cu.cuLaunchCooperativeKernel(function, gx, gy, gz, bx, by, bz, shape.shared_bytes()?, stream, arguments)
    })
}

pub(crate) unsafe fn cudaLaunchKernelExC(
    cu: &Driver,
    config: *const LaunchConfig,
    entry: HostAddress,
    arguments: Arguments,
) -> Result {
    let config = read(config)?;
    launch(cu, entry, config.shape, |function| {
        cu.cuLaunchKernelEx(&config.to_driver()?, function, arguments, null_mut())
    })
}

pub(crate) unsafe fn cudaGetFuncBySymbol(cu: &Driver, function: *mut CUfunction, entry: HostAddress) -> Result {
    write(function, registry::function(cu, entry)?)
}

pub(crate) unsafe fn cudaGetKernel(cu: &Driver, kernel: *mut CUkernel, entry: HostAddress) -> Result {
    write(kernel, registry::symbol(Kind::Kernel, entry).ok_or(Error::InvalidDeviceFunction)?.kernel(cu)?)
}

pub(crate) unsafe fn cudaFuncGetAttributes(
    cu: &Driver,
    attributes: *mut FunctionAttributes,
    entry: HostAddress,
) -> Result {
    cu.runtime.write(attributes, FunctionAttributes::of(cu, registry::function(cu, entry)?)?)
}

pub(crate) unsafe fn cudaFuncSetAttribute(
    cu: &Driver,
    entry: HostAddress,
    attribute: CUfunction_attribute,
    value: i32,
) -> Result {
    cu.cuFuncSetAttribute(registry::function(cu, entry)?, attribute, value)
}

pub(crate) unsafe fn cudaKernelSetAttributeForDevice(
    cu: &Driver,
    kernel: CUkernel,
    attribute: CUfunction_attribute,
    value: i32,
    device: i32,
) -> Result {
    cu.cuKernelSetAttribute(attribute, value, kernel, device)
}

pub(crate) unsafe fn cudaFuncSetCacheConfig(cu: &Driver, entry: HostAddress, config: CUfunc_cache) -> Result {
    cu.cuFuncSetCacheConfig(registry::function(cu, entry)?, config)
}

pub(crate) unsafe fn cudaFuncSetSharedMemConfig(cu: &Driver, entry: HostAddress, config: CUsharedconfig) -> Result {
    cu.cuFuncSetSharedMemConfig(registry::function(cu, entry)?, config)
}

pub(crate) unsafe fn cudaFuncGetName(cu: &Driver, name: *mut *const c_char, entry: HostAddress) -> Result {
    cu.cuFuncGetName(name, registry::function(cu, entry)?)
}

pub(crate) unsafe fn cudaFuncGetParamInfo(
    cu: &Driver,
    entry: HostAddress,
    index: usize,
    offset: *mut usize,
    size: *mut usize,
) -> Result {
    cu.cuFuncGetParamInfo(registry::function(cu, entry)?, index, offset, size)
}

pub(crate) unsafe fn cudaFuncGetParamCount(cu: &Driver, entry: HostAddress, count: *mut usize) -> Result {
    let function = registry::function(cu, entry)?;

    output(|threads| cu.cuFuncGetAttribute(threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function))?;
    write(count, (0..).take_while(|&index| cu.cuFuncGetParamInfo(function, index, &mut 0, &mut 0).is_ok()).count())
}

pub(crate) unsafe fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    cu: &Driver,
    blocks: *mut i32,
    entry: HostAddress,
    threads: i32,
    shared_bytes: usize,
    flags: u32,
) -> Result {
    cu.cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks,
        registry::function(cu, entry)?,
        threads,
        shared_bytes,
        flags,
    )
}

pub(crate) unsafe fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    cu: &Driver,
    blocks: *mut i32,
    entry: HostAddress,
    threads: i32,
    shared_bytes: usize,
) -> Result {
    cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(cu, blocks, entry, threads, shared_bytes, 0)
}

pub(crate) unsafe fn cudaOccupancyAvailableDynamicSMemPerBlock(
    cu: &Driver,
    shared_bytes: *mut usize,
    entry: HostAddress,
    blocks: i32,
    threads: i32,
) -> Result {
    cu.cuOccupancyAvailableDynamicSMemPerBlock(shared_bytes, registry::function(cu, entry)?, blocks, threads)
}

pub(crate) unsafe fn cudaOccupancyMaxPotentialClusterSize(
    cu: &Driver,
    size: *mut i32,
    entry: HostAddress,
    config: *const LaunchConfig,
) -> Result {
    cu.cuOccupancyMaxPotentialClusterSize(size, registry::function(cu, entry)?, &read(config)?.to_driver()?)
}

pub(crate) unsafe fn cudaOccupancyMaxActiveClusters(
    cu: &Driver,
    clusters: *mut i32,
    entry: HostAddress,
    config: *const LaunchConfig,
) -> Result {
    cu.cuOccupancyMaxActiveClusters(clusters, registry::function(cu, entry)?, &read(config)?.to_driver()?)
}
