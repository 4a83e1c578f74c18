//! Launching kernels, asking about them, and loading libraries of them. `entry` is a host stub or a driver's handle.

use super::prelude::*;
use crate::registry::Kind;

type Arguments = *mut *mut c_void;

/// Makes a launch, with the runtime's statuses.
unsafe fn launch(cu: &Driver, entry: HostAddress, shape: Shape, start: impl FnOnce(CUfunction) -> Result) -> Result {
    // A captured launch becomes a node, whose function the program may ask for.
    let function = registry::remembered_function(cu, entry)?;
    start(function).map_err(|error| {
        let before_13 = registry::symbol(Kind::Kernel, entry).is_some_and(|symbol| symbol.image.major < 13);
        if error == Error::InvalidValue && before_13 && !fits_device(cu, shape).unwrap_or(true) {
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

pub(super) unsafe extern "C" fn cudaLaunchKernel<M: Mode>(
    entry: HostAddress,
    grid: Dim3,
    block: Dim3,
    arguments: Arguments,
    shared_bytes: usize,
    stream: CUstream,
) -> Status {
    let shape = Shape { grid, block, shared_bytes, stream };
    let (Dim3(gx, gy, gz), Dim3(bx, by, bz)) = (grid, block);
    M::run(|cu| {
        launch(cu, entry, shape, |function| {
            cu.cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shape.shared_bytes()?, stream, arguments, null_mut())
        })
    })
}

unsafe extern "C" fn cudaLaunchCooperativeKernel<M: Mode>(
    entry: HostAddress,
    grid: Dim3,
    block: Dim3,
    arguments: Arguments,
    shared_bytes: usize,
    stream: CUstream,
) -> Status {
    let shape = Shape { grid, block, shared_bytes, stream };
    let (Dim3(gx, gy, gz), Dim3(bx, by, bz)) = (grid, block);
    M::run(|cu| {
        launch(cu, entry, shape, |function| {
            cu.cuLaunchCooperativeKernel(function, gx, gy, gz, bx, by, bz, shape.shared_bytes()?, stream, arguments)
        })
    })
}

unsafe extern "C" fn cudaLaunchKernelExC<M: Mode>(
    config: *const LaunchConfig,
    entry: HostAddress,
    arguments: Arguments,
) -> Status {
    M::run(|cu| {
        let config = read(config)?;
        launch(cu, entry, config.shape, |function| {
            cu.cuLaunchKernelEx(&config.to_driver()?, function, arguments, null_mut())
        })
    })
}

fn with_function(entry: HostAddress, call: impl FnOnce(&Driver, CUfunction) -> Result) -> Status {
    InContext::run(|cu| call(cu, registry::function(cu, entry)?))
}

unsafe extern "C" fn cudaGetFuncBySymbol(function: *mut CUfunction, entry: HostAddress) -> Status {
    with_function(entry, |_, found| write(function, found))
}

unsafe extern "C" fn cudaGetKernel(kernel: *mut CUkernel, entry: HostAddress) -> Status {
    InContext::run(|cu| {
        write(kernel, registry::symbol(Kind::Kernel, entry).ok_or(Error::InvalidDeviceFunction)?.kernel(cu)?)
    })
}

unsafe extern "C" fn cudaFuncGetAttributes<const MAJOR: u32>(
    attributes: *mut FunctionAttributes,
    entry: HostAddress,
) -> Status {
    // Early versions of CUDA 12 have no reserved space.
    let bytes = if MAJOR == 12 { 0 } else { 144 };
    with_function(entry, |cu, function| write_padded(attributes, FunctionAttributes::of(cu, function)?, bytes))
}

unsafe extern "C" fn cudaFuncSetAttribute(entry: HostAddress, attribute: CUfunction_attribute, value: i32) -> Status {
    with_function(entry, |cu, function| cu.cuFuncSetAttribute(function, attribute, value))
}

unsafe extern "C" fn cudaKernelSetAttributeForDevice(
    kernel: CUkernel,
    attribute: CUfunction_attribute,
    value: i32,
    device: i32,
) -> Status {
    cuKernelSetAttribute::<InContext>(attribute, value, kernel, device)
}

unsafe extern "C" fn cudaFuncSetCacheConfig(entry: HostAddress, config: CUfunc_cache) -> Status {
    with_function(entry, |cu, function| cu.cuFuncSetCacheConfig(function, config))
}

unsafe extern "C" fn cudaFuncSetSharedMemConfig(entry: HostAddress, config: CUsharedconfig) -> Status {
    with_function(entry, |cu, function| cu.cuFuncSetSharedMemConfig(function, config))
}

unsafe extern "C" fn cudaFuncGetName(name: *mut *const c_char, entry: HostAddress) -> Status {
    with_function(entry, |cu, function| cu.cuFuncGetName(name, function))
}

unsafe extern "C" fn cudaFuncGetParamInfo(
    entry: HostAddress,
    index: usize,
    offset: *mut usize,
    size: *mut usize,
) -> Status {
    with_function(entry, |cu, function| cu.cuFuncGetParamInfo(function, index, offset, size))
}

unsafe extern "C" fn cudaFuncGetParamCount(entry: HostAddress, count: *mut usize) -> Status {
    with_function(entry, |cu, function| {
        output(|threads| cu.cuFuncGetAttribute(threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function))?;
        write(count, (0..).take_while(|&index| cu.cuFuncGetParamInfo(function, index, &mut 0, &mut 0).is_ok()).count())
    })
}

unsafe extern "C" fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: *mut i32,
    entry: HostAddress,
    threads: i32,
    shared_bytes: usize,
    flags: u32,
) -> Status {
    with_function(entry, |cu, function| {
        cu.cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared_bytes, flags)
    })
}

unsafe extern "C" fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: *mut i32,
    entry: HostAddress,
    threads: i32,
    shared_bytes: usize,
) -> Status {
    cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, entry, threads, shared_bytes, 0)
}

