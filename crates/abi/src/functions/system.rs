// Written by tools/abi/generate.py. Do not edit.

#[doc(hidden)]
#[macro_export]
macro_rules! __system_functions {
    ($($rows:tt)*) => { $crate::__texture_functions! { $($rows)*
        cuCheckpointProcessCheckpoint(pid: i32, args: *mut CUcheckpointCheckpointArgs) = cuCheckpointProcessCheckpoint in system since 12080;
        cuCheckpointProcessGetRestoreThreadId(pid: i32, tid: *mut i32) = cuCheckpointProcessGetRestoreThreadId in system since 12080;
        cuCheckpointProcessGetState(pid: i32, state: *mut CUprocessState) = cuCheckpointProcessGetState in system since 12080;
        cuCheckpointProcessLock(pid: i32, args: *mut CUcheckpointLockArgs) = cuCheckpointProcessLock in system since 12080;
        cuCheckpointProcessRestore(pid: i32, args: *mut CUcheckpointRestoreArgs<'_>) = cuCheckpointProcessRestore in system since 12080;
        cuCheckpointProcessUnlock(pid: i32, args: *mut CUcheckpointUnlockArgs) = cuCheckpointProcessUnlock in system since 12080;
        cuCoredumpGetAttribute(attrib: CUcoredumpSettings, value: *mut c_void, size: *mut usize) = cuCoredumpGetAttribute in system since 12010;
        cuCoredumpGetAttributeGlobal(attrib: CUcoredumpSettings, value: *mut c_void, size: *mut usize) = cuCoredumpGetAttributeGlobal in system since 12010;
        cuCoredumpSetAttribute(attrib: CUcoredumpSettings, value: *mut c_void, size: *mut usize) = cuCoredumpSetAttribute in system since 12010;
        cuCoredumpSetAttributeGlobal(attrib: CUcoredumpSettings, value: *mut c_void, size: *mut usize) = cuCoredumpSetAttributeGlobal in system since 12010;
        cuDriverGetVersion(driverVersion: *mut i32) = cuDriverGetVersion in system since 2020;
        cuGetErrorName(error: CUresult, pStr: *mut *const c_char) = cuGetErrorName in system since 6000;
        cuGetErrorString(error: CUresult, pStr: *mut *const c_char) = cuGetErrorString in system since 6000;
        cuGetExportTable(ppExportTable: *mut *const c_void, pExportTableId: *const CUuuid) = cuGetExportTable in system since 3000;
        cuGetProcAddress(symbol: *const c_char, pfn: *mut *mut c_void, cudaVersion: i32, flags: u64) = cuGetProcAddress in system since 11030;
        cuGetProcAddress_v2(symbol: *const c_char, pfn: *mut *mut c_void, cudaVersion: i32, flags: u64, symbolStatus: *mut CUdriverProcAddressQueryResult) = cuGetProcAddress in system since 12000;
        cuInit(Flags: u32) = cuInit in system since 2000;
        cuLogsCurrent(iterator_out: *mut CUlogIterator, flags: u32) = cuLogsCurrent in system since 12090;
        cuLogsDumpToFile(iterator: *mut CUlogIterator, pathToFile: *const c_char, flags: u32) = cuLogsDumpToFile in system since 12090;
        cuLogsDumpToMemory(iterator: *mut CUlogIterator, buffer: *mut c_char, size: *mut usize, flags: u32) = cuLogsDumpToMemory in system since 12090;
        cuLogsRegisterCallback(callbackFunc: CUlogsCallback, userData: *mut c_void, callback_out: *mut CUlogsCallbackHandle) = cuLogsRegisterCallback in system since 12090;
        cuLogsUnregisterCallback(callback: CUlogsCallbackHandle) = cuLogsUnregisterCallback in system since 12090;
        cuProfilerInitialize(configFile: *const c_char, outputFile: *const c_char, outputMode: CUoutput_mode) = cuProfilerInitialize in system since 4000;
        cuProfilerStart() = cuProfilerStart in system since 4000;
        cuProfilerStop() = cuProfilerStop in system since 4000;
    } };
}
