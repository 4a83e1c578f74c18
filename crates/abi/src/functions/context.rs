// Written by tools/abi/generate.py. Do not edit.

#[doc(hidden)]
#[macro_export]
macro_rules! __context_functions {
    ($($rows:tt)*) => { $crate::__copy_functions! { $($rows)*
        cuCtxAttach(pctx: *mut CUcontext, flags: u32) = cuCtxAttach in context since 2000;
        cuCtxCreate(pctx: *mut CUcontext, flags: u32, dev: CUdevice) = cuCtxCreate in context since 2000;
        cuCtxCreate_v2(pctx: *mut CUcontext, flags: u32, dev: CUdevice) = cuCtxCreate in context since 3020;
        cuCtxCreate_v3(pctx: *mut CUcontext, paramsArray: *mut CUexecAffinityParam, numParams: i32, flags: u32, dev: CUdevice) = cuCtxCreate in context since 11040;
        cuCtxCreate_v4(pctx: *mut CUcontext, ctxCreateParams: *mut CUctxCreateParams<'_>, flags: u32, dev: CUdevice) = cuCtxCreate in context since 12050;
        cuCtxDestroy(ctx: CUcontext) = cuCtxDestroy in context since 2000;
        cuCtxDestroy_v2(ctx: CUcontext) = cuCtxDestroy in context since 4000;
        cuCtxDetach(ctx: CUcontext) = cuCtxDetach in context since 2000;
        cuCtxDisablePeerAccess(peerContext: CUcontext) = cuCtxDisablePeerAccess in context since 4000;
        cuCtxEnablePeerAccess(peerContext: CUcontext, Flags: u32) = cuCtxEnablePeerAccess in context since 4000;
        cuCtxFromGreenCtx(pContext: *mut CUcontext, hCtx: CUgreenCtx) = cuCtxFromGreenCtx in context since 12040;
        cuCtxGetApiVersion(ctx: CUcontext, version: *mut u32) = cuCtxGetApiVersion in context since 3020;
        cuCtxGetCacheConfig(pconfig: *mut CUfunc_cache) = cuCtxGetCacheConfig in context since 3020;
        cuCtxGetCurrent(pctx: *mut CUcontext) = cuCtxGetCurrent in context since 4000;
        cuCtxGetDevResource(hCtx: CUcontext, resource: *mut CUdevResource, r#type: CUdevResourceType) = cuCtxGetDevResource in context since 12040;
        cuCtxGetDevice(device: *mut CUdevice) = cuCtxGetDevice in context since 2000;
        cuCtxGetDevice_v2(device: *mut CUdevice, ctx: CUcontext) = cuCtxGetDevice in context since 13000;
        cuCtxGetExecAffinity(pExecAffinity: *mut CUexecAffinityParam, r#type: CUexecAffinityType) = cuCtxGetExecAffinity in context since 11040;
        cuCtxGetFlags(flags: *mut u32) = cuCtxGetFlags in context since 7000;
        cuCtxGetId(ctx: CUcontext, ctxId: *mut u64) = cuCtxGetId in context since 12000;
        cuCtxGetLimit(pvalue: *mut usize, limit: CUlimit) = cuCtxGetLimit in context since 3010;
        cuCtxGetSharedMemConfig(pConfig: *mut CUsharedconfig) = cuCtxGetSharedMemConfig in context since 4020;
        cuCtxGetStreamPriorityRange(leastPriority: *mut i32, greatestPriority: *mut i32) = cuCtxGetStreamPriorityRange in context since 5050;
        cuCtxPopCurrent(pctx: *mut CUcontext) = cuCtxPopCurrent in context since 2000;
        cuCtxPopCurrent_v2(pctx: *mut CUcontext) = cuCtxPopCurrent in context since 4000;
        cuCtxPushCurrent(ctx: CUcontext) = cuCtxPushCurrent in context since 2000;
        cuCtxPushCurrent_v2(ctx: CUcontext) = cuCtxPushCurrent in context since 4000;
        cuCtxRecordEvent(hCtx: CUcontext, hEvent: CUevent) = cuCtxRecordEvent in context since 12050;
        cuCtxResetPersistingL2Cache() = cuCtxResetPersistingL2Cache in context since 11000;
        cuCtxSetCacheConfig(config: CUfunc_cache) = cuCtxSetCacheConfig in context since 3020;
        cuCtxSetCurrent(ctx: CUcontext) = cuCtxSetCurrent in context since 4000;
        cuCtxSetFlags(flags: u32) = cuCtxSetFlags in context since 12010;
        cuCtxSetLimit(limit: CUlimit, value: usize) = cuCtxSetLimit in context since 3010;
        cuCtxSetSharedMemConfig(config: CUsharedconfig) = cuCtxSetSharedMemConfig in context since 4020;
        cuCtxSynchronize() = cuCtxSynchronize in context since 2000;
        cuCtxSynchronize_v2(ctx: CUcontext) = cuCtxSynchronize in context since 13000;
        cuCtxWaitEvent(hCtx: CUcontext, hEvent: CUevent) = cuCtxWaitEvent in context since 12050;
        cuDevResourceGenerateDesc(phDesc: *mut CUdevResourceDesc, resources: *mut CUdevResource, nbResources: u32) = cuDevResourceGenerateDesc in context since 12040;
        cuDevSmResourceSplitByCount(result: *mut CUdevResource, nbGroups: *mut u32, input: *const CUdevResource, remaining: *mut CUdevResource, useFlags: u32, minCount: u32) = cuDevSmResourceSplitByCount in context since 12040;
        cuDeviceGetDevResource(device: CUdevice, resource: *mut CUdevResource, r#type: CUdevResourceType) = cuDeviceGetDevResource in context since 12040;
        cuDeviceGetExecAffinitySupport(pi: *mut i32, r#type: CUexecAffinityType, dev: CUdevice) = cuDeviceGetExecAffinitySupport in context since 11040;
        cuDevicePrimaryCtxGetState(dev: CUdevice, flags: *mut u32, active: *mut i32) = cuDevicePrimaryCtxGetState in context since 7000;
        cuDevicePrimaryCtxRelease(dev: CUdevice) = cuDevicePrimaryCtxRelease in context since 7000;
        cuDevicePrimaryCtxRelease_v2(dev: CUdevice) = cuDevicePrimaryCtxRelease in context since 11000;
        cuDevicePrimaryCtxReset(dev: CUdevice) = cuDevicePrimaryCtxReset in context since 7000;
        cuDevicePrimaryCtxReset_v2(dev: CUdevice) = cuDevicePrimaryCtxReset in context since 11000;
        cuDevicePrimaryCtxRetain(pctx: *mut CUcontext, dev: CUdevice) = cuDevicePrimaryCtxRetain in context since 7000;
        cuDevicePrimaryCtxSetFlags(dev: CUdevice, flags: u32) = cuDevicePrimaryCtxSetFlags in context since 7000;
        cuDevicePrimaryCtxSetFlags_v2(dev: CUdevice, flags: u32) = cuDevicePrimaryCtxSetFlags in context since 11000;
        cuGreenCtxCreate(phCtx: *mut CUgreenCtx, desc: CUdevResourceDesc, dev: CUdevice, flags: u32) = cuGreenCtxCreate in context since 12040;
        cuGreenCtxDestroy(hCtx: CUgreenCtx) = cuGreenCtxDestroy in context since 12040;
        cuGreenCtxGetDevResource(hCtx: CUgreenCtx, resource: *mut CUdevResource, r#type: CUdevResourceType) = cuGreenCtxGetDevResource in context since 12040;
        cuGreenCtxGetId(greenCtx: CUgreenCtx, greenCtxId: *mut u64) = cuGreenCtxGetId in context since 12090;
        cuGreenCtxRecordEvent(hCtx: CUgreenCtx, hEvent: CUevent) = cuGreenCtxRecordEvent in context since 12040;
        cuGreenCtxStreamCreate(phStream: *mut CUstream, greenCtx: CUgreenCtx, flags: u32, priority: i32) = cuGreenCtxStreamCreate in context since 12050;
        cuGreenCtxWaitEvent(hCtx: CUgreenCtx, hEvent: CUevent) = cuGreenCtxWaitEvent in context since 12040;
    } };
}