unsafe extern "C" fn cudaOccupancyAvailableDynamicSMemPerBlock(
    shared_bytes: *mut usize,
    entry: HostAddress,
    blocks: i32,
    threads: i32,
) -> Status {
    with_function(entry, |cu, function| {
        cu.cuOccupancyAvailableDynamicSMemPerBlock(shared_bytes, function, blocks, threads)
    })
}

unsafe extern "C" fn cudaOccupancyMaxPotentialClusterSize(
    size: *mut i32,
    entry: HostAddress,
    config: *const LaunchConfig,
) -> Status {
    with_function(entry, |cu, function| {
        cu.cuOccupancyMaxPotentialClusterSize(size, function, &read(config)?.to_driver()?)
    })
}

unsafe extern "C" fn cudaOccupancyMaxActiveClusters(
    clusters: *mut i32,
    entry: HostAddress,
    config: *const LaunchConfig,
) -> Status {
    with_function(entry, |cu, function| {
        cu.cuOccupancyMaxActiveClusters(clusters, function, &read(config)?.to_driver()?)
    })
}

exports! {
    cudaLaunchKernel<M>,
    cudaLaunchKernelExC<M>,
    cudaLaunchCooperativeKernel<M>,

    cudaGetFuncBySymbol,
    cudaGetKernel,
    cudaFuncGetAttributes @ 12 <12>,
    cudaFuncGetAttributes @ 13 <13>,
    cudaFuncSetAttribute,
    cudaKernelSetAttributeForDevice,
    cudaFuncSetCacheConfig,
    cudaFuncSetSharedMemConfig,
    cudaFuncGetName,
    cudaFuncGetParamInfo,
    cudaFuncGetParamCount,

    cudaOccupancyMaxActiveBlocksPerMultiprocessor,
    cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
    cudaOccupancyAvailableDynamicSMemPerBlock,
    cudaOccupancyMaxPotentialClusterSize,
    cudaOccupancyMaxActiveClusters,

    cudaLibraryLoadData = cuLibraryLoadData<M>,
    cudaLibraryLoadFromFile = cuLibraryLoadFromFile<M>,
    cudaLibraryUnload = cuLibraryUnload<M>,
    cudaLibraryGetKernel = cuLibraryGetKernel<M>,
    cudaLibraryGetKernelCount = cuLibraryGetKernelCount<M>,
    cudaLibraryEnumerateKernels = cuLibraryEnumerateKernels<M>,
    cudaLibraryGetGlobal = cuLibraryGetGlobal<M>,
    cudaLibraryGetManaged = cuLibraryGetManaged<M>,
    cudaLibraryGetUnifiedFunction = cuLibraryGetUnifiedFunction<M>,
}
