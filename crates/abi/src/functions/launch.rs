// Written by tools/abi/generate.py. Do not edit.

#[doc(hidden)]
#[macro_export]
macro_rules! __launch_functions {
    ($($rows:tt)*) => { $crate::__memory_functions! { $($rows)*
        cuFuncGetAttribute(pi: *mut i32, attrib: CUfunction_attribute, hfunc: CUfunction) = cuFuncGetAttribute in launch since 2020;
        cuFuncGetModule(hmod: *mut CUmodule, hfunc: CUfunction) = cuFuncGetModule in launch since 11000;
        cuFuncGetName(name: *mut *const c_char, hfunc: CUfunction) = cuFuncGetName in launch since 12030;
        cuFuncGetParamInfo(func: CUfunction, paramIndex: usize, paramOffset: *mut usize, paramSize: *mut usize) = cuFuncGetParamInfo in launch since 12040;
        cuFuncIsLoaded(state: *mut CUfunctionLoadingState, function: CUfunction) = cuFuncIsLoaded in launch since 12040;
        cuFuncLoad(function: CUfunction) = cuFuncLoad in launch since 12040;
        cuFuncSetAttribute(hfunc: CUfunction, attrib: CUfunction_attribute, value: i32) = cuFuncSetAttribute in launch since 9000;
        cuFuncSetBlockShape(hfunc: CUfunction, x: i32, y: i32, z: i32) = cuFuncSetBlockShape in launch since 2000;
        cuFuncSetCacheConfig(hfunc: CUfunction, config: CUfunc_cache) = cuFuncSetCacheConfig in launch since 3000;
        cuFuncSetSharedMemConfig(hfunc: CUfunction, config: CUsharedconfig) = cuFuncSetSharedMemConfig in launch since 4020;
        cuFuncSetSharedSize(hfunc: CUfunction, bytes: u32) = cuFuncSetSharedSize in launch since 2000;
        cuLaunch(f: CUfunction) = cuLaunch in launch since 2000;
        cuLaunchCooperativeKernel(f: CUfunction, gridDimX: u32, gridDimY: u32, gridDimZ: u32, blockDimX: u32, blockDimY: u32, blockDimZ: u32, sharedMemBytes: u32, hStream: CUstream, kernelParams: *mut *mut c_void) = cuLaunchCooperativeKernel in launch since 9000;
        cuLaunchCooperativeKernelMultiDevice(launchParamsList: *mut CUDA_LAUNCH_PARAMS<'_>, numDevices: u32, flags: u32) = cuLaunchCooperativeKernelMultiDevice in launch since 9000;
        cuLaunchCooperativeKernel_ptsz(f: CUfunction, gridDimX: u32, gridDimY: u32, gridDimZ: u32, blockDimX: u32, blockDimY: u32, blockDimZ: u32, sharedMemBytes: u32, hStream: CUstream, kernelParams: *mut *mut c_void) = cuLaunchCooperativeKernel in launch since 9000 per_thread_of cuLaunchCooperativeKernel;
        cuLaunchGrid(f: CUfunction, grid_width: i32, grid_height: i32) = cuLaunchGrid in launch since 2000;
        cuLaunchGridAsync(f: CUfunction, grid_width: i32, grid_height: i32, hStream: CUstream) = cuLaunchGridAsync in launch since 2000;
        cuLaunchHostFunc(hStream: CUstream, r#fn: CUhostFn, userData: *mut c_void) = cuLaunchHostFunc in launch since 10000;
        cuLaunchHostFunc_ptsz(hStream: CUstream, r#fn: CUhostFn, userData: *mut c_void) = cuLaunchHostFunc in launch since 10000 per_thread_of cuLaunchHostFunc;
        cuLaunchKernel(f: CUfunction, gridDimX: u32, gridDimY: u32, gridDimZ: u32, blockDimX: u32, blockDimY: u32, blockDimZ: u32, sharedMemBytes: u32, hStream: CUstream, kernelParams: *mut *mut c_void, extra: *mut *mut c_void) = cuLaunchKernel in launch since 4000;
        cuLaunchKernelEx(config: *const CUlaunchConfig<'_>, f: CUfunction, kernelParams: *mut *mut c_void, extra: *mut *mut c_void) = cuLaunchKernelEx in launch since 11060;
        cuLaunchKernelEx_ptsz(config: *const CUlaunchConfig<'_>, f: CUfunction, kernelParams: *mut *mut c_void, extra: *mut *mut c_void) = cuLaunchKernelEx in launch since 11060 per_thread_of cuLaunchKernelEx;
        cuLaunchKernel_ptsz(f: CUfunction, gridDimX: u32, gridDimY: u32, gridDimZ: u32, blockDimX: u32, blockDimY: u32, blockDimZ: u32, sharedMemBytes: u32, hStream: CUstream, kernelParams: *mut *mut c_void, extra: *mut *mut c_void) = cuLaunchKernel in launch since 7000 per_thread_of cuLaunchKernel;
        cuOccupancyAvailableDynamicSMemPerBlock(dynamicSmemSize: *mut usize, func: CUfunction, numBlocks: i32, blockSize: i32) = cuOccupancyAvailableDynamicSMemPerBlock in launch since 10020;
        cuOccupancyMaxActiveBlocksPerMultiprocessor(numBlocks: *mut i32, func: CUfunction, blockSize: i32, dynamicSMemSize: usize) = cuOccupancyMaxActiveBlocksPerMultiprocessor in launch since 6050;
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(numBlocks: *mut i32, func: CUfunction, blockSize: i32, dynamicSMemSize: usize, flags: u32) = cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags in launch since 7000;
        cuOccupancyMaxActiveClusters(numClusters: *mut i32, func: CUfunction, config: *const CUlaunchConfig<'_>) = cuOccupancyMaxActiveClusters in launch since 11070;
        cuOccupancyMaxPotentialBlockSize(minGridSize: *mut i32, blockSize: *mut i32, func: CUfunction, blockSizeToDynamicSMemSize: CUoccupancyB2DSize, dynamicSMemSize: usize, blockSizeLimit: i32) = cuOccupancyMaxPotentialBlockSize in launch since 6050;
        cuOccupancyMaxPotentialBlockSizeWithFlags(minGridSize: *mut i32, blockSize: *mut i32, func: CUfunction, blockSizeToDynamicSMemSize: CUoccupancyB2DSize, dynamicSMemSize: usize, blockSizeLimit: i32, flags: u32) = cuOccupancyMaxPotentialBlockSizeWithFlags in launch since 7000;
        cuOccupancyMaxPotentialClusterSize(clusterSize: *mut i32, func: CUfunction, config: *const CUlaunchConfig<'_>) = cuOccupancyMaxPotentialClusterSize in launch since 11070;
        cuParamSetSize(hfunc: CUfunction, numbytes: u32) = cuParamSetSize in launch since 2000;
        cuParamSetf(hfunc: CUfunction, offset: i32, value: f32) = cuParamSetf in launch since 2000;
        cuParamSeti(hfunc: CUfunction, offset: i32, value: u32) = cuParamSeti in launch since 2000;
        cuParamSetv(hfunc: CUfunction, offset: i32, ptr: *mut c_void, numbytes: u32) = cuParamSetv in launch since 2000;
    } };
}
