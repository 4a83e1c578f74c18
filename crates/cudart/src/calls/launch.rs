//! Launching kernels, asking about them, and loading libraries of them. `entry` is a host stub or a driver's handle.

use super::prelude::*;
use crate::bindings;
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
pub(super) fn launch(
    cu: &Driver,
    entry: HostAddress,
    shape: Shape,
    start: impl FnOnce(CUfunction) -> Result,
) -> Result {
    // A captured launch becomes a node, whose function the program may ask for.
    let function = registry::remembered_function(cu, entry)?;
    let references = if cu.runtime.major() < 12 { bindings::apply(cu) } else { Ok(()) };
    let outcome = references.and_then(|()| start(function));
    let is_refused = references.is_err() || outcome == Err(Error::InvalidValue);
    if is_refused && cu.runtime.major() < 13 && !fits_device(cu, shape)? {
        return Err(Error::InvalidConfiguration);
    }
    outcome
}

fn fits_device(cu: &Driver, Shape { grid, block, .. }: Shape) -> Result<bool> {
    let sizes = [
        (block.0.saturating_mul(block.1).saturating_mul(block.2), CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        (block.2, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z),
        (grid.0, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
        (grid.1, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
        (grid.2, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z),
    ];
    sizes.into_iter().try_fold(true, |fits, (size, limit)| {
        Ok(fits && (1..=context::attribute(cu, limit)?).contains(&(size as usize)))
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

/// Each launch goes to its stream's device.
pub(crate) unsafe fn cudaLaunchCooperativeKernelMultiDevice(
    cu: &Driver,
    launches: *mut DeviceLaunch,
    count: u32,
    flags: u32,
) -> Result {
    if !(1..=context::device_count(cu)? as u32).contains(&count) {
        return Err(Error::InvalidValue);
    }
    let mut translated = Vec::new();
    for index in 0..count as usize {
        let DeviceLaunch { entry, grid, block, arguments, shared_bytes, stream } = read(launches.wrapping_add(index))?;
        if [CUstream::NULL, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD].contains(&stream) {
            return Err(Error::InvalidResourceHandle);
        }
        let shape = Shape { grid, block, shared_bytes, stream };
        let translate = |function| {
            let launch = CUDA_LAUNCH_PARAMS { kernelParams: arguments, ..Default::default() }.function(function);
            let launch = launch.gridDimX(grid.0).gridDimY(grid.1).gridDimZ(grid.2).hStream(stream);
            let launch = launch.blockDimX(block.0).blockDimY(block.1).blockDimZ(block.2);
            translated.push(launch.sharedMemBytes(shape.shared_bytes()?));
            if fits_device(cu, shape)? { Ok(()) } else { Err(Error::InvalidValue) }
        };
        let context = output(|context| cu.cuStreamGetCtx(stream, context))?;
        context::within(cu, context, || launch(cu, entry, shape, translate))?;
    }
    cu.cuLaunchCooperativeKernelMultiDevice(translated.as_mut_ptr(), count, flags)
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
