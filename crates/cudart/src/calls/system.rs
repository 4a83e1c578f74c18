//! Versions, errors, and the way to the driver's own functions.

use super::prelude::*;
use crate::entry::{cudaGetLastError, cudaPeekAtLastError, finish};

/// The newest version of each runtime whose functions are all in `symbols.txt`.
const fn runtime_version(major: u32) -> i32 {
    if major == 12 { 12090 } else { 13050 }
}

unsafe extern "C" fn cudaRuntimeGetVersion<const MAJOR: u32>(version: *mut i32) -> Status {
    finish(write(version, runtime_version(MAJOR)))
}

unsafe extern "C" fn cudaDriverGetVersion(version: *mut i32) -> Status {
    finish(Driver::loaded().map_or_else(|_| write(version, 0), |cu| cu.cuDriverGetVersion(version)))
}

extern "C" fn cudaGetErrorName(status: Status) -> *const c_char {
    status.name().as_ptr()
}

extern "C" fn cudaGetErrorString(status: Status) -> *const c_char {
    status.description().as_ptr()
}

unsafe extern "C" fn cudaGetDriverEntryPointByVersion<M: Mode>(
    symbol: *const c_char,
    function: *mut *mut c_void,
    version: u32,
    flags: u64,
    found: *mut CUdriverProcAddressQueryResult,
) -> Status {
    let per_thread = u64::from(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM.0);
    let flags = if flags == 0 && M::PER_THREAD { per_thread } else { flags };
    WithoutContext::run(|cu| cu.cuGetProcAddress_v2(symbol, function, version as i32, flags, found))
}

unsafe extern "C" fn cudaGetDriverEntryPoint<M: Mode>(
    symbol: *const c_char,
    function: *mut *mut c_void,
    flags: u64,
    found: *mut CUdriverProcAddressQueryResult,
) -> Status {
    // CUDA 13 keeps this function, with CUDA 12's meaning, only for old callers.
    let driver = output(|version| Driver::loaded()?.cuDriverGetVersion(version)).unwrap_or(0);
    cudaGetDriverEntryPointByVersion::<M>(symbol, function, runtime_version(12).min(driver) as u32, flags, found)
}

exports! {
    cudaRuntimeGetVersion @ 12 <12>,
    cudaRuntimeGetVersion @ 13 <13>,
    cudaDriverGetVersion,
    cudaGetLastError,
    cudaPeekAtLastError,
    cudaGetErrorName,
    cudaGetErrorString,
    cudaGetDriverEntryPoint<M>,
    cudaGetDriverEntryPointByVersion<M>,
    cudaProfilerStart = cuProfilerStart<M>,
    cudaProfilerStop = cuProfilerStop<M>,
    cudaLogsCurrent = cuLogsCurrent<WithoutContext>,
    cudaLogsDumpToFile = cuLogsDumpToFile<WithoutContext>,
    cudaLogsDumpToMemory = cuLogsDumpToMemory<WithoutContext>,
    cudaLogsRegisterCallback = cuLogsRegisterCallback<WithoutContext>,
    cudaLogsUnregisterCallback = cuLogsUnregisterCallback<WithoutContext>,
}
