//! Versions, errors, and the way to the driver's own functions.

use super::prelude::*;
pub(crate) use crate::driver::in_context::{cuProfilerStart as cudaProfilerStart, cuProfilerStop as cudaProfilerStop};
pub(crate) use crate::driver::without_context::{
    cuLogsCurrent as cudaLogsCurrent, cuLogsDumpToFile as cudaLogsDumpToFile,
    cuLogsDumpToMemory as cudaLogsDumpToMemory, cuLogsRegisterCallback as cudaLogsRegisterCallback,
    cuLogsUnregisterCallback as cudaLogsUnregisterCallback,
};
pub(crate) use crate::entry::{cudaGetLastError, cudaPeekAtLastError};

pub(crate) unsafe fn cudaRuntimeGetVersion(runtime: &Runtime, version: *mut i32) -> Result {
    write(version, runtime.release() as i32)
}

pub(crate) unsafe fn cudaDriverGetVersion(runtime: &Runtime, version: *mut i32) -> Result {
    Driver::loaded(*runtime).map_or_else(|_| write(version, 0), |cu| cu.cuDriverGetVersion(version))
}

pub(crate) fn cudaGetErrorName(runtime: &Runtime, status: Status) -> Result<*const c_char> {
    Ok(status.name(*runtime).as_ptr())
}

pub(crate) fn cudaGetErrorString(runtime: &Runtime, status: Status) -> Result<*const c_char> {
    Ok(status.description(*runtime).as_ptr())
}

pub(crate) unsafe fn cudaGetDriverEntryPointByVersion(
    cu: &WithoutContext,
    symbol: *const c_char,
    function: *mut *mut c_void,
    version: u32,
    flags: u64,
    found: *mut CUdriverProcAddressQueryResult,
) -> Result {
    let per_thread = u64::from(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM.0);
    let flags = if flags == 0 && cu.runtime.has_per_thread_streams { per_thread } else { flags };
    cu.cuGetProcAddress_v2(symbol, function, version as i32, flags, found)
}

pub(crate) unsafe fn cudaGetDriverEntryPoint_v12(
    cu: &WithoutContext,
    symbol: *const c_char,
    function: *mut *mut c_void,
    flags: u64,
    found: *mut CUdriverProcAddressQueryResult,
) -> Result {
    let version = cu.runtime.release().min(output(|version| cu.cuDriverGetVersion(version))? as u32);
    cudaGetDriverEntryPointByVersion(cu, symbol, function, version, flags, found)
}

pub(crate) unsafe fn cudaGetDriverEntryPoint(
    cu: &WithoutContext,
    symbol: *const c_char,
    function: *mut *mut c_void,
    flags: u64,
) -> Result {
    let found = output(|found| cudaGetDriverEntryPoint_v12(cu, symbol, found, flags, null_mut()))?;
    if found.is_null() { Err(Error::SymbolNotFound) } else { write(function, found) }
}
